"""What a group study shows: consensus, majority force and critical size."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from llm_lattice_tui.base.text import quoted
from llm_lattice_tui.crowd.answer import MAY_BE_LOSS, Place, label_of
from llm_lattice_tui.crowd.verdict import FAR_FROM_TANH, Verdict
from llm_lattice_tui.kinds.group.chains import exact_time, time_with_open_ends
from llm_lattice_tui.kinds.group.force import CriticalSize, Force, critical_size
from llm_lattice_tui.kinds.group.stubborn import Flips
from llm_lattice_tui.kinds.group.tipping import Tipping, tipping_of
from llm_lattice_tui.kinds.group.verdict import bias_may_be_loss, judge_curve
from llm_lattice_tui.preset.grid import Start
from llm_lattice_tui.preset.prompt import Protocol
from llm_lattice_tui.stats.estimate import Caveat, Estimate, Estimates, columns, places, student

# A bias counts when it is this many σ from zero, and at least this large.
BIAS_SIGMAS, SMALLEST_BIAS = 3, 0.05
# With a larger error in its log₁₀, a time is known only to a factor of 3.
UNCERTAIN = 0.5


@dataclass(frozen=True)
class Consensus:
    size: int
    temperature: float | None
    runs: int = 0
    # Runs that reached the time limit.
    censored: int = 0
    fraction: Estimate | None = None
    # In sweeps. With censored runs there is only a lower bound.
    time: Estimate | None = None
    time_lower: float | None = None
    log10_exact: Estimate | None = None
    # By the curve, unanimity may never come.
    never: bool = False

    @property
    def log10_time(self) -> Estimate | None:
        """The logarithm of the runs' mean time, unless that is unknown or 0."""
        if not (self.time and self.time.value):
            return None
        time, err = self.time.value, self.time.err
        return Estimate(math.log10(time), err and err / time / math.log(10))

    def row(self) -> dict[str, Any]:
        return {
            "size": self.size,
            "temperature": self.temperature,
            **columns("consensus_fraction", self.fraction),
            **columns("consensus_time", self.time),
            "consensus_time_lower": self.time_lower,
            **columns("log10_consensus_time_exact", self.log10_exact),
            "replicas": self.runs,
            "censored": self.censored,
        }


def time_of(force: Force, size: int, protocol: Protocol, start: Start) -> Estimate | None:
    """Return log₁₀ of the exact mean time of a fitted curve, with the doubt of any open ends."""
    if not force.curve.has_open_ends:
        return exact_time(force.curve, size, protocol, start)
    slope = (force.literal or force).beta
    return time_with_open_ends(force.curve, slope.value if slope else 0, size, protocol, start)


def summarise_runs(
    times: Sequence[float | None], limit: float, exact: Estimate | None
) -> dict[str, Any]:
    """Return the fields of a Consensus that come from runs. A censored run's time is None."""
    runs, finished = len(times), np.array([time for time in times if time is not None])
    share, smoothed = len(finished) / runs, (len(finished) + 0.5) / (runs + 1)
    # Replicas of one curve cannot see its errors. They scale all times, as they do the exact one.
    scale = math.log(10) * ((exact and exact.err) or 0)
    by_curve = min(0.5, -(1 - smoothed) * math.log(1 - smoothed) * scale)
    fraction = Estimate(share, math.hypot(math.sqrt(smoothed * (1 - smoothed) / runs), by_curve))
    found: dict[str, Any] = {"runs": runs, "censored": runs - len(finished), "fraction": fraction}
    if len(finished) < runs:
        return found | {"time_lower": float(finished.sum() + limit * (runs - len(finished))) / runs}
    mean, err = float(finished.mean()), None
    if runs > 1:
        err = math.hypot(finished.std(ddof=1) / math.sqrt(runs) * student(runs - 1), mean * scale)
    return found | {"time": Estimate(mean, err)}


@dataclass(frozen=True)
class Groups:
    points: list[Consensus]
    forces: list[Force]
    # In sweeps.
    limit: float
    protocol: Protocol
    # The exact times rest on curves whose ends were not measured.
    extrapolated: bool = False
    # What stubborn agents did, in a study that has some.
    flips: dict[Place, Flips] = field(default_factory=dict)

    @property
    def shuffled(self) -> bool:
        return self.protocol.shuffle_labels

    @cached_property
    def verdicts(self) -> dict[Place, Verdict]:
        """The verdict on each curve as it acts, where there is one."""
        judged = ((each, judge_curve(each, self.protocol)) for each in self.forces)
        return {(each.size, each.temperature): verdict for each, verdict in judged if verdict}

    @cached_property
    def tippings(self) -> dict[Place, Tipping]:
        """The tipping shares of each curve as it acts, where it has them."""
        found = (
            tipping_of(each.size, each.temperature, each.curve, self.protocol, int(self.limit))
            for each in self.forces
            if not each.refused
        )
        return {(each.size, each.temperature): each for each in found if each}

    def verdict_name(self, size: int | None, temperature: float | None) -> str | None:
        verdict = self.verdicts.get((size, temperature))
        return verdict.name if verdict else None

    @property
    def temperatures(self) -> list[float | None]:
        found = {each.temperature for each in self.forces} | {p.temperature for p in self.points}
        return sorted(found, key=lambda each: each or 0)

    def by_force(self, temperature: float | None) -> CriticalSize:
        """Return the size at which β falls below 1."""
        rises = any(each.temperature == temperature for each in self._non_monotonic())
        if rises or self._never_follow(temperature):
            return CriticalSize()
        return critical_size(self._force_margins(temperature))

    def _never_follow(self, temperature: float | None) -> bool:
        """Return whether the agents are deaf or contrarian at every size, so none is critical."""
        forces = [each for each in self.forces if each.temperature == temperature]
        return bool(forces) and not any(each.may_follow for each in forces)

    def _force_margins(self, temperature: float | None) -> dict[int, tuple[float, float]]:
        margins = {}
        for each in self.forces:
            if each.temperature == temperature and each.size:
                if each.beta:
                    margins[each.size] = (each.beta.value - 1, each.beta.err or 0)
                elif each.step:
                    margins[each.size] = (each.step * math.inf, 0)
        return margins

    def by_time(self, temperature: float | None) -> CriticalSize:
        """Return the size at which the mean time to consensus passes the limit."""
        if self.flips or self._never_follow(temperature):
            # These times are those of stubborn agents carrying the group, or of chance and bias.
            return CriticalSize()
        limit, margins = math.log10(self.limit), {}
        for each in (point for point in self.points if point.temperature == temperature):
            exact = None if self.extrapolated and each.time else each.log10_exact
            if exact and exact.err is not None:
                margins[each.size] = (limit - exact.value, exact.err)
            elif measured := each.log10_time:
                margins[each.size] = (limit - measured.value, measured.err or 0)
            elif each.never or (each.runs and each.censored == each.runs):
                margins[each.size] = (-math.inf, 0)
        # The logarithm of a long time grows in proportion to N.
        return critical_size(margins, in_logs=False)

    def _non_monotonic(self) -> list[Force]:
        """Return the forces where β is clearly above 1, but clearly below 1 at a smaller size."""
        found = []
        for each in self.forces:
            margins = self._force_margins(each.temperature)
            size = each.size or 0
            value, err = margins.get(size, (0, 0))
            if value > err and any(n < size and -v > e for n, (v, e) in margins.items()):
                found.append(each)
        return found

    def estimates(self) -> Estimates:
        sizes = [
            {"temperature": t, "by_force": vars(self.by_force(t)), "by_time": vars(self.by_time(t))}
            for t in self.temperatures
        ]
        flips = {place: each.row() for place, each in self.flips.items()}
        return Estimates(
            points=[
                each.row() | flips.get((each.size, each.temperature), {}) for each in self.points
            ],
            majority_force=[
                each.row() | {"verdict": self.verdict_name(each.size, each.temperature)}
                for each in self.forces
            ],
            critical_size=sizes,
            tipping=[row for each in self.tippings.values() for row in each.rows()],
        )

    def critical_sentences(self) -> list[str]:
        """Return the critical sizes at each temperature in words."""
        found = []
        for temperature in self.temperatures:
            at = "The" if temperature is None else f"At T = {temperature:.4g}, the"
            if self._never_follow(temperature):
                found.append(
                    f"{at} agents show no sign of following the majority at any size, so there is "
                    "no critical size."
                )
                continue
            found.append(
                f"{at} critical size is {self.by_force(temperature)} by the majority force "
                f"(β = 1), and {self.by_time(temperature)} by the time to consensus "
                f"({self.limit:,g} sweeps)."
            )
        return found

    def bias_sentences(self, labels: Sequence[str]) -> list[str]:
        """Return a sentence on the largest bias, if any is clear."""
        biases = [
            (each, each.bias)
            for each in self.forces
            if each.bias and each.bias.is_clear(BIAS_SIGMAS, SMALLEST_BIAS)
        ]
        if not biases:
            return []
        force, bias = max(biases, key=lambda pair: abs(pair[1].value))
        label = quoted(label_of(1 if bias.value > 0 else -1, labels))
        hidden = ", which shuffling the labels hides" if self.shuffled else ""
        found = f"prefer {label}{hidden}: the bias reaches {bias} at {_places([force])}"
        if bias_may_be_loss(force):
            return [f"The usable replies {found}. That {MAY_BE_LOSS}."]
        return [f"The agents {found}."]

    def caveats(self) -> list[Caveat]:
        fits = [each.literal or each for each in self.forces if not each.refused]
        found: list[tuple[str, Sequence[Consensus | Force], str]] = [
            (
                "censored",
                [each for each in self.points if each.censored and not self.flips],
                f"runs reached the limit of {self.limit:,g} sweeps without consensus. Their mean "
                "time is only a lower bound",
            ),
            (
                "no-consensus",
                [each for each in self.points if each.never],
                "the curve can trap the group short of unanimity, so there is no exact time",
            ),
            (
                "uncertain-time",
                [p for p in self.points if p.log10_exact and (p.log10_exact.err or 0) > UNCERTAIN],
                "the exact time is uncertain by over a factor of 3, since it depends steeply on "
                "the curve's ends. More agent.samples narrow it",
            ),
            (
                "saturated",
                [each for each in fits if not ((each.beta or each.one_sided) and each.bias)],
                "the curve is a step or has too few points, so β or the bias has no finite fit",
            ),
            (
                "non-monotonic",
                self._non_monotonic(),
                "β is above 1 although it is below 1 in a smaller group, so no one critical size "
                "parts the groups that agree from those that do not",
            ),
            (
                "one-sided",
                [each for each in self.forces if each.one_sided],
                "the curve covers one sign of m, where bias looks like force, so β is withheld",
            ),
            (
                "poor-fit",
                [each for each in self.forces if each.literal],
                f"{FAR_FROM_TANH}. The exact time and the tipping shares need no fit",
            ),
        ]
        return [Caveat(code, f"At {_places(at)}, {text}.") for code, at, text in found if at]


def _places(found: Sequence[Consensus | Force]) -> str:
    return places(((each.size, each.temperature) for each in found), "N")
