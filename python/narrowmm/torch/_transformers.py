"""What Hugging Face's transformers lets another library take over."""

import copy
import inspect
import sys
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np
import torch

from narrowmm._products import matmul_experts
from narrowmm._weights import Experts
from narrowmm.torch._attention import attend
from narrowmm.torch._linear import Packing
from narrowmm.torch._tensors import floats_of, on_torch_threads, parameter_of, tensor_of

_NAME = "narrowmm"


def _is_pretrained(module: torch.nn.Module) -> bool:
    modeling = sys.modules.get("transformers.modeling_utils")
    return modeling is not None and isinstance(module, modeling.PreTrainedModel)


def is_decoder_only(model: Any) -> bool:
    return bool(
        _is_pretrained(model)
        and model.can_generate()
        and not getattr(model.config, "is_encoder_decoder", False)
    )


def register() -> None:
    import transformers

    if hasattr(transformers, "AttentionMaskInterface"):
        masks = transformers.AttentionMaskInterface()
        transformers.AttentionInterface.register(_NAME, attend)
        masks.register(_NAME, masks["sdpa"])


def separate_configs(modules: Iterable[Any]) -> None:
    """Other models may share a config, which says whose attention they use."""
    base = sys.modules.get("transformers.configuration_utils")
    copies: dict[int, Any] = {}
    for module in modules:
        for name, value in vars(module).items():
            if base is not None and isinstance(value, base.PretrainedConfig):
                vars(module)[name] = copy.deepcopy(value, copies)


def adapt(module: Any) -> None:
    """Has a model use our attention, once its layers are converted."""
    if not _is_pretrained(module) or not hasattr(module, "set_attn_implementation"):
        return
    # Where it has a choice, eager attention is how users ask for the weights.
    current = module.config._attn_implementation
    is_replaceable = current == "sdpa" or (
        current == "eager"
        and module._supports_attention_backend
        and not module._supports_sdpa
    )
    if is_replaceable and module._can_set_attn_implementation():
        register()
        module.set_attn_implementation({"": _NAME})


def is_plain_norm(module: torch.nn.Module) -> bool:
    kind = type(module)
    return (
        kind.__module__.startswith("transformers.models.")
        and kind.__name__.endswith(("RMSNorm", "T5LayerNorm"))
        and len(inspect.signature(module.forward).parameters) == 1
        and [name for name, _ in module.named_parameters()] == ["weight"]
    )


def computes_rms_norm(module: Any, epsilon: float, offset: float) -> bool:
    """Tries it on made-up gains, and on a row that is small beside `epsilon`."""
    size = len(module.weight)
    draw = torch.Generator().manual_seed(0)
    gains, row = torch.randn(2, size, generator=draw, dtype=torch.float32)
    x = torch.stack([row + 1, row * epsilon**0.5])[None]
    try:
        y = torch.func.functional_call(module, {"weight": gains}, (x,))
    except (RuntimeError, ValueError, IndexError):
        return False
    wanted = (
        x * (x.square().mean(-1, keepdim=True) + epsilon).rsqrt() * (gains + offset)
    )
    return bool(y.shape == x.shape and torch.allclose(y, wanted, 1e-4, 1e-5))


def holds_experts(module: Any) -> bool:
    """Whether it has the layout that transformers' ExpertsInterface describes."""
    return (
        all(hasattr(module, flag) for flag in ("has_gate", "has_bias", "is_transposed"))
        and not getattr(module, "has_post_expert_norm", False)
        and not getattr(module, "_is_expert_parallel", False)
        and all(
            type(module._parameters.get(name)) is torch.nn.Parameter
            for name in _projections_of(module)
        )
    )


def _projections_of(module: Any) -> tuple[str, str]:
    return "gate_up_proj" if module.has_gate else "up_proj", "down_proj"


def pack_experts(module: Any, packing: Packing) -> Callable[[], None]:
    """Packs them, and returns what changes the module."""
    packed = {
        name: packing.pack_experts(
            module._parameters[name], transposed=module.is_transposed
        )
        for name in _projections_of(module)
    }

    def change() -> None:
        for name in packed:
            dtype = module._parameters.pop(name).dtype
        module.forward = partial(_mix_experts, module, packed, packing.f32_activations)
        module._register_state_dict_hook(partial(_save_experts, packed, dtype))
        module.register_load_state_dict_pre_hook(
            partial(_load_experts, packed, packing)
        )

    return change


def _load_experts(
    packed: dict[str, Experts],
    packing: Packing,
    module: Any,
    state: dict[str, torch.Tensor],
    prefix: str,
    *rest: Any,
) -> None:
    *_, missing, _, _ = rest
    for name, old in packed.items():
        if prefix + name not in state:
            missing.append(prefix + name)
            continue
        values = state.pop(prefix + name)
        new = packing.pack_experts(values, transposed=module.is_transposed)
        if (len(new), new[0].shape) != (len(old), old[0].shape):
            raise ValueError(f"{prefix}{name} has the shape {tuple(values.shape)}")
        packed[name] = new


def _save_experts(
    packed: dict[str, Experts],
    dtype: torch.dtype,
    module: Any,
    state: dict[str, torch.Tensor],
    prefix: str,
    metadata: object,
) -> None:
    for name, experts in packed.items():
        values = tensor_of(np.stack([each.unpack() for each in experts]), dtype)
        state[prefix + name] = (
            values.mT.contiguous() if module.is_transposed else values
        )


@on_torch_threads
def _multiply_experts(
    module: Any, name: str, experts: Experts, f32: bool, x: torch.Tensor, chosen: Any
) -> torch.Tensor:
    bias = parameter_of(getattr(module, f"{name}_bias")) if module.has_bias else None
    return torch.from_numpy(
        matmul_experts(floats_of(x), experts, chosen, bias=bias, f32_activations=f32)
    )


def _mix_experts(
    module: Any,
    packed: dict[str, Experts],
    f32_activations: bool,
    hidden_states: torch.Tensor,
    top_k_index: torch.Tensor,
    top_k_weights: torch.Tensor,
) -> torch.Tensor:
    chosen = top_k_index.numpy()
    up, down = (
        partial(_multiply_experts, module, name, experts, f32_activations)
        for name, experts in packed.items()
    )
    gate = module._apply_gate if module.has_gate else module.act_fn
    hidden = gate(up(hidden_states, chosen).flatten(0, 1)).unflatten(0, chosen.shape)
    terms = down(hidden, chosen) * top_k_weights[..., None]
    # One after another, since the order of torch.sum depends on the shape.
    total = terms[:, 0]
    for choice in range(1, chosen.shape[1]):
        total = total + terms[:, choice]
    return total.to(hidden_states.dtype)
