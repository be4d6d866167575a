"""The errors of games with too many memories to repeat, against agents whose truth is known."""

import math
import random

import numpy as np
import polars as pl
import pytest
from fake_game import design, history_in, install

from llm_lattice_tui import run
from llm_lattice_tui.agents.recording import JITTER
from llm_lattice_tui.report.studies import document_of
from llm_lattice_tui.study.folder import Folder
from llm_lattice_tui.study.kind import analyse

# Two words and seven meetings make 21,845 memories.
MEMORY, READ = 7, {"model": "toy", "mode": "logprobs"}


def install_follower(server, lean):
    """The model says its partners' commonest word. With no memory, its logit is `lean`."""

    def tokens(prompt):
        heard = [1 if partner == "Q" else -1 for _, partner in history_in(prompt)]
        logit = 10 * (np.sign(sum(heard)) or heard[-1]) if heard else lean
        both = [("Q", -np.logaddexp(0, -logit)), ("M", -np.logaddexp(0, logit))]
        return sorted(both, key=lambda each: -each[1])

    server.tokens = tokens
    server.reply = lambda prompt, _: tokens(prompt)[0][0]


@pytest.mark.slow
def test_the_errors_cover_the_jitter_of_a_fair_model(server, monkeypatch):
    monkeypatch.setattr("llm_lattice_tui.kinds.game.policy.MOST_REPEATED_MEMORIES", 0)
    rng, misses, replicas = random.Random(1), [], 400
    for seed in range(12):
        install_follower(server, rng.gauss(0, math.sqrt(2) * JITTER))
        preset = design(READ, [100], 3, temperatures=[0.2], replicas=replicas)
        (point,) = run(preset | {"seed": seed}, fresh=True).points.to_dicts()
        misses.append((point["wins"]["Q"] - 0.5, point["wins_err"]["Q"]))
        assert point["bias"] in ("undecided", "none")
    miss, error = np.array(misses).T
    assert np.sqrt(np.mean(miss**2)) > 3 * math.sqrt(0.25 / replicas)
    # The root mean square of 12 normal draws has an error of 0.2. The bound may be twice too wide.
    assert 0.5 < np.sqrt(np.mean((miss / error) ** 2)) < 1 + 3 * 0.2


@pytest.mark.slow
def test_a_large_game_has_the_bound_of_its_commonest_doubt_and_makes_no_repeat(server):
    install_follower(server, 0.0)
    study = run(design(READ, [12], MEMORY, temperatures=[0.5], replicas=4))
    folder = Folder(study.path)
    assert folder.read("shifts").is_empty()
    # Each agent tosses one coin, and is then sure.
    sway = math.sqrt(12 * (JITTER / 0.5) ** 2 / 2)
    assert folder.manifest.provenance["sways"] == {"12 0.5": pytest.approx(sway, rel=1e-3)}
    assert "Cramér–Rao" in document_of([analyse(folder)]).chapters[0].methods()


def test_the_search_for_a_tipping_share_is_repeated_even_in_a_large_game(server, monkeypatch):
    monkeypatch.setattr("llm_lattice_tui.kinds.game.policy.MOST_REPEATED_MEMORIES", 0)
    install(server)
    study = run(design(READ, [8], 1, game={"tipping": True}, temperatures=[1.0], sweeps=20))
    assert Folder(study.path).read("shifts").is_empty()
    assert pl.read_parquet(study.path / "tipping.parquet")["copy"].n_unique() == 40


@pytest.mark.slow
def test_the_noise_of_a_sampled_member_is_in_the_errors_beside_a_live_one(server):
    install(server)
    members = [
        {"name": "talker", "model": "toy", "mode": "live", "count": 1},
        {"name": "sampled", "model": "toy", "mode": "sampled", "samples": 4},
    ]
    study = run(design(members, [4], 1, temperatures=[1.0], replicas=8, sweeps=10))
    (point,) = study.points.to_dicts()
    times = study.runs.drop_nulls("winner")["sweeps"]
    # Four replies to a memory tell less than the turns of one run do.
    assert point["consensus_time_err"] > times.std() > 0
