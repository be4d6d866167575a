"""Help in the user's words. Typer's own shows Python types, such as <bool>."""

from typing import Any

from typer.core import TyperCommand, TyperGroup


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


class Group(TyperGroup):
    def format_help(self, ctx: Any, formatter: Any) -> None:
        _write_help(self, ctx, formatter)
