"""The keys that work now. The help and the command palette are both made from them.

A binding is listed if it has an id, under its tooltip or else its description.
"""

from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from textual.binding import Binding
from textual.screen import Screen


class Action(NamedTuple):
    id: str
    key: str
    title: str
    run: Callable[[], Awaitable[object]]


def hidden(keys: str, action: str, title: str, *, priority: bool = False) -> Binding:
    """Return a binding that the help and the palette list, but the footer does not."""
    return Binding(keys, action, title, show=False, id=action, priority=priority)


def key_pair(keys: str, name: str, label: str, display: str, titles: str) -> list[Binding]:
    """Return two keys that turn one setting down and up, shown as one in the footer.

    The keys go before a focused pane's own, such as the arrows of one that scrolls.
    """
    (down, up), (less, more) = keys.split(), titles.split(" / ")
    turn = partial(Binding, description=label, priority=True)
    return [
        turn(down, f"{name}(-1)", show=False, id=f"{name}-down", tooltip=less),
        turn(up, f"{name}(1)", key_display=display, id=f"{name}-up", tooltip=more),
    ]


def actions(screen: Screen[Any]) -> list[Action]:
    """Return the focused pane's actions, then the screen's, then the app's."""
    app, found = screen.app, dict[str, Action]()
    active = screen.active_bindings.values()
    # The keys that every screen has come after its own.
    for node, binding, enabled, _ in sorted(
        active, key=lambda a: (a.node is app, a.binding.system)
    ):
        if binding.id and enabled and binding.id not in found:
            key = app.get_key_display(replace(binding, key_display=None)).replace("^", "ctrl+")
            run = partial(app.run_action, binding.action, node)
            found[binding.id] = Action(binding.id, key, binding.tooltip or binding.description, run)
    return list(found.values())
