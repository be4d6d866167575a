"""The prompts that `tune` may try: a grid over keys of [prompt], and moves along its axes."""

import math
import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from llm_lattice_tui import paths
from llm_lattice_tui.errors import InputError
from llm_lattice_tui.preset import Preset
from llm_lattice_tui.preset.loading import build_preset, preset_data
from llm_lattice_tui.preset.prompt import WORDING_KEYS
from llm_lattice_tui.preset.vary import varied_keys
from llm_lattice_tui.probing.targets import PresetSource
from llm_lattice_tui.text import printable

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
        base = build_preset(data, overrides, origin, dict.fromkeys(overrides, "--set"))
        if not base.lattice:
            raise InputError(
                "tune is for lattices; compare a group's prompts with `probe` and [vary]"
            )
        bundled = tomllib.loads(BUNDLED.read_text("utf-8"))["vary"]
        axes = {}
        for key, values in (own or varied_keys(bundled, overrides, {}, "tune")).items():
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


def _filled(value: Any, labels: list[str]) -> Any:
    if not isinstance(value, str):
        return value
    return value.replace("{first}", labels[0]).replace("{second}", labels[1])
