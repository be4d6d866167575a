"""A large table is read in pieces, which must not show."""

import csv

import pytest

from llm_lattice_tui.tables.sheets import read_sheet


@pytest.mark.parametrize("piece", [1, 7, 30, 10**6])
def test_a_quoted_cell_may_span_two_pieces(tmp_path, monkeypatch, piece):
    monkeypatch.setattr("llm_lattice_tui.tables.delimited.PIECE_BYTES", piece)
    replies = ["yes", 'so,\n"no"\n\nthen', "a, b", "one\ntwo", "no"]
    with (tmp_path / "log.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("k", "reply"), *(("2", reply) for reply in replies)])
    rows = read_sheet(tmp_path / "log.csv", {"k", "reply"}).texts({"reply": "reply"}).rows()
    assert rows == list(zip([2, 3, 7, 8, 10], replies, strict=True))
