"""What a study will take, worked out without a model call and without writing anything."""

from collections.abc import Sequence
from dataclasses import dataclass

from llm_lattice_tui.agents.calls import Span
from llm_lattice_tui.errors import LatticeError
from llm_lattice_tui.study.plan import Plan


@dataclass(frozen=True)
class Cost:
    """What a study has left to do, and what that will take."""

    runs: int
    runs_done: int
    updates: Span
    calls: Span
    # The tokens of the prompts, and the most that the replies can take.
    tokens: Span
    seconds: Span
    disk_bytes: Span
    notes: list[str]


def estimate_cost(plan: Plan) -> Cost:
    folder, cached, notes = plan.folder(), True, []
    try:
        plan.source.identity()
    except LatticeError as error:
        cached = False
        notes.append(f"The cache was not looked at, because {error}.")
    if folder and (plan.replaces(folder) if cached else plan.setup.fresh):
        folder = None
    if folder and cached:
        plan.resume(folder)
    left = plan.runs_left(folder)
    work = plan.kind.work(plan, left, cached=cached)
    return Cost(
        runs=len(left),
        runs_done=len(plan.runs()) - len(left),
        updates=work.updates,
        calls=work.calls.calls,
        tokens=work.calls.tokens,
        seconds=work.seconds.plus(work.calls.seconds),
        disk_bytes=work.disk_bytes,
        notes=[*notes, *work.notes, *work.calls.notes],
    )


def total_cost(costs: Sequence[Cost]) -> Cost:
    def added(name: str) -> Span:
        return Span(*map(sum, zip(*(getattr(cost, name) for cost in costs), strict=True)))

    return Cost(
        sum(cost.runs for cost in costs),
        sum(cost.runs_done for cost in costs),
        updates=added("updates"),
        calls=added("calls"),
        tokens=added("tokens"),
        seconds=added("seconds"),
        disk_bytes=added("disk_bytes"),
        notes=list(dict.fromkeys(note for cost in costs for note in cost.notes)),
    )
