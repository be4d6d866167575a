"""Whether log-probabilities can stand for a model's replies: by its settings, and by a check."""

import math
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from llm_lattice_tui.agents.agent import Answer, NoOdds, shares, tallies_of
from llm_lattice_tui.agents.deciding import Decider
from llm_lattice_tui.agents.models import ReplyingAgent, greedy
from llm_lattice_tui.agents.policy import logistic
from llm_lattice_tui.agents.reader import Reader
from llm_lattice_tui.agents.recording import Check, Recording, logit_jitter
from llm_lattice_tui.agents.situations import CHECK_SAMPLES, Prompts
from llm_lattice_tui.base.arrays import Floats
from llm_lattice_tui.base.progress import Progress
from llm_lattice_tui.preset import Preset
from llm_lattice_tui.stats.estimate import Caveat, places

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
    Its results are withheld instead.
    """
    hot = sum(each > check_temperature / 2 for each in temperatures)
    return hot > HOT_TAIL * len(temperatures)


def closer_samples(prompts: Prompts) -> int:
    """Return the live replies for each prompt in the closer check."""
    return max(CHECK_SAMPLES, math.ceil(CLOSER_REPLIES / len(prompts.check_views)))


def implies_late_labels(
    check: Check, temperature: float, unusable: Callable[[float], float]
) -> bool:
    """Return whether too many usable replies at a temperature give their label late, by a check.

    Such a reply begins in a way that the table counts as unusable. So the late replies per direct
    one go as the odds of the table's `unusable` share, which is known at every temperature.
    """
    here, checked = unusable(temperature), unusable(check.temperature)
    late, direct = float(check.late), float(check.usable - check.late)
    # A table that has no room for the late replies tells nothing of how they go with T.
    if checked:
        late, direct = late * here * (1 - checked), direct * checked * (1 - here)
    return late > LATE_SHARE * (late + direct)


def has_late_labels(recording: Recording, temperature: float) -> bool:
    """Return whether labels come late at a temperature, and no closer check has vouched for it."""
    checks = recording.first.checks if recording.first.mode == "logprobs" else []
    closer = [check.temperature for check in checks if check.replies >= CLOSER_REPLIES]
    vouched = max(closer, default=0)
    if temperature <= vouched:
        return False

    def unusable(at: float) -> float:
        return float(recording.policy(at, min(recording.sizes, default=None)).p_invalid.mean())

    for check in checks:
        if check.temperature > vouched and implies_late_labels(check, temperature, unusable):
            return True
        if check.temperature >= temperature:
            break
    return False


def late_label_caveats(temperatures: Iterable[float]) -> list[Caveat]:
    """Return a warning if some temperatures are withheld for their late labels."""
    if not (withheld := [(None, each) for each in set(temperatures)]):
        return []
    message = (
        f"At {places(withheld)}, the results are withheld. By the check against live replies, over "
        f"{LATE_SHARE:.0%} of the usable replies there give their label after other words, where "
        'log-probabilities do not see it. agent.mode = "sampled" gives them, from the model itself.'
    )
    return [Caveat("late-label", message)]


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
        late = decider.are_late(usable, likeliest)
        return compared([*odds], answers, temperature, strict=strict, late=late)

    def unusable(temperature: float) -> float:
        return float(shares(agent.odds(views, temperature, progress))[:, -1].mean())

    def needs_closer(check: Check) -> bool:
        grid = preset.run.temperatures
        if prompts.KEEPS_CHECKS:
            return check.late > LATE_SHARE * check.usable and is_reached(check.temperature, grid)
        return any(implies_late_labels(check, each, unusable) for each in grid)

    checks = []
    for temperature in temperatures:
        check = compare(temperature, prompts.check_samples)
        if needs_closer(check):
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
    late: Sequence[bool] = (),
) -> Check:
    """Return the check of answers against the log-weights of their views, by exact tests.

    The tests count the answers at each option, those at their view's likeliest option, and the
    unusable ones. `late` marks those of the usable answers whose label came late, which are also
    tested alone. Odds may be off by three times the jitter. Unless `strict`, the share of unusable
    replies has extra slack.
    """
    options = max(map(len, odds)) - 1
    # Questions differ in their number of choices, and those that one lacks have no weight.
    weights = np.array(
        [np.insert(each, -1, [-np.inf] * (options + 1 - len(each))) for each in odds]
    )
    tallies, slack = tallies_of(answers, options), 3 * logit_jitter(temperature)
    usable = tallies[:, -1] == 0
    given, own = tallies[usable, :-1], weights[usable, :-1]

    def test(counted: Floats, among: slice | list[int]) -> float:
        """Return the p-value of some answers at the options that `counted` marks with 1."""
        inside, outside = (
            np.logaddexp.reduce(np.where(counted == mark, own, -np.inf), axis=1) for mark in (1, 0)
        )
        with np.errstate(invalid="ignore"):  # no option can come
            logit = np.nan_to_num(inside - outside, posinf=np.inf, neginf=-np.inf)
        low, high = logistic(logit - slack) - FLOOR, logistic(logit + slack) + FLOOR
        return _two_sided(int((given * counted)[among].sum()), low[among], high[among])

    marks = np.eye(options)
    # With two options, the count of one gives that of the other.
    counts = [*marks[: options if options > 2 else 1], marks[own.argmax(axis=1)]]
    p_values = [test(each, slice(None)) for each in counts]
    # Among all answers, late ones that all lean one way would pass for noise.
    if any(late):
        p_values += [test(each, np.flatnonzero(late).tolist()) for each in counts]
    unusable, loose = shares(weights)[:, -1], FLOOR if strict else UNUSABLE_SLACK
    p_values.append(_two_sided(int((~usable).sum()), unusable - loose, unusable + loose))
    return Check(
        temperature=temperature,
        replies=len(answers),
        usable=int(usable.sum()),
        late=sum(late),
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
