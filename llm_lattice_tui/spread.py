"""An order of work in which any beginning covers a whole range evenly."""


def spread_ranks(count: int) -> list[int]:
    """Return the turn of each of so many places: both ends, the middle, the quarters and so on."""
    order, gaps = [0, count - 1][:count], [(0, count - 1)]
    while gaps:
        # Within one level of halving, too, neighbours must not follow each other.
        level = [(low, high) for low, high in gaps if high - low > 1]
        gaps = [gap for a, b in level for gap in ((a, (a + b) // 2), ((a + b) // 2, b))]
        by_turn = sorted(range(len(level)), key=lambda index: f"{index:020b}"[::-1])
        order += [sum(level[index]) // 2 for index in by_turn]
    return sorted(range(count), key=order.__getitem__)
