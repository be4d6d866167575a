"""Trying a member on a few questions, to see whether log-probabilities will serve."""

from collections.abc import Sequence

import numpy as np

from llm_lattice_tui.agents.committee.prompts import Ballot
from llm_lattice_tui.agents.committee.respondent import Respondent, tempered
from llm_lattice_tui.agents.logprobs import CHECK_SAMPLES, NoLogprobs
from llm_lattice_tui.agents.members.live_check import against_rest, require_agreement
from llm_lattice_tui.agents.usable import USABLE_SHARE, advice_on
from llm_lattice_tui.errors import UnusableReplies
from llm_lattice_tui.preset.agent import AgentSettings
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


def try_logprobs(
    member: Respondent, trials: Sequence[Trial], check: bool, progress: Progress
) -> str:
    """Return why log-probabilities serve, after a `check` against live replies, or raise."""
    progress.begin("Trying the model", len(trials) * (1 + CHECK_SAMPLES if check else 1))
    _require_deciding_token(member, trials, progress)
    if not check:
        return ""
    replies = _check_against_live(member, trials, progress)
    return f"one token decides the reply, and {replies} live replies agree"


def _require_deciding_token(
    member: Respondent, trials: Sequence[Trial], progress: Progress
) -> None:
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


def _check_against_live(member: Respondent, trials: Sequence[Trial], progress: Progress) -> int:
    """Raise NoLogprobs unless live replies fit the log-probabilities, and return their number.

    Each reply counts for or against the likeliest choice of its prompt.
    """
    odds, tallies = [], []
    for ballot, prompt in trials:
        if (decision := member.decision(ballot, prompt)) is None:
            continue
        chances = tempered(decision, ballot, CHECK_TEMPERATURE)
        replies = [
            member.live_reply(ballot, prompt, CHECK_TEMPERATURE, ("check", number))
            for number in range(CHECK_SAMPLES)
        ]
        said = [len(ballot.order) if (c := ballot.read(r)) is None else c for r in replies]
        likeliest = int(chances[:-1].argmax())
        odds.append(against_rest(chances, likeliest))
        tallies.append(against_rest(np.bincount(said, minlength=len(chances)), likeliest))
        progress.advance(CHECK_SAMPLES)
    strict = trials[0][0].prompt.on_invalid != "retry"
    require_agreement([(np.array(odds), np.array(tallies), CHECK_TEMPERATURE)], strict=strict)
    return len(odds) * CHECK_SAMPLES


def require_answers(member: Respondent, ballots: Sequence[Ballot], agent: AgentSettings) -> None:
    """Refuse a member whose likeliest replies mostly give no choice."""
    replies = [member.live_reply(ballot, ballot.alone(), 0.0, None) for ballot in ballots]
    unusable = [r for r, ballot in zip(replies, ballots, strict=True) if ballot.read(r) is None]
    if len(replies) - len(unusable) < USABLE_SHARE * len(replies):
        raise UnusableReplies(
            f"{printable(agent.model or '')} will not answer with a letter: {len(unusable)} of its "
            f"first {len(replies)} replies give no choice. It says {quoted(unusable[0].text)}. "
            + advice_on(unusable, agent.max_tokens).replace("prompt.template", "prompt.alone")
        )
