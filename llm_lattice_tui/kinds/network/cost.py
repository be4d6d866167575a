"""What a study of networks will take, worked out without a model call."""

import statistics
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from llm_lattice_tui.agents.calls import ASSUMED_CALL_SECONDS, CallCost, Span, guess_tokens
from llm_lattice_tui.agents.logprobs import CLOSER_REPLIES, check_temperatures, is_reached
from llm_lattice_tui.base.text import counted
from llm_lattice_tui.crowd.cost import Rates, grid_cost, length_notes
from llm_lattice_tui.crowd.schedule import update_range
from llm_lattice_tui.kinds.network.measure import check_asks
from llm_lattice_tui.kinds.network.policy import SHIFTED_COPIES
from llm_lattice_tui.kinds.network.prompts import Ask, Prompts
from llm_lattice_tui.kinds.network.source import NetworkSource
from llm_lattice_tui.llm.cache import ReplyCache
from llm_lattice_tui.study.kind import Work
from llm_lattice_tui.study.preset.grid import RunId
from llm_lattice_tui.study.preset.member import Member, places_of

if TYPE_CHECKING:
    from llm_lattice_tui.study.plan import Plan


# Seconds for an update, and for each neighbour that is drawn at one.
UPDATE_SECONDS, DRAW_SECONDS = 1e-8, 6e-9
# Compressed sizes: of the tables that only networks have, of a node in them, and of a run's means.
SIDE_BYTES, NODE_BYTES, RUN_BYTES = 5000, 3, 30
# A reply with its log-probabilities, and one without, each in the journal and in the recording.
ODDS_BYTES, REPLY_BYTES = 2500, 150


def _part_of(source: NetworkSource, member: Member, size: int) -> float:
    """Return the member's part of the seats at this size."""
    seats = source.settings.seats(size)
    return places_of(source.members, seats)[source.members.index(member)] / seats


def network_work(source: NetworkSource, plan: "Plan", left: list[RunId], *, cached: bool) -> Work:
    preset, prompts = source.preset, source.prompts(source.preset.sizes)
    labels, settings = prompts.situations.labels, source.settings
    updates = np.array([update_range(preset, run.size) for run in left], float).reshape(-1, 2)
    calls, tokens, waiting, disk = np.zeros((4, 2))
    situations = counted(len(prompts.situations) * prompts.wording.owns, "situation")
    notes = [f"The agents can meet {situations}.", *length_notes(preset.run)]
    for member in source.speakers if source.model and left else ():
        cache = source.model_of[member.name].cache if cached else None
        mode = source.modes.get(member.name, member.agent.mode)
        if mode == "live":
            needed = np.array([_part_of(source, member, run.size) for run in left]) @ updates
        elif mode == "auto":
            checked = check_temperatures(preset)
            least = _uncached(cache, check_asks(prompts, checked)[1])
            least += calls_to_measure(source, member, prompts, "logprobs", cache)
            most = least + calls_to_measure(source, member, prompts, "sampled", cache)
            most += CLOSER_REPLIES * sum(is_reached(t, preset.run.temperatures) for t in checked)
            needed = np.array([least, most])
            notes.append("The larger figures apply if `auto` finds that it must sample.")
        else:
            needed = np.full(2, calls_to_measure(source, member, prompts, mode, cache))
        if mode != "logprobs" and preset.prompt.on_invalid == "retry":
            notes.append("Asking again after unusable replies can take more calls.")
        longest = prompts.wording.write(0, [0] * prompts.situations.degrees[-1])
        calls += needed
        tokens += needed * (guess_tokens(f"{member.system} {longest}") + member.agent.max_tokens)
        waiting += needed * seconds_per_call(cache, prompts)
        disk += needed * REPLY_BYTES + (
            needed[0] * ODDS_BYTES if mode in ("auto", "logprobs") else 0
        )
    drawn = {size: settings.sees * source.graph(size).sampling.mean() for size in preset.sizes}
    computing, stored = grid_cost(
        plan,
        left,
        lambda size: Rates(UPDATE_SECONDS + DRAW_SECONDS * drawn[size], RUN_BYTES, labels),
        (passes(source, prompts),) * 2,
        Span(*waiting.tolist()) if source.live else Span(0, 0),
        logged=source.live or preset.run.log_updates,
    )
    if left:
        disk += np.add(stored, SIDE_BYTES + NODE_BYTES * sum(map(preset.agents, preset.sizes)))
    spans = [Span(*map(int, amounts)) for amounts in (updates.sum(axis=0), calls, tokens, disk)]
    return Work(
        spans[0],
        CallCost(spans[1], spans[2], Span(*waiting.tolist()), []),
        computing,
        spans[3],
        list(dict.fromkeys(notes)),
    )


def passes(source: NetworkSource, prompts: Prompts) -> int:
    """Return how often each run is made: for each seating, and each copy of a noisy policy."""
    if source.live:
        return 1
    partial = bool(source.speakers) and (prompts.asked < prompts.situations.arrangements).any()
    noisy = partial or "sampled" in source.modes.values()
    return len(source.seatings_compared) + (SHIFTED_COPIES if noisy else 0)


def calls_to_measure(
    source: NetworkSource,
    member: Member,
    prompts: Prompts,
    mode: str,
    cache: ReplyCache | None,
    temperatures: Sequence[float] = (),
) -> int:
    """Return the calls that measuring the member's policy in this mode still takes."""
    if mode == "logprobs":
        return _uncached(cache, prompts.greedy_asks)
    samples, temperatures = member.agent.samples, temperatures or source.preset.run.temperatures
    total = 0
    for temperature in temperatures if mode == "sampled" else ():
        asks = prompts.sample_asks(temperature, samples)
        # Writing out every prompt takes long, and is needless unless the first one is cached.
        if temperature and _uncached(cache, [next(asks)]):
            total += len(prompts.situations) * prompts.wording.owns * samples
        else:
            total += _uncached(cache, asks)
    return total


def _uncached(cache: ReplyCache | None, asks: Iterable[Ask]) -> int:
    distinct = {(ask.question, ask.number) for ask in asks}
    return sum(not (cache and cache.find(*each)) for each in distinct)


def seconds_per_call(cache: ReplyCache | None, prompts: Prompts) -> float:
    """Return the median time of the cached calls of the check, or else a guess."""
    asks: Sequence[Ask] = check_asks(prompts, ())[0] if cache else ()
    replies = (cache and cache.find(ask.question, ask.number) for ask in asks)
    return statistics.median(
        [reply.seconds for reply in replies if reply] or [ASSUMED_CALL_SECONDS]
    )
