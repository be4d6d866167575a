"""Measuring a policy from log-probabilities, and checking it against live replies."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from llm_lattice_tui.agents.deciding import Decider
from llm_lattice_tui.agents.policy import Policy, log_odds, logistic
from llm_lattice_tui.agents.recording import Check, Measured, logit_jitter, temper
from llm_lattice_tui.agents.sampler import Sampler
from llm_lattice_tui.agents.usable import USABLE_SHARE, refuse
from llm_lattice_tui.base.arrays import Floats, Ints
from llm_lattice_tui.base.progress import Progress
from llm_lattice_tui.base.text import quoted
from llm_lattice_tui.errors import LatticeError
from llm_lattice_tui.llm.server import LOGPROBS_SINCE, Place, Reply
from llm_lattice_tui.study.preset import Preset

# A label that comes after an unusual lead-in is invisible to the table, so nothing is impossible.
FLOOR = 0.005
# For the same reason the table only approximates the share of unusable replies.
UNUSABLE_SLACK = 0.2
# Live replies per situation and temperature in the check of `auto`.
CHECK_SAMPLES = 2
# Log-probabilities cannot see a label that comes after other words than the likeliest reply's.
# Where over this share of the usable replies are such, the check goes on to so many replies.
LATE_SHARE, CLOSER_REPLIES = 0.1, 400
# So much of a grid may lie near such a check's temperature without the closer one.
HOT_TAIL = 0.25
# A faithful table fails the check about once in a thousand times.
CHECK_LEVEL = 1e-3
# Options that change where a model runs, but not how a token is drawn.
NEUTRAL_OPTIONS = {"num_ctx", "num_gpu", "num_thread", "num_batch", "main_gpu", "use_mmap"}
# The chances and the live replies by [prompt, (one label, the others, unusable)], and their T.
Comparison = tuple[Floats, Ints, float]


def agreement(policy: Policy, tallies: Ints, *, strict: bool) -> float:
    """Return the p-value of the tallies under the policy, allowing for three times the jitter.

    Three counts are tested exactly: first labels, replies with the table's favourite label, and
    unusable replies. The last has extra slack unless `strict`.
    """
    up, down, unusable = tallies.T
    logit = np.nan_to_num(policy.logit, posinf=np.inf, neginf=-np.inf)
    slack = 3 * policy.jitter

    def test(hits: Ints, odds: Floats) -> float:
        low, high = logistic(odds - slack) - FLOOR, logistic(odds + slack) + FLOOR
        return _two_sided(int(hits.sum()), up + down, low, high)

    loose = FLOOR if strict else UNUSABLE_SLACK
    fewest, most = policy.p_invalid - loose, policy.p_invalid + loose
    p_values = [
        test(up, logit),
        test(np.where(logit >= 0, up, down), np.abs(logit)),
        _two_sided(int(unusable.sum()), tallies.sum(axis=1), fewest, most),
    ]
    return min(1.0, len(p_values) * min(p_values))


def _two_sided(hits: int, trials: Ints, low: Floats, high: Floats) -> float:
    too_few = _distribution(trials, low)[: hits + 1].sum()
    too_many = _distribution(trials, high)[hits:].sum()
    return float(2 * min(too_few, too_many))


def _distribution(trials: Ints, chances: Floats) -> Floats:
    """Return the distribution of the number of hits in trials with unequal chances."""
    mass: Floats = np.ones(1)
    for chance in np.repeat(np.clip(chances, 0, 1), trials):
        mass = np.convolve(mass, [1 - chance, chance])
    return mass


class NoLogprobs(LatticeError):
    """Log-probabilities cannot stand for the replies, for the reason in the message."""


class Undecisive(NoLogprobs):
    """The reason lies in the replies to this prompt, and not in the server or the sampler."""


def logprobs_obstacle(preset: Preset) -> str:
    """Return why these settings rule out log-probabilities on any server, or "" if they do not."""
    agent = preset.agent
    if agent.sampler == "server":
        return "log-probabilities cannot reproduce the server's own sampler"
    if options := sorted(agent.options.keys() - NEUTRAL_OPTIONS):
        return f"log-probabilities cannot reproduce the option {options[0]}"
    if agent.think:
        return "a model that thinks first decides in its thoughts, not at one token"
    if preset.prompt.answer_pattern:
        return "with answer_pattern, no one token decides the reply"
    return ""


def check_temperatures(preset: Preset, hottest: float = 3) -> list[float]:
    """Return the temperatures at which `auto` checks log-probabilities against live replies.

    They are fixed, so that a finer grid reuses the check. Hot replies ramble and cost most, so a
    cold study leaves them out.
    """
    return [0.3, 1.0, min(3.0, hottest)] if preset.run.temperatures[-1] > 1.5 else [0.3, 1.0]


def is_reached(check_temperature: float, temperatures: Sequence[float]) -> bool:
    """Return whether much of a grid is hot enough for the late labels of this check.

    A hot tail alone is not worth the closer check, which can end in sampling the whole grid.
    """
    hot = sum(each > check_temperature / 2 for each in temperatures)
    return hot > HOT_TAIL * len(temperatures)


def closer_samples(prompts: int) -> int:
    """Return the live replies for each of so many prompts in the closer check."""
    return max(CHECK_SAMPLES, math.ceil(CLOSER_REPLIES / prompts))


def leaves_late_labels_open(check: Check) -> bool:
    """Return whether labels came late, in too few replies to show what those do to the odds."""
    return check.late > LATE_SHARE * check.usable and check.replies < CLOSER_REPLIES


def read_logprobs(sampler: Sampler, progress: Progress) -> Measured:
    """Return the odds at the deciding token of each prompt's greedy reply, or raise NoLogprobs."""
    situations = sampler.situations
    decider = Decider(situations.wording.reader)
    paths = _deciding_paths(sampler, decider, progress)
    if decider.is_ambiguous(paths):
        raise Undecisive("one label is the start of the other, so no one token parts them")
    split = decider.split_labels(paths)
    decisions = [decider.decision(path, split) for path in paths]
    return situations.unmeasured().model_copy(update={"decisions": decisions})


def _deciding_paths(sampler: Sampler, decider: Decider, progress: Progress) -> list[list[Place]]:
    """Return each greedy reply up to its deciding token, and stop as soon as too many have none."""
    situations, asks = sampler.situations, sampler.token_asks()
    progress.begin(f"Reading log-probabilities{situations.where}", len(asks))
    paths, lead_ins = [], Counter[tuple[str, ...]]()
    for ask in asks:
        reply = sampler.reply(ask, progress)
        if not reply.tokens and reply.text:
            raise NoLogprobs(
                sampler.model.logprobs_obstacle()
                or "the server returns no log-probabilities for this model "
                f"(Ollama does from {LOGPROBS_SINCE}, for local models)"
            )
        if path := decider.path(reply):
            lead_ins[decider.lead_in(reply.text)] += 1
        paths.append(path or (reply.places or [])[:1])
        # Words that differ from prompt to prompt may hold the decision themselves.
        odd = len(paths) - max(lead_ins.values(), default=0)
        misleading = not path and _starts_with_label(reply, sampler)
        if not reply.tokens or misleading or odd > len(asks) * situations.UNUSABLE_ALLOWED:
            if situations.preset.agent.mode == "logprobs" and not situations.wording.read(reply):
                _refuse_chatter(sampler, progress)
            if path:
                raise Undecisive(
                    f"replies lead in with different words, as in {quoted(reply.text)}"
                )
            raise Undecisive(f"no one token decides the reply {quoted(reply.text)}")
    return paths


def _starts_with_label(reply: Reply, sampler: Sampler) -> bool:
    """Return whether the first token would count as a label, as in "No idea"."""
    reader = sampler.situations.wording.reader
    return any(reader.mentioned(place.token) for place in (reply.places or [])[:1])


def _refuse_chatter(sampler: Sampler, progress: Progress) -> None:
    """Refuse a model whose likeliest replies are unusable, since sampling would not help."""
    asks = sampler.token_asks()[:: sampler.situations.arrangements]
    tallies, replies = sampler.tally(asks, progress)
    if (share := 1 - tallies[:, 2].mean()) < USABLE_SHARE:
        unusable = [reply for reply, row in zip(replies, tallies, strict=True) if row[2]]
        cause = f"{share:.0%} of its likeliest replies are usable"
        raise refuse(sampler.situations.preset, cause, unusable)


def check_logprobs(
    sampler: Sampler, measured: Measured, temperature: float, progress: Progress
) -> Check:
    """Set live replies at one temperature against the log-probabilities of their very prompts."""
    situations = sampler.situations
    check = _compare(sampler, measured, temperature, CHECK_SAMPLES, progress)
    grid = situations.preset.run.temperatures
    if not (leaves_late_labels_open(check) and is_reached(temperature, grid)):
        return check
    samples = closer_samples(len(situations))
    progress.extend(samples * len(situations))
    return _compare(sampler, measured, temperature, samples, progress)


def _compare(
    sampler: Sampler, measured: Measured, temperature: float, samples: int, progress: Progress
) -> Check:
    situations, prompt = sampler.situations, sampler.situations.preset.prompt
    asks = sampler.sample_asks(temperature, samples)
    tallies, replies = sampler.tally(asks, progress)
    decisions, each = measured.decisions, situations.arrangements
    policy = temper([decisions[a.situation * each + a.sample % each] for a in asks], temperature)
    decider = Decider(situations.wording.reader)
    greedy = [reply for reply in sampler.replies if reply.tokens]
    usable = [reply for reply in replies if situations.wording.read(reply)]
    return Check(
        temperature=temperature,
        replies=len(replies),
        usable=len(usable),
        late=decider.count_late(usable, greedy),
        # The share of unusable replies changes the dynamics only when they are not asked again.
        p_value=agreement(policy, tallies, strict=prompt.on_invalid != "retry"),
    )


def against_rest(amounts: NDArray[Any], label: int) -> NDArray[Any]:
    """Turn amounts by [..., label or, last, unusable] into (this label, the others, unusable)."""
    others = np.delete(amounts[..., :-1], label, axis=-1).sum(axis=-1)
    return np.stack([amounts[..., label], others, amounts[..., -1]], axis=-1)


def require_agreement(comparisons: Sequence[Comparison], *, strict: bool) -> float:
    """Return the p-value of all comparisons together, or raise NoLogprobs if it is too small."""
    p_values = []
    for chances, tallies, temperature in comparisons:
        label, others, unusable = chances.T
        policy = Policy(log_odds(label, others), unusable, jitter=logit_jitter(temperature))
        p_values.append(agreement(policy, tallies, strict=strict))
    if (p_value := min(1.0, len(p_values) * min(p_values))) < CHECK_LEVEL:
        raise NoLogprobs(f"live replies disagree with the log-probabilities (p = {p_value:.1g})")
    return p_value
