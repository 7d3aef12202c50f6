"""The kernels that the tests call; sample.c has the same. Each argument pair is one more to offer."""

import ctypes
import os
import signal
import sys

import numpy as np

import driftcheck

libc = ctypes.CDLL(None)
print("flushed half line", end="", flush=True)
print("buffered early", end="")
libc.printf(b"early from C")

driver = driftcheck.Driver()
driver.fact("sample", "two\nlines")


@driver.reference("custom.copy")
@driver.kernel("sample", "copy")
def copy(call, x):
    call.only("y", call.inputs["x"].dtype)
    return x


@driver.kernel("sample", "swap")
def swap(call, a, b):
    return {"first": a, "second": b}


@driver.kernel("sample", "scale")
def scale(call, x=None):
    call.params.number("x.scale")


@driver.kernel("sample", "lists")
def lists(call):
    return {
        "floats": np.array(call.params.numbers("floats"), np.float64),
        "ints": np.array(call.params.integers("ints"), np.int64),
    }


@driver.kernel("sample", "singles")
def singles(call):
    params = call.params
    params.only("mode", "plain")
    return np.array(
        [params.number("float"), params.integer("int"), params.flag("bool"), "optional" in params]
    )


@driver.kernel("sample", "refuse")
def refuse(call):
    raise driftcheck.Refused(call.params.text("text"))


@driver.kernel("sample", "decline")
def decline(call):
    raise driftcheck.Unsupported(f"<{call.params.text('text')}>")


@driver.kernel("sample", "fail")
def fail(call):
    raise RuntimeError(f"<{call.params.text('text')}>")


@driver.kernel("sample", "noisy")
def noisy(call):
    print("buffered noise")
    libc.printf(b"noise from C\n")
    os.write(1, b"raw noise\n")


@driver.kernel("sample", "returns")
def returns(call, x):
    return {
        "transposed": x.T,
        "scalar": x.sum(),
        "wider": x.astype(np.float64),
        "swapped": x.astype(">f4"),
        "flat": x.ravel(),
        "list": x.tolist(),
        "nothing": None,
        "surplus": {"y": x, "z": x},
    }[call.params.text("what")]


@driver.kernel("sample", "narrow")
def narrow(call):
    """It stands in for the debugger, and says where the marks fell."""
    events = []
    signal.signal(signal.SIGUSR2, lambda *_: events.append("mark"))
    for block in ("first", "second"):
        events.append("outside")
        with driftcheck.watched():
            events.append(block)
    raise driftcheck.Unsupported(" ".join(events))


for name, op in zip(sys.argv[1::2], sys.argv[2::2], strict=True):
    driver.kernel(name, op)(copy)
driver.serve()
