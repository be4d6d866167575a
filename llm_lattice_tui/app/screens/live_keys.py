"""The keys of the Live screen, with those of every kind's panes among them."""

from dataclasses import replace

from textual.binding import Binding, BindingType

from llm_lattice_tui.app.keys import hidden, key_pair
from llm_lattice_tui.app.view import VIEWS

LIVE_KEYS: list[BindingType] = [
    Binding("space", "pause", "Pause", id="pause", tooltip="Pause or resume"),
    Binding("n", "step", "Step", id="step", tooltip="Step: one sweep, or one live update"),
    *key_pair("left right", "temperature", "T", "←→", "Lower temperature / Higher temperature"),
    *key_pair("down up", "speed", "Speed", "↑↓", "Lower speed / Higher speed"),
    *key_pair("minus plus,equals_sign", "size", "Size", "+-", "Smaller size / Larger size"),
    *(
        replace(binding, action=f"panes({name!r}, {binding.action!r})")
        for name, view in VIEWS.items()
        for binding in view.panes.KEYS
    ),
    Binding(
        "r", "reset", "Restart", id="reset", tooltip="Restart, and add the winner to the tally"
    ),
    Binding("p", "presets", "Preset", id="presets", tooltip="Choose a preset"),
    Binding("a", "queue", "Queue", show=False, id="queue", tooltip="Queue what is shown"),
    hidden("m", "model", "Ask a live model on your server, or go back"),
    hidden("c", "coupling(-1)", "Less coupling: agents follow each other less"),
    hidden("C,shift+c", "coupling(1)", "More coupling: agents follow each other more"),
    hidden("b", "bias(-1)", "Move the bias towards the second label"),
    hidden("B,shift+b", "bias(1)", "Move the bias towards the first label"),
    hidden("d", "details", "Details: more numbers and fewer words, or back"),
    hidden("y", "allow", "Go ahead with the calls that the screen names"),
    hidden("s", "save", "Save a preset, a results folder or a picture"),
    hidden("i", "inspect", "Read an agent's whole prompt and odds"),
    hidden("l", "open('tour')", "Take the tour"),
    # These go before the keys that scroll the lesson's text.
    hidden("full_stop,pagedown", "page(1)", "Next page", priority=True),
    hidden("comma,pageup", "page(-1)", "Previous page", priority=True),
]
