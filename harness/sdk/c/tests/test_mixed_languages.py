"""A driver whose main and kernels are compiled as different languages."""

import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
from client import Client

HERE = Path(__file__).parent
LANGUAGES = {
    "c": ["-xc", "-std=c99"],
    "c++": ["-xc++", "-std=c++11"],
    "c++-no-exceptions": ["-xc++", "-fno-exceptions"],
}
# The prefix of each target's compilers, and its runner. On armv7, C frames cannot be unwound.
TARGETS = {
    "host": ("", []),
    "armv7": ("arm-linux-gnueabihf-", ["qemu-arm", "-L", "/usr/arm-linux-gnueabihf"]),
}
MIXES = [("c", "c++"), ("c++", "c"), ("c++", "c++-no-exceptions"), ("c++-no-exceptions", "c++")]


@pytest.mark.parametrize("machine", TARGETS)
@pytest.mark.parametrize(("main", "kernel"), MIXES)
def test_a_kernel_can_decline_and_the_driver_goes_on(tmp_path, machine, main, kernel):
    prefix, runner = TARGETS[machine]
    for name, language in [("mixed_main", main), ("mixed_kernel", kernel)]:
        flags = [*LANGUAGES[language], "-Wall", "-Wextra", "-Werror", f"-I{HERE.parent}"]
        subprocess.run([f"{prefix}gcc", *flags, "-c", HERE / f"{name}.c"], cwd=tmp_path, check=True)
    link = [f"{prefix}g++", "mixed_main.o", "mixed_kernel.o", "-o", "driver"]
    subprocess.run(link, cwd=tmp_path, check=True)

    driver = Client([*runner, tmp_path / "driver"], os.environ)
    declined, _ = driver.run("mixed takes_f16", {}, {"x": ("f32", np.float32([1]))})
    accepted, _ = driver.run("mixed takes_f16", {}, {"x": ("f16", np.float16([1]))})
    status, _, log = driver.close()

    assert declined == "unsupported x is f32, and the kernel takes f16"
    assert (accepted, status) == ("ok", 0)
    assert log.count("unwound") == (2 if kernel == "c++" else 0)
