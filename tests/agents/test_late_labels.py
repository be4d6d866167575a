"""A model that names one label late when it is hot, where log-probabilities cannot see it."""

import json
import math
import random

import numpy as np
import pytest
from fake_network import design, install
from fake_server import drawn
from helpers import TOY, codes, command, settings, study

from llm_lattice_tui import fit, probe, run
from llm_lattice_tui.agents.agent import Answer
from llm_lattice_tui.agents.logprobs import CHECK_LEVEL, compared
from llm_lattice_tui.study.sources import read_recording

COUPLING, LATE = 0.05, 0.06
COLD, HOT = [0.2, 0.25, 0.3, 0.35], 3.0


@pytest.fixture
def lopsided(server):
    def reply(prompt, options):
        first = drawn(server.tokens(prompt), options["temperature"], random.Random(options["seed"]))
        return "Hmm, I would choose no." if first == "Hmm" else first

    install(server, coupling=COUPLING, field=0, inertia=0, junk=LATE, labels=("yes", "no"))
    server.reply = reply
    return server


def true_field(server, temperature):
    """Half the mean logit of the 16 patterns, with the late replies counted as "no"."""
    total = 0
    for pattern in range(16):
        shown = ", ".join("yes" if pattern >> bit & 1 else "no" for bit in range(4))
        weight = {token: math.exp(p / temperature) for token, p in server.tokens(f"[{shown}]")}
        total += math.log(weight["yes"] / (weight["no"] + weight["Hmm"]))
    return total / 32


@pytest.mark.slow
def test_a_hot_tail_is_withheld_and_the_rest_is_true(lopsided, tmp_path, capsys):
    out = tmp_path / "out"
    found = study(TOY, [4], [*COLD, HOT], sweeps=200, out=out)
    assert (found.mode, found.calls < 130) == ("logprobs", True)
    assert "late-label" in codes(found)
    # The table says 0 at every T, which is far off when hot.
    assert true_field(lopsided, HOT) < -0.15
    assert found.points["temperature"].to_list() == COLD
    for row in found.couplings.to_dicts():
        error = row["h_policy"] - true_field(lopsided, row["temperature"])
        assert abs(error) < row["h_policy_err"]
    assert fit(out).couplings["temperature"].to_list() == COLD
    assert HOT in found.runs["temperature"]
    assert "sampled" in command(capsys, "report", out).out

    probed = probe(out / "recording.json", temperatures=[0.3, HOT])
    assert probed.temperatures["verdict"][1] == "withheld"
    assert probed.temperatures["h"].is_null().to_list() == [False, True]
    assert "late-label" in codes(probed)

    replay = {"recording": str(out / "recording.json")}
    assert "late-label" not in codes(study(replay, [4], COLD))
    study(replay, [4], [HOT], out=tmp_path / "hot")
    assert "the results are withheld" in command(capsys, "report", tmp_path / "hot").out


def test_a_group_withholds_them_too(tmp_path):
    recording = read_recording("smollm2-1.7b-group")
    checks = [each.model_copy(update={"late": each.usable // 2}) for each in recording.first.checks]
    member = recording.first.model_copy(update={"checks": checks[1:]})
    (path := tmp_path / "late.json").write_text(
        recording.model_copy(update={"members": [member]}).to_json()
    )
    sizes = recording.sizes[:1]
    found = run(settings({"recording": str(path)}, sizes, [0.1, 1.0], group={}, replicas=2))
    assert found.points["temperature"].to_list() == [0.1]
    assert "late-label" in codes(found)
    hot = settings({"recording": str(path)}, sizes, [1.0], group={}, replicas=2)
    alone = run(hot, out=tmp_path / "hot")
    assert "withheld" in json.dumps(alone.conclusion)


@pytest.mark.slow(after=1)
@pytest.mark.parametrize(("grid", "mode"), [(COLD, "logprobs"), ([*COLD, HOT], "sampled")])
def test_a_network_makes_the_closer_check_for_a_hot_tail(lopsided, grid, mode):
    agent = TOY | {"samples": 4}
    network = design(agent, {"sizes": [4]}, ["yes", "no"], temperatures=grid, sweeps=20, replicas=2)
    assert run(network).mode == mode


@pytest.mark.parametrize("lean", [0.5, 0])
def test_the_late_replies_are_also_tested_alone(lean):
    # A sixth of 400 replies come late. All the same, the sum of all is within 3.3σ of even odds.
    options = [0, 1] * 167 + [0] * int(66 * lean) + [1] * int(66 * (1 - lean))
    answers = [Answer(each, None) for each in options]
    odds = [np.array([0, 0, -2.0])] * 400
    assert compared(odds, answers, 3, strict=False).p_value > CHECK_LEVEL
    check = compared(odds, answers, 3, strict=False, late=[False] * 334 + [True] * 66)
    assert (check.late, check.p_value > CHECK_LEVEL) == (66, bool(lean))
