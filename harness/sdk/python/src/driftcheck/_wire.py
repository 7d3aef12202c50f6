"""The protocol's messages as bytes."""

from collections.abc import Iterable
from dataclasses import dataclass
from io import BufferedIOBase
from urllib.parse import unquote

import numpy as np

from ._call import STORAGE, Array, Call, Params, TensorSpec
from ._surroundings import Surrounding


class ProtocolError(Exception):
    """A fault after which the two sides cannot find each other's place in the stream."""


@dataclass(frozen=True)
class Request:
    call: Call
    inputs: dict[str, Array]
    surroundings: list[Surrounding]
    is_marked: bool
    # The kernel must ask for one name of each. The first is the one that the case has.
    extras: list[list[str]]


def read_request(stream: BufferedIOBase) -> Request | None:
    """The next request, or None at the end of input."""
    header = _read_header(stream)
    if not header:
        return None
    kernel = op = ""
    params: dict[str, list[str]] = {}
    specs: dict[str, dict[str, TensorSpec]] = {"input": {}, "output": {}}
    surroundings = []
    for words in header:
        match words:
            case ["run", name, offered, *_]:
                kernel, op = name, offered
            case ["param", key, *values]:
                params[key] = [unquote(value) for value in values]
            case ["input" | "output" as kind, name, *description]:
                specs[kind][name] = _parse_spec(name, description)
            case ["surrounding", placement, room, around, _, threads, *_]:
                surroundings.append(Surrounding(placement, int(room), int(around), int(threads)))
    arrays = {name: _read_array(stream, name, spec) for name, spec in specs["input"].items()}
    call = Call(
        kernel,
        op,
        Params(params, [*specs["input"], *specs["output"]]),
        specs["input"],
        specs["output"],
    )
    extras = [words[1:] for words in header if words[:1] == ["extra"] and words[1:]]
    return Request(call, arrays, surroundings, ["mark"] in header, extras)


def write_message(stream: BufferedIOBase, lines: Iterable[str], arrays: Iterable[Array]) -> None:
    header = "".join(" ".join(line.splitlines()) + "\n" for line in lines) + "\n"
    stream.write(header.encode(errors="replace"))
    # Unlike `tobytes`, this copies an array only if its elements are out of order.
    stream.writelines(array.ravel().view(np.uint8).data for array in arrays)
    stream.flush()


def _read_header(stream: BufferedIOBase) -> list[list[str]]:
    header: list[list[str]] = []
    for line in stream:
        if line != b"\n":
            header.append([word.decode(errors="replace") for word in line.split()])
        elif header:
            return header
    if header:
        raise ProtocolError("input ended inside a request's header")
    return header


def _parse_spec(name: str, description: list[str]) -> TensorSpec:
    if not description:
        raise ProtocolError(f"tensor {name} has no dtype")
    dtype, *dimensions = description
    if dtype not in STORAGE:
        raise ProtocolError(f"unknown dtype '{dtype}'")
    for text in dimensions:
        if not text.isdecimal():
            raise ProtocolError(f"tensor {name} has the dimension '{text}'")
    return TensorSpec(dtype, tuple(map(int, dimensions)))


def _read_array(stream: BufferedIOBase, name: str, spec: TensorSpec) -> Array:
    array = np.empty(spec.shape, spec.storage)
    if stream.readinto(array.reshape(-1).view(np.uint8).data) != array.nbytes:
        raise ProtocolError(f"input ended inside tensor {name}")
    return array
