"""The tipping share: the fewest stubborn agents who turn half of the agreed crowds."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from llm_lattice_tui.base import seeds
from llm_lattice_tui.base.progress import Progress
from llm_lattice_tui.kinds.game.crowd import starting_states
from llm_lattice_tui.kinds.game.playing import Arena, keys_from
from llm_lattice_tui.kinds.game.settings import GameSettings
from llm_lattice_tui.kinds.game.source import GameSource
from llm_lattice_tui.preset import Preset

TOWARDS = ("first", "second")
# A run that holds out lasts until the time limit, so a larger crowd would take too long.
MAX_AGENTS = 2000
# In a large crowd, only so many numbers of stubborn agents can be tried.
CANDIDATES = 100
# A trial grows to these numbers of runs, until the share that turned is so many σ from half.
STAGES, CLEAR_SIGMAS = (12, 48, 192), 3
# The search is repeated roughly, with one run for each trial, under so many copies of noisy odds.
SEARCHED_COPIES = 39


class Trial(NamedTuple):
    """The runs from a full agreement with one number of stubborn agents."""

    towards: str
    # The copy of the odds, where 0 is as measured.
    copy: int
    stubborn: int
    runs: int
    flipped: int
    # The share of the turns that fell back on the latest meetings.
    fallback: float

    @property
    def sigmas(self) -> float:
        """How far the share of the runs that turned lies above half."""
        return (2 * self.flipped - self.runs) / math.sqrt(self.runs)


def obstacle(preset: Preset, size: int, *, live: bool) -> str:
    """Return why no tipping share is sought at this size, as a clause, or "" if one is."""
    if not GameSettings.of(preset).tipping:
        return "game.tipping is false"
    if len(preset.prompt.labels) > 2:
        return "it needs two words"
    if live:
        return "a live model would need a call for each turn of hundreds of runs"
    if preset.agents(size) > MAX_AGENTS:
        return f"it is sought for at most {MAX_AGENTS:,} agents"
    return ""


def candidates(agents: int) -> list[int]:
    """Return the numbers of stubborn agents that can be tried: from none to half the crowd."""
    return sorted({round(agents // 2 * n / CANDIDATES) for n in range(CANDIDATES + 1)})


def search(source: GameSource, size: int, temperature: float, progress: Progress) -> list[Trial]:
    """Return the trials that find the tipping share in both directions."""
    preset, table = source.preset, source.table(temperature)
    arena, agents = Arena.of(preset, table, source.seating(size)), preset.agents(size)

    @cache
    def arena_of(word: int, stubborn: int) -> Arena:
        states = starting_states(table, source.seating(size, stubborn), 1 - word, word)
        return replace(arena, states=states, goal=word)

    def trial(word: int, copy: int, stubborn: int) -> Trial:
        stages = (1,) if copy else STAGES
        key = seeds.seed(preset.seed, size, temperature, word, copy, stubborn)
        keys, found = keys_from(key, stages[-1]), Trial(TOWARDS[word], copy, stubborn, 0, 0, 0)
        turns = fallbacks = 0.0
        for runs in stages:
            more = keys[found.runs : runs]
            ended = arena_of(word, stubborn).outcomes(more, np.full(len(more), copy), progress)
            turns += 2 * (agents - stubborn) * float(ended.sweeps.sum())
            fallbacks += float(ended.fallbacks.sum())
            flipped = found.flipped + int((ended.winners == word).sum())
            found = found._replace(runs=runs, flipped=flipped, fallback=fallbacks / turns)
            if abs(found.sigmas) >= CLEAR_SIGMAS:
                break
        return found

    return [
        each
        for word in range(2)
        for copy in range(1 + min(table.copies, SEARCHED_COPIES))
        for each in _bisection(candidates(agents), partial(trial, word, copy))
    ]


def _bisection(numbers: Sequence[int], trial: Callable[[int], Trial]) -> list[Trial]:
    trials, held, turned = [], -1, len(numbers)
    while turned - held > 1:
        middle = (held + turned) // 2
        trials.append(trial(numbers[middle]))
        if trials[-1].sigmas >= 0:
            turned = middle
        else:
            held = middle
    return trials


class Tipping(NamedTuple):
    """How many stubborn agents turn a crowd. Infinity stands for more than half of it."""

    size: int
    temperature: float
    # The word of the stubborn.
    word: int
    agents: float
    # The 95% range that the runs, and any noise in the odds, allow.
    lower: float
    upper: float
    fallback: float


def tipping_of(size: int, temperature: float, trials: Sequence[Trial]) -> Tipping:
    """Return what the trials in one direction show."""

    def fewest(copy: int, sigmas: float = 0) -> float:
        turned = (each.stubborn for each in trials if each.copy == copy and each.sigmas >= sigmas)
        return min(turned, default=math.inf)

    measured, agents = [each for each in trials if not each.copy], fewest(0)
    held = max((each.stubborn for each in measured if each.sigmas <= -2), default=-1)
    # Of 39 searches, the lowest and the highest enclose 95%.
    others = [fewest(copy) for copy in {each.copy for each in trials} - {0}]
    lower = held + 1 if held < max(each.stubborn for each in measured) else agents
    nearest = min(measured, key=lambda each: abs(each.stubborn - min(agents, MAX_AGENTS)))
    return Tipping(
        size,
        temperature,
        TOWARDS.index(trials[0].towards),
        agents,
        min([lower, agents, *others]),
        max([fewest(0, 2), *others]),
        nearest.fallback,
    )
