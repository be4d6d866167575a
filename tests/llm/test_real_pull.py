"""A fresh Ollama pulls SmolLM2-135M from a registry that the test serves on loopback."""

import os
import re
import shutil
import subprocess
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from helpers import command, free_port, preset_file, wait_for

from llm_lattice_tui.errors import ServerAway
from llm_lattice_tui.llm.ollama import Ollama

pytestmark = pytest.mark.real


@pytest.fixture
def registry(real):
    """The start of the names of its models. It has one, `small`."""
    blobs = Path(real("OLLAMA_MODELS"), "blobs")
    (manifest,) = blobs.parent.glob("manifests/*/library/smollm2-135m/latest")
    files = {f"blobs/{each.name.replace('-', ':')}": each for each in blobs.iterdir()}
    files["manifests/latest"] = manifest

    class Handler(BaseHTTPRequestHandler):
        def log_message(self, *_):
            pass

        def do_GET(self):
            if not (file := files.get(self.path.removeprefix("/v2/library/small/"))):
                return self.send_error(404)
            part = [*map(int, re.findall(r"\d+", self.headers.get("Range", "")))]
            first, last = part or (0, file.stat().st_size - 1)
            self.send_response(206 if part else 200)
            self.send_header("Content-Length", str(last - first + 1))
            # Ollama first asks where a blob lies, hangs up, and then fetches it in parts.
            self.send_header("Location", self.path)
            self.end_headers()
            if self.command == "GET":
                with file.open("rb") as data, suppress(ConnectionError):
                    self.connection.sendfile(data, first, last - first + 1)
            return None

        do_HEAD = do_GET

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as http:
        threading.Thread(target=http.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{http.server_port}/library"
        http.shutdown()


@pytest.fixture
def fresh(real, monkeypatch, tmp_path):
    monkeypatch.setenv("OLLAMA_HOST", f"127.0.0.1:{free_port()}")
    own = {"OLLAMA_MODELS": str(tmp_path / "models"), "HOME": str(tmp_path), "OLLAMA_NO_CLOUD": "1"}
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}

    def ready():
        with suppress(ServerAway):
            return Ollama().version()

    serve = [real("TEST_OLLAMA_BINARY"), "serve"]
    with subprocess.Popen(serve, env=os.environ | own, **quiet) as process:
        try:
            wait_for(ready)
            yield Ollama()
        finally:
            process.terminate()
    shutil.rmtree(tmp_path / "models")


def test_a_study_pulls_its_model_and_goes_on(real, registry, fresh, capsys, tmp_path):
    agent = {"model": f"{registry}/small", "mode": "live", "max_tokens": 1}
    agent["options"] = {"num_thread": 1}
    small = {"prompt": {"on_invalid": "keep"}, "sweeps": 1, "replicas": 1}
    path = preset_file(tmp_path, agent, [2], **small)
    unasked = command(capsys, "run", path)
    assert (unasked.status, "--pull" in unasked.err) == (2, True)
    unknown = command(capsys, "run", path, "--model", f"{registry}/other", "--pull")
    assert (unknown.status, "no such model" in unknown.err, fresh.models()) == (2, True, {})

    ran = command(capsys, "run", path, "--pull", "--json")
    assert [(each["status"], each["calls"] >= 4) for each in ran.json["studies"]] == [
        ("done", True)
    ]
    original = Ollama(real("TEST_OLLAMA_HOST")).models()["smollm2-135m:latest"]
    assert [each.size for each in fresh.models().values()] == [original.size]
    assert "Pulled" in ran.err
    assert "Pulled" not in command(capsys, "run", path, "--pull").err
