// The sparse matrices that spmm is measured on.

#ifndef NARROWMM_BENCHMARKS_SPARSE_H_
#define NARROWMM_BENCHMARKS_SPARSE_H_

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <vector>

#include "narrowmm/spmm/spmm.h"
#include "narrowmm/testing/random.h"

namespace narrowmm::bench {

struct OwnedCsr {
  CsrView<int32_t> view() const {
    return {static_cast<int64_t>(offsets.size()) - 1, cols, offsets, columns,
            values};
  }

  int64_t cols = 0;
  std::vector<int32_t> offsets = {0};
  std::vector<int32_t> columns;
  std::vector<float> values;
};

// Each element is nonzero with the same chance, independently.
inline OwnedCsr UniformMatrix(int64_t rows, int64_t cols, double density) {
  test::Random random(1);
  OwnedCsr csr;
  csr.cols = cols;
  for (int64_t row = 0; row < rows; ++row) {
    for (int32_t col = 0; col < cols; ++col) {
      if (random.Uniform() >= density) continue;
      csr.columns.push_back(col);
      csr.values.push_back(random.Gaussian());
    }
    csr.offsets.push_back(csr.columns.size());
  }
  return csr;
}

// Row lengths follow a Pareto law of shape 2 and mean 20; columns are uniform.
inline OwnedCsr PowerLawGraph(int64_t nodes) {
  test::Random random(1);
  OwnedCsr csr;
  csr.cols = nodes;
  for (int64_t row = 0; row < nodes; ++row) {
    for (int64_t i = std::min<int64_t>(
             std::lround(10 / std::sqrt(1 - random.Uniform())), nodes);
         i > 0; --i) {
      csr.columns.push_back(random.Int(0, nodes - 1));
      csr.values.push_back(random.Gaussian());
    }
    std::sort(csr.columns.begin() + csr.offsets.back(), csr.columns.end());
    csr.offsets.push_back(csr.columns.size());
  }
  return csr;
}

inline OwnedCsr FromTriples(int64_t rows, int64_t cols,
                            std::vector<Triple> triples) {
  std::stable_sort(triples.begin(), triples.end(),
                   [](const Triple& a, const Triple& b) {
                     return a.row != b.row ? a.row < b.row : a.col < b.col;
                   });
  OwnedCsr csr;
  csr.cols = cols;
  for (const Triple& triple : triples) {
    csr.offsets.resize(triple.row + 1, csr.columns.size());
    csr.columns.push_back(triple.col);
    csr.values.push_back(triple.value);
  }
  csr.offsets.resize(rows + 1, csr.columns.size());
  return csr;
}

}  // namespace narrowmm::bench

#endif  // NARROWMM_BENCHMARKS_SPARSE_H_
