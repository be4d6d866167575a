"""The form that builds a study."""

import threading

import fake_committee
import pytest
from fake_server import FakeServer
from pilots import FIRST_SIZES, app_on, burst, screen_text, send, settled, until, until_shown

from llm_lattice_tui import load, run
from llm_lattice_tui.app.screens import builder
from llm_lattice_tui.base.registry import KINDS
from llm_lattice_tui.errors import InputError
from llm_lattice_tui.jobs.form import Draft, fields_of
from llm_lattice_tui.jobs.outlook import outlook_of
from llm_lattice_tui.preset.errors import known_keys


@pytest.fixture(autouse=True)
def work(tmp_path, monkeypatch):
    (folder := tmp_path / "work").mkdir()
    monkeypatch.chdir(folder)
    fake_committee.questions_file(folder, 6)
    return folder


async def fill(pilot, key, *keys):
    """Move to a field with the arrows, empty it, and press these keys there."""
    form = pilot.app.screen
    shown = [line.control for line in form.lines.values() if line.display]
    goal = form.lines[key].control
    steps = (shown.index(goal) - shown.index(form.focused)) % len(shown)
    await send(pilot, *min(["down"] * steps, ["up"] * (len(shown) - steps), key=len))
    assert form.focused is goal
    await send(pilot, "backspace", *keys)


def errors(form):
    wrong = {key: line for key, line in form.lines.items() if line.has_class("-wrong")}
    return {key: str(line.query_one(".below").content) for key, line in wrong.items()}


@pytest.mark.parametrize("kind", KINDS)
def test_every_field_sets_a_key_that_exists(kind):
    keys = {field.key for field in fields_of(kind) if "." in field.key}
    assert {key for key in keys if not key.startswith("committee.columns.")} <= {*known_keys()}


@pytest.mark.slow(after=2)
@pytest.mark.parametrize("kind", KINDS)
def test_the_first_prompt_is_one_that_the_server_gets(server, kind):
    texts = {"kind": kind, "models": "toy", "run.temperatures": "1", "run.replicas": "1"}
    if kind == "committee":
        fake_committee.install(server)
        texts |= {"committee.questions": "quiz.csv", "prompt.system": r"Be brief.\nBe right."}
    else:
        texts |= {f"{kind}.sizes": "4", "run.sweeps": "5", "prompt.template": "Say [{neighbours}]"}
        texts |= {"prompt.labels": "yes, no", "set": "agent.mode=sampled agent.samples=2"}
    if kind == "game":
        texts |= {"prompt.template": "Say {options}. {history}", "game.memory": "1"}
        server.reply = lambda prompt, options: "yes"
    outlook = outlook_of(Draft(texts), [])
    assert not server.requests
    run(outlook.plans[0].preset.resolved())
    sent = [[message["content"] for message in each["messages"]] for each in server.requests]
    assert [*filter(None, outlook.prompt)] in sent


@pytest.mark.slow
async def test_the_cost_is_shown_and_the_sweep_runs_to_a_plot(queue):
    app = app_on("demo", paused=True)
    async with app.run_test() as pilot:
        await send(pilot, "2", "a")
        await fill(pilot, "lattice.sizes", *"4,6")
        await fill(pilot, "run.temperatures", *"0.1 to 1 in 5 log")
        await fill(pilot, "run.replicas", "4")
        await fill(pilot, "run.sweeps", *"100")
        await fill(pilot, "vary", *"run.flip=[relabel,reply]")
        await until_shown(pilot, "80 in 2 jobs")
        assert f"{2 * 5 * 4 * 100 * (16 + 36):,}" in screen_text(app)
        await send(pilot, "enter")
        await until_shown(pilot, "2 done")
        await until_shown(pilot, "L=4 L=6")
    assert [len(load(job.out).runs) for job in queue.jobs()] == [40, 40]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("key", "text", "cause"),
    [
        ("run.replicas", "0", "Replicas must be greater than or equal to 1"),
        ("run.replicas", "many", "Replicas must be a whole number"),
        ("run.temperatures", "0,5", "decimals with a point"),
        ("run.temperatures", "hot", "must be numbers"),
        ("lattice.sizes", "1,000", "without a comma"),
        ("lattice.sizes", "8 8", "8 twice"),
        ("lattice.stubborn", "0.0001", "0 of the 64 agents"),
        ("lattice.stubborn", "0,1", "point"),
        ("prompt.labels", "yes", "at least 2"),
        ("prompt.template", "Say it", "lacks {neighbours}"),
        ("set", "run.replcas=2", "did you mean run.replicas"),
        ("set", "seed='2", "' is not closed"),
        ("models", "absent", "no model absent"),
        ("vary", "seed=2", "needs a list"),
        ("out", "quiz.csv", "quiz.csv"),
        ("out", "quiz.csv/inside", "is a file"),
        ("out", "~nobody-at-all/x", "no such home folder"),
        ("out", "x" * 300, "too long"),
    ],
)
async def test_an_error_stands_beside_its_field_and_nothing_is_queued(
    idle_queue, server, key, text, cause
):
    app = app_on("demo", paused=True)
    async with app.run_test(size=(120, 36)) as pilot:
        await send(pilot, "2", "a")
        await app.screen.fill({key: text})
        await fill(pilot, "name", "x", "enter")
        assert errors(app.screen).keys() == {key}
        assert cause in errors(app.screen)[key]
        assert (app.focused, app.focused.value) == (app.screen.lines[key].control, text)
    assert idle_queue.jobs() == []


async def test_a_key_is_not_set_twice_in_silence(idle_queue):
    app = app_on("demo", paused=True)
    async with app.run_test() as pilot:
        await send(pilot, "2", "a")
        await app.screen.fill({"run.replicas": "2", "set": "run.replicas=3"})
        await send(pilot, "enter")
        assert "in a field above too" in errors(app.screen)["set"]


@pytest.mark.slow
async def test_enter_waits_for_the_cost_which_is_marked_meanwhile(idle_queue, monkeypatch):
    app, released = app_on("demo", paused=True), threading.Event()
    async with app.run_test() as pilot:
        await send(pilot, "2", "a")
        await until_shown(pilot, "144 in 1 job")
        assert "out of date" not in screen_text(app)
        monkeypatch.setattr(builder, "outlook_of", lambda *a: released.wait(60) and outlook_of(*a))
        await fill(pilot, "run.replicas", "2")
        burst(app, "enter")
        await until_shown(pilot, "out of date")
        released.set()
        await settled(pilot)
    assert [job.total for job in idle_queue.jobs()] == [48]


@pytest.mark.slow
async def test_calls_that_cost_money_are_not_queued_before_their_cost_was_shown(idle_queue, server):
    server.models["big:cloud"] = "c" * 64
    app = app_on("demo", paused=True)
    async with app.run_test() as pilot:
        await send(pilot, "2", "a", *"big", "enter")
        await until_shown(pilot, "Tokens")
        burst(app, *["down"] * 4, "2", "enter", "enter", "enter")
        await settled(pilot)
        assert "cost money" in errors(app.screen)["models"]
        assert idle_queue.jobs() == []
        await send(pilot, "enter")
    assert len(idle_queue.jobs()) == 1


@pytest.mark.slow
@pytest.mark.parametrize("change", ["grown", "gone"])
async def test_a_file_that_has_changed_since_its_cost_is_not_queued(
    idle_queue, server, work, change
):
    app = app_on("demo", paused=True, model="toy")
    async with app.run_test() as pilot:
        await send(pilot, "p", *"quiz", "enter")
        await until_shown(pilot, "24 in 1 job")
        (work / "quiz.csv").unlink()
        if change == "grown":
            fake_committee.questions_file(work, 10)
        await send(pilot, "enter")
        assert idle_queue.jobs() == []
        assert errors(app.screen).keys() == {
            "preset" if change == "grown" else "committee.questions"
        }
        await send(pilot, "enter")
    assert [job.total for job in idle_queue.jobs()] == ([40] if change == "grown" else [])


def test_other_keys_keep_their_quotes_backslashes_and_lists():
    typed = r"""prompt.labels=["1", "0"] prompt.system="Be\nbrief" 'prompt.item=a {label}' seed=2"""
    (preset,) = (
        Draft({"kind": "lattice", "models": "toy", "set": typed}).variants().presets.values()
    )
    prompt = preset.prompt
    assert (prompt.labels, prompt.system, prompt.item) == (["1", "0"], "Be\nbrief", "a {label}")


@pytest.mark.parametrize(("start", "api"), [("paper-llama", "openai"), ("ising", "ollama")])
def test_the_server_field_holds_for_any_model_and_spares_a_rule(start, api):
    draft = Draft({"kind": "lattice", "preset": start, "agent.api": "openai"})
    assert [each.agent.api for each in draft.variants().presets.values()] == [api]


def test_other_labels_need_a_prompt_that_does_not_ask_for_yes_or_no():
    texts = {"kind": "lattice", "models": "toy", "prompt.labels": "left, right"}
    assert "reply only left/right" in outlook_of(Draft(texts), []).prompt[1]
    with pytest.raises(InputError, match="asks for yes/no"):
        outlook_of(Draft(texts | {"prompt.template": "yes/no? {neighbours}"}), [])
    own = outlook_of(Draft(texts | {"prompt.template": "left or right? {neighbours}"}), [])
    assert own.prompt[1] == "left or right? right, right, right, right"


def test_the_defaults_are_the_presets_own_while_a_field_is_wrong():
    defaults = Draft({"kind": "lattice", "preset": "ising", "run.replicas": "x"}).defaults()
    assert (defaults["name"], defaults["agent.rule"]) == ("ising", "ising")


def test_a_recording_is_not_given_other_questions():
    texts = {"kind": "committee", "preset": "committee-demo", "committee.questions": "quiz.csv"}
    with pytest.raises(InputError, match="only its own questions"):
        outlook_of(Draft(texts), [])


@pytest.mark.slow
async def test_the_servers_models_are_a_list_and_each_makes_a_job(idle_queue, server, work):
    server.models |= {"other:latest": "b" * 64, "third:1b": "c" * 64}
    app = app_on("demo", paused=True)
    async with app.run_test() as pilot:
        await send(pilot, "2", "a", "space")
        assert all(f"□ {name}" in screen_text(app) for name in ("other", "third:1b", "toy"))
        await send(pilot, *"toy", "tab", *"thi", "enter")
        await fill(pilot, "name", *"pair")
        await fill(pilot, "out", *"here", "enter")
    jobs = idle_queue.jobs()
    assert [job.name for job in jobs] == ["pair model=toy", "pair model=third-1b"]
    assert jobs[0].out == str(work / "here" / "model=toy")


@pytest.mark.slow
async def test_the_builder_and_the_live_screen_take_the_server_of_the_models_screen(idle_queue):
    app = app_on("demo", paused=True)
    with FakeServer() as other:
        async with app.run_test() as pilot:
            await send(pilot, "4", "h", *other.host, "enter", "1", "m")
            await until_shown(pilot, "toy · live model")
            await send(pilot, "4", "h", "down", *other.host, "enter", "2", "a", "right")
            await until_shown(pilot, "Tokens")
            (plan,) = (await app.screen.outcome()).plans
    assert (plan.preset.agent.api, plan.setup.hosts) == ("openai", [other.host])


@pytest.mark.slow
async def test_without_a_server_the_list_says_why_and_takes_a_typed_name(idle_queue):
    app = app_on("demo", paused=True)
    async with app.run_test(size=(160, 48)) as pilot:
        await send(pilot, "2", "a", *"later")
        assert "127.0.0.1" in screen_text(app)
        await send(pilot, "enter")
        assert app.screen.texts["models"] == "later"


@pytest.mark.slow
async def test_a_csv_file_as_the_start_makes_a_committee_and_keeps_what_was_typed(server):
    fake_committee.install(server)
    app = app_on("demo", paused=True, model="toy")
    async with app.run_test() as pilot:
        await send(pilot, "2", "a")
        await fill(pilot, "name", *"mine")
        await fill(pilot, "preset", *"quiz", "enter")
        await until_shown(pilot, "Question 0?")
        assert (app.screen.texts["kind"], app.screen.texts["name"]) == ("committee", "mine")
        await send(pilot, "ctrl+o")
        assert (app.current_mode, app.screen.session.preset.name) == ("live", "mine")
        await until(pilot, lambda: server.requests)


@pytest.mark.slow
async def test_each_kind_has_its_own_fields_and_a_text_outlasts_a_change_of_kind():
    app = app_on("demo", paused=True)
    async with app.run_test(size=(160, 48)) as pilot:
        await send(pilot, "2", "a")
        await fill(pilot, "lattice.sizes", "5")
        await fill(pilot, "kind")
        for kind in (*KINDS[1:], KINDS[0]):
            await send(pilot, "right")
            assert f"{kind}.sizes" in app.screen.lines
        assert app.screen.lines["lattice.sizes"].control.value == "5"


@pytest.mark.slow
@pytest.mark.parametrize("size", FIRST_SIZES)
@pytest.mark.parametrize("situation", [*KINDS, "wrong", "models"])
def test_snapshot(snap_compare, server, monkeypatch, work, situation, size):
    monkeypatch.setattr("llm_lattice_tui.kinds.lattice.run._update_seconds", lambda _: 1e-9)
    monkeypatch.setattr("llm_lattice_tui.study.plan.cores", lambda: 1)
    (work / "ties.csv").write_text("source,target\nann,bob\nbob,cy\ncy,ann\ncy,di\n")
    server.models |= {"llama3.1:8b": "b" * 64}
    texts = {"kind": situation if situation in KINDS else "lattice", "preset": "", "out": "study"}
    texts |= {"models": "toy", "committee.questions": "quiz.csv", "network.file": "ties.csv"}
    texts |= {"run.replicas": "0" if situation == "wrong" else "2", "run.temperatures": "0.5, 1"}
    texts |= {"run.sweeps": "100"}

    async def play(pilot):
        await send(pilot, "2", "a")
        form = pilot.app.screen
        await form.fill({"name": "demo"} | texts)
        await until_shown(pilot, "must be" if situation == "wrong" else "in 1 job")
        await until(pilot, lambda: all(w.node is not form for w in pilot.app.workers))
        await fill(
            pilot, "models", *(["space", "tab"] if situation == "models" else [*"toy", "enter"])
        )
        await until(pilot, lambda: all(w.node is not form for w in pilot.app.workers))

    assert snap_compare(app_on("demo", paused=True), terminal_size=size, run_before=play)
