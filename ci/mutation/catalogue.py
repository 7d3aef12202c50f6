"""The sound kernels, their mutants, and how either is built. A kernel's file is kernels/OP.STYLE.c."""

import hashlib
import shutil
import subprocess
from dataclasses import dataclass, replace
from pathlib import Path

from edits import Edit, edits_of
from protocol import SECONDS_FOR_ALL_CALLS, Call, answers
from tensors import Tensor

HERE = Path(__file__).parent
USUAL_TYPES = ("f16", "bf16", "f32")
OTHER_TYPES: dict[str, tuple[str, ...]] = {
    **dict.fromkeys(["dot", "reduce_mean"], (*USUAL_TYPES, "f64")),
    **dict.fromkeys(["quantize", "dequantize", "requantize", "fully_connected"], ("i8", "u8")),
}
# A mutant that reads an unset variable would not give the same results twice.
FLAGS = "-O1 -ffp-contract=off -fwrapv -Werror=uninitialized -Werror=maybe-uninitialized"


class BenchmarkError(Exception):
    """The benchmark itself cannot go on."""


def digest(*parts: str) -> str:
    return hashlib.sha256("\0".join(parts).encode()).hexdigest()[:16]


@dataclass(frozen=True)
class Kernel:
    """A sound kernel in one type, or with an edit, one of its mutants."""

    op: str
    style: str
    dtype: str
    original: str
    edit: Edit | None = None

    @property
    def source(self) -> str:
        return self.edit.apply(self.original) if self.edit else self.original

    @property
    def name(self) -> str:
        name = f"{self.op}.{self.style}.{self.dtype}"
        return f"{name}.{digest(self.source)[:8]}" if self.edit else name

    @property
    def sound(self) -> "Kernel":
        return replace(self, edit=None)

    @property
    def command(self) -> list[str]:
        return ["./driver", "./kernel.so", self.op, self.dtype]

    def mutants(self) -> list["Kernel"]:
        return [replace(self, edit=edit) for edit in edits_of(self.original)]

    def change(self) -> dict[str, str | int]:
        if not self.edit:
            return {}
        line = self.edit.line_number(self.original)
        before, after = (text.splitlines()[line - 1] for text in (self.original, self.source))
        return {
            "operator": self.edit.operator,
            "line": line,
            "before": before.strip(),
            "after": after.strip(),
        }

    def build(self, driver: Path, folder: Path, more_flags: str = "") -> bool:
        """Puts the driver and the kernel in the folder, and says whether the kernel compiled."""
        folder.mkdir(parents=True, exist_ok=True)
        command = f"gcc {FLAGS} -DTYPE_{self.dtype} -include kernel.h -shared -fPIC kernel.c -lm"
        command += f" -o kernel.so {more_flags}".rstrip()
        (folder / "kernel.c").write_text(f"{self.source}\n/* Built with: {command} */\n")
        shutil.copy(HERE / "kernel.h", folder)
        shutil.copy(driver, folder / "driver")
        compiler = subprocess.run(command.split(), cwd=folder, capture_output=True, check=False)
        return compiler.returncode == 0

    def answers(
        self, folder: Path, calls: list[Call], seconds: float = SECONDS_FOR_ALL_CALLS
    ) -> list[Tensor | None]:
        return answers(self.command, folder, calls, seconds)


def sound_kernels() -> list[Kernel]:
    kernels = []
    for file in sorted((HERE / "kernels").glob("*.c")):
        op, style = file.stem.split(".")
        for dtype in OTHER_TYPES.get(op, USUAL_TYPES):
            kernels.append(Kernel(op, style, dtype, file.read_text()))
    return kernels


def build_driver(folder: Path, name: str = "driver", more_flags: str = "") -> Path:
    driver, header_folder = folder / name, HERE.parents[1] / "harness/sdk/c"
    command = ["gcc", "-O1", f"-I{header_folder}", f"{HERE}/driver.c", "-ldl", f"-o{driver}"]
    subprocess.run([*command, *more_flags.split()], check=True)
    return driver
