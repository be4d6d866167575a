"""Taking two conversations apart, into the beginning that they share and the response of each."""

import re
from contextlib import suppress
from typing import Any, NamedTuple

from llm_lattice_tui.kinds.committee.files.choices import as_text, parsed_cell

USER, ASSISTANT = "User", "Assistant"
_ROLES = {"human": USER, "gpt": ASSISTANT, "bot": ASSISTANT, "model": ASSISTANT}
# How a turn starts in the transcripts of Anthropic's HH-RLHF.
_TURN = re.compile(r"(?:\A|\n\n)(Human|Assistant):")


class Message(NamedTuple):
    role: str
    text: str


def as_list(cell: Any) -> list[Any] | None:
    """Return the list that a cell is or spells out, if it does."""
    if isinstance(cell, str) and re.match(r"""\s*\[\s*(["'{]|null|None)""", cell):
        with suppress(ValueError):
            # NumPy puts line ends between tables, where Python has commas.
            cell = parsed_cell(re.sub(r"\}\r?\n\s*\{", "}, {", cell))
    return cell if isinstance(cell, list) else None


def has_messages(cell: Any) -> bool:
    """Return whether a cell lists messages, each with its role."""
    return _is_message((as_list(cell) or [None])[0])


def _is_message(entry: Any) -> bool:
    return isinstance(entry, dict) and (
        {"role", "content"} <= entry.keys() or {"from", "value"} <= entry.keys()
    )


def listed_messages(cell: Any) -> list[Message]:
    """Return the messages that a cell lists, or raise ValueError."""
    entries = as_list(cell)
    if entries is None or not all(map(_is_message, entries)):
        raise ValueError("a conversation is no list of messages with a role and a content")
    return [
        _message(entry.get("role") or entry.get("from"), entry.get("content", entry.get("value")))
        for entry in entries
    ]


def _message(role: Any, content: Any) -> Message:
    parts = content if isinstance(content, list) else [content]
    if any(isinstance(part, dict) and part.get("type", "text") != "text" for part in parts):
        raise ValueError("a message holds something other than text; remove such rows")
    texts = (as_text(part.get("text") if isinstance(part, dict) else part) for part in parts)
    name = as_text(role).lower()
    return Message(_ROLES.get(name, name.capitalize()), "\n\n".join(texts))


def turn_by_turn(prompts: list[Any], responses: list[Any]) -> list[Message]:
    """Return the conversation of two lists, as LM Arena saves them, or raise ValueError."""
    if len(prompts) != len(responses):
        raise ValueError(f"{len(prompts)} prompts have {len(responses)} responses")
    turns = zip(prompts, responses, strict=True)
    return [m for asked, told in turns for m in (_message(USER, asked), _message(ASSISTANT, told))]


def response_or_transcript(cell: Any) -> list[Message]:
    """Return the turns of a text that starts with "Human:", or else the text as one response."""
    if isinstance(cell, list | dict | bytes):
        raise ValueError("a response is neither a text nor a list of messages")
    if not (text := as_text(cell)).startswith("Human:"):
        return [Message(ASSISTANT, text)]
    _, *parts = _TURN.split(text)
    return [*map(_message, parts[::2], parts[1::2])]


def parted(prompt: list[Message], first: list[Message], second: list[Message]) -> list[str]:
    """Return the shared beginning of two conversations, and how each goes on from there."""
    # Some files repeat the prompt within both conversations, and others do not.
    if prompt and not all(prompt[-1] in each for each in (first, second)):
        first, second = prompt + first, prompt + second
    shared = 0
    while shared < min(len(first), len(second)) and first[shared] == second[shared]:
        if first[shared].role == ASSISTANT and shared + 1 in (len(first), len(second)):
            break
        shared += 1
    responses = [_written(each[shared:], ASSISTANT) for each in (first, second)]
    return [_written(first[:shared], USER), *responses]


def _written(messages: list[Message], usual_role: str) -> str:
    """Return messages as a transcript. One message of the usual role needs no heading."""
    if [message.role for message in messages] == [usual_role]:
        return messages[0].text
    return "\n\n".join(f"{role}: {text}".strip() for role, text in messages)
