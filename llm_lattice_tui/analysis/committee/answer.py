"""What the figures of a committee say, in plain words."""

import math

from llm_lattice_tui.analysis.committee import wording
from llm_lattice_tui.analysis.committee.gain import verdict_of
from llm_lattice_tui.analysis.committee.shares import Bounded, difference
from llm_lattice_tui.analysis.committee.summary import MOST_SILENCED, Summary
from llm_lattice_tui.text import counted, listed, percentage, quoted


def answer_of(summary: Summary, rounds: int) -> list[str]:
    """Return whether discussion pays, and how far a committee's agreement can be trusted."""
    sentences = [
        against_constant(summary),
        _against_one_call(summary, rounds),
        _against_a_vote(summary, rounds),
        _classes(summary),
        _shared_mistakes(summary),
        _unanimity(summary, rounds),
        _yielding(summary),
    ]
    return [each for each in sentences if each]


def against_constant(summary: Summary) -> str:
    """Return a sentence if the committee does not clearly beat the constant answer, or else ""."""
    if not (summary.controls and (accuracy := summary.estimates["discussion"])):
        return ""
    subject = f"a committee of {summary.size}"
    return wording.against_constant(summary.controls.constant, subject, accuracy)


def _against_one_call(summary: Summary, rounds: int) -> str:
    of = summary.estimates
    ours, greedy, gain = of["discussion"], of["greedy"], of["gain_over_greedy"]
    if not (ours and greedy and gain):
        return ""
    subject = "discussion" if rounds else "a vote"
    if rounds and verdict_of(gain) == "better" and not _peers_help(summary):
        subject = "the committee"  # by its votes or its second tries, for all that these show
    call = "one call of the best member" if summary.members else "one call"
    sentence = (
        f"{wording.claim(gain, subject, call)}: on {counted(summary.questions, 'question')}, a "
        f"committee of {summary.size} is right {percentage(ours.value)} of the time, and one call "
        f"{percentage(greedy.value)}."
    )
    assert summary.controls
    # More questions are no use to a committee that does not read them.
    if summary.questions_needed and summary.controls.constant.standing != "no-better":
        sentence += " " + wording.advice_on_questions(summary.questions_needed, summary.questions)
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
    opening = wording.claim(gain, subject, rival)
    if summary.verdict == verdict_of(gain) == "undecided":
        opening = f"Nor can these tell whether it beats {rival}"
    return f"{opening}, which is right {percentage(vote.value)} of the time."


def _classes(summary: Summary) -> str:
    """Return which classes are missed, and on which right answers the unusable replies fall."""
    if not (controls := summary.controls):
        return ""
    sentences = [wording.missed_classes(controls.recall, "the committee")]
    if controls.clusters:
        shares = [
            f"{percentage(each.unusable)} where {quoted(each.answer, 30)} is right"
            for each in controls.clusters[: wording.MOST_NAMED]
        ]
        elsewhere = percentage(controls.clusters[0].elsewhere)
        rest = f", against {elsewhere} elsewhere" if len(shares) == 1 else ""
        sentences.append(f"Unusable replies cluster: they are {listed(shares)}{rest}.")
    return " ".join(filter(None, sentences))


def _shared_mistakes(summary: Summary) -> str:
    independence = summary.controls and summary.controls.independence
    vote, single = summary.estimates["vote"], summary.estimates["single"]
    # Agents who are always right make no mistakes to share.
    if not (independence and vote and single) or single.value > 0.995:
        return ""
    return wording.price_of_shared_mistakes(independence, summary.size, vote)


def _unanimity(summary: Summary, rounds: int) -> str:
    of = summary.estimates
    after, before, wrong = of["unanimous"], of["unanimous_before"], of["wrong_when_unanimous"]
    assert after
    assert before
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
            f"questions it could be, up to {wording.upper_end(wrong)} of the time."
        )
    return (
        f"The committee ends unanimous {often}, and is then wrong {percentage(wrong.value)} of the "
        f"time ({wording.interval(wrong)})."
    )


def _yielding(summary: Summary) -> str:
    of = summary.estimates
    gives_in, alone, corrected = of["gives_in"], of["changes_alone"], of["is_corrected"]
    if summary.silenced > MOST_SILENCED:
        return (
            f"Whether agents give in is not known: asked again, {percentage(summary.silenced)} "
            "of them reply with no choice."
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
    return f"{factor:,.0f}" if factor >= 10 else f"{factor:.2g}" if factor < 1 else f"{factor:.1f}"
