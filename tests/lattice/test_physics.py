"""The engine against exact enumeration, and the protocols against their definitions."""

import threading

import numpy as np
import polars as pl
import pytest
from exact import PATTERNS, T_C, linear_table, stationary_moments
from helpers import assert_within, study

from llm_lattice_tui.agents.table import Table
from llm_lattice_tui.crowd.schedule import MAX_SERIES, Series, Window
from llm_lattice_tui.kinds.lattice import crowd, kernel
from llm_lattice_tui.kinds.lattice.adoption import fit_line, fittable
from llm_lattice_tui.kinds.lattice.crowd import Lattice
from llm_lattice_tui.stats.autocorrelation import integrated_time

SKEWED = linear_table((0.6, 0.1, 0.2, 0.1), 0.1)
RAGGED = np.random.default_rng(0).uniform(0.05, 0.95, 16).tolist()
MAJORITY = [1 / (1 + np.exp(-2 * np.sign(sum(spins)))) for spins in PATTERNS]
LONG = {"sweeps": 100_000, "burn_in": 0.01, "replicas": 16}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("size", "table", "published"),
    [
        (4, linear_table([1 / T_C] * 4, 0), {"abs_m": 0.843860, "m2": 0.761359}),
        (3, SKEWED, {"m": 0.275912, "abs_m": 0.535940, "m2": 0.383729}),
        (3, MAJORITY, {"abs_m": 0.688890, "m2": 0.550455}),
    ],
)
def test_the_enumeration_gives_the_reference_values(size, table, published):
    exact = stationary_moments(size, table)
    assert {name: exact[name] for name in published} == pytest.approx(published, abs=1e-6)


@pytest.mark.slow(after=1)
@pytest.mark.parametrize("size", [3, 4])
@pytest.mark.parametrize(
    ("agent", "temperature", "table"),
    [
        ({"rule": "ising"}, T_C, linear_table([1 / T_C] * 4, 0)),
        ({"rule": "ising", "coupling": 0.5, "field": -0.2}, 2, linear_table([0.25] * 4, -0.1)),
        ({"rule": "majority"}, 1, MAJORITY),
        ({"rule": "voter", "noise": 0.2}, 1, [0.1 + 0.8 * (sum(s) + 4) / 8 for s in PATTERNS]),
        ({"rule": "table", "table": SKEWED}, 1, SKEWED),
        ({"rule": "table", "table": RAGGED}, 1, RAGGED),
    ],
)
def test_moments_agree_with_enumeration(size, agent, temperature, table):
    point = study(agent, [size], [temperature], flip="none", **LONG).points.row(0, named=True)
    for name, value in stationary_moments(size, table).items():
        assert_within(point, name, value)
        assert point[f"{name}_err"] < 0.02


@pytest.mark.parametrize(("flip", "sign"), [("relabel", 1), ("reply", -1)])
def test_a_flip_takes_the_couplings_where_it_should(flip, sign):
    couplings = np.array([0.6, 0.1, 0.2, 0.1])
    result = study({"rule": "table", "table": SKEWED}, [3], flip=flip, **LONG)
    for sector, table in ((1, SKEWED), (-1, linear_table(sign * couplings, -0.1))):
        runs = result.runs.filter(sector=sector)
        assert len(runs) == 8
        for name, exact in stationary_moments(3, table).items():
            row = {name: runs[name].mean(), f"{name}_err": runs[name].std() / 8**0.5}
            assert_within(row, name, exact, sigmas=5)  # Student's t with 7 degrees: p = 0.002

    # With the flip undone, each sector's counts show the policy itself.
    sums = result.counts.group_by("sector", "pattern").agg(pl.col("n", "n_up").sum())
    for _, pattern, n, n_up in sums.iter_rows():
        p = SKEWED[pattern]
        assert abs(n_up / n - p) < 4 * (p * (1 - p) / n) ** 0.5


def test_the_update_log_replays_to_the_series_and_the_counts():
    agent = {"rule": "table", "table": RAGGED}
    result = study(agent, [5], sweeps=20, start="up", flip="none", replicas=1, log_updates=True)
    spins, m = np.ones((5, 5), int), []
    for row in result.updates.iter_rows(named=True):
        r, c = divmod(row["site"], 5)
        around = (spins[r, (c + 1) % 5], spins[r, c - 1], spins[(r + 1) % 5, c], spins[r - 1, c])
        assert (PATTERNS[row["pattern"]], row["k"], row["before"]) == (
            around,
            sum(around),
            spins[r, c],
        )
        spins[r, c] = row["after"]
        if (row["step"] + 1) % 25 == 0:
            m.append(spins.mean())
    assert result.series["m"].to_list() == pytest.approx(m)
    assert result.runs["m2"][0] == pytest.approx(np.mean(np.square(m[14:])))
    assert result.counts.filter("late")["n"].sum() == 6 * 25
    assert result.counts["n_up"].sum() == (result.updates["after"] == 1).sum()


def table_of(p_up):
    return Table(np.stack([1 - p_up, p_up], axis=-1), np.zeros(1), retries=False)


def test_a_run_is_the_same_however_it_is_cut():
    table = table_of(np.repeat(RAGGED, 2).reshape(16, 2))
    whole, cut = (Lattice(7, "random", 3).follow(table) for _ in range(2))
    expected = whole.advance(5000).series
    pieces = [cut.advance(updates).series for updates in (1, 48, 1024, 2000, 1927)]
    assert np.array_equal(np.concatenate(pieces), expected)
    assert np.array_equal(whole.held, cut.held)


def test_certain_answers_are_never_broken():
    result = study({"rule": "voter"}, [8], sweeps=50_000, start="down", flip="none", replicas=1)
    assert result.counts["n_up"].sum() == 0


@pytest.mark.parametrize(("start", "ups"), [("up", 25), ("down", 0), ("split", 12)])
def test_starts(start, ups):
    assert Lattice(5, start, 1).held.sum() == ups


def test_zero_temperature_is_greedy_and_has_no_chi():
    result = study({"rule": "ising", "field": 5.0}, [4], [0], sweeps=200)
    point = result.points.row(0, named=True)
    assert (point["abs_m"], point["chi"], point["chi_abs"]) == (1, None, None)


def ar1(count, rho):
    from scipy.signal import lfilter

    return lfilter([1], [1, -rho], np.random.default_rng(1).normal(size=count))


def test_autocorrelation_time_of_a_known_process():
    tau, count = (1 + 0.9) / (1 - 0.9), 400_000
    assert integrated_time(ar1(count, 0.9)) == pytest.approx(tau, rel=4 * (20 * tau / count) ** 0.5)
    assert integrated_time(np.ones(100)) is None


def test_a_long_history_is_thinned_but_measured_whole():
    m = 0.5 + ar1(1_000_003, 0.9) / 50
    series, window = Series(), Window()
    for piece in np.array_split(m, 37):
        series.add(piece)
        window.add(piece)
    assert MAX_SERIES / 2 < len(series.m) <= MAX_SERIES
    assert np.array_equal(series.m, m[series.sweeps - 1])
    assert window.moments == pytest.approx([m.mean(), abs(m).mean(), (m**2).mean(), (m**4).mean()])
    # 7,812 blocks that are nearly independent, summed over a window of about six.
    assert window.tau() == pytest.approx(19, rel=4 * (26 / 7812) ** 0.5)


def test_the_fit_is_a_regression_weighted_by_n_over_bins_with_both_answers():
    by_k = np.array([[900, 4], [300, 40], [200, 150], [50, 400], [0, 7000]])
    line = fit_line(by_k, fittable(by_k))
    down, up = by_k[1:4].T
    logit = np.log((up + 0.5) / (down + 0.5))
    assert line.value == pytest.approx(np.polyfit([-2, 0, 2], logit, 1, w=np.sqrt(up + down)) / 2)
    assert fit_line(by_k[[0, 0, 2, 4, 4]], fittable(by_k[[0, 0, 2, 4, 4]])) is None


@pytest.mark.parametrize(("size", "pinned"), [(2, 0), (5, 0), (5, 7), (40, 0), (40, 100)])
def test_plain_python_makes_the_very_updates_of_the_kernel(size, pinned, monkeypatch):
    table = table_of(np.random.default_rng(size).choice([0, 0.1, 0.5, 0.77, 1], (16, 2)))
    monkeypatch.setattr(crowd, "KERNEL_LOADING", loading := threading.Event())
    one, other = (Lattice(size, "random", 2**63 + 5).follow(table) for _ in range(2))
    for lattice in (one, other):
        lattice.pin(np.arange(lattice.agents) < pinned)
    for updates in (3, 0, 5000):
        loading.clear()
        compiled = one.advance(updates)
        loading.set()
        with monkeypatch.context() as patch:
            patch.delattr(kernel, "update")
            plain = other.advance(updates)
        assert plain.series.tolist() == compiled.series.tolist()
        assert plain.counts.tolist() == compiled.counts.tolist()
        assert (other.step, other.held.tolist()) == (one.step, one.held.tolist())
