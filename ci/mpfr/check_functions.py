"""Compares what `function_values` prints with MPFR. It shares no code with the references."""

import math
import struct
import subprocess
import sys
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import gmpy2
from gmpy2 import mpfr

# Enough to see x / 2 + x^2 / 4 apart from x / 2 at the smallest f32.
WORKING_BITS = 256
# The significand's bits, the exponent of the smallest subnormal, and that of the first overflow.
FORMATS = {"f16": (11, -24, 16), "bf16": (8, -133, 128), "f32": (24, -149, 128)}
# Far below zero, MPFR is slow to find that these are zero.
FAR_BELOW_ZERO = -1000


def silu(x: mpfr) -> mpfr:
    return mpfr("-0") if x < FAR_BELOW_ZERO else x / (1 + gmpy2.exp(-x))


def gelu(x: mpfr) -> mpfr:
    return mpfr("-0") if x < FAR_BELOW_ZERO else x * gmpy2.erfc(-x / gmpy2.sqrt(2)) / 2


FUNCTIONS: dict[str, Callable[[mpfr], mpfr]] = {
    "cos": gmpy2.cos,
    "erf": gmpy2.erf,
    "exp": gmpy2.exp,
    "gelu": gelu,
    "log": gmpy2.log,
    "rsqrt": lambda x: 1 / gmpy2.sqrt(x),
    "sigmoid": lambda x: 1 / (1 + gmpy2.exp(-x)),
    "silu": silu,
    "sin": gmpy2.sin,
    "sqrt": gmpy2.sqrt,
    "tanh": gmpy2.tanh,
}


def decode(dtype: str, text: str) -> float:
    if dtype == "f16":
        return float(struct.unpack(">e", bytes.fromhex(text.zfill(4)))[0])
    digits = text.zfill(4) + "0000" if dtype == "bf16" else text.zfill(8)
    return float(struct.unpack(">f", bytes.fromhex(digits))[0])


def rounded(value: mpfr, dtype: str) -> float:
    digits, smallest, overflow = FORMATS[dtype]
    if not gmpy2.is_regular(value):
        return float(value)
    last_place = max(gmpy2.get_exp(value) - digits, smallest)
    nearest = gmpy2.rint(value / gmpy2.exp2(last_place)) * gmpy2.exp2(last_place)
    return math.copysign(math.inf, nearest) if abs(nearest) >= 2**overflow else float(nearest)


def check(program: str, arguments: list[str], op: str) -> tuple[Counter[str], list[str]]:
    """How many inputs took each path, and the lines that MPFR disagrees with."""
    gmpy2.get_context().precision = WORKING_BITS
    printed = subprocess.run([program, op, *arguments], check=True, capture_output=True, text=True)
    paths: Counter[str] = Counter()
    wrong = []
    for line in printed.stdout.splitlines():
        dtype, path, x, y = line.split()
        expected = rounded(FUNCTIONS[op](mpfr(decode(dtype, x))), dtype)
        paths[path] += 1
        # Unlike ==, comparing text tells 0 from -0, and takes all NaNs as equal.
        if repr(decode(dtype, y)) != repr(expected):
            wrong.append(f"{op} {line}: MPFR gives {expected!r}")
    return paths, wrong


def main() -> None:
    program, *arguments = sys.argv[1:]
    all_agree = True
    with ProcessPoolExecutor() as pool:
        results = pool.map(partial(check, program, arguments), FUNCTIONS)
        for op, (paths, wrong) in zip(FUNCTIONS, results, strict=True):
            summary = f"{op}: {paths['fast']} fast, {paths['slow']} slow, {len(wrong)} wrong"
            print(summary, flush=True)
            for line in wrong[:5]:
                print(line)
            all_agree &= paths["fast"] > 0 and not wrong
    sys.exit(0 if all_agree else 1)


if __name__ == "__main__":
    main()
