"""What the builder shows of a study before it is queued, and what a picked file does to it."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from llm_lattice_tui.base.disk import read_bytes
from llm_lattice_tui.base.parquet import MAX_BYTES
from llm_lattice_tui.base.paths import expanded
from llm_lattice_tui.base.progress import Progress
from llm_lattice_tui.base.text import counted, printable
from llm_lattice_tui.errors import InputError, LatticeError, MissingModel
from llm_lattice_tui.jobs.fields import FieldError, Texts
from llm_lattice_tui.jobs.form import Draft
from llm_lattice_tui.jobs.inputs import LOG, DataFile, ways_to_read
from llm_lattice_tui.preset.loading import is_data_file, load_preset
from llm_lattice_tui.report.costs import rows
from llm_lattice_tui.study.cost import estimate_cost, total_cost
from llm_lattice_tui.study.form import FORMS, Understood
from llm_lattice_tui.study.placing import foreseen
from llm_lattice_tui.study.plan import Plan


@dataclass(frozen=True)
class Outlook:
    plans: list[Plan]
    # What they will take, by the name of each figure.
    cost: dict[str, str]
    notes: list[str]
    # The system prompt and the first prompt. A rule has none.
    prompt: tuple[str, str] | None
    # The input file, for a study that has one.
    understood: Understood | None
    costs_money: bool

    @property
    def studies(self) -> list[object]:
        """The settings and the inputs of each study, to tell whether a file has changed them."""
        return [(plan.preset.resolved(), plan.source.content()) for plan in self.plans]

    @property
    def folder(self) -> Path:
        first = self.plans[0]
        return first.path.parent if first.in_set else first.path


def outlook_of(draft: Draft, hosts: Sequence[str]) -> Outlook:
    """Return what a draft's studies would be and take. No model is called, and nothing written."""
    notes: list[str] = []
    plans = foreseen(draft.plans(hosts), notes.append)
    _require_answers(draft, plans)
    total, first = total_cost([*map(estimate_cost, plans)]), plans[0]
    cost = rows(total)
    cost["Runs"] += f" in {counted(len(plans), 'job')}"
    notes += total.notes
    notes += dict.fromkeys(note for plan in plans for note in plan.source.opening_notes())
    is_prompted = any(not member.agent.rule for member in first.preset.members())
    prompt = first.kind.first_prompt(first) if is_prompted else None
    if prompt and draft.text("prompt.labels"):
        _require_own_labels(prompt[1], first.preset.prompt.labels)
    is_hosted = any(model.hosted for plan in plans for model in plan.source.models)
    costs_money = is_hosted and total.calls.most > 0
    return Outlook(plans, cost, notes, prompt, _understood(draft, first), costs_money)


def _require_answers(draft: Draft, plans: Sequence[Plan]) -> None:
    """Refuse agents with whom the job could only fail. A server that is away may come back."""
    form = FORMS[draft.kind]
    if form.needs_file and form.file and draft.text(form.file.field.key):
        if plans[0].preset.agent.recording:
            advice = "Press space to choose a model."
            raise FieldError(
                "models", f"A recording answers only its own {form.file.what}. {advice}"
            )
    for model in (model for plan in plans for model in plan.source.models):
        try:
            model.identify()
        except MissingModel:
            lack = f"The server has no model {printable(model.request.model)}."
            raise FieldError(
                "models", f"{lack} Choose one, or pull it on the Models screen."
            ) from None
        except LatticeError:
            return  # the cost names the cause


def _require_own_labels(prompt: str, labels: Sequence[str]) -> None:
    """Refuse other labels under the lattice paper's prompt, which spells out its own."""
    if "yes/no" in prompt and not {"yes", "no"} <= {label.lower() for label in labels}:
        raise FieldError(
            "prompt.template", "The prompt asks for yes/no. Write one for your labels."
        )


def _understood(draft: Draft, plan: Plan) -> Understood | None:
    """Return the first rows of the study's input file, read as the study reads it."""
    file = FORMS[draft.kind].file
    if not (file and (path := plan.preset.files().get(file.field.key))):
        return None
    return file.read(path, plan.preset)


def picked_file(kind: str, target: str, _: Progress) -> Texts:
    """Return the texts that make a file the input of this kind's study."""
    file, path = FORMS[kind].file, expanded(target).absolute()
    assert file
    read_bytes(path, MAX_BYTES, first=1)  # names a missing or closed file
    # What was said about another file's columns does not hold for this one.
    return {file.field.key: str(path)} | {field.key: "" for field in file.reading}


def starting_point(kind: str, target: str, progress: Progress) -> Texts:
    """Return the texts with which a study starts from a preset, or from questions or a graph."""
    if not is_data_file(target):
        name = target if os.sep not in target else str(expanded(target).absolute())
        return {"preset": name, "kind": load_preset(target).kind}
    file = DataFile.of(expanded(target).absolute(), progress)
    kinds = [way for way in file.likely if way != LOG]
    if not kinds:
        what = "a log" if file.likely else "no preset, and its columns are not known by name"
        raise InputError(printable(f"{file.path.name} is {what}. Close this, and open it with p."))
    own = FORMS[kind].file
    if not (own and own.what in [ways_to_read()[way] for way in kinds]):
        kind = kinds[0]
    return {"preset": "", "kind": kind, **picked_file(kind, target, progress)}
