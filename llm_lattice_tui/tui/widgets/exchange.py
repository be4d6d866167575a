from textual.content import Content
from textual.widget import Widget

from llm_lattice_tui.agents.sources import Source
from llm_lattice_tui.studies.scene import Exchange
from llm_lattice_tui.text import printable


class ExchangePane(Widget):
    """One agent's prompt and reply."""

    _prompt = ""
    _listing = ""
    _reply = Content()

    def show(self, exchange: Exchange | None, source: Source) -> None:
        self._prompt, self._listing, self._reply = "", "", Content()
        if exchange:
            self._describe(exchange, source)
        self.refresh()

    def _describe(self, exchange: Exchange, source: Source) -> None:
        self._prompt, self._listing = (
            printable(text.replace("\n", " ⏎ ")) for text in (exchange.prompt, exchange.listing)
        )
        reply = printable(exchange.reply)
        reply = reply if len(reply) <= 44 else reply[:43] + "…"
        if source.preset.agent.rule:
            self._listing = ", ".join(f"{spin:+d}" for spin in exchange.shown)
            self._prompt = f"Neighbours {self._listing}, so k = {sum(exchange.shown)}"
            if source.preset.group:
                self._listing = f"{exchange.shown.count(1)} of the {len(exchange.shown)} others"
                self._prompt = f"{self._listing} hold +1"
            reply = f"{exchange.said:+d}"
        note = f"agent {exchange.agent}"
        if exchange.p_up is not None:
            note += f" · drawn with P({printable(source.labels[0])}) = {exchange.p_up:.2f}"
        self._reply = Content.assemble(
            ("‹ ", "dim"),
            (reply, "bold"),
            ("  unusable" if exchange.said is None else "", "$warning"),
            (f"  {note}", "dim"),
        )

    def render(self) -> Content:
        if not self._prompt:
            return Content()
        # Where the prompt does not fit, the neighbours are the part to keep.
        room = max(8, self.size.width - 2)
        before, listing, after = self._prompt.partition(self._listing)
        spare = max(2, room - len(listing))
        lead = max(spare - len(after), spare * 2 // 3)
        if len(before) > lead:
            before = "…" + before[len(before) - lead + 1 :]
        prompt = Content.assemble(("› ", "dim"), before, (listing, "$primary"), after)
        return Content("\n").join([prompt, self._reply])
