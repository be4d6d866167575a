"""What the simulated lattices did, and whether that is a transition, in plain words."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from llm_lattice_tui.base.text import quoted
from llm_lattice_tui.crowd.answer import (
    DEAF,
    MAY_BE_LOSS,
    OWN_BIAS,
    Ending,
    Place,
    allowing_loss,
    label_of,
    who_picks,
)
from llm_lattice_tui.crowd.ended import (
    Ended,
    describe_agreement,
    describe_uncoupled,
    has_winner,
    most_agreed,
)
from llm_lattice_tui.crowd.scaling.summary import Scaling
from llm_lattice_tui.crowd.verdict import (
    FIELD_SIGMAS,
    NEGLIGIBLE,
    NIL,
    Verdict,
    field_over_coupling,
    is_nil,
    within_two_sigma,
)
from llm_lattice_tui.kinds.lattice.couplings import Coupling
from llm_lattice_tui.kinds.lattice.verdict import Fingerprint
from llm_lattice_tui.stats.agreement import AGREED, PlainAnswer
from llm_lattice_tui.stats.estimate import Estimate, columns

Kind = Literal["transition", "crossover", "undecided"]


@dataclass(frozen=True)
class Agents:
    """The rule that was simulated at one temperature."""

    verdict: Verdict

    def uncoupled(self, free: int) -> float | None:
        """Return ⟨|m|⟩ of so many free agents if they had the same field but no coupling."""
        from scipy.special import gammaln, log_expit

        if self.verdict.field_is_loose or not self.verdict.field:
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
) -> PlainAnswer:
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
        who = (
            "their usable replies" if leaning and agents[best].verdict.lean_may_be_loss else "they"
        )
        lean = f", though {who} prefer {quoted(label_of(leaning, labels))}" if leaning else ""
        return PlainAnswer([*sentences, f"No label wins{lean}."])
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
    agreed = [agents[t].verdict for t, point in points.items() if point.agreed and t in agents]
    picked = who_picks(endings, favoured, labels, allowing_loss(causes, agreed), shuffled=shuffled)
    return PlainAnswer(sentences + picked.sentences, picked.winner)


def _causes(outside_field: float, rules: Sequence[Verdict], *, stubborn: bool) -> Mapping[int, str]:
    """Return what pushes the crowd towards each spin."""
    if not (stubborn or outside_field):
        return OWN_BIAS
    along, against = "the steering, with any bias of their own,", "despite the steering, their bias"
    # Without an outside field, the verdicts show the agents' own bias, and so whether it helped.
    if not outside_field:
        along = "their own bias or the pull of the stubborn (these runs cannot tell which)"
    if rules and not outside_field:
        if all(each.field and is_nil(each.field) and not each.favoured for each in rules):
            along = "the pull of the stubborn"
        elif all(each.favoured == 1 for each in rules):
            along = "the pull of the stubborn, against the others' bias,"
    steered = {1: outside_field > 0, -1: outside_field < 0 or stubborn}
    return {spin: along if towards else against for spin, towards in steered.items()}


@dataclass(frozen=True)
class Conclusion:
    """Whether the lattices show a transition, and the numbers that go with that."""

    kind: Kind
    # The headline, and what the exponents say.
    sentences: list[str]
    # On the paper's ratio, and on where the crowd is easiest to steer.
    details: list[str]
    # |h̃|/J̃
    ratio: Estimate | None
    steering_temperature: Estimate | None

    def steered(self) -> "Conclusion":
        """Return the conclusion for a steered run. Only a transition keeps its headline."""
        return self if self.kind == "transition" else replace(self, sentences=self.sentences[1:])

    def document(self) -> dict[str, Any]:
        return {
            "kind": self.kind,
            **columns("field_over_coupling", self.ratio),
            **columns("steering_temperature", self.steering_temperature),
        }


def conclude(
    scaling: Scaling,
    couplings: list[Coupling],
    policies: Mapping[float, Fingerprint],
    *,
    shuffled: bool,
    outside_field: float = 0,
    doubted: Collection[float] = (),
) -> Conclusion:
    """Return the conclusion. At the `doubted` temperatures, a field may only be lost replies."""
    if not scaling.peaks:
        return Conclusion("undecided", [], [], None, None)
    # Only fluctuation within a sector says how a crowd answers a push.
    peak = next((each for each in reversed(scaling.peaks_within) if each.temperature), None)
    steering = peak.temperature if peak else None
    nearest = _by_distance(couplings, scaling.critical_temperature or steering)
    field = next((each.asymmetry for each in nearest if each.asymmetry), None)
    if nearest and (policy := policies.get(nearest[0].temperature or 0)):
        field = policy.pushed(outside_field).field
    biased = bool(field and not shuffled and field.is_clear(FIELD_SIGMAS, NIL))

    kind, headline = _classify(scaling, biased=biased, peaked=peak is not None)
    if biased and nearest[0].temperature in doubted:
        headline = f"{headline} The field {MAY_BE_LOSS}."
    if shuffled or outside_field:
        # Only the policy still shows the agents' own bias, so no fit is offered.
        nearest = [replace(each, estimates={}) for each in nearest]
    ratio, details = _field_over_coupling(nearest, policies)
    sentences = [headline, *_exponent_sentences(scaling, kind), *scaling.universality.sentences()]
    if peak and steering:
        details.append(
            f"The crowd is easiest to steer at T = {steering}, where χ peaks (L = {peak.size})."
        )
    return Conclusion(kind, sentences, details, ratio, steering)


def _by_distance(couplings: list[Coupling], temperature: Estimate | None) -> list[Coupling]:
    """Return the fits from the nearest to this temperature, or else to the middle one."""
    middle = (couplings[len(couplings) // 2].temperature or 0) if couplings else 0
    centre = temperature.value if temperature else middle
    return sorted(
        couplings, key=lambda each: (abs((each.temperature or 0) - centre), -each.updates)
    )


def _classify(scaling: Scaling, *, biased: bool, peaked: bool) -> tuple[Kind, str]:
    if critical := scaling.critical_temperature:
        text = f"A transition: the Binder curves of different sizes cross at T = {critical}."
        if biased:
            text += " The agents also have a field, which will round it off on larger lattices."
        return "transition", text
    if biased and not peaked:
        return "undecided", (
            "The agents have a field: they prefer one label. These runs hold no peak of χ, so "
            "they show neither a crossover nor a transition."
        )
    if biased:
        return "crossover", (
            "A crossover driven by the field, and no sign of a transition: the agents prefer one "
            "label, and the crowd leans that way."
        )
    text = f"Neither a transition nor a field shows in these runs. {scaling.advice}"
    return "undecided", text.strip()


def _field_over_coupling(
    nearest: list[Coupling], policies: Mapping[float, Fingerprint]
) -> tuple[Estimate | None, list[str]]:
    """Return |h̃|/J̃ and its sentence, from the nearest straight fit or else from the policy."""
    for each in nearest:
        policy = policies.get(each.temperature or 0)
        where = f"At T = {each.temperature:.4g}"
        if each.line:
            coupling, field = each.line
        elif policy and not policy.saturated:
            coupling, field, where = policy.coupling, policy.field, f"{where}, in the policy itself"
        else:
            continue
        values = f"{where}, J̃ = {coupling} and h̃ = {field}"
        if not coupling.is_clear(3, 1e-12):
            if max(map(abs, within_two_sigma(coupling))) >= NEGLIGIBLE:
                return None, [f"{values}: the errors leave open whether there is a coupling."]
            return None, [f"{values}: no coupling is measurable, so agreement is no cooperation."]
        if coupling.value < 0:
            return None, [f"{values}: agents go against their neighbours."]
        ratio = field_over_coupling(coupling, field)
        return ratio, [f"{values}, so the paper's ratio |h̃|/J̃ is {ratio}."]
    return None, []


def _exponent_sentences(scaling: Scaling, kind: Kind) -> list[str]:
    if not (exponent := scaling.exponent):
        return []
    text = f"The peak of χ scales with an effective γ/ν = {exponent.slope}"
    if scaling.mismatch:
        within = scaling.exponent_within
        text += ", but only because the two sectors settle at different |m|"
        text += f"; within them it is {within.slope}" if within else ""
    elif kind == "crossover":
        text += ", which is no critical exponent here"
    else:
        text = f"The peaks of χ give the paper's effective γ/ν, {exponent.slope} at these sizes"
    sentences = [text + "."]
    odd = scaling.exponent_odd
    if odd and not set(odd.sizes) & set(exponent.sizes):
        gap = abs(odd.slope.value - exponent.slope.value)
        differs = gap > 3 * math.hypot(odd.slope.err or 0, exponent.slope.err or 0)
        remark = "a parity effect" if differs else "no significant parity effect"
        sentences.append(f"Odd sizes give {odd.slope}: {remark}.")
    return sentences
