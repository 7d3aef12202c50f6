"""Loads and runs whole models for `driftcheck trace`. docs/tracing.md describes these calls.

Files and tensors can all travel over the driver protocol, so the driver may be on another machine.
On the same one, it reads and writes tensors in the trace's own files.
"""

import base64
import math
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import onnxruntime_options
from onnxruntime.capi import onnxruntime_pybind11_state as errors

from driftcheck import Array, Call, Driver, TensorSpec, Unsupported, watched

KERNEL = "onnxruntime"
PROVIDERS = ["CPUExecutionProvider"]
# Errors are raised as well as logged, so only fatal ones need to be logged.
FATAL_ONLY = 4
# ONNX's numbers for the types that NumPy has. A value of any other type stays inside the runtime.
TYPE_NUMBERS = {
    "tensor(float)": 1,
    "tensor(uint8)": 2,
    "tensor(int8)": 3,
    "tensor(uint16)": 4,
    "tensor(int16)": 5,
    "tensor(int32)": 6,
    "tensor(int64)": 7,
    "tensor(bool)": 9,
    "tensor(float16)": 10,
    "tensor(double)": 11,
    "tensor(uint32)": 12,
    "tensor(uint64)": 13,
}
OTHER_TYPE = 0
SECONDS_FOR_AN_EVALUATION = 20
REFUSALS = (
    RuntimeError,
    errors.Fail,
    errors.InvalidArgument,
    errors.InvalidGraph,
    errors.InvalidProtobuf,
    errors.NotImplemented,
    errors.RuntimeException,
)


def session_options(*, optimise: bool) -> Any:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = FATAL_ONLY
    # Two profiles run at once, and a spinning thread of one would take a core from the other.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    onnxruntime_options.apply(options, onnxruntime_options.given)
    if not optimise:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return options


@contextmanager
def refusals() -> Iterator[None]:
    """Passes on the runtime's reason for not running a model."""
    try:
        yield
    except REFUSALS as refusal:
        raise Unsupported(str(refusal)) from None


@contextmanager
def time_limit(seconds: int) -> Iterator[None]:
    def give_up(*_: object) -> None:
        raise TimeoutError(f"it takes more than {seconds} s")

    signal.signal(signal.SIGALRM, give_up)
    signal.alarm(seconds)
    try:
        yield
    finally:
        signal.alarm(0)


def as_value(array: Array, onnx_type: str) -> Any:
    """The protocol has no booleans, so they travel as bytes."""
    is_boolean = onnx_type == "tensor(bool)"
    return onnxruntime.OrtValue.ortvalue_from_numpy(array.view(np.bool_) if is_boolean else array)


def as_array(value: Any) -> Array:
    array = np.asarray(value.numpy())
    return array.view(np.uint8) if array.dtype == np.bool_ else array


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


def type_number(value: Any) -> int:
    is_tensor = value.has_value() and value.is_tensor()
    return TYPE_NUMBERS.get(value.data_type(), OTHER_TYPE) if is_tensor else OTHER_TYPE


class Models:
    """A scratch folder of files, and the outputs of the last run."""

    def __init__(self) -> None:
        self._outputs: list[Any] = []
        self._inputs: dict[str, Array] = {}
        self._has_limited_arena = False
        # The last whole model's file and session, which further samples share, and its last run.
        self._loaded: tuple[str, Any] | None = None
        self._last_run: tuple[list[str], dict[str, Any]] = [], {}

    def _forget(self) -> None:
        self._inputs, self._outputs, self._loaded, self._last_run = {}, [], None, ([], {})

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
        folder = Path(self._folder.name).resolve()
        path = (folder / call.params.text(key)).resolve()
        if not path.is_relative_to(folder):
            raise ValueError(f"{call.params.text(key)} is outside the driver's folder")
        return path

    def write(self, call: Call, data: Array) -> None:
        # Another model is on its way, so the last one can make room.
        self._forget()
        path = self._path(call, "file")
        path.parent.mkdir(parents=True, exist_ok=True)
        with open(path, "ab" if call.params.flag("append") else "wb") as file:
            file.write(data.data)

    def read(self, call: Call) -> Array:
        offset, count = call.params.integer("offset"), call.outputs["data"].shape[0]
        return np.fromfile(self._path(call, "file"), np.uint8, count, offset=offset)

    def configure(self, call: Call) -> None:
        self._forget()
        pairs = zip(call.params.texts("keys"), call.params.texts("values"), strict=True)
        onnxruntime_options.given = dict(pairs)
        try:
            session_options(optimise=True)
        except ValueError as mistake:
            raise Unsupported(str(mistake)) from None

    def optimise(self, call: Call) -> np.uint64:
        """Saves the graph that really runs, with its weights apart. Returns the graph's size."""
        self._forget()
        optimised = self._path(call, "to")
        options = session_options(optimise=True)
        options.optimized_model_filepath = str(optimised)
        options.add_session_config_entry(
            "session.optimized_model_external_initializers_file_name", f"{optimised.name}.weights"
        )
        # This session never runs.
        options.add_session_config_entry("session.disable_prepacking", "1")
        onnxruntime.InferenceSession(str(self._path(call, "file")), options, PROVIDERS)
        return np.uint64(optimised.stat().st_size)

    def _session(self, call: Call) -> Any:
        file, is_whole = str(self._path(call, "file")), call.params.flag("optimise")
        if is_whole and self._loaded and self._loaded[0] == file:
            return self._loaded[1]
        self._loaded = None
        options = session_options(optimise=is_whole)
        if "memory_limit" in call.params:
            self._limit_memory(options, call.params.integer("memory_limit"))
        else:
            # An arena rounds large tensors up, and keeps its memory for as long as any output lives.
            options.enable_cpu_mem_arena = False
        session = onnxruntime.InferenceSession(file, options, PROVIDERS)
        self._loaded = (file, session) if is_whole else None
        return session

    def run(self, call: Call, **inputs: Array) -> Array:
        self._outputs, self._last_run = [], ([], {})
        # An output may share its memory with an input, so the inputs have to live as long.
        names = call.params.texts("inputs")
        self._inputs = {name: inputs[f"in{position}"] for position, name in enumerate(names)}
        for name, slot in zip(call.params.texts("kept"), slots(call), strict=True):
            self._inputs[name] = mapped(*slot)
        with refusals():
            session = self._session(call)
            declared = [*session.get_inputs(), *session.get_overridable_initializers()]
            types = {it.name: it.type for it in declared}
            feeds = {name: as_value(array, types[name]) for name, array in self._inputs.items()}
            self._last_run = call.params.texts("outputs"), feeds
            self._outputs = session.run_with_ort_values(*self._last_run)
        return self._describe_outputs(call)

    def time(self, call: Call) -> np.float64:
        if self._loaded is None:
            raise Unsupported("no whole model has been run")
        start = time.perf_counter()
        self._loaded[1].run_with_ort_values(*self._last_run)
        return np.float64(time.perf_counter() - start)

    def evaluate(self, call: Call, **inputs: Array) -> Array:
        # This imports onnx, which under qemu takes longer than most traces.
        import onnxruntime_exact

        named = {name: inputs[f"in{at}"] for at, name in enumerate(call.params.texts("inputs"))}
        file, outputs = str(self._path(call, "file")), call.params.texts("outputs")
        try:
            with time_limit(SECONDS_FOR_AN_EVALUATION):
                values = onnxruntime_exact.evaluate(file, named, outputs)
            # A value borrows its array's memory.
            self._inputs = dict(zip(outputs, values, strict=True))
            self._outputs = [onnxruntime.OrtValue.ortvalue_from_numpy(it) for it in values]
        except NotImplementedError as lacking:
            raise Unsupported(f"there is no reference for {lacking}") from None
        except Exception as failure:  # noqa: BLE001 - a reference may fail in any way.
            raise Unsupported(f"the reference failed: {failure}") from None
        return self._describe_outputs(call)

    def _describe_outputs(self, call: Call) -> Array:
        """A row for each output: its type's number, its rank, and then its shape."""
        rows = np.zeros(call.outputs["shapes"].shape, np.uint64)
        for row, value in zip(rows, self._outputs, strict=True):
            if (number := type_number(value)) != OTHER_TYPE:
                description = [number, len(value.shape()), *value.shape()][: len(row)]
                row[: len(description)] = description
        return rows

    def outputs(self, call: Call) -> dict[str, Array]:
        """Some of the last run's outputs, as `outN` for the one at position N."""
        values, self._outputs = self._outputs, []
        return {name: as_array(values[int(name.removeprefix("out"))]) for name in call.outputs}

    def share(self, call: Call) -> np.uint64:
        """The number at the start of a file of the trace's, if this is the machine that has it."""
        try:
            return np.uint64(mapped(call.params.text("file"), 0, call.outputs["token"]))
        except (OSError, ValueError) as obstacle:
            raise Unsupported(str(obstacle)) from None

    def keep(self, call: Call) -> None:
        """Like `outputs`, but writes them into the trace's files."""
        values, self._outputs = self._outputs, []
        for name, (file, offset, _) in zip(call.params.texts("outputs"), slots(call), strict=True):
            with open(file, "r+b") as opened:
                opened.seek(offset)
                opened.write(as_array(values[int(name.removeprefix("out"))]).ravel().data)
        self._forget()

    def _limit_memory(self, options: Any, limit: int) -> None:
        """Makes a run fail, where it would otherwise take more than `limit` bytes."""
        if not self._has_limited_arena:
            memory = onnxruntime.OrtMemoryInfo(
                "Cpu",
                onnxruntime.OrtAllocatorType.ORT_ARENA_ALLOCATOR,
                0,
                onnxruntime.OrtMemType.DEFAULT,
            )
            arena = onnxruntime.OrtArenaCfg({"max_mem": limit})
            onnxruntime.create_and_register_allocator(memory, arena)
            self._has_limited_arena = True
        options.add_session_config_entry("session.use_env_allocators", "1")


class SavedGraphs:
    """Runs the cases that `trace --save` wrote. Their `model` has no weights: the inputs give them.

    It keeps the last session, so that `locate` need not watch one being made.
    """

    def __init__(self) -> None:
        self._key: object = None
        self._session: Any = None
        # For each input of the session: its name there, its name in the case, and its type.
        self._feeds: list[tuple[str, str, Any]] = []

    def run(self, call: Call, **inputs: Array) -> dict[str, Array]:
        constants = {key: inputs[key] for key in call.params.texts("constants")}
        weights = [(array.shape, array.tobytes()) for array in constants.values()]
        key = call.params.text("model"), call.params.flag("optimise"), call.threads, weights
        if key != self._key:
            self._load(call, inputs, constants)
            self._key = key
        binding = self._session.io_binding()
        for name, given, dtype in self._feeds:
            binding.bind_cpu_input(name, inputs[given].view(dtype))
        for output in self._session.get_outputs():
            binding.bind_output(output.name)
        with watched():
            self._session.run_with_iobinding(binding)
        values = binding.get_outputs()
        return {f"out{position}": as_array(value).copy() for position, value in enumerate(values)}

    def _load(self, call: Call, inputs: dict[str, Array], constants: dict[str, Array]) -> None:
        # Under qemu this import takes longer than most traces, which do not need it.
        import onnx

        model = onnx.load_from_string(base64.b64decode(call.params.text("model")))
        feeds = []
        for position, declared in enumerate(list(model.graph.input)):
            given = f"in{position}"
            is_boolean = declared.type.tensor_type.elem_type == onnx.TensorProto.BOOL
            array = inputs[given].view(np.bool_) if is_boolean else inputs[given]
            if given in constants:
                # The runtime packs constant weights ahead of time, and may then take another kernel.
                model.graph.initializer.append(onnx.numpy_helper.from_array(array, declared.name))
                model.graph.input.remove(declared)
            else:
                feeds.append((declared.name, given, array.dtype))
        options = session_options(optimise=call.params.flag("optimise"))
        options.intra_op_num_threads = call.threads
        self._session = onnxruntime.InferenceSession(model.SerializeToString(), options, PROVIDERS)
        self._feeds = feeds


def offer(driver: Driver) -> None:
    models = Models()
    driver.kernel(KERNEL, "model.write")(models.write)
    driver.kernel(KERNEL, "model.read")(models.read)
    driver.kernel(KERNEL, "model.configure")(models.configure)
    driver.kernel(KERNEL, "model.optimise")(models.optimise)
    driver.kernel(KERNEL, "model.run")(models.run)
    driver.kernel(KERNEL, "model.time")(models.time)
    driver.kernel(KERNEL, "model.evaluate")(models.evaluate)
    driver.kernel(KERNEL, "model.share")(models.share)
    driver.kernel(KERNEL, "model.keep")(models.keep)
    driver.kernel(KERNEL, "model.outputs")(models.outputs)
    driver.kernel(KERNEL, "custom.onnx_graph")(SavedGraphs().run)
