"""The right answers of a file without choices: whether they are free ones, and what each is."""

import re
from collections import Counter

from llm_lattice_tui.base.text import counted, quoted
from llm_lattice_tui.errors import InputError
from llm_lattice_tui.kinds.committee.files.choices import as_text
from llm_lattice_tui.kinds.committee.files.context import NEARLY_ALL
from llm_lattice_tui.kinds.committee.files.layout import IDENTIFIER, QuestionColumns
from llm_lattice_tui.kinds.committee.files.rows import Records
from llm_lattice_tui.kinds.committee.free import (
    MARKED_WORDS,
    FreeForm,
    is_marked,
    is_number,
    read_gold,
)
from llm_lattice_tui.kinds.committee.questions import LETTERS
from llm_lattice_tui.tables.cells import spelling

AS_FREE = "ask for free answers with --answers number or --answers free"
# The names of a column of classes, and of the texts that are sorted into them.
CLASS_COLUMN = re.compile(r"(.*_)?(label|class|category|intent|sentiment|topic|type|rating|stars)")
TEXT_COLUMNS = ("text", "sentence", "hypothesis", "sentence2", "sentence_2")
# Classes come up at least so often on average, and at most this share of the rows is alone in one.
ROWS_PER_CLASS, ALONE = 3, 0.15
# In fewer rows, classes may well all differ.
FEW_ROWS = 5

_YES_OR_NO = {"yes", "no", "maybe", "true", "false"}
# A small whole number may stand for a class.
_CODE = re.compile(r"-1|\d|10")


def are_free(records: Records, layout: QuestionColumns, given: list[str]) -> bool:
    """Return whether the answers are free ones and no classes, or refuse if that is unclear."""
    own = [name for name in records.names if not IDENTIFIER.fullmatch(name)]
    rows = (tuple(as_text(row.cells.get(name)) for name in own) for row in records.rows)
    # A repeated row is no sign that its answer is a class.
    counts = Counter(map(spelling, dict(zip(rows, given, strict=True)).values()))
    total, distinct = counts.total(), len(counts)
    if counts.keys() <= _YES_OR_NO or all(
        re.fullmatch(r"(option )?\W*[a-z]\W*", c) for c in counts
    ):
        return False
    differ = distinct >= NEARLY_ALL * total
    if differ and all(map(is_marked, given)):
        return True
    alone = sum(count == 1 for count in counts.values())
    recur = total >= ROWS_PER_CLASS * distinct and alone <= max(1, ALONE * total)
    are_codes = all(map(_CODE.fullmatch, counts))
    are_amounts = not are_codes and all(map(is_number, given))
    sorts_texts = layout.question in TEXT_COLUMNS
    # A column named "answer" speaks against classes as much as one named "text" speaks for them.
    suggests_classes = sorts_texts and (layout.answer != "answer" or recur)
    if suggests_classes or CLASS_COLUMN.fullmatch(layout.answer or ""):
        if not differ or total < FEW_ROWS or (sorts_texts and not are_amounts):
            return False
    elif differ:
        # Two words in two rows may be another language's yes and no.
        if total != 2 or are_amounts:
            return True
    elif are_amounts and (distinct > len(LETTERS) or not recur):
        return True
    elif distinct > len(LETTERS):
        return not recur
    elif are_codes:
        if distinct <= 2 or (recur and layout.answer == "target"):
            return False
    elif not are_amounts and (recur or distinct <= 2):
        return False
    raise records.error(
        None,
        f"the {distinct:,} distinct answers in {counted(total, 'row')} may be classes or free "
        f"answers. Offer them as the choices with --column choices= or {AS_FREE}",
    )


def form_in(records: Records, given: list[str]) -> FreeForm:
    """Return how the answers are compared, or refuse a file in which nearly all are numbers."""
    others = [at for at, gold in enumerate(given) if not is_number(gold)]
    if not others:
        return "number"
    # Compared as texts, the reply "5" would miss the answer "5 km".
    with_units = sum(bool(re.fullmatch(r"\W?[\d.,]+ ?\D{0,20}", given[at])) for at in others)
    if len(given) - len(others) + with_units >= NEARLY_ALL * len(given):
        raise records.error(
            records.rows[others[0]],
            f"the answer {quoted(given[others[0]], 40)} is no plain number, though the answers "
            "seem to be numbers. Correct it, or say how they are compared with --answers number "
            "or --answers free",
        )
    return "free"


def read_golds(records: Records, given: list[str], form: FreeForm) -> list[str]:
    """Return each right answer in its one spelling, or refuse the first that cannot be read."""
    golds = [
        None if re.match(r"""[\[{]\s*["']""", each) else read_gold(each, form) for each in given
    ]
    if None in golds:
        raise _unreadable(records, given, golds, form)
    return [gold for gold in golds if gold]


def _unreadable(
    records: Records, given: list[str], golds: list[str | None], form: FreeForm
) -> InputError:
    at, count = golds.index(None), golds.count(None)
    if form == "number":
        cause = "is not one number, written as in 1,200.5 or 1/3"
        advice = "Correct it, or compare texts with --answers free"
    else:
        cause = f"is not one text of at most {MARKED_WORDS} words"
        advice = "Give one short answer, or take its closing number with --answers number"
    others = f" ({count:,} rows have such an answer)" if count > 1 else ""
    return records.error(
        records.rows[at], f"the answer {quoted(given[at], 40)} {cause}{others}. {advice}"
    )
