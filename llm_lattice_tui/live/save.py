"""Saving what the Live screen shows. Nothing that exists is ever replaced."""

from pathlib import Path
from typing import Any

from llm_lattice_tui.errors import InputError
from llm_lattice_tui.live.session import LiveSession
from llm_lattice_tui.preset import Preset
from llm_lattice_tui.preset.loading import build_preset, to_toml
from llm_lattice_tui.progress import Progress

# A saved study is as long as the run on screen, but at least this long.
FEWEST_SWEEPS = 1000


def write_new(path: Path, text: str) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except FileExistsError:
        raise InputError(f"{path} exists; give another name") from None
    except (OSError, ValueError) as error:
        raise InputError(f"cannot write {path}: {getattr(error, 'strerror', error)}") from None


def shown_preset(watch: LiveSession, name: str, changes: dict[str, Any] | None = None) -> Preset:
    """The watched preset with its dials as they stand."""
    dials = watch.dials
    data = (watch.preset if dials.sector < 0 or dials.beside == "flip" else watch.asked).resolved()
    view = {"size": dials.size, "temperature": dials.temperature, "speed": dials.speed}
    own: dict[str, Any] = {"name": name, "view": view}
    if watch.preset.lattice:
        own["view"] |= {"sector": dials.sector, "beside": dials.beside}
        own["lattice.outside_field"] = dials.outside_field
    if watch.asked.agent.recording:
        data["prompt"] = watch.preset.resolved()["prompt"]
        data |= {"group": watch.preset.resolved()["group"]} if watch.preset.group else {}
    return build_preset(data, own | (changes or {}), name)


def keep_preset(watch: LiveSession, path: Path) -> None:
    write_new(path, to_toml(shown_preset(watch, path.stem or "saved")))


def keep_results(watch: LiveSession, path: Path, progress: Progress) -> None:
    """A study of the size and temperature on screen, which its preset repeats like any other.

    A live model's is the very run that was shown, from the replies that it gave.
    """
    from llm_lattice_tui.studies.plan import Plan, Setup
    from llm_lattice_tui.studies.run import run_study

    with watch.stage() as stage:
        crowd, heard = stage.scene.crowd, None if stage.heard is None else dict(stage.heard)
        sweeps, seed = crowd.step // crowd.sites + crowd.finished, stage.preset.seed
    changes: dict[str, Any] = {
        "seed": seed,
        f"{watch.preset.kind}.sizes": [watch.dials.size],
        "run.temperatures": [watch.dials.temperature],
    }
    if watch.source.live:
        if heard is None or not sweeps:
            raise InputError(
                "A live run can be saved once it has made a whole sweep in sector +1, with no "
                "steering and no change of T. Press r to start one"
            )
        changes |= {"run.sweeps": sweeps, "run.replicas": 1}
    elif watch.preset.lattice:
        changes["run.sweeps"] = max(sweeps, FEWEST_SWEEPS)
    preset = shown_preset(watch, path.name or "saved", changes)
    plan = Plan.of(preset, path, Setup(watch.hosts, max_calls=0 if watch.source.live else None))
    if plan.source.model:
        plan.source.model.heard = heard or {}
    run_study(plan, progress)
