from bisect import bisect_left
from collections.abc import Sequence
from typing import Any

from textual.content import Content
from textual.widgets import Static

from llm_lattice_tui.live.base import Session
from llm_lattice_tui.live.shown import Moment

SLIDER = 20
# On a narrower screen, the slider is half as long.
WIDE = 110


def slider(name: str, values: Sequence[float], value: float, width: int) -> Content:
    knob = round(bisect_left(values, value) / max(1, len(values) - 1) * width)
    return Content.assemble(
        (f"{name} ", "bold"),
        ("━" * knob + "●", "$primary"),
        ("─" * (width - knob), "$frame"),
        (f" {value:.4g}" if isinstance(value, float) else f" {value}", "bold"),
    )


class ControlsBar(Static):
    """The temperature, the speed, the sector, and how the crowd has been steered."""

    def show(self, session: Session[Any], snapshot: Moment) -> None:
        controls, values = session.controls, session.temperatures
        ways = [f"field {controls.outside_field:+g}"] if controls.outside_field else []
        if count := snapshot.pins:
            ways.append(f"{count:,} pinned")
        parts = [("paused", "bold $warning") if controls.paused else (snapshot.doing, "")]
        altered = [f"coupling ×{controls.coupling:g}"] if controls.coupling != 1 else []
        if controls.bias is not None:
            altered.append(f"bias {controls.bias:+g}" if controls.bias else "no bias")
        parts += [(each, "bold $warning") for each in altered]
        if steered := ways or snapshot.steered:
            parts.append((f"steered: {', '.join(ways)}" if ways else "steered", "bold $warning"))
        if controls.sector < 0:
            parts.append((f"sector −1 ({session.preset.run.flip})", "$warning"))
        parts.append((session.pace, ""))
        flips = session.preset.run.flip != "none" and self.screen.has_class("-details")
        if controls.sector > 0 and flips and not steered:
            parts.append(("sector +1", ""))
        width = SLIDER // 2 if self.size.width < WIDE else SLIDER
        knob = slider("Temperature", values, controls.temperature, width).truncate(
            width + 19, pad=True
        )
        if not session.tempered:
            knob = Content("This rule has no temperature ·")
        elif not session.offers("temperature"):
            knob = Content.assemble((f"Temperature {controls.temperature:g}", "bold"), " ·")
        self.update(knob + " " + Content(" · ").join(map(Content.assemble, parts)), layout=False)
