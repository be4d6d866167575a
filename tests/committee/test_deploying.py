"""From `--target` to a saved preset, and from that preset to decisions."""

import csv
import re
import shlex
import tomllib
from pathlib import Path

import pytest
from fake_committee import design, install, questions_file
from helpers import command
from pilots import app_on, until_shown

from llm_lattice_tui import load, run
from llm_lattice_tui.errors import InputError

AGENTS = """
import re

def _odds(view, chance):
    return {k: chance if v == "right" else (1 - chance) / 2 for k, v in view.choices.items()}

def sure(view):
    return _odds(view, 0.8 if view.temperature else 1.0)

def noisy(view):
    return _odds(view, 0.8)

def poor(view):
    said = "right" if int(re.search(r"\\d+", view.prompt)[0]) % 2 else "near"
    return {k: 1 for k, v in view.choices.items() if v == said}

def reads(view):
    said = ("right", "near", "far")[int(re.search(r"\\d+", view.prompt)[0]) % 3]
    return {k: 1 for k, v in view.choices.items() if v == said}

def first(view):
    return {"A": 1}
"""
QUICK = ["--rounds", 0, "--set", "run.replicas=1"]


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "100")
    Path("agents.py").write_text(AGENTS)


def committee(capsys, agent, questions, *more):
    file = questions_file(Path(), questions) if isinstance(questions, int) else questions
    return command(capsys, "committee", file, "--function", f"agents.py:{agent}", *QUICK, *more)


def words(ran):
    return " ".join(ran.out.split())


def contents(folder):
    return {file: file.read_bytes() for file in Path(folder).rglob("*") if file.is_file()}


@pytest.mark.slow
def test_the_printed_command_decides_new_questions_as_well_as_promised(capsys, monkeypatch):
    ran = committee(capsys, "noisy", 300, "--target", "90%", "--out", "study")
    lines = ran.out.splitlines()
    assert lines[2].startswith("To reach 90%, deploy a vote of ")
    assert len(lines) <= 40
    assert "Trusting votes of at least" in ran.out
    preset = Path(shlex.split(lines[-1])[-1]).absolute()
    promised = load("study", target=90).recommended

    Path("elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    questions_file(Path(), 301, answers=False, name="new.csv")
    ran = command(capsys, *shlex.split(lines[-1])[4:-1], preset, "--out", "new")
    decisions = load("new").decisions
    trusted = decisions.filter("trusted")
    count = len(trusted)
    assert f"Of 301 questions, {count} are decided and trusted, and {301 - count} go" in words(ran)
    assert count > 150
    assert (trusted["answer"] == "right").mean() >= 0.9
    assert trusted["share"].min() >= promised["accept"]
    assert decisions["size"].unique().to_list() == [promised["size"]]
    assert decisions.select("where", "text").row(7) == ("line 9", "Question 7?")


@pytest.mark.slow
def test_one_call_is_recommended_where_it_is_enough_and_no_file_is_replaced(capsys, monkeypatch):
    Path("quiz-deploy.toml").write_text("# mine")
    ran = committee(capsys, "sure", 80, "--target", 0.9, "--out", "study", "--json")
    found = ran.json["studies"][0]["recommended"]
    keys = ("size", "rounds", "temperature", "answered", "accuracy", "calls")
    assert [found[key] for key in keys] == [1, 0, 0, 1, 1, 1]
    assert Path("quiz-deploy.toml").read_text() == "# mine"
    assert found["preset"] == str(Path("quiz-deploy-2.toml").absolute())

    before, top = contents("study"), Path.cwd()
    monkeypatch.chdir("study")
    assert "deploy one call at T = 0." in command(capsys, "report", ".", "--target", 90).out
    assert command(capsys, "report", ".", "--target", 80, "--require", "vote>0.5").status == 0
    assert command(capsys, "report", ".", "--require", "single>0.9").status == 3
    monkeypatch.chdir(top)
    assert contents("study") == before
    assert len([*top.glob("*.toml")]) == 3
    with pytest.raises(InputError, match="holds something else"):
        load("study", target=0.9).save_recommended("quiz-deploy.toml")
    assert load("study").recommended is None


@pytest.mark.slow(after=1)
@pytest.mark.parametrize(
    ("agent", "questions", "more", "said"),
    [
        ("poor", 80, [], r"No design reaches 90%\. The best is .* On 40 held-out questions"),
        ("sure", 30, [], r"Too few questions to confirm 90%: there are 30, .* needs 72\."),
        ("sure", 80, ["--max-calls", 40], r"No design is recommended for 90%\. .* not finished"),
    ],
)
def test_without_a_design_it_says_why_and_saves_nothing(capsys, agent, questions, more, said):
    ran = committee(capsys, agent, questions, "--target", 0.9, "--size", 3, *more)
    assert ran.status == 0
    assert re.match(said, " ".join(ran.out.split("\n\n")[1].split()))
    assert not [*Path().glob("*.toml")]


def test_a_committee_that_gives_the_constant_answer_is_not_recommended(capsys):
    rows = (f"Question {n}?,{'fine' if n % 50 else 'fraud'}\n" for n in range(200))
    Path("rare.csv").write_text("text,label\n" + "".join(rows))
    ran = committee(capsys, "first", Path("rare.csv"), "--target", 0.8, "--size", 2)
    assert 'for 80%: always answering "fine" is right 98% of the time' in words(ran)
    assert not [*Path().glob("*.toml")]


def test_what_cannot_serve_a_target_is_refused_before_any_call(capsys, server):
    install(server)
    labelled, bare = (
        questions_file(Path(), 9),
        questions_file(Path(), 9, answers=False, name="b.csv"),
    )
    for arguments, cause in [
        (["committee", bare], "have no right answers"),
        (["committee", labelled, "--set", "committee.stubborn=0.2"], "seats liars"),
        (["run", "quick"], "is for committees"),
    ]:
        ran = command(capsys, *arguments, "--model", "toy", "--target", 0.9)
        assert (ran.status, cause in ran.err) == (2, True)
    assert not server.requests
    with pytest.raises(InputError, match="is for committees"):
        load(Path(__file__).parents[1] / "format-1/results/rule", target=0.9)


@pytest.mark.slow
def test_of_several_studies_the_cheapest_comes_first_with_a_stricter_bound(capsys):
    ran = committee(capsys, "poor", 100, "--function", "agents.py:sure", "--target", 0.9)
    assert re.match(r"Of 2 studies, .*sure has the cheapest design\. To reach 90%", words(ran))
    (preset,) = Path().glob("*.toml")
    assert tomllib.loads(preset.read_text())["agent"]["function"].endswith("agents.py:sure")
    assert f"({100 * 0.0125 ** (1 / 50):.1f} to 100%)" in words(ran)


@pytest.mark.slow
def test_the_preset_keeps_the_members_that_the_design_seats(server):
    install(server, lambda _: (0.9, 0.05, 0.05))
    members = [
        {"name": "poor", "function": "agents.py:poor", "count": 2},
        {"name": "dear", "system": "Think.", "temperature": 0.3, "count": 1, "mode": "logprobs"},
    ]
    members[1]["price"] = {"input": 1, "output": 2}
    study = run(design(questions_file(Path(), 36), 1, member=members, rounds=0), target=0.8)
    assert study.recommended["members"] == {"dear": 1}
    called = study.answers.filter(arm="greedy", member="dear")
    tokens = (called["input_tokens"] + 2 * called["output_tokens"]).mean()
    assert study.recommended["price"] == pytest.approx(tokens / 1e6)
    saved = tomllib.loads(study.save_recommended().read_text())
    assert (saved["agent"]["model"], saved["prompt"]["system"]) == ("toy", "Think.")
    assert (saved["run"], "member" in saved) == ({"temperatures": [0.0], "replicas": 1}, False)

    members = [{"name": name, "function": "agents.py:noisy", "system": name} for name in "ab"]
    study = run(design(questions_file(Path(), 200), 1, member=members, rounds=0), target=0.85)
    new = questions_file(Path(), 3, answers=False, name="new.csv")
    deployed = run(study.save_recommended(), set={"committee.questions": str(new)})
    seats = deployed.answers.filter(question=1)["member"].value_counts().rows()
    assert dict(seats) == study.recommended["members"]
    assert len(seats) == 2


def test_exported_decisions_stay_text(capsys):
    Path("new.csv").write_text('question,A,B\n"=1+1 <b>é\x1b[2J",@right,b\nWhy?,-3,b\n')
    committee(capsys, "first", Path("new.csv"), "--size", 1, "--out", "new")
    ran = command(capsys, "report", "new", "--figures", "out", "--html", "out.html", "--details")
    with Path("out/decisions.csv").open(encoding="utf-8-sig") as file:
        rows = [(row["where"], row["text"], row["answer"]) for row in csv.DictReader(file)]
    assert rows == [("line 2", "'=1+1 <b>é\\x1b[2J", "'@right"), ("line 3", "Why?", "-3")]
    assert "\x1b" not in ran.out
    assert "=1+1 &lt;b&gt;é" in Path("out.html").read_text()


def test_a_folder_with_the_faults_of_0_2_gets_no_design():
    study = load(Path(__file__).parents[1] / "format-2-impostors/reader", target=0.5)
    assert study.recommended is None
    assert study.conclusion["text"].startswith("No design is recommended for 50%. These figures")


def test_the_preset_asks_new_texts_with_the_same_classes_and_prompt(capsys):
    rows = (f"Question {n}?,{('right', 'near', 'far')[n % 3]}\n" for n in range(60))
    Path("known.csv").write_text("body,kind\n" + "".join(rows))
    Path("new.csv").write_text("body\nQuestion 1?\nQuestion 2?\n")
    columns = ["--column", "question=body", "--column", "answer=kind"]
    committee(capsys, "reads", Path("known.csv"), *columns, "--size", 1, "--target", 0.8)
    new = run("known-deploy.toml", set={"committee.questions": "new.csv"})
    assert new.decisions.select("answer", "trusted").rows() == [("near", True), ("far", True)]


@pytest.mark.slow
def test_snapshot_of_the_app_which_finds_and_saves_a_design(snap_compare, capsys):
    committee(capsys, "sure", 80, "--size", 3, "--out", "study")

    async def play(pilot):
        await until_shown(pilot, "By the margin")
        await pilot.press("d", "2", "enter")
        await until_shown(pilot, "out of range")
        await pilot.press("ctrl+u", *"90%", "enter")
        await until_shown(pilot, "--preset quiz-deploy.toml")
        await pilot.pause()

    app = app_on("demo", paused=True, folder=Path("study"))
    assert snap_compare(app, terminal_size=(120, 36), run_before=play)
    assert tomllib.loads(Path("quiz-deploy.toml").read_text())["committee"]["sizes"] == [1]
