"""The Models screen, whose keys probe, tune, pull and open the models and recordings."""

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, ClassVar

from textual.binding import Binding, BindingType

from llm_lattice_tui.app.keys import hidden
from llm_lattice_tui.app.model_rows import Address, GameRow, ProbeRow, PullRow, Tune, TuneRow
from llm_lattice_tui.app.screens.rows import RowsScreen
from llm_lattice_tui.app.view import VIEWS
from llm_lattice_tui.app.widgets.probes import ModelList, ProbePane
from llm_lattice_tui.errors import LatticeError
from llm_lattice_tui.preset import Preset

if TYPE_CHECKING:
    from llm_lattice_tui.crowd.probing.targets import Target


class ModelsScreen(RowsScreen):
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
        Binding("e", "edit", "Edit", id="edit-prompt", tooltip="Edit the prompt, and probe it"),
        Binding("g", "tune", "Tune", id="tune", tooltip="Tune: search for a better prompt"),
        Binding("o", "watch", "Live", id="open-model", tooltip="Open it on the Live screen"),
        Binding("y", "allow", "Go ahead", id="allow", tooltip="Go ahead with the calls it names"),
        Binding("c", "stop", "Stop", id="stop-probe", tooltip="Stop this row's work"),
        Binding("u", "pull", "Pull", id="pull", tooltip="Pull a model to the server"),
        Binding("h", "address", "Server", id="address", tooltip="Set the server's address"),
        hidden("r", "look", "Ask the server for its models again, and repeat this row's probe"),
    ]

    def action_look(self) -> None:
        self._look()
        if isinstance(row := self._selected, ProbeRow) and row.probed and not row.progress:
            self._begin(row)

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
            "watch": probe
            or isinstance(row, GameRow)
            or (isinstance(row, TuneRow) and (row.progress or row.found)),
            "allow": row and row.question,
            "stop": row and row.progress,
        }
        return bool(possible.get(action, True)) and super().check_action(action, parameters)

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

    def action_watch(self) -> None:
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
