"""A sweep as a form describes it: a preset, and some fields of text that change it."""

import re
import shlex
from collections.abc import Mapping, Sequence
from typing import Any

from llm_lattice_tui.errors import InputError
from llm_lattice_tui.preset import Preset
from llm_lattice_tui.preset.loading import Variants, load_variants
from llm_lattice_tui.preset.overrides import parse_overrides, parse_value
from llm_lattice_tui.preset.vary import parse_vary, with_agents

_RANGE = re.compile(r"(\S+) to (\S+) in (\d+)(?: (log|linear))?")


def _words(text: str) -> list[str]:
    return text.replace(",", " ").split()


def _temperatures(text: str) -> Any:
    if found := _RANGE.fullmatch(" ".join(text.split())):
        first, last, count = map(parse_value, found.groups()[:3])
        return {"from": first, "to": last, "count": count, "spacing": found[4] or "linear"}
    if re.search(r"(?<![\d.])\d+,\d+(?![\d.])", text):
        raise InputError("temperatures: write decimals with a point, and a space after a comma")
    values = [*map(parse_value, _words(text))]
    if any(isinstance(value, str) for value in values):
        raise InputError('temperatures: write a list, or a range as in "0.1 to 3 in 20 log"')
    return values


def _assignments(text: str) -> list[str]:
    try:
        return shlex.split(text)
    except ValueError as error:
        raise InputError(f"{error} in {text}") from None


def sweep_variants(base: str | Mapping[str, Any], fields: Mapping[str, str]) -> Variants:
    """Return the studies that the form asks for. An empty field leaves the preset as it is."""
    texts = {name: text.strip() for name, text in fields.items() if text.strip()}
    overrides = parse_overrides(_assignments(texts.get("set", "")))
    if "sizes" in texts:
        kind = next(iter(load_variants(base).presets.values())).kind
        overrides[f"{kind}.sizes"] = [*map(parse_value, _words(texts["sizes"]))]
    if "temperatures" in texts:
        overrides["run.temperatures"] = _temperatures(texts["temperatures"])
    for name in texts.keys() & {"replicas", "sweeps"}:
        overrides[f"run.{name}"] = parse_value(texts[name])
    varied = parse_vary(_assignments(texts.get("vary", "")))
    return load_variants(base, *with_agents(overrides, varied, _words(texts.get("models", ""))))


def defaults(preset: Preset) -> dict[str, str]:
    """Return what each field means while it is empty."""
    agent, grid = preset.agent, preset.run.temperatures
    lacks_sweeps = "run.sweeps" in preset.section.UNUSED

    def listed(values: Sequence[float]) -> str:
        return ", ".join(f"{value:g}" for value in values)

    return {
        "models": agent.model or f"none: the {agent.source}",
        "sizes": listed(preset.sizes) or "that of the file",
        "temperatures": listed(grid)
        if len(grid) < 9
        else f"{len(grid)} from {grid[0]:g} to {grid[-1]:g}",
        "replicas": str(preset.run.replicas),
        "sweeps": f"none in a {preset.kind}" if lacks_sweeps else str(preset.run.sweeps),
        "set": "KEY=VALUE…, as in agent.mode=live",
        "vary": "KEY=ARRAY…, as in run.flip=[relabel,reply]",
    }
