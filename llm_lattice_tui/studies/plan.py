"""What a study has left to do, and whether its folder can take it."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

from llm_lattice_tui import paths, seeds
from llm_lattice_tui.agents.kinds import situations_of
from llm_lattice_tui.agents.sources import Source, open_source
from llm_lattice_tui.apis import IGNORED_BY_OLLAMA
from llm_lattice_tui.engine.dynamics import RunId
from llm_lattice_tui.engine.length import sweep_range
from llm_lattice_tui.errors import InputError
from llm_lattice_tui.llm.model import Access
from llm_lattice_tui.preset import Preset
from llm_lattice_tui.preset.grid import MAX_RUNS, MAX_TEMPERATURES
from llm_lattice_tui.preset.loading import Variants
from llm_lattice_tui.preset.vary import SOURCE_KEYS
from llm_lattice_tui.progress import Progress
from llm_lattice_tui.store.folder import JOURNALS, Folder, is_study
from llm_lattice_tui.store.writer import require_room
from llm_lattice_tui.studies.kind import StudyKind
from llm_lattice_tui.studies.kinds import KINDS
from llm_lattice_tui.text import printable, shortened, slug

# A run's log is held in memory until the run ends.
MAX_LOGGED_UPDATES = 10**8
# So are the replies that are sampled at one size and temperature.
MAX_SAMPLED = 2 * 10**6


@dataclass(frozen=True)
class Setup(Access):
    """Where the work is done. None of it changes a result."""

    # Cores; None for all.
    workers: int | None = None
    # The address of a Dask scheduler.
    scheduler: str | None = None


@dataclass(frozen=True)
class Plan:
    """A study that has passed its checks: its agents, its folder and where it will run."""

    source: Source
    path: Path
    setup: Setup

    @classmethod
    def of(cls, preset: Preset, out: Path | None, setup: Setup) -> "Plan":
        """Return the plan of a preset, after every check that needs no server."""
        source = open_source(preset, setup)
        plan = cls(source, (out or _default_folder(source)).expanduser().absolute(), setup)
        if source.live and setup.scheduler:
            raise InputError(
                "--scheduler cannot run live mode, because workers get tables and no model; "
                "repeat --host to use several servers"
            )
        plan._require_within_limits()
        if not source.model:
            source.prepare(preset.run.temperatures, preset.policy_sizes, Progress())
        require_room(plan.path)
        if folder := plan.folder():
            plan.require_same(_settings(folder.preset), _settings(source.preset))
            plan.grown(folder.preset)
        return plan

    def _require_within_limits(self) -> None:
        preset = self.preset
        longest = self.updates(RunId(preset.sizes[-1], 0, 0))[1]
        if preset.run.log_updates and longest > MAX_LOGGED_UPDATES:
            raise InputError(
                f"run.log_updates: a run of size {preset.sizes[-1]} can take {longest:,} updates, "
                f"and the limit for a log is {MAX_LOGGED_UPDATES:,}; set fewer run.sweeps"
            )
        self.kind.require_within_limits(preset)
        situations = situations_of(preset, preset.policy_sizes[-1])
        if not preset.agent.rule:
            situations.wording.require_room(preset.crowd.neighbours(preset.sizes[-1]))
        if self.source.model and (calls := len(situations) * preset.agent.samples) > MAX_SAMPLED:
            raise InputError(
                f"agent.samples asks for {calls:,} replies at each temperature, and the limit is "
                f"{MAX_SAMPLED:,}"
            )

    def grown(self, held: Preset) -> Preset:
        """Return the preset with a grid that covers its own runs and those of `held`."""
        preset, data = self.preset, self.preset.resolved()
        sizes = {*preset.sizes, *held.sizes}
        temperatures = {*preset.run.temperatures, *held.run.temperatures}
        replicas = max(preset.run.replicas, held.run.replicas)
        runs = len(sizes) * len(temperatures) * replicas
        if runs > MAX_RUNS or len(temperatures) > MAX_TEMPERATURES:
            raise InputError(
                f"with the grid that {self.path} holds, this makes {len(temperatures):,} "
                f"temperatures and {runs:,} runs, and the limits are {MAX_TEMPERATURES:,} and "
                f"{MAX_RUNS:,}; give --out another folder"
            )
        data[preset.kind]["sizes"] = [*sizes]
        data["run"] |= {"temperatures": [*temperatures], "replicas": replicas}
        return Preset.model_validate(data)

    @property
    def preset(self) -> Preset:
        return self.source.preset

    @property
    def kind(self) -> StudyKind:
        return KINDS[self.preset.kind]

    def folder(self) -> Folder | None:
        """Return the results folder as it is now, or None if it holds no study yet."""
        return Folder(self.path, mending=True) if is_study(self.path) else None

    def runs(self) -> list[RunId]:
        run = self.preset.run
        grid = product(self.preset.sizes, run.temperatures, range(run.replicas))
        return [RunId(*each) for each in grid]

    def runs_left(self, folder: Folder | None) -> list[RunId]:
        finished = folder.finished_runs() if folder else set()
        return [run for run in self.runs() if run not in finished]

    def updates(self, run: RunId) -> tuple[int, int]:
        """Return the fewest and the most updates that a run can take."""
        fewest, most = sweep_range(self.preset.run, run.size)
        return fewest * self.preset.agents(run.size), most * self.preset.agents(run.size)

    def resume(self, folder: Folder) -> None:
        """Carry on with the folder's own policy, if the settings and the model are its own."""
        self.require_same(_settings(folder.preset), _settings(self.preset))
        held, model = folder.manifest.provenance, self.source.model
        if model:
            # One that is lost is measured again, and checked against the policy table.
            self.source.recording = folder.recording()
            if folder.manifest.calls or self.source.recording or (self.path / JOURNALS).exists():
                model.continue_from(held)
            else:  # with no reply yet, any version of the server will do
                held = held | {"server_version": model.identify().server_version}
        identity = self.source.identity()
        self.require_same({key: held.get(key) for key in identity}, identity)

    def require_same(self, held: dict[str, Any], asked: dict[str, Any]) -> None:
        """Refuse to add to a folder whose settings differ from those asked for."""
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
    return "not set" if value is None else shortened(printable(repr(value)), 130)


def _settings(preset: Preset, *, defaults: bool = True) -> dict[str, Any]:
    settings = preset.settings(defaults=defaults)
    if preset.agent.recording:
        # A recording is known by its content, not by where it lies.
        settings["agent.recording"] = "a recording"
    if preset.agent.api == "ollama":
        # Version 0.1 took these, and a study must be able to go on without them.
        options = settings.pop("agent.options", {})
        if options := {k: v for k, v in options.items() if k not in IGNORED_BY_OLLAMA}:
            settings["agent.options"] = options
    return settings


def _default_folder(source: Source, name: str = "", varied: Sequence[str] = ()) -> Path:
    """Return a folder named for the study's settings.

    The name leaves out the grid and the varied values, so that adding some finds the earlier work.
    """
    # Without defaults too, so that a key added by a later version leaves the name as it is.
    settings = _settings(source.preset, defaults=False)
    settings |= {} if source.model else {f"agent.{k}": v for k, v in source.identity().items()}
    left_out = {*varied, *(SOURCE_KEYS if SOURCE_KEYS & set(varied) else ())}
    kept = {
        k: v for k, v in settings.items() if not any(f"{e}.".startswith(f"{k}.") for e in left_out)
    }
    key = seeds.digest(kept, sorted(varied))
    return paths.results_dir() / f"{slug(name or source.preset.name)}-{key[:8]}"


def plans_of(variants: Variants, out: Path | None, setup: Setup) -> list[Plan]:
    """Return a plan for each variant. Varied studies get a folder each, under `out`."""
    first = next(iter(variants.presets.values()))
    if not variants.varied:
        return [Plan.of(first, out, setup)]
    out = out or _default_folder(open_source(first, setup), variants.name, variants.varied)
    require_room(out.expanduser(), for_several=True)
    return [Plan.of(preset, out / label, setup) for label, preset in variants.presets.items()]
