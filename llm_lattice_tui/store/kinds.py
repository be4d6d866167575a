"""The table of kinds: which tables the results folder of each kind of study has."""

from llm_lattice_tui.store.committee import CommitteeLayout
from llm_lattice_tui.store.group import GroupLayout
from llm_lattice_tui.store.lattice import LatticeLayout
from llm_lattice_tui.store.network import NetworkLayout
from llm_lattice_tui.store.tables import Layout

KINDS: dict[str, type[Layout]] = {
    "lattice": LatticeLayout,
    "group": GroupLayout,
    "committee": CommitteeLayout,
    "network": NetworkLayout,
}
