#ifndef NARROWMM_BASE_DENSE_OPTIONS_H_
#define NARROWMM_BASE_DENSE_OPTIONS_H_

#include <cstdint>
#include <limits>
#include <optional>

#include "absl/types/span.h"

namespace narrowmm {

// How a matrix of weights is given.
enum class WeightOrder {
  kNByK,  // A row for each output channel, as in a linear layer.
  kKByN,  // A column for each, as in ONNX and GPT-2.
};

enum class Activation {
  kNone,
  kSilu,      // x / (1 + exp(-x))
  kGelu,      // x (1 + erf(x / sqrt(2))) / 2
  kGeluTanh,  // x (1 + tanh(sqrt(2 / pi) (x + 0.044715 x^3))) / 2
};

// What a dense multiplication does with each product before storing it:
//
//   y = activation(clamp(alpha * product + bias[n] + beta * y, min, max))
//
// With beta = 0, y is never read. A NaN passes through the clamp, and a min of
// 0 makes a ReLU. The activation gives the bits of rowwise's Activate.
struct Epilogue {
  float alpha = 1.0f;
  float beta = 0.0f;
  // Empty, or one value per column of y.
  absl::Span<const float> bias = {};
  float min = -std::numeric_limits<float>::infinity();
  float max = std::numeric_limits<float>::infinity();
  Activation activation = Activation::kNone;
};

// Some of a layer's output channels, for sharing it among threads or machines.
// y then has `count` columns, with the bits that they have in the full result.
// Any range will do; one that starts and ends at multiples of 32 wastes no
// work.
struct ChannelRange {
  int64_t first = 0;
  int64_t count = 0;
};

// The options that every dense multiplication has. Some families have more.
struct DenseOptions {
  // They can stand for any family's options, whose own keep their defaults.
  template <typename Options, typename = decltype(Options::epilogue)>
  operator Options() const {  // NOLINT(*-explicit-constructor)
    return {epilogue, channels};
  }

  Epilogue epilogue = {};
  // All of them unless set.
  std::optional<ChannelRange> channels = std::nullopt;
};

// For multiplying by bf16 weights.
struct Bf16Options {
  Epilogue epilogue = {};
  // All of them unless set.
  std::optional<ChannelRange> channels = std::nullopt;
  // Rounds x to bf16, which doubles the peak rate of a CPU with a bf16 dot
  // product. The sums are still f32, but take each two k in reverse order and
  // count subnormal numbers as zero. The bits are the same on every CPU.
  bool bf16_activations = false;
};

}  // namespace narrowmm

#endif  // NARROWMM_BASE_DENSE_OPTIONS_H_
