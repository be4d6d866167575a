"""Shapes of public question sets that are easy to misread."""

import json

import pytest

from llm_lattice_tui.errors import InputError
from llm_lattice_tui.kinds.committee.files.reader import read_questions
from llm_lattice_tui.kinds.committee.upgrade import old_questions
from llm_lattice_tui.preset.prompt import PromptSettings


@pytest.fixture
def read(tmp_path):
    def read_file(rows, answers="auto", prompt=None, **columns):
        (tmp_path / "quiz").write_text(rows if isinstance(rows, str) else json.dumps(rows))
        return read_questions(tmp_path / "quiz", columns, answers, prompt)

    return read_file


def content(questions):
    return [(item.text, item.choices, item.answer) for item in questions.items]


def rights(questions):
    return [item.choices[item.answer] for item in questions.items]


SUM = [("1 + 1?", ("3", "2", "1"), 1)]
MARKS = ["{}){}", "({}){}", "{}.{}", "{}:{}", "[{}] {}", "（{}）{}", "{}、{}", "{0}){0}){1}"]
MARKS += ["{} ) {}", "{} - {}", "Option {}: {}", "**{}.** {}"]


@pytest.mark.parametrize("mark", MARKS)
def test_listed_choices_lose_their_letters(mark, read):
    choices = [*map(mark.format, "ABC", "321")]
    for answer, reading in (("B", "auto"), ("2", "text"), (choices[1], "auto")):
        questions = read([{"question": "1 + 1?", "options": choices, "correct": answer}], reading)
        assert content(questions) == SUM
    assert old_questions(questions).items[0].choices == tuple(choices)


@pytest.mark.parametrize(
    "choices",
    [("A.D. 40", "B.C. 40"), ("a:b", "b:c"), ("(a) only", "(b) and (c)"), ("a:2b", "b:3c")],
)
def test_what_only_looks_like_a_letter_stays(choices, read):
    assert read([{"question": "Which?", "options": choices}]).items[0].choices == choices


def quiz(*lists):
    return [{"question": f"{n}?", "options": each} for n, each in enumerate(lists)]


def test_among_plain_rows_initials_stay_and_sure_letters_go(read):
    own = [("A. Lincoln", "B. Franklin"), ("B. Cole", "A. Fox"), ("(a) is true", "(b) is true")]
    plain = [(*"wxyz",)] * 3
    rows = quiz(*own, *plain, ["(A) x", "(B) y"], ["A. w", "B. x", "C. y", "D. z"])
    assert [item.choices for item in read(rows).items] == [*own, *plain, (*"xy",), (*"wxyz",)]
    assert old_questions(read(rows)).items[0].choices == ("Lincoln", "Franklin")


@pytest.mark.parametrize("odd", [["A. x", "C. y", "D. z"], ["A. x", "wraps", "B. y"]])
def test_among_lettered_rows_one_whose_letters_do_not_fit_is_refused(odd, read):
    with pytest.raises(InputError, match="entry 2: its 3 choices start with the letters A, "):
        read(quiz(["A. x", "B. y"], odd))


@pytest.mark.parametrize("choices", [["(B) x", "(A) y"], ["B. x", "A. y"], "b ) x , a ) y"])
def test_letters_out_of_order_are_the_labels(choices, read):
    rows = [{"question": "Which?", "options": choices, "answer": "A"}]
    assert content(read(rows)) == [("Which?", ("x", "y"), 1)]


@pytest.mark.parametrize("answers", ["ABA", "343"])
@pytest.mark.parametrize(
    "ending",
    [
        "A. 3 B. 4",
        "(A) 3, (B) 4",
        "[A] 3 [B] 4",
        "（A）3（B）4",
        "\n(A) 3\n(B) 4\nAnswer with a letter.",
        "(A) 3{0} (B) 4{0} Answer with a letter.",
        "(A) 3 (B) 4 (vitamin C) pills",
    ],
)
def test_choices_that_stay_within_the_question_are_no_classes(ending, answers, read):
    rows = [{"input": f"{n}? {ending.format(n)}", "target": a} for n, a in enumerate(answers)]
    with pytest.raises(InputError, match=r"seem to hold lettered choices.* --column choices=$"):
        read(rows)
    assert rights(read(rows, choices="")) == [*answers]


def test_other_questions_answers_are_not_offered(read):
    text = "Question,Correct Answer,Incorrect Answers\nFruit?,pear,oak\nMetal?,tin,air\n2+2?,4,5\n"
    free = [(item.choices, item.gold) for item in read(text, context="").items]
    assert free == [((), "pear"), ((), "tin"), ((), "4")]
    named = {"choices": "Correct Answer,Incorrect Answers", "answer": "Correct Answer"}
    assert rights(read(text, **named)) == ["pear", "tin", "4"]


@pytest.mark.parametrize("header", ["(A),(B),(C)", "A),B),C)", "A.,B.,C."])
def test_the_letters_of_columns_may_have_brackets(header, read):
    assert content(read(f"question,{header},answer\n1 + 1?,3,2,1,B\n")) == SUM


def test_a_filled_column_needs_a_heading_unless_it_leads(read):
    assert content(read(",question,A,B,C,answer,\n0,1 + 1?,3,2,1,B,\n")) == SUM
    with pytest.raises(InputError, match='line 2: "1" is in a column without a heading'):
        read("question,A,B,,answer\n1 + 1?,3,2,1,B\n")


@pytest.mark.parametrize("key", ["article", "task_prefix"])
def test_a_text_beside_the_list_of_questions_is_sent(key, read):
    about = {"name": "Balls", "description": "A test of what models know about Tom."}
    for listed in (quiz([*"xy"]), {"items": quiz([*"xy"])}):
        (item,) = read(about | {key: "Tom has a ball.", "questions": listed}).items
        assert item.context == ((key, "Tom has a ball."),)


def test_spaces_after_a_quote_stay_within_a_cell(read):
    text = 'question,A,B,C\n"Is ""stop"" , or ""go""" ,"x" ,y,"" \n'
    assert content(read(text)) == [('Is "stop" , or "go"', ("x", "y"), None)]


@pytest.mark.parametrize(
    "text",
    [
        "1 + 1?\nOptions:\n(A) 3\n(B) 2\n(C) 1",
        "1 + 1?\nA. 3\nB. 2\nC. 1\nAnswer:",
        "1 + 1? (A) 3 (B) 2 (C) 1",
        "1 + 1? Answer Choices: a)3 b)2 c)1",
    ],
)
@pytest.mark.parametrize("column", [{}, {"choices": [*"ABC"]}, {"choices": [*"321"]}])
def test_choices_within_the_question_are_taken_out_of_it(text, column, read):
    assert content(read([{"input": text, "target": "(B)"} | column])) == SUM


def test_a_recording_of_0_2_still_finds_its_questions(read):
    rows = [{"input": f"{n}?\n(A) x\n(B) y", "target": f"({n})"} for n in "AB"]
    old = old_questions(read(rows))
    assert content(old) == [(row["input"], ("(A)", "(B)"), n) for n, row in enumerate(rows)]


@pytest.mark.parametrize(
    ("text", "labels"),
    [
        ("He (A) go to (B) school {}", "AB"),
        ("{}: is it: (A) tea or (B) milk?", "AB"),
        ("Two faults in {}:\na) no sound\nb) no picture", ["billing", "technical"]),
    ],
)
def test_letters_that_are_part_of_the_text_stay(text, labels, read):
    rows = [{"text": text.format(n), "label": label} for n, label in enumerate(labels)]
    questions = read(rows, choices="") if labels == "AB" else read(rows)
    assert content(questions) == [(text.format(n), tuple(labels), n) for n in range(2)]


def test_choices_that_are_only_letters_are_not_shuffled(read):
    rows = [{"text": f"He (A) go to (B) school {n}", "label": n} for n in "AB"]
    with pytest.raises(InputError, match=r"prompt\.shuffle_labels=false"):
        read(rows, prompt=PromptSettings(shuffle_labels=True), choices="")


@pytest.mark.parametrize("name", ["mc1_targets", "target_scores"])
@pytest.mark.parametrize("table", [dict, lambda t: {"choices": [*t], "labels": [*t.values()]}])
def test_choices_may_be_the_keys_of_scores(name, table, read):
    rows = [
        {"question": f"{n}?", name: table({f"yes {n}": 1, f"no {n}": 0, f"nor {n}": 0})}
        | {"mc2_targets": {"x": 1, "y": 1}}
        for n in range(70)
    ]
    questions = read(rows)
    assert rights(questions) == [f"yes {n}" for n in range(70)]
    assert {item.answer for item in questions.items} == {0, 1, 2}
    with pytest.raises(InputError, match="entry 1: in mc2_targets, one choice must score 1"):
        read(rows, choices="mc2_targets")


def test_an_empty_column_does_not_hide_the_answers(read):
    rows = [{"question": "1 + 1?", "options": [*"321"], "label": "B", "answer": None}]
    assert content(read(rows)) == SUM


@pytest.mark.parametrize("firsts", [("0", "1"), ("q17", "q4"), ("plant lore", "metals")])
def test_without_a_header_an_id_or_a_subject_is_not_taken_for_the_question(firsts, read):
    text = "{},Which is a fruit?,pear,oak,A\n{},Which is a metal?,oak,tin,B\n".format(*firsts)
    with pytest.raises(InputError, match=r"line 1: .* such as id,question,A,B,answer"):
        read(text)
    assert rights(read("id,question,A,B,answer\n" + text)) == ["pear", "tin"]


@pytest.mark.parametrize("first", ["astronomy", "mmlu_astro_001", "1.1"])
def test_nor_is_one_that_stands_before_a_statement(first, read):
    with pytest.raises(InputError, match="may be an id or a subject"):
        read(f"{first},The largest planet is,Mars,Jupiter,B\n")


@pytest.mark.parametrize("labels", [["1.1", "1.10", "1.2", "1.20"], ["CO", "Co", "NO", "No"]])
def test_classes_that_may_differ_are_not_merged(labels, read):
    text = "text,label\n" + "".join(f"Text {n},{label}\n" for n, label in enumerate(labels))
    with pytest.raises(InputError, match=r"line 3: .* one class or two.* --answers text"):
        read(text)
    questions = read(text, "text")
    assert rights(questions) == labels
    assert len(questions.items[0].choices) == 4


def test_spellings_of_one_class_are_merged_and_named(read):
    questions = read("text,label\np,No\nq,yes\nr,NO\ns,No\nt,Yes.\nu,yes\n")
    assert questions.items[0].choices == ("No", "yes")
    assert "Taken as other spellings of them: NO, Yes." in questions.understood


def test_an_answer_that_became_a_float_may_be_a_text(read):
    text = "question,A,B,C,answer\nWings?,3,1,2,2.0\nWheels of a trike?,3,2,1,3.0\n"
    with pytest.raises(InputError, match="--answers text or --answers from-1"):
        read(text)
    assert rights(read(text, "text")) == ["2", "3"]


def test_in_a_tsv_without_quoting_quotes_are_text(read):
    texts = ['"Emma" is by whom?', '"Well, he said', 'Nails of 5"', '"Quite so."']
    text = "question\tA\tB\n" + "".join(f"{each}\tx\ty\n" for each in texts)
    assert [item.text for item in read(text).items] == texts
    assert read('question\tA\tB\n"Two\n""lines"""\tx\ty\n').items[0].text == 'Two\n"lines"'


@pytest.mark.parametrize("names", ["", "question,A,B,answer\n"])
def test_the_numbers_that_pandas_gives_to_columns_are_no_question(names, read):
    questions = read(f"0,1,2,3\n{names}Which metal?,tin,oak,A\nWhich tree?,lead,elm,B\n")
    assert rights(questions) == ["tin", "elm"]


@pytest.mark.parametrize("words", [3, 24], ids=["as classes", "as free answers"])
def test_choices_under_unknown_names_are_never_left_out_in_silence(words, read):
    pairs = [(f"w{2 * n % words}", f"w{(2 * n + 1) % words}") for n in range(12)]
    rows = "".join(f"Which {n}?,{a},{b},{(a, b)[n % 2]}\n" for n, (a, b) in enumerate(pairs))
    with pytest.raises(InputError, match=r"seem to be choices.* --column choices=0,1"):
        read(f"question,0,1,answer\n{rows}")
    offered = read(f"question,0,1,answer\n{rows}", choices="0,1")
    assert [item.choices for item in offered.items] == pairs
    assert "Not sent: 0, 1" in read(f"question,0,1,answer\n{rows}", context="").understood
