"""The table of views, by kind of study."""

from llm_lattice_tui.tui.committee.view import COMMITTEE
from llm_lattice_tui.tui.group.view import GROUP
from llm_lattice_tui.tui.lattice.view import LATTICE
from llm_lattice_tui.tui.network.view import NETWORK

KINDS = {"lattice": LATTICE, "group": GROUP, "committee": COMMITTEE, "network": NETWORK}
