// What a transformer does to each row between its matrix products: norms,
// softmax, activations, the choice of experts and rotary position embedding.
//
// y has the shape of x. It may be the very same matrix as x or as another input
// of that shape, and otherwise shares no element with any input. An error
// leaves it untouched. A row's bits depend on that row alone: not on the
// others, the CPU, the executor or a ThreadShare. No call allocates, or needs
// scratch.

#ifndef NARROWMM_ROWWISE_ROWWISE_H_
#define NARROWMM_ROWWISE_ROWWISE_H_

#include <array>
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
// All the norms take finite values of any size. A row with a NaN or an infinity
// becomes NaN. With an epsilon of 0, a row that has nothing to divide by gives
// the bias.
absl::Status RmsNorm(MatrixView<const float> x, MatrixView<float> y,
                     const NormOptions& options = {},
                     Context* context = nullptr);

// The same of x - mean(x). A mean far above the deviation costs no accuracy.
absl::Status LayerNorm(MatrixView<const float> x, MatrixView<float> y,
                       const NormOptions& options = {},
                       Context* context = nullptr);

// y = x / max(sqrt(sum(x^2)), epsilon) * gains + bias
absl::Status L2Norm(MatrixView<const float> x, MatrixView<float> y,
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

enum class SortOrder { kDescending, kAscending };

// Writes the first columns.cols() of each row's columns, in that order of their
// values. Of equal values the leftmost comes first, and a NaN counts as the
// infinity that comes last.
absl::Status TopK(MatrixView<const float> x, SortOrder order,
                  MatrixView<int32_t> columns, Context* context = nullptr);

// Which two of a head's rotated values make pair i.
enum class RopePairing {
  kNeighbours,  // 2i and 2i + 1, as in GPT-J and in Llama's GGUF files.
  kHalves,      // i and i + rotated / 2, as in GPT-NeoX and on Hugging Face.
};

inline constexpr int64_t kMaxRotated = 1024;

// YaRN stretches only the pairs that turn slowly: not at all those that make
// more than `beta_fast` turns within the original context, and fully those that
// make fewer than `beta_slow`. It also multiplies the magnitude by
// 1 + 0.1 * log(stretch).
struct Yarn {
  double original_context = 0;  // In tokens. This and the betas are above 0.
  double beta_fast = 32;
  double beta_slow = 1;
  // Whether the ramp between the two starts and ends at whole pairs.
  bool truncate = true;
  // How far the fast pairs are spared, from 0 to 1.
  double extrapolation = 1;
};

// For tokens that have four positions, such as a time, a row and a column. Each
// pair follows one of them, by a pattern that repeats after all of `pairs`.
struct RopeSections {
  enum Layout : int {
    kConsecutive,  // As in Qwen2-VL.
    kInterleaved,  // The first three take turns, as in Qwen3-VL.
    kRestarting,   // Consecutive, and i starts at 0 in each, as in its encoder.
  };

  // How many follow each position: from 0 to kMaxRotated, and not all 0.
  std::array<int64_t, 4> pairs = {};
  Layout layout = kConsecutive;
};

struct RopeOptions {
  // A row is a whole number of heads. It is one head unless this is set.
  std::optional<int64_t> head_size = std::nullopt;
  // How many values of each head turn: an even number up to kMaxRotated, and
  // all from `first_rotated` on unless set. The others are copied.
  std::optional<int64_t> rotated = std::nullopt;
  RopePairing pairing = RopePairing::kNeighbours;
  // At least 1.
  double base = 10000;
  // Empty, or one for each pair, as GGUF's rope_freqs. Each is at least 2^-10,
  // and +Inf keeps its pair still.
  absl::Span<const float> frequency_factors = {};
  int64_t first_rotated = 0;
  // By how much the context is longer than in training: at least 2^-10.
  double stretch = 1;
  std::optional<Yarn> yarn = std::nullopt;
  // The values that turn are multiplied by this.
  double magnitude = 1;
  // With them, `positions` has four lists in turn, each with one for each row.
  std::optional<RopeSections> sections = std::nullopt;
  // Turns the other way.
  bool backward = false;
};

// Turns pair i of each head in row r by the angle
//
//   positions[r] * base^(-2i / rotated) / frequency_factors[i] / stretch
//
// With factors from 1 up, its sine and cosine are within 1.2e-7 up to position
// 2^20. A negative position turns back.
absl::Status Rope(MatrixView<const float> x,
                  absl::Span<const int32_t> positions, MatrixView<float> y,
                  const RopeOptions& options = {}, Context* context = nullptr);

}  // namespace narrowmm

#endif  // NARROWMM_ROWWISE_ROWWISE_H_
