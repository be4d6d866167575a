"""Blue is +1 and orange is −1: a pair that colour-blind viewers tell apart."""

from textual.theme import Theme

DARK = Theme(
    name="lattice-dark",
    primary="#56B4E9",
    secondary="#E69F00",
    accent="#56B4E9",
    success="#3DBE96",
    warning="#F0C050",
    error="#FF7F6B",
    foreground="#DADFE6",
    background="#12161C",
    surface="#12161C",
    panel="#222A35",
    variables={"up": "#1F6FB2", "down": "#F2B33D", "frame": "#465264"},
)
