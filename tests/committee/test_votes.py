"""Vote logs: every shape gives the figures that were worked out by hand, or names its fault."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from helpers import codes, command

from llm_lattice_tui import fit
from llm_lattice_tui.errors import InputError

NINE = Path(__file__).parents[3] / "shared" / "votes" / "mmlu-pro-nine.csv"
AGENTS = ["ann", "bob", "cy"]
# The question, gold, and each agent's answer. The vote wins 1, 1, 0, ⅓, 0, ½, 1 and 0 of them.
ROWS = [
    (1, "A", "A", "A", "A"),
    (2, "B", "B", "B", "C"),
    (3, "C", "A", "A", "A"),
    (4, "D", "D", "A", "B"),
    (5, "A", "A", "B", "B"),
    (6, "B", "B", None, "C"),
    (7, "C", None, None, "C"),
    (8, "D", None, None, None),
]
WIDE = pl.DataFrame(ROWS, ["question", "gold", *AGENTS], orient="row")
CSV = WIDE.write_csv()


def lengthened(wide):
    return wide.unpivot(index=wide.columns[:2], variable_name="agent", value_name="answer")


def nested(name, pack):
    rows = [{"id": q, "gold": gold, name: pack(said)} for q, gold, *said in ROWS]
    return "\n".join(map(json.dumps, rows))


def by_agent(said):
    return dict(zip(AGENTS, said, strict=True))


LONG = lengthened(WIDE)
LISTED = nested(
    "votes", lambda said: [{"agent": a, "answer": x} for a, x in by_agent(said).items()]
)
SAVED = {
    "wide": CSV,
    "long": LONG.write_csv(),
    "long, with ids as floats": LONG.write_csv().replace("\n2,B,bob", "\n2.0,B,bob"),
    "long, with a slip in a name": LONG.write_csv().replace("\n2,B,bob", "\n\uff12,B,Bob."),
    "long, with rows twice": LONG.vstack(LONG.head(5)).write_csv(),
    "other names": LONG.write_csv().replace("gold,agent,answer", "Ground Truth,Model,Pred"),
    "Excel": "\ufeffsep=;\r\n" + WIDE.write_csv(separator=";", line_terminator="\r\n"),
    "title, gaps and a total": "Our panel\n\n" + CSV.replace("\n3", "\n,,,,\n3") + "Total,,5,2,2\n",
    "a total under gold": CSV + ",Total,5,2,2\n",
    "a question of several lines": CSV.replace("\n3,", '\n"Add up:\n1,2,3,4,5\n",'),
    "pandas": WIDE.with_row_index("Unnamed: 0").write_csv(null_value="NaN"),
    "spelling": CSV.replace(",A\n", ", (a) \n").replace(",C\n", ",c.\n"),
    "other columns": WIDE.with_columns(majority="gold", topic=pl.lit("law"), cost=0.5).write_csv(),
    "JSON": WIDE.write_json(),
    "JSON Lines": LONG.write_ndjson(),
    "JSON under a key": json.dumps({"run": 1, "results": LONG.to_dicts()}, indent=1),
    "a table by agent": nested("answers", by_agent),
    "a table by agent, and an empty line": nested("answers", by_agent).replace("\n", "\n\n", 1),
    "a list of votes": LISTED,
    "a list of answers": nested("answers", list),
}  # fmt: skip


@pytest.fixture
def fitted(tmp_path):
    def fit_text(text, blank=None, **columns):
        (tmp_path / "votes.txt").write_text(text)
        return fit(tmp_path / "votes.txt", columns=columns, blank=blank)

    return fit_text


def assert_as_by_hand(panel):
    assert panel["questions"] == 8
    assert [each["accuracy"] for each in panel["agents"]] == [5 / 8, 2 / 8, 2 / 8]
    assert panel["best_single"] == 5 / 8
    assert panel["vote"] == pytest.approx((3 + 1 / 3 + 1 / 2) / 8)
    assert (panel["unanimous"], panel["wrong_when_unanimous"]) == (2 / 8, 1 / 2)
    right = [[row[at] == row[1] for row in ROWS] for at in (2, 3, 4)]
    rho = np.corrcoef(right)[np.triu_indices(3, 1)].mean()
    assert panel["error_correlation"] == pytest.approx(rho)
    assert panel["effective_size"] == pytest.approx(3 / (1 + 2 * rho))


@pytest.mark.parametrize("shape", SAVED)
def test_every_shape_gives_the_same_panel(shape, fitted):
    result = fitted(SAVED[shape])
    assert_as_by_hand(result.panel)
    assert "missing-answers" in codes(result)
    assert result.couplings.is_empty()


@pytest.mark.parametrize("frame", [WIDE, LONG, pl.read_ndjson(LISTED.encode())])
def test_parquet_does_too(frame, tmp_path):
    frame.write_parquet(tmp_path / "votes.parquet")
    panel = fit(tmp_path / "votes.parquet").panel
    assert_as_by_hand(panel)
    assert [each["name"] for each in panel["agents"]] == AGENTS


def test_columns_can_be_named(fitted):
    text = LONG.rename({"gold": "truth", "agent": "who", "answer": "said"}).write_csv()
    assert_as_by_hand(fitted(text, gold="truth", agent="who", answer="said").panel)
    assert [each["name"] for each in fitted(CSV, agents="ann,cy").panel["agents"]] == ["ann", "cy"]


def test_an_agent_whose_key_starts_far_down_is_kept(fitted):
    rows = [{"gold": "A", "x": "A", "y": "B"}] * 150 + [{"gold": "A", "x": "B", "z": "A"}] * 50
    agents = fitted("\n".join(map(json.dumps, rows)), blank="wrong").panel["agents"]
    assert {each["name"]: each["accuracy"] for each in agents} == {"x": 0.75, "y": 0, "z": 0.25}


def test_numbers_are_equal_however_they_are_written(fitted):
    panel = fitted(
        'gold,x,y\n"1,200",1200.0,120\n0.5,"0,50",5\n10,1E+01,\uff11\uff10\n1 500,1500,1\n'
    ).panel
    assert [each["accuracy"] for each in panel["agents"]] == [1, 1 / 4]


def test_columns_of_choices_are_no_agents(fitted):
    panel = fitted(
        "question,A,B,gold,x,y\nq,pear,leek,pear,pear,leek\nr,tin,air,air,air,air\n"
    ).panel
    assert [each["name"] for each in panel["agents"]] == ["x", "y"]


def test_agents_whose_names_differ_by_case_stay_apart_if_they_meet(fitted):
    panel = fitted("question,agent,answer,gold\n1,x,A,A\n1,X,B,A\n2,x,B,B\n").panel
    assert {each["name"]: each["accuracy"] for each in panel["agents"]} == {"x": 1, "X": 0}


def test_true_is_1_where_gold_is_a_flag(fitted):
    for text in ("gold,x,y\n1,True,1\n0,False,1\n", "gold,x,y\ntrue,1,True\nfalse,0,1\n"):
        assert [each["accuracy"] for each in fitted(text).panel["agents"]] == [1, 0.5]


def test_long_numbers_stay_apart(fitted):
    panel = fitted(f"gold,x,y\n{10**40},{10**40},{10**40 + 1}\n7,8,7\n").panel
    assert [each["accuracy"] for each in panel["agents"]] == [0.5, 0.5]


def test_zeros_before_a_number_matter_only_where_gold_tells_codes_apart_by_them(fitted):
    rows = "1,073,73,Answer: 073,37\n2,0.5,.50,00.5,5\n3,7,07,7,70\n4,9,08,8,9\n"
    panel = fitted(f"id,gold,x,y,z\n{rows}").panel
    assert [each["accuracy"] for each in panel["agents"]] == [0.75, 0.75, 0.25]
    assert panel["vote"] == 0.75
    panel = fitted("gold,x,y\n7,07,7\n07,07,7\n").panel
    assert [each["accuracy"] for each in panel["agents"]] == [0.5, 0.5]


def test_whole_replies_are_not_passed_over_in_silence(fitted):
    result = fitted(CSV.replace("5,A,A", "5,A,Either A or B"))
    (message,) = [each["message"] for each in result.warnings if each["code"] == "unusable-replies"]
    assert "no answer or two, as on line 6" in message


def test_rounds_give_accuracy_and_agreement_by_round(fitted, capsys, tmp_path):
    # Everyone follows Ann, and the debate on question 1 ends at once.
    second = WIDE.with_columns(bob="ann", cy="ann").slice(1)
    parts = [lengthened(each).with_columns(round=n) for n, each in ((2, second), (1, WIDE))]
    result = fitted(pl.concat(parts).write_csv())
    first, last = result.panel["rounds"]
    assert [each["accuracy"] for each in result.panel["agents"]] == [5 / 8, 2 / 8, 2 / 8]
    assert first["vote"] == pytest.approx((3 + 1 / 3 + 1 / 2) / 8)
    for name in ("vote", "unanimous", "wrong_when_unanimous"):
        assert result.panel[name] == last[name]
    assert (first["round"], last["round"]) == (1, 2)
    assert (last["vote"], last["unanimous"], last["wrong_when_unanimous"]) == (5 / 8, 6 / 8, 1 / 6)
    assert last["gain_over_first"] == pytest.approx(5 / 8 - first["vote"])
    assert "stopped-early" in codes(result)
    said = command(capsys, "fit", tmp_path / "votes.txt").out
    assert "These questions cannot tell whether discussion helps" in said


def test_a_judge_who_joins_in_a_later_round_is_left_out(fitted):
    judge = LONG.head(8).with_columns(agent=pl.lit("judge"), round=2)
    rounds = [LONG.with_columns(round=1), LONG.with_columns(round=2), judge]
    result = fitted(pl.concat(rounds).write_csv())
    assert_as_by_hand(result.panel)
    assert "with no row in the first round: judge" in str(result.warnings)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (LONG.drop("gold").write_csv(), "no column gold.*--column gold=THEIRS"),
        (CSV.replace("gold", "answer"), "no column gold.*--column gold=THEIRS"),
        (LISTED + '\n{"id": 9, "gold": "A", "votes": []}', "line 9: agent is empty"),
        (LONG.drop("answer").write_csv(), "no column answer"),
        (LONG.drop("question").write_csv(), "no column question"),
        (CSV.replace("3,C", "3,"), "line 4: gold is empty"),
        (CSV + "2,B,A,A,A\n", 'line 10: "ann" has answered question "2" on line 3'),
        (LISTED.replace('"bob"', '"ann"'), 'line 4: "ann" has answered question "4" on line 4'),
        (LONG.write_csv().replace("2,B,cy", "2,C,cy"), 'line 19: gold is "c", but "b"'),
        (LONG.with_columns(gold=1).write_csv(), "no answer in the file is any question's gold"),
        (LONG.head(8).with_columns(round=pl.col("question") % 2).write_csv(), "needs two agents"),
        (WIDE.drop(AGENTS).write_csv(), "no column holds answers"),
        (CSV.replace("bob", "ann"), "two columns are named ann"),
        (LONG.with_columns(round=pl.lit("last")).write_csv(), 'line 2: round = "last" is not'),
        ("id,agent,answer,gold\n1,x,A,A\n2,y,A,A\n", "no question was put to two agents"),
        (WIDE.head(0).write_csv(), "no rows"),
        (CSV.replace("\n", "\n-,-,-,-,-\n", 1), "line 2: question is empty"),
        (CSV.replace("3,C", "3,#REF!"), "line 4: gold is empty"),
        ("gold," + ",".join(f"m{n}" for n in range(501)) + "\nA" + ",A" * 501, "limit is 500"),
    ],
    ids=range(19),
)
def test_a_fault_is_named(text, cause, fitted):
    with pytest.raises(InputError, match=cause):
        fitted(text)


def test_a_sparse_log_is_refused_before_its_array_is_made(fitted):
    rows = "".join(f"{n},A,{n % 400},{n // 400},A\n" for n in range(4000))
    with pytest.raises(InputError, match=r"16,000,000 answers .* limit is 10,000,000"):
        fitted("question,gold,agent,round,answer\n" + rows)


@pytest.mark.slow
def test_the_report_is_short_and_names_stay_text(capsys, tmp_path, monkeypatch):
    monkeypatch.setenv("COLUMNS", "100")
    names = [f"[red]{n}\x1b[2J" + "x" * 80 for n in range(40)]
    said = np.random.default_rng(1).choice([*"AAABC", ""], (60, 40))
    wide = pl.DataFrame(said, names).select(
        question=pl.int_range(60), gold=pl.lit("A"), note=0.5, **{n: pl.col(n) for n in names}
    )
    wide.write_parquet(log := tmp_path / "votes.parquet")
    short, full = (command(capsys, "fit", log, *more).out for more in ([], ["--details"]))
    assert len(short.splitlines()) <= 40
    assert "\x1b" not in short + full
    assert all(f"[red]{n}\\x1b" in full for n in range(40))
    assert command(capsys, "fit", log, "--json").json["studies"][0]["panel"] == fit(log).panel


@pytest.mark.skipif(not NINE.exists(), reason="the public log is not beside the checkout")
def test_nine_public_models_give_the_reference_values_in_both_shapes(tmp_path):
    panel = fit(NINE).panel
    reference = {
        "best_single": 0.7188,
        "vote": 0.6999,
        "error_correlation": 0.4153,
        "unanimous": 0.1883,
        "wrong_when_unanimous": 0.0682,
    }
    assert {name: round(panel[name], 4) for name in reference} == reference
    assert (round(panel["effective_size"], 2), panel["verdict"]) == (2.08, "worse")
    assert panel["vote_if_independent"] == pytest.approx(0.958, abs=0.001)
    lengthened(pl.read_csv(NINE)).write_csv(tmp_path / "long.csv")
    assert fit(tmp_path / "long.csv").panel == panel
