"""Whether log-probabilities can stand for a model's replies: by its settings, and by a check."""

import math
from collections.abc import Sequence

import numpy as np

from llm_lattice_tui.agents.agent import Answer, NoOdds, shares, tallies_of
from llm_lattice_tui.agents.deciding import Decider
from llm_lattice_tui.agents.models import ReplyingAgent, greedy
from llm_lattice_tui.agents.policy import logistic
from llm_lattice_tui.agents.reader import Reader
from llm_lattice_tui.agents.recording import Check, logit_jitter
from llm_lattice_tui.agents.situations import CHECK_SAMPLES, Prompts
from llm_lattice_tui.base.arrays import Floats
from llm_lattice_tui.base.progress import Progress
from llm_lattice_tui.study.preset import Preset

# A label that comes after an unusual lead-in is invisible to the table, so nothing is impossible.
FLOOR = 0.005
# For the same reason the table only approximates the share of unusable replies.
UNUSABLE_SLACK = 0.2
# Log-probabilities cannot see a label that comes after other words than the likeliest reply's.
# Where over this share of the usable replies are such, the check goes on to so many replies.
LATE_SHARE, CLOSER_REPLIES = 0.1, 400
# So much of a grid may lie near such a check's temperature without the closer one.
HOT_TAIL = 0.25
# A faithful table fails the check about once in a thousand times.
CHECK_LEVEL = 1e-3
# Options that change where a model runs, but not how a token is drawn.
NEUTRAL_OPTIONS = {"num_ctx", "num_gpu", "num_thread", "num_batch", "main_gpu", "use_mmap"}


def logprobs_obstacle(preset: Preset) -> str:
    """Return why these settings rule out log-probabilities on any server, or "" if they do not."""
    agent = preset.agent
    if agent.sampler == "server":
        return "log-probabilities cannot reproduce the server's own sampler"
    if options := sorted(agent.options.keys() - NEUTRAL_OPTIONS):
        return f"log-probabilities cannot reproduce the option {options[0]}"
    if agent.think:
        return "a model that thinks first decides in its thoughts, not at one token"
    if preset.prompt.answer_pattern:
        return "with answer_pattern, no one token decides the reply"
    return ""


def check_temperatures(preset: Preset, hottest: float = 3) -> list[float]:
    """Return the temperatures at which `auto` checks log-probabilities against live replies.

    They are fixed, so that a finer grid reuses the check. Hot replies ramble and cost most, so a
    cold study leaves them out.
    """
    return [0.3, 1.0, min(3.0, hottest)] if preset.run.temperatures[-1] > 1.5 else [0.3, 1.0]


def is_reached(check_temperature: float, temperatures: Sequence[float]) -> bool:
    """Return whether much of a grid is hot enough for the late labels of this check.

    A hot tail alone is not worth the closer check, which can end in sampling the whole grid.
    """
    hot = sum(each > check_temperature / 2 for each in temperatures)
    return hot > HOT_TAIL * len(temperatures)


def closer_samples(prompts: Prompts) -> int:
    """Return the live replies for each prompt in the closer check."""
    return max(CHECK_SAMPLES, math.ceil(CLOSER_REPLIES / len(prompts.check_views)))


def leaves_late_labels_open(check: Check) -> bool:
    """Return whether labels came late, in too few replies to show what those do to the odds."""
    return check.late > LATE_SHARE * check.usable and check.replies < CLOSER_REPLIES


def check_logprobs(
    agent: ReplyingAgent, prompts: Prompts, hottest: float, progress: Progress
) -> list[Check]:
    """Set live replies against the log-probabilities of their very prompts, or raise NoOdds.

    `hottest` is the highest temperature that the server takes.
    """
    preset, views = prompts.preset, prompts.check_views
    temperatures = check_temperatures(preset, hottest)
    progress.begin("Trying the model", len(views))
    agent.odds(views, 1.0, progress)
    decider = Decider(Reader(views[0].options))
    likeliest = [agent.reply(greedy(view), progress) for view in views]
    # The share of unusable replies changes the dynamics only when they are not asked again.
    strict = preset.prompt.on_invalid != "retry"

    def compare(temperature: float, samples: int) -> Check:
        asks = [*prompts.check_asks(temperature, samples)]
        progress.begin("Checking against live replies", len(asks))
        answers = agent.answers(asks, progress)
        odds = agent.odds([ask.view for ask in asks], temperature, progress)
        usable = [answer.reply for answer in answers if answer.option is not None]
        late = decider.count_late(usable, likeliest)
        return compared([*odds], answers, temperature, strict=strict, late=late)

    checks = []
    for temperature in temperatures:
        check = compare(temperature, prompts.check_samples)
        if leaves_late_labels_open(check) and is_reached(temperature, preset.run.temperatures):
            check = compare(temperature, closer_samples(prompts))
        require_agreement(check, among=len(temperatures))
        checks.append(check)
    return checks


def require_agreement(check: Check, *, among: int = 1) -> None:
    """Raise NoOdds if a check has failed, with Bonferroni's correction for `among` checks."""
    if check.p_value < CHECK_LEVEL / among:
        raise NoOdds(
            f"live replies at T = {check.temperature:g} disagree with the log-probabilities "
            f"(p = {check.p_value:.1g})"
        )


def why_trusted(checks: Sequence[Check]) -> str:
    """Return the reason that `auto` gives for log-probabilities which passed these checks."""
    replies = sum(check.replies for check in checks)
    return f"one token decides the reply, and {replies} live replies agree"


def compared(
    odds: Sequence[Floats],
    answers: Sequence[Answer],
    temperature: float,
    *,
    strict: bool,
    late: int = 0,
) -> Check:
    """Return the check of answers against the log-weights of their views, by exact tests.

    The tests count the answers at each option, those at their view's likeliest option, and the
    unusable ones. Odds may be off by three times the jitter. Unless `strict`, the share of
    unusable replies has extra slack.
    """
    options = max(map(len, odds)) - 1
    # Questions differ in their number of choices, and those that one lacks have no weight.
    weights = np.array(
        [np.insert(each, -1, [-np.inf] * (options + 1 - len(each))) for each in odds]
    )
    tallies, slack = tallies_of(answers, options), 3 * logit_jitter(temperature)
    usable = tallies[:, -1] == 0
    given, own = tallies[usable, :-1], weights[usable, :-1]

    def test(counted: Floats) -> float:
        """Return the p-value of the answers at the options that `counted` marks with 1."""
        inside, outside = (
            np.logaddexp.reduce(np.where(counted == mark, own, -np.inf), axis=1) for mark in (1, 0)
        )
        with np.errstate(invalid="ignore"):  # no option can come
            logit = np.nan_to_num(inside - outside, posinf=np.inf, neginf=-np.inf)
        low, high = logistic(logit - slack) - FLOOR, logistic(logit + slack) + FLOOR
        return _two_sided(int((given * counted).sum()), low, high)

    marks = np.eye(options)
    # With two options, the count of one gives that of the other.
    p_values = [test(each) for each in marks[: options if options > 2 else 1]]
    p_values.append(test(marks[own.argmax(axis=1)]))
    unusable, loose = shares(weights)[:, -1], FLOOR if strict else UNUSABLE_SLACK
    p_values.append(_two_sided(int((~usable).sum()), unusable - loose, unusable + loose))
    return Check(
        temperature=temperature,
        replies=len(answers),
        usable=int(usable.sum()),
        late=late,
        p_value=min(1.0, len(p_values) * min(p_values)),
    )


def _two_sided(hits: int, low: Floats, high: Floats) -> float:
    """Return the p-value of so many hits in trials whose chances lie between these bounds."""
    too_few = _distribution(low)[: hits + 1].sum()
    too_many = _distribution(high)[hits:].sum()
    return float(2 * min(too_few, too_many))


def _distribution(chances: Floats) -> Floats:
    """Return the distribution of the number of hits in trials with unequal chances."""
    mass: Floats = np.ones(1)
    for chance in np.clip(chances, 0, 1):
        mass = np.convolve(mass, [1 - chance, chance])
    return mass
