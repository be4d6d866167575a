"""Checking and reading the JSON that a server sends, whichever API it speaks."""

import json
import re
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from pydantic import ValidationError

from llm_lattice_tui.base.disk import parse_json
from llm_lattice_tui.base.text import quoted, without_surrogates
from llm_lattice_tui.llm.server import (
    HIGHEST_LOGPROB,
    LOWEST_LOGPROB,
    MAX_PLACES,
    Place,
    Reply,
    Tokens,
)

# In characters.
MAX_REPLY, MAX_TOKEN = 1_000_000, 10_000
MAX_TOKENS = 1000
# What reading an answer of the wrong shape can raise.
WRONG_SHAPE = (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError)
CONTEXT_FULL = re.compile(r"context[ _](length|size|window)|maximum context", re.IGNORECASE)
THOUGHT_FIELDS = ("thinking", "reasoning_content", "reasoning")
CUT_OFF_REASONS = ("length", "model_length", "max_tokens")


class BadResponse(ValueError):
    """An answer cannot be used. `words` holds the server's own words, where they help."""

    def __init__(self, cause: str, words: str = "") -> None:
        super().__init__(cause)
        self.words = words


class ReportedStatus(Exception):
    """A gateway had sent its 200 when the model failed, so the true status is in the body."""

    def __init__(self, status: int, body: bytes) -> None:
        super().__init__(status)
        self.status, self.body = status, body


def document(body: bytes) -> dict[str, Any]:
    """Return the JSON object in a successful answer. A bare list of objects goes under "data"."""
    try:
        data = parse_json(body)
    except ValueError as error:
        if type(error) is ValueError:
            raise BadResponse(str(error)) from None
        cause = "it is no whole JSON" if body else "it is empty"
        raise BadResponse(cause, body[:1000].decode(errors="replace")) from None
    if isinstance(data, list) and all(isinstance(each, dict) for each in data):
        return {"data": data}
    if not isinstance(data, dict):
        raise BadResponse("it is no JSON object")
    for part in (data, *(data.get("choices") or ())):
        match part:
            case {"error": {"code": code} as error} if re.fullmatch(r"[45]\d\d", str(code)):
                raise ReportedStatus(int(code), json.dumps({"error": error}).encode())
    if data.get("error"):
        raise BadResponse("it reports an error", error_text(body))
    return data


def error_text(body: bytes) -> str:
    """Return the message in an error's JSON, or else the start of its body."""
    with suppress(*WRONG_SHAPE):
        data = parse_json(body)
        data = data[0] if isinstance(data, list) else data
        error = data.get("error", data)
        if not isinstance(error, dict):
            return str(error)
        # OpenRouter gives the reason beside a message such as "Provider returned error".
        more = error.get("metadata") or {}
        words = [error.get("message", error), *more.get("reasons", ()), more.get("raw")]
        return ": ".join(str(each) for each in words if each)
    return body[:1000].decode(errors="replace")


def cause_of(error: Exception, without_key: Callable[[str], str]) -> str:
    """Return why an answer could not be read, in brackets for the end of a sentence, or ""."""
    if isinstance(error, BadResponse):
        words = f": {quoted(without_key(error.words), 120)}" if error.words else ""
        return f" ({error}{words})"
    if isinstance(error, ValidationError):
        first = error.errors()[0]
        field = ".".join(map(str, first["loc"]))
        return f" (it lacks '{field}')" if first["type"] == "missing" else f" ({field} is wrong)"
    return f" (it lacks {error})" if isinstance(error, KeyError) else ""


def text_of(value: Any, name: str, limit: int = MAX_REPLY) -> str:
    """Return a field as text. Null is empty, and a lone surrogate becomes U+FFFD."""
    if not isinstance(value, str | None):
        raise BadResponse(f"{name} is no text")
    if len(value or "") > limit:
        raise BadResponse(f"{name} is longer than the limit of {limit:,} characters")
    return without_surrogates(value or "")


def reply_of(
    message: Any, logprobs: Any, lengths: tuple[Any, Any], stop_reason: Any, started: float
) -> Reply:
    """Return the reply from the parts of an answer, which have the same shape in both APIs.

    `lengths` has the tokens of the prompt and of the reply.
    """
    for name, length in zip(("prompt", "reply"), lengths, strict=True):
        if not (length is None or (type(length) is int and 0 <= length < 2**63)):
            raise BadResponse(f"the {name}'s length is no count")
    places = [
        Place(text_of(each.get("token"), "a token", MAX_TOKEN), _tokens(each.get("top_logprobs")))
        for each in (logprobs or [])[:MAX_PLACES]
    ]
    if not (places and places[0].top):
        places = []
    content = message.get("content")
    thoughts = next(filter(None, map(message.get, THOUGHT_FIELDS)), None)
    if isinstance(content, list):
        parts = [part["thinking"] for part in content if part["type"] == "thinking"]
        thoughts = thoughts or "".join(map(_joined, parts))
    return Reply(
        text=text_of(_joined(content), "the reply"),
        tokens=places[0].top if places else None,
        prompt_tokens=lengths[0],
        reply_tokens=lengths[1],
        seconds=round(time.monotonic() - started, 4),
        cut_off=stop_reason in CUT_OFF_REASONS if stop_reason else None,
        thinking=text_of(thoughts, "the thinking"),
        places=places or None,
    )


def _joined(content: Any) -> Any:
    """Return the text parts of a list of parts as one text, and anything else as it is."""
    if isinstance(content, list):
        return "".join(part["text"] for part in content if part["type"] == "text")
    return content


def _tokens(candidates: Any) -> Tokens:
    candidates = candidates or []
    if len(candidates) > MAX_TOKENS:
        raise BadResponse(f"it lists more than the limit of {MAX_TOKENS:,} likely tokens")
    for logprob in (each["logprob"] for each in candidates):
        if type(logprob) not in (int, float) or not LOWEST_LOGPROB <= logprob <= HIGHEST_LOGPROB:
            raise BadResponse("a log-probability is impossible", repr(logprob))
    return [(text_of(c["token"], "a token", MAX_TOKEN), float(c["logprob"])) for c in candidates]
