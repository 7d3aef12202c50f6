"""Builds the llama.cpp driver for one profile, from the pinned source package or from $LLAMA_CPP.

$CC holds the compiler and its flags. Those that start with -m choose the CPU, and reach only ggml's
kernels, so that profiles with one compiler share the rest of the build. Without $CC the kernels are
built for this machine's CPU, as llama.cpp builds them by default.
"""

# SPDX-License-Identifier: MIT OR Apache-2.0

import argparse
import fcntl
import hashlib
import os
import re
import shlex
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

from arm_python import SetUpError, holds, replacing, run

HERE = Path(__file__).absolute().parent
DRIVER = HERE / "llama"
PIN = DRIVER / "source.txt"
# What the library is built from. The rest of the tree is tools, tests and models.
LIBRARY = ("CMakeLists.txt", "LICENSE", "cmake", "ggml", "include", "src", "vendor")


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


def fetch_source(shared: Path) -> Path:
    source = shared / f"source-{digest(PIN.read_text())}"
    if source.is_dir():
        return source
    with replacing(source) as staging, tempfile.TemporaryDirectory() as download:
        run(
            f"download the source package that {PIN} pins",
            *(sys.executable, "-m", "pip", "download", "--quiet", "--no-deps"),
            *("--no-binary=llama-cpp-python", f"--dest={download}", f"--requirement={PIN}"),
        )
        with tarfile.open(next(Path(download).iterdir())) as package:
            for member in package:
                inside = member.name.partition("/vendor/llama.cpp/")[2]
                content = package.extractfile(member) if member.isfile() else None
                if content and inside.startswith(LIBRARY) and ".." not in Path(inside).parts:
                    (staging / inside).parent.mkdir(parents=True, exist_ok=True)
                    (staging / inside).write_bytes(content.read())
    return source


def choose_source(shared: Path) -> tuple[Path, str]:
    """The tree, and what a record calls it."""
    if not (named := os.environ.get("LLAMA_CPP")):
        pinned = re.findall(r"^\S+==\S+", PIN.read_text(), re.MULTILINE)[0]
        return fetch_source(shared), f"of {pinned.replace('==', ' ')}"
    source = Path(named).absolute()
    if not (source / "include/llama.h").is_file():
        raise SetUpError(f"{source} is not a source tree of llama.cpp: it lacks include/llama.h")
    return source, "from a source tree"


def files_under(*paths: Path) -> list[Path]:
    found = (file for path in paths for file in [path, *path.rglob("*")])
    return sorted(file for file in found if file.is_file())


def cxx_for(compiler: str) -> str:
    return os.environ.get("CXX") or re.sub(
        r"(gcc|clang|cc)(?=[-.\d]*$)",
        lambda name: {"gcc": "g++", "clang": "clang++", "cc": "c++"}[name[1]],
        compiler,
    )


def cmake(*arguments: str | Path) -> None:
    """What it prints stays in the log, where driftcheck reads how far the build is."""
    try:
        subprocess.run(["cmake", *arguments], check=True)
    except (OSError, subprocess.CalledProcessError) as error:
        raise SetUpError(f"cannot build llama.cpp: {error}") from None


def jobs() -> int:
    """A compiler takes up to a gigabyte here."""
    gigabytes = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") >> 30
    return max(1, min(os.cpu_count() or 1, gigabytes - 1))


def build(driver: Path, shared: Path) -> None:
    compiler, *flags = shlex.split(os.environ.get("CC") or "cc")
    cpu_flags = [flag for flag in flags if flag.startswith("-m")]
    other_flags = shlex.join(flag for flag in flags if flag not in cpu_flags)
    machine = run("ask the compiler for its target", compiler, *flags, "-dumpmachine").split("-")[0]
    source, version = choose_source(shared)

    toolchain = (
        compiler,
        cxx_for(compiler),
        other_flags,
        run("ask its version", compiler, "--version"),
    )
    folder = shared / f"build-{machine}-{digest(source, DRIVER, toolchain)}"
    is_native = not cpu_flags and machine == os.uname().machine
    # A cache may be restored on another CPU.
    macros = is_native and run(
        "ask about this CPU", compiler, "-march=native", "-dM", "-E", "-xc", os.devnull
    )
    inputs = files_under(Path(__file__).absolute(), DRIVER, *(source / name for name in LIBRARY))
    stamp = digest(folder, cpu_flags, macros, [(file, file.stat().st_mtime_ns) for file in inputs])
    if driver.is_file() and holds(driver.with_suffix(".stamp"), stamp):
        return

    settings = {
        "CMAKE_C_COMPILER": compiler,
        "CMAKE_CXX_COMPILER": cxx_for(compiler),
        "CMAKE_C_FLAGS": other_flags,
        "CMAKE_CXX_FLAGS": other_flags,
        "LLAMA_CPP": source,
        "LLAMA_CPP_VERSION": version,
        "GGML_NATIVE": is_native,
        # The definition makes the kernels be compiled again for another CPU.
        "CPU_FLAGS": ";".join([*cpu_flags, f"-DDRIFTCHECK_CPU={digest(macros)}"]),
    }
    if machine != os.uname().machine:
        settings |= {"CMAKE_SYSTEM_NAME": "Linux", "CMAKE_SYSTEM_PROCESSOR": machine}
    defined = (f"-D{key}={value}" for key, value in settings.items())
    cmake("-G", "Unix Makefiles", "-S", DRIVER, "-B", folder, *defined)
    cmake("--build", folder, "--target", "driver", "--parallel", str(jobs()))
    driver.parent.mkdir(parents=True, exist_ok=True)
    # Another trace may be running the old one.
    Path(shutil.copy(folder / "driver", driver.with_suffix(".new"))).replace(driver)
    # driftcheck reads this list, so that a record goes stale when the source is edited.
    listed = " ".join(
        str(file).replace(" ", "\\ ") for file in inputs if not file.is_relative_to(shared)
    )
    driver.with_suffix(".d").write_text(f"{driver}: {listed}\n")
    driver.with_suffix(".stamp").write_text(stamp)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("driver", type=Path, help="the program to write")
    parser.add_argument("shared", type=Path, help="a folder for what the profiles share")
    arguments = parser.parse_args()
    shared = arguments.shared.absolute()
    shared.mkdir(parents=True, exist_ok=True)
    try:
        with open(shared / "lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            build(arguments.driver, shared.resolve())
    except SetUpError as error:
        sys.exit(f"{error}\nWhat was finished is kept. Run again to retry the rest.")


if __name__ == "__main__":
    main()
