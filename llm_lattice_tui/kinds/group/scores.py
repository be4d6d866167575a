"""Reading a table of models' scores on benchmarks."""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from llm_lattice_tui.base.text import quoted
from llm_lattice_tui.errors import InputError
from llm_lattice_tui.tables import cells
from llm_lattice_tui.tables.delimited import ROW, tidy
from llm_lattice_tui.tables.sheets import read_sheet

MISSING = {"", "-", "–", "—", "?", "n/a", "#n/a", "na", "nan", "none", "null"}
FACTORS = {"k": 1e3, "K": 1e3, "M": 1e6, "B": 1e9}
MAX_SCORE = 1e30

_SCORE = re.compile(r"\W*\d[^a-zA-Z]*+([eE][-+]?\d+|[kKMB])?\W*$")
_DATE = re.compile(
    r"\W*((19|20)\d\d[-/]\d\d?([-/]\d\d?)?|\d\d?[-/.]\d\d?[-/.]\d{2,4}|\d\d?/\d{4})\W*"
)


@dataclass(frozen=True)
class Scores:
    # By column and `model_key`.
    columns: dict[str, dict[str, float]]
    # Why each other column, or a row such as "Total", was left out.
    left_out: dict[str, str]


def model_key(name: str) -> str:
    return tidy(cells.plain(name).removesuffix(":latest"))


def read_scores(path: Path) -> Scores:
    """Return the columns of numbers. A bad cell in one of them is an error."""
    sheet = read_sheet(path, {"model"}, every_column=lambda _: True)
    if "model" not in sheet.names:
        raise InputError(f"{path}: no column model; it needs one, and a column for each score")
    names = [name for name in sheet.names if name and name != "model"]
    frame = sheet.texts({name: name for name in ("model", *names)}).fill_null("")
    totals = [name for name in frame["model"] if cells.sums_up(name)]
    frame = frame.filter(~pl.col("model").is_in(totals))
    keys = [*map(model_key, frame["model"])]
    listed = Counter(keys)
    for row, key in zip(frame[ROW], keys, strict=True):
        if not key:
            raise sheet.error(row, "no model")
        if listed[key] > 1:
            raise sheet.error(row, f"the model {quoted(key)} is listed twice")
    scores, left_out = {}, dict.fromkeys(map(cells.plain, totals), "not a model")
    numeric = []
    for name in names:
        texts = [cell[:99] for cell in frame[name] if cell.strip().casefold() not in MISSING]
        if any(map(_DATE.fullmatch, texts)):
            left_out[name] = "dates"
        elif not texts or 2 * sum(bool(_SCORE.match(cell)) for cell in texts) < len(texts):
            left_out[name] = "not numbers"
        else:
            numeric.append(name)
    usual = _decimal_marks(cell for name in numeric for cell in frame[name])
    if sheet.form not in ("CSV", "TSV"):  # other forms store true numbers, which have a point
        usual.add(".")
    for name in numeric:
        read = _score_reader(frame[name].to_list(), usual)
        values = frame.select(cells.parse_column(sheet, frame, name, read, pl.Float64))[name]
        scores[name] = {k: v for k, v in zip(keys, values, strict=True) if v is not None}
    if not scores:
        raise InputError(f"{path}: no column of numbers beside model")
    return Scores(scores, left_out)


def _decimal_marks(texts: Iterable[str]) -> set[str]:
    """Return the decimal marks that some cell shows beyond doubt."""
    sure = r"^-?0([.,])|([.,])(?:\d{1,2}|\d{4,})(?:[eE][-+]?\d+)?\D*$|\d{4}([.,])"
    matches = (re.search(sure, text.strip()[:99]) for text in texts)
    return {found[found.lastindex or 0] for found in matches if found}


def _score_reader(column: list[str], usual: set[str]) -> Callable[[str], float | None]:
    """Return a reader that tells what the comma in "1,250" means.

    The column itself shows that, or else the `usual` decimal marks of the whole table do.
    """
    filled = [cell.strip()[:99] for cell in column if cell.strip().casefold() not in MISSING]
    large = any(re.search(r"([.,])\d{3}\1", cell) for cell in filled)
    decimal = _decimal_marks(filled) or (usual if len(usual) == 1 and not large else set())
    percent = any(cell.endswith("%") for cell in filled)

    def read(cell: str) -> float | None:
        if cell.strip().casefold() in MISSING:
            return None
        plain = re.sub("[ '’]", "", cells.text(cell))
        unit = plain[-1:] if plain[-1:] in (*FACTORS, "%") else ""
        plain = plain.removesuffix(unit)
        found = re.fullmatch(r"-?[1-9]\d{0,2}([.,])\d{3}(\1\d{3})*((?!\1)[.,]\d+)?", plain)
        if found:
            clearly_grouped = found[2] or found[3]
            if clearly_grouped or not (unit or found[1] in decimal):
                if not (clearly_grouped or decimal or large):
                    raise ValueError("could be units or thousands; write it without the separator")
                plain = plain.replace(found[1], "")
        value = cells.number(plain) * FACTORS.get(unit, 1)
        if percent and not unit and 0 < value <= 1:
            raise ValueError("may be a share, where others are in %; write them all in one way")
        if abs(value) > MAX_SCORE:
            raise ValueError("is not a possible score")
        return value

    return read
