"""The disk that a dry run foretells. Its time is a benchmark."""

import pytest

from llm_lattice_tui.base.progress import Progress
from llm_lattice_tui.preset.loading import load_variants
from llm_lattice_tui.study.cost import estimate_cost
from llm_lattice_tui.study.plan import Setup, plans_of
from llm_lattice_tui.study.running import run_study

ISING, AGREEING = {"rule": "ising"}, {"rule": "curie-weiss", "beta": 5}


@pytest.mark.parametrize(
    ("kind", "agent", "size", "temperature", "replicas", "sweeps"),
    [
        pytest.param("lattice", ISING, 8, 2.5, 300, 20, id="many short lattices"),
        pytest.param("lattice", ISING, 16, 2.5, 4, 10_000, id="long lattices"),
        pytest.param("lattice", ISING, 4, 0.5, 40, 3000, id="frozen lattices"),
        pytest.param("group", AGREEING, 50, 1, 300, 100, id="many groups"),
        pytest.param("group", AGREEING, 100, 1, 20, 10**6, id="groups that stop early"),
        pytest.param("group", AGREEING | {"beta": 0.5}, 500, 1, 4, 5000, id="long groups"),
        pytest.param("network", ISING, 8, 2.5, 200, 20, id="many short networks"),
        pytest.param("network", ISING, 16, 2.5, 4, 10_000, id="long networks"),
    ],
)
def test_the_disk_is_within_a_factor_of_two(
    tmp_path, monkeypatch, kind, agent, size, temperature, replicas, sweeps
):
    # A busy machine would take longer than foretold, and so write more batches.
    monkeypatch.setattr("llm_lattice_tui.study.writer.Writer.sync_if_due", lambda _: None)
    grid = {"temperatures": [temperature], "replicas": replicas, "sweeps": sweeps}
    preset = {"agent": agent, kind: {"sizes": [size]}, "run": grid}
    (plan,) = plans_of(load_variants(preset), tmp_path / "out", Setup())
    foretold = estimate_cost(plan).disk_bytes[0]
    run_study(plan, Progress())
    used = sum(file.stat().st_size for file in plan.path.rglob("*") if file.is_file())
    assert 1 / 2 < foretold / used < 2
