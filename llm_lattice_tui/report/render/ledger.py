"""Which files in a folder of figures an export wrote, and may therefore replace or delete."""

from hashlib import file_digest, sha256
from os.path import lexists
from pathlib import Path

from llm_lattice_tui.base.disk import write_whole

# A line for each file that was written, as `sha256sum` prints them.
LEDGER = ".llm-lattice-figures"


class Ledger:
    """The files of one folder that still hold what an export put there."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._lines = set[str]()
        if (folder / LEDGER).is_file():
            self._lines = {*(folder / LEDGER).read_text("utf-8", "replace").splitlines()}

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
