"""The Models screen: probing the server's models, and setting them beside recordings."""

import asyncio
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, ClassVar

from textual import on, work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal
from textual.content import Content
from textual.widgets import OptionList, Static

from llm_lattice_tui.app.opening import open_session
from llm_lattice_tui.app.screens.main import MainScreen
from llm_lattice_tui.app.session import Consent
from llm_lattice_tui.app.shared import Shared, in_background
from llm_lattice_tui.app.view import VIEWS
from llm_lattice_tui.app.widgets.bars import TopBar
from llm_lattice_tui.app.widgets.plot import PlotPane
from llm_lattice_tui.app.widgets.probes import ModelList, ProbePane, ProbeRow
from llm_lattice_tui.base.progress import Progress
from llm_lattice_tui.base.text import counted, printable
from llm_lattice_tui.errors import LatticeError, Stopped
from llm_lattice_tui.preset import Preset

if TYPE_CHECKING:
    from llm_lattice_tui.crowd.probing.targets import Target


TICK = 0.25
PLANE_HELP = """
### The (J̃, h̃) plane
Each path is one agent as its temperature rises from 0.2 to 1, which takes it towards the origin.
To the right agents follow each other, and beyond the critical coupling, 0.44, that alone orders a
lattice. Up and down they lean to one label. Agreement is worth most near the line of no bias.
"""


def _find(api: str | None, shared: Shared) -> tuple[list["Target"], str]:
    """Return the server's models or, without an API, the recordings; and what went wrong."""
    from llm_lattice_tui.crowd.probing import catalogue

    if api is None:
        found, troubles = catalogue.recordings()
        return found, "\n".join(troubles)
    try:
        return catalogue.server_models(api, shared.hosts), ""
    except LatticeError as error:
        return [], str(error)


def _measure(row: ProbeRow, progress: Progress, shared: Shared) -> None:
    from llm_lattice_tui.crowd.probing.catalogue import probe_one
    from llm_lattice_tui.crowd.probing.report import chapter_of

    try:
        probed = probe_one(row.target, shared.hosts, progress)
        row.probed, row.chapter = probed, chapter_of(probed)
    except (LatticeError, OSError) as error:
        row.trouble = str(error)
    except Stopped:
        return


class ModelsScreen(MainScreen):
    TAB = "models"
    AUTO_FOCUS = "ModelList"
    HELP = """
### Probing
A probe takes 80 calls where the server gives log-probabilities, and 3,200 for each temperature
where it must be sampled; then it asks first. Replies are cached, so stopping one loses nothing.
`llm-lattice probe` and `tune` do more: they verify, audit, and search for a better prompt.
"""
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "probe", "Probe", id="probe", tooltip="Probe this model", priority=True),
        Binding(
            "e", "edit", "Edit prompt", id="edit-prompt", tooltip="Edit the prompt, and measure"
        ),
        Binding("o", "open", "Live", id="open-model", tooltip="Open it on the Live screen"),
        Binding("y", "allow", "Go ahead", id="allow", tooltip="Go ahead with the calls it names"),
        Binding("c", "stop", "Stop", id="stop-probe", tooltip="Stop this probe"),
        Binding("r", "look", "Refresh", id="look-again", tooltip="Ask the server for its models"),
    ]

    def __init__(self, shared: Shared, api: str) -> None:
        super().__init__(shared)
        self.rows: list[ProbeRow] = []
        self._api = api
        # The server takes one probe at a time.
        self._lock = asyncio.Lock()
        self._plotted: object = None

    def body(self) -> ComposeResult:
        with Horizontal(id="catalogue"):
            yield ModelList()
            yield PlotPane(PLANE_HELP)
        yield ProbePane()
        yield Static("Looking for a server…", id="server")

    def on_mount(self) -> None:
        self.query_one(ModelList).border_title = "Models"
        self.set_interval(TICK, self._tick)
        self.after_first_frame(self.action_look)

    def on_unmount(self) -> None:
        for row in self.rows:
            if row.progress:
                row.progress.cancel()

    def action_look(self) -> None:
        self._look()

    @work(exclusive=True, group="look")
    async def _look(self) -> None:
        for api in (None, self._api):
            targets, trouble = await in_background(partial(_find, api, self.shared))
            known = [row.target for row in self.rows]
            new = [ProbeRow(target) for target in targets if target not in known]
            first = not any(row.target.preset.agent.model for row in self.rows)
            self.rows = sorted(
                [*self.rows, *new], key=lambda row: not row.target.preset.agent.model
            )
            self._show(new[0] if api and new and first else None)
            if api:
                line = trouble or f"The server has {counted(len(targets), 'model')}."
                self.query_one("#server", Static).update(Content(printable(line)))
                continue
            for row in new:
                self._begin(row)
            if trouble:
                self.shared.warn(trouble)

    def _tick(self) -> None:
        if self.is_current and self.shared.link.ready and any(row.progress for row in self.rows):
            self._show()

    def on_screen_resume(self) -> None:
        self._show()

    def _show(self, chosen: ProbeRow | None = None) -> None:
        self.query_one(ModelList).show(self.rows, chosen)
        self._show_selected()

    @on(OptionList.OptionHighlighted)
    def _show_selected(self) -> None:
        if not (row := self.query_one(ModelList).selected):
            return
        self.query_one(ProbePane).show(row)
        source = row.probed.source if row.probed else None
        self.query_one(TopBar).show(*((source.name, source.name, source.kind) if source else ()))
        kind = row.target.preset.kind
        probes = [
            each.probed for each in self.rows if each.probed and each.target.preset.kind == kind
        ]
        if (state := (kind, [*map(id, probes)])) != self._plotted:
            from llm_lattice_tui.crowd.probing.report import paths

            self._plotted, plot = state, next(iter(paths(probes).values()), None)
            title = VIEWS[kind].probe_title
            self.query_one(PlotPane).show(
                plot or "fills in with each probe", title, with_legend=True
            )
        self.refresh_bindings()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        row = self.query_one(ModelList).selected if self.rows else None
        possible = {
            "probe": row and not row.progress and row.target.preset.agent.model,
            "edit": row and VIEWS[row.target.preset.kind].edits_prompt,
            "open": row and not row.progress,
            "allow": row and row.question,
            "stop": row and row.progress,
        }
        return bool(possible.get(action, True)) and super().check_action(action, parameters)

    def _begin(self, row: ProbeRow, *, then_open: bool = False) -> None:
        row.progress, row.trouble = Progress(), ""
        row.consent = Consent(row.progress)
        self._probe(row, row.progress, then_open=then_open)
        self._show()

    @work(group="probe")
    async def _probe(self, row: ProbeRow, progress: Progress, *, then_open: bool) -> None:
        async with self._lock if row.target.preset.agent.model else asyncio.Lock():
            await in_background(partial(_measure, row, progress, self.shared))
        row.progress = None
        self._show()
        if then_open and row.probed and self.is_current:
            await self._open(row)

    async def _open(self, row: ProbeRow) -> None:
        from llm_lattice_tui.crowd.probing.catalogue import to_watch

        assert row.probed
        try:
            await self.shared.show_live(open_session(to_watch(row.probed), self.shared.hosts))
        except LatticeError as error:
            self.shared.warn(str(error))

    def action_probe(self) -> None:
        if row := self.query_one(ModelList).selected:
            self.app.clear_notifications()  # they would cover its result
            self._begin(row)

    def action_allow(self) -> None:
        if (row := self.query_one(ModelList).selected) and row.consent:
            row.consent.give()

    def action_stop(self) -> None:
        if (row := self.query_one(ModelList).selected) and row.progress:
            row.progress.cancel()

    def action_open(self) -> None:
        if (row := self.query_one(ModelList).selected) and row.probed:
            self.run_worker(self._open(row), group="open")
        elif row:
            self._begin(row, then_open=True)

    def action_edit(self) -> None:
        from llm_lattice_tui.app.screens.prompt import PromptScreen

        row = self.query_one(ModelList).selected
        models = [each for each in self.rows if each.target.preset.agent.model]
        if not (row and models):
            self.shared.warn("A new prompt has to be measured, and no server has a model for that.")
            return
        preset = row.target.preset
        if row.probed and row not in models:
            # A recording lends its prompt: to its own model, if the server has that.
            source = row.probed.source
            row = next((each for each in models if each.target.name == source.name), models[0])
            preset = row.target.preset.model_copy(update={"prompt": source.preset.prompt})
        if row in models:
            self.app.push_screen(PromptScreen(preset), partial(self._edited, row))

    def _edited(self, parent: ProbeRow, outcome: tuple[Preset, bool] | None) -> None:
        if outcome is None:
            return
        preset, then_open = outcome
        siblings = [row for row in self.rows if row.target.preset.agent.model == preset.agent.model]
        if not (
            row := next((r for r in siblings if r.target.preset.prompt == preset.prompt), None)
        ):
            name = f"{preset.agent.model} #{len(siblings) + 1}"
            row = ProbeRow(replace(parent.target, name=name, preset=preset))
            self.rows.insert(self.rows.index(siblings[-1]) + 1, row)
        self._show(row)
        if not row.progress:
            self._begin(row, then_open=then_open)
