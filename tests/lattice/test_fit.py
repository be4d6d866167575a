import json

import numpy as np
import polars as pl
import pytest
from helpers import assert_within, codes, command, study
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from llm_lattice_tui import fit, load, run
from llm_lattice_tui.errors import InputError

COUPLING, FIELD = 0.3, 0.2


def log(flip="relabel", rows=4000):
    """A stranger's log, drawn from the logistic law with no lattice at all."""
    rng = np.random.default_rng(0)
    k, sector = rng.choice([-4, -2, 0, 2, 4], rows), rng.choice([-1, 1], rows)
    temperature = rng.choice([0.75, 1.5], rows)
    seen = k * sector if flip == "relabel" else k
    yes = rng.random(rows) < 1 / (1 + np.exp(-2 * (COUPLING * seen + FIELD) / temperature))
    return pl.DataFrame(
        {"temperature": temperature, "sector": sector, "k": k, "after": (2 * yes - 1) * sector}
    )


def fitted(tmp_path, content, name="log.csv", **options):
    (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return fit(tmp_path / name, **options)


@pytest.mark.parametrize("flip", ["relabel", "reply"])
def test_it_recovers_the_law_behind_a_log_and_notices_a_wrong_protocol(tmp_path, flip):
    result = fitted(tmp_path, log(flip).write_csv(), flip=flip)
    assert result.warnings == []
    for row in result.couplings.iter_rows(named=True):
        assert_within(row, "J", COUPLING / row["temperature"])
        assert_within(row, "h", FIELD / row["temperature"])
    wrong = fit(tmp_path / "log.csv", flip={"relabel": "reply", "reply": None}[flip])
    assert f"agree with --flip {flip}" in wrong.warnings[0]["message"]


@pytest.mark.slow
@pytest.mark.parametrize("flip", ["relabel", "reply"])
@pytest.mark.parametrize("pool", [1, 3])
def test_on_our_own_tables_it_equals_the_report(tmp_path, flip, pool):
    agent = {"rule": "majority", "coupling": 0.5, "field": 0.2}
    result = study(agent, [6, 8], [0.1, 1, 2], flip=flip, log_updates=True)
    result.counts.write_csv(tmp_path / "counts.csv")
    result.updates.write_ndjson(tmp_path / "updates.jsonl")
    expected = load(result.path, pool=pool).couplings
    for files, named in (
        (result.path, None),
        (result.path / "counts" / "*.parquet", None),
        (list(result.path.glob("updates/*.parquet")), None),
        (tmp_path / "counts.csv", None),
        (tmp_path / "updates.jsonl", flip),
    ):
        found = fit(files, flip=named, pool=pool).couplings.drop("verdict", "^J_by_position.*$")
        assert found.to_dicts() == [
            pytest.approx(row) for row in expected[found.columns].to_dicts()
        ]
    with pytest.raises(InputError, match="give one of them"):
        fit([result.path / "counts", result.path / "updates"])


def spins(up, down):
    return log().with_columns(pl.col("after").replace_strict({1: up, -1: down})).write_csv()


def binned():
    n_up = (pl.col("after") == 1).sum()
    return log().group_by("temperature", "sector", "k").agg(n=pl.len(), n_up=n_up).write_csv()


CLEAN = log().write_csv()
HEADER, *ROWS = CLEAN.splitlines()
SAVED = {
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "aligned with spaces": "# " + CLEAN.replace(",", "   "),
    "quoted": log().write_csv(quote_style="always"),
    "quoted and padded": log().write_csv(quote_style="always").replace(",", " , "),
    "upper case": CLEAN.upper(),
    "padded": CLEAN.replace(",", " ,  "),
    "titled": "Run 7: k after the flip, and temperature\n\n" + CLEAN,
    "empty rows": "\n".join([HEADER, "", *ROWS[:9], ",,,", " ", *ROWS[9:], "", ""]),
    "joined files": "\n".join([HEADER, *ROWS[:9], HEADER, *ROWS[9:]]),
    "trailing separators": "\n".join([HEADER, *(row + "," for row in ROWS)]),
    "windows": b"\xef\xbb\xbf" + CLEAN.replace("\n", "\r\n").encode(),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "code page": ("Résumé\n" + CLEAN).encode("cp1252"),
    "typeset minus": CLEAN.replace("-", "−"),
    "floats": log().cast(pl.Float32).write_csv(),
    "replies over lines": log().with_columns(reply=pl.lit('a,\n"b"')).write_csv(),
    "zero and one": spins(1, 0),
    "booleans": spins("True", "FALSE"),
    "words": spins("Yes", "no"),
    "bins": binned(),
    "json lines": log().with_columns(pl.col("after") > 0).write_ndjson() + "\n\n",
}


@pytest.mark.parametrize("name", SAVED)
def test_a_file_as_people_save_it_gives_the_clean_numbers(tmp_path, name):
    assert fitted(tmp_path, SAVED[name]).couplings.equals(fitted(tmp_path, CLEAN).couplings)


def test_parquet_with_other_names(tmp_path, capsys):
    theirs = (
        log().rename({"k": "Local field", "temperature": "T"}).with_columns(pl.col("after") > 0)
    )
    theirs.write_parquet(tmp_path / "log.parquet")
    arguments = ["fit", tmp_path / "log.parquet", "--column", "k=Local field"]
    assert "--column temperature=t" in " ".join(
        command(capsys, *arguments, "--details").out.split()
    )
    (entry,) = command(capsys, *arguments, "--column", "temperature=T", "--json").json["studies"]
    assert entry["couplings"] == fitted(tmp_path, CLEAN).couplings.to_dicts()


def test_files_are_merged_by_model(tmp_path):
    for index, model in enumerate("aab"):
        log().with_columns(model=pl.lit(model)).write_csv(tmp_path / f"{index}.csv")
    found = {each.model: each.couplings["updates"].sum() for each in fit(tmp_path / "*.csv")}
    assert found == {"a": 8000, "b": 4000}


def test_thousands_separators(tmp_path):
    result = fitted(tmp_path, "k;n;n_up\n-2;12.500;3\n0;2.000;1 001\n2;1.234.567;1.234.560\n")
    assert result.couplings["updates"].to_list() == [12_500 + 2_000 + 1_234_567]
    assert "saturated" not in codes(result)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("title\n\nk,after\n2,1\n\n3,1\n", 'line 6: k = "3" is impossible'),
        ('k,after,reply\n2,1,"a\nb"\n2,maybe,c\n', 'line 4: after = "maybe" is no spin'),
        ("k,after\n2,1\n2,\n", "line 3: after is empty"),
        ("k,after\n2,1\n2\n", "line 3: after is empty"),
        ("k,after\n2,0\n2,-1\n", "line 3: after is 0 on line 2 and −1 on line 3"),
        ("k,after,sector\n2,1,0\n", 'line 2: sector = "0" is ambiguous'),
        ("k,after,temperature\n2,1,1\n2,1,0,5\n", "line 3: more cells than the header's 3"),
        ("k,after,temperature\n2,1,-1\n", "line 2: temperature .* is negative"),
        ('k,after,reply\n2,1,"open\n2,1,b\n2,1,"x" y\n', "line 2: a quote is not closed"),
        ("k,n,n_up\n2,5,6\n", "line 2: n_up is larger than n"),
        ("k,n,n_up\n2,5.5,1\n", "line 2: n .* is not a whole number"),
        ("k,n,n_up\n2,5.000,1\n", "line 2: n .* could be units or thousands"),
        ("k,n,n_up\n2,5,1\nTotal,5,1\n", 'line 3: k = "Total"'),
        ("model,k,n,n_up\na,2,5,1\nTotal,2,5,1\n", 'line 3: model = "Total" seems to sum up'),
        ("k,spin\n2,1\n", "no column after; it has k, spin"),
        ("a;b\n2;1\n", "no column k; it has a, b"),
        ("k,after,K\n2,1,2\n", "two columns are named k"),
        ("k,after,n,n_up\n2,1,2,1\n", "both after and n, n_up"),
        ("k,after\n", "no rows"),
        ("k,after\n2,1\n-2,1\nk,after,size\n2,1,8\n", "line 4: a second header"),
        ('k,after,reply\n2,1,"yes\n0,1,yes\n2,0,no"\n', "line 2: a quote is not closed"),
        ('{"k":2,"after":1}\n' * 200 + '{"k":2,"after":1,"sector":-1}', "line 1: sector is empty"),
        ("", "empty"),
        ('{"k": 2, "after": 1}\n\n{"k": 1, "after": 1}\n', 'line 3: k = "1"'),
        ('{"k": 2, "after": 1}\n{"k": 2}\n', "line 2: after is empty"),
        ('{"k": 2, "after": 1}\n{"k": 2, "aft', "line 2: not one whole JSON object"),
        (json.dumps([{"k": 2}]), "no column after"),
        (b"PAR1 and no more", "damaged"),
        (b"PK\x03\x04", "spreadsheet"),
    ],
)
def test_a_bad_file_is_named_with_its_line_and_the_cause(tmp_path, content, message):
    with pytest.raises(InputError, match=f"log.csv.*{message}"):
        fitted(tmp_path, content)


PIECES = ["k", "after", "2", "-1", "1", ",", ";", "\n", "\n", '"', " ", "\t", "{", "\0", "é", "\r"]


@pytest.mark.slow
@settings(
    derandomize=True, deadline=None, suppress_health_check=list(HealthCheck), max_examples=300
)
@given(st.sampled_from(["", "k,after\n", "k,after\n2,1\n"]), st.lists(st.sampled_from(PIECES)))
def test_any_text_gives_a_result_or_a_message(tmp_path, start, pieces):
    try:
        outcome = fitted(tmp_path, start + "".join(pieces)).couplings["updates"].sum() > 0
    except InputError as error:
        outcome = "log.csv" in str(error)
    assert outcome


def test_a_log_read_in_pieces_keeps_its_numbers_and_its_lines(tmp_path, monkeypatch):
    text = "A title\n" + (log().write_csv() + "\n") * 2
    whole = fitted(tmp_path, text).couplings
    monkeypatch.setattr("llm_lattice_tui.tables.delimited.PIECE_BYTES", 5000)
    assert fitted(tmp_path, text).couplings.equals(whole)
    with pytest.raises(InputError, match=f"line {len(text.splitlines()) + 1}: k"):
        fitted(tmp_path, text + "1.5,1,3,1\n")


def test_a_study_of_networks_is_not_called_one_of_groups():
    grid = {"temperatures": [1.0], "replicas": 1, "sweeps": 5}
    found = run({"agent": {"rule": "ising"}, "network": {"sizes": [4]}, "run": grid})
    with pytest.raises(InputError, match="is a study of networks"):
        fit(found.path)


def test_the_patterns_of_an_ordered_crowd_overrule_its_counts_by_k():
    # This model's bias is nearly as strong as its coupling, but by k alone it looks even-handed.
    found = study({"recording": "smollm2-1.7b"}, [4], [0.05, 0.1], sweeps=400)
    assert (found.couplings["h_policy"].abs() > 0.8 * found.couplings["J_policy"]).all()
    fitted = fit(found.path).couplings
    assert "cooperative" not in fitted["verdict"].to_list()
    assert fitted["h"].is_null().all()
