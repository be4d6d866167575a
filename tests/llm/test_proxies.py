"""Proxies and passwords. The fake server stands in for a proxy and for the server behind it."""

import os
import socket
import socketserver
import subprocess
import sys
import threading
from base64 import b64decode

import pytest
from fake_server import FakeServer
from helpers import command

from llm_lattice_tui.errors import InputError, ServerAway
from llm_lattice_tui.llm.addresses import proxy_for
from llm_lattice_tui.llm.model import model_names, open_servers
from llm_lattice_tui.llm.server import Question, Request

APIS = ["ollama", "openai"]


@pytest.fixture
def socks(server):
    """A SOCKS 5 proxy that leads to the fake server, and notes the hosts that it is asked for."""
    asked = []

    def copy(source, target):
        while data := source.recv(2**16):
            target.sendall(data)

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            self.request.recv(100)
            self.request.sendall(b"\5\0")
            asked.append(self.request.recv(300)[5:-2].decode())
            self.request.sendall(b"\5\0\0\1" + bytes(6))
            behind = socket.create_connection(server.host.split(":"))
            threading.Thread(target=copy, args=(behind, self.request), daemon=True).start()
            copy(self.request, behind)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as proxy:
        proxy.daemon_threads = True
        threading.Thread(target=proxy.serve_forever, args=(0.01,), daemon=True).start()
        yield f"127.0.0.1:{proxy.server_address[1]}", asked
        proxy.shutdown()


@pytest.mark.parametrize("api", APIS)
def test_loopback_goes_direct(server, monkeypatch, closed_port, api):
    monkeypatch.setenv("http_proxy", f"http://{closed_port}")
    monkeypatch.setenv("all_proxy", f"socks4://{closed_port}")
    assert model_names(api, ()) == ["toy"]


@pytest.mark.slow(after=1)
@pytest.mark.parametrize(
    "settings",
    [
        {"all_proxy": "socks://{closed}", "OLLAMA_HOST": "me:secret/one@{host}"},
        {"HTTPS_PROXY": "ftp://{closed}", "no_proxy": "[::1],fe80::/10"},
        {},
    ],
)
def test_no_setting_breaks_the_import_of_ollamas_package(server, closed_port, settings):
    own = {
        name: each.format(closed=closed_port, host=server.host) for name, each in settings.items()
    }
    script = (
        "import os; from llm_lattice_tui.llm.model import model_names\n"
        "before = dict(os.environ)\n"
        "print(*model_names('ollama', ()), before == dict(os.environ))\n"
    )
    if not settings:  # the package's own client is then as the user expects it
        script += "import ollama; assert ollama.list().models[0].model == 'toy:latest'"
    ran = subprocess.run([sys.executable, "-c", script], env=os.environ | own, capture_output=True)
    assert (ran.returncode, ran.stdout) == (0, b"toy True\n"), ran.stderr


def test_ollamas_key_goes_to_its_server_and_not_where_that_redirects(server, monkeypatch):
    monkeypatch.setenv("OLLAMA_API_KEY", " a-key-for-this-test\n")
    (client,) = open_servers("ollama", ())
    with FakeServer() as other:
        server.faults = [307] * 2
        server.headers = {"Location": f"http://{other.host}/api/chat"}
        client.ask(Request("toy", "", 16, False), Question("yes?", 0, 1))
    assert server.last_headers["Authorization"] == "Bearer a-key-for-this-test"
    assert (other.requests[0]["truncate"], "Authorization" in other.last_headers) == (False, False)


@pytest.mark.parametrize("scheme", ["socks5", "socks5h", "socks"])
def test_another_host_goes_through_socks(socks, monkeypatch, scheme):
    address, asked = socks
    monkeypatch.setenv("ALL_PROXY", f"{scheme}://{address}")
    assert (model_names("ollama", ["model.test"]), asked) == (["toy"], ["model.test"])


@pytest.mark.parametrize("api", APIS)
def test_both_passwords_are_sent_and_never_printed(server, monkeypatch, capsys, closed_port, api):
    monkeypatch.setenv("http_proxy", f"http://me:secret%40one@{server.host}")
    host = "you:secret/two@model.test:8000"
    assert model_names(api, [host]) == ["toy"]
    sent = [server.last_headers[name] for name in ("Proxy-Authorization", "Authorization")]
    assert [b64decode(each[6:]) for each in sent] == [b"me:secret@one", b"you:secret/two"]

    monkeypatch.setenv("http_proxy", f"me:secret-one@{closed_port}")
    with pytest.raises(ServerAway, match=f"through the proxy http://{closed_port}") as away:
        model_names(api, [host])
    with pytest.raises(InputError, match="no server address") as wrong:
        model_names(api, [f"{host}x"])
    doctor = command(capsys, "doctor", "--host", host)
    assert "secret" not in f"{away.value} {wrong.value} {doctor.out} {doctor.err}"


def test_which_proxy_an_address_gets(monkeypatch):
    monkeypatch.setenv("https_proxy", "secure.test:1")
    monkeypatch.setenv("all_proxy", "socks5://all.test:2")
    monkeypatch.setenv("no_proxy", "near.test, 192.0.2.0/24,[2001:db8::1]")
    for address, proxy in {
        "https://far.test/v1": "http://secure.test:1",
        "http://far.test": "socks5://all.test:2",
        "http://198.51.100.1": "socks5://all.test:2",
        "http://box.near.test:11434": "",
        "http://192.0.2.7:11434": "",
        "http://[2001:db8::1]:11434": "",
        "http://localhost": "",
        "http://0.0.0.0:11434": "",
        "http://[::1]": "",
    }.items():
        assert proxy_for(address) == (proxy, None), address
    monkeypatch.setenv("all_proxy", "socks4://me:secret@all.test")
    with pytest.raises(InputError, match=r"^all_proxy holds no proxy that can be used[^@]*$"):
        proxy_for("http://far.test")
