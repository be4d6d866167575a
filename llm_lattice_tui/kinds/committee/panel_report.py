"""The report on vote logs."""

from functools import partial

from llm_lattice_tui.base.text import counted, listed, quoted, shortened
from llm_lattice_tui.kinds.committee.fits import FittedVotes
from llm_lattice_tui.kinds.committee.panel_plots import PANEL_PLOTS
from llm_lattice_tui.kinds.committee.scoring.answer import (
    advice_on_questions,
    against_constant,
    claim,
    missed_classes,
    price_of_shared_mistakes,
)
from llm_lattice_tui.kinds.committee.scoring.margins import margins_listing
from llm_lattice_tui.kinds.committee.scoring.panel import Panel
from llm_lattice_tui.kinds.committee.scoring.ranges import points, ranged_kappa
from llm_lattice_tui.report.document import NONE, Chapter, Listing
from llm_lattice_tui.stats.shares import Bounded, verdict_of

# With so few answers to choose among, as a judge has, much agreement is chance.
JUDGES_CHOICES = 3
# Stopping early is mentioned if it saves this share of the calls.
WORTH_SAVING = 0.05

RANGES = "In brackets: the 95% interval, for other questions of the same kind."
KAPPA = "Kappa is the agreement with the labels beyond chance: 0 is none, and 1 is perfect."
PICKED = (
    "The best agent is picked on some questions and scored on the rest, so that luck does not "
    "flatter it. Among near equals, that can put it below every agent in the table."
)
METHOD = [
    "The vote is the commonest answer, and a tie counts as its share of a win.",
    "A vote log gives no coupling J̃: hard questions mislead agents alike, which would pass for "
    "following each other.",
]


def chapter_of_votes(fit: FittedVotes) -> Chapter:
    panel = fit.panel
    about = ["vote log", counted(panel.questions, "question"), counted(len(panel.agents), "agent")]
    subject, tables = panel.subject, [_agents(panel)]
    if fit.replies:
        tables.append(_replies(fit))
    if not panel.has_vote:
        return Chapter(
            fit.name,
            " · ".join(about),
            fit.caveats,
            _said(_alone(panel), against_constant(panel.constant, subject, panel.last.vote)),
            tables[1:],
            plots=partial(PANEL_PLOTS.draw, panel),
            summary=tables[0],
            notes=_said(_reading(fit)),
        )
    if len(panel.by_margin) > 1:
        tables.insert(1, margins_listing(panel.by_margin))
    if discussed := len(panel.rounds) > 1:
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
    notes = [missed_classes(panel.recall, subject)]
    details = [_kappa(panel), _correlation(panel), PICKED if _best(panel) else ""]
    if _are_judges(panel):
        notes += [_beyond_chance(panel), _subset(panel), more_questions]
    elif more_questions:  # a short report has room for one piece of advice
        notes.append(more_questions)
        details.insert(0, _subset(panel))
    else:
        notes.append(_subset(panel))
    # A full report shows the summary whole, so it is not among the listings again.
    return Chapter(
        fit.name,
        " · ".join(about),
        fit.caveats,
        _said(*answer),
        tables[1:],
        plots=partial(PANEL_PLOTS.draw, panel),
        summary=tables[0],
        notes=_said(*notes, _early_stop(panel), _reading(fit)),
        details=_said(*details, *METHOD),
    )


def _said(*sentences: str) -> list[str]:
    return [sentence for sentence in sentences if sentence]


def _alone(panel: Panel) -> str:
    (agent,) = panel.agents
    return (
        f"One agent makes no vote: {_name(agent.name)} is right on {_share(agent.accuracy)} of "
        "the questions. A vote needs more: name the other agents' files too or, if each has a "
        "column, add --column agents=A,B,C."
    )


def _are_judges(panel: Panel) -> bool:
    return bool(panel.kappa) and (panel.choices or 0) <= JUDGES_CHOICES


def _beyond_chance(panel: Panel) -> str:
    """Return which judges agree with the labels beyond chance, and which do not."""
    kappas = {each.name: each.kappa for each in panel.agents if each.kappa}
    against = [name for name, own in kappas.items() if own.high < 0]
    unclear = [name for name, own in kappas.items() if own.low <= 0 <= own.high]
    clear = len(kappas) - len(against) - len(unclear)
    sentences = [f"Agreement with the labels is beyond chance for {clear} of {len(panel.agents)}."]
    for names, finding in ((against, "It is below chance"), (unclear, "It may be mere chance")):
        if names:
            sentences.append(f"{finding} for {shortened(listed(map(_name, names)), 200)}.")
    return " ".join(sentences)


def _kappa(panel: Panel) -> str:
    if not panel.kappa:
        return ""
    return f"Cohen's kappa of {panel.subject} is {ranged_kappa(panel.kappa)}, where 0 is chance."


def _early_stop(panel: Panel) -> str:
    stop = panel.early_stop
    if not stop or stop.calls > (1 - WORTH_SAVING) * stop.full_calls:
        return ""
    return (
        f"A vote that stops once its leader is clear takes {stop.calls:.1f} calls instead of "
        f"{stop.full_calls:.3g}, and is right on {stop.accuracy.value:.1%}."
    )


def _reading(fit: FittedVotes) -> str:
    """Return how the commonest whole reply was read."""
    if not (fit.replies and (first := fit.replies[0]).answer):
        return ""
    return f"Whole replies were read, such as {quoted(first.ending)} as {quoted(first.answer, 30)}."


def _replies(fit: FittedVotes) -> Listing:
    rows = [
        [quoted(each.ending), shortened(each.answer or "unusable", 30), f"{each.times:,}"]
        for each in fit.replies
    ]
    return Listing("How the commonest replies were read", ["reply", "read as", "times"], rows)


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
            "kappa": ranged_kappa(each.kappa) if each.kappa and _are_judges(panel) else NONE,
            "asked": f"{each.questions:,}",
            "no vote": f"{each.silent:,}" if each.silent else NONE,
        }
        for each in sorted(panel.agents, key=lambda each: (-each.accuracy.value, each.name))
    ]
    constant = f"always {quoted(panel.constant.answer, 30)}"
    rest = {"kappa": "0" if _are_judges(panel) else NONE, "asked": "", "no vote": ""}
    rows.append({"agent": constant, "right": _share(panel.constant.accuracy), **rest})
    title = "Each agent in the first round" if len(panel.rounds) > 1 else "Each agent alone"
    return Listing.of(title, rows, f"{RANGES}\n{KAPPA}" if _are_judges(panel) else RANGES)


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
