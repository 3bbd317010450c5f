// The layers that carry a state from one token to the next, where attention
// would keep a cache: the causal convolution, the gated delta rule and Mamba's
// selective scan.
//
// Each call takes some consecutive tokens of one sequence, a row for each. It
// reads `state`, which is all zeros before the first token, and writes the
// state after the last to `next_state`. The two may be the very same matrix.
// Otherwise no output shares an element with another operand, unless that is
// said. An error leaves the outputs untouched.
//
// A token's bits are the same however the sequence is cut into calls, and on
// any CPU, executor or ThreadShare. No call allocates, or needs scratch.

#ifndef NARROWMM_RECURRENT_RECURRENT_H_
#define NARROWMM_RECURRENT_RECURRENT_H_

#include <cstdint>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "narrowmm/base/context.h"
#include "narrowmm/base/matrix.h"

namespace narrowmm {

inline constexpr int64_t kMaxTaps = 16;

// The most columns of the delta rule's state, and of the scan's.
inline constexpr int64_t kMaxStateSize = 256;

// y(t, c) = bias[c] + sum over i of weights(c, i) * x(t + i - (taps - 1), c)
//
// `weights` has a row for each channel, of 1 to kMaxTaps taps. So has the
// state, which holds the channel's last taps - 1 inputs, the oldest first.
// `bias` may be empty, and y may be x.
absl::Status CausalConvolution(MatrixView<const float> x,
                               MatrixView<const float> weights,
                               absl::Span<const float> bias,
                               MatrixView<const float> state,
                               MatrixView<float> next_state,
                               MatrixView<float> y, Context* context = nullptr);

// Each has a row for each token, head after head.
struct DeltaRuleInputs {
  // These two have the same heads, whose size is the state's number of columns.
  // The values' heads are a multiple of them, and each run of that many shares
  // one. Models normalize both first.
  MatrixView<const float> queries;
  MatrixView<const float> keys;
  MatrixView<const float> values;
  // One for each head of the values, or as in Kimi's delta attention, one for
  // each element of that head's key.
  MatrixView<const float> log_decays;
  // One for each head of the values, often called beta.
  MatrixView<const float> rates;
};

// The state S has a row for each column of the values, and y has the values'
// shape. For each token and head:
//
//   S = S * diag(exp(log_decay))
//   S = S + rate * (value - S * key) * key^T
//   y = S * query / sqrt(the size of a key)
absl::Status GatedDeltaRule(const DeltaRuleInputs& inputs,
                            MatrixView<const float> state,
                            MatrixView<float> next_state, MatrixView<float> y,
                            Context* context = nullptr);

// The names are those of Mamba's papers.
struct ScanInputs {
  // A row for each token, head after head. In Mamba 1 a head is one channel.
  MatrixView<const float> x;
  // A row for each token, with the time step of each head before its softplus.
  MatrixView<const float> steps;
  // A row for each head, with one value as in Mamba 2, or else one for each
  // column of the state. They are negative in a model.
  MatrixView<const float> a;
  // A row for each token, group after group. A group has a value for each
  // column of the state, and serves an equal run of the heads.
  MatrixView<const float> b;
  MatrixView<const float> c;
};

// The state has a row h for each channel of x, and y has the shape of x. For
// each token and channel, with dt = softplus(step):
//
//   h = h * exp(dt * a) + dt * x * b
//   y = dot(h, c)
absl::Status SelectiveScan(const ScanInputs& inputs,
                           MatrixView<const float> state,
                           MatrixView<float> next_state, MatrixView<float> y,
                           Context* context = nullptr);

}  // namespace narrowmm

#endif  // NARROWMM_RECURRENT_RECURRENT_H_
