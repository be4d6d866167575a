"""Blue is +1 and orange is −1: a pair that colour-blind viewers tell apart.

The curves' colours are Okabe and Ito's, made to stand out from each background. The greys are
nearly neutral, or a terminal with 256 colours would turn them navy.
"""

from textual.theme import Theme

# The places in the palette for curves that stand for no label, since blue and orange are labels.
NEUTRAL = (2, 3)


def _variables(up: str, down: str, frame: str, curves: str) -> dict[str, str]:
    return {"up": up, "down": down, "frame": frame} | {
        f"curve-{index}": colour for index, colour in enumerate(curves.split())
    }


DARK = Theme(
    name="lattice-dark",
    primary="#56B4E9",
    secondary="#E69F00",
    accent="#56B4E9",
    success="#3DBE96",
    warning="#F0C050",
    error="#FF7F6B",
    foreground="#DEE0E3",
    background="#15171B",
    surface="#15171B",
    panel="#282C34",
    variables=_variables(
        "#1F6FB2", "#F2B33D", "#535A66", "#56B4E9 #E69F00 #14B085 #CC79A7 #A0A0A0 #E56A10 #F0E442"
    ),
)
LIGHT = Theme(
    name="lattice-light",
    dark=False,
    primary="#00629B",
    secondary="#A86800",
    accent="#00629B",
    success="#007454",
    warning="#8A5A00",
    error="#B3300F",
    foreground="#1E2024",
    background="#FAFAFA",
    surface="#FAFAFA",
    panel="#E2E4E6",
    variables=_variables(
        "#1A5F9C", "#E69F00", "#9A9FA6", "#0072B2 #B87800 #008560 #B0508A #707070 #C04000 #303030"
    ),
)
THEMES = {"dark": DARK, "light": LIGHT}


def palette(theme: Theme) -> list[str]:
    """Return the colours of curves, which a stylesheet or a Content knows as $curve-0, $curve-1…"""
    return [colour for name, colour in theme.variables.items() if name.startswith("curve-")]
