"""The table by margin, and the choice of a design, on votes whose truth is known exactly."""

from itertools import product

import numpy as np
import pytest
from scipy.stats import beta, binom

from llm_lattice_tui.errors import InputError
from llm_lattice_tui.kinds.committee.deploy.candidates import Discussions, votes_in
from llm_lattice_tui.kinds.committee.deploy.choosing import choose, fewest_questions
from llm_lattice_tui.kinds.committee.scoring.margins import as_setting, by_margin, margins_listing
from llm_lattice_tui.kinds.committee.scoring.votes import BLANK, UNASKED
from llm_lattice_tui.preset.member import Member
from llm_lattice_tui.study.target import Target, parse_target

ANYONE = [Member("agent", 1.0, "", None)]
TARGET = Target(0.9)


def codes(rows):
    return np.array(rows, dtype=np.int32)


def test_margins_count_seats_and_never_trust_a_tie():
    answers = [[0, 0, 0, 0], [0, 0, 0, 1], [1, 1, 1, BLANK], [0, 0, 1, 2], [0, 0, 1, 1]]
    found = by_margin(codes([*answers, [BLANK] * 4, [UNASKED] * 4]))
    assert [each.accept for each in found] == [0.5, 0.75, 1]
    assert [each.answered.value for each in found] == pytest.approx([4 / 6, 3 / 6, 1 / 6])
    assert [each.accuracy.value for each in found] == pytest.approx([3 / 4, 2 / 3, 1])
    assert found[0].accuracy.low == pytest.approx(beta.ppf(0.025, 3, 2))


def test_replicas_that_agree_tell_no_more_than_one():
    answers = np.random.default_rng(1).integers(0, 2, (50, 5), dtype=np.int32)
    repeated = by_margin(np.repeat(answers, 8, axis=0), np.repeat(np.arange(50) * 3, 8))
    assert [m.accuracy.low for m in repeated] == [m.accuracy.low for m in by_margin(answers)]


def test_a_written_accept_trusts_the_same_votes_and_the_table_stays_small():
    for size in range(1, 101):
        for votes in range(1, size + 1):
            assert (votes - 1) / size < as_setting(votes / size) - 1e-9 <= votes / size
    many = by_margin((np.arange(40) >= np.arange(21, 41)[:, None]).astype(np.int32))
    assert [row[0] for row in margins_listing(many).rows] == ["0.52", "0.67", "0.85", "1"]


@pytest.mark.parametrize("given", [0.95, "0.95", ".95", 95, "95", "95%", " 95 % "])
def test_a_target_is_a_share_or_in_per_cent(given):
    assert parse_target(given) == 0.95


@pytest.mark.parametrize("given", [0, 1, "100%", 1.5, 101, -0.9, "0,95", "0.95%", "nan", "", True])
def test_other_targets_are_refused(given):
    with pytest.raises(InputError, match=r"as in 0\.95 or 95%"):
        parse_target(given)


def tried_on(world, questions, seed, size=5, replicas=1):
    """`world` gives the share of the questions on which an agent has each chance to be right."""
    rng = np.random.default_rng(seed)
    chances = np.repeat(rng.choice([*world], questions, p=[*world.values()]), replicas)
    answers = codes(rng.random((len(chances), 1, size)) >= chances[:, None, None])
    ones, question = np.ones(answers.shape), np.repeat(np.arange(questions), replicas)
    held = Discussions(0.7, answers, ones, ones * np.nan, question, ["agent"] * size)
    return [*votes_in(held, ANYONE)]


def chosen(world, questions, seed, target=TARGET, **more):
    return choose(tried_on(world, questions, seed, **more), np.arange(questions) % 2 == 0, target)


def truth(world, design):
    """The exact accuracy of the trusted decisions on fresh questions with two choices."""
    needed = round(design.accept * design.size)
    right, wrong = (
        sum(share * binom.sf(needed - 1, design.size, abs(p - side)) for p, share in world.items())
        for side in (0, 1)
    )
    return right / (right + wrong)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("world", "replicas"),
    [
        ({1.0: 0.899, 0.0: 0.101}, 4),  # every design is just below, and replicas add nothing
        ({0.95: 0.89, 0.05: 0.11}, 1),  # all are just below, each with luck of its own
        ({0.97: 0.8, 0.6: 0.2}, 1),  # one call is just below, and votes are above
    ],
)
def test_a_recommended_design_misses_at_most_one_time_in_twenty(world, replicas):
    found = [chosen(world, 1200, seed, replicas=replicas).recommended for seed in range(200)]
    misses = sum(truth(world, each.candidate) < 0.9 for each in found if each)
    assert misses <= 0.05 * len(found)


@pytest.mark.slow(after=2)
@pytest.mark.parametrize(
    ("world", "largest"), [({0.98: 1.0}, 1), ({0.85: 1.0}, 2), ({0.95: 0.7, 0.6: 0.3}, 3)]
)
def test_the_cheapest_design_with_room_is_found(world, largest):
    found = [chosen(world, 1000, seed).recommended for seed in range(40)]
    assert all(found)
    assert sum(each.candidate.size <= largest for each in found) >= 38
    assert all(each.answered.value >= 0.5 for each in found)


def test_a_design_that_barely_trusts_half_hides_no_other():
    # Three who all agree trust 52%, and four of whom three agree are right on 96.8%.
    found = [chosen({0.8: 1.0}, 1000, seed).recommended for seed in range(40)]
    assert max(each.candidate.size for each in found) <= 4


def test_the_fewest_questions_are_just_enough_for_a_flawless_agent():
    for target in (TARGET, Target(0.95), Target(0.95, studies=3)):
        fewest = fewest_questions(target)
        assert chosen({1.0: 1.0}, fewest, 0, target).recommended
        assert not chosen({1.0: 1.0}, fewest - 2, 0, target).recommended


def test_the_questions_that_it_asks_for_mostly_confirm_the_design():
    world = {1.0: 0.95, 0.0: 0.05}
    needed = [chosen(world, 200, seed, size=1).needed for seed in range(60)]
    typical = int(np.median([each for each in needed if each]))
    confirmed = [chosen(world, typical, seed, size=1).recommended for seed in range(100)]
    assert sum(map(bool, confirmed)) >= 70


def test_a_price_outranks_the_calls_and_smaller_votes_keep_the_members_shares():
    names = ["dear"] * 2 + ["cheap"] * 4
    members = [Member(name, 0.5, "", None) for name in ("dear", "cheap")]
    answers, ones = codes(np.zeros((100, 1, 6))), np.ones((100, 1, 6))
    tried = [*votes_in(Discussions(1, answers, ones, ones * 5, np.arange(100), names), members)]
    assert tried[2].candidate.seats == {"dear": 1, "cheap": 2}
    one, three = tried[0], tried[2]
    for (price, size), order in product([(1.0, 3), (None, 1)], [1, -1]):
        cheap = three._replace(candidate=type(one.candidate)({"cheap": 3}, 0, 1, 1, 3, price))
        found = choose([one, cheap][::order], np.arange(100) % 2 == 0, TARGET).recommended
        assert found.candidate.size == size
