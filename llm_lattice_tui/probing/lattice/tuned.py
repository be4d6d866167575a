"""The preset that `tune` writes."""

from pathlib import Path

from llm_lattice_tui import paths
from llm_lattice_tui.checksums import is_sealed, sealed
from llm_lattice_tui.disk import write_whole
from llm_lattice_tui.errors import InputError
from llm_lattice_tui.limits import MIB
from llm_lattice_tui.preset.loading import build_preset, to_toml
from llm_lattice_tui.probing.lattice.tune import Tuning
from llm_lattice_tui.text import slug

SEAL = "# Written by `llm-lattice tune`, which replaces it only while it is unedited: {}\n"
MAX_BYTES = MIB


def tuned_path(model: str, out: Path | None) -> Path:
    """Return `out` if writing it harms no other file, or by default an unused name."""
    if out is None:
        return paths.unused(Path(f"{slug(model)}-tuned"), ".toml")
    try:
        if out.exists():
            with out.open("rb") as file:
                text = file.read(MAX_BYTES).decode(errors="replace")
            if not is_sealed(text, SEAL):
                raise InputError(
                    f"--out {out} exists, and tune did not write it as it stands; give another"
                )
    except OSError as error:
        raise InputError(f"--out {out}: {error.strerror}; give it a file's name") from None
    return out


def write_tuned(tuning: Tuning, path: Path) -> None:
    assert tuning.winner
    tuned_path(tuning.model, path)  # checked again, since the search can take hours
    verdict = tuning.verdict + ("" if tuning.confirmed else " (not confirmed)")
    changes = {
        "name": path.stem,
        "description": f"Tuned for {tuning.model}: {verdict} at T = {tuning.temperature:g}",
        "view.temperature": tuning.temperature,
    }
    preset = build_preset(tuning.winner.preset.resolved(), changes, "tune")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        write_whole(path, sealed(to_toml(preset), SEAL).encode())
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}; give --out another") from None
