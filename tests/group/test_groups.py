"""Groups against the Curie-Weiss model, a toy model with a known curve, and published data."""

from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from fake_server import BETA, BIAS, friends, toy_reply, usable_reply
from helpers import TOY, assert_same_rows, assert_within, codes, command, preset_file, study
from pilots import FIRST_SIZES, SIZES, app_on, screen_text, step, until, until_shown

from llm_lattice_tui import fit, load, run
from llm_lattice_tui.agents.curve import AdoptionCurve
from llm_lattice_tui.agents.policy import Policy
from llm_lattice_tui.errors import InputError
from llm_lattice_tui.kinds.group.force import fit_force
from llm_lattice_tui.kinds.group.plots import PLOTS
from llm_lattice_tui.preset.loading import load_variants

DATA = Path(__file__).parents[3] / "shared" / "opinion-data"
published = pytest.mark.skipif(not DATA.exists(), reason="the group paper's data is not here")


def curie_weiss(beta, sizes, **keys):
    return study({"rule": "curie-weiss", "beta": beta}, sizes, group={}, **keys)


def test_curie_weiss_gives_the_reference_times_and_runs_agree_with_them():
    result = curie_weiss(3.75, [10, 50, 1000], replicas=400)
    exact = 10 ** result.points["log10_consensus_time_exact"].to_numpy()
    assert exact == pytest.approx([2.4247, 4.3719, 8.569], abs=5e-4)
    for row, time in zip(result.points.iter_rows(named=True), exact, strict=True):
        assert_within(row, "consensus_time", time)
    assert result.majority_force["beta"].to_list() == pytest.approx([3.75] * 3)
    assert result.critical_size[0]["by_force"] == {"value": None, "lower": 1000, "upper": None}
    assert result.counts["n"].sum() == round(
        (result.runs["consensus_time"] * result.runs["size"]).sum()
    )


def exact_sweeps(size, beta):
    """From a split, by elimination in exact fractions."""
    up = [Fraction((1 + np.tanh(beta * (2 * j / (size - 1) - 1))) / 2) for j in range(size)]
    slope, offset, steps = Fraction(0), Fraction(0), []
    for n in range(1, size):
        birth, death = (size - n) * up[n], n * (1 - up[n - 1])
        pivot = birth + death * (1 - slope)
        slope, offset = birth / pivot, (1 + death * offset) / pivot
        steps.append((slope, offset))
    time = Fraction(0)
    for slope, offset in reversed(steps[size // 2 - 1 :]):
        time = slope * time + offset
    return time


def test_exact_times_beyond_any_wait_and_censored_runs():
    result = curie_weiss(0.5, [9, 151, 1000], sweeps=20, replicas=40)
    small, middle, large = result.points.iter_rows(named=True)
    assert middle["log10_consensus_time_exact"] == pytest.approx(
        np.log10(float(exact_sweeps(151, 0.5)))
    )
    assert middle["log10_consensus_time_exact"] > 20
    assert 100 < large["log10_consensus_time_exact"] < 1000 * np.log10(2)
    assert 0 < small["censored"] < 40
    assert small["consensus_time"] is None
    assert small["consensus_time_lower"] == pytest.approx(
        result.runs.filter(size=9)["consensus_time"].fill_null(20).mean()
    )
    assert (large["consensus_fraction"], large["consensus_time_lower"]) == (0, 20)
    assert "censored" in codes(result)


@pytest.mark.slow
def test_a_hundred_thousand_agents_and_other_starts():
    row = curie_weiss(8.0, [100_000]).points.row(0, named=True)
    assert_within(row, "consensus_time", 10 ** row["log10_consensus_time_exact"], sigmas=5)
    row = curie_weiss(2.0, [5], start="random", replicas=1000).points.row(0, named=True)
    assert_within(row, "consensus_time", 10 ** row["log10_consensus_time_exact"])
    assert curie_weiss(2.0, [5], start="up").points["consensus_time"][0] == 0


def test_the_critical_size_by_force_and_by_time():
    result = curie_weiss({"10": 2.0, "40": 1.5, "160": 0.5}, [10, 40, 160])
    (critical,) = result.critical_size
    assert critical["by_force"] == {"value": pytest.approx(80), "lower": 40, "upper": 160}
    assert exact_sweeps(40, 1.5) < 100 < exact_sweeps(160, 0.5)
    assert (critical["by_time"]["lower"], critical["by_time"]["upper"]) == (40, 160)
    assert "non-monotonic" in codes(curie_weiss({"10": 0.5, "40": 1.5}, [10, 40]))


@pytest.mark.slow
def test_a_live_bias_is_not_taken_for_force(server):
    keys = {"prompt": {"shuffle_labels": False}, "group": {}, "sweeps": 10}
    live, measured = (study(TOY | {"mode": mode}, [20], **keys) for mode in ("live", "logprobs"))
    assert_within(
        live.majority_force.row(0, named=True), "beta", measured.majority_force["beta"][0], 3
    )


def test_curves_are_never_pooled_silently(tmp_path):
    for name, p in (("a", 0.9), ("b", 0.6)):
        (tmp_path / f"{name}.csv").write_text(f"size,m,p\n50,-0.5,{1 - p}\n50,0,0.5\n50,0.5,{p}\n")
    assert [each.name for each in fit(tmp_path / "*.csv")] == ["a", "b"]
    (tmp_path / "both.txt").write_text("N,m,p\n10,0.5,0.9\n500,0.5,0.6\n")
    with pytest.raises(InputError, match="--column size=n"):
        fit(tmp_path / "both.txt")


@pytest.mark.slow(after=1)
@pytest.mark.parametrize("mode", ["logprobs", "sampled", "live"])
def test_every_mode_finds_the_toy_models_force_and_the_bias_that_shuffling_hides(server, mode):
    agent, replicas = TOY | {"mode": mode, "samples": 100}, 30 if mode == "live" else 200
    result = study(agent, [8], group={"points": 8}, replicas=replicas)
    force, point = result.majority_force.row(0, named=True), result.points.row(0, named=True)
    # The first in the list is a random other, so its small pull adds to β.
    assert_within(force, "beta_with_bias", BETA + 0.05)
    assert_within(force, "bias", BIAS)
    rule = {"rule": "curie-weiss", "beta": BETA + 0.05, "field": BIAS}
    truth = study(rule, [8], group={}).points["log10_consensus_time_exact"][0]
    assert_within(point, "consensus_time", 10**truth)
    if mode != "live":
        assert_within(point, "log10_consensus_time_exact", truth)
        assert_same_rows(
            result.path,
            study(
                {"recording": str(result.path / "recording.json")}, [8], group={}, replicas=replicas
            ).path,
        )


def test_the_live_protocol_is_the_papers(server):
    server.reply = usable_reply
    result = study(
        TOY | {"mode": "live"}, [7], group={}, replicas=1, sweeps=3, prompt={"on_invalid": "keep"}
    )
    prompts = [request["messages"][0]["content"] for request in server.requests]
    assert prompts[0].startswith("Below you can see the list of all your friends together with")
    assert result.series["m"][0] == pytest.approx(-1 / 7)
    names = [name for prompt in prompts for name, _ in friends(prompt)]
    assert len(set(names)) == len(names) == 6 * len(result.updates)
    assert set(result.updates["swapped"]) == {True, False}
    for prompt, row in zip(prompts, result.updates.iter_rows(named=True), strict=True):
        first, second = "zk" if row["swapped"] else "kz"
        assert [label for _, label in friends(prompt)].count(first) == row["others_up"]
        assert row["after"] == {first: 1, second: -1}.get(row["reply"][0], row["before"])


def test_auto_samples_without_odds_inside_the_brackets_and_sizes_can_be_added(server):
    agent = TOY | {"samples": 4}
    assert study(agent, [6], group={"points": 4}, seed=2).mode == "logprobs"
    server.version = "other"
    server.tokens = lambda _: [("[", -0.01), ("k", -6.0), ("z", -7.0)]
    server.reply = lambda *asked: f"[{toy_reply(*asked)[0]}]"
    first = study(agent, [6], group={"points": 4})
    # A tenth of the 16 lists may lack a deciding token, so the second batch, of 3, settles it.
    assert (first.mode, first.calls) == ("sampled", 1 + 3 + 16)
    assert study(agent, [6, 30], group={"points": 4}).calls == 1 + 3 + 32


def test_a_curve_between_its_points_is_close_to_the_true_one(server):
    result = study(TOY | {"mode": "logprobs", "samples": 4}, [60], group={"points": 11}, replicas=1)
    rule = {"rule": "curie-weiss", "beta": BETA + 0.05, "field": BIAS}
    truth = study(rule, [60], group={}).points["log10_consensus_time_exact"][0]
    assert len(result.policy) == 11
    assert result.points["log10_consensus_time_exact"][0] == pytest.approx(truth, abs=0.2)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"lattice.sizes": [4]}, "exactly one of"),
        ({"agent.rule": "ising"}, r"needs a \[lattice\]"),
        ({"run.flip": "relabel"}, "no flip"),
        ({"run.sweeps": "auto"}, "time limit"),
        ({"agent.beta": {"10": 2.0}}, "no value for the size"),
        ({"group.sizes": [100_001]}, "100000"),
        ({"group.size": 3}, "did you mean group.sizes"),
        ({"agent.recording": "smollm2-1.7b"}, "holds a lattice only"),
        ({"agent.recording": "smollm2-1.7b-group"}, "groups of 6, 12, 24 only"),
    ],
)
def test_wrong_settings(changes, message):
    with pytest.raises(InputError, match=message):
        run("curie-weiss", set=changes)


def test_the_appendices_presets():
    counts = {
        name: len(load_variants(f"group-{name}").presets)
        for name in ("labels", "temperatures", "prompts")
    }
    assert counts == {"labels": 8, "temperatures": 3, "prompts": 6}


@pytest.mark.slow
def test_the_report_and_an_overlay(capsys, tmp_path):
    result = run("group-demo", set={"run.replicas": 20})
    ran = command(
        capsys, "report", result.path, "--figures", tmp_path, "--html", tmp_path / "a.html"
    )
    assert "critical size is" in ran.out
    assert {file.stem for file in tmp_path.glob("*.png")} == set(PLOTS.makers)
    assert "monotone cubic" in (tmp_path / "a.html").read_text("utf-8")
    run("curie-weiss", set={"run.replicas": 4}, vary={"agent.beta": [2, 5]}, out=tmp_path / "set")
    overlay = command(capsys, "report", tmp_path / "set", "--details").out
    assert "beta=2: β = 2" in overlay
    assert "beta=5: β = 5" in overlay


def test_scores_recover_a_known_trend_and_never_fit_a_bound(capsys, tmp_path):
    rows = ["model,size,m,p"]
    for model, critical in (("a", 20), ("b", 40), ("c", 80), ("d", 10**4)):
        for size in (10, 50, 200):
            beta = 1 + np.log(critical / size) / 4
            rows += [
                f"{model},{size},{m},{(1 + np.tanh(beta * m)) / 2}" for m in np.linspace(-1, 1, 9)
            ]
    (tmp_path / "curves.csv").write_text("\n".join(rows))
    (tmp_path / "scores.csv").write_text(
        "Model;MMLU;Context;Maker\nA;5,05E+01;8.000;x\nb;6,05E+01;128.000;y\nc;7,05E+01;;z\nd;9,9E+01;1M;z"
    )
    arguments = ["fit", tmp_path / "curves.csv", "--scores", tmp_path / "scores.csv"]
    found = {
        (row["column"], row["of"]): row
        for row in command(capsys, *arguments, "--json").json["scores"]
    }
    sizes = found["mmlu", "critical_size"]
    assert (sizes["models"], sizes["r"], sizes["slope"]) == (
        3,
        pytest.approx(1),
        pytest.approx(np.log(2) / 10),
    )
    betas = 1 + np.log(np.array([20, 40, 10**4]) / 50) / 4
    assert found["context", "beta"]["r"] == pytest.approx(
        np.corrcoef([8e3, 128e3, 1e6], betas)[0, 1]
    )
    assert found["context", "critical_size"]["r"] is None
    text = command(capsys, *arguments, "--details").out
    assert "lower bounds, not fitted" in text
    assert "Dunbar" in text


def test_curves_as_tables(tmp_path):
    m = np.linspace(-0.9, 0.9, 10)
    ups = np.random.default_rng(0).binomial(500, (1 + np.tanh(2 * m + 0.2)) / 2)
    lines = [f"{x};{up};{500 - up}".replace(".", ",") for x, up in zip(m, ups, strict=True)]
    (tmp_path / "curve.csv").write_text("\n".join(["Opinion;N_up;n_down", *lines]))
    row = fit(tmp_path / "curve.csv", columns={"m": "opinion"}).majority_force.row(0, named=True)
    assert_within(row, "beta_with_bias", 2)
    assert_within(row, "bias", 0.2)
    (tmp_path / "step.csv").write_text("m,p\n-1,0\n-0.5,0\n0,0.5\n0.5,1\n1,1\n")
    assert fit(tmp_path / "step.csv").majority_force["beta"][0] is None
    (tmp_path / "bad.csv").write_text("m,p\n0.5,0.9\n1,1.2\n")
    with pytest.raises(InputError, match=r"bad.csv, line 3: p = .* between 0 and 1"):
        fit(tmp_path / "bad.csv")


@published
def test_the_authors_files_give_the_published_forces():
    expected = {
        "claude-3-5-sonnet-20240620": 9.14,
        "claude-3-opus-20240229": 8.55,
        "gpt-4-turbo-2024-04-09": 4.84,
        "gpt-4-0613": 3.72,
        "gpt-4o-2024-05-13": 2.86,
        "claude-3-sonnet-20240229": 2.66,
        "meta-llama-3-70b-instruct": 1.47,
        "claude-2.0": 0.80,
        "gpt-3.5-turbo-1106": 0.16,
        "claude-3-haiku-20240307": 0.11,
    }
    found = {
        each.model: each.majority_force["beta"][0] for each in fit(DATA / "models-at-50" / "*.txt")
    }
    assert found == pytest.approx(expected, abs=0.02)


@published
def test_the_authors_llama_keeps_its_force_but_not_its_speed():
    llama = fit([*DATA.glob("llama-3-70b/*.txt"), *DATA.glob("consensus-times/*llama*")])
    (critical,) = llama.critical_size
    assert critical["by_force"]["value"] is None
    assert 20 < critical["by_time"]["value"] < 100
    assert llama.points.filter(size=55)["consensus_time"][0] == pytest.approx(10_933 / 5 / 55)


async def test_the_group_view_runs_to_consensus_and_snaps_to_recorded_sizes():
    app = app_on("curie-weiss", {"view.speed": 20}, details=True)
    async with app.run_test() as pilot:
        await until_shown(pilot, "Consensus after")
        await until_shown(pilot, f"m(t) {app.screen.session.snapshot().m:+.2f}")
        assert "β 3.75" in screen_text(app)
        await pilot.press("space", "r", "f", "n")
        await until_shown(pilot, "Group of 200 · t = 1.0")
    app = app_on("group-demo", {"view.size": 10}, paused=True)
    async with app.run_test() as pilot:
        await until_shown(pilot, "Group of 12")
        await pilot.press("plus", "plus")
        await until_shown(pilot, "Group of 24")


async def test_the_live_group_view_draws_the_replies(server):
    overrides = {
        "agent.model": "toy",
        "agent.mode": "live",
        "view.size": 40,
        "view.temperature": 1.0,
    }
    app = app_on("group-demo", overrides)
    async with app.run_test() as pilot:
        await until(pilot, lambda: app.screen.session.snapshot().updates > 30)
        assert "replies" in screen_text(app)


@pytest.mark.parametrize("size", [*SIZES, FIRST_SIZES[1]])
def test_snapshot(snap_compare, size):
    async def play(pilot):
        await step(pilot, 3)

    app = app_on("group-demo", {"view.size": 24}, paused=True)
    assert snap_compare(app, terminal_size=size, run_before=play)


def test_a_budget_stops_cleanly_and_the_same_command_continues(server, capsys, tmp_path):
    preset = preset_file(
        tmp_path, TOY | {"mode": "sampled", "samples": 4}, [6], group={"points": 4}
    )
    arguments = [
        "run",
        preset,
        "--vary",
        "run.temperatures=[1,2]",
        "--out",
        tmp_path / "out",
        "--json",
    ]
    server.reply = usable_reply
    cost = command(capsys, *arguments, "--dry-run").json["studies"]
    for calls, states in ((20, ["done", "interrupted"]), (32, ["done", "done"])):
        found = command(capsys, *arguments, "--max-calls", 20).json["studies"]
        assert ([each["status"] for each in found], len(server.requests)) == (states, calls)
    assert [each["calls"] for each in cost] == [each.calls for each in load(tmp_path / "out")]
    words = len(server.requests[0]["messages"][0]["content"].split())
    assert 16 * words < cost[0]["tokens"] < 16 * 3 * words


def test_exactly_half_of_the_groups_are_not_called_most():
    agent = {"rule": "curie-weiss", "beta": 1}
    studies = (study(agent, [8], group={}, replicas=2, sweeps=4, seed=seed) for seed in range(20))
    half = next(each for each in studies if each.points["censored"][0] == 1)
    assert half.conclusion["text"].startswith("Half or more of the groups reach consensus")


@pytest.mark.parametrize("seed", range(3))
def test_a_deaf_group_is_not_told_apart_from_itself_by_the_noise_of_its_runs(seed):
    text = curie_weiss(0, [7], seed=seed, replicas=6, sweeps=2000).conclusion["text"]
    # Seven coins that are tossed one at a time take 64/3 sweeps to agree.
    assert "need about 21 sweeps on average, which cannot be told from agents who ignore" in text


@pytest.mark.parametrize("beta", [0, -2])
def test_agents_who_never_follow_have_no_critical_size(beta):
    result = curie_weiss(beta, [4, 10, 20])
    none = {"value": None, "lower": None, "upper": None}
    assert result.critical_size == [{"temperature": 1, "by_force": none, "by_time": none}]
    assert "there is no critical size" in result.conclusion["text"]


M = np.linspace(-1, 1, 21)


def force_of(p, replies, seed=0, *, counts=True):
    ups = np.random.default_rng(seed).binomial(replies, p)
    tallies = np.column_stack([ups, replies - ups, 0 * ups])
    policy = Policy.from_tallies(tallies) if counts else Policy.from_probabilities(ups / replies)
    return fit_force(50, 1, AdoptionCurve(M, policy))


@pytest.mark.parametrize("counts", [True, False])
def test_a_fit_is_withheld_for_a_bend_and_not_for_noise(counts):
    tanh, step = (1 + np.tanh(0.8 * M)) / 2, 0.5 + 0.26 * np.sign(M)
    noisy = [force_of(tanh, 20, seed, counts=counts) for seed in range(100)]
    assert sum(not (each.beta and each.bias) for each in noisy) <= (1 if counts else 5)
    bent = [force_of(step, 1000, seed, counts=counts) for seed in range(10)]
    assert not any(each.beta or each.beta_with_bias or each.bias for each in bent)


def test_agents_who_hold_a_majority_without_a_tanh_get_no_force_or_critical_size(tmp_path):
    # Groups of any size keep a majority of 76%, yet the least squares are β = 0.9.
    rows = [f"{size},{m},{0.5 + 0.26 * np.sign(m)}" for size in (50, 100) for m in M]
    (tmp_path / "step.csv").write_text("\n".join(["size,m,p", *rows]))
    result = fit(tmp_path / "step.csv")
    assert result.majority_force["beta"].to_list() == [None, None]
    assert result.critical_size[0]["by_force"] == {"value": None, "lower": None, "upper": None}
    assert codes(result) == {"poor-fit"}


def test_a_force_that_rises_with_the_size_has_no_critical_size():
    result = curie_weiss({"10": 0.5, "20": 2, "40": 0.5}, [10, 20, 40], replicas=2)
    assert result.critical_size[0]["by_force"] == {"value": None, "lower": None, "upper": None}
    assert "non-monotonic" in codes(result)


def test_a_column_n_gives_the_replies_behind_each_chance(tmp_path):
    ups = {-1: 1, -0.5: 7, 0: 16, 0.5: 22, 1: 29}

    def forces(header, row, **options):
        lines = [
            header,
            *(row.format(m=m, up=up, down=30 - up, p=up / 30) for m, up in ups.items()),
        ]
        (path := tmp_path / "curve.csv").write_text("\n".join(lines))
        return fit(path, **options).majority_force.select("beta", "beta_err").row(0)

    counted = pytest.approx(forces("size,m,n_up,n_down", "9,{m},{up},{down}"))
    assert forces("size,m,p,n", "9,{m},{p},30") == counted
    assert forces("size,m,n_up,n", "9,{m},{up},30") == counted
    assert forces("m,p,N", "{m},{p},30", columns={"n": "N"}) == counted
    assert forces("m,p,N", "{m},{p},30", columns={"size": "N"}) == forces("m,p", "{m},{p}")
    with pytest.raises(InputError, match=r"--column n=n.*--column size=n"):
        forces("m,p,N", "{m},{p},30")
    with pytest.raises(InputError, match=r"line 2.*no share of 7 replies"):
        forces("size,m,p,n", "9,{m},{p},7")
    with pytest.raises(InputError, match=r"line 6.*n_up is larger than n"):
        forces("size,m,n_up,n", "9,{m},{up},28")


def test_saved_curves_are_replayed_at_their_temperature_without_a_run_section(tmp_path, capsys):
    (path := tmp_path / "curve.csv").write_text("size,m,p\n6,-1,0.1\n6,0,0.5\n6,1,0.9\n")
    assert not command(capsys, "fit", path, "-T", 0.7, "--save", tmp_path / "own.json").status
    found = run({"agent": {"recording": str(tmp_path / "own.json")}, "group": {"sizes": [6]}})
    assert found.points["temperature"].to_list() == [0.7]
