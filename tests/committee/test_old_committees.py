"""A report on a committee of version 0.2 corrects what it can, and says what it cannot."""

import json
import shutil
from pathlib import Path

import pytest
from helpers import command

from llm_lattice_tui import load, run
from llm_lattice_tui.kinds.committee.spending import Cost

STORED = Path(__file__).parents[1] / "format-2-impostors"


def copy_of(name, tmp_path):
    return shutil.copytree(STORED / name, tmp_path / name)


@pytest.mark.slow(after=1)
@pytest.mark.parametrize(
    ("name", "fault"),
    [
        ("reader", "never sent passage"),
        ("first-place", "gives the answer away"),
        ("shuffled", "but not for one call"),
        ("chatty", "five tries and one call only one and cut"),
        ("brief-reasoner", "from odds that do not show their answer"),
    ],
)
def test_what_cannot_be_corrected_gets_no_verdict(name, fault, tmp_path, capsys):
    folder = copy_of(name, tmp_path)
    replayed = run(folder, set={"agent.recording": folder / "recording.json"})
    assert replayed.answers.drop(Cost._fields).equals(load(folder).answers.drop(Cost._fields))
    for study in (load(folder), replayed):
        assert study.conclusion["text"].startswith("These figures cannot be trusted")
        assert fault in study.conclusion["text"]
        assert study.conclusion["verdict"] is None
    assert command(capsys, "report", folder, "--require", "single>0").status == 3


def test_repeats_and_giving_in_are_worked_out_again(tmp_path, capsys):
    folder = copy_of("deaf-echo", tmp_path)
    assert json.loads((folder / "study.json").read_text())["format"] == 2
    (row,) = command(capsys, "report", folder, "--json").json["studies"][0]["committees"]
    assert (row["questions"], row["gives_in"], row["is_corrected"]) == (5, 0, 0)
    assert (row["discussion"], row["constant"], row["calls"]["discussion"]) == (0.6, 0.4, 4)
    assert row["changes_alone"] is None
    replayed = run(folder, set={"agent.recording": folder / "recording.json"})
    assert replayed.committees["changes_alone"].to_list() == [0]
