"""Prompts whose replies have no whole label for a first token, and that SmolLM2-135M follows."""

import pytest

from llm_lattice_tui import probe

# llama-server adds this by itself, and Ollama does not.
SYSTEM = "You are a helpful AI assistant named SmolLM, trained by Hugging Face"
SPLIT = {
    "prompt.template": "Team: {neighbours}\nOne word, billing or technical:",
    "prompt.labels": ["billing", "technical"],
    "agent.max_tokens": 2,
}
LEAD_IN = {
    "prompt.template": "Pick k or z. Reply only in the form 'Answer: k' or 'Answer: z'.\n"
    "{neighbours}",
    "prompt.labels": ["k", "z"],
    "agent.max_tokens": 3,
}
# The calls that tell a few unusable replies from a failing server's text.
MOST_CHECKS = 16
each_prompt = pytest.mark.parametrize(
    ("keys", "commonest"),
    [(SPLIT, {"Billing", "Technical"}), (LEAD_IN, {"Answer: k", "Answer: z"})],
    ids=["split", "lead-in"],
)


def assert_cheap_and_verified(model, keys, commonest, spot_check=0):
    keys = keys | {"prompt.system": SYSTEM}
    found = probe(model, temperatures=0.3, set=keys)
    assert found.mode == "logprobs"
    assert 0 <= found.calls - 80 <= MOST_CHECKS
    assert {reply["text"] for reply in found.replies[:2]} == commonest
    again = probe(model, temperatures=0.3, set=keys, verify=32)
    assert again.verify["passed"]
    assert 0 <= again.calls - 32 - spot_check <= MOST_CHECKS
