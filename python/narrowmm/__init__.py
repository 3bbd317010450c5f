"""CPU kernels and text encoders for neural-network inference.

A result has the same bits on every CPU, with any number of threads and in any
batch. Functions take numpy arrays and anything with DLPack, and give numpy
arrays. They release the GIL, and any number of threads may call them at once.

    y = narrowmm.matmul(x, narrowmm.Weights.pack(w, "int4", block=32))
    vectors = narrowmm.Encoder("sentence-transformers/all-MiniLM-L6-v2").encode(texts)
    narrowmm.torch.convert(model)
"""

import importlib
from types import ModuleType
from typing import TYPE_CHECKING

from narrowmm import _core, llama_cpp
from narrowmm._attention import AttentionOptions, KvCache, KvSequence, attention
from narrowmm._encoders import CrossEncoder, Encoder
from narrowmm._files import ModelFile
from narrowmm._products import matmul, matmul_experts
from narrowmm._quantize import (
    Blocks,
    Quantization,
    dequantize,
    quantize,
    quantize_blocks,
    quantize_dynamic,
    to_float16,
)
from narrowmm._recurrent import causal_convolution, gated_delta_rule, selective_scan
from narrowmm._reduce import sum_columns, sum_rows
from narrowmm._rowwise import (
    Yarn,
    activate,
    clamped_swiglu,
    l2_norm,
    layer_norm,
    log_softmax,
    rms_norm,
    rope,
    scale_and_shift,
    softmax,
    top_k,
    xielu,
)
from narrowmm._sparse import SparseWeights, spmm
from narrowmm._threads import isas, set_isa, set_threads, threads
from narrowmm._weights import Experts, Weights, formats

__version__: str = _core.version()

__all__ = [
    "AttentionOptions",
    "Blocks",
    "CrossEncoder",
    "Encoder",
    "Experts",
    "KvCache",
    "KvSequence",
    "ModelFile",
    "Quantization",
    "SparseWeights",
    "Weights",
    "Yarn",
    "activate",
    "attention",
    "causal_convolution",
    "clamped_swiglu",
    "dequantize",
    "formats",
    "gated_delta_rule",
    "isas",
    "l2_norm",
    "layer_norm",
    "llama_cpp",
    "log_softmax",
    "matmul",
    "matmul_experts",
    "quantize",
    "quantize_blocks",
    "quantize_dynamic",
    "rms_norm",
    "rope",
    "scale_and_shift",
    "selective_scan",
    "set_isa",
    "set_threads",
    "softmax",
    "spmm",
    "sum_columns",
    "sum_rows",
    "threads",
    "to_float16",
    "top_k",
    "xielu",
]

if TYPE_CHECKING:
    from narrowmm import torch as torch
else:

    def __getattr__(name: str) -> ModuleType:
        # PyTorch is optional, and takes seconds to import.
        if name == "torch":
            return importlib.import_module("narrowmm.torch")
        raise AttributeError(f"module 'narrowmm' has no attribute {name!r}")
