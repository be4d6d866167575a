"""The tables of a report on groups."""

from collections.abc import Sequence

from llm_lattice_tui.analysis.group.consensus import Groups
from llm_lattice_tui.report.group.focus import GroupFocus
from llm_lattice_tui.report.listings import NONE, Listing, cell, place_cells


def consensus(groups: Groups) -> Listing:
    betas = {(each.size, each.temperature): each.beta for each in groups.forces}
    rows = [
        [
            *place_cells(each.size, each.temperature),
            cell(betas.get((each.size, each.temperature))),
            f"{each.runs - each.censored}/{each.runs}" if each.runs else NONE,
            f"over {each.time_lower:.3g}" if each.time_lower else cell(each.time),
            "never" if each.never else cell(each.log10_exact),
        ]
        for each in groups.points
    ]
    return Listing(
        "Consensus", ["N", "T", "β", "agreed", "time (sweeps)", "log₁₀ exact time"], rows
    )


def forces(groups: Groups) -> Listing:
    rows = [
        [
            *place_cells(each.size, each.temperature),
            cell(each.beta),
            NONE if each.rms is None else f"{each.rms:.3f}",
            cell(each.beta_with_bias),
            cell(each.bias),
        ]
        for each in groups.forces
    ]
    return Listing("Majority force", ["N", "T", "β", "rms", "β with a bias", "bias"], rows)


def comparison(studies: Sequence[GroupFocus]) -> Listing:
    rows = [
        [
            each.label,
            *place_cells(each.size, each.temperature),
            cell(each.force.beta if each.force else None),
            cell(each.force.bias if each.force else None),
            str(each.groups.by_force(each.temperature)),
            str(each.groups.by_time(each.temperature)),
        ]
        for each in studies
    ]
    return Listing("Side by side", ["", "N", "T", "β", "bias", "critical N by β", "by time"], rows)
