"""Numbers and foreign text, made fit to show."""

import difflib
import math
import re
from collections.abc import Iterable, Mapping
from typing import Any

_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_SURROGATE = re.compile("[\ud800-\udfff]")


def printable(text: str) -> str:
    """Return the text as one line in which escape codes are shown, not obeyed."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)


def without_surrogates(text: str) -> str:
    """Return the text with U+FFFD for each half of a UTF-16 character, which UTF-8 cannot hold."""
    return _SURROGATE.sub("\ufffd", text)


def shortened(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"


def quoted(text: str, limit: int = 70) -> str:
    return f'"{printable(shortened(text, limit))}"'


def slug(text: str, empty: str = "study") -> str:
    """Return the text as a name that is safe as one part of a path."""
    return re.sub(r"[^\w.+=-]+", "-", text).strip("-.")[:60] or empty


def closest(word: str, known: Iterable[str]) -> str | None:
    return next(iter(difflib.get_close_matches(word.lower(), list(known), n=1)), None)


def suggestion(word: str, known: Iterable[str]) -> str:
    """Return "; did you mean …?" when a known word is close, and "" otherwise."""
    close = closest(word, known)
    return f"; did you mean {close}?" if close else ""


def with_error(value: float | None, error: float | None) -> str:
    """Return a value rounded to the digits that its error supports, four decimals at most."""
    if value is None:
        return "–"
    if error is None:
        return f"{value:.3g} ± ?"
    if error == 0:
        return f"{value:z.4g}"
    leading = math.floor(math.log10(error))
    # An error that starts with 1 or 2 gets a second digit.
    digits = min(4, max(0, 1 - leading if error < 3 * 10.0**leading else -leading))
    return f"{value:z.{digits}f} ± {max(error, 1e-4):.{digits}f}"


def bar(share: float, width: int, rest: str = " ") -> str:
    whole, eighths = divmod(round(share * width * 8), 8)
    return ("█" * whole + " ▏▎▍▌▋▊▉"[eighths].strip()).ljust(width, rest)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def percentage(share: float) -> str:
    """Return a share in whole per cent, without rounding it to all or to none."""
    if 0.995 <= share < 1 - 1e-9:
        return "over 99%"
    return "under 1%" if 1e-9 < share <= 0.005 else f"{share:.0%}"


def listed(words: Iterable[str]) -> str:
    """Return the words as a list in prose: "a, b and c"."""
    *rest, last = words
    return f"{', '.join(rest)} and {last}" if rest else last


def duration(seconds: float) -> str:
    for unit, length in (("years", 31_557_600), ("days", 86_400), ("h", 3_600), ("min", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:,.0f} {unit}"
    return f"{max(seconds, 1):.0f} s"


def complaint(error: Mapping[str, Any]) -> str:
    """Return pydantic's complaint as words that can follow the name of the key."""
    return str(error["msg"]).replace("Input should", "must").removeprefix("Value error, ")
