"""What a study of committees will take, worked out without a model call."""

import statistics
from collections import Counter
from collections.abc import Sequence

import numpy as np

from llm_lattice_tui.agents.calls import ASSUMED_CALL_SECONDS, CallCost, Span, guess_tokens
from llm_lattice_tui.agents.committee.prompts import Ballot
from llm_lattice_tui.agents.committee.questions import Item
from llm_lattice_tui.agents.committee.source import CommitteeSource
from llm_lattice_tui.agents.committee.trial import TRIAL_QUESTIONS
from llm_lattice_tui.arrays import Floats
from llm_lattice_tui.engine.committee.discussion import SittingId
from llm_lattice_tui.preset.committee import CommitteeSettings
from llm_lattice_tui.preset.member import Member, seats

# The prompts of a question on which a model is sure: alone, on reflection, among peers who agree,
# and the two that test its resistance.
SURE_CALLS = 5
# Two prompts for each question of the trial, of which one is new, with two live replies to each.
TRIAL_CALLS = 5


def estimate_committee_calls(
    source: CommitteeSource, sittings: Sequence[SittingId], *, cached: bool
) -> CallCost:
    """Return the calls that these sittings take. Without `cached`, no server is contacted."""
    by_question: dict[int, Counter[int]] = {}
    for sitting in sittings:
        by_question.setdefault(sitting.question, Counter())[sitting.size] += 1
    items = [item for item in source.questions.items if item.number in by_question]
    calls, tokens, seconds = np.zeros((3, 2))
    notes = []
    for index, member in enumerate(source.members):
        mode = source.modes.get(member.name) or member.agent.mode
        places = {n: seats(source.members, n).count(index) for n in {s.size for s in sittings}}
        needed, times = np.zeros(2), []
        for item in items:
            ballot = Ballot.plain(item, source.preset.prompt)
            held = source.model_of[member.name].cache.replies_to(ballot.alone()) if cached else {}
            times += [reply.seconds for reply in held.values()]
            own = _calls(source, member, item, by_question[item.number], places, mode)
            if mode != "live" and any(draw.want_tokens for draw in held):
                own[0] = 0  # the cache has met this question
            needed += own
            tokens += own * (_prompt_tokens(ballot, member) + member.agent.max_tokens)
        if items and mode == "auto":
            needed += (
                TRIAL_CALLS * min(TRIAL_QUESTIONS, len(items)) * np.array([0 if times else 1, 1])
            )
        needed[1] += 1 if items else 0  # the longest prompt is tried first
        calls += needed
        seconds += needed * (statistics.median(times) if times else ASSUMED_CALL_SECONDS)
        if needed.any():
            notes += _notes(mode, timed=bool(times))
    whole = [Span(*map(int, amounts)) for amounts in (calls, tokens)]
    return CallCost(whole[0], whole[1], Span(*seconds.tolist()), list(dict.fromkeys(notes)))


def _calls(
    source: CommitteeSource,
    member: Member,
    item: Item,
    sittings: Counter[int],
    places: dict[int, int],
    mode: str,
) -> Floats:
    """Return the fewest and the most calls of one member on one question."""
    settings, choices = source.settings, len(item.choices)
    # An agent answers in each round of the discussion, and of the two arms of the same cost.
    each = 1 + settings.rounds * (1 if item.answer is None else 3)
    tested = 2 if settings.rounds and settings.exchange == "answers" else 0
    live = sum(count * places[n] * (each + tested / n) for n, count in sittings.items())
    if item.answer is not None:
        live += 1  # the greedy call
    if mode == "live":
        return np.array([live, live])
    agents = sum(count * places[n] for n, count in sittings.items())
    if source.preset.prompt.shuffle_labels:
        most = 1 + agents * (1 + settings.rounds + choices + tested)
    else:
        lists = sum(choices ** (1 + peers) for peers in _list_lengths(settings))
        most = 1 + choices + min(lists, agents * settings.rounds + tested * len(sittings) * 2)
    fewest = min(most, SURE_CALLS) if settings.rounds else 1
    if not settings.rounds and not source.preset.prompt.shuffle_labels:
        most = 1
    return np.array([fewest, max(most, live) if mode == "auto" else most], dtype=float)


def _list_lengths(settings: CommitteeSettings) -> set[int]:
    return {len(settings.peers(size, agent)) for size in settings.sizes for agent in (0, 1)}


def _prompt_tokens(ballot: Ballot, member: Member) -> int:
    return guess_tokens(f"{member.system} {ballot.discuss(0, ['A'] * 4)}")


def _notes(mode: str, *, timed: bool) -> list[str]:
    notes = ["Each unusable reply costs one more call, and replies in the cache cost none."]
    if mode != "live":
        notes = ["Each distinct prompt is asked once, so a model that is sure takes the fewest."]
    if mode == "auto":
        notes.append("The larger figures apply if `auto` finds that every answer needs a call.")
    if not timed:
        notes.append(f"No such call is timed yet, so {ASSUMED_CALL_SECONDS} s is assumed.")
    return notes
