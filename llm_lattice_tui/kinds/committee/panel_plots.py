"""The figures of a vote log."""

import numpy as np

from llm_lattice_tui.base.text import shortened
from llm_lattice_tui.kinds.committee.scoring.panel import Panel
from llm_lattice_tui.report.plot import Axis, Curve, Gallery, Plot, floats, split

# With more agents than this, the axis gives their ranks and not their names.
NAMED_AGENTS = 12

PANEL_PLOTS = Gallery[Panel]()


@PANEL_PLOTS.plot(
    "agents",
    "Agents and their vote",
    "The share of the questions that each agent gets right alone, best first, against their vote.",
)
def agents(panel: Panel) -> Plot:
    ranked = sorted(panel.agents, key=lambda each: (-each.accuracy.value, each.name))
    ranks = np.arange(1.0, len(ranked) + 1)
    curve = Curve(
        "an agent alone", ranks, *split([each.accuracy for each in ranked]), style="points"
    )
    x = Axis("agent, by rank", limits=(0.5, len(ranked) + 0.5))
    if len(ranked) <= NAMED_AGENTS:
        names = {float(rank): shortened(each.name, 20) for rank, each in enumerate(ranked, start=1)}
        x = Axis("agent", limits=x.limits, ticks=names)
    y = Axis("accuracy", marks={"their vote": panel.last.vote.value} if panel.has_vote else {})
    return Plot([curve], x, y, "Agents and their vote")


@PANEL_PLOTS.plot(
    "rounds",
    "Round by round",
    "How often the vote and an average agent are right, and how often all agree, in each round.",
)
def rounds(panel: Panel) -> Plot:
    shown = panel.rounds if len(panel.rounds) > 1 else []
    numbers = floats([each.number for each in shown])
    names = {"vote": "the vote is right", "single": "an agent is right", "unanimous": "unanimous"}
    curves = [
        Curve(label, numbers, *split([getattr(each, name) for each in shown]), style="path")
        for name, label in names.items()
    ]
    ticks = {number: f"{number:g}" for number in numbers.tolist()} if len(shown) <= 12 else {}
    y = Axis("share of the questions", limits=(0, 1.02))
    return Plot(curves, Axis("round", ticks=ticks), y, "Round by round")


@PANEL_PLOTS.plot(
    "margins",
    "By the margin of the vote",
    "How many decisions have at least a given share of the votes, and how often those are right.",
)
def margins(panel: Panel) -> Plot:
    shown = panel.by_margin if len(panel.by_margin) > 1 else []
    accepts = floats([each.accept for each in shown])
    curves = [
        Curve(label, accepts, *split([getattr(each, name) for each in shown]), style="path")
        for name, label in {"accuracy": "then right", "answered": "trusted"}.items()
    ]
    y = Axis("share of the decisions", limits=(0, 1.02))
    return Plot(curves, Axis("least share of the votes"), y, "By the margin of the vote")
