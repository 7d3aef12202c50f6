"""Registers kernels, and answers the harness's calls with them."""

import inspect
import os
import platform
import struct
import sys
import traceback
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any, TypeAlias, TypeVar

import numpy as np

from ._call import Array, Call, Refused, Unsupported
from ._files import READ_FILES
from ._marks import MARKS
from ._surroundings import Needs, Placed, SavedMode, Surrounding
from ._wire import ProtocolError, Request, read_request, write_message

Outputs: TypeAlias = Array | np.generic | Mapping[str, Array | np.generic] | None
Kernel = TypeVar("Kernel", bound=Callable[..., Outputs])

REFERENCE = "@reference"
# A kernel makes its own outputs, so there is nothing to fill.
FEATURES = ["filler", "surroundings", "guard_pages", "files", "pipelining", "marks", "extras"]
# By the machine's name and the process's width: 32-bit Python may run on a 64-bit Arm kernel.
TARGETS = {
    ("x86_64", 64): "x86_64",
    ("aarch64", 64): "aarch64",
    ("arm64", 64): "aarch64",
    ("aarch64", 32): "armv7",
    ("armv7l", 32): "armv7",
    ("armv8l", 32): "armv7",
    ("riscv64", 64): "riscv64",
    ("i686", 32): "i686",
    ("x86_64", 32): "i686",
}


class Driver:
    """A set of kernels, served over stdin and stdout."""

    def __init__(self) -> None:
        self._functions: dict[tuple[str, str], Callable[..., Outputs]] = {}
        self._needs: dict[tuple[str, str], Needs] = {}
        self._facts = {"python": platform.python_version(), "numpy": np.__version__}
        if libc := " ".join(platform.libc_ver()).strip():
            self._facts["libc"] = libc

    def kernel(
        self, name: str, op: str, *, alignment: int = 1, over_read: int = 0
    ) -> Callable[[Kernel], Kernel]:
        """Offers the decorated function as `op` of the kernel `name`.

        It is called with the `Call`, and each input as a keyword argument. A case with an optional
        input that the function does not name is declined. It returns the op's one
        output, a dict of several, or None for none, in exactly the requested dtype and shape.

        An input is aligned only to its element, and nothing past its end may be read, unless
        `alignment` and `over_read` declare more bytes.
        """
        key = _checked_word(name), _checked_word(op)
        needs = Needs(alignment, over_read)

        def register(function: Kernel) -> Kernel:
            if key in self._functions:
                raise ValueError(f"{name} offers {op} twice")
            self._functions[key], self._needs[key] = function, needs
            return function

        return register

    def reference(self, op: str) -> Callable[[Kernel], Kernel]:
        """Offers the decorated function as the one that makes the goldens of a `custom.*` op."""
        return self.kernel(REFERENCE, op)

    def fact(self, key: str, text: str) -> None:
        """Adds a line to the run's record, such as a library's version."""
        self._facts[_checked_word(key)] = text

    def serve(self) -> None:
        """Answers calls until input ends. From here on, all printing goes to stderr."""
        # No flush first: text that Python or C still holds belongs on stderr too.
        with open(os.dup(1), "wb") as replies, open(0, "rb", closefd=False) as requests:
            os.dup2(2, 1)
            write_message(replies, self._greeting(), [])
            try:
                while request := read_request(requests):
                    for lines, arrays in self._replies(request):
                        # So that what a kernel printed is logged with its own trial.
                        sys.stdout.flush()
                        write_message(replies, [*lines, *READ_FILES.take_lines()], arrays)
            except ProtocolError as error:
                print(f"driftcheck: {error}", file=sys.stderr)
                sys.exit(2)

    def _greeting(self) -> list[str]:
        # An import may have left half a line on stdout, so the greeting starts a new one.
        lines = ["", "driftcheck 1"]
        pointer_bits = 8 * struct.calcsize("P")
        if target := TARGETS.get((platform.machine(), pointer_bits)):
            lines.append(f"target {target}")
        lines += [f"fact {key} {text}" for key, text in self._facts.items()]
        lines += [f"feature {feature}" for feature in FEATURES]
        lines += [f"process {os.getpid()}", *READ_FILES.take_lines()]
        for name, op in self._functions:
            lines.append(f"reference {op}" if name == REFERENCE else f"kernel {name} {op}")
        return lines

    def _replies(self, request: Request) -> Iterator[tuple[list[str], list[Array]]]:
        """A reply for each surrounding, for as long as the kernel gives outputs."""
        call, inputs, surroundings = request.call, request.inputs, request.surroundings
        needs = self._needs.get((call.kernel, call.op), Needs())
        # Such a request may carry a model's largest tensors, which are not worth copying.
        if not surroundings and needs == Needs():
            status, arrays = self._answer(call, inputs, request)
            yield [status], arrays
            return
        first = None
        for surrounding in surroundings or [Surrounding()]:
            placed = {
                name: Placed(given, number, needs, surrounding)
                for number, (name, given) in enumerate(inputs.items())
            }
            mode = SavedMode()
            copies = {name: tensor.array for name, tensor in placed.items()}
            in_threads = replace(call, threads=surrounding.threads)
            status, arrays = self._answer(in_threads, copies, request)
            breaches = [f"breach mode {part}" for part in mode.restore()]
            if status != "ok":
                yield [status], []
                return
            for name, tensor in placed.items():
                breaches += [f"breach write {name} {place}" for place in tensor.written_places()]
            outputs = [array.tobytes() for array in arrays]
            yield (["same", *breaches], []) if outputs == first else (["ok", *breaches], arrays)
            first = outputs if first is None else first

    def _answer(
        self, call: Call, inputs: Mapping[str, Array], request: Request
    ) -> tuple[str, list[Array]]:
        if not call.kernel:
            return "error the request names no kernel and op", []
        function = self._functions.get((call.kernel, call.op))
        if function is None:
            return f"error {call.kernel} does not offer {call.op}", []
        named = inspect.signature(function).parameters if request.extras else {}

        def unasked(extras: Iterable[list[str]]) -> tuple[str, list[Array]] | None:
            """A kernel that never asks for an extra computes something else, or fails for want of it."""
            for names in extras:
                if not any(
                    name in named if name in inputs else name in call.params._asked
                    for name in names
                ):
                    return (
                        f"unsupported the case has `{names[0]}`, and the kernel never asked for that",
                        [],
                    )
            return None

        if declined := unasked(names for names in request.extras if names[0] in inputs):
            return declined
        try:
            MARKS.begin((call.kernel, call.op), is_marked=request.is_marked)
            try:
                returned = function(call, **inputs)
            finally:
                MARKS.end()
            return unasked(request.extras) or ("ok", _checked_outputs(call, returned))
        except Refused as refusal:
            return f"refused {refusal}", []
        except Unsupported as reason:
            return f"unsupported {reason}", []
        except Exception as error:  # noqa: BLE001 - any fault must fail its own call only.
            if declined := unasked(request.extras):
                return declined
            traceback.print_exc()
            return f"error {type(error).__name__}: {error}", []


def _checked_word(name: str) -> str:
    if name.split() != [name]:
        raise ValueError(f"the name '{name}' must be one word")
    return name


def _checked_outputs(call: Call, returned: Any) -> list[Array]:
    """The outputs in order. Nothing is converted, since a cast here could hide the kernel's fault."""
    if returned is None:
        returned = {}
    elif not isinstance(returned, Mapping):
        if len(call.outputs) != 1:
            raise TypeError(f"the outputs are {list(call.outputs)}, so return a dict of them")
        returned = dict.fromkeys(call.outputs, returned)
    if returned.keys() != call.outputs.keys():
        raise ValueError(f"the kernel returned {list(returned)}, not {list(call.outputs)}")
    for name, spec in call.outputs.items():
        value = returned[name]
        if not isinstance(value, np.ndarray | np.generic):
            raise TypeError(f"{name} is a {type(value).__name__}, not a NumPy array")
        if value.dtype != spec.storage:
            raise TypeError(f"{name} has dtype {value.dtype}, not {spec.storage}")
        if value.shape != spec.shape:
            raise ValueError(f"{name} has shape {value.shape}, not {spec.shape}")
    return [np.asarray(returned[name]) for name in call.outputs]
