"""How much of a crowd's agreement is left without the coupling, in plain words."""

from collections.abc import Container, Mapping

from llm_lattice_tui.analysis.agreement import AGREED, majority
from llm_lattice_tui.analysis.ended import Ended

# The agreement is put down to the bias if this share of ⟨|m|⟩ is left without the coupling.
MOSTLY = 0.8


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
    agreed = [temperature for temperature, abs_m in order.items() if abs_m >= AGREED]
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
        if abs_m < AGREED:
            return f"If they ignored each other, {left}."
        if alone >= MOSTLY * abs_m:
            text = f"Even if they ignored each other, {left}: little of it is cooperation."
            return text + _where_coupling_counts(points, uncoupled, agreed, labels)
        if alone >= AGREED:
            return f"Even if they ignored each other, {left}: following only adds to it."
        if temperature in copying:
            return f"If they ignored each other, only {left}; but each just copies one neighbour."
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
