"""Whatever is pressed, clicked or resized, the app raises nothing."""

import os
import random

import pytest
from fake_committee import questions_file
from helpers import study
from pilots import app_on, burst, send, until, until_shown
from textual import events

from llm_lattice_tui.app.keys import actions

STEPS, KIND_STEPS, DIALOG_STEPS = 1200, 200, 60
# The keys that lead to each dialog. A long walk can miss one, so each has a short walk too.
DIALOGS = {
    "Builder": ["a"],
    "DataFileScreen": ["p", *"votes", "enter"],
    "SaveScreen": ["s"],
    "Picker": ["p"],
    "TextScreen": ["i"],
    "Palette": ["ctrl+p"],
    "ChoiceScreen": ["m"],
    "PromptScreen": ["4", "e"],
    "AddressScreen": ["4", "h"],
    "PullScreen": ["4", "u"],
    "TuneScreen": ["4", "g"],
}
OTHER_KEYS = [
    *"1234",
    *"1234",
    "escape",
    "escape",
    "enter",
    "tab",
    "shift+tab",
    "home",
    "end",
    "up",
    "down",
    "a",
    "7",
    "/",
    "backspace",
    "space",
    "C",
    "B",
]
TERMINALS = [(80, 24), (120, 36), (100, 30), (81, 25), (60, 15), (3, 2), (160, 45)]


@pytest.fixture
def app(request, server, idle_queue, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "votes.csv").write_text("question,gold,ann,bob\n1,A,A,\n2,B,,\n3,A,B,A\n4,B,B,\n")
    (tmp_path / "ties.csv").write_text("source,target\na,b\nb,c\n")
    questions_file(tmp_path, 3)
    server.models["other:latest"] = "b" * 64
    app = app_on(*getattr(request, "param", ("demo", {"view.size": 8, "view.speed": 1})))
    app.animation_level = "none"
    monkeypatch.setattr(app, "exit", lambda *_, **__: None)
    return app


async def wander(pilot, steps, name, avoided=()):
    """Press, click and resize at random, and return the screens that were visited."""
    app, visited = pilot.app, set()
    rng = random.Random(f"{name} {os.environ.get('WALK_SEED', 1)}")
    for _ in range(steps):
        visited.add(type(app.screen).__name__)
        if (kind := rng.random()) < 0.02:
            await pilot.resize_terminal(*rng.choice(TERMINALS))
        elif kind < 0.12:
            x, y, button = (
                rng.randrange(app.size.width),
                rng.randrange(app.size.height),
                rng.choice([1, 1, 3]),
            )
            for event, by in (
                (events.MouseDown, 0),
                (events.MouseMove, rng.choice([0, 3])),
                (events.MouseUp, 0),
            ):
                app.post_message(
                    event(None, x + by, y, 0, 0, button, False, False, False, x + by, y)
                )
        else:
            own = {action.id for action in actions(app.screen)}
            bound = [
                a.binding.key for a in app.screen.active_bindings.values() if a.binding.id in own
            ]
            key = rng.choice(bound if bound and kind < 0.75 else OTHER_KEYS)
            if key not in avoided:
                burst(app, key)
        # Over SSH, events often arrive in bursts.
        if rng.random() < 0.5:
            await pilot.pause(0)
            assert app.is_running
    # The test's exit, unlike the user's, would not wait for the keys that are still queued.
    await pilot.pause()
    # On a busy machine the queue is long, and only one that stands still is a fault.
    while queued := len(app._held):
        await until(pilot, lambda queued=queued: len(app._held) < queued)
    await until(pilot, lambda: not app._handling_key)
    await pilot.pause(0.2)
    assert app.is_running
    return visited


@pytest.mark.slow
async def test_a_random_walk(app):
    study({"rule": "ising"}, [4, 6], [2, 3], sweeps=100)
    study({"rule": "curie-weiss", "beta": 2}, [4, 6], group={})
    async with app.run_test() as pilot:
        visited = await wander(pilot, STEPS, "screens")
    assert visited >= {"LiveScreen", "SweepsScreen", "ResultsScreen", "ModelsScreen"}


@pytest.mark.slow
@pytest.mark.parametrize(
    "app",
    [("committee-demo", {}), ("mixed-crowd", {"view.size": 20, "view.speed": 1})],
    ids=["committee", "network"],
    indirect=True,
)
async def test_a_walk_on_each_other_kind(app):
    async with app.run_test() as pilot:
        await until_shown(pilot, "Asked")
        # Without the keys that leave this view or are slow, which the other walks cover.
        avoided = [*"234aslpt", "ctrl+p", "question_mark"]
        await pilot.press("question_mark")
        await until_shown(pilot, "Help")
        await pilot.press("escape")
        await wander(pilot, KIND_STEPS, "kind", avoided)


@pytest.mark.slow
@pytest.mark.parametrize("dialog", DIALOGS)
async def test_a_walk_from_each_dialog(app, dialog):
    async with app.run_test() as pilot:
        await until_shown(pilot, "Reply:")
        for key in DIALOGS[dialog]:
            await send(pilot, key)
            if key == "4":
                await until_shown(pilot, "Press enter to probe")
        await until(pilot, lambda: type(app.screen).__name__ == dialog)
        await wander(pilot, DIALOG_STEPS, dialog)
