from pathlib import Path

import pytest
from helpers import TOY, command, preset_file, settings, study

from llm_lattice_tui import load, run
from llm_lattice_tui.errors import InputError

ISING = {"rule": "ising"}


def names(document):
    return [Path(entry["path"]).name for entry in document["studies"]]


@pytest.mark.slow
def test_each_combination_is_a_study_in_a_plainly_named_folder(capsys, tmp_path):
    preset = preset_file(tmp_path, ISING)
    preset.write_text(preset.read_text() + "[vary]\nagent.field = [0.5, -0.5]\n")
    arguments = ["run", preset, "--vary", "run.flip=[relabel,reply]", "--json"]
    document = command(capsys, *arguments).json
    assert names(document) == [
        f"field={h},flip={f}" for h in (0.5, -0.5) for f in ("relabel", "reply")
    ]
    last = document["studies"][-1]
    assert last["points"] == study(ISING | {"field": -0.5}, flip="reply").points.to_dicts()

    parent = Path(last["path"]).parent
    assert len(load(parent)) == 4
    assert "field=-0.5,flip=reply" in command(capsys, "report", parent).out
    more = command(capsys, *arguments, "--vary", "agent.field=[0.5, 2]").json
    assert Path(more["studies"][0]["path"]).parent == parent
    assert names(command(capsys, *arguments, "--set", "agent.field=1").json) == [
        "flip=relabel",
        "flip=reply",
    ]


def test_several_models_and_one_that_fails(capsys, server, tmp_path):
    server.models["org/other:1b"] = "b" * 64
    models = ["--model", "toy", "--model", "absent", "--model", "org/other:1b"]
    ran = command(capsys, "run", preset_file(tmp_path, ISING), *models, "--out", tmp_path / "out")
    assert ran.status == 2
    assert "model=absent: the server" in ran.err
    assert "Side by side" in ran.out
    assert [each.path.name for each in load(tmp_path / "out")] == [
        "model=org-other-1b",
        "model=toy",
    ]


def test_long_or_similar_values_still_get_folders_of_their_own(server):
    long = "A very long question that is the same at its start. {neighbours}"
    vary = {"prompt.template": [long, long + "?"], "prompt.labels": [["yes", "no"], ["Yes", "No"]]}
    studies = run(settings(TOY | {"mode": "logprobs"}), vary=vary)
    assert len({each.path.name.casefold() for each in studies}) == 4
    assert max(len(each.path.name) for each in studies) < 70


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"vary": {"run.flip": "reply"}}, "needs a list"),
        ({"vary": {"run.flip": []}}, "needs a list"),
        ({"vary": {"seed": [1, 1]}}, "a value twice"),
        (
            {"vary": {"run.flipp": ["reply"]}},
            "varied: unknown key run.flipp; did you mean run.flip",
        ),
        ({"vary": {"run.replicas": [2, 0]}}, "but is 0"),
        ({"vary": {"seed": [1, 2]}, "set": {"seed": 3}}, "both set and varied"),
        ({"vary": {"seed": range(40), "run.replicas": range(1, 40)}}, "limit is 1,000"),
    ],
)
def test_nothing_runs_when_any_combination_is_wrong(home, arguments, message):
    with pytest.raises(InputError, match=message):
        run(settings(ISING), **arguments)
    assert not home.exists()


def test_one_study_and_several_do_not_share_a_folder(tmp_path):
    with pytest.raises(InputError, match="cannot take several"):
        run(settings(ISING), vary={"seed": [1, 2]}, out=study(ISING).path)
    run(settings(ISING), vary={"seed": [1, 2]}, out=tmp_path / "set")
    with pytest.raises(InputError, match="seed=1"):
        study(ISING, out=tmp_path / "set")
