"""A recommended design as a preset file, and the command that uses it."""

import shlex
from collections.abc import Iterator
from itertools import chain, count
from pathlib import Path
from typing import Any, NamedTuple

from llm_lattice_tui.base.paths import shown_path
from llm_lattice_tui.base.text import printable, slug
from llm_lattice_tui.errors import InputError
from llm_lattice_tui.kinds.committee.deploy.candidates import Candidate
from llm_lattice_tui.kinds.committee.files.reader import questions_of
from llm_lattice_tui.kinds.committee.scoring.margins import as_setting
from llm_lattice_tui.preset import Preset
from llm_lattice_tui.preset.agent import GIVEN, split_function
from llm_lattice_tui.preset.loading import build_preset, to_toml
from llm_lattice_tui.preset.member import Member
from llm_lattice_tui.study.folder import Folder, is_study
from llm_lattice_tui.study.sources import recorded_replies


class Saved(NamedTuple):
    """A design's preset, and its file."""

    preset: Preset
    path: Path

    def lines(self) -> list[str]:
        """Return where it is, and the command that decides new questions with it."""
        file = shown_path(self.path)
        saved = f"The design is saved as {file}"
        if any(split_function(m.agent.function or "")[0] == GIVEN for m in self.preset.members()):
            saved += f", where you must put your function's file in place of {GIVEN}"
        return [saved, f"To use it: llm-lattice committee new.csv --preset {shlex.quote(file)}"]


def preset_of(folder: Folder, design: Candidate, description: str) -> Preset:
    """Return the study's preset, changed to decide each question once with this design."""
    study = folder.preset
    members = [each for each in _members(study) if each.name in design.seats]
    temperature = design.temperature
    if design.size == 1 and not temperature:
        members = [members[0]._replace(temperature=None)]
    elif all(each.temperature is not None for each in members):
        # A preset needs one member who answers at its own temperature.
        temperature = members[0].temperature_at(temperature)
        members[0] = members[0]._replace(temperature=None)
    data = (study.of_member(members[0]) if len(members) == 1 else study).resolved()
    if len(members) > 1:
        del data["agent"]
        data["member"] = [_member_keys(study, each, design.seats[each.name]) for each in members]
    committee = data["committee"]
    committee.pop("limit", None)
    questions = folder.path.absolute() / committee["questions"]
    if (reading := folder.manifest.provenance.get("reading")) is None:  # 0.2 did not store it
        reading = questions_of(questions, study).reading
    # A new file has no column of answers.
    columns = {ours: theirs for ours, theirs in committee["columns"].items() if ours != "answer"}
    committee |= reading | {
        "columns": columns | reading.get("columns", {}),
        "questions": str(questions),
        "sizes": [design.size],
        "rounds": design.rounds,
        "accept": as_setting(design.accept),
    }
    data["run"] |= {"temperatures": [temperature], "replicas": 1}
    data = {key: value for key, value in data.items() if key not in ("view", "step")}
    name = f"{slug(study.name)}-deploy"
    return build_preset(data | {"name": name, "description": description}, {}, name)


def _members(study: Preset) -> list[Member]:
    """Return the members, with the recorded models in place of a recording of old questions."""
    members = study.members()
    recording = recorded_replies(study)
    recorded = {each.name: each for each in recording.members} if recording else {}
    for place, member in enumerate(members):
        if member.agent.recording:
            was = recorded[member.name]
            source = {**was.agent, "model": was.model, "price": member.agent.price}
            if was.is_function:
                source = {"function": f"{GIVEN}:{split_function(was.model)[1]}"}
            agent = type(member.agent).model_validate(source)
            members[place] = member._replace(agent=agent, system=was.system)
    return members


def _member_keys(study: Preset, member: Member, seats: int) -> dict[str, Any]:
    """Return a [[member]] that needs nothing from [agent]."""
    keys = {"name": member.name, "count": seats, "system": member.system, **member.prompts}
    own = {} if member.temperature is None else {"temperature": member.temperature}
    agent: dict[str, Any] = study.of_member(member).resolved()["agent"]
    return keys | own | agent


def save(preset: Preset, path: Path | None) -> Saved:
    """Write the preset. A file with other contents is never replaced.

    Without a `path`, the preset goes into the working folder, under the first name that is free
    or already holds it.
    """
    text = to_toml(preset).encode()
    try:
        for file in [path] if path else _default_files(preset.name):
            if file.is_file() and file.stat().st_size == len(text) and file.read_bytes() == text:
                return Saved(preset, file.absolute())
            if not (file.exists() or file.is_symlink()):
                file.parent.mkdir(parents=True, exist_ok=True)
                with file.open("xb") as opened:
                    opened.write(text)
                return Saved(preset, file.absolute())
    except (OSError, ValueError) as error:
        where = path or "a preset in the working folder"
        cause = getattr(error, "strerror", error)
        raise InputError(printable(f"cannot write {where}: {cause}")) from None
    raise InputError(printable(f"{path} exists, and holds something else; give another name"))


def _default_files(name: str) -> Iterator[Path]:
    home = Path.cwd()
    # A report leaves a results folder as it is, even from inside.
    for each in [home, *home.parents]:
        if is_study(each):
            home = each.parent
    return chain([home / f"{name}.toml"], (home / f"{name}-{n}.toml" for n in count(2)))
