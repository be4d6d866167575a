"""`fit --save` on the logs of lattices and groups, whose true agents are known."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
from helpers import assert_within, codes, command, preset_file, settings, study
from pilots import app_on, screen_text, step, until_shown

from llm_lattice_tui import fit, probe, run
from llm_lattice_tui.agents.policy import SPINS
from llm_lattice_tui.crowd.logs import PLACES
from llm_lattice_tui.errors import InputError
from llm_lattice_tui.report.studies import document_of
from llm_lattice_tui.study.folder import Folder
from llm_lattice_tui.study.kind import analyse
from llm_lattice_tui.study.sources import read_recording

DATA = Path(__file__).parents[3] / "shared" / "opinion-data"
PULLS, FIELD, BETA = np.array([0.5, 0.1, 0.1, 0.1]), 0.15, 2.0


def updates(rows=6000, seed=0):
    """A stranger's log, in which half of the runs were relabelled."""
    rng = np.random.default_rng(seed)
    seen, sector = SPINS[rng.integers(16, size=rows)], rng.choice([-1, 1], rows)
    yes = rng.random(rows) < (1 + np.tanh(seen @ PULLS + FIELD)) / 2
    spins = seen * sector[:, None]
    columns = dict(zip(PLACES, spins.T, strict=True))
    return pl.DataFrame(columns | {"k": spins.sum(axis=1), "sector": sector}).with_columns(
        after=(2 * yes - 1) * sector, temperature=0.7
    )


def curve(size=12, replies=400):
    m = np.linspace(-1, 1, 17)
    n_up = np.random.default_rng(1).binomial(replies, (1 + np.tanh(BETA * m)) / 2)
    return pl.DataFrame({"m": m, "n_up": n_up, "n_down": replies - n_up}).with_columns(
        size=size, temperature=0.7
    )


@pytest.fixture
def saved(tmp_path):
    def save(frame, **options):
        frame.write_csv(tmp_path / "theirs.csv")
        fit(tmp_path / "theirs.csv", save=tmp_path / "agent.json", **options)
        return {"recording": str(tmp_path / "agent.json")}

    return save


def test_a_lattice_log_gives_back_each_neighbours_pull_with_the_flip_undone(saved):
    found = probe(saved(updates())["recording"])
    (row,) = found.temperatures.to_dicts()
    assert (row["temperature"], found.source) == (0.7, "recording from the log theirs.csv")
    assert_within(row, "h", FIELD)
    assert (abs(row["J_by_position"] - PULLS) < 4 * np.array(row["J_by_position_err"])).all()


def test_a_log_of_sums_counts_each_update_once_and_claims_nothing_of_the_order(saved):
    whole = probe(saved(updates())["recording"]).temperatures.row(0, named=True)
    found = probe(saved(updates().drop(PLACES))["recording"])
    (row,) = found.temperatures.to_dicts()
    # Either log has the same updates, so neither can know the field much better.
    assert row["h_err"] == pytest.approx(whole["h_err"], rel=0.15)
    assert row["J_by_position"] == [None] * 4
    assert row["detailed_balance"] is None
    assert "from-log" in codes(found)


def test_a_replayed_lattice_orders_as_the_one_that_was_logged(tmp_path):
    keys = {"sizes": [6], "temperatures": [3.5], "sweeps": 1500, "burn_in": 0.1, "replicas": 4}
    logged = study({"rule": "ising"}, **keys | {"sweeps": 40, "log_updates": True})
    logged.updates.write_csv(tmp_path / "updates.csv")
    fit(tmp_path / "updates.csv", save=tmp_path / "agent.json")
    (true,) = study({"rule": "ising"}, **keys).points.to_dicts()
    (replayed,) = study({"recording": str(tmp_path / "agent.json")}, **keys).points.to_dicts()
    assert_within(replayed, "abs_m", true["abs_m"])
    assert replayed["abs_m_err"] > 1.5 * true["abs_m_err"], "the log's noise is in the error"


def test_what_a_log_never_met_is_refused_and_not_made_up(saved):
    cold = updates().filter(pl.col("k") * pl.col("sector") > -4).with_columns(temperature=0.1)
    with pytest.raises(InputError, match=r"with the neighbours -1 -1 -1 -1 at T = 0\.1"):
        saved(cold)
    agent = saved(pl.concat([cold, updates()]))
    assert "lacks T = 0.1" in read_recording(agent["recording"]).log.remarks[0]
    with pytest.raises(InputError, match=r"the log theirs\.csv was measured at T = 0\.7 only"):
        study(agent, temperatures=[0.1])
    with pytest.raises(InputError, match="shown no prompt"):
        study(agent, temperatures=[0.7], prompt={"template": "Pick: {neighbours}"})
    with pytest.raises(InputError, match="no prompt to ask"):
        probe(agent["recording"], verify=10)


@pytest.mark.parametrize("group", [None, {}])
def test_without_a_temperature_none_is_shown_and_several_are_refused(saved, capsys, group):
    agent = saved((updates() if group is None else curve()).drop("temperature"))
    result = study(agent, [12], [0.35], group=group, sweeps=20, replicas=2)
    shown = command(capsys, "report", result.path, "--details").out
    shown += command(capsys, "probe", agent["recording"], "-T", 0.35, "--details").out
    assert "recording from the log theirs.csv" in shown
    assert "T = 0.35" not in shown
    assert "T = 1" not in shown
    assert "No model was asked" in document_of([analyse(Folder(result.path))]).chapters[0].methods()
    assert "own-temperature" in codes(result)
    with pytest.raises(InputError, match="states no temperature"):
        study(agent, [12], [0.2, 0.5], group=group)
    with pytest.raises(InputError, match="cannot be varied"):
        run(settings(agent, [12], group=group), vary={"run.temperatures": [0.2, 0.5]})
    with pytest.raises(InputError, match="no prompt for a model"):
        run(result.path / "preset.toml", model="toy")


@pytest.mark.parametrize("kind", ["lattice", "group"])
@pytest.mark.parametrize("held", [[], [0.7], [0.4, 0.7]])
def test_a_preset_without_temperatures_takes_those_of_its_recording(saved, kind, held):
    log = (updates() if kind == "lattice" else curve(size=4)).drop("temperature")
    agent = saved(pl.concat([log.with_columns(temperature=each) for each in held] or [log]))
    found = run({"agent": agent, kind: {"sizes": [4]}}, set={"run.sweeps": 10, "run.replicas": 1})
    assert found.points["temperature"].to_list() == (held or [1.0])


def test_a_temperature_can_be_given_but_not_overruled(saved):
    agent = saved(updates().drop("temperature"), temperature=0.4)
    assert read_recording(agent["recording"]).temperatures(None) == [0.4]
    with pytest.raises(InputError, match=r"is at T = 0\.7"):
        saved(updates(), temperature=0.4)


def test_a_replayed_curve_agrees_as_soon_as_the_rule_behind_it(saved, tmp_path):
    rule = study({"rule": "curie-weiss", "beta": BETA}, [12], group={}, replicas=1)
    exact = rule.points["log10_consensus_time_exact"][0]
    preset = settings(saved(curve()), [12], [0.7], group={}, replicas=100)
    run(preset, out=tmp_path / "out")
    (row,) = run(preset, out=tmp_path / "out", set={"run.replicas": 200}).points.to_dicts()
    assert_within(row, "log10_consensus_time_exact", exact)
    assert_within(row, "consensus_time", 10**exact)
    with pytest.raises(InputError, match="holds groups of 12 only"):
        run(preset, set={"group.sizes": [13]})


def test_chances_without_counts_give_no_errors_until_the_replies_are_known(saved):
    chances = curve().select("m", "size", "temperature", p=pl.col("n_up") / 400)
    counted = read_recording(saved(curve())["recording"]).fingerprint
    assert read_recording(saved(chances, samples=400)["recording"]).fingerprint == counted
    with pytest.raises(InputError, match=r"line \d+: p = .* is no share of 30 replies"):
        saved(chances, samples=30)
    (row,) = study(saved(chances), [12], [0.7], group={}).points.to_dicts()
    assert row["consensus_time"]
    assert row["consensus_time_err"] is None


@pytest.mark.parametrize(
    ("frame", "cause"),
    [
        (curve().drop("size"), "add a column size"),
        (curve().filter(pl.col("m") > -0.5), "no curve that reaches"),
        (curve().with_columns(model=pl.Series(["a", "b"] * 9)[:17]), r"2 fits \(a and b\)"),
        (updates().with_columns(pl.col(*PLACES, "k") * pl.col("sector")), "--flip reply"),
        (updates().with_columns(before=pl.col("after")), "own spin before"),
        (pl.DataFrame({"gold": [*"abab"], "x": [*"abaa"], "y": [*"bbab"]}), "make no agent"),
    ],
)
def test_logs_that_show_no_one_whole_agent_are_not_saved(saved, tmp_path, frame, cause):
    with pytest.raises(InputError, match=cause):
        saved(frame)
    assert not (tmp_path / "agent.json").exists()


def test_a_queued_job_keeps_its_own_copy_of_the_recording(saved, tmp_path, capsys, idle_queue):
    agent = saved(curve())
    file = preset_file(tmp_path, agent, [12], [0.7], group={})
    assert command(capsys, "queue", "add", file).status == 0
    (copy,) = idle_queue.folder.glob("inputs/*.json")
    assert copy.read_text() == Path(agent["recording"]).read_text()


def test_only_a_recording_is_replaced(tmp_path, capsys):
    log, agent = tmp_path / "theirs.csv", tmp_path / "agent.json"
    curve().write_csv(log)
    for _ in range(2):
        assert f"Wrote {agent}" in command(capsys, "fit", log, "--save", agent).err
    assert "is no recording" in command(capsys, "fit", log, "--save", log).err
    assert log.read_text() == curve().write_csv()


@pytest.mark.slow
@pytest.mark.skipif(not DATA.exists(), reason="the group paper's data is not here")
@pytest.mark.parametrize(
    ("name", "model", "ours", "longer", "critical"),
    [
        ("gpt-4o", 0, {10: 2.28, 20: 3.2, 30: 4.28, 50: 4.61, 100: 23}, {100}, 112),
        ("llama-3-70b", 1, {20: 7.19, 50: 42.4}, {20, 50}, 55),
    ],
)
def test_the_guides_replay_of_the_published_curves(tmp_path, name, model, ours, longer, critical):
    agent = tmp_path / "agent.json"
    fit(DATA / name, samples=200, save=agent)
    grid = {"group.sizes": read_recording(agent).sizes, "run.replicas": 1}
    result = run("group-paper", set={"agent.recording": str(agent), **grid})
    replayed = {row["size"]: row for row in result.points.to_dicts()}
    theirs = {row["size"]: row for row in fit(DATA / "consensus-times")[model].points.to_dicts()}
    for size, time in ours.items():
        log_time = replayed[size]["log10_consensus_time_exact"]
        assert 10**log_time == pytest.approx(time, rel=0.005)
        their_time, their_err = theirs[size]["consensus_time"], theirs[size]["consensus_time_err"]
        their_log_err = their_err / their_time / np.log(10)
        sigma = np.hypot(replayed[size]["log10_consensus_time_exact_err"], their_log_err)
        excess = (log_time - np.log10(their_time)) / sigma
        assert 1.5 < excess < 4 if size in longer else abs(excess) < 2
    (found,) = result.critical_size
    assert round(found["by_time"]["value"]) == critical
    assert found["by_force"]["lower"] == 1000


@pytest.mark.parametrize("name", ["quick", "group-paper"])
async def test_the_app_plays_a_saved_log_under_its_name(saved, name):
    frame = (updates() if name == "quick" else curve(size=10)).drop("temperature")
    changes = {"agent.recording": saved(frame)["recording"], "run.temperatures": 0.2}
    async with app_on(name, changes, paused=True).run_test(size=(120, 36)) as pilot:
        await until_shown(pilot, "not in the log")
        await step(pilot, 1)
        assert "recording from the log theirs.csv" in screen_text(pilot.app)
