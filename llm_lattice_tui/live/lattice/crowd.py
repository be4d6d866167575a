from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from llm_lattice_tui.analysis.lattice.fingerprint import Fingerprint
from llm_lattice_tui.analysis.lattice.verdict import judge_policy
from llm_lattice_tui.arrays import Floats, Ints
from llm_lattice_tui.engine.dynamics import Stretch
from llm_lattice_tui.errors import InputError
from llm_lattice_tui.live.controls import Controls
from llm_lattice_tui.live.crowd import SPIN_NAMES, LiveCrowd, Snapshot
from llm_lattice_tui.live.lattice.running_fit import Adoption
from llm_lattice_tui.live.lattice.running_stats import RunningStats
from llm_lattice_tui.live.shown import Trace
from llm_lattice_tui.llm.server import Question, Reply
from llm_lattice_tui.physics.patterns import PATTERNS, pattern_of
from llm_lattice_tui.physics.policy import Policy
from llm_lattice_tui.preset import Preset

# χ joins the curve over T after this many sweeps at one temperature.
SETTLED_SWEEPS = 20


@dataclass(frozen=True)
class LatticeSnapshot(Snapshot):
    """The spins and the pins go by [row, column], and the curves by [x or y, point]."""

    chi_trace: Floats
    chi_curve: Floats
    chi: float | None
    mean_m: float | None
    fit_adoption: Callable[[], Adoption]
    sector: int
    # Whether the policy has odds of 0 or 1, so that its J̃ and h̃ are only bounds.
    bounds: bool
    twin: "LatticeSnapshot | None" = None

    @property
    def adoption(self) -> Adoption:
        return self.fit_adoption()


class LiveLattice(LiveCrowd):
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
        self._stats = RunningStats(self.crowd.sites, controls.temperature, self._protocol)

    def use(self, policy: Policy, fit: Fingerprint | None) -> None:
        super().use(policy, fit)
        assert self.policy
        self._verdict = judge_policy(self.policy, self._protocol)

    def hear(self, question: Question, reply: Reply) -> bool:
        updated = super().hear(question, reply)
        assert self.exchange
        column = {1: 0, -1: 1, None: 2}[self.exchange.said]
        self._tallies[pattern_of(np.array(self.exchange.shown)), column] += 1
        if self._tallies[:, :2].any(axis=1).all():
            self._verdict = judge_policy(Policy.from_tallies(self._tallies), self._protocol)
        return updated

    def join(self, other: LiveCrowd) -> None:
        """Go on from the other's spins and time."""
        self.crowd.spins[:], self.crowd.step = other.crowd.spins, other.crowd.step
        self._undisturbed = not (other.crowd.step or other.painted)
        self._m_trace = Trace()
        self._m_trace.add([self.sweeps], [self.crowd.m])

    def steer(self, sites: Ints, spin: int | None, *, pin: bool | None = None) -> None:
        """Give these agents a spin, and pin or free them. None leaves either as it is."""
        pinned = self.crowd.pinned
        if pin is None:
            sites = sites[~pinned[sites]]
        else:
            pinned[sites] = pin
            if pinned.all():
                raise InputError("One agent at least must stay free.")
            self.crowd.pin(pinned)
            self._chi_curve = {}
        if spin:
            self.crowd.spins[sites] = spin > 0
        self._steered = self.painted = True
        self._undisturbed, self.replies = False, None
        self._stats = RunningStats(self.crowd.sites, self.controls.temperature, self._protocol)
        self._start_conversation()

    def snapshot(self) -> LatticeSnapshot:
        flat, size = super().snapshot(), self.crowd.size
        spins, pinned = flat.spins.reshape(size, size), flat.pinned.reshape(size, size)
        return LatticeSnapshot(
            **vars(replace(flat, spins=spins, pinned=pinned)),
            chi_trace=self._stats.chi_trace.points,
            chi_curve=np.array(sorted(self._chi_curve.items())).reshape(-1, 2).T,
            chi=self._stats.chi,
            mean_m=self._stats.mean_m,
            fit_adoption=self._stats.adoption(self.policy),
            sector=self.controls.sector,
            bounds=bool(self.policy and np.isinf(self.policy.logit).any()),
        )

    def _name(self, site: int) -> str:
        return str(divmod(site, self.crowd.size))

    def _seen_by_rule(self, shown: list[int]) -> tuple[str, str]:
        listing = ", ".join(SPIN_NAMES[spin] for spin in shown)
        return listing, f"Neighbours {listing}, so k = {sum(shown)}"

    def _record(self, stretch: Stretch, *, every_update: bool) -> None:
        m, times = stretch.m, int(self.sweeps) - np.arange(len(stretch.m), dtype=np.float64)[::-1]
        if every_update:
            m, times = np.array([self.crowd.m]), np.array([self.sweeps])
        self._m_trace.add(times, m)
        self._stats.add(stretch, m, self.sweeps)
        if self._stats.chi is not None and self._stats.updates >= SETTLED_SWEEPS * self.crowd.sites:
            self._chi_curve[self.controls.temperature] = self._stats.chi
