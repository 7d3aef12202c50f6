"""LiteRT's optimized built-in operators as the kernel `litert`, and its reference kernels for layers
as `litert_ref`.

Each trial builds and runs a model that has one operator. The same driver runs whole models for
`driftcheck trace`, through `litert_models`.
"""

from collections.abc import Mapping
from importlib.metadata import version
from typing import Any

import litert_models
import nibbles
import numpy as np
import tflite_layers
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from tflite_model import one_operator

from driftcheck import Array, Call, Driver, Unsupported, watched

RESOLVERS = {
    # Only whole models and saved nodes get XNNPACK, which is the default delegate.
    "litert": OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES,
    "litert_ref": OpResolverType.BUILTIN_REF,
}

# What an interpreter was made from, and that interpreter. A trial's calls share it, as an
# application's would.
last_interpreter: list[Any] = []

driver = Driver()
driver.fact("litert", version("ai-edge-litert"))
litert_models.offer(driver)


def bfloat16() -> Any:
    """Teaches NumPy the type. Under qemu that takes longer than most traces, which do not need it."""
    import ml_dtypes

    return ml_dtypes.bfloat16


def build(call: Call, model: bytes) -> Any:
    interpreter = Interpreter(
        model_content=model,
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
            model = one_operator(call, op, inputs, constants, options)
            last_interpreter[:] = key, build(call, model)
        interpreter = last_interpreter[1]
        for index, (name, array) in enumerate(inputs.items()):
            is_bf16 = call.inputs[name].dtype == "bf16"
            interpreter.set_tensor(index, array.view(bfloat16()) if is_bf16 else array)
        gives_bf16 = call.outputs["y"].dtype == "bf16" and bfloat16()
        with watched():
            interpreter.invoke()
        y: Array = interpreter.get_tensor(len(inputs) + len(constants))
    except (RuntimeError, ValueError) as rejection:
        raise Unsupported(str(rejection)) from None
    return y.view(np.uint16) if gives_bf16 else y


# The case's rounding is ignored: LiteRT has no option for it, and its vector loop and tail differ.
@driver.kernel("litert", "quantize")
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


@driver.kernel("litert", "qlinear_matmul")
def qlinear_matmul(call: Call, a: Array, b: Array) -> Array:
    if len(call.params.numbers("b.scale")) != 1:
        raise Unsupported("LiteRT's BATCH_MATMUL has one scale for all columns")
    return run(call, "BATCH_MATMUL", {"a": a, "b": b}, options=schema.BatchMatMulOptionsT())


def offer_unary(op: str, operator: str) -> None:
    @driver.kernel("litert", op)
    def unary(call: Call, x: Array) -> Array:
        return run(call, operator, {"x": x})


for function in ("cos", "exp", "log", "rsqrt", "sin", "sqrt", "tanh"):
    offer_unary(function, function.upper())
offer_unary("sigmoid", "LOGISTIC")
for kernel in RESOLVERS:
    tflite_layers.offer(driver, kernel, run, only_codes=kernel == "litert_ref")


@driver.kernel("litert", "gelu")
def gelu(call: Call, x: Array) -> Array:
    options = schema.GeluOptionsT(approximate=call.params.text("approximate") == "tanh")
    return run(call, "GELU", {"x": x}, options=options)


@driver.kernel("litert", "sum")
def row_sums(call: Call, x: Array) -> Array:
    axes = np.array([-1], np.int32)
    return run(call, "SUM", {"x": x}, {"axes": axes}, schema.ReducerOptionsT())


@driver.kernel("litert", "matmul")
def matmul(call: Call, a: Array, b: Array) -> Array:
    # The operator takes them from the shapes.
    call.params.integer("batches")
    return run(call, "BATCH_MATMUL", {"a": a, "b": b}, options=schema.BatchMatMulOptionsT())


if __name__ == "__main__":
    driver.serve()
