"""How the planners' hot loops are compiled."""

from typing import Any

import numpy as np
from numba import njit

# With no exceptions to raise, Numba can drop the counting of references to arrays.
kernel = njit(cache=True, error_model="numpy")

_NO_WRAPPERS: dict[str, Any] = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
inner_kernel = njit(error_model="numpy", **_NO_WRAPPERS)
"""For a kernel that only other kernels call, never Python. It spares compiling a way in from
Python."""

wide: Any = np.int64
"""Numba compiles a kernel again for each type of whole number that it is given, so use one."""
