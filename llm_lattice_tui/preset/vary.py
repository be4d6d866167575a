"""`--vary` and [vary]: the studies that a scan stands for, and the order in which they run."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import product
from typing import Any

from llm_lattice_tui.base import seeds
from llm_lattice_tui.base.text import printable, slug
from llm_lattice_tui.errors import InputError
from llm_lattice_tui.preset.agent import SOURCES
from llm_lattice_tui.preset.overrides import (
    checked_value,
    is_text_key,
    plain,
    split_assignment,
)

MAX_STUDIES = 1000
# The longest value that a folder's name spells out.
MAX_NAMED = 32
# In bytes. Most disks allow 255.
MAX_FOLDER_NAME = 200
SOURCE_KEYS = {f"agent.{key}" for key in SOURCES}


def spread_ranks(count: int) -> list[int]:
    """Return the turn of each of so many places: both ends, the middle, the quarters and so on."""
    order, gaps = [0, count - 1][:count], [(0, count - 1)]
    while gaps:
        # Within one level of halving, too, neighbours must not follow each other.
        level = [(low, high) for low, high in gaps if high - low > 1]
        gaps = [gap for a, b in level for gap in ((a, (a + b) // 2), ((a + b) // 2, b))]
        by_turn = sorted(range(len(level)), key=lambda index: f"{index:020b}"[::-1])
        order += [sum(level[index]) // 2 for index in by_turn]
    return sorted(range(count), key=order.__getitem__)


def parse_vary(texts: Iterable[str]) -> dict[str, Any]:
    varied = {}
    for text in texts:
        key, raw = split_assignment(text, "--vary")
        values = checked_value(f"--vary {key}", raw, texts=is_text_key(key))
        if is_text_key(key) and isinstance(values, list):
            values = [str(value) for value in values]
        varied[key] = values
    return varied


def _dotted(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Yield each value under its dotted key. TOML reads one without quotes as nested tables."""
    for key, value in table.items():
        if isinstance(value, Mapping):
            yield from _dotted(value, f"{prefix}{key}.")
        else:
            yield prefix + key, plain(value)


def varied_keys(
    in_preset: Any, overridden: Iterable[str], asked: Mapping[str, Any], origin: str
) -> dict[str, list[Any]]:
    """Return the preset's varied keys, less those that are overridden, and those asked for."""
    if not isinstance(in_preset, Mapping):
        raise InputError(f"{origin}: vary must be a section, [vary]")
    fixed, wanted = set(overridden), dict(_dotted(asked))
    if both := sorted(fixed & wanted.keys()):
        raise InputError(f"{printable(both[0])} is both set and varied; leave one out")
    if (fixed | wanted.keys()) & SOURCE_KEYS:
        fixed |= SOURCE_KEYS
    varied = {key: values for key, values in _dotted(in_preset) if key not in fixed} | wanted
    for key, values in varied.items():
        where = printable(f"--vary {key}" if key in wanted else f"{origin}: [vary] {key}")
        if not (isinstance(values, list) and values):
            raise InputError(f"{where} needs a list of values in square brackets")
        if len({repr(value) for value in values}) < len(values):
            raise InputError(f"{where} holds a value twice")
    if (count := math.prod(map(len, varied.values()))) > MAX_STUDIES:
        raise InputError(
            f"{origin}: vary makes {count:,} studies, and the limit is {MAX_STUDIES:,}"
        )
    return varied


def combinations(varied: Mapping[str, list[Any]]) -> dict[str, dict[str, Any]]:
    """Return the overrides of each study by its folder's name, which is "" if nothing varies."""
    endings = Counter(key.rpartition(".")[2] for key in varied)
    choices = []
    for key, values in varied.items():
        ending = key.rpartition(".")[2]
        name = slug(ending if endings[ending] == 1 else key)
        words = _words(values)
        choices.append([(f"{name}={w}", key, v) for w, v in zip(words, values, strict=True)])
    return {
        _fitting(",".join(label for label, _, _ in choice)): {
            key: value for _, key, value in choice
        }
        for choice in product(*choices)
    }


def is_scale(key: str, values: Iterable[Any]) -> bool:
    """Return whether the values lie on a scale. Seeds are numbers, but their order is void."""
    return key != "seed" and all(type(each) in (int, float) for each in values)


def turns(varied: Mapping[str, list[Any]]) -> list[int]:
    """Return when to run each of the `combinations`, so that a coarse grid comes before a fine."""
    axes = []
    for key, values in varied.items():
        ranks = [0] * len(values)
        if is_scale(key, values):
            spread, ascending = spread_ranks(len(values)), sorted(values)
            ranks = [spread[ascending.index(each)] for each in values]
        axes.append(ranks)
    # A level of halving ends with the rank 1, 2, 4, 8 and so on.
    keys = [
        (max((max(rank - 1, 0).bit_length() for rank in ranks), default=0), sum(ranks), ranks)
        for ranks in product(*axes)
    ]
    order = sorted(range(len(keys)), key=keys.__getitem__)
    return sorted(range(len(keys)), key=order.__getitem__)


def _fitting(name: str) -> str:
    """Return the name, shortened with a hash if a disk would refuse its length."""
    if len(name.encode()) <= MAX_FOLDER_NAME:
        return name
    start = name.encode()[: MAX_FOLDER_NAME - 9].decode(errors="ignore")
    return f"{start}-{seeds.digest(name)[:8]}"


def _words(values: list[Any]) -> list[str]:
    """Return a part of a folder's name for each value, unique even where case is ignored."""

    def word(value: Any) -> str:
        if isinstance(value, list):
            return "-".join(map(word, value))
        if isinstance(value, int | float):
            return str(value).lower()
        return slug(str(value), empty="none")

    words = [*map(word, values)]
    seen = Counter(each.casefold() for each in words)
    return [
        each
        if len(each) <= MAX_NAMED and seen[each.casefold()] == 1
        else f"{place}-{each[: MAX_NAMED // 2].rstrip('-.')}-{seeds.digest(repr(value))[:4]}"
        for place, (each, value) in enumerate(zip(words, values, strict=True), start=1)
    ]


def with_agents(
    overrides: Mapping[str, Any],
    varied: Mapping[str, Any],
    models: Sequence[str],
    functions: Sequence[str] = (),
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Add the agents to the overrides if there is one, or to the varied keys if several."""
    if models and functions:
        raise InputError("give a model or a function, not both; [[member]] mixes them in a crowd")
    key, agents = ("agent.function", functions) if functions else ("agent.model", models)
    one = {key: agents[0]} if len(agents) == 1 else {}
    several = {key: list(agents)} if len(agents) > 1 else {}
    return {**overrides, **one}, {**varied, **several}
