"""[[member]]: agents that differ within one crowd."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from pydantic import ConfigDict, Field, ValidationError

from llm_lattice_tui.formats import complaint
from llm_lattice_tui.preset.agent import AgentSettings
from llm_lattice_tui.preset.overrides import apply_overrides
from llm_lattice_tui.preset.section import Name, Section
from llm_lattice_tui.text import suggestion

MAX_MEMBERS = 100
# The name of the one member of a preset without [[member]].
ONLY_MEMBER = "agent"


class MemberSettings(Section):
    """One sort of agent. Its further keys are those of [agent], which gives their defaults."""

    model_config = ConfigDict(extra="allow")

    name: Name
    share: float | None = Field(None, gt=0, le=1)
    system: str | None = None

    def settings(self, agent: AgentSettings) -> AgentSettings:
        """Return [agent] with this member's changes, or raise ValueError."""
        own = self.model_extra or {}
        if "recording" in own:
            raise ValueError("a recording replays all members at once; set agent.recording")
        if agent.recording and "rule" not in own:
            return agent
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
    share: float
    system: str
    agent: AgentSettings


def shares_of(members: Sequence[MemberSettings]) -> list[float]:
    """Return each member's share. Those without one share the rest equally."""
    given = sum(member.share or 0 for member in members)
    unset = sum(member.share is None for member in members)
    if given > 1 - 1e-9 if unset else not math.isclose(given, 1, abs_tol=0.011):
        rest = "which leaves nothing for those without a share" if unset else "not to 1"
        raise ValueError(f"the shares of [[member]] add up to {given:g}, {rest}")
    return [member.share or (1 - given) / unset for member in members]


def places_of(members: Sequence[Member], size: int) -> list[int]:
    """Return how many of `size` places each member gets, dealt by largest remainder."""
    total = sum(member.share for member in members)
    quotas = [round(member.share * size / total, 9) for member in members]
    counts = [math.floor(quota) for quota in quotas]
    by_remainder = sorted(range(len(members)), key=lambda i: round(counts[i] - quotas[i], 9))
    for index in by_remainder[: size - sum(counts)]:
        counts[index] += 1
    return counts


def seats(members: Sequence[Member], size: int) -> list[int]:
    """Return the index of the member in each of `size` places."""
    return [index for index, count in enumerate(places_of(members, size)) for _ in range(count)]


def require_places(members: Sequence[Member], places: Sequence[int], key: str) -> None:
    """Raise ValueError if a member gets no place, even at the largest size under `key`."""
    for member, count in zip(members, places, strict=True):
        if not count:
            raise ValueError(
                f"the member {member.name} gets no place among {sum(places):,} agents; raise its "
                f"share, or {key}"
            )
