"""What logs of updates and curves share: their names, their columns and their unusable replies."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from llm_lattice_tui.agents.usable import USABLE_SHARE
from llm_lattice_tui.base.arrays import Ints
from llm_lattice_tui.base.paths import unpacked_name
from llm_lattice_tui.base.text import printable
from llm_lattice_tui.errors import InputError
from llm_lattice_tui.preset.grid import round_temperature
from llm_lattice_tui.stats.estimate import Caveat, places
from llm_lattice_tui.study.findings import INVALID_SHARE
from llm_lattice_tui.tables import cells
from llm_lattice_tui.tables.delimited import Header

_NUMBER = r"\d{1,6}\.?\d*"
_ENDING = r"\.(?i:txt|csv|tsv|xlsx)"
# transition_prob_SIZE_T_MODEL[_k_z].txt, or in the later study transition_prob_SIZE_T_TOPIC.txt,
# where "opinions" may stand in the place of T.
_CURVE = re.compile(rf"transition_prob_(\d{{1,9}})_({_NUMBER}|opinions)_(.+){_ENDING}")
# list_times_SIZE_T_M_MODEL[_MF].txt
_TIMES = re.compile(rf"list_times_(\d{{1,9}})_({_NUMBER})_[-\d.e]+_(.+){_ENDING}")
# The later study's checks: MODEL/vary_…/TOPIC/T0.2_N50_pv0.txt, where pv numbers the prompt.
_CHECK = re.compile(rf"T({_NUMBER})_N(\d{{1,9}})_(pv\d+){_ENDING}")
_UPDATES = re.compile(
    rf"site-updates__seed-\d+_model-(.+)_size-(\d{{1,9}})_temp-({_NUMBER})(?:_prompt-(.+))?\.\w+"
)
# Folders that lie between a model's folder and its curves.
_NO_MODEL = re.compile(r".*=.*|(results?|data|curves|vary)([_-].*)?", re.IGNORECASE)
LATER_SHAPE = ["m0", "count_a", "count_b", "probability", "standard_error"]
# The columns that each kind of file may have.
_SHAPES = {
    _CURVE: [["m", "p"], ["m", "n_up", "n_down", "p"], LATER_SHAPE],
    _CHECK: [LATER_SHAPE],
    _TIMES: [["time"]],
}
# The four neighbours in the order of the prompt, which a log may have in place of k.
PLACES = ("neighbour_1", "neighbour_2", "neighbour_3", "neighbour_4")
WORDS = {"true": 1, "false": 0, "yes": 1, "no": -1}
# Far enough below 2⁶³ that several files can be added up.
MAX_UPDATES = 10**16
# A situation has no usable reply once so many were all unusable. Fewer may be so by chance.
ALL_UNUSABLE = 10


@dataclass(frozen=True)
class Named:
    """The values that a file's name gives to all of its rows."""

    model: str | None
    size: int
    temperature: float | None
    # A curve's topic, or a log's prompt.
    topic: str | None = None


def without_header(path: Path, data: bytes) -> Header | None:
    """Return names for the columns of one of the group authors' files that opens with numbers."""
    name = unpacked_name(path).name
    shapes = next((shapes for form, shapes in _SHAPES.items() if form.fullmatch(name)), None)
    if shapes is None:
        return None
    first = data.lstrip().partition(b"\n")[0].decode().strip()
    separator = next((each for each in ";\t," if each in first), ",")
    # A separator at the end of a line starts no column.
    cells = first.rstrip(separator + " ").split(separator)
    if 2 * sum(bool(re.match(r"\W*\d", cell)) for cell in cells) < len(cells):
        return None
    for shape in shapes:
        if len(shape) == len(cells):
            return Header(0, separator, shape)
    raise InputError(f"{path}, line 1: {len(cells)} cells, which no such file has")


def of_curve(path: Path, *, later: bool) -> Named | None:
    """Return what the name of a curve says. Only its columns tell the later study's files apart."""
    path = unpacked_name(path)
    if found := _CHECK.fullmatch(path.name):
        topic = f"{_topic(path.parent.name)} ({found[3]})"
        return Named(_model_above(path.parent), int(found[2]), float(found[1]), topic)
    if not (found := _CURVE.fullmatch(path.name) or _TIMES.fullmatch(path.name)):
        return None
    size, temperature = int(found[1]), None if found[2] == "opinions" else float(found[2])
    if later or temperature is None:
        return Named(_model_above(path), size, temperature, _topic(found[3]))
    return Named(printable(re.sub("^([^_]+)_(k_z|MF)$", r"\1", found[3])), size, temperature)


def of_updates(path: Path) -> Named | None:
    """Return what the name of one of the lattice author's logs says."""
    if not (found := _UPDATES.fullmatch(unpacked_name(path).name)):
        return None
    prompt = found[4] and printable(found[4])
    return Named(printable(found[1]), int(found[2]), float(found[3]), prompt)


def _topic(text: str) -> str:
    return printable(text.replace("_", " "))


def _model_above(path: Path) -> str | None:
    names = (folder.name for folder in path.parents if folder.name)
    return next((printable(name) for name in names if not _NO_MODEL.fullmatch(name)), None)


def too_few_usable(tallies: Ints) -> bool:
    """Return whether a study would refuse these agents. `tallies` is as a `Policy` has them."""
    met = tallies[tallies.any(axis=1)]
    if not met[:, 2].any():
        return False
    usable = met[:, :2].sum(axis=1)
    is_mute = (usable == 0) & (met[:, 2] >= ALL_UNUSABLE)
    return bool(is_mute.any() or (usable / met.sum(axis=1)).mean() < USABLE_SHARE)


def unusable_caveats(
    tallies: Mapping[tuple[Any, Any], Ints], refused: list[tuple[Any, Any]], symbol: str
) -> list[Caveat]:
    """Return the warnings on the unusable replies in a log's tallies, by size and temperature."""
    caveats = []
    if refused:
        message = (
            f"At {places(refused, symbol)}, under a third of the replies are usable, or none in "
            "some situation, so nothing is fitted."
        )
        caveats.append(Caveat("unusable", message))
    shares = {at: each[:, 2].sum() / max(1, each.sum()) for at, each in tallies.items()}
    if noisy := [at for at in shares if shares[at] > INVALID_SHARE and at not in refused]:
        message = (
            f"At {places(noisy, symbol)}, up to {max(shares[at] for at in noisy):.0%} of replies "
            "are unusable. The results describe the usable replies only."
        )
        caveats.append(Caveat("invalid-replies", message))
    return caveats


def column_reader(name: str, frame: pl.DataFrame) -> tuple[Callable[[str], Any], Any]:
    """Return the function that reads a cell of one of our columns, and the column's type."""
    if name in ("n", "n_up", "n_down", "n_invalid", "size"):
        column = frame[name].drop_nulls().unique().to_list() if name in frame else []
        count = cells.count_reader(column)
        return (lambda cell: _size(count(cell))) if name == "size" else count, pl.Int64
    readers: dict[str, tuple[Callable[[str], Any], Any]] = {
        "model": (_model, pl.String),
        "replica": (cells.text, pl.String),
        "temperature": (_temperature, pl.Float64),
        "sector": (_sector, pl.Int64),
        "k": (_k, pl.Int64),
        "pattern": (lambda cell: _among(cell, (*range(16),), "is not from 0 to 15"), pl.Int64),
        **dict.fromkeys(("after", *PLACES), (_spin, pl.Int64)),
    }
    return readers[name]


def _model(cell: str) -> str:
    if cells.sums_up(cell):
        raise ValueError("seems to sum up the other rows; remove that row")
    return cells.text(cell)


def _among(cell: str, allowed: tuple[int, ...], cause: str) -> int:
    cells.text(cell)  # an empty cell has a message of its own
    try:
        return allowed[allowed.index(cells.whole(cell))]
    except ValueError:
        raise ValueError(cause) from None


def _k(cell: str) -> int:
    return _among(cell, (-4, -2, 0, 2, 4), "is impossible: four spins add up to −4, −2, 0, 2 or 4")


def _spin(cell: str) -> int:
    """Return ±1, or 0 for 0, so that a column with both 0 and −1 can be caught."""
    if (word := cells.text(cell).casefold()) in WORDS:
        return WORDS[word]
    return _among(cell, (-1, 0, 1), "is no spin: write ±1, 0/1, true/false or yes/no")


def _sector(cell: str) -> int:
    # Not 0/1 or true/false: there, 1 as often means "flipped", which is sector −1.
    return _among(cell, (-1, 1), "is ambiguous: write +1, or −1 for a flipped run")


def _size(size: int) -> int:
    if not 1 <= size <= 10**9:
        raise ValueError("is not a possible size")
    return size


def _temperature(cell: str) -> float:
    if not 0 <= (temperature := cells.number(cell)) <= 10**6:
        raise ValueError("is negative" if temperature < 0 else "is not a possible temperature")
    return round_temperature(temperature)
