"""Crowds that agree by drift or lean by chance, and logs whose replies were lost from one label."""

from itertools import combinations

import numpy as np
import polars as pl
import pytest
from helpers import assert_within, codes, command, study

from llm_lattice_tui import fit, probe, run
from llm_lattice_tui.errors import InputError

K, M = np.arange(-4, 5, 2), np.linspace(-1, 1, 21)


def voter(view):
    return {label: view.peers.count(label) / len(view.peers) for label in view.options}


def lazy_voter(view):
    return {label: share + 2 * (label == view.own) for label, share in voter(view).items()}


def verdicts(**arguments):
    return probe(**{"temperatures": [1.0]} | arguments).temperatures["verdict"].to_list()


def network(labels):
    return {"network": {"sizes": [4]}, "prompt": {"labels": [*labels]}}


@pytest.mark.parametrize(
    "preset",
    [
        {"lattice": {"sizes": [4]}},
        {"group": {"sizes": [3, 5, 10, 20]}},
        *map(network, ["ab", "abc"]),
    ],
)
def test_agents_who_copy_a_random_peer_are_copying(preset):
    assert set(verdicts(agent=voter, preset=preset)) == {"copying"}


def test_neither_noise_nor_inertia_makes_copying_cooperative():
    assert verdicts(preset={"agent": {"rule": "voter", "noise": 0.1}}) == ["copying"]
    assert verdicts(agent=lazy_voter, preset=network("abc")) == ["copying"]


@pytest.mark.parametrize(
    ("preset", "temperature"),
    [({}, 3.8), (network("abc"), 3.0), (network("abcdef"), 2.0), ({"group": {"sizes": [4, 5]}}, 1)],
)
def test_the_weakest_ising_agents_who_agree_are_not_copying(preset, temperature):
    agent = {"rule": "curie-weiss", "beta": 1.2} if "group" in preset else {"rule": "ising"}
    found = verdicts(preset=preset | {"agent": agent}, temperatures=[temperature])
    assert set(found) == {"cooperative"}


def test_a_majority_rule_is_not_copying_where_just_half_have_two_neighbours(tmp_path):
    def majority(view):
        return {label: float(share >= 0.5) for label, share in voter(view).items()}

    # Four agents have two neighbours, and the other four have five.
    edges = [*combinations(range(4), 2), *((4 + n, (n + k) % 4) for n in range(4) for k in (0, 1))]
    (file := tmp_path / "edges.txt").write_text("".join(f"{a} {b}\n" for a, b in edges))
    preset = {"network": {"file": str(file)}}
    assert verdicts(agent=majority, preset=preset) == ["cooperative"]
    assert verdicts(agent=voter, preset=preset) == ["copying"]
    assert verdicts(agent=majority, preset={"network": {"shape": "star", "sizes": [6]}}) == [
        "copying"
    ]


def test_agents_who_follow_only_unanimity_are_weak():
    table = [0.0, *[0.5] * 14, 1.0]
    assert verdicts(preset={"agent": {"rule": "table", "table": table}}) == ["weak"]


def saved(tmp_path, **columns):
    pl.DataFrame(columns).write_csv(path := tmp_path / "log.csv")
    return path


def test_the_logs_of_voters_are_copying(tmp_path):
    lattice = fit(saved(tmp_path, k=K, n=8000, n_up=1000 * (K + 4)))
    assert lattice.couplings["verdict"].to_list() == ["copying"]
    n_up = np.arange(0, 20_001, 1000)
    group = fit(saved(tmp_path, size=10, m=M, n_up=n_up, n_down=n_up[::-1]))
    assert group.majority_force["verdict"].to_list() == ["copying"]


@pytest.mark.slow(after=1)
@pytest.mark.parametrize(("agents", "labels"), [(12, "abc"), (12, "ab"), (4, "ab"), (3, "ab")])
def test_a_small_deaf_network_is_split(agents, labels):
    keys = {"network": {"shape": "complete", "sizes": [agents]}, "prompt": {"labels": [*labels]}}
    keys |= {
        "agent": {"rule": "ising", "coupling": 0},
        "run": {"temperatures": [1], "sweeps": 2000},
    }
    text = run(keys).conclusion["text"]
    assert text.startswith("At T = 1, the agents are split")
    assert "No label wins." in text


@pytest.mark.parametrize(
    ("size", "field", "words"), [(2, 0, "are split"), (3, 0, "are split"), (3, 0.4, "lean one way")]
)
def test_a_small_deaf_lattice_leans_only_by_its_bias(size, field, words):
    found = study({"rule": "ising", "coupling": 0, "field": field}, [size], sweeps=2000)
    assert f"the agents {words}" in found.conclusion["text"]


def replies(p_up, lost_up, lost_down):
    """The usable replies of each label out of 2,000, and the others."""
    n_up = np.rint(2000 * p_up * (1 - lost_up)).astype(int)
    n_down = np.rint(2000 * (1 - p_up) * (1 - lost_down)).astype(int)
    return n_up, n_down, 2000 - n_up - n_down


def lattice_log(tmp_path, field, lost_up, lost_down, k=K):
    n_up, n_down, lost = replies((1 + np.tanh(0.4 * k + field)) / 2, lost_up, lost_down)
    return saved(tmp_path, temperature=1.0, k=k, n=n_up + n_down, n_up=n_up, n_invalid=lost)


def curve_log(tmp_path, field, lost_up, lost_down, form="n_invalid"):
    n_up, n_down, lost = replies((1 + np.tanh(2 * M + field)) / 2, lost_up, lost_down)
    told = {"n_invalid": lost, "n": 2000, "p": n_up / 2000}[form]
    return saved(tmp_path, temperature=1.0, size=10, m=M, n_up=n_up, n_down=n_down, **{form: told})


def fitted_row(found):
    (row,) = (found.couplings if len(found.couplings) else found.majority_force).to_dicts()
    return row


@pytest.mark.parametrize("log", [lattice_log, curve_log])
def test_a_log_that_lost_one_label_is_not_called_biased(log, tmp_path, capsys):
    path, agent = log(tmp_path, 0, 0, 0.6), tmp_path / "agent.json"
    found = fit(path, save=agent)
    assert (fitted_row(found)["verdict"], "invalid-replies" in codes(found)) == ("undecided", True)
    said = " ".join(command(capsys, "fit", path).out.split())
    assert "may only be the loss of unusable replies" in said
    assert "cooperative" in said
    assert verdicts(models=str(agent)) == ["undecided"]


@pytest.mark.parametrize("log", [lattice_log, curve_log])
def test_a_logged_bias_that_the_loss_cannot_explain_stands(log, tmp_path):
    assert fitted_row(fit(log(tmp_path, 2.5, 0.15, 0.15)))["verdict"] == "bias-dominated"


@pytest.mark.parametrize("form", ["n_invalid", "n", "p"])
def test_a_curve_tells_its_lost_replies_in_any_form(form, tmp_path):
    assert fitted_row(fit(curve_log(tmp_path, 0, 0, 0.6, form)))["verdict"] == "undecided"
    even = fitted_row(fit(curve_log(tmp_path, 0, 0.3, 0.3, form)))
    assert even["verdict"] == "cooperative"
    assert_within(even, "bias", 0)


@pytest.mark.parametrize(("log", "value"), [(lattice_log, "J"), (curve_log, "beta")])
@pytest.mark.parametrize("where", ["everywhere", "in one situation"])
def test_a_log_that_a_study_would_refuse_gets_no_values(log, value, where, tmp_path, capsys):
    situations = K if log is lattice_log else M
    lost = 0.8 if where == "everywhere" else 1.0 * (situations == 0)
    found = fit(path := log(tmp_path, 0, lost, lost))
    assert (fitted_row(found)["verdict"], fitted_row(found)[value]) == ("unusable", None)
    assert codes(found) == {"unusable"}
    assert "too few replies" in command(capsys, "fit", path, "--details").out


def test_a_lossy_log_that_lacks_a_situation_gets_no_verdict(tmp_path):
    assert fitted_row(fit(lattice_log(tmp_path, 0, 0, 0.6, K[1:])))["verdict"] is None


def test_counts_that_may_or_may_not_hold_the_lost_replies_are_refused(tmp_path):
    with pytest.raises(InputError, match="n_up and n_down"):
        fit(saved(tmp_path, size=10, m=M, n=100, n_up=40, n_invalid=20))
    with pytest.raises(InputError, match="replies or the agents"):
        fit(saved(tmp_path, m=M, n=500, n_up=40, n_down=60))


@pytest.mark.parametrize(
    ("rule", "verdict"), [("retry", "undecided"), ("second-label", "bias-dominated")]
)
def test_fit_judges_a_study_s_lost_replies_as_the_study_did(rule, verdict):
    def coin(view):
        return str(view.rng.choice(["yes", "no", "Hmm"], p=[0.2, 0.3, 0.5]))

    grid = {"temperatures": [1.0], "sweeps": 200, "replicas": 2, "log_updates": True}
    keys = {"lattice": {"sizes": [6]}, "prompt": {"on_invalid": rule}, "run": grid}
    found = run(keys, agent=coin)
    for fitted in (found, fit(found.path), fit(found.path / "updates")):
        assert fitted.couplings["verdict"].to_list() == [verdict]
