"""Searching for a prompt under which the agents cooperate, within a budget of calls."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from llm_lattice_tui.agents.agent import NoOdds
from llm_lattice_tui.agents.logprobs import logprobs_obstacle
from llm_lattice_tui.agents.models import Undecisive
from llm_lattice_tui.agents.policy import PATTERNS, Policy, bounded_logits
from llm_lattice_tui.agents.source import open_model
from llm_lattice_tui.base import paths
from llm_lattice_tui.base.checksums import is_sealed, sealed
from llm_lattice_tui.base.disk import MIB, write_whole
from llm_lattice_tui.base.progress import Progress
from llm_lattice_tui.base.text import slug
from llm_lattice_tui.crowd.probing.targets import for_probing
from llm_lattice_tui.crowd.probing.verify import (
    Verification,
    verification_document,
    verification_tallies,
    verify,
)
from llm_lattice_tui.crowd.verdict import Verdict
from llm_lattice_tui.errors import CallsSpent, InputError, ServerError
from llm_lattice_tui.kinds.lattice.probe import LatticeResult
from llm_lattice_tui.kinds.lattice.prompts import lattice_curve
from llm_lattice_tui.kinds.lattice.verdict import fingerprint
from llm_lattice_tui.kinds.lattice.wordings import Spot, Wordings
from llm_lattice_tui.llm.model import Access
from llm_lattice_tui.preset import Preset
from llm_lattice_tui.preset.loading import build_preset, to_toml
from llm_lattice_tui.preset.prompt import WORDING_KEYS
from llm_lattice_tui.study.findings import INVALID_SHARE
from llm_lattice_tui.study.sources import open_source

# Replies per prompt in a search that must sample, unless agent.samples is set.
SAMPLES = 12
# Fresh replies per prompt for the winner: a quarter of the budget, but within these. A sampled
# search rests its verdict on them, and so has no upper limit.
FEWEST_VERIFY, MOST_VERIFY = 4, 50
# J̃ and |h̃| of prompts are compared with their logits cut to this, odds of 1,000 to 1.
SURE = 6.9
SEAL = "# Written by `llm-lattice tune`, which replaces it only while it is unedited: {}\n"
MAX_BYTES = MIB


@dataclass(frozen=True, eq=False)
class Candidate:
    """One prompt that was tried."""

    preset: Preset
    result: LatticeResult

    @cached_property
    def values(self) -> tuple[float, float] | None:
        """J̃ and |h̃| to compare by. The bound that stands for a 0 or a 1 must not decide."""
        if not (curve := self.result.curve):
            return None
        own = fingerprint(Policy.from_logits(bounded_logits(curve.policy)[0].clip(-SURE, SURE)))
        return (own.coupling.value, abs(own.field.value)) if own else None

    @property
    def sound(self) -> bool:
        return bool(self.values) and (self.result.unusable or 0) <= INVALID_SHARE

    @property
    def merit(self) -> tuple[float, ...]:
        """The key to rank by: usable replies, then the verdict, then how safely it holds."""
        verdict = self.result.verdict
        return bool(self.values), self.sound, verdict.name == "cooperative", verdict.margin

    def row(self) -> dict[str, Any]:
        prompt = self.preset.prompt.model_dump(include=set(WORDING_KEYS))
        return {"prompt": prompt, **self.result.brief()}


@dataclass
class Tuning:
    """The state of a search, and in the end its outcome."""

    model: str
    temperature: float
    mode: str
    samples: int
    # How many prompts there are to try.
    space: int
    # In the order of trying; the first is the preset's own.
    candidates: list[Candidate] = field(default_factory=list)
    calls: int = 0
    # The winner by its fresh replies alone, and their test against its measurement.
    retest: LatticeResult | None = None
    verification: Verification | None = None
    # What ended it early.
    error: str | None = None

    @property
    def ranked(self) -> list[Candidate]:
        return sorted(self.candidates, key=lambda each: each.merit, reverse=True)

    @property
    def winner(self) -> Candidate | None:
        return next((each for each in self.ranked if each.values), None)

    @property
    def front(self) -> list[Candidate]:
        """The candidates that no other beats in both J̃ and |h̃|, by rising J̃."""
        sound = sorted((c for c in self.candidates if c.sound), key=lambda c: c.values or ())
        points = {c.values for c in sound if c.values}
        unbeaten = {
            (j, h)
            for j, h in points
            if not any(other[0] >= j and other[1] <= h for other in points - {(j, h)})
        }
        return [c for c in sound if c.values in unbeaten]

    @property
    def confirmed(self) -> bool:
        """Whether fresh replies bear out the winner's measurement."""
        return bool(self.verification and self.verification.passed)

    @property
    def verdict(self) -> str:
        """The verdict on the winner."""
        # Picking the best of noisy scores inflates it, so a retest overrides it.
        if self.mode == "sampled" and self.retest:
            return self.retest.verdict.name
        return self.winner.result.verdict.name if self.winner else "unusable"

    @property
    def cooperative(self) -> bool:
        return self.confirmed and self.verdict == "cooperative"

    def document(self) -> dict[str, Any]:
        """Return the JSON output."""
        keys = ("model", "temperature", "mode", "calls", "error")
        return {
            **{key: getattr(self, key) for key in keys},
            "cooperative": self.cooperative,
            "confirmed": self.confirmed,
            "baseline": self.candidates[0].row(),
            "winner": self.winner and self.winner.row(),
            "fresh": self.retest and self.retest.brief(),
            "verify": verification_document(self.verification),
            "candidates": [each.row() | {"front": each in self.front} for each in self.ranked],
        }


def tune(
    wordings: Wordings,
    temperature: float,
    budget: int,
    access: Access,
    progress: Progress,
    watch: Callable[[Tuning], object] = lambda _: None,
) -> Tuning:
    """Search the prompts, always varying one key of the best so far, and verify the winner.

    `watch` is shown the search after each prompt.
    """
    base = wordings.base
    open_model(base, access).require_temperatures([temperature])
    obstacle = logprobs_obstacle(base) or "prompt.answer_pattern" in wordings.axes
    sampled = base.agent.mode in ("sampled", "live") or obstacle
    mode = "sampled" if sampled else "logprobs"
    samples = base.agent.samples if "samples" in base.agent.model_fields_set else SAMPLES
    tuning = Tuning(base.agent.model or "", temperature, mode, samples, wordings.count)
    tried: dict[Spot, Candidate] = {}
    untried = [wordings.origin]
    try:
        with suppress(CallsSpent):
            while untried:
                for spot in untried:
                    progress.turn_to(f"prompt {len(tried) + 1}")
                    spare = budget - _to_verify(tuning, budget) - tuning.calls
                    if tried:  # unusable replies to the winner will take control calls too
                        spare -= _to_verify(tuning, budget) // 4
                    left = replace(access, max_calls=spare)
                    tried[spot] = _try(tuning, wordings.preset(spot), left, progress)
                    tuning.candidates.append(tried[spot])
                    watch(tuning)
                untried = _next(wordings, tried)
        left = replace(access, max_calls=budget - tuning.calls)
        count = min(_to_verify(tuning, budget), (budget - tuning.calls) * 4 // 5)
        _confirm(tuning, count, left, progress)
    except CallsSpent:
        tuning.error = "--max-calls ran out before the best prompt was confirmed; allow more"
    except ServerError as error:
        if not tried:
            raise
        tuning.error = f"{error}. The replies are cached, so the same command goes on"
    if not tried:
        raise InputError(f"--max-calls {budget} is too few to measure one prompt and confirm it")
    return tuning


def _to_verify(tuning: Tuning, budget: int) -> int:
    """Return the calls that are kept for fresh replies to the winner."""
    each = max(FEWEST_VERIFY, budget // 4 // PATTERNS)
    return PATTERNS * (each if tuning.mode == "sampled" else min(MOST_VERIFY, each))


def _confirm(tuning: Tuning, count: int, access: Access, progress: Progress) -> None:
    if (winner := tuning.winner) and winner.result.curve:
        progress.turn_to("the best prompt")
        model = open_model(winner.preset, access)
        try:
            (tallies,) = verification_tallies(
                winner.preset, model, [winner.result], count, progress
            )
        finally:
            tuning.calls += model.calls
        tuning.verification = verify([winner.result.curve], [tallies])
        tuning.retest = LatticeResult.judge(
            lattice_curve(Policy.from_tallies(tallies)), tuning.temperature, None
        )


def _next(wordings: Wordings, tried: dict[Spot, Candidate]) -> list[Spot]:
    for spot in sorted(tried, key=lambda each: tried[each].merit, reverse=True):
        for axis in range(len(spot)):
            if untried := [each for each in wordings.along(spot, axis) if each not in tried]:
                return untried
    return []


def _try(tuning: Tuning, preset: Preset, access: Access, progress: Progress) -> Candidate:
    changes = {
        "agent.mode": tuning.mode,
        "agent.samples": tuning.samples,
        "run.temperatures": [tuning.temperature],
    }
    source = open_source(for_probing(build_preset(preset.resolved(), changes, "tune")), access)
    try:
        return Candidate(preset, LatticeResult.measure(source, tuning.temperature, None, progress))
    except Undecisive as error:
        return Candidate(
            preset,
            LatticeResult(tuning.temperature, None, Verdict(("not measured",)), trouble=str(error)),
        )
    except NoOdds:
        if preset.agent.mode == "logprobs":
            raise
        tuning.mode = "sampled"
    finally:
        tuning.calls += source.calls
    return _try(tuning, preset, replace(access, max_calls=source.budget.left), progress)


def tuned_path(model: str, out: Path | None) -> Path:
    """Return `out` if writing it harms no other file, or by default an unused name."""
    if out is None:
        return paths.unused(Path(f"{slug(model)}-tuned"), ".toml")
    try:
        if out.exists():
            with out.open("rb") as file:
                text = file.read(MAX_BYTES).decode(errors="replace")
            if not is_sealed(text, SEAL):
                raise InputError(
                    f"--out {out} exists, and tune did not write it as it stands; give another"
                )
    except OSError as error:
        raise InputError(f"--out {out}: {error.strerror}; give it a file's name") from None
    return out


def tuned_preset(tuning: Tuning, name: str) -> Preset:
    """Return the winner's preset, which opens at the temperature of the search."""
    assert tuning.winner
    verdict = tuning.verdict + ("" if tuning.confirmed else " (not confirmed)")
    changes = {
        "name": name,
        "description": f"Tuned for {tuning.model}: {verdict} at T = {tuning.temperature:g}",
        "view.temperature": tuning.temperature,
    }
    return build_preset(tuning.winner.preset.resolved(), changes, "tune")


def write_tuned(tuning: Tuning, path: Path) -> None:
    tuned_path(tuning.model, path)  # checked again, since the search can take hours
    preset = tuned_preset(tuning, path.stem)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        write_whole(path, sealed(to_toml(preset), SEAL).encode())
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}; give --out another") from None
