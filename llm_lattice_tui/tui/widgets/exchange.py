from textual.content import Content
from textual.widget import Widget

from llm_lattice_tui.agents.sources import Source
from llm_lattice_tui.live.crowd import Exchange
from llm_lattice_tui.text import printable


def in_full(exchange: Exchange, source: Source) -> Content:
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

    def show(self, exchange: Exchange | None, source: Source, *, selected: bool = False) -> None:
        """Show an exchange. A selected agent was not asked, so its own label is the reply."""
        self._prompt, self._listing, self._reply = "", "", Content()
        if exchange:
            self._describe(exchange, source, selected=selected)
        self.refresh()

    def _describe(self, exchange: Exchange, source: Source, *, selected: bool) -> None:
        self._prompt, self._listing = (
            printable(text.replace("\n", " ⏎ ")) for text in (exchange.prompt, exchange.listing)
        )
        reply = printable(exchange.reply)
        reply = reply if len(reply) <= 44 else reply[:43] + "…"
        if source.preset.agent.rule:
            reply = f"{exchange.said:+d}"
        note = f"agent {exchange.agent}"
        if exchange.p_up is not None:
            how = "would answer" if selected else "drawn"
            note += f" · {how} with P({printable(source.labels[0])}) = {exchange.p_up:.2f}"
        self._reply = Content.assemble(
            ("◆ holds " if selected else "‹ ", "dim"),
            (reply, "bold"),
            ("  unusable" if exchange.said is None else "", "$warning"),
            (f"  {note}", "" if selected else "dim"),
        )

    def render(self) -> Content:
        if not self._prompt:
            return Content()
        # Where the prompt does not fit, the neighbours are the part to show.
        room = max(8, self.size.width - 2)
        before, listing, after = self._prompt.partition(self._listing)
        spare = max(2, room - len(listing))
        lead = max(spare - len(after), spare * 2 // 3)
        if len(before) > lead:
            before = "…" + before[len(before) - lead + 1 :]
        prompt = Content.assemble(("› ", "dim"), before, (listing, "$primary"), after)
        return Content("\n").join([prompt, self._reply])
