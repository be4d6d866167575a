"""How many model calls a policy still takes, worked out without making one."""

import re
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from llm_lattice_tui.agents.logprobs import (
    CHECK_SAMPLES,
    check_temperatures,
    closer_samples,
    is_reached,
    logprobs_obstacle,
)
from llm_lattice_tui.agents.recording import Recording
from llm_lattice_tui.agents.sampler import Sampler
from llm_lattice_tui.agents.situations import situations_of
from llm_lattice_tui.base.arrays import Floats
from llm_lattice_tui.llm.model import Model
from llm_lattice_tui.study.preset import Preset

# Used until the cache holds timed calls of the model.
ASSUMED_CALL_SECONDS = 0.5
# A chat template's own tokens, and those beyond one that a random name takes.
TEMPLATE_TOKENS, EXTRA_NAME_TOKENS = 12, 1.5


class Span(NamedTuple):
    """What an amount will be if all goes as expected, and the most that it can be."""

    least: float
    most: float


@dataclass(frozen=True)
class CallCost:
    """Model calls, with the tokens and the time that they take."""

    calls: Span
    # The tokens of the prompts, and the most that the replies can take.
    tokens: Span
    seconds: Span
    notes: list[str]


def estimate_calls(
    preset: Preset,
    model: Model | None,
    known: Recording | None = None,
    cached: bool = True,
    live_calls: Mapping[int | None, Floats] | None = None,
) -> CallCost:
    """Return the cost of measuring the preset's policy where `known` does not hold it.

    Without `cached`, no server is contacted. A live study measures nothing, and gives its fewest
    and most calls by policy size instead.
    """
    calls, tokens, seconds = np.zeros((3, 2))
    notes = []
    for size in preset.policy_sizes if model else ():
        assert model
        sampler = Sampler(model, situations_of(preset, size), cached=cached)
        needed = live_calls[size] if live_calls else np.array(_measuring_calls(sampler, known))
        calls += needed
        tokens += needed * (_prompt_tokens(sampler) + preset.agent.max_tokens)
        seconds += needed * (sampler.seconds_per_call() or ASSUMED_CALL_SECONDS)
        if live_calls and preset.prompt.on_invalid == "retry":
            notes.append("Each unusable reply costs one more call.")
        if not live_calls and needed[0] < needed[1]:
            notes.append("The larger figures apply if `auto` finds that it must sample.")
        if needed.any() and sampler.seconds_per_call() is None:
            notes.append(f"No such call is timed yet, so {ASSUMED_CALL_SECONDS} s is assumed.")
    whole = [Span(*map(int, amounts)) for amounts in (calls, tokens)]
    return CallCost(whole[0], whole[1], Span(*seconds.tolist()), list(dict.fromkeys(notes)))


def sampling_calls(sampler: Sampler, temperatures: Sequence[float], known: Recording | None) -> int:
    """Return the calls still needed to sample the policy at one size."""
    situations = sampler.situations
    return sum(
        sampler.uncached(sampler.sample_asks(temperature, situations.preset.agent.samples))
        for temperature in set(temperatures)
        if not (known and known.covers(temperature, situations.size))
    )


def _measuring_calls(sampler: Sampler, known: Recording | None) -> Span:
    """Return the calls still needed to measure the policy at one size, in the preset's mode."""
    preset, size = sampler.situations.preset, sampler.situations.size
    if known and all(known.covers(each, size) for each in preset.run.temperatures):
        return Span(0, 0)
    mode = known.first.mode if known else preset.agent.mode
    if mode == "logprobs":
        reading = sampler.uncached(sampler.token_asks())
        return Span(reading, reading)
    sampling = sampling_calls(sampler, preset.run.temperatures, known)
    if mode == "sampled" or logprobs_obstacle(preset):
        return Span(sampling, sampling)
    reading = sampler.uncached(sampler.token_asks())
    closer = 0
    for temperature in check_temperatures(preset) if size == preset.policy_sizes[0] else ():
        first = sampler.uncached(sampler.sample_asks(temperature, CHECK_SAMPLES))
        reading += first
        if is_reached(temperature, preset.run.temperatures):
            asks = sampler.sample_asks(temperature, closer_samples(len(sampler.situations)))
            closer += sampler.uncached(asks) - first
    return Span(reading, reading + closer + sampling)


def _prompt_tokens(sampler: Sampler) -> float:
    """Return a prompt's tokens as the server counted them, or else as tokenisers commonly do."""
    if counted := sampler.prompt_tokens():
        return statistics.mean(counted)
    situations = sampler.situations
    text = f"{situations.wording.prompt.system} {situations.prompt(0, 0)}"
    return guess_tokens(text) + EXTRA_NAME_TOKENS * situations.names


def guess_tokens(text: str) -> int:
    """Return the tokens of a prompt with this text, as tokenisers commonly count them."""
    return TEMPLATE_TOKENS + len(re.findall(r"\w{1,8}|[^\w ]", text))
