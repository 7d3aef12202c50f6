"""Cutting some operators out of a TFLite model, as a model of their own."""

import copy
import mmap
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from tflite_model import pack

from driftcheck import Array

NAMES = {code: name for name, code in vars(schema.BuiltinOperator).items() if name.isupper()}
# These turn stored weights into plain ones. XNNPACK does that once, and only if it sees them.
UNPACKING = ("DEQUANTIZE", "DENSIFY")
# These run other graphs of the model.
CALLING = ("CALL_ONCE", "IF", "WHILE", "CUSTOM", "STABLEHLO_")
# These keep something from one run to the next, which CALL_ONCE sets up.
STATEFUL = ("VAR_HANDLE", "HASHTABLE")
LEFT_OUT = -1


def listed(values: Any) -> list[Any]:
    """A list that is empty may be left out of the file."""
    return [] if values is None else np.asarray(values).tolist()


class Source:
    """A model, of which only the first graph is cut."""

    def __init__(self, content: Any) -> None:
        self.model = schema.ModelT.InitFromPackedBuf(content, 0)
        for buffer in self.model.buffers:
            # A large model keeps its weights after the FlatBuffer.
            if buffer.offset > 1:
                buffer.data = np.frombuffer(content, np.uint8, buffer.size, buffer.offset)
        self.tensors, self.operators = (
            self.model.subgraphs[0].tensors,
            self.model.subgraphs[0].operators or [],
        )
        self.unpackers: dict[int, Any] = {}
        for operator in self.operators:
            if self.name_of(operator) in UNPACKING and self.is_constant(operator.inputs[0]):
                self.unpackers[operator.outputs[0]] = operator

    @classmethod
    def at(cls, path: Path) -> "Source":
        with open(path, "rb") as file:
            return cls(mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ))

    def name_of(self, operator: Any) -> str:
        code = self.model.operatorCodes[operator.opcodeIndex]
        number = max(code.builtinCode, code.deprecatedBuiltinCode)
        return str(NAMES.get(number, "an unknown operator"))

    def data_of(self, tensor: Any) -> Array | None:
        data: Array | None = self.model.buffers[tensor.buffer].data
        return data if data is not None and len(data) > 0 else None

    def store(self, index: int, array: Array) -> None:
        """Makes a tensor a constant."""
        self.tensors[index].buffer = len(self.model.buffers)
        self.model.buffers.append(schema.BufferT(data=array.ravel().view(np.uint8)))

    def is_constant(self, index: int) -> bool:
        return index in self.unpackers or self.data_of(self.tensors[index]) is not None


class Piece:
    """The operators at `positions`. They read what is `given` in place of any other value of that tensor.

    Weights that are given stay weights, since LiteRT has other kernels for those. Where `given` has
    no array, the tensor becomes an input, whatever it was.
    """

    def __init__(
        self,
        source: Source,
        positions: Sequence[int],
        given: Mapping[int, Array | None],
        outputs: Sequence[int],
    ) -> None:
        self._source = source
        self._buffers = [schema.BufferT()]
        self._graph = schema.SubGraphT(tensors=[], operators=[], inputs=[])
        self._given = {index: self._add_given(index, array) for index, array in given.items()}
        self._own: dict[int, int] = {}
        operators = [source.operators[position] for position in positions]
        if any(source.name_of(operator).startswith(STATEFUL) for operator in operators):
            operators[:0] = [
                first for first in source.operators if source.name_of(first) == "CALL_ONCE"
            ]
        for operator in operators:
            self._add_operator(operator)
        self._graph.outputs = self.outputs = [self._own[index] for index in outputs]
        # For each input of the piece, the tensor of the source.
        self.inputs = {
            own: index for index, own in self._given.items() if own in self._graph.inputs
        }

    def _copied(self, tensor: Any, data: Array | None) -> Any:
        tensor = copy.copy(tensor)
        tensor.buffer = 0 if data is None else len(self._buffers)
        if data is not None:
            self._buffers.append(schema.BufferT(data=data))
        return tensor

    def _add_tensor(self, index: int, data: Array | None) -> int:
        self._graph.tensors.append(self._copied(self._source.tensors[index], data))
        return len(self._graph.tensors) - 1

    def _add_given(self, index: int, array: Array | None) -> int:
        if array is not None and self._source.is_constant(index):
            return self._add_tensor(index, array.ravel().view(np.uint8))
        own = self._add_tensor(index, None)
        self._graph.inputs.append(own)
        if array is not None:
            self._graph.tensors[own].shape = list(array.shape)
        return own

    def _read(self, index: int) -> int:
        if index == LEFT_OUT or index in self._given:
            return self._given.get(index, LEFT_OUT)
        if index not in self._own and index in self._source.unpackers:
            self._add_operator(self._source.unpackers[index])
        elif index not in self._own:
            self._own[index] = self._add_tensor(
                index, self._source.data_of(self._source.tensors[index])
            )
        return self._own[index]

    def _add_operator(self, operator: Any) -> None:
        operator = copy.copy(operator)
        operator.inputs = [self._read(index) for index in listed(operator.inputs)]
        operator.intermediates = [self._read(index) for index in listed(operator.intermediates)]
        self._own |= {index: self._add_tensor(index, None) for index in listed(operator.outputs)}
        operator.outputs = [self._own[index] for index in listed(operator.outputs)]
        self._graph.operators.append(operator)

    def packed(self) -> bytes:
        source, graphs = self._source, [self._graph]
        if any(source.name_of(operator).startswith(CALLING) for operator in self._graph.operators):
            for graph in map(copy.copy, source.model.subgraphs[1:]):
                graph.tensors = [
                    self._copied(tensor, source.data_of(tensor)) for tensor in graph.tensors or []
                ]
                graphs.append(graph)
        codes = source.model.operatorCodes
        return pack(
            schema.ModelT(version=3, operatorCodes=codes, subgraphs=graphs, buffers=self._buffers)
        )
