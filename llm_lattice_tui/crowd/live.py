"""A crowd on the Live screen, and what has been seen of it. There is no thread or clock here."""

import random
from abc import ABC, abstractmethod
from collections import Counter
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from llm_lattice_tui.agents.policy import Policy
from llm_lattice_tui.agents.table import Table
from llm_lattice_tui.base.arrays import Floats
from llm_lattice_tui.crowd.controls import Controls, altered, bias_of
from llm_lattice_tui.crowd.conversation import Conversation, Turn
from llm_lattice_tui.crowd.dynamics import Compiled, Stretch, new_crowd
from llm_lattice_tui.crowd.shown import Exchange, Moment, Status, Trace
from llm_lattice_tui.crowd.verdict import Verdict
from llm_lattice_tui.llm.server import Question, Reply
from llm_lattice_tui.stats.agreement import agrees, share_of
from llm_lattice_tui.study.preset import Preset
from llm_lattice_tui.study.preset.grid import RunId

# Writing out a prompt that lists more agents than this would hold up the screen.
MAX_LISTED = 2000
MAX_REPLIES = 100_000
# A run enters the tally after this many sweeps.
TALLY_SWEEPS = 10
# A rule's labels.
SPIN_NAMES = {1: "+1", -1: "−1"}


def _winner(free_m: float) -> int:
    """Return the spin on which the free agents agree, or 0."""
    return int(np.sign(free_m)) if agrees(share_of(abs(free_m))) else 0


@dataclass(frozen=True)
class Snapshot(Moment):
    """A crowd with two labels at one moment."""

    # 1 for +1.
    spins: NDArray[np.uint8]
    pinned: NDArray[np.bool_]
    updates: int
    m: float
    # The mean answer without the stubborn agents.
    free_m: float
    m_trace: Floats
    # How many earlier runs under these settings +1 has won, and −1; 0 stands for neither.
    wins: Counter[int]
    # On the rule that is simulated, in the crowd's spins. A live model's rests on its replies.
    verdict: Verdict | None

    @property
    def pins(self) -> int:
        return int(self.pinned.sum())

    @property
    def winner(self) -> int:
        """The spin on which the free agents agree now, or 0."""
        return _winner(self.free_m)


class LiveCrowd(ABC):
    """A crowd that advances from a policy, or by one reply of a live model at a time."""

    def __init__(self, preset: Preset, controls: Controls, replica: int = 0) -> None:
        self.preset, self.controls = preset, controls
        run = RunId(controls.size, controls.temperature, replica)
        self.crowd = new_crowd(preset, run, controls.sector)
        # A live model's replies, for as long as `run` would have asked the same questions.
        self.replies: dict[Question, Reply] | None = {} if controls.sector > 0 else None
        # Whether the viewer has painted or pinned agents.
        self.painted = False
        # The agents' own bias, once their policy is known.
        self.own_bias: float | None = None
        self._steered = False
        self._wins = Counter[int]()
        # Whether this run has had the same settings from its start, and no painting.
        self._undisturbed = True
        self._rng = random.Random(self.crowd.key)
        self._m_trace = Trace()
        self._m_trace.add([0], [self.free_m])
        self.change(controls)

    @property
    def sweeps(self) -> float:
        return self.crowd.step / self.crowd.sites

    @property
    def free_m(self) -> float:
        """The mean answer without the stubborn agents."""
        crowd = self.crowd
        return 2 * float(crowd.spins[crowd.free].mean()) - 1 if len(crowd.free) else crowd.m

    @property
    def finished(self) -> bool:
        return self.crowd.finished

    def take_tally(self, last: Self) -> None:
        """Carry on the tally of the run that this one replaces, with that run's outcome added."""
        self.own_bias = last.own_bias
        if not self.controls.same_dynamics(last.controls):
            return
        self._wins = last._wins.copy()
        if last._undisturbed and (last.sweeps >= TALLY_SWEEPS or last.crowd.finished):
            self._wins[_winner(last.free_m)] += 1

    def change(self, controls: Controls) -> None:
        """Go on from the same spins, but forget what was measured under the old settings."""
        old, self.controls = self.controls, controls
        if (controls.temperature, controls.sector) != (old.temperature, old.sector):
            self.replies = None
        if not controls.same_dynamics(old):
            self._wins, self._undisturbed = Counter(), not (self.crowd.step or self.painted)
        if old.outside_field and self.crowd.step:
            self._steered = True
        protocol = self.preset.protocol(controls.sector)
        self._protocol = replace(protocol, outside_field=controls.outside_field)
        self.exchange: Exchange | None = None
        self.policy: Policy | None = None
        self._verdict: Verdict | None = None
        self._start_conversation()

    def _start_conversation(self) -> None:
        sector, temperature = self.controls.sector, self.controls.temperature
        self.conversation = Conversation(self.crowd, self.preset, sector, temperature)

    def use(self, policy: Policy, fit: Any) -> None:
        """Draw the answers from this policy, altered as the controls say. `fit` is the kind's."""
        self.policy, self.own_bias = altered(policy, self.controls), bias_of(policy)
        self._compiled = Compiled(self.crowd, Table.of(self.policy, self._protocol))

    def advance(self, updates: int, *, narrate: bool) -> None:
        """Make updates from the policy. With `narrate`, the last becomes the exchange on show."""
        assert self.policy
        narrate = narrate and self.preset.crowd.neighbours(self.crowd.size) < MAX_LISTED
        silent = updates - 1 if narrate else updates
        if silent > 0:
            self._record(self._compiled.advance(silent), every_update=False)
        if narrate and not self.crowd.finished:
            self._start_conversation()
            p_up, p_invalid = self._odds(self.policy, self.conversation.turn)
            said: int | None = 1 if self._rng.random() < p_up else -1
            if self._protocol.on_invalid != "retry" and self._rng.random() < p_invalid:
                said = None
            reply = self.conversation.wording.label(said) if said else ""
            self._record(self._apply(Reply(reply), said, p_up), every_update=False)

    def _odds(self, policy: Policy, turn: Turn) -> tuple[float, float]:
        """Return the chance of the first label among usable replies, and of an unusable reply."""
        situation = self.crowd.situation(np.array(turn.shown))
        field = self._protocol.outside_field * turn.meaning * self._protocol.sector
        return float(policy.pushed(field).p_up[situation]), float(policy.p_invalid[situation])

    def question_to(self, site: int | None) -> Exchange:
        """Return what an agent would be asked now, with the label that it holds for a reply.

        Without a site, return the last exchange, or else the first agent's question.
        """
        if site is None and self.exchange:
            return self.exchange
        site = (site or 0) % self.crowd.sites
        turn = self.conversation.turn_of(site, random.Random(site))
        holds = (2 * int(self.crowd.spins[site]) - 1) * turn.meaning
        p_up = self._odds(self.policy, turn)[0] if self.policy else None
        return self._exchange(turn, self.conversation.wording.label(holds), holds, p_up)

    def hear(self, question: Question, reply: Reply) -> bool:
        """Apply a live model's reply. Return False if the agent must be asked again."""
        if self.replies is not None and len(self.replies) < MAX_REPLIES:
            self.replies[question] = reply
        stretch = self._apply(reply, self.conversation.wording.read(reply), None)
        self._record(stretch, every_update=stretch.log is not None)
        return stretch.log is not None

    def _apply(self, reply: Reply, said: int | None, p_up: float | None) -> Stretch:
        self.exchange = self._exchange(self.conversation.turn, reply.text, said, p_up)
        return self.conversation.hear(reply, said)

    def _exchange(self, turn: Turn, reply: str, said: int | None, p_up: float | None) -> Exchange:
        listing, prompt = turn.listing, self.conversation.wording.around(turn.listing)
        settings, seen, labels = self.preset.prompt, "", self.preset.prompt.labels
        if self.preset.agent.rule:
            # A rule has no words for a flip to swap, so its line is in the spins of the cells.
            spins = [spin * self._protocol.prompt_sign for spin in turn.shown]
            listing, prompt = self._seen_by_rule(spins)
            seen, labels = ", ".join(SPIN_NAMES[spin] for spin in spins), [*SPIN_NAMES.values()]
            if self.controls.sector < 0:
                said, p_up = said and -said, None if p_up is None else 1 - p_up
            reply = SPIN_NAMES[said] if said else ""
        shuffled = []
        if settings.order == "shuffled" and not self.preset.agent.rule:
            shuffled.append("order")
        if settings.shuffle_labels:
            shuffled.append("labels")
        return Exchange(
            *(self._name(turn.site), turn.shown, listing, prompt, reply, said),
            odds={} if p_up is None else {labels[0]: p_up, labels[1]: 1 - p_up},
            system=settings.system,
            seen_by_rule=seen,
            labels=labels,
            answer={1: 0, -1: 1, None: None}[said],
            shuffled=shuffled,
        )

    def snapshot(self) -> Snapshot:
        crowd = self.crowd
        steered = self._steered or bool(self.controls.outside_field or len(crowd.free))
        return Snapshot(
            spins=crowd.spins.copy(),
            pinned=crowd.pinned,
            updates=crowd.step,
            m=crowd.m,
            free_m=self.free_m,
            m_trace=self._m_trace.points,
            exchange=self.exchange,
            steered=steered,
            wins=self._wins,
            verdict=self._verdict,
        )

    def status(self) -> Status | None:
        """Return what the viewer must know of the crowd's state, if there is anything."""
        return None

    def _name(self, site: int) -> str:
        return str(site)

    @abstractmethod
    def _seen_by_rule(self, shown: list[int]) -> tuple[str, str]:
        """Return a listing, and a line around it, in place of the prompt that a rule lacks."""

    @abstractmethod
    def _record(self, stretch: Stretch, *, every_update: bool) -> None:
        """Add updates to the statistics. `every_update` is for a live model, which makes few."""
