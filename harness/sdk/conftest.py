"""Builds the sample drivers, and starts them for the tests."""

import functools
import os
import platform
import subprocess
import sys
from pathlib import Path

import pytest
from client import Client

HERE = Path(__file__).parent
STRICT = ["-O2", "-Wall", "-Wextra", "-pedantic", "-Werror", "-Wshadow", "-Wconversion"]
SANITIZE = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
AARCH64 = ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu"]
ARMV7 = ["qemu-arm", "-L", "/usr/arm-linux-gnueabihf"]
RISCV64 = ["qemu-riscv64", "-L", "/usr/riscv64-linux-gnu"]
I686 = ["qemu-i386", "-L", "/usr/i686-linux-gnu"]
WASI = ["node", "--no-warnings", HERE / "runners/wasi.mjs"]
WASM_CLANG = ["clang-19", "--target=wasm32-wasi"]


def cortex_m(cpu, board, target):
    compiler = ["arm-none-eabi-gcc", "-std=c99", f"-mcpu={cpu}", "-mfloat-abi=hard"]
    link = ["--specs=rdimon.specs", "-Wl,--section-start=.vectors=0", HERE / "c/cortex-m.c"]
    quiet = ["-display", "none", "-serial", "none", "-monitor", "none"]
    streams = ["-semihosting-config", "enable=on,target=native"]
    return [*compiler, *link], ["qemu-system-arm", "-M", board, *quiet, *streams, "-kernel"], target


# The compiler, runner and target of each build of sample.c.
BUILDS = {
    "c99": (["gcc", "-std=c99", *SANITIZE], [], platform.machine()),
    "c++11": (["g++", "-xc++", "-std=c++11"], [], platform.machine()),
    "c++20-no-exceptions": (
        ["g++", "-xc++", "-std=c++20", "-fno-exceptions"],
        [],
        platform.machine(),
    ),
    "c99-aarch64": (["aarch64-linux-gnu-gcc", "-std=c99"], AARCH64, "aarch64"),
    "c++17-aarch64": (["aarch64-linux-gnu-g++", "-xc++", "-std=c++17"], AARCH64, "aarch64"),
    "c99-armv7": (["arm-linux-gnueabihf-gcc", "-std=c99"], ARMV7, "armv7"),
    "c++11-armv7": (["arm-linux-gnueabihf-g++", "-xc++", "-std=c++11"], ARMV7, "armv7"),
    "c99-clang": (["clang-19", "-std=c99"], [], platform.machine()),
    "c99-riscv64": (["riscv64-linux-gnu-gcc", "-std=c99"], RISCV64, "riscv64"),
    "c99-i686": (["i686-linux-gnu-gcc", "-std=c99"], I686, "i686"),
    "c99-wasm32": ([*WASM_CLANG, "-std=c99"], WASI, "wasm32"),
    "c99-wasm32-unoptimised": ([*WASM_CLANG, "-std=c99", "-O0"], WASI, "wasm32"),
    "c99-cortex-m55": cortex_m("cortex-m55", "mps3-an547", "thumbv8m.main"),
}
# These have too little memory for the tests that every driver passes.
BOARDS = {"c99-cortex-m4-small": cortex_m("cortex-m4", "mps2-an386", "thumbv7em")}
BOARDS["c99-cortex-m4-small"][0].append("-DCALL_BYTES=16384")


@pytest.fixture(scope="session")
def command(tmp_path_factory):
    @functools.cache
    def build(name):
        if name == "python":
            return [sys.executable, HERE / "python/tests/sample.py"]
        if name == "js":
            return ["node", HERE / "js/tests/sample.js"]
        (compiler, *flags), runner, _ = (BUILDS | BOARDS)[name]
        binary = tmp_path_factory.mktemp("build") / "sample"
        include = f"-I{HERE / 'c'}"
        source = HERE / "c/tests/sample.c"
        subprocess.run([compiler, *STRICT, *flags, include, source, "-o", binary], check=True)
        return [*runner, binary]

    return build


@pytest.fixture
def start(command):
    clients = []
    env = os.environ | {"PYTHONPATH": str(HERE / "python/src"), "PYTHONUNBUFFERED": ""}

    def start(name, *arguments):
        clients.append(Client([*command(name), *arguments], env))
        return clients[-1]

    yield start
    for client in clients:
        client.kill()


@pytest.fixture(params=["python", "js", *BUILDS])
def flavour(request):
    return request.param


@pytest.fixture
def target(flavour):
    return BUILDS[flavour][2] if flavour in BUILDS else platform.machine()


@pytest.fixture
def driver(start, flavour):
    return start(flavour)
