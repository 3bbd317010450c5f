"""A whole layer of Llama's kind in one call.

Between a small model's kernels, PyTorch's own operations and calls would take as
long as reading the weights. The layer's inner values also stay f32 this way.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch

from narrowmm._arrays import Floats
from narrowmm._rowwise import rms_norm, rope
from narrowmm.torch._attention import attend_batch, biases_of
from narrowmm.torch._linear import Linear
from narrowmm.torch._tensors import (
    floats_of,
    on_torch_threads,
    parameter_of,
    stored,
    tensor_of,
)

# Their layers compute the same.
_CLASSES = {
    f"transformers.models.{name.lower()}.modeling_{name.lower()}.{name}DecoderLayer"
    for name in ("Llama", "Mistral", "Qwen2")
}


def _parts_of(layer: torch.nn.Module) -> list[Any]:
    parts = []
    for child in layer._modules.values():
        assert child is not None
        parts += [child, *child._modules.values()]
    return parts


def forward_for(layer: Any) -> Callable[..., Any] | None:
    """For a layer whose parts have been converted."""
    if f"{type(layer).__module__}.{type(layer).__name__}" not in _CLASSES:
        return None
    config = layer.self_attn.config
    parts = _parts_of(layer)
    fits = (
        "forward" not in vars(layer)
        and getattr(config, "rope_parameters", {}).get("rope_type") == "default"
        and config.hidden_act == "silu"
        and layer.self_attn.head_dim <= 576
        and sum(type(part) is Linear for part in parts) == 7
        # The two norms and the activation.
        and sum("forward" in vars(part) for part in parts) == 3
    )
    return partial(_forward, layer, parts) if fits else None


def _forward(
    layer: Any, parts: list[Any], hidden_states: torch.Tensor, *args: Any, **kwargs: Any
) -> Any:
    # Whoever has hooked or replaced a part since expects it to be called.
    if (
        args
        or layer.training
        or kwargs.get("position_ids") is None
        or _parts_of(layer) != parts
        or any(part._forward_hooks or part._forward_pre_hooks for part in parts)
        or layer.self_attn.config._attn_implementation != "narrowmm"
    ):
        return type(layer).forward(layer, hidden_states, *args, **kwargs)
    return _run(layer._modules, hidden_states, kwargs)


def _normalized(norm: Any, x: Floats) -> Floats:
    gains = parameter_of(norm._parameters["weight"])
    return rms_norm(x, gains, epsilon=norm.variance_epsilon)


@on_torch_threads
def _run(
    children: dict[str, Any], hidden_states: torch.Tensor, kwargs: dict[str, Any]
) -> torch.Tensor:
    batch, tokens, width = hidden_states.shape
    x = floats_of(hidden_states).reshape(-1, width)
    attention = children["self_attn"]
    mixed = _attend(
        attention,
        _normalized(children["input_layernorm"], x),
        (batch, tokens, -1, attention.head_dim),
        hidden_states.dtype,
        kwargs,
    )
    x = x + attention._modules["o_proj"].multiply(mixed.reshape(len(x), -1))

    mlp = children["mlp"]._modules
    normal = _normalized(children["post_attention_layernorm"], x)
    hidden = mlp["gate_proj"].multiply(normal, "silu")
    hidden *= mlp["up_proj"].multiply(normal)
    x += mlp["down_proj"].multiply(hidden)
    return tensor_of(x.reshape(batch, tokens, width), hidden_states.dtype)


def _attend(
    attention: Any,
    x: Floats,
    by_heads: tuple[int, int, int, int],
    dtype: torch.dtype,
    kwargs: dict[str, Any],
) -> Floats:
    q, k, v = (
        attention._modules[name].multiply(x) for name in ("q_proj", "k_proj", "v_proj")
    )
    positions = kwargs["position_ids"].numpy()
    if positions.shape != by_heads[:2]:
        positions = np.broadcast_to(positions, by_heads[:2])
    positions = positions.astype(np.int32)
    base = attention.config.rope_parameters["rope_theta"]
    for y in (q, k):
        rope(y, positions, pairing="halves", head_size=by_heads[3], base=base, out=y)

    keys, values = (
        tensor_of(y.reshape(by_heads).swapaxes(1, 2), dtype) for y in (k, v)
    )
    cache = kwargs.get("cache", kwargs.get("past_key_values"))
    if cache is not None:
        keys, values = cache.update(keys, values, attention.layer_idx)
    mask = kwargs.get("attention_mask")
    return attend_batch(
        q.reshape(by_heads),
        stored(keys).swapaxes(1, 2),
        stored(values).swapaxes(1, 2),
        biases_of(mask, None),
        mask is None and by_heads[1] > 1 and kwargs.get("is_causal", True),
        scale=attention.scaling,
    )
