"""What the section that chooses a study's kind, such as [lattice], tells the rest of the preset."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar

from llm_lattice_tui.preset.section import Section

if TYPE_CHECKING:
    from llm_lattice_tui.preset import Preset


class KindSettings(Section):
    """The section that chooses a study's kind. A preset has exactly one."""

    # The name of the section, which is also the key of each layer's table of kinds.
    KIND: ClassVar[str]
    MAX_LABELS: ClassVar[int] = 6
    ON_INVALID: ClassVar[tuple[str, ...]] = ("retry", "keep", "second-label")
    # Defaults that this kind changes in other sections, by section and key.
    DEFAULTS: ClassVar[dict[str, dict[str, Any]]] = {}
    # The keys of other sections that mean nothing for this kind.
    UNUSED: ClassVar[tuple[str, ...]] = ()
    # Whether its runs measure a steady state, and so can last until they have settled.
    SETTLES: ClassVar[bool] = False
    # This section's keys that can grow without making another study.
    GRID: ClassVar[tuple[str, ...]] = ("sizes",)
    # This section's keys that name a file, each with the stem of its copy in a results folder.
    FILES: ClassVar[dict[str, str]] = {}
    # The keys that only say how such a file is read, so that its content stands for them.
    READING: ClassVar[tuple[str, ...]] = ()

    sizes: list[int]

    @property
    def symbol(self) -> str:
        """The letter for a size."""
        return "N"

    def agents(self, size: int) -> int:
        """Return the number of agents in a crowd of this size."""
        return size

    def seats(self, size: int) -> int:
        """Return how many of the agents at this size are given out among the members."""
        return self.agents(size)

    def answers_to_expect(self, preset: "Preset") -> Sequence[str]:
        """Return the answers by which a model's reply is told from a server's notice."""
        return preset.prompt.labels

    def defaults(self) -> dict[str, dict[str, Any]]:
        """Return `DEFAULTS`, or others where this section's own keys call for them."""
        return self.DEFAULTS

    def covering(self, other: "KindSettings") -> dict[str, Any]:
        """Return the values of `GRID` that cover both this section and the other."""
        return {"sizes": sorted({*self.sizes, *other.sizes})}

    @abstractmethod
    def check(self, preset: "Preset") -> None:
        """Raise ValueError if the preset's other sections do not suit this kind."""
