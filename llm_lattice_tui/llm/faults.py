"""Telling which replies may come from a failing server instead of from its model."""

import re

from llm_lattice_tui.llm.server import Reply

_ERROR_WORDS = re.compile(
    r"\w*(error|exception)\b|\b(traceback|unavailable|overloaded|rate.?limit|too many requests"
    r"|try again|retry|timed? ?out|out of memory|quota|at capacity|failed|is busy|is loading"
    r"|bad gateway|upstream)|<html|^(\S)\3{11,}$",
    re.IGNORECASE,
)
# An error's message is recognised by this many characters at its start.
_START = 300


def symptom(reply: Reply, prompt: str = "") -> str:
    """Return "blank", or the first word of an error that the prompt lacks, or else ""."""
    if not (text := reply.text.strip()):
        # Thinking can use up all the tokens, and some servers hide it.
        return "" if reply.thinking or reply.cut_off else "blank"
    words = (each[0].lower() for each in _ERROR_WORDS.finditer(text[:_START]))
    return next((word for word in words if word not in prompt.lower()), "")


def is_suspect(reply: Reply, prompt: str = "") -> bool:
    return bool(symptom(reply, prompt))
