"""A key of the Live screen means the same in every kind of study."""

from collections import defaultdict

import pytest
from pilots import app_on, press, screen_text, send, until, until_shown

from llm_lattice_tui.app.screens.live import live_keys
from llm_lattice_tui.app.view import VIEWS
from llm_lattice_tui.base.registry import KINDS


def test_a_key_has_one_meaning_and_a_meaning_one_key():
    meanings, keys = defaultdict(set), defaultdict(set)
    for kind in KINDS:
        for binding in live_keys(VIEWS[kind].panes):
            title = binding.tooltip or binding.description
            keys[title].add(binding.key)
            for key in binding.key.split(","):
                meanings[key].add((binding.action, title))
    assert {len(each) for each in [*meanings.values(), *keys.values()]} == {1}


@pytest.mark.slow(after=1)
@pytest.mark.parametrize(
    ("preset", "setting", "term"),
    [
        ("curie-weiss", "Each block is an agent with a fixed rule.", "the majority force"),
        ("ising", "Each cell is an agent with a fixed rule.", "the agreement wavers"),
        ("stubborn-hubs", "Each mark is", "at least halfway"),
        ("game-demo", "Pairs meet", "as many meetings"),
        ("committee-demo", "5 copies of one AI model answer alone.", "asks a single agent"),
    ],
)
async def test_w_explains_every_kind(preset, setting, term):
    app = app_on(preset, paused=True)
    async with app.run_test() as pilot:
        live = app.screen
        await until(pilot, lambda: live.panes_are_open)
        await send(pilot, "w")
        await until_shown(pilot, term)
        assert setting in app.screen.query("Static").first().content.plain
        await send(pilot, "w")
        assert app.screen is live


@pytest.mark.slow
@pytest.mark.parametrize(
    ("preset", "size", "each"),
    [("ising", 16, 3), ("curie-weiss", 10, 1), ("stubborn-hubs", 100, 1), ("game-demo", 24, 1)],
)
async def test_x_and_backspace_steer_every_crowd(preset, size, each):
    app = app_on(preset, {"view.size": size}, paused=True)
    async with app.run_test() as pilot:
        session = app.screen.session
        await until(pilot, lambda: session._crowd.ready)
        before = session.snapshot().pins
        await press(pilot, "x", "x", "x", "X")
        now = session.snapshot()
        assert now.pins == before + 2 * each
        assert len(set(now.held[now.pinned])) == 1
        await press(pilot, "c", "backspace")
        assert (session.snapshot().pins, session.controls.coupling) == (0, 1)


@pytest.mark.slow
async def test_x_takes_the_next_hub_where_a_study_would():
    app = app_on("stubborn-hubs", paused=True)
    async with app.run_test() as pilot:
        live = app.screen.session._crowd
        await until(pilot, lambda: live.ready)
        await press(pilot, "x")
        audience, pinned = live.crowd.graph.audience, live.crowd.pinned
        assert pinned.sum() == 4
        assert audience[pinned].min() >= audience[~pinned].max()


@pytest.mark.slow
async def test_a_refusal_is_shown_to_its_end_and_no_idle_key_is_left(server):
    server.reply = lambda _, options: f"To answer this question, {options['seed']} needs " * 3
    server.tokens = lambda _: [("To", 0.0)]
    app = app_on({"agent": {"model": "toy"}, "game": {"sizes": [8], "memory": 1}})
    async with app.run_test() as pilot:
        session = app.screen.session
        await until_shown(pilot, "will not answer")
        assert session.status().trouble in " ".join(screen_text(app).split())
        assert not session.offers("temperature")
        await until(pilot, lambda: "←→ T" not in screen_text(app))
