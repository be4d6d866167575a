"""The majority force β of an adoption curve, and the critical size (group paper, equation 1)."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from llm_lattice_tui.analysis.estimate import Estimate, columns
from llm_lattice_tui.arrays import Floats
from llm_lattice_tui.physics.group import AdoptionCurve
from llm_lattice_tui.physics.policy import Policy

# tanh is 1 to five digits here: a fit that reaches it at every point is a step, with no finite β.
STEP = 6.0
# A curve this far from its fit, in root mean square beyond noise, is not a tanh.
POOR_FIT = 0.08
EVERY_M = np.linspace(-1, 1, 21)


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
    poor: bool = False
    # +1 or −1 when the curve is a step up or down.
    step: int = 0
    # The curve covers one sign of m, where the paper's fit would take a bias for force.
    one_sided: bool = False

    def row(self) -> dict[str, Any]:
        row: dict[str, Any] = {"size": self.size, "temperature": self.temperature}
        for name in ("beta", "bias", "beta_with_bias"):
            row |= columns(name, getattr(self, name))
        return row | {"rms": self.rms}


def fit_force(
    size: int | None, temperature: float | None, curve: AdoptionCurve, *, weighted: bool = False
) -> Force:
    """Fit β by least squares, as in the paper. Live runs visit m unevenly, so are `weighted`."""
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
    if weighted and beta_with_bias and bias:
        # On the side that a bias favours, the paper's fit would take that bias for force. So it
        # is made to the whole of the curve that the biased fit gives, as for a measured one.
        smooth = adoption(EVERY_M, beta_with_bias.value, bias.value)
        if whole := _fit(EVERY_M, smooth, None, np.ones(len(smooth)), 1):
            plain = [Estimate(whole[0].value, beta_with_bias.err)]
    elif plain and not m[0] < 0 < m[-1]:
        return Force(size, temperature, curve, None, beta_with_bias, bias, one_sided=True)
    if not plain:
        step = int(np.sign(m @ (p - 0.5)))
        return Force(size, temperature, curve, None, beta_with_bias, bias, step=step)
    shuffled = AdoptionCurve(m, Policy.from_probabilities(p)).shuffled().policy.p_up
    gaps = shuffled - adoption(m, plain[0].value)
    if weighted and beta_with_bias and bias:
        gaps = p - adoption(m, beta_with_bias.value, bias.value)
    square = np.average(gaps**2, weights=weights)
    noise = 0 if errors is None else np.average(errors**2, weights=weights)
    poor = bool(square - 2 * noise > POOR_FIT**2)
    return Force(size, temperature, curve, plain[0], beta_with_bias, bias, math.sqrt(square), poor)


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
