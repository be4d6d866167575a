"""Stored objects that gain keys over time without changing what earlier versions stored."""

from typing import Any, ClassVar

from pydantic import BaseModel, SerializerFunctionWrapHandler, model_serializer
from pydantic_core import ErrorDetails

# The newest format of results folders and recordings that this version reads.
NEWEST_FORMAT = 3


def complaint(error: ErrorDetails) -> str:
    """Return pydantic's complaint as words that can follow the name of the key."""
    return error["msg"].replace("Input should", "must").removeprefix("Value error, ")


class Versioned(BaseModel):
    """A model whose later keys are written only when they differ from their defaults.

    Hashes, folder names and stored presets are made from the dump of such a model. Leaving an
    unused key out keeps them as format 1 had them.
    """

    # The keys that the model had when it was first released. Never add to it.
    FIRST_KEYS: ClassVar[str] = ""

    def _later_keys(self) -> set[str]:
        return type(self).model_fields.keys() - self.FIRST_KEYS.split()

    def _is_default(self, key: str) -> bool:
        return bool(getattr(self, key) == type(self).model_fields[key].default)

    @model_serializer(mode="wrap")
    def _dumped(self, dump: SerializerFunctionWrapHandler) -> dict[str, Any]:
        return self._without_unused_later_keys(dump(self))

    def _without_unused_later_keys(self, data: dict[str, Any]) -> dict[str, Any]:
        unused = set(filter(self._is_default, self._later_keys()))
        return {key: value for key, value in data.items() if key not in unused}

    def needed_format(self) -> int:
        """Return the oldest format that can hold this object and all that is nested in it."""
        own = 1 if all(map(self._is_default, self._later_keys())) else 2
        nested = [
            item
            for _, value in self
            for item in (value if isinstance(value, list) else [value])
            if isinstance(item, Versioned)
        ]
        return max([own, *(item.needed_format() for item in nested)])
