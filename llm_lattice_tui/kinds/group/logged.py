"""The adoption curves in a group's log, for a recording."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from llm_lattice_tui.agents.recording import Measured, Sample
from llm_lattice_tui.base.text import printable
from llm_lattice_tui.errors import InputError
from llm_lattice_tui.kinds.group.force import MIN_REACH, Force, is_whole
from llm_lattice_tui.llm.server import OWN_TEMPERATURE
from llm_lattice_tui.preset.grid import MAX_GROUP
from llm_lattice_tui.stats.estimate import places

NO_COUNTS = "The log has no counts, so the times have no errors; fit --samples gives them."
OPEN_ENDS = "The log's curves stop short of m = ±1, and are taken as level beyond their ends."


class LoggedCurves(NamedTuple):
    measured: list[Measured]
    temperatures: list[float | None]
    remarks: list[str]


def logged_curves(forces: Sequence[Force], path: Path) -> LoggedCurves:
    """Return the curves that a group can follow to unanimity, each on its own values of m."""

    def refusal(cause: str) -> InputError:
        return InputError(printable(f"--save: {path} {cause}"))

    if not forces:
        raise refusal("holds times, and no curve")
    if not all(each.size for each in forces):
        raise refusal("has a curve without the size of its group; add a column size")
    if len({each.temperature is None for each in forces}) > 1:
        raise refusal("states the temperature of some curves only; give it with -T")
    whole = [each for each in forces if is_whole(each.curve) and (each.size or 0) <= MAX_GROUP]
    if not whole:
        raise refusal(
            f"has no curve that reaches m = ±{MIN_REACH:g} in a group of {MAX_GROUP:,} or fewer, "
            "so it does not say how a group comes to agree"
        )
    counted = {each.curve.policy.tallies is not None for each in whole}
    if len(counted) > 1:
        raise refusal("has counts for some curves only; give the others' with --samples")
    by_size = defaultdict(list)
    for each in whole:
        by_size[each.size].append(each)
    measured = []
    for size, own in by_size.items():
        if len({tuple(each.curve.m) for each in own}) > 1:
            raise refusal(f"has other values of m at each T for N = {size}; save each T by itself")
        measured.append(
            Measured(size=size, m=own[0].curve.m.tolist(), samples=[*map(_sample, own)])
        )
    remarks = [] if True in counted else [NO_COUNTS]
    if any(each.curve.has_open_ends for each in whole):
        remarks.append(OPEN_ENDS)
    kept = {(each.size, each.temperature) for each in whole}
    if short := {(each.size, each.temperature) for each in forces} - kept:
        remarks.append(
            f"The recording lacks {places(short, 'N')}. It needs a curve that reaches "
            f"m = ±{MIN_REACH:g}, in a group of {MAX_GROUP:,} or fewer."
        )
    return LoggedCurves(measured, [each.temperature for each in whole], remarks)


def _sample(force: Force) -> Sample:
    temperature = OWN_TEMPERATURE if force.temperature is None else force.temperature
    policy = force.curve.policy
    if policy.tallies is not None:
        return Sample(temperature=temperature, tallies=policy.tallies.tolist())
    return Sample(temperature=temperature, chances=[(p, 1 - p) for p in policy.p_up.tolist()])
