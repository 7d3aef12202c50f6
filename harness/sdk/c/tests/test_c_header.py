"""What only the C header does."""

import os
import subprocess
import time

import numpy as np
import pytest

Y = {"y": ("u8", np.empty(3, np.uint8))}


@pytest.fixture(params=["c99", "c++11", "c99-armv7", "c99-wasm32"])
def flavour(request):
    return request.param


def test_elements_never_written_are_junk_though_the_buffer_is_reused(driver):
    assert driver.run("sample fill", {"count": 3}, outputs=Y)[1]["y"].tolist() == [1, 1, 1]
    assert driver.run("sample fill", {"count": 1}, outputs=Y)[1]["y"].tolist() == [1, 0x5A, 0x5A]


def test_writing_past_an_output_is_a_breach(driver):
    status, _ = driver.run("sample fill", {"count": 4}, outputs=Y)
    assert (status, driver.breach_lines) == ("ok", ["breach write y after"])


def test_buffers_are_aligned(driver):
    _, outputs = driver.run("sample misalignment", {}, {"x": Y["y"]}, Y)
    assert outputs["y"][0] == 0


def test_asking_for_what_is_not_there_is_an_error(driver):
    assert driver.run("sample copy", outputs=Y)[0] == "error the request has no input x"
    assert (
        driver.run("sample past_list", {"ints": "1 2"})[0] == "error ints has no value at index 2"
    )


def test_an_integer_beyond_64_bits_is_an_error(driver):
    outputs = {"ints": ("i64", np.empty(1, np.int64))}
    status, _ = driver.run("sample lists", {"floats": "", "ints": 2**63}, outputs=outputs)
    assert status == f"error ints is '{2**63}', not a 64-bit integer"


def test_a_size_that_overflows_ends_the_driver(driver):
    status, _, log = driver.close(b"run sample copy\noutput y f64 4294967296 4294967296\n\n")
    assert status == 2
    assert "too large" in log


def test_cpp_unwinds_and_an_exception_fails_its_call_only(start):
    driver = start("c++11")
    assert driver.run("sample throws", {"standard": "true"})[0] == "error thrown"
    assert driver.run("sample throws", {"standard": "false"})[0].endswith("no std::exception")
    assert driver.run("sample throws")[0] == "error the request has no param standard"
    status, _, log = driver.close()
    assert (status, log.count("unwound")) == (0, 3)


@pytest.mark.parametrize("flavour", ["c99-wasm32", "c99-wasm32-unoptimised"])
def test_calls_that_end_early_do_not_use_up_the_stack_without_longjmp(command, flavour):
    requests = b"run sample decline\nparam text no\n\n" * 200_000
    done = subprocess.run(command(flavour), input=requests, capture_output=True, check=True)
    assert done.stdout.count(b"unsupported <no>\n\n") == 200_000


@pytest.mark.parametrize("flavour", ["c99", "c99-wasm32"])
def test_pipes_that_do_not_block_are_waited_for(command, flavour):
    (driver_reads, requests), (replies, driver_writes) = os.pipe(), os.pipe()
    for end in driver_reads, driver_writes:
        os.set_blocking(end, False)
    with subprocess.Popen(command(flavour), stdin=driver_reads, stdout=driver_writes) as driver:
        os.close(driver_reads)
        os.close(driver_writes)
        # The pauses let the driver find its input empty, and then its output full.
        time.sleep(0.5)
        os.write(requests, b"run sample fill\nparam count 1000000\noutput y u8 1000000\n\n")
        os.close(requests)
        time.sleep(0.5)
        with open(replies, "rb") as stream:
            assert stream.read().endswith(b"ok\n\n" + b"\1" * 1_000_000)
    assert driver.returncode == 0
