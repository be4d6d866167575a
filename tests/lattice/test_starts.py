"""The starts at which everyone holds one label."""

import pytest

import llm_lattice_tui as ll

COLD = {"temperatures": [1.0], "replicas": 2, "sweeps": 20}


@pytest.mark.parametrize(("start", "said", "label"), [("first", 1, 0), ("second", -1, 1)])
def test_everyone_starts_at_the_label_in_either_sector(tmp_path, start, said, label):
    preset = {"agent": {"rule": "ising"}, "run": COLD | {"start": start}}
    lattice = ll.run(preset | {"lattice": {"sizes": [8]}}, out=tmp_path / "lattice")
    assert lattice.runs["sector"].to_list() == [1, -1]
    assert (lattice.runs["sector"] * lattice.runs["m"] * said > 0.9).all()
    assert "where it started, in too few runs to say why" in lattice.conclusion["text"]
    network = ll.run(preset | {"network": {"sizes": [8]}}, out=tmp_path / "network")
    assert network.runs["shares"].list.arg_max().to_list() == [label, label]
    preset |= {"agent": {"rule": "curie-weiss", "beta": 3}, "group": {"sizes": [8]}}
    assert ll.run(preset, out=tmp_path / "group").series["m"].unique().to_list() == [said]
