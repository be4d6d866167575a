"""The report on vote logs."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from llm_lattice_tui.analysis.committee.gain import SAME, verdict_of
from llm_lattice_tui.analysis.committee.panel import Panel
from llm_lattice_tui.analysis.committee.shares import Bounded
from llm_lattice_tui.fitting.committee.fit import FittedVotes
from llm_lattice_tui.report.committee.listings import points
from llm_lattice_tui.report.committee.panel_plots import PLOTS
from llm_lattice_tui.report.document import Chapter, Document
from llm_lattice_tui.report.listings import NONE, Listing
from llm_lattice_tui.text import counted, listed, shortened

RANGES = "In brackets: the 95% interval, for other questions of the same kind."
METHOD = [
    "The vote is the commonest answer, and a tie counts as its share of a win.",
    "The best agent is picked on the same questions that score it, which flatters it among near "
    'equals. So the verdict "worse" needs an interval that is widened for the number of agents.',
    "A vote log gives no coupling J̃: hard questions mislead agents alike, which would pass for "
    "following each other.",
]


def document_of_votes(fits: Sequence[FittedVotes], pool: int, score_file: Path | None) -> Document:
    """Return a chapter for each vote log."""
    return Document([_chapter(each) for each in fits])


def _chapter(fit: FittedVotes) -> Chapter:
    panel = fit.panel
    about = ["vote log", counted(panel.questions, "question"), counted(len(panel.agents), "agent")]
    answer, tables = [_vote(panel), _agreement(panel)], [_agents(panel)]
    if len(panel.rounds) > 1:
        about.append(counted(len(panel.rounds), "round"))
        answer.insert(0, _discussion(panel))
        tables.insert(0, _rounds(panel))
    notes = [sentence for sentence in (_independence(panel), _subset(panel)) if sentence]
    # A full report shows the summary whole, so it is not among the listings again.
    return Chapter(
        fit.name,
        " · ".join(about),
        fit.caveats,
        answer,
        tables[1:],
        plots=partial(PLOTS.draw, panel),
        summary=tables[0],
        notes=notes,
        details=METHOD,
    )


def _vote(panel: Panel) -> str:
    """Return whether the vote beats the best agent."""
    gain = panel.gain_over_best_single
    vote = "the first round's vote" if len(panel.rounds) > 1 else "the vote"
    claim = {
        "better": f"{vote} beats the best agent alone",
        "worse": f"{vote} is worse than the best agent alone",
        "same": f"{vote} is as good as the best agent alone, to within {100 * SAME:.0f} points",
        "undecided": f"these questions cannot tell whether {vote} beats the best agent alone",
    }[panel.verdict]
    luck = ""
    if panel.verdict != "worse" and gain.high < 0:
        luck = f" The best of {len(panel.agents)} may lead by that much through luck."
    return (
        f"{claim[0].upper()}{claim[1:]}: it is right on {panel.first.vote.value:.1%} of the "
        f"questions, and {_name(panel.best.name)} on {panel.best.accuracy.value:.1%}, "
        f"a difference of {_points(gain)}.{luck}"
    )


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
    last = panel.rounds[-1] if panel.rounds else panel.first
    when = " in the last round" if len(panel.rounds) > 1 else ""
    everyone = "Both agents" if len(panel.agents) == 2 else f"All {len(panel.agents)} agents"
    if not last.wrong_when_unanimous:
        return f"There is no question on which {everyone.lower()} agree{when}."
    return (
        f"{everyone} agree{when} on {last.unanimous.value:.1%} of the questions, and are then "
        f"wrong {last.wrong_when_unanimous.value:.1%} of the time "
        f"{_range(last.wrong_when_unanimous)}."
    )


def _independence(panel: Panel) -> str:
    """Return how many independent agents the panel is worth."""
    rho, size = panel.correlation.error_correlation, panel.correlation.effective_size
    if not (rho and size):
        return ""
    count = len(panel.agents)
    when = " in the first round" if len(panel.rounds) > 1 else ""
    figure = f"(error correlation {rho.value:z.2f}, where 0 is independent and 1 is identical)"
    if rho.low > 0:
        return (
            f"The agents tend to fail on the same questions{when} {figure}, so these {count} are "
            f"worth {size.value:.2f} independent ones ({size.low:.2f} to {size.high:.2f})."
        )
    if rho.high < 0:
        return f"The agents tend to fail on different questions{when} {figure}, which helps a vote."
    return (
        f"Nothing shows that the agents fail on the same questions{when} {figure}: these {count} "
        f"are worth at least {size.low:.1f} independent ones."
    )


def _subset(panel: Panel) -> str:
    """Return which agents to keep."""
    if not (subset := panel.best_subset):
        return ""
    names = listed(map(_name, subset.agents))
    where = f"{panel.questions - subset.questions:,} of the questions"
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
            "no answer": f"{each.missing:,}" if each.missing else NONE,
        }
        for each in sorted(panel.agents, key=lambda each: (-each.accuracy.value, each.name))
    ]
    title = "Each agent in the first round" if len(panel.rounds) > 1 else "Each agent alone"
    return Listing.of(title, rows, RANGES)


def _rounds(panel: Panel) -> Listing:
    rows = [
        {
            "round": str(each.number),
            "an agent is right": f"{each.single.value:.1%}",
            "the vote is right": _share(each.vote),
            "unanimous": f"{each.unanimous.value:.1%}",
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
