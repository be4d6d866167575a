"""Crowds whose numbers come out wrong unless they are measured with care, or withheld."""

import numpy as np
import pytest
import tomli_w
from exact import T_C, linear_table, stationary_moments
from helpers import TOY, assert_within, codes, command, study

from llm_lattice_tui import fit, run
from llm_lattice_tui.agents.curve import AdoptionCurve
from llm_lattice_tui.agents.policy import Policy
from llm_lattice_tui.kinds.group.chains import exact_time, time_with_open_ends
from llm_lattice_tui.kinds.group.force import adoption, fit_force
from llm_lattice_tui.preset.loading import load_preset, load_variants
from llm_lattice_tui.preset.prompt import Protocol
from llm_lattice_tui.study.plan import Setup, plans_of

ISING = {"rule": "ising"}
FLUCTUATIONS = ["chi", "chi_abs", "chi_within", "chi_between", "binder", "tau"]


def without_length(kind="lattice", sizes=(4,), agent=ISING, temperatures=(T_C,), **keys):
    run_settings = {"temperatures": list(temperatures), **keys}
    return {"agent": agent, kind: {"sizes": list(sizes)}, "run": run_settings}


@pytest.mark.slow
def test_a_shortened_potts_gives_its_exponent_at_the_critical_temperature():
    grid = [1.87, 1.9, 1.93, 1.96, 1.99, 2.02, 2.05, 2.09, 2.13, 2.2, 2.3]
    shortened = {"network.sizes": [6, 8, 12], "run.temperatures": grid, "run.sweeps": 20_000}
    result = run("potts", set=shortened)
    scaling = result.scaling
    assert scaling["gamma_over_nu"] - 26 / 15 > 3 * scaling["gamma_over_nu_err"]
    assert_within(scaling, "gamma_over_nu_at_critical", 26 / 15, sigmas=2)
    assert scaling["gamma_over_nu_at_critical_err"] < 0.1
    classes = {each["name"]: each["compatible"] for each in scaling["classes"]}
    assert (classes["three-state Potts"], classes["3D Ising"]) == (True, False)
    assert result.conclusion["text"].count("γ/ν") == 1
    assert f"γ/ν = {scaling['gamma_over_nu_at_critical']:.2f}" in result.conclusion["text"]


@pytest.mark.parametrize(
    ("agent", "temperature", "keys", "code"),
    [
        (ISING | {"field": 0.1}, 1.5, {"sweeps": 600, "burn_in": 0}, "unsettled"),
        (ISING, 0.8, {"sweeps": 100, "replicas": 12}, "short-run"),
        (ISING, T_C, {"sweeps": 500}, "short-run"),
    ],
)
def test_runs_that_have_not_settled_give_no_chi(agent, temperature, keys, code, capsys):
    result = study(agent, [16], [temperature], **keys)
    assert code in codes(result)
    (point,) = command(capsys, "report", result.path, "--json").json["studies"][0]["points"]
    assert {point[name + end] for name in FLUCTUATIONS for end in ("", "_err")} == {None}
    assert point["abs_m"] > 0


@pytest.mark.slow
def test_many_short_runs_together_give_the_exact_chi():
    exact = stationary_moments(4, linear_table([1 / T_C] * 4, 0))
    result = study(ISING, [4], [T_C], sweeps=200, burn_in=0.5, replicas=200)
    point = result.points.row(0, named=True)
    assert point["tau"] is None
    assert codes(result) & {"no-tau", "short-run"} == {"no-tau"}
    assert_within(point, "chi_abs", 16 / T_C * (exact["m2"] - exact["abs_m"] ** 2), sigmas=3)


def test_a_coarse_grid_gives_no_exponent():
    result = study(ISING, [8, 12, 16], [1.6, 2.4, 3.2], sweeps=6000, start="up")
    assert "coarse-grid" in codes(result)
    assert result.scaling["gamma_over_nu"] is None
    assert result.scaling["peaks"][-1]["chi_max"] is None
    assert "γ/ν" not in result.conclusion["text"]


def test_a_curved_fit_on_k_is_withheld():
    result = study({"rule": "majority"}, [8], [1.0], sweeps=500)
    for each in (result, fit(result.path)):
        row = each.couplings.row(0, named=True)
        assert "nonlinear" in codes(each)
        assert (row["J"], row["h"]) == (None, None)
        assert row["verdict"]


def test_fit_carries_the_errors_of_a_sampled_policy(server):
    result = study(TOY | {"mode": "sampled", "samples": 20}, [6], [2.0], sweeps=500)
    fitted = fit(result.path).couplings
    assert fitted["h_literal_err"][0] == pytest.approx(result.couplings["h_literal_err"][0])


def curve_of(m, beta, bias=0):
    policy = Policy.from_probabilities(adoption(m, beta, bias))
    return AdoptionCurve(m, policy, np.full(len(m), 1e-3))


def test_a_bias_seen_from_one_side_is_not_taken_for_force():
    force = fit_force(20, None, curve_of(np.linspace(0.1, 1, 10), beta=0, bias=1))
    assert force.row()["beta"] is None
    assert force.bias.value == pytest.approx(1)


def test_the_exact_time_of_a_curve_without_its_ends_covers_the_truth():
    m = np.linspace(-1, 1, 41)
    truth = exact_time(curve_of(m, 1.1), 100, Protocol(), "split").value
    cut = curve_of(m[2:-2], 1.1)
    level = exact_time(cut, 100, Protocol(), "split")
    assert abs(level.value - truth) > 5 * level.err
    found = time_with_open_ends(cut, 1.1, 100, Protocol(), "split")
    assert abs(found.value - truth) < 2 * found.err < 3 * abs(level.value - truth)


@pytest.mark.parametrize("kind", ["lattice", "network"])
def test_a_run_with_no_length_lasts_until_it_has_settled(kind):
    result = run(without_length(kind, [12], temperatures=[T_C, 5]))
    assert not {"short-run", "unsettled"} & codes(result)
    assert result.points["chi_abs"].null_count() == 0
    critical, hot = (result.runs.filter(temperature=t) for t in result.points["temperature"])
    assert critical["sweeps"].min() > 2 * hot["sweeps"].max()


@pytest.mark.parametrize(("kind", "fixed"), [("lattice", "paper"), ("network", 1000)])
def test_calls_and_logs_keep_a_fixed_length(kind, fixed):
    assert load_preset(without_length(kind, agent=TOY)).run.sweeps == "auto"
    assert load_preset(without_length(kind, agent=TOY | {"mode": "live"})).run.sweeps == fixed
    assert load_preset(without_length(kind, log_updates=True)).run.sweeps == fixed
    both = load_variants(without_length(kind, agent=TOY), vary={"agent.mode": ["sampled", "live"]})
    assert [plan.preset.run.sweeps for plan in plans_of(both, None, Setup())] == [fixed] * 2


@pytest.mark.parametrize(("kind", "fixed"), [("lattice", "paper"), ("network", 1000)])
@pytest.mark.parametrize("named", [True, False])
def test_a_folder_of_the_fixed_length_goes_on_with_it(kind, fixed, named, tmp_path):
    out = tmp_path / "study" if named else None
    earlier = run(without_length(kind, sweeps=fixed, replicas=1), out=out)
    grown = run(without_length(kind, replicas=2), out=out)
    assert grown.path == earlier.path
    assert grown.runs["sweeps"].to_list() == [32 if fixed == "paper" else fixed] * 2


@pytest.mark.parametrize("kind", ["lattice", "network"])
def test_a_dry_run_brackets_an_open_length(kind, tmp_path, capsys):
    (path := tmp_path / "open.toml").write_text(tomli_w.dumps(without_length(kind)))
    (cost,) = command(capsys, "run", path, "--dry-run", "--json").json["studies"]
    assert cost["updates"] <= 16 * run(path).runs["sweeps"].sum() <= cost["updates_max"]
    assert any("auto" in note for note in cost["notes"])
