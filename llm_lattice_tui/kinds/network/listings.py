"""The tables of a report on networks."""

from collections.abc import Sequence

import polars as pl

from llm_lattice_tui.base.text import percentage, shortened
from llm_lattice_tui.crowd.ended import of_size
from llm_lattice_tui.crowd.listings import MAJORITY_KEY, agreed_cell, answer_cells, majority_cells
from llm_lattice_tui.kinds.network.analysis import NetworkFindings, NetworkFocus
from llm_lattice_tui.kinds.network.settings import AS_SET
from llm_lattice_tui.kinds.network.tables import NODES
from llm_lattice_tui.report.document import NONE, Listing, cell, short_cell

# A table has room for so many members side by side.
MAX_MEMBERS = 3
HUBS = 10
COUPLING_KEY = "J̃: how much an agent follows each neighbour."
INERTIA_KEY = "inertia: how much it follows itself."


def _name(text: str) -> str:
    return shortened(text, 14)


def summary(focus: NetworkFocus) -> Listing:
    """Return how far the crowd agrees at each temperature, with and without the coupling."""
    found, rows = focus.findings, []
    points = of_size(found.ended, focus.size)
    members = [member.name for member in found.folder.preset.members()][:MAX_MEMBERS]
    for temperature, ended in points.items():
        alone = found.uncoupled(focus.size, temperature)
        row = {"T": f"{temperature:.4g}", **agreed_cell(ended, points.values())}
        row |= majority_cells(ended, alone)
        fits = {each.member: each.fit for each in found.couplings_at(temperature)}
        for member in members:
            fit, whose = fits.get(member), f" of {_name(member)}" if len(members) > 1 else ""
            row[f"J̃{whose}"] = short_cell(fit.coupling if fit else None)
            if not whose:
                row["inertia"] = short_cell(fit.inertia) if fit and fit.inertia.value else NONE
        rows.append(row)
    agents = found.settings.agents(focus.size)
    title = f"{agents:,} agents on {found.settings.described}"
    nodes = NODES.read(found.folder.path, needed=False).filter(size=focus.size)
    if (nodes["degree"] > found.settings.sees).any():
        title += f", each shown at most {found.settings.sees} neighbours"
    key = f"{MAJORITY_KEY}\n{COUPLING_KEY}"
    if any(row.get("inertia", NONE) != NONE for row in rows):
        key += f" {INERTIA_KEY}"
    if found.settings.stubborn:
        key += "\nThe majority leaves out the stubborn."
    if len(found.folder.preset.member) > MAX_MEMBERS:
        key += f"\nThese are the first {MAX_MEMBERS} members; --details has them all."
    return Listing.of(title, rows, key)


def shares(focus: NetworkFocus) -> Listing:
    found = focus.findings
    rows = [
        [f"{temperature:.4g}", *map(short_cell, found.shares[focus.size, temperature])]
        for temperature in found.order(focus.size)
    ]
    key = "Means over replicas, which may each have settled on another label."
    return Listing(f"Shares, {focus.where}", ["T", *map(_name, found.labels)], rows, key=key)


def couplings(found: NetworkFindings) -> Listing:
    headings = ["T", "member", "J̃", "inertia", *(f"h̃ {_name(each)}" for each in found.labels[:-1])]
    rows = []
    for each in found.couplings:
        fit = each.fit
        values = (
            [fit.coupling, fit.inertia, *fit.fields[:-1]] if fit else [None] * (len(headings) - 2)
        )
        rows.append([f"{each.temperature:.4g}", _name(each.member), *map(short_cell, values)])
    key = f"{COUPLING_KEY} {INERTIA_KEY}\nh̃: how much it prefers a label to {found.labels[-1]}."
    return Listing("Coupling, inertia and fields", headings, rows, key=key)


def by_degree(focus: NetworkFocus) -> Listing:
    couplings = focus.findings.couplings_at(focus.temperature)
    degrees = sorted({degree for each in couplings for degree in each.by_degree})
    rows = [
        [str(degree), *(cell(each.by_degree.get(degree)) for each in couplings)]
        for degree in degrees
    ]
    title = f"J̃ by the number of neighbours shown, T = {focus.temperature:.4g}"
    return Listing(title, ["degree", *(_name(each.member) for each in couplings)], rows)


def following(focus: NetworkFocus) -> Listing:
    pulls = focus.findings.pulls(focus.temperature)
    others = [*next(iter(pulls.values()), {})]
    rows = [
        [_name(name), *(f"{pull:z.2f}" for pull in own.values())] for name, own in pulls.items()
    ]
    return Listing(
        f"Who follows whom, T = {focus.temperature:.4g}",
        ["follower", *map(_name, others)],
        rows if len(others) > 1 else [],
        key="The J̃ of the neighbours of each sort, added up for an average follower.",
    )


def members(focus: NetworkFocus) -> Listing:
    """Return what each member holds, as seated and in the seatings that it is compared with."""
    found, here = focus.findings, {"size": focus.size, "temperature": focus.temperature}
    means = [pl.col("shares").list.get(n).mean().alias(str(n)) for n in range(len(found.labels))]
    table = found.folder.read("members").filter(**here).group_by("seating", "member", "agents")
    ordered = table.agg(means).sort(pl.col("seating") != AS_SET, "seating", "member")
    rows = [
        [seating, _name(member), f"{agents:,}", *map(percentage, held)]
        for seating, member, agents, *held in ordered.iter_rows()
    ]
    title = f"Shares by member, {focus.where}, T = {focus.temperature:.4g}"
    headings = ["seating", "member", "agents", *map(_name, found.labels)]
    return Listing(title, headings, rows if len(rows) > 1 else [])


def hubs(focus: NetworkFocus) -> Listing:
    nodes = NODES.read(focus.findings.folder.path, needed=False).filter(size=focus.size)
    if nodes["seen_by"].n_unique() < 2:
        return Listing("", [], [])
    top = nodes.sort(-pl.col("seen_by"), "agent").head(HUBS).to_dicts()
    rows = [
        [
            shortened(row["name"] or str(row["agent"]), 40),
            _name(row["member"]),
            f"{row['seen_by']:,}",
        ]
        for row in top
    ]
    return Listing(
        f"The best-connected agents, {focus.where}", ["agent", "member", "seen by"], rows
    )


def comparison(studies: Sequence[NetworkFocus]) -> Listing:
    rows = []
    for focus in studies:
        scaling = focus.findings.scaling
        critical = cell(scaling.critical_temperature if scaling else None)
        answer = answer_cells(focus.findings, focus.size)
        rows.append({"": shortened(focus.label, 32), **answer, "critical T": critical})
    return Listing.of("Side by side", rows, MAJORITY_KEY)
