"""Finding, reading and writing presets."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import tomli_w
from pydantic import ValidationError

from llm_lattice_tui import paths
from llm_lattice_tui.errors import InputError
from llm_lattice_tui.files.disk import read_text
from llm_lattice_tui.files.overrides import apply_overrides
from llm_lattice_tui.files.preset_errors import explain
from llm_lattice_tui.preset import SOURCES, Preset
from llm_lattice_tui.text import suggestion

MAX_BYTES = 2**20


def bundled_presets() -> dict[str, Path]:
    return paths.bundled(paths.PRESETS, ".toml")


def find_preset(name: str | Path) -> Path:
    """A bundled name, a file, or a results folder, which holds the preset that made it."""
    bundled = bundled_presets()
    path = bundled.get(str(name), Path(name).expanduser())
    if path.is_dir():
        path /= "preset.toml"
    if not path.exists():
        raise InputError(
            f"no preset {name}: it is neither a file nor a bundled name"
            + (suggestion(Path(name).stem, bundled) or "; `llm-lattice presets` lists those")
        )
    return path


def load_preset(name: str | Path, overrides: Mapping[str, Any] | None = None) -> Preset:
    """`overrides` go by dotted key, as in `--set`."""
    path = find_preset(name)
    try:
        data = tomllib.loads(read_text(path, MAX_BYTES))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{name}: not valid TOML: {error}") from None
    data.setdefault("name", path.stem)
    _anchor_recording(data, path.parent)
    return build_preset(data, overrides or {}, str(name))


def build_preset(data: dict[str, Any], overrides: Mapping[str, Any], origin: str) -> Preset:
    data = apply_overrides(data, overrides)
    _anchor_recording(data, Path())
    try:
        return Preset.model_validate(data)
    except ValidationError as error:
        raise InputError(explain(error, origin, overrides.keys())) from None


def _anchor_recording(data: dict[str, Any], folder: Path) -> None:
    """A recording's path counts from where it was written down, not from where it is used."""
    agent = data.get("agent")
    if isinstance(agent, dict) and isinstance(name := agent.get("recording"), str | Path):
        if name and name not in paths.bundled(paths.RECORDINGS, ".json"):
            agent["recording"] = str((folder / Path(name).expanduser()).absolute())


def to_toml(preset: Preset) -> str:
    return tomli_w.dumps(preset.resolved())


class Entry(NamedTuple):
    name: str
    # "model", "recording" or "rule"
    agent: str
    description: str


def catalogue() -> list[Entry]:
    presets = [load_preset(name) for name in bundled_presets()]
    return [
        Entry(preset.name, key, preset.description)
        for preset in presets
        for key in SOURCES
        if getattr(preset.agent, key)
    ]
