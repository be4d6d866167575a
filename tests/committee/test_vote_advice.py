"""A vote log that can be read in two ways is refused, and the advice gives the right result."""

import re
import shlex
from pathlib import Path
from statistics import median

import pytest
from helpers import command

from llm_lattice_tui import fit
from llm_lattice_tui.errors import InputError

SHARED = Path(__file__).parents[3] / "shared" / "inputs" / "votes"


@pytest.fixture
def saved(tmp_path):
    def save(header, rows, separator=","):
        lines = [header, *(separator.join(map(str, row)) for row in rows)]
        (path := tmp_path / "votes.csv").write_text("\n".join(lines))
        return path

    return save


def advised(capsys, path, condition):
    """The panel after the option that the refusal gives for a condition, as a shell reads it."""
    ran = command(capsys, "fit", path)
    assert ran.status == 2
    option = re.search(rf"(--(?:(?!--).)+) if {condition}", " ".join(ran.err.split()))[1]
    return command(capsys, "fit", path, "--json", *shlex.split(option)).json["studies"][0]["panel"]


def accuracies(panel):
    return {each["name"]: each["accuracy"] for each in panel["agents"]}


@pytest.mark.parametrize("form", ["{}", "town {}"])
def test_an_agent_who_is_never_right_is_not_dropped(form, saved, capsys):
    rows = [[n, n if n % 5 else 900, n if n % 2 else 901, n + 500] for n in range(30)]
    path = saved('gold,big one,"mid, $2",tiny', [map(form.format, row) for row in rows])
    truth = {"big one": 0.8, "mid, $2": 0.5}
    assert accuracies(advised(capsys, path, "it is an agent")) == truth | {"tiny": 0}
    assert accuracies(advised(capsys, path, "it is not")) == truth


def test_every_doubtful_column_is_in_one_refusal(saved, capsys):
    path = saved("gold,big,mid,tiny", [[n, n, n if n % 2 else 99, n + 500] for n in range(30)])
    assert accuracies(advised(capsys, path, "all are agents")) == {"big": 1, "mid": 0.5, "tiny": 0}


def test_columns_that_describe_a_question_need_no_option(saved):
    rows = [[n, n if n % 5 else 99, n if n % 2 else 98, 1.5 + n, "llama", "law"] for n in range(30)]
    path = saved("gold,ann,bob,ann_latency,model,field", rows)
    assert accuracies(fit(path).panel) == {"ann": 0.8, "bob": 0.5}


@pytest.mark.parametrize("name", ["model", "agent"])
def test_a_wide_log_may_name_its_model(name, saved):
    rows = [[1, "llama", *"AABA"], [2, "qwen", *"BBCC"]]
    path = saved(f"question,{name},gold,x,y,z", rows)
    assert accuracies(fit(path).panel) == {"x": 1, "y": 0, "z": 0.5}


@pytest.mark.slow(after=3)
@pytest.mark.parametrize("long", [False, True])
@pytest.mark.parametrize("word", ["None", "N/A"])
def test_none_may_be_an_answer(word, long, saved, capsys):
    # On every other question, two agents say the word and the third is right.
    golds = [["mild", "severe"][n // 2 % 2] for n in range(16)]
    rows = [[n, gold, *[word if n % 2 else gold] * 2, gold] for n, gold in enumerate(golds)]
    rows[0][2:] = ["severe"] * 3
    rows[2][4] = "mild"
    path = saved("question,gold,ann,bob,cy", rows)
    if long:
        cells = [[n, gold, a, x] for n, gold, *said in rows for a, x in enumerate(said)]
        path = saved("question,gold,agent,answer", cells)
    assert advised(capsys, path, f'"{word.lower()}" is an answer')["vote"] == 7 / 16
    assert advised(capsys, path, "the agent gave no usable")["vote"] == 15 / 16


def test_none_is_an_empty_cell_beside_letters(saved):
    rows = [["A", "None", "None", "A"], *[["B", "B", "A", "B"]] * 5]
    assert fit(saved("gold,x,y,z", rows)).panel["vote"] == 1


def test_a_few_unread_answers_stop_the_fit_if_they_change_it(saved, capsys):
    # Of 600 answers, 24 are right but name a state too. Without them, Ann is not the best.
    rows = [
        [
            f"town{n}",
            f"town{n} Ohio" if n % 25 == 1 else f"town{n + (n % 50 == 0)}",
            f"town{n + 2 * (n % 20 == 2)}",
            f"town{n + 3 * (n % 3 == 0)}",
        ]
        for n in range(600)
    ]
    path = saved("gold,ann,bob,cy", rows)
    with pytest.raises(InputError, match=r'"town1 ohio" on line 3.* 24 cannot be read'):
        fit(path)
    assert accuracies(advised(capsys, path, "all are wrong"))["ann"] == 0.94


@pytest.mark.parametrize(
    ("rows", "truth"),
    [
        ([["1200", "1.200", "1,2"], ["0,5", "0,50", "5"]], [1, 0]),
        ([["1.200", "1200 €", "1,2"], ["2,5", "2,500", "25"]], [1, 0]),
        ([["1200", "1,200", "1.200"], ["0.5", "0.50", "5"]], [1, 0]),
        ([["1200000", "1.200.000", "1'200'000"], ["1200,5", "1.200,50", "1 200,5"]], [1, 1]),
        ([["1.200", "1.200", "7"], ["1,300", "1300", "7"], ["7", "7", "7"]], [1, 1 / 3]),
    ],
)
def test_a_thousands_mark_is_read_as_the_logs_other_numbers_show(rows, truth, saved):
    path = saved("gold;x;y", rows, ";")
    assert [*accuracies(fit(path, columns={"agents": "x,y"}).panel).values()] == truth


def test_a_number_that_could_be_two_is_refused_where_that_matters(saved):
    path = saved("gold;x;y", [[7, 7, 8], [1200, "1.200", 1200]], ";")
    with pytest.raises(InputError, match=r'line 3: "1.200" could be 1.2 or 1200'):
        fit(path)


def judged(labels="ABCD"):
    """Rows of a question, gold, and three agents who are right on 80%, 75% and 85% of them."""
    rows = []
    for n in range(40):
        gold, wrong = labels[n // 2 % len(labels)], labels[(n // 2 + 1) % len(labels)]
        rows.append([n, gold, *(gold if right else wrong for right in (n % 5, n % 4, n > 5))])
    return rows


TRUTH = {"ann": 0.8, "bob": 0.75, "cy": 0.85}
WIDE = "question,gold,ann,bob,cy"


def test_the_answer_key_of_a_long_log_is_not_scored(saved, capsys):
    rows = [
        [n, agent, gold, answer, gold]
        for n, gold, *said in judged()
        for agent, answer in zip(TRUTH, said, strict=True)
    ]
    path = saved("question,model,answer,prediction,gold", rows)
    assert accuracies(advised(capsys, path, "it is prediction")) == TRUTH
    path = saved("question,model,answer,said,gold", rows)
    assert advised(capsys, path, "the agents never err")["vote"] == 1
    assert accuracies(fit(path, columns={"answer": "said"}).panel) == TRUTH


@pytest.mark.parametrize("names", ["deepseek,deepseek-reasoner,qwen-max", "grok,grok_reasoning,o3"])
def test_agents_of_any_skill_may_be_named_after_each_other(names, saved):
    panel = fit(saved(f"question,gold,{names}", judged())).panel
    assert accuracies(panel) == dict(zip(names.split(","), TRUTH.values(), strict=True))


def test_an_agents_reasoning_is_no_agent(saved):
    rows = [[*row, f"The answer is {row[2]}"] for row in judged()]
    assert accuracies(fit(saved(f"{WIDE},ann_reasoning", rows)).panel) == TRUTH


@pytest.mark.parametrize(
    ("name", "labels", "cell"),
    [
        ("unanimous", ["True", "False"], lambda row: len({*row[2:]}) == 1),
        ("reviewed", ["yes", "no"], lambda row: "yes" if row[0] % 3 else "no"),
        ("first_shown", "ABCD", lambda row: "ABCD"[row[0] % 4]),
        ("overall", range(1, 11), lambda row: round(sum(row[2:]) / 3)),
        ("avg_score", range(1, 11), lambda row: round((row[2] + sum(row[2:])) / 4)),
        ("alarm", ["no", "yes"], lambda row: max(row[2:])),
        ("ann_parsed", "ABCD", lambda row: row[2] if row[0] else ""),
        ("slot", "ABCD", lambda row: "ABCD"[row[0] % 4]),
        ("backup", "ABCD", lambda row: row[3]),
        ("old bob", "ABCD", lambda row: f"({row[3]})"),
    ],
)
def test_a_working_column_is_asked_about(name, labels, cell, saved, capsys):
    path = saved(f"{WIDE},{name}", [[*row, cell(row)] for row in judged(labels)])
    assert accuracies(advised(capsys, path, "it is not")) == TRUTH


@pytest.mark.parametrize("labels", ["ABCD", "1234", ["pear", "leek", "oak"]])
@pytest.mark.parametrize("name", ["model", "option1", "answer", "final", "vote"])
def test_an_agent_who_is_named_like_another_column_is_asked_about(name, labels, saved, capsys):
    rows = [[*row, row[1] if row[0] % 7 > 1 else labels[0]] for row in judged(labels)]
    right = sum(row[-1] == row[1] for row in rows) / len(rows)
    path = saved(f"{WIDE},{name}", rows)
    assert accuracies(advised(capsys, path, "it is an agent")) == TRUTH | {name: right}


@pytest.mark.parametrize("labels", ["ABCD", ["pear", "leek", "oak"], "1234", ["yes", "no"]])
@pytest.mark.parametrize("name", ["more_time", "low_cost", "self_correct", "llama_index"])
def test_an_agent_may_be_named_like_a_measure(name, labels, saved, capsys):
    path = saved(f"question,gold,{name},bob,cy", judged(labels))
    # Numbers and flags may be measures, and a column named "correct" may be a key.
    is_asked = labels[0] in ("1", "yes") or name == "self_correct"
    panel = advised(capsys, path, "it is an agent") if is_asked else fit(path).panel
    assert accuracies(panel) == {name: TRUTH["ann"], "bob": TRUTH["bob"], "cy": TRUTH["cy"]}


def test_a_measure_on_golds_scale_is_no_agent(saved):
    rows = [[*row, 1 + row[0] // 7 % 4, int(row[1] == row[2])] for row in judged("1234")]
    assert accuracies(fit(saved(f"{WIDE},ann_confidence,ann_correct", rows)).panel) == TRUTH


@pytest.mark.parametrize(
    ("names", "labels", "formulas"),
    [
        ("any_yes,all_yes", [0, 1], [max, min]),
        ("any_flag", [False, True], [max]),
        ("min_score,max,avg_score", range(1, 6), [min, max, lambda said: round(sum(said) / 3)]),
        ("mean,median_rating", range(1, 6), [lambda said: f"{sum(said) / 3:.1f}", median]),
    ],
)
def test_a_formula_that_is_named_so_is_no_agent(names, labels, formulas, saved):
    rows = [[*row, *(formula(row[2:]) for formula in formulas)] for row in judged(labels)]
    assert accuracies(fit(saved(f"{WIDE},{names}", rows)).panel) == TRUTH


def test_numbered_choices_and_a_judges_scores_need_no_option(saved):
    rows = [[*row, "pear", "leek"] for row in judged(["pear", "leek"])]
    assert accuracies(fit(saved(f"{WIDE},option1,option2", rows)).panel) == TRUTH
    assert len(fit(saved("question,gold,ann,bob,cy_score", judged("12345"))).panel["agents"]) == 3


def test_a_filled_column_needs_a_heading_unless_it_is_the_first(saved):
    path = saved("question,gold,ann,bob,", judged())
    with pytest.raises(InputError, match=r"column 5 has no heading.*--column agents="):
        fit(path)
    assert accuracies(fit(path, columns={"agents": "ann,bob"}).panel) == {"ann": 0.8, "bob": 0.75}
    path = saved(",gold,ann,bob,cy,", [[*row, ""] for row in judged()])
    assert accuracies(fit(path).panel) == TRUTH


@pytest.mark.parametrize("labels", [["CO", "Co", "Fe"], ["1.1", "1.10", "1.2"]])
def test_two_classes_are_not_merged(labels, saved):
    with pytest.raises(InputError, match=f'both "{labels[0]}" and "{labels[1]}".*rename one'):
        fit(saved(WIDE, judged(labels)))
    renamed = saved(WIDE, judged([labels[0], "other", labels[2]]))
    assert accuracies(fit(renamed).panel) == TRUTH


@pytest.mark.skipif(not SHARED.exists(), reason="the inputs are not beside the checkout")
def test_the_shared_logs(capsys):
    for name in ("summary_columns", "flag_columns", "model_column", "true_and_1", "float_ids"):
        assert len(fit(SHARED / f"{name}.csv").panel["agents"]) == 3
    assert len(advised(capsys, SHARED / "weak_agent.csv", "all are agents")["agents"]) == 3
    assert advised(capsys, SHARED / "none_is_an_answer.csv", '"none" is an answer')["vote"] == 0.25
