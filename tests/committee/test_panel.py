"""A panel's figures on simulated question sets, whose true values follow by enumeration."""

import math
from collections import Counter
from functools import cache
from itertools import product

import numpy as np
import pytest

from llm_lattice_tui.kinds.committee.scoring.panel import assess
from llm_lattice_tui.kinds.committee.scoring.votes import UNASKED, Votes
from llm_lattice_tui.study.gate import PANEL_FIGURES, Gated, Requirement

SETS = 100


def panel_of(answers, **options):
    """The panel of answers by [question, agent], of which 0 is right."""
    questions, agents = answers.shape
    golds = ["ABC"[n % 3] for n in range(questions)]
    votes = Votes(
        [*map(str, range(agents))], [], answers[None].astype(np.int32), golds, ["X", "Y"], 3
    )
    return assess(votes, **options)


def odds(skills):
    """By [easy or hard, agent, answer]. Answer 0 is right, and 1 is the likelier wrong one."""
    right = np.array([skills, np.array(skills) - 0.4])
    return np.stack([right, 0.75 * (1 - right), 0.25 * (1 - right)], axis=-1)


def drawn(skills, questions, rng):
    limits = odds(skills).cumsum(axis=-1)[rng.integers(2, size=questions), :, :2]
    answers = (rng.random((questions, len(skills), 1)) > limits).sum(axis=-1, dtype=np.int32)
    return panel_of(answers)


@cache
def exact(*skills):
    """The vote's accuracy, and how often all agree on the right answer and on a wrong one."""
    table, vote, agreed = odds(skills), 0, Counter()
    for answers in product(range(3), repeat=len(skills)):
        chance = table[:, range(len(skills)), answers].prod(axis=1).mean()
        counts = [answers.count(each) for each in range(3)]
        vote += chance * (counts[0] == max(counts)) / counts.count(max(counts))
        agreed[answers[0] == 0] += chance * (max(counts) == len(skills))
    return vote, agreed[True], agreed[False]


def assert_no_more_often(level, events):
    assert np.mean(events) < level + 3 * math.sqrt(level * (1 - level) / len(events))


@pytest.mark.slow
@pytest.mark.parametrize("questions", [60, 400])
def test_the_intervals_cover(questions):
    skills, rng = [0.98, 0.75, 0.7, 0.65], np.random.default_rng(questions)
    vote, right, wrong = exact(*skills)
    means = np.array(skills) - 0.2
    # Two agents' being right covaries through the question alone, by 0.2².
    spread = np.sqrt(means * (1 - means))
    rho = (0.04 / np.outer(spread, spread))[np.triu_indices(4, 1)].mean()
    covered = {}
    for _ in range(SETS):
        panel = drawn(skills, questions, rng)
        subset = panel.best_subset
        for name, found, truth in [
            ("agent", panel.agents[1].accuracy, means[1]),
            ("best", panel.best_single, means[0]),
            ("vote", panel.last.vote, vote),
            ("gain", panel.gain_over_best_single, vote - means[0]),
            ("unanimous", panel.last.unanimous, right + wrong),
            ("wrong", panel.last.wrong_when_unanimous, wrong / (right + wrong)),
            ("rho", panel.correlation.error_correlation, rho),
            ("size", panel.correlation.effective_size, 4 / (1 + 3 * rho)),
            ("subset", subset.accuracy, exact(*[skills[int(n)] for n in subset.agents])[0]),
        ]:
            covered.setdefault(name, []).append(bool(found) and found.low <= truth <= found.high)
    for hits in covered.values():
        assert_no_more_often(0.05, np.logical_not(hits))


@pytest.mark.slow
def test_the_best_subset_is_scored_on_questions_that_did_not_choose_it():
    # All guess, so every subset is right half the time. The luckiest of 63 would seem to be 65%.
    rng, scores = np.random.default_rng(2), []
    for _ in range(40):
        answers = rng.integers(2, size=(60, 6))
        subset = panel_of(answers).best_subset
        assert subset.questions == 30
        scores.append(subset.accuracy.value)
    assert abs(np.mean(scores) - 0.5) < 3.5 * np.std(scores) / math.sqrt(len(scores))


def test_the_best_subset_leaves_out_agents_who_mislead():
    panel = drawn([0.4, 0.99, 0.99, 0.4, 0.99], 4000, np.random.default_rng(3))
    assert sorted(panel.best_subset.agents) == ["1", "2", "4"]


def guessers(rng):
    return rng.integers(2, size=(19, 12)), 0.5


def equals(rng):
    """Nine agents who give one answer, save that one in three swaps it for a draw of its own."""
    alike, own = rng.random((100, 1)) > 0.5, rng.random((100, 9)) > 0.5
    return np.where(rng.random((100, 9)) < 1 / 3, own, alike), 0.5


def a_leader(rng):
    """Two agents at 70%, and one who is exactly as good as the vote of all three."""
    best = 0.7**2 / (0.7**2 + 0.3**2)
    return rng.random((200, 3)) > [best, 0.7, 0.7], best


def part_timers(rng):
    """Five equal agents, of whom two are asked each question, so that the vote is their mean."""
    asked = rng.random((150, 5)).argsort(axis=1) < 2
    return np.where(asked, rng.random((150, 5)) > 0.8, UNASKED), 0.8


@pytest.mark.slow
@pytest.mark.parametrize("log", [guessers, equals, a_leader, part_timers])
def test_with_no_true_difference_verdicts_and_gates_keep_their_level(log):
    rng, false = np.random.default_rng(4), []
    for _ in range(SETS):
        answers, truth = log(rng)
        panel = panel_of(answers, with_subset=False)
        bounds = [f"{name}{sign}{truth}" for name in ("vote", "best_single") for sign in "<>"]
        gates = [Requirement.parse(text, PANEL_FIGURES) for text in ("better", "worse", *bounds)]
        gated = Gated("log", panel.verdict, panel.estimates)
        false.append([not gate.failure(gated) for gate in gates])
    for passed in np.transpose(false):
        assert_no_more_often(0.025, passed)


@pytest.mark.slow
def test_a_true_gain_is_found_at_the_advised_number_of_questions():
    # Three independent agents at 60%, between two answers, vote right on 64.8%.
    rng = np.random.default_rng(5)
    needed = panel_of(rng.random((100, 3)) > 0.6, with_subset=False).questions_needed
    logs = (rng.random((needed, 3)) > 0.6 for _ in range(60))
    verdicts = Counter(panel_of(each, with_subset=False).verdict for each in logs)
    assert verdicts["better"] >= 0.7 * 60
