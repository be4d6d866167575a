"""The part of the Models screen that lists models and recordings, and does each row's work."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from itertools import count
from typing import TYPE_CHECKING

from textual import on, work
from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical
from textual.content import Content
from textual.widgets import OptionList, Static

from llm_lattice_tui.app.model_rows import Address, GameRow, ProbeRow, PullRow, Row
from llm_lattice_tui.app.opening import open_session
from llm_lattice_tui.app.screens.main import MainScreen
from llm_lattice_tui.app.session import Consent
from llm_lattice_tui.app.shared import Shared, in_background
from llm_lattice_tui.app.terminal import keys_wait_for
from llm_lattice_tui.app.widgets.bars import TopBar
from llm_lattice_tui.app.widgets.lists import RowList
from llm_lattice_tui.app.widgets.probes import (
    DetailsPane,
    ModelList,
    PathsPane,
    ProbePane,
    RankingPane,
    probed_like,
)
from llm_lattice_tui.base.progress import Progress
from llm_lattice_tui.base.text import counted, printable
from llm_lattice_tui.errors import LatticeError, Stopped
from llm_lattice_tui.preset import Preset

if TYPE_CHECKING:
    from llm_lattice_tui.crowd.probing.targets import Target


TICK = 0.25
# Keys that were typed ahead wait so long for a silent server's list.
LIST_SECONDS = 4.0
# From this size on, two tables fit side by side, and the ranking and the details get panes.
LARGE_WIDTH, LARGE_HEIGHT = 156, 40


def _recordings() -> tuple[list["Target"], list[str], list[Preset]]:
    from llm_lattice_tui.crowd.probing.catalogue import recorded_games, recordings

    return *recordings(), recorded_games()


def _work(row: Row, progress: Progress) -> str:
    """Do a row's work, and return what went wrong."""
    try:
        progress.check()  # it may have been stopped while it waited for its turn
        row.work(progress)
    except (LatticeError, OSError) as error:
        return str(error)
    except Stopped:
        pass
    return ""


class RowsScreen(MainScreen):
    """Shows the rows, and the outcome of the selected one. It takes no keys."""

    def __init__(self, shared: Shared, api: str) -> None:
        super().__init__(shared)
        self.rows: list[Row] = []
        self._address = Address(api, tuple(shared.hosts))
        self._has_looked = asyncio.Event()
        # A server takes one probe or search at a time.
        self._turns = defaultdict[Address, asyncio.Lock](asyncio.Lock)

    def body(self) -> ComposeResult:
        with Horizontal(id="catalogue"):
            with Vertical(id="models"):
                yield ModelList()
                yield RankingPane()
            yield PathsPane()
        with Horizontal(id="findings"):
            yield ProbePane()
            yield DetailsPane()
        yield Static("Looking for a server…", id="server")

    def on_mount(self) -> None:
        self.query_one(ModelList).border_title = "Models"
        self.query_one(DetailsPane).border_title = "Details"
        self.set_interval(TICK, self._tick)
        self._look()
        keys_wait_for(self._first_list())

    def on_unmount(self) -> None:
        for row in self.rows:
            row.stop()

    def on_resize(self) -> None:
        width, height = self.app.size
        self.set_class(width >= LARGE_WIDTH and height >= LARGE_HEIGHT, "-large")
        self._show_selected()

    def on_screen_resume(self) -> None:
        self._show()

    @property
    def _selected(self) -> Row | None:
        return self.query_one(ModelList).selected if self.rows else None

    @property
    def _models(self) -> list[ProbeRow]:
        return [row for row in self.rows if isinstance(row, ProbeRow) and row.address]

    @work(group="first-list")
    async def _first_list(self) -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(self._has_looked.wait(), LIST_SECONDS)

    @work(exclusive=True, group="look")
    async def _look(self) -> None:
        targets, troubles, games = await in_background(_recordings)
        for row in self._add(targets, None):
            self._begin(row)
        self._add_games(games)
        if troubles:
            self.shared.warn("\n".join(troubles))
        await self._list_models()
        self._has_looked.set()

    async def _list_models(self) -> None:
        from llm_lattice_tui.crowd.probing.catalogue import server_models

        address = self._address
        try:
            targets = await in_background(partial(server_models, *address))
        except LatticeError as error:
            if address == self._address:
                self._say(f"Press h for another server: {error}")
            return
        if address == self._address:
            self._show_models(targets)

    def _show_models(self, targets: Sequence["Target"]) -> None:
        from llm_lattice_tui.crowd.probing.catalogue import shown_address

        first = not any(row.address for row in self.rows)
        new = self._add(targets, self._address)
        self._show(new[0] if new and first else None)
        line = f"The server at {shown_address(*self._address)} has "
        self._say(line + (f"{counted(len(targets), 'model')}." if targets else "no model yet."))

    def _say(self, line: str) -> None:
        self.query_one("#server", Static).update(Content(printable(line)))

    def _add(self, targets: Sequence["Target"], address: Address | None) -> list[ProbeRow]:
        """Give a row to each target that has none, and return those rows."""
        known = [row.target for row in self.rows if isinstance(row, ProbeRow)]
        new = [
            ProbeRow(name=target.name, address=address, target=target)
            for target in targets
            if target not in known
        ]
        self.rows = sorted([*self.rows, *new], key=lambda row: not row.address)
        return new

    def _add_games(self, games: Sequence[Preset]) -> None:
        known = [row.preset for row in self.rows if isinstance(row, GameRow)]
        for preset in (each for each in games if each not in known):
            row = GameRow(name=preset.agent.name, address=None, preset=preset)
            self.rows.append(row)
            self._begin(row)

    def _tick(self) -> None:
        if self.is_current and self.shared.link.ready and any(row.progress for row in self.rows):
            self._show()

    def _show(self, chosen: Row | None = None) -> None:
        self.query_one(ModelList).show(self.rows, chosen)
        self._show_selected()

    @on(OptionList.OptionHighlighted)
    @on(RowList.Emptied)
    def _show_selected(self) -> None:
        if not self.rows:
            return
        row, large = self._selected, self.has_class("-large")
        self.query_one(ProbePane).show(row, self.query_one(DetailsPane) if large else None)
        source = row.probed.source if isinstance(row, ProbeRow) and row.probed else None
        self.query_one(TopBar).show(*((source.name, source.name, source.kind) if source else ()))
        alike = probed_like(row, self.query_one(ModelList).shown_rows)
        self.query_one(PathsPane).compare(alike, row, named=self.has_class("-tall"))
        self.query_one(RankingPane).compare(alike)
        self.refresh_bindings()

    def _begin(self, row: Row) -> None:
        if isinstance(row, ProbeRow) and row.colour is None:
            taken = {each.colour for each in self.rows}
            row.colour = next(colour for colour in count() if colour not in taken)
        row.progress, row.trouble = Progress(), ""
        row.consent = Consent(row.progress)
        self._run(row, row.progress)
        self._show()

    @work(group="rows")
    async def _run(self, row: Row, progress: Progress) -> None:
        address = None if isinstance(row, PullRow) else row.address
        async with self._turns[address] if address else asyncio.Lock():
            trouble = await in_background(partial(_work, row, progress))
        if row.progress is not progress:  # it was stopped
            return
        if isinstance(row, PullRow) and row.listed:
            await self._pulled(row)
        row.progress, row.trouble = None, trouble
        self._show()
        then_open, row.then_open = row.then_open, False
        if then_open and row.outcome and not trouble and self.is_current:
            await self._open(row)

    async def _pulled(self, pull: PullRow) -> None:
        """Put the model's own row in the place of its download."""
        await self._list_models()
        self.notify(printable(" ".join(pull.remarks)), markup=False)
        model = next((row for row in self._models if row.name.lower() == pull.listed), None)
        if pull not in self.rows:
            return
        self.rows.remove(pull)
        self._show(model)
        if not model:
            self.shared.warn(f"{pull.name} is not among the server's own models that can chat.")

    async def _open(self, row: Row) -> None:
        try:
            await self.shared.show_live(open_session(row.to_watch(), self.shared.hosts))
        except LatticeError as error:
            self.shared.warn(str(error))

    def _put(self, row: Row, place: int, instead_of: Row | None) -> None:
        """Add a row, select it and begin its work."""
        self.rows.insert(place, row)
        if instead_of:
            instead_of.stop()
            self.rows.remove(instead_of)
        self._show(row)
        self._begin(row)
