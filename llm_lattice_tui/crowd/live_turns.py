"""A crowd on the Live screen in which an update is one agent's turn, given its neighbours."""

import random
from abc import abstractmethod
from collections.abc import Callable
from functools import partial

import numpy as np

from llm_lattice_tui.agents.agent import Answerer
from llm_lattice_tui.agents.logged import NO_PROMPT
from llm_lattice_tui.base.arrays import Ints
from llm_lattice_tui.crowd.conversation import Conversation, Heard, Turn
from llm_lattice_tui.crowd.live import LiveCrowd
from llm_lattice_tui.crowd.shown import Exchange
from llm_lattice_tui.study.simulation import Stretch

# Writing out a prompt that lists more agents than this would hold up the screen.
MAX_LISTED = 2000


class LiveTurns(LiveCrowd):
    conversation: Conversation

    def advance(self, updates: int, *, narrate: bool) -> None:
        narrate = narrate and self._longest_list() < MAX_LISTED
        if (silent := updates - 1 if narrate else updates) > 0:
            self._record(self.crowd.advance(silent), every_update=False)
            self.conversation.forget_turn()
        if narrate and not self.crowd.finished:
            self._record(self._apply(self._drawn(self.conversation.turn)), every_update=False)

    def next_call(self) -> Callable[[Answerer], Heard]:
        return partial(self.conversation.ask, self.conversation.turn)

    def hear(self, heard: Heard) -> bool:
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
        super().steer(agents, index, pin=pin)
        self.conversation.forget_turn()

    def question_to(self, site: int | None) -> Exchange:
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
            is_sent=prompt.template != NO_PROMPT,
        )

    def _longest_list(self) -> int:
        """Return how many others a prompt lists, if those can be many."""
        return 0

    @abstractmethod
    def _drawn(self, turn: Turn) -> Heard:
        """Return an answer that is drawn from the crowd's odds."""
