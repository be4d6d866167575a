"""Where the policy of a lattice or a group comes from: a rule, a recording or a model."""

from collections.abc import Sequence
from dataclasses import asdict
from itertools import product, starmap
from typing import Any

from llm_lattice_tui.agents.curve import AdoptionCurve
from llm_lattice_tui.agents.logprobs import logprobs_obstacle
from llm_lattice_tui.agents.measure import Measurement
from llm_lattice_tui.agents.policy import Policy
from llm_lattice_tui.agents.prompt_caveats import unfilled_placeholders
from llm_lattice_tui.agents.recording import Recording
from llm_lattice_tui.agents.situations import situations_of
from llm_lattice_tui.agents.source import Source, open_model, require_recorded
from llm_lattice_tui.agents.usable import require_usable
from llm_lattice_tui.agents.wording import CommonReply
from llm_lattice_tui.base.progress import Progress
from llm_lattice_tui.errors import InputError
from llm_lattice_tui.llm.model import Access, Model
from llm_lattice_tui.study.preset import Preset
from llm_lattice_tui.study.preset.prompt import WORDING_KEYS
from llm_lattice_tui.study.preset.sections import Section


class PolicySource(Source):
    """Agents with two labels, who follow one policy or ask one model at each update."""

    recording: Recording | None = None

    @property
    def mode(self) -> str | None:
        return self.recording.first.mode if self.recording else None

    @property
    def labels(self) -> list[str]:
        """The names of the spins +1 and −1."""
        return ["+1", "−1"] if self.preset.agent.rule else self.preset.prompt.labels

    @property
    def has_results(self) -> bool:
        return bool(not self.model or self.recording or (self.live and self.calls))

    def provenance(self) -> dict[str, Any]:
        return dict(self.recording.provenance) if self.recording else {}

    def commonest_replies(self) -> list[CommonReply]:
        """Return the commonest replies behind the policy. A rule has none and 0.1 kept none."""
        return self.recording.first.commonest_replies if self.recording else []

    def prepare(
        self, temperatures: Sequence[float], sizes: Sequence[int | None], progress: Progress
    ) -> None:
        """Get the policy ready at these temperatures, and at these of `preset.policy_sizes`."""
        for temperature, size in product(temperatures, sizes):
            self.policy(temperature, size)

    def curve(self, temperature: float, size: int | None = None) -> AdoptionCurve:
        """Return the policy in the situations where it was measured, with its errors."""
        assert self.recording, "prepare() comes first"
        return situations_of(self.preset, size).recorded_curve(self.recording, temperature)

    def policy(self, temperature: float, size: int | None = None) -> Policy:
        """Return the policy in every situation of a run, or refuse one that is mostly unusable."""
        situations, curve = situations_of(self.preset, size), self.curve(temperature, size)
        require_usable(self.preset, situations, curve.policy, temperature)
        return situations.everywhere(curve)


class RuleSource(PolicySource):
    def __init__(self, preset: Preset, rule: str) -> None:
        super().__init__(preset)
        self.name = rule

    def curve(self, temperature: float, size: int | None = None) -> AdoptionCurve:
        return situations_of(self.preset, size).rule_curve(self.name, temperature)


class RecordedSource(PolicySource):
    """Agents who replay a model's recording, and so use its prompt."""

    recording: Recording

    def __init__(self, preset: Preset, recording: Recording) -> None:
        self.recording, name = recording, preset.agent.recording or ""
        self.name = recording.first.model
        wording = {key: getattr(recording.prompt, key) for key in WORDING_KEYS}
        mode = {} if preset.agent.mode == "auto" else {"mode": recording.first.mode}
        require_recorded(name, "prompt", preset.prompt, wording)
        require_recorded(name, "agent", preset.agent, recording.first.agent | mode)
        filled: dict[str, Section] = {"prompt": preset.prompt.model_copy(update=wording)}
        if recording.points and hasattr(preset.crowd, "points"):
            require_recorded(name, preset.kind, preset.crowd, {"points": recording.points})
            filled["section"] = preset.crowd.model_copy(update={"points": recording.points})
        super().__init__(preset.model_copy(update=filled))

    def content(self) -> dict[str, Any]:
        return {"recording": self.recording.fingerprint}

    def sampler(self) -> str | None:
        return self.recording.first.agent.get("sampler")

    def replayed(self) -> str | None:
        return self.recording.to_json() if self.kind == "recording" else None


class ModelSource(PolicySource):
    """Agents whose policy is measured on a model, or who ask it at each update."""

    model: Model

    def __init__(self, preset: Preset, access: Access) -> None:
        super().__init__(preset)
        if preset.agent.mode == "logprobs" and (obstacle := logprobs_obstacle(preset)):
            raise InputError(f'agent.mode is "logprobs", but {obstacle}; use "sampled" or "auto"')
        self.model = open_model(preset, access)
        self._measurement = Measurement(preset, self.model)
        self.name = self.model.request.model

    @property
    def mode(self) -> str | None:
        asked = self.preset.agent.mode
        return super().mode if asked == "auto" else asked

    def opening_notes(self) -> list[str]:
        return [f"warning: {each.message}" for each in unfilled_placeholders(self.preset)]

    def identity(self) -> dict[str, Any]:
        return asdict(self.model.identify())

    def provenance(self) -> dict[str, Any]:
        return self.model.provenance() | super().provenance() | self.model.changes()

    def commonest_replies(self) -> list[CommonReply]:
        return self._measurement.commonest_replies() or super().commonest_replies()

    def prepare(
        self, temperatures: Sequence[float], sizes: Sequence[int | None], progress: Progress
    ) -> None:
        self.model.require_temperatures(temperatures)
        if not self.live:
            known = self.recording
            if not (known and all(starmap(known.covers, product(temperatures, sizes)))):
                self.model.stored.check(progress)
                self.recording = self._measurement.covering(temperatures, sizes, known, progress)
            super().prepare(temperatures, sizes, progress)
