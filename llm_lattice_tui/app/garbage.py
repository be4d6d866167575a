"""Keeping the garbage collector's pauses shorter than anyone would notice on a key."""

import gc
import sys

# Python's own. Each frame leaves cycles behind, and the command line's larger threshold would save
# them up for one long pause.
THRESHOLD = 700


class Collector:
    """Holds the collector off from its creation until the first `tend`."""

    def __init__(self) -> None:
        self._modules = 0
        gc.disable()

    def tend(self) -> None:
        """Exempt what new imports have made from later collections, since it will stay."""
        if len(sys.modules) != self._modules:
            self._modules = len(sys.modules)
            gc.freeze()
            gc.set_threshold(THRESHOLD)
            gc.enable()
