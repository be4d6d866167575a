"""A grid that is stopped early has covered its whole range."""

import numpy as np
import pytest
from helpers import command, preset_file, settings

from llm_lattice_tui.crowd.grid import grid_runs
from llm_lattice_tui.preset.loading import load_variants
from llm_lattice_tui.preset.vary import spread_ranks
from llm_lattice_tui.study import running as run
from llm_lattice_tui.study.running import run_study

ISING = {"rule": "ising"}
VARY = ["--vary", "agent.field=[0,1,2,3,4]"]


@pytest.mark.parametrize("count", [1, 2, 3, 20, 33, 100])
def test_any_beginning_leaves_no_wide_gap(count):
    order = np.argsort(spread_ranks(count))
    assert sorted(order) == [*range(count)]
    for done in range(2, count + 1):
        assert np.diff(np.sort(order[:done])).max() <= 2 * (count - 1) / (done - 1) + 1
        assert abs(np.mean(order[:done]) / (count - 1) - 0.5) < 0.13


@pytest.mark.parametrize("replicas", [1, 2, 5, 8])
def test_a_study_covers_its_grid_before_it_adds_replicas(replicas):
    data = settings(ISING, [4, 6], [1, 2, 3, 4, 5], replicas=replicas)
    (preset,) = load_variants(data).presets.values()
    runs, pair = grid_runs(preset), min(replicas, 2)
    assert len(runs) == len(set(runs)) == preset.run_count
    assert {each[:2] for each in runs[: 6 * pair]} == {(n, t) for n in (4, 6) for t in (1, 3, 5)}
    assert max(each.replica for each in runs[: 10 * pair]) == pair - 1


def test_varied_studies_run_coarse_to_fine_and_print_in_their_order(capsys, tmp_path, monkeypatch):
    begun, real = [], run_study

    def noted(plan, progress):
        begun.append(plan.preset.agent.field)
        real(plan, progress)

    monkeypatch.setattr(run, "run_study", noted)
    studies = command(capsys, "run", preset_file(tmp_path, ISING), *VARY, "--json").json["studies"]
    assert begun == [0, 4, 2, 1, 3]
    assert [each["name"][-1] for each in studies] == [*"01234"]


def test_the_queue_takes_them_in_the_same_turns(capsys, tmp_path, idle_queue):
    added = command(capsys, "queue", "add", preset_file(tmp_path, ISING), *VARY, "--json").json
    assert [job["out"][-1] for job in added["jobs"]] == [*"01234"]
    assert [job.out[-1] for job in idle_queue.jobs()] == [*"04213"]


def test_two_keys_begin_with_the_corners():
    variants = load_variants(
        settings(ISING), vary={"agent.field": [0, 1, 2], "agent.coupling": [3, 1, 2]}
    )
    first = {name for name, turn in zip(variants.presets, variants.turns, strict=True) if turn < 4}
    assert first == {f"field={h},coupling={j}" for h in (0, 2) for j in (1, 3)}
