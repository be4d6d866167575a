"""Opening anything: finding out what a file is, and going to where it belongs."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from textual.app import App

from llm_lattice_tui.app.opening import open_session
from llm_lattice_tui.app.screens.picker import Picker
from llm_lattice_tui.app.session import Session
from llm_lattice_tui.app.shared import Opened, Shared, in_background
from llm_lattice_tui.app.terminal import keys_wait_for
from llm_lattice_tui.base.paths import expanded, unpacked_name
from llm_lattice_tui.base.progress import Progress
from llm_lattice_tui.errors import InputError, LatticeError
from llm_lattice_tui.preset.loading import bundled_presets, is_data_file, load_preset

if TYPE_CHECKING:
    from llm_lattice_tui.app.screens.data_file import Settled
    from llm_lattice_tui.jobs.inputs import DataFile


@dataclass(frozen=True)
class Found:
    """What was picked, once it has been read."""

    # A bundled preset has no path.
    path: Path | None
    content: "Session[Any] | Opened | DataFile"


def examine(shared: Shared, target: str, progress: Progress) -> Found:
    """On a thread, read what a bundled name or a path stands for, or raise LatticeError."""
    if target in bundled_presets():
        preset = load_preset(target)
        if preset.agent.model and shared.model:
            preset = load_preset(target, {"agent.model": shared.model})
        return Found(None, open_session(preset, shared.hosts))
    from llm_lattice_tui.crowd.probing.catalogue import playing, recorded_kind
    from llm_lattice_tui.jobs.browse import holds_studies
    from llm_lattice_tui.jobs.inputs import DataFile
    from llm_lattice_tui.study.folder import MANIFEST

    path = expanded(target).absolute()
    if not path.exists():
        raise InputError(f"There is no file or preset {target}")
    if path.name == MANIFEST:
        path = path.parent
    if path.is_dir() and holds_studies(path):
        return Found(path, Opened(path))
    if (kind := recorded_kind(path)) is not None:
        return Found(path, open_session(playing(path, kind), shared.hosts))
    if path.is_dir() or is_data_file(path):
        return Found(path, DataFile.of(path, progress))
    return Found(path, open_session(load_preset(path), shared.hosts))


class Opener:
    """Takes the viewer from the picker to the screen or the form for what was picked."""

    def __init__(self, app: App[None], shared: Shared) -> None:
        self._app, self._shared = app, shared

    def pick(self, path: Path | None = None) -> None:
        """Open the picker. With a path, it goes on by itself unless that cannot be read."""
        read, recent = partial(examine, self._shared), self._shared.settings.recent
        picker = Picker("Open", read, recent, typed=str(path or ""), at_once=bool(path))
        self._app.push_screen(picker, self._found)

    async def _found(self, found: Found | None) -> None:
        if not found:
            return
        if found.path:
            self._shared.remember_file(found.path)
        if isinstance(found.content, Session):
            await self._shared.show_live(found.content)
        elif isinstance(found.content, Opened):
            await self._shared.show_results(found.content)
        else:
            self._ask_or_go_on(found.content)

    def _ask_or_go_on(self, file: "DataFile") -> None:
        from llm_lattice_tui.app.screens.data_file import DataFileScreen, Settled

        if reading := file.certain:
            self._go_on(file.path, Settled(reading, {}))
        else:
            self._app.push_screen(DataFileScreen(file), partial(self._go_on, file.path))

    def _go_on(self, path: Path, settled: "Settled | None") -> None:
        from llm_lattice_tui.app.screens.builder import Builder
        from llm_lattice_tui.study.form import FORMS

        if not settled:
            return
        if settled.reading.fits:
            keys_wait_for(self._app.run_worker(self._show_fit(path, settled), group="fit"))
            return
        file = FORMS[kind := settled.reading.way].file
        assert file
        texts = {"kind": kind, "name": unpacked_name(path).stem, file.field.key: str(path)}
        self._app.push_screen(Builder(self._shared, texts | dict(settled.texts)))

    async def _show_fit(self, path: Path, settled: "Settled") -> None:
        from llm_lattice_tui.app.reading import read_fits

        assert settled.reading.fits
        try:
            fit = await in_background(partial(read_fits, settled.reading.fits))
        except LatticeError as error:
            self._shared.warn(str(error))
            return
        await self._shared.show_results(Opened(path, fit=fit))
