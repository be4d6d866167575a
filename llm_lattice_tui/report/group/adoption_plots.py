"""Plots of adoption curves: the chance of an answer against the mean opinion of the others."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from llm_lattice_tui.analysis.group.majority_force import Force, adoption
from llm_lattice_tui.report.plot import Axis, Curve, Plot

MAX_DOTS = 41
M = np.linspace(-1, 1, 101)
OPINION = Axis("m", name="others' mean opinion")
Named = Sequence[tuple[str, Force]]


def _probability(label: str) -> Axis:
    return Axis(label, limits=(-0.02, 1.02), name="probability")


def _dots(label: str, force: Force, colour: int, *, shuffled: bool) -> Curve:
    curve = force.curve.shuffled() if shuffled else force.curve
    p, err = curve.policy.p_up, curve.p_err
    kept = slice(None, None, -(-len(p) // MAX_DOTS) or 1)
    return Curve(
        label,
        curve.m[kept],
        p[kept],
        None if err is None else err[kept],
        style="points",
        colour=colour,
    )


def with_fits(forces: Named, shuffled: Sequence[bool], title: str) -> Plot:
    """Return the curves, each with its fit of β unless that is poor."""
    curves = []
    for colour, ((label, force), swapped) in enumerate(zip(forces, shuffled, strict=True)):
        name = f"{label}: β = {force.beta}" if force.beta else label
        if force.literal and not force.beta:
            name = f"{label}: far from a tanh"
        curves.append(_dots(name, force, colour, shuffled=swapped))
        if force.beta:
            curves.append(Curve("", M, adoption(M, force.beta.value), style="fit", colour=colour))
    return Plot(curves, OPINION, _probability("P(m)"), title)


def rescaled(forces: Named) -> Plot:
    """Return the curves against βm, with the one line on which they should fall."""
    curves = []
    for colour, (label, force) in enumerate(forces):
        if force.beta:
            dots = _dots(label, force, colour, shuffled=True)
            curves.append(replace(dots, x=dots.x * force.beta.value))
    if curves:
        reach = max(1, *(np.abs(curve.x).max() for curve in curves)) * M
        curves.append(Curve("½[tanh m̃ + 1]", reach, adoption(reach, 1), style="fit", colour=6))
    x = Axis("m̃ = βm", name="rescaled opinion")
    return Plot(curves, x, _probability("P"), "Rescaled adoption")


def unshuffled(forces: Named) -> Plot:
    """Return the curves as the labels were printed, each with its fit that allows a bias."""
    curves = []
    for colour, (label, force) in enumerate(forces):
        if force.bias and force.beta_with_bias:
            fit = adoption(M, force.beta_with_bias.value, force.bias.value)
            curves.append(_dots(f"{label}: bias {force.bias}", force, colour, shuffled=False))
            curves.append(Curve("", M, fit, style="fit", colour=colour))
        elif force.literal:
            curves.append(_dots(f"{label}: far from a tanh", force, colour, shuffled=False))
    return Plot(curves, OPINION, _probability("P(first label)"), "Without shuffling")
