"""The report on vote logs."""

from functools import partial

import numpy as np

from llm_lattice_tui.base.text import counted, listed, quoted, shortened
from llm_lattice_tui.kinds.committee.fits import FittedVotes
from llm_lattice_tui.kinds.committee.listings import points
from llm_lattice_tui.kinds.committee.scoring.answer import (
    advice_on_questions,
    against_constant,
    claim,
    missed_classes,
    price_of_shared_mistakes,
)
from llm_lattice_tui.kinds.committee.scoring.panel import Panel
from llm_lattice_tui.report.document import NONE, Chapter, Listing
from llm_lattice_tui.report.plot import Axis, Curve, Gallery, Plot, floats, split
from llm_lattice_tui.stats.shares import Bounded, verdict_of

# With more agents than this, the axis gives their ranks and not their names.
NAMED_AGENTS = 12

PANEL_PLOTS = Gallery[Panel]()
RANGES = "In brackets: the 95% interval, for other questions of the same kind."
PICKED = (
    "The best agent is picked on some questions and scored on the rest, so that luck does not "
    "flatter it. Among near equals, that can put it below every agent in the table."
)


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
    y = Axis("accuracy", marks={"their vote": panel.last.vote.value})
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


METHOD = [
    "The vote is the commonest answer, and a tie counts as its share of a win.",
    "A vote log gives no coupling J̃: hard questions mislead agents alike, which would pass for "
    "following each other.",
]


def chapter_of_votes(fit: FittedVotes) -> Chapter:
    panel = fit.panel
    about = ["vote log", counted(panel.questions, "question"), counted(len(panel.agents), "agent")]
    subject, tables = "the vote", [_agents(panel)]
    if discussed := len(panel.rounds) > 1:
        subject = "the last round's vote"
        about.append(counted(len(panel.rounds), "round"))
        tables.insert(0, _rounds(panel))
    if panel.recall:
        tables.append(_classes(panel))
    answer = [
        against_constant(panel.constant, subject, panel.last.vote),
        _vote(panel, subject),
        _discussion(panel) if discussed else "",
        _shared_mistakes(panel),
        _agreement(panel),
    ]
    more_questions = advice_on_questions(panel.questions_needed or 0, panel.questions)
    advice = _said(more_questions, _subset(panel))
    # A full report shows the summary whole, so it is not among the listings again.
    return Chapter(
        fit.name,
        " · ".join(about),
        fit.caveats,
        _said(*answer),
        tables[1:],
        plots=partial(PANEL_PLOTS.draw, panel),
        summary=tables[0],
        notes=_said(missed_classes(panel.recall, subject), *advice[:1]),
        details=_said(*advice[1:], _correlation(panel), PICKED if _best(panel) else "", *METHOD),
    )


def _said(*sentences: str) -> list[str]:
    return [sentence for sentence in sentences if sentence]


def _vote(panel: Panel, subject: str) -> str:
    """Return whether the vote beats the best agent."""
    best, gain = panel.best_single, panel.gain_over_best_single
    if not (best and gain):
        return (
            f"These questions cannot tell whether {subject} beats the best agent alone: too few "
            f"were put to the same agents. It is right on {panel.last.vote.value:.1%} of them."
        )
    questions = "the questions"
    if panel.compared < panel.questions:
        questions = f"the {counted(panel.compared, 'question')} that they share"
    name = _best(panel)
    return (
        f"{claim(gain, subject, 'the best agent alone')}: it is right on "
        f"{best.value + gain.value:z.1%} of {questions}, and {name or 'the best agent'} on "
        f"{best.value:.1%}, a difference of {_points(gain)}."
    ) + ("" if name else f" {PICKED}")


def _best(panel: Panel) -> str:
    """Return the best agent's name if the figure is its own, as with a clear lead, or ""."""
    if not panel.best_single:
        return ""
    figure = f"{panel.best_single.value:.1%}"
    top = max(panel.agents, key=lambda each: each.accuracy.value)
    leading = [each for each in panel.agents if each.accuracy.value == top.accuracy.value]
    if len(leading) == 1 and f"{top.accuracy.value:.1%}" == figure:
        return _name(top.name)
    return ""


def _shared_mistakes(panel: Panel) -> str:
    if not panel.independence:
        return ""
    return price_of_shared_mistakes(panel.independence, panel.size, panel.last.vote)


def _discussion(panel: Panel) -> str:
    """Return whether the last round's vote beats the first's."""
    first, last = panel.rounds[0], panel.rounds[-1]
    assert last.gain_over_first
    claim = {
        "better": "Discussion helps",
        "worse": "Discussion does harm",
        "same": "Discussion makes little difference",
        "undecided": "These questions cannot tell whether discussion helps",
    }[verdict_of(last.gain_over_first)]
    return (
        f"{claim}: the vote is right on {first.vote.value:.1%} of the questions in the first round "
        f"and on {last.vote.value:.1%} in the last, "
        f"a difference of {_points(last.gain_over_first)}."
    )


def _agreement(panel: Panel) -> str:
    """Return how far a unanimous answer can be trusted, in the last round."""
    last = panel.last
    when = " in the last round" if len(panel.rounds) > 1 else ""
    everyone = "Both agents" if len(panel.agents) == 2 else f"All {len(panel.agents)} agents"
    if panel.put_to_all < panel.questions:
        everyone = "The agents who were asked"
    if panel.abstains:
        everyone = "The agents who do not abstain, two at least,"
    if not (last.unanimous and last.wrong_when_unanimous):
        return f"There is no question on which {everyone.lower()} agree{when}."
    return (
        f"{everyone} agree{when} on {last.unanimous.value:.1%} of the questions, and are then "
        f"wrong {last.wrong_when_unanimous.value:.1%} of the time "
        f"{_range(last.wrong_when_unanimous)}."
    )


def _correlation(panel: Panel) -> str:
    """Return how alike the agents' errors are."""
    rho, size = panel.correlation.error_correlation, panel.correlation.effective_size
    if not (rho and size):
        return ""
    when = " in the last round" if len(panel.rounds) > 1 else ""
    if rho.low > 0:
        finding = "The agents tend to fail on the same questions"
    elif rho.high < 0:
        finding = "The agents tend to fail on different questions"
    else:
        finding = "Nothing shows that the agents fail on the same questions"
    return (
        f"{finding}{when}: the error correlation is {rho.value:z.2f}, where 0 is independent and "
        f"1 is identical. Kish's effective size is {size.value:.2f} of {len(panel.agents)}, which "
        "describes their mean score and not their vote."
    )


def _subset(panel: Panel) -> str:
    """Return which agents to keep."""
    if not (subset := panel.best_subset):
        return ""
    names = listed(map(_name, subset.agents))
    where = f"{panel.put_to_all - subset.questions:,} of the questions"
    if len(panel.rounds) > 1:
        where += " in the first round"
    scored = f"On the other {subset.questions:,}, it is right on {_share(subset.accuracy)}"
    if len(subset.agents) == 1:
        return f"On {where}, no subset's vote did better than {names} alone. {scored}."
    return (
        f"The subset that voted best on {where} is {shortened(names, 200)}. {scored}, "
        f"a difference of {_points(subset.gain_over_best_single)} from the best agent alone."
    )


def _agents(panel: Panel) -> Listing:
    rows = [
        {
            "agent": shortened(each.name, 50),
            "right": _share(each.accuracy),
            "asked": f"{each.questions:,}",
            "no vote": f"{each.silent:,}" if each.silent else NONE,
        }
        for each in sorted(panel.agents, key=lambda each: (-each.accuracy.value, each.name))
    ]
    constant = f"always {quoted(panel.constant.answer, 30)}"
    rows.append(
        {"agent": constant, "right": _share(panel.constant.accuracy), "asked": "", "no vote": ""}
    )
    title = "Each agent in the first round" if len(panel.rounds) > 1 else "Each agent alone"
    return Listing.of(title, rows, RANGES)


def _classes(panel: Panel) -> Listing:
    rows = [
        {"right answer": shortened(name, 50), "the vote finds": _share(found)}
        for name, found in panel.recall.items()
    ]
    return Listing.of("Recall by class", rows, RANGES)


def _rounds(panel: Panel) -> Listing:
    rows = [
        {
            "round": str(each.number),
            "an agent is right": f"{each.single.value:.1%}",
            "the vote is right": _share(each.vote),
            "unanimous": f"{each.unanimous.value:.1%}" if each.unanimous else NONE,
            "then wrong": _share(each.wrong_when_unanimous),
        }
        for each in panel.rounds
    ]
    return Listing.of("Round by round", rows, RANGES)


def _name(name: str) -> str:
    """Return an agent's name for a sentence, in which a bare number would not read as one."""
    return f"agent {name}" if len(name) < 3 or name.isdecimal() else shortened(name, 40)


def _share(share: Bounded | None) -> str:
    return f"{share.value:.1%} {_range(share)}" if share else NONE


def _range(share: Bounded) -> str:
    return f"({100 * share.low:.1f} to {share.high:.1%})"


def _points(gain: Bounded) -> str:
    return points(gain, " points")
