"""What a study has left to do, and whether its folder can take it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from os.path import lexists
from pathlib import Path
from typing import Any, Generic, Self

from llm_lattice_tui.agents.source import AT_OWN_TEMPERATURE, FUNCTIONS, Source
from llm_lattice_tui.base import paths, seeds
from llm_lattice_tui.base.machine import cores
from llm_lattice_tui.base.paths import expanded
from llm_lattice_tui.base.progress import Progress
from llm_lattice_tui.base.text import listed, printable, shortened, slug
from llm_lattice_tui.errors import InputError
from llm_lattice_tui.llm.apis import IGNORED_BY_OLLAMA
from llm_lattice_tui.llm.generations import is_generation
from llm_lattice_tui.llm.model import Access, Model
from llm_lattice_tui.preset import Preset
from llm_lattice_tui.preset.agent import function_name
from llm_lattice_tui.preset.grid import MAX_RUNS, MAX_TEMPERATURES
from llm_lattice_tui.preset.loading import Variants
from llm_lattice_tui.preset.vary import SOURCE_KEYS
from llm_lattice_tui.study.folder import JOURNALS, Folder, is_study
from llm_lattice_tui.study.kind import STUDY_KINDS, Agents, Runs, StudyKind
from llm_lattice_tui.study.writer import require_room


@dataclass(frozen=True)
class Setup(Access):
    """Where the work is done, and which stored replies it may use."""

    # Cores; None for all.
    workers: int | None = None
    # The address of a Dask scheduler.
    scheduler: str | None = None

    def threads(self, runs: int) -> int:
        """Return how many of so many runs this machine can make at once."""
        return max(1, min(self.workers or cores(), cores(), runs))


@dataclass(frozen=True)
class Plan(Generic[Agents]):
    """A study that has passed its checks: its agents, its folder and where it will run."""

    source: Agents
    path: Path
    setup: Setup
    # When it is run, among the studies of one command.
    turn: int = 0
    # Whether the user named the folder, and whether it is one of several under that name.
    named: bool = True
    in_set: bool = False
    # The keys that the command varied.
    varied: Sequence[str] = ()
    # Whether the folder holds a function's finished study, which this one is to replace.
    repeats: bool = False

    @classmethod
    def of(cls, preset: Preset, out: Path | None, setup: Setup) -> "Plan":
        """Return the plan of a preset, after every check that needs no server."""
        source = STUDY_KINDS[preset.kind].open_source(preset, setup)
        path = expanded(out or _default_folder(source)).absolute()
        plan = Plan(source, path, setup, named=out is not None)
        if source.preset.length_is_open and (folder := plan.folder()):
            fixed = preset.with_fixed_length()
            if folder.preset.run.sweeps == fixed.run.sweeps:
                return cls.of(fixed, out, setup)
        source.code()  # a function's file may be missing
        plan.kind.check(plan)
        return plan.checked()

    def checked(self) -> Self:
        """Return the plan, unless its folder holds anything but a study with its settings."""
        require_room(self.path)
        if folder := self.folder():
            self.require_same(_settings(folder.preset), _settings(self.preset))
            held, content = folder.manifest.provenance, self.source.content()
            if held.get(AT_OWN_TEMPERATURE) and self.preset.temperature_is_open:
                self.source.take_own_temperature()
            held = {key: held.get(key) for key in content}
            if held != content and (advice := self.kind.advice_on_inputs(folder)):
                raise InputError(f"{self.path} holds another study. {advice}")
            self.require_same(held, content)
            self.grown(folder.preset)
        return self

    def grown(self, held: Preset) -> Preset:
        """Return the preset with a grid that covers its own runs and those of `held`."""
        preset, data = self.preset, self.preset.resolved()
        grid = preset.section.covering(held.section)
        temperatures = {*preset.run.temperatures, *held.run.temperatures}
        replicas = max(preset.run.replicas, held.run.replicas)
        runs = len(grid["sizes"]) * len(temperatures) * replicas
        if runs > MAX_RUNS or len(temperatures) > MAX_TEMPERATURES:
            raise InputError(
                f"with the grid that {self.path} holds, this makes {len(temperatures):,} "
                f"temperatures and {runs:,} runs, and the limits are {MAX_TEMPERATURES:,} and "
                f"{MAX_RUNS:,}; give --out another folder"
            )
        data[preset.kind] |= grid
        data["run"] |= {"temperatures": [*temperatures], "replicas": replicas}
        return Preset.model_validate(data)

    @property
    def preset(self) -> Preset:
        return self.source.preset

    @property
    def kind(self) -> StudyKind[Any]:
        return STUDY_KINDS[self.preset.kind]

    def folder(self) -> Folder | None:
        """Return the results folder as it is now, or None if it holds no study yet."""
        return Folder(self.path, mending=True) if is_study(self.path) else None

    def runs(self) -> Runs:
        return self.kind.runs(self)

    def runs_left(self, folder: Folder | None) -> Runs:
        finished = folder.finished_runs() if folder else set()
        left = [run for run in self.runs() if run not in finished]
        return self.kind.still_possible(left, folder) if folder else left

    @property
    def afresh(self) -> bool:
        """Whether the study may use nothing from before this command. The server may be asked."""
        if self.setup.gated and self.source.functions:
            return True  # nothing shows that what a function calls is still the same
        return self.setup.fresh or any(model.stored.afresh for model in self.source.models)

    def began(self, folder: Folder) -> bool:
        """Return whether this command began the folder's study afresh, as a resumed job has."""
        return folder.manifest.provenance.get("fresh") == self.setup.stamp

    def replaces(self, folder: Folder) -> bool:
        """Return whether the folder's study must make way for a fresh one."""
        # What a callable does can change without a trace, as with a global in a notebook.
        is_given = any(function.code.is_given for function in self.source.functions.values())
        is_finished = folder.manifest.status == "done"
        is_stale = self.afresh or (is_finished and (is_given or self.repeats))
        if not is_stale or self.began(folder):
            return False
        self.source.identity()  # no study makes way for one whose server is away
        return True

    def change_of_code(self, folder: Folder) -> str:
        """Return which functions have changed since the folder's study began, in words, or ""."""
        changed = self.source.changed_functions(folder.manifest.provenance.get(FUNCTIONS, {}))
        return f"The code of {printable(listed(changed))} has changed" if changed else ""

    def has_other_weights(self, folder: Folder) -> bool:
        """Return whether any model has another digest than in the folder's study."""
        held = self._digests(folder)
        if any(model.identity_in_doubt for model in self.source.models):
            return False
        return any(digest not in model.digests for model, digest in held)

    def _digests(self, folder: Folder) -> list[tuple[Model, object]]:
        """Return each model with its digest in the folder's study. The servers are asked."""
        held, members = folder.manifest.provenance, self.source.identity().get("digests")
        digests = map(held.get("digests", {}).get, members) if members else [held.get("digest")]
        return [*zip(self.source.models, digests, strict=False)]

    def change_of_answers(self, folder: Folder, progress: Progress) -> str:
        """Return how a function, or a model without a digest, has changed since then, or ""."""
        held = folder.manifest.provenance
        facts = [*held.get("members", {}).values()] or [held]
        for model, own, generation in zip(
            self.source.models, facts, self._generations(folder), strict=False
        ):
            if change := model.stored.change_since(
                generation, own.get("server_version", ""), progress
            ):
                return change
        return self.source.change_of_results(folder.path / JOURNALS, progress)

    def _generations(self, folder: Folder) -> list[str]:
        """Return for each model the generation of its cache that the folder's study uses."""
        held = folder.manifest.provenance.get("cache_generations", [""] * len(self.source.models))
        if not (isinstance(held, list) and all(map(is_generation, held))):
            raise InputError(f"{self.path} names no cache that llm-lattice writes; use --fresh")
        return held

    def resume(self, folder: Folder) -> None:
        """Carry on with the folder's own agents, if the settings and the model are its own."""
        if self.replaces(folder):
            raise InputError(f"{self.path} holds stored replies; run the same command again")
        if reason := self.kind.outdated(folder):
            raise InputError(
                f"{reason}, so {self.path} cannot go on; give --out another folder, which uses "
                "the cached replies"
            )
        self.require_same(_settings(folder.preset), _settings(self.preset))
        if change := self.change_of_code(folder):
            raise InputError(
                f"{change} since the study in {self.path} began, so that cannot go on; put the "
                "code back, give --out another folder, or add --fresh to move that study aside"
            )
        for each, digest in self._digests(folder):
            each.adopt(digest)
        held, model = folder.manifest.provenance, self.source.model
        if model and not self.kind.resume(self, folder):
            # With no reply yet, any version of the server will do.
            held = held | {"server_version": model.identify().server_version}
        identity = self.source.identity()
        self.require_same({key: held.get(key) for key in identity}, identity)
        for each, generation in zip(self.source.models, self._generations(folder), strict=False):
            each.stored.keep_to(generation)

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
    settings |= dict.fromkeys(preset.files(), "a file")  # and so is any other file
    settings.pop("agent.threads", None)
    if "member" in settings:
        settings["member"] = [_of_member(each, moved=defaults) for each in settings["member"]]
    if preset.agent.function and defaults:
        # A function is known by its code too. A default folder also goes by where it lies.
        settings["agent.function"] = preset.agent.name
    for key in preset.section.READING:
        settings.pop(f"{preset.kind}.{key}", None)
    if preset.agent.api == "ollama":
        # Version 0.1 took these, and a study must be able to go on without them.
        options = settings.pop("agent.options", {})
        if options := {k: v for k, v in options.items() if k not in IGNORED_BY_OLLAMA}:
            settings["agent.options"] = options
    return settings


def _of_member(keys: dict[str, Any], *, moved: bool) -> dict[str, Any]:
    """Return the keys of a [[member]] that decide its answers. Its function may have `moved`."""
    keys = {key: value for key, value in keys.items() if key != "threads"}
    if moved and "function" in keys:
        keys["function"] = function_name(keys["function"])
    return keys


def _default_folder(source: Source, name: str = "", varied: Sequence[str] = ()) -> Path:
    """Return a folder named for the study's settings.

    The name leaves out the grid and the varied values, so that adding some finds the earlier work.
    A preset without a length also finds the work that was done with the kind's fixed one.
    """
    earlier = _folder_for(source.preset.with_fixed_length(), source, name, varied)
    return earlier if lexists(earlier) else _folder_for(source.preset, source, name, varied)


def _folder_for(preset: Preset, source: Source, name: str, varied: Sequence[str]) -> Path:
    # Without defaults too, so that a key added by a later version leaves the name as it is.
    settings = _settings(preset, defaults=False)
    settings |= {f"agent.{key}": value for key, value in source.content().items()}
    left_out = {*varied, *(SOURCE_KEYS if SOURCE_KEYS & set(varied) else ())}
    kept = {
        k: v for k, v in settings.items() if not any(f"{e}.".startswith(f"{k}.") for e in left_out)
    }
    key = seeds.digest(kept, sorted(varied))
    return paths.results_dir() / f"{slug(name or preset.name)}-{key[:8]}"


def plans_of(variants: Variants, out: Path | None, setup: Setup) -> list[Plan]:
    """Return a plan for each variant. Varied studies get a folder each, under `out`."""
    first = next(iter(variants.presets.values()))
    if not variants.varied:
        return [Plan.of(first, out, setup)]
    named = out is not None
    if out is None:
        source = STUDY_KINDS[first.kind].open_source(first, setup)
        out = _default_folder(source, variants.name, variants.varied)
    require_room(expanded(out), for_several=True)
    plans = [Plan.of(preset, out / label, setup) for label, preset in variants.presets.items()]
    for log in filter(None, (plan.source.log for plan in plans)):
        if "run.temperatures" in variants.varied and not log.temperatures:
            raise InputError(f"{log} states no temperature, so run.temperatures cannot be varied")
    if len({plan.preset.length_is_open for plan in plans}) > 1:
        # Where one study is live or was stored with a fixed length, the others are to compare.
        fixed = [preset.with_fixed_length() for preset in variants.presets.values()]
        plans = [Plan.of(each, plan.path, setup) for each, plan in zip(fixed, plans, strict=True)]
    return [
        replace(plan, turn=turn, named=named, in_set=True, varied=variants.varied)
        for plan, turn in zip(plans, variants.turns, strict=True)
    ]


def share_budget(plans: Sequence[Plan]) -> Iterator[Plan]:
    """Yield the plans in turn, each with the calls that all of them have left."""
    for plan in sorted(plans, key=lambda plan: plan.turn):
        if plan.setup.max_calls is not None:
            spent = sum(each.source.calls for each in plans)
            plan.source.budget.left = plan.setup.max_calls - spent
        yield plan
