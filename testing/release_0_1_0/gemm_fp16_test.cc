// Fp16Weights.

#include "narrowmm/gemm_fp16/gemm_fp16.h"

#include "gtest/gtest.h"
#include "narrowmm/base/dense_options.h"
#include "testing/release_0_1_0/inputs.h"
#include "testing/release_0_1_0/products.h"
#include "testing/release_0_1_0/trial.h"

namespace narrowmm::release_0_1_0 {
namespace {

template <typename T>
void AddPack(Trial& trial) {
  for (const Shape shape : kShapes) {
    // The smallest are subnormal in fp16, or round to zero.
    const auto values = RandomMatrix<T>(1, shape.n, shape.k, /*binades=*/28);
    for (const WeightOrder order : {WeightOrder::kNByK, WeightOrder::kKByN}) {
      AddPacked(
          trial, PackedType::kFp16,
          Fp16Weights::Pack(values.view(), order, trial.context()).value());
    }
    trial.Add(Fp16Weights::Pack(values.view()).value().bytes());
  }
}

TEST(Fp16, Pack) {
  ExpectHashEverywhere(0x3e54d385d4e86f43, AddPack<float>);
  ExpectHashEverywhere(0xd94333ece6ba3439, AddPack<Float16>);
  ExpectHashEverywhere(0x77c03ec110de1e25, AddPack<BFloat16>);
}

TEST(Fp16, Products) {
  ExpectHashEverywhere(0x34ac5f2ddb982970, [](Trial& trial) {
    for (const Shape shape : kShapes) {
      const auto values = RandomMatrix<Float16>(2, shape.n, shape.k, 16);
      AddCommonProducts<DenseOptions>(trial,
                                      Fp16Weights::Pack(values.view()).value());
    }
  });
}

}  // namespace
}  // namespace narrowmm::release_0_1_0
