// What a transformer does to each row between its matrix products: norms,
// softmax, activations and rotary position embedding.
//
// y has the shape of x. It may be the very same matrix as x or as another input
// of that shape, and otherwise shares no element with any input. An error
// leaves it untouched. A row's bits depend on that row alone: not on the
// others, the CPU, the executor or a ThreadShare. No call allocates, or needs
// scratch.

#ifndef NARROWMM_ROWWISE_ROWWISE_H_
#define NARROWMM_ROWWISE_ROWWISE_H_

#include <cstdint>
#include <optional>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "narrowmm/base/context.h"
#include "narrowmm/base/dense_options.h"
#include "narrowmm/base/matrix.h"

namespace narrowmm {

struct NormOptions {
  // Each is empty, or has a value for each column.
  absl::Span<const float> gains = {};
  absl::Span<const float> bias = {};
  float epsilon = 1e-5f;
  // Is added to x first.
  std::optional<MatrixView<const float>> residual = std::nullopt;
  // Gets x + residual, for models that carry it on. It may be x or the
  // residual, but not y.
  std::optional<MatrixView<float>> sum = std::nullopt;
};

// y = x / sqrt(mean(x^2) + epsilon) * gains + bias
//
// Both norms take finite values of any size. A row with a NaN or an infinity
// becomes NaN. With an epsilon of 0, a row that has nothing to divide by gives
// the bias.
absl::Status RmsNorm(MatrixView<const float> x, MatrixView<float> y,
                     const NormOptions& options = {},
                     Context* context = nullptr);

// The same of x - mean(x). A mean far above the deviation costs no accuracy.
absl::Status LayerNorm(MatrixView<const float> x, MatrixView<float> y,
                       const NormOptions& options = {},
                       Context* context = nullptr);

// y = exp(x) / sum(exp(x)). -Inf masks a value, and a row of nothing else gives
// zeros. A row with a NaN or +Inf becomes NaN.
absl::Status Softmax(MatrixView<const float> x, MatrixView<float> y,
                     Context* context = nullptr);

// Its logarithm: what is masked gives -Inf.
absl::Status LogSoftmax(MatrixView<const float> x, MatrixView<float> y,
                        Context* context = nullptr);

// y = activation(x), for each element. -Inf gives a zero, but with kNone.
absl::Status Activate(Activation activation, MatrixView<const float> x,
                      MatrixView<float> y, Context* context = nullptr);

// y = activation(gate) * up, as in SwiGLU and GeGLU.
absl::Status ActivateGated(Activation activation, MatrixView<const float> gate,
                           MatrixView<const float> up, MatrixView<float> y,
                           Context* context = nullptr);

// Which two of a head's rotated values make pair i.
enum class RopePairing {
  kNeighbours,  // 2i and 2i + 1, as in GPT-J and in Llama's GGUF files.
  kHalves,      // i and i + rotated / 2, as in GPT-NeoX and on Hugging Face.
};

inline constexpr int64_t kMaxRotated = 1024;

struct RopeOptions {
  // A row is a whole number of heads. It is one head unless this is set.
  std::optional<int64_t> head_size = std::nullopt;
  // How many values at the start of each head turn: an even number up to
  // kMaxRotated, and all of them unless set. The others are copied.
  std::optional<int64_t> rotated = std::nullopt;
  RopePairing pairing = RopePairing::kNeighbours;
  // At least 1.
  double base = 10000;
  // Empty, or one for each pair, as GGUF's rope_freqs. Each is at least 2^-10,
  // and +Inf keeps its pair still.
  absl::Span<const float> frequency_factors = {};
};

// Turns pair i of each head in row r by the angle
//
//   positions[r] * base^(-2i / rotated) / frequency_factors[i]
//
// With factors from 1 up, its sine and cosine are within 1.2e-7 up to position
// 2^20. A negative position turns back.
absl::Status Rope(MatrixView<const float> x,
                  absl::Span<const int32_t> positions, MatrixView<float> y,
                  const RopeOptions& options = {}, Context* context = nullptr);

}  // namespace narrowmm

#endif  // NARROWMM_ROWWISE_ROWWISE_H_
