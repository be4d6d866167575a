"""What each arm costs, the vote that stops early, and the table of decisions."""

import numpy as np
import pytest
from fake_committee import design, install, questions_file
from real_tasks import gold_of, number_of, row_of, study_of, sums

from llm_lattice_tui import run
from llm_lattice_tui.errors import InputError
from llm_lattice_tui.kinds.committee.scoring.kappa import kappa
from llm_lattice_tui.kinds.committee.scoring.stopping import chance_if_stopped, stop_early
from llm_lattice_tui.kinds.committee.scoring.votes import UNASKED, plurality


def test_kappa_is_that_of_the_textbook_table():
    # Both say yes 20 times and no 15 times, and they differ 5 times one way and 10 the other.
    gold, given = zip(*["yy"] * 20, *["yn"] * 5, *["ny"] * 10, *["nn"] * 15, strict=True)
    found = kappa(gold, given)
    assert found.low < found.value == pytest.approx(0.4)
    assert kappa("yyy", "yny") is None


def test_a_vote_stops_at_four_to_none_and_at_six_to_one():
    # 1 − I½(a + 1, b + 1) is 0.9375 at 3:0, 0.969 at 4:0, 0.9375 at 5:1 and 0.965 at 6:1.
    wins, calls = stop_early(np.array([[0] * 9, [3] * 9, [0] * 3 + [UNASKED] * 6, [UNASKED] * 9]))
    assert (wins[:3].tolist(), calls[:3].tolist()) == ([1, 0, 1], [4, 4, 3])
    assert np.isnan(wins[3])
    wins, calls = stop_early(np.array([[1] + [0] * 9] * 500))
    # The one dissenter is among the first four with the chance 0.4, and then costs three calls.
    assert calls.mean() == pytest.approx(4 + 0.4 * 3, abs=4 * 3 * np.sqrt(0.24 / 500 / 20))
    assert wins.min() == 1


def test_stopping_early_is_within_a_point_of_forty_votes_for_a_third_of_their_calls():
    rng = np.random.default_rng(1)
    odds = rng.dirichlet([0.6, 0.1, 0.1, 0.1], 2000)
    answers = (rng.random((2000, 40, 1)) > odds.cumsum(axis=1)[:, None, :-1]).sum(axis=2)
    wins, calls = stop_early(answers.astype(np.int32))
    assert abs(wins.mean() - plurality(answers).mean()) < 0.01
    assert calls.mean() < 40 / 3
    # From the odds themselves, as a committee has them, the same comes out.
    exact = [chance_if_stopped(np.tile([*each, 0], (40, 1)), 0, 0) for each in odds[:200]]
    gaps = [won for won, _ in exact] - wins[:200], [each.sum() for _, each in exact] - calls[:200]
    assert all(abs(gap.mean()) < 4 * gap.std() / np.sqrt(200) for gap in gaps)


@pytest.mark.slow(after=1)
@pytest.mark.parametrize("mode", ["logprobs", "live"])
def test_tokens_and_prices_are_the_servers_counts_and_outlive_it(server, tmp_path, mode):
    install(server, odds=lambda _: (1e9, 1, 1))
    agent = {"mode": mode, "price": {"input": 2.0, "output": 10.0}}
    data = design(questions_file(tmp_path, 3), replicas=1, agent=agent, sizes=[9], rounds=1)
    study = run(data)
    row = row_of(study)
    # The stand-in counts words: 13 in the prompt alone, and 29 with eight peers.
    assert row["input_tokens"]["greedy"] == 13
    assert row["input_tokens"]["discussion"] == 9 * (13 + 29)
    assert row["output_tokens"]["vote"] == 9
    assert row["price"]["vote"] == pytest.approx(9 * (13 * 2 + 10) / 1e6)
    assert (row["early_stop"]["accuracy"], row["early_stop"]["calls"]) == (1, pytest.approx(4))
    assert row["price"]["early_stop"] == pytest.approx(row["price"]["vote"] * 4 / 9)
    replay = run(data, set={"agent.recording": str(study.path / "recording.json")})
    assert row_of(replay)["price"] == row["price"]


def test_only_a_model_has_a_price(tmp_path):
    with pytest.raises(InputError, match="price, which means nothing for a function"):
        run(
            {"name": "x", "committee": {"questions": str(sums(tmp_path, 3))}},
            agent=lambda view: "1",
            set={"agent.price": {"input": 1, "output": 1}},
        )


def test_a_deployed_design_decides_and_makes_no_other_calls(tmp_path):
    asked = []

    def solver(view):
        asked.append(n := number_of(view))
        turn = asked.count(n) if view.temperature else 0
        # All four agree, three do, two tie with two, or none answers.
        return [f"{gold_of(n)}", f"{gold_of(n) + (turn % 4 == 0)}", f"{turn % 2}", "Pass."][n % 4]

    path = sums(tmp_path, 8, answers=False)
    study = study_of(path, solver, sizes=[4], rounds=0, accept=0.5, answers="number")
    rows = study.decisions.sort("question").head(4)
    assert rows["share"].to_list() == [1, 0.75, 0.5, 0]
    assert rows["trusted"].to_list() == [True, True, False, False]
    assert rows["answer"].to_list() in (["1000", "1007", tied, None] for tied in "01")
    assert rows["correct"].null_count() == 4
    # Beside the votes, a few first calls show that the agent answers at all.
    assert 8 * 4 < len(asked) <= 8 * 4 + 3


def test_a_decision_is_the_choices_text_and_by_default_needs_every_vote(server, tmp_path):
    install(server, odds=lambda number: (1e9, 1, 1) if number else (1, 1, 1))
    decisions = run(design(questions_file(tmp_path, 4), replicas=1, sizes=[15], rounds=0)).decisions
    assert decisions.sort("question")["choice"].to_list()[1:] == ["B", "C", "A"]
    assert decisions.sort("question")["trusted"].to_list() == [False, True, True, True]
    assert decisions.filter("trusted").select("answer", "correct").unique().rows() == [
        ("right", True)
    ]
