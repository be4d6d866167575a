"""How far apart two policies are, and which reference rule a policy is nearest to."""

import math
from dataclasses import dataclass

import numpy as np

from llm_lattice_tui.analysis.estimate import Estimate
from llm_lattice_tui.arrays import Floats
from llm_lattice_tui.physics.group import AdoptionCurve
from llm_lattice_tui.physics.patterns import PATTERNS
from llm_lattice_tui.physics.rules import RULES

# Where a fit starts, and how far it may go. A coupling of 20 is a step to 17 digits.
STARTS = {"coupling": (0.1, -0.5, 1.5), "field": (0.0, 0.0, 0.0), "noise": (0.5, 0.5, 0.5)}
BOUNDS = {"coupling": (-20, 20), "field": (-20, 20), "noise": (0, 1)}


def variances(curve: AdoptionCurve) -> Floats:
    """Of each probability, without bias. NaN where a single reply cannot tell."""
    if (tallies := curve.policy.tallies) is None:
        return np.zeros(len(curve.m)) if curve.p_err is None else curve.p_err**2
    p, n = curve.policy.p_up, tallies[:, :2].sum(axis=1)
    return np.asarray(p * (1 - p) / np.where(n > 1, n - 1, np.nan))


def doubt(one: AdoptionCurve, other: AdoptionCurve) -> Floats:
    """The most that the variance of their difference may be. A few replies often agree by luck."""
    spread = np.fmax(*(each.policy.p_up * (1 - each.policy.p_up) for each in (one, other)))
    tallies = [each.policy.tallies for each in (one, other) if each.policy.tallies is not None]
    return np.asarray(spread * sum(1 / np.maximum(1, each[:, :2].sum(axis=1)) for each in tallies))


def distance(gaps: Floats, noise: Floats, most: Floats, fitted: int = 0) -> Estimate | None:
    """The root mean square of differences in probability, less what their noise adds to it.

    `noise` is each one's variance, and `most` a cautious one, for the error.
    """
    known = np.isfinite(gaps + noise)
    gaps, noise, most, count = (
        gaps[known],
        noise[known],
        np.fmax(noise, most)[known],
        int(known.sum()),
    )
    if count <= fitted:
        return None
    square = max(0.0, float(np.mean(gaps**2) - noise.mean() * (1 - fitted / count)))
    spread = math.sqrt(4 * gaps**2 @ most + 2 * most @ most) / count
    return Estimate(round(math.sqrt(square), 6), math.sqrt(square + spread) - math.sqrt(square))


@dataclass(frozen=True)
class Nearest:
    distance: Estimate | None
    # The rule's keys, for T = 1.
    parameters: dict[str, float]


def nearest_rules(curve: AdoptionCurve) -> dict[str, Nearest]:
    """For each lattice rule with a few free numbers, those that bring it nearest."""
    assert len(curve.m) == PATTERNS
    return {
        name: _nearest(name, curve)
        for name, rule in RULES.items()
        if rule.kind == "lattice" and rule.parameters.keys() <= STARTS.keys()
    }


def _nearest(name: str, curve: AdoptionCurve) -> Nearest:
    from scipy.optimize import least_squares

    rule, keys = RULES[name], list(RULES[name].parameters)

    def gaps(values: Floats) -> Floats:
        return rule.policy(1.0, **dict(zip(keys, values, strict=True))).p_up - curve.policy.p_up

    low, high = np.array([BOUNDS[key] for key in keys]).T
    starts = dict.fromkeys(zip(*(STARTS[key] for key in keys), strict=True))
    fits = (least_squares(gaps, start, bounds=(low, high), gtol=1e-14) for start in starts)
    best = min(fits, key=lambda fit: fit.cost)
    parameters = dict(zip(keys, best.x.round(6).tolist(), strict=True))
    fitted = AdoptionCurve(curve.m, rule.policy(1.0, **parameters))
    return Nearest(
        distance(best.fun, variances(curve), doubt(curve, fitted), len(keys)), parameters
    )
