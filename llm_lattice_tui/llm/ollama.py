"""Ollama, through its native API: `/v1` cannot set top_k or repeat_penalty."""

import math
import os
import time
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import httpx

from llm_lattice_tui import seeds
from llm_lattice_tui.apis import APIS, IGNORED_BY_OLLAMA, is_cloud_name
from llm_lattice_tui.errors import InputError, RetryableError, ServerError
from llm_lattice_tui.llm.addresses import split_login
from llm_lattice_tui.llm.responses import reply_of, text_of
from llm_lattice_tui.llm.server import TOP_TOKENS, Identity, Question, Refused, Reply, Request
from llm_lattice_tui.llm.transport import HttpServer
from llm_lattice_tui.text import printable, quoted, suggestion

# With these, each token is drawn from exactly the tokens that the server reports.
PINNED = {
    "top_k": TOP_TOKENS,
    "top_p": 1.0,
    "min_p": 0.0,
    "repeat_penalty": 1.0,
    "presence_penalty": 0.0,
    "frequency_penalty": 0.0,
}
OTHER_OPTIONS = (
    "main_gpu num_batch num_ctx num_gpu num_keep num_thread repeat_last_n stop typical_p use_mmap"
)
# Ollama ends a reply with `done: false` after this many equal tokens, each of so many characters.
REPEAT_LIMIT, LONGEST_TOKEN = 30, 100
# A server cannot be upgraded within so many seconds, so its version is not asked for more often.
VERSION_SECONDS = 0.5
# No context is shorter than this, unless `num_ctx` makes it so.
SHORTEST_CONTEXT = 512


class ListedModel(NamedTuple):
    digest: str
    # In bytes. Only a loaded model has any on the GPU.
    size: int
    on_gpu: int
    # A cloud model's digest is that of a pointer to another server.
    remote: bool = False


def _address(host: str) -> str:
    """Return the URL as Ollama reads it: a bare host has port 11434, and `http://box` port 80."""
    try:
        url = urlsplit(host if "://" in host else f"http://{host}")
        port = url.port or (None if "://" in host else 11434)
        whole = httpx.URL(scheme=url.scheme, host=url.hostname or "127.0.0.1", port=port)
    except (ValueError, httpx.InvalidURL) as error:
        raise InputError(
            f"{quoted(host)} is no server address ({error}); write HOST:PORT"
        ) from None
    return f"{whole}{url.path.rstrip('/')}"


class Ollama(HttpServer):
    API = APIS["ollama"]
    NO_SERVER = (
        "no Ollama server answers at {address}; start one with `ollama serve`, "
        "or name yours with --host or OLLAMA_HOST"
    )
    CONTEXT_ADVICE = "raise it with --set agent.options.num_ctx=N"
    hosted = False
    gives_digest = False

    def __init__(self, host: str | None = None) -> None:
        address, login = split_login((host or os.environ.get(self.API.host, "")).strip())
        super().__init__(_address(address), login)
        self._show = f"{self.address}/api/show"
        self._version_read_at = -math.inf

    def sampler(self, *, pinned: bool, options: dict[str, Any]) -> dict[str, Any]:
        known = {*PINNED, *OTHER_OPTIONS.split()}
        if unknown := sorted(options.keys() - known):
            name = unknown[0]
            raise InputError(
                f"agent.options: Ollama has no option {quoted(name)} and would ignore it"
                + ("; remove it" if name in IGNORED_BY_OLLAMA else suggestion(name, known))
            )
        return {**(PINNED if pinned else {}), **options}

    def sent(self, request: Request) -> dict[str, Any]:
        return request.options

    def logprobs_obstacle(self, refused: Refused) -> str:
        return ""

    def obeys_seed(self) -> bool:
        return True

    def temperatures(self) -> tuple[float, float]:
        return 0, math.inf

    def version(self) -> str:
        with self._call(f"{self.address}/api/version") as answer:
            return text_of(answer["version"], "its version")

    def models(self) -> dict[str, ListedModel]:
        return self._listed("/api/tags")

    def chat_models(self) -> list[str]:
        return [name for name in self.models() if self._chats(name)]

    def _chats(self, model: str) -> bool:
        with suppress(ServerError), self._call(self._show, {"model": model}) as shown:
            return _can_chat(shown)
        return True  # asking it will tell what is wrong

    def loaded(self) -> dict[str, ListedModel]:
        return self._listed("/api/ps")

    def _listed(self, path: str) -> dict[str, ListedModel]:
        with self._call(self.address + path) as answer:
            return {
                text_of(each.get("model"), "a model's name"): ListedModel(
                    text_of(each.get("digest"), "a digest"),
                    int(each.get("size") or 0),
                    int(each.get("size_vram") or 0),
                    bool(each.get("remote_host") or each.get("remote_model")),
                )
                for each in answer["models"]
            }

    def _digest(self, model: str) -> str:
        """Return the digest, which covers the weights, the template and the parameters."""
        pulled = self.models()
        names = {name.lower(): name for name in pulled}
        name = names.get(model.lower()) or names.get(f"{model.lower()}:latest")
        if name is None:
            name, others = printable(model), printable(", ".join(sorted(names))[:300])
            raise InputError(
                f"{self} has no model {name}; run `ollama pull {name}`"
                + (f", or name one that it has with --model: {others}" if others else "")
            )
        remote = pulled[name].remote or is_cloud_name(name)
        self.gives_digest = bool(pulled[name].digest) and not remote
        # A proxy may give no digest, and its models must not share one cache.
        return pulled[name].digest or seeds.digest(self.address, name)

    def identify(self, model: str) -> Identity:
        version, digest = self.version(), self._digest(model)
        with self._call(self._show, {"model": model}) as shown:
            if not _can_chat(shown):
                raise InputError(
                    f"{printable(model)} cannot answer a prompt, as is usual for an embedding "
                    "model; name a chat model with --model"
                )
            template, system, listed = (
                text_of(shown.get(key), f"the model's {key}")
                for key in ("template", "system", "parameters")
            )
        # The server lists parameters in a random order.
        parameters = sorted(" ".join(each.split()) for each in listed.split("\n"))
        return Identity(digest, version, template, system, "\n".join(parameters))

    def identify_again(self, model: str, known: Identity) -> Identity:
        if (now := time.monotonic()) - self._version_read_at > VERSION_SECONDS:
            known, self._version_read_at = replace(known, server_version=self.version()), now
        return replace(known, digest=self._digest(model))

    def ask(self, request: Request, question: Question) -> Reply:
        request = replace(request, max_tokens=question.room or request.max_tokens)
        body = {
            "model": request.model,
            "messages": request.messages(question.prompt),
            "stream": False,
            "think": request.think,
            # Otherwise a prompt longer than the context is cut silently, and a reply that
            # fills the context pushes the start of the prompt out of it.
            "truncate": False,
            "shift": False,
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
        try:
            with self._call(f"{self.address}/api/chat", body, slow=True) as answer:
                return self._reply(request, answer, started)
        except RetryableError as error:
            # Later versions report too many equal tokens as an error, and withhold the text.
            if "token repeat limit" in str(error):
                return Reply("", seconds=round(time.monotonic() - started, 4))
            raise

    def _reply(self, request: Request, answer: dict[str, Any], started: float) -> Reply:
        message, reason = answer["message"], answer.get("done_reason")
        length, made = answer.get("prompt_eval_count"), answer.get("eval_count")
        reply = reply_of(message, answer.get("logprobs"), length, reason, started)
        if answer.get("done") is not True:
            said = reply.text or reply.thinking
            if said.strip() and _ends_in_repeats(said):
                return replace(reply, cut_off=True)
            # The equal tokens may be blanks. But a runner that crashed gives no role.
            if said.strip() or request.max_tokens <= REPEAT_LIMIT or not message.get("role"):
                raise RetryableError(f"{self} broke off its reply")
        if reason == "length" and length and made and made < request.max_tokens:
            # Such a reply would depend on `num_ctx`, which is no part of the cache's key.
            if length + made >= min(request.options.get("num_ctx", math.inf), SHORTEST_CONTEXT) - 1:
                raise ServerError(
                    f"{self} ran out of context during a reply; {self.CONTEXT_ADVICE}"
                )
        return reply


def _can_chat(shown: dict[str, Any]) -> bool:
    """Return whether `/api/show` describes a chat model. Old servers list no capabilities."""
    return "completion" in (shown.get("capabilities") or ["completion"])


def _ends_in_repeats(text: str) -> bool:
    """Return whether the text ends in so many equal tokens that Ollama would have stopped it."""
    if not text[-REPEAT_LIMIT:].strip():
        return True
    letters = "".join(text.split())
    return any(letters.endswith(letters[-n:] * REPEAT_LIMIT) for n in range(1, LONGEST_TOKEN))
