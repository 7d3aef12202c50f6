"""Suites from `driftcheck init`, outside the checkout. `ci/trace` runs these tests."""

import json
import os
import re
import shutil
import subprocess

import numpy as np
import onnx
import pytest

ARM = ["--profile", "x86_64", "--profile", "aarch64"]

# Further profiles for this machine, which start in a fraction of the time that an emulated one takes.
# Each runs the usual driver, after these lines.
VARIANTS = {
    "twin": "",
    "unoptimised": """
usual = models.session_options
models.session_options = lambda optimise: usual(optimise=False)
""",
    # It saves another graph than the one that it runs.
    "unfaithful": """
usual, save = models.session_options, models.Models.optimise
def save_unoptimised(self, call):
    models.session_options = lambda optimise: usual(optimise=False)
    size = save(self, call)
    models.session_options = usual
    return size
models.Models.optimise = save_unoptimised
""",
    "crashing": "models.Models.optimise = lambda self, call: __import__('os').abort()",
    # It has only the calls that the first release's driver had.
    "earlier": """
import onnxruntime_driver
for op in ("configure", "time", "evaluate", "share", "keep"):
    del onnxruntime_driver.driver._functions["onnxruntime", f"model.{op}"]
""",
    # As on a board, the trace's own files are not there.
    "remote": """
import model_calls
usual = model_calls.mapped
model_calls.mapped = lambda file, *rest: usual("/nowhere" + file, *rest)
""",
    "modelless": "models.offer = lambda driver: None",
}
# It stands in for a machine with other answers: each tensor `a` that it computes becomes EXPRESSION.
ALTERED = """
import numpy as np
def nudged(a):
    bits = a.copy().view(f"u{a.itemsize}")
    bits.flat[::7] ^= 1
    return bits.view(a.dtype)
usual = models.as_array
def altered(value):
    a = usual(value)
    return np.asarray(EXPRESSION, a.dtype)
models.as_array = altered
"""
PROFILE = """
extends = "common"
target = "x86_64-unknown-linux-gnu"

[[driver]]
command = ["target/x86_64/python/bin/python", "{name}.py"]
"""


class Suite:
    def __init__(self, root):
        self.root = root

    def start(self, *args, **env):
        usual = {key: value for key, value in os.environ.items() if key not in ("CI", "PYTHONPATH")}
        return subprocess.Popen(
            ["driftcheck", *map(str, args)],
            cwd=self.root,
            env=usual | env,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    def run(self, status, *args, **env):
        process = self.start(*args, **env)
        printed = "".join(process.communicate())
        assert process.returncode == status, printed
        return printed

    def json(self, status, *args):
        return json.loads(self.run(status, *args, "--json"))

    def write(self, model, **inputs):
        """Returns the arguments that trace the model on the inputs."""
        onnx.save(model, self.root / "model.onnx")
        np.savez(self.root / "inputs.npz", **inputs)
        return ["trace", "model.onnx", "--input", "inputs.npz"]

    def add_variant(self, name, lines=None):
        """Returns the arguments that compare x86_64 with it."""
        (self.root / f"arch-configs/{name}.toml").write_text(PROFILE.format(name=name))
        (self.root / f"{name}.py").write_text(
            f"import onnxruntime_models as models\n{lines or VARIANTS[name]}\n"
            "import onnxruntime_driver\nonnxruntime_driver.driver.serve()\n"
        )
        return ["--profile", "x86_64", "--profile", name]

    def add_twin(self):
        """Returns the arguments that compare x86_64 with a copy of itself."""
        profile = (self.root / "arch-configs/x86_64.toml").read_text()
        profile = profile.replace("{profile}", "x86_64").replace("default = true", "")
        (self.root / "arch-configs/twin.toml").write_text(profile)
        return ["--profile", "x86_64", "--profile", "twin"]

    def add_altered(self, expression):
        return self.add_variant("altered", ALTERED.replace("EXPRESSION", expression))

    def add_a76(self):
        """Returns the arguments that compare x86_64 with a Cortex-A76."""
        profile = self.root / "arch-configs/aarch64.toml"
        profile.write_text(profile.read_text().replace("cortex-a53", "cortex-a76"))
        return ARM

    def add_haswell(self):
        """Returns the arguments that choose an emulated x86 CPU."""
        runner = 'runner = ["qemu-x86_64", "-cpu", "Haswell"]\n'
        profile = PROFILE.format(name="onnxruntime_driver") + runner
        (self.root / "arch-configs/haswell.toml").write_text(profile)
        return ["--profile", "haswell"]


def built_suite(tmp_path_factory, language):
    """Its build steps have fetched both Pythons."""
    suite = Suite(tmp_path_factory.mktemp("built"))
    suite.run(0, "init", "--lang", language)
    suite.run(0, "run")
    return suite.root


def copy_of(built, folder):
    root = folder / "café suite"
    shutil.copytree(built, root, ignore=shutil.ignore_patterns("target"))
    (root / "target").mkdir()
    for profile in ("x86_64", "aarch64"):
        (root / "target" / profile).symlink_to(built / "target" / profile)
    return Suite(root)


def assert_saved_origins_reproduce(suite, trace, profiles):
    """Each passes on the first profile, and fails on the second by as much as its node did."""
    cases = {saved["node"]: saved["case"] for saved in trace["saved"]}
    suite.run(0, "run", *profiles[:2])
    suite.run(0, "bless", "--check")
    for origin in trace["origins"]:
        failure = suite.run(
            1,
            "run",
            "--exact",
            f"{cases[origin['nodes'][0]]}::{trace['profiles'][0]['kernel']}",
            *profiles[2:],
        )
        largest = re.search(r"by up to (\S+)", failure)[1]
        assert float(largest) == pytest.approx(origin["own_difference"]["largest"], rel=0.01)


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    return built_suite(tmp_path_factory, "onnx")


@pytest.fixture
def suite(built, tmp_path):
    return copy_of(built, tmp_path)
