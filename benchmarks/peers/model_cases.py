"""The jobs between a model's matrix products."""

from collections.abc import Callable
from functools import partial

import numpy as np
import scipy.special
from cases import Array, Case, Data, gaussians, label

# As in worker.h.
EPSILON = 1e-5
ROPE_HEAD = 128
ROPE_BASE = 10000


def rms_norm(x: Array) -> Array:
    return np.asarray(x / np.sqrt((x * x).mean(1, keepdims=True) + EPSILON))


def gelu_tanh(x: Array) -> Array:
    return np.asarray(x * (1 + np.tanh((2 / np.pi) ** 0.5 * (x + 0.044715 * x**3))) / 2)


def rope(x: Array, positions: Array) -> Array:
    """Turns neighbours."""
    frequencies = float(ROPE_BASE) ** (-np.arange(0, ROPE_HEAD, 2) / ROPE_HEAD)
    turns = np.exp(1j * np.outer(positions, frequencies))
    turned = x.view(np.complex128) * np.tile(turns, x.shape[1] // ROPE_HEAD)
    return np.asarray(turned.view(np.float64))


# Each takes x, and the other inputs by name.
OPERATIONS: dict[str, Callable[[Array, dict[str, Array]], Array]] = {
    "rms_norm": lambda x, other: rms_norm(x) * other["gains"],
    "layer_norm": lambda x, other: (
        rms_norm(x - x.mean(1, keepdims=True)) * other["gains"] + other["bias"]
    ),
    "softmax": lambda x, _: scipy.special.softmax(x, 1),
    "log_softmax": lambda x, _: scipy.special.log_softmax(x, 1),
    "silu": lambda x, _: x * scipy.special.expit(x),
    "gelu": lambda x, _: x * scipy.special.ndtr(x),
    "gelu_tanh": lambda x, _: gelu_tanh(x),
    "swiglu": lambda x, other: x * scipy.special.expit(x) * other["up"],
    "rope": lambda x, other: rope(x, other["positions"]),
}


def rowwise_data(operation: str, rows: int, cols: int) -> Data:
    x, up = gaussians(2, rows, cols)
    gains, bias = gaussians(2, cols)
    positions = 100 + np.arange(rows, dtype=np.int32)
    other = {"up": up, "gains": gains, "bias": bias, "positions": positions}
    return Data(
        (rows, 1, cols),
        expected=OPERATIONS[operation](x.astype(np.float64), other),
        tolerance=1e-6,
        # ggml looks gelu_tanh up in a table of fp16.
        peers_tolerance=1e-3,
        inputs={"x": x, **other, "operation": operation.encode()},
    )


def attention_data(tokens: int, keys: int, heads: int, shared: int, size: int) -> Data:
    """Causal attention of the last tokens, whose heads share `shared` of the cache's."""
    queries = gaussians(tokens, heads, size)
    cached = gaussians(2, keys, shared, size).astype(np.float16).astype(np.float32)
    seen = np.tri(tokens, keys, keys - tokens, dtype=bool)
    expected = np.empty(queries.shape)
    for head in range(heads):
        k, v = cached[:, :, head * shared // heads].astype(np.float64)
        scores = np.where(seen, queries[:, head] @ k.T / np.sqrt(size), -np.inf)
        expected[:, head] = scipy.special.softmax(scores, 1) @ v
    return Data(
        (tokens, keys, size),
        expected,
        tolerance=1e-5,
        # Some of their ways round the queries or the sums to fp16.
        peers_tolerance=0.03,
        inputs={
            "x": queries,
            "keys": cached[0],
            "values": cached[1],
            "heads": np.array([heads, shared], dtype=np.int32),
        },
    )


def standard_cases(family: str) -> list[Case]:
    makers: dict[str, Callable[[], Data]] = {}
    if family == "rowwise":
        for operation in OPERATIONS:
            for shape in ((1, 4096), (128, 768), (512, 4096)):
                name = f"{operation} {label(shape)}"
                makers[name] = partial(rowwise_data, operation, *shape)
    else:
        # The heads of Llama 3 8B and 1B, and of the long prompt a quarter of them.
        for size in (128, 64):
            for tokens, keys, heads in ((512, 512, 32), (4096, 4096, 8), (1, 8192, 32)):
                name = f"{tokens} of {keys}, {heads} heads of {size}"
                sizes = (tokens, keys, heads, heads // 4, size)
                makers[name] = partial(attention_data, *sizes)
    return [Case(family, name, make) for name, make in makers.items()]
