"""TOML as people type it: read within limits, or refused with the slip that was made."""

import re
import tomllib
from pathlib import Path
from typing import Any

from llm_lattice_tui.base import paths
from llm_lattice_tui.base.disk import MAX_DEPTH, MIB, TOO_DEEP, read_text, require_shallow, unfenced
from llm_lattice_tui.base.text import printable, quoted
from llm_lattice_tui.errors import InputError

MAX_BYTES = MIB
CURLY = "“”„‘’«»"
CURLY_ADVICE = 'write straight quotes, ", for the curly ones'

_PART = r"""(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')"""
# tomllib's memory grows with the square of a key's parts.
_DEEP_KEY = re.compile(rf"(?:^|[\[{{,])[ \t]*+(?:{_PART}[ \t]*+\.[ \t]*+){{{MAX_DEPTH}}}", re.M)
_GRID = re.compile(r"^[\w. ]*?(temperatures|sizes) *= *(\[[\d\s,]*+\])", re.M)
# Advice for a line that is not TOML. The first pattern that matches is used.
_SLIPS = {
    rf"[=\[,]\s*[{CURLY}]|^[{CURLY}]|[{CURLY}]$": CURLY_ADVICE,
    "[\u00a0\u202f\u200b\u3000\ufeff]": "it holds a no-break or invisible space; type it again",
    r"[−–—]\d": "write the minus sign as -",
    r'"[^"]*\\': "put text with a backslash in single quotes",
    r"\b(True|False|TRUE|FALSE)\b": "write true and false in lower case",
    r"^[\w.-]+\s*:": "write KEY = VALUE",
    r"^(;|//)": "a comment starts with #",
    r"\d[, '’]\d{3}\b": "write numbers without thousands separators, and decimals with a point",
    r"=\s*-?\d+,\d+\s*(#|$)|\d,0\d": "write decimals with a point, and a list in square brackets",
    r"(?<![\w.])\.\d|\d\.(?!\w)": "a decimal point needs a digit on both sides",
    r"\d\s*%": "write a share, such as 0.7 for 70%",
    r"=\s*\[.*;": "part the values of a list with commas",
    r"=\s*-?[\d.]+\s*,": "put a list in square brackets",
    r"=\s*\[?\s*(?!true|false)[^\W\d]": "put text in quotes",
}


def parse_toml(text: str) -> dict[str, Any]:
    """Return the data in TOML text, or raise ValueError with the cause."""
    if _DEEP_KEY.search(text):
        raise ValueError(TOO_DEEP)
    try:
        data = tomllib.loads(text)
    except RecursionError:
        raise ValueError(TOO_DEEP) from None
    require_shallow(data)
    return data


def require_plain_commas(key: str, listed: str) -> None:
    """Refuse a list such as [0,5, 1,2], which is four numbers in TOML but was meant as two."""
    inside = r"\d,\d" if key.endswith("temperatures") else r"\d,\d{3}\b"
    if re.fullmatch(r"\s*\[[\d\s,]*\]\s*", listed):
        if re.search(inside, listed) and re.search(r"\d,\s+\d", listed):
            raise InputError(
                f"{key} = {quoted(listed)} may hold decimal commas or thousands separators; write "
                "0.5 and 2500, and a space after every comma of the list"
            )


def read_toml(path: Path, origin: str) -> dict[str, Any]:
    """Return the data in a TOML file, which messages call `origin`."""
    if path.parent == paths.PRESETS:  # our own files, for which the app's first frame waits
        return parse_toml(path.read_text("utf-8"))
    text = unfenced(read_text(path, MAX_BYTES))
    try:
        data = parse_toml(text)
        for found in _GRID.finditer(text):
            require_plain_commas(*found.groups())
    except ValueError as error:
        cause = f"not valid TOML: {str(error)[:200]}{_advice(text, str(error))}"
        raise InputError(printable(f"{origin}: {cause}")) from None
    except InputError as error:
        raise InputError(f"{printable(origin)}: {error}") from None
    return data


def _advice(text: str, complaint: str) -> str:
    """Return the words to add to the parser's complaint: the line, and how to mend it."""
    if text.startswith(("{\\rtf", "PK\x03\x04")):
        return "; this is a word processor's file, so save it as plain text"
    if re.match("Cannot (overwrite|declare)", complaint):
        return "; a key or a section is there twice"
    if not (place := re.search(r"at line (\d+)|at end of document", complaint)):
        return ""
    line = text.split("\n")[int(place[1] or 0) - 1].strip(" \t")[:200]
    slip = next((advice for sign, advice in _SLIPS.items() if re.search(sign, line)), "")
    return (f" in {quoted(line)}" if line else "") + (f"; {slip}" if slip else "")
