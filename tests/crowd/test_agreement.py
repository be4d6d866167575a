"""The one scale of words for agreement."""

from itertools import product

import numpy as np
import pytest

from llm_lattice_tui.stats.agreement import (
    agreement_sentence,
    agreement_words,
    agrees,
    chance_order,
    share_of,
)


@pytest.mark.parametrize(
    ("share", "labels", "words"),
    [
        (0.5, 2, "are split"),
        (0.71, 2, "lean one way, but do not agree"),
        (0.75, 2, "agree by a clear majority"),
        (0.88, 2, "agree by a clear majority"),
        (0.999, 2, "nearly all agree"),
        (1, 2, "all agree"),
        (0.4, 3, "are split"),
        (2 / 3, 3, "agree by a clear majority"),
    ],
)
def test_the_words_and_the_count_of_agreement_are_one_scale(share, labels, words):
    assert agreement_words(share, labels) == words
    assert agrees(share, labels) == ("agree" in words and "not" not in words)


def test_the_number_stands_beside_the_words():
    assert agreement_sentence(0.997, "yes") == "They nearly all agree: over 99% say yes."


@pytest.mark.parametrize(("agents", "labels"), [(1, 2), (2, 2), (3, 2), (12, 2), (7, 3), (4, 6)])
def test_the_order_by_chance_is_that_of_all_the_ways_to_draw(agents, labels):
    ways = product(range(labels), repeat=agents)
    largest = np.mean([np.bincount(each).max() for each in ways])
    assert share_of(chance_order(agents, labels), labels) == pytest.approx(largest / agents)


@pytest.mark.parametrize("labels", [2, 3, 6])
def test_chance_alone_earns_no_crowd_a_step_of_the_scale(labels):
    for agents in (*range(2, 30), 100):
        share = share_of(chance_order(agents, labels), labels)
        assert agreement_words(share, labels, agents) == "are split"
        assert agreement_words(1, labels, agents) == "all agree"
    assert agreement_words(0.7, 2, 12) == agreement_words(0.6, 2, 64) == agreement_words(0.6)
