"""How version 0.1 read a reply: by the one label that it holds as a whole word.

Live runs that 0.1 made replay only under this reading, and the log-probabilities of a format-1
recording are read by it too. Never change it.
"""

import re
from collections.abc import Sequence
from functools import lru_cache

_LETTER = r"[^\W_]"
_THOUGHTS = re.compile(r"<think>.*?(?:</think>|\Z)", re.DOTALL)


def legacy_reading(labels: Sequence[str], reply: str) -> int | None:
    """Return the index of the only label in the reply, or None."""
    order = sorted(range(len(labels)), key=lambda index: -len(labels[index]))
    pattern = "|".join(f"({_whole(labels[index])})" for index in order)
    found = re.finditer(pattern, _THOUGHTS.sub(" ", reply), re.IGNORECASE)
    said = {order[(each.lastindex or 0) - 1] for each in found}
    return said.pop() if len(said) == 1 else None


@lru_cache(256)
def _whole(label: str) -> str:
    before = rf"(?<!{_LETTER})(?<!{_LETTER}[-'’])" if label[0].isalnum() else ""
    after = rf"(?![-'’]?{_LETTER})" if label[-1].isalnum() else ""
    return before + r"\s+".join(map(re.escape, label.split())) + after
