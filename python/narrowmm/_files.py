"""Files of tensors."""

import os
from collections.abc import Iterator
from typing import NamedTuple

from narrowmm import _core
from narrowmm._arrays import BF16, Array, Path, c_string, widened
from narrowmm._weights import Experts, Weights

_DTYPES = {
    "F64": "<f8",
    "F32": "<f4",
    "F16": "<f2",
    "BOOL": "?",
    **{f"I{8 * size}": f"<i{size}" for size in (1, 2, 4, 8)},
    **{f"U{8 * size}": f"<u{size}" for size in (1, 2, 4, 8)},
}


class _Tensor(NamedTuple):
    type: str
    shape: tuple[int, ...]
    column_major: bool
    data: Array


class ModelFile:
    """A model's tensors by name, mapped read-only. Iterating gives the names.

    The tensors of a GPTQ, AWQ, compressed-tensors or FP8 layer appear as one,
    NAME.weight.

    Whatever it returns keeps the mapping alive. The files may be replaced or
    removed meanwhile, but not written to.

    Args:
        path: A GGUF, safetensors or npy file, a packed model, a safetensors index,
            the first shard of a split GGUF, or a folder with one of these.
    """

    def __init__(self, path: Path) -> None:
        self._file = _core.file_open(c_string(path))
        self._tensors = {
            os.fsdecode(name): _Tensor(os.fsdecode(kind), tuple(shape), order, data)
            for name, kind, shape, order, data in _core.file_tensors(
                self._file, self._file
            )
        }

    def __iter__(self) -> Iterator[str]:
        return iter(self._tensors)

    def __len__(self) -> int:
        return len(self._tensors)

    def __contains__(self, name: object) -> bool:
        return name in self._tensors

    def check_complete(self) -> None:
        """Raises if these are only some of a model's tensors, as one shard's are."""
        _core.file_check_complete(self._file)

    def type(self, name: str) -> str:
        """As the file calls it, such as "BF16", "Q4_K" or "GPTQ_INT4"."""
        return self._tensors[name].type

    def shape(self, name: str) -> tuple[int, ...]:
        """Outermost first."""
        return self._tensors[name].shape

    def array(self, name: str) -> Array:
        """A tensor of plain numbers as it is stored, read-only and with no copy.

        bf16 alone is copied, to float32. Use `weights` for quantized tensors.
        """
        kind, shape, column_major, data = self._tensors[name]
        if kind != "BF16" and kind not in _DTYPES:
            raise ValueError(f"{name!r} is {kind}, so call weights(name).unpack()")
        array = data.view(_DTYPES.get(kind, BF16))
        array = array.reshape(shape, order="F" if column_major else "C")
        return widened(array) if kind == "BF16" else array

    def weights(self, name: str, *, exact_f32: bool = False) -> Weights:
        """A tensor's first axis by all the rest, as the file means it.

        Packed weights are used where they lie. Quantized types, fp16 and bf16 lose
        nothing. f32 is rounded to fp16 where that suits it, unless `exact_f32` is
        set. A tensor's scale is applied, and GPT-2's layers are transposed.
        """
        handle = _core.file_weights(self._file, self._key(name), bool(exact_f32))
        return Weights(handle, self._file)

    def experts(self, name: str, *, exact_f32: bool = False) -> Experts:
        """`weights`, for a tensor of the shape experts x N x K."""
        handle = _core.file_experts(self._file, self._key(name), bool(exact_f32))
        each = _core.experts_bytes(handle, (handle, self._file))
        return Experts(map(Weights._view, each))

    def _key(self, name: str) -> bytes:
        if name not in self._tensors:
            raise KeyError(name)
        return c_string(name)
