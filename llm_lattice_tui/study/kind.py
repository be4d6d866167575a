"""What planning, running and costing ask of a kind of study."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Generic

from typing_extensions import TypeVar

from llm_lattice_tui.agents.calls import CallCost, Span
from llm_lattice_tui.agents.logprobs import late_label_caveats
from llm_lattice_tui.agents.prompt_caveats import (
    log_caveats,
    member_temperatures,
    temperature_caveats,
)
from llm_lattice_tui.agents.source import Source
from llm_lattice_tui.base.progress import Progress
from llm_lattice_tui.base.registry import Parts
from llm_lattice_tui.errors import InputError
from llm_lattice_tui.llm.model import Access
from llm_lattice_tui.llm.server import Question, Reply
from llm_lattice_tui.preset import Preset
from llm_lattice_tui.preset.grid import RunId
from llm_lattice_tui.study.findings import Findings, late_temperatures
from llm_lattice_tui.study.folder import Folder
from llm_lattice_tui.study.simulation import Simulation
from llm_lattice_tui.study.target import Target, require_some_suited, wrong_kind
from llm_lattice_tui.study.writer import Writer

if TYPE_CHECKING:
    from llm_lattice_tui.study.cluster import Cluster
    from llm_lattice_tui.study.plan import Plan

# Runs by their ids, which are tuples of the kind's own.
Runs = list[Any]
# The class of a kind's source.
Agents = TypeVar("Agents", bound=Source, default=Any)


@dataclass(frozen=True)
class Work:
    """What some runs will take."""

    updates: Span
    calls: CallCost
    # Of computing, by the clock. The calls' time comes on top.
    seconds: Span
    disk_bytes: Span
    notes: list[str]


@dataclass(frozen=True)
class Assignment(Generic[Agents]):
    """The runs that a study has left, and where they are made, written and reported."""

    plan: "Plan[Agents]"
    left: Runs
    writer: Writer
    progress: Progress
    cluster: "Cluster | None"


class StudyKind(ABC, Generic[Agents]):
    """One kind of study. Its object has no state, and is found in `STUDY_KINDS`."""

    # Whether a dry run shows the first prompt. A crowd's can be read from its preset.
    SHOWS_PROMPT: ClassVar[bool] = False

    @abstractmethod
    def open_source(self, preset: Preset, access: Access) -> Agents:
        """Return the preset's agents, without contacting a server."""

    @abstractmethod
    def check(self, plan: "Plan[Agents]") -> None:
        """Refuse a plan that is past a limit, or that its agents cannot serve."""

    @abstractmethod
    def runs(self, plan: "Plan[Agents]") -> Runs:
        """Return the plan's runs, in the order in which they are made."""

    def still_possible(self, runs: Runs, folder: Folder) -> Runs:
        """Return the runs without those that the folder's study had to give up."""
        return runs

    @abstractmethod
    def work(self, plan: "Plan[Agents]", left: Runs, *, cached: bool) -> Work:
        """Return what these runs will take. Without `cached`, no server is contacted."""

    @abstractmethod
    def first_prompt(self, plan: "Plan[Agents]") -> tuple[str, str]:
        """Return the system prompt, and the first of the prompts that the study is made of."""

    @abstractmethod
    def resume(self, plan: "Plan[Agents]", folder: Folder) -> bool:
        """Give the agents what the folder holds of them, and return whether it holds a reply."""

    def stored_exchanges(self, plan: "Plan[Agents]") -> Iterable[tuple[Question, Reply]]:
        """Return earlier replies to check an upgraded server with, if the cache kept none."""
        return ()

    @abstractmethod
    def prepare(
        self, plan: "Plan[Agents]", earlier: Runs, writer: Writer, progress: Progress
    ) -> None:
        """Get the agents ready for the plan's runs, and for those of an earlier grid."""

    @abstractmethod
    def simulate(self, task: Assignment[Agents]) -> None:
        """Make the runs that are left, and hand each result to the writer."""

    def simulation(self, source: Agents, run: RunId) -> Simulation:
        """Return the crowd of a run at its start. The policy is measured first, if it must be."""
        raise InputError(f"a {source.preset.kind} has no sweeps to simulate; use run")

    def outdated(self, folder: Folder) -> str:
        """Return why today's runs cannot join those that an earlier version made, or ""."""
        return ""

    def advice_on_inputs(self, folder: Folder) -> str:
        """Return why the folder's input file is read otherwise today, and what to do, or ""."""
        return ""

    def narrow(self, plan: "Plan[Agents]", folder: Folder) -> bool:
        """Hide the folder's runs that were not asked for, or return False to include them.

        A crowd's sizes and temperatures make one curve, so it includes them.
        """
        return False

    def obstacle_to_target(self, plan: "Plan[Agents]") -> str:
        """Return why the study could name no design for a target, as a clause, or ""."""
        raise wrong_kind(plan.preset.name, plan.preset.kind)

    def warning_on_target(self, plan: "Plan[Agents]", target: Target) -> str:
        """Return a sentence if the study is too small to confirm the target, or else ""."""
        return ""

    @abstractmethod
    def analyse(self, folder: Folder, fit_sizes: Sequence[int] | None, pool: int) -> Findings:
        """Return the findings of a results folder."""


def refuse_lattice_options(folder: Folder, fit_sizes: Sequence[int] | None, pool: int) -> None:
    if fit_sizes or pool > 1:
        raise InputError(
            f"{folder.path} holds {folder.preset.kind}s; --fit-sizes and --pool are for lattices"
        )


def refuse_live(*, live: bool) -> None:
    if live:
        raise InputError('simulate needs a measured policy, and agent.mode = "live" has none')


STUDY_KINDS = Parts[StudyKind[Any]]("run", "STUDY")


def check_target(plans: Sequence["Plan[Any]"], accuracy: float | None) -> list[str]:
    """Refuse a target that none of the plans can serve, and return warnings, before any call."""
    if accuracy is None:
        return []
    obstacles = [plan.kind.obstacle_to_target(plan) for plan in plans]
    require_some_suited(obstacles)
    target = Target(accuracy, obstacles.count(""))
    warnings = (plan.kind.warning_on_target(plan, target) for plan in plans)
    return [*filter(None, dict.fromkeys(warnings))]


def analyse(folder: Folder, fit_sizes: Sequence[int] | None = None, pool: int = 1) -> Findings:
    """Return the findings of a results folder of any kind."""
    late = late_temperatures(folder)
    findings = STUDY_KINDS[folder.preset.kind].analyse(folder.without(late), fit_sizes, pool)
    findings.caveats[:0] = late_label_caveats(late)
    findings.caveats.extend(temperature_caveats(folder.manifest.provenance))
    findings.caveats.extend(log_caveats(folder.manifest.provenance))
    findings.caveats[:0] = member_temperatures(folder.preset)
    return findings
