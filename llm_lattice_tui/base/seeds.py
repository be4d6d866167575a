"""Seeds and keys that depend on their parts alone, on any machine."""

import hashlib
import json


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


def seed(*parts: object, bits: int = 64) -> int:
    return int(digest(*parts)[:16], 16) >> (64 - bits)
