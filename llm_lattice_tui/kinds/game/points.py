"""How the runs at one size and temperature ended, and who picked the word."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from statistics import NormalDist
from typing import Literal, NamedTuple

import numpy as np

from llm_lattice_tui.base.arrays import Floats, Ints
from llm_lattice_tui.kinds.game.mirrors import Mirror
from llm_lattice_tui.kinds.game.settings import MATCHED_PERCENT, WINDOW
from llm_lattice_tui.kinds.game.sway import swayed_shares
from llm_lattice_tui.stats import agreement
from llm_lattice_tui.stats.estimate import Estimate, mean_over_replicas
from llm_lattice_tui.study.simulation import Flags

# The chance that a study of even-handed agents claims a bias anywhere.
LEVEL = 0.01
# Words are about even if each is surely within this part of its even share: 40 to 60% for two.
ABOUT_EVEN = 0.2
# An agent alone leans to a word if that exceeds its even share by this part: 55% for two.
LEANING = 0.1
# A bias is claimed only if at most this share of the copies of noisy odds go against it.
DOUBTING_COPIES = 0.01


class Ends(NamedTuple):
    """How runs ended, by run or by [copy, run]. The winner of one that did not agree is −1."""

    winners: Ints
    sweeps: Ints


class Apart(NamedTuple):
    """The last sweeps of the runs that did not agree."""

    # The mean share of the meetings that matched.
    matches: float
    # The runs that matched as often as a crowd that agrees, but on several words.
    divided: int
    # The word that most often had a clear majority: in how many runs, and with what mean share.
    word: int
    leading: int
    share: float


def apart_of(matches: Floats, shares: Floats) -> Apart | None:
    """Return how some runs ended without agreeing. `shares` goes by [run, word]."""
    if not len(matches):
        return None
    words = shares.shape[1]
    leads = shares >= agreement.share_of(agreement.AGREED, words)
    word = int(leads.sum(axis=0).argmax())
    led = shares[leads[:, word], word]
    enough = MATCHED_PERCENT / 100 - 1e-9
    divided = int(((matches >= enough) & (shares.max(axis=1) < enough)).sum())
    return Apart(
        float(matches.mean()), divided, word, len(led), float(led.sum() / max(1, len(led)))
    )


@dataclass(frozen=True)
class Point:
    """The runs at one size and temperature. Lists go by word."""

    size: int
    temperature: float
    agents: int
    runs: int
    won: list[int]
    consensus_fraction: Estimate
    # These two are among the runs that agreed.
    consensus_time: Estimate | None
    wins: list[Estimate] | None
    # What an agent says with no memory.
    alone: list[Estimate] | None
    # The share of the copies of noisy odds under which each word wins less than its even share.
    doubts: list[float] = field(default_factory=list)
    # The bound that stands in for such copies, where the runs were not repeated.
    sway: float = 0.0
    apart: Apart | None = None
    # The share of the turns that fell back on the latest meetings.
    fallback: float = 0.0

    @property
    def agreed(self) -> int:
        return sum(self.won)

    @property
    def mostly_agrees(self) -> bool:
        return 2 * self.agreed >= self.runs

    @property
    def favourite(self) -> int:
        return int(np.argmax(self.won))

    @property
    def needs_no_memory(self) -> bool:
        """Whether agents who always spoke as they do alone would agree about as soon."""
        from scipy.special import bdtrc

        if not (self.alone and self.consensus_time):
            return False
        meetings, match = WINDOW * self.agents, min(1, sum(each.value**2 for each in self.alone))
        chance = bdtrc(math.ceil(MATCHED_PERCENT * meetings / 100) - 1, meetings, match)
        return bool(chance * 1.5 * (self.consensus_time.value - WINDOW) >= 1)


def share_of(count: float, total: float) -> Estimate:
    """Return a share of runs. Half an imagined run either way gives an error to none and to all."""
    smoothed = (count + 0.5) / (total + 1)
    return Estimate(count / total, math.sqrt(smoothed * (1 - smoothed) / total))


def point_of(
    size: int,
    temperature: float,
    agents: int,
    ends: Ends,
    alone: list[Estimate] | None,
    words: int,
    repeats: Ends | None = None,
    sway: float = 0.0,
) -> Point:
    """Return the estimates of some runs.

    Noisy odds have either `repeats`, which are runs under their copies, or a `sway`.
    """
    agreed = ends.winners >= 0
    won, count = np.bincount(ends.winners[agreed], minlength=words).tolist(), int(agreed.sum())
    fraction, time, wins, doubts = share_of(count, len(agreed)), None, None, []
    if count:
        time = mean_over_replicas(ends.sweeps[agreed].astype(np.float64))
        wins = [share_of(each, count) for each in won]
    if repeats:
        counted = repeats.winners >= 0
        fraction = _with_noise_of_odds(fraction, counted, np.ones_like(counted))
        if time and wins and counted.any():
            time = _with_noise_of_odds(time, repeats.sweeps, counted)
            by_word = [repeats.winners == word for word in range(words)]
            wins = [_with_noise_of_odds(wins[n], by_word[n], counted) for n in range(words)]
            doubts = [float(np.mean(words * each.sum(1) < counted.sum(1))) for each in by_word]
    elif sway:
        fraction = _swayed(fraction, swayed_shares(count, len(agreed), sway))
        if time and wins:
            time = replace(time, shifts=np.array([sway * ends.sweeps[agreed].std()]))
            shares = [swayed_shares(each, count, sway) for each in won]
            wins = [*map(_swayed, wins, shares)]
            doubts = [float(np.mean(words * each < 1)) for each in shares]
    runs = len(agreed)
    return Point(size, temperature, agents, runs, won, fraction, time, wins, alone, doubts, sway)


def _swayed(share: Estimate, values: Floats) -> Estimate:
    # Their median is off the share by half an imagined run, which is no effect of the noise.
    return replace(share, shifts=np.sqrt([np.mean((values - np.median(values)) ** 2)]))


def _with_noise_of_odds(estimate: Estimate, values: Ints | Flags, counted: Flags) -> Estimate:
    """Return the estimate with the scatter of its copies, less what their few runs explain.

    `values` and `counted` go by [copy, run].
    """
    runs = counted.sum(axis=1)
    values, counted, runs = values[runs > 0], counted[runs > 0], runs[runs > 0]
    means = (values * counted).sum(axis=1) / runs
    squares = ((values - means[:, None]) ** 2 * counted).sum(axis=1)
    of_runs = squares / np.maximum(runs - 1, 1) / runs
    variance = np.mean((means - estimate.value) ** 2 - of_runs) - (estimate.noise or 0) ** 2
    return Estimate(estimate.value, estimate.noise, np.sqrt([max(0.0, variance)]))


BiasName = Literal["shared", "collective", "reversed", "unexplained", "none", "undecided"]


class Bias(NamedTuple):
    """Whether a crowd favours a word, and how that stands to one agent alone.

    It is "unexplained" if the crowd has it, but whether one agent does cannot be told.
    """

    name: BiasName
    word: int | None = None


def bias_of(point: Point, mirrors: Sequence[Mirror], tests: int = 1) -> Bias:
    """Return the bias at one of `tests` points, with Bonferroni's correction, also for words."""
    from scipy.special import bdtrc

    if not point.wins:
        return Bias("undecided")
    word, words = point.favourite, len(point.won)
    even, level = 1 / words, LEVEL / tests / words
    sigmas, wins = NormalDist().inv_cdf(1 - level), point.wins[word]
    is_clear = bdtrc(point.won[word] - 1, point.agreed, even) < level
    if len(wins.shifts) or point.doubts:
        is_clear &= wins.value - even > sigmas * (wins.err or 0)
        is_clear &= point.doubts[word] <= DOUBTING_COPIES
    if not is_clear:
        return Bias("none" if _are_even(point.wins) else "undecided")
    if not (alone := point.alone):
        return Bias("unexplained", word)

    def leans_to(each: Estimate, part: float) -> bool:
        return each.value - even > max(part * even, sigmas * (each.err or 0))

    if leans_to(alone[word], LEANING):
        return Bias("shared", word)
    if any(leans_to(each, LEANING) for each in alone):
        return Bias("reversed", word)
    # A crowd can make much of a lean that is too slight to show, so the memories must show theirs.
    is_ruled_out = alone[word].value + sigmas * (alone[word].err or 0) <= even + 1e-9
    if _are_even(alone) and (is_ruled_out or any(each.favours(word) for each in mirrors)):
        return Bias("collective", word)
    return Bias("shared" if leans_to(alone[word], 1e-9) else "unexplained", word)


def _are_even(shares: Sequence[Estimate]) -> bool:
    even = 1 / len(shares)
    return all(abs(each.value - even) + 2 * (each.err or 0) <= ABOUT_EVEN * even for each in shares)
