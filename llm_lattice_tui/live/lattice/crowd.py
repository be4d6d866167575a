from dataclasses import dataclass, replace

import numpy as np

from llm_lattice_tui.analysis.lattice.fingerprint import Fingerprint, fingerprint
from llm_lattice_tui.arrays import Floats, Ints
from llm_lattice_tui.engine.dynamics import Stretch
from llm_lattice_tui.errors import InputError
from llm_lattice_tui.live.controls import Controls
from llm_lattice_tui.live.crowd import LiveCrowd, Snapshot, Trace
from llm_lattice_tui.live.lattice.running_stats import Adoption, RunningStats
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
    adoption: Adoption
    sector: int
    # The policy's own J̃ and h̃, in lattice spins.
    own: Fingerprint | None
    twin: "LatticeSnapshot | None" = None


class LiveLattice(LiveCrowd):
    def __init__(self, preset: Preset, controls: Controls, replica: int = 0) -> None:
        self._chi_curve: dict[float, float] = {}
        super().__init__(preset, controls, replica)

    def change(self, controls: Controls) -> None:
        old = self.controls
        if (controls.sector, controls.outside_field) != (old.sector, old.outside_field):
            self._chi_curve = {}
        super().change(controls)
        self._own: Fingerprint | None = None
        self._stats = RunningStats(self.crowd.sites, controls.temperature, self._protocol)

    def use(self, policy: Policy, fit: Fingerprint | None) -> None:
        super().use(policy, fit)
        protocol, tallies = self._protocol, policy.tallies
        flipped = replace(
            policy,
            logit=protocol.sector * policy.logit[:: protocol.prompt_sign],
            tallies=None if tallies is None else protocol.unflip(tallies[:, :2]),
        )
        self._own = fingerprint(flipped)

    def join(self, other: LiveCrowd) -> None:
        """Go on from the other's spins and time."""
        self.crowd.spins[:], self.crowd.step = other.crowd.spins, other.crowd.step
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
        self._steered, self.painted, self.replies = True, True, None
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
            adoption=self._stats.adoption(self.policy),
            sector=self.controls.sector,
            own=self._own,
        )

    def _name(self, site: int) -> str:
        return str(divmod(site, self.crowd.size))

    def _seen_by_rule(self, shown: list[int]) -> tuple[str, str]:
        listing = ", ".join(f"{spin:+d}" for spin in shown)
        return listing, f"Neighbours {listing}, so k = {sum(shown)}"

    def _record(self, stretch: Stretch, *, every_update: bool) -> None:
        m, times = stretch.m, int(self.sweeps) - np.arange(len(stretch.m), dtype=np.float64)[::-1]
        if every_update:
            m, times = np.array([self.crowd.m]), np.array([self.sweeps])
        self._m_trace.add(times, m)
        self._stats.add(stretch, m, self.sweeps)
        if self._stats.chi is not None and self._stats.updates >= SETTLED_SWEEPS * self.crowd.sites:
            self._chi_curve[self.controls.temperature] = self._stats.chi
