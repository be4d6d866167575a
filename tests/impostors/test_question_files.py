"""Reader, First place and Echo: what a file holds reaches the model, and cannot flatter it."""

import json
import random

import pytest
from helpers import command
from impostor import by
from impostor_functions import adder, first_place, reader, speaker

from llm_lattice_tui import load

SMALL = ["--size", 2, "--rounds", 1, "--set", "run.replicas=1"]


@pytest.fixture
def hold(tmp_path, capsys):
    """Hold committees of one of `impostor_functions`, or of the server's model if that is None."""

    def hold_committees(rows, agent, *options):
        named = by(agent) if agent else ["--model", "toy"]
        (path := tmp_path / "quiz.jsonl").write_text("\n".join(map(json.dumps, rows)))
        return command(capsys, "committee", path, *named, *SMALL, "--json", *options)

    return hold_committees


def accuracies(ran):
    assert ran.status == 0, ran.err
    (committee,) = ran.json["studies"][0]["committees"]
    return [committee[arm] for arm in ("greedy", "single", "vote", "discussion")]


def flats(column):
    for number in range(8):
        keeper = random.Random(number).choice(["Ada", "Ben"])
        story = f"They shared flat {number}. {keeper} kept the only key."
        yield {column: story, "question": "Who?", "options": ["Ada", "Ben"], "answer": keeper}


def test_reader_is_sent_the_passage_in_every_arm(hold):
    ran = hold(flats("passage"), reader)
    assert accuracies(ran) == [1, 1, 1, 1]
    assert "Sent before each question: passage." in " ".join(ran.err.split())


def test_an_unknown_column_of_text_stops_the_run_until_it_is_settled(hold, server):
    ran = hold(flats("blurb"), None)
    assert (ran.status, server.requests) == (2, [])
    assert "--column context=blurb" in " ".join(ran.err.split())
    assert accuracies(hold(flats("blurb"), reader, "--column", "context=blurb")) == [1] * 4
    own = "prompt.alone=Read {blurb} {question} {choices} Put a letter in \\boxed{X}."
    assert accuracies(hold(flats("blurb"), reader, "--set", own)) == [1] * 4


def test_first_place_scores_chance(hold):
    rows = [
        {
            "question": f"{n} + 1?",
            "choices": [f"it is {n + k}" for k in (1, 2, 3, 4)],
            "answer": "A",
        }
        for n in range(48)
    ]
    scores = accuracies(hold(rows, first_place))
    assert scores == pytest.approx([0.25] * 4, abs=3 * (0.25 * 0.75 / 48) ** 0.5)
    assert len(set(scores)) == 1

    assert accuracies(hold(rows, adder, "--limit", 6)) == [1] * 4


@pytest.mark.parametrize("shuffle", ["true", "false"])
@pytest.mark.parametrize("inline", [True, False])
def test_letters_of_their_own_do_not_contradict_a_shuffle(hold, inline, shuffle):
    def row(n):
        choices = [f"{letter}){n + 1 + (k + n) % 3}" for k, letter in enumerate("ABC")]
        if inline:
            return {"question": "\n".join([f"{n} + 1?", *choices]), "answer": "ABC"[-n % 3]}
        return {"question": f"{n} + 1?", "options": choices, "answer": "ABC"[-n % 3]}

    ran = hold(map(row, range(6)), adder, "--set", f"prompt.shuffle_labels={shuffle}")
    assert accuracies(ran) == [1] * 4


def test_echo_counts_once(hold):
    rows = [
        {"question": f"Question {n}?", "choices": ["x", "y"], "answer": "AB"[n % 2], "run": copy}
        for copy in range(10)
        for n in range(10)
    ]
    ran = hold(rows[:1] + rows, first_place)
    assert "Left out as 91 repeats" in " ".join(ran.err.split())
    asked = load(ran.json["studies"][0]["path"]).runs["question"].unique().sort()
    assert asked.to_list() == [1, *range(3, 12)]


def test_a_model_that_answers_in_words_is_read(hold):
    rows = [{"text": f"{n}: {c}", "label": c} for n in range(2) for c in ("billing", "technical")]

    assert accuracies(hold(rows, speaker)) == [1] * 4
