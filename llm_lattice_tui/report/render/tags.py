"""Writing short texts beside the points of a plot that plotext has drawn.

plotext does not tell in which cell a point falls. So each point is drawn as a character of its own,
which is then looked for and replaced.
"""

from collections.abc import Sequence
from typing import NamedTuple

from rich.text import Text

# Unicode's private use area, which no label of an axis has.
_FIRST_STAND_IN = 0xE000
_EMPTY = frozenset(" ⠀┄┆")
_LINES = _EMPTY | {chr(code) for code in range(0x2800, 0x2900)}


class Tag(NamedTuple):
    mark: str
    text: str
    colour: str


def stand_in(number: int) -> str:
    """Return the character to draw for the tag with this number."""
    return chr(_FIRST_STAND_IN + number)


def with_tags(lines: Sequence[Text], tags: Sequence[Tag]) -> list[Text]:
    """Return the lines with each tag's mark, and its text where that fits. Later tags go first."""
    written, found = list(lines), []

    def write(row: int, column: int, text: str, colour: str) -> None:
        line = written[row]
        written[row] = Text.assemble(line[:column], (text, colour), line[column + len(text) :])

    for number, tag in enumerate(tags):
        # A point that a later one has covered is not found, and gets no text.
        for row, line in enumerate(lines):
            if (column := line.plain.find(stand_in(number))) >= 0:
                write(row, column, tag.mark, tag.colour)
                found.append((row, column, tag))
    for row, column, tag in reversed(found):
        if place := _room_beside(written, row, column, len(tag.text)):
            write(*place, tag.text, tag.colour)
    return written


def _room_beside(
    lines: Sequence[Text], row: int, column: int, length: int
) -> tuple[int, int] | None:
    """Return where a text can start that touches this point, and no other point or text."""
    right, left, centred = column + 1, column - length, column - length // 2
    places = [(row, right), (row, left), (row - 1, centred), (row + 1, centred)]
    # A text covers a part of a curve only if there is no empty place.
    for coverable in (_EMPTY, _LINES):
        for line, start in places:
            if not (0 <= line < len(lines) and 0 < start <= len(lines[line]) - length):
                continue
            plain = lines[line].plain
            ends = {start - 1, start + length} - {len(plain), column if line == row else None}
            if {*plain[start : start + length]} <= coverable and all(
                plain[end] in _LINES for end in ends
            ):
                return line, start
    return None
