"""A measured policy with its provenance, from which a model is replayed without the model."""

import json
import math
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import ConfigDict, Field, ValidationError, model_validator

from llm_lattice_tui.agents.curve import AdoptionCurve, averaged, opinion
from llm_lattice_tui.agents.deciding import LEADS_ON, Decision, first_token_decision, label_weights
from llm_lattice_tui.agents.policy import PATTERNS, Policy
from llm_lattice_tui.agents.wording import CommonReply
from llm_lattice_tui.base import checksums, paths, seeds
from llm_lattice_tui.base.disk import MIB, parse_json, read_bytes
from llm_lattice_tui.base.formats import NEWEST_FORMAT, Versioned, complaint
from llm_lattice_tui.base.text import printable, suggestion
from llm_lattice_tui.errors import InputError
from llm_lattice_tui.llm.server import HIGHEST_LOGPROB, LOWEST_LOGPROB
from llm_lattice_tui.study.preset.grid import GroupSize, Temperature
from llm_lattice_tui.study.preset.prompt import PromptSettings

MAX_BYTES = 64 * MIB
# How far a server's prompt cache moves a log-probability between calls.
JITTER = 0.01

Count = Annotated[int, Field(ge=0, le=10**12)]
Logprob = Annotated[float, Field(ge=LOWEST_LOGPROB, le=HIGHEST_LOGPROB)]
StoredPlace = Annotated[
    list[tuple[str, Logprob, Annotated[int, Field(ge=LEADS_ON, le=1)]]], Field(min_length=1)
]


class Part(Versioned):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class Sample(Part):
    """Replies that were sampled at one temperature."""

    FIRST_KEYS = "temperature tallies"

    temperature: Temperature
    # By situation: replies with the first label, with the second, and with no answer.
    tallies: list[tuple[Count, Count, Count]]


class Measured(Part):
    """The policy at one of `preset.policy_sizes`."""

    FIRST_KEYS = "size others_up tokens samples"

    size: GroupSize | None = None
    others_up: list[Count] | None = None
    # By situation, and within one by arrangement.
    tokens: list[Annotated[list[tuple[str, Logprob]], Field(min_length=1)]] | None = None
    # In place of `tokens`, where the first token is not a whole label.
    decisions: list[Annotated[list[StoredPlace], Field(min_length=1)]] | None = None
    samples: list[Sample] = []

    @property
    def prompts(self) -> int:
        """The number of prompts whose log-probabilities are held."""
        return len(self.tokens or self.decisions or ())

    def decisions_for(self, labels: Sequence[str]) -> list[Decision]:
        """Return the log-probabilities of each prompt, with the meaning of each token."""
        return self.decisions or [first_token_decision(each, labels) for each in self.tokens or ()]

    @model_validator(mode="after")
    def _whole(self) -> Self:
        ups, count = self.others_up or [], len(self.others_up or range(PATTERNS))
        if self.size and (ups != sorted(set(ups)) or ups[:1] + ups[-1:] != [0, self.size - 1]):
            raise ValueError("others_up must rise from 0 to the size less one")
        if ups and not self.size:
            raise ValueError("it has others_up, but no size")
        if len({sample.temperature for sample in self.samples}) < len(self.samples):
            raise ValueError("it holds a temperature twice")
        tokens = self.prompts
        if tokens % count or (tokens > count and not self.size):
            raise ValueError(f"it has log-probabilities of {tokens} prompts")
        for sample in self.samples:
            if len(sample.tallies) != count or not all(map(sum, sample.tallies)):
                raise ValueError("a prompt has no replies")
        return self


class Check(Part):
    """Live replies set against the log-probabilities, at one temperature."""

    FIRST_KEYS = "temperature replies usable late p_value"

    temperature: float
    replies: int
    usable: int
    # Usable replies whose label came after an unusual lead-in, which log-probabilities cannot see.
    late: int
    p_value: float


class Recording(Part):
    """A model's measured policy, with the prompt, the settings and the weights behind it."""

    FIRST_KEYS = "format model mode reason agent prompt provenance checks points measured"

    format: int = 1
    model: str
    mode: Literal["logprobs", "sampled"]
    reason: str = ""
    # The settings under [agent] that shaped the replies.
    agent: dict[str, Any]
    prompt: PromptSettings
    provenance: dict[str, Any]
    checks: list[Check] = []
    # A group's `points`.
    points: Annotated[int, Field(ge=3)] | None = None
    measured: Annotated[list[Measured], Field(min_length=1)]
    # The commonest replies of the first measurement.
    replies: list[CommonReply] = []

    def needed_format(self) -> int:
        # A reader that does not know `replies` ignores them, and loses no result.
        return max(part.needed_format() for part in (self.prompt, *self.measured))

    @model_validator(mode="after")
    def _holds_its_mode(self) -> Self:
        if not all(p.prompts if self.mode == "logprobs" else p.samples for p in self.measured):
            raise ValueError(f"it holds no measurements of mode {self.mode}")
        if len({part.size for part in self.measured}) < len(self.measured):
            raise ValueError("it holds a size twice")
        if not isinstance(self.provenance.get("options", {}), dict):
            raise ValueError("provenance.options must be an object")
        return self

    @property
    def sizes(self) -> list[int]:
        """The sizes that have a policy of their own."""
        return sorted(part.size for part in self.measured if part.size)

    @property
    def arrangements(self) -> int:
        """The number of prompts whose log-probabilities are held for each situation."""
        part = self.measured[0]
        return part.prompts // len(part.others_up or range(PATTERNS))

    def _part(self, size: int | None) -> Measured | None:
        return next((part for part in self.measured if part.size == size), None)

    def temperatures(self, size: int | None) -> list[float] | None:
        """Return the temperatures that are held at this size, or None if any is covered."""
        part = self._part(size)
        if part and self.mode == "logprobs":
            return None
        return sorted(sample.temperature for sample in part.samples) if part else []

    def covers(self, temperature: float, size: int | None) -> bool:
        return (held := self.temperatures(size)) is None or temperature in held

    @property
    def fingerprint(self) -> str:
        """A hash that tells recordings apart by their content, wherever the file lies."""
        return seeds.digest(self.model_dump(include={"model", "prompt", "measured"}))

    def policy(self, temperature: float, size: int | None = None) -> Policy:
        """Return the policy for each prompt that was asked, without averaging arrangements."""
        name, part = f"the recording of {printable(self.model)}", self._part(size)
        if not part:
            held = f"groups of {', '.join(map(str, self.sizes))}" if self.sizes else "a lattice"
            raise InputError(f"{name} holds {held} only; use that, or measure anew with --model")
        if self.mode == "logprobs":
            return temper(part.decisions_for(self.prompt.labels), temperature)
        for sample in part.samples:
            if sample.temperature == temperature:
                return Policy.from_tallies(np.array(sample.tallies))
        held = ", ".join(f"{each:g}" for each in self.temperatures(size) or [])
        raise InputError(
            f"{name} was sampled at T = {held} only; use those, or measure T = {temperature:g} "
            "with --model"
        )

    def curve(self, temperature: float, size: int) -> AdoptionCurve:
        """Return a group's adoption curve, averaged over the arrangements of its list."""
        policy, part = self.policy(temperature, size), self._part(size)
        m = opinion(np.array(part and part.others_up), size)
        return averaged(m, policy) if self.mode == "logprobs" else AdoptionCurve(m, policy)

    def to_json(self) -> str:
        data = self.model_dump(exclude_none=True) | {"format": self.needed_format()}
        text = json.dumps(checksums.signed(data), indent=1)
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


def bundled_recordings() -> dict[str, Path]:
    return paths.bundled(paths.RECORDINGS, ".json")


class EditedRecording(InputError):
    """A recording does not fit its checksum, although it may be whole."""


def read_recording(name: str | Path, *, edited: bool = False) -> Recording:
    """Read a recording by its bundled name or its path.

    With `edited`, one that does not fit its checksum is accepted.
    """
    bundled = bundled_recordings()
    path = bundled.get(str(name), Path(name))
    if not os.path.lexists(path):
        raise InputError(
            f"no recording {path}: it is no file, and the bundled ones are {', '.join(bundled)}"
            + suggestion(path.name, bundled)
        )
    try:
        return parse_recording(read_bytes(path, MAX_BYTES), path, edited=edited)
    except ValueError as error:
        raise (EditedRecording if isinstance(error, checksums.Edited) else InputError)(
            f"{path}: damaged, or not a recording ({printable(str(error))}); restore it, or "
            "measure it again"
        ) from None


def parse_recording(text: bytes | str, path: Path, *, edited: bool = False) -> Recording:
    """Return the recording in a JSON text, or raise ValueError with the cause."""
    data = parse_json(text) if text.strip() else None
    if not isinstance(data, dict) or type(data.get("format")) not in (int, float):
        raise ValueError("it has no format number" if text.strip() else "it is empty")
    if data["format"] > NEWEST_FORMAT:
        raise InputError(
            f"{path}: recording format {data['format']} is newer than this version reads "
            f"({NEWEST_FORMAT}); upgrade llm-lattice"
        )
    if kind := data.get("kind"):
        raise InputError(printable(f"{path} was recorded for a {kind}, and serves only that"))
    try:
        return Recording.model_validate(data if edited else checksums.verified(data))
    except ValidationError as error:
        first = error.errors()[0]
        cause = complaint(first)
        raise ValueError(f"{'.'.join(map(str, first['loc']))[:100]} {cause}".strip()) from None
