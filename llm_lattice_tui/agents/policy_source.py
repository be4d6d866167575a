"""The agents of a lattice or a group: one member with two labels, who follows one policy."""

from collections.abc import Mapping, Sequence
from itertools import product, starmap
from typing import Any

from llm_lattice_tui.agents.calls import CallCost, Meter, Span
from llm_lattice_tui.agents.curve import AdoptionCurve
from llm_lattice_tui.agents.measure import Measurement
from llm_lattice_tui.agents.policy import Policy
from llm_lattice_tui.agents.prompt_caveats import unfilled_placeholders
from llm_lattice_tui.agents.recording import Recording
from llm_lattice_tui.agents.situations import situations_of
from llm_lattice_tui.agents.source import OUR_DIGEST, Source, require_recorded
from llm_lattice_tui.agents.usable import require_usable
from llm_lattice_tui.agents.wording import CommonReply
from llm_lattice_tui.base.progress import Progress
from llm_lattice_tui.llm.model import Access
from llm_lattice_tui.preset import Preset


class PolicySource(Source):
    """Agents with two labels, who follow one policy or are asked at each update."""

    def __init__(self, preset: Preset, access: Access, recording: Recording | None = None) -> None:
        if recording:
            name, held = preset.agent.recording or "", recording.first
            mode = {} if preset.agent.mode == "auto" else {"mode": held.mode}
            require_recorded(name, "agent", preset.agent, held.agent | mode)
            if recording.points and hasattr(preset.crowd, "points"):
                points = {"points": recording.points}
                require_recorded(name, preset.kind, preset.crowd, points)
                preset = preset.model_copy(
                    update={"section": preset.crowd.model_copy(update=points)}
                )
        held_at = recording.common_temperatures(preset.policy_sizes) if recording else []
        super().__init__(preset.with_fixed_temperatures(held_at), access, recording)
        (self.agent,) = self.agents.values()
        # The policy that is replayed, or that has been measured so far.
        self.recording = recording
        self._measurement = Measurement(self)

    def continue_with(self, recording: Recording | None) -> None:
        """Keep a stored study's policy, and with that its mode."""
        self.recording = recording
        if recording and self.called:
            name = self.members[0].name
            self.modes[name], self.reasons[name] = recording.first.mode, recording.first.reason

    @property
    def labels(self) -> list[str]:
        """The names of the spins +1 and −1."""
        return ["+1", "−1"] if self.preset.agent.rule else self.preset.prompt.labels

    @property
    def is_of_function(self) -> bool:
        """Whether the answers are a function's, be they new or replayed."""
        return bool(self.functions or (self.replayed and self.replayed.first.is_function))

    @property
    def has_results(self) -> bool:
        return super().has_results or bool(self.recording or (self.live and self.calls))

    def opening_notes(self) -> list[str]:
        unfilled = unfilled_placeholders(self.preset) if self.model else []
        return [f"warning: {each.message}" for each in unfilled]

    def provenance(self) -> dict[str, Any]:
        recorded = dict(self.recording.provenance) if self.recording else {}
        if not self.model:
            # Version 0.2 noted only the kind of server.
            api = self.recording.first.agent.get("api", "ollama") if self.recording else "ollama"
            return recorded | ({} if api == "ollama" else {OUR_DIGEST: True})
        return self.model.provenance() | recorded | self.model.changes()

    def sampler(self) -> str | None:
        return self.replayed.first.agent.get("sampler") if self.replayed else super().sampler()

    def commonest_replies(self) -> list[CommonReply]:
        """Return the commonest replies behind the policy. A rule has none and 0.1 kept none."""
        recorded = self.recording.first.commonest_replies if self.recording else []
        return self._measurement.commonest_replies() or recorded

    def prepare(
        self, temperatures: Sequence[float], sizes: Sequence[int | None], progress: Progress
    ) -> None:
        """Get the policy ready at these temperatures, and at these of `preset.policy_sizes`."""
        if self.model:
            self.model.require_temperatures(temperatures)
        if self.live:
            return
        known = self.recording
        if self.called and not (known and all(starmap(known.covers, product(temperatures, sizes)))):
            self.check_caches(progress)
            self.recording = self._measurement.covering(temperatures, sizes, known, progress)
        for temperature, size in product(temperatures, sizes):
            self.policy(temperature, size)

    def curve(self, temperature: float, size: int | None = None) -> AdoptionCurve:
        """Return the policy in the situations where it was measured, with its errors."""
        situations = situations_of(self.preset, size)
        if rule := self.preset.agent.rule:
            return situations.rule_curve(rule, temperature)
        assert self.recording, "prepare() comes first"
        return situations.recorded_curve(self.recording, temperature)

    def policy(self, temperature: float, size: int | None = None) -> Policy:
        """Return the policy in every situation of a run, or refuse one that is mostly unusable."""
        situations, curve = situations_of(self.preset, size), self.curve(temperature, size)
        require_usable(self.preset, situations, curve.policy, temperature)
        return situations.everywhere(curve)

    def cost(self, *, cached: bool, updates: Mapping[int | None, Span] | None = None) -> CallCost:
        """Return the cost of the calls that are left. A live study's are its `updates` by size."""
        preset, known, total = self.preset, self.recording, CallCost()
        meter, mode = Meter(self.agent, cached), self.mode or "auto"
        for size in preset.policy_sizes if self.called else ():
            situations = situations_of(preset, size)
            missing = [t for t in preset.run.temperatures if not (known and known.covers(t, size))]
            if updates:
                calls = updates[size]
            elif missing:
                calls = meter.to_measure(
                    situations, mode, missing, checked=size == preset.policy_sizes[0]
                )
            else:
                calls = Span()
            total += meter.of_crowd(situations, calls, mode)
        return total
