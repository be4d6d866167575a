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

# A line and a column.
Cell = tuple[int, int]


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
        siblings = [(y, x) for y, x, each in found if each.colour == tag.colour and each is not tag]
        if place := _room_beside(written, (row, column), len(tag.text), siblings):
            write(*place, tag.text, tag.colour)
    return written


def _room_beside(
    lines: Sequence[Text], point: Cell, length: int, siblings: Sequence[Cell]
) -> Cell | None:
    """Return where a text can start that touches this point, and no other point or text.

    The siblings are the other points of its colour, to which it must not seem to belong.
    """
    row, column = point

    def fits(line: int, start: int, coverable: frozenset[str]) -> bool:
        end = start + length
        if not (0 <= line < len(lines) and start > 0 and end <= len(lines[line])):
            return False
        if any(y == line and start - 2 <= x < end + 2 for y, x in siblings):
            return False
        if line != row and any(abs(y - line) == 1 and start <= x < end for y, x in siblings):
            return False
        plain = lines[line].plain + " "
        sides = {plain[x] for x in (start - 1, end) if (line, x) != point}
        return {*plain[start:end]} <= coverable and sides <= _LINES

    places = [(row, column + 1), (row, column - length)]
    for start in (column - length // 2, column, column - length + 1):
        places += [(row - 1, start), (row + 1, start)]
    # A text covers a part of a curve only if there is no empty place.
    found = (place for coverable in (_EMPTY, _LINES) for place in places if fits(*place, coverable))
    return next(found, None)
