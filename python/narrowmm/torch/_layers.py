"""Finds the modules that a kernel can stand in for, and has it do so."""

from collections.abc import Callable, Collection
from fnmatch import fnmatchcase
from functools import partial
from typing import Any, Literal

import torch

from narrowmm._products import Activation
from narrowmm._rowwise import activate, layer_norm, rms_norm
from narrowmm.torch import _llama, _transformers
from narrowmm.torch._linear import Linear, Packing
from narrowmm.torch._tensors import floats_of, on_torch_threads, parameter_of, tensor_of

# Changing one module. It cannot fail.
Change = Callable[[], None]

_ACTIVATIONS: dict[str, Activation] = {
    "transformers.activations.GELUActivation": "gelu",
    "transformers.activations.GELUTanh": "gelu_tanh",
    "transformers.activations.NewGELUActivation": "gelu_tanh",
    "transformers.activations.SiLUActivation": "silu",
}


def _class_of(module: torch.nn.Module) -> str:
    return f"{type(module).__module__}.{type(module).__name__}"


@on_torch_threads
def run_activation(
    function: Activation | Literal["sigmoid"], input: torch.Tensor
) -> torch.Tensor:
    y = activate(floats_of(input.reshape(1) if input.ndim == 0 else input), function)
    return tensor_of(y.reshape(input.shape), input.dtype)


@on_torch_threads
def _normalize(
    module: Any, centres: bool, epsilon: float, offset: float, x: torch.Tensor
) -> torch.Tensor:
    gains = parameter_of(module._parameters["weight"])
    assert gains is not None
    y = (layer_norm if centres else rms_norm)(
        floats_of(x),
        gains + offset if offset else gains,
        parameter_of(module._parameters.get("bias")),
        epsilon=epsilon,
    )
    return tensor_of(y, x.dtype)


def _activation_of(module: Any) -> Activation | None:
    if type(module) is torch.nn.SiLU and not module.inplace:
        return "silu"
    if type(module) is torch.nn.GELU:
        return "gelu" if module.approximate == "none" else "gelu_tanh"
    return _ACTIVATIONS.get(_class_of(module))


def _norm_of(module: Any) -> Callable[[torch.Tensor], torch.Tensor] | None:
    weight = module._parameters.get("weight")
    epsilon = getattr(module, "variance_epsilon", getattr(module, "eps", None))
    if weight is None or weight.ndim != 1 or not isinstance(epsilon, float):
        return None
    if type(module) in (torch.nn.LayerNorm, torch.nn.RMSNorm):
        return partial(
            _normalize, module, type(module) is torch.nn.LayerNorm, epsilon, 0
        )
    if _transformers.is_plain_norm(module):
        # Each model has a class of its own, and some of them add 1 to the gains.
        for offset in (0, 1):
            if _transformers.computes_rms_norm(module, epsilon, offset):
                return partial(_normalize, module, False, epsilon, offset)
    return None


def _change_for(module: Any, packing: Packing) -> Change | None:
    # Another library, or an earlier call, has taken it over.
    if "forward" in vars(module):
        return None
    is_conv1d = _class_of(module) == "transformers.pytorch_utils.Conv1D"
    if type(module) is torch.nn.Linear or is_conv1d:
        weight = module._parameters.get("weight")
        if type(weight) is not torch.nn.Parameter or not weight.is_floating_point():
            return None
        weights = packing.pack(weight, transposed=is_conv1d)
        return partial(Linear.adopt, module, weights, packing, is_conv1d)
    if _transformers.holds_experts(module):
        return _transformers.pack_experts(module, packing)
    function = _activation_of(module)
    forward = partial(run_activation, function) if function else _norm_of(module)
    return None if forward is None else partial(setattr, module, "forward", forward)


def _runs_usual_parts(layer: Any) -> bool:
    """Whether a layer's norms and its SiLU are ours."""
    norms = (layer.input_layernorm, layer.post_attention_layernorm)
    return _activation_of(layer.mlp.act_fn) == "silu" and all(
        getattr(part.forward, "func", None) in (_normalize, run_activation)
        for part in (*norms, layer.mlp.act_fn)
    )


def convert(model: torch.nn.Module, packing: Packing, keep: Collection[str]) -> None:
    """An error leaves the model as it was."""
    modules = dict(model.named_modules())
    kept: set[torch.nn.Module] = set()
    for pattern in keep:
        names = [name for name in modules if fnmatchcase(name, pattern)]
        if not names:
            raise ValueError(f"no module's name matches {pattern!r}")
        kept.update(inner for name in names for inner in modules[name].modules())

    changes = []
    for name, module in modules.items():
        try:
            changes.append(None if module in kept else _change_for(module, packing))
        except ValueError as error:
            raise ValueError(f"{name or 'the layer'}: {error}") from None
    if not any(changes) and Linear in map(type, modules.values()):
        raise ValueError("the model has been converted already")
    for change in filter(None, changes):
        change()
    if not any("Attention" in type(module).__name__ for module in kept):
        _transformers.separate_configs(modules.values())
        for module in modules.values():
            _transformers.adapt(module)
    for module in modules.values():
        if _llama.is_plain(module) and _runs_usual_parts(module):
            module.forward = _llama.forward_for(module)
