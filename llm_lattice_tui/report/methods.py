"""How a study was made: its provenance, and the agents' part of a paper's methods."""

import json
from collections.abc import Mapping
from typing import Any

from llm_lattice_tui import __version__
from llm_lattice_tui.agents.logged import LogOrigin
from llm_lattice_tui.agents.prompt_caveats import took_no_temperature
from llm_lattice_tui.agents.source import FUNCTIONS, OUR_DIGEST
from llm_lattice_tui.base.text import counted, listed
from llm_lattice_tui.preset.member import ONLY_MEMBER
from llm_lattice_tui.study.folder import Folder

# More temperatures than this are given by their number and their range.
LISTED_TEMPERATURES = 6
UNUSABLE = {
    "retry": "was asked for again",
    "keep": "left the agent as it was",
    "second-label": "counted as the second label",
}


def provenance(folder: Folder) -> dict[str, str]:
    manifest = folder.manifest
    facts = manifest.model_dump(exclude={"preset", "format", "made_in_format", "varied"})
    facts["folder"] = folder.path
    return {
        key.replace("_", " "): json.dumps(value) if isinstance(value, dict | list) else str(value)
        for key, value in facts.items()
        if value not in (None, "", {})
    }


def choice_of_auto(mode: str | None, reason: str) -> str:
    """Return what `auto` chose and why, or "". Of mixed members, the reason names each mode."""
    chosen = "" if mode == "mixed" else f" {mode}"
    return reason and f"auto chose{chosen}: {reason}"


def software(folder: Folder) -> str:
    """Return the version that began the study, and this one if it is another."""
    began = folder.manifest.provenance.get("version", __version__)
    return f"llm-lattice {began}" + (
        "" if began == __version__ else f", analysed with {__version__}"
    )


def describe_temperatures(folder: Folder) -> str:
    grid = folder.preset.run.temperatures
    if took_no_temperature(folder.manifest.provenance):
        is_logged = LogOrigin.of(folder.manifest.provenance)
        why = "which the log does not state" if is_logged else "since it takes no other"
        return f"the model's own temperature, {why}"
    if len(grid) <= LISTED_TEMPERATURES:
        return f"T = {listed(f'{each:g}' for each in grid)}"
    return f"{counted(len(grid), 'temperature')} from {grid[0]:g} to {grid[-1]:g}"


def describe_unfinished(folder: Folder) -> list[str]:
    """Return a sentence that keeps the design from passing for what was done, if it is needed."""
    if folder.manifest.status == "done":
        return []
    return ["The study is unfinished, so only some of those runs were made."]


def describe_log(folder: Folder) -> list[str]:
    """Return the sentences on agents who come from a log, or none for any others."""
    if not (log := LogOrigin.of(folder.manifest.provenance)):
        return []
    opening = (
        f"No model was asked: the agents' answers were drawn from those of "
        f"{folder.manifest.model} in {log}."
    )
    return [opening, *log.remarks, *filter(None, [log.credit])]


def _assignments(values: Mapping[str, Any]) -> list[str]:
    return [f"{key} = {value}" for key, value in values.items()]


def _weights(folder: Folder, model: str | None, facts: Mapping[str, Any]) -> list[str]:
    """Return what identifies a model. Where its server gave no digest, the stored one is ours."""
    version = f"server version {facts.get('server_version')}"
    if not (facts.get(OUR_DIGEST) or model in folder.manifest.provenance.get("without_digest", ())):
        return [f"digest {facts.get('digest')!s:.12}", version]
    # Such a server may be a gateway that drops the temperature, which its replies cannot prove.
    is_sampled = facts.get("mode", folder.manifest.mode) != "logprobs"
    requested = ["temperature as requested and not verified"] if is_sampled else []
    return ["no digest of the weights", version, *requested]


def describe_agents(folder: Folder, situations: str) -> list[str]:
    """Return the sentences on the agents, whose policy was measured in these situations."""
    preset, manifest = folder.preset, folder.manifest
    if preset.agent.rule:
        values = ", ".join(_assignments(preset.agent.rule_parameters))
        return [f"Agents followed the reference rule “{preset.agent.rule}” ({values})."]
    facts, prompt = manifest.provenance, preset.prompt
    shuffles = ["The others were listed in random order."] if prompt.order == "shuffled" else []
    if prompt.shuffle_labels:
        shuffles.append("The labels were swapped at random at each update.")
    if logged := describe_log(folder):
        return logged + shuffles
    options = ", ".join(_assignments(facts.get("options", {})))
    defaults = "the server's default sampler" if facts.get("sampler") == "server" else ""
    sampler = " and ".join(filter(None, [defaults, options]))
    samples = folder.read("policy")["samples"].min()
    who = f"{manifest.model} ({', '.join(_weights(folder, manifest.model, facts))})"
    who += f", sampled with {sampler}" if sampler else ""
    if FUNCTIONS in facts:
        who = f"the Python function {manifest.model} (code {facts[FUNCTIONS][ONLY_MEMBER][:12]})"
    measured = {
        "live": f"Each update was one call of the {'function' if FUNCTIONS in facts else 'model'}.",
        "odds": f"It gave its odds for each of {situations} and each temperature, and updates "
        "were drawn from them.",
        "logprobs": f"Their answers' distribution for each of {situations} came "
        "from the log-probabilities at the deciding token, and updates were drawn from it.",
        "sampled": f"Their answer distribution was estimated from {samples!s} replies for "
        f"each of {situations} and each temperature, and updates were drawn from it.",
    }
    unusable = f"A reply that gave no one label as its answer {UNUSABLE[prompt.on_invalid]}."
    return [
        f"Agents were {who}.",
        f"The prompt was “{prompt.template}”, with the labels {' and '.join(prompt.labels)}"
        + (f" and the system prompt “{prompt.system}”." if prompt.system else "."),
        *shuffles,
        measured.get(manifest.mode or "", ""),
        *([] if manifest.mode == "odds" else [unusable]),
    ]


def describe_members(folder: Folder) -> str:
    """Return the sentence on the members of a committee or a network."""
    preset, members = folder.preset, []
    for member in preset.members():
        facts = folder.manifest.provenance.get("members", {}).get(member.name, {})
        if member.agent.rule:
            who = f"the reference rule “{member.agent.rule}”"
            about = _assignments(member.agent.rule_parameters)
        elif member.agent.function:
            who = f"the Python function {member.agent.name}"
            about = [f"code {folder.manifest.provenance[FUNCTIONS][member.name][:12]}"]
        else:
            who = facts.get("model", member.agent.model)
            about = _weights(folder, who, facts) + _assignments(facts.get("options", {}))
        if member.system and not member.agent.rule:
            about.append(f"system prompt “{member.system}”")
        if member.temperature is not None:
            about.append(f"always at T = {member.temperature:g}")
        about += [f"its own {key} “{text}”" for key, text in member.prompts.items()]
        if preset.member:
            part = (
                counted(member.seats, "seat") if member.seats else f"the share {member.share:.2g}"
            )
            about.append(f"as “{member.name}” with {part}")
        members.append(f"{who} ({', '.join(about)})")
    return f"Agents were {listed(members)}."


def describe_modes(folder: Folder, texts: Mapping[str, str]) -> list[str]:
    """Return how the members' answers were obtained. `texts` has a sentence for each mode."""
    facts, members = folder.manifest.provenance.get("members", {}), folder.preset.members()
    sentences = []
    for mode, text in texts.items():
        own = [each for each in members if facts.get(each.name, {}).get("mode") == mode]
        if any(each.agent.function for each in own):
            text = text.replace("call of the model", "call")
        if own and own != members:
            text = f"For {listed(f'“{each.name}”' for each in own)}: {text}"
        sentences += [text] if own else []
    return sentences
