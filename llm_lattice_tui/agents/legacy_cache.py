"""Finding the replies that version 0.1 cached, by template and situation instead of by prompt.

The lists of fields below make up the names of its files. Never change them.
"""

from collections.abc import Iterator
from typing import Any

from llm_lattice_tui.agents.situations import Situations
from llm_lattice_tui.base import paths, seeds
from llm_lattice_tui.llm.journal import Journal
from llm_lattice_tui.llm.model import Model
from llm_lattice_tui.llm.server import Question, Reply


def legacy_replies(model: Model, situations: Situations) -> dict[str, Reply]:
    """Return the replies in these situations, by keys of the form "NAME TEMPERATURE SAMPLE"."""
    prompt = situations.wording.prompt
    if prompt.needed_format() > 1:  # a later key may change what the template gives
        return {}
    if model.stored.generation:  # the model has been asked afresh since
        return {}
    options = {name: value for name, value in model.request.options.items() if name != "num_ctx"}
    name = seeds.digest(
        _fields(model.identify(), "digest server_version template system parameters"),
        _fields(model.request, "system max_tokens think") | {"model": None, "options": options},
        _fields(prompt, "template labels item separator"),
        situations.size,
    )
    return Journal(paths.cache_dir() / "replies" / f"{name[:32]}.journal").replies


def legacy_exchanges(model: Model, situations: Situations) -> Iterator[tuple[Question, Reply]]:
    """Yield those replies with their questions: the ones with log-probabilities, if there are any.

    The others have the right seed only if this study paid for them.
    """
    replies = legacy_replies(model, situations)
    indices = {situations.name(index): index for index in range(len(situations))}
    for key in [key for key, reply in replies.items() if reply.tokens] or replies:
        name, temperature, sample = key.split()
        if name in indices:
            prompt, greedy = situations.prompt(indices[name], int(sample)), temperature == "None"
            seed = seeds.seed(situations.preset.seed, prompt, key, bits=31)
            yield (
                Question(prompt, 0.0 if greedy else float(temperature), seed, greedy),
                replies[key],
            )


def _fields(owner: object, names: str) -> dict[str, Any]:
    return {name: getattr(owner, name) for name in names.split()}
