"""Question files with free answers or pairs of responses, and the same files without answers."""

import csv
import json
from pathlib import Path

import pytest

from llm_lattice_tui.errors import InputError
from llm_lattice_tui.kinds.committee.files.reader import read_questions
from llm_lattice_tui.kinds.committee.form import QUESTIONS
from llm_lattice_tui.kinds.committee.upgrade import old_questions
from llm_lattice_tui.preset.loading import load_preset
from llm_lattice_tui.preset.prompt import PromptSettings

GSM8K = Path(__file__).parents[3] / "shared" / "questions" / "gsm8k-first-100.jsonl"
CITIES = ["Paris", "Rome", "The Hague", "Oslo", "Bern"]


@pytest.fixture(params=["json", "csv"])
def read(request, tmp_path):
    """Reads rows from a JSON file, and from a CSV file whose lists are as pandas writes them."""
    path = tmp_path / f"quiz.{request.param}"

    def read_rows(rows, columns=None, **keys):
        with path.open("w", newline="") as file:
            if request.param == "json":
                json.dump(rows, file)
            else:
                writer = csv.DictWriter(file, [*rows[0]])
                writer.writeheader()
                writer.writerows(rows)
        return read_questions(path, columns or {}, **keys)

    return read_rows


def quiz(answers, names=("question", "answer"), **columns):
    return [
        {names[0]: f"Question {n}?", names[1]: answer} | {k: v(n) for k, v in columns.items()}
        for n, answer in enumerate(answers)
    ]


def asked(questions):
    return [(item.whole, item.choices, item.form, item.is_pair) for item in questions.items]


def rights(questions):
    return [item.gold or item.choices[item.answer] for item in questions.items]


@pytest.mark.skipif(not GSM8K.exists(), reason="the file is not beside the checkout")
def test_gsm8k_is_read_as_it_is_saved():
    rows = [json.loads(line) for line in GSM8K.read_text().splitlines()]
    questions = read_questions(GSM8K, {})
    assert asked(questions) == [(row["question"].strip(), (), "number", False) for row in rows]
    assert rights(questions) == [row["answer"].split("#### ")[1].replace(",", "") for row in rows]


@pytest.mark.parametrize(
    ("answers", "form", "golds"),
    [
        ([18, 3.0, 0.5, -7, 1e21], "number", ["18", "3", "0.5", "-7", "1" + "0" * 21]),
        (["$1,200", "1/2", "5%", "4", "9"], "number", ["1200", "0.5", "5", "4", "9"]),
        ([4, 4, 7, 12, 12, 9, 7, 5], "number", ["4", "4", "7", "12", "12", "9", "7", "5"]),
        ([3, 1, 2, 5, 4], "number", [*"31254"]),
        (["1 + 1 = 2\n#### 2"], "number", ["2"]),
        (CITIES, "free", ["paris", "rome", "hague", "oslo", "bern"]),
        (["Apollo 11", "1969", "Moon"], "free", ["apollo 11", "1969", "moon"]),
    ],
)
def test_a_small_file_of_free_answers_is_no_multiple_choice(answers, form, golds, read):
    questions = read(quiz(answers))
    assert {(item.choices, item.answer, item.form) for item in questions.items} == {
        ((), None, form)
    }
    assert rights(questions) == golds


@pytest.mark.parametrize(
    "rows",
    [
        quiz(CITIES, ("text", "label")),
        quiz([200, 404, 500] * 2, ("text", "label")),
        quiz([0, 1, 2] * 3, ("input", "target")),
        quiz(["yes", "no", "maybe", "no"]),
        quiz(CITIES * 3),
    ],
)
def test_classes_stay_classes(rows, read):
    labels = [str([*row.values()][1]) for row in rows]
    questions = read(rows)
    assert (questions.items[0].choices, rights(questions)) == (tuple(sorted({*labels})), labels)


@pytest.mark.parametrize(
    "rows",
    [
        quiz([1, 2, 3] * 3),
        quiz([12, 20, 30] * 3),
        quiz(["ja", "nein"]),
        quiz([*CITIES, "Paris", "Rome"]),
        quiz([18, 540, 70, 20, 64], ("text", "label")),
        quiz(CITIES, ("question", "label")),
    ],
)
def test_answers_that_may_be_classes_or_free_are_not_guessed(rows, read):
    with pytest.raises(
        InputError, match=r"--column choices= or .* --answers number or --answers f"
    ):
        read(rows)
    assert read(rows, answers="free").items[0].choices == ()
    assert len(read(rows, {"choices": ""}).items[0].choices) >= 2


@pytest.mark.parametrize(
    ("answers", "keys", "error"),
    [
        ([18, 3, 70, "n/a", 20], {}, r'(entry 4|line 5): the answer "n/a" is no plain number'),
        (["5 km", "18 km", "7 m"], {}, "--answers number or --answers free"),
        ([18, "3 or 4"], {"answers": "number"}, r"(entry 2|line 3): .* is not one number"),
        (["Paris", "word " * 20, "Rome"], {}, r"(entry 2|line 3): .* at most 15 words"),
        (["Rome", ["Paris", "Lutetia"], "Oslo"], {}, r"entry 2: it has 2 ans|line 3: .* not one"),
        (CITIES, {"answers": "free", "choices": ["x", "y"]}, "does not go with --answers free"),
    ],
)
def test_a_right_answer_that_cannot_be_read_is_refused_with_its_place(answers, keys, error, read):
    with pytest.raises(InputError, match=error):
        read(quiz(answers), **keys)


def test_a_file_with_choices_is_not_made_free_by_accident(read):
    rows = quiz("AB", A=lambda n: "pear", B=lambda n: "oak")
    with pytest.raises(InputError, match="these have theirs in a and b"):
        read(rows, answers="free")
    with pytest.raises(InputError, match="choices of its own"):
        read(rows, choices=["x", "y"])


def test_what_gives_a_free_answer_away_is_not_sent(read):
    rows = quiz(
        [20, 31, 42],
        solution=lambda n: f"Add them all up. That makes \\boxed{{{20 + 11 * n}}}.",
        result=lambda n: f"{20 + 11 * n}.0",
    )
    assert [item.whole for item in read(rows).items] == [row["question"] for row in rows]
    worked = [{"problem": row["question"], "solution": row["solution"]} for row in rows]
    assert rights(read(worked, {"answer": "solution"})) == ["20", "31", "42"]
    assert asked(read(worked, answers="number")) == asked(read(rows))


def test_repeats_of_a_free_question_must_agree(read):
    rows = quiz([20, 31, 42])
    assert rights(read(rows * 4)) == ["20", "31", "42"]
    with pytest.raises(InputError, match="with another answer"):
        read([*rows, rows[0] | {"answer": 21}])


def test_what_version_0_2_asked_of_a_small_free_file_is_kept(read):
    assert old_questions(read(quiz([20, 31]))).items[1].choices == ("20", "31")


def test_a_file_with_neither_choices_nor_answers_names_the_options(read):
    with pytest.raises(InputError, match=r"committee\.choices, .* --answers number or --answers f"):
        read([{"question": "Why?"}, {"question": "How?"}])


def test_named_classes_keep_their_order_and_must_hold_the_answers(read):
    classes = ["tech", "billing", "other"]
    questions = read(quiz(["Billing.", "billing"], ("text", "label")), choices=classes)
    assert [(i.choices, i.answer) for i in questions.items] == [(tuple(classes), 1)] * 2
    with pytest.raises(InputError, match=r'(entry 1|line 2): the answer "2" is none of'):
        read(quiz([2, 0]), choices=classes)
    assert rights(read(quiz([2, 0]), choices=classes, answers="from-0")) == ["other", "tech"]
    for wrong in (["tech"], ["tech", "tech"], ["B", "A"]):
        with pytest.raises(InputError, match=r"committee\.choices"):
            read([{"text": "Hi"}], choices=wrong)


def task(n):
    return f"Write poem {n}."


def good(n):
    return f"A. Roses {n}\n\n  are red"


def bad(n):
    return f"B. No {n}."


def chat(*texts):
    return [{"role": ("user", "assistant")[n % 2], "content": t} for n, t in enumerate(texts)]


def in_parts(messages):
    return [m | {"content": [{"type": "text", "text": m["content"]}]} for m in messages]


def sides(n):
    return (good(n), bad(n))[:: -1 if n % 2 else 1]


MODELS = {"model_a": "large-1", "model_b": "small-2"}
SHAPES = {
    "LLMBar": lambda n, a, b: {"input": task(n), "output_1": a, "output_2": b, "label": 1 + n % 2},
    "JudgeBench": lambda n, a, b: {
        "pair_id": f"e302b0a0-28d5-5a3c-{n}",
        "source": "mmlu-pro-law",
        "question": task(n),
        "response_model": "large-1",
        "response_A": a,
        "response_B": b,
        "label": ("A>B", "B>A")[n % 2],
    },
    "Arena's table": lambda n, a, b: MODELS | {
        "prompt": json.dumps([task(n)]),
        "response_a": json.dumps([a]),
        "response_b": json.dumps([b]),
        "winner_model_a": 1 - n % 2,
        "winner_model_b": n % 2,
        "winner_tie": 0,
    },
    "Arena's conversations": lambda n, a, b: MODELS | {
        "winner": ("model_a", "model_b")[n % 2],
        "judge": f"arena_user_{n}",
        "conversation_a": chat(task(n), a),
        "conversation_b": in_parts(chat(task(n), b)),
        "turn": 1,
        "tstamp": 1682351591.1322 + n,
        "openai_moderation": {"category_scores": {"hate": n / 7}, "flagged": False},
    },
    "texts": lambda n, a, b: {"prompt": task(n), "chosen": good(n), "rejected": bad(n)},
    "messages": lambda n, a, b: {
        "prompt": task(n),
        "chosen": chat(task(n), good(n)),
        "rejected": chat(task(n), bad(n)),
        "messages": chat(task(n), good(n)),
        "score_chosen": 8 + n / 10,
    },
    "messages after a prompt": lambda n, a, b: {
        "prompt": chat(task(n)),
        "chosen": chat("", good(n))[1:],
        "rejected": chat("", bad(n))[1:],
    },
    "transcripts": lambda n, a, b: {
        "chosen": f"\n\nHuman: {task(n)}\n\nAssistant: {good(n)}",
        "rejected": f"\n\nHuman: {task(n)}\n\nAssistant: {bad(n)}",
    },
}  # fmt: skip


def pairs(shape, count=10):
    return [SHAPES[shape](n, *sides(n)) for n in range(count)]


@pytest.mark.parametrize("shape", SHAPES)
def test_pairs_load_as_they_are_saved_and_nothing_else_is_sent(shape, read):
    questions = read(pairs(shape))
    assert [(i.whole, sorted(i.choices), i.is_pair) for i in questions.items] == [
        (task(n), [good(n), bad(n)], True) for n in range(10)
    ]
    assert rights(questions) == [*map(good, range(10))]
    assert sum(item.answer for item in questions.items) == 5
    assert questions.dealt == ("chosen" in pairs(shape)[0])


def test_chosen_and_rejected_are_dealt_even_if_their_answers_are_not_used(read):
    items = read(pairs("texts", 40), {"answer": ""}).items
    assert {(item.answer, item.choices[0][0]) for item in items} == {(None, "A"), (None, "B")}


def test_conversations_part_where_they_first_differ(read):
    rows = pairs("Arena's table", 2)
    turns = {"prompt": ["Hi", "Sing."], "response_a": ["Yes?", "La"], "response_b": ["Yes?", None]}
    rows[0] |= {name: json.dumps(cell) for name, cell in turns.items()}
    turns["response_b"] = ["What?", "No"]
    rows[1] |= {name: json.dumps(cell) for name, cell in turns.items()}
    questions = read(rows)
    assert [(item.text, *item.choices) for item in questions.items] == [
        ("User: Hi\n\nAssistant: Yes?\n\nUser: Sing.", "La", "(no response)"),
        (
            "Hi",
            "Assistant: Yes?\n\nUser: Sing.\n\nAssistant: La",
            "Assistant: What?\n\nUser: Sing.\n\nAssistant: No",
        ),
    ]
    assert "An empty response is shown" in questions.understood


def judged(verdicts):
    return [
        {"prompt": task(n), "response_a": good(n), "response_b": bad(n), "winner": verdict}
        for n, verdict in enumerate(verdicts)
    ]


def test_a_tie_stays_last_when_the_pairs_are_dealt(read):
    questions = read(judged(["model_a"] * 20 + ["tie", "tie (bothbad)", "both_bad", "A=B"]))
    assert rights(questions) == [*map(good, range(20)), *["tie"] * 4]
    assert {item.choices[2] for item in questions.items} == {"tie"}
    assert 9 <= sum(item.answer == 0 for item in questions.items) <= 11


def test_many_ties_are_no_reason_to_deal(read):
    assert not read(judged(["A", "B"] + ["tie"] * 20)).dealt


def test_a_pair_in_both_orders_counts_once_and_equal_responses_have_no_better(read):
    rows = judged(["A", "B", "tie"])
    swapped = rows[0] | {"response_a": bad(0), "response_b": good(0)}
    rows[1]["response_b"], rows[2]["response_b"] = good(1), good(2)
    questions = read([*rows, swapped | {"winner": "B"}])
    assert rights(questions) == [good(0), "tie"]
    assert "1 repeat" in questions.understood
    assert "two equal responses is labelled the better: 1 pair" in questions.understood
    with pytest.raises(InputError, match="with another answer"):
        read([*rows, swapped])


@pytest.mark.parametrize(
    ("shape", "change", "error"),
    [
        ("LLMBar", {"label": 0}, 'unclear which response the verdict "0" prefers'),
        ("LLMBar", {"input": ""}, "the question is empty"),
        ("Arena's table", {"winner_tie": 1}, "must be 1, and the others 0"),
        ("Arena's table", {"response_a": '["x", "y"]'}, "1 prompts have 2 responses"),
        ("Arena's table", {"response_a": '["cut'}, "no list of turns"),
        ("messages", {"chosen": "Hi"}, "no list of messages"),
        ("messages", {"chosen": [{"role": "user", "content": [{"type": "image"}]}]}, "than text"),
        ("transcripts", {"chosen": "Hi"}, "--column question=THEIRS"),
    ],
)
def test_a_faulty_pair_is_refused_with_its_place(shape, change, error, read):
    rows = pairs(shape, 4)
    rows[0] |= change
    with pytest.raises(InputError, match=f"(entry 1|line 2): .*{error}"):
        read(rows)


def test_responses_that_the_users_prompt_shows_leave_the_verdicts_as_classes(read):
    prompt = PromptSettings(alone="{question} {response_a} {response_b} {choices}")
    item = read(judged(["A>B", "A=B"] * 2), prompt=prompt).items[0]
    assert (item.choices, item.is_pair) == (("A=B", "A>B"), False)


def test_responses_that_are_named_as_choices_stay_plain_choices(read):
    rows = [{"input": "Hi", "output_1": "x", "output_2": "y", "label": 2}]
    (item,) = read(rows, {"choices": "output_1,output_2"}).items
    assert (item.choices, item.answer, item.is_pair) == (("x", "y"), 1, False)


@pytest.mark.parametrize(
    ("rows", "columns"),
    [
        (quiz(["tech", "Billing", "billing"], ("text", "label")), {}),
        (quiz([0, 1, 1], ("body", "Our team")), {"question": "body", "answer": "Our team"}),
        (quiz([2, 0, 0], shelf=lambda n: "top"), {"choices": ""}),
        (quiz("AB", choices=lambda n: ["x", "y"], passage=task, context=lambda n: "xy"[n]), {}),
        (quiz([20, 31, 42], passage=task, solution=task), {}),
        (quiz(CITIES), {}),
        (judged(["A", "tie", "B"]), {}),
        (judged(["A", "B"]), {}),
    ],
)
def test_the_same_file_without_its_answers_is_asked_alike(rows, columns, read):
    first = read(rows, columns)
    keys = json.loads(json.dumps(first.reading))
    answer = {"label", "answer", "Our team", "winner"}
    unlabelled = read([{k: row[k] for k in row if k not in answer} for row in rows], **keys)
    assert asked(unlabelled) == asked(first)
    assert not any(item.is_labelled for item in unlabelled.items)
    again = read(rows[:1], **keys)
    assert (asked(again), rights(again)) == (asked(first)[:1], rights(first)[:1])
    assert again.reading == unlabelled.reading == first.reading


@pytest.mark.parametrize(
    ("rows", "first"),
    [
        (quiz(["$1,200", 7]), {"question": "Question 0?", "right answer": "1200"}),
        (
            judged(["tie", "A"]),
            {
                "question": task(0),
                "response A": "A. Roses 0 are red",
                "response B": bad(0),
                "better": "tie",
            },
        ),
    ],
)
def test_the_app_shows_the_first_rows(rows, first, tmp_path):
    (tmp_path / "quiz.json").write_text(json.dumps(rows))
    shown = QUESTIONS.read(tmp_path / "quiz.json", load_preset("committee-demo"))
    assert dict(zip(shown.headings, shown.rows[0], strict=True)) == first
