// What experts.h comes down to, with the class of the weights left out.

#ifndef NARROWMM_EXPERTS_MIXTURE_H_
#define NARROWMM_EXPERTS_MIXTURE_H_

#include <cstddef>
#include <cstdint>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "narrowmm/base/context.h"
#include "narrowmm/base/dense_options.h"
#include "narrowmm/base/matrix.h"
#include "narrowmm/experts/input_rows.h"

namespace narrowmm::internal {

// Experts, and the options to multiply them with.
class Mixture {
 public:
  struct Expert {
    int64_t rows;
    int64_t cols;
    absl::string_view bytes;
  };

  Mixture(int64_t count, const DenseOptions& options)
      : count_(count), options_(options) {}
  virtual ~Mixture() = default;

  int64_t count() const { return count_; }
  const DenseOptions& options() const { return options_; }

  virtual Expert operator[](int64_t expert) const = 0;
  // MatMul, with `part` in place of the options that every family has.
  virtual absl::Status Multiply(int64_t expert, const InputRows& x,
                                MatrixView<float> y, const DenseOptions& part,
                                Context& context) const = 0;
  // For any call with up to `rows` rows.
  virtual absl::StatusOr<size_t> Scratch(int64_t expert, int64_t rows,
                                         const Context& context) const = 0;

 private:
  int64_t count_;
  DenseOptions options_;
};

template <typename Weights, bool kQuantized = false>
class MixtureOf final : public Mixture {
 public:
  using Options = typename Weights::Options;

  MixtureOf(absl::Span<const Weights> experts, const Options& options)
      : Mixture(static_cast<int64_t>(experts.size()),
                {options.epilogue, options.channels}),
        experts_(experts),
        own_options_(options) {}

  Expert operator[](int64_t expert) const override {
    const Weights& weights = experts_[expert];
    return {weights.rows(), weights.cols(), weights.bytes()};
  }
  absl::Status Multiply(int64_t expert, const InputRows& x, MatrixView<float> y,
                        const DenseOptions& part,
                        Context& context) const override {
    Options options = own_options_;
    options.epilogue = part.epilogue;
    options.channels = part.channels;
    if constexpr (kQuantized) {
      const absl::StatusOr<QuantizedActivations> view =
          QuantizedActivations::View(x.codes, x.block, x.scales, x.offsets);
      if (!view.ok()) return view.status();
      return MatMul(*view, experts_[expert], y, options, &context);
    } else {
      return MatMul(x.values, experts_[expert], y, options, &context);
    }
  }
  absl::StatusOr<size_t> Scratch(int64_t expert, int64_t rows,
                                 const Context& context) const override {
    return ScratchBytes(rows, experts_[expert], &context);
  }

 private:
  absl::Span<const Weights> experts_;
  const Options& own_options_;
};

absl::Status MultiplyMixture(const InputRows& x, const Mixture& mixture,
                             MatrixView<const int32_t> chosen,
                             MatrixView<float> y, Context* context);

absl::StatusOr<size_t> MixtureScratchBytes(int64_t rows, const Mixture& mixture,
                                           const Context* context);

}  // namespace narrowmm::internal

#endif  // NARROWMM_EXPERTS_MIXTURE_H_
