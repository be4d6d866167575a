"""Varied studies as scans: their switches, loops, tables and figures."""

import csv
import json

import pytest
from helpers import command, settings

from llm_lattice_tui import run
from llm_lattice_tui.report.render import html, terminal_plot
from llm_lattice_tui.report.render.figures import _csv, _data, render
from llm_lattice_tui.report.studies import document_of
from llm_lattice_tui.stats.estimate import Estimate
from llm_lattice_tui.study.folder import Folder, studies_in
from llm_lattice_tui.study.kind import analyse
from llm_lattice_tui.study.states import State, Switch, find_switch

FIELD, COLD, HOT = 0.3, 1.5, 3.0
OUTSIDE = [-1.0, -0.2, -0.05, 0.6]
STARTS = {"run.start": ["first", "second"]}


def analysed(studies):
    return [analyse(Folder(each.path)) for each in studies]


@pytest.fixture(scope="module")
def loop(tmp_path_factory):
    out = tmp_path_factory.mktemp("loop")
    preset = settings({"rule": "ising", "field": FIELD}, [12], [COLD, HOT], sweeps=200, replicas=8)
    run(preset, vary={"lattice.outside_field": OUTSIDE} | STARTS, out=out)
    return [analyse(Folder(path)) for path in studies_in(out)]


def test_the_crowd_switches_where_the_two_fields_cancel(loop):
    scans = document_of(loop).json["scans"]
    assert [each["values"] for each in scans] == [OUTSIDE] * 4
    cold_first, cold_second, *hot = (each["switch"] for each in scans)
    assert cold_first["value"] < -FIELD / COLD < cold_second["value"]
    for switch in hot:
        assert (switch["lower"], switch["upper"]) == (-0.2, -0.05)
        assert switch["value"] == pytest.approx(-FIELD / HOT, abs=0.02)


def test_two_starts_give_a_loop_below_the_critical_temperature_and_none_above(loop):
    cold, hot = (document_of(loop, None, each).scan.answer[0] for each in (COLD, HOT))
    assert cold.startswith("There is a hysteresis loop")
    assert "runs of 200 sweeps" in cold
    assert "outside_field = -0.2 and -0.05" in cold
    assert hot.startswith("There is no hysteresis loop")


def test_the_short_report_has_the_answer_first_in_forty_lines(loop, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "100")
    lines = command(capsys, "report", loop[0].folder.path.parent).out.splitlines()
    assert len(lines) <= 40
    assert lines[2].startswith("There is a hysteresis loop")


def test_the_phase_diagram_has_a_cell_for_each_value_and_temperature(loop, tmp_path):
    plot = document_of(loop).plots()["phase-lean-other-start"]
    assert (plot.heat.values > 0).tolist() == [
        [False, False, False, True],
        [False, False, True, True],
    ]
    drawn = [line.plain for line in terminal_plot.draw(plot, 28, 3, marked=True)]
    assert drawn[1] == "1.5 " + "=" * 18 + "#" * 6
    assert render(plot, "png")[0].startswith(b"\x89PNG")
    rows = list(csv.DictReader(_csv(_data(plot)).decode("utf-8-sig").splitlines()))
    assert [float(row["lattice.outside_field"]) for row in rows] == OUTSIDE * 2


def test_the_page_of_a_scan_draws_its_own_figures_only(loop, monkeypatch):
    monkeypatch.setattr(html, "render", lambda *_: [b""])
    document = document_of(loop)
    page = html.page(document)
    assert page.count("<img") == len(document.plots())
    assert page.index("hysteresis loop") < page.index("Side by side")


def test_a_scan_that_never_switches_says_so(loop):
    document = document_of([s for s in loop if s.folder.preset.section.outside_field > -0.1])
    assert [each["switch"] for each in document.json["scans"] if each["start"] == "first"] == [
        None
    ] * 2
    assert "never switches" in document.scan.answer[1]


def test_ordered_runs_that_fall_on_one_side_by_luck_give_no_switch():
    def states(runs):
        return [State({"lean": Estimate(m, 0.001)}, runs, runs * (m > 0)) for m in (-1, -1, 1)]

    assert find_switch([0, 1, 2], states(2)) is None
    assert find_switch([0, 1, 2], states(6)) == Switch(1.5, 1, 2)
    assert find_switch([0, 1, 2, 3], [*states(6), states(6)[0]]) is None


def test_a_network_with_three_labels_is_mapped_over_two_keys(tmp_path):
    preset = {
        "agent": {"rule": "ising", "coupling": 0.2},
        "prompt": {"labels": ["a", "b", "c"]},
        "network": {"sizes": [6]},
        "run": {"temperatures": [1], "sweeps": 200},
    }
    vary = {"network.outside_field": [-1, -0.5, 0.5], "agent.inertia": [0, 0.2]}
    document = document_of(analysed(run(preset, vary=vary, out=tmp_path)))
    first, *_, last = document.json["scans"]
    assert (first["switch"]["lower"], first["switch"]["upper"]) == (-0.5, 0.5)
    assert (last["key"], last["values"]) == ("agent.inertia", [0, 0.2])
    assert 'from the other labels to "a"' in document.scan.answer[0]
    assert document.plots()["phase-order"].y.label == "agent.inertia"


def test_groups_are_scanned_by_how_they_end(tmp_path, capsys):
    vary = ["--vary", "agent.field=[-1,1]", "--set", "group.sizes=[20]", "--set", "run.replicas=8"]
    vary += ["--set", "prompt.shuffle_labels=false"]
    (scan,) = command(capsys, "run", "curie-weiss", *vary, "--json").json["scans"]
    assert scan["lean"] == [-1, 1]
    assert scan["switch"] == {"value": 0, "lower": -1, "upper": 1}


def test_a_scan_of_stubborn_agents_switches_at_the_exact_tipping_share(tmp_path):
    small = {"group.sizes": [50], "run.replicas": 10, "run.start": "first"}
    vary = {"group.stubborn": [0.1, 0.16, 0.3]}
    (scan,) = document_of(analysed(run("curie-weiss", set=small, vary=vary, out=tmp_path))).json[
        "scans"
    ]
    # The chain needs 11 of 50 at β = 3.
    assert scan["switch"]["lower"] == 0.16 < 11 / 50 < scan["switch"]["upper"]


def test_values_that_are_no_numbers_are_categories_and_strangers_make_no_scan(loop, tmp_path):
    small = settings({"rule": "ising"}, sweeps=10)
    rules = analysed(run(small, vary={"agent.rule": ["voter", "ising"]}, out=tmp_path))
    document = document_of(rules)
    assert document.plots()["scan-order"].x.ticks == {0: "ising", 1: "voter"}
    assert {(each["key"], each["switch"]) for each in document.json["scans"]} == {
        ("agent.rule", None)
    }
    assert json.dumps(document.json, allow_nan=False)
    assert "scans" not in document_of([loop[0], rules[0]]).json
