"""What the section of each kind of crowd, such as [lattice], tells the rest of the program."""

from abc import abstractmethod
from typing import TYPE_CHECKING, Any, ClassVar

from llm_lattice_tui.physics.crowd import Crowd, Start
from llm_lattice_tui.physics.table import Protocol
from llm_lattice_tui.preset.section import Section

if TYPE_CHECKING:
    from llm_lattice_tui.preset import Preset


class CrowdSettings(Section):
    """The section that chooses a study's kind. A preset has exactly one."""

    # The name of the section, which is also the key of each layer's table of kinds.
    KIND: ClassVar[str]
    # The letter for a size.
    SYMBOL: ClassVar[str]
    # Whether a prompt lists the others under fresh random names.
    NAMED_AGENTS: ClassVar[bool] = False
    # Defaults that this kind changes in other sections, by section and key.
    DEFAULTS: ClassVar[dict[str, dict[str, Any]]] = {}

    sizes: list[int]

    @abstractmethod
    def agents(self, size: int) -> int:
        """Return the number of agents in a crowd of this size."""

    @abstractmethod
    def neighbours(self, size: int) -> int:
        """Return the number of other agents that one prompt lists."""

    @abstractmethod
    def policy_size(self, size: int) -> int | None:
        """Return the size whose policy this size uses, or None if one policy serves all."""

    @abstractmethod
    def protocol(self, plain: Protocol) -> Protocol:
        """Return the protocol of [prompt] and [run], with this section's changes to it."""

    @abstractmethod
    def new_crowd(self, size: int, start: Start, key: int, *, seed: int, sector: int) -> Crowd:
        """Return a crowd at its start. `key` seeds this run, and `seed` the whole study."""

    @abstractmethod
    def check(self, preset: "Preset") -> None:
        """Raise ValueError if the preset's other sections do not suit this kind."""
