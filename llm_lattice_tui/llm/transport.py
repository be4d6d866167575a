"""HTTP calls to a model server, with limits on size and time, and errors that name the cause."""

import os
import ssl
import threading
import time
from collections.abc import Generator, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cache, cached_property
from typing import Any, ClassVar

import httpx
from socksio import SOCKSError

from llm_lattice_tui import __version__
from llm_lattice_tui.base.disk import MIB
from llm_lattice_tui.base.text import printable, quoted
from llm_lattice_tui.base.turns import TURNS
from llm_lattice_tui.errors import BadRequest, InputError, RetryableError, ServerAway, ServerError
from llm_lattice_tui.llm import responses
from llm_lattice_tui.llm.addresses import ENVIRONMENT, Login, proxy_for
from llm_lattice_tui.llm.apis import Api
from llm_lattice_tui.llm.direct import Direct, Response, Unparsed

MAX_BODY = 32 * MIB
# A reply may wait for the model to load. Its wait behind our other calls comes on top.
REPLY_SECONDS, QUICK_SECONDS, CONNECT_SECONDS = 300.0, 15.0, 5.0
# A download is silent while the server checks a large file.
STREAM_SECONDS = 1800.0
LONGEST_RETRY_AFTER = 300
# The statuses of a server that has no room for a call just now. The last is Anthropic's.
BUSY = (429, 502, 503, 529)
REDIRECTS = (301, 302, 303, 307, 308)


class NotFound(ServerError):
    """The server has no such path or model."""


class Backlog:
    """Our calls to one server. A server with few slots lets most of them wait their turn."""

    def __init__(self) -> None:
        self._calls = 0
        # The longest that the server took for its next reply, and when the last one came.
        self._longest_turn = self._replied_at = 0.0
        self._lock = threading.Lock()

    @contextmanager
    def join(self) -> Iterator[float]:
        """Count a call, and yield the seconds that those before it may take."""
        started = time.monotonic()
        with self._lock:
            wait = self._calls * self._longest_turn
            self._calls += 1
        try:
            yield wait
            with self._lock:
                now = time.monotonic()
                turn = min(now - max(started, self._replied_at), REPLY_SECONDS)
                self._longest_turn, self._replied_at = max(self._longest_turn, turn), now
        finally:
            with self._lock:
                self._calls -= 1


@cache
def _backlog_at(_address: str) -> Backlog:
    """Return the one backlog that all models at this address share."""
    return Backlog()


# Parsing the same few addresses would be a tenth of our work on a call.
_parsed = cache(httpx.URL)


@cache
def _certificates(*_variables: str | None) -> ssl.SSLContext:
    """Return a context for these values of SSL_CERT_*, which takes long to load."""
    return httpx.create_ssl_context()


def header_from(variable: str) -> str:
    """Return a key or an account's name from the environment, or "" if it is not set."""
    value = os.environ.get(variable, "").strip()
    if not (value.isascii() and value.isprintable()):
        raise InputError(f"{variable} holds a character that no key has; copy it again")
    return value


class HttpServer:
    """The base of each API's server class."""

    API: ClassVar[Api]
    # What to say when nothing listens at `{address}`, and when a prompt is too long.
    NO_SERVER: ClassVar[str]
    CONTEXT_ADVICE: ClassVar[str]

    def __init__(self, address: str, login: Login | None) -> None:
        self.address, _, self._query = address.partition("?")
        self.doubt: Exception | None = None
        self.slots: int | None = None
        self._login = login
        with ENVIRONMENT:
            self._proxy, self._proxy_login = proxy_for(address)
        self._backlog = _backlog_at(self.address)
        self._idle: list[httpx.Client] = []
        self._key = header_from(self.API.key)
        # Other encodings can unpack one packet into gigabytes.
        self._headers = {"Accept-Encoding": "gzip", "User-Agent": f"llm-lattice/{__version__}"}
        if self._key:
            self._headers["Authorization"] = f"Bearer {self._key}"

    def __str__(self) -> str:
        through = f" (through the proxy {printable(self._proxy)})" if self._proxy else ""
        return f"the server at {self.address}{through}"

    @cached_property
    def _direct(self) -> Direct | None:
        """The quicker way to the server, unless it takes TLS, a proxy, a login or a query."""
        if self.address.startswith("http:") and not (self._proxy or self._login or self._query):
            return Direct(self._headers, CONNECT_SECONDS)
        return None

    @contextmanager
    def _client(self) -> Iterator[httpx.Client]:
        """Lend a client to one call. A shared one would poll all its connections for each call."""
        try:
            client = self._idle.pop()
        except IndexError:
            client = self._new_client()
        try:
            yield client
        finally:
            self._idle.append(client)

    def _new_client(self) -> httpx.Client:
        certificates = _certificates(*map(os.environ.get, ("SSL_CERT_FILE", "SSL_CERT_DIR")))
        return httpx.Client(
            headers=self._headers,
            params=self._query or None,
            auth=self._login,
            proxy=httpx.Proxy(self._proxy, auth=self._proxy_login) if self._proxy else None,
            trust_env=False,
            verify=certificates,
            follow_redirects=True,
        )

    @contextmanager
    def _call(self, url: str, body: Any = None, *, slow: bool = False) -> Iterator[Any]:
        """Yield the JSON answer to a GET, or to a POST of `body`.

        Read the answer inside the block: one of the wrong shape then becomes a RetryableError.
        """
        with self.explained():
            yield self.send(url, body, slow=slow)

    @contextmanager
    def explained(self) -> Iterator[None]:
        """Turn a failure to get or to read an answer into an error that names the cause."""
        try:
            yield
        except (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError, SOCKSError) as error:
            raise self._unreachable(printable(str(error)[:200])) from None
        except httpx.TimeoutException:
            raise RetryableError(f"{self} sent nothing in time; see its log") from None
        except httpx.HTTPError as error:
            cause = printable(self._without_key(str(error))[:200])
            raise RetryableError(f"{self} dropped the connection ({cause}); see its log") from None
        except (*responses.WRONG_SHAPE, httpx.InvalidURL) as error:
            raise RetryableError(
                f"{self} sent something that is not {self.API.server}'s API"
                f"{responses.cause_of(error, self._without_key)}; check --host and {self.API.host}"
            ) from None

    def _unreachable(self, cause: str) -> ServerError:
        if "CERTIFICATE_VERIFY_FAILED" in cause:
            return ServerError(f"{self} is not trusted ({cause}); name its CA in SSL_CERT_FILE")
        if self._proxy:
            return ServerAway(
                f"{self} cannot be reached ({cause}); check the proxy, or add the host to no_proxy"
            )
        return ServerAway(self.NO_SERVER.format(address=self.address))

    def send(self, url: str, body: Any, *, slow: bool) -> dict[str, Any]:
        """Return the answer to a GET, or to a POST of `body`. Call this within `explained`."""
        if not slow:
            # The server may have closed an idle connection just now, and asking again is free.
            with suppress(httpx.ReadError, httpx.RemoteProtocolError):
                return self._answer(url, body, QUICK_SECONDS)
            return self._answer(url, body, QUICK_SECONDS)
        with self._backlog.join() as wait:
            return self._answer(url, body, REPLY_SECONDS + wait)

    def stream(self, url: str, body: Any) -> Generator[bytes, None, None]:
        """Yield the parts of an answer in lines, which may go on for hours."""
        with self._opened(url, body, STREAM_SECONDS) as response:
            line = 0
            for part in response.parts:
                line = len(part.rpartition(b"\n")[2]) if b"\n" in part else line + len(part)
                self._require_small(line)
                yield part

    def _answer(self, url: str, body: Any, seconds: float) -> dict[str, Any]:
        with self._opened(url, body, seconds) as response:
            content = self._read(response, seconds)
        try:
            return responses.document(content)
        except responses.ReportedStatus as reported:
            raise self._refusal(reported.status, response.headers, reported.body) from None

    @contextmanager
    def _opened(self, url: str, body: Any, seconds: float) -> Iterator[Response]:
        """Yield a successful response, whose content is still to be read."""
        with self._response(url, body, seconds) as response:
            if not httpx.codes.is_success(response.status):
                content = self._read(response, seconds)
                raise self._refusal(response.status, response.headers, content)
            yield response

    @contextmanager
    def _response(self, url: str, body: Any, seconds: float) -> Iterator[Response]:
        if direct := self._direct:
            try:
                with direct.opened(_parsed(url), body, seconds) as response:
                    if response.status not in REDIRECTS or "location" not in response.headers:
                        yield response
                        return
            except Unparsed:
                self._direct = None
                raise
            self._direct = None  # the client knows which redirects may be sent the key
        method = "GET" if body is None else "POST"
        timeout = httpx.Timeout(seconds, connect=CONNECT_SECONDS)
        with (
            TURNS.waiting(),
            self._client() as client,
            client.stream(method, _parsed(url), json=body, timeout=timeout) as answer,
        ):
            yield Response(answer.status_code, answer.headers, answer.iter_bytes())

    def _read(self, response: Response, seconds: float) -> bytes:
        # The client's own timeout starts again with each byte.
        content, deadline = bytearray(), time.monotonic() + seconds
        for part in response.parts:
            content += part
            self._require_small(len(content))
            if time.monotonic() > deadline:
                raise RetryableError(
                    f"{self} did not end its answer in {seconds:.0f} s; see its log"
                )
        return bytes(content)

    def _require_small(self, size: int) -> None:
        if size > MAX_BODY:
            raise ServerError(
                f"{self} sent more than the limit of {MAX_BODY // MIB} MiB in one answer; "
                "check its address, or lower agent.max_tokens"
            )

    def _refusal(self, status: int, headers: Mapping[str, str], content: bytes) -> ServerError:
        """Return the error for a status other than success. Its class says whether to retry."""
        said = self._without_key(responses.error_text(content))
        message = f"{self} answered {status}: {quoted(said, 200)}"
        if status in BUSY and b"insufficient_quota" not in content:
            wait = headers.get("retry-after", "")
            seconds = min(float(wait), LONGEST_RETRY_AFTER) if wait.isdecimal() else 0
            return ServerAway(message, seconds, status)
        if responses.CONTEXT_FULL.search(said):
            return ServerError(f"{message}; {self.CONTEXT_ADVICE}")
        if status in (400, 422):
            return BadRequest(message, content.decode(errors="replace"))
        if status == 407:
            return ServerError(f"{message}; give the proxy's address a user:password@")
        if status in (404, 405):
            return NotFound(f"{message}; check the model's name, --host and {self.API.host}")
        return RetryableError(message) if status >= 500 or status == 408 else ServerError(message)

    def _without_key(self, text: str) -> str:
        """Return the text without the key or a password, in case the server repeats one."""
        passwords = [login[1] for login in (self._login, self._proxy_login) if login]
        for secret in (self._key, *passwords):
            # A short one is a placeholder such as "none", which may also be a word of the text.
            if len(secret) > 7:
                text = text.replace(secret, "[key]")
        return text
