"""A game on the Live screen: its course, what its agents remember, and the stubborn among them."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from llm_lattice_tui.agents.agent import Answerer
from llm_lattice_tui.agents.logged import NO_PROMPT
from llm_lattice_tui.base.arrays import Floats, Ints
from llm_lattice_tui.base.text import counted
from llm_lattice_tui.crowd.controls import Controls
from llm_lattice_tui.crowd.graphs.layout import Positions
from llm_lattice_tui.crowd.graphs.seating import Seating, seating_order
from llm_lattice_tui.crowd.live import LiveCrowd, Snapshot, minority_of
from llm_lattice_tui.crowd.shown import Exchange, Status, Trace
from llm_lattice_tui.kinds.game.answer import memory_text, name_of
from llm_lattice_tui.kinds.game.conversation import Turn, take_turn
from llm_lattice_tui.kinds.game.live.game import WatchedGame
from llm_lattice_tui.kinds.game.live.odds import Chances, known_chances
from llm_lattice_tui.kinds.game.memory import Memory
from llm_lattice_tui.kinds.game.playing import key_of
from llm_lattice_tui.kinds.game.source import GameSource
from llm_lattice_tui.kinds.game.table import Holder, MemoryTable
from llm_lattice_tui.preset.grid import RunId
from llm_lattice_tui.study.simulation import Crowd

# A call of `advance` holds the screen's lock, and each sweep has a cost of its own.
MOST_SWEEPS = 100


class Places(NamedTuple):
    """Who sits where at one size, and where each is drawn once the graph is made."""

    seating: Seating
    layout: Positions | None = None


@dataclass(frozen=True)
class GameExchange(Exchange):
    memory: Memory = ()
    chances: Chances | None = None
    is_stubborn: bool = False


@dataclass(frozen=True)
class GameSnapshot(Snapshot):
    """An agent's value is 0 until it has met anyone, and then 1 more than its last word.

    The trace has each sweep's shares of the words said and, last, of the meetings that matched.
    """

    layout: Positions | None
    is_over: bool

    @property
    def minority(self) -> int:
        return 1 + minority_of(self.shares[1:])

    @property
    def doing(self) -> str:
        return "finished" if self.is_over else "running"


class LiveGame(LiveCrowd):
    """A run of a study, which ends where that one does unless the viewer disturbs it."""

    crowd: WatchedGame

    def __init__(
        self, source: GameSource, controls: Controls, replica: int, places: Places
    ) -> None:
        self.source, self.replica, self.places = source, replica, places
        # The states whose odds the session must obtain before `go_on`.
        self.lacking: list[int] = []
        super().__init__(source.preset, controls, self._new_game(controls))

    def _new_game(self, controls: Controls) -> WatchedGame:
        """Return the run at its start. It has no odds until it follows the session's table."""
        source, preset = self.source, self.source.preset
        nobody = [None] * len(source.members)
        table = MemoryTable(nobody, len(source.labels), source.settings.memory)
        key = key_of(preset, RunId(controls.size, controls.temperature, self.replica))
        seating = self.places.seating
        return WatchedGame(table, seating, preset.run.start, key, int(preset.run.sweeps))

    def _begin(self, crowd: Crowd) -> None:
        super()._begin(crowd)
        self._trace = Trace(rows=self.crowd.words + 1)

    def seat(self, places: Places) -> None:
        """Start anew in these places."""
        self.places = places
        self._begin(self._new_game(self.controls))

    def change(self, controls: Controls) -> None:
        old = self.controls
        super().change(controls)
        self.lacking, self._goal, self._narrate = [], 0, False
        if not self.undisturbed:
            self.crowd.go_on_for_ever()
        elif controls.temperature != old.temperature:
            self.seat(self.places)

    def _winner(self, free_shares: Floats) -> int | None:
        return self.crowd.agreed

    def advance(self, updates: int, *, narrate: bool) -> None:
        """Make meetings for as long as the odds of their memories are at hand."""
        self._goal = self.crowd.step + min(updates, MOST_SWEEPS * self.crowd.agents)
        self._narrate = narrate
        self.go_on()

    def go_on(self) -> None:
        game, self.lacking = self.crowd, []
        while game.step < self._goal and not (game.finished or self.lacking):
            begun, end = game.step, min(self._goal, (int(game.sweeps) + 1) * game.agents)
            if self._narrate and end == self._goal == begun + 1:
                self._narrate_next()
            else:
                self.lacking = game.play_known(min(end, self._goal - self._narrate))
            if game.step > begun:
                self._close_sweep()

    def _narrate_next(self) -> None:
        game = self.crowd
        agent, _ = game.next_pair()
        memory = game.memory(agent)
        self.lacking = game.play_known(game.step + 1)
        if not self.lacking:
            self.exchange = replace(self._exchange(agent, memory), drawn=True)

    def _close_sweep(self) -> None:
        if not self.crowd.step % self.crowd.agents:
            self._trace.add([self.crowd.sweeps], self.crowd.close_sweep())

    def next_call(self) -> Callable[[Answerer], list[Turn]]:
        game, prompts, at = self.crowd.frozen(), self.source.prompts, self.controls.temperature
        pair = game.next_pair()
        return lambda answerer: [take_turn(game, each, prompts, at, answerer) for each in pair]

    def hear(self, heard: Sequence[Turn]) -> bool:
        """Make the meeting of these two turns."""
        turn = next((each for each in heard if each.view), heard[0])
        memory = self.crowd.memory(turn.agent)
        self.crowd.meet(*(each.word for each in heard))
        self._close_sweep()
        self.exchange = exchange = self._exchange(turn.agent, memory)
        if turn.view:
            (said, reply), prompt = turn.answers[-1], turn.view.prompt
            listing = _latest_meeting(prompt)
            self.exchange = replace(
                exchange, prompt=prompt, listing=listing, reply=reply.text, said=said
            )
        return True

    def steer(self, agents: Ints, index: int | None, *, pin: bool | None = None) -> None:
        """An agent who is given a word gets a full memory of matching on it."""
        if not self.places.layout:
            return
        super().steer(agents, index, pin=pin)
        self.crowd.pin(self.crowd.pinned)  # at the words that they hold now
        self.crowd.go_on_for_ever()

    def _minority(self) -> int:
        return self.snapshot().minority

    def _stubborn_order(self) -> Ints:
        hubs = self.source.settings.placement == "hubs"
        return seating_order(self.crowd.seating.graph, hubs=hubs, seed=self.preset.seed)

    def commonest_memories(self) -> list[tuple[Holder, int]]:
        """Return what the free agents remember, with how many of them do."""
        game, held = self.crowd, Counter[Holder]()
        states, counts = np.unique(game.states[~game.pinned], return_counts=True)
        for state, count in zip(states.tolist(), counts.tolist(), strict=True):
            held[game.table.holder(state)] += count
        return held.most_common()

    def chances(self, member: int, memory: Memory) -> Chances | None:
        # Until the crowd is ready, its table may be that of another temperature.
        return known_chances(self.crowd.table.policies[member], memory) if self.ready else None

    def question_to(self, site: int | None) -> GameExchange:
        if site is None and isinstance(self.exchange, GameExchange):
            return self.exchange
        agent = (site or 0) % self.crowd.agents
        return self._exchange(agent, self.crowd.memory(agent))

    def _exchange(self, agent: int, memory: Memory) -> GameExchange:
        """Return the exchange of an agent with this memory, whose reply is its last word."""
        game, source, labels = self.crowd, self.source, self.source.labels
        index, word = int(game.seating.member[agent]), int(game.held[agent]) - 1
        member, name = source.members[index], game.seating.graph.name(agent)
        remembered = memory_text(memory, labels)
        exchange = GameExchange(
            agent=f"{name} ({member.name})" if len(source.members) > 1 else name,
            listing=remembered,
            prompt=f"Its memory: {remembered}",
            reply=labels[word] if word >= 0 else "no word yet",
            said=max(0, word),
            labels=labels if word >= 0 else (),
            is_sent=False,
            memory=memory,
        )
        if game.is_stubborn(agent):
            return replace(
                exchange,
                agent=f"{name} (stubborn)",
                prompt="A stubborn agent is never asked.",
                listing="",
                odds={labels[word]: 1.0},
                is_stubborn=True,
            )
        if chances := self.chances(index, memory):
            ordered = sorted(range(game.words), key=lambda each: each != word)
            odds = {labels[each]: float(chances.words[each]) for each in ordered}
            exchange = replace(exchange, odds=odds, chances=chances)
        if member.agent.rule:
            return replace(exchange, seen_by_rule=exchange.prompt)
        if source.logged and member.agent.recording:
            return replace(exchange, prompt=NO_PROMPT.format(neighbours=exchange.prompt))
        prompt = source.prompts[index].write(memory, range(game.words))
        shuffled = ["order"] if len(source.prompts[index].views_of(())) > 1 else []
        if self.preset.prompt.shuffle_labels:
            shuffled.append("labels")
        return replace(
            exchange,
            prompt=prompt,
            listing=_latest_meeting(prompt),
            system=member.system,
            shuffled=shuffled,
            is_sent=True,
        )

    def snapshot(self) -> GameSnapshot:
        plain = vars(super().snapshot())
        return GameSnapshot(**plain, layout=self.places.layout, is_over=self.finished)

    def status(self) -> Status | None:
        if not self.finished:
            return None
        sweeps, word = counted(int(self.crowd.sweeps), "sweep"), self.crowd.agreed
        news = f"They do not agree within {sweeps}"
        if word is not None:
            news = f"They settle on {name_of(self.source.labels, word)} after {sweeps}"
        return Status(busy=f"{news}. Press r for a new run.", doing="finished")


def _latest_meeting(prompt: str) -> str:
    """Return the line of a prompt that is shown where not all of it fits."""
    return next((line for line in reversed(prompt.split("\n")) if "'payoff'" in line), "")
