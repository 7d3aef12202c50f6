"""A TFLite model that has one operator, for a trial's tensors."""

from collections.abc import Mapping
from typing import Any

import flatbuffers
import nibbles
import numpy as np
from ai_edge_litert import schema_py_generated as schema

from driftcheck import Array, Call, TensorSpec, Unsupported

TYPES = {
    "f16": schema.TensorType.FLOAT16,
    "bf16": schema.TensorType.BFLOAT16,
    "f32": schema.TensorType.FLOAT32,
    "f64": schema.TensorType.FLOAT64,
    "f8e4m3fn": schema.TensorType.FLOAT8_E4M3FN,
    "f8e5m2": schema.TensorType.FLOAT8_E5M2,
    "i4": schema.TensorType.INT4,
    "u4": schema.TensorType.UINT4,
    "i8": schema.TensorType.INT8,
    "u8": schema.TensorType.UINT8,
    "i16": schema.TensorType.INT16,
    "u16": schema.TensorType.UINT16,
    "i32": schema.TensorType.INT32,
    "u32": schema.TensorType.UINT32,
    "i64": schema.TensorType.INT64,
    "u64": schema.TensorType.UINT64,
}


def describe(call: Call, name: str, spec: TensorSpec) -> Any:
    """The schema's tensor, with the quantization that the call has under `name`."""
    if f"{name}.zero_point" in call.params and f"{name}.scale" not in call.params:
        raise Unsupported("a model has scales, and no multipliers")
    if f"{name}.block_size" in call.params:
        raise Unsupported("this LiteRT operator has no blocked scales")
    tensor = schema.TensorT(name=name, shape=list(spec.shape), type=TYPES[spec.dtype])
    if f"{name}.scale" in call.params:
        axis = 0
        if f"{name}.axis" in call.params:
            axis = call.params.integer(f"{name}.axis") % len(spec.shape)
        tensor.quantization = schema.QuantizationParametersT(
            scale=call.params.numbers(f"{name}.scale"),
            zeroPoint=call.params.integers(f"{name}.zero_point"),
            quantizedDimension=axis,
        )
    elif name == "bias" and "x.scale" in call.params:
        # A case may leave this scale out, and LiteRT checks it.
        x_scale = call.params.number("x.scale")
        scales = [x_scale * scale for scale in call.params.numbers("weights.scale")]
        tensor.quantization = schema.QuantizationParametersT(
            scale=scales, zeroPoint=[0] * len(scales)
        )
    return tensor


def serialize(op: str, options: Any, tensors: list[Any], buffers: list[Any]) -> bytes:
    """A model whose one operator reads every tensor but the last, and writes that."""
    *inputs, output = range(len(tensors))
    operator = schema.OperatorT(inputs=inputs, outputs=[output], builtinOptions=options)
    if options is not None:
        kind = type(options).__name__.removesuffix("T")
        operator.builtinOptionsType = getattr(schema.BuiltinOptions, kind)
    # Buffer 0 is the empty one, which every tensor has that is not a constant.
    fed = [index for index in inputs if tensors[index].buffer == 0]
    code = getattr(schema.BuiltinOperator, op)
    # The schema's older field for the code is one signed byte.
    operator_code = schema.OperatorCodeT(builtinCode=code, deprecatedBuiltinCode=min(code, 127))
    model = schema.ModelT(
        version=3,
        operatorCodes=[operator_code],
        subgraphs=[
            schema.SubGraphT(tensors=tensors, inputs=fed, outputs=[output], operators=[operator])
        ],
        buffers=buffers,
    )
    return pack(model)


def pack(model: Any) -> bytes:
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
    return bytes(builder.Output())


def one_operator(
    call: Call, op: str, inputs: Mapping[str, Array], constants: Mapping[str, Array], options: Any
) -> bytes:
    """Constants are stored in the model, as a converter stores weights and axes."""
    tensors = [describe(call, name, call.inputs[name]) for name in inputs]
    buffers = [schema.BufferT()]
    for name, array in constants.items():
        # A constant that is not among the inputs is a list of axes or lengths.
        spec = call.inputs.get(name, TensorSpec("i32", array.shape))
        tensors.append(describe(call, name, spec))
        tensors[-1].buffer = len(buffers)
        data = nibbles.pack(array) if spec.dtype in nibbles.DTYPES else array.ravel().view(np.uint8)
        buffers.append(schema.BufferT(data=data))
    tensors.append(describe(call, "output", call.outputs["y"]))
    return serialize(op, options, tensors, buffers)
