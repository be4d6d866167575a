"""Reading which choice a reply gives, by its letter, by its text, or by both.

`Reader` judges every reply. A choice's text is first replaced by a single word, so that the same
rules of negation, listing and doubt hold for it as for a letter.
"""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from functools import cached_property, lru_cache

from llm_lattice_tui.agents import phrases
from llm_lattice_tui.agents.reader import CONTEXT, Reader, as_word, normalised, without_thoughts
from llm_lattice_tui.kinds.committee.questions import LETTERS

# A longer choice is known by its text only where that is the whole reply.
MAX_QUOTED = 400
# The words that stand for the choices' texts.
STAND_INS = [f"choicetext{letter.lower()}" for letter in LETTERS]

_MARKS = r"[*_`\"'“”]*"
# What a reply may add to the start of a choice's text, or leave out.
_LEAD = r"(?:it|they|an?|the)"
# As in "a billing issue".
_KIND = r"(?:[ -](?:issue|problem|question|ticket|request|matter|category|related))*\b"
# The subject of a sentence that a choice completes, as in "The function raises an exception".
_SUBJECT = (
    r"(?:it|they|this|that|the (?!opposite|other)\w+|th(?:is|at) (?:code|function|program|call))"
    r"(?: (?:probably|simply|just))?"
)
# What makes a verb the speaker's decision, as in "I would block it".
_DECIDING = r"\A\s*(?:I|we|you)(?: would| should| will| must|'d) "
_OBJECT = r"(?: (?:it|this)(?=[.!]|\Z))?"
# Beside these, the text is a part of something else, as in "4 - 1" or "false that".
_CONTINUES = r"(?<!\d[-*/÷])(?<!\d [-*/÷] )"
_GOES_ON = r"(?! ?[-*/÷] ?\d| that\b)"
_LETTER_BEFORE = re.compile(
    r"(?<![\w'-])(?<!\w\.)(?P<letter>[A-Z]|[a-z](?=\)))"
    rf"(?P<closing>[*_)\]}}$]*)(?P<joint>[ \t]*[.:,(=–—-]?[ \t]*){_MARKS}\Z"
)
# The article of "A **cell wall**", which the marks would make look like a letter.
_ARTICLE = re.compile(r"\b[Aa] (?=[*_`\"“]+[a-z]{2})")
_DENIED_BEFORE = re.compile(rf"(?i)(?:\bnot|n't|\bnever) {_MARKS}\Z")


@lru_cache(64)
def _reader(labels: tuple[str, ...]) -> Reader:
    return Reader(labels)


class ChoiceReader:
    """Reads replies to one question, and gives a choice by its place in the list as shown."""

    def __init__(self, choices: Sequence[str]) -> None:
        self._choices = choices
        self._by_letter = _reader(tuple(LETTERS[: len(choices)]))
        self._by_stand_in = _reader(tuple(STAND_INS[: len(choices)]))

    def read(self, reply: str, *, cut_off: bool) -> int | None:
        """Return the choice that the reply gives, or None if it is unusable."""
        return _reading(self, reply, cut_off)[0]

    def named(self, reply: str, *, cut_off: bool) -> int | None:
        """Return the choice that the reply gives by its text, with no letter to rely on."""
        choice, by_text = _reading(self, reply, cut_off)
        return choice if by_text else None

    def reading(self, reply: str, cut_off: bool) -> tuple[int | None, bool]:
        """Return the choice, and whether its text alone gave it."""
        text = normalised(without_thoughts(reply))
        if re.fullmatch("[a-z]?", bare := _bare(text)):
            # A class such as "Y" is read as itself, unless that is also a choice's letter.
            same = [index for index, choice in enumerate(self._choices) if _bare(choice) == bare]
            if len(same) == 1 and bare.upper() not in LETTERS[: len(self._choices)]:
                return same[0], True
            return self._by_letter.read(text, cut_off=cut_off), False
        if not cut_off and (whole := self._whole(text)) is not None:
            return whole, True
        words = " ".join(text.casefold().split())
        if not any(core.casefold() in words for _, core in self._cores):
            # Most replies end here, which spares compiling a pattern for each question.
            return self._by_letter.read(_ARTICLE.sub("", text), cut_off=cut_off), False
        if self._mislabels(text):
            return None, False
        text = self._without_quotations(text)

        def read(reader: Reader, word_for: Callable[[re.Match[str]], str]) -> int | None:
            replaced = _ARTICLE.sub("", self._mention.sub(word_for, text))
            return reader.read(replaced, cut_off=cut_off)

        letter = read(self._by_letter, self._unless_lettered)
        if not self._mention.search(text):
            return letter, False
        named = read(self._by_stand_in, lambda found: STAND_INS[self._choice(found)])
        either = read(self._by_letter, lambda found: LETTERS[self._choice(found)])
        if letter is not None:
            contradicted = named not in (None, letter) and either != letter
            return None if contradicted or self._denies(text, letter) else letter, False
        if cut_off and not phrases.SENTENCE_START.search(text + " "):
            return None, False  # the text may have gone on to be another choice's
        has_letters = self._by_letter.mentioned(self._mention.sub(" ", text))
        return named if named == either or not has_letters else None, True

    def _whole(self, text: str) -> int | None:
        """Return the one choice whose text is the whole reply. Case counts only if it must."""
        same = [i for i, choice in enumerate(self._choices) if _unpadded(choice) == _unpadded(text)]
        return same[0] if len(same) == 1 else whole_reply_choice(text, self._choices)

    @cached_property
    def _cores(self) -> list[tuple[int, str]]:
        """The choices that their text tells apart, with that text, longest first."""
        texts = [" ".join(normalised(choice).split()).removesuffix(".") for choice in self._choices]
        cores = [re.sub(rf"(?i)\A{_LEAD} (?=\w\w)", "", text) for text in texts]
        counts = Counter(core.casefold() for core in cores)
        usable = [
            (index, core)
            for index, core in enumerate(cores)
            if counts[core.casefold()] == 1
            and len(core) <= MAX_QUOTED
            and not re.fullmatch(r"\W*[A-Za-z]?\W*", core)
        ]
        return sorted(usable, key=lambda pair: -len(pair[1]))

    @cached_property
    def _mention(self) -> re.Pattern[str]:
        """Finds any choice's text, with the words around it that change nothing."""
        patterns = []
        for _, core in self._cores:
            lead = rf"(?:\b{_LEAD} {_MARKS})?" if core[0].isalpha() else ""
            if " " not in core:
                lead = rf"(?:{_DECIDING}|{lead})"
            else:
                lead = rf"(?:\A\s*{_SUBJECT} (?!{_LEAD} )|{lead})"
            kind = _KIND + _OBJECT if core[-1].isalpha() and core.isascii() else ""
            patterns.append(f"({_CONTINUES}{lead}{as_word(core)}{_GOES_ON}{kind})")
        return re.compile("|".join(patterns) or "(?!)", re.IGNORECASE)

    def _choice(self, mention: re.Match[str]) -> int:
        return self._cores[(mention.lastindex or 0) - 1][0]

    def _unless_lettered(self, mention: re.Match[str]) -> str:
        """Return the mention, or its stand-in if it holds a letter, as "Vitamin C" does."""
        if self._by_letter.mentioned(mention[0]):
            return STAND_INS[self._choice(mention)]
        return mention[0]

    def _letter_before(self, mention: re.Match[str]) -> re.Match[str] | None:
        """Return the letter that labels a mention, as in "B. billing"."""
        start = mention.start()
        found = _LETTER_BEFORE.search(mention.string, max(0, start - 20), start)
        if not found or found["letter"].upper() not in LETTERS[: len(self._choices)]:
            return None
        is_word = found["letter"] == "I" and not found["closing"] and not found["joint"].strip()
        return None if is_word else found

    def _mislabels(self, text: str) -> bool:
        """Return whether a letter stands before the text of another choice."""
        return any(
            (letter := self._letter_before(mention))
            and letter["letter"].upper() != LETTERS[self._choice(mention)]
            and phrases.PHRASE_END.match(text, mention.end())
            for mention in self._mention.finditer(text)
        )

    def _without_quotations(self, text: str) -> str:
        """Return the reply with "B. billing" cut down to "B"."""
        kept, start = [], 0
        for mention in self._mention.finditer(text):
            letter = self._letter_before(mention)
            is_own = letter and letter["letter"].upper() == LETTERS[self._choice(mention)]
            if letter and is_own and phrases.PHRASE_END.match(text, mention.end()):
                kept.append(text[start : letter.end("closing")])
                start = mention.end()
        return "".join([*kept, text[start:]])

    def _denies(self, text: str, choice: int) -> bool:
        """Return whether the reply names the choice's text only to say that it is not that."""
        denials = []
        for mention in self._mention.finditer(text):
            if self._choice(mention) == choice:
                before = text[max(0, mention.start() - CONTEXT) : mention.start()]
                is_stated = not phrases.CONDITION.search(before)
                ends = phrases.PHRASE_END.match(text, mention.end())
                denials.append(is_stated and ends and _DENIED_BEFORE.search(before))
        return bool(denials) and all(denials)


# One reply is read several times on its way, and short ones recur.
_reading = lru_cache(256)(ChoiceReader.reading)


@lru_cache(1024)
def choice_reader(choices: tuple[str, ...]) -> ChoiceReader:
    return ChoiceReader(choices)


def whole_reply_choice(reply: str, choices: Sequence[str]) -> int | None:
    """Return the one choice whose text is the whole reply, unless that is a mere letter."""
    plain = _bare(without_thoughts(reply))
    named = [index for index, choice in enumerate(choices) if _bare(choice) == plain]
    return named[0] if len(named) == 1 and not re.fullmatch("[a-z]?", plain) else None


def _unpadded(text: str) -> str:
    return normalised(text).strip().removesuffix(".")


def _bare(text: str) -> str:
    return normalised(text).strip(" \t\n.*\"'").casefold()
