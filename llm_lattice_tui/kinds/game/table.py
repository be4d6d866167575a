"""The memories that runs have met, as the numbers that the kernel plays with."""

import threading
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from llm_lattice_tui.base.arrays import Floats
from llm_lattice_tui.base.disk import MIB
from llm_lattice_tui.base.progress import Progress
from llm_lattice_tui.errors import InputError
from llm_lattice_tui.kinds.game.memory import Memory, after, all_memories
from llm_lattice_tui.kinds.game.policy import COPIES, GamePolicy

MAX_ROWS, MAX_BYTES = 1_000_000, 1024 * MIB
# The kernel sets so many random bits against the thresholds.
BITS = 31
UNKNOWN = -1

# The index of a member, and what it remembers.
Holder = tuple[int, Memory]


class Arrays(NamedTuple):
    """What the kernel reads. Rows are only ever added, so an old one stays true."""

    # By state: the row of the memory that it stands for, or `UNKNOWN`.
    row_of: NDArray[np.int32]
    # By [copy, row, word but the last]: the chance of that word or an earlier one, times 2^BITS.
    thresholds: NDArray[np.uint32]
    # By row: the share of its turns that fall back on the latest meetings.
    fallback: Floats
    # By row: whether an agent in one of its states had no match at the meeting before its last.
    missed: NDArray[np.bool_]


class MemoryTable:
    """A row of odds for each member's memory, which is filled when an agent first speaks with it.

    An agent's state is the row that it last spoke with and the two words of that meeting, as
    (row × words + own) × words + partner. So a meeting needs no row for the memory that it leaves.
    The first rows are those of stubborn agents, one for each word.
    """

    def __init__(self, policies: Sequence[GamePolicy | None], words: int, length: int) -> None:
        """A member who is asked live has no policy."""
        self.policies, self.words, self.length = policies, words, length
        played = [each for each in policies if each] if all(policies) else []
        # Whether a study's runs are repeated under the copies of the odds.
        self.repeats = any(each.needs_repeats for each in played)
        # The search for a tipping share, which takes two words, has few repeats and makes them all.
        is_searched = words == 2 and any(each.jitter for each in played)
        self.copies = COPIES if self.repeats or is_searched else 0
        # Whether memories that will always play alike share a row. `holder` then loses meetings.
        self.merges = False
        self._lock = threading.RLock()
        self._holders: list[Holder] = [(0, ())] * words
        self._rows: dict[Holder, int] = {}
        # The states that no meeting left: each has a row of its own, without odds.
        self._given: dict[Holder, int] = {}
        self._given_rows: set[int] = set(range(words))
        self.arrays = self._allocated(2 * words)
        for word in range(words):
            self.arrays.row_of[word * words**2 : (word + 1) * words**2] = word
            self.arrays.thresholds[:, word, word:] = 2**BITS

    def __getstate__(self) -> dict[str, Any]:
        """A cluster's workers get a table that was completed, and no agent."""
        return vars(self) | {"policies": (), "_lock": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lock=threading.RLock())

    def __len__(self) -> int:
        """Return the number of memories that have odds."""
        return len(self._rows)

    def stubborn(self, word: int) -> int:
        """Return the state of an agent who always says this word."""
        return (word * self.words + word) * self.words + word

    def state(self, member: int, memory: Memory) -> int:
        """Return a state for an agent with this memory. Nothing is asked."""
        with self._lock:
            if (member, memory) not in self._given:
                row = self._add((member, memory))
                # An empty memory must not look like a match.
                own, partner = memory[-1] if memory else (0, 1)
                self._given[member, memory] = (row * self.words + own) * self.words + partner
                self._given_rows.add(row)
                # This memory holds the last meeting too. Of a memory of one, that must do.
                self.arrays.missed[row] = _missed(memory[:-1] or memory)
            return self._given[member, memory]

    def holder(self, state: int) -> Holder:
        """Return the member and the memory of an agent. A stubborn one remembers nothing."""
        row, meeting = divmod(state, self.words**2)
        member, memory = self._holders[row]
        if row in self._given_rows:
            return member, memory
        return member, after(memory, *divmod(meeting, self.words), self.length)

    def by_holder(self, by_row: Floats) -> dict[Holder, float]:
        """Return the amounts above zero of the rows that have odds."""
        return {each: float(by_row[row]) for each, row in self._rows.items() if by_row[row]}

    def last_words(self, states: NDArray[np.uint32]) -> NDArray[np.int64]:
        """Return the word that each agent said last, or −1 for one without a memory."""
        empty = [state for (_, memory), state in [*self._given.items()] if not memory]
        own = states.astype(np.int64) // self.words % self.words
        return np.where(np.isin(states, empty), -1, own)

    def fill(self, states: Iterable[int], progress: Progress) -> None:
        """Give these states their rows, asking each member for all its new memories at once."""
        with self._lock:
            holders = {state: self._merged(*self.holder(state)) for state in states}
            self._learn(holders.values(), progress)
            self.arrays.row_of[[*holders]] = [self._rows[each] for each in holders.values()]

    def _merged(self, member: int, memory: Memory) -> Holder:
        if self.merges and (policy := self.policies[member]):
            return member, policy.essence(memory)
        return member, memory

    def complete(self, progress: Progress) -> None:
        """Find the odds of every memory, so that the table needs its agents no more."""
        memories = [*all_memories(self.words, self.length)]
        self._learn([(m, each) for m in range(len(self.policies)) for each in memories], progress)
        cells, filled, self.merges = self.words**2, 0, False
        # A row that was merged earlier leads to further ones.
        while rows := [*self._rows.values()][filled:]:
            filled += len(rows)
            self.fill([row * cells + n for row in rows for n in range(cells)], progress)

    def _learn(self, holders: Iterable[Holder], progress: Progress) -> None:
        new = [each for each in dict.fromkeys(holders) if each not in self._rows]
        # Memories that start alike come together, which the server's prompt cache rewards.
        new.sort()
        self._require_room(len(new))
        for member in dict.fromkeys(member for member, _ in new):
            policy, own = self.policies[member], [each for each in new if each[0] == member]
            assert policy, "a live member's words are given to the kernel"
            said = policy.said([memory for _, memory in own], self.copies, progress)
            rows = [self._add(each) for each in own]
            chances = np.stack([each.chances for each in said], axis=1)
            reached = np.minimum(chances.cumsum(axis=-1)[..., :-1], 1)
            self.arrays.thresholds[:, rows] = np.rint(reached * 2**BITS)
            self.arrays.fallback[rows] = [each.fallback for each in said]
            self.arrays.missed[rows] = [_missed(memory) for _, memory in own]
            self._rows.update(zip(own, rows, strict=True))

    def _add(self, holder: Holder) -> int:
        row, old = len(self._holders), self.arrays
        if row == len(old.fallback):
            self._require_room(1)
            new = self._allocated(min(2 * row, self._most_rows))
            new.row_of[: len(old.row_of)] = old.row_of
            new.thresholds[:, :row], new.fallback[:row] = old.thresholds, old.fallback
            new.missed[:row] = old.missed
            self.arrays = new
        self._holders.append(holder)
        return row

    @property
    def _most_rows(self) -> int:
        row_bytes = 4 * (self.words**2 + (1 + self.copies) * self.words) + 8 * self.length
        return min(MAX_ROWS, MAX_BYTES // row_bytes)

    def _require_room(self, more: int) -> None:
        if len(self._holders) + more > self._most_rows:
            raise InputError(
                f"the agents meet more than the limit of {self._most_rows:,} different memories; "
                "lower game.memory, game.sizes or run.replicas, or use fewer prompt.labels"
            )

    def _allocated(self, rows: int) -> Arrays:
        return Arrays(
            np.full(rows * self.words**2, UNKNOWN, np.int32),
            np.zeros((1 + self.copies, rows, self.words - 1), np.uint32),
            np.zeros(rows),
            np.zeros(rows, np.bool_),
        )


def _missed(memory: Memory) -> bool:
    """Return whether the latest meeting was a mismatch, or there was none."""
    return not memory or memory[-1][0] != memory[-1][1]
