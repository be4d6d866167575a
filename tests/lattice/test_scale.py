"""Large lattices, long runs and many runs. How long they take is for the benchmarks."""

import tracemalloc

import numpy as np
import pytest
from helpers import assert_within, command, preset, study

from llm_lattice_tui.agents.rules import ising
from llm_lattice_tui.agents.table import Table
from llm_lattice_tui.base.progress import Progress
from llm_lattice_tui.kinds.lattice.crowd import Lattice, warm_up
from llm_lattice_tui.kinds.lattice.run import STUDY
from llm_lattice_tui.kinds.lattice.settings import MAX_SIZE
from llm_lattice_tui.preset.grid import RunId

ISING = {"rule": "ising"}


@pytest.mark.parametrize("size", [2, 3, 31, 32, 33, 49, 1024, 3001, MAX_SIZE - 1, MAX_SIZE])
def test_the_kernel_finds_the_neighbours_across_every_edge(size):
    lattice = Lattice(size, "random", size)
    grid = lattice.held.reshape(size, size).copy()
    right, left, down, up = (np.roll(grid, by, axis) for axis in (1, 0) for by in (-1, 1))
    patterns = (8 * right + 4 * left + 2 * down + up).ravel()
    edges = np.ones((size, size), bool)
    edges[2:-2, 2:-2] = False
    lattice.free = np.flatnonzero(edges).astype(np.uint32)
    # Every agent keeps its spin, so the patterns stay as they are.
    keeping = Table(np.tile(np.eye(2), (16, 1, 1)), np.zeros(1), retries=False)
    sites, events = lattice.follow(keeping, log=True).advance(20 * edges.sum()).log.T
    assert np.array_equal(np.unique(sites), lattice.free)
    assert np.array_equal(events >> 2, patterns[sites])
    for site in (0, size - 1, size, size * size - size, size * size - 1):
        assert lattice.situation(lattice.around(site)) == patterns[site]


@pytest.mark.slow
def test_a_lattice_of_1024_runs_and_reports(capsys, tmp_path):
    out = tmp_path / "out"
    result = study(ISING, [1024], [1.5], sweeps=16, replicas=2, start="up", flip="none", out=out)
    assert result.counts["n"].sum() == 2 * 16 * 1024**2
    onsager = (1 - np.sinh(2 / 1.5) ** -4) ** (1 / 8)
    assert result.points["abs_m"].item() == pytest.approx(onsager, abs=1e-3)
    (reported,) = command(capsys, "report", out, "--json").json["studies"]
    assert_within(reported["couplings"][0], "J", 1 / 1.5)
    shown = command(capsys, "report", out)
    assert shown.status == 0
    assert "1024" in shown.out.replace(",", "")


@pytest.mark.slow
def test_many_short_runs_share_their_files(tmp_path):
    result = study(ISING, [4], [2.0, 3.0], sweeps=10, replicas=1000, out=tmp_path / "out")
    assert result.runs.select("temperature", "replica").n_unique() == len(result.runs) == 2000
    assert sum(path.is_file() for path in result.path.rglob("*")) < len(result.runs) / 10


def peak_bytes(size, sweeps):
    settings = preset(ISING, [size], [3.0], sweeps=sweeps)
    tables = STUDY.tables(settings, ising(3.0, 1, 0), 3.0, 1)
    warm_up()
    tracemalloc.start()
    try:
        result = STUDY.run_compiled(settings, RunId(size, 3.0, 0), tables, Progress())
        assert result.series.length == sweeps
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_memory_is_flat_in_sweeps():
    assert peak_bytes(2, 5_000_000) < 1.1 * peak_bytes(2, 500_000)


def test_memory_is_a_few_bytes_a_site():
    assert peak_bytes(2048, 1) < 3 * 2048**2
