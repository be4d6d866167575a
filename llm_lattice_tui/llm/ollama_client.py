"""The client of the `ollama` package, whose requests go out through our own connection.

The package writes each request and parses its answer. Its headers never leave this process, so
keys, proxies, redirects, limits and errors are those of `transport.py`.
"""

import json
import os
import threading
from collections.abc import Generator, Iterator
from contextlib import suppress
from importlib import import_module
from typing import TYPE_CHECKING, Any, NamedTuple

import httpx

from llm_lattice_tui.llm.addresses import ENVIRONMENT
from llm_lattice_tui.llm.transport import HttpServer

if TYPE_CHECKING:
    from ollama import Client


# Otherwise a prompt longer than the context is cut silently, and a reply that fills the context
# pushes the start of the prompt out of it. The package has no such arguments.
WHOLE_PROMPT = {"truncate": False, "shift": False}
# A thread that joins a failing import would get half a module.
_IMPORTING = threading.Lock()


def client_of(server: HttpServer) -> "Client":
    with _IMPORTING:
        _import_package()
    from ollama import Client

    class Relayed(Client):
        def _request_raw(self, _method: str, path: str, json: Any = None) -> _Answer:
            # Past the package's httpx client, which would double our work on a call.
            chat = path == "/api/chat"
            body = json | WHOLE_PROMPT if chat else json
            return _Answer(server.send(server.address + path, body, slow=chat))

    # Only the paths of the client's requests are used, so its host stands for the server.
    return Relayed("server.invalid", transport=_Streams(server), trust_env=False)


def _import_package() -> None:
    """Import the package, which makes a client from the environment as it loads.

    That fails on settings that we accept, such as `all_proxy=socks://…` or a password in
    OLLAMA_HOST. They are hidden only then, since a user's program may use that client too.
    """
    with suppress(ValueError, httpx.InvalidURL):
        import_module("ollama")
        return
    harmless = {"no_proxy": "*", "OLLAMA_HOST": ""}
    with ENVIRONMENT:
        own = {name: os.environ[name] for name in harmless if name in os.environ}
        os.environ.update(harmless)
        try:
            import_module("ollama")
        finally:
            for name in harmless.keys() - own.keys():
                del os.environ[name]
            os.environ.update(own)


class _Answer(NamedTuple):
    """All that the package takes from a response."""

    document: dict[str, Any]

    def json(self) -> dict[str, Any]:
        return self.document


class _Streams(httpx.BaseTransport):
    """Carries the requests whose answers come in lines, as a download's does."""

    def __init__(self, server: HttpServer) -> None:
        self._server = server

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        url, body = self._server.address + request.url.path, json.loads(request.content)
        return httpx.Response(200, stream=_Lines(self._server.stream(url, body)))


class _Lines(httpx.SyncByteStream):
    """A streamed answer. Closing it hangs up, which ends the server's work on it."""

    def __init__(self, parts: Generator[bytes, None, None]) -> None:
        self._parts = parts

    def __iter__(self) -> Iterator[bytes]:
        return self._parts

    def close(self) -> None:
        self._parts.close()
