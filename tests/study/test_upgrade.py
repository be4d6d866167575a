"""What is stored instead of being derived: fingerprints, varied keys and readings."""

import json
import shutil
from pathlib import Path

import fake_network
import pytest
from helpers import TOY, command, settings, study

from llm_lattice_tui import run
from llm_lattice_tui.agents.wording import Wording
from llm_lattice_tui.base import checksums
from llm_lattice_tui.study.folder import Folder
from llm_lattice_tui.study.sources import read_recording

TESTS = Path(__file__).parents[1]
# The start of each recording's fingerprint, as version 0.2 gave it.
FINGERPRINTS = [
    ("format-1", "", "2b6cc8b48e7ff55f"),
    ("format-1/results/sampled", "", "e3a4a60d2537f203"),
    ("format-1/results/measured-group", "", "60b8b34961e28bf1"),
    ("format-2-members/results/scan/outside_field=0.5", "", "b08e1318d1a008f5"),
    ("format-2-members/results/mixed-network", "network", "f9b9ecc41860131d"),
    ("format-2/results/reasons", "committee", "2a257d67b3a59e47"),
]


@pytest.mark.parametrize(("folder", "kind", "fingerprint"), FINGERPRINTS)
def test_an_old_recording_keeps_its_fingerprint_in_todays_format(
    tmp_path, folder, kind, fingerprint
):
    old = read_recording(TESTS / folder / "recording.json", kind)
    (copy := tmp_path / "copy.json").write_text(old.to_json())
    assert json.loads(copy.read_text())["format"] == 3
    assert read_recording(copy, kind) == old
    assert old.fingerprint.startswith(fingerprint)


def test_an_old_study_that_is_run_again_keeps_the_fingerprint_of_its_recording(server, tmp_path):
    fake_network.install(server)
    folder = shutil.copytree(TESTS / "format-2-members/results/mixed-network", tmp_path / "old")
    replay = {"agent.recording": folder / "recording.json"}
    first = run(folder, set=replay).path
    run(folder, out=folder)
    assert json.loads((folder / "recording.json").read_text())["format"] == 3
    assert run(folder, set=replay).path == first


def test_a_recording_with_other_content_is_never_taken_for_the_same(server, tmp_path):
    def grow(*temperatures):
        agent = TOY | {"mode": "sampled", "samples": 4}
        return study(agent, temperatures=temperatures, sweeps=2).path / "recording.json"

    fingerprints = [read_recording(grow(1.0)).fingerprint]
    fingerprints.append(read_recording(file := grow(1.0, 2.0)).fingerprint)
    data = checksums.verified(json.loads(file.read_text()))
    data["members"][0]["measured"][0]["samples"][0]["tallies"][0] = [7, 7, 0]
    (edited := tmp_path / "edited.json").write_text(json.dumps(data))
    assert len({*fingerprints, read_recording(edited).fingerprint}) == 3


def test_a_scan_is_known_by_what_was_varied_and_not_by_its_name(tmp_path, capsys):
    preset = settings({"rule": "ising"}, sweeps=5)
    run(preset, vary={"run.flip": ["reply", "relabel"]}, out=tmp_path / "varied")
    for flip in ("reply", "relabel"):
        keys = {"name": f"mine flip={flip}", "run.flip": flip}
        run(preset, set=keys, out=tmp_path / "named" / flip)
    assert command(capsys, "report", tmp_path / "varied", "--json").json["scans"]
    assert not command(capsys, "report", tmp_path / "named", "--json").json.get("scans")


def test_an_old_scan_tells_its_keys_by_its_name():
    folder = Folder(TESTS / "format-2-members/results/scan/outside_field=0.5")
    assert "lattice.outside_field" in folder.manifest.varied


def test_a_live_run_keeps_its_course_under_another_reader(server, monkeypatch):
    live = TOY | {"mode": "live"}
    first = study(live, sizes=[2], sweeps=5, replicas=1)
    updates, calls = first.updates, len(server.requests)
    for file in first.path.glob("runs/*1.parquet"):
        file.unlink()
    monkeypatch.setattr(Wording, "read", lambda *_: 1)
    again = study(live, sizes=[2], sweeps=5, replicas=1)
    assert again.updates.sort("step").equals(updates.sort("step"))
    assert len(server.requests) == calls
