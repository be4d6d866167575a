"""The 95% intervals of a committee cover the truth about 95% of the time."""

import math
from itertools import combinations

import numpy as np
import polars as pl
import pytest
from scipy.stats import binomtest

from llm_lattice_tui.kinds.committee.scoring.best import best_of, gain_over_best
from llm_lattice_tui.kinds.committee.scoring.summary import Tables, summarise
from llm_lattice_tui.kinds.committee.scoring.votes import chance_of_win, share_of_win
from llm_lattice_tui.kinds.committee.spending import Cost
from llm_lattice_tui.kinds.committee.tables import COSTED
from llm_lattice_tui.stats.shares import (
    difference,
    gains_of_many,
    questions_needed,
    share,
    verdict_of,
)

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
    runs |= {name: 1.0 for arm in COSTED for name in Cost().columns(arm)} | {"early_stop": 0.5}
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
        "changes_alone": (rng.random(shape[:3]) > softmax(fields)[..., 0]).ravel().astype(float),
        "is_corrected": 0.5,
        "wrong": 1 - before[..., 0].ravel(),
        "agent": np.tile(np.arange(SIZE), questions * REPLICAS),
        **Cost().columns("greedy"),
        "silenced": 0.0,
    }
    moves = each | {"round": 1, "sampled": True, "own": before.argmax(axis=-1).ravel()}
    lists = {"peers": peers.reshape(-1, 3).astype(int), "chances": after.reshape(-1, 3)}
    moves = pl.DataFrame(moves | lists).with_columns(pl.col(*lists).arr.to_list())
    moves = moves.with_columns(order=pl.lit(None, pl.String))
    asked = {"question": np.arange(questions), "choices": [["x", "y", "z"]] * questions}
    asked = pl.DataFrame(asked | {"answer": "A", "decision": "A"})
    letters = np.array([*"ABC"])[after.argmax(axis=-1).ravel()]
    answers = each | {"agent": agents["agent"], "arm": "discussion", "round": 1, "choice": letters}
    return Tables(pl.DataFrame(runs), pl.DataFrame(agents), moves, asked, pl.DataFrame(answers))


@pytest.mark.slow
def test_intervals_cover_over_many_sets_of_questions():
    rng, sets = np.random.default_rng(1), 300
    many = simulated(40_000, rng)
    truth = summarise(many._replace(moves=many.moves.head(0))).estimates
    fixed = ("is_corrected", "constant")
    truth = {name: each.value for name, each in truth.items() if each and name not in fixed}
    truth |= {"J": COUPLING, "inertia": INERTIA}
    found = [summarise(simulated(60, rng)).estimates for _ in range(sets)]
    error = math.sqrt(0.95 * 0.05 / sets)
    covered = {
        name: np.mean([each[name].low <= value <= each[name].high for each in found])
        for name, value in truth.items()
    }
    assert min(covered.values()) > 0.95 - 3.5 * error, covered
    # Exact intervals cover more often than they must, but these two have no exact ones.
    assert abs((covered["J"] + covered["inertia"]) / 2 - 0.95) < 3 * error, covered


@pytest.mark.parametrize(("events", "questions"), [(0, 10), (0, 50), (3, 50), (29, 30), (7, 7)])
def test_whole_events_get_clopper_and_pearsons_interval(events, questions):
    found = share(np.repeat([1.0, 0], [events, questions - events]))
    exact = binomtest(events, questions).proportion_ci()
    assert (found.low, found.high) == pytest.approx((exact.low, exact.high), abs=1e-6)


@pytest.mark.slow(after=5)
@pytest.mark.parametrize(
    ("values", "chances"),
    [([0, 1], [0.95, 0.05]), ([0.1, 1], [0.95, 0.05]), ([0, 0.25, 0.5, 1], [0.7, 0.1, 0.1, 0.1])],
)
@pytest.mark.parametrize("questions", [20, 50, 200])
def test_a_gate_at_the_true_value_passes_no_more_often_than_its_level(values, chances, questions):
    rng, sets, truth = np.random.default_rng(2), 400, np.dot(values, chances)
    found = [share(rng.choice(np.array(values, float), questions, p=chances)) for _ in range(sets)]
    limit = 0.025 + 3 * math.sqrt(0.025 * 0.975 / sets)
    assert np.mean([each.high < truth for each in found]) < limit
    assert np.mean([each.low > truth for each in found]) < limit


def equals(rng, questions, count):
    """The scores of equal agents or designs, who find the same questions hard."""
    return (rng.random((questions, count)) < rng.beta(2, 1, (questions, 1))).astype(float)


@pytest.mark.slow(after=1)
@pytest.mark.parametrize(("designs", "sets"), [(2, 400), (4, 200), (20, 20)])
def test_equal_designs_are_rarely_said_to_differ(designs, sets):
    rng = np.random.default_rng(3)
    differ = [
        any(verdict_of(gain) in ("better", "worse") for gain in gains_of_many(pairs))
        for pairs in ([*combinations(equals(rng, 100, designs).T, 2)] for _ in range(sets))
    ]
    assert np.mean(differ) < 0.05 + 2 * math.sqrt(0.05 * 0.95 / sets)


def test_among_many_designs_the_one_that_differs_is_found():
    scores = equals(np.random.default_rng(4), 400, 5)
    scores[::2, 4] = 0
    verdicts = [*map(verdict_of, gains_of_many([*combinations(scores.T, 2)]))]
    assert [n for n, each in enumerate(verdicts) if each == "better"] == [3, 6, 8, 9]


@pytest.mark.slow
def test_the_best_of_nine_equal_members_is_not_flattered():
    rng, sets = np.random.default_rng(5), 200
    samples = [equals(rng, 100, 10) for _ in range(sets)]
    best = [best_of(each[:, 1:]).value for each in samples]
    assert abs(np.mean(best) - 2 / 3) < 3 * np.std(best) / math.sqrt(sets)
    verdicts = [verdict_of(gain_over_best(each[:, 0], each[:, 1:])) for each in samples]
    assert 1 - verdicts.count("undecided") / sets < 0.05


def test_unlike_agents_are_simulated_to_the_exact_vote():
    chances = np.array([[0.5, 0.3, 0.2, 0]] * 4 + [[0.5 + 1e-9, 0.3, 0.2 - 1e-9, 0]])
    assert abs(chance_of_win(chances, 0, seed=1) - 0.6125) < 4 * 0.5 / math.sqrt(2000)


@pytest.mark.slow(after=2)
@pytest.mark.parametrize("losses", [0, 0.05, 0.15])
@pytest.mark.parametrize("pilot", [30, 200])
def test_the_advised_questions_find_a_gain_of_five_points(losses, pilot):
    rng = np.random.default_rng(6)

    def differences(count):
        return rng.choice([1.0, -1, 0], count, p=[losses + 0.05, losses, 0.95 - 2 * losses])

    samples = [differences(questions_needed(differences(pilot))) for _ in range(400)]
    assert np.mean([difference(each, 0 * each).low > 0 for each in samples]) >= 0.7
