"""What is sent to a model server, what comes back, and what every kind of server offers."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, Protocol

TOP_TOKENS = 20
# Log-probabilities are kept for this many tokens at the start of a reply.
MAX_PLACES = 32
# The first Ollama that returns log-probabilities.
LOGPROBS_SINCE = "0.12.11"
# The default of OpenAI's and Anthropic's APIs, which a model that takes no temperature keeps to.
OWN_TEMPERATURE = 1.0
# Rounding can lift a certain token above zero, and llama-server writes −∞ as the lowest float32.
LOWEST_LOGPROB, HIGHEST_LOGPROB = -1e39, 1e-3

Tokens = list[tuple[str, float]]
Think = bool | Literal["low", "medium", "high", "max"]
# For each field that a server refused, the name under which it was sent instead, or None.
Refused = dict[str, str | None]


class Place(NamedTuple):
    """One token of a reply, and the likeliest tokens there with their raw log-probabilities."""

    token: str
    top: Tokens


@dataclass(frozen=True)
class Question:
    """The part of a call that changes from one call to the next."""

    prompt: str
    temperature: float
    seed: int
    want_tokens: bool = False
    # The tokens that this reply may take, in place of the request's `max_tokens`.
    room: int | None = None
    # Tells whether a reply answers it, where the model's own rule for that does not serve.
    is_answer: Callable[["Reply"], bool] | None = field(default=None, compare=False, repr=False)


@dataclass(frozen=True)
class Request:
    """The part of a call that is the same throughout a study."""

    model: str
    system: str
    max_tokens: int
    think: Think
    # Sampler options, as they are sent.
    options: dict[str, Any] = field(default_factory=dict)

    def messages(self, prompt: str) -> list[dict[str, str]]:
        system = [{"role": "system", "content": self.system}] if self.system else []
        return [*system, {"role": "user", "content": prompt}]


@dataclass(frozen=True)
class Reply:
    """A model's answer. Journals store the fields in this order, so add new ones at the end."""

    text: str
    # The likeliest first tokens and their raw log-probabilities, when asked for and given.
    tokens: Tokens | None = None
    prompt_tokens: int | None = None
    seconds: float = 0.0
    # Whether the server stopped the reply before the model had ended it. None if unknown.
    cut_off: bool | None = None
    # Thoughts that came in a field of their own. Those between tags stay in `text`.
    thinking: str = ""
    # The first tokens of the reply, when log-probabilities were asked for and given.
    places: list[Place] | None = None
    refused: Refused | None = None
    # In the journal of a live run, what the run took it for: +1, −1, or 0 for no answer.
    reading: int | None = None
    # The tokens that the model wrote, with its thoughts.
    reply_tokens: int | None = None


@dataclass(frozen=True)
class Identity:
    """All that the server adds to a request. When any of it changes, so may the answers."""

    digest: str
    server_version: str
    template: str = ""
    system: str = ""
    parameters: str = ""


class Server(Protocol):
    address: str
    # The error that kept `identify` from learning about the model, if it went on without.
    doubt: Exception | None
    # Whether the identity's digest is one of the weights, and not of a name or of metadata.
    gives_digest: bool
    # How many calls it answers at once, if it told `identify` that.
    slots: int | None

    def sampler(self, *, pinned: bool, options: dict[str, Any]) -> dict[str, Any]:
        """Return the options to send. Raise InputError for one that this server would ignore."""

    def bills(self, model: str) -> bool:
        """Return whether calls are likely to cost money, as far as is known with no request."""

    def chat_models(self) -> list[str]:
        """Return the names of the server's models, apart from those that only make embeddings."""

    def identify(self, model: str) -> Identity:
        """Return the model's identity. Call this first: the methods below use what it learns."""

    def identify_again(self, model: str, known: Identity) -> Identity:
        """Return the identity as it is now. This follows every reply, so it must be quick."""

    def former_digests(self, model: str) -> list[str]:
        """Return the digests that earlier versions may have given the identified weights."""

    def obeys_seed(self) -> bool:
        """Return whether the same question with the same seed gets the same reply."""

    def sent(self, request: Request) -> dict[str, Any]:
        """Return the sampler options that go out unless the server refuses them."""

    def logprobs_obstacle(self, refused: Refused) -> str:
        """Return why log-probabilities cannot stand for this server's replies, or ""."""

    def temperatures(self) -> tuple[float, float]:
        """Return the lowest temperature above zero and the highest that it samples as asked."""

    def ask(self, request: Request, question: Question) -> Reply: ...
