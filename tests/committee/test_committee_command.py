"""`llm-lattice committee`, and all that other kinds of study have too."""

import html
import shutil

import polars as pl
import pytest
import tomli_w
from fake_committee import design, install, questions_file, varied_odds
from fake_server import FakeServer
from helpers import command, wait_for

from llm_lattice_tui import load, run
from llm_lattice_tui.errors import InputError

SMALL = ["--model", "toy", "--size", 3, "--set", "run.replicas=2", "--set", "agent.mode=logprobs"]


@pytest.fixture
def quiz(server, tmp_path):
    install(server, varied_odds, coupling=0.6)
    return questions_file(tmp_path, 12)


def assert_same_rows(one, other):
    one, other = load(one), load(other)
    assert one.answers.equals(other.answers)
    assert one.runs.equals(other.runs)


@pytest.mark.slow
@pytest.mark.parametrize("more", [[], ["--size", 4, "-T", 0.3, "-T", 1], ["--rounds", 0]])
def test_the_answer_comes_first_in_forty_lines(quiz, capsys, monkeypatch, more):
    monkeypatch.setenv("COLUMNS", "100")
    ran = command(capsys, "committee", quiz, *SMALL, *more)
    assert "Read as CSV: 12 questions" in ran.err
    lines = ran.out.splitlines()
    assert len(lines) <= 40
    assert "these questions cannot tell whether" in lines[2].lower()
    text = " ".join(ran.out.split())
    for words in ("ends unanimous", "and is then wrong", "erred independently", "one call"):
        assert words in text
    assert ("gives in" in text and "J̃ =" in text) == ("--rounds" not in more)


@pytest.mark.slow
def test_details_tell_the_worst_cases_round_by_round(quiz, capsys):
    out = command(capsys, "committee", quiz, *SMALL, "--details").out
    case = command(capsys, "committee", quiz, *SMALL, "--json").json["studies"][0]["worst_cases"][
        -1
    ]
    told = " ".join(out.partition("Where all agreed, and were wrong")[2].split())
    alone, first, last = (" ".join(letters) for letters in case["answers"])
    assert f"{case['where']} {case['text']} choices" in told
    assert f"alone {alone} round 1 {first} round 2 {last} (" in told


@pytest.mark.slow
def test_require_is_a_gate_on_the_unfavourable_end(quiz, server, capsys):
    install(server, lambda number: (0.8, 0.1, 0.1) if number % 5 else (0.1, 0.8, 0.1), coupling=0.6)

    def gate(*conditions, more=()):
        asked = [word for each in conditions for word in ("--require", each)]
        return command(capsys, "committee", quiz, *SMALL, *asked, *more)

    assert gate("unanimous>0", more=["--max-calls", 20]).status == 3
    (row,) = gate(more=["--json"]).json["studies"][0]["committees"]
    assert gate(row["verdict"], "unanimous>10%", "J<1").status == 0
    assert gate("better").status == 3
    close = gate(f"wrong_when_unanimous<{row['wrong_when_unanimous'] + 0.01}")
    assert (close.status, "could be as high as" in close.err) == (3, True)
    for text, cause in [("good", "give one of"), ("vot>0.5", "mean vote?"), ("vote>80", "80%")]:
        refused = gate(text)
        assert (refused.status, cause in refused.err) == (2, True)


@pytest.mark.slow
def test_varied_designs_are_compared_in_pairs(quiz, capsys):
    found = command(capsys, "committee", quiz, *SMALL, "--vary", "committee.rounds=[0,2]", "--json")
    plain, talking = (load(each["path"]).runs for each in found.json["studies"])
    gains = talking.with_columns(gain=pl.col("discussion") - plain["discussion"])
    gains = gains.group_by("question").agg(pl.mean("gain"))["gain"]
    (pair,) = found.json["comparisons"]
    assert (pair["design"], pair["against"], pair["questions"]) == ("rounds=2", "rounds=0", 12)
    assert pair["gain"] == pytest.approx(gains.mean())
    shown = command(capsys, "committee", quiz, *SMALL, "--vary", "committee.rounds=[0,2]").out
    opening = " ".join(shown.split("──")[0].split())
    assert "rounds=2" in opening
    assert (
        f"rounds=0: the difference is {100 * gains.mean():+.1f} points".replace("-", "−") in opening
    )


@pytest.mark.slow(after=1)
@pytest.mark.parametrize("mode", ["auto", "logprobs", "live"])
def test_a_dry_run_makes_no_call_and_brackets_the_real_calls(quiz, server, capsys, mode):
    words = ["committee", quiz, *SMALL, "--limit", 6, "--set", f"agent.mode={mode}", "--json"]
    (cost,) = command(capsys, *words, "--dry-run").json["studies"]
    assert not server.requests
    assert command(capsys, *words).json["studies"][0]["calls"] == len(server.requests)
    assert cost["calls"] / 2 < len(server.requests) <= min(2 * cost["calls"], cost["calls_max"])
    assert command(capsys, *words, "--dry-run").json["studies"][0]["calls_max"] == 0


@pytest.mark.slow
def test_a_folder_stands_alone_and_is_mended_without_a_call(quiz, server, tmp_path, home):
    whole = run(design(quiz, 2, sizes=[3]), out=tmp_path / "whole").path
    moved = shutil.copytree(whole, tmp_path / "moved")
    quiz.unlink()
    shutil.rmtree(home)
    for file in [*moved.glob("moves/*1.parquet"), moved / "asked.parquet"]:
        file.write_bytes(b"damaged")
    calls = len(server.requests)
    run(moved, out=moved)
    assert len(server.requests) == calls
    assert_same_rows(whole, moved)
    server.stop()
    replayed = run(moved, set={"agent.recording": moved / "recording.json"})
    assert replayed.answers.equals(load(whole).answers)
    with pytest.raises(InputError, match="holds no reply to one of these prompts"):
        run(moved, set={"agent.recording": moved / "recording.json", "committee.sizes": [4]})
    server.start()


def test_other_questions_do_not_enter_a_folder(quiz, tmp_path):
    run(design(quiz, 1, rounds=0), out=tmp_path / "out")
    quiz.write_text(quiz.read_text().replace("Question 3?", "Question 33?"))
    with pytest.raises(InputError, match="holds another study: questions"):
        run(design(quiz, 1, rounds=0), out=tmp_path / "out")
    assert "Question 3?" in (tmp_path / "out/questions.csv").read_text()


@pytest.mark.slow
def test_a_queued_committee_keeps_its_questions(quiz, queue, tmp_path, capsys, server):
    (preset := tmp_path / "quiz.toml").write_text(tomli_w.dumps(design(quiz.name, 1, sizes=[3])))
    server.open.clear()
    (job,) = command(capsys, "queue", "add", preset, "--json").json["jobs"]
    quiz.unlink()
    server.open.set()
    wait_for(lambda: not queue.jobs()[0].active)
    assert (queue.jobs()[0].state, queue.jobs()[0].total) == ("done", 12)
    assert len(load(job["out"]).runs) == 12


@pytest.mark.slow
def test_several_servers_share_the_calls(quiz, server):
    with FakeServer() as other:
        install(other, varied_odds, coupling=0.6)
        server.delay = other.delay = 0.002
        study = run(design(quiz, 2, sizes=[3]), host=[server.host, other.host])
    assert min(len(server.requests), len(other.requests)) > study.calls / 10
    assert len(server.requests) + len(other.requests) == study.calls


def test_a_prompt_that_is_too_long_is_named_before_calls_are_spent(quiz, server, tmp_path, capsys):
    quiz.write_text(quiz.read_text().replace("Question 7?", "Question 7?" + " more" * 500))
    too_long = (400, {"error": "the input length exceeds the context length"})
    server.refuse = lambda body: len(body["messages"][-1]["content"]) > 2000 and too_long
    ran = command(capsys, "committee", quiz, *SMALL, "--out", tmp_path / "out")
    assert (ran.status, server.requests) == (1, [])
    assert "line 9" in ran.err
    assert "num_ctx" in ran.err
    assert not any((tmp_path / "out").iterdir())


@pytest.mark.slow
def test_markup_in_a_question_stays_text(server, tmp_path, capsys):
    install(server, lambda _: (0.01, 0.98, 0.01))
    text = "=Question 1 {own} {choices} [bold]x[/] <script>alert(1)</script> $\\frac{a}$"
    path = tmp_path / "odd.jsonl"
    row = {"question": text, "choices": ["right", "near", "far"], "answer": "A", "topic": "{own}"}
    pl.DataFrame([row]).write_ndjson(path)
    alone = "prompt.alone={topic}: {question}\n{choices}"
    out = ["--out", tmp_path / "out", "--details", "--set", alone]
    assert text in " ".join(command(capsys, "committee", path, *SMALL, *out).out.split())
    prompts = [each["messages"][-1]["content"] for each in server.requests]
    assert all(text in prompt for prompt in prompts)
    assert f"{{own}}: {text}\nA. right\nB. near\nC. far" in prompts
    files = ["--html", tmp_path / "page.html", "--figures", tmp_path / "figures"]
    assert command(capsys, "report", tmp_path / "out", *files).status == 0
    page = (tmp_path / "page.html").read_text()
    assert html.escape(text) in page
    assert "<script>" not in page
    assert "Committees of N = 3 agents answered 1 multiple-choice question" in page
    assert {file.stem for file in files[3].glob("*.pdf")} == {"accuracy", "rounds", "trust"}


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ([], "name the model with --model"),
        (["--model", "toy", "--size", 1], "committee.sizes"),
        (["--model", "toy", "--preset", "ising"], "is a [lattice] preset"),
        (["--model", "toy", "--set", "run.sweeps=5"], "means nothing for a [committee]"),
        (["--model", "toy", "--set", "prompt.alone={question} {topic}"], "nothing fills {topic}"),
        (["--model", "toy", "--set", "run.replicas=99999"], "take fewer questions with --limit"),
        (["--set", 'member=[{name="a", model="toy", mod="live"}]'], "mod is unknown; did you"),
        (["--set", "agent.recording=smollm2-1.7b"], "not recorded for a committee"),
    ],
)
def test_a_mistake_is_named_before_any_call(quiz, server, capsys, words, cause):
    ran = command(capsys, "committee", quiz, *words)
    assert (ran.status, server.requests) == (2, [])
    assert cause in ran.err


def test_a_model_that_gives_no_letter_is_refused_early(quiz, server, capsys):
    server.tokens, server.reply = lambda _: [("Well", 0.0)], lambda *_: "Well, let me think."
    ran = command(capsys, "committee", quiz, "--model", "toy")
    assert ran.status == 1
    assert 'It says "Well, let me think."' in ran.err
    assert len(server.requests) < 20


@pytest.mark.slow
def test_calls_are_shown_where_only_members_name_a_model(quiz, capsys):
    members = [{"name": name, "model": "toy", "mode": "logprobs"} for name in ("one", "other")]
    done = run(design(quiz, 1, member=members, sizes=[2], rounds=0) | {"agent": {}})
    assert f"{done.calls} model calls" in command(capsys, "report", done.path).out
