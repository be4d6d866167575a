"""Packed files and workbooks are read as the plain file is, within the same limits."""

import bz2
import gzip
import io
import json
import subprocess
import sys
import zipfile
from datetime import date
from pathlib import Path

import openpyxl
import polars as pl
import pytest
from helpers import command

from llm_lattice_tui import fit, load
from llm_lattice_tui.base.disk import MIB
from llm_lattice_tui.errors import InputError
from llm_lattice_tui.kinds.committee.files.reader import read_questions
from llm_lattice_tui.kinds.group.scores import read_scores
from llm_lattice_tui.tables.files import zstd

PACK = {".gz": gzip.compress, ".bz2": bz2.compress, ".zst": zstd.compress}
HEADER = ["question", "A", "B", "answer"]
QUIZ = [HEADER, ["Which is a fruit?", "pear", "oak", "A"], ["Legs of a dog?", 3, 4, "B"]]
LOG = [["k", "n", "n_up"], *([k, 100, 50 + 10 * k] for k in (-4, -2, 0, 2, 4))]
CURVE = [[-0.8, 0.05], [-0.4, 0.25], [0, 0.5], [0.4, 0.75], [0.8, 0.95]]


def as_csv(rows):
    return "".join(",".join(map(str, row)) + "\n" for row in rows).encode()


def workbook(rows, formats=(), merged=(), others=()):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for cell in formats:
        book.active[cell].number_format = formats[cell]
    for cells in merged:
        book.active.merge_cells(cells)
    for name in others:
        book.create_sheet(name, 0).append(others[name])
    book.save(saved := io.BytesIO())
    return saved.getvalue()


def edited(data, old, new):
    """The workbook with a change in its sheet's XML."""
    result = io.BytesIO()
    source = zipfile.ZipFile(io.BytesIO(data))
    assert old in source.read("xl/worksheets/sheet1.xml")
    with zipfile.ZipFile(result, "w", zipfile.ZIP_DEFLATED) as target:
        for name in source.namelist():
            part = source.read(name)
            target.writestr(name, part.replace(old, new) if "sheet1" in name else part)
    return result.getvalue()


@pytest.fixture
def saved(tmp_path):
    def save(name, data):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(data)
        return tmp_path / name

    return save


def content(path):
    return [(item.text, *item.choices, item.answer) for item in read_questions(path, {}).items]


@pytest.mark.parametrize("ending", [".csv.gz", ".csv.bz2", ".csv.zst", ".xlsx"])
def test_every_reader_gives_what_the_plain_file_gives(saved, ending):
    def contained(name, rows):
        data = workbook(rows) if ending == ".xlsx" else PACK[ending[4:]](as_csv(rows))
        return saved(name + ending, data)

    assert content(contained("quiz", QUIZ)) == [
        ("Which is a fruit?", "pear", "oak", 0),
        ("Legs of a dog?", "3", "4", 1),
    ]
    scores = contained("scores", [["model", "mmlu"], ["a", 71.5]])
    assert read_scores(scores).columns == {"mmlu": {"a": 71.5}}
    log, plain = fit(contained("logs/log", LOG).parent), fit(saved("log.csv", as_csv(LOG)))
    assert log.couplings.equals(plain.couplings)
    assert log.name == "log"
    curve = contained("transition_prob_50_0.2_toy", CURVE)
    plain = fit(saved("transition_prob_50_0.2_toy.txt", as_csv(CURVE)))
    assert (fit(curve).name, fit(curve).majority_force.rows()) == (
        "toy",
        plain.majority_force.rows(),
    )


def test_a_point_in_scores_marks_thousands_only_where_the_table_shows_it(saved):
    rows = [["model", "x"], ["a", 5.125], ["b", 6000]]
    assert read_scores(saved("s.xlsx", workbook(rows))).columns["x"] == {"a": 5.125, "b": 6000}
    with pytest.raises(InputError, match="units or thousands"):
        read_scores(saved("s.csv", b"model,x\na,5.125\nb,6.000\n"))
    for other, values in (("0.5", [5.125, 6]), ("0,5", [5125, 6000])):
        path = saved("s.csv", f"model;x;y\na;5.125;{other}\nb;6.000;1\n".encode())
        assert [*read_scores(path).columns["x"].values()] == values


@pytest.mark.parametrize("formats", [{}, {"B2": "0", "C2": "0"}])
def test_long_whole_numbers_keep_every_digit(saved, formats):
    rows = [HEADER, ["Odd?", 1234567890123451, 1234567890123452, "A"]]
    path = saved("quiz.xlsx", workbook(rows, formats))
    assert content(path) == [("Odd?", "1234567890123451", "1234567890123452", 0)]


def test_packed_parquet_and_joined_packed_files(saved):
    pl.DataFrame({"model": ["a"], "x": [2]}).write_parquet(data := io.BytesIO())
    assert read_scores(saved("s.parquet.gz", gzip.compress(data.getvalue()))).columns == {
        "x": {"a": 2}
    }
    for suffix, pack in PACK.items():
        parts = pack(as_csv(QUIZ[:2])) + pack(as_csv(QUIZ[2:]))
        assert len(content(saved("quiz" + suffix, parts))) == 2
        with pytest.raises(InputError, match="damaged or cut short"):
            content(saved("quiz" + suffix, parts[:-9]))


def test_a_results_folder_keeps_a_packed_file_under_both_suffixes(saved, server, capsys):
    server.reply, server.tokens = (lambda *_: "A"), (lambda _: [("A", 0.0)])
    rows = "\n".join(json.dumps(dict(zip(HEADER, row, strict=True))) for row in QUIZ[1:])
    path = saved("quiz.jsonl.gz", gzip.compress(rows.encode()))
    options = ["--model", "toy", "--size", 2, "--rounds", 1, "--set", "run.replicas=1", "--json"]
    (study,) = command(capsys, "committee", path, *options).json["studies"]
    assert (Path(study["path"]) / "questions.jsonl.gz").read_bytes() == path.read_bytes()
    assert (study["name"], study["committees"][0]["vote"]) == ("quiz", 0.5)
    assert load(study["path"]).runs["question"].n_unique() == 2


def test_cells_are_read_as_their_author_saw_them(saved):
    rows = [
        ["Our quiz"],
        ["passage", *HEADER],
        ["One,\n\"two\"", "Spy?", 7, "007 too", "A"],
        [None, "Share?", 0.07, 1.1, "B"],
        ["Three", "When?", date(2024, 5, 1), True, "A"],
    ]  # fmt: skip
    formats = {"C3": "000", "C4": "0%", "D4": "0.00"}
    path = saved("quiz.xlsx", workbook(rows, formats, ["A1:E1", "A3:A4"], {"Empty": []}))
    items = read_questions(path, {}).items
    assert [item.choices for item in items] == [
        ("007", "007 too"),
        ("7%", "1.10"),
        ("2024-05-01", "TRUE"),
    ]
    assert (items[1].whole, items[1].where) == ('Passage: One,\n"two"\n\nShare?', "row 4")


SUM = workbook([HEADER, ["Sum?", "=1+1", 3, "A"]])


def test_a_formula_gives_its_stored_value_and_a_wrong_size_cuts_nothing_off(saved):
    stored = edited(edited(SUM, b"<v />", b"<v>2</v>"), b'ref="A1:D2"', b'ref="A1:A1"')
    assert content(saved("quiz.xlsx", stored)) == [("Sum?", "2", "3", 0)]


UNCLEAR = {
    "the sheets Notes and Sheet all hold cells": workbook(QUIZ, others={"Notes": ["Hello"]}),
    "cell B2 is a formula without a stored value": SUM,
    "B2 is a formula without": edited(SUM, b"<v />", b"<v>0</v>"),
    "cell B3 holds 1900-01-03.* as d-mmm; format": workbook(QUIZ, {"B3": "d-mmm"}),
    r"cell C3 holds 4 but shows it as \$0": workbook(QUIZ, {"C3": "$0"}),
    "cell B2 holds the error #REF!": workbook([HEADER, ["Which?", "#REF!", "x", "B"]]),
    "the file is empty": workbook([]),
    "damaged spreadsheet": SUM[:-100],
}


@pytest.mark.parametrize("cause", UNCLEAR)
def test_an_unclear_workbook_is_refused_with_the_cause(saved, cause):
    with pytest.raises(InputError, match=cause):
        content(saved("quiz.xlsx", UNCLEAR[cause]))


UNDER_A_CAP = """
import resource, sys
from pathlib import Path
import psutil
import llm_lattice_tui.tables.workbooks
from llm_lattice_tui.errors import InputError
from llm_lattice_tui.kinds.committee.files.reader import read_questions
from llm_lattice_tui.kinds.group.scores import read_scores

cap = psutil.Process().memory_info().vms + 200 * 2**20
resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
for path in map(Path, sys.argv[1:]):
    try:
        read_scores(path) if path.stem == "scores" else read_questions(path, {})
    except InputError as error:
        print(error)
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="only Linux holds a process to RLIMIT_AS")
def test_a_small_file_that_holds_too_much_is_refused_under_a_cap_on_memory(saved):
    quiz = workbook(QUIZ)
    far = b'<row r="999999999"><c r="A999999999"><v>1</v></c></row></sheetData>'
    merged = b'</sheetData><mergeCells><mergeCell ref="A1:XFD1048576"/></mergeCells>'
    # Each of these formats allows parts to be joined, here to 8 GiB.
    files = {f"quiz{suffix}": pack(b"a" * 8 * MIB) * 1024 for suffix, pack in PACK.items()}
    files |= {
        "scores.zst": files["quiz.zst"],
        "long.xlsx": edited(quiz, b"</sheetData>", b" " * 65 * MIB + b"</sheetData>"),
        "far.xlsx": edited(quiz, b"</sheetData>", far),
        "merged.xlsx": edited(quiz, b"</sheetData>", merged),
    }
    paths = [saved(name, data) for name, data in files.items()]
    ran = subprocess.run([sys.executable, "-c", UNDER_A_CAP, *paths], capture_output=True)
    assert ran.returncode == 0, ran.stderr
    limits = ["256 MiB"] * 3 + ["1,024 MiB", "64 MiB"] + ["5,000,000 cells"] * 2
    for said, limit in zip(ran.stdout.decode().splitlines(), limits, strict=True):
        assert f"limit of {limit}" in said
