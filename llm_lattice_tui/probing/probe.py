"""Probing some models: their cases, the checks that were asked for, and their ranking."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path
from typing import Any

from llm_lattice_tui.agents.recording import EditedRecording, Recording, read_recording
from llm_lattice_tui.agents.sources import RecordedSource, Source, open_model, open_source
from llm_lattice_tui.analysis.estimate import Caveat, places
from llm_lattice_tui.analysis.verification import Verification, verify
from llm_lattice_tui.disk import write_whole
from llm_lattice_tui.errors import InputError, LatticeError
from llm_lattice_tui.llm.model import Access, Model
from llm_lattice_tui.preset import Preset
from llm_lattice_tui.probing.audit import Audit, Effect
from llm_lattice_tui.probing.result import ProbeResult, measure_case
from llm_lattice_tui.probing.targets import Target, for_probing, with_its_model
from llm_lattice_tui.probing.verify import fresh_tallies
from llm_lattice_tui.progress import Progress

INVALID_SHARE = 0.1
MAX_VERIFY = 10**6
# The scatter of fewer says too little about the error of a group's curve.
FEWEST_ARRANGEMENTS = 8


@dataclass(frozen=True)
class Checks:
    # How many fresh replies to test the policy against.
    verify: int | None = None
    audit: bool = False
    save: Path | None = None


@dataclass
class Probed:
    target: Target
    source: Source
    cases: list[ProbeResult] = field(default_factory=list)
    verification: Verification | None = None
    effects: list[Effect] = field(default_factory=list)
    remarks: list[Caveat] = field(default_factory=list)
    # What stopped it. The cases before that stand.
    error: LatticeError | None = None
    # Those of the checks.
    more_calls: int = 0
    saved: bool = False

    @property
    def calls(self) -> int:
        return self.source.calls + self.more_calls

    @property
    def usable(self) -> list[ProbeResult]:
        return [case for case in self.cases if case.curve]

    @property
    def verified(self) -> bool:
        return bool(self.verification and self.verification.passed) and all(
            c.curve for c in self.cases
        )

    def earns(self, verdict: str) -> bool:
        return all(case.verdict == verdict for case in self.cases)

    @property
    def merit(self) -> tuple[float, ...]:
        """The share of cooperative cases, then of usable ones, then the mean of J̃ − |h̃|."""
        if not self.cases:
            return (-1,)
        margins = [
            c.coupling.value - abs(c.bias.value) for c in self.cases if c.coupling and c.bias
        ]
        cooperative = statistics.mean(case.verdict == "cooperative" for case in self.cases)
        return cooperative, len(margins) / len(self.cases), statistics.mean(margins or [0])

    @property
    def caveats(self) -> list[Caveat]:
        def at(cases: Sequence[ProbeResult]) -> str:
            return places(((case.size, case.temperature) for case in cases), "N")

        found = list(self.remarks)
        if refused := [case for case in self.cases if case.trouble]:
            found.append(Caveat("unusable", f"{refused[0].trouble}."))
        if bounded := [case for case in self.cases if case.saturated]:
            message = "some probabilities are 0 or 1, so the values are only bounds"
            found.append(Caveat("saturated", f"At {at(bounded)}, {message}."))
        if noisy := [case for case in self.usable if (case.unusable or 0) > INVALID_SHARE]:
            message = "over 10% of replies are unusable, and the values describe the rest only"
            found.append(Caveat("invalid-replies", f"At {at(noisy)}, {message}."))
        return found

    def document(self) -> dict[str, Any]:
        source, checked = self.source, self.verification
        document = {
            "name": self.target.name,
            "model": source.name,
            "source": source.kind,
            "mode": source.mode,
            "calls": self.calls,
            "temperatures": [case.row() for case in self.cases],
            "verify": checked and vars(checked) | {"passed": checked.passed},
            "audit": None,
            "warnings": [vars(caveat) for caveat in self.caveats],
            "error": self.error and str(self.error),
        }
        if self.effects:
            largest = self.effects[0].factor if self.effects[0].clear else None
            document["audit"] = {"largest": largest, "effects": [e.row() for e in self.effects]}
        return document


def prepare_probes(targets: Sequence[Target], access: Access, checks: Checks) -> list[Probed]:
    """Makes every check that needs no server."""
    probes = [_open(each, access, checks) for each in targets]
    if checks.verify is not None and not 1 <= checks.verify <= MAX_VERIFY:
        raise InputError(f"--verify must be from 1 to {MAX_VERIFY:,}, but is {checks.verify}")
    if checks != Checks() and any(each.preset.agent.rule for each in targets):
        raise InputError("--verify, --audit and --save are for models, and the agent is a rule")
    if checks.save:
        if len(probes) > 1:
            raise InputError(f"--save takes one model, but {len(probes)} are probed; name one")
        _require_room(checks.save)
    return probes


def _open(target: Target, access: Access, checks: Checks) -> Probed:
    preset = for_probing(target.preset)
    try:
        return Probed(target, open_source(preset, access))
    except EditedRecording:
        # Fresh replies can judge what a checksum can only doubt.
        if not (checks.verify and preset.agent.recording) or checks.save:
            raise
    remark = Caveat("edited", "The recording was changed after it was written.")
    return Probed(
        target, RecordedSource(preset, preset.agent.recording, edited=True), remarks=[remark]
    )


def _require_room(path: Path) -> None:
    try:
        if path.exists():
            read_recording(path.absolute())
    except InputError:
        raise InputError(f"--save {path} exists and is no recording; give another name") from None


def run_probes(
    probes: Sequence[Probed], access: Access, checks: Checks, progress: Progress
) -> list[Probed]:
    """Ranked. One that fails does not stop the rest; alone, and with nothing to show, it raises."""
    for each in probes:
        progress.turn_to(each.target.name)
        try:
            _probe(each, access, checks, progress)
        except LatticeError as error:
            if len(probes) == 1 and not each.cases:
                raise
            each.error = error
    return sorted(probes, key=lambda each: each.merit, reverse=True)


def _probe(probed: Probed, access: Access, checks: Checks, progress: Progress) -> None:
    source, asked = probed.source, probed.target.preset
    if source.model:
        source.model.require_temperatures(asked.run.temperatures)
    if asked.agent.mode == "live":
        message = 'A probe needs a policy, which live mode lacks, so the mode is "auto".'
        probed.remarks.append(Caveat("not-live", message))
    probed.remarks += _left_out(asked)
    for size, temperature in product(asked.policy_sizes, asked.run.temperatures):
        probed.cases.append(measure_case(source, temperature, size, progress))
    if not probed.usable:
        if checks.save:
            raise LatticeError(f"{checks.save} was not written, since no reply could be used")
        return
    if checks.save and source.recording:
        save_recording(source.recording, checks.save)
        probed.saved = True
        if len(probed.usable) < len(probed.cases) and source.mode == "sampled":
            message = "The recording holds the usable cases only, and a probe of it shows no other."
            probed.remarks.append(Caveat("saved-in-part", message))
    if checks.verify:
        _verify(probed, access, checks.verify, progress)
    if checks.audit:
        if changed := _changed(source, open_model(with_its_model(source, {}), access)):
            raise InputError(f"{changed} An audit would blame the prompt for that; audit the model")
        audit = Audit(source, probed.cases, access, progress)
        try:
            probed.effects = audit.effects()
        finally:
            probed.more_calls += audit.calls


def _left_out(preset: Preset) -> list[Caveat]:
    prompt, lattice = preset.prompt, preset.lattice
    keys = {
        "prompt.on_invalid": prompt.on_invalid != "retry",
        "prompt.order": lattice and prompt.order == "shuffled",
        "prompt.shuffle_labels": lattice and prompt.shuffle_labels,
        "lattice.outside_field": lattice and lattice.outside_field,
    }
    named = ", ".join(key for key, applies in keys.items() if applies)
    message = f"A probe judges usable replies to the prompt as printed. In a run, {named} acts too."
    return [Caveat("as-printed", message)] if named else []


def _changed(source: Source, model: Model) -> str:
    recorded, now = source.provenance(), vars(model.identify())
    keys = ", ".join(key.replace("_", " ") for key in now if recorded.get(key) != now[key])
    return keys and f"The server's {keys} is not that of the recording."


def _verify(probed: Probed, access: Access, count: int, progress: Progress) -> None:
    preset = with_its_model(probed.source, {})
    model, cases = open_model(preset, access), probed.usable
    recording = probed.source.recording
    if preset.group and recording and 0 < recording.arrangements < FEWEST_ARRANGEMENTS:
        raise InputError(
            f"--verify needs agent.samples of {FEWEST_ARRANGEMENTS} or more for a group"
        )
    if changed := _changed(probed.source, model):
        probed.remarks.append(Caveat("other-server", changed))
    try:
        tallies = fresh_tallies(preset, model, cases, count, progress)
    finally:
        probed.more_calls += model.calls
    probed.verification = verify([case.curve for case in cases if case.curve], tallies)


def save_recording(recording: Recording, path: Path) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        write_whole(path, recording.to_json().encode())
    except OSError as error:
        raise LatticeError(f"cannot write {path}: {error.strerror}") from None
