"""Where a kernel's inputs lie and what lies around them, and what it must leave as it was."""

import ctypes
import mmap
from dataclasses import dataclass

import numpy as np

from ._call import Array

MOST_BYTES = 4096
USUAL_FILLER = 0x5A
_C = ctypes.CDLL(None)


@dataclass(frozen=True)
class Needs:
    """What a kernel has declared that it needs of its inputs, in bytes."""

    alignment: int = 1
    over_read: int = 0

    def __post_init__(self) -> None:
        if not 1 <= self.alignment <= MOST_BYTES or self.alignment.bit_count() != 1:
            raise ValueError(f"alignment takes a power of two up to {MOST_BYTES}")
        if not 0 <= self.over_read <= MOST_BYTES:
            raise ValueError(f"over_read takes from 0 to {MOST_BYTES} bytes")


@dataclass(frozen=True)
class Surrounding:
    placement: str = "start"
    room: int = 0
    around: int = USUAL_FILLER
    threads: int = 1


class Placed:
    """A copy of an input between two guard pages. Touching one of those ends the process."""

    def __init__(self, given: Array, number: int, needs: Needs, surrounding: Surrounding) -> None:
        unit = max(needs.alignment, given.itemsize)
        # No two inputs are shifted alike.
        shifted = MOST_BYTES + unit * (2 * number + 1)
        room = needs.over_read + surrounding.room
        pages = -(-(shifted + given.nbytes + room) // mmap.PAGESIZE)
        whole = np.frombuffer(mmap.mmap(-1, (pages + 2) * mmap.PAGESIZE), np.uint8)
        memory = whole[mmap.PAGESIZE : -mmap.PAGESIZE]
        for guard in (whole.ctypes.data, memory.ctypes.data + memory.size):
            _C.mprotect(ctypes.c_void_p(guard), ctypes.c_size_t(mmap.PAGESIZE), 0)
        at_the_end = (memory.size - room - given.nbytes) // unit * unit
        start = {"shifted": shifted, "end": at_the_end}.get(surrounding.placement, 0)
        end = start + given.nbytes
        self._margins = {"before": memory[:start], "after": memory[end:]}
        for margin in self._margins.values():
            margin.fill(surrounding.around)
        self._around = surrounding.around
        self._given, self._bytes = given.reshape(-1).view(np.uint8), memory[start:end]
        self._bytes[:] = self._given
        self.array: Array = self._bytes.view(given.dtype).reshape(given.shape)

    def written_places(self) -> list[str]:
        places = [side for side, margin in self._margins.items() if (margin != self._around).any()]
        return places + ([] if np.array_equal(self._bytes, self._given) else ["inside"])


class SavedMode:
    """The floating-point mode, as it is now."""

    def __init__(self) -> None:
        # This has room for any system's fenv_t.
        self._environment = (ctypes.c_uint64 * 16)()
        _C.fegetenv(self._environment)
        self._results = _telling_results()

    def restore(self) -> list[str]:
        """Returns the parts that had changed."""
        results = _telling_results()
        _C.fesetenv(self._environment)
        return [part for part, result in results.items() if result != self._results[part]]


def _telling_results(
    one: float = 1.0, tiny: float = 1e-30, subnormal: float = 1e-310
) -> dict[str, object]:
    """The operands are arguments, so that Python does not work the results out as it compiles."""
    return {"rounding": (one + tiny, one - tiny), "flushing": subnormal * one > 0}
