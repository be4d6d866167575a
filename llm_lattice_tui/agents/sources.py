"""Where a study's answers come from: a rule, a recording or a model."""

from collections.abc import Sequence
from dataclasses import asdict
from itertools import product, starmap
from typing import Any

from llm_lattice_tui.agents.kinds import situations_of
from llm_lattice_tui.agents.logprobs import logprobs_obstacle
from llm_lattice_tui.agents.measure import Measurement
from llm_lattice_tui.agents.recording import Recording, bundled_recordings, read_recording
from llm_lattice_tui.agents.replies import CommonReply
from llm_lattice_tui.agents.usable import require_usable
from llm_lattice_tui.errors import InputError
from llm_lattice_tui.llm.model import Access, Model
from llm_lattice_tui.llm.server import Request
from llm_lattice_tui.physics.group import AdoptionCurve
from llm_lattice_tui.physics.policy import Policy
from llm_lattice_tui.preset import Preset
from llm_lattice_tui.preset.prompt import WORDING_KEYS
from llm_lattice_tui.preset.section import Section
from llm_lattice_tui.progress import Progress


class Source:
    """The agents of a study: whatever gives their policy, or answers for them."""

    # "reference rule", "bundled recording", "recording", "measured policy" or "live model".
    kind: str
    name: str
    model: Model | None = None
    recording: Recording | None = None

    def __init__(self, preset: Preset) -> None:
        self.preset = preset

    @property
    def mode(self) -> str | None:
        """How the policy is obtained, or None for a rule and for `auto` before it decides."""
        return self.recording.mode if self.recording else None

    @property
    def live(self) -> bool:
        return self.mode == "live"

    @property
    def labels(self) -> list[str]:
        """The names of the spins +1 and −1."""
        return ["+1", "−1"] if self.preset.agent.rule else self.preset.prompt.labels

    @property
    def calls(self) -> int:
        return self.model.calls if self.model else 0

    def identity(self) -> dict[str, Any]:
        """Return what must stay the same throughout a study, asking the server if need be."""
        return {}

    def provenance(self) -> dict[str, Any]:
        return dict(self.recording.provenance) if self.recording else {}

    def commonest_replies(self) -> list[CommonReply]:
        """Return the commonest replies behind the policy. A rule has none and 0.1 kept none."""
        return self.recording.replies if self.recording else []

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


class RuleSource(Source):
    kind = "reference rule"

    def __init__(self, preset: Preset, rule: str) -> None:
        super().__init__(preset)
        self.name = rule

    def curve(self, temperature: float, size: int | None = None) -> AdoptionCurve:
        return situations_of(self.preset, size).rule_curve(self.name, temperature)


class RecordedSource(Source):
    """Agents who replay a model's recording, and so use its prompt."""

    recording: Recording

    def __init__(self, preset: Preset, name: str, *, edited: bool = False) -> None:
        self.recording = recording = read_recording(name, edited=edited)
        self.kind = "bundled recording" if name in bundled_recordings() else "recording"
        self.name = recording.model
        wording = {key: getattr(recording.prompt, key) for key in WORDING_KEYS}
        mode = {} if preset.agent.mode == "auto" else {"mode": recording.mode}
        _require_same(name, "prompt", preset.prompt, wording)
        _require_same(name, "agent", preset.agent, recording.agent | mode)
        filled: dict[str, Section] = {"prompt": preset.prompt.model_copy(update=wording)}
        if recording.points and hasattr(preset.crowd, "points"):
            _require_same(name, preset.kind, preset.crowd, {"points": recording.points})
            filled[preset.kind] = preset.crowd.model_copy(update={"points": recording.points})
        super().__init__(preset.model_copy(update=filled))

    def identity(self) -> dict[str, Any]:
        return {"recording": self.recording.fingerprint}


def _require_same(name: str, section: str, asked: Section, recorded: dict[str, Any]) -> None:
    """Refuse a key that the user set to something else than the recording was made with."""
    for key in sorted(asked.model_fields_set & recorded.keys()):
        if getattr(asked, key) != recorded[key]:
            raise InputError(
                f"{section}.{key} is {getattr(asked, key)!r}, but the recording {name} was made "
                f"with {recorded[key]!r}; remove the key, or measure anew with --model"
            )


class ModelSource(Source):
    """Agents whose policy is measured on a model, or who ask it at each update."""

    model: Model

    def __init__(self, preset: Preset, access: Access) -> None:
        super().__init__(preset)
        if preset.agent.mode == "logprobs" and (obstacle := logprobs_obstacle(preset)):
            raise InputError(f'agent.mode is "logprobs", but {obstacle}; use "sampled" or "auto"')
        self.model = open_model(preset, access)
        self._measurement = Measurement(preset, self.model)
        self.name = self.model.request.model
        self.kind = "live model" if self.live else "measured policy"

    @property
    def mode(self) -> str | None:
        asked = self.preset.agent.mode
        return super().mode if asked == "auto" else asked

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
                self.recording = self._measurement.covering(temperatures, sizes, known, progress)
            super().prepare(temperatures, sizes, progress)


def open_model(preset: Preset, access: Access) -> Model:
    """Return the model that the preset names, without contacting its server."""
    agent = preset.agent
    request = Request(
        agent.model or "", preset.prompt.system, agent.max_tokens, agent.think, agent.options
    )
    return Model(agent.api, request, access, pinned=agent.sampler == "pinned")


def open_source(preset: Preset, access: Access) -> Source:
    """Return the preset's agents, without contacting a server.

    The source's own `preset` has a recording's prompt filled in.
    """
    if preset.agent.rule:
        return RuleSource(preset, preset.agent.rule)
    if preset.agent.recording:
        return RecordedSource(preset, preset.agent.recording)
    return ModelSource(preset, access)
