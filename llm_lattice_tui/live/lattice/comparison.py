"""A lattice with a twin beside it: a second lattice that differs from it in one respect."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from llm_lattice_tui.analysis.lattice.fingerprint import Fingerprint
from llm_lattice_tui.live.controls import Controls
from llm_lattice_tui.live.crowd import Status
from llm_lattice_tui.live.lattice.crowd import LatticeSnapshot, LiveLattice
from llm_lattice_tui.llm.server import Question, Reply
from llm_lattice_tui.physics.patterns import PATTERNS
from llm_lattice_tui.physics.policy import Policy
from llm_lattice_tui.physics.rules import ising
from llm_lattice_tui.preset import Preset
from llm_lattice_tui.preset.lattice import LatticeSettings
from llm_lattice_tui.preset.view import Beside

BOUND = "Some odds are 0 or 1 here, so h̃ is only a bound, and this twin proves nothing. Raise T."


class Twin(NamedTuple):
    title: str
    about: str
    # Makes the twin's policy from the agents' policy and its h̃. The Ising rule needs neither.
    policy: Callable[[Policy, float], Policy] | None = lambda own, _: own


TWINS: dict[Beside, Twin] = {
    "no-coupling": Twin(
        "Coupling off",
        "The same agents, deaf to their neighbours. What order is left is bias",
        lambda own, field: Policy(np.full(PATTERNS, 2 * field), own.p_invalid),
    ),
    "no-field": Twin(
        "Field off",
        "The same agents without their bias. What order is left is cooperation",
        lambda own, field: own.pushed(-field),
    ),
    "flip": Twin("Other sector", "The same agents in the other flip sector"),
    "ising": Twin("Ising rule", "The Ising model, with coupling 1, at the same T", None),
    "unsteered": Twin("Not steered", "The same agents, left alone while you steer"),
}


def twins_for(preset: Preset) -> list[Beside]:
    """Return the choices of twin. A live model has no policy to make one from."""
    return ["none", "ising"] if preset.agent.mode == "live" else ["none", *TWINS]


class Comparison(LiveLattice):
    twin: LiveLattice | None = None
    _fit: Fingerprint | None = None

    def change(self, controls: Controls) -> None:
        if controls.beside != self.controls.beside:
            self.twin = None
        super().change(controls)
        self._fit = None
        if controls.beside == "none":
            return
        sector = {"flip": -controls.sector, "ising": 1}.get(controls.beside, controls.sector)
        unsteered = replace(controls, sector=sector, outside_field=0.0)
        if self.twin:
            self.twin.change(unsteered)
        else:
            plain = {"lattice": LatticeSettings(sizes=self.preset.sizes)}
            self.twin = LiveLattice(self.preset.model_copy(update=plain), unsteered, replica=1)
            self.twin.join(self)
        if controls.beside == "ising":
            self.twin.use(ising(controls.temperature, 1, 0), None)

    def use(self, policy: Policy, fit: Fingerprint | None) -> None:
        super().use(policy, fit)
        self._fit = fit
        if self.twin and (derive := TWINS[self.controls.beside].policy):
            self.twin.use(derive(policy, fit.field.value if fit else 0), None)

    def advance(self, updates: int, *, narrate: bool) -> None:
        super().advance(updates, narrate=narrate)
        if self.twin:
            self.twin.advance(updates, narrate=False)

    def hear(self, question: Question, reply: Reply) -> bool:
        if (updated := super().hear(question, reply)) and self.twin:
            self.twin.advance(1, narrate=False)
        return updated

    def snapshot(self) -> LatticeSnapshot:
        return replace(super().snapshot(), twin=self.twin.snapshot() if self.twin else None)

    def status(self) -> Status | None:
        needs_field = self.controls.beside in ("no-coupling", "no-field")
        return Status(trouble=BOUND) if needs_field and self._fit and self._fit.saturated else None
