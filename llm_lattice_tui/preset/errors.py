"""Pydantic's complaints about a preset, put as what is wrong, where, and what to do."""

import re
from collections.abc import Mapping
from typing import get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from llm_lattice_tui.base.text import closest, complaint, printable, shortened
from llm_lattice_tui.preset import KIND_KEY, NEEDS_ONE_KIND, Preset
from llm_lattice_tui.preset.grid import TemperatureRange
from llm_lattice_tui.preset.sections import SECTIONS


def known_keys(model: type[BaseModel] = Preset, prefix: str = "") -> list[str]:
    keys = []
    for name, field in model.model_fields.items():
        if field.validation_alias == KIND_KEY:
            for section, settings in SECTIONS.items():
                keys += [section, *known_keys(settings, f"{section}.")]
            continue
        keys.append(prefix + (field.alias or name))
        for kind in (field.annotation, *get_args(field.annotation)):
            if isinstance(kind, type) and issubclass(kind, BaseModel):
                keys += known_keys(kind, f"{prefix}{name}.")
    return keys


def explain(error: ValidationError, origin: str, blame: Mapping[str, str]) -> str:
    # A mistyped key also leaves the right one missing, and is the cause.
    first = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
    key = ".".join(part for part in first["loc"] if isinstance(part, str))
    if key.startswith("agent.options."):
        key = ".".join(key.split(".")[:3])  # what follows names a member of the union
    elif key.startswith("agent.beta."):
        key = "agent.beta"
    origin = next((blame[each] for each in blame if f"{key}.".startswith(f"{each}.")), origin)
    return printable(f"{origin}: {_sentence(key, first)}")


def _sentence(key: str, error: ErrorDetails) -> str:
    kind, got = error["type"], error["input"]
    if kind == "extra_forbidden":
        return f"unknown key {key[:100]}{_meant(key[:100])}"
    if key == KIND_KEY:
        return NEEDS_ONE_KIND
    if kind == "missing":
        named = key if "." in key else f"[{key}]"
        return f"{named} is missing; `llm-lattice presets demo` shows one"
    if kind == "value_error":
        return f"{'[agent]' if key == 'agent' else key} {complaint(error)}".strip()
    limits = error.get("ctx", {})
    wanted = {
        "model_type": f"must be a section, [{key}]",
        "list_type": "must be a list in square brackets",
        "int_type": "must be a whole number",
        "float_type": "must be a number",
        "string_type": "must be text in quotes",
        "bool_type": "must be true or false",
        "too_short": f"needs at least {limits.get('min_length')} values",
        "too_long": f"takes at most {limits.get('max_length')} values",
        "string_too_short": "must not be empty",
    }.get(kind, complaint(error))
    if key.startswith("agent.options."):
        wanted = "must be a number, true, false, a text or a list of texts"
    try:
        shown = repr(got)
    except ValueError:  # a whole number of thousands of digits
        shown = "enormous"
    return f"{key} {wanted}, but is {shortened(shown, 60)}{_slip(kind, got)}"


def _slip(kind: str, got: object) -> str:
    if kind in ("int_type", "float_type", "list_type") and isinstance(got, str):
        if re.fullmatch(r"-?\d+,\d+|0\d+", got):
            return "; write decimals with a point, and no thousands separators"
        if re.fullmatch(r"-?\d{1,19}(\.\d+)?", got):
            return "; remove the quotes"
    return ""


def _meant(key: str) -> str:
    section, _, name = key.rpartition(".")
    keys = [*known_keys(), "vary", *known_keys(TemperatureRange, "run.temperatures.")]
    parts = {known: known.rpartition(".") for known in keys}
    nearby = {last: known for known, (home, _, last) in parts.items() if home == section}
    if f"{name}s" in nearby:
        return f"; did you mean {key}s?"
    for known, (home, _, last) in parts.items():
        if last == name and home != section:
            place = f"under [{home}]" if home else "at the top, above the first section"
            return f"; it belongs {place}, as {known}"
    for candidates in (nearby, {last: known for known, (_, _, last) in parts.items()}):
        if close := closest(name, candidates):
            return f"; did you mean {candidates[close]}?"
    return f"; the keys there are {', '.join(nearby)}"
