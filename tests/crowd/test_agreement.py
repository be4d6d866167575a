"""The one scale of words for agreement."""

import pytest

from llm_lattice_tui.stats.agreement import agreement_sentence, agreement_words, agrees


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
