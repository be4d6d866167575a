"""The many ways to write which of two responses is better."""

import re
from collections.abc import Collection

A, B, TIE = "a", "b", "tie"
_NAME = r"(?:model|response|output|assistant|answer)[ _]?"
_SIDES = {
    A: re.compile(rf"a|{_NAME}\(?[a1]\)?|a ?>>? ?b|b ?<<? ?a"),
    B: re.compile(rf"b|{_NAME}\(?[b2]\)?|b ?>>? ?a|a ?<<? ?b"),
    TIE: re.compile(r"tie|tie ?\(both ?bad\)|both[ _]?bad|draw|a ?= ?b|b ?= ?a"),
}
# How the prompts of MT-Bench and Arena-Hard have a judge mark its verdict.
_VERDICT = re.compile(r"\[\[([^\[\]\n]{1,20})\]\]")


def side(word: str) -> str | None:
    """Return A, B or TIE for an answer in its one spelling, or None if it is none of them."""
    return next((name for name, pattern in _SIDES.items() if pattern.fullmatch(word)), None)


def are_sides(golds: Collection[str]) -> bool:
    """Return whether these right answers say which of two responses is better."""
    return {A, B} <= (sides := {*map(side, golds)}) and None not in sides


def marked_sides(reply: str) -> set[str]:
    """Return the verdicts that a reply gives in double brackets, where C is a tie."""
    words = (word.strip().casefold() for word in _VERDICT.findall(reply))
    return {found for word in words if (found := TIE if word == "c" else side(word))}
