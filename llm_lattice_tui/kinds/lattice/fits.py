"""J̃ and h̃ from logs, with no model and no results folder."""

import math
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, get_args

import numpy as np
import polars as pl

from llm_lattice_tui.agents.logprobs import late_label_caveats
from llm_lattice_tui.agents.policy import K_VALUES, PATTERNS, Policy
from llm_lattice_tui.agents.recording import Recording
from llm_lattice_tui.base.arrays import Ints
from llm_lattice_tui.base.paths import unpacked_name
from llm_lattice_tui.base.progress import Progress
from llm_lattice_tui.crowd.logs import too_few_usable, unusable_caveats
from llm_lattice_tui.crowd.verdict import NEGLIGIBLE
from llm_lattice_tui.errors import InputError
from llm_lattice_tui.kinds.lattice.adoption import fit_places, fittable
from llm_lattice_tui.kinds.lattice.analysis import SHUFFLED, jitter_of, shifted_counts
from llm_lattice_tui.kinds.lattice.couplings import (
    Coupling,
    Place,
    coupling_caveats,
    estimate_couplings,
    tallied,
)
from llm_lattice_tui.kinds.lattice.files import (
    AUTHORS_NAMES,
    BEFORE,
    LOG_COLUMNS,
    UpdateLog,
    read_log,
)
from llm_lattice_tui.kinds.lattice.logged import logged_policy
from llm_lattice_tui.kinds.lattice.verdict import fingerprint, judge_policy
from llm_lattice_tui.preset.prompt import Flip
from llm_lattice_tui.stats.agreement import SPIN_LABELS
from llm_lattice_tui.stats.estimate import Caveat, Estimate, Estimates
from llm_lattice_tui.study.findings import late_temperatures
from llm_lattice_tui.study.fits import FitOptions, LogFiles, LogFit
from llm_lattice_tui.study.folder import Folder, is_study
from llm_lattice_tui.tables.sheets import Sheet

# The sectors disagree when their adoption differs by this many σ beyond chance, and by this much.
DISAGREE_SIGMAS = 6
DISAGREE_SHARE = 0.02
AGAINST_SIGMAS = 3
# Two places in the list pull unequally when their couplings differ by this many σ.
UNEVEN_SIGMAS = 4
HIDDEN_FLIP = Caveat(
    "hidden-flip",
    "If these runs had their replies flipped, J̃ and h̃ have the opposite signs. The code that wrote "
    "them does that for some seeds, and does not log it. They go against their neighbours, and so "
    "are fitted apart.",
)


@dataclass(frozen=True)
class Fitted(LogFit):
    """The couplings and fields in one model's logs of lattice updates."""

    kind = "lattice"

    # The flip protocol that was undone.
    flip: str
    couplings: list[Coupling]
    # What to call +1 and −1. Only a results folder says.
    labels: Sequence[str]
    # The updates as the model saw and said them.
    bins: pl.DataFrame

    def recording(self) -> Recording:
        doubts = [each for each in self.caveats if each.code in ("sector-mismatch", "hidden-flip")]
        if doubts:
            raise InputError(f"--save: {self.path} shows no one agent. {doubts[0].message}")
        policy = logged_policy(self.bins, self.path)
        log = self.origin(policy.temperatures, policy.remarks)
        return Recording.of_log(log, self.model or self.name, self.labels, [policy.measured])

    def estimates(self) -> Estimates:
        return Estimates(
            couplings=[
                each.row() | {"verdict": each.verdict and each.verdict.name}
                for each in self.couplings
            ]
        )

    def settings(self) -> dict[str, Any]:
        return {"flip": self.flip}


@dataclass
class _ModelLogs:
    """The files of one model, with the results folder that they lie in, if any."""

    folder: Folder | None
    paths: list[Path] = field(default_factory=list)
    frames: list[pl.DataFrame] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)


class UpdateLogs(LogFiles):
    """The logs of lattices. Any table that no other kind takes must be one."""

    NAMES = frozenset({*LOG_COLUMNS, "pattern", *BEFORE, *AUTHORS_NAMES.values()})
    WHAT, PLACE = "lattice log", 2
    HAS_TEMPERATURE = True

    def __init__(self, options: FitOptions) -> None:
        if options.flip not in (None, *get_args(Flip)):
            raise InputError(f"--flip must be relabel, reply or none, but is {options.flip!r}")
        super().__init__(options)
        self._logs: dict[Path, UpdateLog] = {}

    @staticmethod
    def in_study(folder: Folder) -> list[Path]:
        if not folder.finished_runs():
            raise InputError(f"{folder.path}: there are no rows to fit")
        folder.scan("counts")  # names a damaged or missing file
        return folder.files("counts")

    @property
    def own_options(self) -> str:
        return "--flip and --pool" if self.options.flip or self.options.pool > 1 else ""

    def take(self, sheet: Sheet) -> bool:
        log = read_log(sheet, self.options.columns)
        # A study's first file holds only its columns.
        if log.bins.is_empty() and not is_study(sheet.path.parent.parent):
            raise InputError(f"{sheet.path}: there are no rows to fit")
        bins = self.options.with_temperature(sheet.path, log.bins)
        self._logs[sheet.path] = replace(log, bins=bins)
        return True

    def fits(self, in_trees: Set[Path], progress: Progress) -> list[Fitted]:
        return fit_updates(self._logs, self.options.flip, self.options.pool)


LOGS = UpdateLogs


def fit_updates(logs: Mapping[Path, UpdateLog], flip: str | None, pool: int) -> list[Fitted]:
    """Return one fit for each model and results folder among the logs.

    `flip` defaults to that of the results folder which a file lies in, else to relabel.
    """
    merged: dict[tuple[Path | None, str | None, str | None, bool], _ModelLogs] = {}
    for index, (path, log) in enumerate(logs.items()):
        in_study = path.parent.name in ("counts", "updates") and is_study(path.parent.parent)
        study = path.parent.parent if in_study else None
        bins = log.bins.with_columns(
            pl.col("replica").fill_null(f"file {index}"),
            pl.col("sector").fill_null(1),
            unflipped=log.unflipped,
        )
        for (model,), part in bins.partition_by("model", as_dict=True).items():
            key = study, model, log.prompt, log.hides_flip and _goes_against(part)
            if key not in merged:
                merged[key] = _ModelLogs(Folder(study) if study else None)
            files = merged[key]
            files.paths.append(path)
            files.frames.append(part)
            files.remarks += log.ignored
    several_prompts, fits = len({prompt for _, _, prompt, _ in merged}) > 1, []
    for (_, model, prompt, against), files in merged.items():
        fit = _fit(files, model, flip, pool)
        if several_prompts and prompt:
            fit = replace(fit, name=f"{fit.name}, prompt {prompt}")
        if against:
            fit = replace(
                fit, name=f"{fit.name}, perhaps flipped", caveats=[HIDDEN_FLIP, *fit.caveats]
            )
        fits.append(fit)
    return fits


def _goes_against(bins: pl.DataFrame) -> bool:
    """Return whether a log's answers clearly go against the sum of the neighbours."""
    k, n, n_up = bins.select("k", "n", "n_up").cast(pl.Float64).to_numpy().T
    if not n.sum():
        return False
    # Against a coin, since a lattice that has ordered shows one sign of k only.
    return bool(k @ (2 * n_up - n) < -AGAINST_SIGMAS * math.sqrt(k**2 @ n))


def _fit(files: _ModelLogs, model: str | None, flip: str | None, pool: int) -> Fitted:
    folder, paths = files.folder, files.paths
    bins = pl.concat(files.frames)
    if folder and len({path.parent for path in paths}) > 1:
        raise InputError(
            f"{folder.path}: counts and updates hold the same updates; give one of them"
        )
    for column in ("size", "temperature"):
        if 0 < bins[column].null_count() < len(bins):
            lacking = next(
                p for p, f in zip(paths, files.frames, strict=True) if f[column].has_nulls()
            )
            raise InputError(f"{lacking}: no column {column}, which the other files have")
    if pool > 1 and bins["temperature"].has_nulls():
        raise InputError(f"{paths[0]}: --pool needs a temperature column")
    if folder:
        bins = _with_own_retries(bins, folder, paths[0].parent.name)
    held = bins["temperature"]
    late = [each for each in late_temperatures(folder) if each in held] if folder else []
    withheld = late_label_caveats(late)
    if late and (bins := bins.filter(~pl.col("temperature").is_in(late))).is_empty():
        raise InputError(f"{paths[0]}: {withheld[0].message}")
    flip = flip or (folder.preset.run.flip if folder else "relabel")
    unflipped = unflip(bins, flip)
    shifted, jitter = (shifted_counts(folder), jitter_of(folder)) if folder else (None, None)
    couplings = estimate_couplings(unflipped, shifted, pool, jitter)
    if pool == 1:
        couplings = [_with_places(each, unflipped) for each in couplings]
    replies = _replies(unflipped)
    # A study has passed this test already.
    refused = [] if folder else [at for at, each in replies.items() if too_few_usable(each)]
    couplings = [
        Coupling(*each.place, each.updates, {}, refused=True)
        if each.place in refused
        else replace(each, replies=replies[each.place])
        for each in couplings
    ]
    caveats = withheld + unusable_caveats(replies, refused, "L")
    caveats += coupling_caveats(couplings, pool, has_policy=False)
    caveats += [Caveat("ignored-column", remark) for remark in dict.fromkeys(files.remarks)]
    if _sectors_disagree(unflipped):
        better = [each for each in get_args(Flip) if not _sectors_disagree(unflip(bins, each))]
        advice = f"They agree with --flip {better[0]}" if better else "Fit each sector on its own"
        message = (
            f"With the flip undone as {flip}, the two sectors show different agents. {advice}."
        )
        caveats.insert(0, Caveat("sector-mismatch", message))
    if folder and folder.preset.prompt.shuffle_labels:
        caveats.append(SHUFFLED)
    if bins["unflipped"].all() or (bins["sector"] == 1).all():
        flip = "none"
    model = folder.manifest.model if folder else model
    name = folder.preset.name if folder else model or unpacked_name(paths[0]).stem
    labels = folder.preset.prompt.labels if folder and not folder.preset.agent.rule else SPIN_LABELS
    return Fitted(name, paths, model, caveats, flip, couplings, labels, unflipped)


def _with_own_retries(bins: pl.DataFrame, folder: Folder, table: str) -> pl.DataFrame:
    """Return the rows of a study's table, with just the unusable replies that were asked again."""
    if folder.preset.prompt.on_invalid != "retry":
        # Each of those made an update, and so is among the others already.
        return bins.with_columns(n_invalid=pl.lit(0, pl.Int64))
    if table == "counts":
        return bins
    run, none = ["size", "temperature", "replica"], pl.lit(0, pl.Int64)
    retries = (
        folder.read("counts")
        .filter(pl.col("n_invalid") > 0)
        .select(*run, "sector", "pattern", "k", "n_invalid", n=none, n_up=none, unflipped=True)
    )
    retries = retries.cast({name: bins.schema[name] for name in retries.columns})
    return pl.concat([bins, retries.join(bins, on=run, how="semi")], how="diagonal")


def _replies(bins: pl.DataFrame) -> dict[Place, Ints]:
    """Return the tallies by [value of k, (first label, second label, unusable)] at each place."""
    found: dict[Place, Ints] = {}
    sums = bins.group_by("size", "temperature", "k").agg(pl.col("n", "n_up", "n_invalid").sum())
    for size, temperature, k, n, n_up, lost in sums.sort("size", "temperature").iter_rows():
        by_k = found.setdefault((size, temperature), np.zeros((len(K_VALUES), 3), np.int64))
        by_k[k // 2 + 2] = n_up, n - n_up, lost
    return found


def _with_places(coupling: Coupling, bins: pl.DataFrame) -> Coupling:
    """Return the coupling with one for each neighbour, if all of its rows have those."""
    size, temperature = pl.col("size"), pl.col("temperature")
    own = bins.filter(size.eq_missing(coupling.size), temperature.eq_missing(coupling.temperature))
    if own["pattern"].has_nulls():
        return coupling
    counts = np.zeros((PATTERNS, 2), np.int64)
    answers = own.select(pl.col("n") - pl.col("n_up"), "n_up").to_numpy()
    np.add.at(counts, own["pattern"].to_numpy(), answers)
    by_place, excess = fit_places(counts) or (None, None)
    coupling = replace(coupling, by_place=by_place, excess=excess)
    if not (by_place and "J" in coupling.estimates and counts.any(axis=1).all()):
        return coupling
    # An ordered crowd meets some patterns of one k far more often than the others. If the agents
    # answer those differently, the counts by k can hide a bias.
    policy = Policy.from_tallies(np.pad(counts[:, ::-1], [(0, 0), (0, 1)]))
    low, *_, high = sorted(by_place, key=lambda each: each.value)
    spread = Estimate(high.value - low.value, math.hypot(high.err or 0, low.err or 0))
    seen = fingerprint(policy)
    if seen and spread.is_clear(UNEVEN_SIGMAS, NEGLIGIBLE):
        fit = coupling.estimates
        if seen.saturated or seen.contradicts(fit["J"], fit["h"]):
            return replace(coupling, curved=True, by_pattern=judge_policy(policy))
    return coupling


def unflip(bins: pl.DataFrame, flip: str) -> pl.DataFrame:
    """Return the counts as the model saw and said them. Pooling raw spins would cancel h̃."""
    flipped = (pl.col("sector") < 0) & ~pl.col("unflipped") & (flip != "none")
    relabelled = flipped & (flip == "relabel")
    return bins.with_columns(
        k=pl.when(relabelled).then(-pl.col("k")).otherwise("k"),
        pattern=pl.when(relabelled).then(PATTERNS - 1 - pl.col("pattern")).otherwise("pattern"),
        n_up=pl.when(flipped).then(pl.col("n") - pl.col("n_up")).otherwise("n_up"),
    )


def _sectors_disagree(bins: pl.DataFrame) -> bool:
    """Return whether the same k leads to clearly different answers in the two sectors."""
    excess, degrees = 0.0, 0
    for sectors in tallied(bins, ["sector"]).values():
        if len(sectors) == 2:
            one, other = sectors.values()
            shared = fittable(one + other) & one.any(axis=1) & other.any(axis=1)
            n1, n2 = one[shared].sum(axis=1), other[shared].sum(axis=1)
            p = (one + other)[shared, 1] / (n1 + n2)
            # Small gaps are allowed: one k mixes patterns, in shares that the sector can change.
            gaps = (abs(one[shared, 1] / n1 - other[shared, 1] / n2) - DISAGREE_SHARE).clip(0)
            excess += float((gaps**2 / (p * (1 - p) * (1 / n1 + 1 / n2))).sum())
            degrees += int(shared.sum())
    return excess > degrees + DISAGREE_SIGMAS * math.sqrt(2 * degrees) + 10
