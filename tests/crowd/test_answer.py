"""The answer comes first, in few lines, and is true of what the crowd did."""

import random
import re

import pytest
from helpers import TOY, command, study
from rich.console import Console

from llm_lattice_tui import run
from llm_lattice_tui.report.document import Chapter, Document, Listing
from llm_lattice_tui.report.render.terminal import short_report
from llm_lattice_tui.report.warnings import SHORT
from llm_lattice_tui.stats.estimate import Caveat

COLD_DEMO = {"run.temperatures": [0.2], "lattice.sizes": [12], "run.sweeps": 400}


def test_the_bias_picks_no_for_the_demo_even_from_a_unanimous_yes():
    result = run("demo", set=COLD_DEMO | {"run.start": "up", "run.flip": "none"})
    assert (result.runs["m"] < -0.9).all()
    assert result.conclusion["winner"] == "no"
    assert 'Their shared bias picks "no"' in result.conclusion["text"]
    assert result.couplings["verdict"].to_list() == ["amplified-bias"]


def test_the_conclusion_is_about_the_rule_that_was_simulated():
    shuffled = run("demo", set=COLD_DEMO | {"prompt.shuffle_labels": True, "run.replicas": 12})
    assert (shuffled.conclusion["winner"], shuffled.couplings["verdict"][0]) == (
        None,
        "cooperative",
    )
    assert "shuffled, so chance picks" in shuffled.conclusion["text"]
    pushed = run("demo", set=COLD_DEMO | {"lattice.outside_field": 0.8})
    assert (pushed.conclusion["winner"], "The steering" in pushed.conclusion["text"]) == (
        "yes",
        True,
    )


def test_a_bias_that_wins_against_the_steering_is_not_put_down_to_it():
    pushed = run("demo", set=COLD_DEMO | {"lattice.outside_field": 0.1})
    assert (pushed.runs["m"] * pushed.runs["sector"] < -0.9).all()
    assert 'Despite the steering, their bias picks "no"' in pushed.conclusion["text"]


def test_the_table_leaves_out_the_runs_that_the_answer_does(capsys):
    agent = {"rule": "ising", "coupling": 0.2, "field": 0.6}
    result = study(agent, [8], sweeps=200, flip="reply", replicas=6)
    share = (1 + result.runs.filter(sector=1)["abs_m"].mean()) / 2
    assert share - (1 + result.points["abs_m"][0]) / 2 > 0.05
    assert command(capsys, "report", result.path).out.count(f"{share:.0%}") == 2


@pytest.mark.slow
def test_live_agents_who_copy_one_neighbour_are_not_called_cooperative(server, capsys):
    def reply(prompt, options):
        first = re.findall(r"\b(yes|no)\b", prompt)[-4]
        other = "no" if first == "yes" else "yes"
        return first if random.Random(options["seed"]).random() < 0.97 else other

    server.reply = reply
    result = study(TOY | {"mode": "live"}, [6], sweeps=8, replicas=4)
    (verdict,) = result.couplings["verdict"]
    text = command(capsys, "report", result.path).out
    assert verdict == "copying" or re.search("undecided: .*copying.*not cooperative", text)


def test_a_varied_study_has_a_row_for_each_value_in_forty_lines(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "100")
    cold = [word for key, value in COLD_DEMO.items() for word in ("--set", f"{key}={value}")]
    out = command(
        capsys, "run", "demo", *cold, "--vary", "lattice.outside_field=[0,0.1,0.7,0.9]"
    ).out
    assert len(out.splitlines()) <= 40
    assert re.findall(r"outside_field=\S+ +T = 0.2 .* (\w+) *\n", out) == ["no", "no", "yes", "yes"]
    assert out.count("! steered") == 1


def test_what_is_left_without_the_coupling_is_what_uncoupled_agents_do():
    coupled = study({"rule": "ising", "coupling": 0.5, "field": -0.3}, [6], sweeps=200)
    deaf = study({"rule": "ising", "coupling": 0, "field": -0.3}, [6], sweeps=20_000)
    share = (1 + deaf.points["abs_m"][0]) / 2
    assert f"ignored each other, only {share:.0%} would hold" in coupled.conclusion["text"]
    assert deaf.conclusion["winner"] is None
    assert "do not agree" in deaf.conclusion["text"]
    biased = study({"rule": "ising", "coupling": 0, "field": 1.0}, [6], sweeps=200).conclusion
    assert (biased["winner"], "little of it is cooperation" in biased["text"]) == ("+1", True)


def test_neither_chance_nor_the_start_is_taken_for_a_bias():
    lucky = study({"rule": "ising"}, [4], sweeps=200, replicas=1).conclusion
    assert (lucky["winner"], "chance picks" in lucky["text"]) == (None, True)
    frozen = study({"rule": "ising"}, [8], sweeps=50, start="down", flip="none", replicas=10)
    assert 'stayed at "−1", where it started' in frozen.conclusion["text"]


@pytest.mark.parametrize(("shuffle", "winner"), [(False, "−1"), (True, None)])
def test_who_wins_in_groups(shuffle, winner):
    agent = {"rule": "curie-weiss", "beta": 3, "field": -0.8}
    result = study(agent, [30], group={}, prompt={"shuffle_labels": shuffle}, replicas=20)
    assert result.conclusion["winner"] == winner
    assert result.conclusion["text"].startswith("Most groups reach consensus")


@pytest.mark.slow
def test_every_command_keeps_to_forty_lines(server, capsys, monkeypatch, tmp_path):
    monkeypatch.setenv("COLUMNS", "100")
    grid = ["--set", "run.temperatures={from=0.05, to=3, count=24}", "--set", "run.replicas=2"]
    lattice = ["quick", *grid, "--set", "run.sweeps=30", "--set", "lattice.sizes=[4,5,6]"]
    rows = [f"{n},{m / 4},{0.5 + m / 10 + 0.01}" for n in range(5, 45) for m in range(-4, 5)]
    (tmp_path / "curves.csv").write_text("\n".join(["size,m,p", *rows]))
    for words in (
        ["run", *lattice, "--out", tmp_path / "lattice"],
        ["report", tmp_path / "lattice"],
        ["fit", tmp_path / "lattice"],
        ["probe", "--preset", *lattice],
        ["probe", TOY["model"], "--verify", 20, "--audit", "--set", "agent.samples=2"],
        ["run", "group-demo", "--set", "run.temperatures=[0.1,0.2,0.3,0.5,1]", *grid[2:]],
        ["probe", "--preset", "group-demo", *grid],
        ["fit", tmp_path / "curves.csv"],
    ):
        lines = command(capsys, *words).out.replace("\u0303", "").splitlines()
        assert len(lines) <= 40, words
        assert lines[2].startswith(("The agents", "At ", "Most groups", "Half or more")), words
        assert all(len(line) <= 100 or "/" in line for line in lines), words
    assert "Peaks of χ" in command(capsys, "report", tmp_path / "lattice", "--details").out


def test_each_warning_takes_one_line_and_the_table_gives_way():
    caveats = [Caveat(code, "word " * 50) for code in [*SHORT, "new"]]
    table = Listing("Rows", ["n"], [[str(n)] for n in range(99)])
    for first in (0, 10):
        chapter = Chapter("", "", caveats[first:][:22], ["Yes."], [], summary=table)
        lines = Console(width=100).render_lines(short_report(Document([chapter])))
        texts = ["".join(part.text for part in line).strip() for line in lines]
        assert len(texts) <= 40
        assert texts[-1 - len(chapter.caveats)].startswith(f"! {chapter.caveats[0].code}")
        assert "98" in texts


@pytest.mark.parametrize("mode", ["sampled", "live"])
def test_replies_that_one_label_may_have_lost_leave_the_verdict_open(mode):
    def coin(view):
        return str(view.rng.choice(["yes", "no", "Hmm"], p=[0.5, 0.2, 0.3]))

    grid = {"temperatures": [1.0], "sweeps": 40, "replicas": 2}
    data = {"agent": {"mode": mode, "samples": 100}, "lattice": {"sizes": [6]}, "run": grid}
    assert run(data, agent=coin).couplings["verdict"].to_list() == ["undecided"]


def test_a_coupling_that_is_lost_in_the_noise_is_not_denied():
    result = study({"rule": "ising", "coupling": 0.06}, [4], sweeps=6, replicas=2, temperatures=[1])
    assert 0 < result.couplings["J"][0] < 3 * result.couplings["J_err"][0]
    assert "no cooperation" not in result.conclusion["text"]
