#ifndef NARROWMM_BASE_ACCESS_H_
#define NARROWMM_BASE_ACCESS_H_

#include <utility>

#include "absl/status/statusor.h"

namespace narrowmm::internal {

// The library's way into its public weight classes, each of which names it as a
// friend and keeps its contents in `packed_`.
struct Access {
  template <typename Weights>
  static const auto& Packed(const Weights& weights) {
    return weights.packed_;
  }

  template <typename Weights, typename Contents>
  static absl::StatusOr<Weights> Wrap(absl::StatusOr<Contents> packed) {
    if (!packed.ok()) return std::move(packed).status();
    return Weights(*std::move(packed));
  }
};

}  // namespace narrowmm::internal

#endif  // NARROWMM_BASE_ACCESS_H_
