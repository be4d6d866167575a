"""Question files: every shape gives the same questions, or names its fault by row."""

import csv
import io
import json
from pathlib import Path

import polars as pl
import pytest

from llm_lattice_tui.errors import InputError
from llm_lattice_tui.kinds.committee.files.reader import read_questions
from llm_lattice_tui.kinds.committee.files.rows import MAX_BYTES

PUBLIC = Path(__file__).parents[3] / "shared" / "questions"
public = pytest.mark.skipif(not PUBLIC.exists(), reason="the files are not beside the checkout")

# The question, its choices, and the index of the right one.
QUIZ = [
    ("Which is a fruit?", ("pear", "leek", "oak, when young"), 0),
    ('Who said "eureka"?\nPick one.', ("Gödel", "Archimedes", "O'Neill"), 1),
    ("=SUM({a}, {0}) [red]$x^2$ <b>?", ("{choices}", "=1+1", "[/red]"), 2),
]


def table(header, row, **dialect):
    text = io.StringIO()
    rows = [row(*each) for each in QUIZ]
    csv.writer(text, **dialect).writerows([header.split(","), *rows] if header else rows)
    return text.getvalue()


def lines(row):
    return "".join(json.dumps(row(*each)) + "\n" for each in QUIZ)


def plain(question, choices, answer):
    return {"question": question, "choices": list(choices), "answer": answer}


def flat(question, choices, answer):
    return [question, *choices, "ABC"[answer]]


def arc(labels):
    def row(question, choices, answer):
        listed = [{"text": t, "label": mark} for t, mark in zip(choices, labels, strict=True)]
        return {"question": {"stem": question, "choices": listed}, "answerKey": labels[answer]}

    return row


def two_lists(question, choices, answer):
    both = {"text": list(choices), "label": [*"ABC"]}
    return {"question": question, "choices": both, "answerKey": "ABC"[answer]}


def by_letter(question, choices, answer):
    options = dict(reversed([*zip("ABC", choices, strict=True)]))
    return {"question": question, "options": options, "answer": "ABC"[answer]}


def in_one_cell(spell):
    return table("input,choices,target", lambda q, c, a: [q, spell(c), "ABC"[a]])


COLUMNS = table("question,A,B,C,answer", flat)
SAVED = {
    "ARC": lines(arc("ABC")),
    "ARC, labelled from 1": lines(arc("123")),
    "MMLU": table("", flat),
    "MMLU, under a title": "sep=,\nOur quiz,,,,\n\n" + table("", flat),
    "MMLU, with tabs": table("", flat, delimiter="\t"),
    "Inspect": lines(lambda q, c, a: {"input": q, "choices": c, "target": "ABC"[a]}),
    "a JSON list in a cell": in_one_cell(json.dumps),
    "a Python list in a cell": in_one_cell(list),
    "a NumPy array in a cell": in_one_cell(lambda c: f"[{' '.join(map(repr, c))}]"),
    "bars in a cell": in_one_cell(" | ".join),
    "lettered lines in a cell": in_one_cell(lambda c: "A. {}\nB. {}\nC. {}".format(*c)),
    "from 0": lines(plain),
    "from 1": lines(lambda q, c, a: plain(q, c, a + 1)),
    "the answer's text": lines(lambda q, c, a: plain(q, c, c[a].upper())),
    "a letter and its text": lines(lambda q, c, a: plain(q, c, f"({'abc'[a]}) {c[a]}")),
    "two lists": lines(two_lists),
    "two columns of lists": table(
        "question,choices.text,choices.label,answerKey",
        lambda q, c, a: [q, list(c), [*"ABC"], "ABC"[a]],
    ),
    "a table by letter": lines(by_letter),
    "lettered columns": COLUMNS,
    "numbered columns": table("question,choice0,choice1,choice2,label", lambda q, c, a: [q, *c, a]),
    "Excel": "\ufeffsep=;\r\n"
    + table("Question,Option A,Option B,Option C,Correct Answer", flat, delimiter=";"),
    "a title and gaps": "Our quiz,,,,\n\n" + COLUMNS.replace("A\r\n", "A\r\n,,,,\r\n\r\n"),
    "a total": COLUMNS + "Total,,,,3\n",
    "JSON": json.dumps([plain(*each) for each in QUIZ], indent=2),
    "JSON under a key": json.dumps({"name": "quiz", "data": [plain(*each) for each in QUIZ]}),
    "JSON under two keys": json.dumps({"quiz": {"items": [plain(*each) for each in QUIZ]}}),
    "JSON from pandas": json.dumps(
        {key: dict(enumerate(plain(*each)[key] for each in QUIZ)) for key in plain(*QUIZ[0])}
    ),
    "JSON by id": json.dumps({f"q{n}": plain(*each) for n, each in enumerate(QUIZ)}),
}
TICKETS = "text,label\nI was charged twice,Billing\nIt crashes,technical\nRefund me,billing. \n"


@pytest.fixture
def read(tmp_path):
    def read_text(text, answers="auto", encoding="utf-8", **columns):
        (tmp_path / "quiz").write_bytes(text.encode(encoding))
        return read_questions(tmp_path / "quiz", columns, answers)

    return read_text


def content(questions):
    return [(item.text, item.choices, item.answer) for item in questions.items]


@pytest.mark.parametrize("shape", SAVED)
def test_every_shape_gives_the_same_questions(shape, read):
    questions = read(SAVED[shape])
    assert content(questions) == QUIZ
    assert questions.fingerprint == read(COLUMNS).fingerprint


@pytest.mark.parametrize("row", [plain, two_lists, by_letter, arc("ABC")])
def test_parquet_does_too(row, tmp_path):
    pl.DataFrame([row(*each) for each in QUIZ]).write_parquet(tmp_path / "quiz.parquet")
    questions = read_questions(tmp_path / "quiz.parquet", {})
    assert content(questions) == QUIZ
    assert questions.items[2].where == "row 3"


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_and_other_encodings(encoding, read):
    assert content(read(COLUMNS, encoding=encoding)) == QUIZ


def test_a_first_question_of_several_lines_is_no_title(read):
    assert (
        read('"Read this.\nWhich?",p,q,r,B\nAnd?,p,q,r,A\n').items[0].text == "Read this.\nWhich?"
    )


def test_it_says_how_the_file_was_understood(read):
    questions = read(SAVED["numbered columns"])
    assert questions.understood == (
        "Read as CSV: 3 questions in question. "
        "The choices are in choice0 to choice2, and label is an index from 0."
    )
    assert [item.where for item in questions.items] == ["line 2", "line 3", "line 5"]
    assert "Left out as a total: line 6" in read(SAVED["a total"]).understood


@pytest.mark.parametrize("foot", ["", "Total,3\n", "TOTAL:,\n"])
def test_without_choices_they_are_the_distinct_answers(foot, read):
    items = read(TICKETS + foot).items
    assert [item.choices[item.answer].lower() for item in items] == [
        "billing",
        "technical",
        "billing",
    ]
    assert {len(item.choices) for item in items} == {2}


def test_other_columns_are_placeholders_but_the_answer_is_not(read):
    text = lines(lambda q, c, a: {**plain(q, c, a), "Meta": {"Sub topic": "{x}"}})
    assert read(text).items[0].extra == {"meta_sub_topic": "{x}"}


def test_columns_can_be_named(read):
    text = table("Frage,x,y,z,Lösung", flat)
    assert content(read(text, question="Frage", choices="x,y,z", answer="Lösung")) == QUIZ
    with pytest.raises(InputError, match="--column question=THEIRS"):
        read(text)


@pytest.mark.parametrize("withheld", [None, "", -1])
def test_a_file_may_have_no_answers(withheld, read):
    questions = read(lines(lambda q, c, _: plain(q, c, withheld)))
    assert content(questions) == [(q, c, None) for q, c, _ in QUIZ]
    assert "No answers" in questions.understood


@pytest.mark.parametrize(
    ("text", "readings"),
    [
        ("question,A,B,C,answer\nx?,p,q,r,1\ny?,p,q,r,2\n", {"from-0": [1, 2], "from-1": [0, 1]}),
        ("question,A,B,answer\n1-1?,1,0,0\n0+1?,1,0,1\n", {"text": [1, 0], "from-0": [0, 1]}),
        ("question,A,B,answer\nBlood?,B,A,A\nNote?,B,A,B\n", {"letter": [0, 1], "text": [1, 0]}),
    ],
)
def test_an_ambiguous_answer_names_the_option_that_settles_it(text, readings, read):
    options = " or ".join(f"--answers {name}" for name in readings)
    with pytest.raises(InputError, match=f"line 2: the answer .* could mean .*{options}"):
        read(text)
    for name, indices in readings.items():
        assert [item.answer for item in read(text, name).items] == indices


FIRST = json.dumps(plain(*QUIZ[0])) + "\n"
FAULTS = [
    (COLUMNS.replace("Neill,B", "Neill,E"), 'line 3: the answer "E" is none of its 3 choices'),
    (lines(lambda q, c, a: plain(q, c, [0, 1, 7][a])), 'line 3: the answer "7" is none'),
    (COLUMNS.replace("Neill,B", "Neill,"), "line 3: it has no answer"),
    (COLUMNS + 'Which is a fruit?,pear,leek,"oak, when young",B', "line 6: it repeats .* line 2"),
    ("id,text,label\n1,Hi,a\n2,Ho,c\n3,Hi,c\n", "line 4: it repeats the question of line 2, with"),
    (COLUMNS.replace("Which is a fruit?", ""), "line 2: the question is empty"),
    (COLUMNS.replace("leek", ""), "line 2: choice B is empty"),
    (COLUMNS.replace('"oak, when young"', "oak, when young"), "line 2: more cells than"),
    (FIRST + json.dumps(plain("x", "a", 0)), "line 2: it has only one choice"),
    (FIRST + json.dumps(plain("x", range(27), 0)), "line 2: it has 27 choices"),
    (FIRST + json.dumps(plain("x", "ab", [0, 1])), "line 2: it has 2 answers"),
    (FIRST + json.dumps(plain("x" * 1_000_001, "ab", 0)), "line 2: .* limit of 1,000,000"),
    (f"// ours\n[{FIRST}]", "line 1: not valid JSON"),
    (FIRST + FIRST[:30], "line 2: not one whole JSON object"),
    ("text,label\n" + "".join(f"t{n},class {n}\n" for n in range(30)), "line 28: .* 26 is the"),
    ("question,prompt,gold,target\na,b,c,d\n", "gold and target could hold the answer"),
    ("question,A,B,D,answer\nx,p,q,r,A\n", "not one whole run of choices"),
    ("question,first,second,answer\nx,p,q,A\ny,p,q,B\n", "--column choices=THEIRS"),
    ('question,choices,answer\nx,"a,b",A\ny,"1,000,2",B\n', "line 3: commas split it"),
    ("question,A,B,answer\n", "there is no question"),
    ("[" * 100 + "]" * 100, "deeper than the limit"),
    (json.dumps({f"c{n}": 1 for n in range(201)}), "limit of 200 columns"),
]  # fmt: skip


@pytest.mark.parametrize(("text", "cause"), FAULTS, ids=range(len(FAULTS)))
def test_a_fault_is_named(text, cause, read):
    with pytest.raises(InputError, match=cause):
        read(text)


@pytest.mark.slow
def test_too_large_a_file_is_refused(read, tmp_path):
    with pytest.raises(InputError, match="limit of 200,000 questions"):
        read(FIRST * 200_001)
    with (tmp_path / "quiz").open("wb") as file:
        file.truncate(MAX_BYTES + 1)
    with pytest.raises(InputError, match="limit of 256 MiB"):
        read_questions(tmp_path / "quiz", {})


@public
def test_arc_loads_as_its_authors_saved_it():
    path = PUBLIC / "arc-challenge-dev.jsonl"
    rows = [json.loads(line) for line in path.read_text().splitlines()]
    items = read_questions(path, {}).items
    for row, item in zip(rows, items, strict=True):
        texts = {choice["label"]: choice["text"].strip() for choice in row["question"]["choices"]}
        assert (item.text, item.choices) == (row["question"]["stem"].strip(), (*texts.values(),))
        assert item.choices[item.answer] == texts[row["answerKey"]]
    assert {len(item.choices) for item in items} == {3, 4, 5}


@public
def test_and_so_does_mmlu():
    path = PUBLIC / "mmlu-astronomy-dev.csv"
    rows = [[cell.strip() for cell in row] for row in csv.reader(io.StringIO(path.read_text()))]
    expected = [(row[0], tuple(row[1:5]), "ABCD".index(row[5])) for row in rows]
    assert content(read_questions(path, {})) == expected


def test_a_long_question_is_read_without_a_header_too(tmp_path):
    (path := tmp_path / "long.csv").write_text(f"Which?,x,y,A\n{'word ' * 40_000}?,x,y,B\n")
    assert [item.answer for item in read_questions(path, {}).items] == [0, 1]
