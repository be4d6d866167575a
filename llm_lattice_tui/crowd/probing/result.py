"""What a probe finds about one policy, for any kind of study."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import product
from typing import Any, ClassVar, Self

import numpy as np

from llm_lattice_tui.agents.calls import CallCost
from llm_lattice_tui.agents.curve import AdoptionCurve
from llm_lattice_tui.agents.logprobs import has_late_labels
from llm_lattice_tui.agents.policy_source import PolicySource
from llm_lattice_tui.agents.source import Source
from llm_lattice_tui.agents.usable import Refusal
from llm_lattice_tui.base.arrays import Floats, Ints
from llm_lattice_tui.base.progress import Progress
from llm_lattice_tui.base.registry import Parts
from llm_lattice_tui.base.text import shortened
from llm_lattice_tui.crowd.verdict import FAR_FROM_TANH, Verdict
from llm_lattice_tui.llm.model import Access
from llm_lattice_tui.preset import Preset
from llm_lattice_tui.stats.estimate import Estimate
from llm_lattice_tui.study.sources import open_source


@dataclass(frozen=True)
class ProbeResult(ABC):
    """The policy at one temperature and one policy size, with its fit and its verdict."""

    # Whether the policy is a mean over random arrangements of the list.
    AVERAGED: ClassVar[bool] = False
    # The situation that each one becomes when the list is reversed, if the order is fixed.
    REVERSED: ClassVar[Ints | None] = None
    # Whether `tune` can search for a better prompt.
    TUNABLE: ClassVar[bool] = False
    # What the warnings of these codes say.
    DOUBTS: ClassVar[dict[str, str]] = {
        "saturated": "some probabilities are 0 or 1, so the values are only bounds",
        "poor-fit": FAR_FROM_TANH,
    }
    # The code for a fit that is withheld, as the kind's studies have it.
    MISFIT: ClassVar[str] = "poor-fit"

    temperature: float
    # As `preset.policy_size` gives it.
    size: int | None
    verdict: Verdict = field(default_factory=Verdict)
    # By situation. An unusable result has no curve and no estimate.
    curve: AdoptionCurve | None = None
    invalid: Floats | None = None
    # J̃ and h̃, or β and the bias.
    coupling: Estimate | None = None
    bias: Estimate | None = None
    # Some probability is 0 or 1, so the estimates are only bounds.
    saturated: bool = False
    # Why it is unusable and what to try, and some of its replies.
    trouble: str = ""
    examples: list[str] = field(default_factory=list)
    # Whose policy it is, in a kind that has members.
    member: str = ""

    @staticmethod
    def open(preset: Preset, access: Access) -> Source:
        """Return the agents to probe, without contacting a server."""
        return open_source(preset, access)

    @staticmethod
    def cost(source: Source, *, cached: bool) -> CallCost:
        """Return the calls that `measure_all` still takes."""
        assert isinstance(source, PolicySource)
        return source.cost(cached=cached)

    @classmethod
    def measure_all(cls, source: Source, asked: Preset, progress: Progress) -> Iterator[Self]:
        """Yield a result for each case that the preset asks for."""
        assert isinstance(source, PolicySource)
        for size, temperature in product(asked.policy_sizes, asked.run.temperatures):
            yield cls.measure(source, temperature, size, progress)

    @classmethod
    def measure(
        cls, source: PolicySource, temperature: float, size: int | None, progress: Progress
    ) -> Self:
        """Obtain the policy from its source, and judge it."""
        try:
            source.prepare([temperature], [size], progress)
        except Refusal as refusal:
            invalid = refusal.policy.p_invalid if refusal.policy else None
            trouble, examples = str(refusal), refusal.examples
            return cls(temperature, size, invalid=invalid, trouble=trouble, examples=examples)
        if source.recording and has_late_labels(source.recording, temperature):
            return cls(temperature, size, Verdict(("withheld",)))
        return cls.judge(source.curve(temperature, size), temperature, size)

    @classmethod
    def judge(cls, curve: AdoptionCurve, temperature: float, size: int | None) -> Self:
        """Return the result for this curve. It is unusable if a prompt has no usable reply."""
        result = cls(temperature, size, invalid=curve.policy.p_invalid)
        return result if np.isnan(curve.policy.logit).any() else result.fitted(curve)

    def fitted(self, curve: AdoptionCurve) -> Self:
        """Return a copy with this curve, its estimates and its verdict, if the kind has curves."""
        raise NotImplementedError

    @staticmethod
    def keys_left_out(preset: Preset) -> list[str]:
        """Return the keys of this kind that act in a run of the preset, but not in a probe."""
        return []

    @property
    def place(self) -> dict[str, str]:
        """Where the result was measured, as text by symbol."""
        member = {"member": shortened(self.member, 14)} if self.member else {}
        return member | {"T": f"{self.temperature:.4g}"}

    @property
    def is_usable(self) -> bool:
        return self.curve is not None

    @property
    def unusable(self) -> float | None:
        """The share of replies that hold no label."""
        return None if self.invalid is None else float(self.invalid.mean())

    @abstractmethod
    def estimates(self) -> dict[str, Any]:
        """Return this kind's keys of the short JSON row."""

    def tipping_rows(self) -> list[dict[str, Any]]:
        """Return the JSON rows on the stubborn agents who flip a crowd, if this kind has any."""
        return []

    def brief(self) -> dict[str, Any]:
        """Return the short JSON row, which audits and `tune` give."""
        return {
            "temperature": self.temperature,
            **self.estimates(),
            "saturated": self.saturated,
            "unusable": self.unusable,
            "verdict": self.verdict.name,
        }

    def row(self, labels: Sequence[str]) -> dict[str, Any]:
        """Return the whole JSON row."""
        return self.brief() | self.verdict.document(labels) | {"examples": self.examples}


# The kinds that can be probed.
PROBE_RESULTS = Parts[type[ProbeResult]]("probe", "RESULT")
