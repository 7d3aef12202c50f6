"""LiteRT's optimized built-in operators as the kernel `litert`, and some of its reference kernels
as `litert_ref`.

Each trial builds and runs a model that has one operator.
"""

from collections.abc import Mapping
from importlib.metadata import version
from typing import Any

import flatbuffers
import ml_dtypes
import nibbles
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType

from driftcheck import Array, Call, Driver, TensorSpec, Unsupported, watched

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

RESOLVERS = {
    # The default delegate is XNNPACK, which has a driver of its own.
    "litert": OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES,
    "litert_ref": OpResolverType.BUILTIN_REF,
}

# What an interpreter was made from, and that interpreter. A trial's calls share it, as an
# application's would.
last_interpreter: list[Any] = []

driver = Driver()
driver.fact("litert", version("ai-edge-litert"))


def describe(call: Call, name: str, spec: TensorSpec) -> Any:
    """The schema's tensor, with the quantization that the call has under `name`."""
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
    elif name == "bias":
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
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
    return bytes(builder.Output())


def build(
    call: Call, op: str, inputs: Mapping[str, Array], constants: Mapping[str, Array], options: Any
) -> Any:
    """Constants are stored in the model, as a converter stores weights and axes."""
    tensors = [describe(call, name, call.inputs[name]) for name in inputs]
    buffers = [schema.BufferT()]
    for name, array in constants.items():
        # A constant that is not among the inputs is a list of axes.
        spec = call.inputs.get(name, TensorSpec("i32", array.shape))
        tensors.append(describe(call, name, spec))
        tensors[-1].buffer = len(buffers)
        data = nibbles.pack(array) if spec.dtype in nibbles.DTYPES else array.ravel().view(np.uint8)
        buffers.append(schema.BufferT(data=data))
    tensors.append(describe(call, "output", call.outputs["y"]))
    interpreter = Interpreter(
        model_content=serialize(op, options, tensors, buffers),
        num_threads=call.threads,
        experimental_op_resolver_type=RESOLVERS[call.kernel],
    )
    interpreter.allocate_tensors()
    return interpreter


def run(
    call: Call,
    op: str,
    inputs: Mapping[str, Array],
    constants: Mapping[str, Array] | None = None,
    options: Any = None,
) -> Array:
    constants = constants or {}
    key = call, op, [array.tobytes() for array in constants.values()]
    try:
        if not last_interpreter or last_interpreter[0] != key:
            last_interpreter[:] = key, build(call, op, inputs, constants, options)
        interpreter = last_interpreter[1]
        for index, (name, array) in enumerate(inputs.items()):
            is_bf16 = call.inputs[name].dtype == "bf16"
            interpreter.set_tensor(index, array.view(ml_dtypes.bfloat16) if is_bf16 else array)
        with watched():
            interpreter.invoke()
        y: Array = interpreter.get_tensor(len(inputs) + len(constants))
    except (RuntimeError, ValueError) as rejection:
        raise Unsupported(str(rejection)) from None
    return y.view(np.uint16) if y.dtype == ml_dtypes.bfloat16 else y


# The case's rounding is ignored: LiteRT has no option for it, and its vector loop and tail differ.
@driver.kernel("litert", "quantize")
@driver.kernel("litert", "requantize")
def quantize(call: Call, x: Array) -> Array:
    return run(call, "QUANTIZE", {"x": x})


@driver.kernel("litert", "dequantize")
def dequantize(call: Call, x: Array) -> Array:
    # 4-bit tensors are weights to LiteRT, packed into the model.
    if call.inputs["x"].dtype in nibbles.DTYPES:
        return run(call, "DEQUANTIZE", {}, {"x": x})
    return run(call, "DEQUANTIZE", {"x": x})


@driver.kernel("litert", "fake_quant")
def fake_quant(call: Call, x: Array) -> Array:
    options = schema.FakeQuantOptionsT(
        min=call.params.number("min"),
        max=call.params.number("max"),
        numBits=call.params.integer("num_bits"),
        narrowRange=call.params.flag("narrow_range"),
    )
    return run(call, "FAKE_QUANT", {"x": x}, options=options)


@driver.kernel("litert", "safe_cast")
def safe_cast(call: Call, x: Array) -> Array:
    return run(call, "CAST", {"x": x})


@driver.kernel("litert", "cast")
def cast(call: Call, x: Array) -> Array:
    if "saturate" in call.params:
        call.params.only("saturate", "false")
    return run(call, "CAST", {"x": x})


@driver.kernel("litert", "abs")
def absolute(call: Call, x: Array) -> Array:
    return run(call, "ABS", {"x": x})


@driver.kernel("litert", "divide")
def divide(call: Call, a: Array, b: Array) -> Array:
    return run(call, "DIV", {"a": a, "b": b}, options=schema.DivOptionsT())


@driver.kernel("litert", "reduce_mean")
def reduce_mean(call: Call, x: Array) -> Array:
    axes = np.array(call.params.integers("axes"), np.int32)
    options = schema.ReducerOptionsT(keepDims=call.params.flag("keep_dims"))
    return run(call, "MEAN", {"x": x}, {"axes": axes}, options)


@driver.kernel("litert", "add")
@driver.kernel("litert_ref", "add")
def add(call: Call, a: Array, b: Array) -> Array:
    return run(call, "ADD", {"a": a, "b": b}, options=schema.AddOptionsT(potScaleInt16=False))


@driver.kernel("litert", "qlinear_matmul")
def qlinear_matmul(call: Call, a: Array, b: Array) -> Array:
    if len(call.params.numbers("b.scale")) != 1:
        raise Unsupported("LiteRT's BATCH_MATMUL has one scale for all columns")
    return run(call, "BATCH_MATMUL", {"a": a, "b": b}, options=schema.BatchMatMulOptionsT())


def run_layer(call: Call, op: str, x: Array, weights: Array, bias: Array, options: Any) -> Array:
    # LiteRT does not reject every other mix: beside a u8 input it reads the weights as u8.
    call.only("x", "i8", "i16")
    call.only("y", call.inputs["x"].dtype)
    return run(call, op, {"x": x}, {"weights": weights, "bias": bias}, options)


@driver.kernel("litert", "fully_connected")
def fully_connected(call: Call, x: Array, weights: Array, bias: Array) -> Array:
    return run_layer(call, "FULLY_CONNECTED", x, weights, bias, schema.FullyConnectedOptionsT())


@driver.kernel("litert", "conv2d")
@driver.kernel("litert_ref", "conv2d")
def conv2d(call: Call, x: Array, weights: Array, bias: Array) -> Array:
    options = schema.Conv2DOptionsT(
        padding=getattr(schema.Padding, call.params.text("padding").upper())
    )
    options.strideH, options.strideW = call.params.integers("stride")
    options.dilationHFactor, options.dilationWFactor = call.params.integers("dilation")
    return run_layer(call, "CONV_2D", x, weights, bias, options)


def offer_unary(op: str, operator: str, options: Any = None) -> None:
    @driver.kernel("litert", op)
    def unary(call: Call, x: Array) -> Array:
        return run(call, operator, {"x": x}, options=options)


for function in ("cos", "exp", "log", "rsqrt", "sin", "sqrt", "tanh"):
    offer_unary(function, function.upper())
offer_unary("sigmoid", "LOGISTIC")
offer_unary("gelu", "GELU", schema.GeluOptionsT(approximate=False))
offer_unary("softmax", "SOFTMAX", schema.SoftmaxOptionsT(beta=1.0))


@driver.kernel("litert", "sum")
def row_sums(call: Call, x: Array) -> Array:
    axes = np.array([-1], np.int32)
    return run(call, "SUM", {"x": x}, {"axes": axes}, schema.ReducerOptionsT())


@driver.kernel("litert", "matmul")
def matmul(call: Call, a: Array, b: Array) -> Array:
    return run(call, "BATCH_MATMUL", {"a": a, "b": b}, options=schema.BatchMatMulOptionsT())


if __name__ == "__main__":
    driver.serve()
