"""The pooled autocorrelation time, and the warning that a crowd had not settled."""

import numpy as np
import pytest
from helpers import assert_within, codes, study
from scipy.signal import lfilter

from llm_lattice_tui import run
from llm_lattice_tui.crowd.scaling.windows import start_differs
from llm_lattice_tui.stats.autocorrelation import integrated_time, pooled_time

BIASED = {"rule": "ising", "field": 0.1}


def ar1(shape, tau, seed=1):
    """Return settled series of unit variance, whose τ = (1 + ρ)/(1 − ρ) is known."""
    rho, (*runs, length) = (tau - 1) / (tau + 1), shape
    noise = np.random.default_rng(seed).normal(size=(*runs, length + 20 * tau))
    return lfilter([np.sqrt(1 - rho**2)], [1, -rho], noise)[..., -length:]


def variance(result):
    """Return the variance of |m|, which is χ but for a factor, and is never withheld."""
    return result.points["m2"][0] - result.points["abs_m"][0] ** 2


def test_pooling_shows_the_shortness_that_each_window_hides():
    windows = ar1((200, 60), 8)
    assert np.mean([*map(integrated_time, windows)]) < 5
    tau = pooled_time([windows[:100], windows[100:] + 7])
    assert abs(tau.value - 8) < 3 * tau.err < 4


@pytest.mark.parametrize("sectors", [(2, 3), (1, 1)])
def test_the_error_of_tau_covers_the_truth_at_fifty_tau(sectors):
    taus = [pooled_time(each) for each in ar1((300, *sectors, 400), 8)]
    covered = np.mean([abs(tau.value - 8) < tau.err for tau in taus])
    assert covered > 0.68 - 3 * np.sqrt(0.68 * 0.32 / len(taus))


@pytest.mark.parametrize("sweeps", [3000, 40_000])
def test_tau_is_exact_whether_or_not_the_series_is_thinned(sweeps):
    agent, kept = {"rule": "ising", "coupling": 0.0, "field": 1.0}, (1 - 1 / 64) ** 64
    point = study(agent, [8], [1.0], sweeps=sweeps, burn_in=0.1).points.row(0, named=True)
    assert_within(point, "tau", (1 + kept) / (1 - kept))
    assert point["tau_err"] < 0.1 * point["tau"]


def test_a_thinned_series_that_resolves_tau_agrees_with_the_runs_own():
    result = study({"rule": "ising"}, [12], [2.3], sweeps=16_000, burn_in=0.1)
    assert result.series["sweep"].min() == 4
    assert result.points["tau"][0] > 20
    assert_within(result.points.row(0, named=True), "tau", result.runs["tau"].mean(), sigmas=1)


@pytest.mark.slow
def test_each_tau_on_the_papers_grid_agrees_with_a_far_longer_run():
    cold = np.geomspace(0.05, 3.2, 20).tolist()
    grid = {"lattice.sizes": [10, 16], "run.temperatures": cold, "run.burn_in": 0.7}
    short = run("quick", set=grid | {"run.sweeps": "paper"})
    long = run("quick", set=grid | {"run.sweeps": 4000, "run.burn_in": 0.1, "seed": 7})
    both = short.points.join(long.points, on=["size", "temperature"])
    given = both.drop_nulls("tau")
    errors = np.hypot(given["tau_err"], given["tau_err_right"])
    assert len(given) >= 5
    assert ((given["tau"] - given["tau_right"]).abs() < 3 * errors).all()
    assert both.filter(both["tau_right"] > 6)["tau"].is_null().all()
    assert "no-tau" in codes(short)
    assert "unsettled" not in codes(short) | codes(long)


@pytest.mark.parametrize("replicas", [1, 6])
def test_a_window_without_burn_in_is_unsettled(replicas):
    raw, burnt = (
        study(BIASED, [32], [1.5], burn_in=burn_in, replicas=replicas) for burn_in in (0, 0.5)
    )
    assert variance(raw) > 10 * variance(burnt)
    assert "unsettled" in codes(raw) - codes(burnt)
    assert raw.points["tau"][0] is None


def test_a_start_that_thinning_hides_is_unsettled():
    agent = {"rule": "ising", "coupling": 0.0, "field": 4.0}
    raw, burnt = (
        study(agent, [16], [1.0], sweeps=40_000, burn_in=burn_in, replicas=2)
        for burn_in in (0, 0.01)
    )
    assert raw.series["sweep"].min() == 16
    assert variance(raw) > 1.5 * variance(burnt)
    assert "unsettled" in codes(raw) - codes(burnt)


@pytest.mark.slow(after=2)
@pytest.mark.parametrize("replicas", [1, 2, 6])
def test_settled_runs_raise_no_alarm_over_a_large_grid(replicas):
    grid = np.linspace(0.8, 3.5, 30).tolist()
    result = study({"rule": "ising"}, [4, 6], grid, sweeps=1500, replicas=replicas, start="up")
    assert "unsettled" not in codes(result)


def test_skewed_noise_raises_no_alarm_and_a_common_drift_does():
    for runs in ar1((300, 6, 300), 5) ** 2:
        assert not start_differs([runs], 3, 0)
    drifting = ar1((6, 300), 5) + 5 * np.exp(-np.arange(300) / 10)
    assert start_differs([drifting], 5, 0)
