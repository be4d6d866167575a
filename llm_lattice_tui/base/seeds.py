"""Seeds and keys that depend on their parts alone, on any machine."""

import hashlib
import json

_encoded = json.JSONEncoder(sort_keys=True).encode


def digest(*parts: object) -> str:
    return hashlib.sha256(_encoded(parts).encode()).hexdigest()


def seed(*parts: object, bits: int = 64) -> int:
    return int(digest(*parts)[:16], 16) >> (64 - bits)
