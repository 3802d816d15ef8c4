"""The streamed ridge's memory, in a module that needs no torch, so that planning loads none."""

ROWS_PER_PASS = 2048
PILOT_ROWS = 40_000


def memory_for_ridge(features: int, inputs: int) -> int:
    """Bytes on each rank: the sums, their factor, the frequencies, and the rows in hand."""
    rows = ROWS_PER_PASS * (2 * features + 3 * inputs) + 2 * PILOT_ROWS * inputs
    return 6 * features**2 + 4 * (features * inputs + rows)
