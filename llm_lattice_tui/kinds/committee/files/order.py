"""Dealing each question's choices anew, where the file's order gives the answer away."""

import re
from collections import Counter, defaultdict
from dataclasses import replace

from llm_lattice_tui.base import seeds
from llm_lattice_tui.base.text import counted
from llm_lattice_tui.kinds.committee.files.layout import RANKED, QuestionColumns
from llm_lattice_tui.kinds.committee.files.rows import Records
from llm_lattice_tui.kinds.committee.questions import LETTERS, Item

# The chance that a file in a fair order is dealt all the same, which does no harm.
LEVEL = 0.05
LAST = -1
# Choices are dealt up to so many times, until no letter beats chance by more than this.
DEALS, EVEN, EVEN_BY_ITSELF = 30, 0.05, 1000

# As in "all of the above".
_ABOVE = re.compile(
    r"(?i)\b(?:(?:all|none|both|neither|any|either|each)(?: of)?(?: the)?"
    r"|(?:two|one|some) of the|(?:choices|options|answers)(?: \w+)?) "
    r"(?:above|previous|preceding|foregoing)\b|以上[都均皆全]"
)
_LETTER = r"(?:\([A-Za-z]\)|\b[A-Za-z]\b)"
# As in "both A and B", where the order of the letters does not matter.
_LETTER_LIST = re.compile(
    r"(?i)(?:(?:both|neither|either|only|options|choices|answers) )*"
    rf"(?P<letters>{_LETTER}(?:(?:,? (?:and|or|nor|&) |, ?| ?[&+] ?){_LETTER})+)"
    r"(?: only| both| are (?:both |all )?(?:correct|true|right|wrong|false))?\.?"
)
# Any other way for a choice to point at one, as in "A but not B" or "the first two options".
_POINTER = re.compile(
    r"\b(?i:option|choice|answer|same as|only|both|neither|except)s? \(?[A-H]\b(?! [a-z]{4})"
    r"|\b[A-H]\)? (?:and|or|nor|but not|&) \(?[A-H]\b|\A\(?[A-H]\)? (?:only|is|alone)\b"
    r"|(?i:\b(?:all|none) of the (?:below|following)\b|\bthe (?:former|latter)\b"
    r"|\b(?:first|second|third|last|previous|next)(?: two| three)? (?:option|choice|answer)s?\b)"
)


def in_fair_order(
    records: Records, items: list[Item], layout: QuestionColumns
) -> tuple[list[Item], str]:
    """Return the questions in an order that gives nothing away, and a sentence if it is new."""
    if layout.is_pair:
        return _pairs_in_fair_order(items, is_ranked=layout.choices in RANKED)
    if items[0].answer is None or len({item.choices for item in items}) == 1:
        return items, ""
    place = _telling_place(items)
    if layout.answer_is_a_choice:
        cause = "The right choice has a column of its own"
    elif place is not None:
        hits = sum(_is_right_at(item, place) for item in items)
        name = "the last" if place == LAST else LETTERS[place]
        cause = f"The right choice is {name} in {hits:,} of {counted(len(items), 'question')}"
    else:
        return items, ""
    if len({frozenset(item.choices) for item in items}) == 1:
        dealt = [_dealt(item, _groups(item, layout), salt="") for item in items]
        return dealt, f"{cause}, so the choices are dealt in one order for all."
    groups = [_groups(item, layout) for item in items]
    pairs = zip(items, groups, strict=True)
    fixed = [item for item, own in pairs if len(own) == len(item.choices)]
    if fixed and _telling_place(fixed) is not None:
        raise records.error(
            records.rows[fixed[0].number - 1],
            f"{cause[0].lower()}{cause[1:]}, which gives the answer away. {len(fixed):,} of them, "
            "such as this one, cannot be dealt anew, since their text points at the choices' "
            "letters; put those in a mixed order yourself, or take the letters out",
        )
    dealt = _even_deal(items, groups)
    sentence = f"{cause}, so each question's choices are dealt in a new order."
    if bound := sum(len(own) > 1 for own in groups):
        sentence += (
            f" In {bound:,} of them, choices that are pointed at or point at others stay put."
        )
    return dealt, sentence


def _pairs_in_fair_order(items: list[Item], *, is_ranked: bool) -> tuple[list[Item], str]:
    """Return the pairs and a sentence, as `in_fair_order` does. A tie stays the last choice."""
    decided = _without_ties(items)
    if is_ranked:
        cause = "The better response has a column of its own"
    elif decided and (place := _telling_place(decided)) is not None:
        hits = sum(item.answer == place for item in decided)
        cause = f"The better response is {LETTERS[place]} in {hits:,} of "
        cause += counted(len(decided), "pair")
    else:
        return items, ""
    dealt = _even_deal(items, [[[0, 1]]] * len(items))
    return dealt, f"{cause}, so each pair is dealt in a new order."


def _without_ties(pairs: list[Item]) -> list[Item]:
    return [replace(pair, choices=pair.choices[:2]) for pair in pairs if pair.answer in (0, 1)]


def _even_deal(items: list[Item], groups: list[list[list[int]]]) -> list[Item]:
    """Return the first deal in which luck favours no letter, or else the most even of a few."""
    deals = []
    # In a long file, luck is no cause of an uneven deal, and another would be just as uneven.
    for number in range(DEALS if len(items) < EVEN_BY_ITSELF else 1):
        pairs = zip(items, groups, strict=True)
        deals.append([_dealt(item, own, f"{number} {item.whole}") for item, own in pairs])
        if _excess(deals[-1]) <= EVEN:
            break
    return min(deals, key=_excess)


def _excess(items: list[Item]) -> float:
    """Return how much more often than chance the commonest right letter is right."""
    if items[0].is_pair and not (items := _without_ties(items)):
        return 0.0
    chance = sum(1 / len(item.choices) for item in items)
    return (max(Counter(item.answer for item in items).values()) - chance) / len(items)


def _is_right_at(item: Item, place: int) -> bool:
    return item.answer == (len(item.choices) - 1 if place == LAST else place)


def _telling_place(items: list[Item]) -> int | None:
    """Return the place that beats chance by more than sampling explains, if one does."""
    from scipy.special import bdtrc

    counts = {len(item.choices) for item in items}
    places = [*range(max(counts)), *([LAST] if len(counts) > 1 else [])]
    p_values = {}
    for place in places:
        able = [item for item in items if place < len(item.choices)]
        hits = sum(_is_right_at(item, place) for item in able)
        # Where the numbers of choices differ, a binomial of the mean chance is conservative.
        chance = sum(1 / len(item.choices) for item in able) / len(able)
        p_values[place] = bdtrc(hits - 1, len(able), chance)
    best = min(places, key=p_values.__getitem__)
    # Bonferroni's correction, since each place is tested.
    return best if p_values[best] < LEVEL / len(places) else None


def _groups(item: Item, layout: QuestionColumns) -> list[list[int]]:
    """Return the sets of places within which choices can be swapped, and keep their meaning."""
    places = range(len(item.choices))
    if layout.is_judging:
        return [[*places]]
    lists = [_letters_listed(text, len(places)) for text in item.choices]
    others = (text for text, listed in zip(item.choices, lists, strict=True) if not listed)
    if _letters_matter(item) or any(map(_POINTER.search, others)):
        return [[place] for place in places]
    # "All of the above" is a wall that no choice crosses. With under two above it, or in a file
    # whose order means nothing, it stands for all the others, and is dealt last.
    walls = [place for place in places[2:] if _ABOVE.search(item.choices[place])]
    if layout.answer_is_a_choice or walls == [*places[len(places) - len(walls) :]]:
        walls = []
    groups = defaultdict(list)
    for place in places:
        sides = tuple((place > wall) - (place < wall) for wall in walls)
        groups[sides, tuple(place in listed for listed in lists)].append(place)
    return [*groups.values()]


def _letters_listed(text: str, choices: int) -> set[int]:
    """Return the places that a choice such as "both A and B" names."""
    found = _LETTER_LIST.fullmatch(text)
    letters = re.findall(r"\b[A-Z]\b", found["letters"].upper()) if found else []
    places = {LETTERS.index(letter) for letter in letters}
    return places if places and max(places) < choices else set()


def _letters_matter(item: Item) -> bool:
    """Return whether the question's own text, or the choices' texts, use the choices' letters."""
    if re.search(r"\b(?i:option|choice|answer)s? \(?[A-H]\b(?! [a-z]{4})", item.whole):
        return True
    # "Speaker A:" is no choice, so a mark counts only where its choice's first word follows.
    marks = (
        rf"(\({letter}\)|(?<![\w.]){letter}[.):])\s*{re.escape(text.split()[0])}"
        for letter, text in zip("AB", item.choices, strict=False)
    )
    if all(re.search(mark, item.whole, re.IGNORECASE) for mark in marks):
        return True
    own_letters = zip(LETTERS, item.choices, strict=False)
    return all(re.fullmatch(rf"(?i)(\w+ )?\(?{letter}\)?", text) for letter, text in own_letters)


def _dealt(item: Item, groups: list[list[int]], salt: str) -> Item:
    """Return the question with each group's choices ranked by a hash, whatever their old order."""

    def rank(place: int) -> tuple[bool, bool, int]:
        text = item.choices[place]
        is_above = len(text) < 100 and bool(_ABOVE.search(text))
        # "None of the above" follows "all of the above", which would else include it.
        denies = is_above and bool(re.search(r"(?i)none|neither|不", text))
        return is_above, denies, seeds.seed(salt, text)

    order = [*range(len(item.choices))]
    for places in groups:
        for place, old in zip(places, sorted(places, key=rank), strict=True):
            order[place] = old
    answer = None if item.answer is None else order.index(item.answer)
    return replace(item, choices=tuple(item.choices[old] for old in order), answer=answer)
