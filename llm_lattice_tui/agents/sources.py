"""Where a study's answers come from: a rule, a recording or a model."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from llm_lattice_tui.agents.measure import Meter, logprobs_obstacle
from llm_lattice_tui.agents.model import Access, Model
from llm_lattice_tui.agents.recording import Recording, bundled_recordings, read_recording
from llm_lattice_tui.agents.usable import require_usable
from llm_lattice_tui.errors import InputError
from llm_lattice_tui.physics.policy import Policy
from llm_lattice_tui.physics.rules import RULES
from llm_lattice_tui.preset import WORDING_KEYS, Preset, Section
from llm_lattice_tui.progress import Progress


class Source:
    # "reference rule", "bundled recording", "recording", "measured policy" or "live model".
    kind: str
    name: str
    model: Model | None = None
    recording: Recording | None = None

    def __init__(self, preset: Preset) -> None:
        self.preset = preset

    @property
    def mode(self) -> str | None:
        """None for a rule, and for `auto` until it has decided."""
        return self.recording.mode if self.recording else None

    @property
    def live(self) -> bool:
        return self.mode == "live"

    @property
    def labels(self) -> list[str]:
        """What to call +1 and −1."""
        return ["+1", "−1"] if self.preset.agent.rule else self.preset.prompt.labels

    @property
    def calls(self) -> int:
        return self.model.calls if self.model else 0

    def identity(self) -> dict[str, Any]:
        """What must stay the same throughout a study, beside its settings. May ask the server."""
        return {}

    def provenance(self) -> dict[str, Any]:
        return dict(self.recording.provenance) if self.recording else {}

    def prepare(self, temperatures: Sequence[float], progress: Progress) -> None:
        """Get the policy ready at these temperatures."""
        for temperature in temperatures:
            self.policy(temperature)

    def policy(self, temperature: float) -> Policy:
        assert self.recording, "prepare() comes first"
        policy = self.recording.policy(temperature)
        require_usable(self.preset, policy, temperature)
        return policy


class RuleSource(Source):
    kind = "reference rule"

    def __init__(self, preset: Preset, rule: str) -> None:
        super().__init__(preset)
        self.name = rule

    def policy(self, temperature: float) -> Policy:
        return RULES[self.name].policy(temperature, **self.preset.agent.rule_parameters)


class RecordedSource(Source):
    recording: Recording

    def __init__(self, preset: Preset, name: str) -> None:
        self.recording = recording = read_recording(name)
        self.kind = "bundled recording" if name in bundled_recordings() else "recording"
        self.name = recording.model
        wording = {key: getattr(recording.prompt, key) for key in WORDING_KEYS}
        mode = {} if preset.agent.mode == "auto" else {"mode": recording.mode}
        _require_same(name, "prompt", preset.prompt, wording)
        _require_same(name, "agent", preset.agent, recording.agent | mode)
        prompt = preset.prompt.model_copy(update=wording)
        super().__init__(preset.model_copy(update={"prompt": prompt}))

    def identity(self) -> dict[str, Any]:
        return {"recording": self.recording.fingerprint}


def _require_same(name: str, section: str, asked: Section, recorded: dict[str, Any]) -> None:
    for key in sorted(asked.model_fields_set & recorded.keys()):
        if getattr(asked, key) != recorded[key]:
            raise InputError(
                f"{section}.{key} is {getattr(asked, key)!r}, but the recording {name} was made "
                f"with {recorded[key]!r}; remove the key, or measure anew with --model"
            )


class ModelSource(Source):
    model: Model

    def __init__(self, preset: Preset, access: Access) -> None:
        super().__init__(preset)
        if preset.agent.mode == "logprobs" and (obstacle := logprobs_obstacle(preset)):
            raise InputError(f'agent.mode is "logprobs", but {obstacle}; use "sampled" or "auto"')
        self.model = Model(preset, access)
        self.name = self.model.request.model
        self.kind = "live model" if self.live else "measured policy"

    @property
    def mode(self) -> str | None:
        asked = self.preset.agent.mode
        return super().mode if asked == "auto" else asked

    def identity(self) -> dict[str, Any]:
        return asdict(self.model.identify())

    def provenance(self) -> dict[str, Any]:
        return self.model.provenance() | super().provenance()

    def prepare(self, temperatures: Sequence[float], progress: Progress) -> None:
        self.model.identify()
        if not self.live:
            held = self.recording.temperatures if self.recording else []
            if held is not None and not set(temperatures) <= set(held):
                meter = Meter(self.preset, self.model)
                self.recording = meter.measure(temperatures, progress, self.recording)
            super().prepare(temperatures, progress)


def open_source(preset: Preset, access: Access) -> Source:
    """Contacts no server. The source's own `preset` has a recording's prompt filled in."""
    if preset.agent.rule:
        return RuleSource(preset, preset.agent.rule)
    if preset.agent.recording:
        return RecordedSource(preset, preset.agent.recording)
    return ModelSource(preset, access)
