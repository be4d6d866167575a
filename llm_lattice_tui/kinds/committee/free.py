"""Reading an answer that is no choice, a number or a short text, from a reply or from gold.

The answer is what a person would take from the reply: what follows a mark such as "Answer:", or
else the closing number. A wrong reading is worse than none, so a reply with two answers has none.
"""

import re
from collections.abc import Iterable, Iterator
from fractions import Fraction
from functools import lru_cache
from typing import Literal, NamedTuple

from llm_lattice_tui.agents.reader import without_thoughts
from llm_lattice_tui.kinds.committee.numerals import NUMERAL, in_words, plain, spelled

# How free answers are compared: as numbers, or as short texts.
FreeForm = Literal["number", "free"]

# How many characters beside a mark or a number are looked at, which keeps long replies quick.
REACH = 400
# The most words of a text answer, with a mark and without one.
MARKED_WORDS, UNMARKED_WORDS = 15, 6

_MARK = re.compile(
    r"(?P<box>\\(?:boxed|fbox) ?\{)|(?P<tag><answer>)"
    # Markdown starts a heading in the same way, but puts more below it.
    r"|(?P<hashes>(?<!#)####(?!#)(?![ *]*+(?:final )?answer\b)"
    r"(?= ?[-$]?\d\S*+(?<!\.)(?-i: [a-z]+)? ?$|[^\n]{0,200}+\s{0,9}\Z))"
    r"|(?P<final>\bfinal[ _])?(?:(?<=_)|\b)answer"
    r"(?:[*_\"]{0,3} ?[:=]|(?P<verb>(?: to (?:the|this|your) \w+)? (?:is|(?:would|should|must) be)"
    r"\b(?: still\b)?:?)|(?<![a-km-z] answer)[*_]{0,3} ?$)"
    r"|^[* ]{0,3}(?-i:A)\*{0,2}:(?![^\n]*+\n[* ]{0,3}B\*{0,2}:)",
    re.IGNORECASE | re.MULTILINE,
)
# Before a mark, these say that the answer is not the one which the reply now gives.
_DISOWNED = re.compile(
    r"(?i)(?:\b(?:their|your|his|her|previous|earlier|original|initial|first|old|other|wrong"
    r"|incorrect)|\w's|s'|\b(?:if|whether|find|to get|(?:says?|said|claims?)(?: that)?) the) \Z"
)
_CORRECTION = re.compile(
    r"(?i)\b(?:wait|actually|correct(?:ion|ed)|mistake|oops|sorry|revised|updated|wrong|I mean"
    r"|second thought|re-?(?:check|calculat|consider)\w*|(?:correct|right) answer)\b"
)
_SECOND_THOUGHT = re.compile(r"(?im)(?:^|[.!] )(?:but )?(?:wait|actually|oops|correction|or)\b")
_REFUSAL = re.compile(
    r"(?i)\b(?:(?:can ?not|can't|unable to|impossible to|not possible to|won't) (?:be )?"
    r"(?:answer|determin|solv|tell|say|calculat|help|know)|(?:don't|do not) know|no idea"
    r"|(?:not|n't have) enough information|insufficient information|I(?:'m| am) (?:not |un)sure)"
)
_NO_TEXT = re.compile(r"unknown|n/a|not sure|unsure|no answer|.*answer is .*|.* or .*")
_LEAD_IN = re.compile(r"\A(?:(?:i think|i believe|it is|it's|probably|most likely) )+")
_SENTENCE_END = re.compile(
    r"(?i)\n|(?=[.!])(?<!\b[a-z])(?<!\b(?:mr|ms|dr|st|mt|jr|vs|rs))(?<!\bmrs)(?<!approx)[.!]\** "
)
_REASON = re.compile(r"(?i) (?:because|since)\b|, (?:as|which|not|given)\b|;| - (?=[a-z])|—")
# A text may hold full stops, dashes and brackets itself, so only prose after it is cut off.
_NEXT_SENTENCE = re.compile(
    r"\n|(?<!\b[A-Z])(?<!\b(?:Mr|Ms|Dr|St|Mt|Jr|vs))(?<!\bMrs)[.!]\** (?=\**(?:"
    r"(?:Its?|Th(?:is|at|ere|ey|ese)|I|She|He|We|Because|Since|Explanation|Reason|Note|Hope|Let)"
    r"\b|[A-Z]\S*+(?: \S++){3}))"
)
_TEXT_REASON = re.compile(
    r"(?i) (?:because|since)\b|, (?:as|which|not|given)\b|(?:;| -|—) ?(?=[a-z']{2,}(?: \S++){2})"
)
_GLOSS = re.compile(r"(?<=\s)\((?!or\b)(?=[^()]*?[^\W\d]{3})[^()\\^=+]*\)")
_JSON_STRING = re.compile(r'"([^"\n]*)"\s*[,}]')
# A second number that is offered beside the first, and not as a reason.
_ALTERNATIVE = re.compile(
    r"(?i)\d[^\d;]{0,20}(?:; ?|\b(?:possibly|maybe|perhaps|could be|might be) )\$?-?\d[\d,.]*\W*\Z"
)
_HEARSAY = re.compile(
    r"(?i)\b(?:others?|agents?(?: \d+)?|peers?|colleagues?|someone|majority)'?(?: who| all)? "
    r"(?:said|says?|answer(?:ed|s)?|claim\w*|suggest\w*|who)\b"
)
_CLAUSE = re.compile(r"(?i)[,;] |,? (?:but|although|though|even though|while|whereas|unlike) ")
_AGREEING = re.compile(r"(?i)(?<!not )(?<!n't )\b(?:agree|(?:is|are|was|were) (?:right|correct))\b")
_EXPLANATION = re.compile(r"(?i)\W*+(?:explanation|reason|because|note|check|here|this|why)")
# A sentence whose numbers are no result, such as a remark or the number of a step.
_AFTERWORD = re.compile(
    r"(?i) ?\([^()]*\)?\.?\Z|\W*+(?:note|confidence)\b|I.{,9}% (?:sure|confident)"
)
_STEP = re.compile(r"(?m)^ ?\d\d?[.)] (?=\D)")
_ASIDE = re.compile(r"<<[^<>]*>>|(?<=\s)\((?!or\b)[^()]*\)")
_BOLD = re.compile(r"\*\*([^*\n]+)\*\*")
# Between two numbers, these make a list, a range or a sum of them.
_JOINT = re.compile(
    r"(?i)%?(?:(?: [a-z]+){0,2},? \(?or(?: [a-z]+){0,2}| ?(?:to|and|[-+*/÷x,]|\}\{))? ?"
)
_ABOUT = re.compile(r"(?i)(?:[\W_]|about|approximately|exactly|indeed)*+")
# Before a number, these show that it is not meant as the answer.
_NOT_AN_ANSWER = re.compile(
    r"(?i)(?:\b(?:not|isn't|question|step|problem|agent)|sqrt|√|[a-z]\}\{)[ #({]{0,2}\Z"
)
_UNFINISHED = re.compile(r" ?(?:\\pi|π|\\sqrt|√|[-+÷] ?\Z|\}\{)")
_TWO_UNITS = re.compile(
    r"\d (?:hours?|minutes?|dollars?|feet|foot|pounds?),?(?: and)? \d+ (?:min|sec|cent|inch|ounce)"
)
_FOR_HOW_MANY = re.compile(r"(?i)\b(?:for|in|after|per|over|from|on|every)(?: the| all)* \Z")
_SHARE = re.compile(r"0\.\d+|1|\d+/[1-9]\d*")
_PERCENT = re.compile(r"(?i)(?<=\d) ?(?:%|per ?cent\b)")
_OUT_OF = re.compile(r"(?i)(?<=\d) out of (?:the |every )?(\d+(?:[.,]\d+)*+)")
_BARE = re.compile(r"[\W_]*+0(?: ?[^\W\d]+){0,3}[\W_]*")


class _Marked(NamedTuple):
    """The answer that one mark points to."""

    answer: str | None
    is_final: bool
    end: int


def read_free(reply: str, form: FreeForm, question: str = "") -> str | None:
    """Return the answer in its one spelling, or None if the reply gives none, or two.

    The `question` tells a result from the numbers that an unmarked reply only repeats.
    """
    text = _cleaned(reply)
    if not (marked := [*_marked(text, form)]):
        return _closing_number(text, question) if form == "number" else _unmarked_text(text)
    answer = _last_word(text, marked)
    if form == "number" and (doubt := _SECOND_THOUGHT.search(text, marked[-1].end)):
        return answer if _closing_number(text[doubt.end() :]) in (None, answer) else None
    return answer


# A reply is read several times on its way from the server.
@lru_cache(512)
def read_beside(reply: str, form: FreeForm, question: str, gold: str | None) -> str | None:
    """Return `read_free`, but with "25%" and "1 out of 4" as 0.25 if the right answer is a share.

    That holds for wrong answers too, so that none is counted apart for the way it was written.
    """
    answer = read_free(reply, form, question)
    if form != "number" or answer == gold or not (gold and _SHARE.fullmatch(gold)):
        return answer
    if not 0 < Fraction(gold) <= 1:
        return answer
    text = _PERCENT.sub("e-2", plain(reply))
    if Fraction(gold) < 1:  # 1 is more likely a count
        text = _OUT_OF.sub(r"/\1", text)
    return read_free(text, form, question)


def read_gold(gold: str, form: FreeForm) -> str | None:
    """Return a right answer as `read_free` spells it. Its cell is as good as a mark."""
    if form == "number" or is_marked(gold):
        return read_free(gold, form)
    text = _cleaned(gold)
    return None if "\n" in text else _text(_first_words(text), MARKED_WORDS)


@lru_cache(512)
def is_marked(reply: str) -> bool:
    """Return whether a mark such as "Answer:" points to the reply's answer."""
    return any(_marked(_cleaned(reply), "free"))


def is_number(gold: str) -> bool:
    """Return whether a right answer is a number, marked or alone. "Apollo 11" is none."""
    if is_marked(gold):
        return read_free(gold, "number") is not None
    text = _cleaned(gold)
    found = NUMERAL.match(text)
    is_alone = found and re.fullmatch(r" ?[%°$€]?\.?", text[found.end() :])
    return bool(found and is_alone and spelled(found[0]))


def form_of(golds: Iterable[str]) -> FreeForm:
    """Return how the answers to questions with these right answers are compared."""
    return "number" if all(map(is_number, golds)) else "free"


def _cleaned(reply: str) -> str:
    return plain(without_thoughts(reply)).strip()


def _marked(text: str, form: FreeForm) -> Iterator[_Marked]:
    """Yield what each mark points to, unless it only heads the working or is someone else's."""
    digits = [found.start() for found in re.finditer(r"\d+", text)] or [0]
    marks = [*_MARK.finditer(text)]
    for mark, following in zip(marks, [*marks[1:], None], strict=False):
        if _DISOWNED.search(text[max(0, mark.start() - 30) : mark.start()]):
            continue
        end = min(following.start() if following else len(text), mark.end() + REACH)
        after = re.sub(r"\A(?:[*_]*+(?:[\s:]|\Z))+", "", text[mark.end() : end])
        if end == mark.end() + REACH and not _SENTENCE_END.search(after):
            after = after.rpartition(" ")[0]  # half of a number is another number
        span = _braced(after) if mark["box"] else _span(after.partition("</answer>")[0], form)
        is_final = any(mark[name] for name in ("box", "tag", "hashes", "final"))
        if form == "free":
            answer = _text(span, MARKED_WORDS)
        else:
            answer = _number(span, is_marked=True) if NUMERAL.search(span) else in_words(span)
            rest = after[len(span) :]
            goes_on = digits[-1] >= end - len(rest) and not _EXPLANATION.match(rest)
            if re.match(r"\d[.)] \S.*\n+\s*\d[.)] ", after):
                continue  # a list of steps
            is_heading = digits[0] > mark.start() or "\n" in text[mark.end() : mark.end() + 4]
            if goes_on and is_heading and not is_final and not _is_bare(span):
                continue
            if not answer and not re.search(r"\d", span) and (mark["verb"] or goes_on):
                continue
        if not answer and following and not re.search(r"\d| or ", span):
            continue  # as in "Final answer: the answer is 18"
        if form == "number" and _ALTERNATIVE.search(span):
            answer = None
        if not (mark["verb"] and re.match(r"(?i)(?:not|(?:in)?correct|wrong)\b", span)):
            yield _Marked(answer, is_final, mark.end())


def _last_word(text: str, marked: list[_Marked]) -> str | None:
    """Return the last marked answer, if it agrees with those before it or overrules them."""
    last = after = marked[-1]
    for earlier in reversed(marked[:-1]):
        if _CORRECTION.search(text, earlier.end, after.end):
            break
        if earlier.answer != last.answer and (earlier.is_final or not last.is_final):
            return None
        if earlier.is_final:
            last = earlier
        after = earlier
    return last.answer


def _braced(text: str) -> str:
    """Return the text up to the brace that closes a box, or "" if none does."""
    depth = 0
    for brace in re.finditer("[{}]", text):
        depth += 1 if brace[0] == "{" else -1
        if depth < 0:
            return text[: brace.start()]
    return ""


def _sentence(text: str) -> str:
    return _SENTENCE_END.split(text, maxsplit=1)[0]


def _span(text: str, form: FreeForm) -> str:
    """Return the part of the text after a mark that holds the answer."""
    if in_json := _JSON_STRING.match(text):
        return in_json[1]
    return _sentence(text) if form == "number" else _first_words(text)


def _first_words(text: str) -> str:
    """Return a text answer without a sentence that follows it. "Gen. Grant" stays whole."""
    return _NEXT_SENTENCE.split(text, maxsplit=1)[0]


def _claim(sentence: str) -> str:
    """Return a sentence without its reasons, and without what it has in brackets."""
    return _REASON.split(_ASIDE.sub("", sentence), maxsplit=1)[0]


def _is_bare(sentence: str) -> bool:
    """Return whether a sentence claims a number, with at most its unit."""
    return bool(_BARE.fullmatch(NUMERAL.sub("0", _claim(sentence))))


def _closing_number(text: str, question: str = "") -> str | None:
    """Return the number in the last sentence that has one, or one that opens a reply by itself."""
    first, _, rest = text[:REACH].partition("\n")
    stands_alone = re.fullmatch(r"\*\*[^*]+\*\*\.?|[$€£]?-?[\d,.]*\d", first) and rest[:1] == "\n"
    if _is_bare(first) and (_EXPLANATION.match(rest) or (stands_alone and "=" not in rest)):
        return _number(first, is_marked=True)
    sentences = _SENTENCE_END.split(_STEP.sub("", text) if "\n" in text else text)
    for sentence in reversed(sentences):
        if _REFUSAL.search(sentence) or re.match(r"(?i)how (?:many|much)\b", sentence):
            return None
        is_aside = len(sentences) > 1 and _AFTERWORD.match(sentence)
        if len(sentence) > REACH:
            sentence = sentence[-REACH:].partition(" ")[2]
        if NUMERAL.search(own := _without_hearsay(sentence)) and not is_aside:
            return _number(own, is_marked=False, question=question)
    return in_words(text[:REACH])


def _without_hearsay(sentence: str) -> str:
    """Return a sentence without the clauses that only tell what other agents answered."""
    if not _HEARSAY.search(sentence):
        return sentence
    clauses = _CLAUSE.split(sentence)
    return ", ".join(c for c in clauses if not _HEARSAY.search(c) or _AGREEING.search(c))


def _number(sentence: str, *, is_marked: bool, question: str = "") -> str | None:
    """Return the one number that a sentence gives as its result."""
    if _REFUSAL.search(_claim(sentence)):
        return None
    shorter = [_ASIDE.sub("", sentence)]
    if is_marked or _is_bare(sentence) or not re.search(r"[=;]|, | so ", sentence):
        shorter.insert(0, _claim(sentence))
    sentence = next(filter(NUMERAL.search, shorter), sentence)
    sides = re.split("[=≈]", sentence)
    # In "18 = 3 + 15" the result comes first.
    is_reversed = len(sides) == 2 and _is_bare(sides[0]) and not _is_bare(sides[1])
    result = sides[0] if is_reversed else sides[-1]
    bold = {spelled(n) for part in _BOLD.findall(result) for n in NUMERAL.findall(part)}
    # In "4 out of 5", the whole is not the result.
    result = _OUT_OF.sub("", re.sub(r"\*\*|_|(?<=\d)\$", "", result))
    if not (found := [*NUMERAL.finditer(result)]):
        return None
    if _TWO_UNITS.search(result):
        return None
    values = [spelled(each[0]) for each in found]
    gaps = NUMERAL.split(result)
    leads = bool(_ABOUT.fullmatch(gaps[0])) and (is_marked or len(sides) > 1)
    is_price = "$" in found[0][0] and result.count("$") == 1
    if len(bold) == 1 and bold <= {*values}:
        at = values.index(bold.pop())
    elif leads or (is_price and all(map(_FOR_HOW_MANY.search, gaps[1:-1]))):
        at = 0
    elif is_marked and len({*values}) > 1:
        return None
    elif len({*values}) > 1 and _FOR_HOW_MANY.search(gaps[-2]):
        # In "120 pages in 4 hours", either number may be the one that was asked for.
        given = {*map(spelled, NUMERAL.findall(plain(question)))}
        new = [at for at, value in enumerate(values) if value not in given]
        if len(new) > 1 and not gaps[-2].endswith(" for "):
            return None
        at = new[-1] if new else len(found) - 1
    else:
        at = len(found) - 1
    # The gap at an index lies before the number at that index.
    for gap in {at, at + 1} - {0, len(found)}:
        is_restated = values[gap - 1] == values[gap] and " or " in gaps[gap]
        if _JOINT.fullmatch(gaps[gap]) and not is_restated:
            return None
    if _NOT_AN_ANSWER.search(gaps[at]) or _UNFINISHED.match(gaps[at + 1]):
        return None
    return values[at]


def _unmarked_text(text: str) -> str | None:
    """Return the text of a reply that is one short sentence, or the one bold part of it."""
    if len(text) > REACH or _first_words(text) != text or text.endswith("?"):
        return None
    return _text(text, UNMARKED_WORDS)


def _text(sentence: str, most_words: int) -> str | None:
    """Return a short text without case, articles, and the punctuation around it."""
    if len(sentence) > REACH or _REFUSAL.search(sentence):
        return None
    claim = _TEXT_REASON.split(_GLOSS.sub("", sentence), maxsplit=1)[0]
    if len(bold := _BOLD.findall(claim)) == 1 and not re.search(r" (?:or|not) ", claim):
        claim = bold[0]
    text = " ".join(re.sub(r'\*\*|[`"“”]', "", claim).casefold().split())
    text = text.lstrip("*_' ").rstrip("*_' .,!?:。")
    text = re.sub(r"\A\$(.+)\$\Z", r"\1", text).strip()
    text = re.sub(r"(?<!\S)(?:an?|the) (?=\w)", "", text)
    text = _LEAD_IN.sub("", text)
    if NUMERAL.fullmatch(text):
        return spelled(text) or text
    if not re.search(r"\w", text) or _NO_TEXT.fullmatch(text) or len(text.split()) > most_words:
        return None
    return text
