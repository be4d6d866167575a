"""[prompt]: what an agent is asked, and how its reply is read."""

import re
from dataclasses import dataclass
from typing import Annotated, Literal, TypeVar

import numpy as np
from numpy.typing import NDArray
from pydantic import AfterValidator, Field, field_validator

from llm_lattice_tui.preset.sections import Section

Number = TypeVar("Number", bound=np.generic)
Flip = Literal["relabel", "reply", "none"]
# Only a committee's agents can abstain, since a crowd's always hold a label.
OnInvalid = Literal["retry", "keep", "second-label", "abstain"]

# Keys that shape the text of a prompt or the reading of a reply, and so a policy.
WORDING_KEYS = ("template", "system", "labels", "item", "separator", "answer_pattern")
PLACEHOLDER = re.compile(r"\{neighbou?rs\}")
# From the lattice paper, section II.1.
PAPER_TEMPLATE = (
    "One rule: reply only yes/no. Your neighbours have states: [{neighbours}]. "
    "What state would you like to have?"
)


def paper_template(labels: list[str]) -> str:
    """Return the lattice paper's template, asking for these labels if they are not its own."""
    if {label.casefold() for label in labels} == {"yes", "no"}:
        return PAPER_TEMPLATE
    return PAPER_TEMPLATE.replace("yes/no", "/".join(labels))


def with_labels(text: str, labels: list[str]) -> str:
    """Return a wording for `tune` with the labels in place of {first} and {second}."""
    return text.replace("{first}", labels[0]).replace("{second}", labels[1])


def _shows_neighbours(template: str) -> str:
    if not (PLACEHOLDER.search(template) or "{history}" in template):
        raise ValueError("lacks {neighbours}, or in a game {history}; put it where that belongs")
    return template


Template = Annotated[str, AfterValidator(_shows_neighbours)]


class PromptSettings(Section):
    """The text of the prompt, its labels, and what becomes of a reply without a label."""

    template: Template = PAPER_TEMPLATE
    system: str = ""
    labels: Annotated[list[str], Field(min_length=2, max_length=26)] = ["yes", "no"]
    item: str = "{label}"
    separator: str = ", "
    order: Literal["fixed", "shuffled"] = "fixed"
    shuffle_labels: bool = False
    on_invalid: OnInvalid = "retry"
    answer_pattern: str | None = None
    # A committee's prompts before any discussion, and with no peers' answers in view.
    alone: str = ""
    reflect: str = ""

    @field_validator("item")
    @classmethod
    def _shows_label(cls, item: str) -> str:
        if "{label}" not in item:
            raise ValueError("lacks {label}; put it where a neighbour's answer belongs")
        return item

    @field_validator("labels")
    @classmethod
    def _distinct(cls, labels: list[str]) -> list[str]:
        if any(not label or label != label.strip() for label in labels):
            raise ValueError("must not be empty, nor start or end with a space")
        if len({label.casefold() for label in labels}) < len(labels):
            raise ValueError("must be different words; letter case does not tell them apart")
        return labels

    @field_validator("answer_pattern")
    @classmethod
    def _compiles(cls, pattern: str | None) -> str | None:
        try:
            re.compile(pattern or "")
        except (re.error, RecursionError, OverflowError) as error:
            raise ValueError(f"is not a regular expression: {error}") from None
        return pattern or None


@dataclass(frozen=True)
class Protocol:
    """How lattice spins become a prompt, and a reply becomes a spin."""

    flip: Flip = "none"
    sector: int = 1
    shuffle_order: bool = False
    shuffle_labels: bool = False
    on_invalid: OnInvalid = "retry"
    # Towards the spin that the first label gives when the labels are not swapped.
    outside_field: float = 0.0

    @property
    def prompt_sign(self) -> int:
        return self.sector if self.flip == "relabel" else 1

    def unflip(self, array: NDArray[Number]) -> NDArray[Number]:
        """Turn an array over [pattern, own spins…] into what the model saw and said, or back."""
        own_spins = (slice(None, None, self.sector),) * (array.ndim - 1)
        return array[(slice(None, None, self.prompt_sign), *own_spins)]
