"""Writing a prompt, and reading a reply."""

import random
import re
import string
from collections.abc import Iterable

from llm_lattice_tui.preset import PLACEHOLDER, Prompt

_LETTER = r"[^\W_]"
_NAME_LETTERS = string.ascii_letters + string.digits
_THOUGHTS = re.compile(r"<think>.*?(?:</think>|\Z)", re.DOTALL)


def _whole(label: str) -> str:
    """The label as a word of its own: not the end of "know", nor the start of "no-one"."""
    before = rf"(?<!{_LETTER})(?<!{_LETTER}[-'’])" if label[0].isalnum() else ""
    after = rf"(?![-'’]?{_LETTER})" if label[-1].isalnum() else ""
    return before + r"\s+".join(map(re.escape, label.split())) + after


class Wording:
    def __init__(self, prompt: Prompt) -> None:
        self.prompt = prompt
        # The longer label goes first, so that "not sure" wins over "not".
        spins = sorted((1, -1), key=lambda spin: -len(self.label(spin)))
        self._spins = dict(enumerate(spins, start=1))
        self._labels = re.compile(
            "|".join(f"({_whole(self.label(spin))})" for spin in spins), re.IGNORECASE
        )
        self._answer = re.compile(prompt.answer_pattern) if prompt.answer_pattern else None

    def label(self, spin: int) -> str:
        return self.prompt.labels[0 if spin > 0 else 1]

    def listing(self, spins: Iterable[int], rng: random.Random | None = None) -> str:
        """With `rng`, each `{name}` becomes a fresh one of three letters and digits."""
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
        """+1 or −1 when the reply holds one label and not the other, else None."""
        reply = _THOUGHTS.sub(" ", reply)
        if self._answer:
            matches = list(self._answer.finditer(reply))
            if not matches:
                return None
            reply = matches[-1][matches[-1].lastindex or 0]
        said = {self._spins[found.lastindex or 0] for found in self._labels.finditer(reply)}
        return said.pop() if len(said) == 1 else None
