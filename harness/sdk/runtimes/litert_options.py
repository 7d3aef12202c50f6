"""The options that a profile's `runtime` table gives LiteRT, and interpreters that have them."""

import json
import os
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ai_edge_litert.interpreter import Interpreter, OpResolverType

from driftcheck import Unsupported

DELEGATES = {
    "xnnpack": OpResolverType.AUTO,
    "none": OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES,
    "reference": OpResolverType.BUILTIN_REF,
}

# `trace` also sends them in a call, since a runner such as ssh does not pass the variable on.
given: dict[str, str] = json.loads(os.environ.get("DRIFTCHECK_RUNTIME", "{}"))

warnings.filterwarnings("ignore", ".*experimental_preserve_all_tensors")


def arguments() -> dict[str, Any]:
    for key in given.keys() - {"delegate", "threads"}:
        raise Unsupported(f"LiteRT has no option `{key}`; give delegate or threads")
    delegate, threads = given.get("delegate", "xnnpack"), given.get("threads", "1")
    if delegate not in DELEGATES:
        raise Unsupported(f"delegate is '{delegate}', and not one of {', '.join(DELEGATES)}")
    if not re.fullmatch(r"[1-9]\d{0,2}", threads):
        raise Unsupported(f"threads is '{threads}', and not a number from 1 to 999")
    return {"experimental_op_resolver_type": DELEGATES[delegate], "num_threads": int(threads)}


def interpreter(**further: Any) -> Any:
    return Interpreter(**arguments() | further)


@contextmanager
def refusals() -> Iterator[None]:
    """Passes on LiteRT's reason for not running a model."""
    try:
        yield
    except (RuntimeError, ValueError) as refusal:
        # A second line points to a guide for custom operators, and the rest repeats the first.
        raise Unsupported(str(refusal).strip().split("\n")[0]) from None
