"""The many ways to write which of two responses is better."""

import re
from collections.abc import Collection

from llm_lattice_tui.agents.reader import without_thoughts
from llm_lattice_tui.kinds.committee.free import is_marked
from llm_lattice_tui.kinds.committee.questions import TIE

A, B = "a", "b"
_NAME = r"(?:model|response|output|assistant|answer)[ _]?"
_SIDES = {
    A: re.compile(rf"a|{_NAME}\(?[a1]\)?|a ?>>? ?b|b ?<<? ?a"),
    B: re.compile(rf"b|{_NAME}\(?[b2]\)?|b ?>>? ?a|a ?<<? ?b"),
    TIE: re.compile(r"tie|tie ?\(both ?bad\)|both[ _]?bad|draw|a ?= ?b|b ?= ?a"),
}
# How the prompts of MT-Bench and Arena-Hard have a judge mark its verdict.
_VERDICT = re.compile(r"\[\[([^\[\]\n]{1,20})\]\]")
_NAMED = re.compile(r"\b(?i:model|response|output|assistant)[ _]?\(?([AB12])(?:\)|\b)")
_IS = r" (?:is|was|seems)(?: (?:much|far|clearly|slightly|the))* "
_STATEMENT = re.compile(
    r"(?:^|[.!;:] |\b(?P<summary>(?i:overall|therefore|thus|so|in conclusion|on balance)),? )"
    r"(?:I (?:think|believe|find)(?: that)? )?"
    rf"(?:(?P<better>[AB])(?:{_IS}(?:better|best|superior|preferable)|"
    r" follows the instructions?(?: much)? better)"
    rf"|(?P<worse>[AB]){_IS}(?:worse|inferior)"
    r"|I (?:would )?(?:prefer|choose|pick) (?P<preferred>[AB])"
    r"|(?i:both(?: responses)? are equally (?:good|bad)|neither(?: response)? is better))"
    # "A is better at rhyme" is no verdict yet.
    r"(?: (?:response|one|choice))?(?: (?:than|to|over) [AB])?(?: overall)?"
    r"(?=[.!]|$|,? (?:because|since|as)\b)",
    re.MULTILINE,
)


def side(word: str) -> str | None:
    """Return A, B or TIE for an answer in its one spelling, or None if it is none of them."""
    return next((name for name, pattern in _SIDES.items() if pattern.fullmatch(word)), None)


def are_sides(golds: Collection[str]) -> bool:
    """Return whether these right answers say which of two responses is better."""
    return {A, B} <= (sides := {*map(side, golds)}) and None not in sides


def verdict_in(reply: str) -> str:
    """Return "A", "B" or "tie" where a reply says that in a judge's words, and "" if it says two.

    Any other reply comes back for the reader of letters, with "Response B" shortened to "B".
    """
    text = _NAMED.sub(lambda found: "AB"[found[1] in "B2"], without_thoughts(reply))
    marked = (word.strip().casefold() for word in _VERDICT.findall(text))
    sides = {found for word in marked if (found := TIE if word == "c" else side(word))}
    if not sides and not is_marked(text):
        stated = [*_STATEMENT.finditer(text.replace("*", ""))]
        # A judge may praise each response for something before it sums up.
        sides = {*map(_side_stated, [each for each in stated if each["summary"]][-1:] or stated)}
    if len(sides) == 1:
        return {A: "A", B: "B", TIE: TIE}[sides.pop()]
    return "" if sides else text


def _side_stated(statement: re.Match[str]) -> str:
    if worse := statement["worse"]:
        return A if worse == "B" else B
    return (statement["better"] or statement["preferred"] or TIE).lower()
