"""Trying a member on a few questions, to see whether log-probabilities will serve."""

from collections.abc import Sequence

import numpy as np

from llm_lattice_tui.agents.committee.odds import belies_its_start, tempered, weight_of_other_words
from llm_lattice_tui.agents.committee.prompts import Ballot
from llm_lattice_tui.agents.committee.respondent import CHECK_TEMPERATURE, Respondent
from llm_lattice_tui.agents.logprobs import CHECK_SAMPLES, NoLogprobs
from llm_lattice_tui.agents.members.live_check import against_rest, require_agreement
from llm_lattice_tui.errors import UnusableReplies
from llm_lattice_tui.llm.server import Reply
from llm_lattice_tui.progress import Progress
from llm_lattice_tui.text import printable, quoted

TRIAL_QUESTIONS = 8
# The share of prompts that may have no deciding token although log-probabilities are read.
UNDECIDED_SHARE = 0.25
# With this weight on other words, odds could serve only at a much lower temperature.
FAR_FROM_LETTERS = 1 / 3
# One reply that belies its first letter may be a rare slip, so each prompt then gets this many
# live replies. The member is asked live if so many of them all do it.
CLOSER_CHECK, BELYING = 6, 3

Trial = tuple[Ballot, str]


def trials_of(ballots: Sequence[Ballot], peers: int, rounds: int) -> list[Trial]:
    """Return each question alone and, with rounds, against peers who disagree and on reflection."""
    trials = []
    for ballot in ballots:
        later = [ballot.discuss(0, [ballot.letter(1)] * peers), ballot.reflect(0)]
        trials += [(ballot, prompt) for prompt in (ballot.alone(), *(later if rounds else ()))]
    return trials


def try_logprobs(
    member: Respondent, trials: Sequence[Trial], check: bool, progress: Progress
) -> str:
    """Return why log-probabilities serve, after a `check` against live replies, or raise."""
    progress.begin("Trying the model", len(trials) * (1 + CHECK_SAMPLES if check else 1))
    decided = _decided(member, trials, progress)
    if not check:
        return ""
    decided = [each for each in decided if _is_mostly_letters(member, each)]
    if not decided:
        raise NoLogprobs("its odds leave much of their weight on other words than a letter")
    _check_against_live(member, decided, progress)
    if _belying(member, decided, CHECK_SAMPLES):
        if len(found := _belying(member, decided, CLOSER_CHECK)) >= BELYING:
            raise NoLogprobs(f"the first letter is not the answer in {quoted(found[0].text)}")
    return f"one token decides the reply, and {len(decided) * CHECK_SAMPLES} live replies agree"


def _decided(member: Respondent, trials: Sequence[Trial], progress: Progress) -> list[Trial]:
    """Return the trials whose greedy reply one token decides. Raise NoLogprobs unless most are."""
    decided, undecided = [], 0
    for ballot, prompt in trials:
        reply = member.reply(ballot, prompt, 0.0, None)
        if not reply.places and reply.text:
            raise NoLogprobs("the server returns no log-probabilities for this model")
        if member.decision(ballot, prompt):
            decided.append((ballot, prompt))
        elif (undecided := undecided + 1) > UNDECIDED_SHARE * len(trials):
            raise NoLogprobs(f"no one token decides replies such as {quoted(reply.text)}")
        progress.advance()
    return decided


def _is_mostly_letters(member: Respondent, trial: Trial) -> bool:
    """Return whether a trial is worth checking. The others are asked live in any case."""
    decision = member.decision(*trial)
    assert decision
    return weight_of_other_words(decision, trial[0], CHECK_TEMPERATURE) < FAR_FROM_LETTERS


def _check_against_live(member: Respondent, trials: Sequence[Trial], progress: Progress) -> None:
    """Raise NoLogprobs unless live replies fit the log-probabilities.

    Each reply counts for or against the likeliest choice of its prompt.
    """
    odds, tallies = [], []
    for ballot, prompt in trials:
        decision = member.decision(ballot, prompt)
        assert decision
        chances = tempered(decision, ballot, CHECK_TEMPERATURE)
        replies = [member.check_reply(ballot, prompt, number) for number in range(CHECK_SAMPLES)]
        choices = [member.read(ballot, reply) for reply in replies]
        said = [len(ballot.order) if choice is None else choice for choice in choices]
        likeliest = int(chances[:-1].argmax())
        odds.append(against_rest(chances, likeliest))
        tallies.append(against_rest(np.bincount(said, minlength=len(chances)), likeliest))
        progress.advance(CHECK_SAMPLES)
    # Other words need not be unusable, and where they have weight the prompt is asked live.
    require_agreement([(np.array(odds), np.array(tallies), CHECK_TEMPERATURE)], strict=False)


def _belying(member: Respondent, trials: Sequence[Trial], samples: int) -> list[Reply]:
    """Return the live replies whose first letter is not their answer."""
    return [
        reply
        for ballot, prompt in trials
        for number in range(samples)
        if belies_its_start(ballot, reply := member.check_reply(ballot, prompt, number))
    ]


def live_share(member: Respondent, trials: Sequence[Trial], temperature: float) -> float:
    """Return the share of the trials that need live calls at this temperature."""
    live = [member.takes_calls(ballot, [prompt], temperature) for ballot, prompt in trials]
    return sum(live) / len(live)


def require_answers(
    member: Respondent, ballots: Sequence[Ballot], model: str, temperature: float
) -> None:
    """Refuse a member if none of its replies at its lowest temperature gives a choice."""
    replies = [member.reply(ballot, ballot.alone(), temperature, None) for ballot in ballots]
    if all(member.read(*each) is None for each in zip(ballots, replies, strict=True)):
        raise UnusableReplies(
            f"{printable(model)} will not answer with a letter: none of its first "
            f"{len(replies)} replies gives a choice. It says {quoted(replies[0].text)}. Try a "
            "larger model, or a plainer prompt.alone"
        )
