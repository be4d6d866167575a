"""One agent's prompt and reply, in a line or two and in full."""

import re
from collections.abc import Sequence

from textual.content import Content
from textual.widget import Widget

from llm_lattice_tui.base.text import listed, percentage, printable, shortened
from llm_lattice_tui.crowd.shown import Exchange

# Wrapping may leave so much of a line empty.
WORD = 10
# No screen shows more of a list of neighbours, so no more is coloured.
LONGEST_LISTING = 600


def in_full(exchange: Exchange, *, live: bool) -> Content:
    """Return the whole prompt, and what is known of the answer."""
    parts = {"System prompt": exchange.system, "Prompt": exchange.prompt}
    if exchange.seen_by_rule:
        parts = {"A rule has no prompt. It sees": exchange.seen_by_rule}
    odds = "They are not measured yet."
    if live:
        odds = "They are not known: a live model is asked each time, and has no measured policy."
    if exchange.odds:
        chances = (f"P({printable(label)}) = {p:.3f}" for label, p in exchange.odds.items())
        odds = f"{listed(chances)}, among usable replies."
    if exchange.shuffled:
        odds += (
            f" Each update shuffles the {listed(exchange.shuffled)}, so this is one form of many."
        )
    return Content("\n\n").join(
        Content.assemble((f"{title}\n", "bold"), "\n".join(map(printable, text.split("\n"))))
        for title, text in (parts | {"Odds": odds}).items()
        if text
    )


def _coloured(text: str, labels: Sequence[str], styles: Sequence[str]) -> Content:
    """Return the text with each label that stands in it as a word in that label's style."""
    content = Content(text)
    if not (style_of := dict(zip(map(printable, labels), styles, strict=False))):
        return content.stylize("$primary")
    words = "|".join(map(re.escape, sorted(style_of, key=len, reverse=True)))
    for found in re.finditer(rf"(?<!\w)(?:{words})(?!\w)", text):
        content = content.stylize(style_of[found[0]], *found.span())
    return content


class ExchangePane(Widget):
    """One agent's prompt and reply."""

    _asked = ""
    _prompt = ""
    _listing = Content()
    _reply = Content()

    def show(
        self, exchange: Exchange | None, styles: Sequence[str], *, selected: bool = False
    ) -> None:
        """Show an exchange, with a style for each label.

        A selected agent was not asked, so its own label is the reply.
        """
        self._prompt = ""
        if exchange:
            self._describe(exchange, styles, selected=selected)
        self.refresh()

    def _describe(self, exchange: Exchange, styles: Sequence[str], *, selected: bool) -> None:
        self._prompt, listing = (
            printable(text.replace("\n", " ⏎ ")) for text in (exchange.prompt, exchange.listing)
        )
        self._listing = _coloured(listing[:LONGEST_LISTING], exchange.labels, styles)
        self._asked = "Asked: " if exchange.is_sent else ""
        if exchange.shuffled and exchange.is_sent:
            self._asked = f"Asked, {listed(exchange.shuffled)} shuffled: "
        reply = shortened(printable(exchange.reply), 44)
        note = f"agent {printable(exchange.agent)}"
        for label, chance in [*exchange.odds.items()][:1]:
            note += f" · {percentage(chance)} chance of {printable(label)}"
        style = styles[exchange.said] if exchange.labels and exchange.said is not None else ""
        source = "Drawn: " if exchange.drawn else "Reply: "
        self._reply = Content.assemble(
            ("Holds: " if selected else source, "dim"),
            (reply, f"bold {style}".strip()),
            ("  unusable" if exchange.said is None else "", "$warning"),
            (f"  {note}", "" if selected else "dim"),
        )

    def render(self) -> Content:
        if not self._prompt:
            return Content()
        width, height = max(8, self.size.width), self.size.height
        rows = self._rows(width, 2 * width - WORD)
        if len(rows) < height:
            return Content("\n").join([*rows, self._reply])
        last = rows[-1] + "  " + self._reply
        if len(rows) == 2 and last.cell_length <= width:
            return rows[0] + "\n" + last
        return self._clipped(width) + "\n" + self._reply

    def _rows(self, width: int, room: int) -> list[Content]:
        """Return the prompt in one row or two."""
        prompt = self._clipped(room)
        first = prompt.plain[:width].rpartition(" ")[0] if prompt.cell_length > width else ""
        return [prompt[: len(first)], prompt[len(first) + 1 :]] if first else [prompt]

    def _clipped(self, room: int) -> Content:
        """Return the prompt. Where it does not fit, the neighbours are the part to show."""
        before, listing, after = "", self._listing, self._prompt
        if listing:
            before, _, after = self._prompt.partition(listing.plain)
        spare = max(2, room - len(self._asked) - len(listing))
        lead = max(spare - len(after), spare * 2 // 3)
        if len(before) > lead:
            before = "…" + before[len(before) - lead + 1 :]
        return Content.assemble((self._asked, "dim"), before, listing, after)
