"""Numbers as people and models write them, and the one spelling of each."""

import re
import unicodedata
from fractions import Fraction

# A longer number is no answer, and would take long to convert.
MAX_DIGITS = 100

_SCALES = {"hundred": 2, "thousand": 3, "k": 3, "million": 6, "billion": 9, "trillion": 12}
_UNITS = "zero one two three four five six seven eight nine"
_TEENS = "ten eleven twelve thirteen fourteen fifteen sixteen seventeen eighteen nineteen"
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_WORDS = {word: value for value, word in enumerate(f"{_UNITS} {_TEENS}".split())}
_WORDS |= {word: 20 + 10 * place for place, word in enumerate(_TENS.split())}
_IN_WORDS = re.compile(
    rf"(?i)\W*+(?:({_TENS.replace(' ', '|')})[- ])?({'|'.join(_WORDS)})"
    rf"(?: (?!{'|'.join(_SCALES)}|dozen|half|third|quarter|\w+th|or\b|of\b|{'|'.join(_WORDS)})"
    r"[a-z]+)?\W*"
)

_SIGNS = str.maketrans({"−": "-", "’": "'", "⁄": "/", "–": "-", "×": "*", "·": "*"})
_VULGAR, _RAISED = re.compile("[¼-¾⅐-⅞]"), re.compile("[⁰¹²³⁴-⁹⁻]+")
# Between two numbers, "minus" subtracts.
_NEGATIVE = re.compile(r"(?i)(?:\bnegative|(?:^|(?<=[:=] )|(?<=\bis ))minus) (?=\$?\d)")
_SHORT_SCALES = {"K": "thousand", "M": "million", "B": "billion", "bn": "billion"}
_SHORT_SCALE = re.compile(r"([$€£]\d[\d,.]{0,30}+)(K|M|B|bn)\b")
_LATEX = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"\{,\}|(?<=\d),?\\[,!](?=\d{3})", ","),
        (r"\\(?:text|math|mbox)[a-z]{0,6} ?\{([^{}]{0,200})\}", r"\1"),
        (r"(-?)\\[dt]?frac ?(?:\{(-?[\d.,]{1,99})\}|(\d)) ?(?:\{([\d.,]{1,99})\}|(\d))",
         r" \1\2\3/\4\5"),
        (r"\^\{?\\circ\}?", "°"),
        (r"\^\{(-?\d{1,9})\}", r"^\1"),
        (r"\\(?:times|cdot)\b", "*"),
        (r"\\div\b", "÷"),
        (r"\\approx\b", "≈"),
        (r"\\([$%])", r"\1"),
        (r"\\[()\[\],;! ]|\\(?:left|right|q?quad)\b|\$\$", " "),
    )
]  # fmt: skip

# A whole run of digits and of what joins them, so that no part of "3:30" or "2^10" is a number.
NUMERAL = re.compile(
    r"(?:(?<![A-Za-z\d)%-])-)?(?:[$€£¥₹] ?-?)?(?<![A-Za-z\d^.])\.?\d++"
    r"(?:[.,:]\d++| ?/ ?\d++| \d{3}(?![\d-])| \d++/\d++|[eE][-+]?\d++|(?: ?[*x] ?10)?\^-?\d++)*+"
    r"(?:k\b| (?i:hundred|thousand|million|billion|trillion)\b)?"
)
_DECIMAL = r"(?:[1-9]\d{0,2}(?:[, ]\d{3})+|\d+)(?:\.\d+)?|\.\d+"
_PARTS = re.compile(
    rf"(?:(?P<whole>\d+) (?=\d+/))?(?P<top>{_DECIMAL})(?: ?/ ?(?P<bottom>{_DECIMAL}))?"
    r"(?:(?:e| ?[*x] ?10\^)(?P<power>[-+]?\d{1,3}))? ?(?P<scale>[a-z]+)?"
)


def plain(text: str) -> str:
    """Return the text with LaTeX, raised digits and signs such as − and ½ in plain characters."""
    if not text.isascii():
        # Normalising alone would make 11/2 of 1½, and 52 of 5².
        text = _RAISED.sub(r"^\g<0>", _VULGAR.sub(r" \g<0>", text))
        text = unicodedata.normalize("NFKC", text).translate(_SIGNS)
    for pattern, replacement in _LATEX:
        text = pattern.sub(replacement, text)
    text = re.sub(r"[^\S\n]+", " ", text)
    text = _NEGATIVE.sub("-", text)
    return _SHORT_SCALE.sub(lambda found: f"{found[1]} {_SHORT_SCALES[found[2]]}", text)


def spelled(numeral: str) -> str | None:
    """Return a match of NUMERAL in its one spelling, or None if it is no single number."""
    digits = numeral.lstrip("-$€£¥₹ ")
    if len(digits) > 2 * MAX_DIGITS or not (parts := _PARTS.fullmatch(digits.lower())):
        return None
    top, bottom = (Fraction(re.sub("[, ]", "", parts[name] or "1")) for name in ("top", "bottom"))
    if not bottom:
        return None
    power = int(parts["power"] or 0) + _SCALES.get(parts["scale"], 0)
    value = (int(parts["whole"] or 0) + top / bottom) * Fraction(10) ** power
    text = _written(value)
    if len(text) > MAX_DIGITS:
        return None
    return f"-{text}" if value and "-" in numeral.removesuffix(digits) else text


def _written(value: Fraction) -> str:
    """Return a decimal where that ends, and otherwise a fraction in its lowest terms."""
    if value.denominator == 1 or 10**MAX_DIGITS % value.denominator:
        return str(value)
    whole, rest = divmod(int(value * 10**MAX_DIGITS), 10**MAX_DIGITS)
    return f"{whole}.{rest:0{MAX_DIGITS}}".rstrip("0")


def in_words(text: str) -> str | None:
    """Return the number below 100 that a text such as "twenty-one eggs" is, if it is one."""
    if not text.isascii() or not (found := _IN_WORDS.fullmatch(text)):
        return None
    return str(sum(_WORDS[word.lower()] for word in found.groups() if word))
