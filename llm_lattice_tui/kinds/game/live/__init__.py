"""A game that runs on its own thread, which asks for each memory when it is first met."""

from collections.abc import Sequence

from llm_lattice_tui.app.graph_session import GraphSession
from llm_lattice_tui.app.session import open_members
from llm_lattice_tui.base.progress import Progress
from llm_lattice_tui.base.text import counted
from llm_lattice_tui.crowd.controls import Controls, own_temperatures
from llm_lattice_tui.crowd.graphs.layout import layout_of
from llm_lattice_tui.crowd.graphs.seating import Seating
from llm_lattice_tui.crowd.shown import Status
from llm_lattice_tui.errors import InputError
from llm_lattice_tui.kinds.game.answer import describe_mirrors
from llm_lattice_tui.kinds.game.live.crowd import LiveGame, Places
from llm_lattice_tui.kinds.game.live.game import WatchedGame
from llm_lattice_tui.kinds.game.live.odds import Learner
from llm_lattice_tui.kinds.game.mirrors import mirrors_of
from llm_lattice_tui.kinds.game.policy import LoggedPolicy
from llm_lattice_tui.kinds.game.source import GameSource
from llm_lattice_tui.kinds.game.table import Holder, MemoryTable
from llm_lattice_tui.preset import Preset

# Sweeps a second.
SPEED = 2


class GameSession(GraphSession[LiveGame]):
    LACKS = ("coupling", "bias", "field")
    source: GameSource

    def __init__(self, preset: Preset, hosts: Sequence[str]) -> None:
        self.source = source = open_members(preset, hosts)
        controls = self._first_controls(preset, SPEED)
        if source.logged and controls.temperature not in source.preset.run.temperatures:
            raise InputError(
                f"view.temperature is {controls.temperature:g}, but {source.log} has no play at "
                "that temperature; remove the key"
            )
        # Only the latest size is kept.
        self._places: dict[int, Places] = {}
        self._learner = Learner(source)
        # What a log shows of mirror-image memories, in sentences, once that is worked out.
        self.mirrors: list[str] | None = None
        super().__init__(preset, hosts, controls)

    @property
    def temperatures(self) -> list[float]:
        # At another temperature, agents meet memories that a recording lacks.
        return own_temperatures(self.preset) if self.recorded else super().temperatures

    @property
    def _has_fixed_sizes(self) -> bool:
        return self.recorded and not self.source.logged

    @property
    def cost(self) -> str:
        return counted(self.source.calls, "call") if self.source.called else ""

    def _status(self) -> Status:
        if self._crowd.lacking and self.source.called and not self.controls.paused:
            return Status(busy="Asking for the odds of new memories", preparing=True)
        return super()._status()

    def _new_crowd(self) -> LiveGame:
        size = self.controls.size
        places = self._places.get(size) or Places(Seating.without_ties(self.preset.agents(size)))
        return LiveGame(self.source, self.controls, self._next_replica(), places)

    def _prepare(self, controls: Controls, progress: Progress) -> None:
        live, source, size = self._crowd, self.source, controls.size
        if size not in self._places:
            progress.begin("Making the graph, and laying it out", 0)
            seating = source.seating(size)
            self._places = {size: Places(seating, layout_of(seating.graph, source.settings, size))}
        with self._lock:
            progress.check()
            if not live.places.layout:
                live.seat(self._places[size])
                self._changed()
        source.prepare(progress)
        table = source.table(controls.temperature)
        progress.begin("Asking an agent alone", 0)
        self._learn(table, [(member, ()) for member in range(len(source.members))], progress)
        progress.begin("Compiling the kernel", 0)
        _warm_up()
        if self.mirrors is None:
            self.mirrors = self._log_mirrors(table)
        with self._lock:
            progress.check()
            live.crowd.follow(table).progress = progress

    def _log_mirrors(self, table: MemoryTable) -> list[str]:
        policy, *others = table.policies
        if others or not isinstance(policy, LoggedPolicy) or self.preset.prompt.shuffle_labels:
            return []
        logged = {memory: odds for memory, odds in policy.known.items() if odds.stand_in is None}
        return describe_mirrors(mirrors_of(logged), self.source.labels)

    def _learn(self, table: MemoryTable, holders: Sequence[Holder], progress: Progress) -> None:
        for index, policy in enumerate(table.policies):
            if policy:
                memories = [memory for member, memory in holders if member == index]
                self._learner.learn(policy, memories, self._crowd.crowd.agents, progress)

    def _finish_tick(self, progress: Progress) -> None:
        live, is_step = self._crowd, self.controls.paused
        while lacking := live.lacking:
            table = live.crowd.table
            self._learn(table, [*map(table.holder, lacking)], progress)
            with self._lock:
                progress.check()
                table.fill(lacking, progress)
                if is_step or not (self.controls.paused or self._held):
                    live.go_on()
                else:
                    live.lacking = []
                self._changed()


def _warm_up() -> None:
    """Compile on a spare game, so that the first meeting does not hold the session's lock."""
    spare = WatchedGame(MemoryTable([None], 2, 1), Seating.without_ties(2), "first", 0, 4)
    while not spare.finished:
        spare.meet(0, 0)
    spare.close_sweep()


SESSION = GameSession
