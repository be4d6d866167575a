"""A lattice on the Live screen, with a twin beside it that differs in one respect."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple, Self

from llm_lattice_tui.agents.policy import Policy
from llm_lattice_tui.agents.rules import ising
from llm_lattice_tui.app.crowd_session import SpinSession
from llm_lattice_tui.crowd.controls import Controls
from llm_lattice_tui.crowd.conversation import Heard
from llm_lattice_tui.crowd.shown import Status
from llm_lattice_tui.errors import InputError
from llm_lattice_tui.kinds.lattice.crowd import warm_up_in_background
from llm_lattice_tui.kinds.lattice.live.crowd import LatticeSnapshot, LiveLattice
from llm_lattice_tui.kinds.lattice.settings import LatticeSettings
from llm_lattice_tui.kinds.lattice.verdict import Fingerprint, fingerprint
from llm_lattice_tui.preset import Preset
from llm_lattice_tui.preset.view import Beside

BOUND = "Some odds are 0 or 1 here, so h̃ is only a bound, and altering it proves nothing. Raise T."
# A saved study is as long as the run on screen, but at least this long.
FEWEST_SWEEPS = 1000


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
            plain = {"section": LatticeSettings(sizes=self.preset.sizes)}
            self.twin = LiveLattice(self.preset.model_copy(update=plain), unsteered, replica=1)
            self.twin.join(self)
        if controls.beside == "ising":
            self.twin.use(ising(controls.temperature, 1, 0), None)

    def use(self, policy: Policy, fit: Fingerprint | None) -> None:
        super().use(policy, fit)
        self._fit = fit
        if self.twin and self.controls.beside != "ising":
            self.twin.withheld = self.withheld
            self.twin.use(policy, fit)

    def take_tally(self, last: Self) -> None:
        super().take_tally(last)
        if self.twin and last.twin:
            self.twin.take_tally(last.twin)

    def advance(self, updates: int, *, narrate: bool) -> None:
        super().advance(updates, narrate=narrate)
        if self.twin:
            self.twin.advance(updates, narrate=False)

    def hear(self, heard: Heard) -> bool:
        if (updated := super().hear(heard)) and self.twin:
            self.twin.advance(1, narrate=False)
        return updated

    def snapshot(self) -> LatticeSnapshot:
        return replace(super().snapshot(), twin=self.twin.snapshot() if self.twin else None)

    def status(self) -> Status | None:
        altered = self.controls.altered or (self.twin and self.twin.controls.altered)
        return Status(trouble=BOUND) if altered and self._fit and self._fit.saturated else None


class LatticeSession(SpinSession):
    CROWD = Comparison
    SPEED = 20
    LIVE_SIZE = 6
    SIZES = (4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128, 256)

    def _adapted(self, preset: Preset) -> Preset:
        if (preset.view.beside or "none") not in twins_for(preset):
            raise InputError(
                'view.beside: a live model has no policy, so only "ising" can be its twin'
            )
        if preset.run.flip != "none":
            return preset
        # Sector +1 is the same under every protocol, and the flip key needs one.
        return preset.model_copy(update={"run": preset.run.model_copy(update={"flip": "relabel"})})

    def _warm_up(self) -> None:
        warm_up_in_background()

    def _fit(self, controls: Controls) -> Fingerprint | None:
        return fingerprint(self.source.policy(controls.temperature))

    def _own_settings(self, controls: Controls) -> dict[str, Any]:
        view = {"view.sector": controls.sector, "view.beside": controls.beside}
        return {**view, "lattice.outside_field": controls.outside_field}

    def _saved_sweeps(self, shown: int) -> int:
        return max(shown, FEWEST_SWEEPS)


SESSION = LatticeSession
