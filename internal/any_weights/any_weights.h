// Dense weights of any class, behind one set of functions. It is the only place
// where the class is erased: DenseWeights and experts both call through it.

#ifndef NARROWMM_INTERNAL_ANY_WEIGHTS_ANY_WEIGHTS_H_
#define NARROWMM_INTERNAL_ANY_WEIGHTS_ANY_WEIGHTS_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <type_traits>
#include <utility>
#include <variant>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "narrowmm/base/context.h"
#include "narrowmm/base/matrix.h"
#include "narrowmm/base/status.h"
#include "narrowmm/base/typed_view.h"
#include "narrowmm/quantize/activations.h"
#include "narrowmm/quantize/block_options.h"
#include "narrowmm/quantize/matmul_options.h"
#include "narrowmm/quantize/output_view.h"

namespace narrowmm::internal {

// Every kind of x that some class takes.
using AnyRows =
    std::variant<FloatView, std::reference_wrapper<const QuantizedActivations>,
                 MatrixView<const int8_t>, MatrixView<const uint8_t>,
                 MatrixView<const int16_t>>;

// One class's MatMul and ScratchBytes.
struct WeightOps {
  absl::Status (*multiply)(const AnyRows& x, const void* weights, OutputView y,
                           const MatMulOptions& options, Context* context);
  // Without `options`, for any call of up to that many rows.
  absl::StatusOr<size_t> (*scratch_bytes)(int64_t rows, const void* weights,
                                          const MatMulOptions* options,
                                          const Context* context);
};

// It refers to the weights.
struct AnyWeights {
  absl::Status Multiply(const AnyRows& x, OutputView y,
                        const MatMulOptions& options, Context* context) const {
    return ops->multiply(x, object, y, options, context);
  }
  absl::StatusOr<size_t> ScratchBytes(int64_t rows_of_x,
                                      const MatMulOptions* options,
                                      const Context* context) const {
    return ops->scratch_bytes(rows_of_x, object, options, context);
  }

  const WeightOps* ops;
  const void* object;
  int64_t rows;
  int64_t cols;
  absl::string_view bytes;
};

// From a class's own options.
template <typename Options>
MatMulOptions ToMatMulOptions(const Options& own) {
  if constexpr (std::is_convertible_v<Options, MatMulOptions>) {
    return own;
  } else if constexpr (std::is_same_v<Options, BlockOptions>) {
    return {own.epilogue, own.channels, own.activations, own.f32_activations};
  } else if constexpr (std::is_same_v<Options, Bf16Options>) {
    MatMulOptions all = {own.epilogue, own.channels};
    all.bf16_activations = own.bf16_activations;
    return all;
  } else {
    return {own.epilogue, own.channels, std::nullopt, false, own.activations};
  }
}

inline absl::Status NoF32Activations() {
  return Invalid(
      "only blockwise and floating-point weights can leave the activations as "
      "f32");
}

inline absl::Status NoSuchIntegers() {
  return Invalid(
      "x can be int8 or uint8 only for int8 weights with whole rows, and int16 "
      "only for int16 weights");
}

// Whether there is a MatMul with these arguments.
template <typename... Arguments>
using MatMulResult = decltype(MatMul(std::declval<Arguments>()...));
template <typename Void, typename... Arguments>
inline constexpr bool kHasMatMul = false;
template <typename... Arguments>
inline constexpr bool
    kHasMatMul<std::void_t<MatMulResult<Arguments...>>, Arguments...> = true;

template <typename Weights>
class OpsOf {
  using Options = typename Weights::Options;
  static constexpr bool kHasBlocks = std::is_same_v<Options, BlockOptions>;
  static constexpr bool kIsBf16 = std::is_same_v<Options, Bf16Options>;
  static constexpr bool kIsFloat =
      kIsBf16 || std::is_same_v<Options, DenseOptions>;

  // Fails for one that the class lacks.
  static absl::Status TakeOptions(const Weights& weights,
                                  const MatMulOptions& all, Options& own) {
    if (!kHasBlocks && all.activations.has_value()) {
      return Invalid("only blockwise weights take activations in blocks");
    }
    if ((kHasBlocks || kIsFloat) && all.quantization.has_value()) {
      return Invalid(
          "only int8 weights with whole rows and int16 weights take a "
          "quantization");
    }
    if (all.bf16_activations && !kIsBf16) {
      return Invalid("only bf16 weights take bf16_activations");
    }
    if (all.bf16_activations && all.f32_activations) {
      return Invalid("bf16_activations and f32_activations are both set");
    }
    own.epilogue = all.epilogue;
    own.channels = all.channels;
    if constexpr (kHasBlocks) {
      own.f32_activations = all.f32_activations;
      own.activations = all.activations;
      if (own.activations.has_value() && own.activations->block == 0) {
        own.activations->block = weights.format().block;
      }
    } else if constexpr (kIsBf16) {
      own.bf16_activations = all.bf16_activations;
    } else if constexpr (!kIsFloat) {
      if (all.f32_activations) return NoF32Activations();
      own.activations = all.quantization;
    }
    return absl::OkStatus();
  }

  static absl::Status Multiply(const AnyRows& x, const void* object,
                               OutputView y, const MatMulOptions& all,
                               Context* context) {
    const auto& weights = *static_cast<const Weights*>(object);
    Options own;
    NARROWMM_RETURN_IF_ERROR(TakeOptions(weights, all, own));
    const auto multiply = [&](auto rows) {
      using Rows = decltype(rows);
      if constexpr (kHasMatMul<void, Rows, const Weights&, OutputView>) {
        return MatMul(rows, weights, y, own, context);
      } else {
        return std::is_convertible_v<Rows, const QuantizedActivations&>
                   ? Invalid(
                         "only blockwise and int8 weights take quantized "
                         "activations")
                   : NoSuchIntegers();
      }
    };
    return std::visit(multiply, x);
  }

  static absl::StatusOr<size_t> Scratch(int64_t rows, const void* object,
                                        const MatMulOptions* all,
                                        const Context* context) {
    const auto& weights = *static_cast<const Weights*>(object);
    if (all == nullptr) return ScratchBytes(rows, weights, context);
    Options own;
    NARROWMM_RETURN_IF_ERROR(TakeOptions(weights, *all, own));
    return ScratchBytes(rows, weights, own, context);
  }

 public:
  static constexpr WeightOps kOps = {Multiply, Scratch};
};

// DenseWeights has a specialization, which gives what it holds.
template <typename Weights>
AnyWeights AnyOf(const Weights& weights) {
  return {&OpsOf<Weights>::kOps, &weights, weights.rows(), weights.cols(),
          weights.bytes()};
}

}  // namespace narrowmm::internal

#endif  // NARROWMM_INTERNAL_ANY_WEIGHTS_ANY_WEIGHTS_H_
