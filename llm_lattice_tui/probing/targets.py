"""What is to be probed: the named models, the preset's agent, or all that the server has."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from llm_lattice_tui.agents.recording import read_recording
from llm_lattice_tui.agents.sources import Source, open_model
from llm_lattice_tui.errors import InputError
from llm_lattice_tui.llm.model import Access, model_names
from llm_lattice_tui.preset import KINDS, Preset
from llm_lattice_tui.preset.loading import build_preset, load_variants
from llm_lattice_tui.preset.vary import SOURCE_KEYS

TEMPERATURES = [0.2, 0.5, 1.0]
# Seconds to wait for a server that went away. Somebody is waiting for the answer.
PATIENCE = 30
# What stands in for a preset. Its grid is what a preset written from it gets.
PLAIN: dict[str, Any] = {
    "agent": {},
    "lattice": {"sizes": [16, 24, 32]},
    "run": {"temperatures": TEMPERATURES},
}

PresetSource = str | Path | Mapping[str, Any]


@dataclass(frozen=True)
class Target:
    """One agent to probe, with a name that tells it from the others."""

    name: str
    preset: Preset

    @property
    def marked_name(self) -> str:
        """The name, with the mark of a recording if it is one."""
        return f"{self.name} ◉" if self.preset.agent.recording else self.name


def targets_of(
    models: Sequence[str],
    preset: PresetSource | None,
    overrides: Mapping[str, Any],
    access: Access,
) -> list[Target]:
    """Return the agents to probe. A name that ends in .json is a recording."""
    if models and SOURCE_KEYS & overrides.keys():
        raise InputError("name the agent once: as MODEL, or with --set")
    if not (models or preset or SOURCE_KEYS & overrides.keys()):
        models = _on_the_server(overrides, access)
    agents = [
        {"agent.recording" if name.lower().endswith(".json") else "agent.model": name}
        for name in dict.fromkeys(models)
    ]
    targets = []
    for agent in agents or [{}]:
        changes = {**overrides, **agent}
        for label, each in load_variants(preset or _plain(changes), changes).presets.items():
            own = each.agent.model or each.agent.rule or Path(each.agent.recording or "").name
            targets.append(Target(own if label in ("", f"model={own}") else f"{own} {label}", each))
    return targets


def _plain(changes: Mapping[str, Any]) -> Mapping[str, Any]:
    """Return the settings that stand in for a preset. A recording has its own kind and grid."""
    if not isinstance(name := changes.get("agent.recording"), str | Path):
        named = {key.partition(".")[0] for key in changes} & set(KINDS)
        unwanted = set(KINDS) - named if named else set()
        return {key: value for key, value in PLAIN.items() if key not in unwanted}
    recording = read_recording(name, edited=True)  # it is checked when it is opened
    crowd = (
        {"group": {"sizes": recording.sizes}} if recording.sizes else {"lattice": PLAIN["lattice"]}
    )
    held = recording.temperatures(recording.measured[0].size)
    return {"agent": {}, **crowd, "run": {"temperatures": held or TEMPERATURES}}


def _on_the_server(overrides: Mapping[str, Any], access: Access) -> list[str]:
    changes = {**overrides, "agent.model": "any"}
    preset = build_preset({"name": "probe", **_plain(changes)}, changes, "--set")
    if open_model(preset, access).hosted:
        raise InputError("a hosted service bills for each model that is probed; name the models")
    if not (names := model_names(preset.agent.api, access.hosts)):
        raise InputError("the server has no model; get one with `ollama pull llama3.1:8b`")
    return names


def for_probing(preset: Preset) -> Preset:
    """Return a copy that refuses unusable replies at every T, and not only at the lowest."""
    mode = {"mode": "auto"} if preset.agent.mode == "live" else {}
    return preset.model_copy(
        update={
            "agent": preset.agent.model_copy(update=mode),
            "prompt": preset.prompt.model_copy(update={"on_invalid": "retry"}),
            "run": preset.run.model_copy(update={"temperatures": preset.run.temperatures[-1:]}),
        }
    )


def with_its_model(source: Source, changes: Mapping[str, Any]) -> Preset:
    """Return the source's preset with the model as its agent, in place of any recording."""
    agent, recording = source.preset.agent, source.recording
    if agent.recording and recording:
        own = {f"agent.{key}": value for key, value in recording.agent.items()}
        changes = {"agent.model": recording.model, **own, **changes}
    return build_preset(source.preset.resolved(), changes, source.name)
