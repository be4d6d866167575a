"""Trying a member on a few questions, to see whether log-probabilities will serve."""

from collections.abc import Sequence

import numpy as np

from llm_lattice_tui.agents.committee.prompts import Ballot
from llm_lattice_tui.agents.committee.respondent import Respondent, tempered
from llm_lattice_tui.agents.logprobs import CHECK_LEVEL, CHECK_SAMPLES, NoLogprobs
from llm_lattice_tui.agents.recording import logit_jitter
from llm_lattice_tui.agents.usable import USABLE_SHARE, advice_on
from llm_lattice_tui.analysis.logprob_check import agreement
from llm_lattice_tui.errors import UnusableReplies
from llm_lattice_tui.physics.policy import Policy, log_odds
from llm_lattice_tui.progress import Progress
from llm_lattice_tui.text import printable, quoted

TRIAL_QUESTIONS = 8
# A fixed temperature, so that a study at another one reuses the check.
CHECK_TEMPERATURE = 1.0
# The share of prompts that may need live calls although the member is read by log-probabilities.
UNDECIDED_SHARE = 0.25

Trial = tuple[Ballot, str]


def trials_of(ballots: Sequence[Ballot], peers: int) -> list[Trial]:
    """Return two prompts for each question: alone, and against peers who all disagree."""
    return [
        (ballot, prompt)
        for ballot in ballots
        for prompt in (ballot.alone(), ballot.discuss(0, [ballot.letter(1)] * peers))
    ]


def require_deciding_token(member: Respondent, trials: Sequence[Trial], progress: Progress) -> None:
    """Raise NoLogprobs unless one token decides most of the member's greedy replies."""
    undecided = 0
    for ballot, prompt in trials:
        reply = member.greedy_reply(ballot, prompt)
        if not reply.places and reply.text:
            raise NoLogprobs("the server returns no log-probabilities for this model")
        if member.decision(ballot, prompt) is None:
            undecided += 1
        if undecided > UNDECIDED_SHARE * len(trials):
            raise NoLogprobs(f"no one token decides replies such as {quoted(reply.text)}")
        progress.advance()


def check_against_live(member: Respondent, trials: Sequence[Trial], progress: Progress) -> int:
    """Raise NoLogprobs unless live replies fit the log-probabilities, and return their number.

    Each reply counts for or against the likeliest choice of its prompt.
    """
    odds, tallies = [], []
    for ballot, prompt in trials:
        if (decision := member.decision(ballot, prompt)) is None:
            continue
        chances = tempered(decision, ballot, CHECK_TEMPERATURE)
        likeliest = int(chances[:-1].argmax())
        odds.append([chances[likeliest], chances[:-1].sum() - chances[likeliest], chances[-1]])
        replies = [
            member.live_reply(ballot, prompt, CHECK_TEMPERATURE, ("check", number))
            for number in range(CHECK_SAMPLES)
        ]
        said = [ballot.read(reply) for reply in replies]
        usable = len(said) - said.count(None)
        tallies.append([said.count(likeliest), usable - said.count(likeliest), said.count(None)])
        progress.advance(CHECK_SAMPLES)
    likely, other, unusable = np.array(odds).clip(0).T
    policy = Policy(log_odds(likely, other), unusable, jitter=logit_jitter(CHECK_TEMPERATURE))
    strict = trials[0][0].prompt.on_invalid != "retry"
    if (p_value := agreement(policy, np.array(tallies), strict=strict)) < CHECK_LEVEL:
        raise NoLogprobs(f"live replies disagree with the log-probabilities (p = {p_value:.1g})")
    return len(odds) * CHECK_SAMPLES


def require_answers(
    member: Respondent, ballots: Sequence[Ballot], model: str, max_tokens: int
) -> None:
    """Refuse a member whose likeliest replies mostly give no choice."""
    replies = [member.live_reply(ballot, ballot.alone(), 0.0, None) for ballot in ballots]
    unusable = [r for r, ballot in zip(replies, ballots, strict=True) if ballot.read(r) is None]
    if len(replies) - len(unusable) < USABLE_SHARE * len(replies):
        raise UnusableReplies(
            f"{printable(model)} will not answer with a letter: {len(unusable)} of its first "
            f"{len(replies)} replies give no choice. It says {quoted(unusable[0].text)}. "
            + advice_on(unusable, max_tokens).replace("prompt.template", "prompt.alone")
        )
