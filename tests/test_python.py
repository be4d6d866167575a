"""Figures, notebook displays and `simulate`, and the pictures of a study's crowd."""

import numpy as np
import pytest
from helpers import command
from matplotlib.figure import Figure

from llm_lattice_tui import fit, probe, run, simulate
from llm_lattice_tui.errors import InputError
from llm_lattice_tui.study.folder import Folder
from llm_lattice_tui.study.pictures import picture_of

GRID = {"temperatures": [1.5, 2.5], "replicas": 2, "sweeps": 30}
ISING = {"agent": {"rule": "ising", "field": 0.05}, "run": GRID}
PRESETS = {
    "lattice": ISING | {"lattice": {"sizes": [8], "stubborn": 0.1}},
    "group": {"agent": {"rule": "curie-weiss", "beta": 3}, "group": {"sizes": [8]}, "run": GRID},
    "network": ISING
    | {"prompt": {"labels": ["a", "b", "c"]}}
    | {"network": {"sizes": [8], "shape": "triangular", "stubborn": 0.1, "outside_field": 0.1}},
}
MARKUP = "<script>$x$</script>"


@pytest.fixture(scope="module")
def studies(tmp_path_factory):
    out = tmp_path_factory.mktemp("python")
    return {k: run(preset | {"name": MARKUP}, out=out / k) for k, preset in PRESETS.items()}


@pytest.mark.parametrize("kind", PRESETS)
def test_a_simulation_repeats_the_studys_first_replica(studies, kind):
    crowd = simulate(PRESETS[kind], size=8, temperature=2.5)
    m = [*crowd.step(1), *crowd.step(29)]
    stored = studies[kind].series.filter(temperature=2.5, replica=0)
    assert m == pytest.approx(stored.filter(stored["sweep"] > 0)["m"].to_list())
    assert crowd.m == pytest.approx(m[-1])
    assert crowd.state.shape == ((8,) if kind == "group" else (8, 8))


def test_a_state_is_taken_as_given_but_for_the_stubborn_and_a_wrong_one_is_refused():
    crowd = simulate(PRESETS["lattice"], state=np.ones((8, 8)))
    assert (crowd.state == -1).sum() == 6
    for state, message in [(np.ones((4, 4)), "shape"), (np.zeros((8, 8)), "only -1, 1")]:
        with pytest.raises(InputError, match=message):
            crowd.state = state
    with pytest.raises(InputError, match="varies"):
        simulate("hysteresis")


def test_results_show_their_answer_in_a_notebook_and_names_stay_text(studies):
    for study in studies.values():
        shown = study._repr_html_()
        assert "<script>" not in shown
        assert "&lt;script&gt;" in shown
        assert "<table" in shown
    assert "<table" in fit(studies["lattice"].path / "counts/000001.parquet")._repr_html_()
    assert "amplified-bias" in probe(preset="demo", temperatures=0.2)._repr_html_()


def test_a_figure_holds_the_studys_numbers(studies):
    study = studies["lattice"]
    figure = study.figure("order")
    assert isinstance(figure, Figure)
    assert [*figure.axes[0].lines[0].get_ydata()] == study.points["abs_m"].to_list()
    assert figure._repr_png_().startswith(b"\x89PNG")
    with pytest.raises(InputError, match="did you mean order"):
        study.figure("ordr")


@pytest.mark.parametrize("kind", ["lattice", "network"])
def test_a_picture_is_the_state_that_the_runs_own_log_ends_at(studies, kind, tmp_path):
    logged = run(PRESETS[kind], set={"run.log_updates": True}, out=tmp_path)
    sweep, by_log = picture_of(Folder(logged.path), 8, 2.5)
    (axes,) = studies[kind].figure("crowd", temperature=2.5).axes
    assert (sweep, len(np.unique(by_log)) > 1) == (30, True)
    assert (axes.images[0].get_array() == by_log).all()


def test_a_run_that_repeats_differently_is_not_pictured(studies):
    folder = Folder(studies["lattice"].path)
    folder.preset = folder.preset.model_copy(update={"seed": 2})
    assert picture_of(folder, 8, 2.5) == (30, None)


def test_a_picture_needs_a_run_at_its_temperature(studies, capsys, tmp_path):
    ran = command(
        capsys, "report", studies["lattice"].path, "--figures", tmp_path, "--picture-at", 2
    )
    assert (ran.status, "only at 1.5, 2.5" in ran.err) == (2, True)
