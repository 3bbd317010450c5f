// Dividing a MUL_MAT among threads that each work alone.

#ifndef NARROWMM_LLAMA_CPP_OPS_BATCHES_H_
#define NARROWMM_LLAMA_CPP_OPS_BATCHES_H_

#include <cstdint>

#include "absl/status/status.h"
#include "narrowmm/base/matrix.h"
#include "narrowmm/base/status.h"
#include "narrowmm/llama_cpp/node.h"
#include "narrowmm/llama_cpp/step.h"
#include "narrowmm/llama_cpp/tensors.h"

namespace narrowmm::llama_cpp {

// The kernels take this many channels together.
constexpr int64_t kPanelChannels = 32;

// Some rows times some channels of the weights' matrix (i2, i3).
struct Piece {
  MatrixView<const float> x;
  int64_t i2;
  int64_t i3;
  Part channels;
  MatrixView<float> y;
};

// Calls multiply(piece) for the thread's part.
template <typename Multiply>
absl::Status ForEachOwnPiece(const Thread& thread, const Node& node,
                             const Multiply& multiply) {
  const Node& w = *node.src[0];
  const Node& x = *node.src[1];
  const auto all_x = AllRowsOf<const float>(x);
  const auto all_y = AllRowsOf<float>(node);
  const bool is_one =
      w.ne[2] * w.ne[3] == 1 && all_x.has_value() && all_y.has_value();
  Part matrices = {0, is_one ? 1 : x.ne[2] * x.ne[3]};
  Part rows = {0, is_one ? RowsOf(x) : x.ne[1]};
  Part channels = {0, w.ne[1]};
  if (matrices.count >= thread.count) {
    matrices = thread.PartOf(matrices.count);
  } else if (channels.count >= kPanelChannels * thread.count ||
             rows.count < thread.count) {
    channels = thread.PartOf(channels.count, kPanelChannels);
  } else {
    rows = thread.PartOf(rows.count);
  }
  for (int64_t i = matrices.first; i < matrices.end() && channels.count > 0;
       ++i) {
    const int64_t i2 = i % x.ne[2];
    const int64_t i3 = i / x.ne[2];
    const auto in = is_one ? *all_x : MatrixOf<const float>(x, i2, i3);
    const auto out = is_one ? *all_y : MatrixOf<float>(node, i2, i3);
    NARROWMM_RETURN_IF_ERROR(multiply(
        Piece{in.Rows(rows.first, rows.count), i2 / (x.ne[2] / w.ne[2]),
              i3 / (x.ne[3] / w.ne[3]), channels,
              out.Rows(rows.first, rows.count)
                  .Cols(channels.first, channels.count)}));
  }
  return absl::OkStatus();
}

}  // namespace narrowmm::llama_cpp

#endif  // NARROWMM_LLAMA_CPP_OPS_BATCHES_H_
