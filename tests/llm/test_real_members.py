"""Committees and networks of SmolLM2-1.7B on a real Ollama."""

import math

import polars as pl
import pytest
from real_prompts import MOST_CHECKS

from llm_lattice_tui import run
from llm_lattice_tui.preset.loading import load_preset
from llm_lattice_tui.study.folder import Folder

pytestmark = [pytest.mark.real, pytest.mark.alone]

MODEL = "smollm2-1.7b"
QUESTIONS = """question,A,B
The tracking screen crashes the whole app. Which team?,shipping,technical
I paid on Monday and nothing has been sent yet. Which team?,billing,shipping
My new router never arrived. Which team?,technical,shipping
"""


@pytest.fixture(autouse=True)
def ollama(home, real, monkeypatch):
    monkeypatch.setenv("OLLAMA_HOST", real("TEST_OLLAMA_HOST"))


def test_the_cached_method_agrees_with_literal_live_committees(tmp_path):
    (path := tmp_path / "tickets.csv").write_text(QUESTIONS)

    def sittings(mode, replicas):
        study = run(
            {
                "agent": {"model": MODEL, "mode": mode},
                "committee": {"questions": str(path), "sizes": [3], "rounds": 1},
                # At 0.7 its odds for some of these prompts leave over 2% on other words.
                "run": {"replicas": replicas, "temperatures": [0.5]},
            },
            max_calls=300,
        )
        assert study.status == "done"
        first, last = (pl.col("choice").filter(round=number) for number in (0, 1))
        return study.answers.group_by("question", "replica").agg(
            alone=(first == "A").mean(),
            after=(last == "A").mean(),
            kept=(first == last).mean(),
            unanimous=(last.n_unique() == 1).cast(float),
        )

    cached, live = sittings("logprobs", 500), sittings("live", 5)
    for name in ("alone", "after", "kept", "unanimous"):
        variance = cached.group_by("question").agg(pl.var(name))[name].mean()
        error = math.sqrt(variance * (1 / len(live) + 1 / len(cached)))
        print(f"{name}: {live[name].mean():.2f} live, {cached[name].mean():.2f} ± {error:.2f}")
        assert abs(live[name].mean() - cached[name].mean()) < 3.5 * error, name


def test_a_network_of_two_members_with_three_labels_passes_the_check():
    members = [{"name": "plain"}, {"name": "firm", "system": "Be brief.", "mode": "logprobs"}]
    study = run(
        {
            "agent": {"model": MODEL},
            "member": members,
            "prompt": load_preset("network-demo").prompt.model_dump(include={"labels", "template"}),
            "network": {"shape": "ring", "sizes": [12]},
            "run": {"temperatures": [0.3]},
        },
        max_calls=2 * 27 + 64 + MOST_CHECKS,
    )
    assert (study.status, study.mode) == ("done", "logprobs")
    assert "64 live replies agree" in Folder(study.path).manifest.reason
    plain, firm = study.couplings.to_dicts()
    assert min(plain["J"], plain["inertia"]) > 0
    assert firm["J"] != plain["J"]


def test_free_answers_are_read_and_their_tokens_are_counted(tmp_path):
    (path := tmp_path / "sums.csv").write_text("question,answer\nWhat is 20 + 3?,23\n")
    committee = {"questions": str(path), "sizes": [1], "rounds": 0, "answers": "number"}
    study = run({"agent": {"model": MODEL}, "committee": committee, "run": {"temperatures": [0.0]}})
    assert study.decisions.select("answer", "correct").rows() == [("23", True)]
    (reply,) = study.answers.filter(arm="discussion").to_dicts()
    assert 0 < reply["output_tokens"] <= len(reply["reply"]) + 1
    assert reply["input_tokens"] > 20
