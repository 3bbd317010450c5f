"""A whole layer of Llama's kind in one call.

Between a small model's kernels, PyTorch's own operations and calls would take as
long as reading the weights. The layer's inner values also stay f32 this way.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch

from narrowmm._arrays import Array, Floats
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
_MODULES = {
    f"transformers.models.{n}.modeling_{n}" for n in ("llama", "mistral", "qwen2")
}


def is_plain(layer: Any) -> bool:
    """Whether it is such a layer, with all of its linear layers converted."""
    source = type(layer).__module__
    if source not in _MODULES or not type(layer).__name__.endswith("DecoderLayer"):
        return False
    rope_parameters = getattr(layer.self_attn.config, "rope_parameters", {})
    return (
        all(type(child).__module__ == source for child in layer.children())
        and not any("forward" in vars(m) for m in (layer, layer.self_attn, layer.mlp))
        and rope_parameters.get("rope_type") == "default"
        and layer.self_attn.head_dim <= 576
        and sum(type(m) is Linear and "forward" not in vars(m) for m in layer.modules())
        == 7
    )


def _parts_of(layer: Any) -> list[tuple[Any, object]]:
    """Each module within it, and any `forward` that was put in place of its own."""
    return [
        (part, vars(part).get("forward"))
        for child in layer._modules.values()
        for part in (child, *child._modules.values())
    ]


def forward_for(layer: Any) -> Callable[..., Any]:
    return partial(_forward, layer, _parts_of(layer))


def _forward(
    layer: Any,
    parts: list[tuple[Any, object]],
    hidden_states: torch.Tensor,
    *args: Any,
    **kwargs: Any,
) -> Any:
    attention = layer._modules["self_attn"]
    # Whoever has hooked or replaced a part since expects it to be called.
    if (
        args
        or layer.training
        or _parts_of(layer) != parts
        or any(part._forward_hooks or part._forward_pre_hooks for part, _ in parts)
        or attention.config._attn_implementation != "narrowmm"
        or not _has_usual_angles(attention, kwargs)
    ):
        return type(layer).forward(layer, hidden_states, *args, **kwargs)
    return _run(layer._modules, hidden_states, kwargs)


def _rotate(attention: Any, x: Floats, positions: Array) -> None:
    base = attention.config.rope_parameters["rope_theta"]
    rope(x, positions, pairing="halves", head_size=attention.head_dim, base=base, out=x)


def _has_usual_angles(attention: Any, kwargs: dict[str, Any]) -> bool:
    """Whether the model's cosines and sines are ours, but for their rounding.

    Ours take their place because PyTorch's differ between CPUs.
    """
    if kwargs.get("position_ids") is None or not kwargs.get("position_embeddings"):
        return False
    cosines, sines = kwargs["position_embeddings"]
    # All layers get the same tensors, so the first leaves its answer with them.
    if "narrowmm_is_usual" not in vars(cosines):
        positions = kwargs["position_ids"].numpy()
        half = attention.head_dim // 2
        ours = np.zeros((*positions.shape, 2 * half), np.float32)
        ours[..., :half] = 1
        _rotate(attention, ours, positions)
        theirs = floats_of(torch.cat([cosines[..., :half], sines[..., half:]], -1))
        allowed = torch.finfo(cosines.dtype).eps + 4e-7 * (
            abs(positions[..., None]) + 1
        )
        vars(cosines)["narrowmm_is_usual"] = theirs.shape == ours.shape and bool(
            (abs(theirs - ours) <= allowed).all()
        )
    return bool(vars(cosines)["narrowmm_is_usual"])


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
    _rotate(attention, q, positions)
    _rotate(attention, k, positions)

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
