"""A lattice or a group on the Live screen, whose agents follow one policy or one live model."""

import random
from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from llm_lattice_tui.agents.policy import Policy
from llm_lattice_tui.agents.table import Table
from llm_lattice_tui.base.arrays import Ints
from llm_lattice_tui.crowd.controls import Controls, altered, bias_of
from llm_lattice_tui.crowd.conversation import Heard, SpinConversation, Turn
from llm_lattice_tui.crowd.live import Snapshot
from llm_lattice_tui.crowd.live_turns import LiveTurns
from llm_lattice_tui.crowd.shown import Exchange
from llm_lattice_tui.crowd.spins import SpinCrowd, new_crowd
from llm_lattice_tui.crowd.verdict import Verdict
from llm_lattice_tui.llm.server import Question, Reply
from llm_lattice_tui.preset import Preset
from llm_lattice_tui.preset.grid import RunId

MAX_REPLIES = 100_000
# A rule's labels.
SPIN_NAMES = {1: "+1", -1: "−1"}


@dataclass(frozen=True)
class SpinSnapshot(Snapshot):
    # On the rule that is simulated, in the crowd's spins. A live model's rests on its replies.
    verdict: Verdict | None

    @property
    def m(self) -> float:
        return float(2 * self.shares[1] - 1)

    @property
    def free_m(self) -> float:
        """The mean answer without the stubborn agents."""
        return float(2 * self.free_shares[1] - 1)


class LiveSpins(LiveTurns):
    crowd: SpinCrowd
    conversation: SpinConversation

    def __init__(self, preset: Preset, controls: Controls, replica: int = 0) -> None:
        crowd = new_crowd(
            preset, RunId(controls.size, controls.temperature, replica), controls.sector
        )
        # A live model's replies, for as long as `run` would have asked the same questions.
        self.replies: dict[Question, Reply] | None = {} if controls.sector > 0 else None
        # The agents' own bias, once their policy is known.
        self.own_bias: float | None = None
        self._rng = random.Random(crowd.key)
        super().__init__(preset, controls, crowd)

    def take_tally(self, last: Self) -> None:
        self.own_bias = last.own_bias
        super().take_tally(last)

    def change(self, controls: Controls) -> None:
        temperature, sector = controls.temperature, controls.sector
        if (temperature, sector) != (self.controls.temperature, self.controls.sector):
            self.replies = None
        super().change(controls)
        self._protocol = replace(self.preset.protocol(sector), outside_field=controls.outside_field)
        self.policy: Policy | None = None
        self._verdict: Verdict | None = None
        # Labels come late at this temperature, so the policy's values and verdict are not shown.
        self.withheld = False
        self.conversation = SpinConversation(self.crowd, self.preset, temperature, sector)

    def use(self, policy: Policy, fit: Any) -> None:
        """Draw the answers from this policy, altered as the controls say. `fit` is the kind's."""
        self.policy, self.own_bias = altered(policy, self.controls), bias_of(policy)
        self.crowd.follow(Table.of(self.policy, self._protocol))

    def hear(self, heard: Heard) -> bool:
        if heard.reply and self.replies is not None and len(self.replies) < MAX_REPLIES:
            self.replies[self.conversation.call_of(self.conversation.turn).question] = heard.reply
        return super().hear(heard)

    def steer(self, agents: Ints, index: int | None, *, pin: bool | None = None) -> None:
        super().steer(agents, index, pin=pin)
        self.replies = None

    def _longest_list(self) -> int:
        return self.preset.crowd.neighbours(self.crowd.size)

    def _odds(self, policy: Policy, turn: Turn) -> tuple[float, float]:
        """Return the chance of the first label among usable replies, and of an unusable reply."""
        situation = self.crowd.situation(np.array(turn.shown))
        field = self._protocol.outside_field * self.conversation.swap_of(turn)
        return float(policy.pushed(field).p_up[situation]), float(policy.p_invalid[situation])

    def _drawn(self, turn: Turn) -> Heard:
        assert self.policy
        p_first, p_invalid = self._odds(self.policy, turn)
        label = 0 if self._rng.random() < p_first else 1
        unusable = self._protocol.on_invalid != "retry" and self._rng.random() < p_invalid
        return Heard(None if unusable else label)

    def _exchange(self, turn: Turn, heard: Heard) -> Exchange:
        exchange, chances = super()._exchange(turn, heard), []
        if self.policy:
            chances = [p_first := self._odds(self.policy, turn)[0], 1 - p_first]
        if self.preset.agent.rule:
            exchange, chances = self._in_spins(exchange, turn), chances[:: self.controls.sector]
        return replace(exchange, odds=dict(zip(exchange.labels, chances, strict=False)))

    def _in_spins(self, exchange: Exchange, turn: Turn) -> Exchange:
        """Return a rule's exchange in the spins of the cells, as it has no words to flip."""
        spins = [spin * self._protocol.prompt_sign for spin in turn.shown]
        listing, prompt = self._seen_by_rule(spins)
        labels, said = [*SPIN_NAMES.values()], exchange.said
        if said is not None and self.controls.sector < 0:
            said = 1 - said
        return replace(
            exchange,
            listing=listing,
            prompt=prompt,
            reply="" if said is None else labels[said],
            said=said,
            seen_by_rule=", ".join(SPIN_NAMES[spin] for spin in spins),
            labels=labels,
        )

    def snapshot(self) -> SpinSnapshot:
        verdict = Verdict(("withheld",)) if self.withheld else self._verdict
        return SpinSnapshot(**vars(super().snapshot()), verdict=verdict)

    @abstractmethod
    def _seen_by_rule(self, shown: list[int]) -> tuple[str, str]:
        """Return a listing, and a line around it, in place of the prompt that a rule lacks."""
