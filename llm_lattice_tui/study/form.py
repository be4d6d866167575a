"""What a kind of study tells the app's forms: its fields, and how its input file is read."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple, get_args

from pydantic import BaseModel

from llm_lattice_tui.base.registry import Parts
from llm_lattice_tui.preset import Preset

# The rows of a file that a form shows.
FIRST_ROWS = 12

# What is typed: a value as in TOML, numbers, words between commas, or any text.
Typed = Literal["value", "numbers", "words", "text"]
# What is picked from a list: one of the field's own choices, or something that must be looked up.
Picked = Literal["choice", "models", "preset", "file", "column", "columns", "answers"]


@dataclass(frozen=True)
class Field:
    """One line of a form. While it is empty, it changes nothing."""

    # The dotted key of a preset that it sets, or else a word that the form knows it by.
    key: str
    label: str
    # One short sentence for someone who does not know the key.
    about: str
    holds: Typed | Picked = "value"
    choices: Sequence[str] = ()
    # How a message names the command line's option for it, up to where the value starts.
    option: str = ""
    # Whether it stays out of sight until a message asks for it.
    is_rare: bool = False

    @property
    def is_picked(self) -> bool:
        return self.holds in get_args(Picked)


def choices_of(section: type[BaseModel], name: str) -> tuple[str, ...]:
    """Return the words that a section's key can be set to."""
    return get_args(section.model_fields[name].annotation)


def column_field(key: str, label: str, about: str, *, several: bool = False) -> Field:
    """Return the field that does what `--column` does for the last part of the key."""
    option = f"--column {key.rpartition('.')[2]}="
    return Field(key, label, about, "columns" if several else "column", option=option)


class Understood(NamedTuple):
    """How a file was read, in sentences, and its first rows as they came out."""

    sentences: str
    headings: Sequence[str] = ()
    rows: Sequence[Sequence[str]] = ()
    # Whether the rows are only those of the file, before any cell was given a meaning.
    is_raw: bool = False


@dataclass(frozen=True)
class InputFile:
    """The file that a kind's study can start from."""

    # What such a file holds, such as "questions".
    what: str
    field: Field
    # The fields that say how it is read.
    reading: Sequence[Field]
    # Reads it as a study of this preset would, or raises InputError.
    read: Callable[[Path, Preset], Understood]
    # The names of columns that mark its header.
    names: Collection[str] = ()


@dataclass(frozen=True)
class KindForm:
    about: str
    # The data of a new study, which lacks only its agent and any file that it needs.
    new: Mapping[str, Any]
    fields: Sequence[Field]
    file: InputFile | None = None
    needs_file: bool = False
    # Whether a reference rule is a likely thing to run in place of a model.
    offers_rules: bool = True


FORMS = Parts[KindForm]("form", "FORM")

TEMPERATURES = Field(
    "run.temperatures", "Temperatures", "A list, or a range such as 0.1 to 3 in 20 log.", "numbers"
)
REPLICAS = Field("run.replicas", "Replicas", "How often each size and temperature is run.")
SWEEPS = Field(
    "run.sweeps", "Sweeps", "A run's length. In a sweep, each agent is asked about once."
)
LABELS = Field("prompt.labels", "Labels", "The answers to choose from, between commas.", "words")
TEMPLATE = Field(
    "prompt.template", "Prompt", r"{neighbours} lists the others' labels. \n ends a line.", "text"
)
