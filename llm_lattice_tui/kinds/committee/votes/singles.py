"""Tables that hold the answers of one agent each."""

from collections.abc import Mapping

import polars as pl

from llm_lattice_tui.base.text import counted, printable
from llm_lattice_tui.kinds.committee.votes.columns import NAMES, TEXTS, chosen, find_columns, opened
from llm_lattice_tui.kinds.committee.votes.parts import Entry, Part
from llm_lattice_tui.kinds.committee.votes.rows import Rows, read_rows
from llm_lattice_tui.stats.estimate import Caveat
from llm_lattice_tui.tables import cells
from llm_lattice_tui.tables.delimited import ROW, tidy
from llm_lattice_tui.tables.sheets import Sheet

IDS = ("question_id", "qid", "id", "doc_id", "sample_id")
_REPLIES = (*NAMES["answer"], "response", "reply", "output", "completion", "generation")
# The names that say what a column holds, and not whose it is.
REPLIES = {f"{kind}{name}" for name in _REPLIES for kind in ("", "model_", "raw_", "extracted_")}


def read_table(sheet: Sheet, mapped: Mapping[str, str]) -> tuple[Sheet, Rows, Part | None]:
    """Return a table's columns and answers and, if one agent gave them all, its part."""
    sheet = opened(sheet)
    found = find_columns(sheet, mapped)
    own = _as_one_agent(sheet, found, mapped)
    rows = read_rows(sheet, own or mapped)
    agents = rows.frame["agent"].unique(maintain_order=True).to_list()
    if rows.wide and len(agents) > 1 and "agents" not in mapped and {*map(tidy, agents)} <= REPLIES:
        advice = ", or ".join(f"--column answer={tidy(name)} if it is {name}" for name in agents)
        raise sheet.error(None, f"it is unclear which column the agent gave. Add {advice}")
    if len(agents) == 1 and not rows.has_rounds and (own or "agents" not in mapped):
        return sheet, rows, _part(sheet, rows, find_columns(sheet, own or mapped), mapped)
    return sheet, rows if own in (None, mapped) else read_rows(sheet, mapped), None


def _as_one_agent(
    sheet: Sheet, found: Mapping[str, str], mapped: Mapping[str, str]
) -> dict[str, str] | None:
    """Return the columns to read if the table looks like one agent's, or else None."""
    # `agents` then picks among the files.
    own = {ours: theirs for ours, theirs in mapped.items() if ours != "agents"}
    if "round" in found or ("agent" in found and not _only_value(sheet, found["agent"])):
        return None
    if "agent" not in found and "answer" in mapped:
        own["agents"] = own.pop("answer")
    elif "agent" not in found:
        has_replies = REPLIES.intersection(sheet.names) - {*found.values()}
        if not has_replies or {*chosen(mapped)} & {*sheet.names}:
            return None
    if "question" not in own and (ids := [name for name in IDS if name in sheet.names]):
        own["question"] = ids[0]
    return own


def _only_value(sheet: Sheet, name: str) -> str | None:
    """Return what a column holds, if that is the same on every row."""
    values = {cells.plain(cell or "") for cell in sheet.texts({"cell": name})["cell"].unique()}
    return values.pop() if len(values := values - {""}) == 1 else None


def _part(sheet: Sheet, rows: Rows, found: Mapping[str, str], mapped: Mapping[str, str]) -> Part:
    key, frame = found.get("question"), rows.frame
    is_text = key == "question" and "question" not in mapped
    ids = pl.col("question") if key and not is_text else pl.lit(None)
    texts = pl.col("question") if is_text else pl.lit(None)
    wording = next((name for name in TEXTS if name in sheet.names and name != key), None)
    if wording and not is_text and "question" not in mapped:
        spare = sheet.texts({"text": wording}).unique(ROW)
        frame, texts = frame.join(spare, ROW, maintain_order="left"), pl.col("text")
    table = frame.select(ROW, ids.alias("id"), texts.alias("text"), "gold", "reply")
    entries = [
        Entry(sheet.place(row), number, text and cells.plain(text), [rows.labels[gold]], reply)
        for row, number, text, gold, reply in table.iter_rows()
    ]
    named = found.get("agent") or next((n for n in NAMES["agent"] if n in sheet.names), None)
    remarks = {
        "repeats": rows.repeats and f"{counted(rows.repeats, 'repeated answer')} left out",
        "ignored": rows.totals and f"left out as totals: {sheet.place(rows.totals[0])} onwards",
    }
    caveats = [
        Caveat(code, printable(f"{sheet.path.name}: {remark}."))
        for code, remark in remarks.items()
        if remark
    ]
    return Part(sheet.path, named and _only_value(sheet, named), entries, caveats=caveats)
