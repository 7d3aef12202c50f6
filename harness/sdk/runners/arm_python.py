"""Sets up a Python for an emulated machine, from Debian's packages and from wheels, without root.

Afterwards this runs it: qemu-aarch64 -L FOLDER/system FOLDER/bin/python

Only what is missing or out of date is fetched, so it is cheap to run before every test. apt uses
this machine's sources, or those in the file that DRIFTCHECK_APT_SOURCES names.
"""

# SPDX-License-Identifier: MIT OR Apache-2.0

import argparse
import compileall
import fcntl
import hashlib
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

PACKAGES = ["python3-minimal", "libpython3-stdlib", "libstdc++6"]
OLDEST_MANYLINUX = 17
DEBIAN_NAMES = {"aarch64": "arm64", "x86_64": "amd64"}

# Linux's names for the bits of AT_HWCAP, from the lowest up, and then for the first of AT_HWCAP2.
FEATURES = (
    "fp asimd evtstrm aes pmull sha1 sha2 crc32 atomics fphp asimdhp cpuid asimdrdm jscvt fcma "
    "lrcpc dcpop sha3 sm3 sm4 asimddp sha512 sve asimdfhm dit uscat ilrcpc flagm ssbs sb paca pacg "
    "dcpodp sve2 sveaes svepmull svebitperm svesha3 svesm4 flagm2 frint svei8mm svef32mm svef64mm "
    "svebf16 i8mm bf16 dgh rng bti mte"
)

# Runs on the emulated CPU, and prints its features' bits and its identifying register.
ASK_CPU = """
import ctypes, mmap, struct
getauxval = ctypes.CDLL(None).getauxval
getauxval.restype = ctypes.c_ulong
code = mmap.mmap(-1, 8, prot=mmap.PROT_READ | mmap.PROT_WRITE | mmap.PROT_EXEC)
code.write(struct.pack("<2I", 0xD5380000, 0xD65F03C0))  # mrs x0, midr_el1; ret
read_midr = ctypes.CFUNCTYPE(ctypes.c_uint64)(ctypes.addressof(ctypes.c_char.from_buffer(code)))
print(getauxval(16) & 0xFFFFFFFF | getauxval(26) << 32, read_midr())
"""


class SetUpError(Exception):
    """A step that failed. It leaves nothing half made, so the set-up can be run again."""


def run(purpose: str, *command: str | Path) -> str:
    try:
        done = subprocess.run(command, capture_output=True, text=True, check=False)
    except OSError as error:
        raise SetUpError(f"cannot {purpose}: {error}") from None
    if done.returncode != 0:
        raise SetUpError(f"cannot {purpose}:\n{done.stderr.strip()}")
    return done.stdout


@contextmanager
def replacing(folder: Path) -> Iterator[Path]:
    """Gives an empty folder, which takes the place of `folder` only if all goes well."""
    staging = folder.with_name(folder.name + ".partial")
    shutil.rmtree(staging, ignore_errors=True)
    staging.mkdir(parents=True)
    yield staging
    shutil.rmtree(folder, ignore_errors=True)
    staging.rename(folder)


def holds(file: Path, text: str) -> bool:
    return file.is_file() and file.read_text() == text


def download_packages(state: Path, architecture: str) -> list[Path]:
    """This apt has lists of its own and thinks that nothing is installed, so it needs no root."""
    for folder in "lists", "archives":
        (state / folder / "partial").mkdir(parents=True)
    settings = {
        "Dir::State": state,
        "Dir::State::status": os.devnull,
        "Dir::Cache": state,
        "Dir::Cache::archives": state / "archives",
        "APT::Architecture": architecture,
        "APT::Architectures": architecture,
        "APT::Sandbox::User": "root",
        "Debug::NoLocking": "true",
    }
    if sources := os.environ.get("DRIFTCHECK_APT_SOURCES"):
        settings["Dir::Etc::sourcelist"] = Path(sources).absolute()
        settings["Dir::Etc::sourceparts"] = "-"
    apt = ["apt-get", "-qq", *(f"-o{key}={value}" for key, value in settings.items())]
    update_failure = ""
    try:
        run("update the lists of packages", *apt, "update")
    except SetUpError as error:
        # One unreachable third-party source fails the update, though the lists that we need arrived.
        update_failure = f"{error}\n"
    try:
        download = ["install", "--download-only", "--no-install-recommends", *PACKAGES]
        run(f"download Python for {architecture}", *apt, *download)
    except SetUpError as error:
        advice = f"If apt's sources lack {architecture}, set DRIFTCHECK_APT_SOURCES to a list that has it."
        raise SetUpError(f"{update_failure}{error}\n{advice}") from None
    return sorted((state / "archives").glob("*.deb"))


def python_version(system: Path) -> str:
    return (system / "usr/bin/python3").resolve().name.removeprefix("python")


def is_our_version(version: str) -> bool:
    return version == f"{sys.version_info.major}.{sys.version_info.minor}"


def fetch_system(system: Path, machine: str) -> None:
    if system.is_dir():
        return
    with replacing(system) as staging, tempfile.TemporaryDirectory() as state:
        for package in download_packages(Path(state), DEBIAN_NAMES[machine]):
            run(f"unpack {package.name}", "dpkg-deb", "--extract", package, staging)
            if package.name.startswith("libc6_"):
                version = run("read glibc's version", "dpkg-deb", "--field", package, "Version")
                (staging / "glibc-version").write_text(version)
        # Newer packages expect this link, and do not bring it.
        for name in "lib", "lib64":
            if not (staging / name).exists() and (staging / "usr" / name).is_dir():
                (staging / name).symlink_to(f"usr/{name}")
        # An absolute link to the loader would lead out to the host's.
        for link in staging.glob("lib64/ld-*"):
            if link.is_symlink() and link.readlink().is_absolute():
                inside = staging / link.readlink().relative_to("/")
                link.unlink()
                link.symlink_to(os.path.relpath(inside.resolve(), link.parent.resolve()))
        version = python_version(staging)
        # Compiling the standard library under qemu would add seconds to every start.
        if is_our_version(version):
            compileall.compile_dir(staging / f"usr/lib/python{version}", quiet=2)


def platforms(system: Path, machine: str) -> list[str]:
    """The tags of the wheels that the system's glibc can load, newest first."""
    newest = int(re.split(r"\D", (system / "glibc-version").read_text())[1])
    tags = [f"manylinux_2_{minor}_{machine}" for minor in range(newest, OLDEST_MANYLINUX - 1, -1)]
    return [*tags, f"manylinux2014_{machine}", f"linux_{machine}"]


def digest_of(requirements: Path) -> str:
    """Covers the local files that its lines name too, such as a wheel that has been rebuilt."""
    text = requirements.read_text(encoding="utf-8-sig")
    digest = hashlib.sha256(text.encode())
    for word in text.split():
        for path in {word, os.path.join(requirements.parent, word)}:
            if os.path.isfile(path):
                digest.update(Path(path).read_bytes())
    return digest.hexdigest()


def fetch_wheels(folder: Path, requirements: Path, machine: str) -> None:
    version = python_version(folder / "system")
    site = folder / f"lib/python{version}/site-packages"
    digest = digest_of(requirements)
    if holds(site / "requirements.sha256", digest):
        return
    with replacing(site) as staging:
        run(
            f"install the {machine} wheels of {requirements}",
            *(sys.executable, "-m", "pip", "install", "--quiet", "--only-binary=:all:"),
            *(f"--platform={tag}" for tag in platforms(folder / "system", machine)),
            f"--python-version={version}",
            "--compile" if is_our_version(version) else "--no-compile",
            f"--target={staging}",
            f"--requirement={requirements}",
        )
        (staging / "requirements.sha256").write_text(digest)


def link_interpreter(folder: Path) -> None:
    """Makes `folder` a virtual environment, so that Python finds the wheels with no variables set."""
    python = folder / "bin/python"
    if not python.is_symlink():
        python.parent.mkdir(exist_ok=True)
        python.symlink_to("../system/usr/bin/python3")
    settings = f"home = {folder / 'system/usr/bin'}\ninclude-system-site-packages = false\n"
    if not holds(folder / "pyvenv.cfg", settings):
        (folder / "pyvenv.cfg").write_text(settings)


def describe_arm_core(folder: Path) -> str:
    python = ["qemu-aarch64", "-L", str(folder / "system"), str(folder / "bin/python")]
    bits, midr = map(int, run("start the Arm Python", *python, "-c", ASK_CPU).split())
    features = [name for bit, name in enumerate(FEATURES.split()) if bits >> bit & 1]
    return (
        f"Features\t: {' '.join(features)}\n"
        f"CPU implementer\t: {midr >> 24 & 0xFF:#04x}\n"
        "CPU architecture: 8\n"
        f"CPU variant\t: {midr >> 20 & 0xF:#x}\n"
        f"CPU part\t: {midr >> 4 & 0xFFF:#05x}\n"
        f"CPU revision\t: {midr & 0xF}\n"
    )


def describe_cpu(folder: Path, machine: str) -> None:
    """qemu shows a program the host's /proc/cpuinfo, which crashes onnxruntime, unless it finds one."""
    proc = folder / "system/proc"
    cpu = os.environ.get("QEMU_CPU", "")
    if holds(proc / "described-cpu", cpu):
        return
    # On x86 a program asks the CPU for its features, and this file only for the cores' numbers.
    lines = describe_arm_core(folder) if machine == "aarch64" else "apicid\t: {core}\n"
    core = "processor\t: {core}\n" + lines + "\n"
    with replacing(proc) as staging:
        cores = (core.format(core=number) for number in range(os.cpu_count() or 1))
        (staging / "cpuinfo").write_text("".join(cores))
        (staging / "described-cpu").write_text(cpu)


def set_up(folder: Path, requirements: Path, machine: str) -> None:
    fetch_system(folder / "system", machine)
    fetch_wheels(folder, requirements, machine)
    link_interpreter(folder)
    describe_cpu(folder, machine)


def main(
    description: str | None,
    set_up_folder: Callable[[Path, Path], None],
    *options: argparse.ArgumentParser,
) -> None:
    """Reads the command line, and sets the folder up while holding its lock."""
    parser = argparse.ArgumentParser(description=description, parents=options)
    parser.add_argument("folder", type=Path)
    parser.add_argument("requirements", type=Path, help="a requirements file for pip")
    arguments = parser.parse_args()
    folder, requirements = arguments.folder.absolute(), arguments.requirements
    try:
        if not requirements.is_file():
            raise SetUpError(f"cannot find {requirements}, which should list the wheels")
        folder.mkdir(parents=True, exist_ok=True)
        with open(folder / "lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            set_up_folder(folder, requirements)
    except SetUpError as error:
        sys.exit(f"{error}\nWhat was finished is kept. Run again to retry the rest.")


if __name__ == "__main__":
    choice = argparse.ArgumentParser(add_help=False)
    choice.add_argument("--machine", choices=DEBIAN_NAMES, default="aarch64")
    machine = choice.parse_known_args()[0].machine
    main(__doc__, lambda folder, requirements: set_up(folder, requirements, machine), choice)
