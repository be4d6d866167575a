"""The Python functions that the package exports."""

import logging
import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from numpy.typing import ArrayLike

from llm_lattice_tui.agents.function_code import Function, Given
from llm_lattice_tui.api.results import Fit, Probe, Study
from llm_lattice_tui.base.paths import expanded
from llm_lattice_tui.base.progress import Progress
from llm_lattice_tui.crowd.probing.probe import Checks, models_called, prepare_probes, run_probes
from llm_lattice_tui.crowd.probing.targets import PATIENCE, targets_of
from llm_lattice_tui.errors import CallsSpent, InputError
from llm_lattice_tui.jobs.fitting import fit_logs
from llm_lattice_tui.llm.model import Access, Model
from llm_lattice_tui.llm.pulling import pull_missing
from llm_lattice_tui.llm.throttle import InFlight
from llm_lattice_tui.preset.loading import load_variants
from llm_lattice_tui.preset.vary import with_agents
from llm_lattice_tui.study.findings import Findings, aimed_at
from llm_lattice_tui.study.fits import FitOptions
from llm_lattice_tui.study.folder import Folder, studies_in
from llm_lattice_tui.study.kind import analyse, check_target
from llm_lattice_tui.study.placing import settled
from llm_lattice_tui.study.plan import Plan, Setup, plans_of, share_budget
from llm_lattice_tui.study.running import findings_of, run_study, simulation_of
from llm_lattice_tui.study.saving import save_recording
from llm_lattice_tui.study.simulation import Simulation
from llm_lattice_tui.study.target import parse_target

Location = str | os.PathLike[str]
Found = TypeVar("Found")
_say = logging.getLogger(__package__).warning


def pull_models(models: Iterable[Model]) -> None:
    """Download the models that their servers lack, and log each."""
    pull_missing(models, progress := Progress())
    for remark in progress.remarks:
        _say(remark)


def run_plans(plans: Sequence[Plan]) -> list[Findings]:
    """Run the plans in turn, and return their findings."""
    plans = settled(plans, _say, Progress())
    for plan in share_budget(plans):
        progress = Progress()
        try:
            with suppress(CallsSpent):  # the study's status and a warning say so
                run_study(plan, progress)
        finally:
            for remark in progress.remarks:
                _say(remark)
    return [findings_of(plan) for plan in plans]


def _at_least_one(name: str, value: int | None) -> None:
    if value is not None and value < 1:
        raise InputError(f"{name} must be at least 1, but is {value}")


def _one_or_all(found: list[Found]) -> Found | list[Found]:
    return found[0] if len(found) == 1 else found


def _listed(names: Any) -> list[Any]:
    """Return one name or function, or several, or None, as a list."""
    return [names] if isinstance(names, str) or callable(names) else list(names or ())


def _source(preset: Location | Mapping[str, Any]) -> str | Mapping[str, Any]:
    return preset if isinstance(preset, Mapping) else os.fspath(preset)


def run(
    preset: Location | Mapping[str, Any],
    *,
    out: Location | None = None,
    model: str | Sequence[str] | None = None,
    agent: Function | str | Sequence[Function | str] | None = None,
    host: str | Sequence[str] | None = None,
    set: Mapping[str, Any] | None = None,
    vary: Mapping[str, Sequence[Any]] | None = None,
    workers: int | None = None,
    in_flight: InFlight = Setup.in_flight,
    scheduler: str | None = None,
    max_calls: int | None = None,
    fresh: bool = False,
    pull: bool = False,
    target: float | str | None = None,
) -> Study | list[Study]:
    """Run a study, or continue it, as `llm-lattice run` does.

    `preset` is a bundled name, a path, or a dict shaped like the TOML file. `set` changes it by
    dotted key: `{"run.replicas": 12}`. When anything is varied, the result is a list.
    `agent` is a function of one `View`, which answers in place of the preset's agent.
    With `fresh`, no stored reply is used, and an earlier study is kept beside the new one.
    With `pull`, the models that Ollama lacks are downloaded first.
    With a `target` such as 0.95, a study of committees has the design for it in `recommended`.
    """
    accuracy = None if target is None else parse_target(target)
    _at_least_one("workers", workers)
    if isinstance(in_flight, int):
        _at_least_one("in_flight", in_flight)
    elif in_flight != "auto":
        raise InputError(f'in_flight must be a whole number or "auto", but is {in_flight!r}')
    given = Given()
    agents = given.named(_listed(agent))
    overrides, varied = with_agents(
        given.named(set or {}), given.named(vary or {}), _listed(model), agents
    )
    source = given.named(_source(preset))
    setup = Setup(
        _listed(host),
        in_flight,
        max_calls=max_calls,
        fresh=fresh,
        functions=given,
        workers=workers,
        scheduler=scheduler,
    )
    variants = load_variants(source, overrides, varied)
    plans = plans_of(variants, None if out is None else Path(out), setup)
    for warning in check_target(plans, accuracy):
        _say(warning)
    if pull:
        pull_models(model for plan in plans for model in plan.source.models)
    found = aimed_at(run_plans(plans), accuracy)
    return [*map(Study, found)] if variants.varied else Study(found[0])


def simulate(
    preset: Location | Mapping[str, Any],
    *,
    size: int | None = None,
    temperature: float | None = None,
    set: Mapping[str, Any] | None = None,
    model: str | None = None,
    agent: Function | str | None = None,
    host: str | Sequence[str] | None = None,
    state: ArrayLike | None = None,
    pull: bool = False,
) -> Simulation:
    """Return a lattice, a group or a network with `step(sweeps)`, `state` and `m`.

    Unless `state` is given, the crowd repeats replica 0 of the study. Nothing is written.
    """
    given = Given()
    agents = given.named(_listed(agent))
    overrides, _ = with_agents(given.named(set or {}), {}, _listed(model), agents)
    source, access = given.named(_source(preset)), Access(_listed(host), functions=given)
    simulation = simulation_of(source, overrides, size, temperature, access, pull=pull)
    if state is not None:
        simulation.state = state
    return simulation


def probe(
    models: Location | Sequence[Location] | None = None,
    *,
    agent: Function | str | Sequence[Function | str] | None = None,
    preset: Location | Mapping[str, Any] | None = None,
    temperatures: float | Sequence[float] | None = None,
    set: Mapping[str, Any] | None = None,
    host: str | Sequence[str] | None = None,
    verify: int | None = None,
    audit: bool = False,
    save: Location | None = None,
    fresh: bool = False,
    pull: bool = False,
) -> Probe | list[Probe]:
    """Judge models by their policies alone, as `llm-lattice probe` does.

    Several give a list, with the best first. One of them that fails has an `error`.
    """
    names = [models] if isinstance(models, str | os.PathLike) else list(models or ())
    given = Given()
    agents = given.named(_listed(agent))
    source = None if preset is None else given.named(_source(preset))
    overrides = {
        **given.named(set or {}),
        **({} if temperatures is None else {"run.temperatures": temperatures}),
    }
    access = Access(_listed(host), patience=PATIENCE, fresh=fresh, functions=given)
    checks = Checks(verify, audit, None if save is None else expanded(Path(save)))
    targets = targets_of([os.fspath(name) for name in names], source, overrides, access, agents)
    probes = prepare_probes(targets, access, checks)
    if pull:
        pull_models(models_called(probes, access, checks))
    return _one_or_all([Probe(probed) for probed in run_probes(probes, access, checks, Progress())])


def load(
    path: Location,
    *,
    fit_sizes: Sequence[int] | None = None,
    pool: int = 1,
    target: float | str | None = None,
) -> Study | list[Study]:
    """Open a results folder, also one whose study is still running.

    A folder of several studies gives a list. `fit_sizes`, `pool` and `target` are as in
    `llm-lattice report`, but nothing is written.
    """
    accuracy = None if target is None else parse_target(target)
    _at_least_one("pool", pool)
    folders = map(Folder, studies_in(Path(path)))
    studies = aimed_at([analyse(folder, fit_sizes, pool) for folder in folders], accuracy)
    return _one_or_all([*map(Study, studies)])


def fit(
    files: Location | Iterable[Location],
    *,
    flip: str | None = None,
    pool: int = 1,
    columns: Mapping[str, str] | None = None,
    blank: str | None = None,
    abstain: str | Sequence[str] | None = None,
    temperature: float | None = None,
    samples: int | None = None,
    memory: int | None = None,
    labels: Sequence[str] | None = None,
    save: Location | None = None,
) -> Fit | list[Fit]:
    """Fit J̃ and h̃ to update logs, or β to curves, or assess vote logs, as `llm-lattice fit` does.

    A folder stands for all tables below it. Several models, topics or vote logs give a list.
    `columns` maps our names to the file's: `{"after": "new_state"}`. In a vote log, `blank` says
    whether an empty answer is "wrong" or "unasked", and `abstain` which answers cast no vote.
    `temperature`, a curve's `samples`, and a game's `memory` and `labels` say what the files do
    not. `save` writes a recording, whose agents answer as the log's did.
    """
    _at_least_one("pool", pool)
    paths = [Path(files)] if isinstance(files, str | os.PathLike) else [*map(Path, files)]
    abstentions = None if abstain is None else _listed(abstain)
    words = None if labels is None else _listed(labels)
    said = FitOptions(
        flip, pool, columns or {}, blank, abstentions, temperature, samples, memory, words
    )
    found = fit_logs(paths, said)
    if save is not None:
        save_recording(found.recording(), expanded(Path(save)))
    fits = []
    for each in found.fits:
        fits.append(Fit(replace(each, caveats=each.caveats + found.caveats()), pool))
        fits[-1].topic, fits[-1].left_out = each.settings().get("topic"), found.left_out_rows()
    return _one_or_all(fits)
