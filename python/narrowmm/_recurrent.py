"""Layers that carry a state from one token to the next.

Each takes some tokens of one sequence, a row for each, and advances `state` in
place. That is a float32 matrix with a row for each column of the result, and it
starts as zeros. A token has the same bits however the sequence is cut into calls.
"""

from collections.abc import Callable

import numpy as np

from narrowmm import _core
from narrowmm._arrays import Floats, Input, floats, matrix, vector, writable


def causal_convolution(
    x: Input, weights: Input, state: Input, *, bias: Input | None = None
) -> Floats:
    """Convolves each channel with its row of up to 16 taps.

    `state` has a row for each channel, with one column fewer than `weights`.
    """
    values = matrix("x", floats(x))
    y = np.empty(values.shape, np.float32)
    taps = matrix("weights", floats(weights))
    _core.causal_convolution(
        values, taps, vector("bias", bias), writable("state", state)[1], y
    )
    return y


def _advance(
    kernel: Callable[..., None], state: Input, shaped_as: str, **inputs: Input
) -> Floats:
    matrices = {name: matrix(name, floats(x)) for name, x in inputs.items()}
    y = np.empty(matrices[shaped_as].shape, np.float32)
    kernel(*matrices.values(), writable("state", state)[1], y)
    return y


def gated_delta_rule(
    queries: Input,
    keys: Input,
    values: Input,
    log_decays: Input,
    rates: Input,
    state: Input,
) -> Floats:
    """The layer of Qwen3-Next and Kimi Linear. Rows go head after head.

    For each token and head, S = S * exp(log_decay), then
    S += rate * (value - S @ key) * key.T, and y = S @ query / sqrt(a key's size).
    `state` has a row for each column of `values`, of a key's size.
    """
    return _advance(
        _core.gated_delta_rule,
        state,
        "values",
        queries=queries,
        keys=keys,
        values=values,
        log_decays=log_decays,
        rates=rates,
    )


def selective_scan(
    x: Input, steps: Input, a: Input, b: Input, c: Input, state: Input
) -> Floats:
    """Mamba's scan, where `state` has a row h for each channel of x.

    With dt = softplus(step), h = h * exp(dt * a) + dt * x * b, and y = h @ c.
    `steps` has a column for each head, and `a` a row.
    """
    return _advance(_core.selective_scan, state, "x", x=x, steps=steps, a=a, b=b, c=c)
