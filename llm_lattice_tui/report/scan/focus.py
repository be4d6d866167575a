"""The size and temperature at which a report shows a scan."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from llm_lattice_tui.base.text import quoted, shortened
from llm_lattice_tui.report.kind import matching_temperature
from llm_lattice_tui.study.scans import Key, Line, Loop, Scan

# The most characters of a category's name that an axis or a table has room for.
NAME_ROOM = 18


@dataclass(frozen=True)
class ScanFocus:
    scan: Scan
    size: int
    temperature: float

    @classmethod
    def on(cls, scan: Scan, size: int | None, temperature: float | None) -> "ScanFocus | None":
        """Return the focus, by default the largest and coldest of the fullest places."""
        lines = [line for line in scan.lines if size in (None, line.size)]
        if temperature is not None:
            found = matching_temperature((line.temperature for line in lines), temperature)
            lines = [line for line in lines if line.temperature == found]
        held = Counter[tuple[int, float]]()
        for line in lines:
            held[line.size, line.temperature] += len(line.values)
        if not held:
            return None
        return cls(scan, *max(held, key=lambda place: (held[place], place[0], -place[1])))

    @property
    def key(self) -> Key:
        return self.scan.keys[0]

    @cached_property
    def of_size(self) -> list[Line]:
        """The lines along the main key at this size."""
        return [each for each in self.scan.lines if (each.key, each.size) == (self.key, self.size)]

    @cached_property
    def here(self) -> list[Line]:
        """The lines of this size at this temperature."""
        return [each for each in self.of_size if each.temperature == self.temperature]

    @cached_property
    def branches(self) -> list[Line]:
        """The lines that the answer is about, one for each start."""
        fullest = max(self.here, key=lambda each: len(each.values))
        return [each for each in self.here if each.is_beside(fullest)]

    @property
    def loop(self) -> Loop | None:
        return Loop.among(self.branches)

    @property
    def symbol(self) -> str:
        return self.scan.studies[0].folder.preset.section.symbol

    @property
    def sides(self) -> dict[int, str]:
        """What to call the side of a positive lean, and of a negative one."""
        first, *others = labels = self.scan.studies[0].labels
        if any(each.labels != labels for each in self.scan.studies):
            return {1: "the first label", -1: "the second" if len(others) == 1 else "the others"}
        return {
            1: quoted(first, 20),
            -1: quoted(others[0], 20) if len(others) == 1 else "the other labels",
        }

    def place(self, *, temperature: bool = True, fixed: Mapping[str, Any] | None = None) -> str:
        """Return in words what is held fixed."""
        parts = [f"{self.symbol} = {self.size}"]
        if temperature:
            parts.append(f"T = {self.temperature:.4g}")
        return ", ".join(parts + self.held(fixed or {}))

    def held(self, fixed: Mapping[str, Any]) -> list[str]:
        return [
            f"{short_name(key)} = {value_text(key, fixed[key.name])}"
            for key in self.scan.keys
            if key.name in fixed
        ]


def short_name(key: Key) -> str:
    return key.name.rpartition(".")[2]


def value_text(key: Key, value: Any) -> str:
    """Return a value in few characters. Categories that would then look alike are numbered."""
    if key.numeric:
        return f"{value:z.6g}"
    names = [shortened(_name(each), NAME_ROOM) for each in key.values]
    index = key.values.index(value)
    if len(set(names)) == len(names):
        return names[index]
    return shortened(f"{index + 1}: {names[index]}", NAME_ROOM)


def _name(value: Any) -> str:
    if isinstance(value, list):
        return "/".join(map(_name, value))
    if isinstance(value, dict):
        return _name(value.get("name", [*value.values()]))
    return str(value).lower() if value is None or isinstance(value, bool) else str(value) or '""'
