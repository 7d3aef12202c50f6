import numpy as np

import driftcheck

driver = driftcheck.Driver()


def my_quantize(x: driftcheck.Array, scale: float, zero_point: int) -> driftcheck.Array:
    """The code under test. Put your own in its place."""
    with np.errstate(over="ignore", invalid="ignore"):
        steps = np.rint(x / np.float32(scale))
    codes = np.clip(np.where(np.isnan(steps), 0, steps) + zero_point, -128, 127)
    return np.asarray(codes, dtype=np.int8)


@driver.kernel("mine", "quantize")
def quantize(call: driftcheck.Call, x: driftcheck.Array) -> driftcheck.Array:
    call.only("y", "i8")
    call.params.only("rounding", "half_even")
    scale = call.params.number("output.scale")
    return my_quantize(x, scale, call.params.integer("output.zero_point"))


driver.serve()
