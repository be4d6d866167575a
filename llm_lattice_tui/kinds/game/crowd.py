"""The agents of a game: many runs side by side, or one crowd that is stepped and looked at."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from llm_lattice_tui.base.arrays import Floats, Ints
from llm_lattice_tui.base.progress import Progress
from llm_lattice_tui.crowd.graphs.graph import Graph, Indices
from llm_lattice_tui.crowd.graphs.seating import Seating
from llm_lattice_tui.kinds.game.memory import Memory, after, agreeing
from llm_lattice_tui.kinds.game.settings import WINDOW
from llm_lattice_tui.kinds.game.table import MemoryTable
from llm_lattice_tui.preset.grid import Start
from llm_lattice_tui.study.simulation import Crowd, Flags, Stretch

# The winner of a run that has not agreed.
UNDECIDED = -1
# Goals other than a word: a run ends at any agreement, or at none.
ANY_WORD, NO_END = -2, -3
# A run that lacks a row looks so many meetings ahead for others that it will lack.
AHEAD = 256
# A series has every sweep up to this one, and then a quarter as many for each doubling.
DENSE_SWEEPS = 128


class Ties(NamedTuple):
    """Who can meet whom. Without `askers`, anyone meets anyone."""

    starts: Indices
    neighbours: Indices
    # The agents who have a neighbour, of whom one begins each meeting.
    askers: Indices

    @classmethod
    def of(cls, graph: Graph) -> Self:
        return cls(*graph.neighbours, np.flatnonzero(graph.neighbours.lengths).astype(np.uint32))


def kept_sweeps(limit: int) -> Ints:
    """Return the sweeps that a series keeps."""
    later = DENSE_SWEEPS * 2 ** np.arange(0, np.log2(limit / DENSE_SWEEPS), 4 / DENSE_SWEEPS)
    return np.union1d(np.arange(1, min(limit, DENSE_SWEEPS) + 1), later.astype(np.int64))


def starting_word(start: Start) -> int | None:
    """Return the word that every free agent remembers agreeing on, or None for empty memories."""
    return {"first": 0, "second": 1}.get(start)


def starting_states(
    table: MemoryTable, seating: Seating, word: int | None, stubborn: int
) -> Indices:
    """Return each agent's state, if the free agree on `word` and the others say `stubborn`."""
    memory = () if word is None else agreeing(word, table.length)
    states = [table.state(member, memory) for member in range(seating.members)]
    return np.array([*states, table.stubborn(stubborn)], np.uint32)[seating.groups]


class Runs(NamedTuple):
    """Runs of one size, which the kernel changes in place. Most arrays go by run."""

    keys: NDArray[np.uint64]
    # The copy of the odds that it follows, where 0 is as measured.
    copies: Ints
    states: Indices
    steps: Ints
    winners: Ints
    # By [run, sweep in turn, word or, last, the matches]: the counts of the last sweeps.
    windows: Ints
    # The turns that fell back on the latest meetings.
    fallbacks: Floats
    # The counts of each of the sweeps in `kept`, and how many of those a run has reached.
    series: NDArray[np.int32]
    lengths: Ints
    kept: Ints
    # The time limit, in meetings.
    limit: int
    # If it has rows: both agents and their words, at each meeting of the present sweep.
    log: Indices
    # If it and the log have rows: the turns of all runs with each row of the table.
    turns: Ints

    @classmethod
    def of(
        cls,
        keys: Sequence[int] | NDArray[np.uint64],
        copies: Ints | int,
        states: Indices,
        words: int,
        sweeps: int,
        *,
        series: bool = False,
    ) -> Self:
        """Return runs that all start from these states, and may last so many sweeps."""
        count, kept = len(keys), kept_sweeps(sweeps) if series else np.empty(0, np.int64)
        return cls(
            keys=np.array(keys, np.uint64),
            copies=np.zeros(count, np.int64) + copies,
            states=np.tile(states, (count, 1)),
            steps=np.zeros(count, np.int64),
            winners=np.full(count, UNDECIDED),
            windows=np.zeros((count, WINDOW, words + 1), np.int64),
            fallbacks=np.zeros(count),
            series=np.empty((count, len(kept), words + 1), np.int32),
            lengths=np.zeros(count, np.int64),
            kept=kept,
            limit=sweeps * len(states),
            log=np.empty((0, 4), np.uint32),
            turns=np.empty(0, np.int64),
        )

    def play(
        self, ties: Ties, table: MemoryTable, goal: int, progress: Progress, end: int | None = None
    ) -> None:
        """Play on until each run has agreed on the goal, or reached the step `end` or its limit.

        The runs take turns, so that the memories which they all lack are asked for together.
        """
        from llm_lattice_tui.kinds.game.kernel import play

        wanted = np.empty(2 * min(AHEAD, self.states.shape[1]) * len(self.keys), np.uint32)
        end = self.limit if end is None else end
        while True:
            progress.check()
            made, count = play(self, ties, table.arrays, goal, end, Crowd.stride, wanted)
            if count:
                table.fill(np.unique(wanted[:count]).tolist(), progress)
            elif made < Crowd.stride:
                return


class Game(Crowd):
    """One run. An agent's value is the index of its last word, or −1 if it remembers none.

    A step is a meeting. The reading is each word's share among the agents who have one, and the
    counts are the words said and, last, the matches. The log has both agents and their words.
    """

    def __init__(
        self,
        table: MemoryTable,
        seating: Seating,
        start: Start,
        key: int,
        sweeps: int | None,
        progress: Progress | None = None,
    ) -> None:
        """The run has the time limit `sweeps`. With None, it goes on after it has agreed."""
        self.table, self.seating, self.ties = table, seating, Ties.of(seating.graph)
        self.words, self.progress = table.words, progress or Progress()
        self.goal = NO_END if sweeps is None else goal_of(seating, table.words)
        states = starting_states(table, seating, starting_word(start), table.words - 1)
        runs = Runs.of([key], 0, states, table.words, sweeps or 0, series=bool(sweeps))
        self.runs = runs._replace(log=np.empty((len(states), 4), np.uint32))
        self.states = self.runs.states[0]
        super().__init__(np.zeros(len(states), np.uint8), [*range(-1, table.words)], key)
        super().pin(seating.stubborn)
        self._show()

    def _show(self) -> None:
        self.held[:] = self.table.last_words(self.states) + 1
        self._shown = self.held.copy()

    def _take_changes(self) -> None:
        """Give an agent whose value was set a full memory of agreeing on that word."""
        for agent in np.flatnonzero(self.held != self._shown).tolist():
            word = int(self.held[agent]) - 1
            memory = agreeing(word, self.table.length) if word >= 0 else ()
            self.states[agent] = self.table.state(int(self.seating.member[agent]), memory)
        self._shown = self.held.copy()

    def memory(self, agent: int) -> Memory:
        self._take_changes()
        return self.table.holder(int(self.states[agent]))[1]

    def is_stubborn(self, agent: int) -> bool:
        return bool(self.states[agent] < self.words**3)

    def pin(self, pinned: Flags) -> None:
        """Make these agents stubborn at their values, or at the last word if they have none."""
        self._take_changes()
        changed = np.flatnonzero(pinned | self.pinned)
        super().pin(pinned)
        for agent in changed.tolist():
            word = (int(self.held[agent]) - 1) % self.words
            member, memory = int(self.seating.member[agent]), agreeing(word, self.table.length)
            is_pinned = pinned[agent]
            self.states[agent] = (
                self.table.stubborn(word) if is_pinned else self.table.state(member, memory)
            )
        self._show()

    def follow(self, table: MemoryTable) -> Self:
        """Keep the agents' memories, but draw from another table from now on. Return the crowd."""
        self._take_changes()
        old, (states, places) = self.table, np.unique(self.states, return_inverse=True)
        stubborn = self.words**3
        new = [
            each if each < stubborn else table.state(*old.holder(each)) for each in states.tolist()
        ]
        self.table, self.states[:] = table, np.array(new)[places]
        return self

    @property
    def finished(self) -> bool:
        return bool(self.runs.winners[0] != UNDECIDED)

    @property
    def reading(self) -> Floats:
        counts = np.bincount(self.held, minlength=self.words + 1)[1:]
        return counts / counts.sum() if counts.any() else np.full(self.words, 1 / self.words)

    def order(self, readings: Floats) -> Floats:
        return np.asarray((self.words * readings.max(axis=-1) - 1) / (self.words - 1))

    def empty_stretch(self) -> Stretch:
        counts = np.zeros(self.words + 1, np.int64)
        return Stretch(np.empty((0, self.words)), counts, np.empty((0, 4), np.uint32))

    def advance(self, updates: int) -> Stretch:
        self._take_changes()
        end, series, logs = self.step + updates, [], [self.empty_stretch().log]
        while self.step < end and not self.finished:
            begun = self.step % self.agents
            made = min(end - self.step, self.agents - begun)
            self.step += made
            self.runs.play(self.ties, self.table, self.goal, self.progress, self.step)
            logs.append(self.runs.log[begun : begun + made].copy())
            self._show()
            if not self.step % self.agents:
                series.append(self.reading)
        log = np.concatenate(logs)
        said = np.bincount(log[:, 2:].ravel(), minlength=self.words)
        counts = np.append(said, np.count_nonzero(log[:, 2] == log[:, 3]))
        return Stretch(np.reshape(series, (-1, self.words)), counts, log)

    def next_pair(self) -> tuple[int, int]:
        """Return the two agents of the next meeting."""
        from llm_lattice_tui.kinds.game.kernel import pair

        agent, partner = pair(self.runs.keys[0], self.step, self.agents, self.ties)
        return int(agent), int(partner)

    def meet(self, own: int, other: int) -> Stretch:
        """Make the next meeting with these words, as when the agents were asked live."""
        table, (agent, partner) = self.table, self.next_pair()
        self._take_changes()
        states = {}
        for each, words in ((agent, (own, other)), (partner, (other, own))):
            states[each] = state = int(self.states[each])
            if not self.is_stubborn(each):
                member, memory = table.holder(state)
                states[each] = table.state(member, after(memory, *words, table.length))
            self.states[each] = table.stubborn(words[0])
        stretch = self.advance(1)
        self.states[[*states]] = [*states.values()]
        # The kernel took these two for stubborn, and so did not know their earlier meetings.
        self.runs.winners[0] = self.confirmed(int(self.runs.winners[0]))
        self._show()
        return stretch

    def confirmed(self, winner: int) -> int:
        """Return the winner of the last sweeps, or `UNDECIDED` if the agents' states belie it."""
        from llm_lattice_tui.kinds.game.kernel import is_belied

        if winner == UNDECIDED:
            return winner
        tied = self.states[self.ties.askers] if len(self.ties.askers) else self.states
        missed = self.table.arrays.missed
        return UNDECIDED if is_belied(winner, tied, missed, self.words, 0) else winner


def goal_of(seating: Seating, words: int) -> int:
    """Return what ends a run. Stubborn agents have until the time limit to win for their word."""
    return words - 1 if seating.stubborn.any() else ANY_WORD
