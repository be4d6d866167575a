"""Logs of whole replies and of judges, whose truth is known."""

import polars as pl
import pytest
from helpers import command

from llm_lattice_tui import fit
from llm_lattice_tui.errors import InputError


@pytest.fixture
def saved(tmp_path):
    def save(**columns):
        pl.DataFrame(columns).write_csv(path := tmp_path / "votes.csv")
        return path

    return save


def by_agent(path, name="accuracy"):
    return {each["name"]: each[name] for each in fit(path).panel["agents"]}


def said(capsys, *arguments):
    return " ".join(command(capsys, "fit", *arguments).out.split())


def test_a_solver_who_restates_the_question(saved, capsys):
    # The question's own number is gold, so a reader of the first number would score all as right.
    golds = [1200 + n for n in range(40)]
    opening = [f"We have {gold:,} pens and 3 boxes." for gold in golds]
    given = [gold + (n % 4 == 0) for n, gold in enumerate(golds)]
    path = saved(
        gold=golds,
        body=[f"How many pens fit in {n % 3 + 2} boxes?" for n in range(40)],
        closer=[f"{a} So it is ${b:,}.00." for a, b in zip(opening, given, strict=True)],
        marker=[
            f"{a}\nAnswer: {g + (g % 2)}\nIt took 2 steps."
            for a, g in zip(opening, golds, strict=True)
        ],
        hedger=[
            f"Answer: {g} or {g + 1}" if g % 5 == 0 else f"#### {g + 7 * (g % 10 == 1)}"
            for g in golds
        ],
    )
    assert by_agent(path) == {"closer": 0.75, "marker": 0.5, "hedger": 0.7}
    report = said(capsys, path, "--details")
    assert "Unusable replies (8 of 120)" in said(capsys, path)
    assert '"Answer: 1200 or 1201" unusable 1' in report
    assert '"#### 1202" 1202 1' in report


def test_an_agent_whose_replies_mostly_give_no_answer_is_asked_about(saved):
    golds = [*"ABCD"] * 5
    path = saved(
        question=range(20), agent="mute", gold=golds, answer=["A", *["It is a hard one"] * 19]
    )
    with pytest.raises(InputError, match='line 3: most replies of "mute" cannot be read'):
        fit(path)
    assert fit(path, abstain="").panel["single"] == 0.05


def test_fractions_and_articles_do_not_matter(saved):
    path = saved(gold=["1/2", "3", "0.25"], x=["0.5", "So we get 6/2", "1/4"], y=["2", "3", "1/3"])
    assert by_agent(path) == {"x": 1, "y": 1 / 3}
    path = saved(gold=["Nile", "The Alps"], x=["the Nile!", "Answer: alps"], y=["Nile", "Andes"])
    assert by_agent(path) == {"x": 1, "y": 0.5}


@pytest.mark.parametrize(
    ("labels", "words"),
    [
        (["A", "B", "tie"], ["A", "B", "tie"]),
        (["model_a", "model_b", "tie (bothbad)"], ["A", "Response B", "Tie"]),
        (["A>B", "B>A", "A=B"], ["B errs. So: [[A>>B]]", "A errs. So: [[B>A]]", "Even: [[A=B]]"]),
    ],
)
def test_judges(labels, words, saved, capsys):
    golds = [n % 3 for n in range(90)]
    verdicts = {
        "fair": [gold if n >= 18 else (gold + 1) % 3 for n, gold in enumerate(golds)],
        "first": [0] * 90,
        "contrary": [(1, 0, 0)[gold] for gold in golds],
    }
    path = saved(
        question=[*range(90)] * 3,
        agent=[name for name in verdicts for _ in golds],
        gold=[labels[gold] for gold in golds] * 3,
        answer=[words[each] for own in verdicts.values() for each in own],
    )
    # Chance is a third for each, since the labels are even.
    assert by_agent(path, "kappa") == pytest.approx({"fair": 0.7, "first": 0, "contrary": -0.5})
    panel = fit(path).panel
    assert panel["kappa"] == pytest.approx((panel["vote"] - 1 / 3) / (2 / 3))
    report = said(capsys, path)
    assert "below chance for contrary. It may be mere chance for first." in report
    assert "no subset's vote did better than fair alone" in report
    assert "stops once" not in report


def test_margins_and_stopping_early(saved, capsys, tmp_path):
    # Nine agents agree on 30 questions. On the other 10, five of them are wrong alike.
    golds = [*"ABCD"] * 10
    agents = {f"m{n}": golds[:30] + (["E"] * 10 if n < 5 else golds[30:]) for n in range(9)}
    options = ("--column", "agents=" + ",".join(agents))
    path = saved(gold=golds, **agents)
    panel = command(capsys, "fit", path, "--json", *options).json["studies"][0]["panel"]
    margins = [(each["accept"], each["answered"], each["accuracy"]) for each in panel["by_margin"]]
    assert margins == [(5 / 9, 1, 0.75), (1, 0.75, 1)]
    # Four alike stop the vote. A split one stops only if its first four are alike, 6 times in 126.
    assert panel["early_stop"]["calls"] == pytest.approx(3 + (9 - 5 * 6 / 126) / 4, abs=0.06)
    assert "calls instead of 9" in said(capsys, path, "--html", tmp_path / "a.html", *options)
    assert "By the margin of the vote" in (tmp_path / "a.html").read_text()
    assert command(capsys, "fit", path, "--require", "kappa>0.4", *options).status == 0
