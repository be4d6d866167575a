"""A crowd on the Live screen, and what has been seen of it. There is no thread or clock here."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from llm_lattice_tui.agents.agent import Answerer
from llm_lattice_tui.base.arrays import Floats, Ints
from llm_lattice_tui.crowd.controls import Controls
from llm_lattice_tui.crowd.shown import Exchange, Moment, Status, Trace
from llm_lattice_tui.preset import Preset
from llm_lattice_tui.stats.agreement import agrees
from llm_lattice_tui.study.simulation import Bytes, Crowd, Flags

# A run enters the tally after this many sweeps.
TALLY_SWEEPS = 10
# One key turns this share of a large crowd stubborn, and else one agent.
STUBBORN_STEP = 0.01


@dataclass(frozen=True)
class Snapshot(Moment):
    """A crowd at one moment. Arrays that go by value have the order of `Crowd.values`."""

    held: Bytes
    pinned: Flags
    updates: int
    shares: Floats
    # The shares without the stubborn agents.
    free_shares: Floats
    # The times, and then each row of the crowd's reading.
    trace: Floats
    # The value on which the free agents agree now, if any.
    winner: int | None
    # How many earlier runs under these settings each value has won, or None.
    wins: Counter[int | None]

    @property
    def pins(self) -> int:
        return int(self.pinned.sum())

    @property
    def minority(self) -> int:
        return minority_of(self.shares)


def minority_of(shares: Floats) -> int:
    """Return the index of the value that paints against the majority: the last, unless it leads."""
    last = len(shares) - 1
    return 0 if shares.argmax() == last else last


class LiveCrowd(ABC):
    """A crowd that advances by its odds, or by one reply of a live model at a time."""

    def __init__(self, preset: Preset, controls: Controls, crowd: Crowd) -> None:
        self.preset, self.controls = preset, controls
        # Whether the viewer has painted or pinned agents.
        self.painted = self._steered = False
        # Whether this run has had the same settings from its start, and no painting.
        self.undisturbed = True
        self._wins = Counter[int | None]()
        self._begin(crowd)
        self.change(controls)

    def _begin(self, crowd: Crowd) -> None:
        """Show this crowd, with a trace that starts at its present state."""
        self.crowd = crowd
        self._trace = Trace(rows=crowd.reading.size)
        self._mark_now()

    def _mark_now(self) -> None:
        self._trace.add([self.crowd.sweeps], self.crowd.reading)

    @property
    def finished(self) -> bool:
        return self.crowd.finished

    def _winner(self, free_shares: Floats) -> int | None:
        """Return the value on which the free agents agree, if any."""
        agreed = agrees(free_shares.max(), len(free_shares))
        return self.crowd.values[free_shares.argmax()] if agreed else None

    def take_tally(self, last: Self) -> None:
        """Carry on the tally of the run that this one replaces, with that run's outcome added."""
        if not self.controls.same_dynamics(last.controls):
            return
        self._wins = last._wins.copy()
        if last.undisturbed and (last.crowd.sweeps >= TALLY_SWEEPS or last.crowd.finished):
            self._wins[last._winner(last.crowd.free_shares)] += 1

    def change(self, controls: Controls) -> None:
        """Go on from the same state, but forget what was measured under the old settings."""
        old, self.controls = self.controls, controls
        if not controls.same_dynamics(old):
            self._wins, self.undisturbed = Counter(), not (self.crowd.step or self.painted)
        if old.outside_field and self.crowd.step:
            self._steered = True
        self.exchange: Exchange | None = None
        # Whether the session has given the crowd all that it needs under these settings.
        self.ready = False

    @abstractmethod
    def advance(self, updates: int, *, narrate: bool) -> None:
        """Make updates from the odds. With `narrate`, the last becomes the exchange on show."""

    @abstractmethod
    def next_call(self) -> Callable[[Answerer], Any]:
        """Return the function that asks for the next live update. It needs no lock."""

    @abstractmethod
    def hear(self, heard: Any) -> bool:
        """Apply what `next_call` gave. Return False if the agent must be asked again."""

    def steer(self, agents: Ints, index: int | None, *, pin: bool | None = None) -> None:
        """Give these agents the value of this index, and pin or free them. None changes neither."""
        pinned = self.crowd.pinned
        if pin is None:
            agents = agents[~pinned[agents]]
        else:
            pinned[agents] = pin
            self.crowd.pin(pinned)
        if index is not None:
            self.crowd.held[agents] = index
        self._steered = self.painted = True
        self.undisturbed = False

    def paint(
        self, start: int, end: int, index: int | None = None, *, pin: bool | None = None
    ) -> None:
        """Give a value, by default the minority's, to the agents under a stroke of the brush."""
        # The size may have changed since the agents were drawn.
        if max(start, end) < self.crowd.agents:
            index = self._minority() if index is None else index
            self.steer(self._brush(start, end), index, pin=pin)

    def toggle_pins(self, agent: int) -> None:
        if self.crowd.pinned[agent : agent + 1].any():
            self.steer(self._brush(agent, agent), None, pin=False)
        else:
            self.paint(agent, agent, pin=True)

    def turn_stubborn(self, direction: int) -> None:
        """Make more agents stubborn, or free some. The first go against the majority."""
        pinned, count = self.crowd.pinned, max(1, round(STUBBORN_STEP * self.crowd.agents))
        if direction > 0:
            order = self._stubborn_order()
            self.steer(order[~pinned[order]][:count], self._stubborn_index(), pin=True)
        elif pinned.any():
            self.steer(np.flatnonzero(pinned)[:count], None, pin=False)

    def _stubborn_order(self) -> Ints:
        """Return the agents in the order in which they are made stubborn."""
        return np.random.default_rng(self.preset.seed).permutation(self.crowd.agents)

    def _stubborn_index(self) -> int:
        """Return the index of the value that the stubborn hold, or that the first would take."""
        held = self.crowd.held[self.crowd.pinned]
        return int(held[0]) if len(held) else self._minority()

    def _minority(self) -> int:
        """Return the index of the value that goes against the majority."""
        return minority_of(self.crowd.shares)

    def free_all(self) -> None:
        """Free the pinned agents, who keep their value until they are next asked."""
        if len(self.crowd.free):
            self.steer(np.arange(self.crowd.agents), None, pin=False)

    def _brush(self, start: int, end: int) -> Ints:
        """Return the agents that a stroke from one to another reaches."""
        return np.array([start, end])

    @abstractmethod
    def question_to(self, site: int | None) -> Exchange:
        """Return what an agent would be asked now, with the label that it holds for a reply.

        Without a site, return the last exchange, or else the first agent's question.
        """

    def snapshot(self) -> Snapshot:
        crowd, shares = self.crowd, self.crowd.shares
        free_shares = crowd.free_shares if len(crowd.free) else shares
        return Snapshot(
            exchange=self.exchange,
            steered=self._steered or bool(self.controls.outside_field or len(crowd.free)),
            held=crowd.held.reshape(crowd.shape).copy(),
            pinned=crowd.pinned.reshape(crowd.shape),
            updates=crowd.step,
            shares=shares,
            free_shares=free_shares,
            trace=self._trace.points,
            winner=self._winner(free_shares),
            wins=self._wins,
        )

    def status(self) -> Status | None:
        """Return what the viewer must know of the crowd's state, if there is anything."""
        return None
