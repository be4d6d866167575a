"""What a committee or a panel shows, in plain words."""

import math
from collections.abc import Mapping

from llm_lattice_tui.base.text import counted, listed, percentage, quoted
from llm_lattice_tui.kinds.committee.scoring.controls import Constant
from llm_lattice_tui.kinds.committee.scoring.independence import Independence
from llm_lattice_tui.kinds.committee.scoring.judges import describe_judges
from llm_lattice_tui.kinds.committee.scoring.liars import describe_liars
from llm_lattice_tui.kinds.committee.scoring.ranges import interval, upper_end
from llm_lattice_tui.kinds.committee.scoring.summary import MOST_SILENCED, Summary
from llm_lattice_tui.stats.shares import SAME, WORTHWHILE, Bounded, difference, verdict_of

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


def answer_of(summary: Summary, rounds: int) -> list[str]:
    """Return whether discussion pays, and how far a committee's agreement can be trusted."""
    sentences = [
        describe_constant(summary),
        describe_liars(summary.liars, summary.size, summary.estimates["discussion"], rounds),
        _against_one_call(summary, rounds),
        describe_judges(summary.judges),
        _against_a_vote(summary, rounds),
        _classes(summary),
        _shared_mistakes(summary),
        _unanimity(summary, rounds),
        _yielding(summary),
    ]
    return [each for each in sentences if each]


def describe_constant(summary: Summary) -> str:
    """Return a sentence if the committee does not clearly beat the constant answer, or else ""."""
    if not (summary.controls and (accuracy := summary.estimates["discussion"])):
        return ""
    subject = f"a committee of {summary.size}"
    return against_constant(summary.controls.constant, subject, accuracy)


def _against_one_call(summary: Summary, rounds: int) -> str:
    of = summary.estimates
    ours, greedy, gain = of["discussion"], of["greedy"], of["gain_over_greedy"]
    if not (ours and greedy and gain):
        return ""
    if summary.size == 1:
        return (
            f"On {counted(summary.questions, 'question')}, one call is right "
            f"{percentage(ours.value)} of the time ({interval(ours)})."
        )
    subject = "discussion" if rounds else "a vote"
    if rounds and verdict_of(gain) == "better" and not _peers_help(summary):
        subject = "the committee"  # by its votes or its second tries, for all that these show
    call = "one call of the best member" if summary.members else "one call"
    sentence = (
        f"{claim(gain, subject, call)}: on {counted(summary.questions, 'question')}, a "
        f"committee of {summary.size} is right {percentage(ours.value)} of the time, and one call "
        f"{percentage(greedy.value)}."
    )
    assert summary.controls
    # More questions are no use to a committee that does not read them.
    if summary.questions_needed and summary.controls.constant.standing != "no-better":
        sentence += " " + advice_on_questions(summary.questions_needed, summary.questions)
    return sentence.rstrip()


def _peers_help(summary: Summary) -> bool:
    """Return whether discussion clearly beats the same rounds without peers."""
    gain = difference(summary.scores("discussion"), summary.scores("reflection"))
    return bool(gain and verdict_of(gain) == "better")


def _against_a_vote(summary: Summary, rounds: int) -> str:
    vote, gain = summary.estimates["vote_same_cost"], summary.estimates["gain_over_vote"]
    if not (rounds and vote and gain):
        return ""
    rival = "a plain vote of the same cost"
    subject = "discussion"
    if verdict_of(gain) == "better" and not _peers_help(summary):
        subject = "answering again"
    opening = claim(gain, subject, rival)
    if summary.verdict == verdict_of(gain) == "undecided":
        opening = f"Nor can these tell whether it beats {rival}"
    return f"{opening}, which is right {percentage(vote.value)} of the time."


def _classes(summary: Summary) -> str:
    """Return which classes are missed, and on which right answers the unusable replies fall."""
    if not (controls := summary.controls):
        return ""
    sentences = [missed_classes(controls.recall, "the committee")]
    if controls.clusters:
        shares = [
            f"{percentage(each.unusable)} where {quoted(each.answer, 30)} is right"
            for each in controls.clusters[:MOST_NAMED]
        ]
        elsewhere = percentage(controls.clusters[0].elsewhere)
        rest = f", against {elsewhere} elsewhere" if len(shares) == 1 else ""
        sentences.append(f"Unusable replies cluster: they are {listed(shares)}{rest}.")
    return " ".join(filter(None, sentences))


def _shared_mistakes(summary: Summary) -> str:
    independence = summary.controls and summary.controls.independence
    vote, single = summary.estimates["vote"], summary.estimates["single"]
    # Agents who are always right make no mistakes to share.
    if summary.size == 1 or not (independence and vote and single) or single.value > 0.995:
        return ""
    return price_of_shared_mistakes(independence, summary.size, vote)


def _unanimity(summary: Summary, rounds: int) -> str:
    of = summary.estimates
    after, before, wrong = of["unanimous"], of["unanimous_before"], of["wrong_when_unanimous"]
    assert after
    assert before
    if summary.size == 1:
        return ""
    if not after.value:
        return f"No committee of {summary.size} ended unanimous."
    earlier = f" ({percentage(before.value)} before discussion)" if rounds else ""
    often = f"{percentage(after.value)} of the time{earlier}"
    if not wrong:
        return (
            f"A committee of {summary.size} ends unanimous {often}. The questions have no right "
            "answers, so nothing shows whether that can be trusted."
        )
    if wrong.value < 1e-9:
        return (
            f"The committee ends unanimous {often}, and was then never wrong. On more such "
            f"questions it could be, up to {upper_end(wrong)} of the time."
        )
    return (
        f"The committee ends unanimous {often}, and is then wrong {percentage(wrong.value)} of the "
        f"time ({interval(wrong)})."
    )


def _yielding(summary: Summary) -> str:
    of = summary.estimates
    gives_in, alone, corrected = of["gives_in"], of["changes_alone"], of["is_corrected"]
    if summary.silenced > MOST_SILENCED:
        return (
            "Whether agents give in is not known: asked again with peers and without, "
            f"{percentage(summary.silenced)} of them give an unusable reply."
        )
    if not gives_in:
        return ""
    control = " (version 0.2 did not store how often it changes its mind with no peers)"
    if alone:
        control = f", and changes its mind {percentage(alone.value)} of the time with no peers"
    reverse = f"; one who is wrong is put right {percentage(corrected.value)}" if corrected else ""
    return (
        f"An agent who is right gives in {percentage(gives_in.value)} of the time when all its "
        f"peers disagree{control}{reverse}."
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
    if factor < 1:
        return f"{factor:.2g}"
    return f"{factor:,.0f}" if factor >= 10 else f"{factor:.1f}"
