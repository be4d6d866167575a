"""Taking in what a server sends, whichever API it speaks. None of it is trusted."""

import re
import time
from collections.abc import Callable
from typing import Any

from llm_lattice_tui.errors import RetryableError, ServerError
from llm_lattice_tui.limits import MIB, parse_json
from llm_lattice_tui.llm.server import HIGHEST_LOGPROB, LOWEST_LOGPROB, Reply, Tokens
from llm_lattice_tui.text import quoted

MAX_BODY = 32 * MIB
# In characters.
MAX_REPLY, MAX_TOKEN = 1_000_000, 10_000
MAX_TOKENS = 1000
# What reading an answer of the wrong shape can raise.
MISSHAPEN = (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError)
# Others can unpack one packet into gigabytes.
HEADERS = {"Accept-Encoding": "gzip"}

_SURROGATE = re.compile("[\ud800-\udfff]")


class BadResponse(ValueError):
    """With a cause that is fit to show, and the server's own words if they help."""

    def __init__(self, cause: str, words: str = "") -> None:
        super().__init__(cause)
        self.words = words


def read_within_limits(response: Any) -> None:
    """A response hook for either client, which would itself read a body of any length."""
    server = f"the server at {response.url.scheme}://{response.url.netloc.decode()}"
    # The client's own timeout starts again with each byte.
    seconds = response.request.extensions["timeout"]["read"]
    deadline, body = time.monotonic() + seconds, bytearray()
    for part in response.iter_bytes():
        body += part
        if len(body) > MAX_BODY:
            raise ServerError(
                f"{server} sent more than the limit of {MAX_BODY // MIB} MiB in one answer; "
                "check its address, or lower agent.max_tokens"
            )
        if time.monotonic() > deadline:
            raise RetryableError(f"{server} did not end its answer in {seconds:g} s; see its log")
    response._content = bytes(body)


def document(body: bytes) -> dict[str, Any]:
    try:
        data = parse_json(body)
    except ValueError as error:
        if type(error) is ValueError:
            raise BadResponse(str(error)) from None
        cause = "it is no whole JSON" if body else "it is empty"
        raise BadResponse(cause, body[:1000].decode(errors="replace")) from None
    if not isinstance(data, dict):
        raise BadResponse("it is no JSON object")
    if said := data.get("error"):
        said = said.get("message", said) if isinstance(said, dict) else said
        raise BadResponse("it reports an error", str(said))
    return data


def cause_of(error: Exception, hidden: Callable[[str], str] = str) -> str:
    """For the end of a sentence, or nothing. `hidden` takes a key out of the server's words."""
    if isinstance(error, BadResponse):
        return f" ({error}: {quoted(hidden(error.words), 120)})" if error.words else f" ({error})"
    return f" (it lacks {error})" if isinstance(error, KeyError) else ""


def text_of(value: Any, name: str, limit: int = MAX_REPLY) -> str:
    """Null is empty. Half a character, which no file could hold, becomes U+FFFD."""
    if not isinstance(value, str | None):
        raise BadResponse(f"{name} is no text")
    if len(value or "") > limit:
        raise BadResponse(f"{name} is longer than the limit of {limit:,} characters")
    return _SURROGATE.sub("\ufffd", value or "")


def reply_of(content: Any, logprobs: Any, prompt_tokens: Any, started: float) -> Reply:
    """`logprobs` has an entry for each token of the reply, in the shape that both APIs share."""
    if not (prompt_tokens is None or (type(prompt_tokens) is int and 0 <= prompt_tokens < 2**63)):
        raise BadResponse("the prompt's length is no count")
    tokens = _tokens(logprobs[0].get("top_logprobs") or []) if logprobs else []
    seconds = round(time.monotonic() - started, 4)
    return Reply(text_of(content, "the reply"), tokens or None, prompt_tokens, seconds)


def _tokens(candidates: Any) -> Tokens:
    if len(candidates) > MAX_TOKENS:
        raise BadResponse(f"it lists more than the limit of {MAX_TOKENS:,} likely tokens")
    for logprob in (each["logprob"] for each in candidates):
        if type(logprob) not in (int, float) or not LOWEST_LOGPROB <= logprob <= HIGHEST_LOGPROB:
            raise BadResponse("a log-probability is impossible", repr(logprob))
    return [(text_of(c["token"], "a token", MAX_TOKEN), float(c["logprob"])) for c in candidates]
