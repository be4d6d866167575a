"""What must hold for any reply, setting, preset and file. Seeded, so a failure repeats."""

import csv
import io
import json
import re
import tomllib
from collections import Counter
from pathlib import Path

import pytest
import tomli_w
from hypothesis import HealthCheck, assume, given, settings
from hypothesis import strategies as st

from llm_lattice_tui.agents.reader import Reader
from llm_lattice_tui.base import checksums
from llm_lattice_tui.base.text import printable, slug
from llm_lattice_tui.errors import InputError
from llm_lattice_tui.kinds.group.files import CURVE_COLUMNS, read_curve
from llm_lattice_tui.kinds.group.scores import read_scores
from llm_lattice_tui.kinds.lattice.files import LOG_COLUMNS, read_log
from llm_lattice_tui.preset.errors import known_keys
from llm_lattice_tui.preset.loading import build_preset, load_preset, to_toml
from llm_lattice_tui.preset.overrides import TEXT_KEYS, parse_overrides
from llm_lattice_tui.preset.toml_text import read_toml
from llm_lattice_tui.study.sources import read_recording
from llm_lattice_tui.tables.sheets import read_sheet

seeded = settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=list(HealthCheck),
)
# Hypothesis takes seconds to index all of Unicode, so these stand for it.
AWKWARD = "aZ09 é語😀ß\"'\\\n\r\t\0\x1b\x7f\u2028#=[]{},.$<>/-"
texts = st.text(AWKWARD, max_size=12)
words = st.text("abkzé語12+-.*(\\", min_size=1, max_size=5)
numbers = st.integers(-(2**63), 2**63) | st.floats()
values = st.recursive(
    numbers | st.booleans() | texts,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(words, inner, max_size=2),
    max_leaves=4,
)
encodings = st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
line_ends = st.sampled_from(["\n", "\r\n", "\r"])


@seeded
@given(words, words, st.sampled_from(["{}", "I say: {} !", "** {} **\n"]), texts)
def test_a_reply_with_one_label_gives_it_and_one_with_both_gives_none(up, down, frame, thought):
    assume(up not in down and down not in up and "*" not in (up[0], down[0]))
    read = Reader([up, down]).read
    for label, other, index in ((up, down, 0), (down, up, 1)):
        assert read(frame.format(label.upper())) == index
        assert read(f"<think>{thought} {other}</think>{label}") == index
        assert read(f"{label} {other}") is None


@seeded
@given(texts, st.lists(st.sampled_from(["yes", "no", "maybe"]), max_size=3))
def test_only_the_last_answer_counts(noise, answers):
    reply = noise + "".join(f" yes no Answer: {each} " for each in answers) + noise
    said = Reader(["yes", "no"], r"Answer: (\w+)").read(reply)
    assert said == {"yes": 0, "no": 1}.get(answers[-1] if answers else "")


@seeded
@given(values)
def test_set_reads_any_value_as_a_preset_would(value):
    text = tomli_w.dumps({"x": [[value]]}).removeprefix("x = ")
    assume(text.startswith("["))
    expected = tomllib.loads(f"x = {text}")["x"]
    assert repr(parse_overrides([f"agent.table={text}"])) == repr({"agent.table": expected})


@seeded
@given(st.sampled_from(sorted(TEXT_KEYS)), texts)
def test_set_leaves_a_text_as_typed(key, text):
    assume(not text.lstrip().startswith(("'", '"')))
    assert parse_overrides([f"{key}={text}"]) == {key: text}


@settings(seeded, max_examples=200)
@given(st.sampled_from(["quick", "curie-weiss"]), st.sampled_from(known_keys()), values)
def test_any_value_at_any_key_gives_a_preset_or_one_clean_line(name, key, value):
    try:
        outcome = tomllib.loads(to_toml(load_preset(name, {key: value})))["name"]
    except InputError as error:
        outcome = str(error)
        assert printable(outcome) == outcome
    assert outcome


def listed(elements):
    return st.lists(elements, min_size=1, max_size=3, unique=True)


def section(required=None, **optional):
    return st.fixed_dictionaries(required or {}, optional=optional)


names = texts.filter(bool)
finite = st.floats(allow_nan=False, allow_infinity=False)
sizes = {"sizes": listed(st.integers(2, 4096))}
presets = st.builds(
    lambda preset, crowd: preset | crowd,
    section(
        {
            "name": names,
            "agent": section(
                {"model": names},
                samples=st.integers(1, 10**6),
                options=st.dictionaries(texts, finite | st.booleans() | texts, max_size=2),
            ),
            "run": section(
                {"temperatures": listed(st.integers(0, 10**6).map(lambda n: n / 7))},
                sweeps=st.integers(1, 10**10),
                burn_in=st.floats(0, 1, exclude_max=True),
            ),
        },
        description=texts,
        seed=st.integers(0, 2**63 - 1),
        prompt=section(
            template=texts.map(lambda text: f"{text}{{neighbours}}{text}"),
            system=texts,
            separator=texts,
            labels=st.lists(words, min_size=2, max_size=2, unique=True),
            shuffle_labels=st.booleans(),
            answer_pattern=texts.map(re.escape),
        ),
    ),
    section({"lattice": section(sizes)}) | section({"group": section(sizes)}),
)


@seeded
@given(presets, encodings, line_ends)
def test_a_preset_comes_back_from_its_file_however_that_is_saved(tmp_path, data, encoding, end):
    preset, path = build_preset(data, {}, "drawn"), tmp_path / "preset.toml"
    path.write_text(to_toml(preset), encoding, newline=end)
    assert load_preset(path).model_dump() == preset.model_dump()


def curve_rows(path):
    return read_curve(read_sheet(path, set(CURVE_COLUMNS)), {}).rows


@st.composite
def dialects(draw):
    """A function that saves rows in one of the ways that people do."""
    separator, end, encoding = draw(st.sampled_from(",;\t|")), draw(line_ends), draw(encodings)
    quoting = draw(st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]))
    mark, title = draw(st.sampled_from(".,")), draw(st.sampled_from(["", "Run 7\n\n"]))
    case, order = draw(st.sampled_from([str, str.upper])), draw(st.sampled_from([1, -1]))

    def save(path, header, rows):
        cells = [[str(c).replace(".", mark) if type(c) is float else c for c in r] for r in rows]
        writer = csv.writer(
            text := io.StringIO(), delimiter=separator, quoting=quoting, lineterminator="\n"
        )
        writer.writerows(row[::order] for row in [[*map(case, header)], *cells])
        path.write_text(title + text.getvalue(), encoding, newline=end)
        return path

    return save


def rows_of(*columns):
    return st.lists(st.tuples(*columns), min_size=1, max_size=6)


@seeded
@given(
    dialects(),
    rows_of(
        st.sampled_from([0.25, 1.5]),
        st.sampled_from([-4, -2, 0, 2, 4]),
        st.sampled_from([-1, 1]),
        st.text("ye s,;\t|\"'\né", max_size=6),
    ),
)
def test_a_log_gives_its_counts_in_any_dialect(tmp_path, save, rows):
    path = save(tmp_path / "log.csv", ["temperature", "k", "after", "reply"], rows)
    found = Counter()
    for row in read_log(read_sheet(path, set(LOG_COLUMNS)), {}).bins.iter_rows(named=True):
        found[row["temperature"], row["k"], 1] += row["n_up"]
        found[row["temperature"], row["k"], -1] += row["n"] - row["n_up"]
    assert +found == Counter(row[:3] for row in rows)


@seeded
@given(dialects(), rows_of(st.floats(-1, 1), st.floats(0, 1), st.integers(2, 10**5)))
def test_a_curve_gives_its_points_in_any_dialect(tmp_path, save, rows):
    curve = curve_rows(save(tmp_path / "curve.csv", ["m", "p", "size"], rows))
    assert curve.select("m", "p", "size").rows() == rows


@seeded
@given(dialects(), st.lists(st.floats(-1e9, 1e9), min_size=1, max_size=4))
def test_scores_are_read_rightly_or_called_ambiguous(tmp_path, save, scores):
    expected = {f"m{index}": score for index, score in enumerate(scores)}
    try:
        found = read_scores(save(tmp_path / "scores.csv", ["model", "x"], expected.items())).columns
    except InputError as error:
        assume("units or thousands" not in str(error))
        raise
    assert found == {"x": expected}


PIECES = [*"\n\n,,;\t\"'[]{}:=.-%\0 é", "0", "1", "1e999", "m", "p", '"m"', "model", "a", "```"]


@settings(seeded, max_examples=150)
@given(
    st.sampled_from(
        [
            (curve_rows, "m,p\n"),
            (curve_rows, '{"m":0,"p":1}\n'),
            (read_scores, "model,x\na,"),
            (lambda path: read_toml(path, path.name), "a = "),
        ]
    ),
    st.lists(st.sampled_from(PIECES), max_size=12).map("".join).map(str.encode) | st.binary(),
)
def test_any_bytes_give_a_result_or_a_line_that_names_the_file(tmp_path, reader, noise):
    (read, start), path, message = reader, tmp_path / "noise", "noise"
    path.write_bytes(start.encode() + noise)
    try:
        read(path)
    except InputError as error:
        message = str(error)
    assert "noise" in message
    assert printable(message) == message


@pytest.fixture(scope="module", params=["format 1", "today"])
def recorded(request):
    old = Path(__file__).parent / "format-1/recording.json"
    if request.param == "format 1":
        return old.read_text()
    return json.dumps(checksums.verified(json.loads(read_recording(old).to_json())))


@pytest.mark.slow(after=1)
@settings(seeded, max_examples=150)
@given(st.lists(st.integers(0, 15), min_size=1, max_size=9), values | st.none())
def test_a_recording_with_any_value_anywhere_is_refused_or_usable(tmp_path, recorded, way, value):
    nest = data = json.loads(recorded)
    for step in way:
        keys = [*nest][::-1] if isinstance(nest, dict) else range(len(nest))
        holder, key = nest, keys[step % len(keys)]
        if not (isinstance(nest := nest[key], dict | list) and nest):
            break
    holder[key] = value
    (path := tmp_path / "mine.json").write_text(json.dumps(data))
    try:
        shares = read_recording(path).policy(0.5).p_invalid
    except InputError as error:
        assert "mine.json" in str(error)  # noqa: PT017
    else:
        assert len(shares) == 16
        assert ((shares >= 0) & (shares <= 1)).all()


@seeded
@given(st.text(AWKWARD))
def test_any_name_makes_one_harmless_part_of_a_path(name):
    assert re.fullmatch(r"[\w+=][\w.+=-]{0,59}", slug(name))
    assert printable(name).isprintable()
