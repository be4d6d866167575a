from textual.content import Content
from textual.widget import Widget

from llm_lattice_tui.agents.sources import PolicySource
from llm_lattice_tui.live.crowd import Exchange
from llm_lattice_tui.text import printable

ASKED = "Asked: "
WORD = 10


def _percent(chance: float) -> str:
    """Return a chance in whole percent, which is 0 or 100 only if it is certain."""
    if 0 < chance < 0.01:
        return "under 1%"
    return "over 99%" if 0.99 < chance < 1 else f"{chance:.0%}"


def in_full(exchange: Exchange, source: PolicySource) -> Content:
    """Return the whole prompt, and what is known of the answer."""
    prompt, first, second = source.preset.prompt, *map(printable, source.labels)
    parts = {"System prompt": prompt.system, "Prompt": exchange.prompt}
    if source.preset.agent.rule:
        parts = {"A rule has no prompt. It sees": ", ".join(f"{s:+d}" for s in exchange.shown)}
    odds = "They are not measured yet."
    if source.live:
        odds = "They are not known: a live model is asked each time, and has no measured policy."
    if (p_up := exchange.p_up) is not None:
        odds = f"P({first}) = {p_up:.3f} and P({second}) = {1 - p_up:.3f}, among usable replies."
    if prompt.shuffle_labels or prompt.order == "shuffled":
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

    def show(
        self, exchange: Exchange | None, source: PolicySource, *, selected: bool = False
    ) -> None:
        """Show an exchange. A selected agent was not asked, so its own label is the reply."""
        self._prompt, self._listing, self._reply = "", "", Content()
        if exchange:
            self._describe(exchange, source, selected=selected)
        self.refresh()

    def _describe(self, exchange: Exchange, source: PolicySource, *, selected: bool) -> None:
        self._prompt, self._listing = (
            printable(text.replace("\n", " ⏎ ")) for text in (exchange.prompt, exchange.listing)
        )
        reply = printable(exchange.reply)
        reply = reply if len(reply) <= 44 else reply[:43] + "…"
        if source.preset.agent.rule:
            reply = f"{exchange.said:+d}"
        note = f"agent {exchange.agent}"
        if exchange.p_up is not None:
            note += f" · {_percent(exchange.p_up)} chance of {printable(source.labels[0])}"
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
        before, listing, after = self._prompt.partition(self._listing)
        spare = max(2, room - len(listing))
        lead = max(spare - len(after), spare * 2 // 3)
        if len(before) > lead:
            before = "…" + before[len(before) - lead + 1 :]
        prompt = Content.assemble((ASKED, "dim"), before, (listing, "$primary"), after)
        first = prompt.plain[:width].rpartition(" ")[0] if prompt.cell_length > width else ""
        rows = [prompt[: len(first)], prompt[len(first) + 1 :]] if first and lines > 1 else [prompt]
        return Content("\n").join([*rows, self._reply])
