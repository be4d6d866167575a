"""What the file picker offers: recent files, presets, and what lies in a folder."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from llm_lattice_tui.base.paths import expanded, shown_path
from llm_lattice_tui.base.text import printable
from llm_lattice_tui.errors import InputError
from llm_lattice_tui.preset.loading import catalogue

WHOLE_FOLDER = "./"


class Offer(NamedTuple):
    # As it is shown and typed. A folder's ends in a slash.
    name: str
    # A bundled name, or a whole path.
    target: str
    note: str = ""
    # Whether it is a recent file from outside the working folder.
    is_elsewhere: bool = False

    @property
    def is_folder(self) -> bool:
        return self.name.endswith("/")


def split_typed(text: str) -> tuple[str, str]:
    """Return the folder that a typed path starts with, or "", and the rest of the text."""
    folder, slash, rest = text.rpartition("/")
    return folder + slash, rest


def offers_in(typed_folder: str) -> list[Offer]:
    """Return what lies in a folder, by name. No file is opened, since there may be very many."""
    try:
        folder = expanded(typed_folder).absolute()
        with os.scandir(folder) as entries:
            found = [_offer(entry) for entry in entries]
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", error)
        raise InputError(
            printable(f"cannot list {typed_folder or 'this folder'}: {cause}")
        ) from None
    whole = Offer(WHOLE_FOLDER, str(folder), "all the results or logs in this folder")
    parent = Offer("../", os.path.normpath(folder / ".."))
    return [whole, parent, *sorted(found, key=lambda each: each.name.casefold())]


def _offer(entry: os.DirEntry[str]) -> Offer:
    try:
        return Offer(entry.name + "/" * entry.is_dir(), entry.path)
    except OSError:  # a link that leads in a circle
        return Offer(entry.name, entry.path)


def first_offers(recent: Sequence[str], *, presets: bool) -> list[Offer]:
    """Return the recent files, the user's and the bundled presets, and then all that is here."""
    offers = [_recent(path) for path in recent if os.path.exists(path)]  # noqa: PTH110
    try:
        _, *here = offers_in("")
    except InputError:  # the working folder is gone or closed, and the rest is still of use
        here = []
    if presets:
        offers.append(Offer("./", "", "browse the working folder"))
        offers += [each._replace(note="your preset") for each in here if _is_preset(each)]
        entries = sorted(catalogue(), key=lambda e: (e.agent != "lesson", e.name != "tour"))
        for entry in entries:
            needs = "needs a server: " if entry.agent == "model" else ""
            offers.append(Offer(entry.name, entry.name, needs + entry.description))
    unique: dict[str, Offer] = {}
    for offer in offers + here:
        unique.setdefault(offer.target, offer)
    return list(unique.values())


def _recent(path: str) -> Offer:
    name = Path(path).name + "/" * os.path.isdir(path)  # noqa: PTH112
    if (folder := shown_path(Path(path).parent)) == ".":
        return Offer(name, path, "recent")
    return Offer(name, path, f"recent, in {folder}", is_elsewhere=True)


def _is_preset(offer: Offer) -> bool:
    return offer.name.lower().endswith(".toml") and offer.name != "pyproject.toml"


def matching(offers: Sequence[Offer], query: str) -> list[Offer]:
    """Return the offers that hold every word of the query, those whose name fits best first.

    Hidden files are left out unless the query starts with a dot.
    """
    wanted = query.casefold().strip()
    parts, ranked = wanted.split(), []
    for offer in offers:
        name = offer.name.casefold()
        if name.startswith(".") and name.strip("./") and not wanted.startswith("."):
            continue
        if all(part in name or part in offer.note.casefold() for part in parts):
            fits = (
                offer.name.removesuffix("/") == query,
                name.removesuffix("/") == wanted,
                name.startswith(wanted),
                all(part in name for part in parts),
                not (wanted and offer.is_elsewhere),
            )
            ranked.append((fits, offer))
    return [offer for _, offer in sorted(ranked, key=lambda each: each[0], reverse=True)]
