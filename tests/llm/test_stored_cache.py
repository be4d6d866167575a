"""The reply cache: what it is keyed on, and that the entries of 0.1 are still found."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from helpers import TOY, command, preset_file, study
from polars.testing import assert_frame_equal

from llm_lattice_tui import load, run
from llm_lattice_tui.agents.wording import Wording
from llm_lattice_tui.base.progress import Progress
from llm_lattice_tui.llm.model import Access, Model
from llm_lattice_tui.llm.server import Question, Request

STORED = Path(__file__).parents[1] / "format-1"


@pytest.mark.parametrize("name", ["checked", "sampled", "measured-group"])
def test_the_cache_of_the_first_release_answers_without_a_call(server, home, capsys, name):
    folder = STORED / "results" / name
    shutil.copytree(STORED / "cache", home / "cache")
    identity = json.loads((folder / "study.json").read_text())
    server.models = {identity["model"]: identity["digest"]}
    server.about = {"/api/show": identity}

    cost = command(capsys, "run", folder / "preset.toml", "--dry-run", "--json").json
    assert cost["studies"][0]["calls"] == 0
    result = run(folder / "preset.toml")
    assert (result.calls, server.requests) == (0, [])
    # Processors round exp and log differently in the last digit, also under version 0.1 itself.
    # All that was simulated is exactly the same.
    assert_frame_equal(result.policy, load(folder).policy, rel_tol=1e-12, abs_tol=0)
    ours, stored, rounded = result.runs, load(folder).runs, "entropy_production"
    assert ours.drop(rounded, strict=False).equals(stored.drop(rounded, strict=False))
    assert_frame_equal(ours, stored, rel_tol=1e-12, abs_tol=0)


def test_the_key_is_all_that_is_sent_except_the_seed(server):
    request, question = Request("toy", "", 16, False), Question("yes or no?", 1.0, seed=1)

    def calls(request=request, question=question, number=0):
        model = Model("ollama", request, Access(), pinned=True)
        model.cache.reply(question, number, Progress())
        return model.calls

    assert [calls(), calls(), calls(question=replace(question, seed=2))] == [1, 0, 0]
    assert calls(number=1) == 1
    for change in ({"prompt": "no or yes?"}, {"temperature": 0.5}, {"want_tokens": True}):
        assert calls(question=replace(question, **change)) == 1
    for change in ({"system": "Hi"}, {"max_tokens": 8}, {"think": True}, {"options": {"top_k": 5}}):
        assert calls(request=replace(request, **change)) == 1


def test_two_templates_that_give_the_same_prompts_share_replies(server):
    agent = TOY | {"mode": "logprobs"}
    assert study(agent, prompt={"template": "<{neighbours}>", "separator": "><"}).calls == 16
    same = {"template": "{neighbours}", "item": "<{label}>", "separator": ""}
    assert study(agent, prompt=same).calls == 0


def test_a_dry_run_writes_few_prompts_of_a_group_that_is_not_cached(
    server, capsys, tmp_path, monkeypatch
):
    study(TOY | {"mode": "logprobs"}, [6], group={})
    written, write = [], Wording.write
    monkeypatch.setattr(Wording, "write", lambda *args: written.append(1) or write(*args))
    path = preset_file(tmp_path, TOY | {"mode": "sampled"}, [500], group={"points": 5})
    assert (
        command(capsys, "run", path, "--dry-run", "--json").json["studies"][0]["calls"] == 5 * 200
    )
    assert len(written) < 2 * 5
