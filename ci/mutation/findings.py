"""Checks the findings that driftcheck states, by experiments of its own."""

import os
import subprocess
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from catalogue import Kernel
from inputs import held_out_calls
from oracle import Standard
from protocol import Call
from suite import Json
from tensors import FLOATS, STORAGE, Array, Tensor

SANITIZER = "-fsanitize=address -fsanitize-recover=address"
# A result that follows addresses or earlier calls has to come from memory that is not the kernel's.
STRAY_ACCESSES = {
    "over_read": ["READ of size"],
    "stray_write": ["WRITE of size"],
    "input_changed": ["WRITE of size"],
    "alignment": ["READ of size", "WRITE of size", "SEGV"],
    "earlier_call": ["READ of size", "WRITE of size", "SEGV"],
}


@dataclass(frozen=True)
class Examiner:
    kernel: Kernel
    folder: Path  # holds the built kernel
    sanitized_driver: Path

    def is_true(self, finding: Json, witness: Call | None) -> bool:
        """A finding that names no case is about every input."""
        ((topic, details),) = finding["details"].items()
        if topic == "place":
            return self.holds_everywhere(lambda call, y: is_in_place(details, call, y))
        if topic == "distortion":
            return self.holds_everywhere(lambda call, y: is_distorted(details, call, y))
        assert witness
        if topic == "law":
            return is_broken(details, witness, self.answer(witness))
        if topic == "dependence":
            return self.depends(details, witness)
        if finding["kind"] == "old_output":
            first, second = (self.answer(replace(witness, filler=byte)) for byte in (0, 0xFF))
            return not np.array_equal(first, second, equal_nan=True)
        report = self.sanitizer_report(witness)
        return any(access in report for access in STRAY_ACCESSES.get(finding["kind"], []))

    def answer(self, call: Call) -> Array:
        (output,) = self.kernel.answers(self.folder, [call])
        return output.values() if output else np.full(call.output.shape, np.nan)

    def holds_everywhere(self, holds: Callable[[Call, Tensor], bool]) -> bool:
        calls = held_out_calls(self.kernel.op, self.kernel.dtype)
        outputs = self.kernel.answers(self.folder, calls)
        return all(holds(call, y) for call, y in zip(calls, outputs, strict=True) if y)

    def sanitizer_report(self, call: Call) -> str:
        folder = self.folder / "sanitized"
        self.kernel.build(self.sanitized_driver, folder, SANITIZER)
        options = {"ASAN_OPTIONS": "halt_on_error=0:detect_leaks=0:symbolize=0:redzone=2048"}
        done = subprocess.run(
            self.kernel.command,
            cwd=folder,
            input=call.request(),
            capture_output=True,
            env=os.environ | options,
            check=False,
        )
        return done.stderr.decode(errors="replace")

    def depends(self, details: Json, call: Call) -> bool:
        ((claim, elements),) = details.items()
        output, name, index = (
            elements["output"]["index"],
            elements["input"]["tensor"],
            elements["input"]["index"],
        )
        calls = [call, *with_other_values(call, name, index)]
        given = [self.answer(each).ravel()[output] for each in calls]
        right = [Standard.of(each).exact.ravel()[output] for each in calls]
        moves, should_move = (len(np.unique(values)) > 1 for values in (given, right))
        return moves != should_move and moves == (claim != "ignores")


def with_other_values(call: Call, name: str, index: int) -> list[Call]:
    tensor = call.inputs[name]
    dtype, own = tensor.layout.dtype, tensor.values().ravel()[index]
    if dtype in FLOATS:
        others = [np.nan, *(np.nan_to_num(own, posinf=0, neginf=0) + np.array([-0.7, 0.9, 2.3]))]
    elif dtype == "i32":
        others = list(own + np.array([-9000, -300, 500, 7000]))
    else:
        ends = np.iinfo(STORAGE[dtype])
        others = list(np.linspace(ends.min + 1, ends.max, 4).round())
    calls = []
    for other in others:
        values = tensor.values()
        values.flat[index] = other
        calls.append(replace(call, inputs={**call.inputs, name: Tensor.of(dtype, values)}))
    return calls


def is_broken(broken: Json, call: Call, y: Array) -> bool:
    law, index = broken["law"], broken["index"]
    ((name, value),) = law.items() if isinstance(law, dict) else [(law, None)]
    flat, rows = y.ravel(), y.reshape(-1, y.shape[-1] if y.ndim else 1)
    x, exact = next(iter(call.inputs.values())).values().ravel(), Standard.of(call).exact.ravel()
    tests: dict[str, Callable[[], object]] = {
        "at_least": lambda: flat[index] < value <= exact[index],
        "at_most": lambda: flat[index] > value >= exact[index],
        "finite": lambda: np.isfinite(exact[index]) and not np.isfinite(flat[index]),
        "sign_of_input": lambda: flat[index] * x[index] < 0,
        "rises": lambda: x[index] > x[value] and flat[index] < flat[value],
        "within_magnitudes": lambda: abs(flat[index]) > value >= 0.999 * abs(exact[index]),
        "row_totals_one": lambda: abs(rows[index].sum() - 1) > 1e-6,
        "row_mean_is_zero": lambda: abs(rows[index].mean()) > 0.01,
        "row_mean_square_is": lambda: abs((rows[index] ** 2).mean() / value - 1) > 0.01,
    }
    return bool(tests[name]())


def is_distorted(distortion: Json, call: Call, y: Tensor) -> bool:
    standard, given = Standard.of(call), y.values()
    factor, exact, allowed = distortion["factor"], standard.exact, standard.allowed
    if call.output.dtype in FLOATS:
        stated = factor * exact + distortion["offset"]
        allowed = allowed + abs(stated) / 64  # for storing it in bf16
        is_judged = np.isfinite(Tensor.of(call.output.dtype, 2 * stated).values())
    else:
        zero, ends = call.number("output.zero_point"), np.iinfo(STORAGE[call.output.dtype])
        stated = np.clip(factor * (exact - zero) + distortion["offset"] + zero, ends.min, ends.max)
        is_judged = (exact > ends.min) & (exact < ends.max)
    slack = max(1, abs(factor)) * allowed + 0.1 * abs(stated - exact)
    return bool(np.all((abs(given - stated) <= slack) | np.isinf(allowed) | ~is_judged))


def sizes(call: Call) -> dict[str, int]:
    first, count = next(iter(call.inputs.values())).layout.shape, int(np.prod(call.output.shape))
    rows, depth = int(np.prod(first[:-1])), first[-1]
    sized = {"length": count, "rows": rows, "depth": depth, "products": count * depth, "stride": 1}
    return sized | {"columns": call.output.shape[-1] if call.output.shape else 1}


def is_in_span(span: Json, number: Array | int, length: int) -> Array:
    named: Json = span if isinstance(span, dict) else {span: 1}
    ((name, value),) = named.items()
    tests: dict[str, Callable[[], object]] = {
        "last": lambda: number == length - 1,
        "tail": lambda: number >= length - length % value,
        "body": lambda: number < length - length % value,
        "from": lambda: number >= value,
        "below": lambda: number < value,
        "residue": lambda: number % value["of"] == value["is"],
        "no_multiple_of": lambda: number % value != 0,
    }
    return np.asarray(tests[name]())


def is_in_region(region: Json, call: Call) -> Array:
    ((name, value),) = region.items()
    count = int(np.prod(call.output.shape))
    index, columns = np.arange(count), sizes(call)["columns"]
    x = next(iter(call.inputs.values())).values().ravel()
    axes = {
        "element": (index, count),
        "column": (index % columns, columns),
        "row": (index // columns, count // columns),
    }
    tests: dict[str, Callable[[], Array]] = {
        "along": lambda: is_in_span(value["span"], *axes[value["axis"]]),
        "size": lambda: is_in_span(value["span"], sizes(call)[value["name"]], 0),
        # Each held-out call has the mutant's types, and none has a setting that picks a path.
        "setting": lambda: np.asarray(value["word"] in (call.output.dtype, "tensor")),
        "input_is_negative": lambda: (x < 0) == value,
        "magnitude_from": lambda: abs(x) >= value,
        "magnitude_below": lambda: abs(x) < value,
    }
    return tests[name]()


def is_in_place(regions: Json, call: Call, y: Tensor) -> bool:
    is_right = Standard.of(call).excess(y).ravel() <= 1
    return all(np.all(is_right | is_in_region(region, call)) for region in regions)
