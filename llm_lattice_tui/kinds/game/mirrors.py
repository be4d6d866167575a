"""The pairs of mirror-image memories in which an agent treats two words unequally."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from llm_lattice_tui.base.arrays import Floats
from llm_lattice_tui.kinds.game.memory import Memory
from llm_lattice_tui.kinds.game.policy import Odds

# A pair is unequal if its chances differ by this much, and by more than their noise can.
LEAST_DIFFERENCE = 0.05
# The chance that an even-handed agent is found unequal in any pair.
LEVEL = 0.01
# Odds that were not counted stand for so many replies.
EXACT = 10**7


class Mirror(NamedTuple):
    """A memory, and its image in which two words have changed places."""

    memory: Memory
    image: Memory
    # The favoured word and the other.
    word: int
    other: int
    # The chance of the favoured word with the memory, and that of the other with the image.
    chance: float
    image_chance: float
    # The replies behind each, or 0 if they were not counted.
    replies: int
    image_replies: int

    def favours(self, word: int) -> bool:
        return self.word == word


class Mirrors(NamedTuple):
    # The pairs of which both memories are known.
    compared: int
    # The shortest memories come first, since every agent passes through those.
    unequal: list[Mirror]


def mirrors_of(
    known: Mapping[Memory, Odds], word: int = 0, least: float = LEAST_DIFFERENCE, tests: int = 1
) -> Mirrors:
    """Return the pairs in which this word changes places with another.

    They get Fisher's exact test, with Bonferroni's correction for the pairs of `tests` policies.
    """
    pairs = []
    for memory, odds in known.items():
        for other in set(range(len(odds.chances))) - {word}:
            swap = {word: other, other: word}
            image = tuple((swap.get(a, a), swap.get(b, b)) for a, b in memory)
            # With two words, the image's own pair is the same one.
            is_new = memory < image or (memory != image and len(odds.chances) > 2)
            if is_new and (mirrored := known.get(image)):
                chances = float(odds.chances[word]), float(mirrored.chances[other])
                pairs.append(
                    Mirror(memory, image, word, other, *chances, odds.replies, mirrored.replies)
                )
    differing = [_ordered(each) for each in pairs if abs(each.chance - each.image_chance) >= least]
    if any(each.replies or each.image_replies for each in differing):
        clear = _p_values(differing) < LEVEL / 2 / len(pairs) / tests
        differing = [each for each, is_clear in zip(differing, clear, strict=True) if is_clear]
    differing.sort(key=lambda each: (len(each.memory), each.image_chance - each.chance))
    return Mirrors(len(pairs), differing)


def _ordered(pair: Mirror) -> Mirror:
    if pair.chance > pair.image_chance:
        return pair
    memory, image, word, other, chance, image_chance, replies, image_replies = pair
    return Mirror(image, memory, other, word, image_chance, chance, image_replies, replies)


def _p_values(pairs: list[Mirror]) -> Floats:
    from scipy.stats import hypergeom

    replies = np.array([[each.replies or EXACT, each.image_replies or EXACT] for each in pairs])
    said = np.rint(replies * np.array([[each.chance, each.image_chance] for each in pairs]))
    p_values = np.zeros(len(pairs))
    for index in np.flatnonzero(replies.min(axis=1) < EXACT):
        own, total = replies[index, 0], replies[index].sum()
        p_values[index] = hypergeom.sf(said[index, 0] - 1, total, said[index].sum(), own)
    return p_values
