"""Sums that are off by at most 1e-6 of their terms' magnitudes, however many."""

import numpy as np

from narrowmm import _core
from narrowmm._arrays import Floats, Input, narrow_floats, rows


def sum_rows(x: Input, scale: float = 1.0) -> Floats:
    """`scale` times the sum along the last axis, of f32, fp16 or bf16 values."""
    values = narrow_floats(x)
    flat = rows(values)
    sums = np.empty(len(flat), np.float32)
    _core.sum_rows(flat, sums, scale)
    return sums.reshape(values.shape[:-1])


def sum_columns(x: Input, scale: float = 1.0) -> Floats:
    """`scale` times the sum along all axes but the last."""
    flat = rows(narrow_floats(x))
    sums = np.empty(flat.shape[1], np.float32)
    _core.sum_columns(flat, sums, scale)
    return sums
