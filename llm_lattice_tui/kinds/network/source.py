"""The graphs of a network study, and the members who sit on them."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from llm_lattice_tui.agents.logprobs import check_temperatures
from llm_lattice_tui.agents.members import MemberSource, member_preset
from llm_lattice_tui.agents.prompt_caveats import unfilled_in
from llm_lattice_tui.agents.recording import Asker
from llm_lattice_tui.agents.usable import refuse, why_too_few
from llm_lattice_tui.base import seeds
from llm_lattice_tui.base.progress import Progress
from llm_lattice_tui.errors import InputError
from llm_lattice_tui.kinds.network.crowd import Seating
from llm_lattice_tui.kinds.network.graph import Graph, shape_edges
from llm_lattice_tui.kinds.network.measure import Measurement
from llm_lattice_tui.kinds.network.policy import NetworkPolicy, rule_policy
from llm_lattice_tui.kinds.network.prompts import NetworkWording, Prompts
from llm_lattice_tui.kinds.network.settings import AS_SET, AT_RANDOM, NO_STUBBORN, NetworkSettings
from llm_lattice_tui.kinds.network.situations import MAX_SITUATIONS, Situations, count_situations
from llm_lattice_tui.llm.model import Access
from llm_lattice_tui.study.preset import Preset
from llm_lattice_tui.study.preset.member import Member, places_of
from llm_lattice_tui.study.preset.prompt import WORDING_KEYS
from llm_lattice_tui.study.sources import recorded_replies

# By temperature, each member's policy. A live member has none.
Policies = dict[float, list[NetworkPolicy | None]]


class NetworkSource(MemberSource):
    PROMPT_KEYS = WORDING_KEYS
    FALLBACK = "sampled"
    # Set by `measure`.
    measured: Prompts
    policies: Policies
    # The largest `Retried.unanswered` of any member. Only a recording of 0.2 leaves any.
    unanswered = 0.0

    def __init__(self, preset: Preset, access: Access, own: Graph | None, understood: str) -> None:
        """`own` is the graph from the user's file, and `understood` says how that was read."""
        self.settings = NetworkSettings.of(preset)
        self.understood = understood
        self._own = own
        self._graphs = {own.agents: own} if own else {}
        super().__init__(preset, access, recorded_replies(preset))
        if self.live:
            # The recording of a live member holds only the runs that it made.
            self.preset = self.preset.with_fixed_length()
        self.wording = NetworkWording(self.preset.prompt)

    @property
    def live(self) -> bool:
        """Whether any member answers each update with a call."""
        return "live" in self.modes.values()

    def opening_notes(self) -> list[str]:
        notes = [self.understood] if self.understood else []
        notes += [
            f"warning: network.{key} has no effect on {self.settings.described}."
            for key in self.settings.idle_keys()
        ]
        sent = self.wording.write(0, [0]) + "".join(each.system for each in self.speakers)
        unfilled = unfilled_in(sent, self.preset.prompt.labels) if self.model else []
        return notes + [f"warning: {each.message}" for each in unfilled]

    def content(self) -> dict[str, Any]:
        return ({"graph": self._own.fingerprint} if self._own else {}) | super().content()

    def graph(self, size: int) -> Graph:
        """Return the graph of this size. A random shape has one for each seed and size."""
        if size not in self._graphs:
            settings, seed = self.settings, seeds.seed(self.preset.seed, size)
            assert settings.shape
            drawn = (settings.shape, size, settings.degree, settings.rewiring, seed)
            edges = shape_edges(*drawn, directed=settings.directed)
            self._graphs[size] = Graph.of(
                settings.agents(size), edges, settings.sees, directed=settings.directed
            )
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

    def prompts(self, sizes: Sequence[int]) -> Prompts:
        """Return the prompts for every degree in these graphs, or refuse too many situations."""
        degrees = {*np.concatenate([np.unique(self.graph(n).shown) for n in sizes]).tolist()}
        labels = len(self.preset.prompt.labels)
        # A rule can use the own label at no cost, so it counts only where a model is shown it.
        each = sum(1 if member.agent.rule else self.wording.owns for member in self.members)
        if (count := each * count_situations(labels, degrees)) > MAX_SITUATIONS:
            raise InputError(
                f"{labels} labels and up to {max(degrees)} neighbours make {count:,} situations "
                f"for these agents, and the limit is {MAX_SITUATIONS:,}; lower network.sees, or "
                "use fewer prompt.labels"
            )
        return Prompts(self.preset.prompt, Situations(labels, degrees), self.settings.arrangements)

    def measure(
        self,
        prompts: Prompts,
        temperatures: Sequence[float],
        askers: Mapping[str, Asker],
        progress: Progress,
        announce: Callable[[Member, str], None] = lambda *_: None,
    ) -> None:
        """Obtain `policies`, paying for what is new. `announce` hears of each mode beforehand."""
        policies: Policies = {temperature: [] for temperature in temperatures}
        for member in self.members:
            if rule := member.agent.rule:
                counts, parameters = prompts.situations.counts, member.agent.rule_parameters
                found: Sequence[NetworkPolicy | None] = [
                    rule_policy(rule, counts, each, **parameters) for each in temperatures
                ]
            else:
                model = self.model_of.get(member.name)
                threads = model.threads if model else 1
                measurement = Measurement(prompts, askers[member.name], threads, progress)
                self.settle_mode(member, partial(self._try_logprobs, member, measurement, announce))
                announce(member, self.modes[member.name])
                found = [self._measured(member, measurement, prompts, t) for t in temperatures]
            for temperature, policy in zip(temperatures, found, strict=True):
                policies[temperature].append(policy)
        self.measured, self.policies, self.ready = prompts, policies, True

    def _try_logprobs(
        self, member: Member, measurement: Measurement, announce: Callable[[Member, str], None]
    ) -> str:
        reason = ""
        if member.agent.mode == "auto":
            hottest = self.model_of[member.name].temperatures()[1]
            temperatures = check_temperatures(self.preset, hottest)
            reason = measurement.check(temperatures, self.preset.run.temperatures)
        announce(member, "logprobs")
        measurement.read_logprobs()
        return reason

    def _measured(
        self, member: Member, measurement: Measurement, prompts: Prompts, temperature: float
    ) -> NetworkPolicy | None:
        """Return a speaker's policy, or refuse one that rests on the few replies that parse."""
        if (mode := self.modes[member.name]) == "live":
            return None
        if mode == "logprobs":
            policy = measurement.from_logprobs(temperature)
        else:
            policy = measurement.by_sampling(temperature, self.samples_of(member))

        def prompt_of(index: int) -> str:
            situation, own = divmod(index, prompts.situations.labels)
            counts = prompts.situations.counts[situation]
            return self.wording.write(own, np.repeat(range(len(counts)), counts).tolist())

        refusal = partial(refuse, member_preset(self.preset, member), unusable=measurement.unusable)
        if cause := why_too_few(self.preset, 1 - policy.unusable, temperature, prompt_of):
            raise refusal(cause)
        # At T = 0, asking again would only repeat the reply.
        if mode == "sampled" and self.preset.prompt.on_invalid == "retry" and temperature:
            policy = measurement.with_retries(policy, refusal)
            self.unanswered = max(self.unanswered, measurement.unanswered)
        return policy
