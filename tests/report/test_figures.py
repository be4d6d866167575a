"""Figures show the right J̃ and h̃, and can go into a paper as they are."""

import csv
from dataclasses import replace
from itertools import combinations

import matplotlib
import numpy as np
import pytest
from helpers import study
from matplotlib.backends.backend_agg import FigureCanvasAgg

from llm_lattice_tui import run
from llm_lattice_tui.kinds.lattice.analysis import LatticeFocus
from llm_lattice_tui.kinds.lattice.plots import COMPARISONS, PLOTS
from llm_lattice_tui.report.plot import Axis, Curve, Plot, drawable, floats
from llm_lattice_tui.report.render.drawing import STYLE, figure_of
from llm_lattice_tui.report.render.figures import write_figures
from llm_lattice_tui.report.studies import document_of
from llm_lattice_tui.study.folder import Folder
from llm_lattice_tui.study.kind import analyse


def findings_of(result):
    return analyse(Folder(result.path))


def focus_on(findings):
    return LatticeFocus.on(findings, "study", None, None)


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    """The recording of SmolLM2-1.7B at the paper's temperatures, with two of its sizes."""
    grid = {"lattice.sizes": [10, 16], "run.temperatures": np.geomspace(0.05, 3.2, 20).tolist()}
    out = tmp_path_factory.mktemp("recorded") / "out"
    return findings_of(run("quick", set=grid | {"run.sweeps": "paper"}, out=out))


@pytest.fixture(scope="module")
def groups(tmp_path_factory):
    out = tmp_path_factory.mktemp("groups") / "out"
    return findings_of(run("group-demo", set={"run.replicas": 10}, out=out))


@pytest.mark.slow
def test_the_drawn_field_is_the_policys_own_and_says_no_in_the_cold(recorded):
    focus = focus_on(recorded)
    cold = [each for each in recorded.couplings if each.bins > 1 and each.temperature < 0.5]
    assert any(each.estimates["h"].value > 0 for each in cold), "the fit has the wrong sign"
    for plots in (PLOTS.draw(focus), COMPARISONS.draw([focus, focus])):
        field = plots["couplings"].curves[-1]
        assert (field.y[field.x < 0.5] < 0).all()
        assert field.y.tolist() == [recorded.fingerprints[each].field.value for each in field.x]
        assert plots["plane"].curves[-1].y.tolist() == field.y.tolist()
        for name in ("couplings", "plane"):
            assert "the policy's own" in plots[name].title
            assert "the policy's own" in plots[name].caption


def test_without_a_policy_only_the_fits_that_are_not_flagged_are_drawn(recorded):
    focus = focus_on(replace(recorded, fingerprints={}))
    fits = [each for each in recorded.couplings if each.size == focus.size]
    trusted = [f.temperature for f in fits if (f.bins > 2 or f.confirmed) and not f.curved]
    assert 0 < len(trusted) < len(fits)
    plots = PLOTS.draw(focus)
    field = plots["couplings"].curves[-1]
    assert field.x[np.isfinite(field.y)].tolist() == trusted
    assert len(plots["plane"].curves[0].x) == len(trusted)
    assert "fitted at L = 16" in plots["couplings"].title
    mixed = COMPARISONS.draw([focus_on(recorded), focus])["plane"]
    assert [curve.label for curve in mixed.curves] == ["study", "study (fit)"]


def test_a_policy_that_gives_only_bounds_is_not_drawn():
    findings = findings_of(study({"rule": "ising"}, [4], [0, 2], sweeps=200))
    coupling = PLOTS.draw(focus_on(findings))["couplings"].curves[0]
    assert coupling.y.tolist() == pytest.approx([np.nan, 1 / 2], nan_ok=True)


def assert_fit_for_print(plot):
    with matplotlib.rc_context(STYLE):
        figure = figure_of(plot)
        FigureCanvasAgg(figure)
        figure.draw_without_rendering()
        (axes,), (legend,) = figure.axes, figure.legends
        assert axes.get_xlabel()
        assert axes.get_ylabel()
        assert not legend.get_window_extent().overlaps(axes.get_tightbbox())
        for text in (legend, axes.xaxis.label, axes.yaxis.label, axes):
            box = text.get_tightbbox()
            assert figure.bbox.padded(1).count_contains(box.corners()) == 4, plot.title
        for ruler in (axes.xaxis, axes.yaxis):
            low, high = ruler.get_view_interval()
            ticks = zip(ruler.get_ticklocs(), ruler.get_ticklabels(), strict=True)
            boxes = [label.get_window_extent() for at, label in ticks if low <= at <= high]
            assert len(boxes) >= 2, plot.title
            assert not any(a.overlaps(b) for a, b in combinations(boxes, 2)), plot.title
        marked = [line for line in axes.lines if line.get_marker() not in ("None", "")]
        colours_by_shape = {}
        for line in marked:
            shape = line.get_marker(), line.get_fillstyle(), line.get_markersize()
            colours_by_shape.setdefault(shape, set()).add(line.get_color())
        assert all(len(colours) == 1 for colours in colours_by_shape.values()), plot.title


@pytest.mark.slow
@pytest.mark.parametrize("name", ["recorded", "groups"])
def test_every_figure_is_fit_for_print(name, request):
    findings = request.getfixturevalue(name)
    document = document_of([findings, findings], None, None)
    plots = [*document.plots().values(), *document.chapters[0].plots().values()]
    assert len(plots) >= 12
    for plot in plots:
        assert plot.caption
        assert_fit_for_print(plot)


def test_many_curves_with_long_names_still_fit():
    x = floats([1, 2, 3])
    curves = [
        Curve(f"a-long-name/of-a-model:{n}b-instruct-q4_K_M " * 2, x, n * x) for n in range(10)
    ]
    plot = Plot(curves, Axis("x", log=True), Axis("y"), "A title that runs on " * 4)
    assert_fit_for_print(drawable({"many": plot})["many"])


def test_a_point_between_gaps_keeps_its_error_bar():
    curve = Curve("a", floats([1, 2, 3]), floats([None, 5, None]), floats([None, 1, None]))
    (axes,) = figure_of(Plot([replace(curve, style="band")])).axes
    bars = [each for each in axes.collections[0].get_segments() if len(each)]
    assert np.array(bars).tolist() == [[[2, 4], [2, 6]]]


def test_captions_are_written_beside_the_figures(recorded, tmp_path):
    document = document_of([recorded], None, None)
    (chapter,) = document.chapters
    one = replace(chapter, plots=lambda: {"plane": chapter.plots()["plane"]}, pictures=dict)
    write_figures(replace(document, chapters=[one]), tmp_path)
    (row,) = csv.DictReader((tmp_path / "captions.csv").read_text("utf-8").splitlines())
    assert row["figure"] == "plane"
    assert "the policy's own" in row["caption"]
