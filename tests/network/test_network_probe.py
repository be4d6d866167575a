"""Probes of networks, against agents whose J̃, fields and inertia are known."""

import itertools
import math

import numpy as np
import pytest
import tomli_w
from fake_network import COLOURS, FIVE_NODES, design, graph_file, install, potts
from helpers import TOY, assert_within, codes, command
from pilots import app_on, until_shown

from llm_lattice_tui import probe, run

RING = {"shape": "ring", "sizes": [6]}
SQUARE = {"shape": "square", "sizes": [4]}
MEASURES = ["agreement", "unanimous", "memory", "lean"]


def rule(coupling, field=0.0, inertia=0.0):
    return {"rule": "ising", "coupling": coupling, "field": field, "inertia": inertia}


def written(folder, data):
    (path := folder / "net.toml").write_text(tomli_w.dumps(data))
    return path


def only(found):
    (row,) = found.temperatures.to_dicts()
    return row


@pytest.mark.parametrize("labels", [COLOURS[:2], COLOURS])
def test_a_function_gives_its_coupling_inertia_and_fields(labels):
    def agent(view):
        odds = potts(0.9, -0.1, 0.2, len(labels))
        shown = [labels.index(each) for each in view.peers]
        return dict(zip(labels, odds(0, labels.index(view.own), shown), strict=True))

    row = only(probe(preset=design(None, RING, labels), agent=agent))
    assert (row["J"], row["inertia"], row["unusable"]) == pytest.approx((0.9, 0.2, 0))
    assert row["h"] == pytest.approx(dict.fromkeys(labels, 0) | {"red": -0.1})
    assert row["verdict"] == "cooperative"


@pytest.mark.parametrize(
    ("coupling", "field", "verdict"),
    [
        (0.01, 0.01, "independent"),
        (0.2, -0.5, "bias-dominated"),
        (-0.3, 0, "contrarian"),
        (0.1, 0.02, "weak"),
        (0.4, 0.3, "amplified-bias"),
        (0.7, 0.05, "cooperative"),
    ],
)
def test_two_labels_on_a_square_get_the_verdict_of_a_lattice(coupling, field, verdict):
    agent = {"rule": "ising", "coupling": coupling, "field": field}
    lattice = only(probe(preset={"agent": agent}, temperatures=1))
    network = only(probe(preset=design(agent, SQUARE, ["+1", "−1"])))
    assert (network["verdict"], network["winner"]) == (verdict, lattice["winner"])
    assert lattice["verdict"] == verdict
    assert [network[each] for each in MEASURES] == pytest.approx(
        [abs(lattice[each]) if each == "lean" else lattice[each] for each in MEASURES], abs=1e-6
    )


def test_the_measures_of_three_labels_are_those_of_the_whole_chain():
    states, odds = [*itertools.product(range(3), repeat=3)], potts(0.6, 0.1, 0.2)
    step = np.zeros((27, 27))
    for state, agent, after in itertools.product(states, range(3), range(3)):
        before, behind = state[:agent], state[agent + 1 :]
        chance = odds(agent, state[agent], before + behind)[after] / 3
        step[states.index(state), states.index((*before, after, *behind))] += chance
    both = np.linalg.matrix_power(step, 30) / 27
    last = both.sum(axis=0)
    leads = np.array([np.eye(3)[sorted(s)[1]] if len({*s}) < 3 else [1 / 3] * 3 for s in states])
    row = only(probe(preset=design(rule(0.6, 0.1, 0.2), RING)))
    shares = [last @ [s[0] == s[1] for s in states], np.trace(leads.T @ both @ leads)]
    assert [row["agreement"], row["memory"], row["lean"]] == pytest.approx(
        (3 * np.array([*shares, last @ leads[:, 0]]) - 1) / 2
    )
    assert row["unanimous"] == pytest.approx(last @ [len({*s}) == 1 for s in states])


@pytest.mark.parametrize(
    ("agent", "winner"),
    [
        (lambda _: {"red": 1, "green": 50, "blue": 1}, "green"),
        (lambda _: {"blue": 1}, "blue"),
        (lambda _: "blue", "blue"),
        (lambda _: {"red": 50, "green": 50, "blue": 1}, None),
    ],
)
def test_agents_who_agree_by_bias_alone_are_not_cooperative(agent, winner):
    row = only(probe(preset=design(None, RING), agent=agent))
    assert (row["verdict"], row["winner"]) == ("bias-dominated", winner)


def test_a_dislike_for_a_third_label_leaves_the_choice_to_the_agents():
    def agent(view):
        pulls = {each: view.peers.count(each) - 1.5 * (each == "blue") for each in view.options}
        return {each: math.exp(2 * pull) for each, pull in pulls.items()}

    assert only(probe(preset=design(None, SQUARE), agent=agent))["verdict"] == "cooperative"


def test_a_faint_coupling_to_many_neighbours_is_not_independence():
    # By the mean field, 59 neighbours order at a coupling of 1/59.
    crowd = {"shape": "complete", "sizes": [60], "sees": 59}
    assert only(probe(preset=design(rule(0.04), crowd, COLOURS[:2])))["verdict"] == "cooperative"


def test_the_bias_of_a_hub_is_not_hidden_by_its_leaves():
    def agent(view):
        label = view.peers[0] if len(view.peers) == 1 else "red"
        return {each: 100 if each == label else 1 for each in view.options}

    star = {"shape": "star", "sizes": [8]}
    row = only(probe(preset=design(None, star, COLOURS[:2]), agent=agent))
    assert row["verdict"] != "cooperative"
    assert {"bias-dominated", "amplified-bias"} & {row["verdict"], *row["between"]}


def test_a_member_is_judged_at_its_own_degree(tmp_path, capsys):
    members = [{"name": "hub", "count": 1, **rule(0.4)}, {"name": "leaf", **rule(0.4)}]
    star = {"shape": "star", "sizes": [8], "placement": "hubs"}
    data = design(None, star, COLOURS[:2], member=members)
    assert probe(preset=data).temperatures["verdict"].to_list() == ["cooperative", "weak"]
    said = command(capsys, "probe", "--preset", written(tmp_path, data)).out
    assert '7 for "hub" and 1 for "leaf"' in " ".join(said.split())


def test_a_strict_majority_has_a_verdict_but_no_figures():
    def majority(view):
        most = max(map(view.peers.count, view.options))
        return {each: view.peers.count(each) == most for each in view.options}

    found = probe(preset=design(None, SQUARE), agent=majority)
    assert (only(found)["verdict"], only(found)["J"]) == ("cooperative", None)
    assert "saturated" in codes(found)


@pytest.mark.slow(after=1)
@pytest.mark.parametrize("mode", ["auto", "sampled"])
def test_a_run_after_a_probe_has_its_figures_and_pays_nothing(server, tmp_path, capsys, mode):
    install(server, junk=0.1)
    graph = RING if mode == "sampled" else {"file": graph_file(tmp_path, FIVE_NODES)}
    agent = TOY | {"mode": mode, "samples": 12}
    data = design(agent, graph | {"arrangements": 2}, temperatures=[0.8, 1], sweeps=4, replicas=1)
    words = ["probe", "--preset", written(tmp_path, data), "--json"]
    (cost,) = command(capsys, *words, "--dry-run").json["models"]
    assert not server.requests
    (found,) = command(capsys, *words).json["models"]
    assert cost["calls"] <= found["calls"] <= cost["calls_max"] * 1.1
    study = run(data)
    assert study.calls == 0
    for row, ran in zip(found["temperatures"], study.couplings.to_dicts(), strict=True):
        for key in ("J", "J_err", "inertia", "inertia_err", "h", "h_err"):
            assert row[key] == pytest.approx(ran[key])
        assert row["unusable"] == pytest.approx(ran["invalid"])
    assert abs(row["unusable"] - 0.1) < 4 * math.sqrt(0.09 / (18 * 12))
    if mode == "sampled":
        assert_within(row, "J", 0.4)
    else:
        assert (row["J"], row["inertia"], row["h"]["red"]) == pytest.approx((0.4, 0.2, 0.1))


def test_each_member_is_judged_and_a_gate_needs_them_all(server, tmp_path, capsys):
    # Without inertia, agents on a ring are voters.
    install(server, coupling=1.0, field=0, inertia=1.0)
    (tmp_path / "mute.py").write_text("def agent(view):\n    return 'Hmm'\n")
    members = [
        {"name": "mute", "function": "mute.py:agent", "samples": 2},
        {"name": "model", "model": "toy", "mode": "live"},
        {"name": "zealot", "temperature": 2.0, **rule(0.1, field=2)},
    ]
    words = ["probe", "--preset", written(tmp_path, design(None, RING, member=members))]
    stopped = command(capsys, *words, "--max-calls", 5, "--require", "cooperative")
    assert (stopped.status, "--max-calls" in stopped.out) == (3, True)
    (found,) = command(capsys, *words, "--json").json["models"]
    mute, model, zealot = found["temperatures"]
    assert (mute["member"], mute["verdict"], mute["examples"]) == ("mute", "unusable", ["Hmm"])
    assert (model["verdict"], model["J"]) == ("cooperative", pytest.approx(1))
    assert (zealot["verdict"], zealot["h"]["red"]) == ("bias-dominated", pytest.approx(1))
    assert {"not-live", "member-temperature"} <= {each["code"] for each in found["warnings"]}
    gated = command(capsys, *words, "--require", "cooperative", "--details")
    assert gated.status == 3
    assert '"zealot" agents\' shared bias towards "red"' in " ".join(gated.out.split())


@pytest.mark.parametrize("option", [["--verify", 10], ["--audit"], ["--save", "net.json"]])
def test_the_checks_of_a_lattice_are_refused_before_any_call(server, capsys, option):
    ran = command(capsys, "probe", "toy", "--preset", "potts", *option)
    assert (ran.status, "not for a network" in ran.err, server.requests) == (2, True, [])


@pytest.mark.slow
async def test_the_models_screen_opens_beside_a_network(server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    async with app_on("mixed-crowd", paused=True).run_test(size=(120, 36)) as pilot:
        await pilot.press("4")
        await until_shown(pilot, "Press enter to probe")
        await pilot.press("enter")
        await until_shown(pilot, "listen to each other")


@pytest.mark.parametrize(
    ("lost", "field", "verdict"),
    [({"green"}, 0, "undecided"), ({"green", "blue"}, 0, "undecided"), ({"green"}, 3, "bias")],
)
def test_replies_that_one_label_may_have_lost_prove_no_bias(lost, field, verdict):
    labels = COLOURS[: 1 + len(lost)]

    def agent(view):
        odds = potts(0.1, field, 0, len(labels))(0, 0, [labels.index(each) for each in view.peers])
        label = str(view.rng.choice(labels, p=odds))
        return "Hmm" if view.rng.random() < (0.7 if label in lost else 0.12) else label

    row = only(probe(preset=design({"samples": 100}, RING, labels), agent=agent))
    assert row["verdict"].startswith(verdict)
    assert row["winner"] == ("red" if field else None)


def test_a_withheld_fit_has_the_warning_of_a_run():
    def agent(view):
        return {"red": 1, "green": 50 if view.peers.count("red") % 2 else 0.02}

    data = design(None, SQUARE, COLOURS[:2], sweeps=4, replicas=1)
    for found in (probe(preset=data, agent=agent), run(data, agent=agent)):
        assert codes(found) & {"poor-fit", "rough-fit"} == {"rough-fit"}
