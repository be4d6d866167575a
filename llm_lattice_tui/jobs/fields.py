"""The texts in a form's fields: what they set, and which of them a message is about."""

import re
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from llm_lattice_tui.errors import InputError
from llm_lattice_tui.preset.overrides import checked_value, parse_value
from llm_lattice_tui.study.form import Field

# Says that there is no such column or word, where an empty field leaves it to the reader.
NONE = "(nothing)"
# What messages write in the place of a value that only the user knows.
STAND_INS = ("THEIRS", "WORD", "A,B,C", "a,b,c", "x,y,z")
_RANGE = re.compile(r"(\S+) to (\S+) in (\d+)(?: (log|linear))?")
_QUOTED = r""""(?:\\.|[^"\\])*+"|'[^']*+'"""
_ASSIGNMENT = re.compile(rf"""(?:{_QUOTED}|\[(?:{_QUOTED}|[^\]"'])*+\]|[^\s"'\[])++""")

# The text of each field, by its key.
Texts = Mapping[str, str]


class FieldError(InputError):
    """The text of one field is wrong."""

    def __init__(self, key: str, message: str) -> None:
        super().__init__(message)
        self.key = key


def words(text: str) -> list[str]:
    return [word.strip() for word in text.split(",") if word.strip()]


def assignments(key: str, text: str) -> list[str]:
    """Return a field's KEY=VALUE parts. Spaces part them, except in quotes and brackets."""
    if rest := _ASSIGNMENT.sub("", text).strip():
        raise FieldError(key, f"{rest[0]} is not closed in {text}")
    # As in a shell, a whole part may be quoted.
    return [
        each[1:-1] if re.fullmatch(_QUOTED, each) else each for each in _ASSIGNMENT.findall(text)
    ]


def _numbers(field: Field, text: str) -> Any:
    if field.key == "run.temperatures":
        text = re.sub(r"(?<![\w.])\.(?=\d)", "0.", text)
        if found := _RANGE.fullmatch(" ".join(text.split())):
            first, last, count = map(parse_value, found.groups()[:3])
            return {"from": first, "to": last, "count": count, "spacing": found[4] or "linear"}
        if re.search(r"(?<![\d.])\d+,\d+(?![\d.])", text):
            raise InputError("Write decimals with a point, and a space after a comma.")
    elif re.search(r"\d,\d{3}\b", text):
        raise InputError("Write thousands without a comma, and a space between two sizes.")
    values = [*map(parse_value, text.replace(",", " ").split())]
    if any(isinstance(value, str) for value in values):
        raise InputError(f"These must be numbers. {field.about}")
    return values


def _value(field: Field, text: str) -> Any:
    if field.holds in ("value", "choice"):
        return checked_value(field.label, text)
    if field.holds == "numbers":
        return _numbers(field, text)
    if field.holds == "words":
        return words(text)
    if field.holds == "text":
        return text.replace(r"\n", "\n")
    return "" if text == NONE else text


def settings_of(fields: Sequence[Field], texts: Texts) -> dict[str, Any]:
    """Return the values of the fields that are filled in and have a dotted key."""
    settings = {}
    for field in fields:
        if "." in field.key and (text := texts.get(field.key, "").strip()):
            try:
                settings[field.key] = _value(field, text)
            except InputError as error:
                raise FieldError(field.key, str(error)) from None
    return settings


def _option_pattern(field: Field) -> str:
    """Return the pattern of the field's option in a message, with a group for its value."""
    flag, _, start = map(re.escape, field.option.partition(" "))
    return rf"""{flag} (?:'{start}([^']*)'|{start}"([^"]*)"|{start}(\S*))"""


def _value_in(groups: Sequence[str]) -> str:
    single, double, bare = groups
    return single or double or bare.rstrip(",.;")


def _key_pattern(field: Field) -> str:
    return rf"(?<![\w./]){re.escape(field.key)}\b(?!\.\w)"


def offered(field: Field, message: str) -> list[str]:
    """Return the values that a message offers for the field's option."""
    found = re.findall(_option_pattern(field), message) if field.option else []
    values = map(_value_in, found)
    return [value or NONE for value in dict.fromkeys(values) if value not in STAND_INS]


def in_form_words(fields: Sequence[Field], message: str) -> str:
    """Return a message with the fields' labels in the place of the command line's options."""
    message = re.sub(r" \(in a preset, [\w.]+\)", "", message)
    message = message.replace("give --out another folder", "name another Folder")
    for field in fields:
        if field.option:
            message = re.sub(_option_pattern(field), partial(_as_field, field), message)
        if "." in field.key:
            message = re.sub(_key_pattern(field), field.label, message)
    return message


def _as_field(field: Field, found: re.Match[str]) -> str:
    value = _value_in(found.groups(""))
    punctuation = (found[3] or "")[len(value) :]
    entry = field.label if value in STAND_INS else f"{field.label}: {value or NONE}"
    return f"[{entry}]{punctuation}"


def names_a_key_of(text: str, message: str) -> bool:
    """Return whether a message names any key in a field's KEY=VALUE parts."""
    keys = re.findall(r"(?<![^\s\"'])([\w.]+)=", text)
    return any(re.search(rf"(?<![\w./]){re.escape(key)}\b", message) for key in keys)


def named_in(fields: Sequence[Field], message: str) -> list[Field]:
    """Return the fields whose key or option a message names, in the message's order."""
    places = []
    for field in fields:
        patterns = [_option_pattern(field)] if field.option else []
        if "." in field.key:
            name = field.key.rpartition(".")[2]
            patterns += [_key_pattern(field), rf"\bhas {name} ="]
        if patterns and (found := re.search("|".join(patterns), message)):
            places.append((found.start(), field))
    return [field for _, field in sorted(places, key=lambda each: each[0])]
