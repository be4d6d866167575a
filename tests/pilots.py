"""Driving the app in tests."""

import asyncio
import time
from unittest import mock

import pytest
from textual import events
from textual._compositor import Compositor
from textual.css.model import RuleSet
from textual.keys import _character_to_key
from textual.widgets import Input, TextArea

from llm_lattice_tui.app.frame import LatticeApp
from llm_lattice_tui.app.opening import open_session
from llm_lattice_tui.app.settings import update_settings
from llm_lattice_tui.app.widgets.bars import KeyBar
from llm_lattice_tui.preset.loading import load_preset

SIZES = [pytest.param((80, 24), id="80x24"), pytest.param((120, 36), id="120x36")]
FIRST_SIZES = [SIZES[0], pytest.param((160, 48), id="160x48")]
CHARACTERS = {"space": " "}
KEY_NAMES = {".": "full_stop", "+": "plus", "-": "minus", "←": "left", "→": "right"}

# The same hash as Textual's own, which is written in Python and takes 4% of an app's time.
RuleSet.__hash__ = object.__hash__
# A cursor that blinks would make a screen depend on the time.
Input.cursor_blink._default = TextArea.cursor_blink._default = False


class RecordingApp(LatticeApp):
    """Keeps its notices, which on a slow machine could fade before a test looks."""

    told = ""

    def notify(self, message, **options):
        self.told += f"{message}\n"
        super().notify(message, **options)


def app_on(name, overrides=None, *, paused=False, details=False, **options):
    session = open_session(load_preset(name, overrides), [])
    if paused:
        session.toggle_pause()
    if details:
        update_settings({"details": True})
    return RecordingApp(session, **options)


def burst(app, *keys):
    """Send keys that arrive together, as over SSH. A pilot would wait after each."""
    for key in keys:
        name = _character_to_key(key) if len(key) == 1 else key
        app.post_message(events.Key(name, key if len(key) == 1 else CHARACTERS.get(key)))


async def settled(pilot, seconds=120):
    """Wait until every key that was sent has had its effect."""
    await pilot.pause(0)
    await until(pilot, lambda: not (pilot.app._held or pilot.app._handling_key), seconds)
    await pilot.pause()


def one_frame_for_a_burst(app):
    """Draw nothing while more keys wait. A frame of a dialog costs far more than a key does."""
    draw = Compositor.render_update

    def unless_keys_wait(*args, **options):
        return None if app._held else draw(*args, **options)

    return mock.patch.object(Compositor, "render_update", unless_keys_wait)


async def send(pilot, *keys, together=True):
    """Press keys in one burst or one by one, and wait for the effect of the last."""
    for some in [keys] if together else [[key] for key in keys]:
        with one_frame_for_a_burst(pilot.app):
            burst(pilot.app, *some)
            await settled(pilot)


async def press(pilot, *keys):
    """Press keys, by name or as a page prints them, without a pilot's wait for an idle CPU."""
    for key in keys:
        burst(pilot.app, KEY_NAMES.get(key, key))
        await pilot.pause(0)
        while pilot.app._handling_key:
            await asyncio.sleep(0.001)
    await pilot.pause(0)


async def drag(pilot, start, end, button):
    kinds = [(events.MouseDown, start), (events.MouseMove, end), (events.MouseUp, end)]
    for kind, (x, y) in kinds:
        pilot.app.post_message(kind(None, x, y, 0, 0, button, False, False, False, x, y))
    await pilot.pause()


def screen_text(app):
    return "\n".join(strip.text for strip in app.screen._compositor.render_strips())


async def until(pilot, condition, seconds=60):
    start = time.monotonic()
    while not condition():
        waited = time.monotonic() - start
        assert waited < seconds, screen_text(pilot.app)
        # Each look sends every widget a message, which slows the work that it waits for.
        await pilot.pause(min(0.02 + waited / 5, 0.2))


async def until_shown(pilot, text, seconds=60):
    await until(pilot, lambda: text in screen_text(pilot.app), seconds)


async def drawn(pilot):
    """Wait until the footer has its keys, and a further frame changes nothing.

    A pilot's own pause waits for an idle CPU, and so ends early on a busy machine.
    """
    app, last = pilot.app, None
    bars = app.screen_stack[0].query(KeyBar)
    await until(pilot, lambda: all(bar._shown == bar._keys() for bar in bars))
    while last != (last := screen_text(app)):
        await pilot.pause(0)
        await app.screen.wait_for_refresh()


async def step(pilot, sweeps):
    """Make exactly so many sweeps, and let the screen catch up."""
    screen = pilot.app.screen
    snapshot = screen.session.snapshot()
    goal = snapshot.updates + sweeps * snapshot.held.size
    for _ in range(sweeps):
        screen.session.step()
    await until(pilot, lambda: screen.session.snapshot().updates == goal)
    screen.redraw()
    await pilot.pause()
