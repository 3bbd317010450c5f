#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <variant>

#include "narrowmm/c/boundary.h"
#include "narrowmm/c/handles.h"
#include "narrowmm/c/matmul_options.h"
#include "narrowmm/c/operands.h"

namespace narrowmm::c {
namespace {

// A call of narrowmm_matmul, for each class of weights.
class Product {
 public:
  Product(const narrowmm_matrix& x, const narrowmm_matrix& y,
          const narrowmm_matmul_options* options, Context* context)
      : x_(x), y_(y), options_(options), context_(context) {}

  template <typename Weights>
  absl::Status operator()(const Weights& weights) const {
    return From<float>(weights);
  }
  absl::Status operator()(const Int8Weights& weights) const {
    return From<float, int8_t, uint8_t>(weights);
  }
  absl::Status operator()(const Int16Weights& weights) const {
    return From<float, int16_t>(weights);
  }

 private:
  template <typename... Types, typename Weights>
  absl::Status From(const Weights& weights) const {
    return WithView<const Types...>("x", x_, [&](auto x) {
      const auto multiply = [&](auto y) { return Multiply(x, weights, y); };
      if constexpr (std::is_same_v<decltype(x), MatrixView<const float>>) {
        return WithView<float>("y", y_, multiply);
      } else {
        return WithView<float, int32_t, int64_t>("y", y_, multiply);
      }
    });
  }

  template <typename X, typename Weights, typename Y>
  absl::Status Multiply(X x, const Weights& weights, MatrixView<Y> y) const {
    if constexpr (std::is_same_v<Y, float>) {
      NARROWMM_ASSIGN_OR_RETURN(const auto own, OptionsFor(weights, options_));
      return MatMul(x, weights, y, own, context_);
    } else {
      NARROWMM_ASSIGN_OR_RETURN(const auto own, RawSumOptionsOf(options_));
      return MatMul(x, weights, y, own, context_);
    }
  }

  const narrowmm_matrix& x_;
  const narrowmm_matrix& y_;
  const narrowmm_matmul_options* options_;
  Context* context_;
};

}  // namespace

extern "C" {

narrowmm_status narrowmm_matmul(narrowmm_matrix x,
                                const narrowmm_weights* weights,
                                narrowmm_matrix y,
                                const narrowmm_matmul_options* options,
                                narrowmm_context* context) {
  return Guard([&]() -> absl::Status {
    NARROWMM_RETURN_IF_ERROR(NotNull("weights", weights));
    return std::visit(Product(x, y, options, ValueOf(context)),
                      weights->value.variant());
  });
}

narrowmm_status narrowmm_matmul_blocks(narrowmm_blocks x,
                                       const narrowmm_weights* weights,
                                       narrowmm_matrix y,
                                       const narrowmm_matmul_options* options,
                                       narrowmm_context* context) {
  return Guard([&]() -> absl::Status {
    NARROWMM_RETURN_IF_ERROR(NotNull("weights", weights));
    NARROWMM_ASSIGN_OR_RETURN(const auto in, ActivationsOf(x));
    NARROWMM_ASSIGN_OR_RETURN(const auto out, ViewOf<float>("y", y));
    NARROWMM_ASSIGN_OR_RETURN(const auto own, DenseOptionsOf(options));
    return MatMul(in, weights->value, out, own, ValueOf(context));
  });
}

narrowmm_status narrowmm_matmul_scratch_bytes(
    int64_t rows, const narrowmm_weights* weights,
    const narrowmm_matmul_options* options, const narrowmm_context* context,
    size_t* bytes) {
  const auto for_one_call = [&](const auto& held) -> absl::StatusOr<size_t> {
    // No quantization changes the size, and one for integer sums has no scale.
    NARROWMM_ASSIGN_OR_RETURN(auto given, ReadOptions(options));
    given.size = sizeof(given);
    given.quantization = nullptr;
    given.row_zero_points = nullptr;
    NARROWMM_ASSIGN_OR_RETURN(const auto own, OptionsFor(held, &given));
    return ScratchBytes(rows, held, own, ValueOf(context));
  };
  return Store("bytes", bytes, [&]() -> absl::StatusOr<size_t> {
    NARROWMM_RETURN_IF_ERROR(NotNull("weights", weights));
    return options != nullptr
               ? std::visit(for_one_call, weights->value.variant())
               : ScratchBytes(rows, weights->value, ValueOf(context));
  });
}

}  // extern "C"
}  // namespace narrowmm::c
