"""Estimates against known physics, and the cases in which they must be withheld."""

import numpy as np
import pytest
from exact import T_C, linear_table, stationary_moments
from helpers import assert_within, codes, study

from llm_lattice_tui import fit, load, run
from llm_lattice_tui.errors import InputError

PAPER_GRID = np.geomspace(0.05, 3.2, 20).tolist()
WEAK = {"rule": "ising", "coupling": 0.06, "field": 0.52}


@pytest.mark.slow
def test_the_ising_preset_recovers_onsagers_values():
    result = run("ising")
    assert result.scaling["gamma_over_nu"] == pytest.approx(1.75, abs=0.1)
    assert result.scaling["critical_temperature"] == pytest.approx(T_C, rel=0.01)
    assert_within(result.scaling, "critical_temperature", T_C, sigmas=2)
    for name, known, tolerance in [
        ("gamma_over_nu_at_critical", 7 / 4, 0.06),
        ("beta_over_nu", 1 / 8, 0.03),
        ("one_over_nu", 1, 0.12),
        ("z", 2.17, 0.3),
        ("binder_at_critical", 0.61069, 0.01),
    ]:
        assert result.scaling[name] == pytest.approx(known, abs=tolerance)
        assert_within(result.scaling, name, known, sigmas=3)
    assert [each["name"] for each in result.scaling["classes"] if each["compatible"]] == [
        "2D Ising"
    ]
    assert "compatible with 2D Ising, but not" in result.conclusion["text"]
    for row in result.couplings.iter_rows(named=True):
        assert_within(row, "J", 1 / row["temperature"], sigmas=4.5)  # 128 comparisons
        assert_within(row, "h", 0, sigmas=4.5)
    assert (result.conclusion["kind"], result.warnings) == ("transition", [])


@pytest.mark.slow
def test_the_majority_rule_recovers_its_critical_temperature():
    result = run("majority")
    assert result.scaling["critical_temperature"] == pytest.approx(0.796, rel=0.02)
    assert codes(result) == {"nonlinear"}
    assert "have a field" not in result.conclusion["text"]


@pytest.mark.slow
def test_the_false_exponent_is_caught():
    honest, false = run("weak-relabel"), run("weak-reply")
    assert_within(honest.scaling, "gamma_over_nu", 0)
    assert "sector-mismatch" not in codes(honest)
    # A constant plus a part that grows as L² has a slope a little under 2.
    assert 1.8 < false.scaling["gamma_over_nu"] < 2
    assert_within(false.scaling, "gamma_over_nu_within", 0)
    assert "sector-mismatch" in codes(false)
    for result in (honest, false):
        assert result.scaling["critical_temperature"] is None
        assert result.conclusion["kind"] == "crossover"
        assert_within(result.conclusion, "field_over_coupling", 0.52 / 0.06)
    parts = false.points["chi_within"] + false.points["chi_between"]
    assert parts.to_list() == pytest.approx(false.points["chi_abs"].to_list())


@pytest.mark.slow(after=1)
@pytest.mark.parametrize("seed", range(5))
def test_short_noisy_runs_of_a_biased_agent_show_no_transition(seed):
    result = study(WEAK, [10, 12, 16], PAPER_GRID, seed=seed)
    assert result.scaling["critical_temperature"] is None


@pytest.mark.slow
def test_binder_curves_that_cross_where_a_field_fades_are_no_transition(monkeypatch):
    result = run("demo", set={"lattice.sizes": [16, 32]})
    assert result.scaling["critical_temperature"] is None
    assert result.conclusion["kind"] == "crossover"
    monkeypatch.setattr("llm_lattice_tui.crowd.scaling.crossing.MIN_CHI_EXPONENT", -9)
    assert load(result.path).scaling["critical_temperature"], "the curves do cross"


def test_no_coupling_is_invented():
    result = study({"rule": "ising", "coupling": 0.0, "field": 0.52}, [10, 24], PAPER_GRID)
    fitted = result.couplings.drop_nulls("J")
    assert 20 < len(fitted) < 40
    for row in fitted.iter_rows(named=True):
        assert_within(row, "J", 0)
        assert_within(row, "h", 0.52 / row["temperature"])
    cold = result.couplings.filter(size=24, temperature=0.05).row(0, named=True)
    assert (cold["J"], cold["J_policy"]) == (None, pytest.approx(0))
    assert cold["J_literal"] > 1  # what the printed recipe makes of it
    assert "saturated" in codes(result)
    assert "no coupling is measurable" in result.conclusion["text"]


def test_independent_agents_have_their_exact_susceptibility_and_autocorrelation():
    agent = {"rule": "ising", "coupling": 0.0, "field": 1.0}
    point = study(agent, [16], [1.5], sweeps=20_000, burn_in=0.01).points.row(0, named=True)
    m, kept = np.tanh(1 / 1.5), (1 - 1 / 256) ** 256
    assert_within(point, "sector_m", m)
    assert_within(point, "chi_abs", (1 - m**2) / 1.5)
    assert_within(point, "chi", (256 * m**2 + 1 - m**2) / 1.5)
    assert_within(point, "tau", (1 + kept) / (1 - kept))


@pytest.mark.slow
def test_odd_and_even_sizes_are_fitted_apart_unless_chosen():
    result = study(WEAK, [8, 9, 12, 13, 16], np.geomspace(0.3, 3, 7).tolist(), sweeps=3000)
    assert result.scaling["fit_sizes"] == [8, 12, 16]
    assert_within(result.scaling, "gamma_over_nu_odd", 0)
    assert "no significant parity effect" in result.conclusion["text"]

    chosen = load(result.path, fit_sizes=[9, 12, 16]).scaling
    peaks = [peak for peak in chosen["peaks"] if peak["size"] in (9, 12, 16)]
    size, chi, err = (np.array([p[k] for p in peaks]) for k in ("size", "chi_max", "chi_max_err"))
    slope = np.polyfit(np.log(size), np.log(chi), 1, w=chi / err)[0]
    assert chosen["gamma_over_nu"] == pytest.approx(slope)
    with pytest.raises(InputError, match="no size 10"):
        load(result.path, fit_sizes=[8, 10])


def test_pooling_sums_the_counts_of_neighbouring_temperatures():
    result = study(WEAK, [8], [0.5, 1, 2, 4])
    pooled = load(result.path, pool=3)
    assert pooled.couplings["updates"].to_list() == [n * 6 * 2 * 8**4 for n in (2, 3, 3, 2)]
    assert codes(pooled) - codes(result) >= {"pooled"}
    assert pooled.conclusion == result.conclusion


def test_a_peak_at_the_edge_gives_no_exponent():
    result = study({"rule": "ising"}, [8, 12], [3, 3.5, 4, 5], sweeps=3000)
    assert {"peak-at-edge", "few-sizes", "no-crossing"} <= codes(result)
    assert result.scaling["gamma_over_nu"] is None
    assert result.scaling["peaks"][0]["chi_max"] is None
    assert (result.conclusion["kind"], result.conclusion["steering_temperature"]) == (
        "undecided",
        None,
    )


def test_a_short_run_is_warned_of_and_auto_mends_it():
    short = study({"rule": "ising"}, [16], [T_C], sweeps=500)
    assert "short-run" in codes(short)
    assert short.points["tau"][0] is None
    auto = study({"rule": "ising"}, [16], [T_C, 5], sweeps="auto")
    assert "short-run" not in codes(auto)
    critical, hot = (auto.runs.filter(temperature=t) for t in auto.points["temperature"])
    assert critical["sweeps"].min() > 4 * hot["sweeps"].max()
    assert auto.counts["n"].sum() == 256 * auto.runs["sweeps"].sum()
    assert auto.counts.filter("late")["n"].sum() == 256 * auto.runs["late_sweeps"].sum()


@pytest.mark.slow
def test_auto_does_not_shrink_chi():
    exact = stationary_moments(4, linear_table([1 / T_C] * 4, 0))
    point = study({"rule": "ising"}, [4], [T_C], sweeps="auto", replicas=2000).points.row(
        0, named=True
    )
    assert_within(point, "chi_abs", 16 / T_C * (exact["m2"] - exact["abs_m"] ** 2), sigmas=3)
    assert point["chi_abs_err"] < 0.015 * point["chi_abs"]


def test_one_run_has_an_error_bar_only_if_it_is_long():
    assert study(WEAK, [8], sweeps=5000, replicas=1).points["abs_m_err"][0] > 0
    short = study(WEAK, [8], sweeps=40, replicas=1)
    assert short.points["abs_m_err"][0] is None
    assert "few-replicas" in codes(short)


def test_shuffled_labels_hide_the_field_and_say_so():
    result = study(WEAK, [8], sweeps=2000, prompt={"shuffle_labels": True})
    row = result.couplings.row(0, named=True)
    assert_within(row, "h", 0)
    assert row["h_policy"] == pytest.approx(0.52)
    assert "shuffled" in codes(result)


@pytest.mark.parametrize("seed", range(1, 5))
def test_a_symmetric_agent_that_weighs_positions_is_given_no_field(seed):
    agent = {"rule": "table", "table": linear_table((1.5, 0.4, 0.6, 0.2), 0)}
    text = study(agent, [16], sweeps=3000, seed=seed).conclusion["text"]
    assert "Neither a transition nor a field" in text


@pytest.mark.slow
def test_stripes_after_a_cold_start_are_not_the_peak():
    grid = [0.25, 0.5, 1, 1.5, 1.9, 2, 2.1, 2.2, 2.3, 2.4, 2.5, 2.6, 2.8, 3]
    result = study({"rule": "ising"}, [8, 12, 16], grid, sweeps=3000, burn_in=0.3)
    cold = result.points.filter(result.points["temperature"] < 1)
    striped = cold.filter(cold["chi_abs"].is_null())
    variance = striped["size"] ** 2 * (striped["m2"] - striped["abs_m"] ** 2)
    assert (variance / striped["temperature"]).max() > result.scaling["peaks"][-1]["chi_max"]
    assert T_C < result.conclusion["steering_temperature"] < 2.6
    assert "short-run" in codes(result)
    assert "sector-mismatch" not in codes(result)


def test_a_fit_on_two_bins_that_the_policy_contradicts_is_flagged(server, tmp_path):
    result = study({"model": "toy", "mode": "logprobs"}, [8], [0.05], sweeps=2000)
    row = result.couplings.row(0, named=True)
    assert (row["J"], row["h"]) == (None, None)
    assert "nonlinear" in codes(result)
    assert "in the policy itself" in result.conclusion["text"]
    assert "nonlinear" in codes(fit(result.path))
    result.counts.select("k", "n", "n_up").write_csv(by_k := tmp_path / "by-k.csv")
    fitted = fit(by_k)
    assert "two-bins" in codes(fitted)
    assert fitted.couplings["J"][0] is None
