from bisect import bisect_left

from textual.content import Content
from textual.widgets import Static

from llm_lattice_tui.studies.dials import temperatures
from llm_lattice_tui.studies.watch import Watch
from llm_lattice_tui.text import counted

SLIDER = 20


class Controls(Static):
    """The temperature, the speed and the sector."""

    def show(self, watch: Watch) -> None:
        dials, values = watch.dials, temperatures(watch.source)
        knob = round(bisect_left(values, dials.temperature) / max(1, len(values) - 1) * SLIDER)
        speed = f"{dials.speed:,g} sweeps/s"
        if watch.source.live:
            speed = counted(watch.source.calls, "call")
        flipped = f"sector −1 ({watch.preset.run.flip})"
        line = Content.assemble(
            ("T ", "bold"),
            ("━" * knob + "●", "$primary"),
            ("━" * (SLIDER - knob), "$frame"),
            (f" {dials.temperature:<7.4g}", "bold"),
            ("  paused", "bold $warning") if dials.paused else "  running",
            f" · {speed}" + (" · " if watch.preset.lattice else ""),
            (flipped, "$warning") if dials.sector < 0 else "sector +1" * bool(watch.preset.lattice),
        )
        self.update(line, layout=False)
