"""Models that change between two commands, and models whose own words sound like a failure."""

import json
import random
import shlex
from collections import Counter
from itertools import count

import pytest
from fake_committee import LETTERS, questions_file, seen
from fake_server import CHECKS, toy_reply
from helpers import TOY, command, preset, preset_file, settings

from llm_lattice_tui import load, probe, run
from llm_lattice_tui.agents.source import open_model
from llm_lattice_tui.base.progress import Progress
from llm_lattice_tui.errors import InputError
from llm_lattice_tui.llm.exchanges import change_beyond_chance
from llm_lattice_tui.llm.model import Access
from llm_lattice_tui.llm.server import Question, Reply

pytestmark = pytest.mark.usefixtures("quick_retries")

OPENAI = ["--set", "agent.api=openai"]
HOSTED = TOY | {"api": "openai"}
GATE = ["--require", "vote > 0.6"]
SMALL = {"sizes": [3], "sweeps": 2, "replicas": 2}
KINDS = {
    "lattice": settings(TOY | {"mode": "logprobs"}, **SMALL),
    "live": settings(TOY | {"mode": "live"}, **SMALL),
    "group": settings(TOY | {"mode": "logprobs", "samples": 2}, [4], group={}, sweeps=2),
    "network": {
        "name": "test",
        "agent": TOY | {"mode": "live"},
        "prompt": {"labels": ["yes", "no"]},
        "network": {"sizes": [4], "shape": "complete"},
        "run": {"temperatures": [1.0], "replicas": 2, "sweeps": 2},
    },
}


def behave(server, choose):
    """Make the model sure of the choice that `choose` names for a question's number."""

    def letter(prompt):
        if "Question" not in prompt:
            return "Hello"
        number, choices, *_ = seen(prompt)
        return LETTERS[choices.index(choose(number))]

    server.reply = lambda prompt, _: letter(prompt)
    server.tokens = lambda prompt: [(letter(prompt), 0.0)]
    server.requests = []


def sound(_):
    return "right"


def broken(_):
    return "near"


@pytest.fixture
def committee(server, capsys, tmp_path):
    path = questions_file(tmp_path, 12)
    behave(server, sound)
    small = ["--size", 3, "--rounds", 0, "--set", "run.replicas=2"]
    return lambda *more: command(capsys, "committee", path, "--model", "toy", *small, *more)


def accuracy(ran):
    return json.loads(ran.out)["studies"][0]["committees"][0]["vote"]


def folders(home):
    return sorted(path.parent for path in (home / "results").rglob("study.json"))


def contents(folder):
    return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def asked(server):
    return Counter(json.dumps(body, sort_keys=True) for body in server.requests)


@pytest.mark.slow(after=1)
@pytest.mark.parametrize("owner", ["system", "llamacpp"])
def test_changeling_fails_the_second_gate(server, committee, home, owner):
    server.owner = owner
    assert committee(*OPENAI, *GATE).status == 0
    behave(server, broken)
    second = committee(*OPENAI, *GATE, "--json")
    assert (second.status, accuracy(second)) == (3, 0)
    assert "no digest" in second.err
    assert accuracy(committee(*OPENAI, "--json")) == 0
    assert len(folders(home)) == 2


@pytest.mark.slow
@pytest.mark.parametrize("listed", [{"digest": ""}, {"digest": "a", "remote_host": "elsewhere"}])
def test_changeling_behind_ollamas_api(server, committee, capsys, tmp_path, listed):
    server.about["/api/tags"] = {"models": [{"model": "toy:latest", **listed}]}
    out = ["--out", tmp_path / "out"]
    assert committee(*GATE, *out).status == 0
    assert command(capsys, "report", tmp_path / "out", *GATE).status == 3
    behave(server, broken)
    assert committee(*GATE, *out).status == 3


def test_a_gate_on_known_weights_takes_no_second_call(server, committee, capsys, home):
    assert committee(*GATE).status == 0
    server.requests = []
    assert committee(*GATE).status == 0
    assert command(capsys, "report", *folders(home), *GATE).status == 0
    assert not server.requests


@pytest.mark.slow
def test_a_report_of_unknown_weights_names_the_command_that_can_pass(committee, capsys, home):
    committee(*OPENAI)
    (folder,) = folders(home)
    refused = command(capsys, "report", folder, *GATE)
    assert refused.status == 3
    advised = shlex.split(" ".join(refused.err.split()).partition("llm-lattice ")[2])
    assert command(capsys, *advised).status == 0


def test_a_recording_that_is_named_can_pass(server, committee, capsys, home, tmp_path):
    committee(*OPENAI)
    (folder,) = folders(home)
    server.requests = []
    replay = ["--set", f"agent.recording={folder / 'recording.json'}", "--out", tmp_path / "out"]
    assert command(capsys, "run", folder, *replay, *GATE).status == 0
    assert command(capsys, "report", tmp_path / "out", *GATE).status == 0
    assert not server.requests


def test_changeling_fails_the_second_gate_of_a_probe(server, capsys):
    server.owner = "system"
    gate = ["probe", "toy", *OPENAI, "-T", 1, "--set", "agent.samples=8"]
    server.reply = lambda prompt, _: "yes"
    verdict = command(capsys, *gate, "--json").json["models"][0]["temperatures"][0]["verdict"]
    server.requests = []
    again = command(capsys, *gate, "--require", verdict)
    assert (again.status, len(server.requests)) == (0, 16 * 8)
    assert "no digest" in again.err
    server.reply = lambda prompt, _: "Hmm"
    assert command(capsys, *gate, "--require", verdict).status == 3


@pytest.mark.slow
@pytest.mark.parametrize("owner", ["system", "llamacpp"])
@pytest.mark.parametrize("step", [1, 2])
def test_changeling_is_noticed_without_a_gate(server, committee, home, owner, step):
    server.owner = owner
    committee(*OPENAI)
    server.requests = []
    assert accuracy(committee(*OPENAI, "--json")) == 1
    assert 0 < len(server.requests) <= 12
    (old,) = folders(home)
    before = contents(old)
    behave(server, lambda number: "right" if number % step else "near")
    changed = committee(*OPENAI, "--json")
    assert accuracy(changed) == 1 - 1 / step
    assert "answers differently" in changed.err
    assert (len(folders(home)), contents(old)) == (2, before)
    assert "answers differently" not in committee(*OPENAI).err


def test_a_changed_model_is_refused_the_folder_that_out_names(server, committee, tmp_path):
    committee(*OPENAI, "--out", tmp_path / "out")
    before = contents(tmp_path / "out")
    behave(server, broken)
    refused = committee(*OPENAI, "--out", tmp_path / "out")
    assert (refused.status, "--fresh" in refused.err) == (2, True)
    assert contents(tmp_path / "out") == before
    assert accuracy(committee(*OPENAI, "--out", tmp_path / "other", "--json")) == 0


def test_a_copycat_that_turns_constant_is_noticed_by_a_probe(server):
    server.owner, keys = "system", {"agent.api": "openai", "agent.samples": 4}
    server.reply = lambda prompt, _: "yes" if prompt.count("yes") >= prompt.count("no") else "no"
    assert probe("toy", temperatures=1, set=keys).temperatures["J"][0] > 0.3
    server.reply = lambda prompt, _: "yes"
    changed = probe("toy", temperatures=1, set=keys)
    assert changed.temperatures["J"][0] == pytest.approx(0, abs=1e-6)
    assert "model-changed" in {each["code"] for each in changed.warnings}


@pytest.mark.parametrize("weights", [(1, 1), (9, 1), (3, 1, 1), (1,) * 50])
def test_a_model_that_only_samples_keeps_its_cache(weights):
    rng, alarms, calls = random.Random(1), 0, count()

    def ask(*_):
        next(calls)
        return Reply(str(rng.choices(range(len(weights)), weights)[0]))

    for _ in range(300):
        stored = {Question(str(number), 0.0, 0): ask() for number in range(12)}
        alarms += bool(change_beyond_chance(stored, ask))
    # At the stated level of 0.003, more than 4 of 300 has a chance of 0.002.
    assert alarms <= 4
    assert next(calls) / 300 - 12 < 30


def test_a_hosted_model_without_seeds_goes_on_in_its_folder(server, home):
    rng, server.owner = random.Random(2), "system"
    server.reply = lambda prompt, options: toy_reply(prompt, options | {"seed": rng.random()})
    design = settings(HOSTED | {"samples": 6}, **SMALL)
    assert len({run(design, in_flight=1).path for _ in range(4)}) == 1
    assert len([*home.rglob("cache/**/*.journal")]) == 1


@pytest.mark.slow
def test_fresh_keeps_the_old_study_and_is_where_plain_runs_go_on(server, committee, home):
    committee()
    (old,), first = folders(home), asked(server)
    before = contents(old)
    behave(server, broken)  # under the same digest, so only --fresh can tell
    dry = committee("--fresh", "--dry-run", "--json").json["studies"][0]
    assert (dry["path"], folders(home), server.requests) == (f"{old}-2", [old], [])
    assert accuracy(committee("--fresh", "--json")) == 0
    assert set(asked(server).values()) == {1}
    assert len(server.requests) > len(first) / 2
    assert (len(folders(home)), contents(old)) == (2, before)
    server.requests = []
    assert (
        accuracy(committee("--json")) == accuracy(committee("--json", "--out", home / "other")) == 0
    )
    assert not server.requests


@pytest.mark.slow(after=1)
@pytest.mark.parametrize("vary", [[], ["--vary", "seed=[1,2]"]])
def test_fresh_moves_aside_what_out_names(server, committee, tmp_path, vary):
    out = tmp_path / "out"
    committee("--out", out, *vary)
    before = contents(out)
    behave(server, broken)
    assert committee("--out", out, *vary, "--fresh", "--dry-run").status == 0
    assert contents(out) == before
    ran = committee("--out", out, *vary, "--fresh", "--json")
    assert accuracy(ran) == 0
    assert "out.old-1" in ran.err
    assert contents(tmp_path / "out.old-1") == before
    assert set(asked(server).values()) == {1}
    assert len([*out.rglob("study.json")]) == (2 if vary else 1)


def test_a_folder_can_be_its_own_preset_afresh(server, committee, tmp_path):
    committee("--out", tmp_path / "out")
    behave(server, broken)
    study = run(tmp_path / "out", out=tmp_path / "out", fresh=True)
    assert study.committees["vote"].to_list() == [0]


def test_a_server_that_is_away_moves_nothing(committee, tmp_path, closed_port):
    committee("--out", tmp_path / "out")
    assert committee("--out", tmp_path / "out", "--fresh", "--host", closed_port).status == 1
    assert load(tmp_path / "out").status == "done"


def test_a_fresh_run_that_was_stopped_goes_on_without_the_option(server, committee, home):
    committee()
    behave(server, broken)
    assert "without --fresh" in committee("--fresh", "--max-calls", 5).err
    assert accuracy(committee("--json")) == 0
    assert set(asked(server).values()) == {1}
    assert len(folders(home)) == 2


def test_a_begun_study_keeps_its_replies_when_another_is_fresh(server):
    design = settings(TOY | {"mode": "sampled", "samples": 2}, **SMALL)
    begun = run(design, max_calls=20)
    assert probe("toy", temperatures=2, set={"agent.mode": "logprobs"}, fresh=True).calls == 16
    assert (run(design).path, len(server.requests)) == (begun.path, 32 + 16 + CHECKS)


@pytest.mark.slow(after=3)
@pytest.mark.parametrize("kind", KINDS)
def test_new_weights_start_a_new_study_and_old_ones_find_theirs(server, caplog, kind):
    old = run(KINDS[kind]).path
    before, server.models["toy:latest"] = contents(old), "b" * 64
    new = run(KINDS[kind])
    assert (new.status, new.path.name) == ("done", f"{old.name}-2")
    assert "other weights" in caplog.text
    with pytest.raises(InputError, match="digest"):
        run(KINDS[kind], out=old)
    assert contents(old) == before
    server.models["toy:latest"], server.requests = "a" * 64, []
    assert (run(KINDS[kind]).path, server.requests) == (old, [])


@pytest.mark.slow
def test_new_weights_of_a_second_member(server, committee, home):
    server.models["other:latest"] = "c" * 64
    members = ["--set", 'member=[{name="a"}, {name="b", model="other"}]']
    committee(*members)
    server.models["other:latest"] = "d" * 64
    dry = committee(*members, "--dry-run", "--json")
    assert [dry.json["studies"][0]["path"]] == [f"{each}-2" for each in folders(home)]
    assert "other weights" in dry.err
    assert (committee(*members).status, len(folders(home))) == (0, 2)


@pytest.mark.slow
def test_a_fresh_job_goes_on_when_resumed_and_new_weights_move_it(server, capsys, tmp_path, queue):
    path = preset_file(tmp_path, TOY | {"mode": "logprobs"}, **SMALL)
    old = run(path).path
    command(capsys, "queue", "add", path, "--fresh", "--max-calls", 6)
    command(capsys, "queue", "wait")
    for digest, number, calls in [("a", 2, 12), ("b", 3, 18)]:
        server.models["toy:latest"] = digest * 64
        command(capsys, "queue", "resume")
        command(capsys, "queue", "wait")
        assert queue.jobs()[0].out == f"{old}-{number}"
        assert len(server.requests) == 16 + calls
        assert max(asked(server).values()) == number
    assert "other weights" in queue.log(1)


@pytest.mark.slow
@pytest.mark.parametrize("api", ["openai", "ollama"])
def test_plain_speaker_is_right_as_often_as_it_is(server, capsys, tmp_path, api):
    rng, server.owner, server.tokens = random.Random(3), "system", None

    lines = count()

    def reply(prompt, options):
        if "Question" not in prompt:
            return "Hello"
        choices = seen(prompt)[1]
        if rng.random() < 0.48:
            return (
                f"{LETTERS[choices.index('right')]}. It raises an exception in line {next(lines)}."
            )
        return LETTERS[choices.index("near")]

    server.reply, path = reply, questions_file(tmp_path, 20)
    options = ["--size", 3, "--rounds", 0, "--set", "run.replicas=4", "--in-flight", 1, "--json"]
    ran = command(
        capsys, "committee", path, "--model", "toy", "--set", f"agent.api={api}", *options
    )
    single = ran.json["studies"][0]["committees"][0]["single"]
    assert single == pytest.approx(0.48, abs=3 * (0.48 * 0.52 / 240) ** 0.5)


@pytest.mark.parametrize("text", ["", "Sorry, I failed to follow that", "yes, an error"])
@pytest.mark.parametrize("owner", ["system", "llamacpp"])
def test_a_models_own_replies_stand_where_seeds_are_ignored(server, owner, text):
    rng, first = random.Random(4), {}

    def reply(prompt, options):
        if not options["temperature"]:
            return "Hello"
        said = text if rng.random() < 0.5 else "yes"
        first.setdefault(options["seed"], said)
        return said

    server.owner, server.reply = owner, reply
    model = open_model(preset(HOSTED), Access())
    assert {n: model.ask(Question("?", 1, n), Progress()).text for n in range(60)} == first


def test_an_outage_casts_no_doubt_on_the_models_other_words(server):
    notices = iter(["", ""])
    server.owner, server.notice = "system", lambda: next(notices, None)
    replies = iter(["It raises an exception", "yes"])
    server.reply = lambda *_: next(replies)
    model = open_model(preset(HOSTED), Access())
    assert model.ask(Question("?", 1, 1), Progress()).text == "It raises an exception"
