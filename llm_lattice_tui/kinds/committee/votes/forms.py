"""Answers that are not written as gold is: reading the certain ones, and telling the rest."""

import re
from collections import Counter
from collections.abc import Sequence

import polars as pl

from llm_lattice_tui.agents.reader import MAX_LABEL, Reader, normalised, without_thoughts
from llm_lattice_tui.kinds.committee import verdicts
from llm_lattice_tui.kinds.committee.free import FreeForm, form_of, is_marked, read_free
from llm_lattice_tui.kinds.committee.questions import TIE
from llm_lattice_tui.kinds.committee.votes import answers

# Golds are classes, and no free answers, if at most this share of them occurs only once.
ONLY_ONCE = 0.05
MAX_CLASSES = 100
# A free answer with so many more words than the longest gold is a sentence.
EXTRA_WORDS = 3
# So few numbers that recur are a scale, on which "4 out of 5" does not close with its answer.
SCALE = 11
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
_NUMBER = re.compile(r"-?[\d.]+(/\d+)?[$€£¥₹%]?")
# A number with needless zeros before it, or without the one before its point.
_PADDED = re.compile(r"(-?)(?:0+(?=\d)|(?=\.\d))(\d*)(\.\d+)?")


def recur(golds: Sequence[str]) -> bool:
    """Return whether the questions' golds recur as classes do."""
    counts = Counter(golds)
    only_once = sum(count == 1 for count in counts.values())
    return only_once <= max(1, ONLY_ONCE * len(golds)) and len(counts) < len(golds)


def _unpadded(word: str) -> str:
    """Return "073" as "73" and ".50" as "0.5", and any other word as it is."""
    if not (found := _PADDED.fullmatch(word)):
        return word
    sign, whole, decimals = found.groups("")
    return answers.word_and_unit(f"{sign}{whole or 0}{decimals}")[0]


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
        self._labels, self._are_sides = sorted(self.golds), verdicts.are_sides(self.golds)
        plain = all(len(g) <= MAX_LABEL and normalised(g) == g for g in self.golds)
        self._reader = None
        if self.golds and plain and (self._letters or self._closed) and "1" not in self.golds:
            self._reader = Reader([g.upper() if self._letters else g for g in self._labels])
        if self._are_sides:
            self._labels = [verdicts.A, verdicts.B, TIE]
            self._reader = Reader(["A", "B", TIE])
        # None where the answers are letters or classes in words.
        self._free: FreeForm | None = None
        if not (self._letters or self._closed or self._are_sides or self._synonyms):
            self._free = "number" if self._shapes == {"number"} else "free"
        self._is_scale = self.has_classes and len(self.golds) <= SCALE
        # AIME, for one, writes the answer 73 as 073.
        self._gold_by_value = {_unpadded(gold): gold for gold in sorted(self.golds)}

    def fits(self, word: str) -> bool:
        """Return whether an answer is written as some gold is."""
        return word in self.golds if self._closed else self._shape(word) in self._shapes

    def are_alike(self, answer: str, gold: str) -> bool:
        """Return whether two spellings are one answer, as "the nile" and "nile" are."""
        if answer == gold or not self._free or answer == answers.UNUSABLE:
            return answer == gold
        if self._free == "number" and not ("/" in answer + gold and self.fits(answer)):
            return False
        return read_free(answer, self._free) == (read_free(gold, self._free) or gold)

    def matched(self, words: pl.Series, golds: pl.Series) -> pl.Series:
        """Return answers with each right one written as its gold."""
        if not self._free or answers.are_numbers(self.golds):
            return words
        cells = zip(words, golds, strict=True)
        same = [gold if word and self.are_alike(word, gold) else word for word, gold in cells]
        return pl.Series(words.name, same, pl.String)

    def read(self, column: pl.Series, gold_units: pl.Series, *, replies: bool = False) -> pl.Series:
        """Return answers in gold's spelling, with null for a blank.

        Only a column that is known to hold `replies` has unmarked numbers read, and unusable cells.
        """
        found = {cell: self._answer(cell, replies) for cell in column.unique()}
        words = answers.each_cell(column, lambda cell: found[cell][0])
        if gold_units.is_null().all():
            return words
        # 18 is $18, but €18 is not.
        units = answers.each_cell(column, lambda cell: found[cell][1] or None)
        return (words + units).zip_with((units != gold_units).fill_null(value=False), words)

    def _answer(self, cell: str, is_reply: bool) -> tuple[str | None, str]:
        """Return a cell's answer and its unit. A cell that cannot be read stays whole."""
        word, unit = self._spelled(cell)
        if word in self.golds:
            return word, unit
        if word in self._empty:
            return None, ""
        if len(word) == 1 or word == answers.UNUSABLE or answers.declining([word], self.golds):
            return word, unit
        if self._free == "number" and self.fits(word) and "/" not in word:
            return word, unit
        if self._free and not is_marked(cell):
            is_bare = self._free == "free" and self._shape(word) != "sentence"
            if is_bare or not is_reply or (self._is_scale and not self.fits(word)):
                return word, unit
        given = read_free(cell, self._free) if self._free else self._choice(cell)
        if (read := self._spelled(given or ""))[0] and self._may_be_given(read[0]):
            return read
        # A word or two may be another name for an answer, which the user is asked about.
        is_sentence = self._shape(word) == "sentence" or is_marked(cell)
        is_unusable = is_reply and is_sentence and not (self._free and given)
        return (answers.UNUSABLE, "") if is_unusable else (word, unit)

    def _may_be_given(self, word: str) -> bool:
        if self._free == "free":
            return self._shape(word) != "sentence"
        return self.fits(word) or (self._are_sides and word == TIE)

    def _choice(self, reply: str) -> str | None:
        """Return the letter or the class that a reply gives."""
        if self._are_sides:
            if (side := self._spelled(reply)[0]) == TIE:
                return side
            reply = verdicts.verdict_in(reply)
        if self._reader and (label := self._reader.read(reply)) is not None:
            return self._labels[label]
        return self._marked(without_thoughts(reply))

    def _spelled(self, text: str) -> tuple[str, str]:
        word, unit = answers.word_and_unit(text)
        if self._are_sides:
            return verdicts.side(word) or word, unit
        if self._free and word not in self.golds:
            value = _unpadded(word)
            return self._gold_by_value.get(value, value), unit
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


def from_solutions(golds: pl.Series) -> pl.Series:
    """Return the right answers, with each that is a whole solution cut down to what it marks."""
    whole = golds.filter(golds.str.contains(r"\S\s*\n\s*\S|####|\\boxed")).unique()
    if not (solutions := [cell for cell in whole if is_marked(cell)]):
        return golds
    form = form_of(golds.filter(golds != "").unique())
    return golds.replace({cell: read_free(cell, form) or cell for cell in solutions})


def holds_gold(answer: pl.Expr) -> pl.Expr:
    """Return whether an answer has its question's gold among its words, as "18 apples" does."""
    spaced = [
        " " + text.str.replace_all(r"[.,:;!] |[()*$\"]", " ") + " "
        for text in (answer, pl.col("gold"))
    ]
    return spaced[0].str.contains(spaced[1], literal=True)
