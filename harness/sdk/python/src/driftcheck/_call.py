"""What a kernel is given, and the ways in which it can answer without outputs."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import numpy.typing as npt

Array: TypeAlias = npt.NDArray[Any]

# NumPy has no bf16 or fp8, so those travel as their bits.
STORAGE = {
    "f16": "<f2",
    "bf16": "<u2",
    "f32": "<f4",
    "f64": "<f8",
    "f8e4m3fn": "u1",
    "f8e5m2": "u1",
    "i4": "i1",
    "u4": "u1",
    "i8": "i1",
    "u8": "u1",
    "i16": "<i2",
    "u16": "<u2",
    "i32": "<i4",
    "u32": "<u4",
    "i64": "<i8",
    "u64": "<u8",
}


class Unsupported(Exception):
    """Raised by a kernel that does not handle this case. The message says why."""


class Refused(Exception):
    """The op's own answer to invalid input. The message is its kind, such as `scale_count`."""


@dataclass(frozen=True)
class TensorSpec:
    """A tensor's driftcheck dtype, such as `bf16`, and its shape."""

    dtype: str
    shape: tuple[int, ...]

    @property
    def storage(self) -> np.dtype[Any]:
        """The NumPy dtype that holds it."""
        return np.dtype(STORAGE[self.dtype])


class Params:
    """Parameters by dotted key, such as `output.scale`.

    The singular methods decline a list, such as per-axis scales. The plural ones take a single
    value as a list of one.
    """

    def __init__(self, values: Mapping[str, list[str]], tensors: Collection[str] = ()) -> None:
        self._values = values
        self._tensors = {"output", *tensors}
        self._asked: set[str] = set()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Params) and self._values == other._values

    def __hash__(self) -> int:
        return hash(frozenset(self._values))

    def __contains__(self, key: str) -> bool:
        self._asked.add(key)
        return key in self._values

    def texts(self, key: str) -> list[str]:
        if key not in self:
            tensor, _, part = key.rpartition(".")
            if tensor in self._tensors and part in ("scale", "zero_point"):
                raise Unsupported(f"the case has no `{key}`, and the kernel takes one")
            raise LookupError(f"the request has no param {key}")
        return list(self._values[key])

    def numbers(self, key: str) -> list[float]:
        return [float(text) for text in self.texts(key)]

    def integers(self, key: str) -> list[int]:
        return [int(text) for text in self.texts(key)]

    def text(self, key: str) -> str:
        # The empty string is written as no value at all.
        return self._single(key) if self.texts(key) else ""

    def number(self, key: str) -> float:
        return float(self._single(key))

    def integer(self, key: str) -> int:
        return int(self._single(key))

    def flag(self, key: str) -> bool:
        text = self.text(key)
        if text not in ("true", "false"):
            raise ValueError(f"{key} is '{text}', not true or false")
        return text == "true"

    def only(self, key: str, value: str) -> None:
        """Declines unless the parameter has this value."""
        if self.text(key) != value:
            raise Unsupported(f"{key} is {self.text(key)}, and the kernel takes {value}")

    def _single(self, key: str) -> str:
        texts = self.texts(key)
        if len(texts) != 1:
            raise Unsupported(f"{key} has {len(texts)} values, and the kernel takes one")
        return texts[0]


@dataclass(frozen=True)
class Call:
    """One request: the op, its parameters, and its tensors' dtypes and shapes.

    `threads` is 1, unless the profile's `threads` lists other counts.
    """

    kernel: str
    op: str
    params: Params
    inputs: Mapping[str, TensorSpec]
    outputs: Mapping[str, TensorSpec]
    threads: int = 1

    def only(self, tensor: str, *dtypes: str) -> None:
        """Declines unless the named input or output has one of these dtypes."""
        dtype = (self.inputs.get(tensor) or self.outputs[tensor]).dtype
        if dtype not in dtypes:
            raise Unsupported(f"{tensor} is {dtype}, and the kernel takes {' or '.join(dtypes)}")
