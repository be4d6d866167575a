"""The lesson on games keeps its promises, when it is read with the keys that it names."""

import math

import pytest
from pilots import app_on, press, screen_text, until, until_shown

from llm_lattice_tui.preset.loading import load_preset

RUNS = 60


async def wins_of(pilot):
    """Press r each time that they have agreed, and return the tally."""
    session = pilot.app.screen.session
    for _ in range(RUNS):
        await until(pilot, lambda: session._crowd.ready)
        while not session.snapshot().is_over:
            with session.crowd() as live:
                live.advance(100 * 24, narrate=False)
                if live.lacking:
                    live.crowd.table.fill(live.lacking, live.crowd.progress)
        await press(pilot, "r")
    return session.snapshot().wins


@pytest.mark.slow
async def test_the_lesson():
    texts = [" ".join(step.text.split()) for step in load_preset("lesson-game").step]
    async with app_on("lesson-game", paused=True).run_test() as pilot:
        await until_shown(pilot, "1/4 One agent alone")
        await until_shown(pilot, "Alone ●\xa0Q\xa047\xa0±\xa02%")
        assert "about half of the time" in texts[0]
        assert "Llama 3.1 70B, replayed" in screen_text(pilot.app)

        await press(pilot, ".")
        await until_shown(pilot, "2/4 A crowd")
        assert "Press r each time they have: M wins nearly every run" in texts[1]
        assert pilot.app.screen.session.source.settings.memory == 5
        wins = await wins_of(pilot)
        assert (wins[0] + wins[1], wins[1] >= 0.95 * RUNS) == (RUNS, True)

        await press(pilot, ".")
        await until(pilot, lambda: pilot.app.screen.session.mirrors)
        assert all(each in texts[2] for each in ("Press w", "M 88%", "Q only 52%"))
        await press(pilot, "w")
        await until_shown(pilot, '"M/Q Q/M" (its own word first) it says "M" 88%')
        await until_shown(pilot, '"Q/M M/Q" it says "Q" 52%')

        await press(pilot, "escape", ".")
        await until_shown(pilot, "4/4 The control")
        assert "Press r each time: now each word wins about half" in texts[3]
        wins = await wins_of(pilot)
        assert wins[0] + wins[1] == RUNS
        assert wins[0] == pytest.approx(RUNS / 2, abs=3 * math.sqrt(RUNS / 4))
