"""A linear layer with packed weights."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Self

import torch
from torch.utils._pytree import tree_map_only

from narrowmm._arrays import Array, Floats
from narrowmm._products import Activation, matmul
from narrowmm._weights import Block, Experts, Weights
from narrowmm.torch._tensors import (
    floats_of,
    on_torch_threads,
    parameter_of,
    tensor_of,
    without_gradient,
)

# int16 has one scale for a row of x. A layer whose columns of weights differ by more
# than this in size expects features that do so too, and would lose the small ones.
_MOST_COLUMN_RATIO = 64
_EXACT_FORMATS = {torch.bfloat16: "bf16", torch.float16: "fp16"}


class Packing(NamedTuple):
    format: str | None  # None for int16 where that is accurate.
    block: Block | None
    f32_activations: bool

    def format_for(self, values: torch.Tensor, *, transposed: bool) -> str:
        """`values` may have an axis of experts first."""
        if self.format is not None or values.numel() == 0:
            return self.format or "int16"
        columns = values.detach().abs().amax(-1 if transposed else -2).float()
        is_even = (columns.amax(-1) <= _MOST_COLUMN_RATIO * columns.amin(-1)).all()
        return "int16" if is_even else _EXACT_FORMATS.get(values.dtype, "f32")

    def rounds_to_bf16(self, weights: Weights, dtype: torch.dtype) -> bool:
        """As PyTorch does, in a model of bf16."""
        is_bf16 = dtype is torch.bfloat16 and weights.format == "bf16"
        return is_bf16 and not self.f32_activations

    def pack(self, values: torch.Tensor, *, transposed: bool) -> Weights:
        format = self.format_for(values, transposed=transposed)
        return Weights.pack(values, format, block=self.block, transposed=transposed)

    def pack_experts(self, values: torch.Tensor, *, transposed: bool) -> Experts:
        each = self._replace(format=self.format_for(values, transposed=transposed))
        return Experts(each.pack(one, transposed=transposed) for one in values.detach())


class Unpacked(torch.Tensor):
    """Stands for packed weights, and unpacks them only when a value is needed.

    Models look at a weight's type or shape far more often than at its values.
    """

    unpack: Callable[[], torch.Tensor]

    @staticmethod
    def __new__(
        cls,
        shape: Sequence[int],
        dtype: torch.dtype,
        unpack: Callable[[], torch.Tensor],
    ) -> Self:
        tensor: Self = torch.Tensor._make_wrapper_subclass(cls, shape, dtype=dtype)
        tensor.unpack = unpack
        return tensor

    def __repr__(self, *, tensor_contents: Any = None) -> str:  # type: ignore[override]
        return repr(self.unpack())

    @classmethod
    def __torch_dispatch__(  # type: ignore[override]
        cls, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        own = args[0] if args and isinstance(args[0], cls) else None
        if own is not None and function._schema.is_mutable:
            raise RuntimeError("packed weights cannot be changed in place")
        if own is not None and function is torch.ops.aten.detach.default:
            return cls(own.shape, own.dtype, own.unpack)
        args, kwargs = tree_map_only(cls, lambda x: x.unpack(), (args, kwargs or {}))
        result = function(*args, **kwargs)
        if not function.is_view:
            return result
        # A write to a view would be lost, so that must refuse it too.
        return tree_map_only(
            torch.Tensor, lambda x: cls(x.shape, x.dtype, lambda: x), result
        )

    def __setattr__(self, name: str, value: object) -> None:
        if name == "data":
            raise RuntimeError("packed weights cannot be changed in place")
        super().__setattr__(name, value)

    def numpy(self, *, force: bool = False) -> Any:
        return self.unpack().numpy()

    def tolist(self) -> Any:
        return self.unpack().tolist()


class Linear(torch.nn.Module):
    """What `convert` makes of a linear layer or of GPT-2's Conv1D.

    Attributes:
        weights: The packed `narrowmm.Weights`.
        weight: Their rounded values, in the original shape and dtype. They are
            unpacked anew for each use, and the model's `state_dict` has them too.
            Assigning to it packs the new values.
    """

    bias: torch.Tensor | None
    weights: Weights
    _packing: Packing
    _is_transposed: bool
    _dtype: torch.dtype

    @classmethod
    def adopt(
        cls,
        module: torch.nn.Module,
        weights: Weights,
        packing: Packing,
        transposed: bool,
    ) -> None:
        """Changes the module itself, so that its hooks and its other owners keep it."""
        weight = module._parameters.pop("weight")
        assert weight is not None
        module.__class__ = cls
        vars(module).update(
            weights=weights,
            out_features=weights.shape[0],
            in_features=weights.shape[1],
            _packing=packing,
            _is_transposed=transposed,
            _dtype=weight.dtype,
        )

    def multiply(
        self,
        x: Floats | torch.Tensor,
        activation: Activation | None = None,
        out: Array | torch.Tensor | None = None,
    ) -> Floats:
        return matmul(
            x,
            self.weights,
            bias=parameter_of(self._parameters["bias"]),
            activation=activation,
            f32_activations=self._packing.f32_activations,
            bf16_activations=self._packing.rounds_to_bf16(self.weights, self._dtype),
            out=out,
        )

    @on_torch_threads
    def forward(self, input: torch.Tensor) -> torch.Tensor:
        if input.dtype not in _EXACT_FORMATS:
            return tensor_of(self.multiply(floats_of(input)), input.dtype)
        y = input.new_empty((*input.shape[:-1], self.weights.shape[0]))
        # Older versions of numpy take a tensor through DLPack only to read it.
        self.multiply(
            without_gradient(input), out=y.numpy() if y.dtype is torch.float16 else y
        )
        return y

    def _values(self) -> torch.Tensor:
        values = tensor_of(self.weights.unpack(), self._dtype)
        return values.T.contiguous() if self._is_transposed else values

    @property
    def weight(self) -> torch.Tensor:
        shape = self.weights.shape[:: -1 if self._is_transposed else 1]
        return Unpacked(shape, self._dtype, self._values)

    def __setattr__(self, name: str, value: Any) -> None:
        if name != "weight":
            super().__setattr__(name, value)
        elif value.shape != self.weight.shape:
            raise ValueError(
                f"the weight must have the shape {tuple(self.weight.shape)}"
            )
        else:
            values = value.unpack() if isinstance(value, Unpacked) else value
            self.weights = self._packing.pack(values, transposed=self._is_transposed)

    def _apply(self, fn: Any, recurse: bool = True) -> Linear:
        moved = fn(torch.empty(0, dtype=self._dtype))
        if moved.device.type != "cpu":
            raise RuntimeError("a converted model runs only on the CPU")
        self._dtype = moved.dtype
        super()._apply(fn, recurse)  # type: ignore[no-untyped-call]
        return self

    def _save_to_state_dict(
        self, destination: Any, prefix: str, keep_vars: bool
    ) -> None:
        destination[f"{prefix}weight"] = self._values()
        super()._save_to_state_dict(destination, prefix, keep_vars)

    def _load_from_state_dict(self, state_dict: Any, prefix: str, *rest: Any) -> None:
        *_, missing, _, _ = rest
        if f"{prefix}weight" in state_dict:
            self.__setattr__("weight", state_dict.pop(f"{prefix}weight"))
        else:
            missing.append(f"{prefix}weight")
        super()._load_from_state_dict(state_dict, prefix, *rest)

    def extra_repr(self) -> str:
        return f"{self.weights!r}, bias={self.bias is not None}"
