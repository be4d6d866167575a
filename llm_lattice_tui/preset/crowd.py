"""What the section of each kind of crowd, such as [lattice], tells the rest of the program."""

from abc import abstractmethod
from typing import ClassVar

from llm_lattice_tui.physics.crowd import Crowd, Start
from llm_lattice_tui.physics.table import Protocol
from llm_lattice_tui.preset.kind import KindSettings


class CrowdSettings(KindSettings):
    """The section of a kind whose agents follow one policy, update by update."""

    # Whether a prompt lists the others under fresh random names.
    NAMED_AGENTS: ClassVar[bool] = False
    UNUSED = ("prompt.alone", "prompt.reflect", "member", "agent.inertia")
    MAX_LABELS = 2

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
