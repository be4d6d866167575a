import tomllib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from llm_lattice_tui.errors import InputError
from llm_lattice_tui.preset.loading import (
    build_preset,
    bundled_presets,
    load_preset,
    load_variants,
    to_toml,
)
from llm_lattice_tui.preset.overrides import parse_overrides

GOOD = """\
[agent]
rule = "ising"
[prompt]
template = \"""Déjà vu:
{neighbours}\"""
[lattice]
sizes = [4]
[run]
temperatures = [1.0]
"""


def changed(name, *texts, model=None):
    return load_preset(name, parse_overrides(texts, model))


@pytest.mark.parametrize("name", bundled_presets())
def test_bundled_presets_are_described_and_survive_a_round_trip(name):
    preset = load_preset(name)
    assert preset.description
    again = build_preset(tomllib.loads(to_toml(preset)), {}, "copy")
    assert again.resolved() == preset.resolved()


@pytest.mark.parametrize(
    ("name", "calls"), [("paper-llama", 1.4e8), ("paper-phi", 1.4e8), ("paper-mistral", 7.0e8)]
)
def test_the_papers_grids_take_the_calls_of_appendix_c(name, calls):
    preset = load_preset(name)
    grid = preset.run.temperatures
    assert (len(grid), grid[0], grid[-1]) == (20, 0.05, 3.2)
    updates = sum(2 * size**4 for size in preset.sizes) * len(grid) * preset.run.replicas
    assert updates == pytest.approx(calls, rel=0.04)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_a_preset_as_windows_saves_it(tmp_path, encoding, line_end):
    (tmp_path / "mine.toml").write_bytes(GOOD.replace("\n", line_end).encode(encoding))
    preset = load_preset(tmp_path / "mine.toml")
    assert (preset.name, preset.prompt.template) == ("mine", "Déjà vu:\n{neighbours}")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (
            "temperatures",
            "temperature",
            "unknown key run.temperature; did you mean run.temperatures",
        ),
        ("sizes = [4]", "sizes = [4]\nreplicas = 2", r"lattice.replicas; it belongs under \[run\]"),
        ("[1.0]", "[1.0]\nseed = 3", "run.seed; it belongs at the top"),
        ("[lattice]", "[latice]", "unknown key latice; did you mean lattice"),
        ("[1.0]", "[-1.0]", "run.temperatures must be greater than or equal to 0, but is -1.0"),
        ("[1.0]", "[nan]", "run.temperatures must be a finite number"),
        ("[1.0]", "[1.0, 1.0000001]", "holds 1 twice"),
        ("[1.0]", "{ from = 0, to = 1, count = 3, spacing = 'log' }", "cannot reach 0"),
        ("[1.0]", "{ from = 1, to = 2, cont = 3 }", "did you mean run.temperatures.count"),
        ("[1.0]", "[1.0]\nsweeps = 0", "run.sweeps must be"),
        ("[1.0]", "[1.0]\nflip = 'both'", "'relabel', 'reply' or 'none'"),
        ("[4]", "[4.5]", "lattice.sizes must be a whole number"),
        ("{neighbours}", "{friends}", "prompt.template lacks {neighbours}"),
        ("[prompt]", "[prompt]\nlabels = ['a', 'A']", "different words"),
        ("[prompt]", "[prompt]\nanswer_pattern = '('", "not a regular expression"),
        ('"ising"', '"isng"', "did you mean ising"),
        ('"ising"', '"table"', "needs the key table"),
        ('"ising"', '"ising"\nnoise = 0.1', 'noise, which means nothing for rule = "ising"'),
        ('"ising"', '"ising"\nmodel = "x"', "exactly one of model, recording, rule and function"),
        ('rule = "ising"', 'model = "x"\noptions = { seed = 1 }', "cannot set seed"),
        ('[agent]\nrule = "ising"', "", r"\[agent\] is missing"),
        ("[4]", "[4", "not valid TOML.*line"),
    ],
)
def test_a_wrong_preset_names_the_file_and_the_cause(tmp_path, old, new, message):
    path = tmp_path / "mine.toml"
    path.write_text(GOOD.replace(old, new), "utf-8")
    with pytest.raises(InputError, match=f"mine.toml: .*{message}"):
        load_preset(path)


def test_an_unknown_preset_gets_a_suggestion():
    with pytest.raises(InputError, match="did you mean paper-llama"):
        load_preset("paper-lama")


def test_set_reads_values_as_a_shell_delivers_them():
    preset = changed(
        "paper-llama",
        "run.replicas=12",
        "run.temperatures.count=3",
        "run.flip=reply",
        "run.sweeps=1e3",
        "lattice.sizes=8",
        "prompt.labels=[k, z]",
        "prompt.template=[{neighbours}]",
        "agent.model=3.1",
        "agent.options.repeat_penalty=1.1",
    )
    assert (preset.run.replicas, preset.run.flip, preset.run.sweeps) == (12, "reply", 1000)
    assert (preset.run.temperatures, preset.sizes) == ([0.05, 0.4, 3.2], [8])
    assert (preset.prompt.labels, preset.prompt.template) == (["k", "z"], "[{neighbours}]")
    assert (preset.agent.model, preset.agent.options) == ("3.1", {"repeat_penalty": 1.1})


def test_one_source_clears_the_others():
    assert changed("demo", model="m").agent.recording is None
    assert changed("paper-reply", "agent.rule=voter").resolved()["agent"] == {
        "rule": "voter",
        "noise": 0,
    }


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("run.replica=3", "--set: unknown key run.replica; did you mean run.replicas"),
        ("run.replicas", "KEY=VALUE"),
        ("run.temperatures=0,5", "must be a list in square brackets"),
        ("description.x=1", "holds a value"),
    ],
)
def test_a_wrong_set(text, message):
    with pytest.raises(InputError, match=message):
        changed("ising", text)


@settings(derandomize=True, deadline=None)
@given(
    st.sampled_from(["seed", "run.sweeps", "run.temperatures", "prompt.labels", "agent", "name"]),
    st.one_of(st.text(), st.text("0123456789[]{},.-e=\"' ", max_size=12)),
)
def test_any_set_gives_a_preset_that_round_trips_or_a_message(key, value):
    try:
        preset = changed("ising", f"{key}={value}")
    except InputError as error:
        message = str(error)
    else:
        assert build_preset(tomllib.loads(to_toml(preset)), {}, "").resolved() == preset.resolved()
        return
    assert message.startswith("--set")


def test_a_tilde_that_names_no_user_is_a_part_of_the_file_name():
    with pytest.raises(InputError, match="no preset ~draft-2"):
        load_preset("~draft-2.toml")
    data = {"agent": {"model": "m"}, "committee": {"questions": "~$quiz.csv"}}
    assert load_variants(data).presets[""].files()["committee.questions"].name == "~$quiz.csv"


def test_each_direction_of_a_random_graph_counts_towards_the_limit_of_edges():
    network = {"shape": "random", "sizes": [1_000_000], "degree": 8, "directed": True}
    data = {"agent": {"rule": "voter"}, "network": network, "run": {"temperatures": [1.0]}}
    with pytest.raises(InputError, match="8,000,000 edges, and the limit is 5,000,000"):
        load_variants(data)


@pytest.mark.parametrize("kind", ["lattice", "network"])
def test_no_kind_needs_a_run_section(kind):
    preset = build_preset(
        {"name": "bare", "agent": {"rule": "ising"}, kind: {"sizes": [4]}}, {}, ""
    )
    assert preset.run.temperatures == [0.2, 0.5, 1.0]
