"""`--verify`: testing a measured policy against fresh replies."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from llm_lattice_tui.agents.agent import Ask, tallies_of
from llm_lattice_tui.agents.curve import AdoptionCurve
from llm_lattice_tui.agents.logprobs import FLOOR, UNUSABLE_SLACK
from llm_lattice_tui.agents.models import ModelAgent
from llm_lattice_tui.agents.situations import situations_of
from llm_lattice_tui.base.arrays import Floats, Ints
from llm_lattice_tui.base.progress import Progress
from llm_lattice_tui.crowd.probing.result import ProbeResult
from llm_lattice_tui.llm.model import Model
from llm_lattice_tui.preset import Preset

# A faithful policy fails about this often.
LEVEL = 1e-3
# The p-value is how many simulated sets of replies look as bad. They reuse each redrawn policy.
POLICIES, REPEATS = 500, 60
# Jitter is much the same in all replies to one prompt, and at all temperatures.
JITTERS = 2
SIGMAS = 3.7


@dataclass(frozen=True)
class Verification:
    replies: int
    usable: int
    p_value: float
    # What differs, if anything does.
    mismatch: str
    # About the least shift of all probabilities that so many replies would show.
    resolution: float

    @property
    def passed(self) -> bool:
        return not self.mismatch


def verify(curves: Sequence[AdoptionCurve], tallies: Sequence[Ints]) -> Verification:
    """Test fresh replies, counted by [situation, (first, second, unusable)] for each curve."""
    up, down, unusable = np.concatenate(tallies).T
    n, rng = up + down, np.random.default_rng(0)
    nulls = [_simulated(curve, own, rng) for curve, own in zip(curves, tallies, strict=True)]
    p, simulated = (np.concatenate(part, axis=-1) for part in zip(*nulls, strict=True))
    m = np.concatenate([curve.m for curve in curves])
    # The same prompt at different temperatures.
    prompts = np.concatenate([np.arange(len(curve.m)) for curve in curves])
    same = (prompts[:, None] == np.unique(prompts)).astype(np.float64)

    def statistics(ups: Ints) -> dict[str, Floats]:
        excess = ups - n * p
        return {
            "the model prefers another label": np.abs(excess.sum(axis=-1)),
            "the model follows the others more, or less": np.abs(excess @ m),
            "the model is more sure of its answers, or less": np.abs(excess @ np.log(p / (1 - p))),
            "the model answers some prompt differently": np.max(
                (excess @ same) ** 2 / ((n * p * (1 - p)) @ same + 0.25), axis=-1
            ),
        }

    null_statistics = statistics(simulated)
    p_values = {
        cause: (1 + int((null_statistics[cause] >= seen - 1e-9).sum())) / (1 + len(simulated))
        for cause, seen in statistics(up).items()
    }
    expected = np.concatenate([curve.policy.p_invalid for curve in curves])
    p_values["the share of unusable replies differs"] = _test_unusable(
        unusable, n + unusable, expected
    )
    cause = min(p_values, key=p_values.__getitem__)
    p_value = min(1.0, len(p_values) * p_values[cause])
    # Pooling a sampled policy with the fresh replies hides part of any shift.
    shown = np.concatenate([_visible_share(c, own) for c, own in zip(curves, tallies, strict=True)])
    noise = np.sqrt(simulated.sum(axis=1).var() + 1)
    resolution = min(1.0, float(SIGMAS * noise / max(1, n @ shown)))
    replies, usable = int((n + unusable).sum()), int(n.sum())
    return Verification(replies, usable, p_value, cause if p_value < LEVEL else "", resolution)


def _simulated(curve: AdoptionCurve, fresh: Ints, rng: np.random.Generator) -> tuple[Floats, Ints]:
    """Return P(first label), and its count by [simulation, situation] if the policy is right."""
    n, shape = fresh[:, :2].sum(axis=1), (POLICIES * REPEATS, len(fresh))
    if curve.policy.tallies is not None:
        # Both sets of replies dealt out anew, which is exact whatever the true odds are.
        up, down = (curve.policy.tallies + fresh)[:, :2].T
        return (up + 0.5) / (up + down + 1), rng.hypergeometric(up, down, n, shape)
    wide = replace(curve, logit_err=None if curve.logit_err is None else JITTERS * curve.logit_err)
    drawn = np.array([wide.redrawn(rng).policy.p_up for _ in range(POLICIES)])
    drawn = FLOOR + (1 - 2 * FLOOR) * drawn
    return drawn.mean(axis=0), rng.binomial(n, np.tile(drawn, (REPEATS, 1)))


def _visible_share(curve: AdoptionCurve, fresh: Ints) -> Floats:
    """Return the share of a shift that still shows once old and fresh replies are pooled."""
    if (old := curve.policy.tallies) is None:
        return np.ones(len(fresh))
    return np.asarray(old[:, :2].sum(axis=1) / (old + fresh)[:, :2].sum(axis=1))


def _test_unusable(seen: Ints, asked: Ints, expected: Floats) -> float:
    """Return the p-value of the number of unusable replies."""
    from scipy.special import bdtr, bdtrc

    count, total = int(seen.sum()), int(asked.sum())
    low, high = np.clip(asked @ expected / total + np.array([-1, 1]) * UNUSABLE_SLACK, 0, 1)
    return 2 * float(min(bdtr(count, total, low), bdtrc(count - 1, total, high)))


def verification_tallies(
    preset: Preset, model: Model, results: Sequence[ProbeResult], count: int, progress: Progress
) -> list[Ints]:
    """Ask for `count` new replies in all, and return each result's by [situation, outcome]."""
    model.require_temperatures([result.temperature for result in results])
    situations = [situations_of(preset, result.size) for result in results]
    widths = [*map(len, situations)]
    # In this order, a remainder reaches every prompt before any of them twice.
    cells = sorted(
        ((index, situation) for index, width in enumerate(widths) for situation in range(width)),
        key=lambda cell: (sum(cell) % len(results), cell[1]),
    )
    places: list[list[tuple[int, int]]] = [[] for _ in results]
    for number in range(count):
        index, situation = cells[number % len(cells)]
        places[index].append((situation, number))
    progress.begin("Asking again", count)
    agent, found = ModelAgent(model), []
    for result, own, asked in zip(results, situations, map(sorted, places), strict=True):
        # Negative samples have seeds and arrangements that no measurement uses.
        asks = (own.ask(i, result.temperature, -1 - n, -1 - n) for i, n in asked)
        fresh = (Ask(view, draw._replace(number=None)) for view, draw in asks)
        outcomes = tallies_of(agent.answers(fresh, progress), 2)
        found.append(np.zeros((len(own), 3), np.int64))
        np.add.at(found[-1], np.array([situation for situation, _ in asked], np.int64), outcomes)
    return found


def verification_document(checked: Verification | None) -> dict[str, Any] | None:
    """Return a verification as JSON data, if there was one."""
    return vars(checked) | {"passed": checked.passed} if checked else None
