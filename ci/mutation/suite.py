"""A driftcheck suite around one kernel, used only through the documented command line."""

import json
import os
import re
import shlex
import shutil
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from catalogue import BenchmarkError, Kernel
from protocol import Call, read_requests
from tensors import STORAGE, Tensor

Json = Any
PASSING = {"exact", "tolerated", "known_failure", "unsupported"}
SECONDS_FOR_A_COMMAND = 600


@dataclass(frozen=True)
class Suite:
    binary: Path
    folder: Path

    def command(self, *arguments: str) -> Json:
        # `bless` writes nothing where CI is set.
        environment = {key: value for key, value in os.environ.items() if key != "CI"}
        command = [str(self.binary), *arguments, "--json", "--root", str(self.folder)]
        done = subprocess.run(
            command,
            capture_output=True,
            text=True,
            env=environment,
            timeout=SECONDS_FOR_A_COMMAND,
            check=False,
        )
        if done.returncode not in (0, 1):
            raise BenchmarkError(f"`{shlex.join(command)}` gave {done.returncode}: {done.stderr}")
        return json.loads(done.stdout)

    def set_profile(self, driver: list[str], rules: Sequence[str] = ()) -> None:
        profile = 'target = "x86_64-unknown-linux-gnu"\n\n'
        profile += f"[[driver]]\ncommand = {toml(driver)}\ntimeout = 10\n"
        (self.folder / "arch-configs").mkdir(exist_ok=True)
        (self.folder / "arch-configs/x86_64.toml").write_text("\n".join([profile, *rules, ""]))

    def run(self) -> "Run":
        report = self.command("run")
        statuses = {trial["case"]: trial["status"] for trial in report["trials"]}
        return Run(statuses, has_fault=bool(report["driver_faults"]))

    def copy_cases(self, op: str, initial: Path) -> None:
        for part in ("cases", "golden"):
            (self.folder / part).mkdir(parents=True)
            shutil.copy(initial / part / f"{op}.toml", self.folder / part)

    def write_cases(self, calls: list[Call]) -> None:
        cases = self.folder / "cases"
        shutil.rmtree(cases, ignore_errors=True)
        cases.mkdir(parents=True)
        tables = [case_table(call, str(index), cases) for index, call in enumerate(calls)]
        (cases / "held_out.toml").write_text("\n".join(tables))
        self.command("bless")


@dataclass(frozen=True)
class Run:
    statuses: dict[str, str]
    has_fault: bool

    @property
    def failed(self) -> set[str]:
        return {case for case, status in self.statuses.items() if status not in PASSING}

    @property
    def passes(self) -> bool:
        return not self.failed and not self.has_fault


def toml(value: Json) -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{key} = {toml(item)}" for key, item in value.items()) + " }"
    if isinstance(value, list):
        return "[" + ", ".join(map(toml, value)) + "]"
    return json.dumps(value)


def case_table(call: Call, name: str, folder: Path) -> str:
    """The call as a case, whose tensors it saves in the folder."""
    lines = ["[[case]]", f'name = "{name}"', f'op = "{call.op}"']
    for input_name, tensor in call.inputs.items():
        dtype, file = tensor.layout.dtype, f"{name}.{input_name}.npy"
        stored = np.frombuffer(tensor.data, np.uint16 if dtype == "bf16" else STORAGE[dtype])
        np.save(folder / file, stored.reshape(tensor.layout.shape))
        lines += [f'inputs.{input_name}.dtype = "{dtype}"', f'inputs.{input_name}.file = "{file}"']
    for key, text in call.params.items():
        words = [
            word if re.match(r"[-\d]|true|false", word) else toml(word) for word in text.split()
        ]
        value = f"[{', '.join(words)}]" if len(words) > 1 or key == "axes" else words[0]
        lines.append(
            f"{'inputs' if key.split('.')[0] in call.inputs else 'params'}.{key} = {value}"
        )
    return "\n".join(lines) + "\n"


def built_in_calls(suite: Suite, kernel: Kernel) -> dict[str, Call]:
    """The call that each case makes, by the case's id, if the benchmark knows its types.

    Only a request has the parameters, and only `eval` has the names. They are paired by their
    inputs, and cases that share their inputs by their order.
    """

    def fingerprint(inputs: dict[str, Tensor]) -> str:
        return repr(
            [
                (name, tensor.layout, np.nan_to_num(tensor.values(), nan=0.5).tobytes())
                for name, tensor in sorted(inputs.items())
            ]
        )

    suite.set_profile(["sh", "-c", f"tee -a requests | {shlex.join(kernel.command)}"])
    suite.run()
    requests: dict[str, list[Call]] = {}
    for call in read_requests((suite.folder / "requests").read_bytes()):
        if all(tensor.layout.dtype in STORAGE for tensor in call.inputs.values()):
            alike = requests.setdefault(fingerprint(call.inputs), [])
            if call not in alike:
                alike.append(call)
    calls = {}
    for case in suite.command("eval", str(suite.folder / f"cases/{kernel.op}.toml"))["cases"]:
        if all(tensor["dtype"] in STORAGE for tensor in case["inputs"].values()):
            inputs = {
                name: Tensor.of(
                    tensor["dtype"], np.array(tensor["data"], float).reshape(tensor["shape"])
                )
                for name, tensor in case["inputs"].items()
            }
            alike = requests[fingerprint(inputs)]
            calls[f"{kernel.op}::{case['name']}"] = alike.pop(0) if len(alike) > 1 else alike[0]
    return calls
