from bisect import bisect_left
from collections.abc import Sequence

from textual.content import Content
from textual.widgets import Static

from llm_lattice_tui.studies.dials import temperatures
from llm_lattice_tui.studies.watch import Watch
from llm_lattice_tui.text import counted

SLIDER = 20


def slider(name: str, values: Sequence[float], value: float, width: int) -> Content:
    knob = round(bisect_left(values, value) / max(1, len(values) - 1) * width)
    return Content.assemble(
        (f"{name} ", "bold"),
        ("━" * knob + "●", "$primary"),
        ("─" * (width - knob), "$frame"),
        (f" {value:.4g}" if isinstance(value, float) else f" {value}", "bold"),
    )


class Controls(Static):
    """The temperature, the speed and the sector."""

    def show(self, watch: Watch) -> None:
        dials, values = watch.dials, temperatures(watch.source)
        speed = f"{dials.speed:,g} sweeps/s"
        if watch.source.live:
            speed = counted(watch.source.calls, "call")
        flipped = f"sector −1 ({watch.preset.run.flip})"
        line = Content.assemble(
            slider("T", values, dials.temperature, SLIDER).truncate(SLIDER + 11, pad=True),
            ("  paused", "bold $warning") if dials.paused else "  running",
            f" · {speed}" + (" · " if watch.preset.lattice else ""),
            (flipped, "$warning") if dials.sector < 0 else "sector +1" * bool(watch.preset.lattice),
        )
        self.update(line, layout=False)
