"""Many calls at once: the same rows and calls, within every limit, and counted through a kill."""

import sqlite3
import threading
import time
from dataclasses import replace

import fake_committee
import pytest
import tomli_w
from fake_server import usable_reply
from helpers import assert_same_rows, command, hurried, preset, settings, wait_for

from llm_lattice_tui import run
from llm_lattice_tui.agents.source import open_model
from llm_lattice_tui.base.progress import Progress
from llm_lattice_tui.base.threads import for_each
from llm_lattice_tui.base.turns import TURNS, Signal
from llm_lattice_tui.cli import output
from llm_lattice_tui.errors import InputError, LatticeError
from llm_lattice_tui.jobs.listing import one_line
from llm_lattice_tui.llm import journal
from llm_lattice_tui.llm.model import Access
from llm_lattice_tui.llm.server import Question, Reply

LIVE = {"model": "toy", "mode": "live"}
MEMBERS = [{"name": name, "model": "toy", "system": name} for name in ("one", "two")]


def committee(server, folder, mode, member=()):
    fake_committee.install(server, fake_committee.varied_odds, coupling=0.3)
    questions = fake_committee.questions_file(folder, 3)
    return fake_committee.design(questions, 2, {"mode": mode}, member=member, sizes=[4])


@pytest.mark.slow
@pytest.mark.parametrize("mode", ["auto", "live"])
def test_a_committees_rows_and_calls_do_not_depend_on_it(server, tmp_path, monkeypatch, mode):
    design = committee(server, tmp_path, mode)
    alone = run(design, in_flight=1)
    assert server.most_in_flight == 1
    for in_flight in ("auto", 32):
        monkeypatch.setenv("LLM_LATTICE_HOME", str(tmp_path / str(in_flight)))
        together = run(design, in_flight=in_flight)
        assert_same_rows(together.path, alone.path)
        assert together.calls == alone.calls


def test_members_share_their_servers_limit_and_a_sitting_fills_it(server, tmp_path):
    design = committee(server, tmp_path, "live", MEMBERS)
    design["committee"]["limit"] = design["run"]["replicas"] = 1
    reply, met = server.reply, threading.Event()

    def held_until_three_meet(prompt, options):
        if "The others" in prompt and options["temperature"]:
            if server.in_flight >= 3:
                met.set()
            assert met.wait(60)
        return reply(prompt, options)

    server.reply = held_until_three_meet
    run(design, in_flight=3)
    assert server.most_in_flight == 3


@pytest.mark.parametrize("in_flight", ["auto", 64])
def test_max_calls_is_never_passed(server, tmp_path, in_flight):
    run(committee(server, tmp_path, "live"), in_flight=in_flight, max_calls=50)
    assert len(server.requests) == 50


def test_tune_keeps_to_its_budget_when_the_confirmation_needs_controls(
    server, capsys, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    server.reply = lambda prompt, options: (
        f"Hmm {chr(97 + options['seed'] % 26) * 3}"
        if options["temperature"] and options["seed"] % 2
        else usable_reply(prompt, options)
    )
    command(capsys, "tune", "toy", "--max-calls", 100)
    assert 16 < len(server.requests) <= 100


@pytest.mark.slow
def test_the_calls_that_a_kill_repeats_are_counted(server, tmp_path):
    (preset := tmp_path / "study.toml").write_text(
        tomli_w.dumps(settings(LIVE, sweeps=2, replicas=4))
    )

    def reply(prompt, options):
        if len(server.requests) >= 40 and not killed:
            server.open.clear()
        return usable_reply(prompt, options)

    server.reply, killed = reply, False
    with hurried("run", preset, "--out", tmp_path / "out", "--in-flight", 1) as process:
        wait_for(lambda: len(server.requests) > 40)
        process.kill()
    killed = True
    server.open.set()
    assert run(preset, out=tmp_path / "out").calls == len(server.requests) == 4 * 2 * 16 + 1
    assert not list((tmp_path / "out").glob(".calls"))


def test_threads_follow_their_number_and_take_no_items_ahead():
    wanted, taken, gate = [2], [], threading.Event()

    def items():
        for number in range(1000):
            taken.append(number)
            yield number

    work = (lambda _: gate.wait(), items(), lambda: wanted[0], Progress())
    (thread := threading.Thread(target=for_each, args=work, daemon=True)).start()
    for wanted[0] in (2, 9):
        wait_for(lambda: len(taken) >= wanted[0])
        assert len(taken) == wanted[0]
    gate.set()
    thread.join()
    assert len(taken) == 1000


def test_a_journal_reads_again_what_it_does_not_hold(tmp_path, monkeypatch):
    monkeypatch.setattr(journal, "AT_HAND", 2)
    mine, theirs = (journal.Journal(tmp_path / "journal") for _ in range(2))
    replies = {str(number): Reply("é" * number) for number in range(10)}
    for key, reply in replies.items():
        (mine if int(key) % 3 else theirs).append(key, reply)
    mine.read_new()
    assert mine.replies == journal.Journal(mine.path).replies == replies
    mine.path.write_bytes(b"damaged" * 1000)
    assert mine.recall("1", lambda: Reply("anew")).text == "anew"


@pytest.mark.parametrize("wrong", ["0", "many", "1.5", "257"])
def test_a_wrong_number_is_refused(capsys, wrong):
    ran = command(capsys, "run", "paper-llama", "--in-flight", wrong)
    assert (ran.status, "give auto, or a number" in ran.err) == (2, True)
    with pytest.raises(InputError, match="in_flight must be"):
        run("paper-llama", in_flight=wrong)


def test_the_progress_line_has_the_calls_in_flight():
    progress = Progress()
    progress.begin("Running", 10, 5)
    progress.calls_per_second = lambda: 12.34
    with progress.calling(), progress.calling():
        assert output._state(progress) == "50% · 12.3 calls/s · 2 in flight"
    assert output._state(progress) == "50%"


def test_a_queue_from_before_the_column_still_opens(idle_queue, capsys):
    command(capsys, "queue", "add", "paper-llama")
    with sqlite3.connect(idle_queue.database) as database:
        database.execute("ALTER TABLE jobs DROP COLUMN in_flight")
    database.close()
    (job,) = idle_queue.jobs()
    assert job.in_flight is None
    assert one_line([replace(job, state="running", in_flight=7)]).endswith("0%, 7 in flight")


@pytest.mark.parametrize(
    ("seconds", "level", "words"),
    [(1e-9, "warning", "OLLAMA_NUM_PARALLEL"), (1000, "ok", "several"), (0, "ok", "unknown")],
)
def test_doctor_tells_one_slot_from_several(server, capsys, seconds, level, words):
    """Two calls that each took long, and ended close together, must have overlapped."""
    server.loaded = [{"model": "toy:latest", "size": 1, "context_length": 777}]
    turn, sent = threading.Lock(), []

    def answer(body):
        with turn:
            sent.append(body["options"]["num_ctx"])
            time.sleep(0.01)
        return {"message": {"role": "assistant"}, "eval_duration": round(seconds * 1e9)}

    server.refuse = answer
    checks = command(capsys, "doctor", "--json").json["checks"]
    (found,) = (each for each in checks if each["topic"] == "parallel")
    assert (found["level"], words in found["message"], sent) == (level, True, [777, 777])


def test_a_thread_for_each_question_gives_the_rows_of_one_for_each_sitting(
    server, tmp_path, monkeypatch
):
    design = committee(server, tmp_path, "logprobs")
    by_sitting = run(design)
    monkeypatch.setattr("llm_lattice_tui.kinds.committee.run.MANY_QUESTIONS", 1)
    monkeypatch.setenv("LLM_LATTICE_HOME", str(tmp_path / "other"))
    by_question = run(design)
    assert_same_rows(by_question.path, by_sitting.path)
    assert by_question.calls == by_sitting.calls


def test_threads_compute_one_at_a_time_but_wait_together(monkeypatch):
    monkeypatch.setattr("llm_lattice_tui.base.turns.LONGEST_TURN", 60)
    everyone, computing, seen = threading.Barrier(8), set(), []

    def work(number):
        with TURNS.waiting():
            everyone.wait(30)
        computing.add(number)
        time.sleep(0.002)
        seen.append(len(computing))
        computing.remove(number)

    for_each(work, range(8), lambda: 8, Progress())
    assert seen == [1] * 8


def test_a_thread_that_waits_unannounced_holds_nobody_up():
    everyone, passed = threading.Barrier(8), []
    for_each(lambda _: passed.append(everyone.wait(30)), range(8), lambda: 8, Progress())
    assert len(passed) == 8


def test_no_call_follows_a_reply_that_could_not_be_stored(server):
    def full(_):
        raise LatticeError("the disk is full")

    server.reply = usable_reply
    model = open_model(preset(LIVE), Access())
    for seed in range(3):
        with pytest.raises(LatticeError, match="disk is full"):
            model.ask(Question("yes?", 1, seed), Progress(), full)
    assert len(server.requests) == 1


def test_a_signal_wakes_all_who_wait_and_a_late_one_is_told():
    signal, woken = Signal(), []

    def work(number):
        if number:
            woken.append(TURNS.wait(signal, 60))
        else:
            assert not TURNS.wait(Signal(), 0.01)
            wait_for(lambda: len(signal.sleepers) == 7)
            TURNS.set(signal)

    for_each(work, range(8), lambda: 8, Progress())
    assert (woken, TURNS.wait(signal, 0)) == ([True] * 7, True)


def test_work_within_work_reuses_its_threads_and_leaves_none_behind():
    used, progress = set(), Progress()

    def work(_):
        for_each(lambda _: used.add(threading.current_thread()), range(3), 3, progress)

    for_each(work, range(100), lambda: 1, progress)
    assert len(used) < 30
    wait_for(lambda: not any(each.is_alive() for each in used))


def test_work_within_work_shares_one_limit_on_threads(monkeypatch):
    monkeypatch.setattr("llm_lattice_tui.base.threads.MOST_THREADS", 20)
    used, done, progress = set(), [], Progress()

    def errand(number):
        used.add(threading.current_thread())
        done.append(number)

    for_each(lambda _: for_each(errand, range(50), 50, progress), range(10), lambda: 10, progress)
    assert len(done) == 500
    assert len(used) <= 2 * 20
