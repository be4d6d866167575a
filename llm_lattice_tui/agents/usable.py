"""Refusing a model whose replies so rarely give a label that asking again would not help."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial

from llm_lattice_tui.agents.phrases import THOUGHT
from llm_lattice_tui.agents.policy import Policy
from llm_lattice_tui.agents.situations import Situations
from llm_lattice_tui.base.arrays import Floats
from llm_lattice_tui.base.text import printable, quoted
from llm_lattice_tui.errors import UnusableReplies
from llm_lattice_tui.llm.server import Reply
from llm_lattice_tui.study.preset import Preset

USABLE_SHARE = 1 / 3
# Log-probabilities are never quite zero. Below this, a prompt counts as having no usable reply.
NEVER = 1e-3
# A model with a third of its replies usable fails this once in ten million updates.
MAX_TRIES = 40


class Refusal(UnusableReplies):
    """A model will not answer. The error holds some replies, and the policy measured so far."""

    def __init__(self, message: str, examples: list[str], policy: Policy | None) -> None:
        super().__init__(message)
        self.examples = examples
        self.policy = policy


def refuse(
    preset: Preset, cause: str, unusable: Sequence[Reply] = (), policy: Policy | None = None
) -> Refusal:
    """Return the error for a model that will not answer, quoting its commonest replies."""
    name = printable(preset.agent.model or preset.agent.recording or "")
    labels = " or ".join(map(quoted, preset.prompt.labels))
    examples = [text for text, _ in Counter(reply.text for reply in unusable).most_common(3)]
    shown = ", ".join(quoted(text) for text in examples if text.strip())
    return Refusal(
        f"{name} will not answer {labels}: {cause}."
        + (f" It says {shown}." if shown else "")
        + f" {advice_on(unusable, preset.agent.max_tokens)}",
        examples,
        policy,
    )


def advice_on(unusable: Sequence[Reply], max_tokens: int) -> str:
    """Return what to do about these unusable replies, by what most of them have in common."""
    cut_off = [reply for reply in unusable if reply.cut_off]
    thinking = [reply for reply in cut_off if reply.thinking or THOUGHT.search(reply.text)]
    limit = f"all {max_tokens:,} tokens of agent.max_tokens"
    if 2 * len(thinking) > len(unusable):
        return (
            f"Its thinking used up {limit} before any answer. Raise that, as with "
            f"--set agent.max_tokens={max(2048, 4 * max_tokens)}, or lower agent.think"
        )
    if 2 * len(cut_off) > len(unusable):
        return (
            f"Most replies used up {limit} before any answer. If the model thinks first, raise "
            "that; else try a larger model, a plainer prompt.template or a lower temperature"
        )
    return "Try a larger model, a plainer prompt.template or a lower temperature"


def why_too_few(
    preset: Preset, usable: Floats, temperature: float, prompt_of: Callable[[int], str]
) -> str:
    """Return why a policy would rest on the few replies that happened to parse, or "".

    `usable` has the share of usable replies by prompt, and `prompt_of` the text at a flat index.
    Any model rambles when it is hot enough, which the warning `invalid-replies` covers. So the
    share of usable replies is required at the study's lowest temperature only.
    """
    if preset.prompt.on_invalid != "retry":
        return ""
    where = f"at T = {temperature:g}"
    if temperature <= preset.run.temperatures[0] and usable.mean() < USABLE_SHARE:
        return f"{usable.mean():.0%} of its replies {where} are usable"
    if usable.min() < NEVER:
        return f"{where} it has no usable reply to {quoted(prompt_of(int(usable.argmin())), 200)}"
    return ""


def require_usable(
    preset: Preset,
    situations: Situations,
    policy: Policy,
    temperature: float,
    unusable: Sequence[Reply] = (),
) -> None:
    """Refuse the policy of a lattice or a group if too few of its replies are usable."""
    prompt_of = partial(situations.prompt, arrangement=0)
    if cause := why_too_few(preset, 1 - policy.p_invalid, temperature, prompt_of):
        raise refuse(preset, cause, unusable, policy)
