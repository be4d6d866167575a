"""The size and temperature at which a report on groups shows its details."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from llm_lattice_tui.analysis.group.consensus import Groups
from llm_lattice_tui.analysis.group.majority_force import Force
from llm_lattice_tui.analysis.group.stubborn import Flips
from llm_lattice_tui.analysis.group.tipping import Tipping
from llm_lattice_tui.analysis.group.tipping_words import from_paper
from llm_lattice_tui.report.focus import Focus, places_at
from llm_lattice_tui.store.folder import Folder


@dataclass(frozen=True)
class GroupFocus(Focus):
    groups: Groups
    model: str
    # None for curves that `fit` read.
    folder: Folder | None
    # Whether the user chose the size.
    chosen: bool = False

    @classmethod
    def on(
        cls,
        groups: Groups,
        label: str,
        model: str,
        folder: Folder | None,
        size: int | None = None,
        temperature: float | None = None,
    ) -> "GroupFocus":
        """Return the focus, by default on the size nearest to the paper's 50, at the lowest T."""
        places = [(each.size, each.temperature) for each in groups.forces]
        asked = places_at(places, label, "N", size, temperature)
        best = min(asked, key=lambda at: (at[1] or 0, from_paper(at[0])), default=(None, None))
        return cls(label, *best, groups, model, folder, chosen=size is not None)

    @classmethod
    def aligned(cls, studies: Sequence["GroupFocus"]) -> list["GroupFocus"]:
        """Return the studies at one size, if they share any, since β falls with N."""
        shared = set.intersection(*({force.size for force in each.forces} for each in studies))
        if not shared or any(each.chosen for each in studies):
            return list(studies)
        return [replace(each, size=min(shared, key=from_paper)) for each in studies]

    @property
    def forces(self) -> list[Force]:
        """The majority force of each size, at this temperature."""
        return [each for each in self.groups.forces if each.temperature == self.temperature]

    @property
    def force(self) -> Force | None:
        return next((each for each in self.forces if each.size == self.size), None)

    @property
    def tipping(self) -> Tipping | None:
        return self.groups.tippings.get((self.size, self.temperature))

    @property
    def flips(self) -> Flips | None:
        return self.groups.flips.get((self.size, self.temperature))
