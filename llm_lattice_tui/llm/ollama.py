"""Ollama, through its native API: `/v1` cannot set top_k or repeat_penalty."""

import math
import os
import time
from dataclasses import replace
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import httpx

from llm_lattice_tui import seeds
from llm_lattice_tui.apis import APIS
from llm_lattice_tui.errors import InputError, RetryableError
from llm_lattice_tui.llm.responses import reply_of, text_of
from llm_lattice_tui.llm.server import TOP_TOKENS, Identity, Question, Reply, Request
from llm_lattice_tui.llm.transport import HttpServer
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
OTHER_OPTIONS = (
    "embedding_only f16_kv logits_all low_vram main_gpu mirostat mirostat_eta mirostat_tau "
    "num_batch num_ctx num_gpu num_keep num_thread numa penalize_newline repeat_last_n stop tfs_z "
    "typical_p use_mlock use_mmap vocab_only"
)
# Ollama ends a reply with `done: false` after this many equal tokens, each of so many characters.
REPEAT_LIMIT, LONGEST_TOKEN = 30, 100


class ListedModel(NamedTuple):
    digest: str
    # In bytes. Only a loaded model has any on the GPU.
    size: int
    on_gpu: int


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

    def __init__(self, host: str | None = None) -> None:
        super().__init__(_address(host or os.environ.get(self.API.host, "")))

    def sampler(self, *, pinned: bool, options: dict[str, Any]) -> dict[str, Any]:
        known = {*PINNED, *OTHER_OPTIONS.split()}
        if unknown := sorted(options.keys() - known):
            raise InputError(
                f"agent.options: Ollama has no option {quoted(unknown[0])} and would ignore it"
                + suggestion(unknown[0], known)
            )
        return {**(PINNED if pinned else {}), **options}

    def sent(self, request: Request) -> dict[str, Any]:
        return request.options

    def logprobs_obstacle(self) -> str:
        return ""

    def temperatures(self) -> tuple[float, float]:
        return 0, math.inf

    def version(self) -> str:
        with self._call(f"{self.address}/api/version") as answer:
            return text_of(answer["version"], "its version")

    def models(self) -> dict[str, ListedModel]:
        return self._listed("/api/tags")

    def loaded(self) -> dict[str, ListedModel]:
        return self._listed("/api/ps")

    def _listed(self, path: str) -> dict[str, ListedModel]:
        with self._call(self.address + path) as answer:
            return {
                text_of(each.get("model"), "a model's name"): ListedModel(
                    text_of(each.get("digest"), "a digest"),
                    int(each.get("size") or 0),
                    int(each.get("size_vram") or 0),
                )
                for each in answer["models"]
            }

    def identify(self, model: str) -> Identity:
        version, pulled = self.version(), self.models()
        names = {name.lower(): name for name in pulled}
        name = names.get(model.lower()) or names.get(f"{model.lower()}:latest")
        if name is None:
            name, others = printable(model), printable(", ".join(sorted(names))[:300])
            raise InputError(
                f"{self} has no model {name}; run `ollama pull {name}`"
                + (f", or name one that it has with --model: {others}" if others else "")
            )
        with self._call(f"{self.address}/api/show", {"model": model}) as shown:
            template, system, listed = (
                text_of(shown.get(key), f"the model's {key}")
                for key in ("template", "system", "parameters")
            )
        # The server lists parameters in a random order.
        parameters = sorted(" ".join(each.split()) for each in listed.split("\n"))
        # A proxy may give no digest, and its models must not share one cache.
        digest = pulled[name].digest or seeds.digest(self.address, name)
        return Identity(digest, version, template, system, "\n".join(parameters))

    def ask(self, request: Request, question: Question) -> Reply:
        body = {
            "model": request.model,
            "messages": request.messages(question.prompt),
            "stream": False,
            "think": request.think,
            # Otherwise a prompt longer than the context is cut silently.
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
        with self._call(f"{self.address}/api/chat", body, slow=True) as answer:
            message, reason = answer["message"], answer.get("done_reason")
            length = answer.get("prompt_eval_count")
            reply = reply_of(message, answer.get("logprobs"), length, reason, started)
            if answer.get("done") is True:
                return reply
            # A runner that crashed gives a message without a role.
            if message.get("role") and _ends_in_repeats(reply.text or reply.thinking):
                return replace(reply, cut_off=True)
            raise RetryableError(f"{self} broke off its reply")


def _ends_in_repeats(text: str) -> bool:
    """Return whether the text ends in so many equal tokens that Ollama would have stopped it."""
    if not text[-REPEAT_LIMIT:].strip():
        return True
    letters = "".join(text.split())
    return any(letters.endswith(letters[-n:] * REPEAT_LIMIT) for n in range(1, LONGEST_TOKEN))
