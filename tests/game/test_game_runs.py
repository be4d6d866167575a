"""Games of models and recordings: their calls, their folders, their reports and bad input."""

import json

import polars as pl
import pytest
import tomli_w
from fake_game import design, history_in, install
from fake_network import graph_file
from helpers import assert_same_rows, codes, command, hurried, wait_for

from llm_lattice_tui import load, probe, run, simulate
from llm_lattice_tui.agents.logged import LogOrigin
from llm_lattice_tui.agents.recording import Recording
from llm_lattice_tui.base.progress import Pace, Progress
from llm_lattice_tui.errors import InputError, LatticeError
from llm_lattice_tui.kinds.game.policy import LoggedPolicy
from llm_lattice_tui.report.methods import describe_members
from llm_lattice_tui.study.folder import Folder

TOY, LLAMA = {"model": "toy"}, {"recording": "llama-3.1-70b-game"}
HOT = {"temperatures": [1.0]}


@pytest.fixture
def toy(server):
    install(server)
    return server


def saved(folder, preset):
    (path := folder / "game.toml").write_text(tomli_w.dumps(preset))
    return path


def calls_of(server):
    return [json.dumps([each["messages"], each.get("options")]) for each in server.requests]


@pytest.mark.slow
def test_each_memory_is_paid_for_once_and_only_if_it_is_met(toy, tmp_path, capsys, monkeypatch):
    preset = design(TOY, memory=4, log_updates=True, replicas=4, **HOT)
    # As in a larger game, there are no repeats, whose meetings the log would lack.
    monkeypatch.setattr("llm_lattice_tui.kinds.game.policy.MOST_REPEATED_MEMORIES", 100)
    (cost,) = command(capsys, "run", saved(tmp_path, preset), "--dry-run", "--json").json["studies"]
    assert not toy.requests
    study = run(preset)
    assert study.mode == "logprobs"
    assert len(set(calls_of(toy))) == len(toy.requests) == study.calls
    assert cost["calls"] / 2 < study.calls < 2 * cost["calls"] < cost["calls_max"]
    met = set()
    for meetings in study.updates.partition_by("replica"):
        memories = dict.fromkeys(range(8), ())
        for a, b, own, other in meetings.select(
            "agent", "partner", "choice", "partner_choice"
        ).rows():
            met |= {memories[a], memories[b]}
            memories[a], memories[b] = (
                (*memories[a], (own, other))[-4:],
                (*memories[b], (other, own))[-4:],
            )
    asked = {tuple(history_in(each["messages"][-1]["content"])) for each in toy.requests}
    assert met == asked
    assert study.policy.height == len(met) < 341


@pytest.mark.slow
def test_the_rows_do_not_depend_on_the_cache_and_the_folder_replays_them(
    toy, tmp_path, monkeypatch
):
    preset = design(TOY, [4, 8], game={"tipping": True}, sweeps=30, **HOT)
    run(design(TOY, [3], **HOT))
    warm = run(preset)
    monkeypatch.setenv("LLM_LATTICE_HOME", str(tmp_path / "other"))
    stopped = run(preset, max_calls=warm.policy.height + 80)
    assert (stopped.status, stopped.calls) == ("interrupted", warm.policy.height + 80)
    cold = run(preset)
    assert_same_rows(warm.path, cold.path)
    toy.requests = []
    (cold.path / "policy.parquet").unlink()
    assert run(preset).policy.equals(warm.policy)
    replayed = run(preset | {"agent": {"recording": str(cold.path / "recording.json")}})
    assert replayed.runs.equals(warm.runs)
    assert replayed.tipping.equals(warm.tipping)
    assert not toy.requests


@pytest.mark.slow
def test_a_killed_study_goes_on_to_the_same_rows(toy, tmp_path, monkeypatch):
    preset = saved(tmp_path, design(TOY | {"mode": "logprobs"}, [2, 12], 2, **HOT))
    whole = run(preset, out=tmp_path / "whole")
    monkeypatch.setenv("LLM_LATTICE_HOME", str(tmp_path / "other"))
    toy.requests, toy.delay, out = [], 0.1, tmp_path / "killed"
    with hurried("run", preset, "--out", out) as process:
        wait_for(lambda: len(list(out.glob("runs/*.parquet"))) > 1)
        process.kill()
    toy.delay = 0
    assert 0 < load(out).runs.height < 40
    assert_same_rows(run(preset, out=out).path, whole.path)


@pytest.mark.parametrize(
    "agent", [{"mode": "sampled", "samples": 20}, {"api": "openai"}, {"mode": "live"}]
)
def test_every_way_to_ask_a_model_finds_its_odds(toy, agent):
    study = run(design(TOY | agent, [4], 1, replicas=4, **HOT))
    (point,) = study.points.to_dicts()
    assert abs(point["alone"]["Q"] - 0.5) <= 4 * point["alone_err"]["Q"] + 1e-6
    assert point["consensus_fraction"] == 1
    if study.mode == "live":
        assert study.counts["n"].sum() == 2 * study.updates.height
        assert study.updates["reply"].equals(study.updates["choice"])
        said = study.counts.filter(memory="bb").group_by("said").agg(pl.sum("n"))
        assert said.sort("n")["said"][-1] == "M"
    else:
        assert study.policy.filter(memory="ba")["p"][0][1] == pytest.approx(0.8, abs=0.2)


def test_the_methods_of_a_replay_give_no_digest_that_the_server_did_not(toy):
    preset = design(TOY | {"api": "openai", "mode": "logprobs"}, [4], 1, replicas=2, **HOT)
    replay = run(preset | {"agent": {"recording": str(run(preset).path / "recording.json")}})
    assert "(no digest of the weights" in describe_members(Folder(replay.path))


def test_a_live_member_plays_beside_a_rule_and_the_stubborn(toy):
    members = [
        {"name": "talker", "model": "toy", "mode": "live", "count": 1},
        {"name": "copier", "rule": "voter"},
    ]
    study = run(design(members, [6], 1, game={"stubborn": 1 / 3}, replicas=3, sweeps=100, **HOT))
    assert study.runs["winner"].to_list() == ["M"] * 3
    turns = pl.concat(
        [
            study.updates.select(who="agent", word="choice", said="reply"),
            study.updates.select(who="partner", word="partner_choice", said="partner_reply"),
        ]
    )
    assert turns.drop_nulls()["who"].n_unique() == 1
    assert turns.group_by("who").agg(always=(pl.col("word") == "M").all())["always"].sum() >= 2
    assert "most crowds come to agree on it" in study.conclusion["text"]


def test_a_memory_too_long_for_the_context_is_refused_at_the_first_call(toy):
    toy.context = 600
    with pytest.raises(LatticeError, match=r"context, or lower game\.memory from 200"):
        run(design(TOY | {"api": "openai"}, memory=200, sweeps=4))
    assert len(toy.requests) <= 2


def log_recording(folder, tallies, temperature=None):
    log = LogOrigin(name="mine.csv", temperatures=[temperature] if temperature else [])
    member = {"name": "agent", "model": "mine", "mode": "sampled", "system": ""}
    member["memories"] = {"temperature": temperature, "tallies": tallies}
    keys = {"kind": "game", "memory": 2, "prompt": {"labels": ["up", "down"]}, "members": [member]}
    recording = Recording.model_validate(keys | {"provenance": {"log": log.model_dump()}})
    (path := folder / "log.json").write_text(recording.to_json())
    return {"agent": {"recording": str(path)}, "game": {"sizes": [6], "tipping": False}}


def test_a_log_falls_back_on_the_latest_meetings_and_says_how_often(tmp_path, capsys):
    tallies = {"": [500, 500], "aa": [900, 0], "bb": [0, 900], "ab": [0, 900], "ba": [450, 450]}
    preset = log_recording(tmp_path, tallies | {"aa aa": [900, 0], "bb bb": [0, 900]})
    study = run(preset | {"run": {"log_updates": True, "replicas": 5, "temperatures": [0.7]}})
    for (replica,), meetings in study.updates.partition_by("replica", as_dict=True).items():
        memories, lacking = dict.fromkeys(range(6), ()), 0
        for a, b, own, other in meetings.select(
            "agent", "partner", "choice", "partner_choice"
        ).rows():
            for agent, words in ((a, (own, other)), (b, (other, own))):
                memory = memories[agent]
                lacking += len(memory) == 2 and len({*memory[0], *memory[1]}) > 1
                assert not memory or memory[-1][1] == "up" or words[0] == "down"
                memories[agent] = (*memory, words)[-2:]
        assert study.runs["fallback"][replica] == pytest.approx(lacking / 2 / meetings.height)
    shown = " ".join(command(capsys, "report", study.path, "--details").out.split())
    assert "A memory that the log lacks falls back" in shown
    assert "T = " not in shown
    assert (
        run(preset | {"agent": {"recording": str(study.path / "recording.json")}}).status == "done"
    )
    with pytest.raises(InputError, match="states no temperature"):
        run(preset | {"run": {"temperatures": [0.5, 1.0]}})


def test_memories_that_a_log_cannot_tell_apart_share_a_row_and_play_alike(tmp_path, monkeypatch):
    preset, essence, kept = design(LLAMA, memory=5, replicas=4), LoggedPolicy.essence, {}

    def noted(policy, memory):
        return kept.setdefault(memory, essence(policy, memory))

    monkeypatch.setattr(LoggedPolicy, "essence", noted)
    merged = run(preset, out=tmp_path / "merged")
    assert len({*kept.values()}) < len(kept)
    monkeypatch.delattr(LoggedPolicy, "essence")
    assert_same_rows(run(preset, out=tmp_path / "whole").path, merged.path)


def test_no_time_left_is_given_while_the_first_meetings_wait_for_calls(toy, monkeypatch):
    advance, left = Progress.advance, []

    def noted(progress, amount=1):
        advance(progress, amount)
        if progress.phase == "Running":
            left.append(progress.seconds_left())

    monkeypatch.setattr(Pace, "of", lambda *_: 1.0)
    monkeypatch.setattr(Progress, "advance", noted)
    run(design(TOY, memory=1, replicas=2, **HOT))
    assert {*left} == {None}


def test_results_that_rest_mostly_on_memories_which_a_log_lacks_are_withheld(tmp_path):
    study = run(log_recording(tmp_path, {"": [1, 999]}, 0.5) | {"run": {"replicas": 2}})
    assert study.points.is_empty()
    assert "unfounded" in codes(study)
    assert "withheld" in study.conclusion["text"]


@pytest.mark.parametrize(
    ("agent", "changes", "message"),
    [
        (LLAMA, {"game.memory": 3}, "game.memory is 3, but the recording .* was made with 5"),
        (LLAMA, {"prompt.labels": ["a", "b"]}, "prompt.labels is .* was made with"),
        (LLAMA, {"run.temperatures": [1.0]}, "T = 0.5 only"),
        (LLAMA, {"prompt.template": "{history}?"}, "shown no prompt"),
        ({"recording": "smollm2-1.7b"}, {}, "not recorded for a game"),
        (TOY, {"prompt.labels": ["Q", "q"]}, "prompt.labels must be different words"),
        (TOY, {"prompt.labels": ["Q", "Ｑ"]}, "prompt.labels: two of them look alike"),
        (TOY, {"prompt.labels": [f"w{n}" for n in range(27)]}, "prompt.labels takes at most 26"),
        (TOY, {"prompt.template": "Say {neighbours}"}, r"prompt.template lacks \{history\}"),
        (TOY, {"game.memory": 0}, "game.memory must be greater than or equal to 1"),
        (TOY, {"game.shape": "regular", "game.degree": 30}, "lower game.degree"),
        (TOY, {"game.stubborn": 0.001}, "which is 0 of 24 agents"),
        (TOY, {"run.sweeps": 3}, "run.sweeps must be a number from 4"),
        (TOY, {"run.start": "split"}, "run.start must be"),
        ({"rule": "curie-weiss", "beta": 1.0}, {}, r"needs a \[group\]"),
    ],
)
def test_bad_input_is_refused_with_its_place(agent, changes, message, home):
    with pytest.raises(InputError, match=message):
        run({"agent": agent, "game": {}}, set=changes)
    assert not home.exists()


def test_what_a_game_cannot_do_is_refused(toy, tmp_path, capsys):
    preset = saved(tmp_path, design(TOY))
    with pytest.raises(InputError, match="a game cannot be probed"):
        probe(preset=preset)
    refused = command(capsys, "tune", "toy", "--preset", preset)
    assert (refused.status, "game" in refused.err) == (2, True)
    with pytest.raises(InputError, match="needs a measured policy"):
        simulate(design(TOY | {"mode": "live"}))
    (signed := tmp_path / "signed.csv").write_text("source,target,weight\na,b,1\nb,c,-1\n")
    with pytest.raises(InputError, match=r"set game\.weights"):
        run(design(TOY, None, game={"file": str(signed)}))
    assert not toy.requests


@pytest.mark.slow
def test_a_graph_file_is_copied_and_only_neighbours_meet(tmp_path):
    edges = [(0, 1), (1, 2), (2, 3)]
    game = {"file": str(graph_file(tmp_path, edges))}
    study = run(design({"rule": "voter"}, None, 1, game=game, log_updates=True))
    assert {tuple(sorted(each)) for each in study.updates.select("agent", "partner").rows()} == {
        *edges
    }
    assert run(study.path, out=tmp_path / "again").runs.equals(study.runs)


def test_a_large_complete_graph_needs_no_edges_and_26_words_play():
    labels = [f"w{n}" for n in range(26)]
    crowd = simulate(design({"rule": "voter"}, [200_000], 1, {"labels": labels}))
    assert crowd.step(1)[0] < 0.01
    assert {*crowd.state} == {-1, *range(26)}
    crowd.state = [25] * 200_000
    assert crowd.step(1)[0] > 0.9


def test_a_scan_has_its_answer_figures_and_page(tmp_path, capsys):
    preset = design(
        {"rule": "majority"}, [10, 20], 3, game={"tipping": True}, sweeps=40, temperatures=[0.1]
    )
    vary = ["--vary", "game.stubborn=[0,0.4]", "--set", "run.start=first"]
    ran = command(capsys, "run", saved(tmp_path, preset), *vary, "--out", tmp_path / "scan")
    assert "The crowd switches from" in " ".join(ran.out.split())
    page = tmp_path / "page.html"
    assert command(capsys, "report", tmp_path / "scan" / "stubborn=0.4", "--html", page).status == 0
    assert "arXiv:2410.08948" in page.read_text()
    assert "Who picks the word" in page.read_text()
