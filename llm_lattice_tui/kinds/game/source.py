"""The members of a game, their graphs, and the tables of the memories that they meet."""

from typing import Any

import numpy as np

from llm_lattice_tui.agents.logprobs import check_logprobs, why_trusted
from llm_lattice_tui.agents.models import ModelAgent, RecordedAgent
from llm_lattice_tui.agents.prompt_caveats import unfilled_in
from llm_lattice_tui.agents.recording import Recording
from llm_lattice_tui.agents.source import Source, require_recorded
from llm_lattice_tui.agents.usable import USABLE_SHARE, refuse
from llm_lattice_tui.base.progress import Progress
from llm_lattice_tui.base.text import printable
from llm_lattice_tui.crowd.graphs.graph import Graph, Lists
from llm_lattice_tui.crowd.graphs.opening import shape_graph, with_own_graph
from llm_lattice_tui.crowd.graphs.seating import Seating
from llm_lattice_tui.errors import InputError, ServerError
from llm_lattice_tui.kinds.game.policy import AskedPolicy, GamePolicy, LoggedPolicy
from llm_lattice_tui.kinds.game.prompts import GamePrompts
from llm_lattice_tui.kinds.game.settings import GAME_TEMPLATE, GameSettings
from llm_lattice_tui.kinds.game.table import MemoryTable
from llm_lattice_tui.llm.model import Access
from llm_lattice_tui.preset import Preset
from llm_lattice_tui.preset.member import Member, places_of
from llm_lattice_tui.study.sources import recorded_replies


class GameSource(Source):
    PROMPT_KEYS = ("template", "system", "labels", "answer_pattern")

    def __init__(self, preset: Preset, access: Access) -> None:
        # The recording as it is stored.
        self.recording = recording = recorded_replies(preset)
        self.logged = recording.first.memories if recording else None
        if recording:
            preset = _with_recorded_memory(preset, recording)
        if recording and self.logged:
            recording = _for_members(recording, preset)
        # An agent meets one neighbour at a time.
        preset, self._own, self.understood = with_own_graph(preset, sees=1)
        self.settings = GameSettings.of(preset)
        self._graphs = {self._own.agents: self._own} if self._own else {}
        self._tables: dict[float, MemoryTable] = {}
        super().__init__(preset, access, recording)
        if self.preset.temperature_is_open:
            # The paper's temperature is part of the protocol, so a model's own will not do.
            self.preset = self.preset.at_temperature(self.preset.run.temperatures[0])
        self.prompts = [GamePrompts(self.preset, member) for member in self.members]
        for member in self.members if self.logged else ():
            if member.agent.recording:
                self._require_logged(member)

    def _require_logged(self, member: Member) -> None:
        """Refuse a member's temperature or prompt that could not act on the tallies of a log."""
        assert self.logged
        own, stated = self.preset.of_member(member), self.logged.temperature
        name = f"the recording {printable(member.agent.name)}"
        if stated is not None and own.run.temperatures != [stated]:
            raise InputError(
                f"{name} is of a log at T = {stated:g} only; use that, or ask a model with --model"
            )
        if stated is None and member.temperature is not None:
            raise InputError(f"the log of {name} states no temperature; remove the member's own")
        if own.prompt.template != GAME_TEMPLATE:
            raise InputError(f"the agents of {name} are shown no prompt; remove the template")

    def opening_notes(self) -> list[str]:
        notes = [self.understood] if self.understood else []
        notes += self.settings.idle_warnings(self.preset.kind)
        sent = "".join(
            each.member.system + each.views_of(())[0].prompt
            for each in self.prompts
            if each.member.agent.model
        )
        return notes + [f"warning: {each.message}" for each in unfilled_in(sent, self.labels)]

    def content(self) -> dict[str, Any]:
        return ({"graph": self._own.fingerprint} if self._own else {}) | super().content()

    def graph(self, size: int) -> Graph:
        """Return the graph of this size. A complete one lists no edge."""
        if size not in self._graphs:
            if self.settings.lists_edges:
                self._graphs[size] = shape_graph(self.preset, size, sees=1)
            else:
                nobody = Lists(np.zeros(size + 1, np.uint32), np.empty(0, np.uint32))
                self._graphs[size] = Graph(nobody, sees=1)
        return self._graphs[size]

    def seating(self, size: int, stubborn: int | None = None) -> Seating:
        """Return who sits where, with the preset's number of stubborn agents or another."""
        graph, settings = self.graph(size), self.settings
        places = places_of(self.members, settings.seats(size))
        if stubborn is None:
            stubborn = settings.stubborn_agents(size)
        else:
            counted = [each._replace(seats=n) for each, n in zip(self.members, places, strict=True)]
            places = places_of(counted, graph.agents - stubborn)
        hubs = settings.placement == "hubs"
        return Seating.of(graph, stubborn, places, hubs=hubs, seed=self.preset.seed)

    def prepare(self, progress: Progress) -> None:
        """Try the members who take calls, and settle `auto`. This comes before any `table`."""
        self.check_caches(progress)
        for prompts in self.prompts if not self.ready else ():
            if prompts.member in self.called:
                try:
                    self._try_out(prompts, progress)
                except ServerError as error:
                    if "context" in str(error):
                        error.args = (f"{error}, or lower game.memory from {prompts.length}",)
                    raise
        self.ready = True

    def _try_out(self, prompts: GamePrompts, progress: Progress) -> None:
        member, agent = prompts.member, self.agents[prompts.member.name]
        temperature = prompts.preset.run.temperatures[0]

        def with_odds(_: str) -> str:
            if isinstance(agent, ModelAgent) and member.name not in self.modes:
                hottest = agent.model.temperatures()[1]
                return why_trusted(check_logprobs(agent, prompts, hottest, progress))
            views = prompts.check_views if member.agent.function else prompts.check_views[:1]
            progress.begin(f"Trying the {member.agent.source}", len(views))
            agent.odds(views, temperature, progress)
            return ""

        self.with_odds(member, with_odds)
        if self.modes[member.name] in ("sampled", "live"):
            asks = [*prompts.check_asks(temperature, 1)]
            progress.begin(f"Trying the {member.agent.source}", len(asks))
            answers = agent.answers(asks, progress)
            unusable = [reply for option, reply in answers if option is None]
            # So few replies can only tell an agent who is far below the usable share.
            share = 1 - len(unusable) / len(asks)
            if self.preset.prompt.on_invalid == "retry" and share < USABLE_SHARE / 3:
                cause = f"{share:.0%} of its replies at T = {temperature:g} are usable"
                raise refuse(prompts.preset, cause, unusable)

    def table(self, temperature: float) -> MemoryTable:
        """Return the memories met so far at this temperature, to which runs add theirs."""
        if temperature not in self._tables:
            policies = [self._policy(prompts, temperature) for prompts in self.prompts]
            self._tables[temperature] = MemoryTable(
                policies, len(self.labels), self.settings.memory
            )
        return self._tables[temperature]

    def _policy(self, prompts: GamePrompts, temperature: float) -> GamePolicy | None:
        member = prompts.member
        agent, mode = self.agents[member.name], self.modes.get(member.name)
        temperature = member.temperature_at(temperature)
        if self.logged and isinstance(agent, RecordedAgent):
            return LoggedPolicy(prompts, temperature, self.logged.tallies)
        return None if mode == "live" else AskedPolicy(prompts, temperature, agent, mode)


def _with_recorded_memory(preset: Preset, recording: Recording) -> Preset:
    settings, recorded = GameSettings.of(preset), {"memory": recording.memory}
    if not recording.memory:
        name = printable(preset.agent.name)
        raise InputError(f"the recording {name} does not say how long a memory is; make it again")
    require_recorded(preset.agent.name, "game", settings, recorded)
    return preset.model_copy(update={"section": settings.model_copy(update=recorded)})


def _for_members(recording: Recording, preset: Preset) -> Recording:
    """Return a log's recording as one that any member can replay, with the default prompt."""
    members = [recording.first.model_copy(update={"name": each.name}) for each in preset.members()]
    prompt = recording.prompt.model_copy(update={"template": GAME_TEMPLATE})
    return recording.model_copy(update={"members": members, "prompt": prompt})
