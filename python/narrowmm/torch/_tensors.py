"""From tensors to the kernels' arrays and back, and on PyTorch's own threads."""

import ctypes
import functools
from collections.abc import Callable
from typing import ParamSpec, TypeVar

import torch

from narrowmm import _core
from narrowmm._arrays import BF16, Array, Floats

P = ParamSpec("P")
R = TypeVar("R")

# Null in a PyTorch without OpenMP.
_PARALLEL = ctypes.cast(
    getattr(ctypes.CDLL(torch._C.__file__), "GOMP_parallel", ctypes.c_void_p()),
    ctypes.c_void_p,
).value


def on_torch_threads(function: Callable[P, R]) -> Callable[P, R]:
    """Its kernels run on the threads that `torch.set_num_threads` counts."""

    @functools.wraps(function)
    def borrowing(*args: P.args, **kwargs: P.kwargs) -> R:
        if torch._C._is_tracing():
            raise RuntimeError("a trace would record a converted layer as a constant")
        _core.borrow_openmp(_PARALLEL or 0, torch.get_num_threads() if _PARALLEL else 0)
        try:
            return function(*args, **kwargs)
        finally:
            _core.borrow_openmp(0, 0)

    return borrowing


def without_gradient(x: torch.Tensor) -> torch.Tensor:
    if not x.requires_grad:
        return x
    if torch.is_grad_enabled():
        raise RuntimeError("a converted model has no gradients: use torch.no_grad()")
    return x.detach()


def floats_of(x: torch.Tensor) -> Floats:
    return without_gradient(x).float().numpy()


def parameter_of(x: torch.Tensor | None) -> Floats | None:
    return None if x is None else x.detach().float().numpy()


def stored(x: torch.Tensor) -> Array:
    """f32, fp16 or bf16 as it lies, in the form that the extension takes."""
    x = without_gradient(x)
    if x.dtype is torch.bfloat16:
        return x.view(torch.int16).numpy().view(BF16)
    return x.numpy() if x.dtype is torch.float16 else x.float().numpy()


def tensor_of(array: Array, dtype: torch.dtype) -> torch.Tensor:
    tensor = torch.from_numpy(array)
    return tensor if tensor.dtype is dtype else tensor.to(dtype)
