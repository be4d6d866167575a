"""The table of kinds: which situations the agents of each kind of study are measured on."""

from llm_lattice_tui.agents.group import GroupSituations
from llm_lattice_tui.agents.lattice import LatticeSituations
from llm_lattice_tui.agents.situations import Situations
from llm_lattice_tui.preset import Preset

KINDS: dict[str, type[Situations]] = {"lattice": LatticeSituations, "group": GroupSituations}


def situations_of(preset: Preset, size: int | None) -> Situations:
    """Return the preset's situations at one of its `policy_sizes`."""
    return KINDS[preset.kind](preset, size)
