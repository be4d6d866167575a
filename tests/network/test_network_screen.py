"""A network on the Live screen: from rules, and from a stand-in model in every mode."""

import math
import re
from functools import partial
from itertools import combinations, pairwise

import numpy as np
import pytest
from pilots import FIRST_SIZES, SIZES, app_on, screen_text, until, until_shown

from llm_lattice_tui import run
from llm_lattice_tui.app.opening import open_session, save_results
from llm_lattice_tui.app.settings import update_settings
from llm_lattice_tui.app.view import VIEWS
from llm_lattice_tui.app.widgets.canvas import GLYPHS, looks_of
from llm_lattice_tui.base.progress import Progress
from llm_lattice_tui.errors import InputError
from llm_lattice_tui.jobs.browse import preset_at
from llm_lattice_tui.kinds.network.live.crowd import LiveNetwork
from llm_lattice_tui.preset.loading import load_preset
from llm_lattice_tui.study.folder import Folder

LABELS = ["tea", "milk", "juice"]


def design(agent, labels=LABELS, temperature=1.0, **network):
    return {
        "agent": agent,
        "prompt": {"labels": labels},
        "network": network or {"shape": "ring", "sizes": [6]},
        "run": {"temperatures": [temperature], "replicas": 1, "sweeps": 20},
    }


def install(server):
    """The model doubles a label's odds for each neighbour who holds it, so that J̃ = ½ ln 2."""

    def tokens(prompt):
        weights = {label: 2.0 ** prompt.count(label) for label in LABELS}
        total = sum(weights.values())
        return sorted(((k, math.log(w / total)) for k, w in weights.items()), key=lambda t: -t[1])

    def reply(prompt, options):
        labels, logs = zip(*tokens(prompt), strict=True)
        drawn = np.random.default_rng(options["seed"]).choice(labels, p=np.exp(logs))
        return str(drawn) if options["temperature"] else labels[0]

    server.tokens, server.reply = tokens, reply


async def step(pilot, count):
    """Make exactly so many sweeps, or updates of a live model, and let the screen catch up."""
    session = pilot.app.screen.session
    await until(pilot, lambda: session.snapshot().adoption)
    each = 1 if session.source.live else len(session.snapshot().held)
    goal = session.snapshot().updates + count * each
    for _ in range(count):
        session.step()
    await until(pilot, lambda: session.snapshot().updates == goal)
    pilot.app.screen.redraw()
    await pilot.pause()
    return session.snapshot()


async def test_the_words_tell_cooperation_from_a_shared_bias_and_the_table_is_exact():
    async with app_on("potts", {"view.size": 8, "view.temperature": 1}, paused=True).run_test(
        size=(120, 36)
    ) as pilot:
        (member,) = (snapshot := await step(pilot, 12)).adoption
        assert member.fit.coupling.value == pytest.approx(1)
        # Against four neighbours who agree, each other label has the odds e^−8.
        assert member.rows[0].chances[4] == pytest.approx(1 / (1 + 2 * math.exp(-8)))
        assert snapshot.uncoupled == pytest.approx([1 / 3] * 3)
        assert "comes from following" in screen_text(pilot.app)
        await pilot.press("r")
        await until_shown(pilot, "Wins")
        assert pilot.app.screen.session.snapshot().wins == {0: 1}

        biased = design({"rule": "ising", "coupling": 0, "field": 2}, shape="star", sizes=[30])
        pilot.app.screen.open(session := open_session(load_preset(biased), []))
        session.change(paused=True)
        snapshot = await step(pilot, 12)
        assert snapshot.uncoupled[0] == pytest.approx(1 / (1 + 2 * math.exp(-4)))
        assert "needs no" in screen_text(pilot.app)


async def test_steering_on_a_users_graph_whose_names_stay_text(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("NO_COLOR", "1")
    names = [f"[b]{{n}}{number}" for number in range(24)]
    rows = [f"{a},{b}" for a, b in pairwise(names)]
    (path := tmp_path / "g.csv").write_text("\n".join(["source,target", *rows]))
    labels = ["[red]a", "b{x}", "cat", "dog", "eel", "fox"]
    preset = design({"rule": "voter", "noise": 1}, labels, file=str(path))
    preset["run"]["start"] = "split"
    app = app_on(preset, paused=True)
    async with app.run_test() as pilot:
        session = app.screen.session
        await until_shown(pilot, "fox\xa017%")
        picture = "".join(line[:37] for line in screen_text(app).splitlines()[2:17])
        assert [picture.count(glyph) for glyph in GLYPHS] == [4] * 6
        await pilot.press("e")
        first = app.screen.panes.selected
        await pilot.press("left", "x")
        await until_shown(pilot, "steered: 1 stubborn")
        agent = app.screen.panes.selected
        assert agent != first
        assert f"agent {names[agent]} (stubborn)" in screen_text(app)
        assert [(await step(pilot, 2)).held[agent] for _ in range(4)] == [5] * 4
        await pilot.press("H", "escape", "s", "enter")
        await until(pilot, lambda: "Saved" in app.told)
        assert load_preset("study-saved.toml").section.outside_field == 0.01
        await pilot.press("backspace")
        assert (session.snapshot().pins, session.controls.outside_field) == (0, 0)


async def test_two_rooms_that_each_agree_are_split(tmp_path):
    rooms = [range(8), range(8, 16)]
    ties = [f"{a},{b}" for room in rooms for a, b in combinations(room, 2)]
    (path := tmp_path / "g.csv").write_text("\n".join(["source,target", *ties, "0,8"]))
    app = app_on(design({"rule": "ising"}, ["a", "b"], file=str(path)), paused=True)
    async with app.run_test() as pilot:
        await step(pilot, 1)
        for label, room in enumerate(rooms):
            app.screen.session.steer(partial(LiveNetwork.steer, agents=np.array(room), index=label))
        await until_shown(pilot, "They are split: 50% say a.")
        assert "2 of 2 communities" in screen_text(app)
        assert "on different labels" in screen_text(app)


async def test_the_recording_gives_the_fit_of_its_study_and_offers_only_its_own_graphs():
    study = run("network-demo", set={"run.temperatures": [1.25], "run.sweeps": 10})
    (row,) = study.couplings.to_dicts()
    async with app_on("network-demo", {"view.size": 240}, paused=True).run_test() as pilot:
        (member,) = (await step(pilot, 1)).adoption
        found = member.fit.coupling.value, member.fit.inertia.value
        assert found == pytest.approx((row["J"], row["inertia"]))
        assert "Your neighbours said" in screen_text(pilot.app)
        assert pilot.app.screen.session.sizes == [60, 240]


async def test_a_large_graph_says_that_it_has_no_layout():
    async with app_on("small-world", {"view.size": 1000}, paused=True).run_test() as pilot:
        await until_shown(pilot, "no layout: in rows · 520 unseen")


def test_labels_that_name_colours_get_them_and_no_two_look_alike():
    assert [look.colour for look in looks_of(["Red", "green", "blue"])] == [5, 2, 0]
    for labels in (["pink", "purple"], ["red", "orange"], [*"abcdef"]):
        assert [look.colour for look in looks_of(labels)][:2] == [0, 1]
        assert len({look.colour for look in looks_of(labels)}) == len(labels)


def test_an_impossible_size_is_refused():
    with pytest.raises(InputError, match=r"view\.size is 5, which a honeycomb lattice cannot"):
        open_session(load_preset("potts", {"network.shape": "honeycomb", "view.size": 5}), [])


@pytest.mark.slow
async def test_a_measured_model_then_live_and_the_live_run_saved(server, tmp_path):
    install(server)
    app = app_on(design({"model": "toy", "mode": "logprobs"}), paused=True)
    async with app.run_test() as pilot:
        (member,) = (await step(pilot, 1)).adoption
        assert member.fit.coupling.value == pytest.approx(math.log(2) / 2)
        assert re.search(r"Reply: \w+  agent \d · \d+% chance", screen_text(app))
        measured = app.screen.session
        await pilot.press("m")
        await until(pilot, lambda: app.screen.session is not measured)
        (live := app.screen.session).change(paused=True)
        await until(pilot, lambda: live.snapshot().adoption)
        snapshot = await step(pilot, 6 - live.snapshot().updates % 6)
        await until(pilot, lambda: live.snapshot().adoption[0].replies == snapshot.updates)
        assert snapshot.exchange.prompt == server.requests[-1]["messages"][-1]["content"]
        calls = len(server.requests)
        save_results(live, tmp_path / "live", Progress())
        assert len(server.requests) == calls

        # Its recording replays the run, and no further.
        app.screen.open(replay := open_session(preset_at(tmp_path / "live", 6, 1), []))
        await until_shown(pilot, "The recorded run ends here")
        assert (replay.snapshot().held == snapshot.held).all()
        assert len(server.requests) == calls


async def test_sampling_asks_first(server):
    install(server)
    app = app_on(design({"model": "toy", "mode": "sampled", "samples": 200}))
    async with app.run_test() as pilot:
        await until_shown(pilot, "Measuring toy takes 1,200 more calls")
        assert len(server.requests) < 5


@pytest.mark.slow
async def test_results_and_sweeps_take_both_kinds_and_lead_back_to_live(tmp_path, idle_queue):
    (path := tmp_path / "g.csv").write_text("source,target\na,b\nb,c\nc,a\nc,d\n")
    run(design({"rule": "ising"}, file=str(path)), out=tmp_path / "all" / "network")
    run("committee-demo", out=tmp_path / "all" / "committee")
    path.unlink()
    for kind in ("network", "committee"):
        plot = VIEWS[kind].progress_plot(Folder(tmp_path / "all" / kind))
        assert np.isfinite(plot.curves[0].y).all()
    app = app_on("committee-demo", folder=tmp_path / "all")
    async with app.run_test(size=(120, 36)) as pilot:
        await until_shown(pilot, "≡ Where all agreed")
        await pilot.press("left_square_bracket")
        await until_shown(pilot, "B B B C B")
        for shown, cost in (("Question 1 of 30", "Rounds"), ("4 agents", "Graph file")):
            await pilot.press("o")
            await until_shown(pilot, shown)
            assert all(tmp_path in p.parents for p in app.screen.session.preset.files().values())
            await pilot.press("a")
            await until_shown(pilot, "in 1 job")
            await until_shown(pilot, cost)
            await pilot.press("escape", "3")
            app.screen.query_one("StudyList").action_last()
            await until_shown(pilot, "Order")
        await pilot.press("4")
        await until_shown(pilot, "Paths as T rises")


def marks(app):
    """Return the agent and the style at each × of the picture, and the styles of all else."""
    pane, found, others = app.screen.query_one("NetworkPane"), {}, set()
    for row, strip in enumerate(pane.draw()):
        cells = [(glyph, run.style) for run in strip for glyph in run.text]
        for column, (glyph, style) in enumerate(cells):
            if glyph == "×":
                found[int(pane.canvas.agents[row, column])] = style
            elif glyph != " ":
                others.add((style.bgcolor, style.reverse))
    return found, others


@pytest.mark.slow(after=4)
@pytest.mark.parametrize("plain", [False, True], ids=["colour", "no-colour"])
@pytest.mark.parametrize(
    "network",
    [
        {"shape": "scale-free", "sizes": [100], "stubborn": 0.03, "placement": "hubs"},
        {"shape": "ring", "sizes": [400], "stubborn": 0.01},
        {"shape": "scale-free", "sizes": [2000], "stubborn": 0.005},
        {"shape": "square", "sizes": [64], "stubborn": 0.002},
    ],
    ids=["graph", "crowded-circle", "rows", "sampled-grid"],
)
async def test_every_stubborn_agent_is_drawn_and_stands_out(network, plain, monkeypatch):
    if plain:
        monkeypatch.setenv("NO_COLOR", "1")
    app = app_on(design({"rule": "ising"}, ["yes", "no"], **network), paused=True)
    async with app.run_test() as pilot:
        await until_shown(pilot, "stubborn agents at no.")
        found, others = marks(app)
        assert sorted(found) == np.flatnonzero(app.screen.session.snapshot().pinned).tolist()
        assert not others & {(style.bgcolor, style.reverse) for style in found.values()}
        assert all(style.reverse for style in found.values()) or not plain


async def test_stubborn_agents_who_would_blot_out_the_rest_keep_their_proportion():
    network = {"shape": "square", "sizes": [64], "stubborn": 0.1}
    app = app_on(design({"rule": "ising"}, ["yes", "no"], **network), paused=True)
    async with app.run_test() as pilot:
        await until_shown(pilot, "unseen.")
        drawn, pane = len(marks(app)[0]), app.screen.query_one("NetworkPane")
        assert drawn / (64**2 - pane.canvas.hidden) == pytest.approx(0.1, abs=0.04)
        said = app.screen.query_one("SituationPane Static").content.plain
        assert f"; {app.screen.session.snapshot().pins - drawn} unseen." in said


@pytest.mark.slow(after=2)
@pytest.mark.parametrize("size", [*SIZES, FIRST_SIZES[1]])
@pytest.mark.parametrize("name", ["grid", "graph"])
def test_snapshot(snap_compare, name, size):
    async def play(pilot):
        await step(pilot, 40)

    app = app_on("potts", {"view.size": 12, "view.temperature": 2.1}, paused=True)
    if name == "graph":
        update_settings({"theme": "light"})
        app = app_on("stubborn-hubs", {"view.size": 40}, paused=True)
    assert snap_compare(app, terminal_size=size, run_before=play)
