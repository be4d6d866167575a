"""A model's commonest replies and how each was read, so that a user can see a misreading."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from llm_lattice_tui.agents.wording import Wording
from llm_lattice_tui.llm.server import Reply
from llm_lattice_tui.text import shortened

MOST_REPLIES = 8
# In characters.
MAX_TEXT = 200


@dataclass(frozen=True)
class CommonReply:
    """One text that the model gave. The fields are the keys of the JSON output."""

    text: str
    count: int
    # The label, or None if the reply is unusable.
    read_as: str | None = None


def commonest(replies: Iterable[Reply], wording: Wording) -> list[CommonReply]:
    """Return the commonest replies, with at least one of each reading that occurs."""
    counts = Counter((shortened(each.text, MAX_TEXT), wording.read(each)) for each in replies)
    ranked = [
        CommonReply(text, count, wording.label(spin) if spin else None)
        for (text, spin), count in sorted(counts.items(), key=lambda each: (-each[1], each[0][0]))
    ]
    leaders = {each.read_as: each for each in reversed(ranked)}.values()
    kept = sorted(ranked, key=lambda each: each not in leaders)[:MOST_REPLIES]
    return sorted(kept, key=lambda each: -each.count)
