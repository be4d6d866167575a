"""Sliders that take the mouse. One widget draws them all, so a new value costs no layout."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from textual import events
from textual.content import Content
from textual.geometry import Offset
from textual.message import Message
from textual.widget import Widget

GAP = 2
LEFT_BUTTON = 1


@dataclass(frozen=True)
class Slider:
    """One setting. With fewer than two values it has no track, and takes no mouse."""

    # The name by which messages and keys know the setting.
    control: str
    name: str
    # In rising order.
    values: Sequence[float]
    # The value in force, or None while it is not known where that lies among the values.
    value: float | None
    # Each of the values in words, and the value in force.
    texts: Sequence[str]
    text: str
    style: str = "bold"
    # Whether a drag sets each value that it passes, or only the one at which it ends.
    follows: bool = False

    @property
    def slides(self) -> bool:
        return len(self.values) > 1

    @property
    def columns_without_track(self) -> int:
        """The room for the name, the longest value and the gap after it."""
        longest = max(map(len, [self.text, *self.texts]))
        return len(self.name) + 1 + self.slides + longest + GAP


class Track(NamedTuple):
    """A slider in its place. `start` is the column of its name."""

    slider: Slider
    row: int
    start: int
    cells: int

    @property
    def first_cell(self) -> int:
        return self.start + len(self.slider.name) + 1

    @property
    def end(self) -> int:
        return self.start + self.slider.columns_without_track + self.cells

    def cell_of(self, value: float) -> int:
        last = len(self.slider.values) - 1
        return round(min(last, bisect_left(self.slider.values, value)) / last * (self.cells - 1))

    def value_at(self, column: int) -> float:
        """Return the value under a column, or beyond the track the one at its end."""
        share = min(1, max(0, (column - self.first_cell) / (self.cells - 1)))
        return self.slider.values[round(share * (len(self.slider.values) - 1))]

    def drawn(self, wanted: float | None) -> Content:
        """Return the slider, with a hollow knob at the value that a drag would set."""
        slider = self.slider
        name, text = (f"{slider.name} ", "bold"), (slider.text, slider.style)
        if not slider.slides:
            return Content.assemble(name, text)
        cells = [("─", "$frame")] * self.cells
        if slider.value is not None:
            knob = self.cell_of(slider.value)
            cells[: knob + 1] = [(glyph, "$primary") for glyph in "━" * knob + "●"]
        if wanted is not None:
            cells[self.cell_of(wanted)] = ("○", "bold $warning")
        return Content.assemble(name, *cells, " ", text).simplify()


def in_a_row(sliders: Sequence[Slider], row: int, cells: int) -> list[Track]:
    """Return the sliders side by side, each with a track of so many cells."""
    tracks: list[Track] = []
    for slider in sliders:
        start = tracks[-1].end if tracks else 0
        tracks.append(Track(slider, row, start, cells if slider.slides else 0))
    return tracks


def spare_cells(sliders: Sequence[Slider], width: int) -> int:
    """Return how long the tracks can be, if these sliders share so many columns."""
    spare = width - sum(slider.columns_without_track for slider in sliders)
    return spare // max(1, sum(slider.slides for slider in sliders))


@dataclass
class Drag:
    control: str
    # The column of the knob when the button went down, and its value. A short track has several
    # values in a cell, so going back there must restore that very one.
    knob: tuple[int, float] | None
    wanted: float | None = None


class Sliders(Widget):
    """Rows of sliders, with a note after the last. A subclass lays them out and writes the note."""

    ALLOW_SELECT = False

    @dataclass
    class Chosen(Message):
        """A click or a drag asks for this value."""

        setting: str
        value: float

    @dataclass
    class Turned(Message):
        """The wheel asks for the next value up or down."""

        setting: str
        direction: int

    sliders: Sequence[Slider] = ()
    _drag: Drag | None = None

    def tracks(self, width: int) -> list[Track]:
        raise NotImplementedError

    def note(self, room: int) -> Content:
        raise NotImplementedError

    def track_of(self, control: str) -> Track | None:
        tracks = (each for each in self.tracks(self.size.width) if each.slider.slides)
        return next((each for each in tracks if each.slider.control == control), None)

    def render(self) -> Content:
        rows, promise = [Content()] * max(1, self.size.height), None
        for track in self.tracks(self.size.width):
            slider, wanted = track.slider, self._pending(track.slider)
            if wanted is not None:
                text = slider.texts[slider.values.index(wanted)]
                promise = Content.styled(f"Let go for {slider.name} {text}", "bold $warning")
            if track.row < len(rows):
                rows[track.row] = rows[track.row].truncate(track.start, pad=True)
                rows[track.row] += track.drawn(wanted)
        if rows[-1]:
            rows[-1] += " " * GAP
        rows[-1] += promise or self.note(self.size.width - rows[-1].cell_length)
        return Content("\n").join(rows)

    def _pending(self, slider: Slider) -> float | None:
        """Return the value that this slider takes when the button goes up, if that is a change."""
        drag = self._drag
        if not drag or drag.control != slider.control or slider.follows:
            return None
        return drag.wanted if drag.wanted != slider.value and drag.wanted in slider.values else None

    def _pointer(self, event: events.MouseEvent) -> Offset:
        return event.screen_offset - self.content_region.offset

    def _track_under(self, event: events.MouseEvent) -> Track | None:
        column, row = self._pointer(event)
        for track in self.tracks(self.size.width):
            if track.slider.slides and track.row == row and track.start <= column < track.end:
                return track
        return None

    def on_mouse_down(self, event: events.MouseDown) -> None:
        self._end_drag()
        if event.button != LEFT_BUTTON or not (track := self._track_under(event)):
            return
        # The space at either end counts too, since the last cell is easily missed.
        if -1 <= self._pointer(event).x - track.first_cell <= track.cells:
            value = track.slider.value
            knob = None if value is None else (track.first_cell + track.cell_of(value), value)
            self._drag = Drag(track.slider.control, knob)
            self.capture_mouse()
            self._drag_to(event)

    def on_mouse_move(self, event: events.MouseMove) -> None:
        if event.button:
            self._drag_to(event)
        else:
            self._end_drag()  # the button went up where the terminal could not see it

    def on_mouse_up(self, event: events.MouseUp) -> None:
        self._drag_to(event)
        if self._drag and (track := self.track_of(self._drag.control)):
            if (value := self._pending(track.slider)) is not None:
                self.post_message(self.Chosen(self._drag.control, value))
        self._end_drag()

    def _drag_to(self, event: events.MouseEvent) -> None:
        if not ((drag := self._drag) and (track := self.track_of(drag.control))):
            return
        column = self._pointer(event).x
        wanted = drag.knob[1] if drag.knob and column == drag.knob[0] else track.value_at(column)
        if wanted != drag.wanted:
            drag.wanted = wanted
            if track.slider.follows:
                self.post_message(self.Chosen(drag.control, wanted))
            self.refresh()

    def _end_drag(self) -> None:
        if self._drag:
            self._drag = None
            self.release_mouse()
            self.refresh()

    def on_mouse_scroll_up(self, event: events.MouseScrollUp) -> None:
        self._turn(event, 1)

    def on_mouse_scroll_down(self, event: events.MouseScrollDown) -> None:
        self._turn(event, -1)

    def _turn(self, event: events.MouseEvent, direction: int) -> None:
        if track := self._track_under(event):
            event.stop()
            self.post_message(self.Turned(track.slider.control, direction))
