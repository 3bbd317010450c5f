#!/usr/bin/env python3
"""Writes checkpoints/: one random layer in each scheme, by that scheme's own library.

Each folder also has the tensor `expected`, which is how that library decodes the layer
in f32. It needs the Python packages autoawq, compressed-tensors, gptqmodel, safetensors
and transformers.
"""

import json
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
import transformers
from awq.modules.linear.gemm import WQLinear_GEMM
from awq.utils.packing_utils import dequantize_gemm
from compressed_tensors import compressors, quantization
from compressed_tensors.quantization.utils import calculate_qparams
from gptqmodel import QuantizeConfig
from gptqmodel.nn_modules.qlinear.torch import TorchLinear
from gptqmodel.utils.model import convert_gptq_v2_to_v1_format_module
from transformers.integrations.finegrained_fp8 import Fp8Dequantize

FOLDER = Path(__file__).parent / "checkpoints"
N, K = 32, 128
Tensors = dict[str, torch.Tensor]


def save(name: str, config: Any, layer: Tensors, expected: torch.Tensor) -> None:
    folder = FOLDER / name
    folder.mkdir(parents=True, exist_ok=True)
    tensors = {f"fc.{part}": value.contiguous() for part, value in layer.items()}
    tensors["expected"] = expected.float().contiguous()
    safetensors.torch.save_file(tensors, folder / "model.safetensors")
    text = json.dumps({"quantization_config": config}, indent=2, default=str)
    (folder / "config.json").write_text(text + "\n")


def rounded_layer(
    bits: int, groups: torch.Tensor, sym: bool
) -> tuple[torch.nn.Linear, torch.Tensor, torch.Tensor]:
    """A layer whose weights have codes, and its scales and zero points as N x groups."""
    shape = (N, int(groups.max()) + 1)
    scales = (torch.rand(shape) / 100 + 0.001).half().float()
    zeros = torch.randint(1 << bits, shape)
    if sym:
        zeros.fill_(1 << (bits - 1))
    linear = torch.nn.Linear(K, N, bias=False)
    codes = torch.randint(1 << bits, (N, K))
    linear.weight.data = (codes - zeros[:, groups]) * scales[:, groups]
    return linear, scales, zeros


def gptq(name: str, version: str, **settings: Any) -> None:
    config = QuantizeConfig(format=version, **settings)
    groups = torch.arange(K) // (config.group_size % (K + 1))
    if config.desc_act:
        groups = groups[torch.randperm(K)]
    module = TorchLinear(in_features=K, out_features=N, bias=False, **settings)
    module.pack_original(*rounded_layer(config.bits, groups, config.sym), groups.int())
    stored_scales = module.scales
    module.scales = stored_scales.float()
    expected = module.dequantize_weight().T
    if version == "gptq":
        convert_gptq_v2_to_v1_format_module(module, config)
    layer = {part: getattr(module, part) for part in ("qweight", "qzeros", "g_idx")}
    # Its "meta" has the paths of the run.
    stated = {key: value for key, value in config.to_dict().items() if key != "meta"}
    save(name, stated, {**layer, "scales": stored_scales}, expected)


def awq(name: str, group: int) -> None:
    linear, scales, zeros = rounded_layer(4, torch.arange(K) // group, sym=False)
    module = WQLinear_GEMM.from_linear(linear, 4, group, scales=scales.T, zeros=zeros.T)
    expected = dequantize_gemm(
        module.qweight, module.qzeros, module.scales.float(), 4, group
    )
    config = transformers.AwqConfig(group_size=group).to_dict()
    save(name, config, module.state_dict(), expected.T)


def compressed(name: str, format: str, inputs: Any = None, **settings: Any) -> None:
    args = quantization.QuantizationArgs(**settings)
    scheme = quantization.QuantizationScheme(
        targets=["Linear"], weights=args, input_activations=inputs
    )
    weight = (torch.randn(N, K) + 0.3).bfloat16() * 2.0 ** -torch.randint(20, (N, 1))
    rows = N if args.strategy == "tensor" else 1
    rows, cols = args.block_structure or (rows, args.group_size or K)
    tiles = weight.bfloat16().reshape(N // rows, rows, K // cols, cols)
    scale, zero = calculate_qparams(tiles.amin((1, 3)), tiles.amax((1, 3)), args)
    if args.strategy == "tensor":
        scale, zero = scale.reshape(1), zero.reshape(1)
    compressor = compressors.BaseCompressor.get_value_from_registry(format)
    layer = compressor.compress(
        {"weight": weight, "weight_scale": scale, "weight_zero_point": zero}, scheme
    )
    wide = compressor.decompress({**layer, "weight_scale": scale.float()}, scheme)
    config = quantization.QuantizationConfig(
        config_groups={"group_0": scheme}, format=format
    )
    save(name, config.model_dump(mode="json"), layer, wide["weight"])


def fp8(name: str, tile: tuple[int, int] | None) -> None:
    codes = (torch.randn(N, K) * 4.0 ** torch.randint(-5, 4, (N, K))).to(
        torch.float8_e4m3fn
    )
    scales = torch.rand((N // tile[0], K // tile[1]) if tile else ())
    expected = Fp8Dequantize(None)._dequantize_one(codes, scales)
    config = transformers.FineGrainedFP8Config().to_dict() | {"weight_block_size": tile}
    save(name, config, {"weight": codes, "weight_scale_inv": scales}, expected)


def main() -> None:
    torch.manual_seed(1)
    gptq("gptq_4", "gptq", bits=4, group_size=32, sym=True, desc_act=False)
    gptq("gptq_4_desc_act", "gptq", bits=4, group_size=32, sym=False, desc_act=True)
    gptq("gptq_8_desc_act", "gptq", bits=8, group_size=64, sym=False, desc_act=True)
    gptq("gptq_v2_4", "gptq_v2", bits=4, group_size=-1, sym=False, desc_act=False)
    awq("awq", 32)
    packed, floats = "pack-quantized", "float-quantized"
    compressed("ct_int4", packed, num_bits=4, group_size=32)
    compressed("ct_int4_zeros", packed, num_bits=4, group_size=64, symmetric=False)
    compressed("ct_int8_zeros", packed, strategy="channel", symmetric=False)
    tokens = quantization.QuantizationArgs(strategy="token", dynamic=True)
    compressed("ct_w8a8", "int-quantized", tokens, strategy="channel")
    compressed("ct_fp8_tensor", floats, type="float", strategy="tensor")
    compressed("ct_fp8_channel", floats, type="float", strategy="channel")
    compressed(
        "ct_fp8_tile", floats, type="float", strategy="block", block_structure=[16, 32]
    )
    fp8("fp8_tensor", None)
    fp8("fp8_tile", (8, 64))


if __name__ == "__main__":
    main()
