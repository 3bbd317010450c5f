"""Dense weights, packed for multiplying."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, Self, TypeAlias

import numpy as np

from narrowmm import _core
from narrowmm._arrays import (
    Array,
    Floats,
    Input,
    as_array,
    choose,
    expect,
    floats,
    integers,
    matrix,
    narrow_floats,
    vector,
)
from narrowmm._packed import Packed

Block: TypeAlias = int | Literal["row"]
Form: TypeAlias = Literal["symmetric", "zero_point", "offset"]

WHOLE_ROW = 1 << 40
_FORMS: tuple[Form, ...] = ("symmetric", "zero_point", "offset")


def block_size(block: Block | None) -> int:
    if block is None:
        return 0
    if block == "row":
        return WHOLE_ROW
    if isinstance(block, str) or block < 1:
        raise ValueError(f'a block is a positive size or "row", not {block!r}')
    return block


def _form_number(form: Form) -> int:
    return choose("form", form, {name: i for i, name in enumerate(_FORMS)})


def formats() -> list[str]:
    """The names that `Weights.pack` takes, such as "int4", "bf16" and "Q4_K"."""
    return _core.formats()


class Weights(Packed):
    """An N x K matrix, packed for `matmul`. It has a row for each output.

    Make one with `pack`, `from_codes`, `from_bytes`, `load` or
    `ModelFile.weights`. It never changes, so threads may share it, and it pickles.
    """

    def __init__(self, handle: _core.Weights, owner: object = None) -> None:
        if not isinstance(handle, _core.Weights):
            raise TypeError("call Weights.pack to make weights")
        self._held = (handle, owner)
        self._rows, self._cols, self._format, self._block, self._form = (
            _core.weights_describe(handle)
        )

    @classmethod
    def pack(
        cls,
        values: Input,
        format: str,
        *,
        block: Block | None = None,
        form: Form = "symmetric",
        transposed: bool = False,
        per_tensor: bool = False,
        importance: Input | None = None,
    ) -> Weights:
        """Quantizes or rounds an N x K matrix to one of `formats()`.

        Args:
            values: As in `torch.nn.Linear`, or K x N if `transposed` is set.
            format: "int16" and "fp16" lose almost nothing, "int8" little, and
                "int4" about 8% of each product.
            block: For int4 and int8, how many weights share a scale: 32 by
                default, or "row" for all of a row's.
            form: For those two, whether a block also has a shift.
            per_tensor: For int16, and int8 by rows: one scale for all rows.
            importance: For int4 and GGUF's types, what the squared error of each
                of the K columns counts for.
        """
        expect("format", format, str)
        array = narrow_floats(values)
        # Fortran order is the other orientation, which needs no copy.
        if array.ndim == 2 and array.flags.f_contiguous and min(array.shape) > 1:
            array, transposed = array.T, not transposed
        return cls(
            _core.weights_pack(
                choose("format", format.lower(), {n.lower(): n for n in formats()}),
                matrix("values", array),
                block_size(block),
                _form_number(form),
                bool(transposed),
                bool(per_tensor),
                vector("importance", importance),
            )
        )

    @classmethod
    def from_codes(
        cls,
        codes: Input,
        scales: Input,
        format: Literal["int4", "int8", "int16"],
        *,
        shifts: Input | None = None,
        block: Block | None = None,
        form: Form = "symmetric",
        transposed: bool = False,
    ) -> Weights:
        """Takes N x K weights that are quantized already, and loses nothing.

        In blocks, int4 has uint8 codes from 0 to 15 and int8 has int8 codes. Their
        `scales` and any `shifts` are N x the number of blocks.

        int16, and int8 with the block "row", have one scale or one for each row.
        Their shifts are zero points, and they may be `transposed`.
        """
        by_rows = format == "int16" or (format == "int8" and block == "row")
        kinds = {"int4": 1, "int8": 3 if by_rows else 2, "int16": 4}
        kind = choose("format", format, kinds)
        array = as_array(codes)
        if array.dtype not in (np.int8, np.uint8, np.int16):
            raise TypeError(f"codes must be int8, uint8 or int16, not {array.dtype}")

        def parameters(name: str, values: Array) -> Array:
            return matrix(name, values.reshape(1, -1) if by_rows else values)

        if shifts is not None:
            shifts = parameters(
                "shifts",
                integers("shifts", shifts, array.dtype.type)
                if by_rows
                else floats(shifts),
            )
        return cls(
            _core.weights_from_codes(
                kind,
                matrix("codes", array),
                parameters("scales", floats(scales)),
                shifts,
                0 if by_rows else block_size(block),
                _form_number(form),
                bool(transposed),
            )
        )

    @classmethod
    def _view(cls, data: Array) -> Self:
        return cls(_core.weights_view(data), data)

    def _bytes(self) -> Array:
        return _core.weights_bytes(self._held[0], self._held)

    @property
    def shape(self) -> tuple[int, int]:
        """N and K."""
        return self._rows, self._cols

    @property
    def format(self) -> str:
        """One of `formats()`, or a GGUF type that can only be imported."""
        return self._format

    @property
    def block(self) -> Block | None:
        """None where the format has no choice of one."""
        return "row" if self._block == WHOLE_ROW else self._block or None

    @property
    def form(self) -> Form:
        """Whether a block has a shift besides its scale."""
        return _FORMS[self._form]

    def unpack(self) -> Floats:
        """The values that the weights stand for."""
        values = np.empty(self.shape, np.float32)
        _core.weights_unpack(self._held[0], 0, values)
        return values

    def select(self, rows: Input) -> Weights:
        """New weights of these rows, each with the bits that it gives here."""
        indices = integers("rows", rows, np.int64).reshape(-1)
        return Weights(_core.weights_select(self._held[0], indices))

    def __repr__(self) -> str:
        block = "" if self.block is None else f", block {self.block}"
        return f"<Weights {self._rows} x {self._cols}, {self.format}{block}>"


class Experts:
    """The weights of a mixture of experts, for `matmul_experts`.

    All have one shape and format. It shares their memory, and it pickles.
    """

    def __init__(self, weights: Iterable[Weights]) -> None:
        self._each: Sequence[Weights] = tuple(weights)
        if not self._each:
            raise ValueError("there must be at least one expert")
        for expert in self._each:
            expect("an expert", expert, Weights)
        self._handle = _core.experts_create([each._held[0] for each in self._each])

    def __len__(self) -> int:
        return len(self._each)

    def __getitem__(self, index: int) -> Weights:
        return self._each[index]

    def __iter__(self) -> Iterator[Weights]:
        return iter(self._each)

    def __reduce__(self) -> tuple[type[Experts], tuple[Sequence[Weights]]]:
        return Experts, (self._each,)
