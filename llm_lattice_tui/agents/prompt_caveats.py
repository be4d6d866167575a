"""Warnings about a prompt that the user wrote."""

import re
from collections.abc import Mapping
from functools import cache
from typing import Any

from llm_lattice_tui.agents.logged import NO_PROMPT, LogOrigin
from llm_lattice_tui.agents.situations import situations_of
from llm_lattice_tui.base import paths
from llm_lattice_tui.base.text import listed, printable, quoted
from llm_lattice_tui.preset import Preset
from llm_lattice_tui.preset.prompt import PAPER_TEMPLATE, paper_template, with_labels
from llm_lattice_tui.preset.toml_text import read_toml
from llm_lattice_tui.stats.estimate import Caveat

# A name in braces, unless it is the argument of a LaTeX command such as \boxed.
_PLACEHOLDER = re.compile(r"\\\w+\{\w+\}|\{ *([^\W\d][\w.-]*) *\}")
OWN_PROMPT = Caveat(
    "own-prompt",
    "Nothing here knows the right answer: if your prompt holds evidence, following it counts as "
    "bias, and a model that ignores it does best. To judge answers to real questions, use a "
    "committee.",
)


@cache
def _bundled_templates() -> frozenset[str]:
    templates = {PAPER_TEMPLATE}
    for path in paths.PRESETS.rglob("*.toml"):
        data = read_toml(path, path.name)
        templates.add(data.get("prompt", {}).get("template", PAPER_TEMPLATE))
        templates.update(data.get("vary", {}).get("prompt.template", []))
    return frozenset(templates)


def has_own_template(preset: Preset) -> bool:
    """Return whether the template is none of the bundled ones, and so may hold a task."""
    prompt = preset.prompt
    default = preset.section.defaults().get("prompt", {}).get("template", PAPER_TEMPLATE)
    if prompt.template in (PAPER_TEMPLATE, paper_template(prompt.labels), NO_PROMPT, default):
        return False
    bundled = {default, *_bundled_templates()}
    return all(with_labels(each, prompt.labels) != prompt.template for each in bundled)


def unfilled_placeholders(preset: Preset) -> list[Caveat]:
    """Return a warning if the model would be sent a name in braces, such as {ticket}."""
    if preset.agent.rule:
        return []
    sent = preset.prompt.system + situations_of(preset, preset.policy_sizes[0]).view(0, 0).prompt
    return unfilled_in(sent, preset.prompt.labels)


def unfilled_in(sent: str, labels: list[str]) -> list[Caveat]:
    """Return a warning if a prompt as it is sent still holds a name in braces."""
    if not (names := set(_PLACEHOLDER.findall(sent)) - {"", *labels}):
        return []
    shown = listed("{" + name + "}" for name in sorted(names))
    message = f"Nothing fills {shown}, so the model sees it as written. Put the text there."
    return [Caveat("placeholder", message)]


def prompt_caveats(preset: Preset) -> list[Caveat]:
    """Return the warnings about the preset's prompt. A rule reads none, and gets none."""
    own = [OWN_PROMPT] if has_own_template(preset) and not preset.agent.rule else []
    return unfilled_placeholders(preset) + own


def took_no_temperature(provenance: Mapping[str, Any]) -> bool:
    """Return whether any model behind a study or a recording was asked without a temperature.

    A log that states none counts too.
    """
    if log := LogOrigin.of(provenance):
        return not log.temperatures
    models = [provenance, *provenance.get("members", {}).values()]
    return any("temperature" in each.get("refused_fields", {}) for each in models)


def temperature_caveats(provenance: Mapping[str, Any]) -> list[Caveat]:
    cause = "The model takes no temperature, and ran at its own"
    if LogOrigin.of(provenance):
        cause = "The log states no temperature, so the agents keep their own"
    message = f"{cause}. Data and axes need a number, and have 1 for it."
    return [Caveat("own-temperature", message)] if took_no_temperature(provenance) else []


def log_caveats(provenance: Mapping[str, Any]) -> list[Caveat]:
    """Return what a recording from a log had to assume or leave out."""
    log = LogOrigin.of(provenance)
    return [Caveat("from-log", printable(remark)) for remark in log.remarks] if log else []


def member_temperatures(preset: Preset) -> list[Caveat]:
    """Return a warning if the study's temperature is not that of all its members."""
    own = [
        f"{quoted(member.name, 30)} at {member.temperature:g}"
        for member in preset.members()
        if member.temperature is not None
    ]
    if not own:
        return []
    return [
        Caveat("member-temperature", f"Whatever T is, these answer at their own: {listed(own)}.")
    ]
