"""OpenAI-compatible servers: llama-server, vLLM, LM Studio and hosted services."""

import math
import os
import time
from contextlib import suppress
from dataclasses import replace
from typing import Any
from urllib.parse import urlsplit

import httpx

from llm_lattice_tui import seeds
from llm_lattice_tui.apis import APIS, without_context
from llm_lattice_tui.errors import InputError, RetryableError, ServerError
from llm_lattice_tui.llm.responses import reply_of
from llm_lattice_tui.llm.server import TOP_TOKENS, Identity, Question, Reply, Request
from llm_lattice_tui.llm.transport import HttpServer, NotFound
from llm_lattice_tui.text import printable

PINNED = {"top_p": 1.0, "presence_penalty": 0.0, "frequency_penalty": 0.0}
# The rest of the pinned sampler, by the owner that a server gives its models. Others refuse it.
EXTRAS = {
    "llamacpp": {"top_k": TOP_TOKENS, "min_p": 0.0, "repeat_penalty": 1.0},
    "vllm": {"top_k": TOP_TOKENS, "min_p": 0.0, "repetition_penalty": 1.0},
}
# The highest temperature of a service, by its domain. Anthropic's would clamp silently.
HOTTEST = {"api.openai.com": 2.0, "api.anthropic.com": 1.0}
# vLLM raises anything colder, apart from 0, to this.
VLLM_COLDEST = 0.01
ACCOUNT_HEADERS = {"OPENAI_ORG_ID": "OpenAI-Organization", "OPENAI_PROJECT_ID": "OpenAI-Project"}


def _base_url(host: str | None) -> str:
    address = host or os.environ.get("OPENAI_BASE_URL") or "https://api.openai.com/v1"
    try:
        url = urlsplit(address if "://" in address else f"http://{address}")
        if url.port == 0 or not url.hostname or url.username:
            raise ValueError("it needs a host, and takes no password")
    except ValueError as error:
        raise InputError(f"that is no server address ({error}); write HOST:PORT or a URL") from None
    return url._replace(path=url.path.rstrip("/") or "/v1").geturl()


class OpenAI(HttpServer):
    API = APIS["openai"]
    NO_SERVER = "no server answers at {address}; name yours with --host or OPENAI_BASE_URL"
    CONTEXT_ADVICE = "start the server with a larger context"

    def __init__(self, host: str | None = None) -> None:
        super().__init__(_base_url(host))
        self.hosted = self.address.startswith("https:")
        for variable, header in ACCOUNT_HEADERS.items():
            if value := os.environ.get(variable):
                self._headers[header] = value
        self._domain = urlsplit(self.address).hostname or ""
        self._owner = ""
        self._pinned = False

    def sampler(self, *, pinned: bool, options: dict[str, Any]) -> dict[str, Any]:
        self._pinned = pinned
        # These servers fix their context when they start, and refuse a prompt beyond it.
        return {**(PINNED if pinned else {}), **without_context(options)}

    def sent(self, request: Request) -> dict[str, Any]:
        return {**(EXTRAS.get(self._owner, {}) if self._pinned else {}), **request.options}

    def logprobs_obstacle(self) -> str:
        unknown = "this server cannot be held to the tokens that it reports (it has no top_k)"
        return "" if self._owner in EXTRAS else unknown

    def temperatures(self) -> tuple[float, float]:
        if self._owner == "vllm":
            return VLLM_COLDEST, 2.0
        return 0, HOTTEST.get(self._domain, math.inf)

    def models(self) -> dict[str, dict[str, Any]]:
        with self._call(f"{self.address}/models") as answer:
            return {str(each["id"]): dict(each) for each in answer["data"]}

    def identify(self, model: str) -> Identity:
        """Return the identity. These servers give no digest, so metadata stands in for one."""
        listed = self.models()
        if model not in listed:
            others = printable(", ".join(sorted(listed))[:300])
            raise InputError(
                f"{self} has no model {printable(model)}; name one that it has with --model: "
                + others
            )
        entry, root = listed[model], self.address.removesuffix("/v1")
        self._owner = str(entry.get("owned_by"))
        about: dict[str, Any] = {}
        if path := {"llamacpp": "/props", "vllm": "/version"}.get(self._owner):
            with suppress(NotFound), self._call(root + path) as answer:
                about = answer
        told = [entry.get("meta"), entry.get("root"), str(about.get("model_path")).split("/")[-1]]
        # Two services may serve different weights under one name.
        weights = [model, told if any(told[:2]) else self.address]
        version = about.get("build_info") or about.get("version") or "unknown"
        return Identity(seeds.digest(weights), str(version), str(about.get("chat_template", "")))

    def ask(self, request: Request, question: Question) -> Reply:
        limit = "max_completion_tokens" if self._domain == "api.openai.com" else "max_tokens"
        body: dict[str, Any] = {
            **self.sent(request),
            "model": request.model,
            "messages": request.messages(question.prompt),
            "temperature": question.temperature,
            "seed": question.seed,
            limit: request.max_tokens,
        }
        if self._owner in EXTRAS:
            body["chat_template_kwargs"] = {"enable_thinking": bool(request.think)}
        elif request.think is True:
            raise InputError(
                'agent.think: this server has no such switch; give a level, such as "low"'
            )
        if isinstance(request.think, str):
            body["reasoning_effort"] = request.think
            if self._owner in EXTRAS:
                body["chat_template_kwargs"]["reasoning_effort"] = request.think
        if question.want_tokens:
            body |= {"logprobs": True, "top_logprobs": TOP_TOKENS}
        started = time.monotonic()
        with self._call(f"{self.address}/chat/completions", body, slow=True) as answer:
            choice = answer["choices"][0]
            if choice.get("finish_reason") in ("error", "abort"):
                raise RetryableError(f"{self} broke off its reply")
            reply = reply_of(
                choice["message"],
                (choice.get("logprobs") or {}).get("content"),
                (answer.get("usage") or {}).get("prompt_tokens"),
                choice.get("finish_reason"),
                started,
            )
        # Every word takes a token at least.
        if reply.prompt_tokens and reply.prompt_tokens < len(question.prompt.split()):
            raise ServerError(f"{self} cut the prompt; raise its context")
        text, thinking = map(self._without_key, (reply.text, reply.thinking))
        return replace(reply, text=text, thinking=thinking)

    def _refusal(self, response: httpx.Response, content: bytes) -> ServerError:
        if (status := response.status_code) in (401, 403):
            # The server's words are left out, because they may quote a part of the key.
            return ServerError(f"{self} refused the key ({status}); check OPENAI_API_KEY")
        return super()._refusal(response, content)
