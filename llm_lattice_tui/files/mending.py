"""Making a results folder whole again, after a crash or damage."""

from pathlib import Path

from llm_lattice_tui.files.folder import batch_file, batches, is_sound
from llm_lattice_tui.files.tables import RUN_TABLES, Columns


def finish_renames(path: Path) -> None:
    """Finish a batch whose first rename happened, and drop one that never got so far."""
    for table in RUN_TABLES:
        for temporary in (path / table).glob("*.tmp"):
            if (path / "series" / f"{temporary.stem}.parquet").exists():
                temporary.replace(temporary.with_suffix(".parquet"))
            else:
                temporary.unlink()


def drop_damaged(path: Path, schemas: dict[str, Columns], expected: set[str]) -> list[Path]:
    """Remove each batch that has a damaged file or lacks one, so that its runs are made again.

    Live runs are replayed from their journals, so this costs no model call. Gives the bad files.
    """
    bad, tables = [], [table for table in RUN_TABLES if table in schemas]
    for number in sorted({n for table in tables for n in batches(path / table)} - {0}):
        files = {table: batch_file(path / table, number) for table in tables}
        if damaged := [
            file
            for table, file in files.items()
            if (table in expected or file.exists()) and not is_sound(file, schemas[table])
        ]:
            bad += damaged
            for file in reversed(files.values()):
                file.unlink(missing_ok=True)
    alone = [("policy", number) for number in batches(path / "policy")]
    for table, number in alone + [(table, 0) for table in tables]:
        if (file := batch_file(path / table, number)).exists() and not is_sound(
            file, schemas[table]
        ):
            bad.append(file)
            file.unlink()
    return bad
