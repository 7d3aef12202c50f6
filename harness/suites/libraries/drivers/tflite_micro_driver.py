"""TFLite Micro's reference kernels, as the kernel `tflite_micro`."""

from collections.abc import Mapping
from importlib.metadata import version
from typing import Any

import tflite_layers
from tflite_micro.python.tflite_micro import runtime
from tflite_model import one_operator

from driftcheck import Array, Call, Driver, Unsupported

ARENA_BYTES = 4 << 20

# What an interpreter was made from, and that interpreter. A trial's calls share it.
last_interpreter: list[Any] = []


def run(
    call: Call, op: str, inputs: Mapping[str, Array], constants: Mapping[str, Array], options: Any
) -> Array:
    for name in [*inputs, "y"]:
        call.only(name, "i8", "i16", "i32")
    # Neither is rejected: the bias is read as i64, and RELU6 clamps without rescaling.
    if call.op == "depthwise_conv2d" and call.inputs["x"].dtype == "i16":
        call.only("bias", "i64")
    if op == "RELU6" and call.params.number("x.scale") != call.params.number("output.scale"):
        raise Unsupported("its RELU6 needs one scale for the input and the output")
    key = call, op, [array.tobytes() for array in constants.values()]
    try:
        if not last_interpreter or last_interpreter[0] != key:
            model = one_operator(call, op, inputs, constants, options)
            last_interpreter[:] = key, runtime.Interpreter.from_bytes(model, arena_size=ARENA_BYTES)
        interpreter = last_interpreter[1]
        for index, array in enumerate(inputs.values()):
            interpreter.set_input(array, index)
        interpreter.invoke()
        y: Array = interpreter.get_output(0).copy()
    except (RuntimeError, ValueError) as rejection:
        raise Unsupported(str(rejection)) from None
    return y.reshape(call.outputs["y"].shape)


if __name__ == "__main__":
    driver = Driver()
    driver.fact("tflite_micro", version("tflite-micro"))
    tflite_layers.offer(driver, "tflite_micro", run, only_codes=True)
    driver.serve()
