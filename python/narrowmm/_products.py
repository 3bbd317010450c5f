"""Products with dense weights."""

from typing import Any, Literal, TypeAlias, cast

import numpy as np
from numpy.typing import DTypeLike

from narrowmm import _core
from narrowmm._arrays import (
    BF16,
    F16,
    F32,
    Array,
    Input,
    as_array,
    choose,
    expect,
    floats,
    integers,
    narrow_floats,
    output,
    rows,
    vector,
    widened,
)
from narrowmm._quantize import CODE_TYPES, Blocks, Quantization, operand_of, rule_of
from narrowmm._weights import Experts, Weights

Activation: TypeAlias = Literal["silu", "gelu", "gelu_tanh"]

ACTIVATIONS = {None: 0, "silu": 1, "gelu": 2, "gelu_tanh": 3}

_FLOATS = (F32, F16, BF16)
_BYTES = (np.dtype(np.int8), np.dtype(np.uint8))
_SUMS = (np.dtype(np.int32), np.dtype(np.int64))


def _result(
    shape: tuple[int, ...],
    dtype: DTypeLike | None,
    out: Input | None,
    others: tuple[np.dtype[Any], ...],
) -> tuple[Any, Array]:
    """What to return, and its rows. They hold floats, or one of `others`."""
    if dtype is None and out is None:
        return output(None, shape)
    if dtype is not None:
        named = np.dtype(dtype)
        stored = BF16 if named.name == "bfloat16" else named
        if named == BF16 or stored not in _FLOATS + others:
            names = ", ".join(map(str, (F32, F16, "bfloat16", *others)))
            raise TypeError(f"dtype must be one of {names}, not {named}")
        out = np.empty(shape, named) if out is None else out
    else:
        stored = as_array(out).dtype
    y, flat = output(out, shape, stored if stored in _FLOATS + others else F32)
    return (out if stored == BF16 else y), flat


def _rule_for(y: Array, requantize: Quantization | None) -> object:
    if (y.itemsize == 1) != (requantize is not None):
        raise ValueError(
            "a result of int8 or uint8 needs requantize, and no other takes it"
        )
    return None if requantize is None else rule_of(requantize)


def matmul(
    x: Input | Blocks,
    weights: Weights,
    *,
    bias: Input | None = None,
    activation: Activation | None = None,
    alpha: float | None = None,
    beta: float | None = None,
    min: float | None = None,
    max: float | None = None,
    f32_activations: bool = False,
    bf16_activations: bool = False,
    quantization: Quantization | None = None,
    requantize: Quantization | None = None,
    dtype: DTypeLike | None = None,
    out: Input | None = None,
) -> Array:
    """activation(clamp(alpha * x @ weights.T + bias + beta * out, min, max))

    Args:
        x: Its last axis has K values, and becomes one of N. For quantized weights,
            each row is quantized by itself. It may also be `Blocks`, or integer
            codes for int16 weights and for int8 weights by rows.
        beta: It needs `out`.
        f32_activations: For weights in blocks, leaves x unquantized. That is
            slower, and more accurate where x has outliers.
        bf16_activations: For bf16 weights, rounds x to bf16. That is up to twice as
            fast, and sums in another order.
        quantization: For int16, and int8 by rows: how x is quantized, or what its
            codes stand for.
        requantize: What the codes of an int8 or uint8 result stand for.
        dtype: That of `out`, or else float32 by default. The result is rounded to
            float16, ml_dtypes' bfloat16, int8 or uint8. With integer codes for x,
            int32 or int64 gives the exact sums, unscaled.
        out: Gets the result, and shares no memory with an input. It may be a
            tensor of bfloat16, which is then returned itself.
    """
    if not isinstance(weights, Weights):
        raise TypeError("weights must be Weights, which Weights.pack makes")
    if beta and out is None:
        raise ValueError("beta needs out")
    operand: object
    if isinstance(x, Blocks):
        multiply, operand, shape = _core.matmul_blocks, operand_of(x), x.codes.shape
    else:
        if type(x) is not np.ndarray or x.dtype is not F32:
            x = as_array(x)
            takes_codes = weights.format == "int16" or (
                weights.format == "int8" and weights.block == "row"
            )
            if x.dtype not in _FLOATS and not (takes_codes and x.dtype in CODE_TYPES):
                x = widened(x)
        multiply, operand, shape = _core.matmul, rows(x), x.shape
    y, flat = _result((*shape[:-1], weights._rows), dtype, out, _BYTES + _SUMS)
    if quantization is not None and flat.dtype in _SUMS:
        quantization = Quantization(0, rule_of(quantization)[1])
    multiply(
        operand,
        weights._held[0],
        flat,
        None if bias is None else vector("bias", bias),
        0 if activation is None else choose("activation", activation, ACTIVATIONS),
        alpha,
        beta,
        min,
        max,
        bool(f32_activations),
        None if quantization is None else rule_of(quantization),
        bool(bf16_activations),
        _rule_for(flat, requantize),
    )
    return cast(Array, y)


def matmul_experts(
    x: Input,
    experts: Experts,
    chosen: Input,
    *,
    bias: Input | None = None,
    activation: Activation | None = None,
    f32_activations: bool = False,
    bf16_activations: bool = False,
    requantize: Quantization | None = None,
    dtype: DTypeLike | None = None,
    out: Input | None = None,
) -> Array:
    """Multiplies each token by the experts that were chosen for it.

    Args:
        x: Tokens x K, or tokens x C x K with an input for each choice.
        chosen: Tokens x C, the indices of each token's experts.
        bias: Experts x N.

    Returns:
        Tokens x C x N, each row with the bits that `matmul` would give.
    """
    expect("experts", experts, Experts)
    indices = integers("chosen", chosen, np.int32)
    values = narrow_floats(x)
    if values.shape[:-1] not in (indices.shape, indices.shape[:-1]):
        raise ValueError(f"x has the shape {values.shape}, but chosen {indices.shape}")
    y, flat = _result((*indices.shape, experts[0].shape[0]), dtype, out, _BYTES)
    _core.matmul_experts(
        rows(values),
        experts._handle,
        rows(indices),
        flat,
        None if bias is None else vector("bias", floats(bias).reshape(-1)),
        choose("activation", activation, ACTIVATIONS),
        None,
        None,
        None,
        None,
        bool(f32_activations),
        None,
        bool(bf16_activations),
        _rule_for(flat, requantize),
    )
    return cast(Array, y)
