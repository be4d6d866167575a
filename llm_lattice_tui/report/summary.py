"""A study's findings as text for the terminal."""

from rich import box
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from llm_lattice_tui.analysis.estimate import Caveat
from llm_lattice_tui.studies.findings import Findings
from llm_lattice_tui.text import counted, printable


def plain_table(*headings: str) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    for heading in headings:
        table.add_column(Text(heading), justify="right", overflow="fold")
    return table


def origin(findings: Findings) -> str:
    """Where the answers came from, in one line."""
    manifest = findings.folder.manifest
    mode = f" ({manifest.mode})" if manifest.mode and manifest.mode != "live" else ""
    calls = (
        f" · {counted(manifest.calls, 'model call')}" if findings.folder.preset.agent.model else ""
    )
    return printable(f"{manifest.model} · {manifest.source}{mode}{calls}")


def heading(findings: Findings) -> Text:
    manifest = findings.folder.manifest
    text = Text.assemble((printable(findings.folder.preset.name), "bold"), "  ", origin(findings))
    if manifest.reason:
        text.append(f"\nauto chose {manifest.mode}: {printable(manifest.reason)}", "dim")
    return text


def points_table(findings: Findings) -> Table:
    shown = {"abs_m": "⟨|m|⟩", "chi_abs": "χ|m|", "binder": "Binder", "tau": "τ"}
    unusable = any(findings.unusable.values())
    table = plain_table("L", "T", *shown.values(), *(["unusable"] if unusable else []))
    for point, following in zip(findings.points, [*findings.points[1:], None], strict=False):
        table.add_row(
            str(point.size),
            f"{point.temperature:.4g}",
            *(str(point.estimates.get(name, "–")) for name in shown),
            *([f"{findings.unusable[point.place]:.0%}"] if unusable else []),
            end_section=following is not None and following.size != point.size,
        )
    return table


def warnings(caveats: list[Caveat]) -> Table:
    table = Table.grid(padding=(0, 2))
    table.add_column(style="yellow", no_wrap=True)
    for caveat in caveats:
        table.add_row(Text(f"! {caveat.code}"), Text(printable(caveat.message)))
    return table


def run_summary(findings: Findings) -> RenderableType:
    return Group(heading(findings), "", points_table(findings), "", warnings(findings.caveats))
