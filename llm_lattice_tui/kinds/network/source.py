"""The graphs of a network study, and the members who sit on them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from llm_lattice_tui.agents.calls import Meter
from llm_lattice_tui.agents.logprobs import check_logprobs, why_trusted
from llm_lattice_tui.agents.models import ModelAgent, RecordedAgent
from llm_lattice_tui.agents.prompt_caveats import unfilled_in
from llm_lattice_tui.agents.recording import logit_jitter
from llm_lattice_tui.agents.rules import RuleAgent
from llm_lattice_tui.agents.source import Source
from llm_lattice_tui.base import seeds
from llm_lattice_tui.base.progress import Progress
from llm_lattice_tui.crowd.graphs.graph import Graph
from llm_lattice_tui.crowd.graphs.opening import shape_graph
from llm_lattice_tui.crowd.graphs.seating import Seating
from llm_lattice_tui.crowd.grid import require_samples
from llm_lattice_tui.errors import InputError
from llm_lattice_tui.kinds.network.measure import NetworkMeasurement
from llm_lattice_tui.kinds.network.policy import NetworkPolicy
from llm_lattice_tui.kinds.network.prompts import NetworkPrompts, NetworkWording
from llm_lattice_tui.kinds.network.settings import AS_SET, AT_RANDOM, NO_STUBBORN, NetworkSettings
from llm_lattice_tui.kinds.network.situations import MAX_SITUATIONS, Situations, count_situations
from llm_lattice_tui.llm.model import Access
from llm_lattice_tui.preset import Preset
from llm_lattice_tui.preset.member import Member, places_of
from llm_lattice_tui.study.sources import recorded_replies

# By temperature, each member's policy. A live member has none.
Policies = dict[float, list[NetworkPolicy | None]]


class NetworkSource(Source):
    # Set by `measure`.
    measured: Situations
    # The largest `Retried.unanswered` of any member. Only a recording of 0.2 leaves any.
    unanswered = 0.0

    def __init__(self, preset: Preset, access: Access, own: Graph | None, understood: str) -> None:
        """`own` is the graph from the user's file, and `understood` says how that was read."""
        self.settings = NetworkSettings.of(preset)
        self.understood = understood
        self.policies: Policies = {}
        self._own = own
        self._graphs = {own.agents: own} if own else {}
        super().__init__(preset, access, recorded_replies(preset))
        if self.live:
            # The recording of a live member holds only the runs that it made.
            self.preset = self.preset.with_fixed_length()
        self.wordings = {each.name: NetworkWording(self.preset, each) for each in self.members}

    def opening_notes(self) -> list[str]:
        notes = [self.understood] if self.understood else []
        notes += self.settings.idle_warnings(self.preset.kind)
        sent = "".join(
            member.system + self.wordings[member.name].write(0, [0])
            for member in self.members
            if member.agent.model
        )
        unfilled = unfilled_in(sent, self.preset.prompt.labels)
        return notes + [f"warning: {each.message}" for each in unfilled]

    def content(self) -> dict[str, Any]:
        return ({"graph": self._own.fingerprint} if self._own else {}) | super().content()

    def graph(self, size: int) -> Graph:
        """Return the graph of this size. A random shape has one for each seed and size."""
        if size not in self._graphs:
            self._graphs[size] = shape_graph(self.preset, size, self.settings.sees)
        return self._graphs[size]

    @property
    def seatings_compared(self) -> list[str]:
        """The seating that was asked for, and those that show what its special places do."""
        settings, names = self.settings, [AS_SET]
        if settings.placement == "hubs" and (settings.stubborn or len(self.members) > 1):
            names.append(AT_RANDOM)
        return [*names, NO_STUBBORN] if settings.stubborn else names

    def seating(self, size: int, name: str = AS_SET) -> Seating:
        """Return who sits where, in one of `seatings_compared`."""
        graph = self.graph(size)
        stubborn = 0 if name == NO_STUBBORN else self.settings.stubborn_agents(size)
        places = places_of(self.members, graph.agents - stubborn)
        hubs = self.settings.placement == "hubs" and name != AT_RANDOM
        return Seating.of(graph, stubborn, places, hubs=hubs, seed=self.preset.seed)

    def situations(self, sizes: Sequence[int]) -> Situations:
        """Return the situations for every degree in these graphs, or refuse too many."""
        degrees = {*np.concatenate([np.unique(self.graph(n).shown) for n in sizes]).tolist()}
        labels = len(self.preset.prompt.labels)
        # A rule can use the own label at no cost, so it counts only where others are shown it.
        each = sum(
            1 if member.agent.rule else self.wordings[member.name].owns for member in self.members
        )
        if (count := each * count_situations(labels, degrees)) > MAX_SITUATIONS:
            raise InputError(
                f"{labels} labels and up to {max(degrees)} neighbours make {count:,} situations "
                f"for these agents, and the limit is {MAX_SITUATIONS:,}; lower network.sees, or "
                "use fewer prompt.labels"
            )
        return Situations(labels, degrees)

    def require_few_samples(self) -> None:
        """Refuse a member who may have to be sampled more often than memory allows."""
        situations = self.situations(self.preset.sizes)
        for member in self.called:
            if self.modes.get(member.name, "sampled") == "sampled":
                prompts = NetworkPrompts(self.preset, member, situations)
                require_samples(len(prompts) * member.agent.samples)

    def measure(
        self,
        situations: Situations,
        temperatures: Sequence[float],
        progress: Progress,
        *,
        always_notice: bool = False,
    ) -> None:
        """Obtain `policies`, paying for what is new.

        Many calls are announced first if `auto` chose them, or with `always_notice`.
        """
        self.check_caches(progress)
        policies: Policies = {temperature: [] for temperature in temperatures}
        for member in self.members:
            own = [*dict.fromkeys(map(member.temperature_at, temperatures))]
            notice = always_notice or member.agent.mode == "auto"
            found = self.policies_of(member, situations, own, progress, notice=notice)
            for temperature, of_members in policies.items():
                of_members.append(found.get(member.temperature_at(temperature)))
        self.measured, self.policies, self.ready = situations, policies, True

    def copies_of(
        self, policy: NetworkPolicy, member: int, temperature: float
    ) -> list[NetworkPolicy]:
        """Return the shifted copies of the policy of the member with this index."""
        # Samples differ between temperatures, but log-probabilities are of the same prompts.
        noise = self.members[member].temperature_at(temperature) if policy.samples else None
        return policy.shifted(np.random.default_rng(seeds.seed(self.preset.seed, member, noise)))

    def policies_of(
        self,
        member: Member,
        situations: Situations,
        temperatures: Sequence[float],
        progress: Progress,
        *,
        notice: bool,
    ) -> dict[float, NetworkPolicy]:
        """Return a member's policy at each of its temperatures, or none if it is live."""
        agent = self.agents[member.name]
        if isinstance(agent, RuleAgent):
            chances = {each: agent.chances(situations.counts, each) for each in temperatures}
            return {each: NetworkPolicy.of_usable(chances[each]) for each in temperatures}
        prompts = NetworkPrompts(self.preset, member, situations)
        measurement, meter = NetworkMeasurement(prompts, agent, progress), Meter(agent)
        found: dict[float, NetworkPolicy] = {}

        def with_odds(_: str) -> str:
            reason = ""
            if isinstance(agent, ModelAgent) and member.name not in self.modes:
                hottest = agent.model.temperatures()[1]
                reason = why_trusted(check_logprobs(agent, prompts, hottest, progress))
            if isinstance(agent, ModelAgent) and notice:
                needed, keys = meter.to_read(prompts), "network.sees or network.arrangements"
                meter.give_notice([(prompts, needed)], "it has so many prompts", keys, progress)
            found.update({each: measurement.from_odds(each) for each in temperatures})
            return reason

        self.with_odds(member, with_odds)
        if self.modes[member.name] == "logprobs":
            for each in temperatures:
                found[each] = replace(found[each], jitter=logit_jitter(each))
        if self.modes[member.name] != "sampled":
            return found
        samples = member.agent.samples
        if isinstance(agent, RecordedAgent):
            samples = agent.recorded.samples or samples
        elif notice:
            needed = meter.to_sample(prompts, temperatures)
            because = self.reasons.get(member.name) or "agent.mode asks for samples"
            meter.give_notice(
                [(prompts, needed)], because, "network.sees or agent.samples", progress
            )
        found = {each: measurement.by_sampling(each, samples) for each in temperatures}
        self.unanswered = max(self.unanswered, measurement.unanswered)
        return found
