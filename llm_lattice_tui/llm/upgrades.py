"""Going on with a study after its server was upgraded, if the model answers as before."""

import threading
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

from llm_lattice_tui.base.progress import Progress
from llm_lattice_tui.base.text import printable
from llm_lattice_tui.errors import InputError
from llm_lattice_tui.llm.exchanges import change_despite_seeds
from llm_lattice_tui.llm.host import Host, same_series

if TYPE_CHECKING:
    from llm_lattice_tui.llm.model import Model


class Upgrades:
    """The versions of its servers under which one model has been checked."""

    def __init__(self, model: "Model", hosts: Sequence[Host]) -> None:
        self._model = model
        self._hosts = hosts
        self._lock = threading.Lock()
        # The versions after the first, under which the model answers as before.
        self.passed: list[str] = []

    def pending(self) -> bool:
        """Return whether a server runs a version under which the model has not been checked."""
        return any(map(self._is_new, self._hosts))

    def check(self, progress: Progress, only: Host | None = None) -> None:
        """Raise unless the model answers as before on each server that was upgraded."""
        with self._lock:
            for host in filter(self._is_new, [only] if only else self._hosts):
                self._check(host, progress)

    def _is_new(self, host: Host) -> bool:
        first = self._model.identify().server_version
        return host.identity.server_version not in (first, *self.passed)

    def _check(self, host: Host, progress: Progress) -> None:
        version = host.identity.server_version
        old, new = printable(self._model.identify().server_version), printable(version)
        if problem := self._problem(host, progress):
            raise InputError(
                f"the server at {host.server.address} went from {old} to {new}, and {problem}. "
                f"Go back to {old} to continue, or start again with another --out"
            )
        self.passed = [*self.passed, version]
        progress.remarks.append(
            f"The server went from {old} to {new}. The model answers as before."
        )

    def _problem(self, host: Host, progress: Progress) -> str:
        if not same_series(self._model.identify(), host.identity):
            return "that is more than a patch upgrade"
        if not (references := self._model.stored.references.replies):
            return "the cache holds no earlier reply to compare its answers with"
        ask = partial(self._model.ask_again, progress=progress, host=host)
        change = change_despite_seeds(references, ask)
        return change and f"the model answers differently: {change}"
