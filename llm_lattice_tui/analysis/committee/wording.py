"""The sentences that reports on committees and on vote logs share."""

from collections.abc import Mapping

from llm_lattice_tui.analysis.committee.constant import Constant
from llm_lattice_tui.analysis.committee.gain import SAME, WORTHWHILE, verdict_of
from llm_lattice_tui.analysis.committee.independence import Independence
from llm_lattice_tui.analysis.committee.shares import Bounded
from llm_lattice_tui.text import listed, percentage, quoted

# What a gain over a rival shows, by its verdict.
CLAIMS = {
    "better": "{subject} beats {rival}",
    "worse": "{subject} does worse than {rival}",
    "same": f"{{subject}} is as good as {{rival}}, to within {100 * SAME:.0f} points",
    "undecided": "these questions cannot tell whether {subject} beats {rival}",
}
# A class is named as missed if it is found less often than this.
MISSED = 0.5
MOST_NAMED = 3


def capitalised(sentence: str) -> str:
    return sentence[:1].upper() + sentence[1:]


def claim(gain: Bounded, subject: str, rival: str) -> str:
    """Return the start of a sentence that says what a gain over a rival shows."""
    return capitalised(CLAIMS[verdict_of(gain)].format(subject=subject, rival=rival))


def interval(estimate: Bounded) -> str:
    return f"{min(99, 100 * estimate.low):.0f} to {upper_end(estimate)}"


def upper_end(estimate: Bounded) -> str:
    """Return the upper end of a share's interval, which is never rounded down to nothing."""
    return f"{100 * estimate.high:.1g}%" if 0 < estimate.high < 0.005 else f"{estimate.high:.0%}"


def against_constant(constant: Constant, subject: str, accuracy: Bounded) -> str:
    """Return a sentence if the subject does not clearly beat the constant answer, or else ""."""
    rival = f"always answering {quoted(constant.answer, 30)}"
    figures = (
        f"it is right {percentage(accuracy.value)} of the time, and that "
        f"{percentage(constant.accuracy.value)}"
    )
    if constant.standing == "no-better":
        return capitalised(f"{subject} does no better than {rival}: {figures}.")
    if constant.standing == "unclear":
        return f"These questions cannot tell whether {subject} beats {rival}: {figures}."
    return ""


def missed_classes(recall: Mapping[str, Bounded], subject: str) -> str:
    """Return a sentence on the classes that are mostly missed, or "" if there is none."""
    missed = [name for name, found in recall.items() if found.value < MISSED]
    if not missed:
        return ""
    missed.sort(key=lambda name: recall[name].value)
    shares = [f"{percentage(recall[n].value)} of {quoted(n, 30)}" for n in missed[:MOST_NAMED]]
    more = len(missed) - MOST_NAMED
    rest = f", and under half of {more} more" if more > 0 else ""
    return f"Some answers are mostly missed: {subject} finds {listed(shares)}{rest}."


def price_of_shared_mistakes(found: Independence, agents: int, vote: Bounded) -> str:
    """Return what the vote loses because its agents' mistakes are alike."""
    figures = (
        f"a vote of {agents} is right {percentage(vote.value)} of the time, and would be "
        f"{percentage(found.vote.value)} if they erred independently"
    )
    points = round(100 * found.vote.value) - round(100 * vote.value)
    if found.price.low > 0 and points > 1:
        return f"The agents share their mistakes, which costs {points} points: {figures}."
    if found.price.low <= 0 and found.price.high > SAME:
        return f"These questions cannot tell whether shared mistakes cost anything: {figures}."
    return capitalised(f"{figures}.")


def advice_on_questions(needed: int, questions: int) -> str:
    """Return how many questions to label for an undecided comparison, or "" if it has enough."""
    if needed <= questions:
        return ""
    return (
        f"About {needed:,} questions would show a difference of {100 * WORTHWHILE:.0f} points, "
        "four times in five."
    )
