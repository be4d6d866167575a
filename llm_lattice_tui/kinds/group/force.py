"""The majority force β of an adoption curve, and the critical size of a group."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from llm_lattice_tui.agents.curve import AdoptionCurve
from llm_lattice_tui.agents.policy import Policy
from llm_lattice_tui.base.arrays import Floats
from llm_lattice_tui.stats.estimate import Estimate, columns

# tanh is 1 to five digits here: a fit that reaches it at every point is a step, with no finite β.
STEP = 6.0
# A curve this far from its fit, in root mean square beyond noise, is not a tanh.
POOR_FIT = 0.08
# The median squared difference of two independent normal values, each of variance 1.
MEDIAN_SQUARED_STEP = 0.91
# Noise does not lift a curve by so much.
CLEAR_RISE = 0.2
EVERY_M = np.linspace(-1, 1, 21)
# A curve that does not reach this far on both sides is continued by its fit.
MIN_REACH = 0.9


def adoption(m: Floats, beta: float, bias: float = 0) -> Floats:
    return np.asarray((1 + np.tanh(beta * m + bias)) / 2)


@dataclass(frozen=True)
class Force:
    size: int | None
    temperature: float | None
    curve: AdoptionCurve
    # The paper's fit, and the two parameters of a fit with a bias. None where there is none.
    beta: Estimate | None = None
    beta_with_bias: Estimate | None = None
    bias: Estimate | None = None
    # The misfit of the paper's fit to the curve with its labels shuffled.
    rms: float | None = None
    # The same fits with nothing withheld, if the curve is far from one of them.
    literal: "Force | None" = None
    # +1 or −1 when the curve is a step up or down.
    step: int = 0
    # The curve covers one sign of m, where the paper's fit would take a bias for force.
    one_sided: bool = False
    # Whether each point counted as often as live runs visited it.
    weighted: bool = False
    # Too few of a log's replies are usable for any fit.
    refused: bool = False

    def row(self) -> dict[str, Any]:
        row: dict[str, Any] = {"size": self.size, "temperature": self.temperature}
        for name in ("beta", "bias", "beta_with_bias"):
            row |= columns(name, getattr(self, name))
        return row | {"rms": self.rms}

    @property
    def may_follow(self) -> bool:
        """Whether the agents may follow the majority at all."""
        if self.literal and not self.beta:
            return rises(self.curve.shuffled().policy.p_up)
        if not (beta := self.beta):
            return self.step >= 0
        sigma = beta.err or 0
        return beta.value > 2 * sigma or beta.value + 2 * sigma > 1


def rises(chances: Floats) -> bool:
    """Return whether a curve clearly rises anywhere, whatever it does before and after."""
    return bool(np.nanmax(chances - np.fmin.accumulate(chances)) > CLEAR_RISE)


def fit_force(
    size: int | None, temperature: float | None, curve: AdoptionCurve, *, weighted: bool = False
) -> Force:
    """Fit β by least squares, as in the paper, and withhold a fit that the curve is far from.

    Live runs visit m unevenly, so are `weighted`.
    """
    known = np.isfinite(curve.policy.p_up)
    m, p, p_err = curve.m[known], curve.policy.p_up[known], curve.p_err
    errors = None if p_err is None else p_err[known]
    tallies = curve.policy.tallies
    weights = np.ones(len(m))
    if weighted and tallies is not None:
        weights = tallies[known, :2].sum(axis=1)
    if len(m) < 2:
        return Force(size, temperature, curve)
    plain, biased = (_fit(m, p, errors, weights, count) for count in (1, 2))
    beta_with_bias, bias = biased or (None, None)
    beta = plain[0] if plain else None
    force = Force(size, temperature, curve, beta, beta_with_bias, bias, weighted=weighted)
    gaps = p - adoption(m, biased[0].value, biased[1].value) if biased else np.zeros(len(m))
    withheld = ["beta_with_bias", "bias"] if _is_far(gaps, errors, weights) else []
    if weighted and biased:
        # On the side that a bias favours, the paper's fit would take that bias for force. So it
        # is made to the whole of the curve that the biased fit gives, as for a measured one.
        force = replace(force, rms=math.sqrt(np.average(gaps**2, weights=weights)))
        m, errors, weights = EVERY_M, np.zeros(len(EVERY_M)), np.ones(len(EVERY_M))
        p = adoption(m, biased[0].value, biased[1].value)
        if whole := _fit(m, p, None, weights, 1):
            force = replace(force, beta=Estimate(whole[0].value, biased[0].err))
        withheld += ["beta"] if withheld else []
    elif plain and not m[0] < 0 < m[-1]:
        force = replace(force, beta=None, one_sided=True)
    if force.beta:
        shuffled = AdoptionCurve(m, Policy.from_probabilities(p)).shuffled().policy.p_up
        misses = shuffled - adoption(m, force.beta.value)
        withheld += ["beta"] if _is_far(misses, errors, weights) else []
        if force.rms is None:
            force = replace(force, rms=math.sqrt(np.average(misses**2, weights=weights)))
    elif not force.one_sided:
        force = replace(force, step=int(np.sign(m @ (p - 0.5))))
    nothing: dict[str, Any] = dict.fromkeys(withheld)
    return replace(force, literal=force, **nothing) if withheld else force


def _is_far(gaps: Floats, errors: Floats | None, weights: Floats) -> bool:
    """Return whether a curve lies further from its fit than noise explains."""
    if errors is None:
        # Without counts, the noise is read from neighbouring gaps, between which a bend cancels.
        noise = float(np.median(np.diff(gaps) ** 2)) / MEDIAN_SQUARED_STEP
    else:
        noise = float(np.average(errors**2, weights=weights))
    return bool(np.average(gaps**2, weights=weights) - 2 * noise > POOR_FIT**2)


def _fit(
    m: Floats, p: Floats, errors: Floats | None, weights: Any, count: int
) -> list[Estimate] | None:
    """Return β, and the bias if `count` is 2, or None if the curve has no finite fit."""
    from scipy.optimize import least_squares

    if len(m) <= count:
        return None
    root = np.sqrt(weights / weights.mean())
    tolerances: dict[str, Any] = dict.fromkeys(("xtol", "ftol", "gtol"), 1e-15)

    def residuals(x: Floats) -> Floats:
        return np.asarray(root * (adoption(m, *x) - p))

    found = least_squares(residuals, [1.0, 0.0][:count], **tolerances)
    argument = found.x[0] * m + found.x[1:].sum()
    if np.count_nonzero((np.abs(argument) < STEP) & ((m != 0) | (count == 2))) < count:
        return None
    response = np.linalg.pinv(np.asarray(found.jac))
    if errors is None:  # without counts, the scatter about the fit has to stand for the noise
        noise = np.abs(found.fun) * math.sqrt(len(m) / (len(m) - count))
    else:
        noise = root * errors
    sigmas = np.sqrt(response**2 @ noise**2)
    return [Estimate(round(float(x), 9), float(s)) for x, s in zip(found.x, sigmas, strict=True)]


@dataclass(frozen=True)
class CriticalSize:
    """A critical size, between the measured sizes that lie clearly on either side of it."""

    value: float | None = None
    lower: int | None = None
    upper: int | None = None

    def __str__(self) -> str:
        if self.value:
            return f"about {self.value:,.0f} ({self.lower:,} to {self.upper:,})"
        if self.lower and self.upper:
            return f"between {self.lower:,} and {self.upper:,}"
        if self.lower or self.upper:
            return f"above {self.lower:,}" if self.lower else f"below {self.upper:,}"
        return "not known"


def critical_size(
    margins: Mapping[int, tuple[float, float]], *, in_logs: bool = True
) -> CriticalSize:
    """Return where a margin last turns from positive to negative, linearly in log N or in N."""
    sizes = sorted(margins)
    last = max((size for size in sizes if margins[size][0] > 0), default=0)
    lower = max((n for n in sizes if margins[n][0] > margins[n][1]), default=None)
    upper = min((n for n in sizes if n > last and -margins[n][0] >= margins[n][1]), default=None)
    if not (lower and upper):
        return CriticalSize(None, lower, upper)
    following = sizes[sizes.index(last) + 1]
    above, below = margins[last][0], margins[following][0]
    if not math.isfinite(above - below):
        return CriticalSize(None, lower, upper)
    share = above / (above - below)
    value = last * (following / last) ** share if in_logs else last + share * (following - last)
    return CriticalSize(value, lower, upper)


def is_whole(curve: AdoptionCurve) -> bool:
    """Return whether the curve was measured close enough to both m = −1 and m = +1."""
    return len(curve.m) > 1 and bool(min(-curve.m[0], curve.m[-1]) >= MIN_REACH)
