"""What a study of committees will take, worked out without a model call."""

import math
import statistics
from collections import Counter
from collections.abc import Sequence

from llm_lattice_tui.agents.calls import CallCost, Meter, Span, guess_tokens
from llm_lattice_tui.agents.situations import CHECK_SAMPLES
from llm_lattice_tui.agents.usable import tries
from llm_lattice_tui.kinds.committee.discussion import HEARD_BY_LIARS, SittingId, members_by_seat
from llm_lattice_tui.kinds.committee.prompts import Ballot
from llm_lattice_tui.kinds.committee.questions import Item
from llm_lattice_tui.kinds.committee.respondent import QUESTION_CHECKS, ROOM
from llm_lattice_tui.kinds.committee.settings import REASONS_TOKENS
from llm_lattice_tui.kinds.committee.source import CommitteeSource
from llm_lattice_tui.kinds.committee.trial import CLOSER_CHECK, TRIAL_QUESTIONS
from llm_lattice_tui.preset.member import Member

# Until a model has been tried, it is taken to give its likeliest answer so often, and otherwise
# one of two others; and this share of its prompts is taken to need live calls.
TYPICAL_SURENESS, TYPICAL_LIVE_SHARE = 0.8, 0.1
# The prompts of a question that test an agent's resistance.
RESISTANCE = 2


def estimate_committee_calls(
    source: CommitteeSource, sittings: Sequence[SittingId], *, cached: bool
) -> CallCost:
    """Return the likely and the most calls of these sittings. Only `cached` contacts a server."""
    by_question: dict[int, Counter[int]] = {}
    for sitting in sittings:
        by_question.setdefault(sitting.question, Counter())[sitting.size] += 1
    items = [item for item in source.questions.items if item.number in by_question]
    total = CallCost()
    for member in source.called if items else ():
        meter, model = Meter(source.agents[member.name], cached), source.model_of.get(member.name)
        mode = source.modes.get(member.name, "auto")
        if mode == "auto" and cached and model and model.logprobs_obstacle():
            mode = "live"
        ballots = [Ballot.plain(item, source.preset.prompt_of(member)) for item in items]
        views, calls = [ballot.alone() for ballot in ballots], Span()
        for item, view in zip(items, views, strict=True):
            is_met = cached and any(reply.places for reply in meter.agent.known_replies([view]))
            calls = calls.plus(_calls(source, member, item, by_question[item.number], mode, is_met))
        is_tried = meter.seconds_per_call(views) is not None
        calls = calls.plus(_trial_calls(min(TRIAL_QUESTIONS, len(items)), mode, is_tried=is_tried))
        guess = statistics.mean(_prompt_tokens(ballot, member) for ballot in ballots)
        likely = max(member.agent.max_tokens, REASONS_TOKENS if items[0].form else 0)
        replies = Span(likely, max(ROOM, likely))
        total += CallCost(notes=_notes(member, mode)) + meter.priced(calls, views, guess, replies)
    return total


def _trial_calls(questions: int, mode: str, *, is_tried: bool) -> Span:
    """Return the calls before the first sitting, of which the longest prompt takes one."""
    # Each question has three prompts, of which the sittings would not have asked one.
    checks = {"auto": (CHECK_SAMPLES, CLOSER_CHECK)}.get(mode, (0, 0))
    likely, most = (1 + questions * (1 + 2 * each) for each in checks)
    if mode == "live":
        likely = 1
    return Span(0 if is_tried else likely, most + questions * (1 + QUESTION_CHECKS))


def _calls(
    source: CommitteeSource,
    member: Member,
    item: Item,
    sittings: Counter[int],
    mode: str,
    is_met: bool,
) -> Span:
    """Return the calls of one member on one question, whose odds the cache may have met."""
    settings, prompt = source.settings, source.preset.prompt
    index, choices = source.members.index(member), len(item.choices)
    agents, control, for_liars = {}, 0, 0
    for size, count in sittings.items():
        places = members_by_seat(source.members, size, settings.liars(size))
        honest = places[: settings.seats(size)]
        agents[size] = count * honest.count(index)
        if settings.stubborn:
            # The honest committee discusses too, after the same answers alone.
            control += count * places.count(index) * (1 + settings.rounds) - agents[size]
            more = math.ceil(HEARD_BY_LIARS / len(honest)) - 1 - settings.rounds
            for_liars += max(0, more) * honest.count(index)
    everyone = sum(agents.values())
    orders = _distinct_orders(choices, everyone) if prompt.shuffle_labels else 1
    # An agent answers in each round of the discussion, and of the two arms of the same cost.
    answers = everyone * (1 + settings.rounds * (3 if item.is_labelled else 1))
    answers += control + for_liars
    is_tested = item.is_labelled or (choices and settings.accept is None)
    tested = RESISTANCE if is_tested and settings.rounds and settings.exchange == "answers" else 0
    greedy = int(item.is_labelled)
    # A pair is also judged at T = 0 in reverse, and in order if nothing else has asked that.
    reversals = 2 - greedy if item.is_pair and is_tested else 0
    asks = tries(prompt.on_invalid, is_needed=False)
    if mode == "live":
        own_turns = sum(count / settings.seats(size) for size, count in agents.items())
        live = answers + tested * own_turns
        live += reversals * (sittings.total() if member.agent.function else 1)
        most_greedy = everyone if prompt.shuffle_labels or asks > 1 else 1
        return Span(live + greedy * orders, asks * (math.ceil(live) + greedy * most_greedy))
    # Alone and, with rounds, on reflection about each choice and against unanimous peers.
    prompts = 1 + reversals + (greedy * choices + tested * len(agents) if settings.rounds else 0)
    lists = sum(
        _distinct_lists(len(settings.peers(size, size - 1)), count * settings.rounds / orders)
        for size, count in agents.items()
    )
    share = source.live_shares.get(member.name, TYPICAL_LIVE_SHARE)
    likely = (0 if is_met else orders * (prompts + lists + QUESTION_CHECKS)) + share * answers
    ballots = everyone if prompt.shuffle_labels else 1
    # Each prompt's odds may be read, and then every answer may need a call all the same.
    reading = ballots * (prompts + 1 + QUESTION_CHECKS) + everyone * (settings.rounds + tested)
    reading += control
    # Beside its answers, an agent has its tests, their control, and its call at T = 0.
    return Span(likely, reading + asks * (answers + everyone * (tested + 2 * greedy + reversals)))


def _distinct_orders(choices: int, agents: int) -> float:
    """Return how many orders of the choices so many agents are dealt, on average."""
    orders = math.factorial(min(choices, 12))
    return orders * (1 - (1 - 1 / orders) ** agents)


def _distinct_lists(peers: int, asked: float) -> float:
    """Return how many distinct prompts with so many peers a typical model meets in so many asks."""
    answers, distinct = peers + 1, 0.0
    for dissenters in range(answers + 1):
        lists = math.comb(answers, dissenters) * 2.0**dissenters
        chance = TYPICAL_SURENESS ** (answers - dissenters)
        chance *= ((1 - TYPICAL_SURENESS) / 2) ** dissenters
        distinct += lists * -math.expm1(asked * math.log1p(-chance))
    return distinct


def _prompt_tokens(ballot: Ballot, member: Member) -> int:
    return guess_tokens(f"{member.system} {ballot.discuss(None, [], ['A'] * 4).prompt}")


def _notes(member: Member, mode: str) -> list[str]:
    if member.agent.function:
        return ["A function that gives odds is asked once for each view, and else for each answer."]
    if mode == "live":
        return ["Every answer takes a call, and replies in the cache cost none."]
    return [
        "Each distinct prompt is asked once, so a model that is sure takes fewer calls.",
        "The largest figures apply if its odds never stand for its replies.",
    ]
