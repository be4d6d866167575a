"""The table of the kinds of study that can be probed."""

from llm_lattice_tui.probing.group.result import GroupResult
from llm_lattice_tui.probing.lattice.result import LatticeResult
from llm_lattice_tui.probing.result import ProbeResult

KINDS: dict[str, type[ProbeResult]] = {"lattice": LatticeResult, "group": GroupResult}
