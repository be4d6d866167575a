"""What a study will take, in words and as JSON."""

from collections.abc import Callable, Sequence
from typing import Any

from rich.console import Group, RenderableType
from rich.filesize import decimal
from rich.segment import Segment, Segments
from rich.table import Table
from rich.text import Text

from llm_lattice_tui.agents.calls import Span
from llm_lattice_tui.base.paths import shown_path
from llm_lattice_tui.base.text import duration, printable
from llm_lattice_tui.study.cost import Cost, total_cost
from llm_lattice_tui.study.plan import Plan


def span_text(span: Span, show: Callable[[int], str]) -> str:
    least, most = (show(round(end)) for end in span)
    return least if least == most else f"{least}, at most {most}"


def _calls(span: Span) -> str:
    return ("about " if span.least != span.most else "") + span_text(span, "{:,}".format)


def _shown_prompt(plan: Plan) -> tuple[str, str] | None:
    return plan.kind.first_prompt(plan) if plan.kind.SHOWS_PROMPT else None


def _first_prompt(plan: Plan) -> list[RenderableType]:
    """Return the first prompt under a heading, with its own lines and no others."""
    system, prompt = _shown_prompt(plan) or ("", "")
    parts: list[RenderableType] = []
    for heading, text in (("The system prompt", system), ("The first prompt", prompt)):
        if text:
            lines = [Segment(printable(line) + "\n") for line in text.split("\n")]
            parts += ["", Text(heading, "bold"), Segments(lines)]
    return parts


def rows(cost: Cost) -> dict[str, str]:
    done = f" ({cost.runs_done:,} more are done already)" if cost.runs_done else ""
    of_functions = cost.calls.most and not cost.tokens.most
    tokens = (
        {"Tokens": "about " + span_text(cost.tokens, "{:,}".format)} if cost.tokens.most else {}
    )
    return {
        "Runs": f"{cost.runs:,}{done}",
        "Updates": span_text(cost.updates, "{:,}".format),
        "Calls" if of_functions else "Model calls": _calls(cost.calls),
        **tokens,
        "Time": "about " + span_text(cost.seconds, duration),
        "Disk": "about " + span_text(cost.disk_bytes, decimal),
    }


def cost_table(title: Text, facts: dict[str, str], notes: Sequence[str] = ()) -> RenderableType:
    grid = Table.grid(padding=(0, 2))
    grid.add_column(style="dim")
    grid.add_column(overflow="fold")
    for name, value in facts.items():
        grid.add_row(name, Text(printable(value)))
    return Group(title, grid, *(Text(printable(note), "dim") for note in notes))


def tables(found: Sequence[tuple[Plan, Cost]]) -> RenderableType:
    parts: list[RenderableType] = []
    shown = None
    for plan, cost in found:
        origin = printable(f"{plan.source.name} · {plan.source.kind}")
        title = Text.assemble((printable(plan.preset.name), "bold"), "  ", origin)
        facts = rows(cost) | {"Results": shown_path(plan.path)}
        if len(found) == 1:
            return Group(cost_table(title, facts, cost.notes), *_first_prompt(plan))
        # Of several studies, each shows its prompt unless the one before has the same.
        is_new = (prompt := _shown_prompt(plan)) != shown
        parts += [cost_table(title, facts), *(_first_prompt(plan) if is_new else ()), ""]
        shown = prompt
    total = total_cost([cost for _, cost in found])
    return Group(*parts, cost_table(Text("All together", "bold"), rows(total), total.notes))


def document(plan: Plan, cost: Cost) -> dict[str, Any]:
    source = plan.source
    entry: dict[str, Any] = {
        "name": plan.preset.name,
        "path": str(plan.path),
        "model": source.name,
        "source": source.kind,
        "mode": source.mode,
        "runs": cost.runs,
    }
    for name in ("updates", "calls", "tokens", "seconds", "disk_bytes"):
        entry[name], entry[f"{name}_max"] = getattr(cost, name)
    if first := _shown_prompt(plan):
        entry["system"], entry["prompt"] = first
    return entry | {"notes": cost.notes}
