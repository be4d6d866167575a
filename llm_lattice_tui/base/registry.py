"""The kinds of study, and how all other code finds their parts.

A kind is a folder in `kinds`, and every kind uses the same file for the same job. A file is
imported when it is first needed, so that the app's first frame waits for no other kind.
"""

from collections.abc import Iterator, Mapping
from importlib import import_module
from importlib.util import find_spec
from typing import TypeVar

KINDS = ("lattice", "group", "committee", "network", "game")

Part = TypeVar("Part")


class Parts(Mapping[str, Part]):
    """The object of one name in one file of each kind, by kind. A kind may lack the file."""

    def __init__(self, file: str, name: str) -> None:
        self._modules = {kind: f"llm_lattice_tui.kinds.{kind}.{file}" for kind in KINDS}
        self._name = name

    def __getitem__(self, kind: str) -> Part:
        if kind not in self:
            raise KeyError(kind)
        part: Part = getattr(import_module(self._modules[kind]), self._name)
        return part

    def __contains__(self, kind: object) -> bool:
        return kind in KINDS and find_spec(self._modules[str(kind)]) is not None

    def __iter__(self) -> Iterator[str]:
        return (kind for kind in KINDS if kind in self)

    def __len__(self) -> int:
        return sum(1 for _ in self)
