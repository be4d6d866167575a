"""What the Live screen's frame is told of a crowd, whatever its kind."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol, Self

import numpy as np
from numpy.typing import ArrayLike

from llm_lattice_tui.base.arrays import Floats
from llm_lattice_tui.crowd.controls import Controls


class Trace:
    """The last points of some curves, as [x and then each curve's y, point]."""

    def __init__(self, length: int = 600, rows: int = 1) -> None:
        self._length = length
        self.points: Floats = np.empty((1 + rows, 0))

    def add(self, x: ArrayLike, y: ArrayLike) -> None:
        """Add points, whose `y` goes by [point, curve]."""
        added = np.vstack([x, np.reshape(y, (-1, len(self.points) - 1)).T])
        self.points = np.hstack([self.points, added])[:, -self._length :]


@dataclass(frozen=True)
class Status:
    """What a session is busy with or stuck on. Both are empty while the crowd simply runs."""

    busy: str = ""
    trouble: str = ""
    # Whether the policy is being prepared, which mostly takes a moment.
    preparing: bool = False
    # What the crowd does meanwhile, in a word, if it does not run.
    doing: str = ""


@dataclass(frozen=True)
class Exchange:
    """What one agent was asked, and what it said."""

    agent: str
    # The part of the prompt that lists the neighbours.
    listing: str
    prompt: str
    reply: str
    # The label or the choice that the reply was read as, or None if it was unusable.
    said: int | None
    # The chance of each label among usable replies, where that is known. The first is quoted.
    odds: Mapping[str, float] = field(default_factory=dict)
    system: str = ""
    # All that a rule sees, since it has no prompt.
    seen_by_rule: str = ""
    # The labels or a committee's letters, in the order of their colours.
    labels: Sequence[str] = ()
    # What is shuffled at each update, such as "order" and "labels".
    shuffled: Sequence[str] = ()
    # Whether to say that `reply` was drawn from the odds, and never written.
    drawn: bool = False
    # Whether `prompt` was or would be sent. If not, it says what stands in its place.
    is_sent: bool = True


@dataclass(frozen=True)
class Moment:
    """A crowd at one moment, copied so that it can be drawn while the crowd moves on."""

    exchange: Exchange | None
    # Whether anything but the agents has moved the crowd since it started.
    steered: bool

    @property
    def doing(self) -> str:
        """What the crowd does unless it is paused, in a word."""
        return "running"

    @property
    def pins(self) -> int:
        """The number of agents who never change."""
        return 0


class Shown(Protocol):
    """The crowd of a session, which is used only under the session's lock."""

    # Whether the viewer has painted or pinned agents.
    painted: bool

    @property
    def finished(self) -> bool:
        """Whether nothing is left to do until the viewer acts."""

    def snapshot(self) -> Any:
        """Return the kind's own sort of Moment."""

    def question_to(self, site: int | None) -> Exchange:
        """Return this agent's exchange, or without one the latest."""

    def change(self, controls: Controls) -> None:
        """Go on under other settings."""

    def take_tally(self, last: Self) -> None:
        """Carry on what was counted of the crowd that this one replaces."""
