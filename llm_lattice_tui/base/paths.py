"""Where bundled files lie and where the user's files go."""

import os
import socket
from contextlib import suppress
from itertools import chain, count
from pathlib import Path

import platformdirs

from llm_lattice_tui.base.text import printable
from llm_lattice_tui.errors import InputError

APP = "llm-lattice"
PRESETS = Path(__file__).parents[1] / "presets"
RECORDINGS = PRESETS / "recordings"
REPLY_RECORDINGS = RECORDINGS / "replies"
GAME_RECORDINGS = RECORDINGS / "games"


def expanded(path: str | Path) -> Path:
    """Return the path with ~ expanded. As in a shell, a ~name that is no user's stays as it is."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def _home() -> Path | None:
    home = os.environ.get("LLM_LATTICE_HOME")
    return expanded(home).absolute() if home else None


def cache_dir() -> Path:
    home = _home()
    return home / "cache" if home else platformdirs.user_cache_path(APP)


def results_dir() -> Path:
    return (_home() or platformdirs.user_data_path(APP)) / "results"


def settings_file() -> Path:
    return (_home() or platformdirs.user_config_path(APP)) / "settings.json"


def queue_dir() -> Path:
    """Return this machine's queue folder. Machines may share a home, but not a worker."""
    return (_home() or platformdirs.user_state_path(APP)) / "queue" / socket.gethostname()


def home_variable() -> dict[str, str]:
    """Return the environment that gives a process in another folder the same home."""
    home = _home()
    return {"LLM_LATTICE_HOME": str(home)} if home else {}


def unused(stem: Path, suffix: str = "") -> Path:
    """Return the path, with a number added if that name is taken."""
    names = chain([f"{stem}{suffix}"], (f"{stem}-{number}{suffix}" for number in count(2)))
    return next(Path(name) for name in names if not os.path.lexists(name))


def typed(text: str) -> Path:
    """Return the path that was typed into a form, which no shell has expanded."""
    try:
        return Path(text.strip()).expanduser().absolute()
    except RuntimeError:
        raise InputError(f"there is no such home folder: {text}") from None


def bundled(folder: Path, suffix: str) -> dict[str, Path]:
    """Return the bundled files of one kind, by name."""
    return dict(sorted((path.stem, path) for path in folder.glob(f"*{suffix}")))


def is_bundled_recording(name: str | Path) -> bool:
    folders = (RECORDINGS, REPLY_RECORDINGS, GAME_RECORDINGS)
    return any(name in bundled(folder, ".json") for folder in folders)


def unpacked_name(path: Path) -> Path:
    """Return the name that a file has when it is unpacked: x.csv for x.csv.gz, and for x.csv."""
    return path.with_suffix("") if path.suffix.lower() in (".gz", ".bz2", ".zst") else path


def ending(path: Path) -> str:
    """Return the suffix that a copy of a file keeps, such as .csv or .csv.gz."""
    plain = unpacked_name(path)
    return path.suffix if plain == path else plain.suffix + path.suffix


def shown_path(path: Path | str) -> str:
    """Return the path from the working folder if it lies inside that, and else whole."""
    with suppress(ValueError, OSError):  # it lies outside, or the working folder is gone
        path = Path(path).relative_to(Path.cwd())
    # A command would take a leading dash for an option.
    return printable(f"./{path}" if str(path).startswith("-") else str(path))
