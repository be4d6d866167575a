"""The prompts that `tune` may try: a grid over keys of [prompt], and moves along its axes."""

import math
import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from llm_lattice_tui.agents.prompt_caveats import has_own_template
from llm_lattice_tui.base import paths
from llm_lattice_tui.base.text import printable
from llm_lattice_tui.crowd.probing.targets import PresetSource, with_defaults
from llm_lattice_tui.errors import InputError
from llm_lattice_tui.kinds.lattice.settings import LatticeSettings
from llm_lattice_tui.preset import Preset
from llm_lattice_tui.preset.loading import build_preset, preset_data
from llm_lattice_tui.preset.prompt import WORDING_KEYS, with_labels
from llm_lattice_tui.preset.vary import varied_keys

BUNDLED = paths.PRESETS / "tuning" / "wordings.toml"

# An index along each axis.
Spot = tuple[int, ...]


@dataclass(frozen=True)
class Wordings:
    """The values to try for each key. The preset's own are at index 0 of every axis."""

    base: Preset
    axes: dict[str, list[Any]]

    @classmethod
    def of(
        cls, source: PresetSource, overrides: Mapping[str, Any], vary: Mapping[str, Any]
    ) -> "Wordings":
        origin, _, data = preset_data(source)
        own = varied_keys(data.pop("vary", {}), overrides, vary, origin)
        changes = with_defaults(source, overrides)
        base = build_preset(data, changes, origin, dict.fromkeys(overrides, "--set"))
        if base.kind != LatticeSettings.KIND:
            raise InputError(
                "tune is for lattices; compare a group's prompts with `probe` and [vary]"
            )
        axes = {}
        for key, values in (own or varied_keys(_bundled_for(base), overrides, {}, "tune")).items():
            if (name := key.removeprefix("prompt.")) not in WORDING_KEYS or name == key:
                keys = ", ".join(WORDING_KEYS)
                raise InputError(
                    printable(f"tune cannot vary {key}, only these of [prompt]: {keys}")
                )
            current = getattr(base.prompt, name)
            same = [value for value in values if _filled(value, base.prompt.labels) == current]
            axes[key] = (same[:1] or [current]) + [value for value in values if value not in same]
        wordings = cls(base, axes)
        for axis in range(len(axes)):  # a mistake should show before any call is made
            for spot in wordings.along(wordings.origin, axis):
                wordings.preset(spot)
        return wordings

    @property
    def origin(self) -> Spot:
        return (0,) * len(self.axes)

    @property
    def count(self) -> int:
        return math.prod(map(len, self.axes.values()))

    def along(self, spot: Spot, axis: int) -> Iterator[Spot]:
        for index in range(len([*self.axes.values()][axis])):
            yield (*spot[:axis], index, *spot[axis + 1 :])

    def preset(self, spot: Spot) -> Preset:
        chosen = {key: values[i] for (key, values), i in zip(self.axes.items(), spot, strict=True)}
        labels = build_preset(self.base.resolved(), chosen, "vary").prompt.labels
        filled = {key: _filled(value, labels) for key, value in chosen.items()}
        return build_preset(self.base.resolved(), filled, "vary")


def _bundled_for(preset: Preset) -> dict[str, list[Any]]:
    """Return the values to try. The user's own template and labels are part of their task."""
    bundled = tomllib.loads(BUNDLED.read_text("utf-8"))
    axes: dict[str, list[Any]] = bundled["vary"]
    if has_own_template(preset):
        own = preset.prompt.template
        axes["prompt.template"] = [each.replace("{template}", own) for each in bundled["around"]]
        del axes["prompt.labels"]
    elif preset.prompt.labels not in axes["prompt.labels"]:
        del axes["prompt.labels"]
    return axes


def _filled(value: Any, labels: list[str]) -> Any:
    return with_labels(value, labels) if isinstance(value, str) else value
