"""The table of the kinds that can run on the Live screen."""

from llm_lattice_tui.live.group.kind import GroupKind
from llm_lattice_tui.live.kind import LiveKind
from llm_lattice_tui.live.lattice.kind import LatticeKind

KINDS: dict[str, LiveKind] = {"lattice": LatticeKind(), "group": GroupKind()}
