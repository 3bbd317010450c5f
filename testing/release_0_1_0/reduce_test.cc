// SumColumns and SumRows.

#include "narrowmm/reduce/reduce.h"

#include <cstdint>
#include <vector>

#include "absl/types/span.h"
#include "gtest/gtest.h"
#include "testing/release_0_1_0/inputs.h"
#include "testing/release_0_1_0/products.h"
#include "testing/release_0_1_0/trial.h"

namespace narrowmm::release_0_1_0 {
namespace {

template <typename T>
void AddSums(Trial& trial, MatrixView<const T> in) {
  std::vector<float> of_columns(in.cols());
  std::vector<float> of_rows(in.rows());
  ExpectOk(ScratchBytes(in.rows(), in.cols(), ReduceOptions{}).status());
  ExpectOk(SumColumns(in, absl::MakeSpan(of_columns)));
  ExpectOk(SumRows(in, absl::MakeSpan(of_rows)));
  trial.Add(of_columns);
  trial.Add(of_rows);

  ReduceOptions adding;
  adding.scale = -1.7f;
  adding.accumulate = true;
  for (const ReduceOptions& options : {adding, ReduceOptions{0.3f, false}}) {
    trial.LendScratchFor(in.rows(), in.cols(), options);
    ExpectOk(
        SumColumns(in, absl::MakeSpan(of_columns), options, trial.context()));
    ExpectOk(SumRows(in, absl::MakeSpan(of_rows), options, trial.context()));
    trial.Add(of_columns);
    trial.Add(of_rows);
  }
}

template <typename T>
void ExpectSums(uint64_t released) {
  // The order of a sum depends on the shape.
  constexpr Shape kSummed[] = {{1, 1},    {3, 77},   {70, 1101}, {1101, 37},
                               {5003, 1}, {4500, 8}, {2, 40001}, {300, 2100}};
  std::vector<Matrix<T>> inputs;
  for (const Shape shape : kSummed) {
    // Terms of many sizes make sums round, so that their order shows.
    inputs.push_back(RandomMatrix<T>(1, shape.n, shape.k, /*binades=*/24));
  }
  ExpectHashEverywhere(released, [&](Trial& trial) {
    for (const Matrix<T>& in : inputs) AddSums(trial, in.view());
  });
}

TEST(Reduce, Sums) {
  ExpectSums<float>(0x16006011f039ea63);
  ExpectSums<Float16>(0x2b4e9763cdf4d0e6);
  ExpectSums<BFloat16>(0x449d347bedb531e6);
}

// From 2^19 values up, a sum is cut into slabs, which take scratch.
TEST(Reduce, LongSums) {
  const Matrix<float> inputs[] = {
      RandomMatrix<float>(2, 1101, 500, /*binades=*/24),
      RandomMatrix<float>(3, 70001, 8, /*binades=*/24),
      RandomMatrix<float>(4, 2, 530001, /*binades=*/24)};
  ExpectHashEverywhere(0xff1ef64b076fa5df, [&](Trial& trial) {
    for (const Matrix<float>& in : inputs) AddSums(trial, in.view());
  });
}

TEST(Reduce, SpecialValues) {
  ExpectHashEverywhere(0xeca603b85ab261aa, [](Trial& trial) {
    AddSums(trial, SpecialValues(77).view());
  });
}

}  // namespace
}  // namespace narrowmm::release_0_1_0
