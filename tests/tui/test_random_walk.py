"""Whatever is pressed, clicked or resized, the app raises nothing."""

import os
import random

from helpers import study
from pilots import app_on, burst
from textual import events

from llm_lattice_tui.tui.keys import actions

STEPS = 2000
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
    "space",
    "C",
    "B",
]
TERMINALS = [(80, 24), (120, 36), (100, 30), (81, 25), (60, 15), (3, 2), (160, 45)]


async def test_a_random_walk(server, idle_queue, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    study({"rule": "ising"}, [4, 6], [2, 3], sweeps=100)
    study({"rule": "curie-weiss", "beta": 2}, [4, 6], group={})
    server.models["other:latest"] = "b" * 64
    rng, visited = random.Random(int(os.environ.get("WALK_SEED", 1))), set()
    app = app_on("demo", {"view.size": 8, "view.speed": 1})
    app.animation_level = "none"
    monkeypatch.setattr(app, "exit", lambda *_, **__: None)
    async with app.run_test() as pilot:
        for _ in range(STEPS):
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
                    a.binding.key
                    for a in app.screen.active_bindings.values()
                    if a.binding.id in own
                ]
                key = rng.choice(bound if bound and kind < 0.75 else OTHER_KEYS)
                burst(app, key)
            # Over SSH, events often arrive in bursts.
            if rng.random() < 0.5:
                await pilot.pause(0)
                assert app.is_running
        await pilot.pause(0.2)
        assert app.is_running
    assert visited >= {
        "LiveScreen",
        "SweepsScreen",
        "ResultsScreen",
        "ModelsScreen",
        "SweepForm",
        "SaveScreen",
        "PromptScreen",
        "PresetScreen",
        "TextScreen",
        "Palette",
        "ChoiceScreen",
    }
