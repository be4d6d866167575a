"""Where bundled files lie and where the user's files go."""

import os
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


def bundled(folder: Path, suffix: str) -> dict[str, Path]:
    """The bundled files of one kind, by name."""
    return dict(sorted((path.stem, path) for path in folder.glob(f"*{suffix}")))
