"""The texts that a terminal writes beside the points of a path."""

import re

import numpy as np
import pytest

from llm_lattice_tui.report.plot import Curve, Plot, floats
from llm_lattice_tui.report.render.terminal_plot import draw


def drawn(curves, width=40, height=12):
    return [line.plain for line in draw(Plot(curves), width, height)]


def path(x, y, tags):
    return Curve("path", floats(x), floats(y), style="path", tags=tuple(tags))


def test_each_text_stands_at_its_own_point_and_a_missing_point_has_none():
    lines = drawn([path([0, 1, None, 2], [2, 1, 5, 0], ["top", "middle", "lost", "low"])])
    assert re.findall("[a-z]+", "\n".join(lines)) == ["top", "middle", "low"]
    assert "".join(lines).count("●") == 3


def test_of_two_points_in_one_cell_only_the_later_is_named():
    text = "".join(drawn([path([0, 1], [0, 1], ["a", "under"]), path([1], [1], ["over"])]))
    assert ("over" in text, "under" in text, "□" in text) == (True, False, True)


@pytest.mark.parametrize("seed", range(20))
def test_crowded_texts_are_whole_touch_their_points_and_cover_no_point(seed):
    rng = np.random.default_rng(seed)
    width, height = int(rng.integers(14, 60)), int(rng.integers(3, 14))
    points = [rng.random((2, 3)) for _ in range(3)]
    lines = drawn(
        [path(*xy, [name * 4] * 3) for xy, name in zip(points, "abc", strict=True)], width, height
    )
    bare = drawn([path(*xy, ["w" * width] * 3) for xy in points], width, height)
    assert [*map(len, lines)] == [*map(len, bare)]
    for mark, name in zip("●□◆", "abc", strict=True):
        assert "".join(lines).count(mark) == "".join(bare).count(mark)
        for row, line in enumerate(lines):
            for text in re.finditer(f"{name}+", line):
                near = lines[max(0, row - 1) : row + 2]
                assert len(text[0]) == 4
                assert any(mark in each[text.start() - 1 : text.end() + 1] for each in near)
