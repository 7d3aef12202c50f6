"""What every runtime's driver does for `driftcheck trace`. docs/protocol.md describes these calls.

Files and tensors can all travel over the driver protocol, so the driver may be on another machine.
On the same one, it reads and writes tensors in the trace's own files.
"""

import math
import os
import signal
import subprocess
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from driftcheck import Array, Call, Driver, TensorSpec, Unsupported

# ONNX's numbers for the types that NumPy has. A value of any other type stays inside the runtime.
TYPE_NUMBERS = {
    "float32": 1,
    "uint8": 2,
    "int8": 3,
    "uint16": 4,
    "int16": 5,
    "int32": 6,
    "int64": 7,
    "bool": 9,
    "float16": 10,
    "float64": 11,
    "uint32": 12,
    "uint64": 13,
}
SECONDS_FOR_AN_EVALUATION = 20
CALLS = "write link read configure optimise run time evaluate share keep outputs"


@contextmanager
def evaluating() -> Iterator[None]:
    """Declines the call if the reference fails, or takes too long."""

    def give_up(*_: object) -> None:
        raise TimeoutError(f"it takes more than {SECONDS_FOR_AN_EVALUATION} s")

    signal.signal(signal.SIGALRM, give_up)
    signal.alarm(SECONDS_FOR_AN_EVALUATION)
    try:
        yield
    except NotImplementedError as lacking:
        raise Unsupported(f"there is no reference for {lacking}") from None
    except Exception as failure:  # noqa: BLE001 - a reference may fail in any way.
        raise Unsupported(f"the reference failed: {failure}") from None
    finally:
        signal.alarm(0)


def slots(call: Call) -> Iterator[tuple[str, int, TensorSpec]]:
    """Where the trace keeps some tensors: a file and an offset for each."""
    for slot in call.params.texts("slots"):
        file, offset, dtype, *shape = slot.split(",")
        yield file, int(offset), TensorSpec(dtype, tuple(map(int, shape)))


def mapped(file: str, offset: int, spec: TensorSpec) -> Array:
    # A file that is opened only to be read would count as one that the driver depends on.
    with open(file, "r+b") as opened:
        array = np.memmap(opened, spec.storage, "r", offset, (math.prod(spec.shape),))
    return np.asarray(array).reshape(spec.shape)


def given_tensors(call: Call, inputs: dict[str, Array]) -> dict[str, Array]:
    """The inputs of a run by their names, whether they were sent or are kept in a file."""
    given = {name: inputs[f"in{at}"] for at, name in enumerate(call.params.texts("inputs"))}
    for name, slot in zip(call.params.texts("kept"), slots(call), strict=True):
        given[name] = mapped(*slot)
    return given


def given_options(call: Call) -> dict[str, str]:
    return dict(zip(call.params.texts("keys"), call.params.texts("values"), strict=True))


class ModelCalls(ABC):
    """A scratch folder of files, and the outputs of the last run. A runtime adds the other CALLS."""

    def __init__(self) -> None:
        self._outputs: list[Any] = []

    def offer(self, driver: Driver, kernel: str) -> None:
        for name in CALLS.split():
            driver.kernel(kernel, f"model.{name}")(getattr(self, name))

    @abstractmethod
    def _forget(self) -> None:
        """Frees the last model, and its inputs and outputs."""

    @abstractmethod
    def _type_and_shape(self, output: Any) -> tuple[str, list[int]]:
        """The type has NumPy's name, if NumPy has it."""

    @abstractmethod
    def _as_array(self, output: Any) -> Array:
        """The protocol has no booleans, so they travel as bytes."""

    @cached_property
    def _folder(self) -> tempfile.TemporaryDirectory[str]:
        folder = tempfile.TemporaryDirectory(prefix="driftcheck-")
        # The folder may hold gigabytes of weights, and Python cannot tidy up if it is ended in the
        # middle of a run. This shell outlives it, and sees its pipe close however it ends.
        self._cleaner = subprocess.Popen(
            ["sh", "-c", 'read -r _; rm -rf -- "$0"', folder.name],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        return folder

    def _path(self, call: Call, key: str) -> Path:
        path = Path(os.path.normpath(Path(self._folder.name, call.params.text(key))))
        if not path.is_relative_to(self._folder.name):
            raise ValueError(f"{call.params.text(key)} is outside the driver's folder")
        return path

    def write(self, call: Call, data: Array) -> None:
        # Another model is on its way, so the last one can make room.
        self._forget()
        path = self._path(call, "file")
        path.parent.mkdir(parents=True, exist_ok=True)
        with open(path, "ab" if call.params.flag("append") else "wb") as file:
            file.write(data.data)

    def link(self, call: Call) -> None:
        path = Path(call.params.text("path"))
        facts = path.stat() if os.path.isfile(path) else None
        identity = facts and f"{facts.st_ino},{facts.st_size},{int(facts.st_mtime)}"
        if identity != call.params.text("identity"):
            raise Unsupported("this machine does not have that file")
        self._path(call, "file").symlink_to(path)

    def read(self, call: Call) -> Array:
        offset, count = call.params.integer("offset"), call.outputs["data"].shape[0]
        return np.fromfile(self._path(call, "file"), np.uint8, count, offset=offset)

    def _describe_outputs(self, call: Call) -> Array:
        """A row for each output: its type's number, its rank, and then its shape."""
        rows = np.zeros(call.outputs["shapes"].shape, np.uint64)
        for row, output in zip(rows, self._outputs, strict=True):
            dtype, shape = self._type_and_shape(output)
            description = [TYPE_NUMBERS.get(dtype, 0), len(shape), *shape][: len(row)]
            row[: len(description)] = description
        return rows

    def _output(self, name: str) -> Array:
        return self._as_array(self._outputs[int(name.removeprefix("out"))])

    def outputs(self, call: Call) -> dict[str, Array]:
        """Some of the last run's outputs, as `outN` for the one at position N."""
        arrays = {name: self._output(name) for name in call.outputs}
        self._outputs = []
        return arrays

    def share(self, call: Call) -> np.uint64:
        """The number at the start of a file of the trace's, if this is the machine that has it."""
        try:
            return np.uint64(mapped(call.params.text("file"), 0, call.outputs["token"]))
        except (OSError, ValueError) as obstacle:
            raise Unsupported(str(obstacle)) from None

    def keep(self, call: Call) -> None:
        """Like `outputs`, but writes them into the trace's files."""
        for name, (file, offset, _) in zip(call.params.texts("outputs"), slots(call), strict=True):
            with open(file, "r+b") as opened:
                opened.seek(offset)
                opened.write(self._output(name).ravel().data)
        self._forget()
