"""bf16 tensors in products, and scipy's matrices of codes."""

import narrowmm
import numpy as np
import pytest
import scipy.sparse
import torch
from support import same_bits


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_a_narrow_tensor_goes_in_and_out(dtype):
    x, weights = (
        torch.randn(2, 3, 64).to(dtype),
        narrowmm.Weights.pack(torch.randn(5, 64), "int8"),
    )
    out = torch.empty(2, 3, 5, dtype=dtype)
    narrowmm.matmul(x, weights, out=out)
    assert torch.equal(
        out, torch.from_numpy(narrowmm.matmul(x.float(), weights)).to(dtype)
    )


def test_a_tensor_of_uint16_is_no_output():
    weights = narrowmm.Weights.pack([[1]], "int8", block="row")
    with pytest.raises(TypeError, match="out must hold"):
        narrowmm.matmul(np.int8([1]), weights, out=torch.zeros(1, dtype=torch.uint16))


def test_a_model_of_bf16_takes_the_dot_product():
    model = narrowmm.torch.convert(
        torch.nn.Linear(4, 1, False, dtype=torch.bfloat16), "bf16"
    )
    model.weight = torch.ones(1, 4)
    # The 1 is lost unless the last two values change places.
    x = torch.tensor([2**25, 0, 1, -(2**25)], dtype=torch.bfloat16)
    assert narrowmm.matmul(x, model.weights).item() == 0
    assert model(x).item() == 1


def test_sparse_codes_keep_their_repeats():
    codes = scipy.sparse.coo_array(
        (np.int8([100, 7, 100]), ([2, 0, 2], [1, 0, 1])), shape=(3, 2)
    )
    a = narrowmm.SparseWeights.from_codes(codes, [0.5, 1, 0.25])
    assert a.type == "int8"
    assert same_bits(narrowmm.spmm(a, [2, 3]), np.float32([7, 0, 150]))
    with pytest.raises(ValueError, match="2 scales for 3 rows"):
        narrowmm.SparseWeights.from_codes(codes, [1, 2])
