"""The Models screen: the server's models beside recordings, to probe, to tune and to pull."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import count
from typing import TYPE_CHECKING, ClassVar

from textual import on, work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical
from textual.content import Content
from textual.widgets import OptionList, Static

from llm_lattice_tui.app.keys import hidden
from llm_lattice_tui.app.model_rows import Address, ProbeRow, PullRow, Row, Tune, TuneRow
from llm_lattice_tui.app.opening import open_session
from llm_lattice_tui.app.screens.main import MainScreen
from llm_lattice_tui.app.session import Consent
from llm_lattice_tui.app.shared import Shared, in_background
from llm_lattice_tui.app.terminal import keys_wait_for
from llm_lattice_tui.app.view import VIEWS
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


def _recordings() -> tuple[list["Target"], list[str]]:
    from llm_lattice_tui.crowd.probing.catalogue import recordings

    return recordings()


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


class ModelsScreen(MainScreen):
    TAB = "models"
    AUTO_FOCUS = "ModelList"
    HELP = """
### Probing and tuning
A probe takes 80 calls where the server gives log-probabilities, and 3,200 for each temperature
where it must be sampled; then it asks first. Tuning searches for a better prompt, within the calls
that you allow. Replies are cached, so stopping either loses nothing.
`llm-lattice probe` does more: it verifies and audits.
"""
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "probe", "Probe", id="probe", tooltip="Probe this model", priority=True),
        Binding("enter", "read", "Read", id="read", tooltip="Read its answer", priority=True),
        Binding("escape", "back", "Back", id="back", tooltip="Back to the list"),
        Binding("e", "edit", "Edit", id="edit-prompt", tooltip="Edit the prompt, and measure"),
        Binding("g", "tune", "Tune", id="tune", tooltip="Tune: search for a better prompt"),
        Binding("o", "open", "Live", id="open-model", tooltip="Open it on the Live screen"),
        Binding("y", "allow", "Go ahead", id="allow", tooltip="Go ahead with the calls it names"),
        Binding("c", "stop", "Stop", id="stop-probe", tooltip="Stop this row's work"),
        Binding("u", "pull", "Pull", id="pull", tooltip="Pull a model to the server"),
        Binding("h", "address", "Server", id="address", tooltip="Set the server's address"),
        hidden("r", "look", "Ask the server for its models again, and repeat this row's probe"),
    ]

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

    def action_look(self) -> None:
        self._look()
        if isinstance(row := self._selected, ProbeRow) and row.probed and not row.progress:
            self._begin(row)

    @work(group="first-list")
    async def _first_list(self) -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(self._has_looked.wait(), LIST_SECONDS)

    @work(exclusive=True, group="look")
    async def _look(self) -> None:
        targets, troubles = await in_background(_recordings)
        for row in self._add(targets, None):
            self._begin(row)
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

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        row = self._selected
        probe = row if isinstance(row, ProbeRow) else None
        needs_probe = probe and probe.address and not (probe.progress or probe.is_complete)
        in_list = isinstance(self.focused, ModelList)
        possible = {
            "probe": needs_probe,
            "read": row and in_list and not needs_probe,
            "back": self.maximized or not in_list,
            "edit": probe and VIEWS[probe.target.preset.kind].edits_prompt,
            "tune": (probe and probe.address) or isinstance(row, TuneRow),
            "open": probe or (isinstance(row, TuneRow) and (row.progress or row.found)),
            "allow": row and row.question,
            "stop": row and row.progress,
        }
        return bool(possible.get(action, True)) and super().check_action(action, parameters)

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

    def action_probe(self) -> None:
        if row := self._selected:
            self.app.clear_notifications()  # they would cover its result
            self._begin(row)

    def action_read(self) -> None:
        self.maximized = None if self.has_class("-large") else self.query_one(ProbePane)
        self.set_focus(self.query_one(ProbePane))

    def action_back(self) -> None:
        self.action_unzoom()
        self.set_focus(self.query_one(ModelList))

    def action_allow(self) -> None:
        if (row := self._selected) and row.consent:
            row.consent.give()

    def action_stop(self) -> None:
        if row := self._selected:
            row.stop()
            self._show()

    def action_open(self) -> None:
        if not (row := self._selected):
            return
        if row.outcome and not row.progress:
            self.run_worker(self._open(row), group="open")
            return
        row.then_open = True
        if not row.progress:
            self._begin(row)

    def action_address(self) -> None:
        from llm_lattice_tui.app.screens.server import AddressScreen

        self.app.push_screen(AddressScreen(self._address.api), self._moved)

    def _moved(self, answer: tuple[Address, list["Target"]] | None) -> None:
        if answer is None:
            return
        self._address, targets = answer
        self.shared.api, self.shared.hosts = self._address.api, list(self._address.hosts)
        for row in [row for row in self.rows if row.address not in (None, self._address)]:
            row.stop()
            self.rows.remove(row)
        self._show_models(targets)

    def action_pull(self) -> None:
        from llm_lattice_tui.app.screens.server import PullScreen

        if self._address.api != "ollama":
            self.shared.warn("Only Ollama pulls models. Load one as your server does, and press r.")
            return
        row = self._selected
        ended = row if isinstance(row, PullRow) and not row.progress else None
        self.app.push_screen(PullScreen(ended.name if ended else ""), partial(self._pull, ended))

    def _pull(self, ended: PullRow | None, name: str | None) -> None:
        if name:
            self._put(PullRow(name=name, address=self._address), 0, ended)

    def action_tune(self) -> None:
        from llm_lattice_tui.app.screens.tune import TuneScreen
        from llm_lattice_tui.crowd.probing.search import search_from

        row = self._selected
        if not isinstance(parent := row.parent if isinstance(row, TuneRow) else row, ProbeRow):
            return
        searches = (each for each in self.rows if isinstance(each, TuneRow))
        last = next((each for each in searches if each.parent is parent), None)

        def start(tune: Tune | None) -> None:
            if tune:
                name = f"{parent.name} tuned"
                new = TuneRow(name=name, address=parent.address, parent=parent, tune=tune)
                self._put(new, self.rows.index(parent) + 1, last)

        try:
            search = search_from(parent.target.preset, parent.hosts)
        except LatticeError as error:
            self.shared.warn(str(error))
            return
        self.app.push_screen(TuneScreen(parent, search, last.tune if last else None), start)

    def action_edit(self) -> None:
        from llm_lattice_tui.app.screens.prompt import PromptScreen

        row, models = self._selected, self._models
        if not (isinstance(row, ProbeRow) and models):
            self.shared.warn("A new prompt has to be measured, and no server has a model for that.")
            return
        preset = row.target.preset
        if row.probed and row not in models:
            # A recording lends its prompt: to its own model, if the server has that.
            source = row.probed.source
            row = next((each for each in models if each.name == source.name), models[0])
            preset = row.target.preset.model_copy(update={"prompt": source.preset.prompt})
        if row in models:
            self.app.push_screen(PromptScreen(preset), partial(self._edited, row))

    def _edited(self, parent: ProbeRow, outcome: tuple[Preset, bool] | None) -> None:
        if outcome is None:
            return
        preset, then_open = outcome
        model = preset.agent.model
        siblings = [row for row in self._models if row.target.preset.agent.model == model]
        row = next((each for each in siblings if each.target.preset.prompt == preset.prompt), None)
        if not row:
            name = f"{model} #{len(siblings) + 1}"
            target = replace(parent.target, name=name, preset=preset)
            row = ProbeRow(name=name, address=parent.address, target=target)
            self.rows.insert(self.rows.index(siblings[-1]) + 1, row)
        row.then_open = then_open
        self._show(row)
        if not row.progress:
            self._begin(row)
