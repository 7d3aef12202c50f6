"""Builds a kernel's drivers, writes its suite and runs them."""

import json
import shutil
import struct
import subprocess
from pathlib import Path

from kernels import Kernel
from sides import GCC, RUNNERS, TRIPLES

HERE = Path(__file__).resolve().parent
SDK = HERE.parents[1] / "harness/sdk/c"
PROFILES = ("a", "b")
LOCATE = "locate each::random --kernel mine --profile a --profile b --no-remedies --json"
TIMEOUT_SECONDS = 300


class TrialError(Exception):
    pass


def run(command: list[str], folder: Path, stdin: bytes = b"", accept: int = 0) -> bytes:
    """Gives the command's stdout. `accept` is the highest exit status that is not a failure."""
    try:
        done = subprocess.run(
            command,
            cwd=folder,
            input=stdin,
            capture_output=True,
            check=False,
            timeout=TIMEOUT_SECONDS,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise TrialError(str(error)) from error
    if not 0 <= done.returncode <= accept:
        said = (done.stderr or done.stdout).decode(errors="replace").strip()
        raise TrialError(f"{command[0]} exited with {done.returncode}: {said[-600:]}")
    return done.stdout


def build_servers(folder: Path) -> None:
    """Compiles the part of the driver that all kernels share."""
    for arch, compiler in GCC.items():
        source = str(HERE / "driver.c")
        run([compiler, "-O1", "-g", f"-I{SDK}", "-c", source, "-o", f"{arch}.o"], folder)


def write_suite(kernel: Kernel, folder: Path) -> None:
    case = ["[[case]]", "name = 'random'", "op = 'custom.each'"]
    for name, values in kernel.inputs.items():
        # As bits, so that driftcheck and the raw runs get the very same inputs.
        data = [f"bits:{struct.pack('>f', value).hex()}" for value in values]
        case.append(f"inputs.{name} = {{ dtype = 'f32', data = {json.dumps(data)} }}")
    case.append(f"outputs.y = {{ dtype = 'f32', shape = [{len(kernel.inputs['x'])}] }}")
    files = {
        "cases/each.toml": "\n".join(case) + "\n",
        "kernel.c": kernel.source,
        "control.c": kernel.control,
        "about.txt": f"Planted on kernel.c:{kernel.line}: {kernel.kind}, {kernel.spelling}\n"
        f"a: {kernel.sides[0]}\nb: {kernel.sides[1]}\ndriftcheck {LOCATE}\n",
    }
    for profile, side in zip(PROFILES, kernel.sides, strict=True):
        runner = f"runner = {json.dumps(RUNNERS[side.arch])}\n" if RUNNERS[side.arch] else ""
        command = json.dumps([str(folder / f"kernel-{profile}")], ensure_ascii=False)
        files[f"arch-configs/{profile}.toml"] = (
            f"target = '{TRIPLES[side.arch]}'\n{runner}\n[[driver]]\ncommand = {command}\n"
        )
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")
    shutil.copy(HERE / "portable.h", folder)


def count_differences(kernel: Kernel, stem: str, folder: Path, servers: Path) -> int:
    """Builds STEM.c for both sides, and compares their outputs without driftcheck."""
    values = [value for tensor in kernel.inputs.values() for value in tensor]
    inputs = struct.pack(f"<{len(values)}f", *values)
    outputs = []
    for profile, side in zip(PROFILES, kernel.sides, strict=True):
        driver = str(folder / f"{stem}-{profile}")
        sources = [f"-DSIDE_{profile.upper()}", f"{stem}.c", str(servers / f"{side.arch}.o")]
        run([side.compiler, *side.flags, *sources, "-lm", "-o", driver], folder)
        output = run([*RUNNERS[side.arch], driver, "--raw"], folder, inputs)
        outputs.append(struct.iter_unpack("<I", output))
    return sum(a != b for a, b in zip(*outputs, strict=True))
