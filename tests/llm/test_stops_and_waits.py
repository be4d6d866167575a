"""Calls in flight when the work stops, and waits that must not hold up the other threads."""

import json
import threading
import time
from types import SimpleNamespace
from unittest.mock import patch

import fake_committee
import pytest
from fake_server import FakeServer, usable_reply
from helpers import settings, wait_for

from llm_lattice_tui import run
from llm_lattice_tui.base.progress import Progress
from llm_lattice_tui.base.threads import for_each
from llm_lattice_tui.base.turns import TURNS
from llm_lattice_tui.errors import CallsSpent, RetryableError, ServerError, Stopped
from llm_lattice_tui.kinds.committee.discussion import Committee
from llm_lattice_tui.llm.host import Host
from llm_lattice_tui.llm.model import Access, Model
from llm_lattice_tui.llm.ollama import Ollama
from llm_lattice_tui.llm.server import Question, Request
from llm_lattice_tui.preset.loading import load_preset
from llm_lattice_tui.study.plan import Plan, Setup
from llm_lattice_tui.study.running import run_study

LIVE = {"model": "toy", "mode": "live"}


@pytest.fixture
def no_grace(monkeypatch):
    monkeypatch.setattr("llm_lattice_tui.base.threads.GRACE", 0)
    monkeypatch.setattr("llm_lattice_tui.base.threads.TICK", 0.01)


@pytest.fixture
def endless_turns(monkeypatch):
    monkeypatch.setattr("llm_lattice_tui.base.turns.LONGEST_TURN", 5)


def test_a_failure_waits_for_the_calls_of_a_crew_within_a_crew(no_grace):
    progress, started, kept = Progress(), threading.Event(), []

    def slow_call(number):
        started.set()
        time.sleep(0.15)
        kept.append(number)

    def work(fails):
        if fails:
            started.wait(30)
            raise CallsSpent
        for_each(slow_call, [1], 1, progress)

    with pytest.raises(CallsSpent):
        for_each(work, [False, True], 2, progress)
    assert kept == [1]


def test_a_stop_ends_the_wait_that_follows_a_failure(no_grace):
    progress, started, hung, ended = Progress(), threading.Event(), threading.Event(), []

    def work(fails):
        if fails:
            started.wait(30)
            threading.Timer(0.05, progress.stop).start()
            raise CallsSpent
        started.set()
        ended.append(hung.wait(2))

    with pytest.raises(CallsSpent):
        for_each(work, [False, True], 2, progress)
    assert not ended
    hung.set()


def test_the_last_few_items_start_few_threads(endless_turns):
    before, most = threading.active_count(), []

    def work(_):
        time.sleep(0.1)
        most.append(threading.active_count() - before)

    for_each(work, [1, 2], lambda: 4, Progress(), end_together=True)
    assert max(most) < 20


@pytest.mark.slow
def test_calls_that_a_stop_leaves_behind_are_counted(server, tmp_path, no_grace):
    preset, progress = load_preset(settings(LIVE, sweeps=1, replicas=4)), Progress()
    plan = Plan.of(preset, tmp_path / "out", Setup([server.host], in_flight=4))

    def reply(prompt, options):
        if len(server.requests) >= 20:
            server.open.clear()
        return usable_reply(prompt, options)

    def stop_once_all_hang():
        wait_for(lambda: not server.open.is_set())
        time.sleep(0.3)
        progress.stop()

    server.reply = reply
    threading.Thread(target=stop_once_all_hang, daemon=True).start()
    with pytest.raises(Stopped):
        run_study(plan, progress)
    assert server.in_flight
    assert json.loads((plan.path / "study.json").read_text())["calls"] == len(server.requests)


def model_on(server, **access):
    request = Request("toy", "", 8, None)
    return Model("ollama", request, Access([server.host], **access), pinned=True)


@pytest.mark.parametrize("fault", ["half", "undone"])
def test_a_reply_that_broke_off_counts_against_max_calls(server, monkeypatch, fault):
    monkeypatch.setattr("llm_lattice_tui.llm.retries.FIRST_WAIT", 0)
    server.faults = [fault] * 3
    with pytest.raises(CallsSpent):
        model_on(server, max_calls=2).ask(Question("Yes or no?", 1.0, 1), Progress())
    assert (len(server.faults), server.requests) == (1, [])


def test_an_answer_whose_body_comes_late_holds_nobody_up(server, endless_turns):
    """A gateway may send its headers at once, and the reply when the model has it."""
    headers_sent, other_ran, met = threading.Event(), threading.Event(), []

    def end_headers(handler):
        super(type(handler), handler).end_headers()
        if handler.path == "/api/chat":
            headers_sent.set()
            met.append(other_ran.wait(2))

    def ask():
        model.ask(Question("Yes or no?", 1.0, 0), progress)

    def compute():
        with TURNS.waiting():
            headers_sent.wait(30)
            time.sleep(0.1)
        other_ran.set()

    server._http.RequestHandlerClass.end_headers = end_headers
    server.reply, model, progress = usable_reply, model_on(server), Progress()
    for_each(lambda work: work(), [compute, ask], model.threads, progress)
    assert met == [True]


@pytest.mark.slow
def test_a_function_among_models_is_called_outside_the_turn(server, tmp_path):
    fake_committee.install(server, fake_committee.varied_odds, coupling=0.3)
    in_turn = []

    def mine(view):
        in_turn.append(TURNS.are_taken_here)
        return "A"

    members = [{"name": "one", "model": "toy"}, {"name": "two", "function": mine}]
    questions = fake_committee.questions_file(tmp_path, 1)
    design = fake_committee.design(questions, 1, {"mode": "live"}, member=members, sizes=[2])
    del design["agent"]["model"]
    run(design)
    assert in_turn
    assert not any(in_turn)


@pytest.mark.parametrize(("status", "is_asked_again"), [(429, True), (503, True), (500, False)])
def test_a_server_that_was_busy_once_soon_gets_calls_again(
    server, monkeypatch, status, is_asked_again
):
    later = SimpleNamespace(monotonic=lambda: time.monotonic() + 20)
    monkeypatch.setattr("llm_lattice_tui.llm.retries.FIRST_WAIT", 0)
    with FakeServer() as other:
        server.reply = other.reply = usable_reply
        access = Access([server.host, other.host], in_flight=1)
        model = Model("ollama", Request("toy", "", 8, None), access, pinned=True)
        model.ask(Question("Yes or no?", 1.0, 0), Progress())
        server.faults = [status]
        model.ask(Question("Yes or no?", 1.0, 1), Progress())
        for module in ("model", "host"):
            monkeypatch.setattr(f"llm_lattice_tui.llm.{module}.time", later)
        model.ask(Question("Yes or no?", 1.0, 2), Progress())
        assert (server.requests[-1]["options"]["seed"] == 2) == is_asked_again


def test_a_reply_is_refused_if_the_weights_changed_and_came_back_meanwhile(server):
    server.reply, model, kept = usable_reply, model_on(server), []
    model.identify()
    held, server.models["toy:latest"] = server.models["toy:latest"], "b" * 64
    for seed in range(2):
        with pytest.raises(ServerError, match="changed under the running study"):
            model.ask(Question("Yes or no?", 1.0, seed), Progress(), kept.append)
        server.models["toy:latest"] = held
    assert (kept, len(server.requests)) == ([], 1)


def test_a_check_that_gets_no_answer_is_not_repeated_by_each_call(server):
    (host := Host(Ollama(server.host), "toy", "auto")).identify()
    checks, failures, arrived = [], [], time.monotonic()

    def silent(*_):
        if not checks:  # one of the other seven is to make the next check, and six have joined it
            wait_for(lambda: host._coming and len(host._coming.sleepers) == 6)
        checks.append(None)
        raise RetryableError("nothing in time")

    def ask(_):
        with pytest.raises(RetryableError) as failure:
            host.require_same_weights(since=arrived)
        failures.append(failure)

    with patch.object(host.server, "identify_again", silent):
        (first := threading.Thread(target=ask, args=(0,))).start()
        wait_for(lambda: host._checking.locked() and not host._coming)
        for_each(ask, range(7), 7, Progress())
        first.join()
    host.require_same_weights(since=arrived)
    assert (len(checks), len(failures)) == (2, 8)


def test_sittings_find_their_liars_answer_side_by_side(server, tmp_path):
    fake_committee.install(server, fake_committee.varied_odds, coupling=0.3)
    questions = fake_committee.questions_file(tmp_path, 2)
    design = fake_committee.design(questions, 1, {"mode": "live"}, sizes=[3], stubborn=0.34)
    design["run"]["replicas"] = 1
    both, met, find = threading.Barrier(2), [], Committee._find_lie

    def together(committee):
        met.append(both.wait(20))
        return find(committee)

    with patch.object(Committee, "_find_lie", together):
        run(design, in_flight=8)
    assert sorted(met) == [0, 1]
