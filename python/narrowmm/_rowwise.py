"""Functions of each row, which is the last axis. `out` may be an input itself."""

from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from narrowmm import _core
from narrowmm._arrays import (
    Floats,
    Input,
    choose,
    floats,
    integers,
    like,
    output,
    rows,
    vector,
    writable,
)
from narrowmm._products import ACTIVATIONS, Activation

_FUNCTIONS = {"exp": 0, "log": 1, "sigmoid": 2, "softplus": 3, "tanh": 4}
_SECTION_LAYOUTS = {"consecutive": 0, "interleaved": 1, "restarting": 2}


def _map(
    kernel: Callable[[Floats, Floats], None], x: Input, out: Input | None
) -> Floats:
    values = floats(x)
    y, flat = output(out, values.shape)
    kernel(rows(values), flat)
    return y


def _normalize(
    kernel: Callable[..., None],
    x: Input,
    gains: Input | None,
    bias: Input | None,
    epsilon: float,
    residual: Input | None,
    sum: Input | None,
    out: Input | None,
) -> Floats:
    values = floats(x)
    y, flat = output(out, values.shape)
    kernel(
        rows(values),
        flat,
        vector("gains", gains),
        vector("bias", bias),
        epsilon,
        None if residual is None else like("residual", residual, values.shape),
        None if sum is None else writable("sum", sum)[1],
    )
    return y


def rms_norm(
    x: Input,
    gains: Input | None = None,
    bias: Input | None = None,
    *,
    epsilon: float = 1e-5,
    residual: Input | None = None,
    sum: Input | None = None,
    out: Input | None = None,
) -> Floats:
    """x / sqrt(mean(x^2) + epsilon) * gains + bias

    A `residual` is added to x first, and `sum` gets that sum.
    """
    return _normalize(_core.rms_norm, x, gains, bias, epsilon, residual, sum, out)


def layer_norm(
    x: Input,
    gains: Input | None = None,
    bias: Input | None = None,
    *,
    epsilon: float = 1e-5,
    residual: Input | None = None,
    sum: Input | None = None,
    out: Input | None = None,
) -> Floats:
    """`rms_norm` of x - mean(x)."""
    return _normalize(_core.layer_norm, x, gains, bias, epsilon, residual, sum, out)


def l2_norm(x: Input, *, epsilon: float = 1e-12, out: Input | None = None) -> Floats:
    """x / max(sqrt(sum(x^2)), epsilon)"""
    return _normalize(_core.l2_norm, x, None, None, epsilon, None, None, out)


def softmax(x: Input, *, out: Input | None = None) -> Floats:
    """-Inf masks a value, and a row of nothing else gives zeros."""
    return _map(_core.softmax, x, out)


def log_softmax(x: Input, *, out: Input | None = None) -> Floats:
    """The logarithm of `softmax`."""
    return _map(_core.log_softmax, x, out)


def activate(
    x: Input,
    function: Activation | Literal["exp", "log", "sigmoid", "softplus", "tanh"],
    *,
    up: Input | None = None,
    out: Input | None = None,
) -> Floats:
    """function(x), times `up` if that is given, as in SwiGLU and GeGLU."""
    values = floats(x)
    y, flat = output(out, values.shape)
    if up is not None:
        number = choose("gate's activation", function, ACTIVATIONS)
        _core.activate_gated(number, rows(values), like("up", up, values.shape), flat)
    elif function in _FUNCTIONS:
        _core.apply(_FUNCTIONS[function], rows(values), flat)
    else:
        number = choose("function", function, ACTIVATIONS | _FUNCTIONS)
        _core.activate(number, rows(values), flat)
    return y


def scale_and_shift(
    x: Input, scale: float, shift: float, *, out: Input | None = None
) -> Floats:
    """x * scale + shift, rounded once."""
    return _map(lambda a, y: _core.scale_and_shift(a, scale, shift, y), x, out)


def xielu(
    x: Input,
    positive: float,
    negative: float,
    beta: float,
    epsilon: float,
    *,
    out: Input | None = None,
) -> Floats:
    """beta * x, plus positive * x^2 or negative * (expm1(min(x, epsilon)) - x)."""
    return _map(
        lambda a, y: _core.xielu(a, positive, negative, beta, epsilon, y), x, out
    )


def clamped_swiglu(
    gate: Input,
    up: Input,
    *,
    limit: float,
    alpha: float = 1.0,
    offset: float = 0.0,
    out: Input | None = None,
) -> Floats:
    """g * sigmoid(alpha * g) * (clamp(up, -limit, limit) + offset)

    g is min(gate, limit). gpt-oss has a limit of 7, an alpha of 1.702 and an
    offset of 1.
    """
    values = floats(gate)
    factors = like("up", up, values.shape)
    return _map(
        lambda a, y: _core.clamped_swiglu(a, factors, limit, alpha, offset, y),
        values,
        out,
    )


def top_k(x: Input, k: int, *, ascending: bool = False) -> NDArray[np.int32]:
    """The indices of each row's k largest values. Of equal ones, the left is first."""
    values = floats(x)
    indices, flat = output(None, (*values.shape[:-1], k), np.dtype(np.int32))
    _core.top_k(rows(values), bool(ascending), flat)
    return indices


class Yarn(NamedTuple):
    """YaRN's stretch spares the pairs that turn quickly in the original context."""

    original_context: float
    beta_fast: float = 32
    beta_slow: float = 1
    truncate: bool = True
    extrapolation: float = 1


def rope(
    x: Input,
    positions: Input,
    *,
    pairing: Literal["halves", "neighbours"],
    head_size: int | None = None,
    rotated: int | None = None,
    base: float = 10000,
    frequency_factors: Input | None = None,
    stretch: float = 1,
    magnitude: float = 1,
    yarn: Yarn | None = None,
    sections: tuple[int, int, int, int] | None = None,
    layout: Literal["consecutive", "interleaved", "restarting"] = "consecutive",
    out: Input | None = None,
) -> Floats:
    """Rotary position embedding, for a row of heads for each token.

    Pair i turns by position * base^(-2i / rotated) / frequency_factors[i] / stretch.

    Args:
        positions: One for each row, or with `sections` four such arrays.
        pairing: "halves" for Hugging Face's Llama, and "neighbours" for GGUF's.
        head_size: By default a row is one head.
        rotated: How many values of a head turn: by default all.
        sections: How many pairs follow each of a token's four positions, in that
            `layout`.
    """
    places = integers("positions", positions, np.int32).reshape(-1)
    halves = choose("pairing", pairing, {"halves": True, "neighbours": False})
    for name, size in (("head_size", head_size), ("rotated", rotated)):
        if size is not None and size < 1:
            raise ValueError(f"{name} is {size}")
    return _map(
        lambda a, y: _core.rope(
            a,
            places,
            y,
            head_size or 0,
            rotated or 0,
            halves,
            base,
            vector("frequency_factors", frequency_factors),
            stretch,
            magnitude,
            yarn,
            sections and (*sections, choose("layout", layout, _SECTION_LAYOUTS)),
        ),
        x,
        out,
    )
