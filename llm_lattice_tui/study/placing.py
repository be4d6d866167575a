"""Which folder a study goes to: its earlier one, or a new one where that is out of date.

Default folders are numbered `NAME`, `NAME-2` and so on. Varied studies move on together, so that
one folder holds them all.
"""

import re
import shutil
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import count
from os.path import lexists
from pathlib import Path

from llm_lattice_tui.agents.source import afresh_notes
from llm_lattice_tui.base.progress import Progress
from llm_lattice_tui.base.text import printable
from llm_lattice_tui.errors import (
    CallsSpent,
    FunctionFailed,
    LatticeError,
    ServerError,
    write_failure,
)
from llm_lattice_tui.llm.exchanges import SPOT_QUESTIONS
from llm_lattice_tui.study.folder import is_study, studies_in
from llm_lattice_tui.study.plan import Plan, share_budget
from llm_lattice_tui.study.tables import Damaged
from llm_lattice_tui.study.writer import locked

Say = Callable[[str], object]

UNSEEN_CHANGE = "Nothing shows that a function still reads what it did in its finished study"
_NUMBERED = re.compile(r"(.*-[0-9a-f]{8})(?:-([0-9]{1,7}))?")


def foreseen(plans: Sequence[Plan], say: Say) -> list[Plan]:
    """Return the plans in the folders that they would get. No model is called, nothing written."""
    placed = _placed(plans, say, stay=False)
    for plan in placed:
        if plan.named and _is_replaced(plan):
            say(f"The study in {_shown(plan.path)} will be moved to {_shown(_aside(plan))}.")
    with suppress(LatticeError):
        if any(model.stored.needs_spot_check() for plan in placed for model in plan.source.models):
            say(
                f"The server gives no digest of the weights, so a run first asks "
                f"{SPOT_QUESTIONS} stored questions again, once or a few times. If the model "
                "answers differently, nothing stored is used."
            )
    return placed


def settled(
    plans: Sequence[Plan], say: Say, progress: Progress, *, stay: bool = False
) -> list[Plan]:
    """Return the plans in the folders that they are to write, after checking what those hold.

    With `stay`, a plan keeps the folder that it was given earlier, unless that is out of date.
    """
    placed = _placed(plans, say, stay=stay)
    if placed[0].named:
        for plan in filter(_is_replaced, placed):
            _move_aside(plan, say)
        return placed
    for plan in share_budget(placed):
        # Either comes again when the study is run, so one failure does not stop other studies.
        with suppress(CallsSpent, *([ServerError, FunctionFailed] if len(placed) > 1 else [])):
            if change := _change_of_answers(plan, progress):
                return _in_new_folder(placed, _root(plan), change, say)
    return placed


def _placed(plans: Sequence[Plan], say: Say, *, stay: bool) -> list[Plan]:
    """Return the plans in the newest folder that was written with their weights, if one was."""
    for note in afresh_notes([model for plan in plans for model in plan.source.models]):
        say(note)
    if plans[0].named:
        # Whoever names a folder and adds runs to it asks for its study to go on.
        if _are_finished(plans) and all(map(_asks_nothing_new, plans)):
            say(f"{UNSEEN_CHANGE}, so it is asked again.")
            return [replace(plan, repeats=bool(plan.source.functions)) for plan in plans]
        return [*plans]
    own = _root(plans[0])
    earlier = [*reversed(_numbered(own).values())]
    if not earlier:
        return [*plans]
    objections = {}
    for root in [own, *earlier] if stay else earlier:
        moved = [_under(root, plan) for plan in plans]
        objections[root] = next(filter(None, map(_objection, moved)), "")
        if not objections[root]:
            # A queued job is one study of its command, which was judged whole when it was added.
            if not stay and _are_finished(moved):
                return _in_new_folder(plans, root, UNSEEN_CHANGE, say)
            if objections.get(earlier[0]):
                agents = "this code" if plans[0].source.functions else "these weights"
                say(f"The study of {agents} is in {_shown(root)}, and goes on there.")
            return [plan.checked() for plan in moved]
    root, objection = next(iter(objections.items()))
    return _in_new_folder(plans, root, objection, say)


def _are_finished(plans: Sequence[Plan]) -> bool:
    """Return whether the folders hold results of a function, and no study that was stopped."""
    if not any(plan.source.functions for plan in plans):
        return False
    statuses = {folder.manifest.status for plan in plans if (folder := plan.folder())}
    return statuses == {"done"}


def _asks_nothing_new(plan: Plan) -> bool:
    """Return whether the plan's folder holds all of its runs, whole and by the same code."""
    with suppress(Damaged):
        if folder := plan.folder():
            return not (plan.runs_left(folder) or plan.change_of_code(folder))
    return False


def _objection(plan: Plan) -> str:
    """Return why the study in the plan's folder cannot go on, as far as no call is needed."""
    folder = plan.folder()
    if folder and _is_replaced(plan):
        return "No stored reply may be used"
    if folder and (reason := plan.kind.outdated(folder) or plan.change_of_code(folder)):
        return reason
    # Without its server, a study stays where it is.
    with suppress(LatticeError):
        if folder and plan.has_other_weights(folder):
            return f"{printable(plan.source.name)} has other weights than before"
    return ""


def _is_replaced(plan: Plan) -> bool:
    folder = plan.folder()
    try:
        return folder is not None and plan.replaces(folder)
    except LatticeError:
        # Without its server a study can be given a new folder, but none is moved for it.
        return plan.setup.fresh and not plan.named and not (folder and plan.began(folder))


def _change_of_answers(plan: Plan, progress: Progress) -> str:
    if not (folder := plan.folder()):
        return ""
    try:
        plan.source.identity()
    except LatticeError:
        return ""
    return plan.change_of_answers(folder, progress)


def _in_new_folder(plans: Sequence[Plan], old: Path, reason: str, say: Say) -> list[Plan]:
    root = old.with_name(f"{_first_name(old)}-{max(_numbered(old), default=1) + 1}")
    say(f"{reason}, so a new study begins in {_shown(root)}. The old one stays in {_shown(old)}.")
    return [_under(root, plan).checked() for plan in plans]


def _root(plan: Plan) -> Path:
    return plan.path.parent if plan.in_set else plan.path


def _under(root: Path, plan: Plan) -> Plan:
    return replace(plan, path=root / plan.path.name if plan.in_set else root)


def _first_name(root: Path) -> str:
    found = _NUMBERED.fullmatch(root.name)
    return found[1] if found else root.name


def _numbered(root: Path) -> dict[int, Path]:
    """Return the default folders of this name that hold a study, by rising number."""
    folders = {}
    for path in root.parent.glob("*"):
        found = _NUMBERED.fullmatch(path.name)
        if found and found[1] == _first_name(root) and is_study(studies_in(path)[0]):
            folders[int(found[2] or 1)] = path
    return dict(sorted(folders.items()))


def _aside(plan: Plan) -> Path:
    """Return a free name for the study in the plan's folder, outside any set that holds it."""
    root = _root(plan).resolve()
    roots = (root.with_name(f"{root.name}.old-{number}") for number in count(1))
    free = (each for each in roots if not (plan.in_set and is_study(each)))
    return next(path for each in free if not lexists(path := _under(each, plan).path))


def _move_aside(plan: Plan, say: Say) -> None:
    path, aside = plan.path.resolve(), _aside(plan)
    inputs = [file.resolve() for file in plan.preset.files().values()]
    try:
        with locked(path):
            aside.parent.mkdir(exist_ok=True)
            path.rename(aside)
        say(f"The study that was in {_shown(plan.path)} is now in {_shown(aside)}.")
        with locked(path):
            # A results folder can be its own preset, whose files then lie inside it.
            for file in (each for each in inputs if each.is_relative_to(path)):
                file.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(aside / file.relative_to(path), file)
    except OSError as error:
        raise write_failure(error, aside) from None


def _shown(path: Path) -> str:
    return printable(str(path))
