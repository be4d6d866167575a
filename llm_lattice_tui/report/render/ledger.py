"""Which files in a folder of figures an export wrote, and may therefore replace or delete."""

import csv
from contextlib import suppress
from hashlib import file_digest, sha256
from os.path import lexists
from pathlib import Path

from llm_lattice_tui.base.disk import write_whole

# A line for each file that was written, as `sha256sum` prints them.
LEDGER = ".llm-lattice-figures"
SUFFIXES = (".png", ".pdf", ".csv")
CAPTIONS, CAPTION_COLUMNS = "captions.csv", ["figure", "title", "caption"]
WARNINGS, WARNING_COLUMNS = "warnings.csv", ["study", "code", "message"]


class Ledger:
    """The files of one folder that still hold what an export put there."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        if (folder / LEDGER).is_file():
            self._lines = {*(folder / LEDGER).read_text("utf-8", "replace").splitlines()}
        else:
            files = (folder / name for name in _written_by_version_0_2(folder))
            self._lines = {_line_of(file) for file in files if file.is_file()}

    def holds(self, name: str) -> bool:
        file = self._folder / name
        return file.is_file() and _line_of(file) in self._lines

    def is_foreign(self, name: str) -> bool:
        return lexists(self._folder / name) and not self.holds(name)

    def write(self, name: str, data: bytes) -> None:
        # The ledger comes first, so that an export which is killed can be made again.
        line = f"{sha256(data).hexdigest()}  {name}"
        self._lines.add(line)
        self._save()
        write_whole(self._folder / name, data)
        if older := {each for each in self._lines if each.endswith(f"  {name}")} - {line}:
            self._lines -= older
            self._save()

    def _save(self) -> None:
        write_whole(self._folder / LEDGER, "".join(f"{e}\n" for e in sorted(self._lines)).encode())


def _line_of(file: Path) -> str:
    with file.open("rb") as opened:
        return f"{file_digest(opened, 'sha256').hexdigest()}  {file.name}"


def _written_by_version_0_2(folder: Path) -> list[str]:
    """Return the files of an export that kept no ledger, whose captions name its figures."""
    names = [WARNINGS] if _first_cells(folder / WARNINGS, WARNING_COLUMNS) is not None else []
    if (figures := _first_cells(folder / CAPTIONS, CAPTION_COLUMNS)) is not None:
        names += [CAPTIONS, *(figure + suffix for figure in figures for suffix in SUFFIXES)]
    return names


def _first_cells(file: Path, header: list[str]) -> list[str] | None:
    """Return the first cell of each row, or None unless the file is a table with this header."""
    if file.is_file():
        with suppress(ValueError, csv.Error), file.open(encoding="utf-8", newline="") as opened:
            rows = csv.reader(opened)
            if next(rows, None) == header:
                return [row[0] for row in rows if row]
    return None
