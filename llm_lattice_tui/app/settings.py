"""What the app remembers from one start to the next."""

import json
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, ValidationError

from llm_lattice_tui.base import paths
from llm_lattice_tui.base.disk import read_bytes, write_whole
from llm_lattice_tui.errors import InputError, LatticeError

FORMAT = 1
MAX_BYTES = 2**20


class Settings(BaseModel):
    """The settings, each with a default. Unknown ones, from a later version, are kept."""

    model_config = ConfigDict(extra="allow", frozen=True, strict=True)

    format: int = FORMAT
    theme: Literal["dark", "light"] = "dark"
    # Whether the way to the user's own models has been pointed out.
    welcomed: bool = False
    # Whether the Live screen shows more numbers and fewer words.
    details: bool = False
    # The files and folders that were last opened or saved, the latest first.
    recent: list[str] = []


def read_settings() -> Settings:
    path = paths.settings_file()
    try:
        if not path.exists():
            return Settings()
        data = json.loads(read_bytes(path, MAX_BYTES))
        if data["format"] > FORMAT:
            raise InputError(
                f"{path}: settings format {data['format']} is newer than this version reads "
                f"({FORMAT}); upgrade llm-lattice"
            )
        return Settings.model_validate(data)
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror})") from None
    except ValidationError as error:
        cause = "{loc[0]}: {msg}".format(**error.errors()[0])
    except (ValueError, RecursionError) as error:
        cause = str(error)
    except (KeyError, TypeError):
        cause = "it has no format number"
    raise InputError(f"{path} is damaged ({cause}); mend or delete it")


def update_settings(changes: dict[str, Any]) -> None:
    """Write changes, keeping another app's. A file that cannot be read is left as it is."""
    path = paths.settings_file()
    settings = Settings.model_validate(read_settings().model_dump() | changes)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        write_whole(path, (settings.model_dump_json(indent=2) + "\n").encode())
    except OSError as error:
        raise LatticeError(f"cannot write {path}: {error.strerror}") from None
