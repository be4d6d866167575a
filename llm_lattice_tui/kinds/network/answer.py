"""What favours a label in a network, who picks the answer, and who follows whom."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np

from llm_lattice_tui.base.arrays import Floats
from llm_lattice_tui.base.text import listed, percentage, quoted
from llm_lattice_tui.crowd.answer import OR_LOSS, WINNING_SHARE, beyond_chance, start_kept
from llm_lattice_tui.crowd.verdict import FIELD_SIGMAS, NIL, is_nil
from llm_lattice_tui.kinds.network.couplings import MemberCoupling, NetworkCoupling
from llm_lattice_tui.kinds.network.crowd import order_of, starting_label
from llm_lattice_tui.kinds.network.effect import SeatingEffect
from llm_lattice_tui.kinds.network.settings import NetworkSettings
from llm_lattice_tui.preset import Preset
from llm_lattice_tui.stats.agreement import PlainAnswer

# Members follow equally if their summed J̃ differ by less than this share.
ALIKE = 0.02
UNCOUPLED_DRAWS = 4000


def uncoupled_order(shares: Sequence[Floats], agents: Sequence[int]) -> float:
    """Return the mean order of independent agents, given each group's shares and its size."""
    rng = np.random.default_rng(0)
    groups = zip(agents, shares, strict=True)
    tallies = np.sum([rng.multinomial(n, each, UNCOUPLED_DRAWS) for n, each in groups], axis=0)
    return float(order_of(tallies / sum(agents)).mean())


def who_picks(
    endings: Sequence[int],
    labels: Sequence[str],
    pushes: Mapping[int, str] | None,
    start: int | None,
) -> PlainAnswer:
    """Return which label the runs that agree ended at, and why.

    `pushes` names what favours a label, and is None where that is unknown. `start` is the label
    that everyone began with, if any.
    """
    counts = Counter(endings)
    top, most = counts.most_common(1)[0]
    parts = [f"{counts[index]:,} at {quoted(label)}" for index, label in enumerate(labels)]
    tally = f"of the runs that agree, {listed(parts).replace(' at ', ' ended at ', 1)}"
    label = quoted(labels[top])
    wins = most >= WINNING_SHARE * len(endings)
    if wins and top == start:
        favoured = top in (pushes or {})
        return start_kept(most, len(endings), labels[top], favoured=favoured, labels=len(labels))
    count = f"{most:,} of the {len(endings):,} runs that agree ended there"
    chance = partial(beyond_chance, most, len(endings), len(labels))
    if wins and pushes and top in pushes and chance(expected=True):
        return PlainAnswer([f"{pushes[top]} {label}: {count}."], labels[top])
    uneven = chance(expected=False)
    if wins and (pushes != {} or uneven):
        why = "" if uneven or chance(expected=True) else ", in too few runs to say why"
        return PlainAnswer([f"The crowd ends at {label}{why}: {count}."], labels[top])
    if pushes == {} and top == start:
        return PlainAnswer([f"No label is favoured, except that all started at {label}: {tally}."])
    if pushes == {} and not uneven:
        return PlainAnswer([f"No label is favoured, so chance picks the answer: {tally}."])
    return PlainAnswer([f"No label wins every time: {tally}."])


def describe_following(pulls: Mapping[str, Mapping[str, float]], temperature: float) -> str:
    """Return who follows most and least, from the summed J̃ by follower and by whom it sees."""
    totals = {name: sum(own.values()) for name, own in pulls.items()}
    most, least = max(totals, key=totals.__getitem__), min(totals, key=totals.__getitem__)
    if totals[most] <= 0:
        return f"At T = {temperature:.3g}, no member follows its neighbours."
    if totals[most] - totals[least] < ALIKE * totals[most]:
        return (
            f"At T = {temperature:.3g}, all members follow their neighbours about equally (their "
            f"J̃ add up to {totals[most]:.2f})."
        )
    leader = max(pulls[most], key=pulls[most].__getitem__)
    whom = "its own kind" if leader == most else quoted(leader)
    return (
        f"At T = {temperature:.3g}, {quoted(most)} follows its neighbours most (their J̃ add up to "
        f"{totals[most]:.2f}), and {percentage(pulls[most][leader] / totals[most])} of that pull "
        f"comes from {whom}; {quoted(least)} follows least ({totals[least]:z.2f})."
    )


def acting_fields(fit: NetworkCoupling, preset: Preset) -> Floats:
    """Return a member's fields as they act: hidden by a shuffle, and with the outside field."""
    fields = np.array([each.value for each in fit.fields])
    if preset.prompt.shuffle_labels:
        fields[:] = 0
    fields[0] += NetworkSettings.of(preset).outside_field
    return fields


def pushes_of(couplings: Sequence[MemberCoupling], preset: Preset) -> dict[int, str] | None:
    """Return, for each favoured label, the start of a sentence that says what picks it.

    The result is None if there is no fit to tell by.
    """
    pushes, outside = {}, NetworkSettings.of(preset).outside_field
    leaning = defaultdict[int, set[str]](set)
    firm = set[int]()
    fits = [(each, each.literal) for each in couplings if each.literal]
    for own, fit in fits:
        fields = acting_fields(fit, preset)
        error = 0 if preset.prompt.shuffle_labels else max(each.err or 0 for each in fit.fields)
        if np.ptp(fields) <= max(FIELD_SIGMAS * error, NIL):
            continue
        leaning[label := int(fields.argmax())].add(own.member)
        if not own.lean_may_be_loss:
            firm.add(label)
    for label, members in leaning.items():
        bias = f"The bias of {listed(sorted(members))}" if preset.member else "Their own bias"
        if label not in firm:
            bias += OR_LOSS
        if not outside:
            pushes[label] = f"{bias} picks"
        elif (label == 0) == (outside > 0):
            pushes[label] = "The outside field, with any bias of their own, picks"
        else:
            pushes[label] = f"{bias.removesuffix(',')}, despite the outside field, picks"
    return pushes if fits else None


def with_stubborn(
    pushes: dict[int, str] | None, effect: SeatingEffect | None
) -> dict[int, str] | None:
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
    if NetworkSettings.of(preset).outside_field or starting_label(preset.run.start) is not None:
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
