"""Serves NumPy kernels to driftcheck, over version 1 of its driver protocol.

    driver = driftcheck.Driver()

    @driver.kernel("mine", "abs")
    def absolute(call, x):
        return np.abs(x)

    driver.serve()

Importing this package starts a list of the files that Python reads. Only `Driver.serve` takes over
stdin and stdout.
"""

from ._call import Array, Call, Params, Refused, TensorSpec, Unsupported
from ._driver import Driver, Outputs
from ._marks import watched

__all__ = [
    "Array",
    "Call",
    "Driver",
    "Outputs",
    "Params",
    "Refused",
    "TensorSpec",
    "Unsupported",
    "watched",
]
