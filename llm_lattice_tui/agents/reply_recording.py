"""The replies behind a committee or a network, from which it is replayed without a model."""

import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Literal

from pydantic import ValidationError

from llm_lattice_tui.agents.recording import MAX_BYTES, Logprob, Part
from llm_lattice_tui.base import checksums, paths, seeds
from llm_lattice_tui.base.disk import parse_json, read_bytes
from llm_lattice_tui.base.formats import NEWEST_FORMAT
from llm_lattice_tui.base.text import printable
from llm_lattice_tui.errors import InputError
from llm_lattice_tui.llm.server import Place, Question, Reply

# Gives the reply to a question. The number tells independent replies to one prompt apart.
Asker = Callable[[Question, int], Reply]
# A reply's text, whether it was cut off, and its tokens, each with the likeliest ones there.
StoredReply = tuple[str, bool, list[tuple[str, list[tuple[str, Logprob]]]]]


class NotRecorded(InputError):
    """A recording lacks a reply that a study needs."""


def reply_key(question: Question, number: int) -> str:
    """Return the key of a reply in a recording, and in a results folder's journal."""
    return seeds.digest(question.prompt, question.temperature, question.want_tokens, number)[:20]


class RecordedMember(Part):
    """One member's replies, by their keys."""

    model: str
    system: str
    mode: Literal["logprobs", "sampled", "live"]
    samples: int
    replies: dict[str, StoredReply]

    def reply(self, key: str) -> Reply | None:
        if key not in self.replies:
            return None
        text, cut_off, places = self.replies[key]
        return Reply(text, cut_off=cut_off, places=[Place(*place) for place in places])


class ReplyRecording(Part):
    """Every reply that a study used, with the prompts and the weights behind them."""

    format: int
    # The kind of study.
    kind: str
    # The sizes, shape and so on that it was made with, for a message about a missing reply.
    design: str
    prompt: dict[str, str | list[str]]
    provenance: dict[str, Any]
    members: dict[str, RecordedMember]

    @property
    def fingerprint(self) -> str:
        """A hash that tells recordings apart by their content, wherever the file lies."""
        return seeds.digest(self.model_dump(include={"prompt", "members"}))

    def to_json(self) -> str:
        text = json.dumps(checksums.signed(self.model_dump()), separators=(",", ":"))
        return text + "\n"


def stored(replies: Mapping[str, Reply]) -> dict[str, StoredReply]:
    """Return replies as a recording holds them."""
    return {
        key: (reply.text, bool(reply.cut_off), [*(reply.places or ())])
        for key, reply in sorted(replies.items())
    }


def read_reply_recording(name: str, kind: str) -> ReplyRecording:
    """Read a recording for this kind of study, by its bundled name or its path."""
    path = paths.bundled(paths.REPLY_RECORDINGS, ".json").get(name, Path(name))
    if name in paths.bundled(paths.RECORDINGS, ".json"):
        path = paths.RECORDINGS / f"{name}.json"
    try:
        data = parse_json(read_bytes(path, 16 * MAX_BYTES))
        if data["format"] > NEWEST_FORMAT:
            raise InputError(f"{path}: its format is newer than this version; upgrade llm-lattice")
        if data.get("kind") != kind:
            raise InputError(
                f"{printable(name)} was not recorded for a {kind}; name a model with --model"
            )
        return ReplyRecording.model_validate(checksums.verified(data))
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        cause = error.errors()[0]["msg"] if isinstance(error, ValidationError) else str(error)
        raise InputError(
            f"{path}: damaged, or no recording ({printable(cause)}); restore it, or "
            "run its study again"
        ) from None
