"""What a study's members answered, with its provenance, so that it is replayed without them."""

import json
import math
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from string import ascii_lowercase
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, model_validator

from llm_lattice_tui.agents.curve import AdoptionCurve, averaged, opinion
from llm_lattice_tui.agents.deciding import LEADS_ON, Decision, label_weights
from llm_lattice_tui.agents.logged import LOG, NO_PROMPT, LogOrigin
from llm_lattice_tui.agents.policy import K_VALUES, PATTERNS, Policy, log_odds
from llm_lattice_tui.agents.wording import CommonReply
from llm_lattice_tui.base import checksums, paths, seeds
from llm_lattice_tui.base.disk import NEWEST_FORMAT
from llm_lattice_tui.base.text import printable
from llm_lattice_tui.errors import InputError
from llm_lattice_tui.llm.server import HIGHEST_LOGPROB, LOWEST_LOGPROB, Place, Question, Reply
from llm_lattice_tui.preset.agent import Probability
from llm_lattice_tui.preset.grid import GroupSize, Temperature
from llm_lattice_tui.preset.member import ONLY_MEMBER
from llm_lattice_tui.preset.prompt import PromptSettings

# How far a server's prompt cache moves a log-probability between calls.
JITTER = 0.01
M_BY_K: list[float] = (K_VALUES / 4).tolist()
# A logit that jitters by more than this can change the whole course of a run.
SLIGHT_JITTER = 0.1

Count = Annotated[int, Field(ge=0, le=10**12)]
Logprob = Annotated[float, Field(ge=LOWEST_LOGPROB, le=HIGHEST_LOGPROB)]
StoredPlace = Annotated[
    list[tuple[str, Logprob, Annotated[int, Field(ge=LEADS_ON, le=1)]]], Field(min_length=1)
]
# A reply's text, whether it was cut off, and its tokens, each with the likeliest ones there.
StoredReply = tuple[str, bool, list[tuple[str, list[tuple[str, Logprob]]]]]


class NotRecorded(InputError):
    """A recording lacks a reply that a study needs."""


class Part(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class Sample(Part):
    """The replies that were sampled at one temperature, or a function's odds there."""

    temperature: Temperature
    # By situation: replies with the first label, with the second, and with no answer.
    tallies: list[tuple[Count, Count, Count]] = []
    # By situation, and within one by arrangement: the chance of each label.
    chances: list[tuple[Probability, Probability]] = []

    def policy(self) -> Policy:
        if self.tallies:
            return Policy.from_tallies(np.array(self.tallies))
        return Policy.from_logits(log_odds(*np.array(self.chances).T))


class Measured(Part):
    """The policy at one of `preset.policy_sizes`, as odds or as tallies."""

    size: GroupSize | None = None
    others_up: list[Count] | None = None
    # In place of those, a log's own values of the others' mean spin. On a lattice they are k / 4.
    m: list[Annotated[float, Field(ge=-1, le=1)]] | None = None
    # By situation, and within one by arrangement.
    decisions: list[Annotated[list[StoredPlace], Field(min_length=1)]] = []
    samples: list[Sample] = []

    @model_validator(mode="after")
    def _whole(self) -> Self:
        ups, count = self.others_up or [], len(self.m or self.others_up or range(PATTERNS))
        if self.m and (ups or self.decisions or len(self.m) < 2 or self.m != sorted(set(self.m))):
            raise ValueError("m must rise, and stands in place of others_up and decisions")
        if self.m and not self.size and self.m != M_BY_K:
            raise ValueError("a lattice's m must be the five values of k / 4")
        if self.size and not self.m:
            if ups != sorted(set(ups)) or ups[:1] + ups[-1:] != [0, self.size - 1]:
                raise ValueError("others_up must rise from 0 to the size less one")
        if ups and not self.size:
            raise ValueError("it has others_up, but no size")
        if len({sample.temperature for sample in self.samples}) < len(self.samples):
            raise ValueError("it holds a temperature twice")
        prompts = len(self.decisions)
        if prompts % count or (prompts > count and not self.size):
            raise ValueError(f"it has log-probabilities of {prompts} prompts")
        for sample in self.samples:
            rows = sample.tallies or sample.chances
            arrangements = len(sample.chances) // count if self.size else 1
            if len(rows) != count * max(1, arrangements) or not all(map(sum, rows)):
                raise ValueError("a prompt has no replies")
        return self


class MemoryTallies(Part):
    """The words that a game's agents said, by what they remembered."""

    # None where a log does not state it.
    temperature: Temperature | None = None
    # How often each label was said. A memory is written as in "ab bb": its meetings, oldest first,
    # each with the agent's own word and its partner's, where "a" stands for the first label.
    tallies: dict[str, list[Count]]


class Check(Part):
    """Live replies set against the log-probabilities, at one temperature."""

    temperature: float
    replies: int
    usable: int
    # Usable replies whose label came after an unusual lead-in, which log-probabilities cannot see.
    late: int
    p_value: float


class RecordedMember(Part):
    """One member's answers: a policy in `measured`, or whole replies in `replies`."""

    name: str
    # The model's name, or a function's.
    model: str
    is_function: bool = False
    mode: Literal["logprobs", "odds", "sampled", "live"]
    # Why `auto` chose the mode, and the checks that it made.
    reason: str = ""
    checks: list[Check] = []
    # The settings under [agent] that shaped a policy, and `agent.samples` behind replies.
    agent: dict[str, Any] = {}
    samples: int | None = None
    system: str
    measured: list[Measured] = []
    # Those of the first measurement.
    commonest_replies: list[CommonReply] = []
    # By `reply_key`.
    replies: dict[str, StoredReply] = {}
    # The tokens of each one's prompt and its own, where the server told them.
    lengths: dict[str, tuple[int | None, int | None]] = {}
    # A game's log, in place of replies.
    memories: MemoryTallies | None = None

    @model_validator(mode="after")
    def _holds_its_mode(self) -> Self:
        for part in self.measured:
            rows = [each.chances if self.mode == "odds" else each.tallies for each in part.samples]
            if not (part.decisions if self.mode == "logprobs" else rows and all(rows)):
                raise ValueError(f"it holds no measurements of mode {self.mode}")
        if len({part.size for part in self.measured}) < len(self.measured):
            raise ValueError("it holds a size twice")
        return self

    def reply(self, key: str) -> Reply | None:
        if key not in self.replies:
            return None
        text, cut_off, stored_places = self.replies[key]
        read, written = self.lengths.get(key, (None, None))
        places = [Place(*place) for place in stored_places]
        return Reply(text, None, read, cut_off=cut_off, places=places, reply_tokens=written)


class Recording(Part):
    """The members' answers, with the prompt and the weights behind them."""

    # A hash that tells recordings apart wherever their files lie. It is made once, from `content`.
    fingerprint: str = ""
    # The format in which the answers were first stored, which tells how they were asked for.
    made_in_format: int = NEWEST_FORMAT
    # The kind of study whose replies it holds, or "" for a policy.
    kind: str = ""
    # The sizes, shape and so on that it was made with, for a message about a missing reply.
    design: str = ""
    # A group's `points`.
    points: Annotated[int, Field(ge=3)] | None = None
    # A game's `memory`.
    memory: Annotated[int, Field(ge=1)] | None = None
    prompt: PromptSettings
    provenance: dict[str, Any]
    members: Annotated[list[RecordedMember], Field(min_length=1)]

    @model_validator(mode="after")
    def _whole(self) -> Self:
        if not (self.kind or self.first.measured):
            raise ValueError("it holds no measurements")
        if not isinstance(self.provenance.get("options", {}), dict):
            raise ValueError("provenance.options must be an object")
        LogOrigin.of(self.provenance)
        for member in self.members:
            if member.memories:
                self._require_memories(member.memories.tallies)
        self.__dict__["fingerprint"] = self.fingerprint or seeds.digest(self.content())
        return self

    def _require_memories(self, tallies: Mapping[str, list[int]]) -> None:
        words = len(self.prompt.labels)
        meeting = f"[{ascii_lowercase[:words]}]{{2}}"
        if not self.memory or "" not in tallies:
            raise ValueError("it lacks the memory's length, or the tally of an empty memory")
        for memory, tally in tallies.items():
            meetings = memory.split(" ") if memory else []
            if len(meetings) > self.memory or not all(re.fullmatch(meeting, m) for m in meetings):
                raise ValueError(f"{memory[:40]!r} is no memory of this game")
            if len(tally) != words or not sum(tally):
                raise ValueError(f"the memory {memory[:40]!r} has no tally of {words} words")

    @classmethod
    def of_log(
        cls, log: LogOrigin, model: str, labels: Sequence[str], measured: list[Measured]
    ) -> Self:
        """Return the policy that the log of a lattice or a group shows."""
        member = RecordedMember(
            name=ONLY_MEMBER,
            model=model,
            mode="sampled" if measured[0].samples[0].tallies else "odds",
            system="",
            measured=measured,
        )
        prompt = PromptSettings(template=NO_PROMPT, labels=[*labels])
        return cls(prompt=prompt, provenance={LOG: log.model_dump()}, members=[member])

    @property
    def log(self) -> LogOrigin | None:
        """The log that it was made from, unless it was measured here."""
        return LogOrigin.of(self.provenance)

    def content(self) -> dict[str, Any]:
        """Return all that decides the answers, as plain data."""
        left_out: dict[str, Any] = dict.fromkeys(
            ("reason", "checks", "commonest_replies", "lengths"), True
        )
        # What only a game or a log has must not change the fingerprint of any other recording.
        if not self.memory:
            left_out["memories"] = True
        if not self.log:
            left_out["measured"] = {"__all__": {"m"}}
        included = {"prompt", "members", "memory"} if self.memory else {"prompt", "members"}
        return self._as_data(include=included, exclude={"members": {"__all__": left_out}})

    def _as_data(self, **options: Any) -> dict[str, Any]:
        """Return what `model_dump` does, without copying the replies, which are plain already."""
        emptied = [member.model_copy(update={"replies": {}}) for member in self.members]
        data = self.model_copy(update={"members": emptied}).model_dump(**options)
        for plain, member in zip(data["members"], self.members, strict=True):
            plain["replies"] = member.replies
        return data

    @property
    def first(self) -> RecordedMember:
        """The first member. A lattice or a group has no other, and the methods below are its."""
        return self.members[0]

    def with_measured(self, measured: list[Measured]) -> "Recording":
        """Return the recording with these measurements, and a new fingerprint if they are new."""
        if measured == self.first.measured:
            return self
        member = self.first.model_copy(update={"measured": measured})
        return Recording.model_validate(dict(self) | {"members": [member], "fingerprint": ""})

    @property
    def sizes(self) -> list[int]:
        """The sizes that have a policy of their own."""
        return sorted(part.size for part in self.first.measured if part.size)

    @property
    def arrangements(self) -> int:
        """The number of prompts whose log-probabilities are held for each situation."""
        part = self.first.measured[0]
        return len(part.decisions) // len(part.others_up or range(PATTERNS))

    def _part(self, size: int | None) -> Measured | None:
        return next((part for part in self.first.measured if part.size == size), None)

    def temperatures(self, size: int | None) -> list[float] | None:
        """Return the temperatures that are held at this size, or None if any is covered."""
        part = self._part(size)
        if part and self.first.mode == "logprobs":
            return None
        return sorted(sample.temperature for sample in part.samples) if part else []

    def common_temperatures(self, sizes: Sequence[int | None]) -> list[float]:
        """Return the temperatures that were measured at all of these sizes, if there are any."""
        return sorted(set.intersection(*({*(self.temperatures(size) or ())} for size in sizes)))

    def covers(self, temperature: float, size: int | None) -> bool:
        return (held := self.temperatures(size)) is None or temperature in held

    def policy(self, temperature: float, size: int | None = None) -> Policy:
        """Return the policy for each prompt that was asked, without averaging arrangements."""
        name, part = f"the recording of {printable(self.first.model)}", self._part(size)
        name += f" from {self.log}" if self.log else ""
        option = "--function" if self.first.is_function else "--model"
        if not part:
            held = f"groups of {', '.join(map(str, self.sizes))}" if self.sizes else "a lattice"
            raise InputError(f"{name} holds {held} only; use that, or measure anew with {option}")
        if self.first.mode == "logprobs":
            return temper(part.decisions, temperature)
        for sample in part.samples:
            if sample.temperature == temperature:
                if part.m and not size:
                    return Policy.from_tallies_by_k(np.array(sample.tallies))
                return sample.policy()
        held = ", ".join(f"{each:g}" for each in self.temperatures(size) or [])
        raise InputError(
            f"{name} was measured at T = {held} only; use those, or measure T = {temperature:g} "
            f"with {option}"
        )

    def curve(self, temperature: float, size: int) -> AdoptionCurve:
        """Return a group's adoption curve, averaged over the arrangements of its list."""
        policy, part = self.policy(temperature, size), self._part(size)
        if part and part.m:
            return AdoptionCurve(np.array(part.m), policy)
        m = opinion(np.array(part and part.others_up), size)
        return AdoptionCurve(m, policy) if self.first.mode == "sampled" else averaged(m, policy)

    def to_json(self) -> str:
        data = checksums.signed({"format": NEWEST_FORMAT} | self._as_data(exclude_none=True))
        if self.kind:  # replies are too many to read
            return json.dumps(data, separators=(",", ":")) + "\n"
        text = json.dumps(data, indent=1)
        # One token or tally a line, to keep the file short enough to read.
        leaf = r'\[\n +((?:"(?:[^"\\]|\\.)*"|[-\d.e]+)(?:,\n +[-\d.e]+)+)\n +\]'
        return re.sub(leaf, lambda found: "[" + re.sub(r",\n +", ", ", found[1]) + "]", text) + "\n"


def temper(decisions: Sequence[Decision], temperature: float) -> Policy:
    """Return the policy of the pinned sampler at a temperature, with a row for each decision."""
    weights = np.array([label_weights(each, 2, temperature) for each in decisions])
    up, down, neither = weights.T
    with np.errstate(invalid="ignore"):  # neither label can come
        logit = up - down
    p_invalid = np.exp(neither - np.logaddexp.reduce(weights, axis=1))
    return Policy(logit, p_invalid, jitter=logit_jitter(temperature))


def logit_jitter(temperature: float) -> float:
    """Return how much a logit varies between calls at this temperature."""
    return math.sqrt(2) * JITTER / temperature if temperature else 0.0


def is_slight(jitter: float) -> bool:
    """Return whether brief repeats of a run can show what this jitter of its logits does."""
    return 0 < jitter <= SLIGHT_JITTER


def bundled_recordings() -> dict[str, Path]:
    return paths.bundled(paths.RECORDINGS, ".json")


def reply_key(question: Question, number: int) -> str:
    """Return the key of a reply in a recording, and in a results folder's journal."""
    return seeds.digest(question.prompt, question.temperature, question.want_tokens, number)[:20]


def stored(replies: Mapping[str, Reply]) -> dict[str, StoredReply]:
    """Return replies as a recording holds them."""
    return {
        key: (reply.text, bool(reply.cut_off), [*(reply.places or ())])
        for key, reply in sorted(replies.items())
    }
