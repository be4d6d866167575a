"""What is to be probed: the named models, the preset's agent, or all that the server has."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from llm_lattice_tui.agents.policy_source import PolicySource
from llm_lattice_tui.agents.recording import bundled_recordings
from llm_lattice_tui.agents.source import open_model
from llm_lattice_tui.base.paths import expanded
from llm_lattice_tui.base.registry import KINDS
from llm_lattice_tui.crowd.probing.result import PROBE_RESULTS as PROBED
from llm_lattice_tui.errors import InputError, MissingModel
from llm_lattice_tui.llm.model import Access, model_names
from llm_lattice_tui.preset import Preset
from llm_lattice_tui.preset.agent import function_name
from llm_lattice_tui.preset.grid import USUAL_TEMPERATURES
from llm_lattice_tui.preset.loading import build_preset, load_variants, preset_data
from llm_lattice_tui.preset.sections import SECTIONS
from llm_lattice_tui.preset.vary import SOURCE_KEYS, varied_keys
from llm_lattice_tui.study.sources import read_recording

# Seconds to wait for a server that went away. Somebody is waiting for the answer.
PATIENCE = 30
# What stands in for a preset, before `with_defaults` completes it.
PLAIN: dict[str, Any] = {"agent": {}}

PresetSource = str | Path | Mapping[str, Any]


@dataclass(frozen=True)
class Target:
    """One agent to probe, with a name that tells it from the others."""

    name: str
    preset: Preset
    # Whether no temperature was given, so that the model's own will do.
    temperature_is_open: bool = False

    @property
    def marked_name(self) -> str:
        """The name, with the mark of a recording if it is one."""
        return f"{self.name} ◉" if self.preset.agent.recording else self.name


def targets_of(
    models: Sequence[str],
    preset: PresetSource | None,
    overrides: Mapping[str, Any],
    access: Access,
    functions: Sequence[str] = (),
) -> list[Target]:
    """Return the agents to probe. A name that ends in .json is a recording."""
    if (models or functions) and SOURCE_KEYS & overrides.keys():
        raise InputError("name the agent once: as MODEL, or with --set")
    if not (models or functions or preset or SOURCE_KEYS & overrides.keys()):
        models = _on_the_server(overrides, access)
    agents = [
        {"agent.recording" if name.lower().endswith(".json") else "agent.model": name}
        for name in dict.fromkeys(models)
    ]
    agents += [{"agent.function": name} for name in dict.fromkeys(functions)]
    source, targets = preset or PLAIN, []
    for agent in agents or [{}]:
        changes = with_defaults(source, {**overrides, **agent})
        for label, each in load_variants(source, changes).presets.items():
            own = Path(each.agent.recording).name if each.agent.recording else each.agent.name
            if each.agent.function and len(functions) > len({*map(function_name, functions)}):
                own = agent["agent.function"]  # only their folders tell them apart
            if each.member and not agent:
                own = each.name
            name = own if label in ("", f"model={own}") else f"{own} {label}"
            targets.append(
                Target(name, each, "run.temperatures" in changes.keys() - overrides.keys())
            )
    return targets


def with_defaults(preset: PresetSource, changes: Mapping[str, Any]) -> dict[str, Any]:
    """Return the changes, with the crowd and the temperatures that a probe assumes if none are set.

    A recording brings its own.
    """
    origin, folder, data = preset_data(preset)
    sections = {name: keys for name, keys in data.items() if isinstance(keys, Mapping)}
    given = {
        f"{name}.{key}": value for name, keys in sections.items() for key, value in keys.items()
    }
    given |= dict.fromkeys(varied_keys(data.get("vary", {}), (), {}, origin)) | dict(changes)
    kinds = {*data, *(key.partition(".")[0] for key in given)} & set(KINDS)
    if others := kinds - PROBED.keys():
        raise InputError(f"{origin}: a {others.pop()} cannot be probed; use `llm-lattice run`")
    defaults: dict[str, Any] = _crowd([]) | {"run.temperatures": USUAL_TEMPERATURES}
    name = given.get("agent.recording")
    replaced = (SOURCE_KEYS - {"agent.recording"}) & changes.keys()
    if (
        name
        and isinstance(name, str | Path)
        and not replaced
        and not (kinds and "run.temperatures" in given)
    ):
        if "agent.recording" not in changes and name not in bundled_recordings():
            name = folder / expanded(name)
        recording = read_recording(name, edited=True)  # it is checked when it is opened
        held = recording.temperatures(recording.first.measured[0].size)
        defaults = _crowd(recording.sizes) | {"run.temperatures": held or USUAL_TEMPERATURES}
    other_kinds = set(KINDS) - kinds if kinds else set()
    wanted = (
        key for key in defaults if key not in given and key.partition(".")[0] not in other_kinds
    )
    return {key: defaults[key] for key in wanted} | dict(changes)


def _crowd(recorded: Sequence[int]) -> dict[str, Any]:
    """Return the sizes that a probe assumes, by dotted key, given those that a recording holds."""
    sizes = {f"{kind}.sizes": each.probed_sizes(recorded) for kind, each in SECTIONS.items()}
    return {key: value for key, value in sizes.items() if value}


def _on_the_server(overrides: Mapping[str, Any], access: Access) -> list[str]:
    changes = with_defaults(PLAIN, {**overrides, "agent.model": "any"})
    preset = build_preset({"name": "probe", **PLAIN}, changes, "--set")
    if open_model(preset, access).hosted:
        raise InputError("a hosted service bills for each model that is probed; name the models")
    if not (names := model_names(preset.agent.api, access.hosts, billed=False)):
        raise MissingModel(
            "the server has no model of its own; name one, as in `probe llama3.1:8b --pull`"
        )
    return names


def for_probing(preset: Preset) -> Preset:
    """Return a copy that refuses unusable replies at every T, and not only at the lowest."""
    auto = {"mode": "auto"}
    mode = auto if preset.agent.mode == "live" else {}
    members = [
        each.model_copy(update=auto) if getattr(each, "mode", None) == "live" else each
        for each in preset.member
    ]
    # Usable replies are required up to the grid's first temperature, so the hottest goes there too.
    grid = preset.run.temperatures[-1:] + preset.run.temperatures
    return preset.model_copy(
        update={
            "agent": preset.agent.model_copy(update=mode),
            "member": members,
            "prompt": preset.prompt.model_copy(update={"on_invalid": "retry"}),
            "run": preset.run.model_copy(update={"temperatures": grid}),
        }
    )


def with_its_model(source: PolicySource, changes: Mapping[str, Any]) -> Preset:
    """Return the source's preset with the model as its agent, in place of any recording."""
    agent, recording = source.preset.agent, source.recording
    if agent.recording and recording:
        own = {f"agent.{key}": value for key, value in recording.first.agent.items()}
        changes = {"agent.model": recording.first.model, **own, **changes}
    changes = {"run.temperatures": source.preset.run.temperatures[-1:], **changes}
    return build_preset(source.preset.resolved(), changes, source.name)


def after_calls(access: Access, spent: int) -> Access:
    """Return the access with so many calls taken from its budget, if it has one."""
    return (
        access if access.max_calls is None else replace(access, max_calls=access.max_calls - spent)
    )
