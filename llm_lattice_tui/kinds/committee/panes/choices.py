"""The colour and the glyph of each choice, which are the same all over the screen."""

from textual.content import Content

from llm_lattice_tui.app.widgets.pane import LABEL_COLOURS
from llm_lattice_tui.kinds.committee.questions import LETTERS, Item

RIGHT, WRONG, NO_ANSWER = "✓", "✗", "?"
# One for each letter. Colours come round again after six, and glyphs never do.
GLYPHS = "●▲■◆▼★○△□◇▽☆♠♣♥♦◀▶◁▷≈#%&@§"


def colour_of(choice: int) -> str:
    return f"$curve-{LABEL_COLOURS[choice % len(LABEL_COLOURS)]}"


# A choice is a ground for its letter, which sets it apart from the score's names and curves.
STYLES = [f"$background on {colour_of(choice)}" for choice in range(len(LETTERS))]


def glyph(choice: int) -> str:
    """Return the choice's glyph. Where free answers use up the letters, it tells them apart."""
    return GLYPHS[sum(divmod(choice, len(LETTERS))) % len(GLYPHS)]


def _letter(choice: int) -> str:
    return LETTERS[choice % len(LETTERS)]


def chip(choice: int | None, *, with_glyph: bool = True) -> Content:
    """Return a choice's glyph and letter on its colour."""
    if choice is None:
        return Content(NO_ANSWER)
    text = (glyph(choice) if with_glyph else "") + _letter(choice)
    return Content.styled(text, f"bold {STYLES[choice % len(LABEL_COLOURS)]}")


def swatch(choice: int) -> Content:
    """Return a choice that is only spoken of, and which no agent need hold."""
    return Content.styled(glyph(choice) + _letter(choice), colour_of(choice))


def marked(choice: int | None, item: Item) -> Content:
    """Return a choice's chip, and whether it is right if the file says so."""
    if choice is None or item.answer is None:
        return chip(choice)
    return chip(choice) + (RIGHT if choice == item.answer else WRONG)
