"""A table of models with their scores, such as MMLU and context length."""

import re
from collections.abc import Callable
from pathlib import Path

import polars as pl

from llm_lattice_tui.errors import InputError
from llm_lattice_tui.files import cells
from llm_lattice_tui.files.sheets import ROW, read_sheet, tidy
from llm_lattice_tui.text import quoted

MISSING = {"", "-", "–", "?", "n/a", "na", "nan", "null"}


def model_key(name: str) -> str:
    return tidy(name.strip().removesuffix(":latest"))


def read_scores(path: Path) -> dict[str, dict[str, float]]:
    """By column and then by `model_key`. A column without a single number is left out."""
    sheet = read_sheet(path, {"model"}, every_column=True)
    if "model" not in sheet.names:
        raise InputError(f"{path}: no column model; it needs one, and a column for each score")
    names = [name for name in sheet.names if name and name != "model"]
    text = [
        sheet.column(name).cast(pl.String).fill_null("").alias(name) for name in ("model", *names)
    ]
    frame = sheet.rows.select(ROW, *text).collect()
    keys = [*map(model_key, frame["model"])]
    for row, key in zip(frame[ROW], keys, strict=True):
        if not key or keys.count(key) > 1:
            raise sheet.error(row, f"the model {quoted(key)} is empty or listed twice")
    scores = {}
    for name in names:
        if not any(re.fullmatch(r"[\d\s.,'eE+-]*\d[\s%kKM]*", cell) for cell in frame[name]):
            continue
        read = _reader(frame[name].to_list())
        values = frame.select(cells.parsed(sheet, frame, name, read, pl.Float64)).to_series()
        scores[name] = {k: v for k, v in zip(keys, values, strict=True) if v is not None}
    if not scores:
        raise InputError(f"{path}: no column of numbers beside model")
    return scores


def _reader(column: list[str]) -> Callable[[str], float | None]:
    """ "128,000" has a thousands separator, and "0,864" a decimal comma. The column decides."""
    filled = [cell.strip() for cell in column if cell.strip().casefold() not in MISSING]
    decimal = any(re.search(r"^0[.,]|[.,](\d{1,2}|\d{4,})\D*$", cell) for cell in filled)

    def read(cell: str) -> float | None:
        if cell.strip().casefold() in MISSING:
            return None
        plain = cells.text(cell).replace(" ", "").replace("'", "").removesuffix("%")
        factor = {"k": 1e3, "K": 1e3, "M": 1e6}.get(plain[-1:], 1)
        plain = plain.rstrip("kKM")
        if not decimal and factor == 1 and re.fullmatch(r"\d{1,3}([.,]\d{3})+", plain):
            if not any(re.search(r"[.,]000$|^\d{4,}$", each) for each in filled):
                raise ValueError("could be units or thousands; write it without the separator")
            plain = re.sub("[.,]", "", plain)
        return cells.number(plain) * factor

    return read
