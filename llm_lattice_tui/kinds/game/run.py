"""How a study of games is planned and run."""

import threading
from collections import defaultdict
from collections.abc import Sequence
from functools import cache, partial
from itertools import chain, product, zip_longest
from typing import TYPE_CHECKING

import polars as pl

from llm_lattice_tui.agents.logged import NO_PROMPT
from llm_lattice_tui.base.disk import write_whole
from llm_lattice_tui.base.machine import cores
from llm_lattice_tui.base.parquet import is_sound
from llm_lattice_tui.base.progress import Progress
from llm_lattice_tui.base.threads import for_each
from llm_lattice_tui.crowd.grid import Runner, grid_runs, require_runnable, require_samples
from llm_lattice_tui.crowd.members import MemberKind, export_recording, note_members
from llm_lattice_tui.errors import InputError
from llm_lattice_tui.kinds.game import cost, tipping
from llm_lattice_tui.kinds.game.analysis import GameFindings
from llm_lattice_tui.kinds.game.conversation import take_turn
from llm_lattice_tui.kinds.game.playing import (
    Arena,
    GameResult,
    batch_size,
    key_of,
    new_game,
    play_live,
    play_run,
    play_runs,
    repeated_replicas,
)
from llm_lattice_tui.kinds.game.source import GameSource
from llm_lattice_tui.kinds.game.sway import SWAYS, place_key, sway_of
from llm_lattice_tui.kinds.game.tables import POLICY, TRIALS, keep_policies, policy_rows
from llm_lattice_tui.llm.model import Access
from llm_lattice_tui.preset import Preset
from llm_lattice_tui.preset.grid import RunId
from llm_lattice_tui.study.folder import JOURNALS, RECORDING, Folder
from llm_lattice_tui.study.kind import Assignment, Work, refuse_lattice_options, refuse_live
from llm_lattice_tui.study.simulation import Simulation
from llm_lattice_tui.study.writer import Writer

if TYPE_CHECKING:
    from llm_lattice_tui.study.plan import Plan

# A cluster's workers can ask no agent, so all memories are asked for first, if they are this few.
MAX_CLUSTER_MEMORIES = 25_000


class GameKind(MemberKind[GameSource]):
    def open_source(self, preset: Preset, access: Access) -> GameSource:
        return GameSource(preset, access)

    def check(self, plan: "Plan[GameSource]") -> None:
        source = plan.source
        require_runnable(plan)
        for member in source.called:
            require_samples(member.agent.samples)
        if plan.setup.scheduler and len(source.prompts[0]) > MAX_CLUSTER_MEMORIES:
            raise InputError(
                "--scheduler needs the odds of every memory in advance, and this game has more "
                f"than the limit of {MAX_CLUSTER_MEMORIES:,}; lower game.memory, or run it here"
            )

    def first_prompt(self, plan: "Plan[GameSource]") -> tuple[str, str]:
        prompts = plan.source.prompts
        first = next((each for each in prompts if not each.member.agent.rule), prompts[0])
        if plan.source.logged and first.member.agent.recording:
            return "", NO_PROMPT.format(neighbours="").strip()
        return first.member.system, first.longest

    def runs(self, plan: "Plan[GameSource]") -> list[RunId]:
        return grid_runs(plan.preset)

    def work(self, plan: "Plan[GameSource]", left: list[RunId], *, cached: bool) -> Work:
        return cost.game_work(plan, left, cached=cached)

    def prepare(
        self, plan: "Plan[GameSource]", earlier: list[RunId], writer: Writer, progress: Progress
    ) -> None:
        source = plan.source
        source.keep_replies_in(plan.path / JOURNALS)
        source.prepare(progress)
        note_members(source, writer)
        writer.note(understood=source.understood)
        if source.recording:
            write_whole(plan.path / RECORDING, source.recording.to_json().encode())

    def simulate(self, task: Assignment[GameSource]) -> None:
        plan, source = task.plan, task.plan.source
        cost.give_notice(plan, task.left, task.progress)
        play = _Play(task)
        if source.live:
            play.live()
        elif task.cluster:
            play.on_cluster()
        else:
            play.here()
        play.find_sways()
        play.search_tipping()
        note_members(source, task.writer)
        export_recording(source, plan.path, _design(task.writer), memory=source.settings.memory)

    def simulation(self, source: GameSource, run: RunId) -> Simulation:
        refuse_live(live=source.live)
        source.prepare(progress := Progress())
        table, seating = source.table(run.temperature), source.seating(run.size)
        game = new_game(source.preset, run, table, seating, progress)
        game.shape = (run.size,) * (source.settings.dimension or 1)
        return Simulation(game)

    def analyse(self, folder: Folder, fit_sizes: Sequence[int] | None, pool: int) -> GameFindings:
        refuse_lattice_options(folder, fit_sizes, pool)
        return GameFindings.of(folder)


class _Play:
    """Makes the runs that are left, and keeps the odds that they met in the folder."""

    def __init__(self, task: Assignment[GameSource]) -> None:
        self._task, self._source, self._progress = task, task.plan.source, task.progress
        self._preset, self._path = task.plan.preset, task.plan.path
        # The folder's grid, which may be larger than the plan's.
        self._grid = Preset.model_validate(task.writer.manifest.preset)
        self._lock = threading.Lock()
        # By temperature, the number of memories whose odds have been written.
        self._written: dict[float, int] = {}
        self._seating = cache(self._source.seating)
        # Runs take turns with a model, so that it gets the new memories of them all at once.
        self._threads = 1 if self._source.model else task.plan.setup.workers or cores()
        for temperature in self._grid.run.temperatures:
            # With many words, the repeats of a log would meet too many memories to hold.
            self._source.table(temperature).merges = not self._source.live
        if not (is_sound(POLICY.file(self._path)) or self._source.live):
            self._meet_again()
        for temperature in self._grid.run.temperatures:
            # What an agent says alone is part of the answer, whatever the start.
            for policy in filter(None, self._source.table(temperature).policies):
                policy.odds([()], self._progress)
            self._keep_odds(temperature)

    def _meet_again(self) -> None:
        """Find the odds of the finished runs, whose table was lost. The journal has the replies."""
        TRIALS.file(self._path).unlink(missing_ok=True)
        for batch in self._batches(sorted(Folder(self._path, mending=True).finished_runs())):
            play_runs(self._preset, batch, self._arena(*batch[0][:2]), self._progress)

    def _keep_odds(self, temperature: float) -> None:
        policies = [*filter(None, self._source.table(temperature).policies)]
        with self._lock:
            count = sum(each.measured for each in policies)
            if count != self._written.get(temperature):
                keep_policies(self._path, [policy_rows(temperature, each) for each in policies])
                self._written[temperature] = count

    def _begin(self, phase: str, meetings: int) -> None:
        # Most runs end long before their limit, and the first meetings wait for all the calls.
        self._progress.begin(phase, meetings, is_steady=not self._source.called)

    def _arena(self, size: int, temperature: float) -> Arena:
        return Arena.of(self._preset, self._source.table(temperature), self._seating(size))

    def here(self) -> None:
        task, progress, arena = self._task, self._progress, cache(self._arena)
        limits = {
            size: self._grid.agents(size) * int(self._grid.run.sweeps) for size in self._grid.sizes
        }
        self._begin("Running", sum(limits[run.size] for run in task.left))

        def play(batch: list[RunId]) -> None:
            size, temperature, _ = batch[0]
            results = play_runs(self._preset, batch, arena(size, temperature), progress)
            self._keep_odds(temperature)
            for result in results:
                task.writer.add(result)
                progress.finish_run()
            progress.advance(limits[size] * len(batch))

        for_each(play, self._batches(task.left), self._threads, progress)

    def _batches(self, ids: Sequence[RunId]) -> list[list[RunId]]:
        """Return the runs in batches of one size and temperature, which take turns."""
        by_point = defaultdict[tuple[int, float], list[RunId]](list)
        for run in ids:
            by_point[run.size, run.temperature].append(run)
        parts = []
        for (size, _), runs in by_point.items():
            step = min(batch_size(self._preset.agents(size)), -(-len(runs) // self._threads))
            step = 1 if self._preset.run.log_updates else step
            parts.append([runs[first : first + step] for first in range(0, len(runs), step)])
        return [*filter(None, chain.from_iterable(zip_longest(*parts)))]

    def on_cluster(self) -> None:
        arenas = {point: self._arena(*point) for point in {run[:2] for run in self._task.left}}
        for temperature in sorted({temperature for _, temperature in arenas}):
            self._progress.begin("Asking for every memory", 0)
            self._source.table(temperature).complete(self._progress)
            self._keep_odds(temperature)
        Runner(self._task, lambda _: 1).compiled(play_run, lambda run: arenas[run[:2]])

    def live(self) -> None:
        source, progress = self._source, self._progress
        answerer = source.answerer(progress)

        def play(run: RunId) -> GameResult:
            table, seating = source.table(run.temperature), self._seating(run.size)
            game = new_game(self._preset, run, table, seating, progress)
            talk = partial(
                take_turn,
                game,
                members=source.prompts,
                temperature=run.temperature,
                answerer=answerer,
            )
            return play_live(run, game, talk)

        Runner(self._task, lambda _: 1).each(play, source.threads)
        for temperature in self._grid.run.temperatures:
            self._keep_odds(temperature)

    def find_sways(self) -> None:
        """Note the sway of each point with noisy odds and no repeats. That takes no call."""
        preset, writer = self._preset, self._task.writer
        sways = dict(writer.manifest.provenance.get(SWAYS, {}))
        played = {run[:2] for run in self._task.left}
        for size, temperature in product(preset.sizes, preset.run.temperatures):
            table, place = self._source.table(temperature), place_key(size, temperature)
            if (
                self._source.live
                or table.repeats
                or not any(p and p.jitter for p in table.policies)
            ):
                continue
            if place not in sways or (size, temperature) in played:
                replicas = range(min(preset.run.replicas, repeated_replicas(preset.agents(size))))
                keys = [key_of(preset, RunId(size, temperature, each)) for each in replicas]
                turns = self._arena(size, temperature).turns(keys, self._progress)
                sways[place] = sway_of(table, turns)
        if sways:
            writer.note(**{SWAYS: sways})

    def search_tipping(self) -> None:
        source, progress, grid = self._source, self._progress, self._grid
        done = {*TRIALS.read(self._path, needed=False).select("size", "temperature").rows()}
        left = [
            point
            for point in product(grid.sizes, grid.run.temperatures)
            if point not in done and not tipping.obstacle(grid, point[0], live=source.live)
        ]
        weights = {n: grid.agents(n) * int(grid.run.sweeps) * cost.TIPPING_RUNS for n in grid.sizes}
        if left:
            self._begin("Seeking the tipping shares", sum(weights[size] for size, _ in left))

        def search(point: tuple[int, float]) -> None:
            rows = [(*point, *trial) for trial in tipping.search(source, *point, progress)]
            self._keep_odds(point[1])
            with self._lock:
                new = pl.DataFrame(rows, TRIALS.schema, orient="row")
                both = pl.concat([TRIALS.read(self._path, needed=False), new])
                TRIALS.write(self._path, both.sort("size", "temperature", maintain_order=True))
            progress.advance(weights[point[0]])

        for_each(search, left, self._threads, progress)


def _design(writer: Writer) -> str:
    """Return in words what the replies in a folder cover."""
    preset = Preset.model_validate(writer.manifest.preset)
    keys = preset.section.model_dump(include={"shape", "sizes", "stubborn"})
    keys |= preset.run.model_dump(include={"temperatures", "replicas"}) | {"seed": preset.seed}
    return ", ".join(f"{key} = {value}" for key, value in keys.items() if value)


STUDY = GameKind()
