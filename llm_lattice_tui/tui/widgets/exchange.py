from textual.content import Content
from textual.widget import Widget

from llm_lattice_tui.live.shown import Exchange
from llm_lattice_tui.text import listed, percentage, printable

ASKED = "Asked: "
WORD = 10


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
        odds += " The prompt is shuffled at each update, so this is one of its forms."
    return Content("\n\n").join(
        Content.assemble((f"{title}\n", "bold"), "\n".join(map(printable, text.split("\n"))))
        for title, text in (parts | {"Odds": odds}).items()
        if text
    )


class ExchangePane(Widget):
    """One agent's prompt and reply."""

    _prompt = ""
    _listing = ""
    _reply = Content()

    def show(self, exchange: Exchange | None, *, selected: bool = False) -> None:
        """Show an exchange. A selected agent was not asked, so its own label is the reply."""
        self._prompt, self._listing, self._reply = "", "", Content()
        if exchange:
            self._describe(exchange, selected=selected)
        self.refresh()

    def _describe(self, exchange: Exchange, *, selected: bool) -> None:
        self._prompt, self._listing = (
            printable(text.replace("\n", " ⏎ ")) for text in (exchange.prompt, exchange.listing)
        )
        reply = printable(exchange.reply)
        reply = reply if len(reply) <= 44 else reply[:43] + "…"
        note = f"agent {printable(exchange.agent)}"
        for label, chance in [*exchange.odds.items()][:1]:
            note += f" · {percentage(chance)} chance of {printable(label)}"
        self._reply = Content.assemble(
            ("Holds: " if selected else "Reply: ", "dim"),
            (reply, "bold"),
            ("  unusable" if exchange.said is None else "", "$warning"),
            (f"  {note}", "" if selected else "dim"),
        )

    def render(self) -> Content:
        if not self._prompt:
            return Content()
        # Where the prompt does not fit, the neighbours are the part to show.
        width, lines = max(8, self.size.width), max(1, self.size.height - 1)
        # Wrapping may leave the end of each line but the last empty.
        room = max(8, width * lines - len(ASKED) - WORD * (lines - 1))
        before, listing, after = "", "", self._prompt
        if self._listing:
            before, listing, after = self._prompt.partition(self._listing)
        spare = max(2, room - len(listing))
        lead = max(spare - len(after), spare * 2 // 3)
        if len(before) > lead:
            before = "…" + before[len(before) - lead + 1 :]
        prompt = Content.assemble((ASKED, "dim"), before, (listing, "$primary"), after)
        first = prompt.plain[:width].rpartition(" ")[0] if prompt.cell_length > width else ""
        rows = [prompt[: len(first)], prompt[len(first) + 1 :]] if first and lines > 1 else [prompt]
        return Content("\n").join([*rows, self._reply])
