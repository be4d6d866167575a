"""Whether a lattice study shows a transition or a crossover, in plain words."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

from llm_lattice_tui.analysis.estimate import Estimate, columns
from llm_lattice_tui.analysis.lattice.couplings import Coupling
from llm_lattice_tui.analysis.lattice.fingerprint import Fingerprint
from llm_lattice_tui.analysis.lattice.scaling import Scaling
from llm_lattice_tui.analysis.verdict import field_over_coupling

# A field counts when it is this many σ from zero, and not so small that nobody would care.
FIELD_SIGMAS = 3
SMALLEST_FIELD = 0.005

Kind = Literal["transition", "crossover", "undecided"]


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
) -> Conclusion:
    if not scaling.peaks:
        return Conclusion("undecided", [], [], None, None)
    # Only fluctuation within a sector says how a crowd answers a push.
    peak = next((each for each in reversed(scaling.peaks_within) if each.temperature), None)
    steering = peak.temperature if peak else None
    focus = scaling.critical_temperature or steering
    centre = (
        focus.value if focus else (couplings[len(couplings) // 2].temperature if couplings else 0)
    )
    nearest = sorted(
        couplings, key=lambda c: (abs((c.temperature or 0) - (centre or 0)), -c.updates)
    )
    field = next((each.asymmetry for each in nearest if each.asymmetry), None)
    if nearest and (policy := policies.get(nearest[0].temperature or 0)):
        field = policy.pushed(outside_field).field
    biased = bool(field and not shuffled and field.is_clear(FIELD_SIGMAS, SMALLEST_FIELD))

    kind, headline = _classify(scaling, biased=biased, peaked=peak is not None)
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
            return None, [f"{values}: no coupling is measurable, so agreement is no cooperation."]
        if coupling.value < 0:
            return None, [f"{values}: agents go against their neighbours."]
        ratio = field_over_coupling(coupling, field)
        return ratio, [f"{values}, so the paper's ratio |h̃|/J̃ is {ratio}."]
    return None, []


def _exponent_sentences(scaling: Scaling, kind: Kind) -> list[str]:
    if not (exponent := scaling.exponent):
        return []
    text = f"The peak of χ scales with γ/ν = {exponent.slope}"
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
