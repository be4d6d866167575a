"""What favours a label in a network: the members' bias, an outside field, or stubborn agents."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from llm_lattice_tui.analysis.network.coupling import Coupling
from llm_lattice_tui.analysis.network.effect import Effect
from llm_lattice_tui.analysis.verdict import NIL, is_nil
from llm_lattice_tui.arrays import Floats
from llm_lattice_tui.physics.network.crowd import starting_label
from llm_lattice_tui.preset import Preset
from llm_lattice_tui.studies.network.couplings import MemberCoupling
from llm_lattice_tui.text import listed

# A field favours a label when it leads by this many σ, and by this much.
FIELD_SIGMAS, SMALLEST_FIELD = 3, 0.005


def acting_fields(fit: Coupling, preset: Preset) -> Floats:
    """Return a member's fields as they act: hidden by a shuffle, and with the outside field."""
    assert preset.network
    fields = np.array([each.value for each in fit.fields])
    if preset.prompt.shuffle_labels:
        fields[:] = 0
    fields[0] += preset.network.outside_field
    return fields


def pushes_of(couplings: Sequence[MemberCoupling], preset: Preset) -> dict[int, str] | None:
    """Return, for each favoured label, the start of a sentence that says what picks it.

    The result is None if there is no fit to tell by.
    """
    assert preset.network
    pushes, outside = {}, preset.network.outside_field
    leaning = defaultdict[int, set[str]](set)
    fits = [(each.member, each.literal) for each in couplings if each.literal]
    for member, fit in fits:
        fields = acting_fields(fit, preset)
        error = 0 if preset.prompt.shuffle_labels else max(each.err or 0 for each in fit.fields)
        if np.ptp(fields) <= max(FIELD_SIGMAS * error, SMALLEST_FIELD):
            continue
        leaning[int(fields.argmax())].add(member)
    for label, members in leaning.items():
        bias = f"The bias of {listed(sorted(members))}" if preset.member else "Their own bias"
        if not outside:
            pushes[label] = f"{bias} picks"
        elif (label == 0) == (outside > 0):
            pushes[label] = "The outside field, with any bias of their own, picks"
        else:
            pushes[label] = f"{bias}, despite the outside field, picks"
    return pushes if fits else None


def with_stubborn(pushes: dict[int, str] | None, effect: Effect | None) -> dict[int, str] | None:
    """Return the pushes in a crowd with stubborn agents, by the test of their effect.

    The result is None where that leaves the cause open. A live study has no such test.
    """
    if not effect or effect.finding == "unsure":
        return None
    if effect.finding == "carried":
        along = ", with the crowd's own leaning," if effect.label in (pushes or {}) else ""
        return (pushes or {}) | {effect.label: f"The stubborn agents{along} pick"}
    return pushes if pushes or effect.finding == "none" else None


def is_symmetric(preset: Preset) -> bool:
    """Return whether only stubborn agents tell the labels apart: not the rule, nor the start."""
    assert preset.network
    if preset.network.outside_field or starting_label(preset.run.start) is not None:
        return False
    if preset.prompt.shuffle_labels:
        return True
    # A model's fields may be zero although its odds are not symmetric.
    agents = [member.agent for member in preset.members()]
    return all(each.rule and not each.rule_parameters.get("field") for each in agents)


def is_deaf(couplings: Sequence[MemberCoupling]) -> bool:
    """Return whether every member surely ignores its neighbours."""
    fits = [each.fit for each in couplings]
    return bool(fits) and all(fit and is_nil(fit.coupling) and fit.misfit < NIL for fit in fits)
