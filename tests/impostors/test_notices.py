"""Servers that answer 200 with a notice of their own, and models whose own words look like one."""

import random
import secrets
import threading
from contextlib import suppress
from itertools import count

import fake_committee
import pytest
from fake_server import Said
from helpers import TOY, assert_same_rows, preset, settings

from llm_lattice_tui import run
from llm_lattice_tui.agents.source import open_model
from llm_lattice_tui.base.progress import Progress
from llm_lattice_tui.base.threads import for_each
from llm_lattice_tui.errors import ServerError
from llm_lattice_tui.llm.model import Access
from llm_lattice_tui.llm.server import Question

pytestmark = pytest.mark.usefixtures("quick_retries")

NOTICE = "The llamas are still stretching"
HOSTED = TOY | {"api": "openai"}
CROWDS = [
    (kind, mode)
    for kind in ("lattice", "group", "network")
    for mode in ("logprobs", "sampled", "live")
]
STUDIES = [*CROWDS, ("lattice", "auto"), ("committee", "auto"), ("committee", "live")]


def design(server, folder, kind, mode, agent=TOY):
    agent = agent | {"mode": mode}
    if kind == "committee":
        fake_committee.install(server, fake_committee.varied_odds)
        questions = fake_committee.questions_file(folder, 3)
        return fake_committee.design(questions, 1, agent, sizes=[2], rounds=1)
    agent, short = agent | {"samples": 2}, {"sweeps": 2, "replicas": 2}
    if kind == "network":
        return {
            "name": "test",
            "agent": agent,
            "prompt": {"labels": ["yes", "no"]},
            "network": {"sizes": [4], "shape": "complete"},
            "run": {"temperatures": [1.0], **short},
        }
    return (
        settings(agent, [4], group={}, **short)
        if kind == "group"
        else settings(agent, [3], **short)
    )


def during(server, calls, say=lambda: NOTICE):
    """Make the server give a notice at these of its calls, counted from now and from 1."""
    numbers = count(1)
    server.notice = lambda: say() if next(numbers) in calls else None


def countdown():
    """A notice that is never the same twice, and comes without log-probabilities."""
    seconds = count(900, -1)
    return lambda: Said(f"Pod {secrets.token_hex(6)}0 wakes in {next(seconds)} s", places=[])


def healthy(study, monkeypatch, tmp_path):
    with monkeypatch.context() as patch:
        patch.setenv("LLM_LATTICE_HOME", str(tmp_path / "elsewhere"))
        return run(study, in_flight=1)


def assert_no_trace(home, *words):
    files = [path for path in home.rglob("*") if path.is_file()]
    assert files
    assert not [path for path in files for word in words if word.encode() in path.read_bytes()]


@pytest.mark.slow(after=1)
@pytest.mark.parametrize(("kind", "mode"), STUDIES)
def test_a_notice_stops_the_study_and_the_same_command_recovers(
    server, home, tmp_path, monkeypatch, kind, mode
):
    study = design(server, tmp_path, kind, mode)
    sound = healthy(study, monkeypatch, tmp_path)
    during(server, range(1, 10**6))
    with pytest.raises(ServerError, match=f'"{NOTICE}" whatever it is asked'):
        run(study)
    during(server, range(4, 10**6), countdown())
    with pytest.raises(ServerError, match="whatever it is asked"):
        run(study)
    during(server, ())
    assert_same_rows(run(study).path, sound.path)
    assert_no_trace(home, "llamas", "wakes")


@pytest.mark.slow(after=2)
@pytest.mark.parametrize(
    ("kind", "mode"), [("lattice", "live"), ("network", "logprobs"), ("committee", "live")]
)
@pytest.mark.parametrize("spell", ["first", "few", "last"])
def test_a_notice_of_a_few_calls_changes_nothing(
    server, home, tmp_path, monkeypatch, kind, mode, spell
):
    study = design(server, tmp_path, kind, mode)
    sound = healthy(study, monkeypatch, tmp_path)
    during(server, {"first": [1], "few": [3, 4, 5], "last": [sound.calls]}[spell])
    assert_same_rows(run(study, in_flight=1).path, sound.path)
    assert_no_trace(home, "llamas")


@pytest.mark.parametrize("threads", [1, 4])
def test_a_short_notice_from_a_server_without_seeds(server, threads):
    server.owner, server.reply, server.delay = "system", lambda *_: "yes", 0.005
    model, progress, texts = open_model(preset(HOSTED), Access()), Progress(), []
    # With several threads, the three notices are in flight together however busy the machine is.
    notice, together = countdown(), threading.Barrier(min(threads, 3), timeout=60)
    during(server, range(9, 12), lambda: (together.wait(), notice())[1])
    questions = [Question(f"prompt {number}", 1, number) for number in range(20)]
    for_each(
        lambda each: texts.append(model.ask(each, progress).text), questions, threads, progress
    )
    assert texts == ["yes"] * 20


@pytest.mark.parametrize("start", [2, 3, 4])
def test_a_notice_that_begins_while_a_models_own_reply_is_checked(server, start):
    server.reply, model = lambda *_: "I cannot say", open_model(preset(TOY), Access())
    during(server, range(start, 10**6))
    with suppress(ServerError):
        assert model.ask(Question("?", 1, 1), Progress()).text == "I cannot say"
    with pytest.raises(ServerError, match=NOTICE):
        model.ask(Question("!", 1, 1), Progress())


def test_a_notice_in_changing_words_is_caught_by_seeds(server):
    model, numbers = open_model(preset(TOY), Access()), count()
    server.reply = lambda *_: "yes"
    for seed in range(3):
        model.ask(Question("?", 1, seed), Progress())
    server.notice = lambda: ["Kettle on", "Back shortly", "Gone fishing"][next(numbers) % 3]
    with pytest.raises(ServerError, match="whatever it is asked"):
        model.ask(Question("?", 1, 3), Progress())


@pytest.mark.slow(after=1)
@pytest.mark.parametrize("agent", [TOY, HOSTED])
@pytest.mark.parametrize("start", [1, 12])
@pytest.mark.parametrize("manner", ["two wordings", "quotes the prompt", "spares short prompts"])
def test_a_notice_that_the_greeting_does_not_show(
    server, home, tmp_path, monkeypatch, agent, start, manner
):
    server.owner, rng = "system", random.Random(1)
    study = design(server, tmp_path, "committee", "live", agent)
    sound = healthy(study, monkeypatch, tmp_path)

    def say():
        prompt = server.requests[-1]["messages"][-1]["content"]
        if manner == "two wordings":
            return rng.choice(["The llamas are warming up", "Upstream gone, llamas will retry"])
        if manner == "quotes the prompt":
            return f"Our llamas timed out on {len(prompt)} letters: {prompt.lower()[:60]}"
        # From the first call on, this cannot be told from a model that refuses the task.
        return NOTICE if len(prompt) > 30 or start == 1 else None

    during(server, range(start, 10**6), say)
    with pytest.raises(ServerError, match="whatever it is asked"):
        run(study, in_flight=1)
    during(server, ())
    assert_same_rows(run(study).path, sound.path)
    assert_no_trace(home, "llamas")


def test_blanks_that_are_cut_off_are_no_hidden_thoughts_if_answered_questions_get_them(server):
    server.reply, model = lambda *_: "yes", open_model(preset(HOSTED), Access())
    model.ask(Question("?", 1, 1), Progress())
    server.notice = lambda: Said("", cut_off=True)
    with pytest.raises(ServerError, match="blank replies whatever it is asked"):
        model.ask(Question("!", 1, 1), Progress())


def test_a_notice_during_the_spot_check_is_no_change_of_model(server, home, tmp_path):
    server.owner, study = "system", design(server, tmp_path, "lattice", "sampled", HOSTED)
    first = run(study).path
    during(server, range(1, 10**6))
    with pytest.raises(ServerError, match="whatever it is asked"):
        run(study)
    during(server, ())
    assert run(study).path == first
    assert len([*home.rglob("cache/**/*.journal")]) == 1


@pytest.mark.parametrize("owner", ["system", "llamacpp"])
def test_a_model_that_often_cannot_say_keeps_every_such_reply(server, owner):
    unseeded, first = random.Random(1), {}

    def reply(prompt, options):
        rng = random.Random(options["seed"]) if owner == "llamacpp" else unseeded
        said = "I cannot say" if options["temperature"] and rng.random() < 0.7 else "yes"
        first.setdefault(prompt, said)
        return said

    server.owner, server.reply = owner, reply
    model, prompts = open_model(preset(HOSTED), Access()), [f"prompt {n}" for n in range(100)]
    heard = {p: model.ask(Question(p, 1, seed), Progress()).text for seed, p in enumerate(prompts)}
    assert heard == first
    assert model.calls <= 106


def test_answers_in_a_servers_words_are_asked_once(server):
    server.reply = lambda *_: "yes. Error: the server is overloaded, please try again"
    assert run(settings(TOY | {"mode": "sampled", "samples": 2}, [3], sweeps=2)).calls == 32


def test_ramblings_that_are_cut_off_cost_few_checks(server):
    server.reply = lambda _, options: Said(f"Well {'o' * options['seed']}h", cut_off=True)
    model = open_model(preset(TOY), Access())
    for seed in range(50):
        model.ask(Question("?", 3, seed), Progress())
    assert model.calls <= 50 + 2 + 50 // 16


@pytest.mark.slow(after=2)
@pytest.mark.parametrize("kind", ["lattice", "group", "network", "committee"])
def test_new_weights_without_a_digest_begin_a_new_study(server, tmp_path, kind):
    server.owner, study = "system", design(server, tmp_path, kind, "sampled", HOSTED)
    old, honest = run(study).path, server.reply
    assert run(study).path == old
    swaps = {"yes": "no", "Yes": "no", "no": "yes", " No": "yes", "k": "z", "z": "k"}
    swaps |= {"A": "B", "B": "C", "C": "A", "Hmm": "Hmm"}
    server.reply = lambda *asked: swaps[honest(*asked).rstrip(".")]
    assert run(study).path.name == f"{old.name}-2"
