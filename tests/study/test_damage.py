"""A damaged file in a results folder is named, and running the study again mends it."""

import json
import shutil

import polars as pl
import pytest
from helpers import TOY, assert_same_rows, command, preset, study

from llm_lattice_tui import fit, load
from llm_lattice_tui.base.parquet import encoded, is_sound
from llm_lattice_tui.base.progress import Progress
from llm_lattice_tui.errors import InputError, LatticeError
from llm_lattice_tui.study.folder import Folder
from llm_lattice_tui.study.plan import Plan, Setup
from llm_lattice_tui.study.running import run_study

LOGPROBS, LIVE = TOY | {"mode": "logprobs"}, TOY | {"mode": "live"}
SMALL = {"replicas": 2, "sweeps": 3}


def flip(file):
    """One digit of a text, which leaves it well formed, or one bit of a table."""
    data = bytearray(file.read_bytes())
    marks = {"study.json": b'"seed": ', "preset.toml": b"seed = ", "recording.json": b'"no", -'}
    mark = marks.get(file.name)
    data[data.index(mark) + len(mark) if mark else len(data) // 8] ^= 2
    file.write_bytes(data)


def cut(file):
    file.write_bytes(file.read_bytes()[:90])


def remove(file):
    shutil.rmtree(file) if file.is_dir() else file.unlink()


def run_again(out, *args, **keys):
    progress = Progress()
    run_study(Plan.of(preset(*args, **SMALL | keys), out, Setup(workers=1)), progress)
    return progress.remarks


def read_all(path):
    folder = Folder(path)
    tables = [folder.read(name) for name in ("runs", "series", "counts", "updates", "policy")]
    keys = ("size", "temperature", "replica")
    tables = [t.sort([key for key in keys if key in t], maintain_order=True).rows() for t in tables]
    return tables, folder.recording(), folder.manifest, (path / "preset.toml").read_text()


@pytest.mark.slow(after=1)
@pytest.mark.parametrize("harm", [flip, cut, remove])
def test_any_file_is_named_and_mended_without_the_cache_or_a_call(server, home, tmp_path, harm):
    out = tmp_path / "out"
    run_again(out, LOGPROBS, log_updates=True)
    whole, calls = read_all(out), len(server.requests)
    shutil.rmtree(home / "cache")
    names = ["study.json", "recording.json", "preset.toml", "counts/000000.parquet"]
    tables = ["runs", "series", "counts", "updates", "policy"]
    names += [f"{table}/000001.parquet" for table in tables] + tables * (harm is remove)
    for name in names:
        harm(file := out / name)
        named = file.parent if (name, harm) == ("policy/000001.parquet", remove) else file
        if name not in ("preset.toml", "counts/000000.parquet"):  # no number comes from these
            with pytest.raises(LatticeError, match=f"{named}.* damaged or missing; run the study"):
                read_all(out)
        (remark,) = run_again(out, LOGPROBS, log_updates=True)
        may_be_an_edit = name in ("preset.toml", "recording.json") and harm is not remove
        assert remark.startswith(f"Mended {named}, which {'differed' if may_be_an_edit else 'was'}")
        assert read_all(out) == whole, name
    assert (run_again(out, LOGPROBS, log_updates=True), len(server.requests)) == ([], calls)


def test_no_changed_byte_of_a_table_goes_unseen_unless_it_changes_nothing(tmp_path):
    frame, file = pl.DataFrame({"m": [0.25, -1.0]}), tmp_path / "table.parquet"
    data, passed = encoded(frame, {}), 0
    for place in range(len(data)):
        file.write_bytes(data[:place] + bytes([data[place] ^ 1]) + data[place + 1 :])
        if is_sound(file, dict(frame.schema)):
            assert pl.read_parquet(file).equals(frame)
            passed += 1
    assert passed <= len("llm-lattice crc32 ")


@pytest.mark.parametrize("harm", [flip, remove])
@pytest.mark.parametrize("agent", [LOGPROBS, LIVE])
def test_a_lost_manifest_lets_no_other_study_or_model_in(server, tmp_path, agent, harm):
    out = tmp_path / "out"
    run_again(out, agent, [2])
    if agent is LIVE:  # as if it had been stopped before any run had finished
        for file in out.glob("*/000001.parquet"):
            file.unlink()
    harm(out / "study.json")
    with pytest.raises(InputError, match="seed is 1 there and 3 here"):
        run_again(out, agent, [2], seed=3)
    server.models["toy:latest"] = "b" * 64
    with pytest.raises(InputError, match=r"digest is 'aaa.*'bbb"):
        run_again(out, agent, [2])


def test_a_folder_for_which_nothing_vouches_is_left_alone(tmp_path):
    out = tmp_path / "out"
    run_again(out, {"rule": "ising"})
    for name in ("study.json", "runs", "policy"):
        remove(out / name)
    with pytest.raises(InputError, match=r"study\.json is damaged, missing.*no table tells"):
        run_again(out, {"rule": "voter"})
    assert (out / "series" / "000001.parquet").exists()


@pytest.mark.parametrize("group", [None, {"points": 3}])
def test_the_runs_of_an_earlier_grid_are_mended_too(server, tmp_path, group):
    agent, out = TOY | {"mode": "sampled", "samples": 4}, tmp_path / "out"
    run_again(out, agent, [3], [0.5], group=group)
    run_again(out, agent, [4], [1], group=group)
    whole, calls = read_all(out), len(server.requests)
    for name in ("study.json", "runs/000001.parquet", "policy/000001.parquet"):
        cut(out / name)
    assert len(run_again(out, agent, [4], [1], group=group)) == 3
    assert (read_all(out), len(server.requests)) == (whole, calls)


def test_no_run_outlives_a_policy_that_is_lost_for_good(server, home, tmp_path):
    out = tmp_path / "out"
    run_again(out, LOGPROBS)
    for each in (out / "recording.json", out / "policy", home / "cache"):
        remove(each)
    server.tokens, server.reply = lambda _: [("yes", 0.0), ("no", -50.0)], lambda *_: "yes"
    run_again(out, LOGPROBS)
    counts = Folder(out).read("counts")
    assert counts["n_up"].equals(counts["n"])


def test_another_studys_recording_is_damage(server, tmp_path):
    own, other = tmp_path / "own", tmp_path / "other"
    run_again(own, LOGPROBS)
    run_again(other, LOGPROBS, prompt={"system": "Hi"})
    whole = read_all(own)
    shutil.copy(other / "recording.json", own)
    assert "recording.json" in run_again(own, LOGPROBS)[0]
    assert read_all(own) == whole


def test_a_damaged_journal_costs_only_its_damaged_line(server, tmp_path):
    out = tmp_path / "out"
    run_again(out, LIVE, [2])
    before, calls = shutil.copytree(out, tmp_path / "before"), len(server.requests)
    flip(journal := out / ".journal" / "2-1.0-0")
    assert run_again(out, LIVE, [2]) == [f"Mended {journal}, which was damaged."]
    assert (run_again(out, LIVE, [2]), len(server.requests)) == ([], calls)
    remove(out / "updates")
    run_again(out, LIVE, [2])
    assert len(server.requests) == calls + 1
    assert_same_rows(out, before)


def test_readers_name_the_damage_and_a_reformatted_file_is_none(capsys, tmp_path):
    out = study({"recording": "smollm2-1.7b"}, out=tmp_path / "set" / "a").path
    for file in out.glob("*.json"):
        text = json.dumps(json.loads(file.read_text()), sort_keys=True, indent="\t")
        file.write_text(text.replace("1.0,", "1,"), "utf-16", newline="\r\n")
    assert load(out).status == "done"
    flip(out / "counts" / "000001.parquet")
    for files in (out, out / "counts" / "000001.parquet"):
        with pytest.raises(LatticeError, match=r"counts/000001\.parquet.* damaged"):
            fit(files)
    remove(out / "study.json")
    ran = command(capsys, "report", out.parent)
    assert (ran.status, f"{out}/study.json is damaged or missing" in ran.err) == (1, True)
