"""Tensors as the driver protocol carries them."""

import math
import re
from dataclasses import dataclass
from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
FLOATS: dict[str, Any] = {
    "f16": np.float16,
    "bf16": ml_dtypes.bfloat16,
    "f32": np.float32,
    "f64": np.float64,
}
STORAGE: dict[str, Any] = {**FLOATS, "i8": np.int8, "u8": np.uint8, "i32": np.int32}


@dataclass(frozen=True)
class Layout:
    dtype: str
    shape: tuple[int, ...]

    @property
    def size_in_bytes(self) -> int:
        bits = int(re.findall(r"\d+", self.dtype)[0])
        return math.prod(self.shape) * max(bits // 8, 1)


@dataclass(frozen=True)
class Tensor:
    layout: Layout
    data: bytes

    @staticmethod
    def of(dtype: str, values: Array) -> "Tensor":
        return Tensor(Layout(dtype, values.shape), values.astype(STORAGE[dtype]).tobytes())

    def values(self) -> Array:
        stored = np.frombuffer(self.data, STORAGE[self.layout.dtype])
        with np.errstate(invalid="ignore"):  # a signalling NaN
            return stored.astype(np.float64).reshape(self.layout.shape)
