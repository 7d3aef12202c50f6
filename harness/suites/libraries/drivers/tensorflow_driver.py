"""TensorFlow's three FakeQuant ops, each as a kernel of its own."""

from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from driftcheck import Array, Call, Driver

tf.config.threading.set_intra_op_parallelism_threads(1)
tf.config.threading.set_inter_op_parallelism_threads(1)

driver = Driver()
driver.fact("tensorflow", tf.__version__)


def run(call: Call, op: Callable[..., Any], x: Array, low: Any, high: Any) -> Array:
    bits, is_narrow = call.params.integer("num_bits"), call.params.flag("narrow_range")
    y = op(inputs=x, min=low, max=high, num_bits=bits, narrow_range=is_narrow)
    return np.asarray(y)


@driver.kernel("tensorflow_args", "fake_quant")
def with_args(call: Call, x: Array) -> Array:
    low, high = call.params.number("min"), call.params.number("max")
    return run(call, tf.raw_ops.FakeQuantWithMinMaxArgs, x, low, high)


@driver.kernel("tensorflow_vars", "fake_quant")
def with_vars(call: Call, x: Array) -> Array:
    low, high = (np.float32(call.params.number(key)) for key in ("min", "max"))
    return run(call, tf.raw_ops.FakeQuantWithMinMaxVars, x, low, high)


@driver.kernel("tensorflow_per_channel", "fake_quant")
def with_vars_per_channel(call: Call, x: Array) -> Array:
    low, high = (np.array(call.params.numbers(key), np.float32) for key in ("min", "max"))
    # A tensor with one range is one channel.
    rows = x.reshape(-1, len(low))
    return run(call, tf.raw_ops.FakeQuantWithMinMaxVarsPerChannel, rows, low, high).reshape(x.shape)


if __name__ == "__main__":
    driver.serve()
