"""Every mode simulates the same agents, and no command misreads, joins or overwrites a file."""

import csv
import json
import math
import random
import re
import shutil
from pathlib import Path

import networkx as nx
import polars as pl
import pytest
from fake_network import design, graph_file
from fake_server import drawn
from helpers import codes, command, preset_file, settings
from impostor import install, quiz, vet

from llm_lattice_tui import load, run
from llm_lattice_tui.base import checksums
from llm_lattice_tui.crowd.graphs.files.reader import read_graph
from llm_lattice_tui.errors import InputError, UnusableReplies

MODES = ("logprobs", "sampled", "live")
RULES = ("retry", "keep", "second-label")
PROMPT = {"template": "They say <{neighbours}>.", "labels": ["yes", "no"]}
STAR = [(0, leaf) for leaf in range(1, 5)]
LOPSIDED_VOTE = {"A": 0.4, "Hmm": 0.3, "Well": 0.3}
RULE = {"rule": "ising"}


def lopsided(server, unusable=0.6):
    """Copies the first in the list, but often says nothing to a mixed one that starts with yes."""

    def tokens(prompt):
        shown = re.findall(r"\b(yes|no)\b", prompt) or ["no"]
        if shown[0] == "yes" and "no" in shown:
            odds = {"yes": 1 - unusable, "Hmm": unusable / 2, "Well": unusable / 2}
        else:
            # A crowd that all agree is stirred, so that mixed lists keep coming.
            odds = {shown[0]: 1} if len({*shown}) > 1 else {"yes": 0.5, "no": 0.5}
        return sorted(((t, math.log(p)) for t, p in odds.items() if p), key=lambda t: -t[1])

    def reply(prompt, options):
        return drawn(tokens(prompt), options["temperature"], random.Random(options["seed"]))

    server.tokens, server.reply = tokens, reply


def agent(mode, samples=100):
    return {"model": "toy", "mode": mode, "samples": samples}


def ring(mode, on_invalid="retry", samples=200):
    prompt = PROMPT | {"on_invalid": on_invalid}
    network = {"shape": "ring", "sizes": [6]}
    sweeps = 60 if mode == "live" else 1000
    keys = {"sweeps": sweeps, "replicas": 1, "log_updates": True}
    return design(agent(mode, samples), network, ["yes", "no"], prompt, **keys)


def assert_share(hits, truth, samples=math.inf):
    """The share of true values is the truth, within the noise of the updates and of the samples."""
    assert len(hits) >= 40
    error = math.sqrt(truth * (1 - truth) * (1 / len(hits) + 1 / samples))
    assert abs(sum(hits) / len(hits) - truth) <= 3 * error


def changes_between_opposites(updates):
    """Whether each agent of a ring who held no, between a yes and a no, took yes."""
    held, found = {}, []
    for who, before, after in updates.sort("step").select("agent", "before", "after").rows():
        if before == 1 and {held.get((who + side) % 6) for side in (1, -1)} == {0, 1}:
            found.append(after == 0)
        held[who] = after
    return found


# An agent who holds no, and sees as many of each label. Half of its lists start with yes. Asked
# until it answers, it then says yes; asked once, it does so 40% of the time.
TAKES_YES = {"retry": 0.5, "keep": 0.2, "second-label": 0.2}


@pytest.mark.slow(after=3)
@pytest.mark.parametrize("on_invalid", RULES)
@pytest.mark.parametrize("mode", MODES)
def test_lopsided_in_a_network(server, mode, on_invalid):
    lopsided(server)
    study = run(ring(mode, on_invalid))
    samples = 200 if mode == "sampled" else math.inf
    assert_share(changes_between_opposites(study.updates), TAKES_YES[on_invalid], samples)
    if mode != "live":
        # J̃ and h̃ are fitted to the usable replies, as a live run would have counted them.
        among_usable = 0.5 if on_invalid == "retry" else 0.2 / 0.7
        mixed = study.policy.filter(pl.col("neighbours").list.min() == 1)
        error = 1e-5 + 3 * 0.5 / math.sqrt(0.7 * samples)
        assert mixed["p"][0][0] == pytest.approx(among_usable, abs=error)


@pytest.mark.slow(after=1)
@pytest.mark.parametrize("mode", ["logprobs", "sampled"])
def test_an_outside_field_moves_a_copier_alike_in_both_modes(server, mode):
    lopsided(server)
    pushed = {"network.outside_field": 0.5}
    study = run(ring(mode), set=pushed)
    # Its even odds between opposites have the half logit 0, which the field makes 0.5.
    samples = 200 if mode == "sampled" else math.inf
    assert_share(changes_between_opposites(study.updates), 1 / (1 + math.exp(-1)), samples)
    if mode == "logprobs":
        as_by_version_0_2(study.path)
        calls = len(server.requests)
        assert run(ring(mode), set=pushed).path != study.path
        assert (len(server.requests), load(study.path).runs.equals(study.runs)) == (calls, True)


@pytest.mark.slow(after=3)
@pytest.mark.parametrize("on_invalid", RULES)
@pytest.mark.parametrize("mode", MODES)
def test_lopsided_on_a_lattice(server, mode, on_invalid):
    lopsided(server)
    prompt = PROMPT | {"on_invalid": on_invalid, "order": "shuffled"}
    keys = {"sweeps": 25 if mode == "live" else 500, "replicas": 1, "log_updates": True}
    study = run(settings(agent(mode, 30), [4], prompt=prompt, flip="none", **keys))
    hits = study.updates.filter(k=0, before=-1)["after"] > 0
    assert_share(hits.to_list(), TAKES_YES[on_invalid], 180 if mode == "sampled" else math.inf)


@pytest.mark.slow(after=2)
@pytest.mark.parametrize("on_invalid", RULES)
@pytest.mark.parametrize("mode", MODES)
def test_lopsided_in_a_group(server, mode, on_invalid):
    lopsided(server)
    prompt = PROMPT | {"on_invalid": on_invalid, "shuffle_labels": False}
    keys = {"sweeps": 4, "replicas": 300 if mode == "live" else 600, "log_updates": True}
    study = run(settings(agent(mode), [3], prompt=prompt, group={}, **keys))
    hits = study.updates.filter(others_up=1, before=-1)["after"] > 0
    # An agent of a group who is asked again is shown a new list, so 0.2 of every 0.7 say yes.
    truth = 0.2 / 0.7 if on_invalid == "retry" else 0.2
    assert_share(hits.to_list(), truth, {"logprobs": 24, "sampled": 70, "live": math.inf}[mode])


@pytest.mark.slow
@pytest.mark.parametrize(("on_invalid", "answers"), [("retry", 1 - 0.6**5), ("abstain", 0.4)])
@pytest.mark.parametrize("mode", MODES)
def test_lopsided_in_a_committee(server, capsys, tmp_path, mode, on_invalid, answers):
    install(server, lambda view: LOPSIDED_VOTE if view.letters["near"] == "B" else {"A": 1})
    more = ["--size", 3, "--rounds", 0, "--set", "run.replicas=2", "-T", 1]
    more += ["--set", f"agent.mode={mode}", "--set", f"prompt.on_invalid={on_invalid}"]
    row = vet(capsys, quiz(tmp_path, 24, ("right", "near")), *more).row
    # The right choice is A on half of the questions, and only there are replies unusable.
    error = math.sqrt(answers * (1 - answers) / (12 * 3 * 2)) / 2
    assert row["single"] == pytest.approx(answers / 2, abs=3 * error)


def wide_star():
    """The hub has more orders of its list than samples, so most orders are sampled once."""
    network = {"shape": "star", "sizes": [13], "sees": 12}
    return design(agent("sampled", 30), network, ["yes", "no"], PROMPT, sweeps=20)


@pytest.mark.slow
def test_a_list_without_a_usable_sample_is_asked_again_and_replayed(server):
    lopsided(server)
    study = run(wide_star())
    hub = study.policy.filter(pl.col("neighbours").list.sum() == 12, own=0)
    mixed = hub.filter(pl.col("neighbours").list.min() > 2)
    # The first of the list is yes as often as yes is among the neighbours.
    assert mixed["p"].list.first().mean() == pytest.approx(0.5, abs=3 * 0.5 / math.sqrt(7 * 30))
    calls = len(server.requests)
    replayed = run(study.path, set={"agent.recording": study.path / "recording.json"})
    assert replayed.policy.equals(study.policy)
    assert (len(server.requests), "mismeasured" in codes(replayed)) == (calls, False)

    # Version 0.2 recorded the same replies, less those that were asked again.
    first_only = run(wide_star(), set={"prompt.on_invalid": "keep"}).path
    assert len(server.requests) == calls
    old = run(study.path, set={"agent.recording": first_only / "recording.json"})
    assert "mismeasured" in codes(old)


def test_a_list_that_is_never_answered_stops_a_sampled_study_as_it_does_a_live_one(server):
    lopsided(server, unusable=1)
    for mode in ("sampled", "live"):
        with pytest.raises(UnusableReplies, match="40 replies in a row"):
            run(ring(mode, samples=20))


def as_by_version_0_2(folder):
    manifest = checksums.verified(json.loads((folder / "study.json").read_text()))
    manifest = {k: v for k, v in manifest.items() if k not in ("edge_weights", "unanswered_lists")}
    manifest["preset"]["network"].pop("weights", None)
    (folder / "study.json").write_text(json.dumps(checksums.signed(manifest | {"format": 2})))
    preset = folder / "preset.toml"
    preset.write_text(preset.read_text().replace('weights = "ignore"\n', ""))


def test_a_sampled_folder_of_0_2_gives_no_verdict_and_is_made_anew_from_the_cache(server, capsys):
    lopsided(server)
    old = run(ring("sampled", samples=40)).path
    as_by_version_0_2(old)
    (study,) = command(capsys, "report", old, "--json").json["studies"]
    assert study["conclusion"]["text"].startswith("There is no verdict")
    assert study["conclusion"]["winner"] is None
    calls = len(server.requests)
    with pytest.raises(InputError, match="give --out another folder"):
        run(ring("sampled", samples=40), out=old)
    new = run(ring("sampled", samples=40))
    assert (new.path.name, len(server.requests)) == (f"{old.name}-2", calls)
    assert "mismeasured" not in codes(new)


def edge_list(header, separator=",", form=str):
    def write(graph, path):
        rows = [(a, b, form(weight)) for a, b, weight in graph.edges(data="weight")]
        with path.open("w", newline="", encoding="utf-8") as file:
            csv.writer(file, delimiter=separator).writerows([*header, *rows])

    return write


WRITERS = [
    nx.write_graphml,
    nx.write_gexf,
    nx.write_gml,
    nx.write_edgelist,
    nx.write_weighted_edgelist,
    edge_list([("source", "target", "weight")]),
    edge_list([("From", "To", "Edge Weight")], ";", lambda w: f"{w:.2f}".replace(".", ",")),
    edge_list([("u", "v", "value")], "\t", lambda w: f"{w:.1E}".replace("-", "−")),
]


def weighted(odd):
    return nx.Graph([(1, 2, {"weight": 0.5}), (1, 3, {"weight": odd}), (2, 4, {"weight": 10.0})])


@pytest.mark.parametrize("write", WRITERS)
def test_weight_0_is_no_edge_and_a_negative_one_is_refused(tmp_path, write):
    write(weighted(0.0), path := tmp_path / "graph")
    graph = read_graph(path, directed=False)
    assert (graph.names, graph.edges.tolist()) == (["1", "2", "3", "4"], [[0, 1], [1, 3]])
    assert "1 edge of weight 0" in graph.understood
    write(weighted(-2.0), path)
    with pytest.raises(InputError, match=r'1 of 3 edges.*"1" to "3".*network.weights = "ignore"'):
        read_graph(path, directed=False)
    assert len(read_graph(path, directed=False, ignore_weights=True).edges) == 3


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("source,target,trust\na,b,1\nb,c,-1\n", "may be weights"),
        ("source,target,weight\na,b,1\nb,c,NA\n", '"NA" is no number'),
        ("source,target,weight\na,b,0\nb,c,0\n", "every edge has the weight 0"),
        ("source,target,sign\na,b,+\nb,c,-\n", "negative weight"),
        ("source,target,weight\na,b,1\nb,c,(2.00)\n", "negative weight"),
    ],
)
def test_doubtful_weights_are_refused(tmp_path, text, cause):
    (path := tmp_path / "graph.csv").write_text(text)
    with pytest.raises(InputError, match=cause):
        read_graph(path, directed=False)


def test_a_time_or_a_number_of_a_row_is_no_weight(tmp_path):
    (path := tmp_path / "graph.csv").write_text(",source,target,time,id\n0,a,b,-5,0\n1,b,c,0,1\n")
    assert len(read_graph(path, directed=False).edges) == 2


def test_the_shared_file_of_zero_weights():
    path = Path(__file__).parents[3] / "shared/inputs/graphs/zero_weights.csv"
    if not path.exists():
        pytest.skip("there is no folder of shared inputs")
    assert read_graph(path, directed=False).edges.tolist() == [[0, 1], [2, 3]]


@pytest.mark.slow(after=1)
@pytest.mark.parametrize("odd", [-1.0, 0.0])
def test_foes_and_their_folder_of_0_2(tmp_path, odd):
    nx.write_gexf(weighted(odd), path := tmp_path / "foes.gexf")
    foes, ignoring = design(RULE, {"file": path}, sweeps=20), {"network.weights": "ignore"}
    if odd:
        with pytest.raises(InputError, match="negative weight"):
            run(foes)
    study = run(foes, set=ignoring)
    assert "mismeasured" not in codes(study)
    as_by_version_0_2(study.path)
    assert "mismeasured" in codes(old := load(study.path))
    assert old.runs.equals(study.runs)
    with pytest.raises(InputError, match='weights = "ignore"'):
        run(study.path, out=study.path)
    grown = run(study.path, set=ignoring | {"run.replicas": 9}, out=study.path)
    assert (len(grown.runs), "mismeasured" in codes(grown)) == (9, False)


def scans_in(capsys, folder):
    return sorted(
        each["values"] for each in command(capsys, "report", folder, "--json").json["scans"]
    )


@pytest.mark.slow
def test_swapped_graph(tmp_path, capsys):
    out, path = tmp_path / "scan", graph_file(tmp_path, STAR)
    crowd = design(RULE, {"file": path}, ["yes", "no"], sweeps=50)
    run(crowd, vary={"network.outside_field": [-2, -1]}, out=out)
    run(crowd, vary={"network.outside_field": [-3, -4]}, out=out)
    assert scans_in(capsys, out) == [[-4, -3, -2, -1]]
    graph_file(tmp_path, [(n, n + 1) for n in range(4)])
    run(crowd, vary={"network.outside_field": [1, 2]}, out=out)
    assert scans_in(capsys, out) == [[-4, -3, -2, -1], [1, 2]]
    assert "different graphs" in " ".join(command(capsys, "report", out).out.split())


@pytest.mark.slow
def test_swapped_questions(tmp_path, capsys):
    for count, seeds in ((4, [1, 2]), (6, [3, 4])):
        asked = {"questions": str(quiz(tmp_path, count)), "sizes": [3], "rounds": 0}
        committee = {"name": "quiz", "committee": asked}
        run(committee, agent=lambda _: {"A": 1}, vary={"seed": seeds}, out=tmp_path / "scan")
    assert scans_in(capsys, tmp_path / "scan") == [[1, 2], [3, 4]]


@pytest.mark.slow(after=1)
@pytest.mark.parametrize("replayed", [False, True])
def test_swapped_weights_or_recording(server, tmp_path, capsys, replayed):
    recording = tmp_path / "toy.json"
    source = {"recording": str(recording)} if replayed else agent("logprobs")
    for fields in ([-2, -1], [1, 2]):
        if replayed:
            assert not command(capsys, "probe", "toy", "--save", recording).status
        crowd = settings(source, sweeps=20, replicas=2)
        run(crowd, vary={"lattice.outside_field": fields}, out=tmp_path / "scan")
        server.models = dict.fromkeys(server.models, "d" * 64)
        lopsided(server, unusable=0)
    assert scans_in(capsys, tmp_path / "scan") == [[-2, -1], [1, 2]]


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


@pytest.fixture
def log(tmp_path, monkeypatch):
    """A vote log that is named as one of its own figures is."""
    monkeypatch.setattr("llm_lattice_tui.report.render.figures.render", lambda *_: [b"png", b"pdf"])
    monkeypatch.setattr("llm_lattice_tui.report.render.html.render", lambda *_: [b"svg"])
    rng = random.Random(1)
    rows = [f"{n},{who},{rng.choice('AAB')},A\n" for n in range(30) for who in ("x", "y", "z")]
    (path := tmp_path / "agents.csv").write_text("question,agent,answer,gold\n" + "".join(rows))
    return path


def test_figures_replace_only_what_they_wrote(log, tmp_path, capsys):
    before = contents(tmp_path)
    ran = command(capsys, "fit", log, "--figures", tmp_path, "--html", tmp_path / "page.html")
    assert (ran.status, "agents.csv" in ran.err, contents(tmp_path)) == (2, True, before)
    out = tmp_path / "figures"
    out.mkdir()
    (out / "scaling.csv").write_text("mine, and named as a figure of another kind of report")
    for _ in range(2):
        assert not command(capsys, "fit", log, "--figures", out).status
    assert (out / "scaling.csv").exists()
    shutil.copy(log, out)
    before = contents(out)
    assert (command(capsys, "fit", log, "--figures", out).status, contents(out)) == (2, before)


def test_figures_without_a_ledger_may_have_been_edited(log, tmp_path, capsys):
    command(capsys, "fit", log, "--figures", out := tmp_path / "figures")
    (out / ".llm-lattice-figures").unlink()
    before = contents(out)
    assert (command(capsys, "fit", log, "--figures", out).status, contents(out)) == (2, before)


def test_a_page_replaces_only_a_page_of_ours(log, tmp_path, capsys):
    page = tmp_path / "index.html"
    for _ in range(2):
        assert not command(capsys, "fit", log, "--html", page).status
    page.write_text(page.read_text().replace("</body>", "<p>My notes</p></body>"))
    assert command(capsys, "fit", log, "--html", page).status == 2
    assert "My notes" in page.read_text()
    page.write_text(page.read_text().partition("</html>")[0] + "</html>\n")  # as 0.2 ended it
    assert command(capsys, "fit", log, "--html", page).status == 2
    page.write_text("<!doctype html><title>My thesis</title>")
    before = contents(tmp_path)
    ran = command(capsys, "fit", log, "--html", page, "--figures", tmp_path / "figures")
    assert (ran.status, contents(tmp_path)) == (2, before)


def test_a_probe_replaces_neither_an_edited_recording_nor_that_of_a_study(server, tmp_path, capsys):
    of_study = run(settings(agent("logprobs"), sweeps=5)).path / "recording.json"
    edited = tmp_path / "edited.json"
    edited.write_text(json.dumps(checksums.verified(json.loads(of_study.read_text()))))
    before, calls = contents(tmp_path), len(server.requests)
    for path in (of_study, edited):
        assert command(capsys, "probe", "toy", "--save", path).status == 2
    assert (contents(tmp_path), len(server.requests)) == (before, calls)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["questions.csv", "graph.csv", "preset.toml"])
def test_a_rerun_keeps_an_edit_of_the_folder_and_says_so(server, tmp_path, capsys, name):
    install(server, lambda _: {"A": 1})
    if name == "questions.csv":
        again = ["committee", quiz(tmp_path, 4), "--model", "toy", "--size", 3, "--rounds", 0]
    else:
        again = ["run", "stubborn-hubs", "--set", f"network.file={graph_file(tmp_path, STAR)}"]
        again += ["--set", "run.sweeps=10", "--set", "network.stubborn=0.2"]
    again += ["--out", out := tmp_path / "out"]
    assert not command(capsys, *again).status
    file, original = out / name, (out / name).read_text()
    for number, edit in enumerate([original + "# my note\n", original[:20]], start=1):
        file.write_text(edit)
        ran, kept = command(capsys, *again), file.with_stem(f"{file.stem}.edited-{number}")
        assert (ran.status, file.read_text(), kept.read_text()) == (0, original, edit)
        assert str(kept) in ran.err
    assert "edited" not in command(capsys, *again).err


@pytest.mark.slow(after=2)
@pytest.mark.parametrize("kind", ["lattice", "network"])
@pytest.mark.parametrize("checksum", ["left", "removed"])
def test_a_rerun_keeps_an_edit_of_the_recording(server, kind, checksum):
    preset = ring("logprobs") if kind == "network" else settings(agent("logprobs"), sweeps=5)
    lopsided(server, unusable=0)
    file = run(preset).path / "recording.json"
    assert not [*run(preset).path.glob("*edited*")]
    data = json.loads(file.read_text())
    data = checksums.verified(data) if checksum == "removed" else data
    file.write_text(edit := json.dumps(data | {"note": "mine"}))
    run(preset, set={"run.replicas": 7})
    assert file.with_stem("recording.edited-1").read_text() == edit


def test_a_grid_that_was_edited_and_then_run_is_not_set_aside(tmp_path, capsys):
    out = tmp_path / "out"
    command(capsys, "run", preset_file(tmp_path, RULE, sweeps=5, replicas=2), "--out", out)
    file = out / "preset.toml"
    file.write_text(file.read_text().replace("replicas = 2", "replicas=4"))
    assert "Mended" not in command(capsys, "run", out, "--out", out).err
    assert len(load(out).runs) == 4
