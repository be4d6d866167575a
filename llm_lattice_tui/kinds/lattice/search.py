"""`tune` for the Models screen."""

from collections.abc import Callable

from llm_lattice_tui.agents.calls import Meter
from llm_lattice_tui.agents.policy_source import PolicySource
from llm_lattice_tui.agents.situations import situations_of
from llm_lattice_tui.base.progress import Progress
from llm_lattice_tui.base.text import slug
from llm_lattice_tui.crowd.probing.search import SearchOutcome
from llm_lattice_tui.crowd.probing.targets import PLAIN
from llm_lattice_tui.kinds.lattice.tune import Tuning, tune, tuned_preset
from llm_lattice_tui.kinds.lattice.tune_report import document_of_tuning
from llm_lattice_tui.kinds.lattice.wordings import Wordings
from llm_lattice_tui.llm.model import Access
from llm_lattice_tui.preset import Preset


def _outcome(tuning: Tuning) -> SearchOutcome:
    (chapter,) = document_of_tuning(tuning).chapters
    best = tuned_preset(tuning, f"{slug(tuning.model)}-tuned") if tuning.winner else None
    unconfirmed = tuning.verdict == "cooperative" and not tuning.confirmed
    verdict = "not confirmed" if unconfirmed else tuning.verdict
    return SearchOutcome(chapter, tuning.calls, best, verdict, tuning.error)


class LatticeSearch:
    def __init__(self, preset: Preset, access: Access) -> None:
        # The whole preset would set agent.samples, where `tune` has a smaller default of its own.
        source = PLAIN | {"prompt": preset.resolved()["prompt"]}
        agent = {"agent.model": preset.agent.model, "agent.api": preset.agent.api}
        self._wordings = Wordings.of(source, agent, {})
        self._access = access

    @property
    def count(self) -> int:
        return self._wordings.count

    def seconds_per_call(self) -> float | None:
        base = self._wordings.base
        meter = Meter(PolicySource(base, self._access).agent)
        return meter.seconds_per_call(situations_of(base, None).check_views)

    def run(
        self,
        temperature: float,
        budget: int,
        progress: Progress,
        watch: Callable[[SearchOutcome], object],
    ) -> SearchOutcome:
        def tried(tuning: Tuning) -> None:
            watch(_outcome(tuning))

        return _outcome(tune(self._wordings, temperature, budget, self._access, progress, tried))


SEARCH = LatticeSearch
