"""What of a question file reaches the model: which columns, in which order, and how often."""

import json
import random
from pathlib import Path

import pytest

from llm_lattice_tui.base import seeds
from llm_lattice_tui.errors import InputError
from llm_lattice_tui.kinds.committee.files.reader import read_questions
from llm_lattice_tui.kinds.committee.upgrade import old_questions
from llm_lattice_tui.preset.prompt import PromptSettings

LLMBAR = Path(__file__).parents[3] / "shared" / "questions" / "llmbar-natural.json"
WORDS = ["pear", "leek", "oak", "tin", "wool", "wren", "moth", "elm", "yew", "fig", "cod", "eel"]


@pytest.fixture
def read(tmp_path):
    def read_rows(rows, answers="auto", prompt=None, **columns):
        (tmp_path / "quiz.json").write_text(json.dumps(list(rows)))
        return read_questions(tmp_path / "quiz.json", columns, answers, prompt)

    return read_rows


def quiz(count=12, right=lambda n: n % 2, choices=lambda n: [f"x{n}", f"y{n}"], **columns):
    return [
        {"question": f"Question {n}?", "choices": choices(n), "answer": "ABCDE"[right(n)]}
        | {name: cell(n) for name, cell in columns.items()}
        for n in range(count)
    ]


def shown(questions):
    return [(item.whole, item.choices, item.answer) for item in questions.items]


def prose(n):
    return f"There was once a {WORDS[n]} that nobody had ever seen."


@pytest.mark.parametrize("name", ["passage", "Context", "premise", "sentence1", "article"])
def test_a_known_part_of_the_task_is_sent(name, read):
    questions = read(quiz(**{name: prose}))
    assert questions.context == [name.lower()]
    assert questions.items[1].whole == f"{name.capitalize()}: {prose(1)}\n\nQuestion 1?"
    assert questions.fingerprint != read(quiz(**{name: prose}), context="").fingerprint


def test_a_row_without_its_passage_is_mentioned(read):
    questions = read(quiz(passage=lambda n: prose(n) if n != 2 else None))
    assert questions.items[2].whole == "Question 2?"
    assert "There is no passage in 1 question, first at entry 3." in questions.understood


ASIDE = {
    "id": lambda n: WORDS[n],
    "key": lambda n: f"MC_{n * 977}",
    "copy": lambda n: n,
    "subject": lambda n: WORDS[n],
    "shelf": lambda n: WORDS[n % 3],
    "tags": lambda n: WORDS[:n],
    "explanation": prose,
    "solution": prose,
    "expected": lambda n: f"{'xy'[n % 2]}{n}",
    "passage": lambda n: None,
    "context": lambda n: f"{'AB'[n % 2]}. {'xy'[n % 2]}{n}",
}


def test_ids_categories_explanations_and_copies_of_the_answer_are_not_sent(read):
    questions = read(quiz(**ASIDE))
    assert shown(questions) == shown(read(quiz()))
    assert questions.understood.endswith(f"Not sent: {', '.join(ASIDE)}.")
    as_in_0_2 = [(i.text, i.choices, i.answer, dict(i.extra)) for i in questions.items]
    assert questions.fingerprint == seeds.digest(as_in_0_2)


@pytest.mark.parametrize(
    "cell",
    [prose, lambda n: prose(n % 2), lambda n: WORDS[n], lambda n: n * n + 0.5, lambda n: [["a"]],
     lambda n: prose(n) if n == 7 else ""],
)  # fmt: skip
def test_any_other_column_that_could_be_part_of_the_task_must_be_settled(cell, read):
    rows = quiz(passage=prose, blurb=cell)
    with pytest.raises(InputError, match=r"context=passage,blurb or .* context=passage \("):
        read(rows)
    assert read(rows, context="Blurb, passage").context == ["blurb", "passage"]
    assert "Not sent: passage, blurb." in read(rows, context="").understood
    assert read(rows, prompt=PromptSettings(alone="{blurb}")).context == ["passage", "blurb"]


@pytest.mark.parametrize("name", ["answer", "label"])
def test_the_answer_cannot_be_context(name, read):
    with pytest.raises(InputError, match=f"{name} holds the answer"):
        read([{"text": "Hi", "choices": ["x", "y"], name: "A"}], context=name)


def test_a_pair_of_sentences_needs_no_option(read):
    rows = [{"premise": prose(n), "hypothesis": "So.", "label": WORDS[n % 2]} for n in range(4)]
    assert read(rows).items[0].whole == f"Premise: {prose(0)}\n\nSo."


def pairs(labels, names=("output_1", "output_2")):
    return [
        {"input": f"Task {n}", names[0]: f"first {n}", names[1]: f"second {n}", "label": label}
        for n, label in enumerate(labels)
    ]


@pytest.mark.parametrize(
    ("rows", "better"),
    [
        (pairs([1, 2]), ["first", "second"]),
        (pairs([1] * 20), ["first"] * 20),
        (pairs([2] * 20), ["second"] * 20),
        (pairs(["B>A", "A>>B"], ("response_A", "response_B")), ["second", "first"]),
        (pairs(["model_b", "model_a"], ("response_a", "response_b")), ["second", "first"]),
    ],
)
def test_the_responses_to_judge_are_the_choices(rows, better, read):
    assert [item.choices[item.answer].split()[0] for item in read(rows).items] == better


def test_verdicts_that_are_not_certain_are_not_guessed(read):
    tied = read(pairs(["A>B", "A=B"], ("response_A", "response_B")))
    assert shown(tied) == [
        (f"Task {n}", (f"first {n}", f"second {n}", "tie"), 2 * n) for n in (0, 1)
    ]
    with pytest.raises(InputError, match="--column choices="):
        read(pairs([0, 1]))
    assert [item.answer for item in read(pairs([0, 1]), "from-0").items] == [0, 1]


@pytest.mark.skipif(not LLMBAR.exists(), reason="the file is not beside the checkout")
def test_llmbar_gives_the_same_prompts_wherever_the_better_output_stands(read):
    rows = json.loads(LLMBAR.read_text())
    assert [item.answer + 1 for item in read(rows).items] == [row["label"] for row in rows]

    def with_better_at(place):
        for row in rows:
            better, worse = row[f"output_{row['label']}"], row[f"output_{3 - row['label']}"]
            yield row | {f"output_{place}": better, f"output_{3 - place}": worse, "label": place}

    assert shown(read(with_better_at(1))) == shown(read(with_better_at(2)))


def four(n):
    return [f"{word} {n}" for word in WORDS[:4]]


def test_a_telling_order_is_dealt_alike_whichever_place_told(read):
    first = read(quiz(200, lambda _: 0, four))
    last = read(quiz(200, lambda _: 3, lambda n: four(n)[::-1]))
    assert first.dealt
    assert shown(first) == shown(last)
    assert all(item.choices[item.answer].startswith("pear") for item in first.items)
    for place in range(4):
        hits = sum(item.answer == place for item in first.items)
        assert hits == pytest.approx(50, abs=3 * (200 * 0.25 * 0.75) ** 0.5)
    assert {item.answer for item in old_questions(first).items} == {0}


def test_the_last_place_tells_where_the_numbers_of_choices_differ(read):
    rows = quiz(8, lambda n: 1 + n % 4, lambda n: WORDS[: 2 + n % 4])
    assert "The right choice is the last in 8 of 8" in read(rows).understood


def test_a_fair_order_is_seldom_dealt(read):
    rng = random.Random(1)
    dealt = sum(read(quiz(30, lambda _: rng.randrange(4), four)).dealt for _ in range(200))
    assert dealt <= 200 * 0.05 + 2 * (200 * 0.05 * 0.95) ** 0.5


def test_classes_keep_one_order(read):
    assert not read(quiz(50, lambda n: n == 0, lambda _: ["allow", "block"])).dealt
    right_first = read(quiz(50, lambda _: 0, lambda n: ["allow", "block"][:: 1 if n % 3 else -1]))
    assert len({item.choices for item in right_first.items}) == 1
    assert sum(item.choices[item.answer] == "block" for item in right_first.items) == 17


def test_a_right_answer_beside_wrong_ones_needs_no_option(read):
    rows = [
        {"Question": f"{n}?", "Correct Answer": f"yes {n}",
         "Incorrect Answer 1": "None of the above", "Incorrect Answer 2": f"no {n}"}
        for n in range(20)
    ]  # fmt: skip
    items = read(rows).items
    assert {(item.choices[item.answer][:3], item.choices[2]) for item in items} == {
        ("yes", "None of the above")
    }
    assert {item.answer for item in items} == {0, 1}


@pytest.mark.parametrize(
    ("third", "fourth", "groups"),
    [
        ("both A and B", "oak", [{0, 1}, {2, 3}]),
        ("Both (a) and (b)", "B and C", [{0}, {1}, {2}, {3}]),
        ("all of the above", "None of the above.", [{0, 1}, {2}, {3}]),
        ("both of the above", "oak", [{0, 1}, {2}, {3}]),
        ("A but not B", "oak", [{0}, {1}, {2}, {3}]),
        ("above the clouds", "vitamin A", [{0, 1, 2, 3}]),
    ],
)
def test_choices_that_point_at_others_keep_their_meaning(third, fourth, groups, read):
    def choices(n):
        return [f"pear {n}", f"leek {n}", third, fourth]

    # Questions that can be dealt in no way must not be enough to give the answer away themselves.
    count = 60 if len(groups) < 4 else 3
    others = quiz(60, lambda _: 0, four, question=lambda n: f"Another {n}?")
    items = read(quiz(count, lambda _: 0, choices) + others).items[:count]
    reached = [{i.choices.index(choices(n)[at]) for n, i in enumerate(items)} for at in range(4)]
    assert reached == [next(group for group in groups if at in group) for at in range(4)]


def test_and_so_do_choices_whose_letters_stand_in_the_question(read):
    rows = quiz(3, lambda _: 0, four, question=lambda n: f"{n}: (A) pear or (B) leek?")
    found = read(rows + quiz(30, lambda _: 0, four))
    assert found.dealt
    assert [list(item.choices) for item in found.items[:3]] == [four(n) for n in range(3)]


def test_a_repeat_counts_once_in_any_order_of_its_choices(read):
    first, second = quiz(2)
    questions = read([first, first | {"choices": ["y0", "x0"], "answer": "B"}, second])
    assert [item.number for item in questions.items] == [1, 3]
    assert "Left out as 1 repeat: entry 2 repeats entry 1." in questions.understood
    assert len(old_questions(questions).items) == 3
    with pytest.raises(InputError, match="entry 2: it repeats the question of entry 1, with"):
        read([first, first | {"choices": ["y0", "x0"]}])


def test_a_column_tells_repeats_apart_only_if_it_is_sent(read):
    rows = quiz(question=lambda _: "Which?", choices=lambda _: ["x", "y"], shelf=lambda n: n % 2)
    with pytest.raises(InputError, match=r"with another answer.* --column context=shelf"):
        read(rows)
    assert len(read(rows, context="shelf").items) == 2
    assert len(read(rows, prompt=PromptSettings(alone="{shelf}")).items) == 2


def test_letters_of_speakers_do_not_keep_a_telling_order(tmp_path):
    rows = [f"Speaker A: Hello. Speaker B: Hi. Who is {n}?,yes {n},no {n},A\n" for n in range(24)]
    (path := tmp_path / "talk.csv").write_text("question,A,B,answer\n" + "".join(rows))
    assert 6 <= sum(item.answer for item in read_questions(path, {}).items) <= 18


def test_a_telling_order_that_cannot_be_dealt_is_refused(tmp_path):
    rows = [f"Pick (A) yes {n} or (B) no {n}.,yes {n},no {n},A\n" for n in range(24)]
    (path := tmp_path / "inline.csv").write_text("question,A,B,answer\n" + "".join(rows))
    with pytest.raises(InputError, match="cannot be dealt anew"):
        read_questions(path, {})


@pytest.mark.parametrize(
    ("name", "cell"),
    [("aspect", "{part}"), ("target_word", "{part}"), ("subject", "You won prize {n}")],
)
def test_a_short_column_that_may_be_the_point_of_the_question_stops(tmp_path, name, cell):
    rows = [
        f"Food and service at {n}.,{cell.format(part=('Food', 'service')[n % 2], n=n)},{label}\n"
        for n, label in enumerate(["pos", "neg"] * 6)
    ]
    (path := tmp_path / "parts.csv").write_text(f"text,{name},label\n" + "".join(rows))
    with pytest.raises(InputError, match=f"--column context={name}"):
        read_questions(path, {})


def test_classes_that_are_other_choices_letters_are_refused(tmp_path):
    (path := tmp_path / "grades.csv").write_text("text,label\nGood.,B\nFair.,C\nPoor.,D\n")
    with pytest.raises(InputError, match="a reply could mean either"):
        read_questions(path, {})
