"""When a crowd of LLM agents agrees, is that cooperation or one shared bias repeated?"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from llm_lattice_tui.agents.agent import View
    from llm_lattice_tui.api import fit, load, probe, run, simulate

__version__ = "0.3.0"
__all__ = ["View", "fit", "load", "probe", "run", "simulate"]


def __getattr__(name: str) -> Any:
    # Lazy, so that `--help` and the app's first frame do not wait for Polars and numba.
    if name in __all__:
        home = "agents.agent" if name == "View" else "api"
        return getattr(import_module(f"{__name__}.{home}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
