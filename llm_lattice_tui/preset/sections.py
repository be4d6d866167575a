"""What the sections of a preset have in common, and what a kind's section tells the rest."""

from abc import abstractmethod
from collections.abc import Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Self

from pydantic import BaseModel, ConfigDict, Field

from llm_lattice_tui.base.registry import Parts

if TYPE_CHECKING:
    from llm_lattice_tui.preset import Preset
    from llm_lattice_tui.preset.prompt import Protocol

Name = Annotated[str, Field(min_length=1)]


class Section(BaseModel):
    """One table of a preset. It is immutable, and refuses unknown keys."""

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)


def as_list(value: Any) -> Any:
    """Return a lone number as a list of one, and anything else as it is."""
    return [value] if isinstance(value, int | float) else value


def ascending(values: list[Any]) -> list[Any]:
    """Return the values sorted, or raise ValueError if one is there twice."""
    values = sorted(values)
    for value, following in pairwise(values):
        if value == following:
            raise ValueError(f"holds {value:g} twice")
    return values


class KindSettings(Section):
    """The section that chooses a study's kind. A preset has exactly one."""

    # The name of the section, which is also that of the kind's folder.
    KIND: ClassVar[str]
    MAX_LABELS: ClassVar[int] = 6
    ON_INVALID: ClassVar[tuple[str, ...]] = ("retry", "keep", "second-label")
    # The reference rules that its agents can follow.
    RULES: ClassVar[tuple[str, ...]] = ("ising", "majority", "voter")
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
    # The dotted keys that may rightly change what such a file holds for a study.
    SHAPING: ClassVar[tuple[str, ...]] = ()
    # For some of this section's keys, those whose place they take when they are set.
    REPLACES: ClassVar[dict[str, tuple[str, ...]]] = {}
    # The placeholder that its template needs, in each of its spellings.
    LISTING: ClassVar[tuple[str, ...]] = ("{neighbours}", "{neighbors}")
    # Whether `--require` can judge its studies.
    GATED: ClassVar[bool] = False

    sizes: list[int]

    @classmethod
    def of(cls, preset: "Preset") -> Self:
        """Return the section of a preset that must be of this kind."""
        if not isinstance(preset.section, cls):
            raise TypeError(f"a [{preset.kind}] preset has no {cls.__name__}")
        return preset.section

    @classmethod
    def is_sized_by_members(cls, data: dict[str, Any]) -> bool:
        """Return whether, with these keys, a size is just the number of the members' seats."""
        return False

    @staticmethod
    def probed_sizes(recorded: Sequence[int]) -> list[int]:
        """Return the sizes, if a probe without a preset takes this kind for these recorded ones."""
        return []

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


SECTIONS = Parts[type[KindSettings]]("settings", "SETTINGS")


class CrowdSettings(KindSettings):
    """The section of a kind whose agents follow one policy, update by update."""

    # Whether a prompt lists the others under fresh random names.
    NAMED_AGENTS: ClassVar[bool] = False
    UNUSED = ("prompt.alone", "prompt.reflect", "member", "agent.inertia", "agent.price")
    MAX_LABELS = 2

    @abstractmethod
    def neighbours(self, size: int) -> int:
        """Return the number of other agents that one prompt lists."""

    @abstractmethod
    def policy_size(self, size: int) -> int | None:
        """Return the size whose policy this size uses, or None if one policy serves all."""

    @abstractmethod
    def protocol(self, plain: "Protocol") -> "Protocol":
        """Return the protocol of [prompt] and [run], with this section's changes to it."""
