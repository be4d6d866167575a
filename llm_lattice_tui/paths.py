"""Where bundled files lie and where the user's files go."""

import os
import socket
from pathlib import Path

import platformdirs

APP = "llm-lattice"
PRESETS = Path(__file__).parent / "presets"
RECORDINGS = PRESETS / "recordings"


def _home() -> Path | None:
    home = os.environ.get("LLM_LATTICE_HOME")
    return Path(home).expanduser().absolute() if home else None


def cache_dir() -> Path:
    home = _home()
    return home / "cache" if home else platformdirs.user_cache_path(APP)


def results_dir() -> Path:
    return (_home() or platformdirs.user_data_path(APP)) / "results"


def settings_file() -> Path:
    return (_home() or platformdirs.user_config_path(APP)) / "settings.json"


def queue_dir() -> Path:
    """One for each machine, since machines may share a home but not a worker."""
    return (_home() or platformdirs.user_state_path(APP)) / "queue" / socket.gethostname()


def home_variable() -> dict[str, str]:
    """For a process that starts in another folder."""
    home = _home()
    return {"LLM_LATTICE_HOME": str(home)} if home else {}


def bundled(folder: Path, suffix: str) -> dict[str, Path]:
    """The bundled files of one kind, by name."""
    return dict(sorted((path.stem, path) for path in folder.glob(f"*{suffix}")))
