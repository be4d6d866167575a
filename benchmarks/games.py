"""The naming game."""

import time
from collections.abc import Iterator
from functools import partial

from benchmarks.measure import Figure, in_turns, one_core, scratch, timed

AGENTS, RUNS, RECORDING = 1000, 1000, "llama-2-70b-game"


def _preset(agents: int, runs: int, recording: str = RECORDING, **run: object) -> dict[str, object]:
    game = {"sizes": [agents], "tipping": False}
    return {"agent": {"recording": recording}, "game": game, "run": {"replicas": runs, **run}}


def _bare_loop():
    """Two words and a memory of ten bits, with our own quick generator and nothing kept."""
    import numba
    import numpy as np
    from numpy import uint64

    from llm_lattice_tui.crowd.compiling import random_bits

    half, low, one, two, full = map(uint64, (32, 2**32 - 1, 1, 2, 1023))

    @numba.njit
    def play(thresholds, agents, runs, meetings):
        matches, count = 0, uint64(agents)
        for run in range(runs):
            memories, key = np.zeros(agents, uint64), random_bits(one, uint64(run))
            for step in range(meetings):
                bits = random_bits(key, two * uint64(step))
                a, b = ((bits >> half) * count) >> half, ((bits & low) * (count - one)) >> half
                b += uint64(b >= a)
                bits = random_bits(key, two * uint64(step) + one)
                own = uint64((bits & low) < thresholds[memories[a]])
                other = uint64((bits >> half) < thresholds[memories[b]])
                memories[a] = (memories[a] << two | own << one | other) & full
                memories[b] = (memories[b] << two | other << one | own) & full
                matches += own == other
        return matches

    return partial(play, np.random.default_rng(0).integers(2**32, size=1024, dtype=uint64))


def runs() -> Iterator[Figure]:
    """1,000 games of 1,000 agents from a recording, beside a bare loop of as many meetings."""
    from llm_lattice_tui import run
    from llm_lattice_tui.base.progress import Progress
    from llm_lattice_tui.kinds.game.playing import Arena, GameResult, play_runs
    from llm_lattice_tui.kinds.game.source import GameSource
    from llm_lattice_tui.llm.model import Access
    from llm_lattice_tui.preset.grid import RunId
    from llm_lattice_tui.preset.loading import load_preset

    source = GameSource(load_preset(_preset(AGENTS, RUNS)), Access())
    preset, (temperature,) = source.preset, source.preset.run.temperatures
    arena = Arena.of(preset, source.table(temperature), source.seating(AGENTS))
    ids = [RunId(AGENTS, temperature, replica) for replica in range(RUNS)]

    def games() -> list[GameResult]:
        return play_runs(preset, ids, arena, Progress())

    def study() -> None:
        run(_preset(AGENTS, RUNS), workers=1, out=scratch())

    # The repeats, which carry the noise of the log into the errors, are meetings too.
    results = games()
    repeated = sum(int(each.repeats[1].sum()) for each in results if each.repeats)
    sweeps = sum(each.sweeps for each in results) + repeated
    loop = partial(_bare_loop(), AGENTS, RUNS, sweeps * AGENTS // RUNS)
    loop()
    study()
    with one_core():
        clocked = (partial(timed, each, time.process_time) for each in (games, study, loop))
        ours, whole, bare = in_turns(*clocked, rounds=7)
    meetings = f"{sweeps * AGENTS:,} meetings, {repeated / sweeps:.0%} of them in repeats"
    detail = f"{ours:.2f} s against {bare:.2f} s, each with its odds at hand, for {meetings}"
    yield Figure("1,000 games", ours / bare, "times a bare loop", detail, at_most=2)
    detail = f"{whole:.2f} s, with finding the odds, the files and the analysis"
    yield Figure("their whole study", whole / bare, "times a bare loop", detail)


def agents() -> Iterator[Figure]:
    """A sweep of a game with ten times the agents."""
    from llm_lattice_tui import run

    def seconds_per_sweep(count: int) -> float:
        # In a large crowd this model never quite agrees, so every run has all its sweeps.
        preset = _preset(count, 1, "llama-3.1-70b-game", sweeps=20)
        return timed(partial(run, preset, workers=1, out=scratch()), time.process_time)

    seconds_per_sweep(100)
    measures = (partial(seconds_per_sweep, count) for count in (10_000, 100_000))
    small, large = in_turns(*measures, rounds=3)
    detail = f"{small:.2f} s for 10,000 agents and {large:.2f} s for 100,000, in equal sweeps"
    yield Figure("ten times the agents", large / small, "times the time", detail, at_most=15)
