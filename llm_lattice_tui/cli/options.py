"""The options that commands share, and the layout of their help."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, BadParameter, Option
from typer.core import TyperCommand, TyperGroup

Preset = Annotated[str, Argument(metavar="PRESET", help="A bundled name, or a TOML file.")]
PresetOption = Annotated[
    str | None,
    Option(
        "--preset",
        metavar="PRESET",
        help="The prompt and settings. By default the lattice paper's.",
    ),
]
Set = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="Change a key, as in run.replicas=12. Repeatable."),
]
Model = Annotated[
    str | None, Option("--model", metavar="NAME", help="Use this model as the agent.")
]
Models = Annotated[
    list[str] | None,
    Option("--model", metavar="NAME", help="Use this model as the agent. Repeat it to compare."),
]
Function = Annotated[
    str | None,
    Option("--function", metavar="FILE:NAME", help="Use this Python function as the agent."),
]
Functions = Annotated[
    list[str] | None,
    Option(
        "--function",
        metavar="FILE:NAME",
        help="Use this Python function as the agent. Repeat it to compare.",
    ),
]
Vary = Annotated[
    list[str] | None,
    Option(
        "--vary",
        metavar="KEY=ARRAY",
        help="One study for each value, as in 'seed=[1,2]'. Repeatable.",
    ),
]
Hosts = Annotated[
    list[str] | None,
    Option("--host", metavar="ADDRESS", help="The server, if not the environment's. Repeatable."),
]
Out = Annotated[
    Path | None,
    Option("--out", metavar="DIR", help="The results folder. By default named for the settings."),
]
Workers = Annotated[
    int | None, Option("--workers", metavar="N", min=1, help="Cores to use. By default all.")
]
IN_FLIGHT = "auto"
MOST_IN_FLIGHT = 256


def _in_flight(text: str) -> int | str:
    if text == IN_FLIGHT:
        return text
    if not (text.isdecimal() and len(text) < 10 and 1 <= int(text) <= MOST_IN_FLIGHT):
        raise BadParameter(f"give auto, or a number from 1 to {MOST_IN_FLIGHT}")
    return int(text)


# A number or "auto", since Typer takes no union.
InFlight = Annotated[
    Any,
    Option(
        "--in-flight",
        metavar="N",
        parser=_in_flight,
        help="Calls at once on each server. auto finds how many it takes.",
    ),
]
Scheduler = Annotated[
    str | None, Option("--scheduler", metavar="ADDRESS", help="Send the runs to a Dask cluster.")
]
MaxCalls = Annotated[
    int | None,
    Option(
        "--max-calls", metavar="N", min=0, help="Stop after so many model calls, to go on later."
    ),
]
Scores = Annotated[
    Path | None,
    Option(
        "--scores",
        metavar="FILE",
        help="For groups: set the results against a table of model scores.",
    ),
]
Fresh = Annotated[
    bool, Option("--fresh", help="Use no stored reply. Earlier results and replies are kept.")
]
Pull = Annotated[bool, Option("--pull", help="First download the models that Ollama lacks.")]
DryRun = Annotated[bool, Option("--dry-run", help="Say what it will take, and do nothing.")]
Pool = Annotated[
    int,
    Option(
        "--pool",
        metavar="N",
        min=1,
        help="For lattices: fit J̃ and h̃ over windows of N temperatures.",
    ),
]
Columns = Annotated[
    list[str] | None,
    Option(
        "--column",
        metavar="NAME=THEIRS",
        help="What your file calls a column, as in answer=label. Repeatable.",
    ),
]
Require = Annotated[
    list[str] | None,
    Option(
        "--require",
        metavar="CONDITION",
        help="For committees and votes: exit 3 unless this holds: a verdict, or a bound such as "
        "'wrong_when_unanimous < 0.05'. Repeatable.",
    ),
]
Target = Annotated[
    str | None,
    Option(
        "--target",
        metavar="ACCURACY",
        help="For committees: name the cheapest design that is right so often, as in 0.95, and "
        "save it as a preset.",
    ),
]
Json = Annotated[bool, Option("--json", help="Print one JSON document instead.")]
Details = Annotated[bool, Option("--details", help="Print every table, plot and warning in full.")]


def temperature(meaning: str) -> Any:
    """Return the option -T, whose default and number of values differ between the commands."""
    return Option("-T", "--temperature", metavar="T", help=meaning)


def _row(parameter: Any) -> tuple[str, str]:
    """Return how an argument or an option is typed, and what it does."""
    names = ", ".join(sorted(parameter.opts, key=len)) if _is_option(parameter) else ""
    typed = f"{names} {parameter.metavar or ''}".strip() or parameter.name.upper()
    text = parameter.help or ""
    if parameter.default not in (None, False):
        text += f" By default {parameter.default}."
    return typed, text.strip()


def _is_option(parameter: Any) -> bool:
    return bool(parameter.param_type_name == "option")


def _write_help(command: Any, context: Any, formatter: Any) -> None:
    shown = [each for each in command.get_params(context) if not each.hidden]
    arguments = [_row(each) for each in shown if not _is_option(each)]
    commands = [
        (name, each.help.partition("\n")[0])
        for name, each in getattr(command, "commands", {}).items()
    ]
    words = ["[OPTIONS]", *(["COMMAND ..."] if commands else (name for name, _ in arguments))]
    formatter.write_usage(context.command_path, " ".join(words))
    formatter.write_paragraph()
    formatter.write_text(command.help)
    options = [_row(each) for each in shown if _is_option(each)]
    for title, rows in (("Commands", commands), ("Arguments", arguments), ("Options", options)):
        if any(text for _, text in rows):
            with formatter.section(title):
                formatter.write_dl(rows)


class Command(TyperCommand):
    def format_help(self, ctx: Any, formatter: Any) -> None:
        _write_help(self, ctx, formatter)


class CommandGroup(TyperGroup):
    def format_help(self, ctx: Any, formatter: Any) -> None:
        _write_help(self, ctx, formatter)
