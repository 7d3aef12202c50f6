"""Runs TFLite models, and pieces of them, for `driftcheck trace`. Tensors are named by their numbers.

With the parameter `reals`, a tensor of codes crosses as the floats that it stands for, so that a
quantized model can be compared with its original.
"""

import base64
import json
import math
import time
from collections.abc import Mapping, Sequence
from typing import Any

import litert_exact
import litert_options
import numpy as np
from litert_options import interpreter, refusals
from litert_pieces import STATEFUL, Piece, Source, listed
from model_calls import ModelCalls, evaluating, given_options, given_tensors

from driftcheck import Array, Call, Driver, Unsupported, watched

KERNEL = "litert"


def by_number(call: Call, inputs: dict[str, Array]) -> dict[int, Array]:
    return {int(name): array for name, array in given_tensors(call, inputs).items()}


def prepare(model: Any, inputs: Mapping[int, Array]) -> None:
    """Gives the model its inputs, in their own shapes. Floats for a tensor of codes are quantized."""
    details = {detail["index"]: detail for detail in model.get_input_details()}
    for index, array in inputs.items():
        if tuple(details[index]["shape"]) != array.shape:
            model.resize_tensor_input(index, array.shape)
    model.allocate_tensors()
    for index, array in inputs.items():
        dtype, (scale, zero_point) = (
            np.dtype(details[index]["dtype"]),
            details[index]["quantization"],
        )
        if array.dtype.kind == "f" and dtype.kind in "iu":
            codes = np.rint(array / np.float64(scale)) + zero_point
            array = np.clip(codes, np.iinfo(dtype).min, np.iinfo(dtype).max).astype(dtype)
        model.set_tensor(index, array.view(np.bool_) if dtype == np.bool_ else array)


def results(model: Any, outputs: Sequence[int], *, in_reals: bool) -> list[Array | None]:
    details = {detail["index"]: detail for detail in model.get_output_details()}

    def result(index: int) -> Array | None:
        dtype, (scale, zero_point) = (
            np.dtype(details[index]["dtype"]),
            details[index]["quantization"],
        )
        if dtype.kind not in "fiub":
            return None
        if 0 in details[index]["shape"]:
            return np.empty(details[index]["shape"], dtype)
        array = np.asarray(model.get_tensor(index))
        if in_reals and scale and dtype.kind != "f":
            return np.asarray((array - np.float64(zero_point)) * scale, np.float32)
        return array

    return [result(index) for index in outputs]


def as_array(output: Array) -> Array:
    return output.view(np.uint8) if output.dtype == np.bool_ else output


class Models(ModelCalls):
    def __init__(self) -> None:
        super().__init__()
        self._source: Source | None = None
        # The whole model's interpreter, which further samples share, and its last inputs.
        self._whole: Any = None
        self._inputs: dict[int, Array] = {}

    def _forget(self) -> None:
        self._outputs, self._whole, self._inputs = [], None, {}

    def _type_and_shape(self, output: Any) -> tuple[str, list[int]]:
        return ("", []) if output is None else (output.dtype.name, list(output.shape))

    def _as_array(self, output: Any) -> Array:
        return as_array(output)

    def _source_of(self, call: Call) -> Source:
        self._source = self._source or Source.at(self._path(call, "file"))
        return self._source

    def configure(self, call: Call) -> None:
        self._forget()
        litert_options.given = given_options(call)
        litert_options.arguments()

    def optimise(self, call: Call) -> np.uint64:
        """Saves a list of the tensors that XNNPACK computes. Returns the list's size."""
        self._forget()
        with refusals():
            model = interpreter(
                model_path=self._path(call, "file"), experimental_preserve_all_tensors=True
            )
            model.allocate_tensors()
        # No public call says what the delegate took.
        parts = [part for part in model._get_ops_details() if part["op_name"] == "DELEGATE"]
        delegated = [index for part in parts for index in listed(part["outputs"])]
        return np.uint64(self._path(call, "to").write_text(json.dumps(delegated)))

    def cut(self, call: Call) -> np.uint64:
        """Saves a piece, all of whose `inputs` are inputs, even if they were weights. Returns its size."""
        given = dict.fromkeys(call.params.integers("inputs"))
        piece = Piece(
            self._source_of(call),
            call.params.integers("nodes"),
            given,
            call.params.integers("outputs"),
        )
        return np.uint64(self._path(call, "to").write_bytes(piece.packed()))

    def run(self, call: Call, **inputs: Array) -> Array:
        self._outputs = []
        given, outputs = by_number(call, inputs), call.params.integers("outputs")
        with refusals():
            if "nodes" in call.params:
                self._forget()
                self._limit_memory(call)
                piece = Piece(self._source_of(call), call.params.integers("nodes"), given, outputs)
                model, outputs = interpreter(model_content=piece.packed()), piece.outputs
                prepare(model, {own: given[index] for own, index in piece.inputs.items()})
            else:
                model = self._fresh_whole(call)
                prepare(model, given)
                self._inputs = given
            model.invoke()
            self._outputs = results(model, outputs, in_reals=call.params.flag("reals"))
        return self._describe_outputs(call)

    def _fresh_whole(self, call: Call) -> Any:
        """Each sample starts from the model's own state, and not from what the last one left."""
        if self._whole is None or any(
            part["op_name"] in STATEFUL for part in self._whole._get_ops_details()
        ):
            self._whole = interpreter(model_path=self._path(call, "file"))
        else:
            self._whole.reset_all_variables()
        return self._whole

    def _limit_memory(self, call: Call) -> None:
        """The file's own shapes stand in for the real ones, which are not known yet."""
        if "memory_limit" not in call.params:
            return
        source = self._source_of(call)
        operators = [source.operators[position] for position in call.params.integers("nodes")]
        read = {index for operator in operators for index in listed(operator.inputs)}
        shapes = [
            listed(source.tensors[index].shape)
            for index in read | {*call.params.integers("outputs")}
        ]
        # LiteRT has each tensor, and we have a copy.
        if 2 * np.float32().nbytes * sum(map(math.prod, shapes)) > call.params.integer(
            "memory_limit"
        ):
            raise Unsupported("it needs more memory than it may take")

    def time(self, call: Call) -> np.float64:
        if self._whole is None:
            raise Unsupported("no whole model has been run")
        prepare(self._whole, self._inputs)
        start = time.perf_counter()
        self._whole.invoke()
        return np.float64(time.perf_counter() - start)

    def evaluate(self, call: Call, **inputs: Array) -> Array:
        source, outputs = self._source_of(call), call.params.integers("outputs")
        with evaluating():
            reals = litert_exact.evaluate(
                source, call.params.integers("nodes"), by_number(call, inputs)
            )
        in_reals = call.params.flag("reals")
        self._outputs = [
            reals[index] if in_reals else litert_exact.in_steps(source.tensors[index], reals[index])
            for index in outputs
        ]
        return self._describe_outputs(call)


class SavedGraphs:
    """Runs the cases that `trace --save` wrote. Their `model` has no weights: the last inputs give them.

    It keeps the last interpreter, so that `locate` need not watch one being made.
    """

    def __init__(self) -> None:
        self._key: object = None
        self._model: Any = None

    def run(self, call: Call, **inputs: Array) -> Array:
        arrays = [inputs[f"in{position}"] for position in range(len(inputs))]
        variables = len(arrays) - call.params.integer("weights")
        key = call, [array.tobytes() for array in arrays[variables:]]
        with refusals():
            if key != self._key:
                self._model, self._key = self._load(call, arrays, variables), key
            prepare(self._model, dict(enumerate(arrays[:variables])))
            with watched():
                self._model.invoke()
            return as_array(self._model.get_tensor(self._model.get_output_details()[0]["index"]))

    def _load(self, call: Call, arrays: list[Array], variables: int) -> Any:
        source = Source(base64.b64decode(call.params.text("model")))
        graph = source.model.subgraphs[0]
        for position, array in enumerate(arrays):
            source.tensors[position].shape = list(array.shape)
            if position >= variables:
                source.store(position, array)
        given = dict.fromkeys(range(variables))
        piece = Piece(source, range(len(source.operators)), given, listed(graph.outputs))
        return interpreter(model_content=piece.packed(), num_threads=call.threads)


def offer(driver: Driver) -> None:
    models = Models()
    models.offer(driver, KERNEL)
    driver.kernel(KERNEL, "model.cut")(models.cut)
    driver.kernel(KERNEL, "custom.tflite_graph")(SavedGraphs().run)
