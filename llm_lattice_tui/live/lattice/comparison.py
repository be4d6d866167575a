"""A lattice with a twin beside it: a second lattice that differs from it in one respect."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple, Self

from llm_lattice_tui.analysis.lattice.fingerprint import Fingerprint
from llm_lattice_tui.live.controls import Controls
from llm_lattice_tui.live.lattice.crowd import LatticeSnapshot, LiveLattice
from llm_lattice_tui.live.shown import Status
from llm_lattice_tui.llm.server import Question, Reply
from llm_lattice_tui.physics.policy import Policy
from llm_lattice_tui.physics.rules import ising
from llm_lattice_tui.preset import Preset
from llm_lattice_tui.preset.lattice import LatticeSettings
from llm_lattice_tui.preset.view import Beside

BOUND = "Some odds are 0 or 1 here, so h̃ is only a bound, and altering it proves nothing. Raise T."


class Twin(NamedTuple):
    title: str
    about: str
    # Makes the twin's controls from the lattice's.
    controls: Callable[[Controls], Controls]


def _unaltered(controls: Controls) -> Controls:
    return replace(controls, coupling=1.0, bias=None)


TWINS: dict[Beside, Twin] = {
    "no-coupling": Twin(
        "Coupling off",
        "The same agents, deaf to their neighbours. What order is left is bias",
        lambda controls: replace(controls, coupling=0.0),
    ),
    "no-field": Twin(
        "Bias off",
        "The same agents without their bias. What order is left is cooperation",
        lambda controls: replace(controls, bias=0.0),
    ),
    "flip": Twin(
        "Other sector",
        "The same agents, with the meanings of the two labels swapped",
        lambda controls: replace(controls, sector=-controls.sector),
    ),
    "ising": Twin(
        "Ising rule",
        "The Ising model, with coupling 1 and no bias, at the same T",
        lambda controls: replace(_unaltered(controls), sector=1),
    ),
    "unsteered": Twin(
        "Not steered", "The original agents, left alone while you steer or alter", _unaltered
    ),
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
        unsteered = TWINS[controls.beside].controls(replace(controls, outside_field=0.0))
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
        if self.twin and self.controls.beside != "ising":
            self.twin.use(policy, fit)

    def take_tally(self, last: Self) -> None:
        super().take_tally(last)
        if self.twin and last.twin:
            self.twin.take_tally(last.twin)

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
        altered = self.controls.altered or (self.twin and self.twin.controls.altered)
        return Status(trouble=BOUND) if altered and self._fit and self._fit.saturated else None
