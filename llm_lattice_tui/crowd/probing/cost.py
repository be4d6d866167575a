"""What a probe will take, worked out without a call."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from rich.console import Group, RenderableType
from rich.text import Text

from llm_lattice_tui.agents.calls import ASSUMED_CALL_SECONDS, CallCost, Span
from llm_lattice_tui.agents.policy_source import PolicySource
from llm_lattice_tui.base.text import duration, printable
from llm_lattice_tui.crowd.probing.audit import audit_changes
from llm_lattice_tui.crowd.probing.probe import Checks, Probed
from llm_lattice_tui.crowd.probing.targets import with_its_model
from llm_lattice_tui.errors import LatticeError
from llm_lattice_tui.llm.model import Access
from llm_lattice_tui.preset import Preset
from llm_lattice_tui.report.costs import cost_table, span_text


def estimate_probe(probed: Probed, access: Access, checks: Checks) -> CallCost:
    """Return the calls that the policy still needs, and those of the checks."""
    source, notes, cached = probed.source, [], True
    try:
        source.identity()
    except LatticeError as error:
        cached = False
        notes.append(f"The cache was not looked at, because {error}.")
    costs = [probed.kind.cost(source, cached=cached)]

    def uncached(preset: Preset) -> CallCost:
        return PolicySource(preset, access).cost(cached=False)

    if checks.verify:
        # Each of these calls is like one that samples the policy.
        alike = uncached(
            with_its_model(probed.checked, {"agent.mode": "sampled", "agent.samples": 2})
        )
        tokens = int(checks.verify * alike.tokens.least / alike.calls.least)
        paid = costs[0]
        pace = paid.seconds.most / paid.calls.most if paid.calls.most else ASSUMED_CALL_SECONDS
        count, time = checks.verify, checks.verify * pace
        costs.append(CallCost(Span(count, count), Span(tokens, tokens), Span(time, time), []))
    if checks.audit:
        grid = {"run.temperatures": probed.target.preset.run.temperatures}
        mode = {"agent.mode": source.mode or "auto"}
        for changes in audit_changes(probed.checked):
            costs.append(uncached(with_its_model(probed.checked, grid | mode | changes)))
        notes.append("The audit's calls are counted as if none were cached, and may be a few more.")
    return replace(sum(costs, CallCost()), notes=[*notes, *costs[0].notes])


def probe_tables(found: Sequence[tuple[Probed, CallCost]]) -> RenderableType:
    """Return what the probe of each model will take."""
    parts = []
    for probed, cost in found:
        facts = {
            "Calls" if probed.source.functions else "Model calls": span_text(
                cost.calls, "{:,}".format
            )
        }
        if cost.tokens.most:
            facts["Tokens"] = "about " + span_text(cost.tokens, "{:,}".format)
            facts["Time"] = "about " + span_text(cost.seconds, duration)
        parts.append(cost_table(Text(printable(probed.target.name), "bold"), facts, cost.notes))
    return Group(*parts)


def probe_document(probed: Probed, cost: CallCost) -> dict[str, Any]:
    """Return what the probe of one model will take, as JSON data."""
    entry: dict[str, Any] = {"name": probed.target.name, "model": probed.source.name}
    for name in ("calls", "tokens", "seconds"):
        entry[name], entry[f"{name}_max"] = getattr(cost, name)
    return entry | {"notes": cost.notes}
