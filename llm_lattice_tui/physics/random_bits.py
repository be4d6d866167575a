"""The random numbers of every kernel. They come from a counter, so no state is carried."""

from typing import Any

from numpy import uint64


def random_bits(key: Any, number: Any) -> Any:
    """Return the 64 bits with this number, from SplitMix64 (Steele, Lea and Flood 2014)."""
    z = key + number * uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> uint64(30))) * uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> uint64(27))) * uint64(0x94D049BB133111EB)
    return z ^ (z >> uint64(31))
