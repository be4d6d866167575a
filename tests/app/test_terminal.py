"""The app on a real terminal: a pseudo-terminal of the test's, and one behind sshd."""

import getpass
import os
import select
import shlex
import shutil
import socket
import subprocess
import termios
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest
from helpers import COMMAND, wait_for, workers_of

from llm_lattice_tui import load


@contextmanager
def on_a_pty(*arguments, size):
    """It is not the app's controlling terminal, so closing it sends no SIGHUP."""
    master, slave = os.openpty()
    termios.tcsetwinsize(slave, size[::-1])
    colours = {"TERM": "xterm-256color", "COLORTERM": "truecolor"}
    environment = os.environ | colours | {"COLUMNS": "", "LINES": ""}
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), slave)
    app = subprocess.Popen(
        [*COMMAND, *arguments], env=environment, start_new_session=True, **streams
    )
    os.close(slave)
    try:
        with open(master, "r+b", buffering=0) as terminal:  # noqa: PTH123
            yield app, terminal
    finally:
        app.kill()
        app.wait()


def output(terminal, seconds):
    data, end = b"", time.monotonic() + seconds
    while (left := end - time.monotonic()) > 0:
        if select.select([terminal], [], [], left)[0]:
            data += terminal.read(2**16)
    return data


@pytest.mark.slow
def test_a_slow_link_is_spared_and_the_app_leaves_with_its_terminal():
    with on_a_pty("open", "ising", "--slow-link", size=(200, 50)) as (app, terminal):
        wait_for(lambda: b"Neighbours" in output(terminal, 0.5))
        # A slower machine only sends less.
        assert 0 < len(output(terminal, 6)) < 6 * 30_000
        terminal.close()
        assert app.wait(20) == 129


@pytest.mark.slow
def test_bytes_that_are_not_utf_8_neither_stop_the_app_nor_cost_a_key():
    def answer(data, text):
        terminal.write(data)
        wait_for(lambda: text.encode() in output(terminal, 0.2))

    biased = ["ising", "--set", "view.size=4", "--set", "agent.field=0.1"]
    with on_a_pty("open", *biased, size=(120, 36)) as (app, terminal):
        answer(b"", "running")
        # An old-style mouse report at column 128, whose last byte is also the key that flips.
        answer(b"\x1b[M#\xa0f ", "paused")
        answer(b"\xfcdf", "sector −1")
        # Latin-1 é looks like the start of a longer character.
        answer(b"\xe9f", "sector +1")
        answer(b"\x10", "Commands")
        answer(b"\xff" + "Zürich".encode(), "\ufffdZürich")
        terminal.write(b"\x11\xc3")
        with suppress(OSError):  # reading fails once the app has left
            output(terminal, 60)
        assert app.wait(20) == 0


@pytest.fixture
def ssh(tmp_path, missing):
    """The command that logs in to an sshd of the test's own, which knows one key."""
    sshd = shutil.which("sshd", path=f"{os.environ['PATH']}:/usr/sbin")
    if not (sshd and shutil.which("ssh") and shutil.which("tmux")):
        missing("needs sshd, ssh and tmux")
    for name in ("host", "user"):
        keygen = ["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", tmp_path / name]
        subprocess.run(keygen, check=True)
    with socket.create_server(("127.0.0.1", 0)) as holder:
        port = holder.getsockname()[1]
    (tmp_path / "sshd_config").write_text(
        f"ListenAddress 127.0.0.1:{port}\nHostKey {tmp_path}/host\nPidFile none\nUsePAM no\n"
        f"AuthorizedKeysFile {tmp_path}/user.pub\nAuthenticationMethods publickey\n"
        "StrictModes no\nPermitUserRC no\nDisableForwarding yes\n"
    )
    (tmp_path / "known").write_text(f"[127.0.0.1]:{port} {(tmp_path / 'host.pub').read_text()}")
    if os.geteuid() == 0:
        Path("/run/sshd").mkdir(exist_ok=True)  # Debian's needs it, and leaves it to its service
    log = tmp_path / "sshd.log"
    server = subprocess.Popen([sshd, "-D", "-f", tmp_path / "sshd_config", "-E", log])
    try:
        wait_for(
            lambda: server.poll() is not None or (log.exists() and "listening" in log.read_text())
        )
        assert server.poll() is None, log.read_text()
        options = (
            f"UserKnownHostsFile={tmp_path}/known",
            "IdentitiesOnly=yes",
            "IdentityAgent=none",
            "BatchMode=yes",
        )
        yield (
            [
                *("ssh", "-t", "-F", "none", "-i", f"{tmp_path}/user", "-p", str(port)),
                *(f"-o{option}" for option in options),
                f"{getpass.getuser()}@127.0.0.1",
            ],
            psutil.Process(server.pid),
        )
    finally:
        server.terminate()
        server.wait()


@pytest.fixture
def tmux(ssh, tmp_path):
    def call(*arguments, check=True):
        # A relative path, since a socket's may have only about a hundred bytes.
        own = ["tmux", "-u", "-S", "tmux.socket", "-f", os.devnull, *arguments]
        return subprocess.run(own, cwd=tmp_path, check=check, capture_output=True, text=True).stdout

    yield call
    call("kill-server", check=False)


def gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.slow
def test_a_sweep_outlives_its_ssh_connection_and_a_new_login_finds_it(ssh, tmux, queue, server):
    login, sshd = ssh
    names = ("LLM_LATTICE_HOME", "OLLAMA_HOST", "OPENAI_BASE_URL", "PYTHONPATH")
    variables = [f"{name}={os.environ.get(name, '')}" for name in names]

    def log_in(session, *arguments):
        app = shlex.join(["exec", "env", "LANG=C.UTF-8", *variables, *COMMAND, *arguments])
        tmux("new-session", "-d", "-s", session, "-x", "120", "-y", "36", *login, app)

    def see(session, text):
        wait_for(lambda: time.sleep(0.2) or text in tmux("capture-pane", "-p", "-t", session))

    # The model keeps silent until the connection is gone, so the sweep cannot end before.
    server.open.clear()
    tmux("new-session", "-d", "-s", "keeper", "cat")
    log_in(
        "first",
        "open",
        "paper-llama",
        "--model",
        "toy",
        "--set",
        "agent.mode=logprobs",
        "--set",
        "run.sweeps=20",
    )
    see("first", "d Details")
    tmux("send-keys", "-t", "first", "a")
    see("first", "in 1 job")
    tmux("send-keys", "-t", "first", "Enter")
    wait_for(lambda: [job for job in queue.jobs() if job.state == "running"])
    (app,) = [each for each in sshd.children(recursive=True) if "open" in each.cmdline()]
    (worker,) = workers_of(queue)

    psutil.Process(int(tmux("display-message", "-p", "-t", "first", "#{pane_pid}"))).kill()
    wait_for(lambda: gone(app))
    assert not gone(worker)
    server.open.set()
    wait_for(lambda: gone(worker))
    (job,) = queue.jobs()
    assert (job.state, len(load(job.out).runs)) == ("done", job.total)

    log_in("second")
    see("second", "3 Results")
    tmux("send-keys", "-t", "second", "3")
    see("second", "paper-llama · toy · measured policy")
