"""The agents that the Models screen offers: the server's models, and recordings."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from llm_lattice_tui.agents.recording import bundled_recordings
from llm_lattice_tui.agents.source import open_model
from llm_lattice_tui.agents.wording import Wording
from llm_lattice_tui.base import paths
from llm_lattice_tui.base.progress import Progress
from llm_lattice_tui.crowd.probing.probe import Checks, Probed, prepare_probes, run_probes
from llm_lattice_tui.crowd.probing.targets import PATIENCE, Target, targets_of
from llm_lattice_tui.errors import InputError, MissingModel
from llm_lattice_tui.llm.model import Access, open_servers
from llm_lattice_tui.llm.pulling import pull_missing
from llm_lattice_tui.preset import Preset
from llm_lattice_tui.preset.loading import build_preset
from llm_lattice_tui.preset.prompt import PromptSettings
from llm_lattice_tui.preset.view import ViewSettings
from llm_lattice_tui.study.sources import read_recording

# How a recording starts, today and before format 3.
_RECORDING = re.compile(rb'\{\s*"format": ?\d+,\s*"(fingerprint|model)"')
_KIND = re.compile(rb'"kind": ?"(\w+)"')
EXAMPLE = (1, -1, -1, 1)


def server_models(api: str, hosts: Sequence[str]) -> list[Target]:
    try:
        return targets_of([], None, {"agent.api": api}, Access(hosts))
    except MissingModel:
        return []


def shown_address(api: str, hosts: Sequence[str]) -> str:
    """Return the address of the server whose models are listed, without its login or its query."""
    return open_servers(api, hosts)[0].address


def pull(model: str, hosts: Sequence[str], progress: Progress) -> str:
    """Download a model to each server that lacks it, and return its listed name in lower case."""
    from llm_lattice_tui.llm.ollama import as_listed

    access = Access(hosts)
    (target,) = targets_of([], None, {"agent.model": model}, access)
    pull_missing([open_model(target.preset, access)], progress)
    return as_listed(model).removesuffix(":latest")


def recorded_kind(path: Path) -> str | None:
    """Return the kind of study that a recording is for: "" for a policy, and None if it is none."""
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                start = file.read(200)
                if _RECORDING.match(start):
                    kind = _KIND.search(start)
                    return kind[1].decode() if kind else ""
    return None


def recorded_games() -> list[Preset]:
    """Return a preset for each bundled recording of a game, and for the working folder's."""
    own = [path.name for path in sorted(Path().glob("*.json")) if recorded_kind(path) == "game"]
    return [
        build_preset(
            {"name": name.removesuffix(".json"), "game": {}}, {"agent.recording": name}, name
        )
        for name in [*paths.bundled(paths.GAME_RECORDINGS, ".json"), *own]
    ]


def playing(path: Path, kind: str) -> Preset:
    """Return a preset that replays a recording of this kind, or of a policy."""
    if kind and read_recording(path, kind).log:
        return build_preset(
            {"name": path.stem, kind: {}}, {"agent.recording": str(path)}, path.name
        )
    return recording_target(str(path)).preset


def recording_target(name: str) -> Target:
    return targets_of([], None, {"agent.recording": name}, Access())[0]


def recordings() -> tuple[list[Target], list[str]]:
    """Return the bundled recordings and the working folder's, and why some cannot be read."""
    own = [path.name for path in sorted(Path().glob("*.json")) if recorded_kind(path) == ""]
    found, troubles = [], []
    for name in [*bundled_recordings(), *own]:
        try:
            found.append(recording_target(name))
        except InputError as error:
            troubles.append(str(error))
    return found, troubles


def probe_one(target: Target, hosts: Sequence[str], progress: Progress) -> Probed:
    access = Access(hosts, patience=PATIENCE)
    return run_probes(prepare_probes([target], access, Checks()), access, Checks(), progress)[0]


def prompt_fields(prompt: PromptSettings) -> dict[str, str]:
    """Return the keys of the prompt as one line each, to be edited."""
    fields = {"template": prompt.template, "labels": ", ".join(prompt.labels)}
    fields |= {key: getattr(prompt, key) for key in ("item", "separator", "system")}
    return {key: text.replace("\n", r"\n") for key, text in fields.items()}


def reworded(preset: Preset, fields: Mapping[str, str]) -> Preset:
    changes: dict[str, object] = {f"prompt.{k}": v.replace(r"\n", "\n") for k, v in fields.items()}
    changes["prompt.labels"] = [label.strip() for label in fields["labels"].split(",")]
    return build_preset(preset.resolved(), changes, "")


def example(preset: Preset) -> str:
    return Wording(preset.prompt).write(EXAMPLE)


def to_watch(probed: Probed) -> Preset:
    """Return a preset that opens at the first cooperative result, or else the first usable."""
    if not probed.usable:
        raise InputError(
            f"{probed.target.name} gives no usable replies, so there is nothing to watch"
        )
    result = next((r for r in probed.usable if r.verdict.name == "cooperative"), probed.usable[0])
    view = ViewSettings(temperature=result.temperature, size=result.size)
    return probed.target.preset.model_copy(update={"name": probed.target.name, "view": view})
