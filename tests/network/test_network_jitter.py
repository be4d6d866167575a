"""The error bars of a network, from a stand-in whose log-probabilities jitter as a server's do."""

import json
import random

import numpy as np
import polars as pl
import pytest
from fake_network import COLOURS, FIVE_NODES, design, graph_file, install, potts, stationary
from helpers import TOY, codes

from llm_lattice_tui import load, run
from llm_lattice_tui.base import checksums
from llm_lattice_tui.kinds.network.sentences import UNJITTERED


@pytest.mark.slow
@pytest.mark.parametrize(
    ("t", "sweeps"), [(0.1, 10000), pytest.param(0.2, 60000, marks=pytest.mark.slow)]
)
def test_the_bars_cover_the_jitter_of_log_probabilities(server, tmp_path, t, sweeps):
    # At this T these are the odds of `potts()`.
    install(server, coupling=0.4 * t, field=0.1 * t, inertia=0.2 * t, labels=COLOURS[:2])
    exact_tokens, scores = server.tokens, []

    def tokens(prompt):
        rng = random.Random(f"{len(scores)} {prompt}")
        moved = [(label, rng.gauss(p, 0.01)) for label, p in exact_tokens(prompt)]
        return sorted(moved, key=lambda token: -token[1])

    server.tokens, server.reply = tokens, lambda prompt, _: tokens(prompt)[0][0]
    shares, order = stationary(FIVE_NODES, potts(labels=2), labels=2)
    agent, graph = TOY | {"mode": "logprobs"}, {"file": graph_file(tmp_path, FIVE_NODES)}
    for seed in range(20):
        preset = design(agent, graph, COLOURS[:2], temperatures=[t], sweeps=sweeps, replicas=4)
        found = run(preset | {"seed": seed}, fresh=True)
        (point,) = found.points.to_dicts()
        scores.append((point["abs_m"] - order) / point["abs_m_err"])
        scores.append((point["shares"]["red"] - shares[0]) / point["shares_err"]["red"])
        assert "jitter" not in codes(found)
    # Errors from eight copies make these Student's t, whose mean size is 0.88 with a σ of 0.74.
    assert np.mean(np.abs(scores)) == pytest.approx(0.88, abs=3 * 0.74 / np.sqrt(20))


def test_an_older_folder_has_no_error_bars_and_says_so(server, tmp_path):
    install(server, coupling=0.04, labels=COLOURS[:2])
    agent, out = TOY | {"mode": "logprobs"}, tmp_path / "out"
    preset = design(agent, {"shape": "ring", "sizes": [6]}, COLOURS[:2], temperatures=[0.1, 0.2])
    run(preset, out=out, set={"run.replicas": 2})
    assert set(pl.read_parquet(out / "shifts/*.parquet")["temperature"]) == {0.1, 0.2}
    manifest = checksums.verified(json.loads((out / "study.json").read_text()))
    del manifest[UNJITTERED]
    (out / "study.json").write_text(json.dumps(checksums.signed(manifest)))
    assert "jitter" in codes(load(out))
    assert load(out).points["abs_m_err"].to_list() == [None, None]
    assert "jitter" in codes(run(preset, out=out, set={"run.replicas": 3}))
