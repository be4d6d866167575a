"""The table of critical exponents, which lattices and networks share."""

from llm_lattice_tui.analysis.lattice.scaling import Scaling
from llm_lattice_tui.analysis.lattice.universality import CLASSES, SYMBOLS
from llm_lattice_tui.report.listings import NONE, Listing, cell

KEY = (
    "At T_c the agreement falls as L^(−β/ν), the Binder curve steepens as L^(1/ν), N⟨m²⟩ grows as "
    "L^(γ/ν) and τ as L^z.\n≠ marks what rules a class out. z and the Binder cumulant cannot."
)


def exponent_listings(scaling: Scaling | None) -> list[Listing]:
    """Return the measured exponents beside those of the known classes, unless withheld."""
    if not (scaling and (found := scaling.universality).estimates):
        return []

    def known(name: str, key: str) -> str:
        if (value := found.known(name).get(key)) is None:
            return NONE
        return f"{'≠ ' if key in found.objections[name] else ''}{value:.4g}"

    rows = [
        [symbol, cell(found.estimates.get(key)), *(known(name, key) for name in CLASSES)]
        for key, symbol in SYMBOLS.items()
    ]
    rows.append(["compatible", "", *("no" if why else "yes" for why in found.objections.values())])
    title = f"Critical exponents, L = {', '.join(map(str, found.sizes))}, T = {found.temperature}"
    return [Listing(title, ["", "measured", *CLASSES], rows, key=KEY)]
