"""Make the manual's pictures of the app, and the README's animation, from the real app.

.venv/bin/python scripts/screens.py
"""

import asyncio
import os
import re
import tempfile
from pathlib import Path

from matplotlib.font_manager import FontProperties, findfont
from PIL import Image, ImageDraw, ImageFont
from rich.style import Style
from textual.strip import Strip

from llm_lattice_tui.app.frame import LatticeApp
from llm_lattice_tui.app.opening import open_session
from llm_lattice_tui.preset.loading import load_preset

OUT = Path(__file__).parent.parent / "docs" / "pictures"
COLUMNS, ROWS = 80, 24
# A cell, in pixels.
WIDE, HIGH = 10, 20
# What the film shows: the keys to press, and the frames that follow them. It opens on the app's
# first screen, and then goes to the tour's page on a shared bias and real cooperation.
SHOTS = [([], 25), (["l", *["full_stop"] * 5], 10), *[(["r"], 9)] * 5]
# Each still picture is the last frame of a film of its own, on this preset.
STILLS = {
    "lattice": ("demo", [([], 25)]),
    "tour": ("tour", [(["full_stop"] * 5, 10), *[(["r"], 12)] * 4]),
    "committee": ("lesson-committee", [(["full_stop"] * 2, 60)]),
    "game": ("lesson-game", [(["full_stop"], 15), *[(["r"], 15)] * 4, (["r"], 2), (["space"], 4)]),
    "network": ("stubborn-hubs", [([], 5)]),
}
FRAME_MS, LAST_FRAME_MS = 200, 700
FONTS = {
    bold: ImageFont.truetype(
        findfont(FontProperties(family="DejaVu Sans Mono", weight=weight)), 16.6
    )
    for bold, weight in ((False, "normal"), (True, "bold"))
}
# The upper and lower edge of each block, in cells. A font would leave seams between them.
BLOCKS = {"█": (0, 1), "▀": (0, 0.5), "▄": (0.5, 1)}
# The column and row of each bit of a braille character, which that font lacks.
DOTS = [(0, 0), (0, 1), (0, 2), (1, 0), (1, 1), (1, 2), (0, 3), (1, 3)]


def draw_cell(pen: ImageDraw.ImageDraw, x: int, y: int, glyph: str, style: Style) -> None:
    ink = style.color.get_truecolor() if style.color else "white"
    if glyph in BLOCKS:
        top, bottom = BLOCKS[glyph]
        pen.rectangle((x, y + top * HIGH, x + WIDE - 1, y + bottom * HIGH - 1), ink)
    elif 0 <= (bits := ord(glyph[0]) - 0x2800) < 256:
        for across, down in (dot for bit, dot in enumerate(DOTS) if bits >> bit & 1):
            left, top = x + 2 + 5 * across, y + 2 + 5 * down
            pen.rectangle((left, top, left + 1, top + 1), ink)
    else:
        # The bold face has no lines for frames.
        pen.text((x, y), glyph[0], ink, FONTS[bool(style.bold) and not "─" <= glyph <= "╿"])
        if glyph[1:]:
            pen.text((x, y - 9), "~", ink, FONTS[False])


def drawn(lines: list[Strip]) -> Image.Image:
    image = Image.new("RGB", (COLUMNS * WIDE, ROWS * HIGH))
    pen = ImageDraw.Draw(image)
    cells = [
        (column * WIDE, row * HIGH, glyph, style)
        for row, line in enumerate(lines)
        for column, (glyph, style) in enumerate(
            (glyph, style or Style())
            for text, style, _ in line
            for glyph in re.findall(".\u0303?", text)
        )
    ]
    for x, y, _, style in cells:
        if style.bgcolor:
            pen.rectangle((x, y, x + WIDE, y + HIGH), style.bgcolor.get_truecolor())
    for cell in cells:
        draw_cell(pen, *cell)
    return image


async def film(preset: str, shots: list[tuple[list[str], int]]) -> list[tuple[list[Strip], int]]:
    app, frames = LatticeApp(open_session(load_preset(preset), [])), []
    async with app.run_test(size=(COLUMNS, ROWS)) as pilot:
        for keys, count in shots:
            await pilot.press(*keys)
            while app.screen.session.status().preparing:
                await pilot.pause(0.01)
            for frame in range(1, count + 1):
                await asyncio.sleep(FRAME_MS / 1000)
                lines = app.screen._compositor.render_strips()
                frames.append((lines, LAST_FRAME_MS if frame == count else FRAME_MS))
    return frames


def animate() -> None:
    screens, durations = zip(*asyncio.run(film("demo", SHOTS)), strict=True)
    images = [*map(drawn, screens)]
    palette = images[0].quantize(64, Image.Quantize.FASTOCTREE)
    first, *rest = (image.quantize(palette=palette, dither=Image.Dither.NONE) for image in images)
    first.save(
        OUT / "tour.gif",
        save_all=True,
        append_images=rest,
        duration=durations,
        loop=0,
        optimize=True,
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home:
        os.environ["LLM_LATTICE_HOME"] = home
        animate()
        for name, (preset, shots) in STILLS.items():
            last, _ = asyncio.run(film(preset, shots))[-1]
            drawn(last).save(OUT / f"{name}.png", optimize=True)
