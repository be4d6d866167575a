"""The text of a game's panes. Labels and names are made printable."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from textual.content import Content

from llm_lattice_tui.app.widgets.canvas import GLYPHS, Look
from llm_lattice_tui.app.widgets.guide import agent_in_words
from llm_lattice_tui.base.arrays import Floats
from llm_lattice_tui.base.text import counted, percentage, printable
from llm_lattice_tui.kinds.game.answer import name_of, share_text
from llm_lattice_tui.kinds.game.memory import Memory, shifted
from llm_lattice_tui.kinds.game.points import share_of
from llm_lattice_tui.kinds.game.settings import MATCHED_PERCENT
from llm_lattice_tui.kinds.game.source import GameSource

if TYPE_CHECKING:
    from llm_lattice_tui.kinds.game.live.crowd import GameExchange, GameSnapshot, LiveGame
    from llm_lattice_tui.kinds.game.live.odds import Chances

MOST_MEMORIES = 30
# A row of the table of memories has room for so many of the latest meetings.
SHOWN_MEETINGS = 5
NOT_IN_LOG = "The log lacks this memory, so its latest meetings stand in for it."


def leading(shares: Floats) -> list[int]:
    """Return the words to name, in their order: all, or of many those with the largest shares."""
    return sorted(np.argsort(-shares, kind="stable")[: len(GLYPHS)].tolist())


def _by_word(looks: Sequence[Look], shares: Floats, replies: int = 0) -> Content:
    """Return the leading words with their shares, and the errors of so many replies."""
    parts = []
    for word in leading(shares):
        share = float(shares[word])
        text = share_text(share_of(share * replies, replies)) if replies else percentage(share)
        # Lines break only between words.
        parts.append(looks[word].swatch + f" {text}".replace(" ", "\xa0"))
    return Content("  ").join([*parts, Content("…")] if len(parts) < len(looks) else parts)


def _headed(heading: str, text: Content | str) -> Content:
    return Content.assemble((f"{heading} ", "bold"), text)


def setting(source: GameSource) -> Content:
    members, settings = source.members, source.settings
    agent = agent_in_words(members[0].agent)
    if len(members) > 1:
        agent = f"an agent, of {len(members)} sorts"
    where = f" on {settings.described}" if settings.lists_edges else ""
    return Content(
        f"Each mark is {agent}. Pairs meet{where} and try to say the same word. Each remembers "
        f"{counted(settings.memory, 'meeting')}."
    )


def standing(snapshot: "GameSnapshot", labels: Sequence[str]) -> Content:
    """Return whether they agree, by the rule of a study."""
    if not snapshot.trace.size:
        return Content.styled("They have not played a sweep yet.", "bold")
    matches = float(snapshot.trace[-1, -1])
    if snapshot.winner is not None:
        text = f"They agree on {printable(name_of(labels, snapshot.winner))}."
    elif 100 * matches >= MATCHED_PERCENT:
        text = "The last sweep's meetings match, but they have not settled on one word."
    else:
        text = f"They do not agree: {percentage(matches)} of the last sweep's meetings match."
    return Content.styled(text, "bold")


def alone_and_crowd(
    live: "LiveGame", snapshot: "GameSnapshot", looks: Sequence[Look]
) -> list[Content]:
    """Return what each member says with no memory, beside the words that the crowd holds."""
    members, lines = live.source.members, []
    is_shuffled = live.preset.prompt.shuffle_labels
    for index, member in enumerate(members):
        whose = f", {printable(member.name)}" if len(members) > 1 else ""
        if chances := live.chances(index, ()):
            # Shuffled odds are even by design, whatever the replies were.
            replies = 0 if is_shuffled else chances.replies
            lines.append(_headed(f"Alone{whose}", _by_word(looks, chances.words, replies)))
    if snapshot.shares[1:].any():
        lines.append(_headed("Crowd", _by_word(looks, snapshot.shares[1:])))
    return lines


def origin(source: GameSource) -> Content:
    """Return whose log the agents come from, if they do."""
    if not source.log:
        return Content()
    name = f"{source.name}, replayed from {source.log}."
    text = " ".join([name, source.log.credit, *source.log.remarks])
    return Content.styled(printable(text), "dim")


def _meetings(memory: Memory, looks: Sequence[Look]) -> Content:
    """Return each meeting as the glyphs of the agent's own word and of its partner's."""
    pairs = (
        Content.assemble(*((looks[word].glyph, f"$curve-{looks[word].colour}") for word in meeting))
        for meeting in memory
    )
    return Content(" ").join(pairs) if memory else Content("none")


def _odds(chances: "Chances | None", looks: Sequence[Look], *, live: bool) -> Content:
    if not chances:
        return Content("A live model is asked each time." if live else "They are not asked yet.")
    basis = f" Replies behind them: {chances.replies:,}." if chances.replies else ""
    lack = f" {NOT_IN_LOG}" if chances.is_fallback else ""
    return Content.assemble(_by_word(looks, chances.words), (f" {basis}{lack}", "dim"))


def agent(exchange: "GameExchange", looks: Sequence[Look], *, live: bool) -> Content:
    """Return one agent's memory, odds and prompt."""
    if exchange.is_stubborn:
        return Content(f"It always says {printable(exchange.reply)}, and is never asked.")
    lines = [_headed("Memory", "its word / its partner's" if exchange.memory else "none yet")]
    for own, partner in exchange.memory:
        outcome = Content.styled("  match" if own == partner else "", "dim")
        lines.append(
            Content.assemble("  ", looks[own].swatch, " / ", looks[partner].swatch, outcome)
        )
    lines.append(_headed("Odds", _odds(exchange.chances, looks, live=live)))
    if not exchange.is_sent:
        why = "A rule has none." if exchange.seen_by_rule else "The log does not give it."
        return Content("\n").join([*lines, _headed("Prompt", why)])
    sent = "\n".join(filter(None, [exchange.system, exchange.prompt]))
    lines += [Content.styled("Prompt", "bold"), *map(Content, map(printable, sent.split("\n")))]
    return Content("\n").join(lines)


def _likeliest(
    chances: "Chances | None", looks: Sequence[Look], word: int | None = None
) -> Content:
    """Return a word and its chance as a cell of the table: the likeliest, unless one is named."""
    if not chances:
        return Content("–").pad_right(9)
    word = int(chances.words.argmax()) if word is None else word
    glyph = Content.styled(looks[word].glyph, f"$curve-{looks[word].colour}")
    return glyph + f" {100 * chances.words[word]:3.0f}%{'*' if chances.is_fallback else ' '}  "


def memories(live: "LiveGame", looks: Sequence[Look]) -> Content:
    """Return the commonest memories, with their odds and, for two words, their mirror images'."""
    has_images, members = len(looks) == 2, live.source.members
    width = max(len("memory"), 3 * min(SHOWN_MEETINGS, live.source.settings.memory))
    heading = f"{'held':>5} {'memory':{width}} {'says':9}{'image' if has_images else ''}"
    lines = [Content.styled(heading, "bold")]
    for (member, memory), count in live.commonest_memories()[:MOST_MEMORIES]:
        chances, shown = live.chances(member, memory), _meetings(memory[-SHOWN_MEETINGS:], looks)
        line = Content.assemble(f"{count:5,}", "…" if len(memory) > SHOWN_MEETINGS else " ")
        line += shown.truncate(width + 1, pad=True) + _likeliest(chances, looks)
        if has_images:
            other = 1 - int(chances.words.argmax()) if chances else None
            line += _likeliest(live.chances(member, shifted(memory, 1, 2)), looks, other)
        name = printable(members[member].name) if len(members) > 1 else ""
        lines.append((line + name).rstrip())
    return Content("\n").join(lines)
