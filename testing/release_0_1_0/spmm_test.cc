// SparseWeights and CsrView.

#include "narrowmm/spmm/spmm.h"

#include <cstdint>
#include <utility>
#include <vector>

#include "gtest/gtest.h"
#include "narrowmm/spmm/csr.h"
#include "testing/release_0_1_0/inputs.h"
#include "testing/release_0_1_0/products.h"
#include "testing/release_0_1_0/trial.h"

namespace narrowmm::release_0_1_0 {
namespace {

// More rows than a packed block holds.
constexpr int64_t kRows = 530;
constexpr int64_t kCols = 1101;

// Row by row, with columns that repeat and are in no order. Some rows are
// empty, and a few are long.
std::vector<Triple> RandomTriples() {
  std::vector<Triple> triples;
  for (int64_t row = 0; row < kRows; ++row) {
    const uint64_t length = row % 200 == 7 ? 700 : RandomWord(1, row) % 24;
    for (uint64_t i = 0; i < length; ++i) {
      const uint64_t word = RandomWord(2, triples.size());
      triples.push_back({row, static_cast<int64_t>(Mix(word) % kCols),
                         RandomValue<float>(word)});
    }
  }
  return triples;
}

template <typename Index>
class Csr {
 public:
  Csr() {
    for (const Triple& triple : RandomTriples()) {
      columns_.push_back(static_cast<Index>(triple.col));
      values_.push_back(triple.value);
      for (int64_t r = triple.row + 1; r <= kRows; ++r) ++offsets_[r];
    }
  }

  CsrView<Index> view() const {
    return {kRows, kCols, offsets_, columns_, values_};
  }

 private:
  // The first offset need not be 0, so the first entry belongs to no row.
  std::vector<Index> offsets_ = std::vector<Index>(kRows + 1, 1);
  std::vector<Index> columns_ = {0};
  std::vector<float> values_ = {9};
};

template <typename Sparse>
void AddSparseProducts(Trial& trial, const Sparse& a) {
  const std::vector<float> bias = RandomVector<float>(3, kRows);
  SparseOptions named;
  named.accumulate = false;
  named.bias = bias;
  named.min = 0;
  named.max = 2;
  Matrix<float> b = RandomMatrix<float>(4, kCols, 70);
  b(5, 0) = kNan;
  b(6, 1) = kInfinity;
  for (const int64_t width : kBatches) {
    Matrix<float> c = RandomMatrix<float>(5, kRows, width);
    for (const SparseOptions& options :
         {SparseOptions{true, bias, -1.5f, 3.0f}, named, SparseOptions{}}) {
      ExpectOk(MatMul(a, b.view().Cols(0, width), c.mutable_view(), options,
                      trial.context()));
      trial.Add(c);
    }
  }
  Matrix<float> c(kRows, 3);
  ExpectOk(MatMul(a, b.view().Cols(2, 3), c.mutable_view()));
  trial.Add(c);
}

TEST(Spmm, Factories) {
  const std::vector<Triple> triples = RandomTriples();
  Matrix<float> dense(kRows, kCols);
  for (const Triple& triple : triples) {
    dense(triple.row, triple.col) = triple.value;
  }
  const std::vector<Triple> backward(triples.rbegin(), triples.rend());
  ExpectHash(0xef7679e1d17f7a79, [&](Trial& trial) {
    const auto add = [&](auto weights) {
      trial.Add(weights.value().entries());
      AddBytes(trial, PackedType::kSparse, std::move(weights).value());
    };
    add(SparseWeights::FromCsr(Csr<int32_t>().view()));
    add(SparseWeights::FromCsr(Csr<int64_t>().view()));
    add(SparseWeights::FromTriples(kRows, kCols, backward));
    add(SparseWeights::FromDense(dense.view()));
  });
}

TEST(Spmm, PackedProducts) {
  const SparseWeights a =
      SparseWeights::FromTriples(kRows, kCols, RandomTriples()).value();
  ExpectOk(ScratchBytes(70, a).status());
  ExpectHashEverywhere(0xa38d2bf9b1d66bdd, [&](Trial& trial) {
    trial.LendScratchFor(70, a);
    AddSparseProducts(trial, a);
  });
}

template <typename Index>
void ExpectCsrProducts(uint64_t released) {
  const Csr<Index> csr;
  CsrView<Index> named;
  named.rows = kRows;
  named.cols = kCols;
  named.offsets = csr.view().offsets;
  named.columns = csr.view().columns;
  named.values = csr.view().values;
  ExpectHashEverywhere(released,
                       [&](Trial& trial) { AddSparseProducts(trial, named); });
}

TEST(Spmm, CsrProducts) {
  constexpr uint64_t kReleased = 0x5648f3a12542008e;
  ExpectCsrProducts<int32_t>(kReleased);
  ExpectCsrProducts<int64_t>(kReleased);
}

}  // namespace
}  // namespace narrowmm::release_0_1_0
