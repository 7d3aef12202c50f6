"""4-bit tensors as the libraries store them: two to a byte, the first in the low half."""

import numpy as np

from driftcheck import Array

DTYPES = ("i4", "u4")


def pack(values: Array) -> Array:
    halves = np.pad(values.ravel().view(np.uint8) & 15, (0, values.size % 2))
    return np.asarray(halves[0::2] | halves[1::2] << 4)


def unpack(packed: Array, count: int) -> Array:
    """Extends the sign if the bytes are signed."""
    return np.ravel(np.stack([packed << 4, packed], axis=1) >> 4)[:count]
