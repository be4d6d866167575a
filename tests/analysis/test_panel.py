"""A panel's figures on simulated question sets, whose true values follow by enumeration."""

import math
from collections import Counter
from itertools import product

import numpy as np
import pytest

from llm_lattice_tui.analysis.committee.panel import Votes, assess

SETS = 400


def odds(skills):
    """By [easy or hard, agent, answer]. Answer 0 is right, and 1 is the likelier wrong one."""
    right = np.array([skills, np.array(skills) - 0.4])
    return np.stack([right, 0.75 * (1 - right), 0.25 * (1 - right)], axis=-1)


def drawn(skills, questions, rng):
    limits = odds(skills).cumsum(axis=-1)[rng.integers(2, size=questions), :, :2]
    answers = (rng.random((questions, len(skills), 1)) > limits).sum(axis=-1, dtype=np.int32)
    return assess(Votes([str(n) for n in range(len(skills))], [], answers[None]))


def exact(skills):
    """The vote's accuracy, and how often all agree on the right answer and on a wrong one."""
    table, vote, agreed = odds(skills), 0, Counter()
    for answers in product(range(3), repeat=len(skills)):
        chance = table[:, range(len(skills)), answers].prod(axis=1).mean()
        counts = [answers.count(each) for each in range(3)]
        vote += chance * (counts[0] == max(counts)) / counts.count(max(counts))
        agreed[answers[0] == 0] += chance * (max(counts) == len(skills))
    return vote, agreed[True], agreed[False]


def assert_about_95(covered):
    assert abs(np.mean(covered) - 0.95) < 3.5 * math.sqrt(0.95 * 0.05 / len(covered))


@pytest.mark.parametrize("questions", [60, 400])
def test_the_intervals_cover(questions):
    skills, rng = [0.98, 0.75, 0.7, 0.65], np.random.default_rng(questions)
    vote, right, wrong = exact(skills)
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
            ("best", panel.best.accuracy, means[0]),
            ("vote", panel.first.vote, vote),
            ("gain", panel.gain_over_best_single, vote - means[0]),
            ("unanimous", panel.first.unanimous, right + wrong),
            ("wrong", panel.first.wrong_when_unanimous, wrong / (right + wrong)),
            ("rho", panel.correlation.error_correlation, rho),
            ("size", panel.correlation.effective_size, 4 / (1 + 3 * rho)),
            ("subset", subset.accuracy, exact([skills[int(n)] for n in subset.agents])[0]),
        ]:
            covered.setdefault(name, []).append(bool(found) and found.low <= truth <= found.high)
    for hits in covered.values():
        assert_about_95(hits)


def test_the_best_subset_is_scored_on_questions_that_did_not_choose_it():
    # All guess, so every subset is right half the time. The luckiest of 63 would seem to be 65%.
    rng, scores = np.random.default_rng(2), []
    for _ in range(100):
        answers = rng.integers(2, size=(1, 60, 6), dtype=np.int32)
        subset = assess(Votes([*"abcdef"], [], answers)).best_subset
        assert subset.questions == 30
        scores.append(subset.accuracy.value)
    assert abs(np.mean(scores) - 0.5) < 3.5 * np.std(scores) / math.sqrt(len(scores))


def test_the_best_subset_leaves_out_agents_who_mislead():
    panel = drawn([0.4, 0.99, 0.99, 0.4, 0.99], 4000, np.random.default_rng(3))
    assert sorted(panel.best_subset.agents) == ["1", "2", "4"]


def test_the_luckiest_of_equal_agents_does_not_make_the_vote_look_worse():
    rng = np.random.default_rng(4)
    logs = (rng.integers(2, size=(1, 19, 30), dtype=np.int32) for _ in range(200))
    verdicts = Counter(assess(Votes([*map(str, range(30))], [], each)).verdict for each in logs)
    assert verdicts["worse"] / 200 < 0.025 + 3 * math.sqrt(0.025 / 200)
