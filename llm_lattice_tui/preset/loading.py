"""Finding, reading and writing presets."""

import os
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import tomli_w
from pydantic import ValidationError

from llm_lattice_tui.base import checksums, paths
from llm_lattice_tui.base.disk import MIB, parse_json, read_bytes
from llm_lattice_tui.base.text import suggestion
from llm_lattice_tui.errors import InputError
from llm_lattice_tui.preset import Preset
from llm_lattice_tui.preset.agent import split_function
from llm_lattice_tui.preset.errors import explain
from llm_lattice_tui.preset.overrides import apply_overrides
from llm_lattice_tui.preset.toml_text import read_toml
from llm_lattice_tui.preset.vary import combinations, turns, varied_keys


def bundled_presets() -> dict[str, Path]:
    return paths.bundled(paths.PRESETS, ".toml")


def find_preset(name: str | Path) -> Path:
    """Return the file of a bundled name, of a path, or of the results folder that it made."""
    bundled = bundled_presets()
    path = bundled.get(str(name), paths.expanded(name))
    if os.path.isdir(path):  # noqa: PTH112
        path /= "preset.toml"
    if not os.path.lexists(path):
        raise InputError(
            f"no preset {name}: it is neither a file nor a bundled name"
            + (suggestion(Path(name).stem, bundled) or "; `llm-lattice presets` lists those")
        )
    return path


def is_data_file(name: str | Path) -> bool:
    """Return whether a name stands for a file that is no preset, such as questions or a graph."""
    path = paths.expanded(name)
    if name in bundled_presets() or path.suffix.lower() == ".toml" or not os.path.isfile(path):  # noqa: PTH113
        return False
    try:
        return not read_toml(path, str(name))  # a preset may have any ending
    except InputError:
        return True


class Variants(NamedTuple):
    """The studies of one preset, by the names of their folders."""

    name: str
    varied: list[str]
    presets: dict[str, Preset]
    # When each is run.
    turns: list[int]


def preset_data(source: str | Path | Mapping[str, Any]) -> tuple[str, Path, dict[str, Any]]:
    """Return the preset's name for messages, the folder that its paths count from, and its data."""
    if isinstance(source, Mapping):
        return "preset", Path(), {"name": "study", **source}
    folder = paths.expanded(source)
    if os.path.lexists(folder / "study.json") and not os.path.lexists(folder / "preset.toml"):
        return str(source), folder, _preset_in_manifest(folder)
    path = find_preset(source)
    return str(source), path.parent, {"name": path.stem, **read_toml(path, str(source))}


def _preset_in_manifest(folder: Path) -> dict[str, Any]:
    """Return the preset in a results folder's `study.json`, or in a table's spare copy of that."""
    from llm_lattice_tui.base.parquet import spare_in

    spares = (spare_in(file, "study.json") for file in sorted(folder.glob("runs/*.parquet"))[::-1])
    for text in filter(None, chain([read_bytes(folder / "study.json", 1024 * MIB)], spares)):
        with suppress(ValueError, LookupError, TypeError, AttributeError):
            return dict(checksums.verified(parse_json(text))["preset"])
    raise InputError(f"{folder}: preset.toml is missing and study.json is damaged; restore one")


def load_variants(
    source: str | Path | Mapping[str, Any],
    overrides: Mapping[str, Any] | None = None,
    vary: Mapping[str, Any] | None = None,
) -> Variants:
    """Load a preset from a name, a path or data. `overrides` and `vary` go by dotted key."""
    origin, folder, data = preset_data(source)
    overrides, vary = overrides or {}, vary or {}
    varied = varied_keys(data.pop("vary", {}), overrides, vary, origin)
    data = _with_anchored_agents(data, folder)
    presets = {}
    for label, changes in combinations(varied).items():
        for key in changes.keys() - vary.keys():
            changes[key] = _anchored(key, changes[key], folder)
        blame = dict.fromkeys(overrides, "--set") | dict.fromkeys(changes, f"{origin}, varied")
        preset = build_preset(data, {**overrides, **changes}, origin, blame)
        typed = overrides.keys() | vary.keys()
        preset = preset.with_files(
            {
                key: ((Path() if key in typed else folder) / paths.expanded(path)).absolute()
                for key, path in preset.files().items()
            }
        )
        name, preset = preset.name, _with_anchored_steps(preset, folder)
        pages_of(preset, origin)  # a mistake on any page should show before the class has met
        presets[label] = preset.model_copy(update={"name": f"{name} {label}" if label else name})
    return Variants(name, list(varied), presets, turns(varied))


def load_preset(name: str | Path, overrides: Mapping[str, Any] | None = None) -> Preset:
    """Load a preset, or its first study if it varies anything."""
    return next(iter(load_variants(name, overrides).presets.values()))


def build_preset(
    data: dict[str, Any],
    overrides: Mapping[str, Any],
    origin: str,
    blame: Mapping[str, str] | None = None,
) -> Preset:
    """Validate a preset's data. `blame` says where some keys came from, if not from `origin`."""
    data = _with_anchored_agents(apply_overrides(data, overrides), Path())
    try:
        return Preset.model_validate(data)
    except ValidationError as error:
        raise InputError(explain(error, origin, blame or {})) from None


def pages_of(lesson: Preset, origin: str) -> list[Preset]:
    """Return the preset that each step of a lesson shows, or none if it is no lesson."""
    data = lesson.model_dump(exclude_unset=True, exclude_none=True, exclude={"step"})
    pages = []
    for number, step in enumerate(lesson.step, start=1):
        where = f"{origin}, step {number}"
        try:
            data = apply_overrides(data, step.set)
        except InputError as error:
            raise InputError(f"{where}: {str(error).removeprefix('--')}") from None
        pages.append(build_preset(data, {}, where))
    return pages


def _with_anchored_steps(preset: Preset, folder: Path) -> Preset:
    def anchored(changes: dict[str, Any]) -> dict[str, Any]:
        flat: dict[str, Any] = {}
        for key, value in changes.items():
            # TOML reads a dotted key without quotes as a table.
            nested = isinstance(value, dict) and "." not in key
            flat |= {f"{key}.{k}": v for k, v in value.items()} if nested else {key: value}
        return {key: _anchored(key, value, folder) for key, value in flat.items()}

    steps = [step.model_copy(update={"set": anchored(step.set)}) for step in preset.step]
    return preset.model_copy(update={"step": steps}) if steps else preset


def _with_anchored_agents(data: dict[str, Any], folder: Path) -> dict[str, Any]:
    return {key: _anchored(key, value, folder) for key, value in data.items()}


def _anchored(key: str, value: Any, folder: Path) -> Any:
    """Return a key's value with the paths of its agents absolute, counting from `folder`."""
    if key == "member" and isinstance(value, list):
        return [_anchored("agent", each, folder) for each in value]
    if key == "agent" and isinstance(value, dict):
        return {name: _anchored(f"agent.{name}", each, folder) for name, each in value.items()}
    if key == "agent.function" and isinstance(value, str):
        file, name = split_function(value)
        return f"{_absolute(file, folder)}:{name}" if file.endswith(".py") else value
    if key == "agent.recording" and value and isinstance(value, str | Path):
        return value if paths.is_bundled_recording(value) else _absolute(value, folder)
    return value


def _absolute(path: str | Path, folder: Path) -> str:
    return str((folder / paths.expanded(path)).absolute())


def to_toml(preset: Preset) -> str:
    return tomli_w.dumps(preset.resolved())


class Entry(NamedTuple):
    name: str
    kind: str
    # "model", "recording", "rule", "function" or "lesson"
    agent: str
    description: str


@cache
def catalogue() -> list[Entry]:
    presets = {name: load_preset(name) for name in bundled_presets()}
    return [
        Entry(
            name, preset.kind, "lesson" if preset.step else preset.agent.source, preset.description
        )
        for name, preset in presets.items()
    ]
