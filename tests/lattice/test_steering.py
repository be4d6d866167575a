"""Stubborn agents, the outside field and entropy production, against exact values."""

import itertools

import numpy as np
import pytest
from exact import T_C, linear_table, stationary_moments
from helpers import TOY, assert_within, codes, preset, study

from llm_lattice_tui.crowd.spins import new_crowd
from llm_lattice_tui.errors import InputError
from llm_lattice_tui.preset.grid import RunId

LONG = {"sweeps": 40_000, "burn_in": 0.01, "replicas": 8}
SKEWED = {"rule": "table", "table": linear_table((0.6, 0.1, 0.2, 0.1), 0.1)}


@pytest.mark.parametrize(
    ("agent", "size", "temperature", "flip", "exact"),
    [
        (SKEWED, 3, 1, "none", 0.058035),
        (SKEWED, 3, 1, "relabel", 0.058035),
        ({"rule": "majority"}, 3, 1, "none", 0.013920),
        ({"rule": "ising"}, 4, T_C, "none", 0),
        ({"rule": "ising", "field": 0.3}, 8, 3, "reply", 0),
    ],
)
def test_entropy_production(agent, size, temperature, flip, exact):
    point = study(agent, [size], [temperature], flip=flip, **LONG).points.row(0, named=True)
    assert_within(point, "entropy_production", exact)
    assert point["entropy_production_err"] < 5e-4


@pytest.mark.slow
def test_a_sampled_policys_noise_is_not_taken_for_entropy(server):
    server.reply = lambda _, options: (
        "yes" if np.random.default_rng(options["seed"]).random() < 0.5 else "no"
    )
    point = study(TOY | {"mode": "sampled", "samples": 30}, sweeps=500).points.row(0, named=True)
    assert abs(point["entropy_production"]) < 2 * point["entropy_production_err"]


def test_an_irreversible_rule_has_no_entropy_production():
    result = study({"rule": "voter"}, [8], sweeps=5, burn_in=0)
    assert (result.points["entropy_production"][0], "no-entropy" in codes(result)) == (None, True)


@pytest.mark.parametrize("shuffled", [False, True])
def test_an_outside_field_adds_to_the_half_logit(shuffled):
    agent, prompt = {"rule": "ising", "coupling": 0.3}, {"shuffle_labels": shuffled}
    result = study(agent, [3], [2], lattice={"outside_field": 0.2}, prompt=prompt, **LONG)
    exact = stationary_moments(3, linear_table([0.15] * 4, 0.2))["m"]
    assert_within(result.points.row(0, named=True), "sector_m", exact)
    coupling = result.couplings.row(0, named=True)
    assert_within(coupling, "h", 0.2)
    assert coupling["h_policy"] == result.conclusion["field_over_coupling"] == 0
    assert "steered" in codes(result) - {"nonlinear"}
    assert result.conclusion["text"].startswith("The crowd was steered by an outside field of 0.2")


def test_stubborn_agents_give_the_boltzmann_weights_of_the_free_ones():
    keys = {"lattice": {"stubborn": 2 / 9}, **LONG}
    pinned = new_crowd(preset({"rule": "ising"}, [3], **keys), RunId(3, 3.0, 0)).pinned
    states = np.array(list(itertools.product((-1, 1), repeat=9)))
    grids = states[(states[:, pinned] < 0).all(axis=1)].reshape(-1, 3, 3)
    bonds = (grids * (np.roll(grids, 1, 1) + np.roll(grids, 1, 2))).sum(axis=(1, 2))
    exact = np.average(grids.mean(axis=(1, 2)), weights=np.exp(bonds / 3))
    assert (pinned.sum(), len(grids)) == (2, 128)
    assert_within(
        study({"rule": "ising"}, [3], [3], **keys).points.row(0, named=True), "sector_m", exact
    )


def test_a_stubborn_agent_is_never_asked(server):
    result = study(TOY | {"mode": "live"}, [3], lattice={"stubborn": 0.5}, sweeps=8, replicas=2)
    assert result.updates["site"].n_unique() == 5


@pytest.mark.parametrize(
    ("agent", "lattice", "cause"),
    [
        (TOY | {"mode": "live"}, {"outside_field": 0.1}, "live mode has none"),
        (TOY, {"stubborn": 0.01}, "0 of the 16 agents"),
        (TOY, {"stubborn": 0.99}, "16 of the 16 agents"),
    ],
)
def test_steering_that_cannot_be_done_is_refused(agent, lattice, cause):
    with pytest.raises(InputError, match=cause):
        preset(agent, lattice=lattice)
