"""Probing some models: their results, the checks that were asked for, and their ranking."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from llm_lattice_tui.agents.logprobs import late_label_caveats
from llm_lattice_tui.agents.policy_source import PolicySource
from llm_lattice_tui.agents.prompt_caveats import (
    OWN_PROMPT,
    has_own_template,
    log_caveats,
    member_temperatures,
    prompt_caveats,
    temperature_caveats,
    took_no_temperature,
)
from llm_lattice_tui.agents.source import Source, how_to_go_on, open_model, own_temperature_remark
from llm_lattice_tui.agents.wording import CommonReply
from llm_lattice_tui.base.progress import Progress
from llm_lattice_tui.crowd.probing.audit import Audit, Effect
from llm_lattice_tui.crowd.probing.result import PROBE_RESULTS, ProbeResult
from llm_lattice_tui.crowd.probing.targets import Target, after_calls, for_probing, with_its_model
from llm_lattice_tui.crowd.probing.verify import (
    Verification,
    verification_document,
    verification_tallies,
    verify,
)
from llm_lattice_tui.errors import (
    CallsSpent,
    InputError,
    LatticeError,
    TemperatureRefused,
)
from llm_lattice_tui.llm.model import Access, Model
from llm_lattice_tui.llm.server import OWN_TEMPERATURE
from llm_lattice_tui.preset import Preset
from llm_lattice_tui.stats.estimate import Caveat, places
from llm_lattice_tui.study.findings import INVALID_SHARE
from llm_lattice_tui.study.saving import require_room, save_recording
from llm_lattice_tui.study.sources import EditedRecording, read_recording

MAX_VERIFY = 10**6
# The scatter of fewer says too little about the error of a group's curve.
FEWEST_ARRANGEMENTS = 8


@dataclass(frozen=True)
class Checks:
    """What the user asked for beside the verdict."""

    # How many fresh replies to test the policy against.
    verify: int | None = None
    audit: bool = False
    save: Path | None = None


@dataclass
class Probed:
    """All that the probe of one model found."""

    target: Target
    source: Source
    results: list[ProbeResult] = field(default_factory=list)
    verification: Verification | None = None
    effects: list[Effect] = field(default_factory=list)
    remarks: list[Caveat] = field(default_factory=list)
    # What stopped it. The results before that stand.
    error: LatticeError | None = None
    # The model calls that the checks made.
    more_calls: int = 0
    saved: bool = False
    # The budget of calls ran out. The results before that stand.
    unfinished: bool = False

    @property
    def kind(self) -> type[ProbeResult]:
        return PROBE_RESULTS[self.target.preset.kind]

    @property
    def checked(self) -> PolicySource:
        """The source for the checks, which `prepare_probes` allows only where it has one policy."""
        assert isinstance(self.source, PolicySource)
        return self.source

    @property
    def provenance(self) -> dict[str, Any]:
        """How the results so far were obtained."""
        if isinstance(self.source, PolicySource):
            return self.source.recording.provenance if self.source.recording else {}
        return self.source.provenance() if self.results else {}

    @property
    def is_measured(self) -> bool:
        """Whether any policy has been obtained from calls, now or in a recording."""
        if isinstance(self.source, PolicySource):
            return bool(self.source.recording)
        return bool(self.source.mode and self.results)

    @property
    def replies(self) -> list[CommonReply]:
        return self.source.commonest_replies() if isinstance(self.source, PolicySource) else []

    @property
    def calls(self) -> int:
        return self.source.calls + self.more_calls

    @property
    def usable(self) -> list[ProbeResult]:
        return [result for result in self.results if result.is_usable]

    @property
    def finite(self) -> list[ProbeResult]:
        """The results whose estimates are values, and not only bounds."""
        return [result for result in self.usable if not result.saturated]

    @property
    def passed(self) -> bool:
        return bool(self.verification and self.verification.passed)

    @property
    def verified(self) -> bool:
        return self.passed and len(self.usable) == len(self.results)

    def tag(self, result: ProbeResult) -> str:
        """Return the temperature of a result, to be written beside its point in a plot."""
        return "own T" if took_no_temperature(self.provenance) else f"T={result.temperature:g}"

    def earns(self, verdict: str) -> bool:
        """Return whether every case has this verdict, and none was left for lack of calls."""
        return not self.unfinished and all(each.verdict.name == verdict for each in self.results)

    @property
    def merit(self) -> tuple[float, ...]:
        """The key to rank by: the shares of cooperative and of usable results, then the margin."""
        if not self.results:
            return (-1,)
        cooperative = [each for each in self.results if each.verdict.name == "cooperative"]
        margins = [each.verdict.margin for each in self.usable]
        count = len(self.results)
        return len(cooperative) / count, len(margins) / count, statistics.mean(margins or [0])

    @property
    def caveats(self) -> list[Caveat]:
        def at(results: Sequence[ProbeResult]) -> str:
            return places({(result.size, result.temperature) for result in results}, "N")

        found = []
        if isinstance(self.source, PolicySource):
            found += prompt_caveats(self.source.preset)
        elif self.is_measured and has_own_template(self.source.preset):
            found.append(OWN_PROMPT)
        found += self.remarks + temperature_caveats(self.provenance) + log_caveats(self.provenance)
        late = [each.temperature for each in self.results if each.verdict.name == "withheld"]
        found += late_label_caveats(late) + member_temperatures(self.source.preset)
        if self.unfinished:
            advice = how_to_go_on(self.source.models) or "the same command goes on"
            found.append(Caveat("unfinished", f"It stopped at --max-calls; {advice}."))
        if refused := [result for result in self.results if result.trouble]:
            found.append(Caveat("unusable", f"{refused[0].trouble}."))
        if bounded := [result for result in self.results if result.saturated]:
            found.append(Caveat("saturated", f"At {at(bounded)}, {self.kind.DOUBTS['saturated']}."))
        if poor := [result for result in self.usable if not (result.coupling and result.bias)]:
            code = self.kind.MISFIT
            found.append(Caveat(code, f"At {at(poor)}, {self.kind.DOUBTS[code]}."))
        if noisy := [result for result in self.usable if (result.unusable or 0) > INVALID_SHARE]:
            message = "over 10% of replies are unusable, and the values describe the rest only"
            found.append(Caveat("invalid-replies", f"At {at(noisy)}, {message}."))
        return found

    def audit_document(self) -> dict[str, Any] | None:
        """Return the audit as JSON data, if there was one."""
        if not self.effects:
            return None
        largest = self.effects[0].factor if self.effects[0].clear else None
        return {"largest": largest, "effects": [effect.row() for effect in self.effects]}

    def tipping_rows(self) -> list[dict[str, Any]]:
        return [row for result in self.results for row in result.tipping_rows()]

    def document(self) -> dict[str, Any]:
        """Return this model's entry in the JSON output."""
        return {
            "name": self.target.name,
            "model": self.source.name,
            "source": self.source.kind,
            "mode": self.source.mode,
            "calls": self.calls,
            "temperatures": [result.row(self.source.labels) for result in self.results],
            "tipping": self.tipping_rows(),
            "replies": [vars(reply) for reply in self.replies],
            "verify": verification_document(self.verification),
            "audit": self.audit_document(),
            "warnings": [vars(caveat) for caveat in self.caveats],
            "error": self.error and str(self.error),
        }


def prepare_probes(targets: Sequence[Target], access: Access, checks: Checks) -> list[Probed]:
    """Open the targets, and make every check that needs no server."""
    probes = [_open(each, access, checks) for each in targets]
    if checks.verify is not None and not 1 <= checks.verify <= MAX_VERIFY:
        raise InputError(f"--verify must be from 1 to {MAX_VERIFY:,}, but is {checks.verify}")
    others = [each for each in probes if not isinstance(each.source, PolicySource)]
    if checks != Checks() and others:
        raise InputError(
            f"--verify, --audit and --save are not for a {others[0].target.preset.kind}; leave "
            "them out. `llm-lattice run` writes its recording"
        )
    if checks != Checks() and any(each.preset.agent.rule for each in targets):
        raise InputError("--verify, --audit and --save are for models, and the agent is a rule")
    if (checks.verify or checks.audit) and any(each.checked.is_of_function for each in probes):
        raise InputError("--verify and --audit are for models, and the agent is a function")
    if (checks.verify or checks.audit) and any(each.checked.log for each in probes):
        raise InputError("--verify and --audit ask a model, and a log gives no prompt to ask it")
    if checks.save:
        if len(probes) > 1:
            raise InputError(f"--save takes one model, but {len(probes)} are probed; name one")
        require_room(checks.save)
    return probes


def models_called(probes: Sequence[Probed], access: Access, checks: Checks) -> list[Model]:
    """Return the models that the probes call. Checking a recording takes its model too."""
    if checks.verify or checks.audit:
        return [open_model(with_its_model(each.checked, {}), access) for each in probes]
    return [model for each in probes for model in each.source.models]


def _open(target: Target, access: Access, checks: Checks) -> Probed:
    preset = for_probing(target.preset)
    try:
        source = PROBE_RESULTS[preset.kind].open(preset, access)
        if source.log:
            target = replace(target, preset=source.log.applied(target.preset))
        return Probed(target, source)
    except EditedRecording:
        # Fresh replies can judge what a checksum can only doubt.
        if not (checks.verify and preset.agent.recording) or checks.save:
            raise
    remark = Caveat("edited", "The recording was changed after it was written.")
    recording = read_recording(preset.agent.recording, edited=True)
    return Probed(target, PolicySource(preset, access, recording), remarks=[remark])


def run_probes(
    probes: Sequence[Probed], access: Access, checks: Checks, progress: Progress
) -> list[Probed]:
    """Run the probes and return them, best first. A failure of one does not stop the others."""
    for each in probes:
        progress.turn_to(each.target.name)
        left = after_calls(access, sum(probed.calls for probed in probes))
        each.source.budget.left = left.max_calls
        try:
            _probe_at_any_temperature(each, left, checks, progress)
        except CallsSpent:
            each.unfinished = True
        except LatticeError as error:
            if len(probes) == 1 and not each.results:
                raise
            each.error = error
    return sorted(probes, key=lambda each: each.merit, reverse=True)


def _probe_at_any_temperature(
    probed: Probed, access: Access, checks: Checks, progress: Progress
) -> None:
    """Probe at the model's own temperature if it refuses those that a probe assumes."""
    try:
        _probe(probed, access, checks, progress)
    except TemperatureRefused:
        if not probed.target.temperature_is_open or probed.results:
            raise
        progress.turn_to(probed.target.name)
        asked = probed.target.preset
        probed.target = replace(probed.target, preset=asked.at_temperature(OWN_TEMPERATURE))
        probed.source = _open(probed.target, access, checks).source
        probed.remarks = [Caveat("other-temperature", own_temperature_remark(asked))]
        _probe(probed, access, checks, progress)


def _probe(probed: Probed, access: Access, checks: Checks, progress: Progress) -> None:
    source, asked = probed.source, probed.target.preset
    for member in source.members:
        if model := source.model_of.get(member.name):
            model.require_temperatures(asked.of_member(member).run.temperatures)
            if remark := model.stored.check(progress):
                probed.remarks.append(Caveat("model-changed", remark))
    if any(member.agent.mode == "live" for member in asked.members()):
        message = 'A probe needs a policy, which live mode lacks, so the mode is "auto".'
        probed.remarks.append(Caveat("not-live", message))
    probed.remarks += _left_out(asked)
    # Those that came before a failure stay in the list.
    probed.results.extend(probed.kind.measure_all(source, asked, progress))
    if checks != Checks():
        _check(probed, access, checks, progress)


def _check(probed: Probed, access: Access, checks: Checks, progress: Progress) -> None:
    source = probed.checked
    if not probed.usable:
        if checks.save:
            raise LatticeError(f"{checks.save} was not written, since no reply could be used")
        return
    if checks.save and source.recording:
        save_recording(source.recording, checks.save)
        probed.saved = True
        if len(probed.usable) < len(probed.results) and source.mode == "sampled":
            message = "The recording holds the usable cases only, and a probe of it shows no other."
            probed.remarks.append(Caveat("saved-in-part", message))
    if checks.verify:
        _verify(probed, after_calls(access, probed.calls), checks.verify, progress)
    if checks.audit:
        if changed := _changed(source, open_model(with_its_model(source, {}), access)):
            raise InputError(f"{changed} An audit would blame the prompt for that; audit the model")
        audit = Audit(source, probed.results, after_calls(access, probed.calls), progress)
        try:
            probed.effects = audit.effects()
        finally:
            probed.more_calls += audit.calls


def _left_out(preset: Preset) -> list[Caveat]:
    keys = ["prompt.on_invalid"] if preset.prompt.on_invalid != "retry" else []
    named = ", ".join(keys + PROBE_RESULTS[preset.kind].keys_left_out(preset))
    message = f"A probe judges usable replies to the prompt as printed. In a run, {named} acts too."
    return [Caveat("as-printed", message)] if named else []


def _changed(source: PolicySource, model: Model) -> str:
    recorded = source.provenance()
    model.adopt(recorded.get("digest"))
    now = vars(model.identify())
    keys = ", ".join(key.replace("_", " ") for key in now if recorded.get(key) != now[key])
    return keys and f"The server's {keys} is not that of the recording."


def _verify(probed: Probed, access: Access, count: int, progress: Progress) -> None:
    if access.max_calls is not None and access.max_calls < count:
        raise CallsSpent  # these replies are not cached, so a part of them would be wasted
    preset = with_its_model(probed.checked, {})
    model, results = open_model(preset, access), probed.usable
    recording = probed.checked.recording
    if results[0].AVERAGED and recording and 0 < recording.arrangements < FEWEST_ARRANGEMENTS:
        raise InputError(
            f"--verify needs agent.samples of {FEWEST_ARRANGEMENTS} or more for a group"
        )
    if changed := _changed(probed.checked, model):
        probed.remarks.append(Caveat("other-server", changed))
    try:
        tallies = verification_tallies(preset, model, results, count, progress)
    finally:
        probed.more_calls += model.calls
    probed.verification = verify([result.curve for result in results if result.curve], tallies)
