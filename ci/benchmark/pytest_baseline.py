"""The benchmark's cases, checked as a team would check them without driftcheck."""

import os
from pathlib import Path
from typing import Any

import numpy as np
import pytest
import tomllib
from workloads import quantize

FILES = sorted(Path(os.environ["SUITE"], "cases").glob("*.toml"))
CASES = [case for file in FILES for case in tomllib.loads(file.read_text())["case"]]


@pytest.mark.parametrize("case", CASES)
def test_quantize(case: dict[str, Any]) -> None:
    output = case["params"]["output"]
    x = np.array(case["inputs"]["x"]["data"], dtype=np.float32)
    y = quantize(x, np.float32(output["scale"]), output["zero_point"])
    np.testing.assert_allclose(y, case["outputs"]["y"]["data"], rtol=0)
