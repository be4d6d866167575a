"""Answers that are not written as gold is: reading the certain ones, and telling the rest."""

import re
from collections import Counter
from collections.abc import Sequence

import polars as pl

from llm_lattice_tui.agents.reader import MAX_LABEL, Reader, normalised, without_thoughts
from llm_lattice_tui.kinds.committee.votes import answers

# Golds are classes, and no free answers, if at most this share of them occurs only once.
ONLY_ONCE = 0.05
MAX_CLASSES = 100
# A free answer with so many more words than the longest gold is a sentence.
EXTRA_WORDS = 3
TRUE, FALSE = ["1", "true", "yes", "y", "t"], ["0", "false", "no", "n", "f"]
# How gold may write true and false, and the other words that can only mean those.
_SYNONYMS = {
    ("1", "0"): {"true": "1", "false": "0"},
    ("true", "false"): {"1": "true", "0": "false", "yes": "true", "no": "false"},
    ("yes", "no"): {"true": "yes", "false": "no"},
}
_BRACED = r"\{((?:[^{}]|\{[^{}]*\})*)\}"
_WRAPPED = re.compile(rf"\\boxed{_BRACED}|<answer>([^<]*)</answer>")
_STYLED = re.compile(rf"\\(?:text|textbf|mathrm|mathbf){_BRACED}")
# What opens a reply's last line, or its last sentence, to give the answer.
_MARK = re.compile(
    r"^(?:####|A:)|(?:^|[.!] )\**(?:(?:so|thus|therefore),? )?(?:the |my )?"
    r"(?:final |correct )?answer(?: is\b:?|\**:)(?:\*\* )?",
    re.IGNORECASE,
)
_NUMBER = re.compile(r"-?[\d.]+[$€£¥₹%]?")


def recur(golds: Sequence[str]) -> bool:
    """Return whether the questions' golds recur as classes do."""
    counts = Counter(golds)
    only_once = sum(count == 1 for count in counts.values())
    return only_once <= max(1, ONLY_ONCE * len(golds)) and len(counts) < len(golds)


class Form:
    """How a log writes its right answers. `golds` has one for each question."""

    def __init__(self, golds: Sequence[str]) -> None:
        self.golds = set(golds)
        self._letters = answers.are_letters(self.golds)
        self._longest = max((len(gold.split()) for gold in self.golds), default=0)
        self._shapes = set(map(self._shape, self.golds))
        self._synonyms = next((to for pair, to in _SYNONYMS.items() if self.golds <= {*pair}), {})
        self.has_classes = recur(golds) and 1 < len(self.golds) <= MAX_CLASSES
        # Beside letters or numbers, another of them is a possible answer. Another word may not be.
        self._closed = self.has_classes and (bool(self._synonyms) or self._shapes == {"words"})
        in_words = not (self._letters or self._synonyms or answers.are_numbers(self.golds))
        self._empty = answers.EMPTY if in_words else answers.EMPTY | answers.MAYBE_EMPTY
        self._labels = sorted(self.golds)
        plain = all(len(g) <= MAX_LABEL and normalised(g) == g for g in self.golds)
        self._reader = None
        if self.golds and plain and (self._letters or self._closed) and "1" not in self.golds:
            self._reader = Reader([g.upper() if self._letters else g for g in self._labels])

    def fits(self, word: str) -> bool:
        """Return whether an answer is written as some gold is."""
        return word in self.golds if self._closed else self._shape(word) in self._shapes

    def read(self, column: pl.Series, gold_units: pl.Series) -> pl.Series:
        """Return answers in gold's spelling, with null for a blank."""
        found = {cell: self._answer(cell) for cell in column.unique()}
        words = answers.each_cell(column, lambda cell: found[cell][0])
        if gold_units.is_null().all():
            return words
        # 18 is $18, but €18 is not.
        units = answers.each_cell(column, lambda cell: found[cell][1] or None)
        return (words + units).zip_with((units != gold_units).fill_null(value=False), words)

    def _answer(self, cell: str) -> tuple[str | None, str]:
        """Return a cell's answer and its unit. A cell that cannot be read stays whole."""
        word, unit = self._spelled(cell)
        if word in self.golds:
            return word, unit
        if word in self._empty:
            return None, ""
        if len(word) == 1 or answers.declining([word], self.golds):
            return word, unit
        if self._reader and (label := self._reader.read(cell)) is not None:
            return self._labels[label], ""
        marked = self._spelled(self._marked(without_thoughts(cell)))
        return marked if marked[0] and self.fits(marked[0]) else (word, unit)

    def _spelled(self, text: str) -> tuple[str, str]:
        word, unit = answers.word_and_unit(text)
        return self._synonyms.get(word, word), unit

    @staticmethod
    def _marked(reply: str) -> str:
        """Return what a reply marks as its one answer, or ""."""
        wrapped = {boxed or tagged for boxed, tagged in _WRAPPED.findall(reply)}
        if wrapped:
            return _STYLED.sub(r"\1", wrapped.pop()) if len(wrapped) == 1 else ""
        *before, after = _MARK.split(reply.strip().rpartition("\n")[2].strip())
        return after if before else ""

    def _shape(self, word: str) -> str:
        if re.fullmatch(answers.LETTER, word):
            return "letter"
        if _NUMBER.fullmatch(word):
            return "number"
        return "sentence" if len(word.split()) >= self._longest + EXTRA_WORDS else "words"


def holds_gold(answer: pl.Expr) -> pl.Expr:
    """Return whether an answer has its question's gold among its words, as "18 apples" does."""
    spaced = [
        " " + text.str.replace_all(r"[.,:;!] |[()*$\"]", " ") + " "
        for text in (answer, pl.col("gold"))
    ]
    return spaced[0].str.contains(spaced[1], literal=True)
