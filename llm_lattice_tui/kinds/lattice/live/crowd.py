"""A running lattice, and the brush that paints and pins its agents."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from llm_lattice_tui.agents.policy import PATTERNS, Policy, pattern_of
from llm_lattice_tui.base.arrays import Floats, Ints
from llm_lattice_tui.crowd.controls import Controls
from llm_lattice_tui.crowd.conversation import Heard, Turn
from llm_lattice_tui.crowd.live_spins import SPIN_NAMES, LiveSpins, SpinSnapshot
from llm_lattice_tui.crowd.shown import Exchange
from llm_lattice_tui.kinds.lattice.live.running import RunningAdoption, RunningStats
from llm_lattice_tui.kinds.lattice.verdict import Fingerprint, judge_policy
from llm_lattice_tui.preset import Preset
from llm_lattice_tui.study.simulation import Stretch

# χ joins the curve over T after this many sweeps at one temperature.
SETTLED_SWEEPS = 20
# The brush reaches this share of the lattice's side from its centre.
REACH = 0.09


@dataclass(frozen=True)
class LatticeSnapshot(SpinSnapshot):
    """The spins and the pins go by [row, column], and the curves by [x or y, point]."""

    chi_trace: Floats
    chi_curve: Floats
    chi: float | None
    mean_m: float | None
    fit_adoption: Callable[[], RunningAdoption]
    sector: int
    # Whether the policy has odds of 0 or 1, so that its J̃ and h̃ are only bounds.
    bounds: bool
    twin: "LatticeSnapshot | None" = None

    @property
    def adoption(self) -> RunningAdoption:
        return self.fit_adoption()


class LiveLattice(LiveSpins):
    def __init__(self, preset: Preset, controls: Controls, replica: int = 0) -> None:
        self._chi_curve: dict[float, float] = {}
        super().__init__(preset, controls, replica)

    def change(self, controls: Controls) -> None:
        old = self.controls
        if not controls.same_dynamics(replace(old, temperature=controls.temperature)):
            self._chi_curve = {}
        super().change(controls)
        # A live model's replies, by [pattern as printed, (first label, second label, unusable)].
        self._tallies = np.zeros((PATTERNS, 3), np.int64)
        self._stats = RunningStats(self.crowd.agents, controls.temperature, self._protocol)

    def use(self, policy: Policy, fit: Fingerprint | None) -> None:
        super().use(policy, fit)
        assert self.policy
        self._verdict = judge_policy(self.policy, self._protocol)

    def hear(self, heard: Heard) -> bool:
        pattern = pattern_of(np.array(self.conversation.turn.shown))
        self._tallies[pattern, 2 if heard.label is None else heard.label] += 1
        if self._tallies[:, :2].any(axis=1).all():
            self._verdict = judge_policy(Policy.from_tallies(self._tallies), self._protocol)
        return super().hear(heard)

    def join(self, other: LiveSpins) -> None:
        """Go on from the other's spins and time."""
        self.crowd.held[:], self.crowd.step = other.crowd.held, other.crowd.step
        self.undisturbed = not (other.crowd.step or other.painted)
        self._begin(self.crowd)

    def steer(self, agents: Ints, index: int | None, *, pin: bool | None = None) -> None:
        super().steer(agents, index, pin=pin)
        if pin is not None:
            self._chi_curve = {}
        self._stats = RunningStats(self.crowd.agents, self.controls.temperature, self._protocol)

    def _brush(self, start: int, end: int) -> Ints:
        size = self.crowd.size
        line = np.linspace(divmod(start, size), divmod(end, size), size).round().astype(np.int64)
        centres = np.unique(line @ [size, 1])[:: 1 + int(REACH * size) // 2]
        return np.concatenate([_around(centre, size) for centre in centres])

    def snapshot(self) -> LatticeSnapshot:
        return LatticeSnapshot(
            **vars(super().snapshot()),
            chi_trace=self._stats.chi_trace.points,
            chi_curve=np.array(sorted(self._chi_curve.items())).reshape(-1, 2).T,
            chi=self._stats.chi,
            mean_m=self._stats.mean_m,
            fit_adoption=self._stats.adoption(self.policy, withheld=self.withheld),
            sector=self.controls.sector,
            bounds=bool(self.policy and np.isinf(self.policy.logit).any()),
        )

    def _exchange(self, turn: Turn, heard: Heard) -> Exchange:
        place = divmod(turn.agent, self.crowd.size)
        return replace(super()._exchange(turn, heard), agent=str(place))

    def _seen_by_rule(self, shown: list[int]) -> tuple[str, str]:
        listing = ", ".join(SPIN_NAMES[spin] for spin in shown)
        return listing, f"Neighbours {listing}, so k = {sum(shown)}"

    def _record(self, stretch: Stretch, *, every_update: bool) -> None:
        super()._record(stretch, every_update=every_update)
        m = self.crowd.reading[None] if every_update else stretch.series
        self._stats.add(stretch, m, self.crowd.sweeps)
        if (
            self._stats.chi is not None
            and self._stats.updates >= SETTLED_SWEEPS * self.crowd.agents
        ):
            self._chi_curve[self.controls.temperature] = self._stats.chi


def _around(site: int, size: int) -> Ints:
    reach, (row, column) = int(REACH * size), divmod(site, size)
    down, across = np.mgrid[-reach : reach + 1, -reach : reach + 1]
    inside = down**2 + across**2 <= reach * (reach + 1)
    return np.asarray((row + down[inside]) % size * size + (column + across[inside]) % size)
