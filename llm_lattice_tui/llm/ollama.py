"""Ollama, through its native API and its package: `/v1` cannot set top_k or repeat_penalty."""

import math
import os
import re
import time
from collections.abc import Generator
from contextlib import closing, suppress
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, cast
from urllib.parse import urlsplit

import httpx

from llm_lattice_tui.base import seeds
from llm_lattice_tui.base.text import printable, quoted, suggestion
from llm_lattice_tui.errors import InputError, MissingModel, RetryableError, ServerError
from llm_lattice_tui.llm.addresses import ENVIRONMENT, split_login
from llm_lattice_tui.llm.apis import APIS, IGNORED_BY_OLLAMA, is_cloud_name
from llm_lattice_tui.llm.ollama_client import client_of
from llm_lattice_tui.llm.responses import reply_of, text_of
from llm_lattice_tui.llm.server import TOP_TOKENS, Identity, Question, Refused, Reply, Request
from llm_lattice_tui.llm.transport import HttpServer

if TYPE_CHECKING:
    from ollama import ChatResponse, Client, ListResponse, ProcessResponse, ProgressResponse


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
    "draft_num_predict main_gpu num_batch num_ctx num_gpu num_keep num_thread repeat_last_n stop "
    "typical_p use_mmap"
)
# Ollama ends a reply with `done: false` after this many equal tokens, each of so many characters.
REPEAT_LIMIT, LONGEST_TOKEN = 30, 100
# A server cannot be upgraded within so many seconds, so its version is not asked for more often.
VERSION_SECONDS = 0.5
# No context is shorter than this, unless `num_ctx` makes it so.
SHORTEST_CONTEXT = 512
CLOUD = "https://ollama.com"


class ListedModel(NamedTuple):
    # In bytes. Only a loaded model has any on the GPU.
    size: int
    on_gpu: int
    # The tokens of context with which it is loaded, where the server says.
    context: int | None = None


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
    gives_digest = False

    def __init__(self, host: str | None = None) -> None:
        with ENVIRONMENT:
            address, login = split_login((host or os.environ.get(self.API.host, "")).strip())
        super().__init__(_address(address), login)
        self._version_read_at = -math.inf
        # The listed models whose calls go on to another server.
        self._remote: set[str] = set()

    @cached_property
    def _api(self) -> "Client":
        """The package's client. Use it within `explained`."""
        return client_of(self)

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

    def bills(self, model: str) -> bool:
        return self.address == CLOUD or is_cloud_name(model) or as_listed(model) in self._remote

    def obeys_seed(self) -> bool:
        return True

    def temperatures(self) -> tuple[float, float]:
        return 0, math.inf

    def version(self) -> str:
        with self._call(f"{self.address}/api/version") as answer:
            return text_of(answer["version"], "its version")

    def models(self) -> dict[str, ListedModel]:
        with self.explained():
            return _by_name(self._api.list())

    def loaded(self) -> dict[str, ListedModel]:
        with self.explained():
            return _by_name(self._api.ps())

    def seconds_of_work(self, model: str, context: int | None) -> float:
        """Return the server's own time for a short reply, without any wait, or 0 if it gives none.

        Another `context` than that of a loaded model would make it load again.
        """
        options = {"temperature": 0, "num_predict": 24} | ({"num_ctx": context} if context else {})
        messages = [{"role": "user", "content": "Count from 1 to 50."}]
        with self.explained():
            answer = self._api.chat(model, messages, options=options)
        return ((answer.prompt_eval_duration or 0) + (answer.eval_duration or 0)) / 1e9

    def has(self, model: str) -> bool:
        return as_listed(model) in map(as_listed, self.models())

    def pull(self, model: str) -> Generator[tuple[int, int], None, None]:
        """Download a model, and yield how many bytes are done of how many. Closing stops it."""
        # Ollama takes a registry without TLS only if told so, as a name with http:// does.
        steps = self._api.pull(model, insecure=model.startswith("http://"), stream=True)
        done: dict[str, int] = {}
        sizes: dict[str, int] = {}
        from ollama import ResponseError  # not before `_api`, which imports the package with care

        try:
            with self.explained(), closing(cast("Generator[ProgressResponse]", steps)):
                for step in steps:
                    if step.status == "success":
                        return
                    if layer := step.digest:
                        done[layer], sizes[layer] = step.completed or 0, step.total or 0
                    yield sum(done.values()), sum(sizes.values())
        except ResponseError as error:
            said = self._without_key(str(error.error))
            raise ServerError(f"{self} says {quoted(said, 300)}") from None
        raise RetryableError(f"{self} broke off the download")

    def chat_models(self) -> list[str]:
        return [name for name in self._digests() if self._chats(name)]

    def _chats(self, model: str) -> bool:
        with suppress(ServerError), self.explained():
            return _can_chat(self._api.show(model).capabilities)
        return True  # asking it will tell what is wrong

    def _digests(self) -> dict[str, str]:
        """Return each model's digest, and note which models are remote.

        The package's `list` leaves out where a model runs.
        """
        with self._call(f"{self.address}/api/tags") as answer:
            listed = {text_of(each.get("model"), "a name"): each for each in answer["models"]}
            self._remote = {
                as_listed(name)
                for name, each in listed.items()
                if each.get("remote_host") or each.get("remote_model") or is_cloud_name(name)
            }
            return {name: text_of(each.get("digest"), "a digest") for name, each in listed.items()}

    def _digest(self, model: str) -> str:
        """Return the digest, which covers the weights, the template and the parameters."""
        digests = self._digests()
        names = {as_listed(name): name for name in digests}
        if (name := names.get(as_listed(model))) is None:
            name, others = printable(model), printable(", ".join(sorted(digests))[:300])
            raise MissingModel(
                f"{self} has no model {name}; download it with --pull or `ollama pull {name}`"
                + (f", or name one that it has with --model: {others}" if others else "")
            )
        # A cloud model's digest is that of a pointer to another server.
        self.gives_digest = bool(digests[name]) and as_listed(name) not in self._remote
        # A proxy may give no digest, and its models must not share one cache.
        return digests[name] or seeds.digest(self.address, name)

    def identify(self, model: str) -> Identity:
        version, digest = self.version(), self._digest(model)
        # The package's `show` leaves out the model's system prompt.
        with self._call(f"{self.address}/api/show", {"model": model}) as shown:
            if not _can_chat(shown.get("capabilities")):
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

    def former_digests(self, model: str) -> list[str]:
        return []

    def ask(self, request: Request, question: Question) -> Reply:
        request = replace(request, max_tokens=question.room or request.max_tokens)
        # As a dict, since the package's `Options` would drop those that it does not know.
        options = request.options | {
            "temperature": question.temperature,
            "seed": question.seed,
            "num_predict": request.max_tokens,
        }
        started = time.monotonic()
        try:
            with self.explained():
                answer = self._api.chat(
                    request.model,
                    request.messages(question.prompt),
                    think=request.think,
                    logprobs=True if question.want_tokens else None,
                    top_logprobs=TOP_TOKENS if question.want_tokens else None,
                    options=options,
                )
                return self._reply(request, answer, started)
        except RetryableError as error:
            # Later versions report too many equal tokens as an error, and withhold the text.
            if "token repeat limit" in str(error):
                return Reply("", seconds=round(time.monotonic() - started, 4))
            raise

    def _reply(self, request: Request, answer: "ChatResponse", started: float) -> Reply:
        message, reason = answer.message, answer.done_reason
        length, made = answer.prompt_eval_count, answer.eval_count
        # The package's objects are slow to read by key.
        plain = answer.model_dump(include={"message", "logprobs"})
        reply = reply_of(plain["message"], plain["logprobs"], (length, made), reason, started)
        if not answer.done:
            said = reply.text or reply.thinking
            if said.strip() and _ends_in_repeats(said):
                return replace(reply, cut_off=True)
            # The equal tokens may be blanks. But a runner that crashed gives no role.
            if said.strip() or request.max_tokens <= REPEAT_LIMIT or not message.role:
                raise RetryableError(f"{self} broke off its reply")
        if reason == "length" and length and made and made < request.max_tokens:
            # Such a reply would depend on `num_ctx`, which is no part of the cache's key.
            if length + made >= min(request.options.get("num_ctx", math.inf), SHORTEST_CONTEXT) - 1:
                raise ServerError(
                    f"{self} ran out of context during a reply; {self.CONTEXT_ADVICE}"
                )
        return reply


def as_listed(model: str) -> str:
    """Return the one spelling of a model's name: in lower case, with a tag, and with no scheme."""
    name = re.sub(r"^https?://", "", model.lower())
    return name if ":" in name.rpartition("/")[2] else f"{name}:latest"


def _by_name(answer: "ListResponse | ProcessResponse") -> dict[str, ListedModel]:
    return {
        text_of(each.model, "a model's name"): ListedModel(
            int(each.size or 0), int(each.get("size_vram") or 0), each.get("context_length")
        )
        for each in answer.models
    }


def _can_chat(capabilities: list[str] | None) -> bool:
    """Return whether these are a chat model's capabilities. Old servers list none."""
    return "completion" in (capabilities or ["completion"])


def _ends_in_repeats(text: str) -> bool:
    """Return whether the text ends in so many equal tokens that Ollama would have stopped it."""
    if not text[-REPEAT_LIMIT:].strip():
        return True
    letters = "".join(text.split())
    return any(letters.endswith(letters[-n:] * REPEAT_LIMIT) for n in range(1, LONGEST_TOKEN))
