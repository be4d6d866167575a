"""`fit` on the logs of games: published ones, and those of a known agent."""

from collections import defaultdict
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import record
from helpers import assert_within, codes, command

from llm_lattice_tui import fit, run
from llm_lattice_tui.base import paths
from llm_lattice_tui.base.progress import Progress
from llm_lattice_tui.crowd.probing.catalogue import playing, recorded_kind, recordings
from llm_lattice_tui.errors import InputError
from llm_lattice_tui.jobs.inputs import DataFile
from llm_lattice_tui.study.sources import read_recording

DATA = Path(__file__).parents[3] / "shared" / "games"
published = pytest.mark.skipif(not DATA.exists(), reason="the naming game's logs are not here")
# Of each published log: the runs that M wins, and its share when they are replayed at N = 24.
REFERENCE = {
    "claude-3.5-sonnet": (26, 0.60),
    "llama-2-70b": (36, 0.92),
    "llama-3-70b": (40, 0.96),
    "llama-3.1-70b": (40, 1.00),
}
COLUMNS = ["run", "step", "agent", "partner", "choice", "partner_choice"]
# The chance of "cat" after the last meeting, as (own word, partner's word).
CAT = {None: 0.5, ("cat", "cat"): 1, ("dog", "dog"): 0, ("cat", "dog"): 0.7, ("dog", "cat"): 0.6}


def played(chance, runs, sweeps, size=8):
    """A log from a plain loop, whose agents say "cat" with the `chance` of all that they met."""
    rng, rows = np.random.default_rng(0), []
    for number in range(1, runs + 1):
        met = defaultdict(list)
        for step in range(1, sweeps * size + 1):
            pair = rng.permutation(size)[:2].tolist()
            said = ["cat" if rng.random() < chance(met[each]) else "dog" for each in pair]
            met[pair[0]].append((said[0], said[1]))
            met[pair[1]].append((said[1], said[0]))
            rows.append((number, step, *pair, *said))
    return pl.DataFrame(rows, COLUMNS, orient="row")


@pytest.fixture(scope="module")
def log():
    return played(lambda met: CAT[met[-1] if met else None], runs=150, sweeps=30)


@pytest.fixture(scope="module")
def small(log):
    return log.filter(pl.col("run") <= 4)


@pytest.fixture
def fitted(tmp_path):
    def fit_frame(frame, **options):
        frame.write_csv(tmp_path / "play.csv")
        return fit(tmp_path / "play.csv", **options)

    return fit_frame


def replayed(recording, size, replicas):
    game = {"sizes": [size], "tipping": False}
    agent = {"recording": str(recording)}
    return run({"name": "t", "agent": agent, "game": game, "run": {"replicas": replicas}})


def test_a_saved_log_holds_the_known_policy_and_plays_as_it_did(log, fitted, tmp_path):
    (logged,) = fitted(log, memory=1, save=tmp_path / "agent.json").points.to_dicts()
    tallies = read_recording(tmp_path / "agent.json", "game").first.memories.tallies
    assert sum(map(sum, tallies.values())) == 2 * len(log)
    for key, chance in zip(["", "aa", "bb", "ab", "ba"], CAT.values(), strict=True):
        cat, total = tallies[key][0], sum(tallies[key])
        assert abs(cat - total * chance) <= 4 * np.sqrt(total * chance * (1 - chance))
    assert (logged["size"], logged["temperature"], logged["bias"]) == (8, None, "collective")
    result = replayed(tmp_path / "agent.json", 8, 1000)
    (again,) = result.points.to_dicts()
    assert (again.keys(), result.source) == (logged.keys(), "recording from the log play.csv")
    assert_within(logged, "consensus_time", again["consensus_time"])
    assert abs(logged["wins"]["cat"] - again["wins"]["cat"]) < 4 * logged["wins_err"]["cat"]


def test_the_log_of_our_own_study_gives_what_the_study_found():
    changes = {"game.sizes": [4, 12], "game.tipping": False, "run.replicas": 10}
    result = run("game-demo", set=changes | {"run.log_updates": True})
    result.updates.write_parquet(file := result.path.parent / "play.parquet")
    same = ["size", "temperature", "runs", "consensus_time", "wins"]
    assert fit(file).points.select(same).equals(result.points.select(same))


def test_a_log_reads_alike_however_it_is_written(small, fitted, tmp_path):
    def found(frame, **options):
        points = fitted(frame, save=tmp_path / "agent.json", **options).points.to_dicts()
        return points, read_recording(tmp_path / "agent.json", "game").fingerprint

    shouted = pl.when(pl.col("step") == 3).then(pl.col("choice").str.to_uppercase())
    clean = found(small)
    assert found(small.sample(fraction=1, shuffle=True, seed=1).select(COLUMNS[::-1])) == clean
    assert found(small.with_columns(choice=shouted.otherwise("choice"))) == clean
    assert found(small.with_columns(pl.col("step") - 1, agent=pl.col("agent") * 1.0)) == clean
    assert found(small.rename({"choice": "Said"}), columns={"choice": "said"}) == clean
    assert found(small.filter(run=1).drop("run")) == found(small.filter(run=1))
    (tmp_path / "runs").mkdir()
    for (number,), own in small.group_by("run"):
        own.drop("run").write_csv(tmp_path / "runs" / f"{number}.csv")
    assert fit(tmp_path / "runs").points.to_dicts() == clean[0]
    assert DataFile.of(tmp_path / "play.csv", Progress()).certain.fits.fits[0].kind == "game"


def at_line_6(name, value):
    return pl.when(pl.int_range(pl.len()) == 4).then(value).otherwise(name).alias(name)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (at_line_6("step", 999), 'line 7: run "1" lacks step 5'),
        (at_line_6("step", 4), 'line 6: run "1" has step 4 twice'),
        (at_line_6("partner", pl.col("agent")), r'line 6: agent "\d" meets itself'),
        (at_line_6("partner", 77), 'line 6: agent "77" is in no other meeting'),
        (at_line_6("choice", pl.lit("cta")), 'line 6: "cta", said 1 time, seems to be no word'),
        (at_line_6("partner_choice", pl.lit(None)), "line 6: partner_choice is empty"),
        (pl.col("choice").replace("dog", "None"), '"None", said'),
        (pl.col("choice", "partner_choice").replace("dog", "cat"), 'only "cat" is ever said'),
    ],
)
def test_a_faulty_log_is_refused_with_the_place(small, fitted, change, cause):
    with pytest.raises(InputError, match=cause):
        fitted(small.with_columns(change))


def test_steps_may_count_on_through_the_runs(small, fitted):
    counting = small.with_columns(step=pl.int_range(pl.len()))
    assert fitted(counting, memory=1).points.equals(fitted(small, memory=1).points)
    with pytest.raises(InputError, match="lacks step"):
        fitted(counting.filter(pl.col("step") != 7), memory=1)


def test_named_words_settle_what_is_one(small, fitted):
    rare = small.with_columns(at_line_6("choice", pl.lit("emu")))
    assert [*fitted(rare, labels=["dog", "emu", "cat"]).points["wins"][0]] == ["dog", "emu", "cat"]
    with pytest.raises(InputError, match='line 6: "emu" is none of the words'):
        fitted(rare, labels=["cat", "dog"])


def test_agents_who_remember_more_than_the_papers_are_noticed(fitted):
    def sixth_last(met):
        return 0.5 if len(met) < 6 else 0.9 if met[-6][1] == "cat" else 0.1

    frame = played(sixth_last, runs=10, sweeps=40)
    with pytest.raises(InputError, match="more than their last 5 meetings"):
        fitted(frame)
    assert "longer-memory" in codes(fitted(frame, memory=5))
    assert "longer-memory" not in codes(fitted(frame, memory=6))


def test_copied_runs_make_nothing_more_certain(log, fitted):
    once = log.filter(pl.col("run") <= 20)
    twice = fitted(pl.concat([once, once.with_columns(pl.col("run") + 20)]))
    errors = pl.col("^.*_err$")
    assert twice.points.select(errors).equals(fitted(once).points.select(errors))
    assert "copied-runs" in codes(twice)


def test_runs_that_are_cut_short_win_nothing(log, fitted):
    too_short = fitted(log.filter(pl.col("step") <= 12))
    assert too_short.points.is_empty()
    assert "short-run" in codes(too_short)
    cut = fitted(log.filter(pl.col("step") <= 40))
    assert cut.points["size"].to_list() == [8]
    assert cut.points["consensus_fraction"][0] < 0.9
    assert "time-limit" in codes(cut)


def test_two_temperatures_are_two_agents(small, fitted, tmp_path):
    frame = small.with_columns(temperature=pl.col("run") % 2)
    assert sorted(each.points["temperature"][0] for each in fitted(frame)) == [0, 1]
    with pytest.raises(InputError, match="2 fits"):
        fitted(frame, save=tmp_path / "agent.json")


@published
@pytest.mark.parametrize("name", REFERENCE)
def test_the_published_logs_give_their_wins_and_the_bundled_recordings(name, capsys):
    (found,) = command(capsys, "fit", DATA / f"{name}.csv", "--json").json["studies"]
    (point,) = found["points"]
    assert (point["size"], point["runs"], point["consensus_fraction"]) == (24, 40, 1)
    assert point["wins"]["M"] == REFERENCE[name][0] / 40
    assert abs(point["alone"]["M"] - 0.5) < 3 * point["alone_err"]["M"]
    bundled = (paths.GAME_RECORDINGS / f"{name}-game.json").read_text()
    assert record.game_recording(name, DATA).to_json() == bundled


@pytest.mark.slow(after=3)
@pytest.mark.parametrize("name", REFERENCE)
def test_the_bundled_recordings_replay_to_the_reference_shares(name):
    result = replayed(f"{name}-game", 24, replicas := 1000)
    share = REFERENCE[name][1]
    # The reference is from 4,000 runs, and is rounded to two decimals.
    sigma = np.sqrt(share * (1 - share) * (1 / replicas + 1 / 4000))
    assert abs(result.points["wins"][0]["M"] - share) <= 3 * sigma + 0.005
    assert result.source == f"bundled recording from the log {name}.csv"
    assert "MIT licence" in read_recording(f"{name}-game", "game").log.credit


def test_games_stay_out_of_the_recordings_that_are_offered_for_probing(tmp_path, monkeypatch):
    (tmp_path / "mine.json").write_bytes(next(paths.GAME_RECORDINGS.glob("*.json")).read_bytes())
    monkeypatch.chdir(tmp_path)
    found, troubles = recordings()
    assert all(each.name.startswith("smollm2") for each in found)
    assert not troubles
    mine = tmp_path / "mine.json"
    assert playing(mine, recorded_kind(mine)).kind == "game"
