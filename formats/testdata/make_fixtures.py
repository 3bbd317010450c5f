#!/usr/bin/env python3
"""Writes this folder's files: random weights, and how each format's own code decodes them.

It needs the Python packages gguf, numpy, onnx, onnxruntime and safetensors.
"""

from pathlib import Path
from typing import Any

import gguf
import numpy as np
import onnx
import onnxruntime
import safetensors.numpy

Array = np.ndarray[Any, Any]
FOLDER = Path(__file__).parent
RANDOM = np.random.default_rng(1)
TYPES = (
    "Q4_0 Q4_1 Q5_0 Q5_1 Q8_0 Q2_K Q3_K Q4_K Q5_K Q6_K IQ4_NL IQ4_XS MXFP4 NVFP4 F16"
)


def random_blocks(kind: gguf.GGMLQuantizationType, rows: int, cols: int) -> Array:
    values, size = gguf.GGML_QUANT_SIZES[kind]
    data = RANDOM.integers(0, 256, (rows * cols // values, size), dtype=np.uint8)
    # The fp16 fields must be finite. They come first, or else last.
    last = {"Q2_K": 4, "Q3_K": 2, "Q6_K": 2}.get(kind.name)
    halves = data[:, :4] if last is None else data[:, -last:]
    if kind.name not in ("MXFP4", "NVFP4"):
        halves[:, 1::2] &= 0xBF
    # The scales that these formats treat apart.
    if kind.name == "MXFP4":
        data[:4, 0] = (0, 1, 2, 250)
    if kind.name == "NVFP4":
        data[:2, :4] = ((0, 5, 8, 0x7E), (0x7F, 0x80, 0xC3, 0xFF))
    return data.reshape(rows, -1)


def write_gguf() -> None:
    writer = gguf.GGUFWriter(FOLDER / "blocks.gguf", "test")
    for name in TYPES.split():
        kind = gguf.GGMLQuantizationType[name]
        data = random_blocks(kind, 2, 512 if name.endswith(("K", "XS")) else 128)
        writer.add_tensor(name, data, raw_dtype=kind)
        writer.add_tensor(f"{name}.expected", gguf.dequantize(data, kind))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def decode_nbits(inputs: dict[str, Array], n: int, k: int, block: int) -> Array:
    node = onnx.helper.make_node(
        "MatMulNBits",
        ["x", *inputs],
        ["y"],
        domain="com.microsoft",
        K=k,
        N=n,
        bits=4,
        block_size=block,
    )
    graph = onnx.helper.make_graph(
        [node],
        "nbits",
        [onnx.helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, [k, k])],
        [onnx.helper.make_tensor_value_info("y", onnx.TensorProto.FLOAT, [k, n])],
        [onnx.numpy_helper.from_array(array, name) for name, array in inputs.items()],
    )
    opsets = [
        onnx.helper.make_opsetid("", 17),
        onnx.helper.make_opsetid("com.microsoft", 1),
    ]
    model = onnx.helper.make_model(graph, opset_imports=opsets, ir_version=9)
    session = onnxruntime.InferenceSession(model.SerializeToString())
    return np.ascontiguousarray(
        session.run(None, {"x": np.eye(k, dtype=np.float32)})[0].T
    )


def write_nbits(n: int = 3, k: int = 141) -> None:
    tensors: dict[str, Array] = {}
    for zeros in ("default", "packed", "float"):
        for block in (16, 32, 128):
            blocks = -(-k // block)
            inputs: dict[str, Array] = {
                "b": RANDOM.integers(0, 256, (n, blocks, block // 2), dtype=np.uint8),
                "scales": RANDOM.standard_normal((n, blocks), dtype=np.float32),
            }
            if zeros == "packed":
                inputs[zeros] = RANDOM.integers(
                    0, 256, (n, -(-blocks // 2)), dtype=np.uint8
                )
            if zeros == "float":
                inputs[zeros] = RANDOM.uniform(0, 15, (n, blocks)).astype(np.float32)
            inputs["expected"] = decode_nbits(inputs, n, k, block)
            tensors |= {
                f"{zeros}{block}.{name}": array for name, array in inputs.items()
            }
    safetensors.numpy.save_file(tensors, FOLDER / "matmul_nbits.safetensors")


if __name__ == "__main__":
    write_gguf()
    write_nbits()
