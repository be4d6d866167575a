"""A crowd on the Live screen, and what has been seen of it. There is no thread or clock here."""

import random
from abc import ABC, abstractmethod
from collections import Counter
from dataclasses import dataclass
from typing import Self

import numpy as np

from llm_lattice_tui.base.arrays import Floats, Ints
from llm_lattice_tui.crowd.controls import Controls
from llm_lattice_tui.crowd.conversation import Conversation, Heard, Turn
from llm_lattice_tui.crowd.shown import Exchange, Moment, Status, Trace
from llm_lattice_tui.preset import Preset
from llm_lattice_tui.stats.agreement import agrees
from llm_lattice_tui.study.simulation import Bytes, Crowd, Flags, Stretch

# Writing out a prompt that lists more agents than this would hold up the screen.
MAX_LISTED = 2000
# A run enters the tally after this many sweeps.
TALLY_SWEEPS = 10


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

    conversation: Conversation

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
            self._wins[self._winner(last.crowd.free_shares)] += 1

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

    def advance(self, updates: int, *, narrate: bool) -> None:
        """Make updates from the odds. With `narrate`, the last becomes the exchange on show."""
        narrate = narrate and self._longest_list() < MAX_LISTED
        if (silent := updates - 1 if narrate else updates) > 0:
            self._record(self.crowd.advance(silent), every_update=False)
            self.conversation.forget_turn()
        if narrate and not self.crowd.finished:
            self._record(self._apply(self._drawn(self.conversation.turn)), every_update=False)

    def hear(self, heard: Heard) -> bool:
        """Apply the answer to a live turn. Return False if the agent must be asked again."""
        stretch = self._apply(heard)
        self._record(stretch, every_update=(updated := bool(len(stretch.log))))
        return updated

    def _apply(self, heard: Heard) -> Stretch:
        self.exchange = self._exchange(self.conversation.turn, heard)
        return self.conversation.hear(heard)

    def _record(self, stretch: Stretch, *, every_update: bool) -> None:
        """Add updates to the statistics. `every_update` is for a live model, which makes few."""
        if every_update:
            self._mark_now()
        else:
            times = int(self.crowd.sweeps) - np.arange(len(stretch.series))[::-1]
            self._trace.add(times, stretch.series)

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
        self.conversation.forget_turn()

    def paint(
        self, start: int, end: int, index: int | None = None, *, pin: bool | None = None
    ) -> None:
        """Give a value, by default the minority's, to the agents under a stroke of the brush."""
        # The size may have changed since the agents were drawn.
        if max(start, end) < self.crowd.agents:
            index = minority_of(self.crowd.shares) if index is None else index
            self.steer(self._brush(start, end), index, pin=pin)

    def toggle_pins(self, agent: int) -> None:
        if self.crowd.pinned[agent : agent + 1].any():
            self.steer(self._brush(agent, agent), None, pin=False)
        else:
            self.paint(agent, agent, pin=True)

    def free_all(self) -> None:
        """Free the pinned agents, who keep their value until they are next asked."""
        if len(self.crowd.free):
            self.steer(np.arange(self.crowd.agents), None, pin=False)

    def _brush(self, start: int, end: int) -> Ints:
        """Return the agents that a stroke from one to another reaches."""
        return np.array([start, end])

    def question_to(self, site: int | None) -> Exchange:
        """Return what an agent would be asked now, with the label that it holds for a reply.

        Without a site, return the last exchange, or else the first agent's question.
        """
        if site is None and self.exchange:
            return self.exchange
        agent = (site or 0) % self.crowd.agents
        turn = self.conversation.turn_of(agent, random.Random(agent), shuffle=False)
        return self._exchange(turn, Heard(turn.own))

    def _exchange(self, turn: Turn, heard: Heard) -> Exchange:
        """Return the exchange of a turn. A kind adds the odds, and what a rule sees."""
        prompt, member = self.preset.prompt, self.preset.members()[turn.member]
        drawn = "" if heard.label is None else prompt.labels[heard.label]
        shuffled = ["order"] if self.conversation.shuffles_order and not member.agent.rule else []
        if prompt.shuffle_labels:
            shuffled.append("labels")
        return Exchange(
            agent=str(turn.agent),
            listing=turn.listing,
            prompt=turn.prompt,
            reply=heard.reply.text if heard.reply else drawn,
            said=heard.label,
            system=member.system,
            labels=prompt.labels,
            shuffled=shuffled,
        )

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

    def _longest_list(self) -> int:
        """Return how many others a prompt lists, if those can be many."""
        return 0

    @abstractmethod
    def _drawn(self, turn: Turn) -> Heard:
        """Return an answer that is drawn from the crowd's odds."""
