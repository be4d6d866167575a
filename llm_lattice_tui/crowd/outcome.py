"""What a few agents who all see each other would do, exactly.

They start from coin flips, and one at random is updated at a time. The number of agents at +1 is
then a birth-death chain, whose distribution is carried forward update by update.
"""

import math
from dataclasses import dataclass

import numpy as np

from llm_lattice_tui.base.arrays import Floats
from llm_lattice_tui.stats.estimate import Estimate, all_columns

SWEEPS = 10
# For more agents than this, unanimity is too rare to tell how far they agree.
FEW_AGENTS = 5
# Stands in for a probability of 0 in a logarithm.
NEVER = 1e-300
MEASURES = ("agreement", "unanimous", "memory", "lean")


@dataclass(frozen=True)
class Outcome:
    """The state of the agents after `SWEEPS` sweeps."""

    agents: int
    # ⟨s_i s_j⟩: 0 by chance, and 1 if they are always unanimous.
    agreement: Estimate
    # The probability that all agree.
    unanimous: Estimate
    # ⟨sign of the first majority × sign of the last⟩: how far their own opinions decide.
    memory: Estimate
    # ⟨sign of the last majority⟩: how far the model's preference decides.
    lean: Estimate


def outcome_columns(outcome: Outcome | None) -> dict[str, float | None]:
    """Return the four measures and their errors as JSON data."""
    return all_columns({name: getattr(outcome, name, None) for name in MEASURES})


def measures(tables: Floats) -> Floats:
    """Return the `MEASURES` of each table, by [table, measure].

    `tables` has the probabilities of an update by [table, others at +1, before, after].
    """
    agents = tables.shape[1]
    ups = np.arange(agents + 1)
    rise = ((agents - ups[:-1]) / agents * tables[:, :, 0, 1]).T[:, :, None]
    fall = (ups[1:] / agents * tables[:, :, 1, 0]).T[:, :, None]
    start = np.array([math.comb(agents, n) / 2**agents for n in range(agents + 1)])
    m = 2 * ups / agents - 1
    sign = np.sign(2 * ups - agents)
    # By [agents at +1, table]: the probability, and the same times the first majority's sign.
    state = np.stack([start, start * sign], axis=1)[:, None, :].repeat(len(tables), axis=1)
    rise, fall = rise.repeat(2, axis=2), fall.repeat(2, axis=2)
    for _ in range(SWEEPS * agents):
        flow = rise * state[:-1] - fall * state[1:]
        state[:-1] -= flow
        state[1:] += flow
    last, signed = state[:, :, 0], state[:, :, 1]
    agreement = (agents * (m**2 @ last) - 1) / (agents - 1)
    return np.stack([agreement, last[0] + last[-1], sign @ signed, sign @ last], axis=1).round(12)


def majority_gains(tables: Floats) -> Floats:
    """Return the net share of the changes that go to the majority, beyond that of mere copiers.

    Agents who copy a random peer move m only by chance, and their noise pulls it back in
    proportion to m. So their gain is 0, whatever their noise and inertia. `tables` is as for
    `measures`, and the result has a value for each.
    """
    agents = tables.shape[1]
    ups = np.arange(agents + 1)
    rise = np.pad((agents - ups[:-1]) / agents * tables[:, :, 0, 1], [(0, 0), (0, 1)])
    fall = np.pad(ups[1:] / agents * tables[:, :, 1, 0], [(0, 0), (1, 0)])
    m = (2 * ups - agents) / agents
    noise = (rise[:, :1] + fall[:, -1:]) / 2
    beyond = (rise - fall + noise * m) @ np.sign(m)
    return np.asarray(beyond / (rise + fall)[:, 1:-1].sum(axis=1).clip(NEVER)).round(9)


def lasting_order(table: Floats) -> float:
    """Return ⟨|m|⟩ in the long run, from the chain's detailed balance. `table` is one policy's."""
    agents = len(table)
    ups = np.arange(agents + 1)
    rise, fall = (agents - ups[:-1]) * table[:, 0, 1], ups[1:] * table[:, 1, 0]
    steps = np.log(rise.clip(NEVER)) - np.log(fall.clip(NEVER))
    logs = np.append(0, steps.cumsum())
    return float(np.average(np.abs(2 * ups / agents - 1), weights=np.exp(logs - logs.max())))


def reach(values: Floats) -> tuple[float, float]:
    """Return the lowest and the highest value within 2σ.

    `values` has the measured one, and then a pair for each source of error, moved 2σ either way.
    """
    moves = (values[1:] - values[0]).reshape(-1, 2)
    down, up = moves.min(axis=1).clip(max=0), moves.max(axis=1).clip(min=0)
    return float(values[0] - np.linalg.norm(down)), float(values[0] + np.linalg.norm(up))


def estimate(values: Floats) -> Estimate:
    """Return the measured value with its error. `values` is as for `reach`."""
    low, high = reach(values)
    return Estimate(float(values[0]), (high - low) / 4)
