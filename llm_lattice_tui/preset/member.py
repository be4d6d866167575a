"""[[member]]: agents that differ within one crowd."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple, Self

from pydantic import ConfigDict, Field, ValidationError, model_validator

from llm_lattice_tui.base.text import complaint, printable, suggestion
from llm_lattice_tui.preset.agent import AgentSettings
from llm_lattice_tui.preset.grid import Temperature
from llm_lattice_tui.preset.overrides import apply_overrides
from llm_lattice_tui.preset.prompt import Template
from llm_lattice_tui.preset.sections import Name, Section

MAX_MEMBERS = 100
# The name of the one member of a preset without [[member]].
ONLY_MEMBER = "agent"
# The keys of [prompt], beside `system`, that a member can have for itself.
OWN_PROMPTS = {"template", "alone", "reflect"}


class MemberSettings(Section):
    """One sort of agent. Its further keys are those of [agent], which gives their defaults."""

    model_config = ConfigDict(extra="allow")

    name: Name
    share: float | None = Field(None, gt=0, le=1)
    count: int | None = Field(None, ge=1)
    system: str | None = None
    # Its own in place of the study's.
    temperature: Temperature | None = None
    template: Template | None = None
    alone: str | None = None
    reflect: str | None = None

    @model_validator(mode="after")
    def _share_or_count(self) -> Self:
        if self.share and self.count:
            raise ValueError("has both a share and a count; remove one")
        return self

    def settings(self, agent: AgentSettings) -> AgentSettings:
        """Return [agent] with this member's changes, or raise ValueError."""
        own = self.model_extra or {}
        if "recording" in own:
            raise ValueError("a recording replays all members at once; set agent.recording")
        if agent.recording and not own.keys() & {"rule", "function"}:
            own = {key: own[key] for key in own.keys() & {"price"}}  # the rest was recorded
        changes = {f"agent.{key}": value for key, value in own.items()}
        data = apply_overrides({"agent": agent.model_dump(exclude_defaults=True)}, changes)
        try:
            return AgentSettings.model_validate(data["agent"])
        except ValidationError as error:
            first = error.errors()[0]
            key = str(first["loc"][0]) if first["loc"] else ""
            cause = complaint(first)
            if first["type"] == "extra_forbidden":
                known = [*type(self).model_fields, *AgentSettings.model_fields]
                cause = f"is unknown{suggestion(key, known)}"
            raise ValueError(f"[[member]] {self.name}: {key} {cause}") from None


class Member(NamedTuple):
    """One sort of agent, with every default filled in."""

    name: str
    # Of the seats that no count takes, and 0 for a member with a count.
    share: float
    system: str
    agent: AgentSettings
    # Its `count`, if it has one.
    seats: int | None = None
    # Its own temperature, if it has one, and its own texts for keys of [prompt].
    temperature: float | None = None
    prompts: Mapping[str, str] = {}

    def temperature_at(self, temperature: float) -> float:
        """Return the temperature at which it answers when the study has this one."""
        return temperature if self.temperature is None else self.temperature

    def can_vary(self, temperature: float) -> bool:
        """Return whether two replies to one view can differ. A model's at T = 0 cannot."""
        return bool(temperature or self.agent.function)


def shares_of(members: Sequence[MemberSettings]) -> list[float]:
    """Return each member's share of the seats that no `count` takes."""
    sharing = [member for member in members if member.count is None]
    given = sum(member.share or 0 for member in sharing)
    unset = sum(member.share is None for member in sharing)
    shares = f"the shares of [[member]] add up to {given:g}"
    if unset and given > 1 - 1e-9:
        raise ValueError(f"{shares}, which leaves nothing for those without a share")
    if sharing and not unset and not math.isclose(given, 1, abs_tol=0.011):
        of_what = "; they divide the seats that the counts leave" if sharing != members else ""
        raise ValueError(f"{shares}, not to 1{of_what}")
    return [0.0 if member.count else member.share or (1 - given) / unset for member in members]


def places_of(members: Sequence[Member], size: int) -> list[int]:
    """Return how many of `size` places each member gets: its count, or its share of the rest."""
    counts = [member.seats or 0 for member in members]
    # Counts alone keep their proportions where a control gives them the stubborn's places too.
    if all(counts):
        return _by_largest_remainder(counts, size)
    shared = _by_largest_remainder([each.share for each in members], max(0, size - sum(counts)))
    return [count or share for count, share in zip(counts, shared, strict=True)]


def _by_largest_remainder(weights: Sequence[float], size: int) -> list[int]:
    quotas = [round(weight * size / sum(weights), 9) for weight in weights]
    counts = [math.floor(quota) for quota in quotas]
    by_remainder = sorted(range(len(weights)), key=lambda i: round(counts[i] - quotas[i], 9))
    for index in by_remainder[: size - sum(counts)]:
        counts[index] += 1
    return counts


def seats(members: Sequence[Member], size: int) -> list[int]:
    """Return the index of the member in each of `size` places."""
    return [index for index, count in enumerate(places_of(members, size)) for _ in range(count)]


def seating_fault(members: Sequence[Member], size: int) -> str:
    """Return why `size` places cannot seat these members and what would help, or ""."""
    counts = [member.seats or 0 for member in members]
    if sum(counts) > size or (all(counts) and sum(counts) < size):
        advice = "change a count" if sum(counts) > size else "leave one member without a count"
        return (
            f"the counts of [[member]] add up to {sum(counts):,}, but there are {size:,} seats; "
            f"{advice}"
        )
    for member, places in zip(members, places_of(members, size), strict=True):
        if not places:
            advice = (
                "lower the counts" if sum(counts) == size else "give it a count or a larger share"
            )
            return f"the member {printable(member.name)} gets no seat of the {size:,}; {advice}"
    return ""
