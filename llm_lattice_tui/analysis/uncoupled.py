"""Whether a crowd agrees, and how much of that is left without the coupling, in plain words."""

from collections.abc import Container, Mapping

from llm_lattice_tui.analysis.agreement import AGREED, majority
from llm_lattice_tui.analysis.answer import where

# The agreement is put down to the bias if this share of ⟨|m|⟩ is left without the coupling.
MOSTLY = 0.8


def agreed_at(order: Mapping[float, float]) -> str:
    """Return in few words the temperatures at which the crowd agrees, given ⟨|m|⟩ at each."""
    agreed = [(None, t) for t, abs_m in order.items() if abs_m >= AGREED]
    return where(agreed, [(None, t) for t in order])


def describe_agreement(order: Mapping[float, float], agents: int, labels: int = 2) -> str:
    """Return at which temperatures the agents agree, given ⟨|m|⟩ at each."""
    agreed = [temperature for temperature, abs_m in order.items() if abs_m >= AGREED]
    grid, crowd = list(order), f"of {agents:,} agents"
    best, worst = (choose(grid, key=order.__getitem__) for choose in (max, min))
    if len(grid) == 1:
        opening = f"The agents {'agree' if agreed else 'do not agree'} at T = {best:.3g}"
        return f"{opening}: {majority(order[best], labels)} {crowd} hold the same label."
    most = f"{majority(order[best], labels)} {crowd} hold the same label at T = {best:.3g}"
    if not agreed:
        return f"The agents do not agree at any temperature tried: at best, {most}."
    if agreed == grid:
        when = "at every temperature tried"
    elif agreed == grid[: len(agreed)]:
        when = f"up to T = {agreed[-1]:.3g}, and not above"
    else:
        when = f"only at {agreed_at(order)}"
    return (
        f"The agents agree {when}: {most}, and {majority(order[worst], labels)} at T = {worst:.3g}."
    )


def describe_uncoupled(
    order: Mapping[float, float],
    uncoupled: Mapping[float, float | None],
    labels: int,
    copying: Container[float] = (),
) -> str:
    """Return what is left without the coupling, where they agree most and that can be told."""
    agreed = [temperature for temperature, abs_m in order.items() if abs_m >= AGREED]
    temperatures = agreed or [max(order, key=order.__getitem__)]
    for temperature in sorted(temperatures, key=order.__getitem__, reverse=True):
        if (alone := uncoupled.get(temperature)) is None:
            continue
        abs_m = order[temperature]
        left = f"{majority(alone, labels)} would hold the same label"
        if len(order) > 1:
            left += f" at T = {temperature:.3g}"
        if abs_m < max(order.values()):
            left += f" ({majority(abs_m, labels)} do)"
        if abs_m < AGREED:
            return f"If they ignored each other, {left}."
        if alone >= MOSTLY * abs_m:
            text = f"Even if they ignored each other, {left}: little of it is cooperation."
            return text + _where_coupling_counts(order, uncoupled, agreed, labels)
        if alone >= AGREED:
            return f"Even if they ignored each other, {left}: following only adds to it."
        if temperature in copying:
            return f"If they ignored each other, only {left}; but each just copies one neighbour."
        return f"If they ignored each other, only {left}."
    return "These runs cannot tell how much of that would be left without the coupling."


def _where_coupling_counts(
    order: Mapping[float, float],
    uncoupled: Mapping[float, float | None],
    agreed: list[float],
    labels: int,
) -> str:
    """Return a sentence on a temperature at which they agree only through the coupling, or ""."""
    left = {each: alone for each in agreed if (alone := uncoupled.get(each)) is not None}
    at = max(left, key=lambda each: order[each] - left[each])
    if left[at] >= min(AGREED, MOSTLY * order[at]):
        return ""
    shares = f"only {majority(left[at], labels)} would, and {majority(order[at], labels)} do"
    return f" But at T = {at:.3g}, {shares}."
