"""The C header with no operating system."""

import subprocess
from pathlib import Path

import numpy as np
import pytest

HERE = Path(__file__).parent
TOO_LARGE = "unsupported the case does not fit in the board's memory"


@pytest.fixture
def flavour():
    return "c99-cortex-m4-small"


def copy(driver, count):
    x = ("u8", np.arange(count).astype(np.uint8))
    status, outputs = driver.run("sample copy", {}, {"x": x}, {"y": x})
    assert status != "ok" or np.array_equal(outputs["y"], x[1])
    return status


def test_it_states_its_memory_and_declines_each_size_that_does_not_fit(driver):
    assert {"fact memory 16384", "target thumbv7em"} <= set(driver.greeting)
    assert "feature pipelining" not in driver.greeting
    statuses = [copy(driver, count) for count in range(0, 20_000, 250)]
    fitting = statuses.count("ok")
    assert fitting > 12 and statuses[fitting:] == [TOO_LARGE] * (len(statuses) - fitting)
    assert copy(driver, 3) == "ok"


def test_long_parameters_and_scratch_memory_count_too(driver):
    x = ("u8", np.zeros(9, np.uint8))
    assert driver.run("sample copy", {"scale": "0.5 " * 9000}, {"x": x}, {"y": x})[0] == TOO_LARGE
    assert driver.run("sample scratch", {"bytes": 16384})[0] == TOO_LARGE
    assert driver.run("sample scratch", {"bytes": 8192})[0] == "ok"


def test_a_stray_write_is_a_breach_and_printing_stays_off_the_protocol(driver):
    y = {"y": ("u8", np.empty(3, np.uint8))}
    assert driver.run("sample fill", {"count": 4}, outputs=y)[0] == "ok"
    assert driver.breach_lines == ["breach write y after"]
    assert driver.run("sample print", {"text": "noise"})[0] == "ok"
    assert driver.close() == (0, b"", "noise\n")


def test_a_hard_fault_ends_the_driver_as_a_crash(driver):
    status, _, log = driver.close(b"run sample poke\nparam address 4026531840\n\n")
    assert status == 139 and "hard fault at 0x" in log


def test_a_boards_own_hooks_carry_the_protocol_within_its_memory(tmp_path):
    sources = [HERE / "sample.c", HERE / "serial_board.c"]
    flags = ["-DDC_BARE_METAL", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
    subprocess.run(
        ["gcc", *flags, f"-I{HERE.parent}", *sources, "-o", tmp_path / "board"], check=True
    )
    sizes = range(0, 9000, 101)
    requests = b"".join(
        b"run sample copy\ninput x u8 %d\noutput y u8 %d\n\n" % (size, size) + b"x" * size
        for size in sizes
    )
    done = subprocess.run(tmp_path / "board", input=requests, capture_output=True, check=True)
    assert b"fact memory 8191" in done.stderr and b"driftcheck 1" not in done.stdout
    assert b"ok\n\n" + b"x" * 1010 + b"ok" in done.stderr
    assert done.stderr.count(b"ok\n\n") + done.stderr.count(TOO_LARGE.encode()) == len(sizes)
