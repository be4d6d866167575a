"""`committee`: a study of committees on a file of questions."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from llm_lattice_tui.base.paths import unpacked_name
from llm_lattice_tui.cli import options
from llm_lattice_tui.cli.gate import enforce_on_studies
from llm_lattice_tui.cli.planning import Chosen, Printing, with_study_options
from llm_lattice_tui.cli.run import run_and_show
from llm_lattice_tui.errors import InputError

if TYPE_CHECKING:
    from llm_lattice_tui.study.gate import Requirement
    from llm_lattice_tui.study.plan import Plan


def _choose(
    named: list[str],
    questions: Annotated[
        Path | None,
        Argument(metavar="QUESTIONS", help="A file in CSV, TSV, JSON (Lines), Excel or Parquet."),
    ] = None,
    preset: Annotated[
        str | None,
        Option(metavar="PRESET", help="The prompts, members and settings, if they are your own."),
    ] = None,
    sizes: Annotated[
        list[int] | None,
        Option("--size", metavar="N", help="Agents in a committee. By default 5. Repeatable."),
    ] = None,
    rounds: Annotated[
        int | None, Option(metavar="R", help="Rounds of discussion. By default 2.")
    ] = None,
    temperatures: Annotated[
        list[float] | None,
        options.temperature("The sampling temperature. By default 0.7. Repeatable."),
    ] = None,
    limit: Annotated[int | None, Option(metavar="N", help="Take a sample of N questions.")] = None,
    columns: options.Columns = None,
    answers: Annotated[
        str | None,
        Option(
            metavar="FORM",
            help="How the file gives its answers: letter, text, from-0 or from-1 for a choice, "
            "and number or free for an answer that is none.",
        ),
    ] = None,
) -> Chosen:
    """Return the preset that the options change, which is an empty one if none is given."""
    from llm_lattice_tui.base.registry import KINDS
    from llm_lattice_tui.preset.loading import preset_data
    from llm_lattice_tui.preset.overrides import split_assignment
    from llm_lattice_tui.preset.vary import SOURCE_KEYS

    given = {
        "committee.questions": questions,
        "committee.sizes": sizes or None,
        "committee.rounds": rounds,
        "committee.limit": limit,
        "committee.answers": answers,
        "run.temperatures": temperatures or None,
    }
    for name, theirs in (split_assignment(text, "--column") for text in columns or ()):
        given[f"committee.columns.{name}"] = theirs
    overrides = {key: value for key, value in given.items() if value is not None}
    if preset:
        if others := (set(KINDS) - {"committee"}) & preset_data(preset)[2].keys():
            raise InputError(
                f"{preset} is a [{others.pop()}] preset; use it with `llm-lattice run`"
            )
        return Chosen(preset, overrides)
    if questions is None:
        raise InputError(
            "name a file of questions; to see a study first, try `llm-lattice run committee-demo`"
        )
    if not any(key in SOURCE_KEYS or key.startswith("member") for key in named):
        raise InputError("name the model with --model; `llm-lattice doctor` lists your server's")
    return Chosen({"name": unpacked_name(questions).stem or "committee"}, overrides)


@partial(with_study_options, choose=_choose, without=["scheduler"])
def committee(plans: list["Plan"], printing: Printing, requirements: list["Requirement"]) -> None:
    """Is a committee better than one call on your questions, and can its agreement be trusted?"""
    enforce_on_studies(requirements, run_and_show(plans, printing))
