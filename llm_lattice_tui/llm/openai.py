"""OpenAI-compatible servers: llama-server, vLLM, LM Studio and hosted services."""

import math
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cached_property
from typing import Any
from urllib.parse import urlsplit

import openai

from llm_lattice_tui import seeds
from llm_lattice_tui.apis import without_context
from llm_lattice_tui.errors import InputError, RetryableError, ServerAway, ServerError
from llm_lattice_tui.llm import responses as answers
from llm_lattice_tui.llm.server import TOP_TOKENS, Identity, Question, Reply, Request
from llm_lattice_tui.text import printable, quoted

PINNED = {"top_p": 1.0, "presence_penalty": 0.0, "frequency_penalty": 0.0}
# The rest of the pinned sampler, by the owner that a server gives its models. Others refuse it.
EXTRAS = {
    "llamacpp": {"top_k": TOP_TOKENS, "min_p": 0.0, "repeat_penalty": 1.0},
    "vllm": {"top_k": TOP_TOKENS, "min_p": 0.0, "repetition_penalty": 1.0},
}
# The hottest that a service does, by its domain. Anthropic's would clamp without a word.
HOTTEST = {"api.openai.com": 2.0, "api.anthropic.com": 1.0}
# vLLM raises anything colder, apart from 0, to this.
VLLM_COLDEST = 0.01
REPLY_SECONDS, QUICK_SECONDS = 300, 15
# The longest Retry-After that is waited out before the next try.
LONGEST_WAIT = 300


def _base_url(host: str | None) -> str:
    address = host or os.environ.get("OPENAI_BASE_URL") or "https://api.openai.com/v1"
    try:
        url = urlsplit(address if "://" in address else f"http://{address}")
        if url.port == 0 or not url.hostname or url.username:
            raise ValueError("it needs a host, and takes no password")
    except ValueError as error:
        raise InputError(f"that is no server address ({error}); write HOST:PORT or a URL") from None
    return url._replace(path=url.path.rstrip("/") or "/v1").geturl()


class OpenAI:
    def __init__(self, host: str | None = None) -> None:
        self.address = _base_url(host)
        self._domain = urlsplit(self.address).hostname or ""
        self._key = os.environ.get("OPENAI_API_KEY", "").strip()
        if not (self._key.isascii() and self._key.isprintable()):
            raise InputError("OPENAI_API_KEY holds a character that no key has; copy it again")
        self._owner = ""
        self._pinned = False

    @cached_property
    def _client(self) -> openai.OpenAI:
        return openai.OpenAI(
            base_url=self.address,
            api_key=self._key or "none",
            max_retries=0,
            default_headers=answers.HEADERS,
            http_client=openai.DefaultHttpxClient(
                event_hooks={"response": [answers.read_within_limits]}
            ),
        )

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
        with self._explained():
            return {str(each["id"]): dict(each) for each in self._get("/models")["data"]}

    def identify(self, model: str) -> Identity:
        """No such server has a digest. What it tells of the model has to stand for one."""
        listed = self.models()
        if model not in listed:
            others = printable(", ".join(sorted(listed))[:300])
            raise InputError(
                f"the server at {self.address} has no model {printable(model)}; name one that it "
                f"has with --model: {others}"
            )
        entry, root = listed[model], self.address.removesuffix("/v1")
        self._owner = str(entry.get("owned_by"))
        about: dict[str, Any] = {}
        if path := {"llamacpp": "/props", "vllm": "/version"}.get(self._owner):
            with self._explained(), suppress(openai.NotFoundError):
                about = self._get(root + path)
        told = [entry.get("meta"), entry.get("root"), str(about.get("model_path")).split("/")[-1]]
        # Two services may serve different weights under one name.
        weights = [model, told if any(told[:2]) else self.address]
        version = about.get("build_info") or about.get("version") or "unknown"
        return Identity(seeds.digest(weights), str(version), str(about.get("chat_template", "")))

    def _get(self, path: str) -> Any:
        body = self._client.get(path, cast_to=bytes, options={"timeout": QUICK_SECONDS})
        return answers.document(body)

    def ask(self, request: Request, question: Question) -> Reply:
        messages = [{"role": "system", "content": request.system}] if request.system else []
        limit = "max_completion_tokens" if self._domain == "api.openai.com" else "max_tokens"
        body = {
            **self.sent(request),
            "model": request.model,
            "messages": [*messages, {"role": "user", "content": question.prompt}],
            "temperature": question.temperature,
            "seed": question.seed,
            limit: request.max_tokens,
        }
        if self._owner in EXTRAS:
            body["chat_template_kwargs"] = {"enable_thinking": request.think}
        elif request.think:
            raise InputError("agent.think: this server has no such switch; use agent.options")
        if question.want_tokens:
            body |= {"logprobs": True, "top_logprobs": TOP_TOKENS}
        started = time.monotonic()
        with self._explained():
            sent = self._client.post(
                "/chat/completions", body=body, cast_to=bytes, options={"timeout": REPLY_SECONDS}
            )
            answer = answers.document(sent)
            choice = answer["choices"][0]
            if choice.get("finish_reason") in ("error", "abort"):
                raise RetryableError(f"the server at {self.address} broke off its reply")
            reply = answers.reply_of(
                choice["message"]["content"],
                (choice.get("logprobs") or {}).get("content"),
                (answer.get("usage") or {}).get("prompt_tokens"),
                started,
            )
        # Every word takes a token at least.
        if reply.prompt_tokens and reply.prompt_tokens < len(question.prompt.split()):
            raise ServerError(f"the server at {self.address} cut the prompt; raise its context")
        return replace(reply, text=self._hidden(reply.text))

    def _hidden(self, text: str) -> str:
        return text.replace(self._key, "[key]") if len(self._key) > 7 else text

    @contextmanager
    def _explained(self) -> Iterator[None]:
        server = f"the server at {self.address}"
        try:
            yield
        except openai.APITimeoutError:
            raise RetryableError(f"{server} sent nothing in time; see its log") from None
        except openai.APIConnectionError as error:
            if isinstance(error.__cause__, ServerError):  # from the hook, in older clients
                raise error.__cause__ from None
            if "Connect" not in type(error.__cause__).__name__:
                raise RetryableError(f"{server} dropped the connection; see its log") from None
            raise ServerAway(
                f"no server answers at {self.address}; name yours with --host or OPENAI_BASE_URL"
            ) from None
        except openai.APIStatusError as error:
            raise self._refusal(server, error) from None
        except answers.MISSHAPEN as error:
            cause = answers.cause_of(error, self._hidden)
            raise RetryableError(
                f"{server} sent something that is not OpenAI's API{cause}; check its address"
            ) from None

    def _refusal(self, server: str, error: openai.APIStatusError) -> ServerError:
        status = error.status_code
        if status in (401, 403):
            # Without the server's words, which may quote the key.
            return ServerError(f"{server} refused the key ({status}); check OPENAI_API_KEY")
        said = self._hidden(
            str(error.body.get("message") if isinstance(error.body, dict) else error.body)
        )
        message = f"{server} answered {status}: {quoted(said, 200)}"
        if status in (429, 502, 503) and error.code != "insufficient_quota":
            wait = error.response.headers.get("retry-after", "")
            return ServerAway(message, min(float(wait), LONGEST_WAIT) if wait.isdecimal() else 0)
        if "context" in said.lower():
            return ServerError(f"{message}; start the server with a larger context")
        return RetryableError(message) if status >= 500 or status == 408 else ServerError(message)
