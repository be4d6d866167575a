"""Anyone's log of a naming game, with a row for each meeting."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from string import ascii_lowercase

import polars as pl

from llm_lattice_tui.base.text import counted, listed, printable, quoted, shortened
from llm_lattice_tui.crowd.logs import column_reader
from llm_lattice_tui.errors import InputError
from llm_lattice_tui.kinds.game.settings import GameSettings
from llm_lattice_tui.tables import cells
from llm_lattice_tui.tables.delimited import ROW, tidy
from llm_lattice_tui.tables.sheets import Sheet, has, require_known

AGENTS, CHOICES = ("agent", "partner"), ("choice", "partner_choice")
NEEDED = ("step", *AGENTS, *CHOICES)
# The columns that together tell runs apart. A log may lack any of them.
RUN = ("model", "temperature", "size", "run")
GAME_COLUMNS = (*RUN, *NEEDED)
# What our own tables call a run.
REPLICA = "replica"
# A word below this share may be a slip, unless so many agents opened their play with it.
RARE, OPENINGS = 0.01, 3
# Where the median agent has so many turns, no real one has a single turn.
MANY_TURNS = 30
# What programs write where a reply had no word.
NO_WORD = {"none", "null", "nan", "na", "n/a", "invalid", "error", "-", "?"}


@dataclass(frozen=True)
class GameLog:
    # ROW and GAME_COLUMNS, in the order of play. Each choice is one of `words`, by its index.
    meetings: pl.DataFrame
    words: list[str]


def is_game_log(names: Sequence[str], mapped: Mapping[str, str]) -> bool:
    """Return whether a table with these tidied names is meant as a game's log."""
    known = {*names, *mapped}
    if "partner_choice" in known:
        return True
    return {"agent", "partner"} <= known and not known & {"gold", "k", "m"}


def read_game(sheet: Sheet, mapped: Mapping[str, str], labels: Sequence[str] | None) -> GameLog:
    """Return the meetings in a log. `labels` are its words, if the user named them."""
    found = _columns(sheet, mapped)
    written = sheet.texts(found)
    if written.is_empty():
        raise sheet.error(None, "there are no rows to fit")
    readers = {name: column_reader(name, written) for name in ("model", "temperature", "size")}
    readers["step"] = cells.count_reader(written["step"].drop_nulls().unique().to_list()), pl.Int64
    readers |= dict.fromkeys(("run", *AGENTS, *CHOICES), (_name, pl.String))
    frame = written.with_columns(
        *(cells.parse_column(sheet, written, name, *readers[name]) for name in found),
        *(pl.lit(None, readers[name][1]).alias(name) for name in RUN if name not in found),
    ).sort(*RUN, "step", ROW)
    if len(alone := frame.filter(pl.col("agent") == pl.col("partner")).sort(ROW)):
        raise sheet.error(alone[ROW][0], f"agent {quoted(alone['agent'][0], 30)} meets itself")
    _require_every_step(sheet, frame)
    _require_known_agents(sheet, frame)
    words = _given_words(sheet, frame, labels) if labels else _found_words(sheet, frame, written)
    numbers = {cells.spelling(word): number for number, word in enumerate(words)}
    said = pl.col(CHOICES).replace_strict(numbers, return_dtype=pl.Int64)
    return GameLog(frame.with_columns(said).select(ROW, *GAME_COLUMNS), words)


def turns_of(meetings: pl.DataFrame) -> pl.DataFrame:
    """Return each meeting twice, once as either agent had it, in the order of play."""
    other_way = dict(zip((*AGENTS, *CHOICES), (*AGENTS[::-1], *CHOICES[::-1]), strict=True))
    both = [meetings, meetings.rename(other_way).select(meetings.columns)]
    return pl.concat(both).sort(*RUN, "step", maintain_order=True)


def _columns(sheet: Sheet, mapped: Mapping[str, str]) -> dict[str, str]:
    """Return the file's names for those of our columns that it has."""
    require_known(mapped, GAME_COLUMNS)
    taken = {tidy(theirs) for theirs in mapped.values()}
    names = {name: name for name in GAME_COLUMNS if name not in taken}
    if "run" not in sheet.names and REPLICA not in taken:
        names["run"] = REPLICA
    names |= {ours: tidy(theirs) for ours, theirs in mapped.items()}
    found = {ours: theirs for ours, theirs in names.items() if theirs in sheet.names}
    if missing := [mapped.get(name, name) for name in (*mapped, *NEEDED) if name not in found]:
        raise InputError(
            printable(f"{sheet.path}: no column {missing[0]}; {has(sheet.names)}. ")
            + f"A game's log needs {listed(NEEDED)}; map other names with --column OURS=THEIRS"
        )
    return found


def _name(cell: str) -> str:
    """Return the name of a run, an agent or a word, in one spelling."""
    return cells.spelling(cells.text(cell))


def _require_every_step(sheet: Sheet, frame: pl.DataFrame) -> None:
    """Refuse a run that lacks or repeats a meeting, since every later memory would be wrong."""
    first = 0 if (frame["step"] == 0).any() else 1
    # One counter may go on through all runs. If it has no gap, no run has one.
    if (frame["step"].sort() == pl.int_range(first, first + len(frame), eager=True)).all():
        return
    frame = frame.with_columns(due=first + pl.int_range(pl.len()).over(RUN))
    if (wrong := frame.filter(pl.col("step") != pl.col("due"))).is_empty():
        return
    row = wrong.row(0, named=True)
    run = "the log" if row["run"] is None else f"run {quoted(row['run'], 30)}"
    if row["step"] > row["due"]:
        cause = f"{run} lacks step {row['due']}, so what its agents then remember is not known"
    else:
        cause = f"{run} has step {row['step']} twice"
        if row["run"] is None:
            cause += "; if a column tells several runs apart, name it with --column run=THEIRS"
    raise sheet.error(row[ROW], cause)


def _require_known_agents(sheet: Sheet, frame: pl.DataFrame) -> None:
    """Refuse a mistyped name, which would add an agent to the crowd."""
    turns = turns_of(frame).group_by("agent").agg(pl.len(), pl.col(ROW).min())
    stray = turns.filter(pl.col("len") == 1, pl.col("len").median() >= MANY_TURNS).sort(ROW)
    if len(stray):
        name = quoted(stray["agent"][0], 30)
        raise sheet.error(stray[ROW][0], f"agent {name} is in no other meeting; correct its name")


def _given_words(sheet: Sheet, frame: pl.DataFrame, labels: Sequence[str]) -> list[str]:
    words = [*map(cells.plain, labels)]
    spellings = {*map(cells.spelling, words)} - {""}
    if len(spellings) < len(words) or not 2 <= len(words) <= len(ascii_lowercase):
        raise InputError("give --label once for each word of the game, of which there are 2 to 26")
    turns = turns_of(frame)
    if len(unknown := turns.filter(~pl.col("choice").is_in(spellings)).sort(ROW)):
        cause = f"{quoted(unknown['choice'][0], 30)} is none of the words {_listed(words)}"
        raise sheet.error(unknown[ROW][0], cause)
    return words


def _found_words(sheet: Sheet, frame: pl.DataFrame, written: pl.DataFrame) -> list[str]:
    """Return the log's words as they are most often written, or refuse one that looks stray."""
    shown: dict[str, str] = {}
    every_cell = pl.concat([written[name].alias("cell") for name in CHOICES]).value_counts()
    for cell in every_cell.sort("count", "cell", descending=[True, False])["cell"]:
        shown.setdefault(_name(cell), cells.plain(cell))
    turns = turns_of(frame).with_columns(opens=pl.struct(*RUN, "agent").is_first_distinct())
    uses = turns.group_by("choice").agg(pl.len(), pl.col("opens").sum(), pl.col(ROW).min())
    fewest = max(RARE * len(turns), OPENINGS if len(shown) > 2 else 0)
    is_rare = (pl.col("len") < fewest) & (pl.col("opens") < OPENINGS)
    stray = uses.filter(is_rare | pl.col("choice").is_in(NO_WORD)).sort(ROW, "choice")
    words = [shown[word] for word in sorted(shown) if word not in stray["choice"]]
    advice = "name each word of the game with --label"
    if len(stray):
        word, count, _, row = stray.row(0)
        others = f" like {_listed(words)}" if words else ""
        raise sheet.error(
            row,
            f"{quoted(shown[word], 30)}, said {counted(count, 'time')}, seems to be no word"
            f"{others}; correct it, or {advice}",
        )
    if len(words) < 2:
        raise sheet.error(None, f"only {_listed(words)} is ever said; {advice}")
    if len(words) > len(ascii_lowercase):
        raise sheet.error(None, f"it has {len(words):,} words, and the limit is 26")
    # The paper's words keep its order, so that its presets replay the log.
    papers: list[str] = GameSettings.DEFAULTS["prompt"]["labels"]
    return papers if sorted(map(_name, papers)) == sorted(shown) else words


def _listed(words: Sequence[str]) -> str:
    return shortened(listed(quoted(word, 30) for word in words), 100)
