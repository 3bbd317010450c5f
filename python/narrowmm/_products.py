"""Products with dense weights."""

from typing import Literal, TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from narrowmm import _core
from narrowmm._arrays import (
    F32,
    Array,
    Floats,
    Input,
    as_array,
    choose,
    expect,
    floats,
    integers,
    output,
    rows,
    vector,
    widened,
)
from narrowmm._quantize import CODE_TYPES, Blocks, Quantization, operand_of, rule_of
from narrowmm._weights import Experts, Weights

Activation: TypeAlias = Literal["silu", "gelu", "gelu_tanh"]

ACTIVATIONS = {None: 0, "silu": 1, "gelu": 2, "gelu_tanh": 3}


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
    quantization: Quantization | None = None,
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
        quantization: For int16, and int8 by rows: how x is quantized, or what its
            codes stand for.
        dtype: With integer codes, int32 or int64 gives the exact sums, unscaled.
        out: Gets the result, and shares no memory with an input.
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
            if x.dtype != F32 and not (takes_codes and x.dtype in CODE_TYPES):
                x = widened(x)
        multiply, operand, shape = _core.matmul, rows(x), x.shape
    result = F32 if dtype is None else np.dtype(dtype)
    if result is not F32 and result != F32:
        if result not in (np.int32, np.int64):
            raise TypeError(f"dtype must be float32, int32 or int64, not {result}")
        if quantization is not None:
            quantization = Quantization(0, rule_of(quantization)[1])
    y, flat = output(out, (*shape[:-1], weights._rows), result)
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
    )
    return y


def matmul_experts(
    x: Input,
    experts: Experts,
    chosen: Input,
    *,
    bias: Input | None = None,
    activation: Activation | None = None,
    f32_activations: bool = False,
    out: Input | None = None,
) -> Floats:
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
    values = floats(x)
    if values.shape[:-1] not in (indices.shape, indices.shape[:-1]):
        raise ValueError(f"x has the shape {values.shape}, but chosen {indices.shape}")
    y, flat = output(out, (*indices.shape, experts[0].shape[0]))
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
    )
    return y
