"""The plain answers claim no more than the runs show."""

import numpy as np

from llm_lattice_tui.crowd.answer import Ending, who_picks
from llm_lattice_tui.kinds.committee.scoring.ranges import interval
from llm_lattice_tui.kinds.network import answer as network
from llm_lattice_tui.stats.shares import share

PLACE, LABELS = (None, 1.0), ["yes", "no"]


def said(runs, favoured, **options):
    endings = [Ending(PLACE, first, last) for first, last in runs]
    return who_picks(endings, {PLACE: favoured}, LABELS, **options).sentences[0]


def test_one_run_that_leaves_its_start_proves_neither_bias_nor_chance():
    for runs in ([(1, 1)] * 19, [(1, 1), (-1, -1)] * 10):
        assert said([*runs, (1, -1)], 0).endswith("the start picks the answer.")


def test_a_start_at_the_favoured_label_cannot_be_told_from_the_bias():
    assert "cannot tell" in said([(1, 1)] * 8, 1)
    assert "the start picks the answer" in said([(1, 1)] * 8, -1)
    assert "cannot tell" in network.who_picks([0] * 8, LABELS, {0: "Bias picks"}, 0).sentences[0]


def test_shuffled_labels_leave_no_bias_to_blame_for_a_streak():
    assert "chance picks" in said([(0, 1)] * 8, 0, shuffled=True)


def test_members_who_follow_alike_are_not_ranked():
    pulls = {"a": {"a": 0.8, "b": 0.8}, "b": {"a": 0.8, "b": 0.8}}
    assert "about equally" in network.describe_following(pulls, 1.0)


def test_a_share_without_an_event_keeps_an_upper_bound_above_zero():
    assert interval(share(np.zeros(2000))) == "0 to 0.2%"
