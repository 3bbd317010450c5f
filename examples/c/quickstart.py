"""Multiplies by int4 weights from Python. Usage: quickstart.py PATH/libnarrowmm.so"""

import sys
from ctypes import CDLL, Structure, byref, c_char_p, c_int32, c_int64, c_void_p

import numpy as np
from numpy.typing import NDArray

# As narrowmm.h numbers them.
F32 = 1
KIND_INT4 = 1

narrowmm = CDLL(sys.argv[1])
narrowmm.narrowmm_last_error.restype = c_char_p


class Matrix(Structure):
    _fields_ = (
        ("data", c_void_p),
        ("type", c_int32),
        ("rows", c_int64),
        ("cols", c_int64),
        ("stride", c_int64),
    )


def view(array: NDArray[np.float32]) -> Matrix:
    if array.dtype != np.float32 or not array.flags.c_contiguous:
        raise ValueError("the array must be float32, in C order")
    rows, cols = array.shape
    return Matrix(array.ctypes.data, F32, rows, cols, cols)


def check(status: int) -> None:
    if status != 0:
        raise RuntimeError(narrowmm.narrowmm_last_error().decode())


random = np.random.default_rng(0)
w = random.standard_normal((256, 512), np.float32)
x = random.standard_normal((8, 512), np.float32)
y = np.empty((8, 256), np.float32)

weights = c_void_p()
check(narrowmm.narrowmm_weights_pack(KIND_INT4, view(w), None, None, byref(weights)))
check(narrowmm.narrowmm_matmul(view(x), weights, view(y), None, None))
narrowmm.narrowmm_weights_destroy(weights)

exact = x @ w.T
print(f"relative error: {np.linalg.norm(y - exact) / np.linalg.norm(exact):.2f}")
