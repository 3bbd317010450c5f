"""Tensors and matrices of other libraries, and the example on Dask."""

import runpy
from pathlib import Path

import narrowmm
import numpy as np
import pytest
import scipy.sparse
import torch
from support import error, same_bits


def test_tensors_of_each_type():
    w = torch.randn(8, 64, generator=torch.Generator().manual_seed(0)).bfloat16()
    weights = narrowmm.Weights.pack(torch.nn.Parameter(w), "bf16")
    assert same_bits(weights.unpack(), w.float())
    wanted = narrowmm.matmul(w.float().numpy(), weights)
    for x in (w, w.float(), w.double(), w.T.contiguous().T):
        assert same_bits(narrowmm.matmul(x, weights), wanted)
    out = torch.empty(8, 8)
    narrowmm.matmul(w, weights, out=out)
    assert same_bits(out, wanted)
    with pytest.raises((ValueError, BufferError)):
        narrowmm.softmax(torch.empty(3, device="meta"))


@pytest.mark.parametrize("format", ["csr", "csc", "coo", "lil", "bsr", "dia", "dok"])
def test_scipys_matrices(format, normal):
    dense, b = normal(6, 9) * (normal(6, 9) > 0), normal(9, 4)
    for kind in (scipy.sparse.coo_array, scipy.sparse.coo_matrix):
        a = kind(dense.astype(np.float64)).asformat(format)
        assert error(narrowmm.spmm(a, b), dense @ b) < 1e-6
        assert error(narrowmm.spmm(narrowmm.SparseWeights.pack(a), b), dense @ b) < 1e-6


def test_a_damaged_sparse_matrix_is_refused(normal):
    for field, value in (("indices", [0, 7]), ("indptr", [0, 1, 9]), ("indices", [0])):
        a = scipy.sparse.csr_array(np.eye(2))
        setattr(a, field, np.array(value))
        with pytest.raises(ValueError):
            narrowmm.spmm(a, normal(2, 2))


def test_the_example_on_dask(make_sentence_transformer, tmp_path):
    example = runpy.run_path(Path(__file__).with_name("embed_with_dask.py"))
    folder = make_sentence_transformer("bert")
    lines = [f"{'a b ' * (i % 9)}c" for i in range(50)]
    lines[3], lines[4] = "", "a\u2028b"
    # As Windows saves it.
    (tmp_path / "texts").write_bytes(
        "".join(f"{line}\r\n" for line in lines).encode("utf-8-sig")
    )
    arguments = [
        str(folder),
        str(tmp_path / "texts"),
        str(tmp_path / "out.npy"),
        "--part=7",
    ]
    example["main"](arguments)
    assert same_bits(
        np.load(tmp_path / "out.npy"), narrowmm.Encoder(folder).encode(lines)
    )
    with pytest.raises(SystemExit):
        example["main"](arguments)
