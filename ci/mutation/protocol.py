"""Calls a driver without driftcheck, as docs/protocol.md describes."""

import io
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from tensors import Layout, Tensor

SECONDS_FOR_ALL_CALLS = 10


@dataclass(frozen=True)
class Call:
    op: str
    params: dict[str, str]
    inputs: dict[str, Tensor]
    output: Layout
    filler: int = 0x5A
    extras: tuple[str, ...] = ()  # a kernel that does not ask for these declines the call

    def numbers(self, key: str) -> list[float]:
        return [float(word) for word in self.params[key].split()]

    def number(self, key: str) -> float:
        return self.numbers(key)[0]

    def request(self) -> bytes:
        def line(kind: str, name: str, layout: Layout) -> str:
            return " ".join([kind, name, layout.dtype, *map(str, layout.shape)])

        lines = [f"run mine {self.op}"]
        lines += [f"param {key} {value}" for key, value in self.params.items()]
        lines += [f"extra {names}" for names in self.extras]
        lines += [line("input", name, tensor.layout) for name, tensor in self.inputs.items()]
        lines += [line("output", "y", self.output), f"filler {self.filler}", "\n"]
        return "\n".join(lines).encode() + b"".join(tensor.data for tensor in self.inputs.values())


def read_message(stream: io.BytesIO) -> list[list[str]]:
    """The words of each line up to an empty one. At the end of the stream there are no lines."""
    lines: list[list[str]] = []
    while line := stream.readline():
        if words := line.decode(errors="replace").split():
            lines.append(words)
        elif lines:
            break
    return lines


def read_requests(requests: bytes) -> Iterator[Call]:
    stream = io.BytesIO(requests)
    while lines := read_message(stream):
        params, inputs, extras = {}, {}, []
        for kind, name, *words in lines:
            if kind == "run":
                op = words[0]
            elif kind == "param":
                params[name] = " ".join(words)
            elif kind == "extra":
                extras.append(" ".join([name, *words]))
            elif kind == "input":
                layout = Layout(words[0], tuple(map(int, words[1:])))
                inputs[name] = Tensor(layout, stream.read(layout.size_in_bytes))
            elif kind == "output":
                output = Layout(words[0], tuple(map(int, words[1:])))
        yield Call(op, params, inputs, output, extras=tuple(extras))


def answers(
    command: list[str], folder: Path, calls: list[Call], seconds: float = SECONDS_FOR_ALL_CALLS
) -> list[Tensor | None]:
    """Each call's output. There is none if it was declined, or from a crash or a hang onward."""
    requests = b"".join(call.request() for call in calls)
    try:
        replies = subprocess.run(
            command, cwd=folder, input=requests, capture_output=True, timeout=seconds, check=False
        ).stdout
    except subprocess.TimeoutExpired as hang:
        replies = hang.stdout or b""
    stream = io.BytesIO(replies)
    read_message(stream)  # the greeting
    outputs: list[Tensor | None] = []
    for call in calls:
        size = call.output.size_in_bytes
        if ["ok"] in read_message(stream) and len(data := stream.read(size)) == size:
            outputs.append(Tensor(call.output, data))
        else:
            outputs.append(None)
    return outputs
