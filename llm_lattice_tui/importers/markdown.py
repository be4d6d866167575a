"""A table in Markdown, as a README or a leaderboard has it."""

import re

_RULE = re.compile(rb"[\s|:]*+-[-\s|:]*+")
# Bold or code around a cell's text, and a link, of which the text is kept.
_MARKUP = re.compile(rb"\*\*|`|\[([^\]\[|]*+)\]\([^()|]*+\)")


def plain_table(data: bytes, header: int) -> bytes:
    """Return the text without the rule, the markup and the prose, if its table is in Markdown.

    `header` is the number of the header's line. Every line keeps its number.
    """
    head = data.split(b"\n", header + 1)[header : header + 1]
    if not (head and _RULE.fullmatch(head[0])):
        return data
    return b"\n".join(
        _MARKUP.sub(rb"\1", line) if b"|" in line and not _RULE.fullmatch(line) else b""
        for line in data.split(b"\n")
    )
