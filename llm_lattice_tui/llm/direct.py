"""Plain HTTP straight to a server, at a fraction of the CPU that httpx's client takes for a call.

Its errors are httpx's own, so `transport.py` treats both ways alike.
"""

import json
import select
import socket
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

import httpx
from httptools import HttpParserError, HttpParserUpgrade, HttpResponseParser

from llm_lattice_tui.base.turns import TURNS

PART_BYTES = 2**16
# So much may come before an answer's content.
MAX_HEAD = 2**20
# llama-server closes a connection that has been idle for five seconds.
IDLE_SECONDS = 4.0
# The system counts a wait's milliseconds in 31 bits.
LONGEST_POLL = 2_000_000


class Response(NamedTuple):
    status: int
    # By their names in lower case.
    headers: Mapping[str, str]
    # The content, unpacked, which is read as it is taken.
    parts: Iterator[bytes]


class Unparsed(httpx.RemoteProtocolError):
    """An answer breaks the rules of HTTP. httpx's own parser forgives more."""


class _Answer:
    """Reads one answer from a connection. The parser calls the methods that begin with `on_`."""

    def __init__(self, connection: socket.socket, seconds: float) -> None:
        self._connection, self._seconds = connection, seconds
        self._parser = HttpResponseParser(self)
        self._status, self._headers, self._parts = 0, dict[str, str](), list[bytes]()
        self._is_read = self._keeps_alive = False

    def on_header(self, name: bytes, value: bytes) -> None:
        if not self._status:
            self._headers[name.decode("latin-1").lower()] = value.decode("latin-1")

    def on_headers_complete(self) -> None:
        if self._status:
            raise ValueError("a second answer came")
        if (status := self._parser.get_status_code()) < httpx.codes.OK:
            self._headers = {}  # the real answer follows
        else:
            self._status, self._keeps_alive = status, self._parser.should_keep_alive()

    def on_body(self, part: bytes) -> None:
        self._parts.append(part)

    def on_message_complete(self) -> None:
        self._is_read = bool(self._status)

    def response(self) -> Response:
        size = 0
        while not self._status:
            if (size := size + self._receive()) > MAX_HEAD:
                raise httpx.RemoteProtocolError("its headers do not end")
        parts = self._content()
        if packing := self._headers.get("content-encoding"):
            headers = {b"content-encoding": packing.encode("latin-1")}
            parts = httpx.Response(self._status, headers=headers, content=parts).iter_bytes()
        return Response(self._status, self._headers, parts)

    def close(self) -> bool:
        """Stop reading, and return whether the connection can carry another call."""
        del self._parser  # it refers back to this, and only the garbage collector would free both
        return self._is_read and self._keeps_alive

    def _content(self) -> Iterator[bytes]:
        while self._parts or not self._is_read:
            if not self._parts:
                self._receive()
            part, self._parts = b"".join(self._parts), []
            yield part

    def _receive(self) -> int:
        _wait_until(self._connection, select.POLLIN, self._seconds)
        if data := self._connection.recv(PART_BYTES):
            self._parser.feed_data(data)
        elif not self._status or self._headers.keys() & {"content-length", "transfer-encoding"}:
            raise httpx.RemoteProtocolError("it hung up before the end of its answer")
        else:
            self._is_read, self._keeps_alive = True, False
        return len(data)


class Direct:
    """The connections to one server, each of which carries one call at a time."""

    def __init__(self, headers: Mapping[str, str], connect_seconds: float) -> None:
        """The headers must be printable ASCII."""
        headers = {**headers, "Accept": "*/*", "Content-Type": "application/json"}
        self._headers = "".join(f"{name}: {value}\r\n" for name, value in headers.items()).encode()
        self._connect_seconds = connect_seconds
        # Each with the time since which it is idle.
        self._idle: list[tuple[socket.socket, float]] = []

    def __del__(self) -> None:
        for connection, _ in self._idle:
            connection.close()

    @contextmanager
    def opened(self, url: httpx.URL, body: Any, seconds: float) -> Iterator[Response]:
        """Yield the answer to a GET, or to a POST of `body`, whose content is still to be read."""
        request, connection = self._request(url, body), self._connection(url)
        answer = _Answer(connection, seconds)
        try:
            _send(connection, request, seconds)
            yield answer.response()
        except OSError as error:
            raise httpx.ReadError(str(error)) from None
        except (HttpParserError, HttpParserUpgrade) as error:
            raise Unparsed(f"its answer is not HTTP: {error}") from None
        finally:
            if answer.close():
                self._idle.append((connection, time.monotonic()))
            else:
                connection.close()

    def _request(self, url: httpx.URL, body: Any) -> bytes:
        head = b"%s HTTP/1.1\r\nHost: %s\r\n%s" % (url.raw_path, url.netloc, self._headers)
        if body is None:
            return b"GET %s\r\n" % head
        content = json.dumps(body, allow_nan=False).encode()
        return b"POST %sContent-Length: %d\r\n\r\n%s" % (head, len(content), content)

    def _connection(self, url: httpx.URL) -> socket.socket:
        while True:
            try:
                connection, since = self._idle.pop()
            except IndexError:
                break
            # All that an idle connection can have to read is its end.
            is_recent = time.monotonic() - since < IDLE_SECONDS
            if is_recent and not _polled(connection, select.POLLIN, 0):
                return connection
            connection.close()
        address = url.raw_host.decode(), url.port or 80
        try:
            with TURNS.waiting():
                connection = socket.create_connection(address, self._connect_seconds)
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        except OSError as error:
            raise httpx.ConnectError(str(error)) from None
        connection.setblocking(False)
        return connection


def _send(connection: socket.socket, data: bytes, seconds: float) -> None:
    left = memoryview(data)
    while left:
        try:
            left = left[connection.send(left) :]
        except BlockingIOError:
            _wait_until(connection, select.POLLOUT, seconds)


def _wait_until(connection: socket.socket, ready: int, seconds: float) -> None:
    with TURNS.waiting():
        if not _polled(connection, ready, seconds):
            raise httpx.ReadTimeout("timed out")


def _polled(connection: socket.socket, ready: int, seconds: float) -> bool:
    """Return whether a connection is ready to read or to write within so many seconds."""
    poll = select.poll()
    poll.register(connection, ready)
    return bool(poll.poll(1000 * min(seconds, LONGEST_POLL)))
