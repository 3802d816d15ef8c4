"""Short digests, which tell whether a result came from the same contents."""

import hashlib
import json

import numpy as np


def digest(*parts: object) -> str:
    """Of arrays, and of anything that JSON can hold."""
    total = hashlib.sha256()
    for part in parts:
        is_array = isinstance(part, np.ndarray | np.generic)
        total.update(
            np.asarray(part).tobytes() if is_array else json.dumps(part, sort_keys=True).encode()
        )
    return total.hexdigest()[:16]
