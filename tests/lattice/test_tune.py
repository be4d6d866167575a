import math
import random
import re

import pytest
from helpers import command

from llm_lattice_tui import probe
from llm_lattice_tui.preset.loading import load_preset

PAIRS = [("red", "blue"), ("left", "right"), ("cat", "dog"), ("north", "south"), ("x", "y")]


def tokens(prompt, coupling=0.4):
    """Follows only when asked about votes, and has no bias only between cat and dog."""
    first, second = next(
        (p for p in PAIRS if re.search(rf"\b({'|'.join(p)})\b", prompt)), ("yes", "no")
    )
    k = sum(
        1 if word == first else -1 for word in re.findall(rf"\b({first}|{second})\b", prompt)[-4:]
    )
    pull = (coupling if "Votes" in prompt else 0.05) * k + (0.01 if first == "cat" else 0.5)
    total = math.log(2 * math.cosh(pull))
    return sorted([(first, pull - total), (second, -pull - total)], key=lambda each: -each[1])


def serve(server, odds):
    def reply(prompt, options):
        words, logs = zip(*odds(prompt), strict=True)
        weights = [math.exp((each - logs[0]) / (options["temperature"] or 1e-9)) for each in logs]
        return random.Random(options["seed"]).choices(words, weights)[0]

    server.tokens, server.reply = odds, reply


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.slow
def test_it_finds_the_best_prompt_within_its_budget_and_writes_it(server, capsys):
    serve(server, tokens)
    found = command(capsys, "tune", "toy", "--max-calls", 300, "--json").json
    assert found["calls"] == len(server.requests) <= 300
    assert (found["cooperative"], found["baseline"]["verdict"]) == (True, "bias-dominated")
    assert (found["winner"]["J"], found["winner"]["h"]) == pytest.approx((0.8, 0.02), abs=1e-4)
    assert found["candidates"][0]["front"]
    written = load_preset("toy-tuned.toml")
    assert (written.prompt.labels, written.agent.model) == (["cat", "dog"], "toy")
    again = probe(preset="toy-tuned.toml", temperatures=0.5, set={"agent.mode": "logprobs"})
    assert (again.calls, again.temperatures["J"][0]) == (0, found["winner"]["J"])


def test_own_wordings_and_nothing_cooperative(server, capsys, tmp_path):
    serve(server, tokens)
    (tmp_path / "toy-tuned.toml").write_text("mine")
    vary = 'prompt.template=["Say {first} or {second}: {neighbours}", "Pick: {neighbours}"]'
    ran = command(capsys, "tune", "toy", "--vary", vary)
    assert "Nothing that was tried is cooperative" in ran.out
    assert "3 of 3 prompts" in ran.out
    assert re.findall(r"(?m)^ *\*(\d)", ran.out) == ["1", "2", "3"], "tied prompts are all unbeaten"
    assert 'Its labels are "yes" and "no"' in ran.out
    assert "Say yes or no: yes, yes, no, no" in [
        r["messages"][0]["content"] for r in server.requests
    ]
    assert "bias-dominated" in load_preset("toy-tuned-2.toml").description
    assert (tmp_path / "toy-tuned.toml").read_text() == "mine"


@pytest.mark.slow
def test_a_winner_that_fresh_replies_contradict_is_not_confirmed(server, capsys):
    serve(server, tokens)
    honest = server.reply
    server.reply = lambda prompt, options: (
        "dog" if options["temperature"] else honest(prompt, options)
    )
    found = command(capsys, "tune", "toy", "--max-calls", 300, "--json").json
    assert (found["winner"]["verdict"], found["cooperative"]) == ("cooperative", False)


def test_a_server_that_fails_at_the_end_loses_no_result(server, capsys):
    serve(server, tokens)
    arguments = ["tune", "toy", "--vary", "prompt.labels=[['cat','dog']]", "--out", "t.toml"]
    assert command(capsys, *arguments).status == 0
    server.faults = [400] * 8
    ran = command(capsys, *arguments)
    assert (ran.status, "2 of 2 prompts" in ran.out) == (1, True)
    assert "not confirmed" in load_preset("t.toml").description


def test_a_tuned_preset_that_was_edited_is_not_replaced(server, capsys, tmp_path):
    serve(server, tokens)
    arguments = ["tune", "toy", "--vary", "prompt.labels=[['cat','dog']]", "--out", "t.toml"]
    assert command(capsys, *arguments).status == 0
    file = tmp_path / "t.toml"
    file.write_text(edit := file.read_text().replace("Tuned for", "My prompt for"))
    assert (command(capsys, *arguments).status, file.read_text()) == (2, edit)


@pytest.mark.slow
def test_a_server_without_log_probabilities_is_sampled(server, capsys):
    serve(server, tokens)
    server.tokens = None
    arguments = [
        "--vary",
        'prompt.template=["Votes: {neighbours}"]',
        "--set",
        "prompt.labels=[cat,dog]",
    ]
    arguments = ["tune", "toy", *arguments, "-T", 0.7]
    # Twelve fresh replies a prompt leave h̃ open by about 0.1, and so who picks the answer.
    assert "A larger --max-calls" in command(capsys, *arguments).out
    found = command(capsys, *arguments, "--max-calls", 4800, "--json").json
    assert (found["mode"], found["cooperative"]) == ("sampled", True)
    assert found["verify"]["replies"] == 1200
    assert abs(found["fresh"]["J"] - 0.4 / 0.7) < 4 * found["fresh"]["J_err"]


def test_a_chatterer_gets_no_preset(server, capsys, tmp_path):
    server.reply = lambda *_: "Certainly!"
    ran = command(capsys, "tune", "toy", "--max-calls", 120)
    assert "No prompt gave usable replies" in ran.out
    assert not [*tmp_path.glob("*.toml")]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--max-calls", 20], "too few"),
        (["--vary", "run.flip=[none]"], "cannot vary run.flip"),
        (["--vary", 'prompt.template=["no list"]'], "lacks {neighbours}"),
        (["--preset", "group-demo"], "for lattices"),
        (["--out", __file__], "tune did not write it"),
    ],
)
def test_wrong_input_costs_no_call(server, capsys, arguments, cause):
    ran = command(capsys, "tune", "toy", *arguments)
    assert (ran.status, cause in ran.err, server.requests) == (2, True, [])


@pytest.mark.slow
def test_the_users_own_task_and_labels_are_in_every_prompt(server, capsys, tmp_path):
    serve(server, lambda prompt: tokens(prompt.replace("one of a team", "Votes")))
    task = "The pet purrs. Is it a cat or a dog? The others say: {neighbours}"
    (tmp_path / "pets.toml").write_text(f'[prompt]\ntemplate = "{task}"\nlabels = ["cat", "dog"]\n')
    found = command(
        capsys, "tune", "toy", "--preset", "pets.toml", "--max-calls", 400, "--json"
    ).json
    assert (found["baseline"]["verdict"], found["cooperative"]) == ("weak", True)
    assert all("Is it a cat or a dog?" in r["messages"][0]["content"] for r in server.requests)
    written = load_preset("toy-tuned.toml").prompt
    assert (task in written.template, written.labels) == (True, ["cat", "dog"])
    assert found["warnings"][0]["code"] == "own-prompt"
