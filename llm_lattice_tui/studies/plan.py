"""What a study has left to do, and whether its folder can take it."""

from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

from llm_lattice_tui import paths, seeds
from llm_lattice_tui.agents.model import Access
from llm_lattice_tui.agents.sources import Source, open_source
from llm_lattice_tui.engine.dynamics import RunId
from llm_lattice_tui.engine.length import sweep_range
from llm_lattice_tui.errors import InputError
from llm_lattice_tui.files.folder import Folder, is_study
from llm_lattice_tui.files.writer import require_room
from llm_lattice_tui.physics.policy import shifted_copies
from llm_lattice_tui.preset import Preset
from llm_lattice_tui.text import printable, slug

# A run's log is held in memory until the run ends.
MAX_LOGGED_UPDATES = 10**8


@dataclass(frozen=True)
class Plan:
    source: Source
    path: Path

    @classmethod
    def of(cls, preset: Preset, out: Path | None, access: Access) -> "Plan":
        """Makes every check that needs no server."""
        source = open_source(preset, access)
        plan = cls(source, (out or default_folder(source)).expanduser().absolute())
        longest = plan.updates(RunId(preset.sizes[-1], 0, 0))[1]
        if preset.run.log_updates and longest > MAX_LOGGED_UPDATES:
            raise InputError(
                f"run.log_updates: a run at L = {preset.sizes[-1]} can take {longest:,} updates, "
                f"and the limit for a log is {MAX_LOGGED_UPDATES:,}; set fewer run.sweeps"
            )
        if not source.model:
            for temperature in preset.run.temperatures:
                source.policy(temperature)
        require_room(plan.path)
        if folder := plan.folder():
            plan.require_same(_settings(folder.preset), _settings(source.preset))
        return plan

    @property
    def preset(self) -> Preset:
        return self.source.preset

    def folder(self) -> Folder | None:
        return Folder(self.path) if is_study(self.path) else None

    def runs(self) -> list[RunId]:
        run = self.preset.run
        grid = product(self.preset.sizes, run.temperatures, range(run.replicas))
        return [RunId(*each) for each in grid]

    def runs_left(self, folder: Folder | None) -> list[RunId]:
        finished = folder.finished_runs() if folder else set()
        return [run for run in self.runs() if run not in finished]

    def updates(self, run: RunId) -> tuple[int, int]:
        """The fewest and the most."""
        fewest, most = sweep_range(self.preset.run, run.size)
        return fewest * run.size**2, most * run.size**2

    def passes(self, mode: str | None) -> int:
        """How often each run is made: a sampled policy's errors take further passes."""
        invalid_too = self.preset.prompt.on_invalid != "retry"
        return 1 + (shifted_copies(invalid_too=invalid_too) if mode == "sampled" else 0)

    def resume(self, folder: Folder) -> None:
        """Carry on with the folder's own policy, if the settings and the model are its own."""
        self.require_same(_settings(folder.preset), _settings(self.preset))
        identity = self.source.identity()
        self.require_same({key: folder.manifest.provenance.get(key) for key in identity}, identity)
        if self.source.model:
            self.source.recording = folder.recording()

    def require_same(self, held: dict[str, Any], asked: dict[str, Any]) -> None:
        changes = [
            f"{key} is {_brief(held.get(key))} there and {_brief(asked.get(key))} here"
            for key in dict.fromkeys([*held, *asked])
            if held.get(key) != asked.get(key)
        ]
        if changes:
            raise InputError(
                f"{self.path} holds another study: {'; '.join(changes[:4])}. Only sizes, "
                "temperatures and replicas can be added to one; give --out another folder"
            )


def _brief(value: Any) -> str:
    text = "not set" if value is None else printable(repr(value))
    return text if len(text) <= 130 else text[:129] + "…"


def _settings(preset: Preset, *, defaults: bool = True) -> dict[str, Any]:
    settings = preset.settings(defaults=defaults)
    if preset.agent.recording:
        # A recording is known by its content, not by where it lies.
        settings["agent.recording"] = "a recording"
    return settings


def default_folder(source: Source) -> Path:
    # Without defaults, so that a key added by a later version leaves the name as it is.
    settings = _settings(source.preset, defaults=False)
    key = seeds.digest(settings, {} if source.model else source.identity())
    return paths.results_dir() / f"{slug(source.preset.name)}-{key[:8]}"
