"""What every kind of model server offers."""

from dataclasses import dataclass, field
from typing import Any, Protocol

TOP_TOKENS = 20
# The first Ollama that returns log-probabilities.
LOGPROBS_SINCE = "0.12.11"
# Rounding can lift a certain token above zero, and llama-server writes −∞ as the lowest float32.
LOWEST_LOGPROB, HIGHEST_LOGPROB = -1e39, 1e-3

Tokens = list[tuple[str, float]]


@dataclass(frozen=True)
class Question:
    prompt: str
    temperature: float
    seed: int
    want_tokens: bool = False


@dataclass(frozen=True)
class Reply:
    text: str
    # The likeliest first tokens and their raw log-probabilities, when asked for and given.
    tokens: Tokens | None = None
    prompt_tokens: int | None = None
    seconds: float = 0.0


@dataclass(frozen=True)
class Identity:
    """All that the server adds to a request. When any of it changes, so may the answers."""

    digest: str
    server_version: str
    template: str = ""
    system: str = ""
    parameters: str = ""


@dataclass(frozen=True)
class Request:
    """The part of a call that is the same throughout a study."""

    model: str
    system: str
    max_tokens: int
    think: bool
    # Sampler options, as they are sent.
    options: dict[str, Any] = field(default_factory=dict)


class Server(Protocol):
    address: str

    def sampler(self, *, pinned: bool, options: dict[str, Any]) -> dict[str, Any]:
        """The options to send. Raises InputError for one that this server would ignore."""

    def identify(self, model: str) -> Identity:
        """Comes before all that follows, which may depend on the kind of server that it finds."""

    def sent(self, request: Request) -> dict[str, Any]:
        """The sampler options that really go out."""

    def logprobs_obstacle(self) -> str: ...

    def temperatures(self) -> tuple[float, float]:
        """The coldest above zero and the hottest that it does as asked."""

    def ask(self, request: Request, question: Question) -> Reply: ...
