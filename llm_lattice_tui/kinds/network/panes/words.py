"""The text of a network's panes. Labels and names are made printable."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

from textual.content import Content

from llm_lattice_tui.app.widgets.canvas import Look
from llm_lattice_tui.app.widgets.guide import agent_in_words, standing_at
from llm_lattice_tui.base.text import percentage, printable
from llm_lattice_tui.crowd.live import TALLY_SWEEPS
from llm_lattice_tui.kinds.network.settings import NetworkSettings
from llm_lattice_tui.preset import Preset
from llm_lattice_tui.stats.agreement import agrees
from llm_lattice_tui.stats.estimate import Estimate

if TYPE_CHECKING:
    from llm_lattice_tui.kinds.network.live.adoption import Adoption, DegreeRow
    from llm_lattice_tui.kinds.network.live.crowd import NetworkSnapshot


# The columns of the adoption table, where agents see more neighbours than there are columns.
EIGHTHS = "0⅛¼⅜½⅝¾⅞1"
# A coupling below this explains no agreement.
WEAK = 0.05
# A live model's bias is spoken of once its error is below this.
NOISY = 0.1


def _legend(snapshot: "NetworkSnapshot", looks: Sequence[Look]) -> Content:
    """Return each label with its share of the agents. Lines break only between labels."""
    return Content("  ").join(
        look.swatch + f" {percentage(share)}".replace(" ", "\xa0")
        for look, share in zip(looks, snapshot.shares, strict=True)
    )


def setting(preset: Preset) -> Content:
    members = preset.members()
    agent = agent_in_words(members[0].agent)
    if len(members) > 1:
        agent = f"an agent, of {len(members)} sorts"
    return Content(
        f"Each mark is {agent}. It sees its neighbours in {NetworkSettings.of(preset).described}."
    )


def _cause(snapshot: "NetworkSnapshot", leader: int) -> str:
    """Return why the crowd agrees, once it has had the time to forget how it began."""
    assert snapshot.uncoupled is not None
    fits, even = [each.fit for each in snapshot.adoption if each.fit], 1 / len(snapshot.shares)
    # Even an agent who ignores the others keeps its label for about this many sweeps.
    memory = math.exp(2 * max(0, *(fit.inertia.value for fit in fits)))
    if snapshot.settled < TALLY_SWEEPS * memory:
        return ""
    if snapshot.uncoupled[leader] - even >= (snapshot.free_shares[leader] - even) / 2:
        return "So most of this agreement needs no cooperation."
    follows = any(fit.coupling.value - 2 * (fit.coupling.err or 0) > WEAK for fit in fits)
    return "So most of it comes from following each other." if follows else ""


def _within_parts(snapshot: "NetworkSnapshot") -> str:
    """Return how many of the graph's pieces or communities agree within themselves."""
    parts, labels = snapshot.parts, len(snapshot.shares)
    if not parts:
        return ""
    held = parts.tally(snapshot.held, ~snapshot.pinned, labels)
    winners = [int(each.argmax()) for each in held if agrees(each.max() / each.sum(), labels)]
    differ = ", on different labels" if len(set(winners)) > 1 else ""
    return f"Within themselves, {len(winners):,} of {len(held):,} {parts.noun} agree{differ}."


def situation(snapshot: "NetworkSnapshot", looks: Sequence[Look]) -> list[Content]:
    """Return the shares, whether the crowd agrees, and what would be left without coupling."""
    if not snapshot.layout:
        return [Content.styled("The graph is being made.", "bold")]
    leader = int(snapshot.free_shares.argmax())
    share = float(snapshot.free_shares[leader])
    agree = agrees(share, len(looks))
    now = standing_at(share, looks[leader].label, len(looks), stubborn=bool(snapshot.pins))
    fits = [each.fit for each in snapshot.adoption if each.fit]
    live = [each.fit for each in snapshot.adoption if each.replies is not None and each.rows]
    if any(not fit or any((h.err or 0) > NOISY for h in fit.fields) for fit in live):
        why = "The replies so far cannot tell following from bias."
    elif snapshot.uncoupled is not None and not any(fit.rough for fit in fits):
        left = percentage(snapshot.uncoupled[leader])
        about = "about " if left[0].isdigit() else ""  # not before "under 1%"
        why = f"If they ignored each other, {about}{left} would."
        why += f" {_cause(snapshot, leader)}" if agree else ""
    else:
        why = "Their odds fit no simple coupling and bias." if snapshot.adoption else ""
    lines = [_legend(snapshot, looks), Content.styled(now, "bold")]
    lines += [Content(_within_parts(snapshot)), Content(why.strip())]
    return lines


def _cells(row: "DegreeRow", top: int) -> str:
    held = range(row.degree + 1)
    if top >= len(EIGHTHS):
        return "".join(_cell(row.chances[round(row.degree * n / 8)]) for n in range(len(EIGHTHS)))
    return "".join(_cell(row.chances[count]) for count in held).ljust(3 * (top + 1))


def _cell(chance: float) -> str:
    return "  –" if math.isnan(chance) else f"{min(99, round(100 * chance)):3}"


def _figure(estimate: Estimate) -> str:
    """Return a live model's value with its error, and a policy's to two decimals."""
    return str(estimate) if estimate.err else f"{estimate.value:z.2f}"


def _table(member: "Adoption", *, wide: bool) -> Iterator[Content]:
    top = max(row.degree for row in member.rows)
    heads = EIGHTHS if top >= len(EIGHTHS) else range(top + 1)
    columns = "".join(f"{head:>3}" for head in heads)
    yield Content.styled(f"sees{' agents' if wide else ''}{columns}     J̃", "bold")
    for row in member.rows:
        coupling = f"{row.coupling.value:z.2f}" if row.coupling else "–"
        agents = f"{row.agents:7,}" if wide else ""
        yield Content.assemble(
            f"{row.degree:4}{agents}", (_cells(row, top), "$primary"), f"{coupling:>6}"
        )


def adoption(members: Mapping[str, "Adoption"], looks: Sequence[Look], *, wide: bool) -> Content:
    """Return each member's table by degree, with its J̃, inertia and fields."""
    lines = [Content.styled("% who take a label that 0, 1… hold", "dim")]
    for name, member in members.items():
        if not member.rows:
            continue
        if len(members) > 1:
            lines.append(Content.styled(printable(name), "bold underline"))
        lines += _table(member, wide=wide)
        if member.fit and member.fit.rough:
            lines.append(Content("No one J̃ and h̃ describe these odds"))
        elif fit := member.fit:
            lines.append(Content(f"J̃ {_figure(fit.coupling)}  inertia {_figure(fit.inertia)}"))
            fields = zip(looks[:-1], fit.fields, strict=False)
            leans = Content("  ").join(
                look.swatch + f" {_figure(h)}".replace(" ", "\xa0") for look, h in fields
            )
            lines.append(Content.assemble("h̃ ", leans))
        if member.replies is not None:
            lines.append(Content(f"Replies {member.replies:,}, unusable {member.unusable:,}"))
    return Content("\n").join(lines)
