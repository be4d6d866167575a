import csv
import json
import os
import re
import shutil
import subprocess

import pytest
from helpers import TOY, command, spawn, study, wait_for

from llm_lattice_tui import load, run
from llm_lattice_tui.crowd.ended import Ended, Run
from llm_lattice_tui.crowd.listings import majority_cells
from llm_lattice_tui.kinds.lattice.plots import COMPARISONS, PLOTS
from llm_lattice_tui.report.document import Document
from llm_lattice_tui.report.render.html import page
from llm_lattice_tui.report.studies import document_of
from llm_lattice_tui.report.warnings import merged, one_line
from llm_lattice_tui.stats.estimate import Caveat
from llm_lattice_tui.study.folder import Folder
from llm_lattice_tui.study.kind import analyse

# A collapse needs a critical temperature.
WITHOUT_A_TRANSITION = PLOTS.makers.keys() - {"collapse", "binder-collapse"}
HOSTILE = "=<script>document.title='hit'</script>[red]$x_^$\x1b[2J/../é"


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pair")
    small = {"lattice.sizes": [8, 10, 11, 12], "run.sweeps": 600}
    for name in ("weak-relabel", "weak-reply"):
        run(name, set=small, out=folder / name)
    return folder


@pytest.mark.slow
def test_the_terminal_report_has_plots_numbers_warnings_and_a_conclusion(capsys, pair):
    ran = command(capsys, "report", pair / "weak-reply", "--size", 10, "-T", 0.556, "--pool", 3)
    for part in (
        "P(m) by sector, L = 10, T = 0.5555",
        "pooled over 3",
        "! sector-mismatch",
        "A crossover",
    ):
        assert part in ran.out
    assert len(re.findall("[⠁-⣿]", ran.out)) > 500
    assert max(map(len, ran.out.replace("\u0303", "").splitlines())) <= 80


@pytest.mark.slow
def test_a_folder_of_studies_is_compared(capsys, pair):
    assert re.search(
        r"Side by side\s+weak-relabel\s+weak-reply", command(capsys, "report", pair).out
    )
    entries = command(capsys, "report", pair, "--fit-sizes", "8,11", "--json").json["studies"]
    assert [entry["scaling"] for entry in entries] == [
        s.scaling for s in load(pair, fit_sizes=[8, 11])
    ]


@pytest.mark.slow(after=3)
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--size", 9], "no finished run at L = 9, only at 8, 10, 11, 12"),
        (["-T", 0.5], "no results at T = 0.5"),
        (["--fit-sizes", "8"], "two or more"),
        (["--html", os.devnull], "is no page"),
        (["nowhere"], "does not exist"),
    ],
)
def test_wrong_arguments(capsys, pair, arguments, message):
    ran = command(capsys, "report", pair, *arguments)
    assert ran.status == 2
    assert message in ran.err


@pytest.mark.slow
def test_each_figure_comes_as_png_pdf_and_its_data(capsys, pair, tmp_path):
    assert command(capsys, "report", pair / "weak-reply", "--figures", tmp_path).status == 0
    for name in (*WITHOUT_A_TRANSITION, "crowd"):
        assert (tmp_path / f"{name}.png").read_bytes().startswith(b"\x89PNG")
        assert (tmp_path / f"{name}.pdf").read_bytes().startswith(b"%PDF")

    def rows(name):
        return list(csv.DictReader((tmp_path / f"{name}.csv").read_text("utf-8").splitlines()))

    points = load(pair / "weak-reply").points
    drawn = [
        (float(row["x"]), float(row["y"]), float(row["y_err"])) for row in rows("susceptibility")
    ]
    assert drawn == points.select("temperature", "chi_abs", "chi_abs_err").rows()
    assert "sector-mismatch" in [row["code"] for row in rows("warnings")]
    assert float(rows("magnetisation")[-1]["y"]) > 0, "the sectors must not cancel"

    command(capsys, "report", study({"rule": "ising"}).path, "--figures", tmp_path)
    assert not (tmp_path / "scaling.png").exists(), "that was the other study's"


@pytest.fixture
def hostile(server, capsys, pair, tmp_path):
    server.models[HOSTILE] = "c" * 64
    result = run("quick", model=HOSTILE, set={"name": HOSTILE, "run.sweeps": 200})
    assert result.path.parent == tmp_path / "home" / "results"
    return result.path, pair / "weak-reply"


@pytest.mark.slow
def test_names_stay_text_in_the_terminal_and_in_csv(capsys, hostile, tmp_path):
    ran = command(capsys, "report", *hostile, "--figures", tmp_path / "out")
    assert "[red]$x_^$\\x1b[2J" in ran.out
    assert "\x1b" not in ran.out
    assert {f"{name}.png" for name in COMPARISONS.makers} <= {
        f.name for f in (tmp_path / "out").iterdir()
    }
    for file in (tmp_path / "out").glob("*.csv"):
        assert not re.search(r'(^|,)"?=', file.read_text("utf-8"), re.MULTILINE)


@pytest.mark.slow
def test_the_page_in_a_real_browser(capsys, hostile, missing, tmp_path):
    browser = shutil.which("chromium") or missing("no chromium on the PATH")
    command(capsys, "report", *hostile, "--html", tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text("utf-8")
    assert not re.search(r'(src|href)="(?!data:)', page)
    inspect = """<script>onload = () => document.body.textContent = JSON.stringify({
        title: document.title, scripts: document.scripts.length, text: document.body.innerText,
        widths: [...document.images].map(image => image.naturalWidth),
        overflows: document.documentElement.scrollWidth > innerWidth})</script>"""
    (tmp_path / "page.html").write_text(page + inspect, "utf-8")
    quiet = ["gpu", "quic", "background-networking", "component-update", "sync"]
    flags = ["--headless", "--no-first-run", *(f"--disable-{each}" for each in quiet)]
    flags += ["--no-sandbox"] * (os.geteuid() == 0) + [f"--user-data-dir={tmp_path / 'profile'}"]
    flags += [
        "--host-resolver-rules=MAP * ~NOTFOUND",
        "--dump-dom",
        (tmp_path / "page.html").as_uri(),
    ]
    dom = subprocess.run([browser, *flags], capture_output=True, text=True, timeout=120, check=True)
    seen = json.loads(dom.stdout.split("<body>")[1].split("</body>")[0])
    assert (seen["scripts"], seen["overflows"]) == (1, False)
    assert seen["title"].startswith("=&lt;script")
    # The short study's γ/ν is withheld, and its figure with it.
    assert len(seen["widths"]) == len(COMPARISONS.makers) + 2 * len(WITHOUT_A_TRANSITION) - 1
    assert min(seen["widths"]) > 0
    for part in ("sector-mismatch", "log-probabilities at the deciding token", "c" * 64):
        assert part in seen["text"]


@pytest.mark.slow
def test_a_running_study_can_be_reported(capsys, tmp_path):
    process = spawn("run", "ising", "--set", "lattice.sizes=[8,200]", "--out", tmp_path / "out")
    try:
        wait_for(lambda: len(list(tmp_path.glob("out/runs/*.parquet"))) > 1)
        (entry,) = command(capsys, "report", tmp_path / "out", "--json").json["studies"]
        assert (entry["status"], entry["warnings"][0]["code"]) == ("running", "unfinished")
        assert entry["points"]
        assert "Susceptibility" in command(capsys, "report", tmp_path / "out", "--details").out
    finally:
        process.kill()
        process.communicate()


def test_a_study_with_no_finished_run_can_be_reported(capsys, server, tmp_path):
    server.faults = [None, 400]  # a refusal of the very first call would leave no folder
    with pytest.raises(Exception, match="400"):
        study(TOY | {"mode": "live"}, replicas=1, out=tmp_path / "out")
    ran = command(capsys, "report", tmp_path / "out", "--html", tmp_path / "page.html")
    assert ran.status == 0
    assert "0 of 1 runs" in ran.out


@pytest.mark.slow(after=1)
@pytest.mark.parametrize("temperatures", [[0], [0, 0.01, 0.02], [1]])
def test_frozen_and_tiny_studies_can_be_reported(capsys, tmp_path, temperatures):
    result = study({"rule": "ising", "field": 9.0}, [2, 4], temperatures, sweeps=30, start="up")
    assert command(capsys, "report", result.path, "--html", tmp_path / "page.html").status == 0
    assert command(capsys, "report", result.path, "--json").json["studies"][0]["points"]


def close_groups(out):
    agent = {"rule": "curie-weiss", "beta": 2}
    return study(agent, [6], [1.0, 1.004], group={}, sweeps=5, replicas=2, out=out)


def test_a_temperature_is_not_taken_for_its_close_neighbour(capsys, tmp_path):
    path = close_groups(tmp_path / "groups").path
    assert "Adoption, T = 1.004" in command(capsys, "report", path, "-T", 1.004).out
    assert "no results at T = 2, only at 1, 1.004" in command(capsys, "report", path, "-T", 2).err


def test_the_methods_name_the_version_that_ran_and_admit_an_unfinished_study(tmp_path):
    findings = analyse(Folder(close_groups(tmp_path / "groups").path))
    manifest = findings.folder.manifest

    def methods(**changes):
        findings.folder.manifest = manifest.model_copy(update=changes)
        return document_of([findings]).chapters[0].methods()

    assert not re.search("unfinished|analysed with", methods())
    assert "llm-lattice 0.1.0, analysed with" in methods(version="0.1.0")
    assert "unfinished" in methods(status="running")


def test_a_majority_is_a_range_where_no_run_is_near_the_mean():
    def cells(*orders):
        runs = [Run(replica, None, order) for replica, order in enumerate(orders)]
        return majority_cells(Ended(runs, "abc", 30, 0), 0.1)

    assert cells(0.37, 0.43) == {"majority": "60%", "uncoupled": "40%"}
    assert cells(0.1, 0.4)["majority"] == "40% to 60%"


@pytest.mark.parametrize(("api", "has_digest"), [("ollama", True), ("openai", False)])
def test_the_methods_give_a_digest_only_if_the_server_did(server, api, has_digest):
    result = study(TOY | {"api": api, "mode": "logprobs"}, sweeps=5)
    replay = study({"recording": str(result.path / "recording.json")}, sweeps=5)
    for each in (result, replay):
        methods = document_of([analyse(Folder(each.path))]).chapters[0].methods()
        assert ("(digest " in methods) == has_digest
        assert ("(no digest of the weights" in methods) != has_digest


@pytest.mark.slow
@pytest.mark.parametrize("api", ["ollama", "openai"])
def test_the_methods_do_not_vouch_for_a_gateways_temperature(server, api):
    result = study(TOY | {"api": api, "mode": "live"}, sweeps=1, replicas=1)
    methods = document_of([analyse(Folder(result.path))]).chapters[0].methods()
    assert ("temperature as requested and not verified" in methods) == (api == "openai")


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("poor-fit", "At T = 1, no J̃, inertia and h̃ describe the agents."),
        ("short-run", "No run is judged before sweep 20, which leaves out 3 runs."),
    ],
)
def test_a_warning_is_not_shortened_to_that_of_another_kind(code, message):
    assert one_line(Caveat(code, f"{message} {'More words. ' * 9}"), 80) == message


def test_a_warning_of_several_studies_does_not_pass_for_that_of_one():
    caveats = {name: [Caveat("unfinished", f"{len(name)} runs are left.")] for name in ("a", "bb")}
    assert merged(caveats)[0].message == "In 2 studies, as in a: 1 runs are left."


def test_a_page_without_a_comparing_table_keeps_the_shared_warnings_and_sentences():
    text = page(Document([], caveats=[Caveat("encoding", "Read as Big5.")], answer=["No scan."]))
    assert "Read as Big5." in text
    assert "No scan." in text
