"""Whatever the user passes, in the layouts that the kernels take.

numpy has no bf16, so within the package uint16 stands for it.
"""

import math
import os
from collections.abc import Mapping
from typing import Any, Protocol, TypeAlias, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from narrowmm import _core

T = TypeVar("T")


class SupportsDLPack(Protocol):
    def __dlpack_device__(self) -> Any: ...


Array: TypeAlias = NDArray[Any]
Floats: TypeAlias = NDArray[np.float32]
Input: TypeAlias = ArrayLike | SupportsDLPack
Path: TypeAlias = str | os.PathLike[str]

F32 = np.dtype(np.float32)
F16 = np.dtype(np.float16)
BF16 = np.dtype(np.uint16)


def choose(what: str, name: object, choices: Mapping[Any, T]) -> T:
    try:
        return choices[name]
    except (KeyError, TypeError):
        known = ", ".join(map(repr, choices))
        raise ValueError(f"the {what} {name!r} is none of {known}") from None


def expect(name: str, value: object, kind: type) -> None:
    if not isinstance(value, kind):
        raise TypeError(f"{name} must be {kind.__name__}, not {type(value).__name__}")


def c_string(text: Path) -> bytes:
    encoded = os.fsencode(text)
    if b"\0" in encoded:
        raise ValueError(f"{text!r} has a null byte")
    return encoded


def as_array(x: Any) -> Array:
    """A view of `x`, if it has memory of its own."""
    if hasattr(x, "__dlpack__") and not isinstance(x, np.ndarray):
        if getattr(x, "requires_grad", False):
            x = x.detach()
        if "bfloat16" in str(getattr(x, "dtype", "")):
            if x.__dlpack_device__()[0] != 1:
                raise BufferError("the tensor is not in the CPU's memory")
            return _core.view_bf16(x)
        x = np.from_dlpack(x)
    if isinstance(x, np.ndarray) and np.ma.is_masked(x):
        raise ValueError("the array has masked values")
    array = np.asarray(x)
    if array.dtype.kind not in "fiub":
        if array.dtype.name == "bfloat16":
            return array.view(BF16)
        raise TypeError(f"an array of {array.dtype} does not hold real numbers")
    return array.astype(np.int32) if array.dtype == BF16 else array


def widened(array: Array) -> Floats:
    if array.dtype == BF16:
        return np.left_shift(array, 16, dtype=np.uint32, order="C").view(F32)
    return array.astype(F32, order="C")


def floats(x: Input) -> Floats:
    if type(x) is np.ndarray and x.dtype is F32:
        return x
    array = as_array(x)
    return array if array.dtype == F32 else widened(array)


def narrow_floats(x: Input) -> Array:
    """As `floats`, but fp16 and bf16 stay as they are."""
    array = as_array(x)
    return array if array.dtype in (F32, F16, BF16) else widened(array)


def integers(name: str, x: Input, dtype: type[np.integer[Any]]) -> Array:
    """A copy, so that no other thread can change an index once it is checked."""
    array = as_array(x)
    if array.size and (array.dtype.kind not in "iu" or array.dtype == BF16):
        raise TypeError(f"{name} must hold integers")
    copy = array.astype(dtype, order="C")
    if array.dtype != dtype and not np.array_equal(copy, array):
        raise ValueError(f"{name} has a value that {copy.dtype} cannot hold")
    return copy


def has_rows(array: Array) -> bool:
    """Whether its last axis has no gaps, and the others step forward by rows."""
    flags = array.flags
    if flags.c_contiguous or not flags.aligned:
        return flags.aligned
    row = array.shape[-1] * array.itemsize
    return (array.shape[-1] == 1 or array.strides[-1] == array.itemsize) and all(
        size == 1 or stride >= row
        for size, stride in zip(array.shape[:-1], array.strides, strict=False)
    )


def with_rows(array: Array) -> Array:
    return array if has_rows(array) else array.copy()


def rows(array: Array) -> Array:
    """A matrix with a row for each index of all axes but the last."""
    if array.ndim != 2:
        if array.ndim == 0:
            raise ValueError("a single number has no rows")
        array = array.reshape(math.prod(array.shape[:-1]), array.shape[-1])
    return array if has_rows(array) else array.copy()


def matrix(name: str, array: Array) -> Array:
    if array.ndim != 2:
        raise ValueError(f"{name} must be a matrix, but has the shape {array.shape}")
    return with_rows(array)


def vector(name: str, x: Input | None) -> Floats | None:
    if x is None:
        return None
    array = floats(x)
    if array.ndim != 1:
        raise ValueError(f"{name} must be a vector, but has the shape {array.shape}")
    return with_rows(array)


def like(name: str, x: Input, shape: tuple[int, ...]) -> Floats:
    array = floats(x)
    if array.shape != shape:
        raise ValueError(f"{name} has the shape {array.shape}, but needs {shape}")
    return rows(array)


def writable(name: str, x: Input, dtype: np.dtype[Any] = F32) -> tuple[Array, Array]:
    """`x` as an array, and as rows. Both are views, so that `x` gets a result."""
    if not isinstance(x, np.ndarray) and not hasattr(x, "__dlpack__"):
        raise TypeError(f"{name} must be an array, not {type(x).__name__}")
    array = as_array(x)
    # Values of uint16 have just been copied, since that type stands for bf16.
    if array.dtype != dtype or (array is not x and array.flags.owndata):
        raise TypeError(f"{name} must hold {'bfloat16' if dtype == BF16 else dtype}")
    if not array.flags.writeable:
        raise ValueError(f"{name} is read-only")
    flat = rows(array)
    if flat is not array and flat.size and not np.may_share_memory(flat, array):
        raise ValueError(f"the rows of {name} must be aligned, evenly spaced and dense")
    return array, flat


def output(
    out: Input | None, shape: tuple[int, ...], dtype: np.dtype[Any] = F32
) -> tuple[Array, Array]:
    """As `writable`, for `out` or else for a new array."""
    if out is None:
        array = np.empty(shape, dtype)
        return array, array if len(shape) == 2 else rows(array)
    array, flat = writable("out", out, dtype)
    if array.shape != shape:
        raise ValueError(f"out has the shape {array.shape}, but needs {shape}")
    return array, flat


def aligned_bytes(size: int, start: bytes | memoryview = b"") -> NDArray[np.uint8]:
    """New memory on a cache line, which begins with `start`."""
    memory = np.empty(size + 63, np.uint8)
    memory = memory[-memory.ctypes.data % 64 :][:size]
    source = np.frombuffer(start, np.uint8)
    memory[: source.size] = source
    return memory
