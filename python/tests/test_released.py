"""What 0.3.0 pickled still opens, and gives the same bits. No hash here may change."""

import narrowmm
import numpy as np
from support import digest, stored


def test_pickles():
    weights, experts, sparse, cache = stored("kernels_0_3_0.pickle")
    x = np.arange(64, dtype=np.float32).reshape(2, 32) % 7 / 8
    assert digest(narrowmm.matmul(x, weights)) == "4aa42b7708611356"
    assert digest(narrowmm.matmul_experts(x, experts, [[1], [0]])) == "2691361f4558c2eb"
    assert digest(narrowmm.spmm(sparse, x.T)) == "60bf5fee37ff9907"
    assert digest(cache.attend(x[:, None])) == "6ce9caabf79d9774"
