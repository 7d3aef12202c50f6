"""The options that a profile's `runtime` table gives, and those that `trace --remedies` tries."""

import json
import os
from collections.abc import Mapping
from typing import Any

import onnxruntime

LEVELS = {
    "none": onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL,
    "basic": onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC,
    "extended": onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED,
    "all": onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL,
}
COUNTS = ("intra_op_num_threads", "inter_op_num_threads")
# The keys of session config entries start with these.
SECTIONS = ("session.", "mlas.", "optimization.", "ep.")

# `trace` also sends them in a call, since a runner such as ssh does not pass the variable on.
given: dict[str, str] = json.loads(os.environ.get("DRIFTCHECK_RUNTIME", "{}"))


def apply(options: Any, values: Mapping[str, str]) -> None:
    for key, value in values.items():
        if key == "graph_optimization_level":
            if value not in LEVELS:
                raise ValueError(f"{key} is '{value}', and not one of {', '.join(LEVELS)}")
            options.graph_optimization_level = LEVELS[value]
        elif key in COUNTS:
            setattr(options, key, int(value))
        elif key.startswith(SECTIONS):
            options.add_session_config_entry(key, value)
        else:
            raise ValueError(
                f"onnxruntime has no option `{key}`; give graph_optimization_level, "
                f"{', '.join(COUNTS)}, or a session config entry such as mlas.disable_kleidiai"
            )
