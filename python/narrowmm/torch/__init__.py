"""Runs a PyTorch model's layers on narrowmm's kernels, for inference on the CPU."""

import sys
from collections.abc import Collection
from typing import TypeVar

try:
    import torch
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        "narrowmm.torch needs PyTorch: pip install 'narrowmm[torch]'", name="torch"
    ) from error

from narrowmm._arrays import choose, expect
from narrowmm._encoders import PRECISIONS
from narrowmm._weights import Block
from narrowmm.torch import _layers, _sentence_transformers, _transformers
from narrowmm.torch._linear import Linear, Packing

__all__ = ["Linear", "convert"]

Model = TypeVar("Model", bound=torch.nn.Module)

# A converted model that is being unpickled finds its attention by name.
if "transformers" in sys.modules:
    _transformers.register()


def convert(
    model: Model,
    format: str | None = None,
    *,
    block: Block | None = None,
    f32_activations: bool | None = None,
    keep: Collection[str] = (),
) -> Model:
    """Changes `model` in place, frees its original weights, and returns it.

    It takes over linear layers, GPT-2's Conv1D, norms and activations, and in
    transformers' models attention and experts too. A `SentenceTransformer` or a
    `CrossEncoder` runs whole on our encoder, in int16 by default.
    The model keeps its dtype, and can no longer be trained.

    Args:
        format: One of `narrowmm.formats()`. By default it is int16, which is about
            as accurate as f32, or else f32 itself for a layer whose columns differ
            widely in size. A decoder-only language model gets int8 in blocks
            of 32 instead, since it waits on memory. An encoder from Sentence
            Transformers takes `Encoder`'s precisions.
        block: As for `Weights.pack`.
        f32_activations: As for `matmul`. It is on for a language model's default.
        keep: Patterns such as "*.lm_head", for the names of modules to leave alone.
    """
    expect("the model", model, torch.nn.Module)
    for name, tensor in model.named_parameters():
        if tensor.device.type != "cpu":
            raise ValueError(f"{name} is on {tensor.device}, not on the CPU")
    if _sentence_transformers.takes(model):
        if block is not None or f32_activations is not None or keep:
            raise ValueError("a model from Sentence Transformers takes only a format")
        choose("format", format, PRECISIONS)
        _sentence_transformers.convert(model, format)
    else:
        generates = format is None and _transformers.is_decoder_only(model)
        packing = Packing(
            "int8" if generates else format,
            block,
            generates if f32_activations is None else f32_activations,
        )
        _layers.convert(model, packing, [keep] if isinstance(keep, str) else keep)
    model.requires_grad_(False).eval()
    return model
