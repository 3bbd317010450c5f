"""Sparse times dense."""

from __future__ import annotations

from typing import Any, Literal, Self, TypeAlias

import numpy as np

from narrowmm import _core
from narrowmm._arrays import (
    Array,
    Floats,
    Input,
    Path,
    choose,
    floats,
    matrix,
    output,
    vector,
    with_rows,
)
from narrowmm._packed import Packed, mapped

ValueType: TypeAlias = Literal["f32", "fp16", "bf16", "int8"]

_TYPES: dict[ValueType, int] = {"f32": 1, "fp16": 2, "bf16": 3, "int8": 4}


def _csr_of(a: Any) -> tuple[int, Array, Array, Floats | None]:
    if a.ndim != 2:
        raise ValueError(f"the sparse array must be a matrix, but is {a.shape}")
    csr = a.tocsr()
    is_short = csr.indptr.dtype == csr.indices.dtype == np.int32
    offsets, columns = (
        with_rows(np.asarray(array, np.int32 if is_short else np.int64).reshape(1, -1))
        for array in (csr.indptr, csr.indices)
    )
    return csr.shape[1], offsets, columns, vector("the values", csr.data)


class SparseWeights(Packed):
    """An M x K sparse matrix, packed for `spmm`.

    Make one with `pack`, `read`, `from_bytes` or `load`. It never changes, so
    threads may share it, and it pickles.
    """

    def __init__(self, handle: _core.Sparse, owner: object = None) -> None:
        if not isinstance(handle, _core.Sparse):
            raise TypeError("call SparseWeights.pack to make weights")
        self._held = (handle, owner)
        self._rows, self._cols, self._entries, self._type = _core.sparse_describe(
            handle
        )

    @classmethod
    def pack(cls, a: Any, type: ValueType = "f32") -> SparseWeights:
        """From any of scipy's sparse matrices, or a dense one without its zeros.

        The values are rounded to `type`, as `astype` does it.
        """
        if hasattr(a, "tocsr"):
            exact = cls(_core.sparse_from_csr(_csr_of(a)))
        else:
            exact = cls(_core.sparse_from_dense(matrix("a", floats(a))))
        return exact.astype(type)

    @classmethod
    def from_codes(cls, codes: Any, scales: Input) -> SparseWeights:
        """From one of scipy's sparse matrices of int8, and one scale or one a row."""
        if not hasattr(codes, "tocsr") or codes.dtype != np.int8:
            raise TypeError("codes must be one of scipy's sparse matrices, of int8")
        # Adding up repeated entries in int8, as tocsr would, could wrap around.
        entries = codes.tocoo()
        order = np.argsort(entries.row, kind="stable")
        offsets = np.searchsorted(entries.row[order], np.arange(codes.shape[0] + 1))
        columns = entries.col[order].astype(np.int64)
        return cls(
            _core.sparse_from_narrow_csr(
                (codes.shape[1], offsets[None], columns[None], None),
                entries.data[order][None],
                with_rows(floats(scales).reshape(1, -1)),
            )
        )

    @classmethod
    def read(cls, path: Path) -> SparseWeights:
        """From a Matrix Market or smtx file."""
        return cls(_core.sparse_from_text(mapped(path)))

    @classmethod
    def _view(cls, data: Array) -> Self:
        return cls(_core.sparse_view(data), data)

    def _bytes(self) -> Array:
        return _core.sparse_bytes(self._held[0], self._held)

    def astype(self, type: ValueType) -> SparseWeights:
        """The same entries, rounded. int8 gets a scale for each row."""
        code = choose("type", type, _TYPES)
        if code == self._type:
            return self
        return SparseWeights(_core.sparse_as(self._held[0], code))

    @property
    def type(self) -> ValueType:
        """That of the stored values."""
        return next(name for name, code in _TYPES.items() if code == self._type)

    @property
    def shape(self) -> tuple[int, int]:
        """M and K."""
        return self._rows, self._cols

    @property
    def entries(self) -> int:
        """How many values it stores."""
        return self._entries

    def __repr__(self) -> str:
        return f"<SparseWeights {self._rows} x {self._cols}, {self._entries} entries>"


def spmm(
    a: SparseWeights | Any,
    b: Input,
    *,
    bias: Input | None = None,
    min: float | None = None,
    max: float | None = None,
    accumulate: bool = False,
    out: Input | None = None,
) -> Floats:
    """clamp(a @ b + bias, min, max), with a bias for each row.

    Args:
        a: `SparseWeights`, or one of scipy's sparse matrices. Packing repays
            itself after a few products.
        b: K x N, or a vector of K.
        accumulate: Adds what `out` holds before the clamp.
    """
    if isinstance(a, SparseWeights):
        multiply, operand = _core.spmm, a._held[0]
    elif hasattr(a, "tocsr"):
        multiply, operand = _core.spmm_csr, _csr_of(a)
    else:
        raise TypeError(f"a must be sparse, not {type(a).__name__}")
    if accumulate and out is None:
        raise ValueError("accumulate needs out")
    dense = floats(b)
    c, flat = output(out, (a.shape[0], *dense.shape[1:]))
    if dense.ndim == 1:
        dense, flat = dense[:, None], c[:, None]
    multiply(
        operand,
        matrix("b", dense),
        flat,
        vector("bias", bias),
        min,
        max,
        bool(accumulate),
    )
    return c
