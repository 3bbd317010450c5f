"""Attention, as transformers' AttentionInterface calls it."""

from typing import Any

import numpy as np
import torch

from narrowmm._arrays import Array, Floats
from narrowmm._attention import attend_to_arrays, settings_of
from narrowmm.torch._tensors import (
    floats_of,
    on_torch_threads,
    parameter_of,
    stored,
    tensor_of,
)

_MOST_HEAD_SIZE = 576


def biases_of(mask: torch.Tensor | None, bias: torch.Tensor | None) -> Floats | None:
    """Batch x heads x queries x keys, where any of the first three may be 1."""
    biases = None if bias is None else floats_of(bias)
    if mask is None:
        return biases
    seen: Any
    added: Any
    if mask.dtype is torch.bool:
        seen, added = mask.numpy(), np.float32(0)
    else:
        added = floats_of(mask)
        # transformers hides a key with the lowest finite number.
        seen = added > torch.finfo(mask.dtype).min
    return np.where(
        seen, added if biases is None else added + biases, -np.float32("inf")
    )


def attend_batch(
    queries: Floats,
    keys: Array,
    values: Array,
    biases: Floats | None,
    causal: bool,
    **options: Any,
) -> Floats:
    """All three are batch x tokens x heads x size, as is the result."""
    batch, tokens = queries.shape[:2]
    if causal:
        # A static cache has room past its tokens.
        options["first_position"] = 0
    if biases is not None:
        biases = biases[..., : keys.shape[1]]
        biases = np.broadcast_to(
            biases, (batch, biases.shape[1], tokens, keys.shape[1])
        )
    results = []
    for i in range(batch):
        first = 0
        if biases is not None:
            # Padding on the left would move the keys, and so change the last bits.
            first = 0 if causal else int((biases[i] > -np.inf).any((0, 1)).argmax())
            options["mask"] = biases[i, ..., first:]
        settings = settings_of(causal, **options)
        results.append(
            attend_to_arrays(queries[i], keys[i, first:], values[i, first:], settings)
        )
    return results[0][None] if batch == 1 else np.stack(results)


@on_torch_threads
def attend(
    module: torch.nn.Module,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    attention_mask: torch.Tensor | None,
    *,
    dropout: float = 0.0,
    scaling: float | None = None,
    is_causal: bool | None = None,
    position_bias: torch.Tensor | None = None,
    softcap: float | None = None,
    s_aux: torch.Tensor | None = None,
    **others: Any,
) -> tuple[torch.Tensor, None]:
    if dropout:
        raise RuntimeError("a converted model cannot be trained: call model.eval()")
    if max(key.shape[-1], value.shape[-1]) > _MOST_HEAD_SIZE or not len(query):
        from transformers.integrations.sdpa_attention import sdpa_attention_forward

        return sdpa_attention_forward(
            module,
            query,
            key,
            value,
            attention_mask,
            scaling=scaling,
            is_causal=is_causal,
            position_bias=position_bias,
            softcap=softcap,
        )
    if is_causal is None:
        is_causal = getattr(module, "is_causal", True)
    y = attend_batch(
        floats_of(query).swapaxes(1, 2),
        stored(key).swapaxes(1, 2),
        stored(value).swapaxes(1, 2),
        biases_of(attention_mask, position_bias),
        # A mask says it all, and a single query is the last.
        bool(is_causal) and attention_mask is None and query.shape[2] > 1,
        scale=scaling,
        soft_cap=softcap,
        sinks=parameter_of(s_aux),
    )
    return tensor_of(y, query.dtype), None
