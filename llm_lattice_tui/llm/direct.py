"""Plain HTTP straight to a server, at a fraction of the CPU that httpx's client takes for a call.

Answers and errors are httpx's own, so `transport.py` treats both ways alike.
"""

import json
import select
import socket
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from http.client import HTTPConnection, HTTPException, HTTPResponse
from typing import Any

import httpx

from llm_lattice_tui.base.turns import TURNS

PART_BYTES = 2**16
# llama-server closes a connection that has been idle for five seconds.
IDLE_SECONDS = 4.0
# The system counts a wait's milliseconds in 31 bits.
LONGEST_POLL = 2_000_000


class _Socket(socket.socket):
    """A socket that gives up the turn whenever it waits, as it may in the middle of an answer."""

    def recv_into(self, buffer: Any, nbytes: int = 0, flags: int = 0) -> int:
        if not _is_readable(self, 0):
            with TURNS.waiting():
                if not _is_readable(self, self.gettimeout() or 0):
                    raise TimeoutError("timed out")
        return super().recv_into(buffer, nbytes, flags)


class _Body(httpx.SyncByteStream):
    def __init__(self, answer: HTTPResponse) -> None:
        self._answer = answer
        self.is_read = False

    def __iter__(self) -> Iterator[bytes]:
        while part := self._answer.read1(PART_BYTES):
            yield part
        if self._answer.length:
            raise httpx.RemoteProtocolError("the answer ended before its full length")
        self._answer.close()
        self.is_read = True


class Direct:
    """The connections to one server, each of which carries one call at a time."""

    def __init__(self, headers: Mapping[str, str], connect_seconds: float) -> None:
        self._headers = {**headers, "Accept": "*/*", "Content-Type": "application/json"}
        self._connect_seconds = connect_seconds
        # Each with the time since which it is idle.
        self._idle: list[tuple[HTTPConnection, float]] = []

    def __del__(self) -> None:
        for connection, _ in self._idle:
            connection.close()

    @contextmanager
    def opened(self, url: httpx.URL, body: Any, seconds: float) -> Iterator[httpx.Response]:
        """Yield the answer to a GET, or to a POST of `body`, whose content is still to be read."""
        content = None if body is None else json.dumps(body, allow_nan=False).encode()
        connection, stream = self._connection(url), None
        try:
            connection.sock.settimeout(seconds)
            method = "GET" if body is None else "POST"
            connection.request(method, url.raw_path.decode(), content, self._headers)
            answer = connection.getresponse()
            headers = [(name.encode(), value.encode()) for name, value in answer.getheaders()]
            stream = _Body(answer)
            yield httpx.Response(answer.status, headers=headers, stream=stream)
        except TimeoutError as error:
            raise httpx.ReadTimeout(str(error)) from None
        except (OSError, HTTPException) as error:
            raise httpx.ReadError(str(error)) from None
        finally:
            if stream and stream.is_read and connection.sock:
                self._idle.append((connection, time.monotonic()))
            else:
                connection.close()

    def _connection(self, url: httpx.URL) -> HTTPConnection:
        while True:
            try:
                connection, since = self._idle.pop()
            except IndexError:
                break
            # All that an idle connection can have to read is its end.
            if time.monotonic() - since < IDLE_SECONDS and not _is_readable(connection.sock, 0):
                return connection
            connection.close()
        connection = HTTPConnection(url.raw_host.decode(), url.port or 80, self._connect_seconds)
        try:
            with TURNS.waiting():
                connection.connect()
        except OSError as error:
            raise httpx.ConnectError(str(error)) from None
        connection.sock = _Socket(fileno=connection.sock.detach())
        return connection


def _is_readable(sock: socket.socket, seconds: float) -> bool:
    """Return whether the socket has something to read within so many seconds."""
    poll = select.poll()
    poll.register(sock, select.POLLIN)
    return bool(poll.poll(1000 * min(seconds, LONGEST_POLL)))
