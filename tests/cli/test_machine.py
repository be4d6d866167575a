from types import SimpleNamespace

import pynvml
import pytest
from helpers import command

from llm_lattice_tui.cli.checkup import kills_on_logout


def unsupported(*_):
    raise pynvml.NVMLError(pynvml.NVML_ERROR_NOT_SUPPORTED)


@pytest.fixture
def card(monkeypatch):
    answers = {
        "Init": None,
        "Shutdown": None,
        "DeviceGetCount": 1,
        "DeviceGetHandleByIndex": 0,
        "DeviceGetName": "Test card",
        "DeviceGetMemoryInfo": SimpleNamespace(used=6 * 10**9, total=8 * 10**9),
        "DeviceGetUtilizationRates": SimpleNamespace(gpu=73),
    }
    for name, answer in answers.items():
        monkeypatch.setattr(pynvml, f"nvml{name}", lambda *_, answer=answer: answer)


def checks(capsys):
    found = command(capsys, "doctor", "--json").json["checks"]
    return {each["topic"]: (each["level"], each["message"]) for each in found}


@pytest.mark.parametrize(
    ("on_gpu", "level", "message"),
    [
        (1000, "ok", "all on the GPU"),
        (600, "warning", "only 60%"),
        (0, "warning", "runs on the CPU"),
    ],
)
def test_a_models_share_of_the_gpu(card, server, capsys, on_gpu, level, message):
    server.loaded = [{"model": "toy:latest", "size": 1000, "size_vram": on_gpu}]
    found = checks(capsys)
    assert found["GPU"] == ("ok", "Test card, 6.0 of 8.0 GB used, 73% busy")
    assert found["loaded"][0] == level
    assert message in found["loaded"][1]


@pytest.mark.slow
def test_a_card_that_hides_its_load_and_no_card(card, server, capsys, monkeypatch):
    monkeypatch.setattr(pynvml, "nvmlDeviceGetUtilizationRates", unsupported)
    assert checks(capsys)["GPU"] == ("ok", "Test card, 6.0 of 8.0 GB used")
    monkeypatch.setattr(pynvml, "nvmlInit", unsupported)
    server.loaded = [{"model": "toy:latest", "size": 1000, "size_vram": 0}]
    found = checks(capsys)
    assert (found["GPU"], found["loaded"][0]) == (("ok", "no NVIDIA GPU on this machine"), "ok")


def test_a_card_that_denies_permission_hides_no_other(card, server, capsys, monkeypatch):
    def handle(index):
        if index == 0:
            raise pynvml.NVMLError(pynvml.NVML_ERROR_NO_PERMISSION)

    monkeypatch.setattr(pynvml, "nvmlDeviceGetCount", lambda: 2)
    monkeypatch.setattr(pynvml, "nvmlDeviceGetHandleByIndex", handle)
    assert checks(capsys)["GPU"] == ("ok", "Test card, 6.0 of 8.0 GB used, 73% busy")


def test_kill_user_processes(tmp_path):
    extras = tmp_path / "etc/systemd/logind.conf.d"
    extras.mkdir(parents=True)
    (extras.parent / "logind.conf").write_text("[Login]\n#KillUserProcesses=yes\n")
    assert not kills_on_logout(tmp_path)
    (extras / "site.conf").write_text("[Login]\nKillUserProcesses = yes\n")
    assert kills_on_logout(tmp_path)
