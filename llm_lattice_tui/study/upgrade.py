"""The one door for what versions 0.1 and 0.2 stored, which becomes today's objects as it is opened.

Nothing here writes a file. The keys given to `_fields` make up hashes, so never change them.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from llm_lattice_tui.agents.deciding import UNUSABLE, Decider, Decision
from llm_lattice_tui.agents.models import greedy
from llm_lattice_tui.agents.reader import Reader
from llm_lattice_tui.agents.recording import Measured, Recording
from llm_lattice_tui.agents.situations import situations_of
from llm_lattice_tui.agents.wording import SPINS, Wording
from llm_lattice_tui.base import paths, seeds
from llm_lattice_tui.base.disk import NEWEST_FORMAT
from llm_lattice_tui.base.text import slug
from llm_lattice_tui.llm.apis import is_cloud_name
from llm_lattice_tui.llm.journal import Journal
from llm_lattice_tui.llm.model import Model
from llm_lattice_tui.llm.server import Place, Question, Reply, Tokens
from llm_lattice_tui.preset import Preset
from llm_lattice_tui.preset.errors import known_keys
from llm_lattice_tui.preset.member import ONLY_MEMBER
from llm_lattice_tui.preset.prompt import PromptSettings

# That of version 0.2.
LAST_OLD_FORMAT = 2

# Folders and jobs


def manifest(data: dict[str, Any], preset: Preset) -> dict[str, Any]:
    """Return the contents of a `study.json` with all that today's format tells."""
    if data["format"] > LAST_OLD_FORMAT:
        return data
    added = {"format": NEWEST_FORMAT, "made_in_format": data["format"]}
    added["varied"] = varied_keys(preset)
    # The settings tell of most models whose weights have no digest.
    without_digest = [
        agent.model
        for agent in (member.agent for member in preset.members())
        if agent.model and (agent.api != "ollama" or is_cloud_name(agent.model))
    ]
    if without_digest:
        added["without_digest"] = without_digest
    return data | added


def varied_keys(preset: Preset) -> list[str]:
    """Return the keys that were varied, which only a study's name told, as in "mine field=0.5"."""
    label = "," + preset.name.rpartition(" ")[2]
    if "=" not in label:
        return []
    keys = [*known_keys(), *(f"agent.options.{option}" for option in preset.agent.options)]
    if isinstance(preset.agent.beta, dict):
        keys += [f"agent.beta.{size}" for size in preset.agent.beta]
    return [
        key
        for key in keys
        if any(f",{slug(name)}=" in label for name in (key, key.rpartition(".")[2]))
    ]


# Recordings


def recording(data: dict[str, Any]) -> Recording:
    """Return the recording in a file's contents. An old one keeps the fingerprint that it had."""
    if data["format"] > LAST_OLD_FORMAT:
        return Recording.model_validate(data)
    convert = _recorded_replies if data.get("kind") else _recorded_policy
    try:
        converted, content = convert(data)
    except (LookupError, TypeError, AttributeError) as error:
        raise ValueError(f"a part is missing or malformed: {error}") from None
    kept = {"made_in_format": data["format"], "fingerprint": seeds.digest(content)}
    return Recording.model_validate(dict(converted) | kept)


def _recorded_policy(data: dict[str, Any]) -> tuple[Recording, dict[str, Any]]:
    """Return the recording of a lattice or a group, and the content that it was known by."""
    prompt = PromptSettings.model_validate(data["prompt"])
    for part in data["measured"]:
        # Where the first token was a whole label, the tokens were stored without their meanings.
        if part.get("tokens"):
            part["decisions"] = [_decision(each, prompt.labels) for each in part["tokens"]]
    own = {"name": ONLY_MEMBER, "system": prompt.system}
    own["commonest_replies"] = data.pop("replies", [])
    new = Recording.model_validate(data | {"members": [data | own]})
    prompt_keys = "template system labels item separator order shuffle_labels on_invalid"
    return new, {
        "model": new.first.model,
        "prompt": _fields(prompt, f"{prompt_keys} answer_pattern"),
        "measured": [*map(_content_of, new.first.measured, data["measured"])],
    }


def _decision(tokens: Tokens, labels: Sequence[str]) -> Decision:
    said = [_reading_of_0_1(labels, token) for token, _ in tokens]
    meanings = [UNUSABLE if each is None else each for each in said]
    return [[(*token, meaning) for token, meaning in zip(tokens, meanings, strict=True)]]


def _content_of(part: Measured, old: dict[str, Any]) -> dict[str, Any]:
    samples = [_fields(sample, "temperature tallies") for sample in part.samples]
    content = _fields(part, "size others_up") | {"tokens": None, "samples": samples}
    if old.get("tokens"):
        content["tokens"] = [[token[:2] for token in place] for (place,) in part.decisions]
    elif part.decisions:
        content["decisions"] = part.decisions
    return content


def _recorded_replies(data: dict[str, Any]) -> tuple[Recording, dict[str, Any]]:
    """Return the recording of a committee or a network, and the content that it was known by."""
    members = [keys | {"name": name} for name, keys in data["members"].items()]
    new = Recording.model_validate(data | {"members": members})
    keys = "model system mode samples replies"
    by_name = {member.name: _fields(member, keys) for member in new.members}
    return new, {"prompt": data["prompt"], "members": by_name}


def _fields(owner: object, names: str) -> dict[str, Any]:
    return {name: getattr(owner, name) for name in names.split()}


# The cache of 0.1, which held replies by template and situation instead of by prompt


def cached_replies(
    model: Model, preset: Preset, sizes: Iterable[int | None]
) -> Iterator[tuple[Question, int, Reply]]:
    """Yield the replies that 0.1 cached and that can still be read, with question and number."""
    reader = Reader(preset.prompt.labels, preset.prompt.answer_pattern)
    for size in sizes:
        for question, number, reply in _cached(model, preset, size):
            if _is_readable(question, reply, reader):
                yield question, number, reply


def cached_exchanges(model: Model, preset: Preset) -> Iterator[tuple[Question, Reply]]:
    """Yield what stands in for references, which 0.1 did not keep.

    Replies with log-probabilities are best. The others have the right seed only if this study
    paid for them.
    """
    for size in preset.policy_sizes:
        found = [(question, reply) for question, _, reply in _cached(model, preset, size)]
        yield from [(question, reply) for question, reply in found if reply.tokens] or found


def _cached(
    model: Model, preset: Preset, size: int | None
) -> Iterator[tuple[Question, int, Reply]]:
    if model.stored.generation:  # the model has been asked afresh since
        return
    options = {name: value for name, value in model.request.options.items() if name != "num_ctx"}
    stem = seeds.digest(
        _fields(model.identify(), "digest server_version template system parameters"),
        _fields(model.request, "system max_tokens think") | {"model": None, "options": options},
        _fields(preset.prompt, "template labels item separator"),
        size,
    )
    if not (replies := Journal(paths.cache_dir() / "replies" / f"{stem[:32]}.journal").replies):
        return
    situations = situations_of(preset, size)
    indices = {situations.name(index): index for index in range(len(situations))}
    for key, reply in replies.items():
        name, temperature, number = key.split()
        if name in indices:
            index, sample = indices[name], int(number)
            if temperature == "None":
                ask = greedy(situations.view(index, sample))
            else:
                ask = situations.ask(index, float(temperature), sample, sample)
            yield ask.question, sample, _with_first_place(reply)


def _with_first_place(reply: Reply) -> Reply:
    if not reply.tokens:
        return reply
    likeliest = max(reply.tokens, key=lambda token: token[1])[0]
    return replace(reply, places=[Place(likeliest, reply.tokens)])


def _is_readable(question: Question, reply: Reply, reader: Reader) -> bool:
    """Return whether a reply can be read without what 0.1 did not keep."""
    said = reader.read(reply.text)
    if said is None and question.want_tokens and not reply.tokens:
        return False  # no model sent this, or it would have the log-probabilities
    ends_sentence = reply.text.rstrip().endswith((".", "!"))
    if not ends_sentence and said != reader.read(reply.text, cut_off=True):
        return False  # it matters whether the reply was cut off
    # Only the first token's odds were kept, and a later one may decide.
    return not reply.tokens or said is None or bool(Decider(reader).path(reply))


# Readings


def with_reading(reply: Reply, wording: Wording, version: str | None) -> Reply:
    """Return a live run's reply with its reading, which was not stored. `version` began the study.

    Version 0.2 read two labels as today's reader does. Only 0.1 noted no `cut_off`.
    """
    if reply.reading is not None:
        return reply
    spin, prompt = wording.read(reply), wording.prompt
    if version == "0.1.0" and reply.cut_off is None and not prompt.answer_pattern:
        spin = SPINS[_reading_of_0_1(prompt.labels, reply.text)]
    return replace(reply, reading=spin or 0)


def _reading_of_0_1(labels: Sequence[str], text: str) -> int | None:
    """Return the index of the only label that a text holds as a whole word, or None."""
    order = sorted(range(len(labels)), key=lambda index: -len(labels[index]))
    pattern = "|".join(f"({_whole(labels[index])})" for index in order)
    spoken = re.sub(r"<think>.*?(?:</think>|\Z)", " ", text, flags=re.DOTALL)
    found = re.finditer(pattern, spoken, re.IGNORECASE)
    said = {order[(each.lastindex or 0) - 1] for each in found}
    return said.pop() if len(said) == 1 else None


def _whole(label: str) -> str:
    letter = r"[^\W_]"
    before = rf"(?<!{letter})(?<!{letter}[-'’])" if label[0].isalnum() else ""
    after = rf"(?![-'’]?{letter})" if label[-1].isalnum() else ""
    return before + r"\s+".join(map(re.escape, label.split())) + after
