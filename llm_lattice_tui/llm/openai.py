"""OpenAI-compatible servers: llama-server, vLLM, SGLang, LM Studio and hosted services."""

import math
import os
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any
from urllib.parse import quote, urlsplit

from llm_lattice_tui.base import seeds
from llm_lattice_tui.base.text import printable, quoted
from llm_lattice_tui.errors import BadRequest, Blocked, InputError, RetryableError, ServerError
from llm_lattice_tui.llm import llama_server
from llm_lattice_tui.llm.addresses import split_login
from llm_lattice_tui.llm.apis import APIS, without_context
from llm_lattice_tui.llm.fields import FieldRefusals
from llm_lattice_tui.llm.llama_server import FURTHER_PINNED
from llm_lattice_tui.llm.responses import error_text, reply_of
from llm_lattice_tui.llm.server import (
    OWN_TEMPERATURE,
    TOP_TOKENS,
    Identity,
    Question,
    Refused,
    Reply,
    Request,
)
from llm_lattice_tui.llm.transport import HttpServer, NotFound, header_from

PINNED = {"top_p": 1.0, "presence_penalty": 0.0, "frequency_penalty": 0.0}
# The rest of the pinned sampler, by the owner that a server gives its models. Others refuse it.
EXTRAS = {
    "llamacpp": {"top_k": TOP_TOKENS, "min_p": 0.0, "repeat_penalty": 1.0},
    "vllm": {"top_k": TOP_TOKENS, "min_p": 0.0, "repetition_penalty": 1.0},
    "sglang": {"top_k": TOP_TOKENS, "min_p": 0.0, "repetition_penalty": 1.0},
}
# SGLang takes a seed, but obeys it only if it was started for deterministic inference.
SEEDED = ("llamacpp", "vllm")
# Where each of them describes itself. The first path that it has counts.
ABOUT = {
    "llamacpp": ["/props"],
    "vllm": ["/version"],
    "sglang": ["/server_info", "/get_server_info"],
}
# Owners whose list of models is complete, and which may answer to a wrong name with another model.
# The last is LM Studio. A gateway may serve names that it does not list.
COMPLETE_LISTS = (*EXTRAS, "organization_owner")
# Llama 3's templates put a date in the prompt. This is their own default; servers pass today's.
TEMPLATE_DATE = "26 Jul 2024"
LOGPROB_FIELDS = {"logprobs": True, "top_logprobs": TOP_TOKENS}
# The highest temperature of a service, by its domain. Anthropic's would clamp silently.
HOTTEST = {"api.openai.com": 2.0, "api.anthropic.com": 1.0}
# vLLM raises anything colder, apart from 0, to this.
VLLM_COLDEST = 0.01
ACCOUNT_HEADERS = {"OPENAI_ORG_ID": "OpenAI-Organization", "OPENAI_PROJECT_ID": "OpenAI-Project"}
# The error's code at Azure and at the gateways that pass it on, and the mark of OpenRouter's.
_FILTERED = re.compile(rb"\b(content_filter|content_policy_violation|flagged_input)\b")
_IF_BLOCKED = "reword the prompt, or relax the filter"
# How servers quote a key, with its middle left out.
_STARRED = re.compile(r"\S*\*{3}\S*")


class KeyRefused(ServerError):
    """The server answered 401 or 403."""


def _base_url(address: str) -> str:
    try:
        url = urlsplit(address if "://" in address else f"http://{address}")
        if url.port == 0 or not url.hostname:
            raise ValueError("it needs a host")
    except ValueError as error:
        raise InputError(f"that is no server address ({error}); write HOST:PORT or a URL") from None
    return url._replace(path=url.path.rstrip("/") or "/v1").geturl()


class OpenAI(HttpServer):
    API = APIS["openai"]
    NO_SERVER = "no server answers at {address}; name yours with --host or OPENAI_BASE_URL"
    CONTEXT_ADVICE = "start the server with a larger context"
    gives_digest = False

    def __init__(self, host: str | None = None) -> None:
        named = host or os.environ.get(self.API.host) or "https://api.openai.com/v1"
        address, login = split_login(named.strip())
        super().__init__(_base_url(address), login)
        self._hosted = self.address.startswith("https:")
        for variable, header in ACCOUNT_HEADERS.items():
            if value := header_from(variable):
                self._headers[header] = value
        self._domain = urlsplit(self.address).hostname or ""
        self._owner = ""
        self._pinned = False
        self._options: dict[str, Any] = {}
        self._users_options: set[str] = set()
        # The pins of llama-server's further samplers, and those of them that undo one of its flags.
        self._further_pins: dict[str, Any] = {}
        self._undoing_pins: dict[str, Any] = {}
        # What the server last told of the model's weights, and the size of llama-server's context.
        self._told: list[Any] = []
        self._context = math.inf
        # Whether the server tells anything about the weights, and whether it lists the model.
        self._describes_weights = self._unlisted = False
        self._others = ""
        self._refusals = FieldRefusals()

    def sampler(self, *, pinned: bool, options: dict[str, Any]) -> dict[str, Any]:
        self._pinned, self._users_options = pinned, set(options)
        # These servers fix their context when they start, and refuse a prompt beyond it.
        self._options = {**(PINNED if pinned else {}), **without_context(options)}
        return self._options

    def sent(self, request: Request) -> dict[str, Any]:
        return self._extra_pins() | self._undoing_pins | request.options

    def _extra_pins(self) -> dict[str, Any]:
        return EXTRAS.get(self._owner, {}) if self._pinned else {}

    def logprobs_obstacle(self, refused: Refused) -> str:
        if self._owner not in EXTRAS:
            return "this server cannot be held to the tokens that it reports (it has no top_k)"
        if names := sorted(refused.keys() & {*PINNED, *EXTRAS[self._owner], *self._undoing_pins}):
            return f"the server refuses {names[0]}, so its sampler cannot be pinned"
        return "the server refuses to give log-probabilities" if "logprobs" in refused else ""

    def bills(self, model: str) -> bool:
        return self._hosted

    def obeys_seed(self) -> bool:
        return self._owner in SEEDED and "seed" not in self._refusals.refused

    def temperatures(self) -> tuple[float, float]:
        if "temperature" in self._refusals.refused:
            return OWN_TEMPERATURE, OWN_TEMPERATURE
        if self._owner == "vllm":
            return VLLM_COLDEST, 2.0
        return 0, HOTTEST.get(self._domain, math.inf)

    def models(self) -> dict[str, dict[str, Any]]:
        with self._call(f"{self.address}/models") as answer:
            return {str(each["id"]): dict(each) for each in answer["data"]}

    def chat_models(self) -> list[str]:
        return [name for name, each in self.models().items() if each.get("type") != "embedding"]

    def identify(self, model: str) -> Identity:
        try:
            listed = self.models()
        except (KeyRefused, NotFound) as error:
            # Some services list nothing, or want another header for it. The first call will tell.
            if isinstance(error, KeyRefused) and not self._key:
                raise
            listed, self.doubt = {}, error
        entry = self._entry(model, listed)
        self._owner = str(entry.get("owned_by"))
        # OpenRouter lists the fields that a model takes, and drops the others without a word.
        taken = entry.get("supported_parameters")
        if isinstance(taken, list) and taken and "temperature" not in taken:
            self._refusals.refused["temperature"] = None
        self._describes_weights = self._owner in EXTRAS or (
            not self._hosted and bool(entry.get("meta") or entry.get("root"))
        )
        entry, about = self._described(model, entry)
        self.slots = llama_server.slots_in(about)
        if self._pinned:
            settings = llama_server.settings_in(about)
            flags = llama_server.flags(settings, {})
            self._further_pins = {k: v for k, v in FURTHER_PINNED.items() if k in settings}
            self._undoing_pins = {k: v for k, v in FURTHER_PINNED.items() if k in flags}
        return self._identity(model, entry, about)

    def identify_again(self, model: str, known: Identity) -> Identity:
        if not self._describes_weights:
            return known
        entry = self._entry(model, self.models())
        if self._owner == "sglang":  # which must interrupt its scheduler to describe itself
            return self._identity(model, entry, {"version": known.server_version})
        return self._identity(model, *self._described(model, entry))

    def former_digests(self, model: str) -> list[str]:
        # Version 0.2 took the size of llama-server's context for a part of the weights.
        meta, *rest = self._told
        return [
            seeds.digest([model, [each, *rest]]) for each in llama_server.with_each_context(meta)
        ]

    def _entry(self, model: str, listed: dict[str, dict[str, Any]]) -> dict[str, Any]:
        """Return what the list says of a model, which is nothing if it may be served unlisted."""
        for name, entry in listed.items():
            if model == name or model in (entry.get("aliases") or ()):
                return entry
        self._unlisted, self._others = True, printable(", ".join(sorted(listed))[:300])
        if any(entry.get("owned_by") in COMPLETE_LISTS for entry in listed.values()):
            raise self._no_model(model)
        return {}

    def _no_model(self, model: str) -> InputError:
        advice = f"name one that it has with --model: {self._others}"
        return InputError(
            f"{self} has no model {printable(model)}; "
            + (advice if self._others else f"check --model, --host and {self.API.host}")
        )

    def _described(
        self, model: str, entry: dict[str, Any]
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        """Return the model's entry in the list, and what the server says about itself."""
        paths, about = ABOUT.get(self._owner, []), dict[str, Any]()
        # As a router, llama-server describes a model only while it is loaded. This loads it.
        if routed := self._is_routed(entry):
            paths = [f"/props?model={quote(model, safe='')}"]
        for url in (self.address.removesuffix("/v1") + path for path in paths):
            with suppress(NotFound), self._call(url, slow=routed) as answer:
                about = answer
                break
        if routed and not entry.get("meta"):
            entry = self._entry(model, self.models())
            if not entry.get("meta"):
                raise RetryableError(f"{self} did not keep {printable(model)} loaded; see its log")
        return entry, about

    def _is_routed(self, entry: dict[str, Any]) -> bool:
        return self._owner == "llamacpp" and "status" in entry

    def _identity(self, model: str, entry: dict[str, Any], about: dict[str, Any]) -> Identity:
        """Return the identity. These servers give no digest, so metadata stands in for one."""
        meta, root, routed = entry.get("meta"), entry.get("root"), self._is_routed(entry)
        # SGLang's path is the entry's root already.
        file = str(about.get("model_path") if self._owner == "llamacpp" else None).split("/")[-1]
        # A router's own file is "none". Stored digests have that, so the model's goes beside it.
        self._told = [meta, root, "none" if routed else file]
        weights = [llama_server.about_weights(meta), *self._told[1:]]
        # Two services may serve different weights under one name.
        digest = seeds.digest([model, weights if meta or root else self.address])
        version = str(about.get("build_info") or about.get("version") or "unknown")
        parameters = [f"file {file}"] if routed else []
        if self._owner == "llamacpp":
            self._context = (meta or {}).get("n_ctx") or math.inf
            sent = self._extra_pins() | self._further_pins | self._options
            flags = llama_server.flags(llama_server.settings_in(about), sent)
            parameters += [f"{name} {value}" for name, value in sorted(flags.items())]
        template = str(about.get("chat_template", ""))
        return Identity(digest, version, template, parameters="\n".join(parameters))

    def ask(self, request: Request, question: Question) -> Reply:
        body = {
            # Always sent, since the server may be started again with other flags.
            **self._further_pins,
            **self.sent(request),
            "model": request.model,
            "messages": request.messages(question.prompt),
            "temperature": question.temperature,
            "seed": question.seed,
            "max_tokens": question.room or request.max_tokens,
            **self._thinking_fields(request),
            **(LOGPROB_FIELDS if question.want_tokens else {}),
        }
        ours = {*self._further_pins, *self.sent(request), "seed", *LOGPROB_FIELDS}
        optional = ours - self._users_options
        if request.think is not True:
            optional.add("chat_template_kwargs")
        try:
            reply = self._refusals.send(body, optional, self._post)
        except (NotFound, BadRequest) as error:
            if self._unlisted and (isinstance(error, NotFound) or request.model in str(error)):
                raise InputError(f"{self._no_model(request.model)} ({error})") from None
            raise
        # Every word takes a token at least.
        if reply.prompt_tokens and reply.prompt_tokens < len(question.prompt.split()):
            raise ServerError(f"{self} cut the prompt; raise its context")
        if reply.refused and self.logprobs_obstacle(reply.refused):
            reply = replace(reply, tokens=None, places=None)
        text, thinking = map(self._without_key, (reply.text, reply.thinking))
        return replace(reply, text=text, thinking=thinking)

    def _thinking_fields(self, request: Request) -> dict[str, Any]:
        level = {"reasoning_effort": request.think} if isinstance(request.think, str) else {}
        if self._owner in EXTRAS:
            switches = {"enable_thinking": bool(request.think), "date_string": TEMPLATE_DATE}
            return level | {"chat_template_kwargs": switches | level}
        if request.think is True:
            raise InputError(
                'agent.think: this server has no such switch; give a level, such as "low"'
            )
        return level

    def _post(self, body: dict[str, Any]) -> Reply:
        started = time.monotonic()
        with self._call(f"{self.address}/chat/completions", body, slow=True) as answer:
            choice = answer["choices"][0]
            if (reason := choice.get("finish_reason")) in ("error", "abort"):
                raise RetryableError(f"{self} broke off its reply")
            if reason == "content_filter":
                raise Blocked(f"the content filter of {self} blocked a reply; {_IF_BLOCKED}")
            logprobs = (choice.get("logprobs") or {}).get("content")
            usage = answer.get("usage") or {}
            # Such a reply would depend on the context, which is no part of the cache's key.
            if reason == "length" and (usage.get("total_tokens") or 0) >= self._context - 1:
                if usage["completion_tokens"] < body.get("max_tokens", math.inf):
                    raise ServerError(
                        f"{self} ran out of context during a reply; {self.CONTEXT_ADVICE}"
                    )
            lengths = usage.get("prompt_tokens"), usage.get("completion_tokens")
            return reply_of(choice["message"], logprobs, lengths, reason, started)

    def _refusal(self, status: int, headers: Mapping[str, str], content: bytes) -> ServerError:
        if status in (400, 403) and _FILTERED.search(content):
            said = quoted(self._without_key(error_text(content)), 200)
            message = f"the content filter of {self} blocked a prompt ({said}); {_IF_BLOCKED}"
            return Blocked(message)
        if status == 401:
            # The server's words are left out, because they may quote a part of the key.
            return KeyRefused(f"{self} refused the key (401); check OPENAI_API_KEY")
        if status == 403:
            # The cause may as well be moderation, a region, or a model that is not allowed.
            said = _STARRED.sub("[key]", self._without_key(error_text(content))[:1000])
            advice = "" if self._key else "; OPENAI_API_KEY is not set"
            return KeyRefused(f"{self} forbids the call (403): {quoted(said, 300)}{advice}")
        return super()._refusal(status, headers, content)
