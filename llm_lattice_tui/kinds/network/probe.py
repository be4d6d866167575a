"""What a probe finds of each member of a network: a run's J̃, inertia and fields, and a verdict."""

import statistics
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any, ClassVar, Self

import polars as pl

from llm_lattice_tui.agents.calls import CallCost, Meter
from llm_lattice_tui.agents.source import Source
from llm_lattice_tui.agents.usable import Refusal
from llm_lattice_tui.base.progress import Progress
from llm_lattice_tui.crowd.probing.result import ProbeResult
from llm_lattice_tui.crowd.verdict import BIASED, BOTH_WAYS, Verdict
from llm_lattice_tui.errors import InputError
from llm_lattice_tui.kinds.network.couplings import MemberCoupling, policy_coupling
from llm_lattice_tui.kinds.network.policy import NetworkPolicy
from llm_lattice_tui.kinds.network.prompts import NetworkPrompts
from llm_lattice_tui.kinds.network.run import STUDY
from llm_lattice_tui.kinds.network.settings import STUBBORN, NetworkSettings
from llm_lattice_tui.kinds.network.source import NetworkSource
from llm_lattice_tui.kinds.network.tables import policy_rows, ties_of
from llm_lattice_tui.kinds.network.verdict import bounded, judge_policies
from llm_lattice_tui.llm.model import Access
from llm_lattice_tui.preset import Preset

# The verdict where not even a bound can be fitted.
UNKNOWN = Verdict(("independent", "bias-dominated", *BOTH_WAYS))


@dataclass(frozen=True, kw_only=True)
class NetworkResult(ProbeResult):
    """The policy of one member at one temperature."""

    DOUBTS: ClassVar[dict[str, str]] = {
        "saturated": "the answers vary too little to give J̃, inertia and h̃",
        "rough-fit": "no J̃, inertia and h̃ describe the agents, so those are withheld",
    }
    MISFIT = "rough-fit"

    labels: list[str]
    found: MemberCoupling
    # The label that the agents clearly lean to most, if there is one.
    favoured: str | None = None

    @staticmethod
    def open(preset: Preset, access: Access) -> Source:
        # Opening a file checks the preset again, and a probe's grid has its hottest twice.
        grid = preset.run.model_copy(update={"temperatures": sorted({*preset.run.temperatures})})
        source = STUDY.open_source(preset.model_copy(update={"run": grid}), access)
        source.preset = source.preset.model_copy(update={"run": preset.run})
        if source.live:
            raise InputError(
                "a probe needs a policy, and the recording holds live runs; name a MODEL instead"
            )
        source.require_few_samples()
        return source

    @staticmethod
    def cost(source: Source, *, cached: bool) -> CallCost:
        assert isinstance(source, NetworkSource)
        situations, total = source.situations(source.preset.sizes), CallCost()
        for member in source.called:
            prompts = NetworkPrompts(source.preset, member, situations)
            meter = Meter(source.agents[member.name], cached)
            mode = source.modes.get(member.name, "auto")
            calls = meter.to_measure(prompts, mode, sorted({*prompts.preset.run.temperatures}))
            total += meter.of_crowd(prompts, calls, mode)
        return total

    @classmethod
    def measure_all(cls, source: Source, asked: Preset, progress: Progress) -> Iterator[Self]:
        assert isinstance(source, NetworkSource)
        source.measured = source.situations(source.preset.sizes)
        size = max(source.preset.sizes)
        names = pl.Series([*source.agents, STUBBORN])
        ties = ties_of(size, source.seating(size), names)
        shown, groups = source.graph(size).shown, source.seating(size).groups
        for member, temperature in product(source.members, asked.run.temperatures):
            own, labels = member.temperature_at(temperature), source.labels
            seated = shown[(shown > 0) & (groups == [*source.agents].index(member.name))]
            degrees = (seated if len(seated) else shown[shown > 0]).tolist()
            unfitted = MemberCoupling(member.name, temperature, None, {}, 0.0)
            result = cls(temperature, None, member=member.name, labels=labels, found=unfitted)
            try:
                policies = source.policies_of(member, source.measured, [own], progress, notice=True)
            except Refusal as refusal:
                yield replace(result, trouble=str(refusal), examples=refusal.examples)
            else:
                judged = result.judged(source, policies[own], ties, degrees)
                if judged.verdict.may_be_misread(judged.found.unusable):
                    evened = result.judged(source, policies[own].evened(), ties, degrees)
                    judged = replace(
                        judged, verdict=judged.verdict.widened(evened.verdict.possible)
                    )
                yield judged

    def judged(
        self, source: NetworkSource, policy: NetworkPolicy, ties: pl.DataFrame, degrees: list[int]
    ) -> Self:
        """Return a copy with the fit that a run would give, and the verdict at these degrees."""
        situations = source.measured
        copies = source.copies_of(policy, [*source.agents].index(self.member), self.temperature)

        def fit(fitted: NetworkPolicy) -> MemberCoupling:
            rows = policy_rows(self.member, self.temperature, situations, fitted, copies, "retry")
            return policy_coupling(rows, ties)

        found = fit(policy)
        # A fit that is withheld, or only a bound, still tells which pull is the larger.
        best = found.literal or fit(bounded(policy)).literal
        if not best:
            return replace(self, found=found, verdict=UNKNOWN, saturated=True)
        policies, usual = [policy, *copies], statistics.median_low(degrees)
        # Where most agents have one neighbour, a few hubs do not make theirs more than copying.
        gaining = degrees if usual > 1 else [usual]
        verdict, label = judge_policies(policies, situations, usual, best, gaining)
        if max(degrees) > usual and verdict.name not in BIASED | {"contrarian"}:
            # Hubs can spread a bias that the usual agent does not show.
            hubs, _ = judge_policies(policies, situations, max(degrees), best, degrees)
            verdict = verdict.widened(BIASED.intersection(hubs.possible))
        is_rough = bool(found.literal and not found.fit)
        return replace(
            self,
            found=found,
            verdict=verdict,
            favoured=None if label is None else self.labels[label],
            coupling=None if is_rough else verdict.coupling,
            bias=None if is_rough else verdict.field,
            saturated=not found.literal,
        )

    @staticmethod
    def keys_left_out(preset: Preset) -> list[str]:
        settings = NetworkSettings.of(preset)
        keys = {
            "prompt.shuffle_labels": preset.prompt.shuffle_labels,
            "network.outside_field": settings.outside_field,
            "network.stubborn": settings.stubborn,
        }
        return [key for key, acts in keys.items() if acts]

    @property
    def is_usable(self) -> bool:
        return not self.trouble

    @property
    def unusable(self) -> float | None:
        return self.found.unusable if self.is_usable else None

    def clause(self, who: str) -> str:
        """Return the verdict in words, which name a label only if that one is favoured."""
        verdict = self.verdict if self.favoured else Verdict(self.verdict.possible)
        return verdict.clause([self.favoured or ""] * 2, who)

    def estimates(self) -> dict[str, Any]:
        row = self.found.row(self.labels)
        return {key: row[key] for key in row if not key.startswith(("invalid", "J_by_degree"))}

    def row(self, labels: Sequence[str]) -> dict[str, Any]:
        row = super().row(labels) | {"winner": self.favoured if self.verdict.winner else None}
        if not self.found.fit:
            row |= {"field_over_coupling": None, "field_over_coupling_err": None}
        return row


RESULT = NetworkResult
