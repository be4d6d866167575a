"""The Live screen's sliders, and the words on what the crowd is doing."""

from collections.abc import Callable, Sequence
from typing import Any

from textual.content import Content
from textual.geometry import Size

from llm_lattice_tui.app.session import Session
from llm_lattice_tui.app.widgets.sliders import GAP, Slider, Sliders, Track, in_a_row, spare_cells
from llm_lattice_tui.crowd.shown import Moment

CONTROLS = ("temperature", "coupling", "bias", "size", "speed")
# The cells of a track: at least, enough to share a row with all others, and at most.
SHORTEST, AMPLE, LONGEST = 7, 16, 41
FIRST_ROW = 3
# The columns that are kept for the words, as far as the shortest tracks allow.
WORDS = 48
# Where only one setting can be changed, there is little to say.
FEW_WORDS = 20
ALERT = "bold $warning"


def _bias_in_words(bias: float | None) -> str:
    if bias is None:
        return "own"
    return f"{bias:+g}" if bias else "no bias"


def slider_of(session: Session[Any], control: str) -> Slider:
    """Return the slider of a control that the session offers."""
    controls, values, own = session.controls, session.values(control), session.own_bias
    wordings: dict[str, Callable[[Any], str]] = {
        "temperature": "{:g}".format,
        "coupling": "×{:g}".format,
        "bias": lambda bias: _bias_in_words(None if bias == own else bias),
        "size": "{:,}".format,
        "speed": session.speed_in_words,
    }
    in_words, value = wordings[control], getattr(controls, control)
    texts, text, altered = [*map(in_words, values)], in_words(value), False
    if control == "coupling":
        altered = value != 1
    elif control == "bias":
        text, altered = _bias_in_words(value), value is not None
        value = value if altered else own
    style, follows = ALERT if altered else "bold", session.turns_freely(control)
    return Slider(control, control.title(), values, value, texts, text, style, follows)


def sliders_of(session: Session[Any]) -> list[Slider]:
    """Return a slider for each control that does something. The temperature is always named."""
    sliders = [slider_of(session, control) for control in CONTROLS if session.offers(control)]
    if not session.tempered:
        sliders.insert(0, Slider("temperature", "This rule has", (), None, (), "no temperature"))
    elif not session.offers("temperature"):
        text = f"{session.controls.temperature:g}"
        if (log := session.source.log) and not log.temperatures:
            text = "not in the log"
        sliders.insert(0, Slider("temperature", "Temperature", (), None, (), text))
    return sliders


def _joined(words: Sequence[str], styles: Sequence[str]) -> Content:
    pairs = zip(words, styles, strict=True)
    return Content(" · ").join(Content.styled(text, style) for text, style in pairs if text)


def _in_words(
    session: Session[Any], snapshot: Moment, doing: str, *, details: bool
) -> list[Content]:
    """Return what the crowd does and what was done to it: in full, and then ever shorter."""
    controls, flip = session.controls, session.preset.run.flip
    ways = [f"field {controls.outside_field:+g}"] if controls.outside_field else []
    if count := snapshot.pins:
        ways.append(f"{count:,} stubborn")
    # Each part's style, and its words in full, in short and at the least.
    if controls.paused:
        parts = [(ALERT, "paused", "paused", "paused")]
    else:
        news = "" if doing == "running" else doing
        parts = [("", doing, news, news)]
    if controls.altered:
        parts.append((ALERT, "altered", "", ""))  # the top bar says it too
    if ways:
        parts.append((ALERT, f"steered: {', '.join(ways)}", f"steered: {ways[0]}", "steered"))
    elif snapshot.steered:
        parts.append((ALERT, "steered", "steered", "steered"))
    if controls.sector < 0:
        parts.append(("$warning", f"sector −1 ({flip})", "sector −1", "sector −1"))
    elif flip != "none" and details and not (ways or snapshot.steered):
        parts.append(("", "sector +1", "sector +1", ""))
    parts.append(("", session.cost, session.cost, session.cost))
    styles, *wordings = zip(*parts, strict=True)
    return [_joined(words, styles) for words in wordings]


class ControlsBar(Sliders):
    """The sliders, and whether the crowd runs, is steered or altered, and in which sector."""

    # The words in full, and then ever shorter.
    _notes: Sequence[Content] = (Content(),)

    def show(self, session: Session[Any], snapshot: Moment, doing: str) -> None:
        """`doing` is what the crowd does unless it is paused."""
        details = self.screen.has_class("-details")
        sliders, notes = sliders_of(session), _in_words(session, snapshot, doing, details=details)
        if (sliders, notes) != (self.sliders, self._notes):
            if [each.slides for each in sliders] != [each.slides for each in self.sliders]:
                self.refresh_bindings()  # a model that must be sampled keeps to its temperatures
            self.sliders, self._notes = sliders, notes
            self.refresh(layout=self._rows(self.size.width) != self.size.height)

    def _rows(self, width: int) -> int:
        """Return 1 if ample tracks and the words fit side by side, and else 2."""
        words = WORDS if sum(each.slides for each in self.sliders) > 1 else FEW_WORDS
        return 1 if spare_cells(self.sliders, width - words) >= AMPLE else 2

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        return self._rows(width)

    def tracks(self, width: int) -> list[Track]:
        split = 0 if self._rows(width) == 1 else max(1, min(FIRST_ROW, len(self.sliders) - 1))
        first, last = self.sliders[:split], self.sliders[split:]
        above = max(SHORTEST, min(LONGEST, spare_cells(first, width + GAP)))
        below = max(SHORTEST if first else AMPLE, min(LONGEST, spare_cells(last, width - WORDS)))
        if any(each.slides for each in first):
            below = min(below, above)
        return in_a_row(first, 0, above) + in_a_row(last, 1 if first else 0, below)

    def note(self, room: int) -> Content:
        return next((each for each in self._notes if each.cell_length <= room), self._notes[-1])
