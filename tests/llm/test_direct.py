"""The quick way to a server, against answers in each form that HTTP allows, and broken ones."""

import gzip
import json
import socket
import threading
from contextlib import contextmanager, suppress

import httpx
import pytest
from helpers import wait_for

from llm_lattice_tui.errors import InputError
from llm_lattice_tui.llm import direct as direct_module
from llm_lattice_tui.llm.direct import Direct
from llm_lattice_tui.llm.openai import ACCOUNT_HEADERS, OpenAI

OK, PACKED = b"HTTP/1.1 200 OK\r\n", gzip.compress(b"hello")
WHOLE = OK + b"Content-Length: 5\r\n\r\nhello"
CHUNKED = OK + b"Transfer-Encoding: chunked\r\n\r\n2\r\nhe\r\n3\r\nllo\r\n"


@contextmanager
def answering(answer, *, step, hangs_up=True):
    """Yield a server's address, and the bodies that it got on each connection."""
    connections = []

    def serve(listener):
        with suppress(OSError):
            while True:
                with listener.accept()[0] as connection, connection.makefile("rb") as file:
                    connections.append([])
                    while head := [*iter(lambda: file.readline().strip(), b"")]:
                        (length,) = (each for each in head if each.startswith(b"Content-Length"))
                        connections[-1].append(json.loads(file.read(int(length.split()[-1]))))
                        for at in range(0, len(answer), step):
                            connection.sendall(answer[at : at + step])
                        if hangs_up:
                            break

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve, args=(listener,), daemon=True).start()
        yield httpx.URL(f"http://127.0.0.1:{listener.getsockname()[1]}/"), connections
        listener.shutdown(socket.SHUT_RDWR)


def content(direct, url, body="", seconds=30):
    with direct.opened(url, body, seconds) as response:
        return response.status, b"".join(response.parts)


@pytest.mark.parametrize("step", [1, 1000])
@pytest.mark.parametrize(
    "answer",
    [
        WHOLE,
        CHUNKED + b"0\r\n\r\n",
        CHUNKED + b"0\r\nContent-Encoding: gzip\r\n\r\n",
        b"HTTP/1.0 200 OK\r\n\r\nhello",
        b"HTTP/1.1 103 Early Hints\r\nContent-Encoding: gzip\r\n\r\n" + WHOLE,
        OK + b"content-ENCODING: gzip\r\nContent-Length: %d\r\n\r\n%s" % (len(PACKED), PACKED),
    ],
    ids=["length", "chunks", "trailer", "until-the-end", "hints", "packed"],
)
def test_each_form_of_an_answer(answer, step):
    with answering(answer, step=step) as (url, _):
        assert content(Direct({}, 5), url) == (200, b"hello")


@pytest.mark.parametrize(
    "answer",
    [b"", OK, WHOLE[:-1], CHUNKED, b"SSH-2.0\r\n", OK + b"A: b\r\n" * 10**6, WHOLE + WHOLE],
    ids=["nothing", "no-headers", "short", "no-last-chunk", "no-http", "endless", "twice"],
)
def test_a_broken_answer_is_never_taken_for_a_whole_one(answer):
    with answering(answer, step=2**16) as (url, _), pytest.raises(httpx.RemoteProtocolError):
        content(Direct({}, 5), url)


def test_a_connection_carries_many_calls_of_any_size():
    direct, bodies = Direct({}, 5), ["é", "long " * 10**6, "short"]
    with answering(WHOLE, step=1000, hangs_up=False) as (url, connections):
        assert [content(direct, url, body) for body in bodies] == [(200, b"hello")] * 3
    assert connections == [bodies]


def test_the_rest_of_a_late_answer_never_passes_for_the_next():
    direct = Direct({}, 5)
    with answering(WHOLE[:-1], step=1000, hangs_up=False) as (url, connections):
        for _ in range(2):
            with pytest.raises(httpx.ReadTimeout):
                content(direct, url, seconds=0.05)
        wait_for(lambda: connections == [[""], [""]])


@pytest.mark.parametrize("variable", ACCOUNT_HEADERS)
def test_an_account_cannot_add_a_header(monkeypatch, variable):
    monkeypatch.setenv(variable, "mine\r\nHost: other")
    with pytest.raises(InputError, match=variable):
        OpenAI("127.0.0.1:1")


@pytest.mark.parametrize(
    "head",
    [OK + b"Content-Length: 2\r\n" * 2 + b"\r\n", b"HTTP/1.1 200 OK\nContent-Length: 2\n\n"],
    ids=["length-twice", "bare-line-feeds"],
)
def test_a_sloppy_proxy_is_still_understood(head):
    with answering(head + b"{}", step=1000, hangs_up=False) as (url, _):
        assert OpenAI(str(url)).send(str(url), "", slow=False) == {}


def test_a_free_request_survives_a_connection_that_was_closed_just_now(monkeypatch):
    # With the check for an idle connection's end left out, every reuse meets that race.
    polled = direct_module._polled
    monkeypatch.setattr(direct_module, "_polled", lambda c, r, s: bool(s) and polled(c, r, s))
    with answering(OK + b"Content-Length: 2\r\n\r\n{}", step=1000) as (url, connections):
        server = OpenAI(str(url))
        assert [server.send(str(url), n, slow=False) for n in range(3)] == [{}] * 3
    assert connections == [[0], [1], [2]]
