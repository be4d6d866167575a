"""Tipping shares against published values, a plain power of the chain, and simulated groups."""

import math

import helpers
import numpy as np
import polars as pl
import pytest

import llm_lattice_tui as ll
from llm_lattice_tui.agents.curve import AdoptionCurve, opinion
from llm_lattice_tui.agents.policy import Policy
from llm_lattice_tui.agents.rules import curie_weiss
from llm_lattice_tui.errors import InputError
from llm_lattice_tui.kinds.group.chains import fewest_stubborn, flip_chance, tables_of
from llm_lattice_tui.kinds.group.stubborn import describe_tipping
from llm_lattice_tui.kinds.group.tipping import tipping_of
from llm_lattice_tui.preset.prompt import Protocol


def rule(size, beta, field=0.0):
    m = opinion(np.arange(size), size)
    return AdoptionCurve(m, curie_weiss(size, beta, field), np.zeros(size))


def tipping(size, beta, field=0.0, **protocol):
    return tipping_of(size, 1.0, rule(size, beta, field), Protocol(**protocol))


def by_matrix_power(table, stubborn, sweeps):
    size = len(table)
    rest = size - stubborn
    goal = rest // 2 + 1
    step = np.zeros((goal + 1, goal + 1))
    for won in range(goal):
        step[won, won + 1] = (rest - won) / rest * table[stubborn + won, 0, 1]
        step[won, won - 1] += won / rest * table[stubborn + won - 1, 1, 0]
    step += np.diag(1 - step.sum(axis=1))
    return np.linalg.matrix_power(step, sweeps * size)[0, goal]


def study(out, replicas=2, **changes):
    preset = {
        "agent": {"rule": "curie-weiss", "beta": 3, "field": 0.5},
        "group": {"sizes": [20], "stubborn": 0.3},
        "run": {"temperatures": [1], "replicas": replicas},
        "prompt": {"shuffle_labels": False},
    }
    return ll.run(preset, out=out, set=changes, workers=1)


@pytest.mark.parametrize(
    ("size", "even", "along", "against"),
    [(20, 4, 2, 6), (50, 11, 6, 15), (100, 22, 13, 32), (400, 94, 57, 133)],
)
def test_reference_values(size, even, along, against):
    plain, pushed = tipping(size, 3).rows(), tipping(size, 3, 0.5).rows()
    assert [(row["towards"], row["share"]) for row in plain + pushed] == [
        ("first", even / size),
        ("second", even / size),
        ("first", along / size),
        ("second", against / size),
    ]
    assert round(plain[0]["spinodal"], 3) == 0.243
    assert all(row["outlasts"] for row in plain + pushed)


def test_chance_and_search_equal_a_power_of_the_chain_on_ragged_curves():
    rng = np.random.default_rng(0)
    for size, sweeps in [(2, 1), (3, 100), (9, 2), (16, 10**4), (40, 5), (40, 100), (120, 30)]:
        m = opinion(np.arange(size), size)
        policy = Policy(5 * m + rng.normal(size=size), rng.uniform(0, 0.3, size))
        tables = tables_of([AdoptionCurve(m, policy)], size, Protocol(on_invalid="keep"))
        tried = np.arange(size // 2 + 1)
        exact = np.array([by_matrix_power(tables[0], each, sweeps) for each in tried])
        assert flip_chance(tables, tried[None], sweeps)[0] == pytest.approx(exact, abs=1e-7)
        rough = flip_chance(tables, tried[None], sweeps, rough=True)[0]
        assert rough == pytest.approx(exact, abs=2e-3)
        assert fewest_stubborn(tables, sweeps)[0] == min(tried[exact >= 0.5], default=math.inf)


def test_flips_that_need_nobody_fade_or_cannot_be_made():
    def found(*curve):
        return [(row["agents"], row["outlasts"]) for row in tipping(50, *curve).rows()]

    assert found(0.5) == [(0, False), (0, False)]
    (easy, hard) = found(1.5, 0.5)
    assert (easy, hard[1]) == ((0, True), False)
    assert found(1, 2) == [(0, True), (None, None)]
    assert 'to "b" fades once' in describe_tipping([tipping(50, 1.5, 0.5)], "ab")[0]
    large = tipping(5000, 3).rows()[0]
    assert (large["method"], round(large["share"], 3)) == ("spinodal", 0.243)


def test_the_range_of_a_noisy_curve_covers_the_truth():
    rng, m, covered = np.random.default_rng(1), np.linspace(-1, 1, 11), []
    truth = tipping(30, 2).shares[0].value
    for _ in range(20):
        ups = rng.binomial(100, (1 + np.tanh(2 * m)) / 2)
        curve = AdoptionCurve(m, Policy.from_tallies(np.stack([ups, 100 - ups, 0 * ups], axis=1)))
        found = tipping_of(30, None, curve, Protocol())
        covered += [share.lower <= truth <= share.upper for share in found.shares]
        assert all(0 < share.upper - share.lower < 0.25 for share in found.shares)
    assert np.mean(covered) >= 0.85
    assert "95% range" in describe_tipping([found], "ab")[0]


def test_simulated_groups_agree_with_the_chain(tmp_path):
    runs = 1000
    found = study(tmp_path / "a", runs, **{"run.sweeps": 30})
    (point,) = found.points.to_dicts()
    table = tables_of([rule(20, 3, -0.5)], 20, Protocol())[0]
    chance = by_matrix_power(table, 6, 30)
    assert 0.2 < chance < 0.8
    assert point["flip_chance"] == pytest.approx(chance, abs=1e-7)
    assert abs(point["flipped"] / runs - chance) < 3 * math.sqrt(chance * (1 - chance) / runs)
    assert f"{point['flipped']} of 1,000 runs" in found.conclusion["text"]
    # The stubborn never leave their label, and the rest start at the other.
    assert found.series["m"].max() == pytest.approx(0.4)


def test_a_study_takes_the_curve_as_it_acts_and_a_probe_as_given(tmp_path):
    shuffled = study(tmp_path / "a", **{"prompt.shuffle_labels": True, "group.stubborn": 0})
    assert shuffled.tipping["share"].n_unique() == 1
    probed = ll.probe(
        preset="curie-weiss", set={"agent.beta": 3, "agent.field": 0.5, "group.sizes": [50]}
    )
    assert probed.tipping["agents"].to_list() == [6, 15]


def test_another_start_counts_how_runs_end(tmp_path):
    found = study(tmp_path / "a", 20, **{"run.start": "split"})
    assert found.points["flipped"].to_list() == [None]
    assert found.points["ended_second"][0] >= 15
    assert "end with most of the rest" in found.conclusion["text"]


@pytest.mark.parametrize(
    ("stubborn", "cause"),
    [(30, "is a share of the group"), (1, "no agent free"), (0.99, "20 of the 20"), (0.01, "0 of")],
)
def test_too_many_or_too_few_stubborn_agents_are_refused(tmp_path, stubborn, cause):
    with pytest.raises(InputError, match=cause):
        study(tmp_path / "a", **{"group.stubborn": stubborn})


def test_a_live_model_never_asks_the_stubborn(server):
    group = {"stubborn": 0.3}
    found = helpers.study(helpers.TOY | {"mode": "live"}, [10], group=group, sweeps=3, replicas=4)
    updates = found.updates.with_columns(ups=pl.col("others_up") + (pl.col("after") > 0))
    assert updates["site"].max() < 7
    fewest = updates.group_by("replica").agg(pl.col("ups").min())["ups"]
    assert found.points.select("flipped", "flip_chance").row(0) == ((fewest <= 3).sum(), None)
