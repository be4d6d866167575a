"""The odds of each label, read at the token of a reply that parts the labels.

In "yes" that is the first token. In "billing" it is "b", if no other label starts so. In "[k]" or
"Answer: k" it comes after a lead-in. Reading the odds there assumes that other lead-ins have the
same odds, and that a begun label is finished. The check against live replies tests both.
"""

import math
import re
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache, partial

import numpy as np

from llm_lattice_tui.agents.reader import LETTER, Reader, normalised
from llm_lattice_tui.base.arrays import Floats
from llm_lattice_tui.llm.server import Place, Reply

# What a token means, where it does not mean the label with that index.
UNUSABLE, LEADS_ON = -1, -2

# For each place of a reply up to the deciding one: its likeliest tokens, each with its raw
# log-probability and its meaning.
Decision = list[list[tuple[str, float, int]]]


def label_weights(decision: Decision, labels: int, temperature: float) -> Floats:
    """Return the unnormalised log-probabilities of each label and, last, of an unusable reply.

    Each place is tempered as the pinned sampler would. Spellings are added up after that.
    """
    # The two meanings that are no label count from the end.
    totals, reach = np.full(labels + 2, -np.inf), None
    for place in decision:
        _, logprobs, meanings = zip(*place, strict=True)
        weights = np.array(logprobs)
        if temperature:
            weights = weights / temperature
        else:
            weights = np.where(np.arange(len(weights)) == weights.argmax(), 0, -np.inf)
        if reach is not None:
            # A later place shares out the weight of the lead-in that reaches it.
            weights = weights - np.logaddexp.reduce(weights) + reach
        here = np.full(labels + 2, -np.inf)
        np.logaddexp.at(here, [*meanings], weights)
        totals, reach = np.logaddexp(totals, here), here[LEADS_ON]
    return totals[[*range(labels), UNUSABLE]]


class Decider:
    """Finds the deciding token of greedy replies, for one set of labels."""

    def __init__(self, reader: Reader) -> None:
        self._reader = reader
        self._labels = tuple(label.casefold() for label in reader.labels)

    def lead_in(self, text: str) -> tuple[str, ...]:
        """Return the words before the first label in a text. Marks and spaces do not count."""
        text = normalised(text)
        mention = self._reader.first_mention(text)
        return tuple(re.findall(r"[^\W_]+", text[: mention[1] if mention else None].casefold()))

    def are_late(self, replies: Sequence[Reply], greedy: Sequence[Reply]) -> list[bool]:
        """Return which replies give their label after other words than most greedy ones do."""
        usual = Counter(self.lead_in(reply.text) for reply in greedy).most_common(1)[0][0]
        return [self.lead_in(reply.text) not in ((), usual) for reply in replies]

    def path(self, reply: Reply) -> list[Place] | None:
        """Return the reply's places up to the deciding one, or None if no one token decides it."""
        places = reply.places or []
        tokens = [normalised(place.token) for place in places]
        said = self._reader.read(reply.text, cut_off=bool(reply.cut_off))
        mention = self._reader.first_mention("".join(tokens))
        if not mention or mention[0] != said or reply.thinking.strip():
            return None
        _, start, end = mention
        lead = ""
        for index, (place, token) in enumerate(zip(places, tokens, strict=True)):
            if not place.top or len(lead) >= end:
                break
            if len(lead + token) > start and _begun(self._labels, lead, token)[0] == {said}:
                return places[: index + 1]
            lead += token
        return None

    def split_labels(self, paths: Sequence[list[Place]]) -> set[int]:
        """Return the labels that the model writes in several tokens more often than in one.

        Only their beginnings count. Otherwise "n" would count as "no", when it starts "neither".
        """
        excess = [0.0] * len(self._labels)
        for path in paths:
            lead = normalised("".join(place.token for place in path[:-1]))
            for token, logprob in path[-1].top:
                begun, whole = _begun(self._labels, lead, normalised(token))
                if len(begun) == 1:
                    excess[min(begun)] += -math.exp(logprob) if whole else math.exp(logprob)
        return {label for label, mass in enumerate(excess) if mass > 0}

    def is_ambiguous(self, paths: Sequence[list[Place]]) -> bool:
        """Return whether one label starts another that the model never writes as one token."""
        tokens = {normalised(t).strip().casefold() for path in paths for t, _ in path[-1].top}
        return any(
            longer != label and longer.startswith(label) and longer not in tokens
            for label in self._labels
            for longer in self._labels
        )

    def decision(self, path: list[Place], split: set[int]) -> Decision:
        """Return the path with the meaning of each token. `split` is from `split_labels`."""
        decision, lead = [], ""
        for place in path:
            chosen = None if place is path[-1] else normalised(place.token)
            meaning = partial(_meaning, self._labels, frozenset(split), lead, chosen)
            decision.append([(token, round(odds, 6), meaning(token)) for token, odds in place.top])
            lead += chosen or ""
        return decision


# A model's likeliest tokens are much the same from one prompt to the next.
@lru_cache(4096)
def _meaning(
    labels: tuple[str, ...], split: frozenset[int], lead: str, chosen: str | None, token: str
) -> int:
    """Return what a token means after `lead`, where the lead-in goes on with `chosen`."""
    token = normalised(token)
    if chosen is not None and token.strip().casefold() == chosen.strip().casefold():
        return LEADS_ON
    begun, whole = _begun(labels, lead, token)
    if len(begun) == 1 and (whole or begun <= split):
        return min(begun)
    is_mark = token and not re.search(r"[^\W_]", token)
    return LEADS_ON if chosen is not None and (is_mark or len(begun) > 1) else UNUSABLE


@lru_cache(4096)
def _begun(labels: tuple[str, ...], lead: str, token: str) -> tuple[frozenset[int], bool]:
    """Return the labels that the text may be writing, and whether the token ends one."""
    lead, text = lead.casefold(), (lead + token).casefold()
    earliest = max(0, len(lead) - max(map(len, labels)))
    for start in range(earliest, len(text)):
        if start and re.fullmatch(f"{LETTER}{{2}}", text[start - 1 : start + 1]):
            continue  # in the middle of a word
        if start > len(lead) and re.search(r"[^\W_]", text[len(lead) : start]):
            break  # the token starts with another word
        tail = text[start:]
        for index, label in sorted(enumerate(labels), key=lambda each: -len(each[1])):
            if tail.startswith(label) and start + len(label) > len(lead):
                if not re.search(r"[^\W_]", tail[len(label) :]):
                    return frozenset([index]), True
        if begun := {i for i, label in enumerate(labels) if label.startswith(tail)}:
            return frozenset(begun), False
    return frozenset(), False
