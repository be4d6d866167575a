"""Anyone's log of lattice updates, as counts by k."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

import polars as pl

from llm_lattice_tui.base.text import printable
from llm_lattice_tui.crowd.logs import MAX_UPDATES, PLACES, column_reader, of_updates
from llm_lattice_tui.errors import InputError
from llm_lattice_tui.preset.grid import round_temperature
from llm_lattice_tui.tables import cells
from llm_lattice_tui.tables.delimited import ROW, tidy
from llm_lattice_tui.tables.sheets import OtherTable, Sheet, has, require_known

KEYS = ("model", "size", "temperature", "replica", "sector")
LOG_COLUMNS = ("k", "after", "n", "n_up", "n_invalid", *KEYS, *PLACES)
# The names in the lattice author's logs.
AUTHORS_NAMES = {"after": "new_state"} | {
    name: f"neighbors_states[{place}]" for place, name in enumerate(PLACES)
}
# An agent's own spin before its update. No fit needs it, but it shows who sticks to theirs.
BEFORE = ("before", "old_state")
# Columns that cannot be a temperature or a sector under another name.
HARMLESS = {"step", "site", "pattern", "before", "reply", "late", "sweep", "index", ""}
HARMLESS |= {"i", "j", "old_state"}
# Only our own `counts` table has all of these, and it has the flip undone.
OWN_COUNTS = {"pattern", "before", "late", "n_invalid"}
OWN_UPDATES = {"step", "site", "pattern", "before", "reply"}


@dataclass(frozen=True)
class UpdateLog:
    # KEYS, `pattern` and `was_up`, null where the file lacks them, then k, n, n_up and the unusable
    # replies that were asked again, n_invalid. All are in its own spins.
    bins: pl.DataFrame
    # Whether the counts are already as the model saw them.
    unflipped: bool
    # Remarks on columns that were not used, but perhaps should be.
    ignored: list[str]
    # The prompt that the file's name gives.
    prompt: str | None = None
    # Whether it comes from the lattice author's code, which does not log its flip.
    hides_flip: bool = False


def read_log(sheet: Sheet, mapped: Mapping[str, str]) -> UpdateLog:
    """Return the counts in a log. `mapped` gives the file's names for some of our COLUMNS."""
    require_known(mapped, LOG_COLUMNS)
    taken = {tidy(theirs) for theirs in mapped.values()}
    names = {name: name for name in LOG_COLUMNS if name not in taken}
    names |= {ours: tidy(theirs) for ours, theirs in mapped.items()}
    for ours, theirs in AUTHORS_NAMES.items():
        if ours not in mapped and ours not in sheet.names and theirs not in taken:
            names[ours] = theirs
    found = {ours: theirs for ours, theirs in names.items() if theirs in sheet.names}
    seen = PLACES if found.keys() >= set(PLACES) else ("k",)
    outcome = _result_columns(sheet, found, mapped, seen)
    used = [name for name in (*KEYS, "k", *PLACES, *outcome, "n_invalid") if name in found]
    used = [name for name in used if name in seen or name not in PLACES]
    # In other logs, a column of that name could mean anything.
    if any(own <= set(sheet.names) for own in (OWN_COUNTS, OWN_UPDATES)):
        found["pattern"] = "pattern"
        used.append("pattern")
    if before := next((name for name in BEFORE if name in sheet.names), None):
        found["before"] = before
    read = [*used, "before"] if before else used
    # Millions of rows hold few distinct ones, and only those need to be read.
    frame = sheet.collect(
        sheet.rows.group_by(sheet.column(found[name]).alias(name) for name in read)
        .agg(pl.col(ROW).min(), pl.len().cast(pl.Int64).alias("rows"))
        .with_columns(pl.col(read).cast(pl.String))
    )
    frame = frame.with_columns(
        cells.parse_column(sheet, frame, name, *column_reader(name, frame)) for name in used
    )
    frame = frame.with_columns(was_up=_was_up(sheet, frame))
    named = of_updates(sheet.path)
    given = vars(named) if named else {}
    if named:
        given = given | {"temperature": round_temperature(given["temperature"])}
    absent = {k: pl.lit(given.get(k), column_reader(k, frame)[1]) for k in KEYS if k not in used}
    bins = _with_counts(sheet, _with_pattern(sheet, frame)).with_columns(**absent)
    unflipped = "n" in outcome and set(sheet.names) >= OWN_COUNTS
    remarks = _remarks(sheet, dict.fromkeys(given, "") | found, outcome)
    columns = (*KEYS, "pattern", "was_up", "k", "n", "n_up", "n_invalid")
    return UpdateLog(
        bins.select(columns),
        unflipped,
        remarks,
        given.get("topic"),
        hides_flip=bool(named) and "sector" not in used,
    )


def _was_up(sheet: Sheet, frame: pl.DataFrame) -> pl.Expr:
    """Return whether each agent was at +1, or null if no column holds those spins."""
    if "before" in frame:
        with suppress(InputError):  # a column of that name may hold anything else
            return cells.parse_column(sheet, frame, "before", *column_reader("after", frame)) == 1
    return pl.lit(None, pl.Boolean)


def _with_pattern(sheet: Sheet, frame: pl.DataFrame) -> pl.DataFrame:
    """Return the rows with the pattern of their neighbours, if the log has those, and with k."""
    if PLACES[0] not in frame:
        if "pattern" not in frame:
            return frame.with_columns(pattern=pl.lit(None, pl.Int64))
        bit = (pl.col("pattern") // 2 ** (3 - place) % 2 for place in range(len(PLACES)))
        frame = frame.with_columns(**dict(zip(PLACES, bit, strict=True)))
    _require_one_spelling(sheet, frame, PLACES, "a neighbour")
    ups = [(pl.col(name) == 1).cast(pl.Int64) for name in PLACES]
    k = 2 * pl.sum_horizontal(ups) - len(ups)
    if "k" in frame and len(wrong := frame.filter(pl.col("k") != k).sort(ROW)):
        raise sheet.error(wrong[ROW][0], "k is not the sum of the four neighbours")
    bits = (up * 2 ** (3 - place) for place, up in enumerate(ups))
    return frame.with_columns(pattern=pl.sum_horizontal(bits), k=k)


def _require_one_spelling(
    sheet: Sheet, frame: pl.DataFrame, spins: Sequence[str], what: str
) -> None:
    zero, minus = (frame.filter(pl.any_horizontal(pl.col(spins) == n))[ROW].min() for n in (0, -1))
    if isinstance(zero, int) and isinstance(minus, int):
        cause = f"{what} is 0 on {sheet.unit} {zero} and −1 on {sheet.unit} {minus}"
        raise sheet.error(max(zero, minus), f"{cause}; write spins in one way")


def _remarks(sheet: Sheet, found: Mapping[str, str], outcome: list[str]) -> list[str]:
    """Return a sentence for each part of the file that is not used, but perhaps should be."""
    path, ignored = sheet.path, []
    unused = [name for name in sheet.names if name not in {*found.values(), *HARMLESS}]
    lacking = [name for name in ("temperature", "sector") if name not in found]
    if unused and lacking:
        ignored.append(
            f"{path.name} has no column {' or '.join(lacking)}, so its rows are fitted together. "
            f"If one of its other columns ({', '.join(unused)[:200]}) is that, say so, as in "
            f"--column {lacking[0]}={unused[0]}."
        )
    for folder in path.parts[:-1]:
        if "=" in folder and tidy(folder.partition("=")[0]) in set(KEYS) - {"model", *found}:
            ignored.append(f"The folder name {folder} is not read: it must be a column.")
    if outcome == ["after"] and "n" in found:
        ignored.append(f"{path.name} has a column n that is not used: each row counts once.")
    return ignored


def _result_columns(
    sheet: Sheet, found: Mapping[str, str], mapped: Mapping[str, str], seen: Sequence[str]
) -> list[str]:
    """Return the columns that hold the result of one update, or of a bin of updates."""
    shapes = [shape for shape in (["after"], ["n", "n_up"]) if found.keys() >= set(shape)]
    if len(shapes) == 2:
        shapes = [shape for shape in shapes if mapped.keys() & set(shape)]
        if len(shapes) != 1:
            raise InputError(
                f"{sheet.path}: has both after and n, n_up. Say what a row is with "
                "--column after=after or --column n=n"
            )
    missing = [theirs for ours, theirs in mapped.items() if ours not in found]
    if seen[0] not in found:
        partly = found.keys() & set(PLACES)
        missing.append(next(name for name in PLACES if name not in found) if partly else "k")
    if not (shapes or missing):
        missing = ["n_up" if "n" in found else "n" if "n_up" in found else "after"]
    if missing:
        error = InputError if shapes or found.keys() & {"k", *PLACES} else OtherTable
        raise error(
            printable(f"{sheet.path}: no column {missing[0]}; {has(sheet.names)}. ")
            + "A log needs k and after, or k, n and n_up, a curve m and p, and a vote log gold; "
            "map other names with --column OURS=THEIRS"
        )
    return shapes[0]


def _with_counts(sheet: Sheet, frame: pl.DataFrame) -> pl.DataFrame:
    """Return the distinct rows with their counts, over all the times that each occurs."""
    if "n_invalid" not in frame:
        frame = frame.with_columns(n_invalid=pl.lit(0, pl.Int64))
    for name in ("n", "n_invalid"):
        if name in frame and (frame[name].cast(pl.Float64) * frame["rows"]).sum() > MAX_UPDATES:
            limit = f"the limit of {MAX_UPDATES:.0e}"
            raise InputError(f"{sheet.path}: {name} adds up to more than {limit}")
    frame = frame.with_columns(pl.col("n_invalid") * pl.col("rows"))
    if "after" in frame:
        _require_one_spelling(sheet, frame, ["after"], "after")
        return frame.with_columns(n=pl.col("rows"), n_up=pl.when(after=1).then("rows").otherwise(0))
    if len(wrong := frame.filter(pl.col("n_up") > pl.col("n")).sort(ROW)):
        raise sheet.error(wrong[ROW][0], "n_up is larger than n")
    return frame.with_columns(pl.col("n", "n_up") * pl.col("rows"))
