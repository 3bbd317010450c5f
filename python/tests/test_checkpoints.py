"""Weights that can only be imported."""

import json
import pickle
import struct

import narrowmm
import numpy as np
import pytest
from support import each_setting, error, same_bits, write_safetensors


def check_products(weights, x):
    y = narrowmm.matmul(x, weights)
    assert error(y, x @ weights.unpack().T) < 0.015
    for _ in each_setting():
        copy = pickle.loads(pickle.dumps(weights))
        assert copy.format == weights.format
        assert same_bits(narrowmm.matmul(x[1], copy), y[1])


@pytest.mark.parametrize("bits", [4, 8])
def test_a_gptq_layer_is_one_tensor(bits, tmp_path, normal):
    random = np.random.default_rng(1)
    codes = random.integers(0, 1 << bits, (256, 40))
    zeros = random.integers(1, 1 << bits, (4, 40))
    scales = normal(4, 40).astype(np.float16)
    groups = random.permutation(np.arange(256, dtype=np.int32) // 64)

    def words(rows):
        shifts = np.arange(0, 32, bits)
        shifted = rows.reshape(len(rows), -1, len(shifts)) << shifts
        return shifted.sum(axis=2).astype(np.int32)

    parts = {"qweight": words(codes.T).T, "qzeros": words(zeros - 1)}
    parts |= {"scales": scales, "g_idx": groups}
    write_safetensors(
        tmp_path / "model.safetensors", {f"fc.{k}": v for k, v in parts.items()}
    )
    with pytest.raises(ValueError, match="quantization_config"):
        narrowmm.ModelFile(tmp_path).weights("fc.weight")

    config = {"quant_method": "gptq", "bits": bits, "group_size": 64, "desc_act": True}
    (tmp_path / "config.json").write_text(json.dumps({"quantization_config": config}))
    model = narrowmm.ModelFile(tmp_path)
    assert list(model) == ["fc.weight"]
    assert model.shape("fc.weight") == (40, 256)
    with pytest.raises(ValueError, match="unpack"):
        model.array("fc.weight")
    weights = model.weights("fc.weight")
    assert (weights.format, weights.block) == (f"int{bits}", 64)
    assert np.array_equal(weights.unpack().T, (codes - zeros[groups]) * scales[groups])
    check_products(weights, normal(3, 256))


def test_a_gguf_type_of_one_bit(tmp_path, normal):
    signs = np.random.default_rng(1).integers(0, 2, (2, 128), dtype=np.uint8)
    header = b"GGUF" + struct.pack("<IQQQcIQQIQ", 3, 1, 0, 1, b"w", 2, 128, 2, 41, 0)
    blocks = [
        b"\0\x38" + np.packbits(row, bitorder="little").tobytes() for row in signs
    ]
    (tmp_path / "m.gguf").write_bytes(header.ljust(96, b"\0") + b"".join(blocks))
    weights = narrowmm.ModelFile(tmp_path / "m.gguf").weights("w")
    assert weights.format == "Q1_0"
    assert np.array_equal(weights.unpack(), signs - 0.5)
    check_products(weights, normal(3, 128))
