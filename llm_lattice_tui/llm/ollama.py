"""Ollama, through its native API: `/v1` cannot set top_k or repeat_penalty."""

import math
import os
import ssl
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from typing import Any

import httpx
import ollama

from llm_lattice_tui import seeds
from llm_lattice_tui.errors import InputError, RetryableError, ServerAway, ServerError
from llm_lattice_tui.llm import responses as answers
from llm_lattice_tui.llm.server import TOP_TOKENS, Identity, Question, Reply, Request
from llm_lattice_tui.text import printable, quoted, suggestion

# With these, the first token is drawn from exactly the tokens that the server reports.
PINNED = {
    "top_k": TOP_TOKENS,
    "top_p": 1.0,
    "min_p": 0.0,
    "repeat_penalty": 1.0,
    "presence_penalty": 0.0,
    "frequency_penalty": 0.0,
}
# A reply may wait for the model to load, and behind other calls.
REPLY_TIMEOUT = httpx.Timeout(300, connect=5)
QUICK_TIMEOUT = httpx.Timeout(15, connect=5)


@dataclass(frozen=True)
class Pulled:
    name: str
    digest: str
    size: int


@dataclass(frozen=True)
class Loaded:
    name: str
    # In bytes.
    size: int
    on_gpu: int


class _Client(ollama.Client):
    """The client has no field for `truncate`, and no call for the version or the system prompt."""

    @property
    def address(self) -> str:
        url = self._client.base_url
        return str(url.copy_with(username=None, password=None)).rstrip("/")

    def call(self, path: str, body: dict[str, Any] | None, timeout: httpx.Timeout) -> Any:
        method = "GET" if body is None else "POST"
        response = self._request_raw(method, path, json=body, timeout=timeout)  # type: ignore[no-untyped-call]
        return answers.document(response.content)


@cache
def _certificates() -> ssl.SSLContext:
    """Loading them takes longer than all else in making a client."""
    return httpx.create_ssl_context()


class Ollama:
    def __init__(self, host: str | None = None) -> None:
        try:
            self._client = _Client(
                host,
                timeout=QUICK_TIMEOUT,
                verify=_certificates(),
                headers=answers.HEADERS,
                event_hooks={"response": [answers.read_within_limits]},
            )
        except (ValueError, httpx.InvalidURL) as error:
            named = quoted(host or os.environ.get("OLLAMA_HOST", ""))
            raise InputError(f"{named} is no server address ({error}); write HOST:PORT") from None
        self.address = self._client.address

    def sampler(self, *, pinned: bool, options: dict[str, Any]) -> dict[str, Any]:
        known = {*ollama.Options.model_fields, *PINNED}
        for option in options.keys() - known:
            raise InputError(
                f"agent.options: Ollama has no option {quoted(option)} and would ignore it"
                + suggestion(option, known)
            )
        return {**(PINNED if pinned else {}), **options}

    def sent(self, request: Request) -> dict[str, Any]:
        return request.options

    def logprobs_obstacle(self) -> str:
        return ""

    def temperatures(self) -> tuple[float, float]:
        return 0, math.inf

    def version(self) -> str:
        with self._explained():
            answer = self._client.call("/api/version", None, QUICK_TIMEOUT)
            return answers.text_of(answer["version"], "its version")

    def models(self) -> list[Pulled]:
        with self._explained():
            return [
                Pulled(each.model or "", each.digest or "", int(each.size or 0))
                for each in self._client.list().models
            ]

    def loaded(self) -> list[Loaded]:
        with self._explained():
            return [
                Loaded(each.model or "", int(each.size or 0), int(each.size_vram or 0))
                for each in self._client.ps().models
            ]

    def identify(self, model: str) -> Identity:
        version = self.version()
        pulled = {each.name.lower(): each for each in self.models()}
        found = pulled.get(model.lower()) or pulled.get(f"{model.lower()}:latest")
        if found is None:
            name, others = printable(model), printable(", ".join(sorted(pulled))[:300])
            raise InputError(
                f"the server at {self.address} has no model {name}; run `ollama pull {name}`"
                + (f", or name one that it has with --model: {others}" if others else "")
            )
        with self._explained():
            shown = self._client.call("/api/show", {"model": model}, QUICK_TIMEOUT)
            template, system, listed = (
                answers.text_of(shown.get(key), f"the model's {key}")
                for key in ("template", "system", "parameters")
            )
        # The server lists parameters in a random order.
        parameters = sorted(" ".join(each.split()) for each in listed.split("\n"))
        # A proxy may give no digest, and its models must not share one cache.
        digest = found.digest or seeds.digest(self.address, found.name)
        return Identity(digest, version, template, system, "\n".join(parameters))

    def ask(self, request: Request, question: Question) -> Reply:
        messages = [{"role": "system", "content": request.system}] if request.system else []
        body = {
            "model": request.model,
            "messages": [*messages, {"role": "user", "content": question.prompt}],
            "stream": False,
            "think": request.think,
            # Otherwise a prompt longer than the context is cut without a word.
            "truncate": False,
            "options": {
                **request.options,
                "temperature": question.temperature,
                "seed": question.seed,
                "num_predict": request.max_tokens,
            },
        }
        if question.want_tokens:
            body |= {"logprobs": True, "top_logprobs": TOP_TOKENS}
        started = time.monotonic()
        with self._explained():
            answer = self._client.call("/api/chat", body, REPLY_TIMEOUT)
            content = answer["message"].get("content")
            if answer.get("done") is not True:
                raise RetryableError(f"the server at {self.address} broke off its reply")
            length = answer.get("prompt_eval_count")
            return answers.reply_of(content, answer.get("logprobs"), length, started)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        server = f"the server at {self.address}"
        try:
            yield
        except (ConnectionError, httpx.ConnectTimeout):
            raise ServerAway(
                f"no Ollama server answers at {self.address}; start one with `ollama serve`, "
                "or name yours with --host or OLLAMA_HOST"
            ) from None
        except httpx.TimeoutException:
            raise RetryableError(f"{server} sent nothing in time; see its log") from None
        except httpx.HTTPError as error:
            cause = printable(str(error)[:200])
            raise RetryableError(
                f"{server} dropped the connection ({cause}); see its log"
            ) from None
        except ollama.ResponseError as error:
            raise _refusal(server, error) from None
        except (*answers.MISSHAPEN, httpx.InvalidURL) as error:
            raise RetryableError(
                f"{server} sent something that is not Ollama's API{answers.cause_of(error)}; "
                "check --host and OLLAMA_HOST"
            ) from None


def _refusal(server: str, error: ollama.ResponseError) -> ServerError:
    status, said = error.status_code, str(error.error)
    message = f"{server} answered {status}: {quoted(said, 200)}"
    if status in (429, 502, 503):
        return ServerAway(message)
    if "context length" in said:
        return ServerError(f"{message}; raise it with --set agent.options.num_ctx=N")
    if status == 404:
        return ServerError(f"{message}; check the model's name, --host and OLLAMA_HOST")
    return RetryableError(message) if status >= 500 or status == 408 else ServerError(message)
