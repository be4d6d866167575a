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


def is_suspect(reply: Reply, prompt: str = "") -> bool:
    """Return whether a reply is blank, or reads like an error in words that the prompt lacks."""
    if not (text := reply.text.strip()):
        # Thinking can use up all the tokens, and some servers hide it.
        return not (reply.thinking or reply.cut_off)
    found = _ERROR_WORDS.finditer(text[:_START])
    return any(each[0].lower() not in prompt.lower() for each in found)
