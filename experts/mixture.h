// What experts.h comes down to, with the class of the weights left out.

#ifndef NARROWMM_EXPERTS_MIXTURE_H_
#define NARROWMM_EXPERTS_MIXTURE_H_

#include <cstddef>
#include <cstdint>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "narrowmm/base/context.h"
#include "narrowmm/base/matrix.h"
#include "narrowmm/base/typed_view.h"
#include "narrowmm/experts/input_rows.h"
#include "narrowmm/internal/any_weights/any_weights.h"
#include "narrowmm/quantize/output_view.h"

namespace narrowmm::internal {

// Experts of any class, and the options to multiply them with.
class Mixture {
 public:
  template <typename Weights>
  Mixture(absl::Span<const Weights> experts,
          const typename Weights::Options& options)
      : experts_(experts.data()),
        count_(static_cast<int64_t>(experts.size())),
        expert_at_([](const void* all, int64_t index) {
          return AnyOf(static_cast<const Weights*>(all)[index]);
        }),
        options_(ToMatMulOptions(options)) {}

  int64_t count() const { return count_; }
  const MatMulOptions& options() const { return options_; }
  AnyWeights operator[](int64_t index) const {
    return expert_at_(experts_, index);
  }

 private:
  const void* experts_;
  int64_t count_;
  AnyWeights (*expert_at_)(const void* all, int64_t index);
  MatMulOptions options_;
};

template <typename Experts>
Mixture MixtureOf(const Experts& experts,
                  const typename Experts::value_type::Options& options) {
  return {absl::Span<const typename Experts::value_type>(experts), options};
}

absl::Status MultiplyMixture(const InputRows& x, const Mixture& mixture,
                             MatrixView<const int32_t> chosen, OutputView y,
                             Context* context);

absl::StatusOr<size_t> MixtureScratchBytes(int64_t rows, const Mixture& mixture,
                                           const Context* context);

}  // namespace narrowmm::internal

#endif  // NARROWMM_EXPERTS_MIXTURE_H_
