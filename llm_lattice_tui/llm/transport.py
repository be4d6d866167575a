"""HTTP calls to a model server, with limits on size and time, and errors that name the cause."""

import os
import ssl
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, cached_property
from typing import Any, ClassVar

import httpx

from llm_lattice_tui import __version__
from llm_lattice_tui.apis import Api
from llm_lattice_tui.errors import InputError, RetryableError, ServerAway, ServerError
from llm_lattice_tui.limits import MIB
from llm_lattice_tui.llm import responses
from llm_lattice_tui.text import printable, quoted

MAX_BODY = 32 * MIB
# A reply may wait for the model to load, and behind other calls.
REPLY_SECONDS, QUICK_SECONDS, CONNECT_SECONDS = 300.0, 15.0, 5.0
LONGEST_RETRY_AFTER = 300


@cache
def _certificates() -> ssl.SSLContext:
    """Return one shared context, since loading it takes longer than all else in a client."""
    return httpx.create_ssl_context()


class HttpServer:
    """The base of each API's server class."""

    API: ClassVar[Api]
    # What to say when nothing listens at `{address}`, and when a prompt is too long.
    NO_SERVER: ClassVar[str]
    CONTEXT_ADVICE: ClassVar[str]

    def __init__(self, address: str) -> None:
        self.address = address
        self._key = os.environ.get(self.API.key, "").strip()
        if not (self._key.isascii() and self._key.isprintable()):
            raise InputError(f"{self.API.key} holds a character that no key has; copy it again")
        # Other encodings can unpack one packet into gigabytes.
        self._headers = {"Accept-Encoding": "gzip", "User-Agent": f"llm-lattice/{__version__}"}
        if self._key:
            self._headers["Authorization"] = f"Bearer {self._key}"

    def __str__(self) -> str:
        return f"the server at {self.address}"

    @cached_property
    def _client(self) -> httpx.Client:
        return httpx.Client(
            headers=self._headers,
            verify=_certificates(),
            follow_redirects=True,
            limits=httpx.Limits(max_connections=None),
        )

    @contextmanager
    def _call(self, url: str, body: Any = None, *, slow: bool = False) -> Iterator[Any]:
        """Yield the JSON answer to a GET, or to a POST of `body`.

        Read the answer inside the block: one of the wrong shape then becomes a RetryableError.
        """
        try:
            yield responses.document(self._send(url, body, slow=slow))
        except (httpx.ConnectError, httpx.ConnectTimeout):
            raise ServerAway(self.NO_SERVER.format(address=self.address)) from None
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

    def _send(self, url: str, body: Any, *, slow: bool) -> bytes:
        seconds = REPLY_SECONDS if slow else QUICK_SECONDS
        method, content = "GET" if body is None else "POST", bytearray()
        timeout = httpx.Timeout(seconds, connect=CONNECT_SECONDS)
        with self._client.stream(method, url, json=body, timeout=timeout) as response:
            # The client's own timeout starts again with each byte.
            deadline = time.monotonic() + seconds
            for part in response.iter_bytes():
                content += part
                if len(content) > MAX_BODY:
                    raise ServerError(
                        f"{self} sent more than the limit of {MAX_BODY // MIB} MiB in one answer; "
                        "check its address, or lower agent.max_tokens"
                    )
                if time.monotonic() > deadline:
                    raise RetryableError(
                        f"{self} did not end its answer in {seconds:g} s; see its log"
                    )
        if not response.is_success:
            raise self._refusal(response, bytes(content))
        return bytes(content)

    def _refusal(self, response: httpx.Response, content: bytes) -> ServerError:
        """Return the error for a status other than success. Its class says whether to retry."""
        status, said = response.status_code, self._without_key(responses.error_text(content))
        message = f"{self} answered {status}: {quoted(said, 200)}"
        if status in (429, 502, 503) and b"insufficient_quota" not in content:
            wait = response.headers.get("retry-after", "")
            seconds = min(float(wait), LONGEST_RETRY_AFTER) if wait.isdecimal() else 0
            return ServerAway(message, seconds)
        if responses.CONTEXT_FULL.search(said):
            return ServerError(f"{message}; {self.CONTEXT_ADVICE}")
        if status == 404:
            return NotFound(f"{message}; check the model's name, --host and {self.API.host}")
        return RetryableError(message) if status >= 500 or status == 408 else ServerError(message)

    def _without_key(self, text: str) -> str:
        # A short key is a placeholder such as "none", which may also be a word of the text.
        return text.replace(self._key, "[key]") if len(self._key) > 7 else text


class NotFound(ServerError):
    """The server has no such path or model."""
