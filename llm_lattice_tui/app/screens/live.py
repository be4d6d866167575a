"""The Live screen, which hands a session the viewer's keys, and changes it for another."""

from dataclasses import replace
from functools import partial
from typing import Any

from textual import on, work
from textual.binding import Binding, BindingsMap
from textual.widgets import Static

from llm_lattice_tui.app.keys import hidden, key_pair
from llm_lattice_tui.app.opening import candidates, live_session, open_session
from llm_lattice_tui.app.screens.drawing import DrawingScreen
from llm_lattice_tui.app.session import Session
from llm_lattice_tui.app.shared import Shared, in_background
from llm_lattice_tui.app.view import VIEWS, CrowdPanes
from llm_lattice_tui.app.widgets.bars import Hints
from llm_lattice_tui.app.widgets.exchange import in_full
from llm_lattice_tui.app.widgets.lesson import LessonPane
from llm_lattice_tui.base.text import printable
from llm_lattice_tui.errors import LatticeError
from llm_lattice_tui.preset.loading import load_preset


def _dial(keys: str, control: str, label: str, display: str, titles: str) -> list[Binding]:
    pair = zip(key_pair(keys, control, label, display, titles), (-1, 1), strict=True)
    return [replace(key, action=f"turn({control!r}, {by})") for key, by in pair]


FIRST_KEYS = [
    Binding("space", "pause", "Pause", id="pause", tooltip="Pause or resume"),
    Binding("n", "step", "Step", id="step", tooltip="Step: one sweep, or one answer"),
    *_dial("left right", "temperature", "T", "←→", "Lower temperature / Higher temperature"),
    *_dial("down up", "speed", "Speed", "↑↓", "Lower speed / Higher speed"),
    *_dial("minus plus,equals_sign", "size", "Size", "+-", "Smaller size / Larger size"),
]
LATER_KEYS = [
    Binding("r", "reset", "Restart", id="reset", tooltip="Restart, and tally a crowd's winner"),
    hidden("w", "explain", "What is this? The screen in plain words"),
    Binding(
        "a", "queue", "Queue", show=False, id="queue", tooltip="Queue a study of what is shown"
    ),
    hidden("m", "model", "Ask a live model on your server, or go back"),
    hidden("c", "turn('coupling', -1)", "Less coupling: agents follow each other less"),
    hidden("C,shift+c", "turn('coupling', 1)", "More coupling: agents follow each other more"),
    hidden("b", "turn('bias', -1)", "Move the bias towards the second label"),
    hidden("B,shift+b", "turn('bias', 1)", "Move the bias towards the first label"),
    hidden("d", "details", "Details: more numbers and fewer words, or back"),
    hidden("y", "allow", "Go ahead with the calls that the screen names"),
    hidden("s", "save", "Save a preset, a results folder or a picture"),
    hidden("i", "inspect", "Read an agent's whole prompt and odds"),
    hidden("l", "open('tour')", "Take the tour"),
    # These go before the keys that scroll the lesson's text.
    hidden("full_stop,pagedown", "page(1)", "Next page", priority=True),
    hidden("comma,pageup", "page(-1)", "Previous page", priority=True),
]


def live_keys(panes: type[CrowdPanes]) -> list[Binding]:
    """Return the screen's keys, with those of one kind's panes among them."""
    own = [replace(key, action=f"panes({key.action!r})") for key in panes.KEYS]
    return [*FIRST_KEYS, *own, *LATER_KEYS]


class LiveScreen(DrawingScreen):
    TAB = "live"
    AUTO_FOCUS = ""
    HELP = """
### Live
When the crowd agrees, is that because agents follow each other, or because they share a bias?
The **temperature** T is how much chance goes into each answer. The top bar says where the answers
come from, and **m** puts a model on your server behind the same prompt. Each pane has its own help:
move there with tab, or click it. For numbers to publish, queue a study.
"""

    def __init__(self, session: Session[Any], shared: Shared) -> None:
        super().__init__(session, shared)
        # The session that m goes back to from a live model.
        self._set_aside: Session[Any] | None = None
        self._keys_of_all_screens = self._bindings
        self.set_class(shared.settings.details, "-details")

    def on_mount(self) -> None:
        self._start_frames()
        self._show(self._first_page(self.session))
        self.shared.polled.subscribe(self, lambda _: self._show_hints())
        self.after_first_frame(lambda: self.session.start())

    def on_unmount(self) -> None:
        self._close_sessions()

    def _close_sessions(self) -> None:
        self.session.close()
        if self._set_aside:
            self._set_aside.close()
            self._set_aside = None

    def _show_hints(self) -> None:
        keys = {"w": "What is this?", "l": "Tour"}
        if self._set_aside or self.session.offers("model"):
            keys["m"] = "Back" if self._set_aside else "Live model"
        if self.session.offers("coupling"):
            keys |= {"c/C": "Coupling", "b/B": "Bias"}
        if self.session.offers("details"):
            keys |= {"d": "Details"}
        keys |= {**self.panes.hints, "s": "Save", "a": "Queue"}
        if steering := self.has_class("-selected"):
            keys = {**self.panes.hints, "esc": "Done"}
        self.query_one(Hints).show(self.shared, keys, keys_first=steering)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "panes":
            return self.panes_are_open and self.session.offers(str(parameters[0]).split("(")[0])
        if action == "explain":
            return self.panes_are_open
        if action == "turn":
            action = str(parameters[0])
        if action == "model" and self._set_aside:
            return True
        if not self.session.offers(action):
            return False
        if action in ("temperature", "speed"):
            return not self.panes.takes_arrows
        if action == "allow":
            return bool(self.session.consent.question)
        if action == "page":
            return bool(self.query_one(LessonPane).pages)
        return super().check_action(action, parameters)

    def action_pause(self) -> None:
        with self._changing():
            self.session.toggle_pause()

    def action_step(self) -> None:
        with self._changing():
            self.session.step()

    def action_turn(self, control: str, direction: int) -> None:
        with self._changing():
            self.session.turn(control, direction)

    def action_allow(self) -> None:
        with self._changing():
            self.session.consent.give()

    def action_details(self) -> None:
        self.action_unzoom()
        self.shared.remember(details=not self.shared.settings.details)
        self.set_class(self.shared.settings.details, "-details")
        self._read = -1
        self.redraw()

    def action_model(self) -> None:
        if self._set_aside:
            earlier, self._set_aside = self._set_aside, None
            self._show(earlier)
            earlier.start()
        else:
            self._go_live(self.session)

    @work(exclusive=True, group="model")
    async def _go_live(self, session: Session[Any]) -> None:
        from llm_lattice_tui.app.screens.search import ChoiceScreen

        try:
            names = await in_background(partial(candidates, session, self.shared))
            model = names[0] if len(names) == 1 else None
            if not model and self.is_active and session is self.session:
                question = "Which of your server's models shall answer this prompt?"
                model = await self.app.push_screen_wait(ChoiceScreen("Go live", question, names))
            if model and session is self.session:
                self._show(live_session(session, self.shared, model), set_aside=True)
                self.session.start()
        except LatticeError as error:
            self.shared.warn(str(error))

    def action_reset(self) -> None:
        with self._changing():
            self.session.reset()

    async def action_panes(self, action: str) -> None:
        with self._changing():
            await self.panes.run_action(action)

    @on(CrowdPanes.Changed)
    def _panes_changed(self, event: CrowdPanes.Changed) -> None:
        self.set_class(self.panes.selected is not None, "-selected")
        self._show_hints()
        self._read = -1
        with self._changing():
            if event.change:
                event.change()

    def action_explain(self) -> None:
        from textual.widgets import Markdown  # its parser would delay the first frame

        from llm_lattice_tui.app.screens.dialogs import TextScreen

        words, terms = Static(self.panes.in_words()), Markdown(self.panes.TERMS, open_links=False)
        words.styles.margin = (0, 0, 1, 0)
        self.app.push_screen(TextScreen("What you see", words, terms))

    def action_inspect(self) -> None:
        from llm_lattice_tui.app.screens.dialogs import TextScreen

        with self.session.crowd() as crowd:
            asked = crowd.question_to(self.panes.selected)
        text = Static(in_full(asked, live=self.session.source.live))
        self.app.push_screen(TextScreen(printable(f"Agent {asked.agent}"), text))

    def action_save(self) -> None:
        from llm_lattice_tui.app.screens.save import SaveScreen

        self.app.push_screen(SaveScreen(self.session, self.app.export_screenshot(), self.shared))

    def action_queue(self) -> None:
        from llm_lattice_tui.app.screens.builder import Builder

        controls = self.session.controls
        fields = {
            f"{self.session.preset.kind}.sizes": str(controls.size),
            "run.temperatures": f"{controls.temperature:g}",
        }
        fields["set"] = " ".join(self.session.queued_settings())
        if controls.altered:
            self.shared.warn(
                "A study runs the original agents, without the coupling and bias that you set."
            )
        self.app.push_screen(Builder(self.shared, fields, self.session.asked))

    def action_open(self, name: str) -> None:
        with self._changing():
            self.open(open_session(load_preset(name), self.shared.hosts))

    def open(self, session: Session[Any]) -> None:
        """Show this session in the place of the present crowd, or begin its lesson."""
        self._show(self._first_page(session))
        self.session.start()

    def _first_page(self, session: Session[Any]) -> Session[Any]:
        lesson = self.query_one(LessonPane)
        lesson.begin(session.asked)
        self.set_class(bool(lesson.pages), "-lesson")
        if lesson.pages and session is not self.session:
            self.app.clear_notifications()  # they would cover its text
        try:
            return lesson.turn_to(0, session, self.shared.hosts) if lesson.pages else session
        except LatticeError as error:
            self.shared.warn(str(error))
            return session

    def action_page(self, by: int) -> None:
        lesson = self.query_one(LessonPane)
        if 0 <= lesson.number + by < len(lesson.pages):
            with self._changing():
                self._show(lesson.turn_to(lesson.number + by, self.session, self.shared.hosts))
            self.session.start()

    def _show(self, session: Session[Any], *, set_aside: bool = False) -> None:
        """Show this session. The present one is closed, or with `set_aside` only stands still."""
        if set_aside:
            self._set_aside = self.session
            self.session.hold(True)
        elif session is not self.session:
            self._close_sessions()
        # A class's BINDINGS would need the panes of all kinds before the first frame.
        keys = BindingsMap(live_keys(VIEWS[session.preset.kind].panes))
        self._bindings = BindingsMap.merge([self._keys_of_all_screens, keys])
        self._draw(session)

    def _draw_anew(self) -> None:
        super()._draw_anew()
        self._show_hints()
