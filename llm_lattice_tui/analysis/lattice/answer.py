"""What the simulated lattices did, in plain words."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from llm_lattice_tui.analysis.agreement import AGREED
from llm_lattice_tui.analysis.answer import (
    DEAF,
    OWN_BIAS,
    Answer,
    Ending,
    Place,
    label_of,
    who_picks,
)
from llm_lattice_tui.analysis.ended import Ended, describe_agreement, has_winner, most_agreed
from llm_lattice_tui.analysis.uncoupled import describe_uncoupled
from llm_lattice_tui.analysis.verdict import Verdict, is_nil
from llm_lattice_tui.text import quoted


@dataclass(frozen=True)
class Agents:
    """The rule that was simulated at one temperature."""

    verdict: Verdict
    # Whether h̃ is known well enough to say what the agents would do without the coupling.
    field_known: bool

    def uncoupled(self, free: int) -> float | None:
        """Return ⟨|m|⟩ of so many free agents if they had the same field but no coupling."""
        from scipy.special import gammaln, log_expit

        if not (self.field_known and self.verdict.field):
            return None
        logit = 2 * self.verdict.field.value
        # The binomial distribution, within eight of its largest possible σ.
        centre, width = free * math.exp(log_expit(logit)), 4 * math.sqrt(free) + 1
        ups = np.arange(max(0, int(centre - width)), min(free, int(centre + width)) + 1)
        logs = ups * log_expit(logit) + (free - ups) * log_expit(-logit)
        logs -= gammaln(ups + 1) + gammaln(free - ups + 1)
        return float(np.average(np.abs(2 * ups / free - 1), weights=np.exp(logs - logs.max())))


def answer(
    points: Mapping[float, Ended],
    starts: Mapping[int, int],
    agents: Mapping[float, Agents],
    *,
    outside_field: float,
    shuffled: bool,
) -> Answer:
    """Return whether the crowds of one size agree, what is left uncoupled, and who picks.

    `starts` has each replica's first spin as the model said it, or 0 for a mixed start.
    """
    best = most_agreed(points)
    labels, free, stubborn = points[best].labels, points[best].free, points[best].stubborn
    alone = {t: rule.uncoupled(free) for t, rule in agents.items() if t in points}
    copying = {t for t, rule in agents.items() if rule.verdict.name == "copying"}
    sentences = [*describe_agreement(points), describe_uncoupled(points, alone, 2, copying)]
    favoured: dict[Place, int] = {(None, t): each.verdict.favoured for t, each in agents.items()}
    deaf = all(t in agents and agents[t].verdict.deaf for t in points)
    if stubborn and deaf:
        sentences.append(DEAF)
    if not has_winner([*points.values()]):
        leaning = favoured.get((None, best), 0)
        lean = f", though they prefer {quoted(label_of(leaning, labels))}" if leaning else ""
        return Answer([*sentences, f"No label wins{lean}."])
    endings = [
        Ending((None, t), starts[run.replica], -1 if run.label else 1)
        for t, point in points.items()
        for run in point.agreed
    ]
    # The stubborn get no credit for a label that the agents would agree on by themselves.
    unaided = favoured.get((None, best)) == -1 and (alone.get(best) or 0) >= AGREED
    steering = bool(stubborn) and not (deaf or unaided)
    causes = _causes(outside_field, [each.verdict for each in agents.values()], stubborn=steering)
    if steering:
        # Runs that merely stayed at the stubborn agents' label do not show that it is favoured.
        won = all(each.last == -1 != each.first for each in endings)
        favoured = {(None, t): -1 if won else favoured.get((None, t)) or -1 for t in points}
    picked = who_picks(endings, favoured, labels, causes, shuffled=shuffled)
    return Answer(sentences + picked.sentences, picked.winner)


def _causes(outside_field: float, rules: Sequence[Verdict], *, stubborn: bool) -> Mapping[int, str]:
    """Return what pushes the crowd towards each spin."""
    if not (stubborn or outside_field):
        return OWN_BIAS
    along, against = "the steering, with any bias of their own,", "despite the steering, their bias"
    # Without an outside field, the verdicts show the agents' own bias, and so whether it helped.
    if rules and not outside_field:
        if all(each.field and is_nil(each.field) and not each.favoured for each in rules):
            along = "the pull of the stubborn"
        elif all(each.favoured == 1 for each in rules):
            along = "the pull of the stubborn, against the others' bias,"
    steered = {1: outside_field > 0, -1: outside_field < 0 or stubborn}
    return {spin: along if towards else against for spin, towards in steered.items()}
