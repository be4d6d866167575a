"""A committee's default prompts, which depend on its questions and on what its agents exchange."""

from typing import Literal

# The questions have choices, or a number or a short text is asked for.
Asked = Literal["choice", "number", "free"]

_REQUESTS = {
    "number": "Reason briefly, and end with 'Answer:' and one number.",
    "free": "Reason briefly, and end with 'Answer:' and your answer in a few words.",
    "choice": "Give your reason in one sentence, and end with 'Answer:' and one letter.",
}
_LETTER_ONLY = "Reply with one letter only."
# The question comes first, so that the server's prompt cache serves all of its prompts.
_WITH_CHOICES = "{question}\n{choices}\n\n"
_PAIR = "Instruction:\n{question}\n\n{choices}\n\nWhich response follows the instruction better? "


def default_prompts(exchange: str, asked: Asked, *, is_pair: bool = False) -> dict[str, str]:
    """Return the defaults for [prompt]."""
    question = _WITH_CHOICES if asked == "choice" else "{question}\n\n"
    if is_pair:
        question = _PAIR
    ask, peers, listing = _REQUESTS[asked], "The others answered: {neighbours}.", {}
    if exchange == "reasons":
        peers, listing = "The others said:\n{neighbours}", {"item": "- {label}", "separator": "\n"}
    elif asked == "choice":
        ask = _LETTER_ONLY
    return {
        "alone": f"{question}{ask}",
        "template": f"{question}You answered {{own}}. {peers}\nAnswer again. {ask}",
        "reflect": f"{question}You answered {{own}}.\nAnswer again. {ask}",
        "on_invalid": "abstain",
        **listing,
    }
