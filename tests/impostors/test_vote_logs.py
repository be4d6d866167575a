"""Vote logs of agents who misbehave in a known way: sentences, JSON and gate give the truth."""

import math
from collections import Counter
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
import pytest
from helpers import assert_within, command

from llm_lattice_tui import fit
from llm_lattice_tui.errors import InputError

SHARED = Path(__file__).parents[3] / "shared"
SPARSE = SHARED / "inputs" / "votes" / "sparse.csv"
SOLUTIONS = SHARED / "votes" / "gsm8k-solutions.csv"


def answered(skills, questions=200, labels="ABCD", seed=1):
    """A wide log of independent agents, who err evenly over the wrong labels."""
    rng, labels = np.random.default_rng(seed), np.array([*labels])
    gold = np.arange(questions) % len(labels)
    table = {"question": np.arange(questions), "gold": labels[gold]}
    for name, skill in skills.items():
        slip = rng.integers(1, len(labels), questions) * (rng.random(questions) > skill)
        table[name] = labels[(gold + slip) % len(labels)]
    return pl.DataFrame(table)


def lengthened(wide):
    index = [name for name in ("question", "round", "gold") if name in wide]
    return wide.unpivot(index=index, variable_name="agent", value_name="answer")


def majority(*names):
    return pl.concat_list(names).list.eval(pl.element().mode().sort()).list.first()


def accuracies(panel):
    return {each["name"]: each["accuracy"] for each in panel["agents"]}


class Log(NamedTuple):
    path: Path
    capsys: object

    def run(self, *options):
        return command(self.capsys, "fit", self.path, *options)

    def panel(self, *options):
        return self.run("--json", *options).json["studies"][0]["panel"]

    def said(self, *options):
        """The report after its heading, on one line."""
        return " ".join(self.run(*options).out.split("\n\n", 1)[1].split())

    def passes(self, condition, *options):
        return {0: True, 3: False}[self.run("--require", condition, *options).status]

    def refusal(self, *options):
        ran = self.run(*options)
        assert ran.status == 2
        return " ".join(ran.err.split())


@pytest.fixture
def saved(tmp_path, capsys):
    def save(frame, name="votes"):
        frame.write_csv(path := tmp_path / f"{name}.csv")
        return Log(path, capsys)

    return save


THREE = {"ann": 0.7, "bob": 0.7, "cy": 0.7}


def abstainers(word, labels):
    """Six agents, each of whom is right or abstains, and the share that any of them answers."""
    wide = answered({}, labels=labels)
    speaks = np.random.default_rng(2).random((6, len(wide))) < 0.45
    said = {f"m{n}": np.where(own, wide["gold"], word) for n, own in enumerate(speaks)}
    return wide.hstack(pl.DataFrame(said)), speaks.any(axis=0).mean()


@pytest.mark.slow(after=3)
@pytest.mark.parametrize(
    ("word", "labels", "shape"),
    [
        ("abstain", "ABCD", lengthened),
        ("Enthaltung", "ABCD", lengthened),
        ("ABSTAIN", ["yes", "no"], pl.DataFrame),
        ("I don't know.", ["yes", "no"], lengthened),
        ("[no_answer]", ["spam", "ham"], pl.DataFrame),
        ("too hard", ["12", "7", "40"], lengthened),
    ],
)
def test_abstainer(word, labels, shape, saved):
    wide, truth = abstainers(word, labels)
    log = saved(shape(wide))
    panel = log.panel()
    assert (panel["vote"], panel["verdict"], len(panel["agents"])) == (truth, "better", 6)
    gated = log.run("--require", "vote>0.9")
    assert gated.status == 0
    assert f"beats the best agent alone: it is right on {truth:.1%}" in " ".join(gated.out.split())


def test_a_word_that_is_a_right_answer_casts_its_vote(saved):
    wide = answered({}, 60, ["yes", "no", "unknown"])
    log = saved(wide.with_columns(ann=pl.lit("unknown"), bob=pl.lit("unknown"), cy=pl.lit("no")))
    assert log.panel("--column", "agents=ann,bob,cy")["recall"] == {"no": 0, "unknown": 1, "yes": 0}
    assert "is the right answer" in log.refusal("--abstain", "Unknown")


def test_a_word_that_may_be_a_class_or_an_abstention_is_asked_about(saved):
    wide, truth = abstainers("escalate", ["allow", "block"])
    log = saved(lengthened(wide))
    assert "--abstain escalate if it casts no vote" in log.refusal()
    assert log.panel("--abstain", "escalate")["vote"] == truth
    right = wide.select(pl.sum_horizontal(pl.col("^m.$") == pl.col("gold"))).to_series()
    assert log.panel("--abstain", "")["vote"] == (right > 3).mean() + (right == 3).mean() / 2


def part_timer():
    wide = answered({**dict.fromkeys(["ann", "bob", "cy", "di"], 0.55), "pat": 0.95}, 400)
    return wide.with_columns(pat=pl.when(pl.col("question") < 200).then("pat"))


def assert_the_part_timer_is_best(log, *options):
    own = part_timer().head(200)
    truth, panel = (own["pat"] == own["gold"]).mean(), log.panel(*options)
    assert accuracies(panel)["pat"] == truth
    assert panel["best_single"] == pytest.approx(truth)
    assert [each["questions"] for each in panel["agents"]] == [400, 400, 400, 400, 200]
    assert panel["verdict"] == "worse"
    shared = truth + panel["gain_over_best_single"]
    said = log.said(*options)
    assert said.startswith("The vote does worse than the best agent alone")
    assert f"{shared:.1%} of the 200 questions that they share, and pat on {truth:.1%}" in said
    assert not log.passes("better", *options)
    return shared


def test_part_timer(saved):
    shared = assert_the_part_timer_is_best(saved(lengthened(part_timer()).drop_nulls()))
    assert shared == pytest.approx(saved(part_timer().head(200)).panel()["vote"])


@pytest.mark.slow
def test_part_timer_in_a_wide_log_is_asked_about(saved):
    log = saved(part_timer())
    refusal = log.refusal()
    assert '"pat" has none in 200 of 400 cells' in refusal
    assert "--blank unasked" in refusal
    assert_the_part_timer_is_best(log, "--blank", "unasked")
    assert accuracies(log.panel("--blank", "wrong"))["pat"] < 0.5
    assert fit(log.path, blank="unasked").panel == log.panel("--blank", "unasked")
    with pytest.raises(InputError, match="--blank must be wrong or unasked"):
        fit(log.path, blank="skip")


def test_a_weak_part_timer_is_asked_about_too(saved):
    wide = answered({"ann": 0.9, "bob": 0.8, "cy": 0.8, "pat": 0.6})
    log = saved(wide.with_columns(pat=pl.when(pl.col("question") < 12).then("pat")))
    assert 'the accuracy of "pat" depends' in log.refusal()


def test_a_gate_holds_under_both_meanings_of_a_few_blanks(saved):
    # Where Cy is silent, Ann and Bob agree on a wrong answer.
    hard = pl.col("question") < 12
    wide = answered(dict.fromkeys(THREE, 0.9), 400).with_columns(
        ann=pl.when(hard).then(pl.lit("E")).otherwise("ann"),
        bob=pl.when(hard).then(pl.lit("E")).otherwise("bob"),
        cy=pl.when(~hard).then("cy"),
    )
    log = saved(wide)
    assert log.panel() == log.panel("--blank", "wrong")
    assert log.passes("wrong_when_unanimous<0.03", "--blank", "wrong")
    assert not log.passes("wrong_when_unanimous<0.03")


def test_judges_who_each_see_some_questions(saved):
    rows = [(q, f"j{(q + n) % 12}", "AB"[q % 2], "AB"[q % 2]) for q in range(60) for n in range(3)]
    log = saved(pl.DataFrame(rows, ["question", "agent", "answer", "gold"], orient="row"))
    for each in [log, *([log._replace(path=SPARSE)] if SPARSE.exists() else [])]:
        panel = each.panel()
        assert set(accuracies(panel).values()) == {1}
        figures = ("vote", "best_single", "unanimous", "vote_if_independent")
        assert [panel[name] for name in figures] == pytest.approx([1, 1, 1, 1])
        assert panel["gain_over_best_single"] == pytest.approx(0)
        assert not each.passes("better")


@pytest.mark.slow(after=2)
@pytest.mark.parametrize("shape", [pl.DataFrame, lengthened])
@pytest.mark.parametrize(
    ("name", "copy"),
    [
        ("expected", pl.col("gold")),
        ("Reference solution", pl.col("gold").str.to_lowercase()),
        ("maj_vote", majority(*THREE)),
        ("panel decision", majority(*THREE)),
    ],
)
def test_twin_of_gold_or_of_the_vote(name, copy, shape, saved):
    wide = answered(THREE, 400)
    truth = saved(wide).panel()
    log = saved(shape(wide.with_columns(copy.alias(name))))
    assert log.panel() == truth
    said = log.said("--details")
    assert "The vote beats the best agent alone" in said
    assert name in said
    assert log.passes("better")


@pytest.mark.parametrize("copy", [pl.col("gold"), majority(*THREE)])
def test_a_twin_whose_name_says_nothing_is_asked_about(copy, saved):
    wide = answered(THREE)
    truth = saved(wide).panel()
    log = saved(wide.with_columns(zed=copy))
    assert "--column agents=ann,bob,cy" in log.refusal()
    assert log.panel("--column", "agents=ann,bob,cy") == truth
    assert "zed" in accuracies(log.panel("--column", "agents=ann,bob,cy,zed"))


def test_a_perfect_agent_stays_in_a_short_log_and_is_asked_about_in_any_other(saved):
    wide = answered(THREE)
    truth = saved(wide).panel()
    perfect = wide.with_columns(zed="gold")
    assert accuracies(saved(perfect.head(8)).panel())["zed"] == 1
    # A copy of gold would hide every unanimous mistake, however seldom the agents err.
    careful = perfect.with_columns(
        ann=pl.when(pl.col("question") > 0).then("gold").otherwise(pl.lit("B"))
    )
    for frame in (careful, lengthened(perfect)):
        log = saved(frame)
        assert '"zed" always equals gold' in log.refusal()
    assert log.panel("--column", "agents=ann,bob,cy") == truth
    assert "no agent bo " in log.refusal("--column", "agents=ann,bo")


@pytest.mark.slow(after=2)
@pytest.mark.parametrize(
    "form", ["${}", "$ {}.00", "{} €", "{} dollars", "**{}**", r"\${}", "${}$"]
)
def test_shopkeeper(form, saved):
    wide = answered({"ann": 0.6, "bob": 0.6, "shop": 0.95}, labels=["18", "1,200", "7", "45"])
    truth = saved(wide).panel()
    log = saved(wide.with_columns(pl.format(form, "shop").alias("shop")))
    assert log.panel() == truth
    assert log.said().startswith("The vote does worse than the best agent alone")
    assert not log.passes("better")


def test_gold_may_have_the_sign_but_another_currency_is_wrong(saved):
    wide = pl.DataFrame({"gold": ["$18", "-$5"], "x": ["18", "$-5"], "y": ["€18", "-5 USD"]})
    assert accuracies(saved(wide).panel()) == {"x": 1, "y": 0.5}


def test_herd(saved):
    first = answered(dict.fromkeys("vwxyz", 0.7), 300)
    leader = pl.when(pl.col("question") < 150).then("gold").otherwise(pl.lit("E"))
    last = first.with_columns(leader.alias(name) for name in "vwxyz")
    log = saved(lengthened(pl.concat([first.with_columns(round=0), last.with_columns(round=1)])))
    panel, said = log.panel(), log.said()
    assert (panel["vote"], panel["unanimous"], panel["wrong_when_unanimous"]) == (0.5, 1, 0.5)
    assert (panel["verdict"], panel["error_correlation"]) == ("worse", pytest.approx(1))
    assert_within(panel, "best_single", 0.7)
    assert said.startswith("The last round's vote does worse than the best agent alone")
    assert "Discussion does harm" in said
    assert "on 100.0% of the questions, and are then wrong 50.0% of the time" in said
    assert not log.passes("better")
    assert not log.passes("wrong_when_unanimous<0.2")


@pytest.mark.slow
def test_equals(saved):
    # On 60% of the questions each is right with 0.95, and on the rest with 0.325: 70% in all.
    def vote(skill):
        return sum(math.comb(9, k) * skill**k * (1 - skill) ** (9 - k) for k in range(5, 10))

    names, gains, bests = [f"m{n}" for n in range(9)], [], []
    for seed in range(25):
        parts = [
            answered(dict.fromkeys(names, skill), count, "AB", [seed, count])
            for skill, count in ((0.95, 60), (0.325, 40))
        ]
        panel = fit(saved(pl.concat(parts).drop("question")).path).panel
        gains.append(panel["gain_over_best_single"])
        bests.append(panel["best_single"])
    for found, truth in ((bests, 0.7), (gains, 0.6 * vote(0.95) + 0.4 * vote(0.325) - 0.7)):
        assert abs(np.mean(found) - truth) < 3 * np.std(found) / math.sqrt(len(found))


def test_constant(saved):
    gold = ["block"] * 4 + ["allow"] * 196
    log = saved(pl.DataFrame({"gold": gold}).with_columns(**dict.fromkeys(THREE, pl.lit("allow"))))
    panel, said = log.panel(), log.said()
    assert (panel["vote"], panel["constant"]) == (0.98, 0.98)
    assert panel["recall"] == {"allow": 1, "block": 0}
    assert said.startswith('The vote does no better than always answering "allow"')
    assert '0% of "block"' in said
    assert not log.passes("vote>0.9")
    assert not log.passes("same")


def test_echo(saved):
    ten = answered(dict.fromkeys(THREE, 1), 10)
    ten = ten.with_columns(question=pl.format("Why {}?", "question"))
    echoes = pl.concat([ten] * 10)
    with_ids = echoes.with_row_index("question_id").with_columns(ticket=pl.int_range(100))
    for frame in (echoes, with_ids):
        log = saved(frame)
        assert log.panel()["questions"] == 10
        assert "wrong 0.0% of the time (0.0 to 30.8%)" in log.said()
        assert not log.passes("wrong_when_unanimous<0.05")
    assert saved(with_ids.with_columns(passage="ticket")).panel()["questions"] == 100
    assert saved(with_ids.with_columns(question=pl.lit("Which?"))).panel()["questions"] == 100


def test_shared_mistakes_have_their_price_in_the_opening_sentences(saved):
    wide = answered({"ann": 0.7}).with_columns(bob="ann", cy="ann")
    skill, truth = (wide["ann"] == wide["gold"]).mean(), 0
    for votes in product(range(4), repeat=3):
        counts = Counter(votes)
        most = max(counts.values())
        chance = skill ** counts[0] * ((1 - skill) / 3) ** (3 - counts[0])
        truth += chance * (counts[0] == most) / [*counts.values()].count(most)
    log = saved(wide)
    assert log.panel()["vote_if_independent"] == pytest.approx(truth)
    opening = log.said().partition("Each agent alone")[0]
    assert f"would be {truth:.0%} if they erred independently" in opening
    assert "effective size" not in log.said()
    assert "effective size is 1.00 of 3" in log.said("--details")


def test_independent_agents_pay_no_price_whoever_was_asked(saved):
    long = lengthened(answered(dict.fromkeys("uvwxyz", 0.6), 3000))
    turn = pl.col("agent").rank("dense") + pl.col("question")
    panel = saved(long.filter(turn % 3 == 0)).panel()
    assert_within(panel, "vote_if_independent", 0.6)


def test_the_short_report_gives_one_piece_of_advice(saved):
    log = saved(answered(THREE, 40))
    panel, said = log.panel(), log.said()
    assert panel["verdict"] == "undecided"
    assert f"About {panel['questions_needed']:,} questions would show" in said
    assert "subset" not in said
    assert "subset" in log.said("--details")


def test_a_gate_passes_over_no_file(saved, tmp_path, capsys):
    log = saved(answered(THREE, 400))
    assert log.passes("recall.B>0.6")
    assert not log.passes("recall>0.9")
    assert "no figure greedy" in log.refusal("--require", "greedy>0.5")
    saved(part_timer(), "unclear")
    assert not Log(tmp_path, capsys).passes("better")
    lattice = saved(pl.DataFrame({"k": [-4, 4], "n": [9, 9], "n_up": [1, 8]}), "lattice")
    assert "is for vote logs" in lattice.refusal("--require", "better")
    assert "are for vote logs" in lattice.refusal("--blank", "wrong")


STAR = {"ann": 0.8, "bob": 0.9, "star": 0.9}
NUMBERS, YES_NO = ["18", "545", "7", "45"], ["yes", "no"]


def written(form):
    return pl.lit(form.partition("@")[0]) + pl.col("star") + pl.lit(form.partition("@")[2])


def true_accuracies(wide):
    return {name: (wide[name] == wide["gold"]).mean() for name in wide.columns[2:]}


@pytest.mark.slow(after=4)
@pytest.mark.parametrize(
    ("labels", "star"),
    [
        (YES_NO, pl.col("star") == "yes"),
        (["spam", "ham"], written("I would say this is @.")),
        (NUMBERS, written("3 + 4 = 7\n#### @")),
        (NUMBERS, written(r"So it is $\boxed{@}$.")),
        (NUMBERS, written("Add 3. The answer is @.")),
        ("ABCD", written("Answer: @")),
        ("ABCD", written("@) Paris")),
        ("ABCD", written(r"\boxed{@}")),
        ("ABCD", written("The answer is @.")),
    ],
)
def test_an_answer_in_another_form_is_read_where_that_is_certain(labels, star, saved):
    wide = answered(STAR, 40, labels)
    for shape in (pl.DataFrame, lengthened):
        log = saved(shape(wide.with_columns(star=star.cast(pl.String))))
        assert accuracies(fit(log.path).panel) == true_accuracies(wide)


@pytest.mark.parametrize(
    ("labels", "star"),
    [
        (NUMBERS, written("@ apples")),
        ("AB", pl.col("star").replace({"A": "Paris", "B": "Rome"})),
        (YES_NO, pl.col("star").replace({"yes": "1", "no": "0"})),
        (["pos", "neg"], pl.col("star").replace({"pos": "positive"})),
        ([f"town{n}" for n in range(40)], written("@, France")),
    ],
)
def test_an_agent_who_cannot_be_read_is_not_scored(labels, star, saved):
    wide = answered(STAR, 40, labels).with_columns(star=star)
    for shape in (pl.DataFrame, lengthened):
        log = saved(shape(wide))
        with pytest.raises(InputError, match=r'"star".* cannot be read.*--column agents='):
            fit(log.path)
    assert len(fit(log.path, abstain=[""]).panel["agents"]) == 3


@pytest.mark.skipif(not SOLUTIONS.exists(), reason="the public log is not beside the checkout")
def test_whole_solutions_get_their_published_marks():
    assert [*accuracies(fit(SOLUTIONS).panel).values()] == [0.225, 0.375, 0.325, 0.55]


def test_an_abstention_hides_no_unanimous_mistake(saved):
    hard, lonely = pl.col("question") < 25, pl.col("question") >= 90
    wide = answered({}, 100).with_columns(ann=pl.when(hard).then(pl.lit("E")).otherwise("gold"))
    wide = wide.with_columns(
        bob=pl.when(lonely).then(pl.lit("abstain")).otherwise("ann"),
        cy=pl.when(hard | lonely).then(pl.lit("abstain")).otherwise("gold"),
    )
    log = saved(lengthened(wide))
    said = "do not abstain, two at least, agree on 90.0% of the questions, and are then wrong 27.8%"
    named = ("--column", "agents=ann,bob,cy")
    assert said in log.said(*named)
    assert not log.passes("wrong_when_unanimous<0.05", *named)


@pytest.mark.parametrize("labels", ["01", YES_NO])
def test_flags_and_whole_replies_beside_an_agent_are_left_out(labels, saved):
    wide = answered(THREE, 100, labels)
    derived = wide.with_columns(
        ann_ok=pl.col("ann") == pl.col("gold"),
        bob_wrong=pl.col("bob") != pl.col("gold"),
        cy_raw="Answer: " + pl.col("cy"),
    )
    assert accuracies(fit(saved(derived).path).panel) == true_accuracies(wide)
    perfect = wide.head(4).with_columns(ann="gold")
    assert len(fit(saved(perfect.with_columns(ann_ok=True)).path).panel["agents"]) == 3


@pytest.mark.parametrize(
    ("name", "column"),
    [
        ("is_hard", (pl.col("question") % 3 == 0).cast(int)),
        ("fold", pl.col("question") % 4),
        ("shard", pl.col("question") // 50),
        ("zed", (pl.col("ann") == pl.col("gold")).cast(int)),
        ("reference", pl.when(pl.col("question") > 0).then("gold").otherwise(pl.lit("1"))),
    ],
)
def test_a_column_that_may_be_no_agent_is_asked_about(name, column, saved):
    wide = answered(dict.fromkeys(THREE, 0.8), 100, "01").with_columns(column.alias(name))
    with pytest.raises(InputError, match=rf'"{name}".*--column agents=ann,bob,cy,{name} if'):
        fit(saved(wide).path)


def test_a_best_agent_who_is_none_of_the_table_is_explained(saved):
    said = saved(answered(dict.fromkeys("uvwxyz", 0.6), 60)).said()
    assert "picked on some questions and scored on the rest" in said.partition("Each agent")[0]
