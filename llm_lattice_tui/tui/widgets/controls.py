from bisect import bisect_left
from collections.abc import Sequence

from textual.content import Content
from textual.widgets import Static

from llm_lattice_tui.live.controls import temperatures
from llm_lattice_tui.live.crowd import GroupSnapshot, Snapshot
from llm_lattice_tui.live.session import LiveSession
from llm_lattice_tui.text import counted

SLIDER = 20
# On a narrower screen, the slider makes room for a word on steering.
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

    def show(self, watch: LiveSession, picture: Snapshot | GroupSnapshot | None) -> None:
        dials, values = watch.dials, temperatures(watch.source)
        speed = f"{dials.speed:,g} sweep{'s' * (dials.speed != 1)}/s"
        if watch.source.live:
            speed = counted(watch.source.calls, "call")
        parts = [Content.styled("paused", "bold $warning") if dials.paused else Content("running")]
        parts.append(Content(speed))
        steering = [f"field {dials.outside_field:+g}"] * bool(dials.outside_field)
        if isinstance(picture, Snapshot) and (count := int(picture.pinned.sum())):
            steering.append(f"{count:,} pinned")
        if steered := steering or (isinstance(picture, Snapshot) and picture.steered):
            ways = ": " + ", ".join(steering) if steering else ""
            parts.insert(1, Content.styled(f"steered{ways}", "bold $warning"))
        if dials.sector < 0:
            parts.insert(
                len(parts) - 1, Content.styled(f"sector −1 ({watch.preset.run.flip})", "$warning")
            )
        elif watch.preset.lattice and not steered:
            parts.append(Content("sector +1"))
        width = SLIDER // 2 if steered and self.size.width < WIDE else SLIDER
        knob = slider("T", values, dials.temperature, width).truncate(width + 11, pad=True)
        self.update(knob + "  " + Content(" · ").join(parts), layout=False)
