"""A running lattice, and the brush that paints and pins its agents."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from llm_lattice_tui.agents.policy import PATTERNS, Policy, pattern_of
from llm_lattice_tui.base.arrays import Floats, Ints
from llm_lattice_tui.crowd.controls import Controls
from llm_lattice_tui.crowd.dynamics import Stretch
from llm_lattice_tui.crowd.live import SPIN_NAMES, LiveCrowd, Snapshot
from llm_lattice_tui.crowd.shown import Trace
from llm_lattice_tui.errors import InputError
from llm_lattice_tui.kinds.lattice.live.running import Adoption, RunningStats
from llm_lattice_tui.kinds.lattice.verdict import Fingerprint, judge_policy
from llm_lattice_tui.llm.server import Question, Reply
from llm_lattice_tui.study.preset import Preset

# χ joins the curve over T after this many sweeps at one temperature.
SETTLED_SWEEPS = 20
# The brush reaches this share of the lattice's side from its centre.
REACH = 0.09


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


def _around(site: int, size: int) -> Ints:
    reach, (row, column) = int(REACH * size), divmod(site, size)
    down, across = np.mgrid[-reach : reach + 1, -reach : reach + 1]
    inside = down**2 + across**2 <= reach * (reach + 1)
    return np.asarray((row + down[inside]) % size * size + (column + across[inside]) % size)


def paint_stroke(
    lattice: LiveLattice, start: int, end: int, spin: int | None = None, *, pin: bool | None = None
) -> None:
    """Give a spin, by default the minority's, to the agents along the line between two sites."""
    size, minority = lattice.crowd.size, -1 if lattice.crowd.m > 0 else 1
    line = np.linspace(divmod(start, size), divmod(end, size), size).round().astype(np.int64)
    centres = np.unique(line @ [size, 1])[:: 1 + int(REACH * size) // 2]
    sites = np.concatenate([_around(centre, size) for centre in centres])
    lattice.steer(sites, spin or minority, pin=pin)


def toggle_pins(lattice: LiveLattice, site: int) -> None:
    if lattice.crowd.pinned[site]:
        lattice.steer(_around(site, lattice.crowd.size), None, pin=False)
    else:
        paint_stroke(lattice, site, site, pin=True)


def free_all(lattice: LiveLattice) -> None:
    if len(lattice.crowd.free):
        lattice.steer(np.arange(lattice.crowd.sites), None, pin=False)
