"""Working through a long array a piece at a time."""


def pieces(count: int, size: int) -> list[slice]:
    """Consecutive slices of range(count), each of `size` but the last."""
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]
