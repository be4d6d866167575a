"""How the runs at one point ended, how much of that the coupling did, and both in plain words."""

from collections import Counter
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any, NamedTuple

from llm_lattice_tui.base.text import quoted
from llm_lattice_tui.crowd.answer import where
from llm_lattice_tui.stats.agreement import (
    AGREED,
    agreement_words,
    agrees,
    majority,
    share_of,
    share_text,
)

# Shares that lie further apart than this are given as a range, since no run may be near their mean.
ALIKE = 0.1
# The agreement is put down to the bias if this share of ⟨|m|⟩ is left without the coupling.
MOSTLY = 0.8


class Run(NamedTuple):
    """The free agents of one run, over its late window."""

    replica: int
    # The index of the label that they agreed on, or None if they did not agree.
    label: int | None
    order: float


@dataclass(frozen=True)
class Ended:
    """The runs at one size and temperature."""

    runs: list[Run]
    labels: Sequence[str]
    # The agents who can change, and those who always hold the last label.
    free: int
    stubborn: int

    @property
    def agreed(self) -> list[Run]:
        return [run for run in self.runs if run.label is not None]

    @property
    def apart(self) -> list[Run]:
        """The runs that did not agree."""
        return [run for run in self.runs if run.label is None]

    @property
    def mixed(self) -> bool:
        return bool(self.agreed and self.apart)

    @property
    def mostly_agreed(self) -> bool:
        return len(self.agreed) >= len(self.apart)

    @property
    def order(self) -> float:
        """The mean order of the runs that agree or, if none does, of all."""
        return fmean(run.order for run in self.agreed or self.runs)

    @property
    def rank(self) -> tuple[float, float]:
        """A key that sorts points from the least agreement to the most."""
        return len(self.agreed) / len(self.runs), self.order

    @property
    def opposed(self) -> list[Run]:
        """The runs whose free agents agree against so many stubborn that the crowd does not."""
        count, weight = len(self.labels), self.free / (self.free + self.stubborn)
        return [
            run
            for run in self.agreed
            if run.label != count - 1 and not agrees(weight * share_of(run.order, count), count)
        ]

    @property
    def crowd(self) -> str:
        return f"{self.free:,} {'free ' * bool(self.stubborn)}agent{'s' * (self.free > 1)}"

    def majority(self, runs: Sequence[Run] = ()) -> str:
        """Return the share at the commonest label in some runs, by default in all."""
        count = len(self.labels)
        return shares_text([share_of(run.order, count) for run in runs or self.runs], count)

    def words(self, runs: Sequence[Run] = ()) -> str:
        """Return the scale's words for the `majority` of runs that all agree, or all do not."""
        runs, count = runs or self.runs, len(self.labels)
        shares = [share_of(run.order, count) for run in runs]
        if are_alike(shares):
            shares = [fmean(shares)]
        found = {agreement_words(share, count, self.free) for share in shares}
        if len(found) == 1:
            return found.pop()
        return "do not agree" if runs[0].label is None else "agree"

    def document(self) -> list[dict[str, Any]]:
        """Return `ended` of the JSON output."""
        counts = Counter(run.label for run in self.runs)
        names: dict[int | None, str | None] = {**dict(enumerate(self.labels)), None: None}
        return [{"label": names[key], "runs": counts[key]} for key in names if counts[key]]


def are_alike(shares: Sequence[float]) -> bool:
    """Return whether the mean of these shares describes each of them."""
    return max(shares) - min(shares) <= ALIKE


def shares_text(shares: Sequence[float], labels: int = 2) -> str:
    """Return the mean of some runs' shares or, if they differ much, their range."""
    if are_alike(shares):
        return share_text(fmean(shares), labels)
    return f"{share_text(min(shares), labels)} to {share_text(max(shares), labels)}"


def of_size(ended: Mapping[tuple[int, float], Ended], size: int) -> dict[float, Ended]:
    """Return the points of one size, by ascending temperature."""
    return {at: ended[each, at] for each, at in sorted(ended) if each == size}


def most_agreed(points: Mapping[float, Ended]) -> float:
    """Return the temperature at which the agents agree most."""
    return max(points, key=lambda temperature: points[temperature].rank)


def temperatures_text(chosen: Sequence[float], grid: Sequence[float]) -> str:
    return where([(None, each) for each in chosen], [(None, each) for each in grid])


def describe_agreement(points: Mapping[float, Ended]) -> list[str]:
    """Return at which temperatures the agents agree, and where the runs differ in that."""
    best = most_agreed(points)
    camps = describe_camps(points[best], f"T = {best:.3g}")
    if len(points) == 1 and len(points[best].opposed) == len(points[best].runs):
        return camps
    mixed = [temperature for temperature, each in points.items() if each.mixed]
    sentences = [] if points[best].mixed else [_describe_range(points)]
    if mixed:
        shown = most_agreed({temperature: points[temperature] for temperature in mixed})
        opening = f"At T = {shown:.3g},"
        if len(mixed) > 1:
            opening = f"The runs differ at {temperatures_text(mixed, [*points])}. {opening}"
        sentences.append(f"{opening} {describe_mixed(points[shown])}.")
    if not sentences[1:] and points[best].mixed and len(mixed) < len(points):
        sentences[0] += " At the other temperatures, no run agrees."
    return camps + sentences


def describe_mixed(point: Ended) -> str:
    """Return a clause that counts the runs that agree and those that do not."""
    agreed, apart = point.agreed, point.apart
    return (
        f"in {len(agreed):,} of {len(point.runs):,} runs the {point.crowd} {point.words(agreed)} "
        f"({point.majority(agreed)} hold the same label), and in {len(apart):,} they "
        f"{point.words(apart)} ({point.majority(apart)})"
    )


def describe_camps(point: Ended, place: str) -> list[str]:
    """Return a sentence on free agents who hold out against many stubborn ones, if they do."""
    if not (opposed := point.opposed):
        return []
    held = {point.labels[run.label or 0] for run in opposed}
    label = quoted(held.pop()) if len(held) == 1 else "another label"
    if len(opposed) < len(point.runs):
        place += f", in {len(opposed):,} of {len(point.runs):,} runs"
    return [
        f"The crowd is split into two camps at {place}: {point.majority(opposed)} of the "
        f"{point.crowd} hold {label}, against {point.stubborn:,} stubborn at "
        f"{quoted(point.labels[-1])}."
    ]


def _describe_range(points: Mapping[float, Ended]) -> str:
    """Return the temperatures at which every run agrees, with the most and the least agreement."""
    grid, best = [*points], most_agreed(points)
    top, worst = points[best], min(points, key=lambda temperature: points[temperature].rank)
    who = "The free agents" if top.stubborn else "The agents"
    most = f"{top.majority()} of {top.crowd} hold the same label"
    if len(grid) == 1:
        return f"At T = {best:.3g}, {who.lower()} {top.words()}: {most}."
    most += f" at T = {best:.3g}"
    if not (agreed := [temperature for temperature in grid if not points[temperature].apart]):
        return f"{who} do not agree at any temperature shown: at best, {most}."
    at = f"at {temperatures_text(agreed, grid)}"
    if agreed == grid:
        when = "at every temperature shown"
    elif any(each.mixed for each in points.values()):
        when = "in every run " + (f"up to T = {agreed[-1]:.3g}" if _opens(agreed, grid) else at)
    elif _opens(agreed, grid):
        when = f"up to T = {agreed[-1]:.3g}, and not above"
    else:
        when = f"only {at}"
    if worst == best:
        worst = grid[-1] if best != grid[-1] else grid[0]
    return f"{who} agree {when}: {most}, and {points[worst].majority()} at T = {worst:.3g}."


def _opens(chosen: Sequence[float], grid: Sequence[float]) -> bool:
    return chosen == grid[: len(chosen)]


def has_winner(points: Sequence[Ended]) -> bool:
    """Return whether a label can win: at some point, half of the runs agree as a whole crowd."""
    return any(2 * (len(each.agreed) - len(each.opposed)) >= len(each.runs) for each in points)


def describe_uncoupled(
    points: Mapping[float, Ended],
    uncoupled: Mapping[float, float | None],
    labels: int,
    copying: Container[float] = (),
) -> str:
    """Return what is left without the coupling, where they agree most and that can be told."""
    # A point at which only some runs agree is the last choice.
    clear = {temperature: each for temperature, each in points.items() if not each.apart}
    order = {temperature: each.order for temperature, each in (clear or points).items()}
    agreed = [temperature for temperature in order if points[temperature].agreed]
    temperatures = agreed or [max(order, key=order.__getitem__)]
    for temperature in sorted(temperatures, key=order.__getitem__, reverse=True):
        if (alone := uncoupled.get(temperature)) is None:
            continue
        abs_m = order[temperature]
        left = f"{majority(alone, labels)} would hold the same label"
        if len(points) > 1:
            left += f" at T = {temperature:.3g}"
        if abs_m < max(order.values()):
            left += f" ({points[temperature].majority()} do)"
        if not agreed:
            return f"If they ignored each other, {left}."
        if alone >= MOSTLY * abs_m:
            text = f"Even if they ignored each other, {left}: little of it is cooperation."
            return text + _where_coupling_counts(points, uncoupled, agreed, labels)
        if alone >= AGREED:
            return f"Even if they ignored each other, {left}: following only adds to it."
        if temperature in copying:
            copies = "they do little more than repeat one neighbour"
            return f"If they ignored each other, only {left}; but {copies}."
        return f"If they ignored each other, only {left}."
    return "These runs cannot tell how much of that would be left without the coupling."


def _where_coupling_counts(
    points: Mapping[float, Ended],
    uncoupled: Mapping[float, float | None],
    agreed: list[float],
    labels: int,
) -> str:
    """Return a sentence on a temperature at which they agree only through the coupling, or ""."""
    left = {each: alone for each in agreed if (alone := uncoupled.get(each)) is not None}
    at = max(left, key=lambda each: points[each].order - left[each])
    if left[at] >= min(AGREED, MOSTLY * points[at].order):
        return ""
    shares = f"only {majority(left[at], labels)} would, and {points[at].majority()} do"
    return f" But at T = {at:.3g}, {shares}."
