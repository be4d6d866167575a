"""What a study of games will take, worked out without a model call."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

from llm_lattice_tui.agents.calls import CallCost, Meter, Span
from llm_lattice_tui.agents.function import ASKED_TWICE
from llm_lattice_tui.agents.logprobs import check_temperatures, closer_samples
from llm_lattice_tui.agents.models import greedy
from llm_lattice_tui.base.progress import Progress
from llm_lattice_tui.base.text import counted
from llm_lattice_tui.crowd.cost import FOLDER_BYTES, START_SECONDS, STUDY_SECONDS
from llm_lattice_tui.kinds.game import tipping
from llm_lattice_tui.kinds.game.playing import repeated_replicas
from llm_lattice_tui.kinds.game.policy import COPIES, repeats_for_jitter
from llm_lattice_tui.kinds.game.prompts import GamePrompts
from llm_lattice_tui.kinds.game.source import GameSource
from llm_lattice_tui.kinds.game.table import MAX_ROWS
from llm_lattice_tui.preset.grid import RunId
from llm_lattice_tui.study.kind import Work

if TYPE_CHECKING:
    from llm_lattice_tui.study.plan import Plan

# About the sweeps that published models take to agree.
LIKELY_SWEEPS = 20
# A search for both tipping shares takes about as long as so many runs to the time limit. At most,
# each of its trials has every stage.
TIPPING_RUNS, MOST_TIPPING_RUNS = 200, 2 * 7 * (tipping.STAGES[-1] + tipping.SEARCHED_COPIES)
MEETING_SECONDS, RUN_SECONDS = 1e-8, 1e-4
# Compressed: a run, a live or logged meeting, and a reply in the journal and in the recording.
RUN_BYTES, MEETING_BYTES, ODDS_BYTES, REPLY_BYTES = 60, 4, 2500, 150
# The cache is searched for every prompt of a game that has at most so many.
SEARCHED_PROMPTS = 20_000


def likely_memories(words: int, length: int, turns: float) -> float:
    """Return about how many different memories agents have in so many turns before they agree.

    Memories with many mismatches are rare. The chance of one is set so that 200 runs of 24 agents,
    with two words and a memory of five, meet about 500, as published models do.
    """
    total, mismatch = 0.0, 0.045
    for meetings in range(min(length, 50) + 1):
        for missed in range(meetings + 1):
            sorts = math.comb(meetings, missed) * words * float(words**2 - 1) ** missed
            chance = (
                math.comb(meetings, missed)
                * mismatch**missed
                * (1 - mismatch) ** (meetings - missed)
            )
            share = 1 if meetings == length else 1 / (2 * LIKELY_SWEEPS)
            total -= sorts * math.expm1(-turns * share * chance / sorts)
    return total


def _is_repeated(source: GameSource, temperature: float) -> bool:
    jitters = any(
        repeats_for_jitter(len(each), each.member.temperature_at(temperature))
        for each in source.prompts
        if each.member.agent.model or source.modes.get(each.member.name) == "logprobs"
    )
    scatters = bool(source.logged) or "sampled" in source.modes.values()
    return not source.live and (jitters or scatters)


def _meetings(source: GameSource, left: Sequence[RunId]) -> tuple[Span, Span]:
    """Return the meetings of the runs and their repeats, and those of the tipping searches."""
    preset = source.preset
    temperatures = {run.temperature for run in left}
    copies = {each: COPIES * _is_repeated(source, each) for each in temperatures}
    limit = int(preset.run.sweeps)
    agents = 0
    for run in left:
        own = preset.agents(run.size)
        agents += own * (1 + copies[run.temperature] * (run.replica < repeated_replicas(own)))
    searched = sum(
        preset.agents(size) * limit
        for size, _ in {run[:2] for run in left}
        if not tipping.obstacle(preset, size, live=source.live)
    )
    likely = limit if source.settings.stubborn else min(limit, LIKELY_SWEEPS)
    return Span(agents * likely, agents * limit), Span(
        searched * TIPPING_RUNS, searched * MOST_TIPPING_RUNS
    )


def _calls(
    plan: "Plan[GameSource]", prompts: GamePrompts, left: Sequence[RunId], meter: Meter
) -> Span:
    """Return one member's calls: as they are likely to be, and at most."""
    source, member = plan.source, prompts.member
    mode, (played, searched) = source.modes.get(member.name, "auto"), _meetings(source, left)
    trial = len(prompts.check_views)
    if mode == "live":
        part = member.share or (member.seats or 0) / source.settings.seats(source.preset.sizes[0])
        return Span(*(trial + 2 * part * each for each in played))
    words, orders = len(prompts.labels), len(prompts.views_of(()))
    shuffles = words if source.preset.prompt.shuffle_labels else 1
    # A run that holds out against the stubborn mostly repeats the memories that it has met.
    turns = 2 * (played.least + searched.least / 10) * shuffles
    most = min(
        len(prompts), MAX_ROWS * shuffles, trial + 2 * (played.most + searched.most) * shuffles
    )
    likely = (
        most if plan.setup.scheduler else min(most, likely_memories(words, prompts.length, turns))
    )
    temperatures = prompts.preset.run.temperatures
    samples = len(
        prompts.samples_of(prompts.check_views[0], temperatures[-1], member.agent.samples)
    )

    def left_of(per_memory: int, held: int = 0) -> Span:
        return Span(max(0, likely * per_memory - held), max(0, most * per_memory - held))

    if member.agent.function:
        asking, sampling = (
            left_of(orders * len(temperatures)),
            left_of(len(prompts.orders) * samples * len(temperatures)),
        )
        asking = asking.plus(Span(*[ASKED_TWICE * len(temperatures)] * 2))
        return {"odds": asking, "sampled": sampling}.get(
            mode, Span(asking.least, 2 * asking.most + sampling.most)
        )
    read = sampled = 0
    for view in prompts.views() if meter.cached and prompts.view_count <= SEARCHED_PROMPTS else ():
        read += meter.agent.holds(greedy(view))
        lasts = (prompts.samples_of(view, each, member.agent.samples)[-1] for each in temperatures)
        sampled += (
            samples * sum(map(meter.agent.holds, lasts)) if meter.agent.known_replies([view]) else 0
        )
    reading = left_of(orders, read)
    sampling = left_of(len(prompts.orders) * samples * len(temperatures), sampled)
    if mode != "auto":
        return reading if mode == "logprobs" else sampling
    checked = check_temperatures(prompts.preset)
    asks = [ask for each in checked for ask in prompts.check_asks(each, prompts.check_samples)]
    check = sum(not (meter.cached and meter.agent.holds(ask)) for ask in asks)
    closer = len(checked) * trial * closer_samples(prompts)
    return Span(reading.least + check, reading.most + closer + sampling.most)


def game_work(plan: "Plan[GameSource]", left: list[RunId], *, cached: bool) -> Work:
    source, preset = plan.source, plan.preset
    if not left:
        return Work(Span(), CallCost(), Span(), Span(), [])
    played, searched = _meetings(source, left)
    meetings, cost, replies = played.plus(searched), CallCost(), Span()
    for prompts in (each for each in source.prompts if each.member in source.called):
        name = prompts.member.name
        meter, mode = Meter(source.agents[name], cached), source.modes.get(name, "auto")
        calls = _calls(plan, prompts, left, meter)
        cost += meter.of_crowd(prompts, calls, mode)
        size = (
            ODDS_BYTES
            if prompts.member.agent.model and mode in ("auto", "logprobs")
            else REPLY_BYTES
        )
        replies = replies.plus(
            Span(calls.least * size, max(calls.least * size, calls.most * REPLY_BYTES))
        )
    fixed = STUDY_SECONDS + RUN_SECONDS * len(left) + (0 if plan.turn else START_SECONDS)
    seconds = Span(
        *(fixed + each * MEETING_SECONDS / plan.setup.threads(len(left)) for each in meetings)
    )
    logged = MEETING_BYTES * (source.live or preset.run.log_updates)
    disk = replies.plus(Span(*(FOLDER_BYTES + RUN_BYTES * len(left) + logged * n for n in played)))
    notes = [
        f"An update is a meeting. The smaller figures assume agreement in {LIKELY_SWEEPS} sweeps."
    ]
    if source.called and not source.live:
        count = len(source.prompts[0])
        memories = f"{count:,} memories" if count < 10**15 else "very many memories"
        orders = counted(len(source.prompts[0].views_of(())), "order")
        notes.append(
            f"There are {memories}. Each is asked when first met, in {orders} of the words."
        )
    return Work(meetings, cost, seconds, Span(*map(round, disk)), notes)


def give_notice(plan: "Plan[GameSource]", left: Sequence[RunId], progress: Progress) -> None:
    """Say what the runs are likely to take, if that is many calls in a mode that `auto` chose."""
    source = plan.source
    for prompts in source.prompts if left else ():
        member = prompts.member
        if member in source.called and member.agent.mode == "auto":
            meter, is_sampled = (
                Meter(source.agents[member.name]),
                source.modes[member.name] == "sampled",
            )
            needed = [(prompts, round(_calls(plan, prompts, left, meter).least))]
            because = source.reasons[member.name] if is_sampled else "its agents meet many memories"
            keys = "game.memory or agent.samples" if is_sampled else "game.memory"
            meter.give_notice(needed, because, keys, progress)
