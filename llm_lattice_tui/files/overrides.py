"""`--set KEY=VALUE`: reading the text, and changing a preset's data by dotted key."""

import copy
import tomllib
from collections.abc import Iterable, Mapping
from pathlib import PurePath
from typing import Any

from llm_lattice_tui.errors import InputError
from llm_lattice_tui.preset import MODEL_KEYS, RULE_KEYS, SOURCES
from llm_lattice_tui.text import quoted

# Keys whose value is text, even where it looks like a number or a list.
TEXT_KEYS = {
    "name",
    "description",
    *(f"agent.{key}" for key in SOURCES),
    *(f"prompt.{key}" for key in ("template", "system", "item", "separator", "answer_pattern")),
}


def parse_overrides(texts: Iterable[str], model: str | None = None) -> dict[str, Any]:
    overrides = dict(map(_parse, texts))
    if model is not None:
        overrides["agent.model"] = model
    return overrides


def split_assignment(text: str, flag: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not (equals and key.strip()):
        raise InputError(f"{flag} {quoted(text)}: write it as KEY=VALUE")
    return key.strip(), value


def _parse(text: str) -> tuple[str, Any]:
    key, raw = split_assignment(text, "--set")
    value = parse_value(raw)
    if key in TEXT_KEYS and not isinstance(value, str):
        value = raw
    return key, value


def parse_value(raw: str) -> Any:
    """A TOML value. Shells strip quotes, so a bare word, or a list of them, is text."""
    try:
        (value,) = tomllib.loads(f"value = {raw}").values()
    except (ValueError, RecursionError):
        bare = raw.strip()
        if bare.startswith("[") and bare.endswith("]") and not set(bare[1:-1]) & set("[]{}\"'"):
            return [parse_value(word.strip()) for word in bare[1:-1].split(",")]
        return raw
    return value


def apply_overrides(data: dict[str, Any], overrides: Mapping[str, Any]) -> dict[str, Any]:
    data = copy.deepcopy(data)
    chosen = [key for key in SOURCES if f"agent.{key}" in overrides]
    if chosen and isinstance(agent := data.get("agent"), dict):
        # A new source takes the old one's place, and the keys that only the old one understood.
        stale = [*SOURCES, *(MODEL_KEYS if "rule" in chosen else ())]
        if "rule" not in chosen or overrides["agent.rule"] != agent.get("rule"):
            stale += RULE_KEYS
        for key in stale:
            agent.pop(key, None)
    for key, value in overrides.items():
        *sections, last = key.split(".")
        table = data
        for section in sections:
            table = table.setdefault(section, {})
            if not isinstance(table, dict):
                raise InputError(f"--set {key}: {section} holds a value, not keys; set it whole")
        table[last] = plain(value)
    return data


def plain(value: Any) -> Any:
    """What a notebook passes, such as arrays, tuples and paths, as TOML would give it."""
    if isinstance(value, PurePath):
        return str(value)
    if isinstance(value, list | tuple | range):
        return [plain(each) for each in value]
    return value.tolist() if hasattr(value, "tolist") else copy.deepcopy(value)
