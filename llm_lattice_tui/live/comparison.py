"""What the Live screen shows: one crowd, perhaps a twin beside it, and the viewer's steering."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from llm_lattice_tui.agents.sources import Source
from llm_lattice_tui.analysis.group.majority_force import Force
from llm_lattice_tui.analysis.lattice.fingerprint import fingerprint
from llm_lattice_tui.arrays import Ints
from llm_lattice_tui.live.controls import Controls
from llm_lattice_tui.live.crowd import Exchange, LiveCrowd, LiveGroup, LiveLattice
from llm_lattice_tui.llm.server import Question, Reply
from llm_lattice_tui.physics.patterns import PATTERNS
from llm_lattice_tui.physics.policy import Policy
from llm_lattice_tui.physics.rules import ising
from llm_lattice_tui.preset import Preset
from llm_lattice_tui.preset.lattice import LatticeSettings
from llm_lattice_tui.preset.view import Beside

# A brush reaches this share of the lattice's side from its centre.
BRUSH = 0.09
MAX_HEARD = 100_000


def _field(policy: Policy) -> float:
    own = fingerprint(policy)
    return own.field.value if own else 0


class Twin(NamedTuple):
    title: str
    about: str
    # From the agent's policy; None for the one that needs none.
    policy: Callable[[Policy], Policy] | None


TWINS: dict[Beside, Twin] = {
    "no-coupling": Twin(
        "Coupling off",
        "The same agents, deaf to their neighbours. What order is left is bias",
        lambda own: Policy(np.full(PATTERNS, 2 * _field(own)), own.p_invalid),
    ),
    "no-field": Twin(
        "Field off",
        "The same agents without their bias. What order is left is cooperation",
        lambda own: own.pushed(-_field(own)),
    ),
    "flip": Twin("Other sector", "The same agents in the other flip sector", lambda own: own),
    "ising": Twin("Ising rule", "The Ising model, with coupling 1, at the same T", None),
    "unsteered": Twin(
        "Not steered", "The same agents, left alone while you steer", lambda own: own
    ),
}


def twins_for(source: Source) -> list[Beside]:
    return ["none", *(name for name, twin in TWINS.items() if not (source.live and twin.policy))]


class Comparison:
    def __init__(self, preset: Preset, dials: Controls) -> None:
        self.preset = preset
        self.scene: LiveCrowd = (LiveGroup if preset.group else LiveLattice)(preset, dials)
        self.twin: LiveLattice | None = None
        # A live model's replies, for as long as `run` would have asked for the very same.
        self.heard: dict[Question, Reply] | None = {} if dials.sector > 0 else None
        # Whether the viewer has painted or pinned agents.
        self.touched = False
        self._dials = dials
        self._place_twin()

    def change(self, dials: Controls) -> None:
        old, self._dials = self._dials, dials
        if (dials.temperature, dials.sector) != (old.temperature, old.sector):
            self.heard = None
        self.scene.change(dials)
        if dials.beside != old.beside:
            self._place_twin()
        elif self.twin:
            self.twin.change(self._twins_dials())
            self._feed_twin(None)

    def _twins_dials(self) -> Controls:
        own = self._dials.sector
        sector = {"flip": -own, "ising": 1}.get(self._dials.beside, own)
        return replace(self._dials, sector=sector, outside_field=0.0)

    def _place_twin(self) -> None:
        self.twin = None
        if self._dials.beside != "none":
            plain = self.preset.model_copy(
                update={"lattice": LatticeSettings(sizes=self.preset.sizes)}
            )
            self.twin = LiveLattice(plain, self._twins_dials(), replica=1)
            self.twin.join(self.scene)
            self._feed_twin(None)

    def _feed_twin(self, own: Policy | None) -> None:
        if self.twin and not (derive := TWINS[self._dials.beside].policy):
            self.twin.use(ising(self._dials.temperature, 1, 0), None)
        elif self.twin and derive and own:
            self.twin.use(derive(own), None)

    def use(self, policy: Policy, force: Force | None) -> None:
        self.scene.use(policy, force)
        self._feed_twin(policy)

    def advance(self, updates: int, *, narrate: bool) -> None:
        self.scene.advance(updates, narrate=narrate)
        if self.twin:
            self.twin.advance(updates, narrate=False)

    def hear(self, question: Question, reply: Reply) -> bool:
        """False if the agent must be asked again."""
        if self.heard is not None and len(self.heard) < MAX_HEARD:
            self.heard[question] = reply
        if (updated := self.scene.hear(reply.text)) and self.twin:
            self.twin.advance(1, narrate=False)
        return updated

    @property
    def lattice(self) -> LiveLattice:
        assert isinstance(self.scene, LiveLattice)
        return self.scene

    @property
    def twin_rests_on_a_bound(self) -> bool:
        own = self.scene.policy and fingerprint(self.scene.policy)
        return bool(own and own.saturated) and self._dials.beside in ("no-coupling", "no-field")

    def question_to(self, site: int | None) -> Exchange:
        """Without a site: the last agent's exchange, or else the first agent's question."""
        last = self.scene.exchange if site is None else None
        return last or self.scene.question_to((site or 0) % self.scene.crowd.sites)

    @property
    def minority(self) -> int:
        return -1 if self.scene.crowd.m > 0 else 1

    def paint(
        self, site: int, spin: int, *, pin: bool | None = None, start: int | None = None
    ) -> None:
        """With `start`, all along the line from there."""
        size = self.scene.crowd.size
        line = np.linspace(divmod(site if start is None else start, size), divmod(site, size), size)
        centres = np.unique(line.round().astype(np.int64) @ [size, 1])[
            :: 1 + int(BRUSH * size) // 2
        ]
        self.heard, self.touched = None, True
        self.lattice.steer(np.concatenate([*map(self._brush, centres)]), spin, pin=pin)

    def toggle_pins(self, site: int) -> None:
        if self.scene.crowd.pinned[site]:
            self.free(site)
        else:
            self.paint(site, self.minority, pin=True)

    def free(self, site: int | None = None) -> None:
        """Those around one site, or all."""
        if len(self.scene.crowd.free):
            self.heard, self.touched = None, True
            sites = np.arange(self.scene.crowd.sites) if site is None else self._brush(site)
            self.lattice.steer(sites, None, pin=False)

    def _brush(self, site: int) -> Ints:
        size = self.scene.crowd.size
        reach, (row, column) = int(BRUSH * size), divmod(site, size)
        down, across = np.mgrid[-reach : reach + 1, -reach : reach + 1]
        inside = down**2 + across**2 <= reach * (reach + 1)
        return np.asarray((row + down[inside]) % size * size + (column + across[inside]) % size)
