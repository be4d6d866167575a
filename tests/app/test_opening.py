"""The picker, and what becomes of each sort of file."""

import json
import os
import subprocess
import threading

import pytest
from fake_committee import questions_file
from helpers import COMMAND, command, study
from pilots import FIRST_SIZES, app_on, burst, screen_text, send, settled, until, until_shown

from llm_lattice_tui import fit
from llm_lattice_tui.app.screens import picker
from llm_lattice_tui.base import paths
from llm_lattice_tui.base.progress import Progress
from llm_lattice_tui.jobs.inputs import DataFile
from llm_lattice_tui.jobs.picking import first_offers, matching
from llm_lattice_tui.preset.loading import is_data_file

FILES = {
    "ties.csv": "source,target\nann,bob\nbob,cy\ncy,ann\n",
    "ties.txt": "1 2\n2 3\n3 4\n",
    "signed.csv": "source,target,weight\nann,bob,1\nbob,cy,-2\n",
    "votes.csv": "question_id,gold,ann,bob,cy\n"
    + "".join(f"{n},A,{'AAAAB'[n % 5]},{'AB'[n % 2]},{'AAC'[n % 3]}\n" for n in range(30)),
    "gaps.csv": "question,gold,ann,bob,cy\n"
    + "".join(
        f"{n},A,{'AAAAB'[n % 5]},{'A A B '[n % 6].strip()},{' A C A '[n % 7].strip()}\n"
        for n in range(60)
    ),
    "curve.csv": "m,p\n-0.5,0.1\n0,0.5\n0.5,0.9\n",
    "updates.csv": "k,n,n_up\n-4,100,5\n-2,100,20\n0,100,50\n2,100,80\n4,100,95\n",
    "legs.csv": "question,A,B,C,answer\nLegs of a dog?,3,2,1,3\nOf a bird?,3,1,2,2\n",
    "fragen.csv": "Frage,Antwort\n"
    + "Ist Eis kalt?,ja\nIst Feuer kalt?,nein\nIst Schnee kalt?,ja\n",
}


@pytest.fixture(autouse=True)
def work(tmp_path, monkeypatch):
    (folder := tmp_path / "work").mkdir()
    monkeypatch.chdir(folder)
    for name, text in FILES.items():
        (folder / name).write_text(text)
    questions_file(folder, 6)
    return folder


def screen_name(app):
    return type(app.screen).__name__


@pytest.mark.parametrize(
    ("name", "certain", "likeliest"),
    [
        ("quiz.csv", True, "committee"),
        ("ties.csv", True, "network"),
        ("ties.txt", True, "network"),
        ("votes.csv", True, "log"),
        ("curve.csv", True, "log"),
        ("updates.csv", True, "log"),
        ("legs.csv", False, "committee"),
        ("signed.csv", False, "network"),
        ("gaps.csv", False, "log"),
        ("fragen.csv", False, None),
    ],
)
def test_only_what_is_certain_is_not_asked(work, name, certain, likeliest):
    file = DataFile.of(work / name, Progress())
    assert (bool(file.certain), next(iter(file.likely), None)) == (certain, likeliest)


def test_a_preset_is_told_from_data_whatever_its_ending(work):
    (work / "mine.conf").write_text('[agent]\nrule = "ising"\n')
    (work / "broken.toml").write_text("a,b\n")
    assert not any(map(is_data_file, ["mine.conf", "broken.toml", "ising", "absent.csv", "."]))
    assert all(map(is_data_file, FILES))


@pytest.mark.slow
@pytest.mark.parametrize("name", ["votes.csv", "curve.csv", "updates.csv"])
async def test_a_log_gets_the_answer_of_the_command_line(work, capsys, name):
    printed = " ".join(command(capsys, "fit", name).out.split())
    app = app_on("demo", paused=True, file=work / name)
    async with app.run_test(size=(160, 48)) as pilot:
        await until_shown(pilot, f"{name} · log")
        (chapter,) = app.screen.reading.document.chapters
        assert chapter.answer[0] in printed
        await until_shown(pilot, chapter.answer[0][:50])
        await send(pilot, "e", "enter")
    assert (work / f"{name.removesuffix('.csv')}-report" / "report.html").exists()


@pytest.mark.slow
@pytest.mark.parametrize(("steps", "blank"), [(1, "wrong"), (2, "unasked")])
async def test_the_app_asks_what_a_blank_means(work, steps, blank):
    app = app_on("demo", paused=True)
    async with app.run_test(size=(160, 48)) as pilot:
        await send(pilot, "p", *"gaps", "enter", "enter")
        assert screen_name(app) == "DataFileScreen"
        assert "[Blank answers:" in screen_text(app)
        assert "--blank" not in screen_text(app)
        await send(pilot, *["right"] * steps)
        await until_shown(pilot, "(blank)" if blank == "wrong" else "(unasked)")
        await send(pilot, "enter")
        vote = fit("gaps.csv", blank=blank).panel["vote"]
        assert f"{100 * vote:.1f}%" in " ".join(app.screen.reading.document.chapters[0].sentences)


@pytest.mark.slow
@pytest.mark.parametrize(("steps", "right"), [(1, "A. 3"), (2, "C. 1")])
async def test_the_app_asks_how_answers_are_given_and_shows_what_follows(server, steps, right):
    app = app_on("demo", paused=True, model="toy")
    async with app.run_test(size=(160, 48)) as pilot:
        await send(pilot, "p", *"legs", "enter", *["right"] * steps)
        await until_shown(pilot, "as they are understood")
        (row,) = [line for line in screen_text(app).split("\n") if "Legs of a dog?" in line]
        assert row.rstrip("│ ").endswith(right)
        await send(pilot, "enter")
        await until_shown(pilot, "in 1 job")
        assert app.screen.texts["committee.answers"] == ("text", "from-1")[steps - 1]


@pytest.mark.slow
async def test_columns_of_other_names_are_picked_from_the_files_own(server):
    app = app_on("demo", paused=True, model="toy")
    async with app.run_test() as pilot:
        await send(pilot, "p", *"frag", "enter")
        await until_shown(pilot, "Say what fragen.csv holds")
        await until_shown(pilot, "Ist Eis kalt?")
        keys = ["right", "down", *"fr", "enter", "down", "down", *"ant", "enter", "enter"]
        await send(pilot, *keys)
        await until_shown(pilot, "A. ja")
        assert screen_name(app) == "Builder"


@pytest.mark.slow
async def test_results_recordings_and_presets_go_where_they_belong(work):
    study({"rule": "ising"}, sweeps=20, out=work / "runs" / "first")
    (work / "mine.toml").write_text((work / "runs" / "first" / "preset.toml").read_text())
    (work / "voice.json").write_bytes((paths.RECORDINGS / "smollm2-1.7b.json").read_bytes())
    app = app_on("demo", paused=True)
    async with app.run_test() as pilot:
        await send(pilot, "p", *"runs", "enter", *"fir", "enter")
        assert app.current_mode == "results"
        assert app.screen.reading.document.chapters[0].folder.path == work / "runs" / "first"
        await send(pilot, "p", *"mine")
        assert "your preset" in screen_text(app)
        await send(pilot, "enter")
        assert app.screen.session.preset.agent.rule == "ising"
        await send(pilot, "4", "p", *"voice", "enter")
        assert app.screen.session.preset.agent.recording == str(work / "voice.json")
    recent = json.loads(paths.settings_file().read_text())["recent"]
    assert recent == [str(work / name) for name in ("voice.json", "mine.toml", "runs/first")]


def test_a_name_typed_in_full_is_the_file_here_before_a_recent_one_elsewhere(work, tmp_path):
    elsewhere = str(questions_file(tmp_path, 3))
    offers = first_offers([elsewhere], presets=True)
    assert matching(offers, "")[0].target == elsewhere
    assert [each.target for each in matching(offers, "quiz.csv")] == [
        str(work / "quiz.csv"),
        elsewhere,
    ]


async def test_paths_are_completed_and_escape_comes_back(work, monkeypatch):
    monkeypatch.setenv("HOME", str(work.parent))
    (work / "a b" / "[red]inner").mkdir(parents=True)
    (work / ".hidden.csv").touch()
    app = app_on("demo", paused=True)
    async with app.run_test() as pilot:
        await send(pilot, "p", *"~/wo", "tab")
        assert (app.screen.line.value, "hidden" in screen_text(app)) == ("~/work/", False)
        await send(pilot, *"a b", "enter", *"inn", "enter")
        assert app.screen.line.value == "~/work/a b/[red]inner/"
        await send(pilot, "escape", "escape")
        assert app.screen.line.value == "~/work/a b"
        await send(pilot, "ctrl+u", *".hid")
        assert ".hidden.csv" in screen_text(app)
        await send(pilot, "escape")
        assert screen_name(app) == "LiveScreen"


@pytest.mark.slow(after=1)
@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("paper.pdf", b"%PDF-1.7", "this is a PDF"),
        ("empty.csv", b"", "is empty"),
        ("bad.toml", b"[agent\n", "line 1"),
        ("cut.csv.gz", b"\x1f\x8b\x08", "damaged or cut short"),
        ("absent.csv", None, "There is no file or preset absent.csv"),
        ("nowhere/x.csv", None, "There is no file or preset nowhere/x.csv"),
        ("pipe.csv", os.mkfifo, "pipe"),
    ],
)
async def test_what_cannot_be_opened_says_why_and_keeps_what_was_typed(work, name, content, cause):
    if callable(content):
        content(work / name)
    elif content is not None:
        (work / name).write_bytes(content)
    app = app_on("demo", paused=True)
    async with app.run_test(size=(160, 48)) as pilot:
        await send(pilot, "p", *name, "enter")
        assert (screen_name(app), app.screen.line.value) == ("Picker", name)
        assert cause in str(app.screen.query_one("#remark").content)
        assert app.screen.line.has_focus


@pytest.mark.slow
async def test_a_large_folder_is_listed_once_and_only_its_first_lines_are_drawn(work, monkeypatch):
    (many := work / "many").mkdir()
    for number in range(10_000):
        (many / f"log-{number}.csv").touch()
    (many / "log-7777.csv").write_text(FILES["votes.csv"])
    threads, listing = [], picker.offers_in
    monkeypatch.setattr(
        picker,
        "offers_in",
        lambda name: threads.append(threading.current_thread()) or listing(name),
    )
    app = app_on("demo", paused=True)
    async with app.run_test() as pilot:
        await send(pilot, "p", *"many/")
        assert "the first 200 of 10,002" in screen_text(app)
        assert app.screen.hits.option_count == 200
        await send(pilot, *"7777", "enter")
        await until_shown(pilot, "log-7777.csv · log")
    assert len(threads) == 1
    assert threading.main_thread() not in threads


async def test_escape_ends_the_wait_for_a_slow_file_and_the_keys_typed_ahead(monkeypatch):
    released = threading.Event()
    monkeypatch.setattr(DataFile, "of", lambda *_: released.wait(60))
    app = app_on("demo", paused=True)
    async with app.run_test() as pilot:
        burst(app, "p", *"votes", "enter", "e", "enter")
        await until_shown(pilot, "Reading votes.csv")
        await send(pilot, "escape")
        released.set()
        await settled(pilot)
        assert (screen_name(app), app.screen.line.value) == ("Picker", "votes")


@pytest.mark.slow
def test_the_command_takes_a_file_but_no_keys_for_it():
    def refusal(*arguments):
        ran = subprocess.run([*COMMAND, "open", *arguments], capture_output=True, text=True)
        assert ran.returncode == 2
        return " ".join(ran.stderr.split())

    assert "committee FILE" in refusal("quiz.csv", "--model", "toy")
    assert "is no preset" in refusal("quiz.csv", "--set", "seed=2")


@pytest.mark.slow(after=1)
@pytest.mark.parametrize("size", FIRST_SIZES)
@pytest.mark.parametrize("situation", ["picker", "question", "understood"])
def test_snapshot(snap_compare, situation, size):
    keys, awaited = {
        "picker": (["down"], "browse the working folder"),
        "question": ([*"legs", "enter"], "Of a bird?"),
        "understood": ([*"gaps", "enter", "right", "right"], "(unasked)"),
    }[situation]

    async def play(pilot):
        await send(pilot, "2", "p", *keys)
        await until_shown(pilot, awaited)
        below = pilot.app.screen_stack[0]
        await until(pilot, lambda: below.is_mounted)
        for widget in below.children:
            widget.display = False  # it has its own snapshots, and the dialog stands over it

    assert snap_compare(app_on("demo", paused=True), terminal_size=size, run_before=play)
