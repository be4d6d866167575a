"""What the simulated lattices did, in plain words."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from llm_lattice_tui.analysis.agreement import AGREED
from llm_lattice_tui.analysis.answer import (
    OWN_BIAS,
    Answer,
    Ending,
    Place,
    label_of,
    who_picks,
)
from llm_lattice_tui.analysis.uncoupled import describe_agreement, describe_uncoupled
from llm_lattice_tui.analysis.verdict import Verdict
from llm_lattice_tui.text import quoted


@dataclass(frozen=True)
class Agents:
    """The rule that was simulated at one temperature."""

    verdict: Verdict
    # Whether h̃ is known well enough to say what the agents would do without the coupling.
    field_known: bool

    def uncoupled(self, sites: int, stubborn: float) -> float | None:
        """Return ⟨|m|⟩ if they had the same field but no coupling. Stubborn agents are at −1."""
        from scipy.special import gammaln, log_expit

        if not (self.field_known and self.verdict.field):
            return None
        free, logit = sites - round(stubborn * sites), 2 * self.verdict.field.value
        # The binomial distribution, within eight of its largest possible σ.
        centre, width = free * math.exp(log_expit(logit)), 4 * math.sqrt(free) + 1
        ups = np.arange(max(0, int(centre - width)), min(free, int(centre + width)) + 1)
        logs = ups * log_expit(logit) + (free - ups) * log_expit(-logit)
        logs -= gammaln(ups + 1) + gammaln(free - ups + 1)
        return float(np.average(np.abs(2 * ups / sites - 1), weights=np.exp(logs - logs.max())))


def answer(
    runs: pl.DataFrame,
    size: int,
    agents: Mapping[float, Agents],
    labels: Sequence[str],
    *,
    stubborn: float,
    outside_field: float,
    shuffled: bool,
) -> Answer:
    """Return whether the crowds of this size agree, what is left uncoupled, and who picks.

    `runs` has `size, temperature, abs_m`, and as the model said them `m` and the `start`.
    """
    by_temperature = runs.filter(size=size).group_by("temperature").agg(pl.mean("abs_m"))
    order: dict[float, float] = dict(by_temperature.sort("temperature").iter_rows())
    agreed = [temperature for temperature, abs_m in order.items() if abs_m >= AGREED]
    best = max(order, key=order.__getitem__)
    alone = {t: rule.uncoupled(size * size, stubborn) for t, rule in agents.items()}
    copying = {t for t, rule in agents.items() if rule.verdict.name == "copying"}
    sentences = [
        describe_agreement(order, size * size),
        describe_uncoupled(order, alone, 2, copying),
    ]
    favoured: dict[Place, int] = {(None, t): each.verdict.favoured for t, each in agents.items()}
    if stubborn:
        favoured = {(None, t): favoured.get((None, t)) or -1 for t in order}
    if not agreed:
        leaning = favoured.get((None, best), 0)
        mean = float(np.mean(runs.filter(size=size, temperature=best)["m"].to_numpy()))
        lean = f", though the crowd leans to {quoted(label_of(leaning, labels))}"
        return Answer([*sentences, f"No label wins{lean if leaning * mean > 0 else ''}."])
    rows = runs.filter(pl.col("temperature").is_in(agreed)).select("temperature", "start", "m")
    endings = [Ending((None, t), start, int(np.sign(m))) for t, start, m in rows.iter_rows()]
    if stubborn and (spins := {each.last for each in endings}) == {-1}:
        favoured = dict.fromkeys(favoured, spins.pop())
    causes = _causes(stubborn, outside_field)
    picked = who_picks(endings, favoured, labels, causes, shuffled=shuffled)
    return Answer(sentences + picked.sentences, picked.winner)


def _causes(stubborn: float, outside_field: float) -> Mapping[int, str]:
    """Return what pushes the crowd towards each spin."""
    if not (stubborn or outside_field):
        return OWN_BIAS
    steered = {1: outside_field > 0, -1: outside_field < 0 or stubborn > 0}
    along, against = "the steering, with any bias of their own,", "despite the steering, their bias"
    return {spin: along if towards else against for spin, towards in steered.items()}
