"""Probes of tables with known answers, and of the toy model."""

import json
import re

import numpy as np
import pytest
from exact import PATTERNS, linear_table
from fake_server import BETA, BIAS, CHECKS, COUPLINGS, FIELD, friends, neighbours, toy_reply
from helpers import assert_within, codes, command, settings

from llm_lattice_tui import probe, run
from llm_lattice_tui.agents.policy import Policy
from llm_lattice_tui.crowd.probing.audit import Effect, distance, doubt, variances
from llm_lattice_tui.crowd.probing.verify import verify
from llm_lattice_tui.errors import InputError
from llm_lattice_tui.kinds.lattice.probe import LatticeResult
from llm_lattice_tui.kinds.lattice.prompts import lattice_curve

LOGPROBS = {"agent.mode": "logprobs"}
SKEWED = linear_table((0.6, 0.1, 0.2, 0.1), 0.1)


def case_of(agent, **keys):
    return probe(preset=settings(agent, **keys)).temperatures.row(0, named=True)


def table(values):
    return {"rule": "table", "table": [float(each) for each in values]}


def sampled(p_up, n, rng):
    up = rng.binomial(n, p_up)
    return np.stack([up, n - up, 0 * up], axis=1)


@pytest.mark.parametrize(
    ("couplings", "field", "verdict"),
    [
        ((0.6, 0.1, 0.2, 0.1), 0.1, "weak"),
        ((0.6, 0.4, 0.5, 0.4), 0.1, "cooperative"),
        ((1.6, 0.1, 0.2, 0.1), 0.1, "copying"),
        ((0.1,) * 4, -0.5, "bias-dominated"),
        ((-0.3,) * 4, 0.1, "contrarian"),
        ((-0.1,) * 4, 0.3, "bias-dominated"),
        ((0.04,) * 4, -0.045, "independent"),
    ],
)
def test_a_known_table_gets_its_couplings_and_verdict(couplings, field, verdict):
    values = linear_table(couplings, field)
    row = case_of(table(values))
    assert row["J_by_position"] == pytest.approx(couplings)
    assert (row["J"], row["h"]) == pytest.approx((np.mean(couplings), field))
    assert row["table"] == pytest.approx(values)
    assert (row["verdict"], row["saturated"]) == (verdict, False)


@pytest.mark.parametrize(
    ("values", "verdict"),
    [
        ([1] * 16, "bias-dominated"),
        ([0] * 16, "bias-dominated"),
        ([(1 + np.sign(sum(spins))) / 2 for spins in PATTERNS], "cooperative"),
        ([spins[0] < 0 for spins in PATTERNS], "contrarian"),
    ],
)
def test_zeros_and_ones_give_bounds(capsys, values, verdict):
    ran = command(
        capsys,
        "probe",
        "--set=agent.rule=table",
        f"--set=agent.table={table(values)['table']}",
        "--json",
    )
    (entry,) = ran.json["models"]
    assert [row["temperature"] for row in entry["temperatures"]] == [0.2, 0.5, 1]
    assert {(row["verdict"], row["saturated"]) for row in entry["temperatures"]} == {
        (verdict, True)
    }
    assert [warning["code"] for warning in entry["warnings"]] == ["saturated"]


@pytest.mark.parametrize(
    ("agent", "holds", "causes"),
    [
        ({"rule": "ising", "field": 0.3}, True, []),
        (table(linear_table((0.3, 0.3, 0.1, 0.1), 0.2)), True, []),
        (table(np.round(linear_table((0.2,) * 4, 0), 4)), True, []),
        (table(SKEWED), False, ["right and left", "down and up"]),
        (table(linear_table((0.3, 0.3, 0.1, 0.11), 0)), False, ["down and up"]),
        ({"rule": "majority"}, False, ["do not add up"]),
        ({"rule": "voter"}, False, ["never be undone"]),
        (table([1] * 16), None, []),
    ],
)
def test_detailed_balance_and_what_breaks_it(agent, holds, causes):
    row = case_of(agent)
    assert row["detailed_balance"] is holds
    assert all(part in found for part, found in zip(causes, row["balance_broken_by"], strict=True))


def test_noise_breaks_no_balance_and_a_small_sample_claims_none():
    rng, ising = np.random.default_rng(1), np.array(linear_table((0.25,) * 4, 0.1))

    def balance(p_up, n):
        return LatticeResult.judge(
            lattice_curve(Policy.from_tallies(sampled(p_up, n, rng))), 1, None
        ).balance.holds

    assert [balance(ising, 400) for _ in range(20)] == [True] * 20
    assert (balance(ising, 10), balance(np.array(SKEWED), 400)) == (None, False)


@pytest.mark.parametrize(
    "agent",
    [
        {"rule": "ising", "coupling": 0.3, "field": -0.2},
        {"rule": "majority", "coupling": 0.8, "field": 0.1},
        {"rule": "voter", "noise": 0.3},
    ],
)
def test_a_rule_is_nearest_to_itself(agent):
    for near in case_of(agent)["nearest"]:
        if near["rule"] == agent["rule"]:
            assert {key: near[key] for key in agent} == pytest.approx(agent, abs=1e-5)
        assert (near["distance"] < 1e-5) == (near["rule"] == agent["rule"])


@pytest.mark.parametrize(
    ("beta", "field", "verdict"),
    [
        (2, 0.05, "cooperative"),
        (2, 0.2, "amplified-bias"),
        (0.7, 0, "weak"),
        (-1, 0, "contrarian"),
        (0.2, 0.6, "bias-dominated"),
        (0, 0, "independent"),
        (1.4, 0.9, "weak"),
        (500, 0, "cooperative"),
        (0, 50, "bias-dominated"),
    ],
)
def test_a_groups_verdict(beta, field, verdict):
    row = case_of({"rule": "curie-weiss", "beta": beta, "field": field}, sizes=[20], group={})
    assert (row["size"], row["verdict"], row["saturated"]) == (20, verdict, max(beta, field) > 9)
    assert row["bias"] == pytest.approx(field, abs=1e-6)


@pytest.mark.slow
def test_the_toy_model_in_16_calls_and_then_from_its_recording(server, tmp_path):
    path = tmp_path / "toy.json"
    found = probe("toy", set=LOGPROBS, temperatures=[0.5, 1], save=path)
    assert (found.mode, found.calls, len(server.requests)) == ("logprobs", 16, 16)
    for row in found.temperatures.iter_rows(named=True):
        scaled = np.array([*row["J_by_position"], row["h"]]) * row["temperature"]
        assert scaled == pytest.approx([*COUPLINGS, FIELD], abs=1e-5)
    replayed = probe(path, temperatures=[0.5, 1])
    assert (replayed.source, replayed.calls) == ("recording", 0)
    assert replayed.temperatures.equals(found.temperatures)
    assert run("quick", set={"agent.recording": path, "run.sweeps": 5}).model == "toy"


@pytest.mark.slow
def test_a_group_by_size_with_its_checks(server):
    group = settings({"model": "toy", "samples": 8}, [5, 9], group={"points": 5})
    found = probe(preset=group, verify=60, audit=True)
    assert found.temperatures["size"].to_list() == [5, 9]
    for row in found.temperatures.iter_rows(named=True):
        assert_within(row, "bias", BIAS)
        assert row["beta"] == pytest.approx(BETA, abs=0.2)  # the paper's fit has no bias
    assert found.verify["passed"]
    assert [each["factor"] for each in found.audit["effects"] if each["significant"]] == ["labels"]


@pytest.mark.parametrize("mode", ["auto", "logprobs", "sampled"])
@pytest.mark.parametrize("reply", ["I cannot help with that.", "<think>Let me see, yes or"])
def test_chatter_is_unusable_and_gets_no_fit(server, mode, reply):
    server.reply = lambda prompt, options: "yes" if sum(neighbours(prompt)) == 4 else reply
    found = probe("toy", temperatures=1, set={"agent.mode": mode})
    row = found.temperatures.row(0, named=True)
    assert (row["verdict"], row["J"], row["table"]) == ("unusable", None, [None] * 16)
    assert row["examples"] == [reply]
    assert "will not answer" in found.warnings[0]["message"]
    assert found.calls < 100


def test_only_the_temperature_at_which_it_rambles_is_unusable(server):
    server.reply = lambda p, options: (
        "Well" if options["temperature"] > 2 else toy_reply(p, options)
    )
    found = probe("toy", temperatures=[0.5, 3], set={"agent.mode": "sampled", "agent.samples": 8})
    assert [verdict == "unusable" for verdict in found.temperatures["verdict"]] == [False, True]
    assert found.temperatures["invalid"][1].to_list() == [1] * 16


def test_all_models_are_ranked_and_one_that_fails_stops_no_other(server, capsys):
    server.models = {"broken:latest": "b" * 64, "toy:latest": "a" * 64}
    server.faults = [400]
    ran = command(
        capsys,
        "probe",
        "--set=agent.mode=sampled",
        "--set=agent.samples=2",
        "--in-flight=1",
        "--json",
    )
    good, bad = json.loads(ran.out)["models"]
    assert (ran.status, good["model"], len(good["temperatures"])) == (1, "toy", 3)
    assert (bad["model"], bad["temperatures"]) == ("broken", [])
    assert "injected fault" in bad["error"]
    ran = command(capsys, "probe", "toy", "absent", "--set=agent.mode=logprobs")
    assert "best first" in ran.out
    assert "absent: the server at" in ran.err


def test_the_gate(server, capsys):
    def status(*arguments):
        return command(capsys, "probe", "toy", "--set=agent.mode=logprobs", *arguments).status

    assert status("--require", "weak", "-T", 1) == 0
    assert status("--require", "cooperative") == 3
    assert status("--require", "weak", "-T", 1, "-T", 9) == 3
    assert status("--require", "weak", "-T", 1, "absent") == 1
    assert status("--require", "co-operative") == 2


@pytest.mark.slow
def test_verify_asks_afresh_and_catches_one_tampered_prompt(server, capsys, tmp_path):
    path = tmp_path / "toy.json"
    probe("toy", set=LOGPROBS, save=path)
    for _ in range(2):
        (entry,) = command(capsys, "probe", path, "--verify", 100, "--json").json["models"]
        assert (entry["calls"], entry["verify"]["replies"]) == (100, 100)
    data = json.loads(path.read_text())
    decisions = data["members"][0]["measured"][0]["decisions"]
    decisions[15] = decisions[0]
    path.write_text(json.dumps(data))
    ran = command(capsys, "probe", path, "--verify", 200)
    assert (ran.status, "Mismatch" in ran.out, "! edited" in ran.out) == (3, True, True)
    assert command(capsys, "probe", path).status == 2


def test_verify_allows_for_a_sampled_policys_own_noise_and_finds_what_it_says_it_would():
    rng, p_up = np.random.default_rng(2), np.array(SKEWED)
    p_values = []
    for _ in range(15):
        curve = lattice_curve(Policy.from_tallies(sampled(p_up, 20, rng)))
        found = verify([curve], [sampled(p_up, 100, rng)])
        p_values.append(found.p_value)
    assert min(p_values) > 1e-3
    shifted = np.clip(p_up - 1.6 * found.resolution, 0, 1)
    assert not verify([curve], [sampled(shifted, 100, rng)]).passed


@pytest.mark.slow
def test_the_audit_names_a_repeat_penalty_and_invents_no_effect(server):
    def effects(found):
        return {each["factor"]: each for each in found.audit["effects"]}

    plain = effects(probe("toy", set=LOGPROBS, audit=True))
    assert {name for name, each in plain.items() if each["significant"]} == {"labels", "order"}
    tables = [
        [
            np.array(linear_table(c, FIELD / t))
            for c in (np.divide(COUPLINGS, t), np.divide(COUPLINGS, t)[::-1])
        ]
        for t in (0.2, 0.5, 1)
    ]
    assert_within(plain["order"], "shift", np.sqrt(np.mean(np.diff(tables, axis=1) ** 2)))

    def penalised(prompt, options):
        repeats = options.get("repeat_penalty", 1.1) > 1
        return (
            ("no" if sum(neighbours(prompt)) > 0 else "yes")
            if repeats
            else toy_reply(prompt, options)
        )

    server.reply, server.version = penalised, "0.25.0"
    found = probe("toy", set=LOGPROBS, audit=True)
    assert (found.audit["largest"], effects(found)["sampler"]["cause"]) == (
        "sampler",
        "repeat_penalty",
    )
    assert found.calls == len(server.requests) - 16 - 480 - 16 - CHECKS


def test_what_is_refused_before_any_call(server, tmp_path):
    notes = tmp_path / "notes.json"
    notes.write_text("{")
    for arguments, cause in [
        ({"models": "toy", "save": notes}, "is no recording"),
        ({"models": ["toy", "other"], "save": tmp_path / "x.json"}, "takes one model"),
        ({"preset": "ising", "verify": 5}, "the agent is a rule"),
        ({"models": "toy", "verify": 0}, "from 1"),
        ({"models": "toy", "temperatures": -1}, "temperatures"),
        ({"models": notes}, "notes.json: damaged"),
    ]:
        with pytest.raises(InputError, match=cause):
            probe(**arguments)
    assert (server.requests, notes.read_text()) == ([], "{")


@pytest.mark.parametrize(("field", "verdict"), [(0.02, "cooperative"), (0.55, "bias-dominated")])
def test_greedy_replies_are_judged_by_the_odds_behind_them(field, verdict):
    ising = {"rule": "ising", "coupling": 0.3, "field": field}
    greedy = case_of(ising, temperatures=[0])
    assert (greedy["verdict"], greedy["saturated"]) == (verdict, True)
    assert case_of(table(greedy["table"]))["verdict"] == "undecided"


def test_noise_alone_is_no_effect():
    rng, policy = np.random.default_rng(3), Policy.from_probabilities(np.array(SKEWED))
    exact, alarms = lattice_curve(policy), 0
    for _ in range(1000):
        noisy = lattice_curve(
            Policy.from_tallies(sampled(policy.p_up, rng.binomial(8, 0.6, 16) + 2, rng))
        )
        shift = distance(noisy.policy.p_up - policy.p_up, variances(noisy), doubt(exact, noisy))
        alarms += Effect("", "", shift, []).clear
    assert alarms <= 3


def test_a_groups_audit_is_not_blinded_by_scatter_that_both_measurements_share(server):
    def tokens(prompt):
        first = 1 if friends(prompt)[0][1] == "k" else -1
        pull = first + 0.3 * (len(server.requests[-1]["messages"]) > 1)
        return sorted([("k", pull - 5), ("z", -pull - 5)], key=lambda each: -each[1])

    server.tokens, server.reply = tokens, lambda prompt, _: tokens(prompt)[0][0]
    group = settings({"model": "toy", "mode": "logprobs", "samples": 8}, [9], group={"points": 5})
    effects = probe(preset=group, audit=True).audit["effects"]
    assert next(each for each in effects if each["factor"] == "system")["significant"]


def test_a_recording_of_other_weights_is_not_audited(server, tmp_path):
    probe("toy", set=LOGPROBS, save=tmp_path / "old.json")
    server.models["toy:latest"] = "c" * 64
    found = probe(tmp_path / "old.json", audit=True)
    assert (found.audit, "digest is not that of the recording" in found.error) == (None, True)


def test_a_live_preset_is_probed_by_its_policy_and_says_so(server):
    assert codes(probe(preset=settings({"model": "toy", "mode": "live"}))) >= {"not-live"}


def test_the_bundled_recordings_get_the_verdicts_of_what_their_agents_do():
    assert probe(preset="quick", temperatures=0.5).temperatures["verdict"][0] == "weak"
    row = probe(preset="demo", temperatures=0.2).temperatures.row(0, named=True)
    assert (row["verdict"], row["winner"], row["between"]) == ("amplified-bias", "no", [])
    assert row["field_over_coupling"] == pytest.approx(-row["h"] / row["J"])
    assert -row["lean"] > row["memory"] > 0


def test_the_commonest_replies_are_shown_as_they_were_read(server, capsys):
    server.reply = lambda prompt, options: (
        "\x1b[2J[red]"
        if options["seed"] % 5 == 0
        else "Yes!"
        if neighbours(prompt)[0] > 0
        else "no"
    )
    arguments = ["probe", "toy", "-T", 1, "--set=agent.mode=sampled", "--set=agent.samples=10"]
    (entry,) = command(capsys, *arguments, "--json").json["models"]
    read = {each["text"]: each["read_as"] for each in entry["replies"]}
    assert read == {"Yes!": "yes", "no": "no", "\x1b[2J[red]": None}
    assert sum(each["count"] for each in entry["replies"]) == 160
    text = " ".join(command(capsys, *arguments).out.split())
    assert re.search(r'"Yes!" ×\d+ as yes', text)
    assert re.search(r'"\\x1b\[2J\[red]" ×\d+ as unusable', text)


@pytest.mark.parametrize("mode", ["auto", "sampled"])
def test_a_dry_run_makes_no_call_and_counts_those_that_follow(server, capsys, mode):
    arguments = ["probe", "toy", f"--set=agent.mode={mode}", "--set=agent.samples=4", "--verify", 9]
    (cost,) = command(capsys, *arguments, "--dry-run", "--json").json["models"]
    assert not server.requests
    command(capsys, *arguments)
    assert cost["calls"] == len(server.requests) - CHECKS == {"auto": 89, "sampled": 201}[mode]
    assert re.search(
        r"Model calls\s+9\s", command(capsys, *arguments, "--dry-run").out.replace(",", " ")
    )


def test_a_budget_holds_over_all_models_and_checks_and_passes_no_gate(server, capsys):
    server.models["other:latest"] = "b" * 64
    arguments = ["probe", "toy", "other", "-T", 1, "--set=agent.mode=logprobs"]
    ran = command(capsys, *arguments, "--max-calls", 20, "--require", "weak", "--json")
    toy, other = json.loads(ran.out)["models"]
    assert (ran.status, len(server.requests), other["temperatures"]) == (3, 20, [])
    assert (toy["warnings"], other["warnings"][0]["code"]) == ([], "unfinished")
    assert "unfinished" in command(capsys, *arguments, "--max-calls", 0).out
    assert command(capsys, *arguments, "--max-calls", 12, "--require", "weak").status == 0
    assert command(capsys, *arguments, "--max-calls", 30, "--verify", 20).status == 3
    assert len(server.requests) == 32 + 20
    assert command(capsys, *arguments, "--max-calls", 7, "--audit").status == 0
    assert len(server.requests) == 32 + 20 + 7


def test_the_notice_before_many_calls_counts_every_temperature(server, capsys):
    server.tokens = None
    ran = command(capsys, "probe", "toy", "--max-calls", 100)
    assert f"takes {3 * 16 * 200 - 64:,} more calls" in ran.err
    assert ran.status == 0


def test_a_preset_needs_only_a_prompt_and_its_placeholders_are_checked(server, capsys, tmp_path):
    path = tmp_path / "mine.toml"
    path.write_text('[prompt]\ntemplate = "Urgent? {ticket} \\\\boxed{x} Others: [{neighbours}]"\n')
    ran = command(capsys, "probe", "toy", "--preset", path, "--set=agent.mode=logprobs", "--json")
    (entry,) = ran.json["models"]
    assert [row["temperature"] for row in entry["temperatures"]] == [0.2, 0.5, 1]
    assert [each["code"] for each in entry["warnings"]] == ["placeholder", "own-prompt"]
    assert "warning: Nothing fills {ticket}, so" in ran.err
    path.write_text('[agent]\nrecording = "smollm2-1.7b-group"\n')
    found = probe(preset=path)
    assert (set(found.temperatures["size"]), "own-prompt" in codes(found)) == ({6, 12, 24}, False)
