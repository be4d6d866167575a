"""The runs of a game, and their repeats under the copies of odds that have noise."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from llm_lattice_tui.base import seeds
from llm_lattice_tui.base.arrays import Floats, Ints
from llm_lattice_tui.base.progress import Progress
from llm_lattice_tui.crowd.graphs.graph import Indices
from llm_lattice_tui.crowd.graphs.seating import Seating
from llm_lattice_tui.crowd.spins import random_bits
from llm_lattice_tui.kinds.game.conversation import Turn
from llm_lattice_tui.kinds.game.crowd import (
    Game,
    Runs,
    Ties,
    goal_of,
    starting_states,
    starting_word,
)
from llm_lattice_tui.kinds.game.table import Holder, MemoryTable
from llm_lattice_tui.preset import Preset
from llm_lattice_tui.preset.grid import RunId

# Runs are played side by side, up to so many of them and of their agents.
BATCH_RUNS, BATCH_AGENTS = 512, 2**18
# The first replicas are repeated under each copy: so many that they have about this many agents.
REPEATED_AGENTS, FEWEST_REPEATED, MOST_REPEATED = 4000, 2, 64


@dataclass
class GameResult:
    """All that is kept of one finished run."""

    run: RunId
    sweeps: int
    winner: int
    # How often each word was said and, last, how many meetings matched: in the last sweeps, and
    # in each of the sweeps `kept`.
    window: Ints
    series: NDArray[np.int32]
    kept: Ints
    # The turns that fell back on the latest meetings.
    fallbacks: float
    # By copy of the odds: the winner and the sweeps of a repeat.
    repeats: tuple[Ints, Ints] | None = None
    log: Indices | None = None
    # In a live run, both turns of each meeting.
    turns: list[Turn] = field(default_factory=list)


class Outcomes(NamedTuple):
    """How some runs ended, by run."""

    winners: Ints
    sweeps: Ints
    fallbacks: Floats


@dataclass(frozen=True)
class Arena:
    """All that the compiled runs of one size and temperature need."""

    table: MemoryTable
    seating: Seating
    ties: Ties
    states: Indices
    goal: int
    sweeps: int

    @classmethod
    def of(cls, preset: Preset, table: MemoryTable, seating: Seating) -> "Arena":
        word, last = starting_word(preset.run.start), table.words - 1
        states, goal = starting_states(table, seating, word, last), goal_of(seating, table.words)
        return cls(table, seating, Ties.of(seating.graph), states, goal, int(preset.run.sweeps))

    def outcomes(self, keys: NDArray[np.uint64], copies: Ints, progress: Progress) -> Outcomes:
        """Play a run for each key, under the copy beside it."""
        parts, batch = [], batch_size(len(self.states))
        for first in range(0, len(keys), batch):
            some = slice(first, first + batch)
            runs = Runs.of(keys[some], copies[some], self.states, self.table.words, self.sweeps)
            runs.play(self.ties, self.table, self.goal, progress)
            parts.append((runs.winners, runs.steps // len(self.states), runs.fallbacks))
        return Outcomes(*map(np.concatenate, zip(*parts, strict=True)))

    def turns(self, keys: Sequence[int], progress: Progress) -> dict[Holder, float]:
        """Return how many turns the runs of these keys have with each memory, on average."""
        table, agents = self.table, len(self.states)
        # Once they have met their memories, the table grows no more.
        self.outcomes(np.array(keys, np.uint64), np.zeros(len(keys), np.int64), progress)
        turns = np.zeros(len(table.arrays.fallback), np.int64)
        runs = Runs.of(keys, 0, self.states, table.words, self.sweeps)
        counted = runs._replace(log=np.empty((agents, 4), np.uint32), turns=turns)
        counted.play(self.ties, table, self.goal, progress)
        return table.by_holder(turns / len(keys))


def batch_size(agents: int) -> int:
    return max(1, min(BATCH_RUNS, BATCH_AGENTS // agents))


def repeated_replicas(agents: int) -> int:
    return max(FEWEST_REPEATED, min(MOST_REPEATED, REPEATED_AGENTS // agents))


def key_of(preset: Preset, run: RunId) -> int:
    return seeds.seed(preset.seed, *run)


def keys_from(key: int, count: int) -> NDArray[np.uint64]:
    """Return keys for further runs, which have nothing in common with the run of this key."""
    return np.asarray(random_bits(~np.uint64(key), np.arange(1, count + 1, dtype=np.uint64)))


def play_runs(
    preset: Preset, ids: Sequence[RunId], arena: Arena, progress: Progress
) -> list[GameResult]:
    """Make some runs of one size and temperature, with their repeats."""
    table, keys = arena.table, [key_of(preset, run) for run in ids]
    if preset.run.log_updates:
        results = [_logged(preset, run, arena, progress) for run in ids]
    else:
        runs = Runs.of(keys, 0, arena.states, table.words, arena.sweeps, series=True)
        runs.play(arena.ties, table, arena.goal, progress)
        results = _results(ids, runs)
    copies, most = table.copies, repeated_replicas(len(arena.states))
    repeated = [index for index, run in enumerate(ids) if table.repeats and run.replica < most]
    if repeated:
        new_keys = np.concatenate([keys_from(keys[index], copies) for index in repeated])
        found = arena.outcomes(new_keys, np.tile(np.arange(1, copies + 1), len(repeated)), progress)
        winners, sweeps = found.winners.reshape(-1, copies), found.sweeps.reshape(-1, copies)
        for row, index in enumerate(repeated):
            results[index].repeats = winners[row], sweeps[row]
    return results


def play_run(preset: Preset, run: RunId, arena: Arena, progress: Progress) -> GameResult:
    """Make one run. A cluster's workers call this."""
    return play_runs(preset, [run], arena, progress)[0]


def new_game(
    preset: Preset, run: RunId, table: MemoryTable, seating: Seating, progress: Progress
) -> Game:
    key, sweeps = key_of(preset, run), int(preset.run.sweeps)
    return Game(table, seating, preset.run.start, key, sweeps, progress)


def _logged(preset: Preset, run: RunId, arena: Arena, progress: Progress) -> GameResult:
    game = new_game(preset, run, arena.table, arena.seating, progress)
    log = game.advance(game.runs.limit).log
    (result,) = _results([run], game.runs)
    result.log = log
    return result


def play_live(run: RunId, game: Game, turn_of: Callable[[int], Turn]) -> GameResult:
    """Make one run in which `turn_of` gives each agent's word."""
    turns: list[Turn] = []
    logs = []
    while game.step < game.runs.limit and not game.finished:
        own, other = map(turn_of, game.next_pair())
        logs.append(game.meet(own.word, other.word).log)
        turns += [own._replace(view=None), other._replace(view=None)]
        game.progress.advance()
    game.progress.advance(game.runs.limit - game.step)
    (result,) = _results([run], game.runs)
    result.log, result.turns = np.concatenate(logs), turns
    return result


def _results(ids: Sequence[RunId], runs: Runs) -> list[GameResult]:
    sweeps, winners = (runs.steps // runs.states.shape[1]).tolist(), runs.winners.tolist()
    windows, lengths = runs.windows.sum(axis=1), runs.lengths.tolist()
    fallbacks = runs.fallbacks.tolist()
    return [
        GameResult(
            run,
            sweeps[index],
            winners[index],
            windows[index],
            runs.series[index, : lengths[index]],
            runs.kept[: lengths[index]],
            fallbacks[index],
        )
        for index, run in enumerate(ids)
    ]
