"""What a study of networks will take, worked out without a model call."""

from typing import TYPE_CHECKING

import numpy as np

from llm_lattice_tui.agents.calls import CallCost, Meter, Span
from llm_lattice_tui.agents.recording import is_slight, logit_jitter
from llm_lattice_tui.base.text import counted
from llm_lattice_tui.crowd.cost import Rates, grid_cost, length_notes
from llm_lattice_tui.crowd.repeats import BRIEF_SHARE
from llm_lattice_tui.crowd.schedule import update_range
from llm_lattice_tui.kinds.network.policy import SHIFTED_COPIES, repeats_are_brief
from llm_lattice_tui.kinds.network.prompts import NetworkPrompts
from llm_lattice_tui.kinds.network.situations import Situations
from llm_lattice_tui.kinds.network.source import NetworkSource
from llm_lattice_tui.preset.grid import RunId
from llm_lattice_tui.preset.member import Member, places_of
from llm_lattice_tui.study.kind import Work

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
    preset, situations = source.preset, source.situations(source.preset.sizes)
    labels, settings = situations.labels, source.settings
    updates = np.array([update_range(preset, run.size) for run in left], float).reshape(-1, 2)
    cost, disk = CallCost(), np.zeros(2)
    owns = max(wording.owns for wording in source.wordings.values())
    notes = [f"The agents can meet {counted(len(situations) * owns, 'situation')}."]
    for member in source.called if left else ():
        prompts = NetworkPrompts(preset, member, situations)
        meter = Meter(source.agents[member.name], cached)
        mode = source.modes.get(member.name, "auto")
        if mode == "live":
            calls = Span(*np.array([_part_of(source, member, run.size) for run in left]) @ updates)
        else:
            calls = meter.to_measure(prompts, mode, prompts.preset.run.temperatures)
        cost += meter.of_crowd(prompts, calls, mode)
        disk += np.multiply(calls, REPLY_BYTES)
        if member.agent.model and mode in ("auto", "logprobs"):
            disk += calls.least * ODDS_BYTES
    drawn = {size: settings.sees * source.graph(size).sampling.mean() for size in preset.sizes}
    computing, stored = grid_cost(
        plan,
        left,
        lambda size: Rates(UPDATE_SECONDS + DRAW_SECONDS * drawn[size], RUN_BYTES, labels),
        lambda temperature: (passes(source, situations, temperature),) * 2,
        cost.seconds if source.live else Span(),
        logged=source.live or preset.run.log_updates,
    )
    if left:
        disk += np.add(stored, SIDE_BYTES + NODE_BYTES * sum(map(preset.agents, preset.sizes)))
    whole = [Span(*map(int, amounts)) for amounts in (updates.sum(axis=0), disk)]
    return Work(whole[0], cost, computing, whole[1], notes + length_notes(preset.run))


def passes(source: NetworkSource, situations: Situations, temperature: float) -> float:
    """Return how often each run is made: for each seating, and each copy of a noisy policy."""
    if source.live:
        return 1
    if temperature in source.policies:
        is_noisy = any(each.is_noisy for each in source.policies[temperature] if each)
        brief = repeats_are_brief(source.policies[temperature])
    else:
        in_part = (situations.arrangements > source.settings.arrangements).any()
        models = [each for each in source.members if not (each.agent.rule or each.agent.function)]
        jitter = max((logit_jitter(each.temperature_at(temperature)) for each in models), default=0)
        scatters = bool(models and in_part) or "sampled" in source.modes.values()
        is_noisy, brief = scatters or bool(jitter), is_slight(jitter) and not scatters
    if not is_noisy:
        return len(source.seatings_compared)
    return len(source.seatings_compared) + (BRIEF_SHARE if brief else SHIFTED_COPIES)
