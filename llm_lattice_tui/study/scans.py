"""The scan that several studies make, if they differ only in some keys and share their inputs."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from llm_lattice_tui.agents.source import FUNCTIONS
from llm_lattice_tui.preset import Preset
from llm_lattice_tui.preset.vary import is_scale
from llm_lattice_tui.stats.estimate import Estimate, columns
from llm_lattice_tui.study.findings import Findings
from llm_lattice_tui.study.folder import Folder
from llm_lattice_tui.study.states import State, Switch, find_switch, start_decides

WEIGHTS, CODE = "weights of one model", "versions of one function"

# Hashes, by the sort of input and by what the preset calls it.
Inputs = dict[tuple[str, str], str]
START = "run.start"


def by_inputs(studies: Sequence[Findings]) -> list[list[Findings]]:
    """Return the studies in parts, within each of which a name always stands for the same thing."""
    parts: list[tuple[Inputs, list[Findings]]] = []
    for study in studies:
        own = _inputs(study.folder)
        for known, members in parts:
            if all(known.get(name, value) == value for name, value in own.items()):
                known.update(own)
                members.append(study)
                break
        else:
            parts.append((own, [study]))
    return [members for _, members in parts]


def differing_inputs(studies: Sequence[Findings]) -> list[str]:
    """Return the sorts of input that changed under one name, such as "graphs"."""
    values: dict[tuple[str, str], set[str]] = {}
    for study in studies:
        for name, value in _inputs(study.folder).items():
            values.setdefault(name, set()).add(value)
    return [*dict.fromkeys(sort for (sort, _), found in values.items() if len(found) > 1)]


def _inputs(folder: Folder) -> Inputs:
    facts, settings = folder.manifest.provenance, folder.preset.settings()
    section = folder.preset.section
    # The name of each hash in the manifest, with the keys that may rightly change it.
    hashes = dict.fromkeys(section.FILES.values(), section.SHAPING)
    hashes["recording"] = ("agent.recording",)
    inputs = {
        (f"{name.removesuffix('s')}s", repr([settings.get(key) for key in keys])): facts[name]
        for name, keys in hashes.items()
        if name in facts
    }
    if "recording" not in facts:
        models = [*facts.get("members", {}).values()] or [facts | {"model": folder.manifest.model}]
        inputs |= {(WEIGHTS, each["model"]): each["digest"] for each in models if "digest" in each}
    members = {member.name: member.agent for member in folder.preset.members()}
    for name, digest in facts.get(FUNCTIONS, {}).items():
        if function := members[name].function:  # and no recording of one
            inputs[CODE, function] = digest
    return inputs


@dataclass(frozen=True)
class Key:
    """A setting in which the studies differ."""

    name: str
    # Distinct, and ascending. Those of a category are in the order of their texts.
    values: list[Any]
    numeric: bool

    @classmethod
    def of(cls, name: str, values: Sequence[Any]) -> "Key":
        if is_scale(name, values):
            return cls(name, sorted(set(values)), numeric=True)
        distinct = {repr(each): each for each in values}
        return cls(name, [distinct[text] for text in sorted(distinct)], numeric=False)


@dataclass(frozen=True)
class Line:
    """The crowd's states along one key, with all else held fixed."""

    key: Key
    size: int
    temperature: float
    start: str | None
    # The values of the other keys, apart from the start.
    fixed: dict[str, Any]
    # The key's values that have finished runs, and the state at each.
    values: list[Any]
    states: list[State]

    @cached_property
    def switch(self) -> Switch | None:
        return find_switch(self.values, self.states) if self.key.numeric else None

    def measure(self, name: str) -> list[Estimate | None]:
        return [state.measures.get(name) for state in self.states]

    def is_beside(self, other: "Line") -> bool:
        """Return whether the two lines differ in their start at most."""
        return all(
            getattr(self, name) == getattr(other, name)
            for name in ("key", "size", "temperature", "fixed")
        )

    def row(self) -> dict[str, Any]:
        """Return the entry of `scans` in the JSON output."""
        row = {"key": self.key.name, "size": self.size, "temperature": self.temperature}
        row |= {"start": self.start, "fixed": self.fixed, "values": self.values}
        for name in dict.fromkeys(["lean", *(n for state in self.states for n in state.measures)]):
            cells = [columns(name, each) for each in self.measure(name)]
            row |= {column: [each[column] for each in cells] for column in cells[0]}
        sweeps = [state.sweeps[1] for state in self.states]
        return row | {"sweeps": sweeps, "switch": vars(self.switch) if self.switch else None}


@dataclass(frozen=True)
class Loop:
    """The two branches of a scan with both starts."""

    first: Line
    second: Line

    @classmethod
    def among(cls, lines: Sequence[Line]) -> "Loop | None":
        """Return the loop among lines that differ only in their start, if both starts are there."""
        by_start = {line.start: line for line in lines}
        both = "first" in by_start and "second" in by_start
        return cls(by_start["first"], by_start["second"]) if both else None

    @property
    def pairs(self) -> list[tuple[Any, State, State]]:
        """Each value that both branches have, with the state on each."""
        return [
            (value, state, self.second.states[self.second.values.index(value)])
            for value, state in zip(self.first.values, self.first.states, strict=True)
            if value in self.second.values
        ]

    @property
    def open_at(self) -> list[Any]:
        """The values at which the start decides."""
        return [value for value, *states in self.pairs if start_decides(*states)]


@dataclass(frozen=True)
class Scan:
    """Studies of one kind, and the keys that part them. The first key is the main axis."""

    studies: Sequence[Findings]
    keys: list[Key]
    # Each study's value of each key.
    settings: list[dict[str, Any]]

    @cached_property
    def lines(self) -> list[Line]:
        states = [each.states() for each in self.studies]
        return [line for key in self.keys for line in self._lines_along(key, states)]

    def _lines_along(
        self, key: Key, states: Sequence[Mapping[tuple[int, float], State]]
    ) -> Iterator[Line]:
        others = [each for each in self.keys if each != key]
        found: dict[tuple[Any, ...], dict[int, State]] = {}
        for study, own, by_place in zip(self.studies, self.settings, states, strict=True):
            held = tuple(each.values.index(own[each.name]) for each in others)
            start = "" if key.name == START else study.folder.preset.settings().get(START, "")
            for place, state in by_place.items():
                along = found.setdefault((*place, held, start), {})
                along[key.values.index(own[key.name])] = state
        for (size, temperature, held, start), along in sorted(found.items()):
            fixed = {each.name: each.values[n] for each, n in zip(others, held, strict=True)}
            values = [key.values[index] for index in sorted(along)]
            in_order = [along[index] for index in sorted(along)]
            yield Line(key, size, temperature, start or None, fixed, values, in_order)


def scan_of(studies: Sequence[Findings]) -> Scan | None:
    """Return the scan that the studies make, or None if they are only studies side by side."""
    return scan_by_settings(studies) if len(by_inputs(studies)) == 1 else None


def scan_by_settings(studies: Sequence[Findings]) -> Scan | None:
    """Return the scan that the studies' presets make, whatever stood behind the names in them.

    Studies make a scan if they were varied, or if they differ in one number and perhaps the start.
    """
    presets = [each.folder.preset for each in studies]
    if len(presets) < 2 or len({each.kind for each in presets}) > 1:
        return None
    differing = _differences(presets)
    named = set(differing).intersection(*(each.folder.manifest.varied for each in studies))
    keys = {name: Key.of(name, values) for name, values in differing.items()}
    # A rule brings its parameters, and a recording its prompt.
    choices = [differing[name] for name in named - {START} if not keys[name].numeric]
    unnamed = [
        keys[name]
        for name, values in differing.items()
        if name not in (*named, START, "run.replicas") and not _follows(values, choices)
    ]
    if len(unnamed) > 1 or not (named or (unnamed and unnamed[0].numeric)):
        return None
    axes = [*(keys[name] for name in named - {START}), *unnamed] or [keys[START]]
    axes.sort(key=lambda key: (not key.numeric, -len(key.values), key.name))
    names = {key.name for key in axes} | (differing.keys() & {START})
    settings = [{name: differing[name][index] for name in names} for index in range(len(presets))]
    if any(own in settings[:index] for index, own in enumerate(settings)):
        return None
    return Scan(studies, axes, settings)


def _follows(values: Sequence[Any], choices: Sequence[Sequence[Any]]) -> bool:
    """Return whether the choices that were made for each study decide its value."""
    made = [*map(repr, zip(*choices, strict=True))]
    return bool(made) and len({*zip(made, map(repr, values), strict=True)}) == len({*made})


def _differences(presets: Sequence[Preset]) -> dict[str, list[Any]]:
    """Return each preset's value of each key in which they differ, apart from the grid's axes."""
    flat = [dict(_flat(each.settings() | {"run.replicas": each.run.replicas})) for each in presets]
    found = {
        key: [
            own[key] if key in own else _default(preset, key)
            for preset, own in zip(presets, flat, strict=True)
        ]
        for key in dict.fromkeys(key for own in flat for key in own)
    }
    return {key: values for key, values in found.items() if any(v != values[0] for v in values)}


def _flat(table: Mapping[Any, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in table.items():
        if isinstance(value, Mapping):
            yield from _flat(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def _default(preset: Preset, key: str) -> Any:
    """Return the value of a key that a stored preset leaves out while it has its default."""
    section, _, name = key.partition(".")
    value = getattr(getattr(preset, section, None), name, None)
    if value is None and section == "agent" and preset.agent.rule:
        return preset.agent.rule_parameters.get(name)
    return value if isinstance(value, int | float | str) else None
