"""The 95% intervals of a committee cover the truth about 95% of the time."""

import math

import numpy as np
import polars as pl
import pytest

from llm_lattice_tui.analysis.committee.gain import questions_needed, verdict_of
from llm_lattice_tui.analysis.committee.plurality import chance_of_win, share_of_win
from llm_lattice_tui.analysis.committee.shares import difference, share
from llm_lattice_tui.analysis.committee.summary import summarise

SIZE, REPLICAS, COUPLING, INERTIA = 5, 4, 0.3, 0.4


def softmax(logits):
    weights = np.exp(logits)
    return weights / weights.sum(axis=-1, keepdims=True)


def simulated(questions, rng):
    """The tables of committees whose every answer is drawn, with the first choice right."""
    fields = rng.normal([1, 0, -0.5], 1.5, (questions, 3))[:, None, None]
    shape = (questions, REPLICAS, SIZE, 3)

    def drawn(logits):
        return np.eye(3)[(logits + rng.gumbel(size=shape)).argmax(axis=-1)]

    before = drawn(fields)
    peers = before.sum(axis=2, keepdims=True) - before
    after = drawn(fields + 2 * (COUPLING * peers + INERTIA * before))
    sitting = dict(zip(("question", "replica"), np.indices(shape[:2]).reshape(2, -1), strict=True))
    runs = {"size": SIZE, "temperature": 1.0, **sitting, "replies": 1.0, "unusable": 0.0}
    for when, held in (("_before", before), ("", after)):
        agreed = held.prod(axis=2).reshape(-1, 3)
        runs |= {f"unanimous{when}": agreed.sum(1), f"unanimous_wrong{when}": agreed[:, 1:].sum(1)}
    for arm in ("vote", "vote_same_cost", "reflection", "discussion"):
        held = after if arm == "discussion" else before
        runs[arm] = share_of_win(held.sum(axis=2), 0).ravel()
    each = {name: np.repeat(values, SIZE) for name, values in sitting.items()} | {"member": "a"}
    pushed = softmax(fields + 2 * np.array([INERTIA, COUPLING * (SIZE - 1), 0]))[..., 0]
    agents = each | {
        "greedy": np.broadcast_to(fields.argmax(axis=-1) == 0, shape[:3]).ravel().astype(float),
        "single": before[..., 0].ravel(),
        "gives_in": (rng.random(shape[:3]) > pushed).ravel().astype(float),
        "is_corrected": 0.5,
    }
    moves = each | {"round": 1, "sampled": True, "own": before.argmax(axis=-1).ravel()}
    lists = {"peers": peers.reshape(-1, 3).astype(int), "chances": after.reshape(-1, 3)}
    moves = pl.DataFrame(moves | lists).with_columns(pl.col(*lists).arr.to_list())
    return pl.DataFrame(runs), pl.DataFrame(agents), moves


def test_intervals_cover_over_many_sets_of_questions():
    rng, sets = np.random.default_rng(1), 300
    runs, agents, moves = simulated(40_000, rng)
    truth = summarise(runs, agents, moves.head(0)).estimates
    truth = {name: each.value for name, each in truth.items() if each and name != "is_corrected"}
    truth |= {"J": COUPLING, "inertia": INERTIA}
    found = [summarise(*simulated(60, rng)).estimates for _ in range(sets)]
    error = math.sqrt(0.95 * 0.05 / sets)
    covered = {
        name: np.mean([each[name].low <= value <= each[name].high for each in found])
        for name, value in truth.items()
    }
    assert min(covered.values()) > 0.95 - 3.5 * error, covered
    assert abs(np.mean([*covered.values()]) - 0.95) < 2 * error, covered


def test_a_share_without_an_event_has_an_upper_bound():
    never = share(np.zeros(30))
    assert (never.value, never.low) == (0, 0)
    assert never.high == pytest.approx(0.0798, abs=1e-3)  # Jeffreys' interval for 0 of 30


def test_unlike_agents_are_simulated_to_the_exact_vote():
    chances = np.array([[0.5, 0.3, 0.2, 0]] * 4 + [[0.5 + 1e-9, 0.3, 0.2 - 1e-9, 0]])
    assert abs(chance_of_win(chances, 0, seed=1) - 0.6125) < 4 * 0.5 / math.sqrt(2000)


@pytest.mark.parametrize(("better", "worse"), [(0.12, 0.06), (0.0, 0.0), (0.05, 0.05)])
def test_the_questions_needed_would_settle_a_comparison(better, worse):
    def gain(count):
        wins, losses = round(better * count), round(worse * count)
        ours = np.repeat([1.0, 0, 1], [wins, losses, count - wins - losses])
        return difference(ours, np.repeat([0.0, 1], [wins, count - wins]))

    needed = questions_needed(gain(50 if better != 0.05 else 60), 50 if better != 0.05 else 60)
    assert verdict_of(gain(int(1.2 * needed))) != "undecided"
    assert verdict_of(gain(int(0.7 * needed))) == "undecided"
