"""Writing a prompt, and reading a reply."""

import math
import random
import re
import string
from collections import deque
from collections.abc import Iterable
from typing import TYPE_CHECKING

from llm_lattice_tui.errors import InputError
from llm_lattice_tui.preset.prompt import PLACEHOLDER, PromptSettings
from llm_lattice_tui.text import printable

if TYPE_CHECKING:
    import regex

# In characters.
MAX_LABEL, MAX_PATTERN, MAX_PROMPT = 200, 10_000, 10_000_000
# A pattern's counts, as in a{10}, multiplied together. Each repeat takes memory when compiled.
MAX_REPEATS = 100_000
PATTERN_SECONDS = 5

_LETTER = r"[^\W_]"
_NAME_LETTERS = string.ascii_letters + string.digits
_THOUGHTS = re.compile(r"<think>.*?(?:</think>|\Z)", re.DOTALL)


def _whole(label: str) -> str:
    """Return a pattern for the label as a word of its own, unlike "no" in "know" or "no-one"."""
    before = rf"(?<!{_LETTER})(?<!{_LETTER}[-'’])" if label[0].isalnum() else ""
    after = rf"(?![-'’]?{_LETTER})" if label[-1].isalnum() else ""
    return before + r"\s+".join(map(re.escape, label.split())) + after


def _compiled(pattern: str) -> "regex.Pattern[str]":
    """Compile the user's pattern with `regex`, which unlike `re` can stop endless backtracking."""
    import regex

    if len(pattern) > MAX_PATTERN:
        raise InputError(f"prompt.answer_pattern is over the limit of {MAX_PATTERN:,} characters")
    if math.prod(int(count) or 1 for count in re.findall(r"\{0*(\d{1,9})", pattern)) > MAX_REPEATS:
        raise InputError(
            f"prompt.answer_pattern asks for more than the limit of {MAX_REPEATS:,} repeats; "
            "write + for a count in braces"
        )
    try:
        return regex.compile(pattern)
    except (regex.error, RecursionError) as error:
        raise InputError(
            printable(f"prompt.answer_pattern is not a regular expression: {error}")
        ) from None


class Wording:
    def __init__(self, prompt: PromptSettings) -> None:
        if max(map(len, prompt.labels)) > MAX_LABEL:
            raise InputError(f"prompt.labels: a label is over the limit of {MAX_LABEL} characters")
        self.prompt = prompt
        # The longer label goes first, so that "not sure" wins over "not".
        spins = sorted((1, -1), key=lambda spin: -len(self.label(spin)))
        self._spins = dict(enumerate(spins, start=1))
        self._labels = re.compile(
            "|".join(f"({_whole(self.label(spin))})" for spin in spins), re.IGNORECASE
        )
        self._answer = _compiled(prompt.answer_pattern) if prompt.answer_pattern else None

    def label(self, spin: int) -> str:
        return self.prompt.labels[0 if spin > 0 else 1]

    def require_room(self, neighbours: int) -> None:
        """Refuse a prompt that would be too long to write."""
        prompt = self.prompt
        item = len(prompt.item) + prompt.item.count("{label}") * max(map(len, prompt.labels))
        lists = len(PLACEHOLDER.findall(prompt.template))
        if (length := lists * neighbours * (item + len(prompt.separator))) > MAX_PROMPT:
            raise InputError(
                f"a prompt that lists {neighbours:,} agents would take up to {length:,} "
                f"characters, and the limit is {MAX_PROMPT:,}; shorten prompt.item"
            )

    def listing(self, spins: Iterable[int], rng: random.Random | None = None) -> str:
        """Return the list of neighbours. With `rng`, each `{name}` becomes a fresh random name."""
        items = [self.prompt.item.replace("{label}", self.label(spin)) for spin in spins]
        if rng:
            names: dict[str, None] = {}
            while len(names) < len(items):
                name = "".join(rng.choices(_NAME_LETTERS, k=3))
                if self.read(name) is None:
                    names[name] = None
            items = [item.replace("{name}", name) for item, name in zip(items, names, strict=True)]
        return self.prompt.separator.join(items)

    def around(self, listing: str) -> str:
        return PLACEHOLDER.sub(lambda _: listing, self.prompt.template)

    def write(self, spins: Iterable[int], rng: random.Random | None = None) -> str:
        return self.around(self.listing(spins, rng))

    def read(self, reply: str) -> int | None:
        """Return +1 or −1 when the reply holds one label and not the other, else None."""
        reply = _THOUGHTS.sub(" ", reply)
        if self._answer:
            try:
                matches = deque(self._answer.finditer(reply, timeout=PATTERN_SECONDS), maxlen=1)
            except TimeoutError:
                raise InputError(
                    f"prompt.answer_pattern took over {PATTERN_SECONDS} s on a reply of "
                    f"{len(reply):,} characters; write it without a leading .* or nested repeats"
                ) from None
            if not matches:
                return None
            reply = matches[0][matches[0].lastindex or 0]
        said = {self._spins[found.lastindex or 0] for found in self._labels.finditer(reply)}
        return said.pop() if len(said) == 1 else None
