"""Runs ONNX models, and pieces of them, for `driftcheck trace`."""

import base64
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import onnxruntime
import onnxruntime_options
from model_calls import ModelCalls, evaluating, given_options, given_tensors
from onnxruntime.capi import onnxruntime_pybind11_state as errors

from driftcheck import Array, Call, Driver, Unsupported, watched

KERNEL = "onnxruntime"
PROVIDERS = ["CPUExecutionProvider"]
# Errors are raised as well as logged, so only fatal ones need to be logged.
FATAL_ONLY = 4
NUMPY_NAMES = {"float": "float32", "double": "float64"}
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


def as_value(array: Array, onnx_type: str) -> Any:
    """The protocol has no booleans, so they travel as bytes."""
    is_boolean = onnx_type == "tensor(bool)"
    return onnxruntime.OrtValue.ortvalue_from_numpy(array.view(np.bool_) if is_boolean else array)


def as_array(value: Any) -> Array:
    array = np.asarray(value.numpy())
    return array.view(np.uint8) if array.dtype == np.bool_ else array


class Models(ModelCalls):
    def __init__(self) -> None:
        super().__init__()
        self._inputs: dict[str, Array] = {}
        self._has_limited_arena = False
        # The last whole model's file and session, which further samples share, and its last run.
        self._loaded: tuple[str, Any] | None = None
        self._last_run: tuple[list[str], dict[str, Any]] = [], {}

    def _forget(self) -> None:
        self._inputs, self._outputs, self._loaded, self._last_run = {}, [], None, ([], {})

    def _type_and_shape(self, output: Any) -> tuple[str, list[int]]:
        if not (output.has_value() and output.is_tensor()):
            return "", []
        name = output.data_type().removeprefix("tensor(").removesuffix(")")
        return NUMPY_NAMES.get(name, name), output.shape()

    def _as_array(self, output: Any) -> Array:
        return as_array(output)

    def configure(self, call: Call) -> None:
        self._forget()
        onnxruntime_options.given = given_options(call)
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
        self._inputs = given_tensors(call, inputs)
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

        file, outputs = str(self._path(call, "file")), call.params.texts("outputs")
        with evaluating():
            values = onnxruntime_exact.evaluate(file, given_tensors(call, inputs), outputs)
            # A value borrows its array's memory.
            self._inputs = dict(zip(outputs, values, strict=True))
            self._outputs = [onnxruntime.OrtValue.ortvalue_from_numpy(array) for array in values]
        return self._describe_outputs(call)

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
    Models().offer(driver, KERNEL)
    driver.kernel(KERNEL, "custom.onnx_graph")(SavedGraphs().run)
