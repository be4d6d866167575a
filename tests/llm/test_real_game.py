"""The naming game of a small model on a real Ollama."""

import pytest
from real_prompts import MOST_CHECKS, SYSTEM

from llm_lattice_tui import run
from llm_lattice_tui.study.folder import Folder

pytestmark = pytest.mark.real


def test_a_memory_of_two_passes_the_check_and_makes_each_call_once(real, monkeypatch):
    monkeypatch.setenv("OLLAMA_HOST", real("TEST_OLLAMA_HOST"))
    # So small a model follows only a plain prompt. This one names the words in one order.
    template = "{history}\nIs it a good game? One word, yes or no:"
    preset = {
        "agent": {"model": "smollm2-135m", "max_tokens": 2, "options": {"num_thread": 1}},
        "prompt": {"template": template, "labels": ["yes", "no"], "system": SYSTEM},
        "game": {"sizes": [6], "memory": 2, "tipping": False},
        "run": {"replicas": 20, "sweeps": 50},
    }
    study = run(preset, max_calls=21 + 64 + MOST_CHECKS)
    assert (study.status, study.mode) == ("done", "logprobs")
    assert "64 live replies agree" in Folder(study.path).manifest.reason
    # The check reads eight memories, which the runs need not meet.
    assert 0 <= study.calls - 64 - study.policy.height <= 8 + MOST_CHECKS
    assert run(preset | {"name": "again"}).calls == 0
