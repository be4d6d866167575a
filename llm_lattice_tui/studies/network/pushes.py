"""What favours a label in a network: the members' bias, an outside field, or stubborn agents."""

from collections.abc import Sequence

import numpy as np

from llm_lattice_tui.analysis.network.coupling import Coupling
from llm_lattice_tui.arrays import Floats
from llm_lattice_tui.preset import Preset
from llm_lattice_tui.studies.network.couplings import MemberCoupling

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

    The result is None if there is neither a fit nor a stubborn agent to tell by.
    """
    assert preset.network
    pushes, outside = {}, preset.network.outside_field
    fits = [(each.member, each.fit) for each in couplings if each.fit]
    for member, fit in fits:
        fields = acting_fields(fit, preset)
        error = 0 if preset.prompt.shuffle_labels else max(each.err or 0 for each in fit.fields)
        if np.ptp(fields) <= max(FIELD_SIGMAS * error, SMALLEST_FIELD):
            continue
        label = int(fields.argmax())
        bias = f"The bias of {member}" if preset.member else "Their own bias"
        if not outside:
            pushes[label] = f"{bias} picks"
        elif (label == 0) == (outside > 0):
            pushes[label] = "The outside field, with any bias of their own, picks"
        else:
            pushes[label] = f"{bias}, despite the outside field, picks"
    if preset.network.stubborn:
        last = len(preset.prompt.labels) - 1
        along = ", with the crowd's own leaning," if last in pushes else ""
        pushes[last] = f"The stubborn agents{along} pick"
    return pushes if fits or pushes else None
