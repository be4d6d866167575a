"""Running studies for a Python program, which hears of new folders and caches through its log."""

import logging
from collections.abc import Iterable, Sequence
from contextlib import suppress

from llm_lattice_tui.errors import CallsSpent
from llm_lattice_tui.llm.model import Model
from llm_lattice_tui.llm.pulling import pull_missing
from llm_lattice_tui.progress import Progress
from llm_lattice_tui.studies.findings import Findings
from llm_lattice_tui.studies.placing import settled
from llm_lattice_tui.studies.plan import Plan, share_budget
from llm_lattice_tui.studies.run import findings_of, run_study


def pull_models(models: Iterable[Model]) -> None:
    """Download the models that their servers lack, and log each."""
    pull_missing(models, progress := Progress())
    for remark in progress.remarks:
        logging.getLogger(__package__).warning(remark)


def run_plans(plans: Sequence[Plan]) -> list[Findings]:
    """Run the plans in turn, and return their findings."""
    say = logging.getLogger(__package__).warning
    plans = settled(plans, say, Progress())
    for plan in share_budget(plans):
        progress = Progress()
        try:
            with suppress(CallsSpent):  # the study's status and a warning say so
                run_study(plan, progress)
        finally:
            for remark in progress.remarks:
                say(remark)
    return [findings_of(plan) for plan in plans]
