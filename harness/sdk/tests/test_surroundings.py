"""The Python and JavaScript packages vary what lies around a kernel's inputs, and check it after."""

import os
import sys
from pathlib import Path

import pytest
from client import Client

SDK = Path(__file__).parent.parent

PYTHON = """
import ctypes, driftcheck, numpy as np
driver = driftcheck.Driver()
def offer(name, work, **needs):
    driver.kernel(name, "abs", **needs)(lambda call, x: np.float32([work(call, x) or 0]))
def beside(x, offset):
    return ctypes.c_uint8.from_address(x.ctypes.data + offset)
offer("sound", lambda call, x: x[0])
offer("address", lambda call, x: x.ctypes.data % 16)
offer("aligned", lambda call, x: x.ctypes.data % 16, alignment=16)
offer("after", lambda call, x: beside(x, x.nbytes).value)
offer("in_place", lambda call, x: x.fill(0))
offer("stray", lambda call, x: setattr(beside(x, x.nbytes), "value", 1))
offer("threads", lambda call, x: call.threads)
offer("declared", lambda call, x: 0 * beside(x, x.nbytes + 7).value, over_read=8)
offer("mode", lambda call, x: 0 * sum(map(ctypes.CDLL(None).fesetround, (0xC00, 0xC00000))))
driver.serve()
"""
JAVASCRIPT = """
import { Driver } from "{sdk}/js/src/index.js";
const driver = new Driver();
const offer = (name, work, needs) =>
  driver.kernel(name, "abs", (call) => Float32Array.of(work(call, call.input("x", "f32")) ?? 0), needs);
const bytes = (x) => new Uint8Array(x.buffer);
offer("sound", (call, x) => x[0]);
offer("address", (call, x) => x.byteOffset % 16);
offer("aligned", (call, x) => x.byteOffset % 16, { alignment: 16 });
offer("after", (call, x) => bytes(x)[x.byteOffset + x.byteLength]);
offer("in_place", (call, x) => void x.fill(0));
offer("stray", (call, x) => void (bytes(x)[x.byteOffset + x.byteLength] = 1));
offer("threads", (call) => call.threads);
await driver.serve();
"""
START, SHIFTED, END = "start 0 90 90 1", "shifted 0 255 255 1", "end 0 0 0 1"


def start(folder, program):
    main = folder / ("driver.mjs" if program == "node" else "driver.py")
    main.write_text(JAVASCRIPT.replace("{sdk}", SDK.as_uri()) if program == "node" else PYTHON)
    return Client([program, main], {**os.environ, "PYTHONPATH": str(SDK / "python/src")})


@pytest.mark.parametrize("program", [sys.executable, "node"])
def test_each_surrounding_gets_a_reply_with_its_breaches(program, tmp_path):
    driver = start(tmp_path, program)
    for kernel, second, replies in [
        ("sound", END, [["ok"], ["same"]]),
        ("address", SHIFTED, [["ok"], ["ok"]]),
        ("aligned", SHIFTED, [["ok"], ["same"]]),
        ("after", SHIFTED, [["ok"], ["ok"]]),
        ("threads", "start 0 90 90 4", [["ok"], ["ok"]]),
        ("in_place", END, [["ok", "breach write x inside"], ["same", "breach write x inside"]]),
    ]:
        assert driver.run_in(kernel, START, second) == replies, kernel
    assert driver.run_in("stray", SHIFTED) == [["ok", "breach write x after"]]
    assert driver.close()[:2] == (0, b"")


def test_python_has_guard_pages_and_watches_the_mode(tmp_path):
    driver = start(tmp_path, sys.executable)
    assert driver.run_in("mode", START, END) == [
        [status, "breach mode rounding"] for status in ("ok", "same")
    ]
    assert driver.run_in("declared", END) == [["ok"]]
    assert driver.run_in("after", END) == [[]]
    assert driver.close()[0] < 0
