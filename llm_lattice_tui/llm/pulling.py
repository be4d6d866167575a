"""Downloading the models that a study's Ollama servers lack."""

import re
from collections.abc import Iterable
from contextlib import closing
from typing import TYPE_CHECKING

from llm_lattice_tui.base.progress import Progress
from llm_lattice_tui.base.text import printable
from llm_lattice_tui.errors import InputError, ServerError
from llm_lattice_tui.llm.model import Model

if TYPE_CHECKING:
    from llm_lattice_tui.llm.ollama import Ollama


def pull_missing(models: Iterable[Model], progress: Progress) -> None:
    """Download each model to each of its Ollama servers that lacks it, and remark on that.

    A model that is there is left as it is, since an update would give a study other weights.
    """
    wanted = [(server, model.request.model) for model in models for server in model.servers]
    if not wanted:
        return
    # Imported here, since studies without a model need no HTTP client.
    from llm_lattice_tui.llm.ollama import Ollama

    on_ollama = [(server, name) for server, name in wanted if isinstance(server, Ollama)]
    if not on_ollama:
        raise InputError(
            '--pull works only with Ollama, and agent.api is not "ollama"; leave it out, and load '
            "the model as your server does"
        )
    for server, name in on_ollama:
        _require_ollama(server)
        if not server.has(name):
            _pull(server, name, progress)


def _require_ollama(server: "Ollama") -> None:
    from llm_lattice_tui.llm.transport import NotFound

    try:
        server.version()
    except NotFound:
        raise InputError(
            f"--pull works only with Ollama, and {server} is none; check --host and OLLAMA_HOST"
        ) from None


def _pull(server: "Ollama", model: str, progress: Progress) -> None:
    name = printable(model)
    progress.begin(f"Pulling {name}", 0)
    try:
        with closing(server.pull(model)) as download:
            for done, total in download:
                progress.check()
                if total != progress.total:
                    # The bytes of an earlier attempt must not count towards the pace.
                    progress.begin(progress.phase, total, done)
                progress.done = done
    except ServerError as error:
        # These are Ollama's words for a name that its registry lacks, and for a malformed one.
        if re.search("manifest: file does not exist|invalid model name", str(error)):
            raise InputError(
                f"cannot pull {name}: there is no such model; check its name and its tag"
            ) from None
        raise ServerError(
            f"cannot pull {name}: {error}. Ollama keeps what it got, and the same command goes on"
        ) from None
    progress.remarks.append(f"Pulled {name} ({progress.total / 1e9:.1f} GB) to {server.address}.")
