"""A game in the app: from a log, a function and a stand-in model, and the screens around it."""

import math
import re
import threading
from string import ascii_uppercase

import numpy as np
import pytest
from helpers import wait_for
from pilots import FIRST_SIZES, app_on, drag, press, screen_text, until, until_shown

from llm_lattice_tui import run, simulate
from llm_lattice_tui.app.opening import open_session, save_results
from llm_lattice_tui.app.view import VIEWS
from llm_lattice_tui.base.progress import Progress
from llm_lattice_tui.errors import InputError
from llm_lattice_tui.jobs.browse import preset_at
from llm_lattice_tui.preset.loading import load_preset
from llm_lattice_tui.study.folder import Folder
from llm_lattice_tui.study.pictures import picture_of

LLAMA = {"recording": "llama-3.1-70b-game"}
TOY = {"model": "toy", "mode": "logprobs"}


def design(agent=LLAMA, labels=("Q", "M"), run=None, **game):
    return {
        "agent": agent,
        "prompt": {"labels": list(labels)},
        "game": {"sizes": [12], "tipping": False} | game,
        "run": {"replicas": 4, "sweeps": 60} | (run or {}),
        "view": {"speed": 5000},
    }


def install(server):
    """The model triples a word's odds each time that it stands in the prompt."""

    def tokens(prompt):
        weights = {word: 3.0 ** len(re.findall(rf"\b{word}\b", prompt)) for word in "QM"}
        total = sum(weights.values())
        return sorted(((k, math.log(w / total)) for k, w in weights.items()), key=lambda t: -t[1])

    def reply(prompt, options):
        words, logs = zip(*tokens(prompt), strict=True)
        drawn = np.random.default_rng(options["seed"]).choice(words, p=np.exp(logs))
        return str(drawn) if options["temperature"] else words[0]

    server.tokens, server.reply = tokens, reply


@pytest.fixture
def started():
    sessions = []

    def start(preset):
        sessions.append(open_session(load_preset(preset), []))
        sessions[-1].start()
        return sessions[-1]

    yield start
    for session in sessions:
        session.close()


def end_of(session):
    wait_for(lambda: session.status().doing == "finished")
    snapshot = session.snapshot()
    word = None if snapshot.winner is None else session.source.labels[snapshot.winner]
    return word, snapshot.updates // len(snapshot.held)


async def step(pilot, sweeps):
    session = pilot.app.screen.session
    await until(pilot, lambda: session._crowd.ready)
    goal = session.snapshot().updates + sweeps * len(session.snapshot().held)
    for _ in range(sweeps):
        session.step()
    await until(pilot, lambda: session.snapshot().updates == goal)
    pilot.app.screen.redraw()
    await pilot.pause()
    return session.snapshot()


@pytest.mark.slow(after=2)
@pytest.mark.parametrize("game", [{}, {"shape": "ring", "sizes": [30]}, {"stubborn": 0.1}], ids=str)
def test_the_runs_on_screen_are_those_of_a_study(started, game):
    session, study = started(design(**game)), run(design(**game))
    for replica, *end in study.runs.sort("replica").select("replica", "winner", "sweeps").rows():
        assert [*end_of(session)] == end
        series = study.series.filter(replica=replica).sort("sweep")
        _, *shares, matches = session.snapshot().trace
        assert matches == pytest.approx(series["matches"].to_list())
        assert np.transpose(shares) == pytest.approx(np.array(series["shares"].to_list()))
        session.reset()
    winners = study.runs["winner"].to_list()
    wins = session.snapshot().wins
    assert [wins[0], wins[1], wins[None]] == [*map(winners.count, ["Q", "M", None])]


async def test_a_log_is_named_and_no_prompt_is_made_up_for_it():
    app = app_on("game-demo", paused=True)
    async with app.run_test() as pilot:
        await step(pilot, 2)
        # The log has 450 and 510 first words.
        for text in ("Q\xa047\xa0±\xa02%", "llama-3.1-70b.csv", "Ashery", "Llama 3.1 70B · rec"):
            assert text in screen_text(app)
        assert not app.screen.session.offers("temperature")
        for keys, text in (("e", "The log does not give it."), ("i", "does not give its prompt")):
            await press(pilot, keys)
            await until_shown(pilot, text)
            assert not re.search("Player|Asked", screen_text(app))
        await press(pilot, "escape", "a")
        await until_shown(pilot, "(The log does not give")
    with pytest.raises(InputError, match="has no play at that temperature"):
        open_session(load_preset("game-demo", {"view.temperature": 1}), [])


@pytest.mark.slow
async def test_stubborn_agents_turn_a_crowd_that_had_agreed():
    app = app_on(design(run={"start": "second"}))
    async with app.run_test() as pilot:
        session = app.screen.session
        await until_shown(pilot, 'They settle on "M" after')
        await press(pilot, "space", *"x" * 7, "X")
        await until_shown(pilot, "6 stubborn agents at Q.")
        assert screen_text(app).count("×") == 6 + 1
        await press(pilot, "space")
        await until_shown(pilot, 'They agree on "Q".')
        await press(pilot, "space", *"x" * 6)
        assert "One agent at least must stay free" in app.told
        with session.crowd() as live:
            assert sum(map(live.crowd.is_stubborn, range(12))) == session.snapshot().pins == 11
        await press(pilot, "backspace", "e", "enter")
        with session.crowd() as live:
            assert not any(map(live.crowd.is_stubborn, range(12)))
            assert live.crowd.memory(app.screen.panes.selected) == ((1, 1),) * 5
        await press(pilot, "r")
        assert not session.snapshot().wins


async def test_26_words_from_a_function_on_a_graph(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "even.py").write_text(
        "def agent(view):\n    return {word: 1 / 26 for word in view.options}\n"
    )
    labels = [f"[b]{letter}{{x}}" for letter in ascii_uppercase]
    preset = design({"function": "even.py:agent"}, labels, shape="ring", sizes=[20], memory=1)
    app = app_on(preset | {"prompt": {"labels": labels, "template": "{history} {options}"}})
    async with app.run_test(size=(160, 48)) as pilot:
        await until_shown(pilot, "This preset runs Python code")
        app.screen.session.change(paused=False, speed=0.001)
        app.screen.session.change(paused=True)
        await until(
            pilot,
            lambda: app.screen.session.status().trouble or app.screen.session.mirrors is not None,
        )
        app.screen.session.consent.give()
        snapshot = await step(pilot, 1)
        pane = app.screen.query_one("PlayersPane")
        for agent, value in enumerate(snapshot.held):
            ((row, column),) = np.argwhere(pane.canvas.agents == agent)
            assert pane.draw()[row].text[column] == ("·" + ascii_uppercase.lower())[value]
        place = pane.content_region.x + int(column), pane.content_region.y + int(row)
        await drag(pilot, place, place, 1)
        await until_shown(pilot, "Agent 19")
        assert "[b]A{x}, [b]B{x}" in screen_text(app)


def test_each_memory_is_asked_for_once_and_the_screen_waits_for_no_call(server, started):
    install(server)
    session = started(design(TOY, memory=2))
    for _ in range(3):
        end_of(session)
        session.reset()
    end_of(session)
    prompts = [request["messages"][-1]["content"] for request in server.requests]
    assert len(prompts) == len(set(prompts)) > 10
    with session.crowd() as live:
        # At T = 0.5 each mention of a word multiplies its odds by 9.
        assert live.chances(0, ((0, 0),)).words[0] == pytest.approx(81 / 82)

    asked, release, reply = threading.Event(), threading.Event(), server.reply

    def slow(prompt, options):
        if "'round': 3" in prompt and session.snapshot().updates:
            asked.set()
            release.wait(60)
        return reply(prompt, options)

    server.reply = slow
    session = started(design(TOY, memory=3))
    assert asked.wait(60)
    with session.crowd() as live:
        assert all(live.question_to(agent).is_sent for agent in range(12))
        live.turn_stubborn(1)
    session.reset()
    assert not release.is_set()
    release.set()
    assert end_of(session)[1] >= 4


def test_many_calls_wait_for_a_yes(server, started):
    install(server)
    session = started(design({"model": "toy", "mode": "sampled"}))
    assert "more memories" in wait_for(lambda: session.consent.question)
    assert len(server.requests) == len(session.source.prompts[0].check_views)
    session.consent.give()
    wait_for(lambda: session.snapshot().updates)


def test_a_live_game_is_saved_and_replayed_as_the_very_run(server, started, tmp_path):
    install(server)
    session = started(design({"model": "toy", "mode": "live"}, sizes=[4], memory=2))
    end = end_of(session)
    sent = [request["messages"][-1]["content"] for request in server.requests]
    assert session.snapshot().exchange.prompt in sent
    save_results(session, tmp_path / "saved", Progress())
    assert Folder(tmp_path / "saved").read("runs").select("winner", "sweeps").rows() == [end]
    replay = open_session(preset_at(tmp_path / "saved", 4, 0.5), [])
    replay.start()
    assert end_of(replay) == end
    replay.close()
    assert len(server.requests) == len(sent)


@pytest.mark.slow
async def test_the_other_screens_take_games(server, tmp_path, monkeypatch):
    install(server)
    monkeypatch.chdir(tmp_path)
    study = run(design(), out=tmp_path / "study")
    (curve,) = VIEWS["game"].progress_plot(Folder(study.path)).curves
    assert curve.y.tolist() == [study.runs["winner"].to_list().count("Q") / 4]
    app = app_on("game-demo", paused=True)
    async with app.run_test() as pilot:
        await press(pilot, "4")
        await until_shown(pilot, "◉ llama-3.1-70b-game")
        await press(pilot, "slash", *"claude", "enter")
        await until_shown(pilot, "Claude 3.5 Sonnet at the naming game")
        await press(pilot, "o")
        await until_shown(pilot, "Claude 3.5 Sonnet, replayed")
        await press(pilot, "p", *"study", "enter")
        await until_shown(pilot, "settle on one word")
        await press(pilot, "o")
        await until_shown(pilot, "12 agents · sweep")
        await press(pilot, "m")
        await until_shown(pilot, "toy · live model")
        await until(pilot, lambda: app.screen.session.snapshot().updates)


@pytest.mark.slow(after=1)
@pytest.mark.parametrize("logged", [False, True])
def test_the_picture_of_a_game_on_a_lattice_is_its_last_state(logged):
    keys = {"replicas": 1, "sweeps": 5, "log_updates": logged}
    study = run(preset := design(run=keys, shape="square", sizes=[8]))
    simulation = simulate(preset)
    simulation.step(5)
    sweep, words = picture_of(Folder(study.path), 8, 0.5)
    assert (sweep, words.tolist()) == (5, simulation.state.tolist())
    assert {0, 1} <= {*words.ravel()}


@pytest.mark.slow(after=1)
@pytest.mark.parametrize("size", FIRST_SIZES)
def test_snapshot(snap_compare, size):
    async def play(pilot):
        await step(pilot, 3)
        await press(pilot, "x")
        await step(pilot, 3)

    assert snap_compare(app_on("game-demo", paused=True), terminal_size=size, run_before=play)


@pytest.mark.parametrize(
    ("template", "shuffled"), [("{history} Pick of {options}.", ["order"]), ("{history} Pick.", [])]
)
def test_only_a_prompt_that_lists_the_words_is_said_to_shuffle_them(server, template, shuffled):
    session = open_session(load_preset(design(TOY), {"prompt.template": template}), [])
    with session.crowd() as live:
        assert live.question_to(0).shuffled == shuffled
