"""Reading which label a reply gives as its answer, as a person would.

A label counts where it stands alone, opens or closes the reply, or is marked. It does not count
where it is negated, listed, reported of others or merely used as a word. A wrong reading is far
worse than none, so a reply whose signs conflict is unusable.
"""

import math
import re
import unicodedata
from collections import deque
from collections.abc import Sequence
from enum import IntEnum
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING

from llm_lattice_tui.agents import phrases
from llm_lattice_tui.base.text import printable
from llm_lattice_tui.errors import InputError

if TYPE_CHECKING:
    import regex


# In characters.
MAX_LABEL, MAX_PATTERN = 200, 10_000
# A pattern's counts, as in a{10}, multiplied together. Each repeat takes memory when compiled.
MAX_REPEATS = 100_000
PATTERN_SECONDS = 5
# How many characters on each side of a label are looked at, which keeps long replies quick.
CONTEXT = 200

LETTER = rf"[^\W_{phrases.UNSPACED}]"
_LOOKALIKES = str.maketrans("−’", "-'")


class Sign(IntEnum):
    """How clearly a reply gives a label as its answer. A higher sign overrules a lower one."""

    NONE = 0
    # Is named and not disowned. That is no answer, but casts doubt on another label.
    DOUBT = 1
    # Opens or closes the reply, has a line to itself, or is in bold or brackets.
    PLACED = 2
    # As in "I choose k".
    CHOSEN = 3
    # As in "Answer: k".
    DECLARED = 4
    # As in "Final answer: k".
    FINAL = 5


def normalised(text: str) -> str:
    """Return the text with full-width letters, minus signs and apostrophes in their plain forms."""
    return unicodedata.normalize("NFKC", text).translate(_LOOKALIKES)


def without_thoughts(reply: str) -> str:
    """Return what a reasoning model says outside its thoughts."""
    return phrases.THOUGHT_END.split(phrases.THOUGHT.sub(" ", reply))[-1]


class Reader:
    """Reads replies for any number of labels, and gives a label by its index."""

    def __init__(self, labels: Sequence[str], answer_pattern: str | None = None) -> None:
        if max(map(len, labels)) > MAX_LABEL:
            raise InputError(f"prompt.labels: a label is over the limit of {MAX_LABEL} characters")
        self.labels = [normalised(label) for label in labels]
        if len({label.casefold() for label in self.labels}) < len(labels):
            raise InputError("prompt.labels: two of them look alike; make them different words")
        # The longer label goes first, so that "not sure" wins over "not".
        self._order = sorted(range(len(labels)), key=lambda index: -len(self.labels[index]))
        self._answer = _compiled(answer_pattern) if answer_pattern else None

    @cached_property
    def _mention(self) -> re.Pattern[str]:
        """Finds any label. It is slow to compile, and a recording's agents never need it."""
        words = (f"({as_word(self.labels[index])})" for index in self._order)
        return re.compile("|".join(words), re.IGNORECASE)

    def read(self, reply: str, *, cut_off: bool = False) -> int | None:
        """Return the label that the reply gives as its answer, or None if it is unusable.

        `cut_off` says that the server ended the reply at its limit of tokens.
        """
        reply = without_thoughts(reply)
        if self._answer:
            said = self.mentioned(self.matched(reply))
            return said.pop() if len(said) == 1 else None
        text = normalised(reply)
        mentions = list(self._mention.finditer(text))
        if len(mentions) == 1 and _stands_alone(mentions[0]):
            return self._label(mentions[0])
        signs = [(_sign(each, cut_off), each) for each in self._unlisted(mentions)]
        best = max((sign for sign, _ in signs), default=Sign.NONE)
        if best < Sign.PLACED:
            return None
        rivals = Sign.DOUBT if best == Sign.PLACED else best
        said = {self._label(each) for sign, each in signs if sign >= rivals}
        answers = [each for sign, each in signs if sign >= Sign.PLACED]
        first, last = answers[0], answers[-1]
        if phrases.REPLY_END.match(text, last.end()):
            said.add(self._label(last))  # "Answer: yes. So, no."
        if best < Sign.FINAL and _is_first_sentence(first):
            said.add(self._label(first))  # "No. With one more vote, the answer would be yes."
        if len(said) > 1:
            return None
        final = next(each for each in reversed(answers) if self._label(each) in said)
        return None if phrases.RETRACTION.search(text, final.end()) else said.pop()

    def mentioned(self, text: str) -> set[int]:
        """Return the labels that the text holds as whole words, in whatever sense."""
        return set(map(self._label, self._mention.finditer(normalised(text))))

    def first_mention(self, text: str) -> tuple[int, int, int] | None:
        """Return the first label in a normalised text, and where it starts and ends there."""
        mention = self._mention.search(text)
        return (self._label(mention), *mention.span()) if mention else None

    def _label(self, mention: re.Match[str]) -> int:
        return self._order[(mention.lastindex or 0) - 1]

    def _unlisted(self, mentions: list[re.Match[str]]) -> list[re.Match[str]]:
        """Return the mentions that are no part of a list, such as "yes or no"."""
        lists = [[mention] for mention in mentions[:1]]
        for first, second in pairwise(mentions):
            if _joined(first, second):
                lists[-1].append(second)
            else:
                lists.append([second])
        # "Yes, yes" is emphasis, but more of them repeat the prompt's list.
        kept = (each for each in lists if len(each) <= 2 and len({*map(self._label, each)}) == 1)
        return [mention for each in kept for mention in each]

    def matched(self, reply: str) -> str:
        """Return the last match of the user's own pattern, or without one the whole reply."""
        if not (pattern := self._answer):
            return reply
        try:
            matches = deque(pattern.finditer(reply, timeout=PATTERN_SECONDS), maxlen=1)
        except TimeoutError:
            raise InputError(
                f"prompt.answer_pattern took over {PATTERN_SECONDS} s on a reply of "
                f"{len(reply):,} characters; write it without a leading .* or nested repeats"
            ) from None
        return (matches[0][matches[0].lastindex or 0] or "") if matches else ""


def _joined(first: re.Match[str], second: re.Match[str]) -> bool:
    """Return whether two mentions are items of one list, unlike those in "Yes, no doubt"."""
    between = first.string[first.end() : second.start()]
    joint = len(between) < 30 and phrases.LIST_JOINT.fullmatch(between)
    if not joint:
        return False
    return bool(joint["word"] or "," not in between or _ends_phrase(second))


def _ends_phrase(mention: re.Match[str]) -> bool:
    return bool(phrases.PHRASE_END.match(mention.string, mention.end()))


def _around(mention: re.Match[str]) -> tuple[str, str]:
    """Return the text just before and just after a mention."""
    text, (start, end) = mention.string, mention.span()
    return text[max(0, start - CONTEXT) : start], text[end : end + CONTEXT]


def _stands_alone(mention: re.Match[str]) -> bool:
    """Return whether the reply holds nothing else but marks that leave the label as it is."""
    before, after = _around(mention)
    rest = mention.string[: mention.start()] + mention.string[mention.end() :]
    altered = phrases.COUNTED_OR_STRUCK.search(before) or phrases.FORMULA_AFTER.match(after)
    return bool(phrases.NOTHING.match(rest)) and not altered


def _is_first_sentence(mention: re.Match[str]) -> bool:
    before, after = _around(mention)
    return bool(phrases.NOTHING.match(before) and phrases.FULL_STOP.match(after))


def _sign(mention: re.Match[str], cut_off: bool) -> Sign:
    """Return how clearly this one mention gives its label as the answer."""
    before, after = _around(mention)
    # A colon carries its sentence on to the next line, as in "Answer:\nk".
    sentence = phrases.SENTENCE_START.split(re.sub(r":\W*\n", ": ", before))[-1]
    clause = phrases.CLAUSE_START.split(sentence)[-1]
    if phrases.SPEAKER_OPENS.match(before) and len(mention[0]) > 2:
        reserved = phrases.RESERVATION.search(phrases.SENTENCE_START.split(after)[0])
        return Sign.NONE if reserved or phrases.DENIED.match(after) else Sign.PLACED
    marked = bool(phrases.MARK_OPENS.search(before) and phrases.MARK_CLOSES.match(after))
    if not (marked or _ends_phrase(mention)) or _is_part(before, after):
        return Sign.NONE
    if _is_disowned(sentence, clause, after):
        return Sign.NONE
    talked_about = phrases.SUBJECT.match(after) and not phrases.REASON_OR_PRAISE.match(after)
    if phrases.OPENING.match(before) and not talked_about:
        return Sign.NONE if phrases.ABOUT_THE_REQUEST.match(after) else Sign.PLACED
    sign = _stated(clause)
    if cut_off:
        # The rest may be a thought, in which only a finished and firm statement is an answer.
        unsure = phrases.HEDGE.search(sentence) or phrases.SECOND_THOUGHTS.search(after)
        finished = phrases.SENTENCE_END.match(after) or phrases.ANSWER_OPENS.match(before)
        return sign if finished and not unsure else Sign.NONE
    if phrases.WAVERING.search(_last_phrase(clause)):
        return Sign.DOUBT
    if sign:
        return sign
    if talked_about:
        return Sign.DOUBT
    # A label that is a symbol cannot be a mere word, so it needs nothing to lead up to it.
    closes = phrases.REPLY_END.match(after) and (
        phrases.NOTHING.match(mention[0]) or phrases.LEADS_TO_ANSWER.search(clause)
    )
    has_own_line = phrases.NOTHING.match(sentence) and phrases.LINE_END.match(after)
    if marked or closes or has_own_line:
        return Sign.PLACED
    # A capital after a word is a name, as in "B) Vitamin C".
    is_name = re.fullmatch(r"[A-Z]", mention[0]) and re.search(r"[A-Z][a-z]{4,} \Z", before)
    return Sign.NONE if is_name and not phrases.OPENING.match(clause) else Sign.DOUBT


def _is_part(before: str, after: str) -> bool:
    """Return whether the label is only a part of an abbreviation, a number or a formula."""
    return bool(phrases.FORMULA_BEFORE.search(before) or phrases.FORMULA_AFTER.match(after))


def _is_disowned(sentence: str, clause: str, after: str) -> bool:
    """Return whether the label is negated, asked about, supposed, counted, or said of others."""
    phrase = _last_phrase(clause)
    return bool(
        phrases.NEGATION.search(clause)
        or phrases.ANYTHING_BUT.search(sentence)
        or phrases.DENIED.match(after)
        or phrases.CONDITION.search(sentence)
        or (phrases.SET_ASIDE.search(phrase) and not phrases.HOLDS_TO.search(phrase))
        or phrases.COUNTED_OR_STRUCK.search(phrase)
        or (phrases.OTHERS.search(phrase) and not phrases.SPEAKER.search(clause))
    )


def _last_phrase(clause: str) -> str:
    """Return the clause without an opening such as "Given my neighbours, "."""
    return clause.rpartition(",")[2]


def _stated(clause: str) -> Sign:
    """Return the sign of a clause that ends by stating an answer, as "I choose" does."""
    if phrases.DECLARATION.search(clause):
        return Sign.FINAL if phrases.FINAL.search(clause) else Sign.DECLARED
    return Sign.CHOSEN if phrases.CHOICE.search(clause) else Sign.NONE


def as_word(label: str) -> str:
    """Return a pattern for the label as a word of its own, unlike "no" in "know" or "no-one"."""
    before = after = ""
    if re.match(LETTER, label[0]):
        before = rf"(?<!{LETTER})(?<!{LETTER}[-'])"
    if re.match(LETTER, label[-1]):
        after = rf"(?![-']?{LETTER})"
    # "1" is no part of "-1", "0.1" or "1.5".
    if label[0].isdigit():
        before += r"(?<!-)(?<!\d\.)"
    if label[-1].isdigit():
        after += r"(?!\.\d)"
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
