"""What the meetings in a game's log show: its runs, and the words said in each memory."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from inspect import unwrap
from string import ascii_lowercase

import numpy as np
import polars as pl

from llm_lattice_tui.base.arrays import Floats, Ints
from llm_lattice_tui.kinds.game.crowd import UNDECIDED
from llm_lattice_tui.kinds.game.files import AGENTS, CHOICES, RUN, turns_of
from llm_lattice_tui.kinds.game.settings import FIRST_VERDICT, WINDOW
from llm_lattice_tui.stats.strata import go_together

AGENT = (*RUN, "agent")
# A run is one of a larger crowd if chance leaves the missing agents out at least this often.
UNMET_CHANCE = 1e-6
# Two runs of over two agents are not alike by chance for so many meetings.
COPY_MEETINGS = 20


@dataclass(frozen=True)
class LoggedRun:
    size: int
    # Shape (meetings, 2): the index of the word that either agent said.
    words: Ints
    # Shape (meetings, 2): a number for either agent.
    agents: Ints
    # Whether an earlier run has the very same meetings, so that this one is no new evidence.
    is_copy: bool

    @property
    def sweeps(self) -> int:
        """The sweeps that the run began."""
        return math.ceil(len(self.words) / self.size)

    @property
    def last_matches(self) -> float:
        """The share of its last sweep's worth of meetings that matched."""
        return float(np.equal(*self.words[-self.size :].T).mean())

    def last_shares(self, words: int) -> Floats:
        """Return each word's share of those said in its last sweep's worth of meetings."""
        said = self.words[-self.size :].ravel()
        return np.bincount(said, minlength=words) / len(said)

    def _states(self, stop: int, words: int) -> Ints:
        """Return each agent's state before this meeting, as the kernel has it.

        Its row is 0 if it matched at the meeting before its last, and else 1.
        """
        said = self.words[:stop]
        turns = pl.DataFrame(
            {
                "agent": self.agents[:stop].ravel(),
                "own": said.ravel(),
                "partner": said[:, ::-1].ravel(),
            }
        ).cast(pl.Int64)
        row = (pl.col("own") != pl.col("partner")).shift(fill_value=True).cast(pl.Int64)
        state = (row * words + pl.col("own")) * words + pl.col("partner")
        return turns.group_by("agent").agg(state=state.last())["state"].to_numpy()

    def end(self, words: int) -> tuple[int, int]:
        """Return the word that the run first agreed on, or `UNDECIDED`, and the sweeps until then.

        It is judged after each sweep, as in a study. A log may stop within a sweep as soon as its
        authors saw agreement, so its last meeting ends one too.
        """
        from llm_lattice_tui.kinds.game.kernel import is_belied, verdict

        said = np.eye(words, dtype=np.int32)[self.words].sum(axis=1)
        totals = np.column_stack([said, np.equal(*self.words.T)]).cumsum(axis=0)
        totals = np.pad(totals, [(1, 0), (0, 0)])
        # Among more agents than three, parts of a graph could each match on a word of their own.
        may_be_divided = self.size > 3
        for sweep in range(FIRST_VERDICT, self.sweeps + 1):
            stop = min(sweep * self.size, len(self.words))
            window = totals[[stop]] - totals[[stop - WINDOW * self.size]]
            # Compiling it would take longer than a log does.
            winner = unwrap(verdict)(window, self.size, may_be_divided, self.words[stop - 1, 0])
            if winner == UNDECIDED:
                continue
            # Where the log stops, one agent who was late to come round gets no further meeting.
            spared = int(stop == len(self.words))
            if not unwrap(is_belied)(winner, self._states(stop, words), (0, 1), words, spared):
                return int(winner), sweep
        return UNDECIDED, self.sweeps


@dataclass(frozen=True)
class Play:
    """The runs of one model at one temperature, and its words by memory in all but the copies."""

    runs: list[LoggedRun]
    tallies: dict[str, list[int]]
    # Whether the agents clearly remember more meetings than the tallies tell apart.
    remembers_more: bool


def play_of(meetings: pl.DataFrame, memory: int, words: int) -> Play:
    runs, originals = _runs(meetings)
    turns = _turns_with_memory(originals, memory)
    return Play(runs, _tallies(turns, words), _remembers_more(turns, memory, words))


def _runs(meetings: pl.DataFrame) -> tuple[list[LoggedRun], pl.DataFrame]:
    """Return the runs, and the meetings of all but the copies."""
    parts = meetings.partition_by(RUN)
    met = [pl.concat([part[name] for name in AGENTS]).n_unique() for part in parts]
    sizes, runs, originals = sorted({*met}), [], dict[str, pl.DataFrame]()
    for index, (part, agents) in enumerate(zip(parts, met, strict=True)):
        can_tell = agents > 2 and len(part) >= COPY_MEETINGS
        play = part.select(*AGENTS, *CHOICES).write_csv() if can_tell else str(index)
        # The size of a square grid is its side, and so less than its agents.
        size = max(part["size"][0] or _crowd_size(agents, len(part), sizes), agents)
        who = pl.concat([part[name] for name in AGENTS]).rank("dense").to_numpy().reshape(2, -1).T
        runs.append(LoggedRun(size, part[CHOICES].to_numpy(), who, play in originals))
        originals.setdefault(play, part)
    return runs, pl.concat(originals.values())


def _crowd_size(agents: int, meetings: int, sizes: Sequence[int]) -> int:
    """Return the size of a run's crowd. In a short run, some agents may never have been picked."""
    for size in (each for each in reversed(sizes) if each > agents):
        log_ways = math.log(math.comb(size, agents))
        log_among_those = meetings * math.log(math.comb(agents, 2) / math.comb(size, 2))
        if log_ways + log_among_those > math.log(UNMET_CHANCE):
            return size
    return agents


def _turns_with_memory(meetings: pl.DataFrame, memory: int) -> pl.DataFrame:
    """Return each turn with its agent's `memory`, written as a recording has it."""
    letters = dict(enumerate(ascii_lowercase))
    meeting = pl.concat_str(pl.col(name).replace_strict(letters) for name in CHOICES)
    earlier = (pl.col("meeting").shift(back).over(AGENT) for back in range(memory, 0, -1))
    turns = turns_of(meetings).with_columns(meeting=meeting)
    return turns.with_columns(memory=pl.concat_str(earlier, separator=" ", ignore_nulls=True))


def _tallies(turns: pl.DataFrame, words: int) -> dict[str, list[int]]:
    """Return how often each word was said in each memory, the shortest memories first."""
    said = ((pl.col("choice") == word).sum().alias(str(word)) for word in range(words))
    rows = turns.group_by("memory").agg(said).sort(pl.col("memory").str.len_bytes(), "memory")
    return {memory: tally for memory, *tally in rows.iter_rows()}


def _remembers_more(turns: pl.DataFrame, memory: int, words: int) -> bool:
    """Return whether, among turns with the same memory, the meeting before it sways the choice."""
    older = turns.select(
        "memory",
        "choice",
        *(pl.col(name).shift(memory + 1).over(AGENT).alias(f"old_{name}") for name in CHOICES),
    ).drop_nulls()
    for word in range(words):
        for name in CHOICES:
            now, then = pl.col("choice") == word, pl.col(f"old_{name}") == word
            counts = older.group_by("memory").agg(
                n=pl.len(), now=now.sum(), then=then.sum(), both=(now & then).sum()
            )
            if go_together(counts.drop("memory").to_numpy()):
                return True
    return False
