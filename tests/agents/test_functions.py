"""Agents that are Python functions, against the rules that they imitate and exact results."""

import itertools
import math
import os
import random
import sys
import threading
import time
from collections import Counter
from dataclasses import replace

import fake_committee
import fake_network
import numpy as np
import pytest
from exact import linear_table, stationary_moments
from helpers import TOY, assert_within, command, preset_file, settings, wait_for
from pilots import app_on, press, screen_text, until

from llm_lattice_tui import View, load, probe, run, simulate
from llm_lattice_tui.agents.function_code import FunctionCode
from llm_lattice_tui.base.progress import Progress
from llm_lattice_tui.base.threads import for_each
from llm_lattice_tui.errors import FunctionFailed, InputError, UnusableReplies
from llm_lattice_tui.llm.exchanges import SPOT_QUESTIONS
from llm_lattice_tui.study.folder import Folder

ISING = {"rule": "ising", "coupling": 0.4, "field": 0.1}
EDGES = [(0, 1), (1, 2), (2, 3), (3, 0), (0, 4)]
COUNTED = """
from pathlib import Path

def agent(view):
    log = Path(__file__).with_name("calls")
    if log.with_name("broken").exists() and log.exists() and log.stat().st_size >= 100:
        raise ConnectionError("the pipeline is down")
    with log.open("a") as file:
        file.write(".")
    print("thinking aloud")
    return view.rng.choice(view.peers or view.options)
"""


def ising(view, inertia=0.0):
    """The heat bath of ISING, for any number of labels."""
    energy = {
        each: 0.4 * view.peers.count(each) + inertia * (each == view.own) for each in view.options
    }
    energy[view.options[0]] += 0.1
    return {each: math.exp(2 * value / view.temperature) for each, value in energy.items()}


def replying(odds):
    def agent(view):
        weights = np.array([*odds(view).values()])
        return f"I say {view.rng.choice(view.options, p=weights / weights.sum())}."

    return agent


def written(folder, code=COUNTED, name="mine.py"):
    (folder / name).write_text(code)
    return {"function": f"{name}:agent"}


def calls_in(folder):
    return (folder / "calls").stat().st_size


def test_odds_on_a_lattice_make_the_very_runs_of_the_rule():
    data = settings(ISING, [8], [0.7, 1.3], sweeps=200, replicas=2)
    rule, mine = run(data), run(data, agent=ising)
    assert (mine.source, mine.mode, mine.calls) == ("Python function", "odds", 2 * 16 * 2)
    assert mine.series.equals(rule.series)
    assert mine.policy["p_up"].to_list() == pytest.approx(rule.policy["p_up"].to_list())
    assert (simulate(data, agent=ising).step(5) == simulate(data).step(5)).all()


@pytest.mark.slow
@pytest.mark.parametrize(("mode", "sweeps"), [("auto", 3000), ("live", 150)])
def test_replies_on_a_lattice_give_the_exact_moments(mode, sweeps):
    data = settings(ISING, [3], sweeps=sweeps, replicas=6, burn_in=0.1, flip="none")
    result = run(data, agent=replying(ising), set={"agent.mode": mode, "agent.samples": 600})
    assert result.mode == {"auto": "sampled"}.get(mode, mode)
    exact = stationary_moments(3, linear_table([0.4] * 4, 0.1))
    for name in ("m", "abs_m"):
        assert_within(result.points.row(0, named=True), name, exact[name])


def test_odds_on_a_network_make_the_very_runs_of_the_rule_and_no_others(tmp_path):
    data = fake_network.design(ISING, {"shape": "scale-free", "sizes": [40]}, sweeps=100)
    rule, mine = run(data), run(data, agent=ising)
    assert mine.mode == "odds"
    assert mine.series.equals(rule.series)
    assert mine.points.equals(rule.points)
    # Copies of a noisy policy would make each run nine times.
    assert mine.policy["shifted"].is_null().all()


@pytest.mark.slow(after=1)
@pytest.mark.parametrize("mode", ["auto", "sampled", "live"])
def test_a_function_on_a_network_sees_its_own_label_although_no_prompt_shows_it(mode, tmp_path):
    def inert(view):
        return ising(view, inertia=0.3)

    graph = {"file": fake_network.graph_file(tmp_path, EDGES)}
    prompt, sweeps = {"template": "{neighbours}"}, 120 if mode == "live" else 2000
    data = fake_network.design(ISING, graph, prompt=prompt, sweeps=sweeps)
    agent = inert if mode == "auto" else replying(inert)
    result = run(data, agent=agent, set={"agent.mode": mode, "agent.samples": 100})
    exact = fake_network.stationary(EDGES, fake_network.potts(inertia=0.3))
    fake_network.assert_exact(result, exact)


def test_a_random_function_is_not_taken_for_certain_at_zero_temperature():
    data = fake_network.design(ISING, {"shape": "ring", "sizes": [6]}, temperatures=[0.0], sweeps=5)
    policy = run(data, agent=lambda view: view.rng.choice(view.options)).policy
    assert np.abs(np.array(policy["p"].to_list()) - 1 / 3).max() < 4.5 * math.sqrt(2 / 9 / 200)


@pytest.mark.parametrize(
    "rng_of",
    [lambda view: view.rng, lambda view: replace(view).rng, lambda view: view.rng.spawn(1)[0]],
)
def test_odds_that_rest_on_chance_are_sampled(rng_of):
    data = {"agent.samples": 20}
    result = probe(
        agent=lambda view: {rng_of(view).choice(view.peers): 1}, temperatures=1, set=data
    )
    assert result.mode == "sampled"
    assert result.calls > 16 * 20


def ties_broken_by(choice):
    def agent(view):
        counts = {each: view.peers.count(each) for each in view.options}
        leaders = [each for each in counts if counts[each] == max(counts.values())]
        return {str(choice(leaders) if leaders[1:] else leaders[0]): 1}

    return agent


@pytest.mark.parametrize("mode", ["auto", "sampled"])
@pytest.mark.parametrize("source", ["random", "numpy", "its own"])
def test_odds_that_rest_on_other_chance_than_the_views_are_sampled_too(source, mode):
    random.seed(1)
    np.random.seed(1)  # noqa: NPY002
    choice = {"random": random, "numpy": np.random, "its own": random.Random(1)}[source].choice
    data = settings(ISING, sweeps=5, replicas=2)
    result = run(data, agent=ties_broken_by(choice), set={"agent.mode": mode, "agent.samples": 50})
    assert result.mode == "sampled"
    assert np.abs(result.policy.filter(k=0)["p_up"].to_numpy() - 0.5).max() < 4 * 0.5 / 50**0.5


def test_one_view_of_many_that_draws_from_the_random_module_is_found():
    data = settings({"rule": "curie-weiss", "beta": 1}, [61], group={}, sweeps=5, replicas=2)
    result = run(data, agent=ties_broken_by(random.choice), set={"agent.samples": 2})
    assert result.mode == "sampled"


def test_a_librarys_one_random_wait_does_not_spoil_exact_odds():
    calls = itertools.count()

    def agent(view):
        if next(calls) == 3:
            random.random()
        return ising(view)

    assert probe(agent=agent, temperatures=1).mode == "odds"


def test_a_group_is_asked_at_every_count_so_that_a_step_stays_a_step():
    def majority(view):
        return {each: float(2 * view.peers.count(each) > len(view.peers)) for each in view.options}

    data = settings({"rule": "curie-weiss", "beta": 1}, [60], group={}, sweeps=20, replicas=2)
    result = run(data, agent=majority, set={"prompt.shuffle_labels": False})
    assert result.policy["p_up"].to_list() == [0.0] * 30 + [1.0] * 30


def knows(chance):
    def agent(view):
        return {
            at: chance if text == "right" else (1 - chance) / 2 for at, text in view.choices.items()
        }

    return agent


@pytest.mark.slow(after=1)
@pytest.mark.parametrize("by_replies", [False, True])
def test_a_committee_of_functions_votes_as_condorcet_says(by_replies, tmp_path):
    data = fake_committee.design(fake_committee.questions_file(tmp_path, 40), sizes=[3], rounds=1)
    agent = replying(knows(0.6)) if by_replies else knows(0.6)
    result = run(data, agent=agent, set={"prompt.shuffle_labels": True})
    assert result.mode == ("live" if by_replies else "odds")
    # Two or three are right, or the vote is a three-way tie.
    vote = 0.6**3 + 3 * 0.6**2 * 0.4 + 6 * 0.6 * 0.2**2 / 3
    tolerance = 4 * math.sqrt(vote * (1 - vote) / 160) if by_replies else 1e-9
    assert result.runs["vote"].mean() == pytest.approx(vote, abs=tolerance)


def test_a_committee_whose_function_has_its_own_generator_is_not_unanimous_by_mistake(tmp_path):
    rng = random.Random(1)
    data = fake_committee.design(fake_committee.questions_file(tmp_path, 40), sizes=[3], rounds=0)
    runs = run(data, agent=lambda view: {rng.choice(view.options): 1}).runs
    assert runs["unanimous"].mean() == pytest.approx(1 / 9, abs=4 * math.sqrt(8 / 81 / len(runs)))


def test_a_committee_whose_function_proves_random_late_is_not_said_to_rest_on_odds(tmp_path):
    def agent(view):
        return {view.rng.choice(view.peers): 1} if view.peers else knows(0.6)(view)

    data = fake_committee.design(fake_committee.questions_file(tmp_path, 3), sizes=[3], rounds=1)
    result = run(data, agent=agent)
    assert result.mode == load(result.path).mode == "mixed"
    assert "some answers were live calls" in Folder(result.path).manifest.reason


def test_the_calls_of_a_groups_odds_are_foreseen(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    agent = written(tmp_path, "def agent(view):\n    return dict.fromkeys(view.options, 1)\n")
    (tmp_path / "group.toml").write_text("[group]\nsizes = [30]\n[run]\nreplicas = 2\n")
    foreseen = command(capsys, "run", "group.toml", "--function", agent["function"], "--dry-run")
    calls = run("group.toml", set={"agent.function": agent["function"]}).calls
    assert f"about {calls}," in foreseen.out


def test_a_view_holds_what_the_prompt_shows(tmp_path):
    views = []

    def agent(view):
        views.append(view)
        return "B"

    data = fake_committee.design(fake_committee.questions_file(tmp_path, 2), sizes=[3], rounds=1)
    run(data, agent=agent, set={"prompt.shuffle_labels": True, "prompt.system": "Be brief."})
    assert {(each.own, each.peers) for each in views if each.own is None} == {(None, ())}
    assert any(each.peers for each in views)
    for view in views:
        assert isinstance(view, View)
        assert (view.options, view.system, view.history) == (("A", "B", "C"), "Be brief.", ())
        assert all(f"{letter}. {text}" in view.prompt for letter, text in view.choices.items())
        assert view.own is None or f"You answered {view.own}." in view.prompt
        assert not view.peers or f"answered: {', '.join(view.peers)}." in view.prompt


def test_a_committee_mixes_a_model_a_rule_and_a_function(server, tmp_path):
    fake_committee.install(server)
    seen = set()

    def mine(view):
        seen.add((view.temperature, view.prompt.startswith("Mine:")))
        return knows(0.9)(view)

    own = {"template": "Mine: {question} {neighbours}", "temperature": 0.25}
    members = [
        {"name": "model"},
        {"name": "sheep", "rule": "voter"},
        {"name": "mine", "function": mine, **own},
    ]
    path = fake_committee.questions_file(tmp_path, 6)
    data = fake_committee.design(path, member=members, sizes=[3], rounds=1)
    result = run(data, out=tmp_path / "out")
    assert (result.mode, result.model) == ("mixed", "toy + voter + mine")
    assert seen == {(0.25, True), (0.25, False), (0.0, False)}
    assert not any("Mine:" in each["messages"][-1]["content"] for each in server.requests)
    votes = result.answers.filter(arm="discussion")
    for _, sitting in votes.group_by("question", "replica"):
        first = sitting.filter(round=0)
        others = first.filter(first["member"] != "sheep")["choice"].to_list()
        assert sitting.filter(round=1, member="sheep")["choice"].item() in others
    # The recording holds the model's replies, and the other members answer again.
    replay = run(data, set={"agent.recording": tmp_path / "out" / "recording.json"})
    assert replay.runs.equals(result.runs)


def test_members_of_a_network_keep_their_own_temperature_and_template(server, tmp_path):
    fake_network.install(server)
    members = [
        {"name": "cold", "temperature": 0.5, "template": "Cold. " + fake_network.TEMPLATE} | TOY,
        {"name": "hot", "temperature": 2.0, **ISING},
        {"name": "mine", "function": ising},
    ]
    data = fake_network.design(None, {"shape": "ring", "sizes": [9]}, member=members, sweeps=20)
    result = run(data)
    assert '"cold" at 0.5 and "hot" at 2.' in result.warnings[0]["message"]
    policy = result.policy
    assert all(each["messages"][-1]["content"].startswith("Cold.") for each in server.requests)
    for member, temperature, inertia in (("cold", 0.5, 0.2), ("hot", 2, 0), ("mine", 1, 0)):
        odds = fake_network.potts(*(each / temperature for each in (0.4, 0.1, inertia)))
        for row in policy.filter(member=member).to_dicts():
            shown = np.repeat(range(3), row["neighbours"])
            assert row["p"] == pytest.approx(odds(0, row["own"], shown), abs=1e-4)
    members[2]["temperature"] = 1.0
    with pytest.raises(InputError, match=r"every .* has a temperature of its own"):
        run(data)


def of_each_kind(kind, folder):
    agent = written(folder) | {"samples": 20}
    if kind == "committee":
        data = fake_committee.design(fake_committee.questions_file(folder, 5), rounds=1)
        return data | {"agent": agent}
    if kind == "network":
        return fake_network.design(agent, {"shape": "ring", "sizes": [6]}, sweeps=10)
    group = {} if kind == "group" else None
    mode = {"mode": "live"} if kind == "live" else {}
    return settings(
        agent | mode, [8] if kind == "group" else [4], group=group, sweeps=8, replicas=2
    )


@pytest.mark.slow(after=2)
@pytest.mark.parametrize("kind", ["lattice", "live", "group", "network", "committee"])
def test_a_function_that_raises_stops_the_study_and_no_call_is_lost(kind, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    data = of_each_kind(kind, tmp_path)
    (tmp_path / "broken").touch()
    with pytest.raises(FunctionFailed, match=r"mine\.py:agent raised ConnectionError") as failure:
        run(data)
    notes = "\n".join(failure.value.__notes__)
    assert 'mine.py", line 7, in agent' in notes
    assert "llm_lattice_tui" not in notes
    assert "peers = (" in notes
    (tmp_path / "broken").unlink()
    continued = run(data)
    assert continued.calls == calls_in(tmp_path)
    whole = run(data, out=tmp_path / "whole")
    assert whole.calls == continued.calls - SPOT_QUESTIONS
    assert whole.runs.equals(continued.runs)


@pytest.mark.parametrize("error", [StopIteration, SystemExit])
def test_no_exception_passes_for_the_end_of_the_work(error):
    calls = itertools.count()

    def agent(view):
        if next(calls) == 50:
            raise error
        return "yes"

    with pytest.raises(FunctionFailed, match=error.__name__):
        run(settings(ISING), agent=agent)


def test_work_on_threads_does_not_take_stop_iteration_for_its_end():
    with pytest.raises(StopIteration):
        for_each(lambda _: next(iter(())), range(3), 2, Progress())


async def coroutine(view):
    return "yes"


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        (None, "returned None, but must return a reply's text"),
        (1, "returned 1, but"),
        (["yes"], "but must return"),
        ({}, "no option has any weight"),
        ({"yes": 0}, "no option has any weight"),
        ({"Yes": 1}, "odds for 'Yes', but the options are 'yes' and 'no'"),
        ({"yes": -1, "no": 2}, "the weight -1 for 'yes'"),
        ({"yes": math.nan}, "the weight nan"),
        ({"yes": math.inf}, "the weight inf"),
        ({"yes": "1"}, "the weight '1'"),
        (coroutine, "a coroutine"),
    ],
)
def test_a_wrong_value_is_named_and_leaves_no_study(value, cause, tmp_path):
    with pytest.raises(FunctionFailed, match=cause):
        run(
            settings(ISING), agent=value if callable(value) else lambda _: value, out=tmp_path / "o"
        )
    assert not [*tmp_path.glob("o/*")]


def test_a_function_that_never_names_a_label_is_refused():
    with pytest.raises(UnusableReplies, match=r'It says "maybe"\. Let it return one label'):
        run(settings(ISING), agent=lambda _: "maybe")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("function", "cause"),
    [
        ("mien.py:agent", "there is no file .*mien.py; did you mean mine.py"),
        ("mine.py:agnet", "has no agnet; did you mean agent"),
        ("mine.py", 'must be like "mine.py:agent"'),
        ("mine.py:__name__", "is no function"),
        ("mine.py:Path", "is a class"),
        ("no_such.module:agent", "there is no module no_such.module"),
        ("faulty.py:agent", "raised SyntaxError"),
    ],
)
def test_a_function_that_cannot_be_had_is_named(function, cause, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    written(tmp_path)
    written(tmp_path, "def agent(:", "faulty.py")
    ran = command(capsys, "run", "quick", "--function", function, "--out", "out")
    assert ran.status
    with pytest.raises((InputError, FunctionFailed), match=cause):
        run("quick", agent=function)
    assert not (tmp_path / "out").exists()


@pytest.mark.slow
def test_a_preset_finds_its_file_and_only_a_run_imports_it(capsys, tmp_path):
    marking = COUNTED + 'Path(__file__).with_name("imported").touch()'
    preset = preset_file(tmp_path, written(tmp_path, marking) | {"samples": 5}, sweeps=5)
    assert command(capsys, "run", preset, "--dry-run", "--json").json["studies"][0]["calls"] == 32
    assert not (tmp_path / "imported").exists()
    (result,) = command(capsys, "run", preset, "--json").json["studies"]
    assert (result["model"], result["calls"]) == ("mine.py:agent", 1 + 16 * 5)
    (tmp_path / "mine.py").write_text("raise SystemExit")
    page = tmp_path / "page.html"
    assert not command(capsys, "report", result["path"], "--details", "--html", page).status
    assert "the Python function mine.py:agent" in page.read_text()
    assert not command(capsys, "fit", result["path"]).err.count("SystemExit")
    assert load(result["path"]).status == "done"


@pytest.mark.parametrize("name", ["mine.py:agent", "shop.mine:agent"])
def test_a_change_of_what_it_imports_makes_another_study(name, capsys, tmp_path, monkeypatch):
    folder = tmp_path if name.startswith("mine") else tmp_path / "shop"
    folder.mkdir(exist_ok=True)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", False)
    origin = "liking" if folder == tmp_path else ".liking"
    written(folder, f"from {origin} import LABEL\nagent = lambda view: {{LABEL: 1}}")
    line = [
        "run",
        preset_file(tmp_path, ISING, sweeps=20, flip="none"),
        "--function",
        name,
        "--json",
    ]

    moment = time.time_ns() + 600 * 10**9

    def result_with(label, *more):
        # Python's own cache goes by a file's size and second, which all of these share.
        (folder / "liking.py").write_text(f"LABEL = {label!r}".ljust(20))
        os.utime(folder / "liking.py", ns=(moment, moment))
        return command(capsys, *line, *more)

    first, second, third = (result_with(label) for label in ("yes", "no", "yes"))
    found = [each.json["studies"][0] for each in (first, second, third)]
    assert [each["points"][0]["m"] for each in found] == [1, -1, 1]
    assert f"The code of {name} has changed, so a new study begins" in second.err
    assert len({each["path"] for each in found}) == 3
    refused = result_with("no", "--out", found[0]["path"])
    assert refused.status == 2
    assert "has changed since the study" in refused.err


@pytest.mark.parametrize("out", [None, "out"])
def test_a_finished_study_never_answers_for_data_that_has_changed(out, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # Unlike that of a file, a change of the environment leaves no trace.
    code = "import os\nLABEL = os.environ['LIKED']\nagent = lambda view: {LABEL: 1}"
    data = settings(written(tmp_path, code), sweeps=20, flip="none")
    for label, m in (("yes", 1), ("no", -1)):
        monkeypatch.setenv("LIKED", label)
        assert run(data, out=out).points["m"][0] == m


def test_the_code_takes_in_its_packages_and_which_file_holds_what(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (folder := tmp_path / "store").mkdir()
    written(folder, "from . import one, other\nagent = lambda view: 'yes'")

    def digest_with(package, one, other):
        for name, text in {"__init__": package, "one": one, "other": other}.items():
            (folder / f"{name}.py").write_text(text)
        return FunctionCode("store.mine:agent", {}).digest

    versions = [("", "X = 1", "X = 2"), ("", "X = 2", "X = 1"), ("Y = 0", "X = 1", "X = 2")]
    assert len({digest_with(*each) for each in versions}) == 3


def test_two_functions_never_share_a_module_or_a_name_that_is_not_the_same(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for label in ("yes", "no"):
        (tmp_path / label).mkdir()
        written(tmp_path / label, f"LABEL = {label!r}", "taste.py")
        written(tmp_path / label, "def agent(view):\n    import taste\n    return {taste.LABEL: 1}")
    names = ["yes/mine.py:agent", "no/mine.py:agent"]
    found = {
        each.name: each.temperatures["h"][0] > 0 for each in probe(agent=names, temperatures=1)
    }
    assert found == {names[0]: True, names[1]: False}
    members = [{"name": name, "function": name} for name in names]
    with pytest.raises(InputError, match="two members import different modules by one name"):
        run(fake_network.design(None, {"shape": "ring", "sizes": [6]}, member=members))


def test_a_callable_never_gets_the_results_of_another():
    liking = {"label": "yes"}

    def agent(view):
        return {liking["label"]: 1}

    data = settings(ISING, sweeps=20, flip="none")
    first = run(data, agent=agent)
    liking["label"] = "no"
    second = run(data, agent=agent)
    assert [load(each.path).points["m"][0] for each in (first, second)] == [1, -1]
    with pytest.raises(InputError, match="was handed over in Python"):
        run(first.path)


def test_a_gate_asks_a_function_afresh(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    written(tmp_path)
    questions = fake_committee.questions_file(tmp_path, 5)
    line = ["committee", questions, "--function", "mine.py:agent", "--rounds", 0]
    command(capsys, *line)
    once = calls_in(tmp_path)
    assert command(capsys, *line, "--require", "vote > 0.9").status == 3
    assert calls_in(tmp_path) == 2 * once


@pytest.mark.parametrize("threads", [1, 3])
def test_a_function_takes_one_call_at_a_time_unless_it_says_otherwise(threads):
    together, lock, state = threading.Barrier(threads, timeout=30), threading.Lock(), Counter()

    def agent(view):
        with lock:
            state["now"] += 1
            state["most"] = max(state["most"], state["now"])
        together.wait()
        with lock:
            state["now"] -= 1
        return "yes"

    data = settings(ISING, sweeps=2, replicas=3)
    run(data, agent=agent, set={"agent.mode": "live", "agent.threads": threads})
    assert state["most"] == threads


def test_a_job_runs_its_function_as_it_was_added_or_says_that_it_changed(queue, capsys, tmp_path):
    waiting = (
        "import time\nfrom pathlib import Path\n\ndef agent(view):\n"
        "    Path(__file__).with_name('begun').touch()\n"
        "    while not Path(__file__).with_name('go').exists():\n        time.sleep(0.02)\n"
        "    return {'yes': 1}\n"
    )
    for name, code in (
        ("first", waiting),
        ("second", COUNTED),
        ("third", "agent = lambda _: 1 / 0"),
    ):
        preset = preset_file(tmp_path, written(tmp_path, code, f"{name}.py"), name=name, sweeps=5)
        assert not command(capsys, "queue", "add", preset).status
    wait_for((tmp_path / "begun").exists)
    written(tmp_path, COUNTED + "# edited", "second.py")
    (tmp_path / "go").touch()
    command(capsys, "queue", "wait")
    jobs = {job.id: job for job in queue.jobs()}
    assert [jobs[number].state for number in (1, 2, 3)] == ["done", "failed", "failed"]
    assert "second.py:agent has changed since this job was added" in jobs[2].message
    assert 'third.py", line 1' in queue.log(3)


@pytest.mark.slow
async def test_the_app_asks_before_it_imports_a_function(tmp_path):
    code = "from pathlib import Path\nPath(__file__).with_name('imported').touch()\n"
    agent = written(tmp_path, code + "agent = lambda view: {'yes': 3, 'no': 1}")
    app = app_on(preset_file(tmp_path, agent, [8]))
    async with app.run_test(size=(120, 36)) as pilot:
        await until(pilot, lambda: "runs Python code: mine.py:agent" in screen_text(app))
        assert not (tmp_path / "imported").exists()
        await press(pilot, "space")
        await until(pilot, lambda: app.screen.session.snapshot().updates > 64)
        await until(pilot, lambda: "Python function (odds)" in screen_text(app))


READERS = {
    "at a call": "agent = lambda view: {open('data/label').read(): 1}",
    "at the import": "LABEL = open('data/label').read()\nagent = lambda view: {LABEL: 1}",
    "in a listing": "import os\nagent = lambda view: {max(os.listdir('data')): 1}",
}


@pytest.mark.parametrize("code", READERS.values(), ids=READERS)
def test_a_stopped_study_does_not_go_on_with_other_data(code, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (data := tmp_path / "data").mkdir()
    preset = settings(written(tmp_path, code), sweeps=20, flip="none")

    def study_of(label, **more):
        for earlier in data.iterdir():
            earlier.unlink()
        (data / "label").write_text(label)
        (data / label).touch()
        return run(preset, **more)

    stopped = study_of("yes", max_calls=8)
    with pytest.raises(InputError, match=r"mine\.py:agent or the data that it reads has changed"):
        study_of("no", out=stopped.path)
    assert study_of("no").policy["p_up"].to_list() == [0] * 16
    assert study_of("yes").path == stopped.path


# The environment stands in for a service or a database, whose changes no file shows.
SERVICES = {
    "odds": "agent = lambda view: {'yes': 1, 'no': 1 + (LIKED == 'no') / 100}",
    "replies": "agent = lambda view: f'Having thought it over, I say {LIKED}.'",
    "replies without a seed": (
        "import random\nrng = random.Random(os.environ['SEED'])\n"
        "agent = lambda view: LIKED if rng.random() < 0.9 else rng.choice(view.options)"
    ),
}


@pytest.mark.parametrize("code", SERVICES.values(), ids=SERVICES)
def test_a_stopped_study_goes_on_only_while_its_service_is_the_same(code, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    agent = written(tmp_path, f"import os\nLIKED = os.environ['LIKED']\n{code}") | {"samples": 30}
    preset, seeds = settings(agent, [4], [1, 2, 3, 4, 5, 6], sweeps=5), itertools.count()

    def study_of(label, **more):
        monkeypatch.setenv("LIKED", label)
        monkeypatch.setenv("SEED", str(next(seeds)))
        return run(preset, **more)

    stopped = study_of("yes", max_calls=40)
    continued = study_of("yes", max_calls=130)
    assert (continued.path, continued.status) == (stopped.path, "interrupted")
    with pytest.raises(InputError, match=r"mine\.py:agent answers differently than before"):
        study_of("no", out=stopped.path)
    assert study_of("no", max_calls=200).path != stopped.path


def test_what_a_function_writes_and_its_keys_are_not_its_data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    code = (
        "from pathlib import Path\ndef agent(view):\n    Path('.env').read_text()\n"
        "    Path('memo').write_text(Path('memo').read_text() + '.')\n    return {'yes': 1}"
    )
    preset, paths = settings(written(tmp_path, code), sweeps=5), set()
    (tmp_path / "memo").touch()
    for key, calls in (("old", 4), ("new", 12)):
        (tmp_path / ".env").write_text(key)
        paths.add(run(preset, max_calls=calls).path)
    assert len(paths) == 1
    assert (tmp_path / "memo").read_text() == "." * 16


def test_a_job_reads_from_the_folder_in_which_it_was_added(queue, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "data").mkdir()
    (tmp_path / "data" / "label").write_text("no")
    agent = written(tmp_path, READERS["at the import"])
    command(capsys, "queue", "add", preset_file(tmp_path, agent, sweeps=20, flip="none"))
    assert not command(capsys, "queue", "wait").status
    assert load(queue.jobs()[0].out).points["m"][0] == -1
