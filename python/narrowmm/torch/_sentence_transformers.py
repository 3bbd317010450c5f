"""Runs a model of Sentence Transformers whole on our encoder.

It keeps its tokenizer, its prompts and all that it does with the results.
"""

import sys
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import torch

from narrowmm._encoders import EMBED, LOGITS, Network
from narrowmm.torch._layers import run_activation
from narrowmm.torch._tensors import on_torch_threads


def _is(model: torch.nn.Module, name: str) -> bool:
    package = sys.modules.get("sentence_transformers")
    return package is not None and isinstance(model, getattr(package, name))


def takes(model: torch.nn.Module) -> bool:
    return _is(model, "SentenceTransformer") or _is(model, "CrossEncoder")


class _Features(dict[str, Any]):
    def __missing__(self, key: str) -> None:
        raise RuntimeError(f"a converted model gives no {key}")


@on_torch_threads
def _forward(
    network: Network, result: str, input: dict[str, Any], **options: Any
) -> dict[str, Any]:
    seen = input["attention_mask"].numpy() != 0

    def unpadded(name: str) -> list[list[int]]:
        if name not in input:
            return []
        rows = zip(input[name].numpy(), seen, strict=True)
        return [row[own].tolist() for row, own in rows]

    prompt_tokens = int(torch.as_tensor(input.get("prompt_length", 0)).max())
    vectors = network.run(
        unpadded("input_ids"), unpadded("token_type_ids"), prompt_tokens
    )
    return _Features({**input, result: torch.from_numpy(vectors)})


def _refuse(*args: object, **kwargs: object) -> None:
    raise RuntimeError(
        "a converted model has freed its weights, and runs only whole: pickle it, "
        "or load the original again"
    )


def convert(model: Any, precision: Any) -> None:
    if "forward" in vars(model):
        raise ValueError("the model has been converted already")
    embeds = _is(model, "SentenceTransformer")
    # What is in memory may have been trained or changed since it was loaded.
    with tempfile.TemporaryDirectory(prefix="narrowmm-") as folder:
        model.save(folder, create_model_card=False)
        # The model's own code truncates, and a call may ask for another size.
        Path(folder, "config_sentence_transformers.json").unlink()
        network = Network(Path(folder), EMBED if embeds else LOGITS, precision, None)
    result = "sentence_embedding" if embeds else "scores"
    model.forward = partial(_forward, network, result)
    for parameter in model.parameters():
        parameter.data = torch.empty(0, dtype=parameter.dtype)
    # Saving would replace a good model with an empty one.
    model.save = _refuse
    for module in model.modules():
        if module is not model:
            module.forward = _refuse
        module.register_state_dict_pre_hook(_refuse)
    # PyTorch's own rounds the last values of a batch in another way.
    if type(getattr(model, "activation_fn", None)) is torch.nn.Sigmoid:
        model.activation_fn.forward = partial(run_activation, "sigmoid")
