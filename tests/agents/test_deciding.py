"""Log-probabilities are read at the token that parts the labels, on stand-ins with known odds."""

import json
import logging
import math
import random

import numpy as np
import pytest
from fake_network import design, install
from fake_server import BETA, BIAS, COUPLINGS, FIELD, Said, drawn, scripted, toy_choice
from helpers import TOY, codes, preset, study

from llm_lattice_tui import probe, run
from llm_lattice_tui.base.progress import Progress
from llm_lattice_tui.errors import InputError, UnusableReplies
from llm_lattice_tui.llm.model import Access
from llm_lattice_tui.study.sources import open_source

YES_NO, TEAMS = ("yes", "no"), ("billing", "technical")
CHOICE = toy_choice("yes", "no")


def finish(**endings):
    return lambda _, said: endings.get(said[-1].strip(), "")


SHAPES = {
    "split": (TEAMS, [toy_choice("b", "technical", TEAMS), finish(b="illing")]),
    "bold": (YES_NO, ["**", CHOICE, "**"]),
    "json": (YES_NO, ['{"', "answer", '":', ' "', CHOICE, '"}']),
    "lead-in": (YES_NO, ["Answer", ":", toy_choice(" yes", " no")]),
    "shared start": (
        ("team red", "team blue"),
        ["team", toy_choice(" red", " blue", ("red", "blue"))],
    ),
}


def reason(result):
    return json.loads((result.path / "study.json").read_text())["reason"]


@pytest.mark.slow(after=4)
@pytest.mark.parametrize("shape", SHAPES)
def test_the_known_odds_take_eighty_calls(server, shape):
    labels, steps = SHAPES[shape]
    server.reply = scripted(*steps)
    found = probe("toy", temperatures=[0.5, 1], set={"prompt.labels": labels})
    assert (found.mode, found.calls) == ("logprobs", 80)
    rows = found.temperatures
    assert list(rows["J"] * rows["temperature"]) == pytest.approx(
        [np.mean(COUPLINGS)] * 2, abs=1e-4
    )
    assert list(rows["h"] * rows["temperature"]) == pytest.approx([FIELD] * 2, abs=1e-4)


def test_a_label_before_the_lead_in_counts_too(server):
    first = [("[", math.log(0.6)), ("no", math.log(0.3)), ("Hmm", math.log(0.1))]
    inside = [("yes", math.log(0.75)), ("no", math.log(0.25))]
    server.reply = scripted(first, lambda _, said: said == ["["] and inside)
    row = study(TOY).policy.row(0, named=True)
    assert (row["p_up"], row["p_invalid"]) == pytest.approx((0.45 / 0.9, 0.1), abs=1e-5)


def test_the_start_of_another_word_is_no_label(server):
    server.reply = scripted([("yes", -1.0), ("no", -1.1), ("n", -2.0)], finish(n="either"))
    result = study(TOY)
    assert result.policy["p_up"][0] == pytest.approx(1 / (1 + math.exp(-0.1)))


def test_a_recording_with_a_lead_in_replays(server):
    server.reply = scripted(*SHAPES["json"][1])
    measured = study(TOY)
    recording = measured.path / "recording.json"
    assert study({"recording": str(recording)}).policy.equals(measured.policy)


def by_majority(prompt, _):
    return "Gladly" if prompt.count("yes") > 3 else "Sadly"


@pytest.mark.slow(after=2)
@pytest.mark.parametrize(
    ("labels", "steps", "why"),
    [
        (YES_NO, [by_majority, ",", toy_choice(" yes", " no")], "different words"),
        (YES_NO, ["No", " doubt", ":", toy_choice(" yes", " no")], "no one token decides"),
        (("1", "10"), ["1", [(".", -0.5), ("0", -1.0)]], "start of another"),
    ],
)
def test_auto_samples_where_no_one_token_decides(server, labels, steps, why):
    server.reply = scripted(*steps)
    result = study(TOY | {"samples": 4}, prompt={"labels": list(labels)})
    assert result.mode == "sampled"
    assert why in reason(result)


def test_a_begun_label_that_is_not_finished_fails_the_check(server):
    ending = [("illing", math.log(0.34)), ("ug", math.log(0.33)), ("ye", math.log(0.33))]
    start = [("b", math.log(0.7)), ("technical", math.log(0.3))]
    server.reply = scripted(start, lambda _, said: said == ["b"] and ending)
    result = study(TOY | {"samples": 20}, prompt={"labels": list(TEAMS)})
    assert result.mode == "sampled"
    assert "disagree" in reason(result)


@pytest.mark.slow
def test_the_group_papers_prompt_takes_a_sixth_of_the_calls_for_smaller_errors(server):
    server.reply = scripted("[", toy_choice("k", "z"), "]")
    keys = {"group.sizes": [10], "run.replicas": 1}
    read = run("group-paper", model="toy", set=keys)
    # Version 0.1 sampled such replies.
    sampled = run("group-paper", model="toy", set=keys | {"agent.mode": "sampled"})
    assert (read.mode, read.calls) == ("logprobs", 10 * 24 + 40)
    assert 6 * read.calls <= sampled.calls
    ours, theirs = (each.majority_force.row(0, named=True) for each in (read, sampled))
    # The first in the list adds a pull of 0.05, and holds "k" as often as anyone.
    for name, exact in (("beta_with_bias", BETA + 0.05), ("bias", BIAS)):
        assert ours[f"{name}_err"] < theirs[f"{name}_err"]
        assert abs(ours[name] - exact / ours["temperature"]) < 4 * ours[f"{name}_err"]


@pytest.mark.slow
def test_auto_gives_notice_before_many_calls(server, caplog):
    server.tokens = None
    with caplog.at_level(logging.WARNING):
        study(TOY | {"samples": 5})
        study(TOY | {"samples": 40, "mode": "sampled"}, temperatures=[0.1, 0.2])
    assert not caplog.text

    def decline(notice):
        raise InputError(notice)

    progress, before = Progress(), len(server.requests)
    progress.before_many_calls = decline
    source = open_source(preset(TOY, temperatures=[0.5, 0.7]), Access())
    with pytest.raises(InputError, match=r"6,336 more calls.*about \d+ \w+.*no log-probabilities"):
        source.prepare([0.5], [None], progress)
    assert len(server.requests) - before == 64


@pytest.mark.parametrize("mode", ["auto", "live"])
@pytest.mark.parametrize(
    "reply", [scripted(CHOICE, thinking="so yes " * 20), scripted("<think>", *[" yes"] * 20)]
)
def test_thinking_that_used_up_the_tokens_is_named(server, reply, mode):
    server.reply = reply
    with pytest.raises(UnusableReplies, match=r"thinking used up all 16 .*agent\.max_tokens=2048"):
        study(TOY | {"mode": mode}, replicas=1)


@pytest.mark.slow(after=2)
@pytest.mark.parametrize(
    "reply",
    [
        scripted(CHOICE, thinking="They say no"),
        scripted("<think>", "no", "</think>", CHOICE),
        scripted("They", " say", " no", "</think>", "\n", CHOICE),
    ],
)
def test_a_reasoning_model_is_read_after_its_thoughts(server, reply):
    server.reply = reply
    result = study(TOY | {"think": "low", "samples": 10}, temperatures=[0])
    assert result.policy["p_up"].to_list()[::15] == [0, 1]
    assert server.requests[-1]["think"] == "low"


def test_a_label_that_a_cut_off_thought_quoted_is_unusable(server):
    server.reply = lambda *_: Said("The first neighbour is yes", cut_off=True)
    with pytest.raises(UnusableReplies, match=r"used up all 16 tokens of agent\.max_tokens"):
        study(TOY)


def test_the_commonest_replies_show_each_reading(server):
    chatter = [(f"Hmm {number}", -1.0) for number in range(12)]
    server.reply = scripted([("Yes.", 1.0), *chatter, ("no", -2.0)])
    source = open_source(preset(TOY | {"mode": "sampled", "samples": 20}), Access())
    source.prepare([1.0], [None], Progress())
    replies = source.commonest_replies()
    assert (replies[0].text, replies[0].read_as) == ("Yes.", "yes")
    assert {each.read_as for each in replies} == {"yes", "no", None}
    assert source.recording.first.commonest_replies == replies


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["lattice", "network"])
@pytest.mark.parametrize(("late_label", "mode"), [("{}", "logprobs"), ("no", "sampled")])
def test_late_labels_are_sampled_if_they_follow_other_odds(server, kind, late_label, mode):
    def reply(prompt, options):
        rng = random.Random(options["seed"])
        label = drawn(server.tokens(prompt), options["temperature"], rng)
        late = options["temperature"] and rng.random() < 0.25
        return f"I would choose {late_label.format(label)}." if late else label

    install(server, coupling=0.1, field=0, inertia=0, labels=YES_NO)
    server.reply, agent = reply, TOY | {"samples": 10}
    if kind == "lattice":
        found = study(agent)
    else:
        found = run(design(agent, {"sizes": [4]}, labels=list(YES_NO), sweeps=20))
    assert found.mode == mode
    assert "late-label" not in codes(found)
