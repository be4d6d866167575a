"""`--set KEY=VALUE`: reading the text, and changing a preset's data by dotted key."""

import copy
import re
from collections.abc import Iterable, Mapping
from pathlib import PurePath
from typing import Any

from llm_lattice_tui.base.disk import MAX_DEPTH, TOO_DEEP
from llm_lattice_tui.base.text import printable, quoted
from llm_lattice_tui.errors import InputError
from llm_lattice_tui.preset.agent import RULE_KEYS, SOURCES, AgentSettings
from llm_lattice_tui.preset.sections import SECTIONS
from llm_lattice_tui.preset.toml_text import (
    CURLY,
    CURLY_ADVICE,
    parse_toml,
    require_plain_commas,
)

# Keys whose value is text, even where it looks like a number or a list.
TEXT_KEYS = {
    "name",
    "description",
    *(f"agent.{key}" for key in SOURCES),
    *(f"prompt.{key}" for key in ("template", "system", "item", "separator", "answer_pattern")),
    *("prompt.alone", "prompt.reflect"),
}


def is_text_key(key: str) -> bool:
    """Return whether a key's value is text: one of TEXT_KEYS, or the name of a kind's file."""
    section, _, name = key.partition(".")
    return key in TEXT_KEYS or (section in SECTIONS and name in SECTIONS[section].FILES)


def parse_overrides(texts: Iterable[str], model: str | None = None) -> dict[str, Any]:
    overrides = dict(map(_parse, texts))
    if model is not None:
        overrides["agent.model"] = model
    return overrides


def split_assignment(text: str, flag: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not (equals and key.strip()):
        raise InputError(f"{flag} {quoted(text)}: write it as KEY=VALUE")
    if re.search("[\ud800-\udfff]", text):
        raise InputError(f"{flag} {quoted(text)}: not UTF-8 text; check the terminal's encoding")
    return key.strip(), value


def _parse(text: str) -> tuple[str, Any]:
    key, raw = split_assignment(text, "--set")
    return key, _text(raw) if is_text_key(key) else checked_value(f"--set {key}", raw)


def _text(raw: str) -> str:
    """Return the text as typed, without the quotes around it all."""
    if len(bare := raw.strip()) > 1 and bare[0] in CURLY and bare[-1] in CURLY:
        raise InputError(f"--set {quoted(bare)}: {CURLY_ADVICE}, or around them to keep them")
    return value if isinstance(value := parse_value(raw), str) else raw


def checked_value(where: str, raw: str, *, texts: bool = False) -> Any:
    """Parse a value, refusing the slips that would still give one. `texts` is for lists of text."""
    where = printable(where[:100])
    require_plain_commas(where, raw)
    if words := _bare_words(raw):
        if any(word[0] in CURLY for word in words if word):
            raise InputError(f"{where}: {CURLY_ADVICE}")
        if texts:
            return words  # 3.10 is not 3.1
    return parse_value(raw)


def _bare_words(raw: str) -> list[str]:
    if found := re.fullmatch(r"""\[([^\[\]{}"']*)\]""", raw.strip()):
        if inside := found[1].strip().removesuffix(","):
            return [word.strip() for word in inside.split(",")]
    return []


def parse_value(raw: str) -> Any:
    """Parse a TOML value. Shells strip quotes, so a bare word, or a list of them, is text."""
    try:
        (value,) = parse_toml(f"value = {raw}").values()
    except ValueError:
        return [*map(parse_value, _bare_words(raw))] or raw
    return value


def apply_overrides(data: dict[str, Any], overrides: Mapping[str, Any]) -> dict[str, Any]:
    data = copy.deepcopy(data)
    chosen = [key for key in SOURCES if f"agent.{key}" in overrides]
    if chosen and isinstance(agent := data.get("agent"), dict):
        # A new source takes the old one's place, and the keys that only the old one understood.
        is_same_rule = "rule" in chosen and overrides["agent.rule"] == agent.get("rule")
        for key in (*SOURCES, *AgentSettings.unused_keys(chosen[0])):
            if not (is_same_rule and key in RULE_KEYS):
                agent.pop(key, None)
        if "function" in chosen and agent.get("mode") == "logprobs":
            del agent["mode"]
    for kind, _, name in (key.partition(".") for key in overrides):
        if kind in SECTIONS and isinstance(data.get(kind), dict):
            for other in SECTIONS[kind].REPLACES.get(name, ()):
                data[kind].pop(other, None)
    for key, value in overrides.items():
        *sections, last = key.split(".")
        if len(sections) >= MAX_DEPTH:
            raise InputError(f"--set {quoted(key, 30)}: {TOO_DEEP}")
        table = data
        for section in sections:
            table = table.setdefault(section, {})
            if not isinstance(table, dict):
                raise InputError(
                    printable(f"--set {key}: {section} holds a value, not keys; set it whole")
                )
        table[last] = plain(value)
    return data


def plain(value: Any) -> Any:
    """Return a notebook's value, such as an array, a tuple or a path, as TOML would give it."""
    if isinstance(value, PurePath):
        return str(value)
    if isinstance(value, list | tuple | range):
        return [plain(each) for each in value]
    return value.tolist() if hasattr(value, "tolist") else copy.deepcopy(value)
