"""Refusing a model whose replies so rarely give a label that asking again would not help."""

from collections import Counter
from collections.abc import Callable, Sequence

from llm_lattice_tui.agents.phrases import THOUGHT
from llm_lattice_tui.agents.policy import Policy
from llm_lattice_tui.agents.situations import SpinPrompts
from llm_lattice_tui.base.arrays import Floats
from llm_lattice_tui.base.text import printable, quoted
from llm_lattice_tui.errors import UnusableReplies
from llm_lattice_tui.llm.server import Reply
from llm_lattice_tui.preset import Preset

USABLE_SHARE = 1 / 3
# Log-probabilities are never quite zero. Below this, a prompt counts as having no usable reply.
NEVER = 1e-3
# A crowd's agent must answer, and one with a third of its replies usable fails so many tries once
# in ten million updates. A committee goes on without the answer after a few.
MAX_TRIES, FEW_TRIES = 40, 5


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
    name = printable(preset.agent.name)
    labels = " or ".join(map(quoted, preset.prompt.labels))
    examples = [text for text, _ in Counter(reply.text for reply in unusable).most_common(3)]
    shown = ", ".join(quoted(text) for text in examples if text.strip())
    advice = advice_on(unusable, preset.agent.max_tokens)
    if preset.agent.function:
        advice = "Let it return one label alone, or odds"
    return Refusal(
        f"{name} will not answer {labels}: {cause}."
        + (f" It says {shown}." if shown else "")
        + f" {advice}",
        examples,
        policy,
    )


def tries(on_invalid: str, *, can_vary: bool = True, is_needed: bool = True) -> int:
    """Return how often an agent is asked for one answer, at most.

    Its reply `can_vary` unless it is a model's at T = 0.
    """
    if on_invalid != "retry":
        return 1
    if is_needed:
        return MAX_TRIES
    return FEW_TRIES if can_vary else 1


def give_up(preset: Preset, temperature: float, prompt: str, unusable: Sequence[Reply]) -> Refusal:
    """Return the error for an agent who has used up its tries at an answer that is needed."""
    cause = (
        f"{MAX_TRIES} replies in a row at T = {temperature:g} to {quoted(prompt, 200)} were "
        'unusable, which only another prompt.on_invalid than "retry" allows'
    )
    return refuse(preset, cause, unusable)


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
    situations: SpinPrompts,
    policy: Policy,
    temperature: float,
    unusable: Sequence[Reply] = (),
) -> None:
    """Refuse the policy of a lattice or a group if too few of its replies are usable."""

    def prompt_of(index: int) -> str:
        return situations.view(index, 0).prompt

    if cause := why_too_few(preset, 1 - policy.p_invalid, temperature, prompt_of):
        raise refuse(preset, cause, unusable, policy)
