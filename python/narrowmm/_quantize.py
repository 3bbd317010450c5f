"""Conversions between f32 and narrower types."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from narrowmm import _core
from narrowmm._arrays import F16, Array, Floats, Input, as_array, floats, output, rows
from narrowmm._weights import Block, block_size

CODE_TYPES = tuple(map(np.dtype, (np.int8, np.uint8, np.int16)))


class Quantization(NamedTuple):
    """A code stands for (code - zero_point) * scale.

    `onnx` asks for the rule of ONNX's QuantizeLinear, which divides by the scale
    and lets int8 reach -128.
    """

    scale: float
    zero_point: int = 0
    onnx: bool = False


class Blocks(NamedTuple):
    """Activations that are quantized once, for any number of `matmul`s.

    Value k of a row is codes[k] * scales[k // block] + offsets[k // block].
    """

    block: Block
    codes: NDArray[np.int8]
    scales: Floats
    offsets: Floats | None = None


def rule_of(quantization: Quantization) -> tuple[float, int, bool]:
    scale, zero_point, onnx = quantization
    return float(scale), zero_point, bool(onnx)


def operand_of(blocks: Blocks) -> tuple[int, Array, Array, Array | None]:
    offsets = None if blocks.offsets is None else rows(floats(blocks.offsets))
    codes = rows(_codes(blocks.codes))
    return block_size(blocks.block), codes, rows(floats(blocks.scales)), offsets


def _check_code_type(dtype: np.dtype[Any]) -> None:
    if dtype not in CODE_TYPES:
        raise TypeError(f"codes are int8, uint8 or int16, not {dtype}")


def _codes(x: Input) -> Array:
    array = as_array(x)
    _check_code_type(array.dtype)
    return array


def quantize(
    x: Input,
    quantization: Quantization,
    dtype: DTypeLike = np.int8,
    *,
    out: Input | None = None,
) -> Array:
    """Rounds to int8, uint8 or int16 codes, with ties to even.

    Codes saturate, int8's at -127 and 127, and a NaN becomes the zero point.
    """
    values = floats(x)
    _check_code_type(np.dtype(dtype))
    codes, flat = output(out, values.shape, np.dtype(dtype))
    _core.quantize(rows(values), rule_of(quantization), flat)
    return codes


def quantize_dynamic(x: Input) -> tuple[NDArray[np.uint8], Quantization]:
    """ONNX's DynamicQuantizeLinear: the range of all values becomes 0 to 255."""
    values = floats(x)
    codes, flat = output(None, values.shape, np.dtype(np.uint8))
    return codes, Quantization(*_core.quantize_dynamic(rows(values), flat))


def quantize_blocks(x: Input, block: Block = 32, *, offsets: bool = False) -> Blocks:
    """Fits each block of a row to int8. `offsets` suit data not centred on zero."""
    values = floats(x)
    flat = rows(values)
    size = block_size(block) or 32
    shape = (*values.shape[:-1], 1 if block == "row" else -(-flat.shape[1] // size))
    blocks = Blocks(
        block,
        np.empty(values.shape, np.int8),
        np.empty(shape, np.float32),
        np.empty(shape, np.float32) if offsets else None,
    )
    _core.quantize_blocks(flat, operand_of(blocks))
    return blocks


def dequantize(
    codes: Input | Blocks,
    quantization: Quantization | None = None,
    *,
    out: Input | None = None,
) -> Floats:
    """The values that `Blocks` stand for, or codes with their `quantization`."""
    if isinstance(codes, Blocks) and quantization is None:
        values, flat = output(out, _codes(codes.codes).shape)
        _core.dequantize_blocks(operand_of(codes), flat)
        return values
    if isinstance(codes, Blocks) or quantization is None:
        raise TypeError("give either Blocks, or codes and their Quantization")
    array = _codes(codes)
    values, flat = output(out, array.shape)
    _core.dequantize(rows(array), rule_of(quantization), flat)
    return values


def to_float16(x: Input, *, out: Input | None = None) -> NDArray[np.float16]:
    """Rounds to the nearest fp16."""
    values = floats(x)
    halves, flat = output(out, values.shape, F16)
    _core.convert(rows(values), flat)
    return halves
