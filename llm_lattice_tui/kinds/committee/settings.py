"""[committee]: agents who answer real questions, first alone and then seeing each other."""

import string
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from llm_lattice_tui.kinds.committee.wording import default_prompts
from llm_lattice_tui.preset.sections import KindSettings, Name, as_list, ascending

if TYPE_CHECKING:
    from llm_lattice_tui.preset import Preset


MAX_COMMITTEE, MAX_ROUNDS = 100, 20
# Enough for a few sentences of reasons.
REASONS_TOKENS = 200
# The name under which liars stand beside the members.
STUBBORN = "stubborn"

Answers = Literal["auto", "letter", "text", "from-0", "from-1", "number", "free"]
Size = Annotated[int, Field(ge=1, le=MAX_COMMITTEE)]


def _as_committees_say(shape: object) -> object:
    """Return "all" for "complete", which is a network's word for the same shape."""
    return "all" if shape == "complete" else shape


class CommitteeSettings(KindSettings):
    """The questions, and how the committees that answer them are made up."""

    KIND = "committee"
    UNUSED = (
        "prompt.labels",
        "prompt.order",
        "run.sweeps",
        "run.burn_in",
        "run.flip",
        "run.start",
        "run.log_updates",
    )
    ON_INVALID = ("abstain", "keep", "retry")
    GRID = ("sizes", "limit")
    FILES = {"questions": "questions"}
    # A template can name a column, which then is part of the questions.
    SHAPING = (
        "committee.columns",
        "committee.answers",
        "committee.choices",
        "prompt.alone",
        "prompt.template",
        "prompt.reflect",
    )
    GATED = True
    DEFAULTS = {
        "prompt": default_prompts("answers", "choice"),
        "run": {"temperatures": [0.7], "replicas": 4},
    }

    questions: Name
    # The file's name for each of our columns.
    columns: dict[str, str] = {}
    # How the file writes an answer, where that cannot be told.
    answers: Answers = "auto"
    # The classes of a file that neither lists them nor has answers, or a tie beside its pairs.
    choices: list[Name] = []
    limit: int | None = Field(None, ge=1)
    sizes: Annotated[
        list[Size], Field(min_length=1), BeforeValidator(as_list), AfterValidator(ascending)
    ] = [5]
    rounds: int = Field(2, ge=0, le=MAX_ROUNDS)
    shape: Annotated[Literal["all", "ring", "star"], BeforeValidator(_as_committees_say)] = "all"
    exchange: Literal["answers", "reasons"] = "answers"
    # The share of agents who always give the likeliest wrong answer.
    stubborn: float = Field(0.0, ge=0, lt=1)
    # The least share of the votes at which a decision is trusted. Without it, all must agree.
    accept: float | None = Field(None, ge=0, le=1)

    def answers_to_expect(self, preset: "Preset") -> Sequence[str]:
        # A committee's own calls bring a reader for their question's choices.
        return string.ascii_uppercase

    @classmethod
    def is_sized_by_members(cls, data: dict[str, Any]) -> bool:
        return not data.get("stubborn")

    def liars(self, size: int) -> int:
        """Return how many agents of a committee of this size are stubborn."""
        return round(self.stubborn * size)

    def fault_of_liars(self, size: int) -> str:
        """Return why a committee of this size cannot have the share of liars, or ""."""
        if not self.stubborn or 0 < self.liars(size) < size:
            return ""
        return (
            f"committee.stubborn = {self.stubborn:g} is {self.liars(size)} of {size} agents; "
            "take a share that seats at least one liar, and one honest agent"
        )

    def seats(self, size: int) -> int:
        return size - self.liars(size)

    def defaults(self) -> dict[str, dict[str, Any]]:
        if self.exchange == "answers":
            return self.DEFAULTS
        prompt = default_prompts("reasons", "choice")
        return self.DEFAULTS | {"prompt": prompt, "agent": {"max_tokens": REASONS_TOKENS}}

    def covering(self, other: KindSettings) -> dict[str, Any]:
        assert isinstance(other, CommitteeSettings)
        limit = max(self.limit, other.limit) if self.limit and other.limit else None
        return super().covering(other) | {"limit": limit}

    def peers(self, size: int, agent: int) -> list[int]:
        """Return the agents whose answers this agent sees. The hub of a star is agent 0."""
        if self.shape == "ring":
            return sorted({(agent - 1) % size, (agent + 1) % size})
        if self.shape == "star" and agent:
            return [0]
        return [other for other in range(size) if other != agent]

    def check(self, preset: "Preset") -> None:
        members, prompt = preset.members(), preset.prompt
        if self.rounds and self.sizes[0] == 1:
            raise ValueError(
                "committee.sizes has 1, but one agent has nobody to discuss with; take 2 or more, "
                "or set committee.rounds = 0"
            )
        for size in self.sizes:
            if fault := self.fault_of_liars(size):
                raise ValueError(fault)
        if self.stubborn and STUBBORN in (member.name for member in members):
            raise ValueError(f"no member may be named {STUBBORN}; see committee.stubborn")
        for key in ("alone", "template", "reflect"):
            if "{question}" not in getattr(prompt, key):
                raise ValueError(f"prompt.{key} lacks {{question}}; put it first")
        if self.exchange == "reasons":
            if prompt.shuffle_labels:
                raise ValueError(
                    'prompt.shuffle_labels does not go with exchange = "reasons": a peer\'s reply '
                    "would use other letters"
                )
            if any(member.agent.mode == "logprobs" for member in members):
                raise ValueError('exchange = "reasons" needs live calls, not mode = "logprobs"')


SETTINGS = CommitteeSettings
