"""J̃ and h̃ with their errors, at each size and temperature of a study or a log."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from llm_lattice_tui.agents.policy import K_VALUES, Policy
from llm_lattice_tui.base.arrays import Floats, Ints
from llm_lattice_tui.crowd.verdict import MANY_UNUSABLE, Verdict, allowing_misreading
from llm_lattice_tui.kinds.lattice import adoption
from llm_lattice_tui.kinds.lattice.adoption import Bins, fit_line, fittable, misses_sure_bins
from llm_lattice_tui.kinds.lattice.verdict import (
    Fingerprint,
    judge_counts,
    judge_line,
    judge_policy,
)
from llm_lattice_tui.stats.estimate import Caveat, Estimate, columns, places, student

# The binomial error is widened if the replicas' scatter has a p-value below this.
SCATTER_LEVEL = 0.02

Place = tuple[Any, Any]


@dataclass(frozen=True)
class Coupling:
    # None where a log has no such column.
    size: int | None
    temperature: float | None
    updates: int
    # J and h, J_literal and h_literal; absent where there is no fit.
    estimates: dict[str, Estimate]
    # How many values of k the fit rests on.
    bins: int = 0
    curved: bool = False
    # The mean of ¼[logit P(k) + logit P(−k)]. It is h̃ when the fit is straight, but unlike h̃ it is
    # zero for a curved rule on k that treats the labels alike.
    asymmetry: Estimate | None = None
    # The counts by [value of k, after]. Those of pooled temperatures are not kept.
    by_k: Ints | None = None
    # From a log with all four neighbours: J̃ for each, and the largest less half of their sum.
    by_place: list[Estimate] | None = None
    excess: Estimate | None = None
    # The policy's own values bear the fit out, which two values of k alone cannot.
    confirmed: bool = False
    # The verdict by the 16 patterns, where they show that the counts by k mislead.
    by_pattern: Verdict | None = None
    # A log's replies by [value of k, (first label, second label, unusable and asked again)].
    replies: Ints | None = None
    # Too few of those are usable for any fit.
    refused: bool = False

    @property
    def line(self) -> tuple[Estimate, Estimate] | None:
        """J̃ and h̃, withheld unless the logit is known to be straight in k."""
        if "J" not in self.estimates or self.curved or not (self.bins > 2 or self.confirmed):
            return None
        return self.estimates["J"], self.estimates["h"]

    @cached_property
    def verdict(self) -> Verdict | None:
        """The verdict, left open if its bias may only be replies that were lost from one label."""
        if self.refused:
            return Verdict()
        verdict = self._by_usable_replies()
        if not verdict or self.replies is None or not self.replies[:, 2].any():
            return verdict
        if self.replies[:, :2].any(axis=1).all():
            policy = Policy.from_tallies_by_k(self.replies)
            return allowing_misreading(verdict, policy, judge_policy)
        # Without every k, it cannot be worked out how much of a lean the loss explains.
        met = self.replies[self.replies.any(axis=1)]
        is_lossy = Policy.from_tallies(met).p_invalid.mean() > MANY_UNUSABLE
        return None if is_lossy and (verdict.favoured or verdict.winner) else verdict

    def _by_usable_replies(self) -> Verdict | None:
        """Return the verdict by a straight fit, or else by the counts if they cover every k."""
        if self.by_pattern or self.by_k is None or "J" not in self.estimates:
            return self.by_pattern
        if not self.line:
            return judge_counts(self.by_k, self.excess) if self.bins == len(K_VALUES) else None
        coupling, field = self.line
        if self.by_k.any(axis=1).all() and misses_sure_bins(self.by_k, coupling.value, field.value):
            # Agents who copy a random neighbour fit a line, but never leave four who agree.
            verdict = judge_counts(self.by_k.astype(np.float64) + 0.5, self.excess)
            return replace(verdict, coupling=coupling, field=field)
        return judge_line(coupling, field, self.excess)

    @property
    def place(self) -> Place:
        return self.size, self.temperature

    def row(self) -> dict[str, Any]:
        row: dict[str, Any] = {"size": self.size, "temperature": self.temperature}
        coupling, field = self.line or (None, None)
        row |= columns("J", coupling) | columns("h", field)
        for name in ("J_literal", "h_literal"):
            row |= columns(name, self.estimates.get(name))
        if self.by_place:
            row["J_by_position"] = [each.value for each in self.by_place]
            row["J_by_position_err"] = [each.err for each in self.by_place]
        return row | {"updates": self.updates}


def tallied(bins: pl.DataFrame, unit: list[str]) -> dict[Place, dict[Any, Ints]]:
    """Return rows of `k, n, n_up` as arrays [value of k, after], by place and then by unit."""
    keys = ["size", "temperature", *unit]
    sums = bins.group_by(*keys, "k").agg(pl.col("n", "n_up").sum()).sort(keys)
    found: dict[Place, dict[Any, Ints]] = {}
    for size, temperature, *which, k, n, n_up in sums.iter_rows():
        units = found.setdefault((size, temperature), {})
        by_k = units.setdefault(tuple(which), np.zeros((len(K_VALUES), 2), np.int64))
        by_k[k // 2 + 2] = n - n_up, n_up
    return found


def estimate_couplings(
    bins: pl.DataFrame,
    shifted: pl.DataFrame | None = None,
    pool: int = 1,
    jitter: Callable[[float], float] | None = None,
) -> list[Coupling]:
    """Return J̃ and h̃ at each size and temperature, from counts with the flip undone.

    `shifted` has the same counts under the shifted copies of a sampled policy. `pool` is the width
    of a window over neighbouring temperatures. `jitter` gives, by temperature, the noise of each
    logit of a policy from log-probabilities.
    """
    runs = tallied(bins, ["replica", "sector"])
    copies = {} if shifted is None else tallied(shifted, ["shift"])
    grids: dict[Any, list[Place]] = {}
    for place in runs:
        grids.setdefault(place[0], []).append(place)
    found = []
    for grid in grids.values():
        for index, place in enumerate(grid):
            window = grid[max(0, index - (pool - 1) // 2) : index + pool // 2 + 1]
            own = _pooled(runs, window)
            fit = _coupling(place, own, _pooled(copies, window), jitter(place[1]) if jitter else 0)
            found.append(replace(fit, by_k=own.sum(axis=0)) if pool == 1 else fit)
    return found


def _pooled(tallies: dict[Place, dict[Any, Ints]], window: list[Place]) -> Ints:
    """Return the counts by [unit, value of k, after], added up over the window."""
    sums: dict[Any, Ints] = {}
    for place in window:
        for unit, by_k in tallies.get(place, {}).items():
            sums[unit] = sums.get(unit, 0) + by_k
    return np.array([*sums.values()], np.int64).reshape(-1, len(K_VALUES), 2)


def _coupling(place: Place, runs: Ints, copies: Ints, jitter: float) -> Coupling:
    total = runs.sum(axis=0)
    estimates = {}
    for suffix, bins in (("", fittable(total)), ("_literal", adoption.literal(total))):
        if line := fit_line(total, bins, jitter=jitter):
            noise = _noise(line.err, _refit(total - runs, bins))
            shifts = _refit(copies, bins) - line.value
            for index, name in enumerate(("J", "h")):
                value, err = float(line.value[index]), float(noise[index])
                estimates[name + suffix] = Estimate(value, err, shifts[:, index])
    line = fit_line(total, fittable(total), copies, jitter)
    curved, fitted_bins = bool(line and line.curved), int(fittable(total).sum())
    asymmetry = _asymmetry(runs, copies)
    return Coupling(*place, int(total.sum()), estimates, fitted_bins, curved, asymmetry)


def _refit(tallies: Ints, bins: Bins) -> Floats:
    """Return [tally, (J̃, h̃)] on the same bins, for each tally that can be fitted there."""
    lines = (fit_line(by_k, bins) for by_k in tallies)
    return np.array([line.value for line in lines if line]).reshape(-1, 2)


def _noise(binomial: Floats, left_out: Floats) -> Floats:
    """Return the binomial error, unless a jackknife over replicas is clearly larger.

    Each reply is a fresh draw, so the binomial error is exact for a straight policy, and far
    steadier than a jackknife over six. A curved one also depends on which bins a replica visits.
    """
    from scipy.special import chdtri

    degrees = len(left_out) - 1
    if degrees < 1:
        return binomial
    variance = degrees * left_out.var(axis=0)
    scattered = degrees * variance > chdtri(degrees, SCATTER_LEVEL) * binomial**2
    return np.where(scattered, np.sqrt(variance) * student(degrees), binomial)


def _asymmetry(runs: Ints, copies: Ints) -> Estimate | None:
    total = runs.sum(axis=0)
    paired = fittable(total) & fittable(total)[::-1]
    if not paired.any():
        return None
    variance = (1 / (total[paired] + 0.5)).sum(axis=1)
    weights = 1 / (variance + variance[::-1])
    weights /= 2 * weights.sum()

    def asymmetry(by_k: Ints) -> Floats:
        return np.asarray(np.diff(np.log(by_k[..., paired, :] + 0.5))[..., 0] @ weights)

    noise = _noise(np.sqrt(weights**2 @ variance), asymmetry(total - runs))
    return Estimate(float(asymmetry(total)), float(noise), asymmetry(copies) - asymmetry(total))


def checked(couplings: list[Coupling], policies: Mapping[float, Fingerprint]) -> list[Coupling]:
    """Return the couplings, each marked as curved or confirmed where its own policy can tell."""

    def check(each: Coupling) -> Coupling:
        policy, fit = policies.get(each.temperature or 0), each.estimates
        if not policy or policy.saturated or "J" not in fit:
            return each
        if policy.contradicts(fit["J"], fit["h"]):
            return replace(each, curved=True)
        return replace(each, confirmed=True)

    return [check(each) for each in couplings]


def coupling_caveats(couplings: list[Coupling], pool: int, *, has_policy: bool) -> list[Caveat]:
    caveats = []
    advice = "Read the policy's own values instead" if has_policy else "Log a hotter or longer run"
    if unfitted := [
        each.place for each in couplings if not ("J" in each.estimates or each.refused)
    ]:
        message = (
            f"At {places(unfitted)}, fewer than two values of k hold each answer "
            f"{adoption.MIN_EACH} times, so there is no J̃ or h̃, and the literal values only "
            f"reflect how often each k was visited. {advice}."
        )
        caveats.append(Caveat("saturated", message))
    if curved := [each.place for each in couplings if each.curved]:
        message = (
            f"At {places(curved)}, logit P(+1) is not one straight line in k, so the fit's J̃ and "
            "h̃ are withheld. The literal values describe the patterns that were visited most."
            + (f" {advice}." if has_policy else "")
        )
        caveats.append(Caveat("nonlinear", message))
    if thin := [
        each.place for each in couplings if each.bins == 2 and not (each.line or each.curved)
    ]:
        message = (
            f"At {places(thin)}, only two values of k hold both answers. Those cannot confirm a "
            f"straight line, so the fit's J̃ and h̃ are withheld. {advice}."
        )
        caveats.append(Caveat("two-bins", message))
    if pool > 1:
        message = (
            f"J̃ and h̃ pool a window of {pool} neighbouring temperatures. Colder runs fill the "
            "unanimous bins and hotter ones the rest, which can look like coupling."
        )
        caveats.append(Caveat("pooled", message))
    return caveats
