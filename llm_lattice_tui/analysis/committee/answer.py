"""What the figures of a committee say, in plain words."""

import math

from llm_lattice_tui.analysis.committee.gain import SAME, verdict_of
from llm_lattice_tui.analysis.committee.shares import Bounded
from llm_lattice_tui.analysis.committee.summary import Summary
from llm_lattice_tui.text import counted, percentage

# What discussion does, by the verdict, against a rival.
CLAIMS = {
    "better": "{subject} beats {rival}",
    "worse": "{subject} does worse than {rival}",
    "same": f"{{subject}} is as good as {{rival}}, to within {100 * SAME:.0f} points",
    "undecided": "these questions cannot tell whether {subject} beats {rival}",
}


def claim(gain: Bounded, subject: str, rival: str) -> str:
    """Return the start of a sentence that says what a gain over a rival shows."""
    text = CLAIMS[verdict_of(gain)].format(subject=subject, rival=rival)
    return text[0].upper() + text[1:]


def interval(estimate: Bounded) -> str:
    return f"{100 * estimate.low:.0f} to {_upper_end(estimate)}"


def _upper_end(estimate: Bounded) -> str:
    """Return the upper end of a share's interval, which is never rounded down to nothing."""
    return f"{100 * estimate.high:.1g}%" if 0 < estimate.high < 0.005 else f"{estimate.high:.0%}"


def answer_of(summary: Summary, rounds: int) -> list[str]:
    """Return whether discussion pays, and how far a committee's agreement can be trusted."""
    sentences = [*_accuracy(summary, rounds), _unanimity(summary, rounds)]
    return [each for each in [*sentences, _worth(summary), _yielding(summary)] if each]


def _accuracy(summary: Summary, rounds: int) -> list[str]:
    of, questions = summary.estimates, counted(summary.questions, "question")
    ours, greedy, vote = of["discussion"], of["greedy"], of["vote_same_cost"]
    gain, over_vote = of["gain_over_greedy"], of["gain_over_vote"]
    if not (ours and greedy and vote and gain and over_vote):
        return []
    call = "one call of the best member" if summary.members else "one call"
    sentences = [
        f"{claim(gain, 'discussion' if rounds else 'a vote', call)}: on {questions}, a committee "
        f"of {summary.size} is right {percentage(ours.value)} of the time, and one call "
        f"{percentage(greedy.value)}."
    ]
    if needed := summary.questions_needed:
        sentences[0] += f" About {needed:,} questions would settle it."
    if rounds:
        rival = "a plain vote of the same cost"
        opening = claim(over_vote, "discussion", rival)
        if needed and verdict_of(over_vote) == "undecided":
            opening = f"Nor can these tell whether it beats {rival}"
        sentences.append(f"{opening}, which is right {percentage(vote.value)} of the time.")
    return sentences


def _unanimity(summary: Summary, rounds: int) -> str:
    of = summary.estimates
    after, before, wrong = of["unanimous"], of["unanimous_before"], of["wrong_when_unanimous"]
    assert after
    assert before
    if not after.value:
        return "No committee ended unanimous."
    earlier = f" ({percentage(before.value)} before discussion)" if rounds else ""
    often = f"{percentage(after.value)} of the time{earlier}"
    if not wrong:
        return (
            f"A committee of {summary.size} ends unanimous {often}. The questions have no right "
            "answers, so nothing shows whether that can be trusted."
        )
    if not wrong.value:
        return (
            f"The committee ends unanimous {often}, and was then never wrong. On more such "
            f"questions it could be, up to {_upper_end(wrong)} of the time."
        )
    return (
        f"The committee ends unanimous {often}, and is then wrong {percentage(wrong.value)} of the "
        f"time ({interval(wrong)})."
    )


def _worth(summary: Summary) -> str:
    rho, size = summary.estimates["error_correlation"], summary.estimates["effective_size"]
    if not (rho and size):
        return ""
    agents = f"Its {summary.size} agents"
    if rho.low > 0:
        return (
            f"{agents} tend to fail on the same questions, so they are worth {size.value:.1f} "
            f"independent ones ({size.low:.1f} to {size.high:.1f})."
        )
    return f"{agents} are worth at least {min(size.low, summary.size):.1f} independent ones."


def _yielding(summary: Summary) -> str:
    gives_in, corrected = summary.estimates["gives_in"], summary.estimates["is_corrected"]
    if not gives_in:
        return ""
    reverse = f"; one who is wrong is put right {percentage(corrected.value)}" if corrected else ""
    return (
        f"An agent who is right gives in {percentage(gives_in.value)} of the time when all its "
        f"peers disagree{reverse}."
    )


def influence_of(summary: Summary) -> str:
    """Return J̃ and inertia, each with what it does to an agent's odds."""
    coupling, inertia = summary.estimates["J"], summary.estimates["inertia"]
    if not (coupling and inertia):
        return "The answers do not determine the coupling J̃: they are too few, or never vary."
    return (
        f"Each peer who gives an answer multiplies its odds by {_factor(coupling)} (the coupling "
        f"J̃ = {coupling}), and having given it oneself by {_factor(inertia)} (inertia {inertia})."
    )


def _factor(strength: Bounded) -> str:
    factor = math.exp(2 * strength.value)
    return f"{factor:,.0f}" if factor >= 10 else f"{factor:.2g}" if factor < 1 else f"{factor:.1f}"
