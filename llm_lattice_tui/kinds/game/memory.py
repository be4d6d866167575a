"""What an agent of a game remembers. A word is given by its index among the labels."""

from collections.abc import Iterator
from itertools import product
from string import ascii_lowercase

# The agent's own word and its partner's at each meeting, oldest first.
Memory = tuple[tuple[int, int], ...]


def after(memory: Memory, own: int, partner: int, length: int) -> Memory:
    """Return the memory after one more meeting, if it holds `length` of them at most."""
    return (*memory, (own, partner))[-length:]


def agreeing(word: int, length: int) -> Memory:
    """Return the full memory of an agent who has only matched on this word."""
    return ((word, word),) * length


def shifted(memory: Memory, shift: int, words: int) -> Memory:
    """Return the memory with each word replaced by the one `shift` labels later.

    With two words and a shift of one, that is its mirror image.
    """
    return tuple(((own + shift) % words, (partner + shift) % words) for own, partner in memory)


def count_memories(words: int, length: int) -> int:
    return int((words ** (2 * length + 2) - 1) // (words**2 - 1))


def all_memories(words: int, length: int) -> Iterator[Memory]:
    meetings = [*product(range(words), range(words))]
    for count in range(length + 1):
        yield from product(meetings, repeat=count)


def memory_key(memory: Memory) -> str:
    """Return the memory as recordings and tables hold it, such as "ab bb"."""
    return " ".join(ascii_lowercase[own] + ascii_lowercase[partner] for own, partner in memory)


def parsed_memory(key: str) -> Memory:
    return tuple(
        (ord(meeting[0]) - ord("a"), ord(meeting[1]) - ord("a")) for meeting in key.split()
    )
