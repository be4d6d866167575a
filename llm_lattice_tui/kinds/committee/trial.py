"""The trial of a member: whether it answers, and whether its odds stand for its replies."""

from collections.abc import Sequence
from functools import partial

from llm_lattice_tui.agents.agent import NoOdds, View
from llm_lattice_tui.agents.deciding import Decision, label_weights
from llm_lattice_tui.agents.logprobs import compared, require_agreement, why_trusted
from llm_lattice_tui.agents.models import ModelAgent
from llm_lattice_tui.agents.situations import CHECK_SAMPLES
from llm_lattice_tui.base.progress import Progress
from llm_lattice_tui.base.text import printable, quoted
from llm_lattice_tui.base.threads import Threads, mapped
from llm_lattice_tui.errors import UnusableReplies
from llm_lattice_tui.kinds.committee.odds import (
    belies_its_start,
    decision_of,
    weight_of_other_words,
)
from llm_lattice_tui.kinds.committee.prompts import Ballot
from llm_lattice_tui.kinds.committee.respondent import (
    CHECK_TEMPERATURE,
    QUESTION_CHECKS,
    BlockedQuestion,
    Respondent,
)
from llm_lattice_tui.llm.server import Reply

TRIAL_QUESTIONS = 8
# The share of prompts that may have no deciding token although log-probabilities are read.
UNDECIDED_SHARE = 0.25
# With this weight on other words, odds could serve only at a much lower temperature.
FAR_FROM_LETTERS = 1 / 3
# One reply that belies its first letter may be a rare slip, so each prompt then gets this many
# live replies. The member is asked live if so many of them all do it.
CLOSER_CHECK, BELYING = 6, 3

# The checks of so many questions are made before any sitting. The member is asked live if they show
# that revisions in over this share of its replies would go unseen.
SURVEYED, MOST_UNSEEN = 60, 0.01
# What a reply must hold, by the form of the answer, in the two ways that a message names it.
WANTED = {
    None: ("a letter", "a choice"),
    "number": ("a number", "one"),
    "free": ("a short text", "one"),
}

Trial = tuple[Ballot, View]


def trials_of(ballots: Sequence[Ballot], peers: int, rounds: int) -> list[Trial]:
    """Return each question alone and, with rounds, against peers who disagree and on reflection."""
    trials = []
    for ballot in ballots:
        has_more = rounds and ballot.item.choices
        later = [ballot.discuss(0, [1] * peers), ballot.reflect(0)] if has_more else []
        trials += [(ballot, view) for view in (ballot.alone(), *later)]
    return trials


def try_logprobs(
    member: Respondent, agent: ModelAgent, trials: Sequence[Trial], progress: Progress
) -> str:
    """Return why log-probabilities serve, or raise NoOdds. `auto` checks them against replies."""
    is_checked = member.member.agent.mode == "auto"
    progress.begin("Trying the model", len(trials) * (1 + CHECK_SAMPLES if is_checked else 1))
    decided = _decided(member, agent, trials, progress)
    if not is_checked:
        return ""
    # The others are asked live in any case.
    decided = [
        (trial, decision)
        for trial, decision in decided
        if weight_of_other_words(decision, trial[0], CHECK_TEMPERATURE) < FAR_FROM_LETTERS
    ]
    if not decided:
        raise NoOdds("its odds leave much of their weight on other words than a letter")
    odds, answers, checked = [], [], [trial for trial, _ in decided]
    member.fetch_checks(checked, CHECK_SAMPLES)
    for (ballot, view), decision in decided:
        for number in range(CHECK_SAMPLES):
            odds.append(label_weights(decision, len(view.options), CHECK_TEMPERATURE))
            answer = member.check_answer(ballot, view, number)
            answers.append(answer._replace(option=None) if answer.reply.cut_off else answer)
            progress.advance()
    # Other words need not be unusable, and where they have weight the view is asked live.
    require_agreement(check := compared(odds, answers, CHECK_TEMPERATURE, strict=False))
    # Without rounds a question has one prompt in place of three, which then gets their replies.
    times = 1 if len(trials) > len({id(ballot) for ballot, _ in trials}) else 3
    if _belying(member, checked, times * CHECK_SAMPLES):
        if len(found := _belying(member, checked, times * CLOSER_CHECK)) >= BELYING:
            raise NoOdds(f"the first letter is not the answer in {quoted(found[0].text)}")
    return why_trusted([check])


def _decided(
    member: Respondent, agent: ModelAgent, trials: Sequence[Trial], progress: Progress
) -> list[tuple[Trial, Decision]]:
    """Return the trials whose greedy reply one token decides. Raise NoOdds unless most are."""
    decided, undecided, fetched = [], 0, 1
    for index, trial in enumerate(trials):
        if index == fetched:
            # So many will be asked whatever their replies are.
            fetched += 1 + int(UNDECIDED_SHARE * len(trials)) - undecided
            member.fetch((*each, 0.0, None) for each in trials[index:fetched])
        reply = member.answer(*trial, 0.0, None).reply
        agent.require_logprobs(reply)
        if decision := decision_of(trial[0], reply):
            decided.append((trial, decision))
        elif (undecided := undecided + 1) > UNDECIDED_SHARE * len(trials):
            raise NoOdds(f"no one token decides replies such as {quoted(reply.text)}")
        progress.advance()
    return decided


def _belying(member: Respondent, trials: Sequence[Trial], samples: int) -> list[Reply]:
    """Return the live replies whose first letter is not their answer."""
    member.fetch_checks(trials, samples)
    return [
        reply
        for ballot, view in trials
        for number in range(samples)
        if belies_its_start(ballot, reply := member.check_answer(ballot, view, number).reply)
    ]


def unseen_revision(
    member: Respondent,
    ballots: Sequence[Ballot],
    temperature: float,
    threads: Threads,
    progress: Progress,
) -> Reply | None:
    """Return a reply that revises its letter, if too many such would pass the questions' checks.

    For each question whose checks show one revision, about one revision is missed in as many
    replies to the questions that show none (Good and Turing's estimate).
    """

    def revisions(ballot: Ballot) -> list[Reply]:
        try:
            return member.revisions(ballot, temperature)
        except BlockedQuestion:
            return []  # its first sitting leaves it out
        finally:
            progress.advance()

    progress.begin("Trying the model", len(ballots))
    lone = [found[0] for found in mapped(revisions, ballots, threads, progress) if len(found) == 1]
    # A single one may be a rare slip.
    is_common = len(lone) > max(1, MOST_UNSEEN * QUESTION_CHECKS * len(ballots))
    return lone[0] if is_common else None


def live_share(member: Respondent, trials: Sequence[Trial], temperature: float) -> float:
    """Return the share of the trials that need live calls at this temperature."""
    member.run(
        {
            index: partial(member.takes_calls, ballot, [view], temperature)
            for index, (ballot, view) in enumerate(trials)
            if member.exact and member.member.agent.model
        }
    )
    live = [member.takes_calls(ballot, [view], temperature) for ballot, view in trials]
    return sum(live) / len(live)


def require_answers(member: Respondent, ballots: Sequence[Ballot], temperature: float) -> None:
    """Refuse a member if none of its replies at its lowest temperature gives an answer."""
    answers = []
    for ballot in ballots:
        answers.append(member.answer(ballot, ballot.alone(), temperature, None))
        if member.choice(ballot, answers[-1]) is not None:
            return
    wanted, given = WANTED[ballots[0].item.form]
    settings, advice = member.member.agent, "Try a larger model, or a plainer prompt.alone"
    if settings.function:
        advice = f"Let it return {wanted.replace('a ', 'one ', 1)} alone, or odds"
    raise UnusableReplies(
        f"{printable(settings.name)} will not answer with {wanted}: none of its first "
        f"{len(answers)} replies gives {given}. It says {quoted(answers[0].reply.text)}. {advice}"
    )
