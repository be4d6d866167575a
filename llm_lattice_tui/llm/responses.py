"""Checking and reading the JSON that a server sends, whichever API it speaks."""

import re
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from llm_lattice_tui.limits import parse_json
from llm_lattice_tui.llm.server import HIGHEST_LOGPROB, LOWEST_LOGPROB, Reply, Tokens
from llm_lattice_tui.text import quoted

# In characters.
MAX_REPLY, MAX_TOKEN = 1_000_000, 10_000
MAX_TOKENS = 1000
# What reading an answer of the wrong shape can raise.
WRONG_SHAPE = (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError)
CONTEXT_FULL = re.compile(r"context[ _](length|size|window)|maximum context", re.IGNORECASE)

_SURROGATE = re.compile("[\ud800-\udfff]")


class BadResponse(ValueError):
    """An answer cannot be used. `words` holds the server's own words, where they help."""

    def __init__(self, cause: str, words: str = "") -> None:
        super().__init__(cause)
        self.words = words


def document(body: bytes) -> dict[str, Any]:
    """Return the JSON object in a successful answer."""
    try:
        data = parse_json(body)
    except ValueError as error:
        if type(error) is ValueError:
            raise BadResponse(str(error)) from None
        cause = "it is no whole JSON" if body else "it is empty"
        raise BadResponse(cause, body[:1000].decode(errors="replace")) from None
    if not isinstance(data, dict):
        raise BadResponse("it is no JSON object")
    if data.get("error"):
        raise BadResponse("it reports an error", error_text(body))
    return data


def error_text(body: bytes) -> str:
    """Return the message in an error's JSON, or else the start of its body."""
    with suppress(*WRONG_SHAPE):
        data = parse_json(body)
        error = data.get("error", data)
        return str(error.get("message", error) if isinstance(error, dict) else error)
    return body[:1000].decode(errors="replace")


def cause_of(error: Exception, without_key: Callable[[str], str]) -> str:
    """Return why an answer could not be read, in brackets for the end of a sentence, or ""."""
    if isinstance(error, BadResponse):
        words = f": {quoted(without_key(error.words), 120)}" if error.words else ""
        return f" ({error}{words})"
    return f" (it lacks {error})" if isinstance(error, KeyError) else ""


def text_of(value: Any, name: str, limit: int = MAX_REPLY) -> str:
    """Return a field as text. Null is empty, and a lone surrogate becomes U+FFFD."""
    if not isinstance(value, str | None):
        raise BadResponse(f"{name} is no text")
    if len(value or "") > limit:
        raise BadResponse(f"{name} is longer than the limit of {limit:,} characters")
    return _SURROGATE.sub("\ufffd", value or "")


def reply_of(content: Any, logprobs: Any, prompt_tokens: Any, started: float) -> Reply:
    """Return the reply. `logprobs` has an entry for each token, in the shape of both APIs."""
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
