// The causal convolution. llama.cpp builds it as
//
//   window = CONCAT(state, TRANSPOSE(x))
//   CPY(the window's last columns, the cache)
//   ...
//   SSM_CONV(window, weights)
//
// where a window has a row for each channel. Moving x into that and out again
// would take longer than the arithmetic, so the step of the CONCAT convolves x
// as it is. It leaves the result in the window's memory.

#include <algorithm>
#include <cstdint>
#include <optional>

#include "narrowmm/base/status.h"
#include "narrowmm/llama_cpp/ops/ops.h"
#include "narrowmm/llama_cpp/tensors.h"
#include "narrowmm/recurrent/recurrent.h"
#include "narrowmm/rowwise/rowwise.h"

namespace narrowmm::llama_cpp {
namespace {

bool CanConvolve(const Node& node) {
  const Node& weights = *node.src[1];
  return node.op == Op::kConvolution && HasMatrices(*node.src[0]) &&
         HasMatrices(weights) && weights.ne[0] <= kMaxTaps && IsDense(node);
}

// What a window holds once it stands in for the result.
Out ResultIn(const Node& window, const Node& convolution, int64_t sequence) {
  return {At<float>(window, 0, 0, sequence), convolution.ne[1],
          convolution.ne[0]};
}

// Where a CPY puts that sequence's `size` values, if they stay together.
float* CopyOf(const Node& copy, int64_t size, int64_t sequence) {
  if (IsDense(copy)) return At<float>(copy, 0, 0) + sequence * size;
  return IsDense(copy, 1) && copy.ne[0] == size && RowsOf(copy) == copy.ne[1]
             ? At<float>(copy, 0, sequence)
             : nullptr;
}

// Whether `copy` saves the window's last columns, which are the next state.
bool SavesState(const Node& copy, const Node& window) {
  if (copy.op != Op::kCopy) return false;
  const Node& state = *window.src[0];
  const Node& last = *copy.src[0];
  return last.data == At<float>(window, window.src[1]->ne[0], 0) &&
         std::equal(last.ne, last.ne + kAxes, state.ne) &&
         std::equal(last.nb, last.nb + 3, window.nb) &&
         CopyOf(copy, state.ne[0] * state.ne[1], 0) != nullptr &&
         !Overlap(copy, state) && !Overlap(copy, *window.src[1]) &&
         !Overlap(copy, window);
}

absl::Status ConvolveEarly(const Thread& thread, const Node& window,
                           const Node& copy, const Node& convolution) {
  const Node& state = *window.src[0];
  const Node& x = *window.src[1];
  const int64_t channels = window.ne[1];
  const Part own = thread.PartOf(channels, kLineFloats);
  for (int64_t s = 0; s < window.ne[2]; ++s) {
    const In tokens = MatrixAlong(x, 0, At<const float>(x, 0, 0, s), channels);
    const Out next(CopyOf(copy, channels * state.ne[0], s), channels,
                   state.ne[0]);
    NARROWMM_RETURN_IF_ERROR(CausalConvolution(
        tokens.Cols(own.first, own.count),
        MatrixOf<const float>(*convolution.src[1]).Rows(own.first, own.count),
        {}, MatrixOf<const float>(state, s).Rows(own.first, own.count),
        next.Rows(own.first, own.count),
        ResultIn(window, convolution, s).Cols(own.first, own.count),
        OwnContext()));
  }
  return absl::OkStatus();
}

// For a window that holds its own value. It goes by blocks of channels, whose
// lines stay in L1 while they are transposed.
absl::Status ConvolveWindow(const Thread& thread, const Node& node) {
  constexpr int64_t kBlock = 64;
  const In all_weights = MatrixOf<const float>(*node.src[1]);
  const int64_t past = all_weights.cols() - 1;
  const Part own = thread.PartOf(node.ne[0], kLineFloats);
  float unused[kBlock * kMaxTaps];
  for (int64_t s = 0; s < node.ne[2]; ++s) {
    for (int64_t first = own.first; first < own.end(); first += kBlock) {
      const int64_t count = std::min(kBlock, own.end() - first);
      const In window =
          MatrixOf<const float>(*node.src[0], s).Rows(first, count);
      const Out y = MatrixOf<float>(node, s).Cols(first, count);
      for (int64_t t = 0; t < y.rows(); ++t) {
        for (int64_t c = 0; c < count; ++c) y(t, c) = window(c, past + t);
      }
      NARROWMM_RETURN_IF_ERROR(CausalConvolution(
          y, all_weights.Rows(first, count), {}, window.Cols(0, past),
          {unused, count, past}, y, OwnContext()));
    }
  }
  return absl::OkStatus();
}

}  // namespace

MaybeStep WindowStep(Cursor& cursor, StandIns& stand_ins) {
  const Node& window = *cursor;
  const Node& x = *window.src[1];
  const Cursor copy = cursor.Next();
  if (window.op_params[0] != 0 || !IsDense(window) || window.ne[3] != 1 ||
      !HasMatrices(*window.src[0]) || x.nb[1] != sizeof(float) ||
      !StepsOver(x, 0, x.ne[1]) || copy.AtEnd() || !SavesState(*copy, window)) {
    return std::nullopt;
  }
  const auto readers = cursor.Readers();
  if (!readers.has_value() || readers->size() != 2) return std::nullopt;
  const Node& convolution = *readers->back();
  // The weights must be there already.
  if (convolution.op != Op::kConvolution || convolution.src[0] != &window ||
      !CanConvolve(convolution) || convolution.ne[1] != x.ne[0] ||
      RootOf(*convolution.src[1]).op != Op::kNone) {
    return std::nullopt;
  }
  stand_ins.insert(&window);
  cursor = copy;
  Step step = SimpleStep(
      window, {window.src[0], &x, convolution.src[1]}, ElementsOf(window),
      [&window, &saved = *copy, &convolution](const Thread& thread) {
        return ConvolveEarly(thread, window, saved, convolution);
      });
  step.demands.writes.push_back(ExtentOf(*copy));
  return step;
}

MaybeStep ConvolutionStep(Cursor& cursor, const StandIns& stand_ins) {
  const Node& node = *cursor;
  const Node& window = *node.src[0];
  if (!CanConvolve(node)) return std::nullopt;
  if (stand_ins.count(&window) == 0) {
    return SimpleStep(
        node, SourcesOf(node), ElementsOf(window),
        [&node](const Thread& thread) { return ConvolveWindow(thread, node); });
  }
  // Only a copy is left to do, and an activation can make that.
  Cursor silu = cursor;
  const bool joins =
      silu.Follow(Op::kSilu) && IsDense(*silu) && !Overlap(window, *silu);
  if (joins) cursor = silu;
  return SimpleStep(
      *cursor, {&window}, ElementsOf(node),
      [&window, &node, &y = *cursor, joins](const Thread& thread) {
        const Part own = thread.PartOf(node.ne[0] * node.ne[1], kLineFloats);
        for (int64_t s = 0; s < node.ne[2]; ++s) {
          NARROWMM_RETURN_IF_ERROR(Activate(
              joins ? Activation::kSilu : Activation::kNone,
              {ResultIn(window, node, s).data() + own.first, 1, own.count},
              {At<float>(y, own.first, 0, s), 1, own.count}, OwnContext()));
        }
        return absl::OkStatus();
      });
}

}  // namespace narrowmm::llama_cpp
