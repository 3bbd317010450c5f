// narrowmm_matmul_options as each family's options. Each conversion refuses a
// field that its family lacks.

#ifndef NARROWMM_C_MATMUL_OPTIONS_H_
#define NARROWMM_C_MATMUL_OPTIONS_H_

#include <cstdint>
#include <type_traits>

#include "absl/status/statusor.h"
#include "narrowmm/c/narrowmm.h"
#include "narrowmm/formats/dense_weights.h"

namespace narrowmm::c {

absl::StatusOr<DenseOptions> DenseOptionsOf(
    const narrowmm_matmul_options* options);

// `block` is the weights'.
absl::StatusOr<BlockOptions> BlockOptionsOf(
    const narrowmm_matmul_options* options, int64_t block);

absl::StatusOr<IntOptions> IntOptionsOf(const narrowmm_matmul_options* options);

absl::StatusOr<RawSumOptions> RawSumOptionsOf(
    const narrowmm_matmul_options* options);

// The options of that class of weights.
template <typename Weights>
absl::StatusOr<typename Weights::Options> OptionsFor(
    const Weights& weights, const narrowmm_matmul_options* options) {
  using Options = typename Weights::Options;
  if constexpr (std::is_same_v<Options, BlockOptions>) {
    return BlockOptionsOf(options, weights.format().block);
  } else if constexpr (std::is_same_v<Options, IntOptions>) {
    return IntOptionsOf(options);
  } else {
    return DenseOptionsOf(options);
  }
}

}  // namespace narrowmm::c

#endif  // NARROWMM_C_MATMUL_OPTIONS_H_
