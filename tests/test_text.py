"""Numbers as they are shown."""

import pytest

from llm_lattice_tui.base.text import percentage


@pytest.mark.parametrize(
    ("count", "shown"), [(0, "0%"), (1, "under 1%"), (2, "1%"), (199, "over 99%"), (200, "100%")]
)
def test_a_share_is_never_rounded_to_all_or_none(count, shown):
    assert percentage(count / 200) == shown
