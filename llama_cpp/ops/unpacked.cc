// Products whose weights have ggml's layout: F32 ones, small ones, adapters,
// and those that a graph computes.

#include "narrowmm/gemm_fp16/unpacked.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <vector>

#include "narrowmm/base/status.h"
#include "narrowmm/gemm_fp16/gemm_fp16.h"
#include "narrowmm/llama_cpp/buffer.h"
#include "narrowmm/llama_cpp/ops/batches.h"
#include "narrowmm/llama_cpp/ops/ops.h"
#include "narrowmm/llama_cpp/tensors.h"

namespace narrowmm::llama_cpp {
namespace {

// Quantized weights are expanded for each product, at a fifth of ggml's speed.
// This is enough for an adapter, and leaves out a model too large to be packed.
constexpr int64_t kMostExpanded = int64_t{1} << 22;

bool IsFloat(Type type) {
  return type == Type::kF32 || type == Type::kF16 || type == Type::kBf16;
}

template <typename Stored>
absl::Status MultiplyAs(const Node& w, const Piece& piece) {
  return MatMulUnpacked(piece.x,
                        MatrixOf<const Stored>(w, piece.i2, piece.i3)
                            .Rows(piece.channels.first, piece.channels.count),
                        piece.y, OwnContext());
}

// For bf16 weights that would be packed if there were memory for them. The bits
// must not depend on that, so this packs a panel at a time.
absl::Status MultiplyAsIfPacked(const Node& w, const Piece& piece) {
  for (int64_t first = 0; first < piece.channels.count;
       first += kPanelChannels) {
    const int64_t count =
        std::min(kPanelChannels, piece.channels.count - first);
    const auto rows = MatrixOf<const BFloat16>(w, piece.i2, piece.i3)
                          .Rows(piece.channels.first + first, count);
    const auto panel =
        Bf16Weights::Pack(rows, WeightOrder::kNByK, OwnContext());
    const Out y = piece.y.Cols(first, count);
    // Packing refuses a weight that is not finite, and such a model has no
    // promise of the same bits.
    NARROWMM_RETURN_IF_ERROR(
        absl::IsInvalidArgument(panel.status())
            ? MatMulUnpacked(piece.x, rows, y, OwnContext())
        : panel.ok() ? MatMul(piece.x, *panel, y,
                              {{}, {}, /*bf16_activations=*/true}, OwnContext())
                     : panel.status());
  }
  return absl::OkStatus();
}

absl::Status Multiply(const Node& w, const Piece& piece) {
  if (w.type == Type::kF32) return MultiplyAs<float>(w, piece);
  if (w.type == Type::kF16) return MultiplyAs<Float16>(w, piece);
  if (w.type == Type::kBf16) {
    const Node& root = RootOf(w);
    return root.buffer != nullptr && !root.buffer->fits_in_memory() &&
                   IsWorthPacking(root) && ViewsWholeRows(w)
               ? MultiplyAsIfPacked(w, piece)
               : MultiplyAs<BFloat16>(w, piece);
  }
  thread_local std::vector<float> memory;
  memory.resize(std::max<size_t>(memory.size(), kPanelChannels * w.ne[0]));
  for (int64_t first = 0; first < piece.channels.count;
       first += kPanelChannels) {
    const MatrixView<float> expanded(
        memory.data(), std::min(kPanelChannels, piece.channels.count - first),
        w.ne[0]);
    for (int64_t r = 0; r < expanded.rows(); ++r) {
      w.encoding->to_float(
          At<char>(w, 0, piece.channels.first + first + r, piece.i2, piece.i3),
          expanded.row(r), w.ne[0]);
    }
    NARROWMM_RETURN_IF_ERROR(MatMulUnpacked(
        piece.x, expanded, piece.y.Cols(first, expanded.rows()), OwnContext()));
  }
  return absl::OkStatus();
}

// The threads take the chosen experts in turn, and gather each one's rows.
absl::Status MultiplyExperts(const Thread& thread, const Node& node) {
  const Node& w = *node.src[0];
  const Node& x = *node.src[1];
  const int64_t slots = node.ne[1];
  // ggml gives zeros for the expert -1, whose list is the first.
  std::vector<std::vector<int64_t>> lists(w.ne[2] + 1);
  for (int64_t i = 0; i < slots * node.ne[2]; ++i) {
    const int32_t expert =
        *At<const int32_t>(*node.src[2], i % slots, i / slots);
    if (expert < -1 || expert >= w.ne[2]) {
      return Invalid("there is no expert ", expert);
    }
    lists[expert + 1].push_back(i);
  }
  std::vector<float> memory;
  for (int64_t expert = -1, turn = 0; expert < w.ne[2]; ++expert) {
    const std::vector<int64_t>& list = lists[expert + 1];
    if (list.empty() || turn++ % thread.count != thread.index) continue;
    const auto rows = static_cast<int64_t>(list.size());
    memory.assign(rows * (w.ne[0] + w.ne[1]), 0);
    const MatrixView<float> in(memory.data(), rows, w.ne[0]);
    const MatrixView<float> out(memory.data() + rows * w.ne[0], rows, w.ne[1]);
    for (int64_t r = 0; r < rows; ++r) {
      std::copy_n(At<float>(x, 0, list[r] % slots % x.ne[1], list[r] / slots),
                  in.cols(), in.row(r));
    }
    if (expert >= 0) {
      NARROWMM_RETURN_IF_ERROR(Multiply(w, {in, expert, 0, {0, w.ne[1]}, out}));
    }
    for (int64_t r = 0; r < rows; ++r) {
      std::copy_n(out.row(r), out.cols(),
                  At<float>(node, 0, list[r] % slots, list[r] / slots));
    }
  }
  return absl::OkStatus();
}

bool CanMultiplyBy(const Node& w) {
  if (w.nb[0] != w.encoding->block_bytes) return false;
  if (IsFloat(w.type)) return w.ne[1] == 1 || w.nb[1] >= w.ne[0] * w.nb[0];
  return w.ne[0] * w.ne[1] <= kMostExpanded && HasKernelFor(w);
}

}  // namespace

MaybeStep UnpackedStep(const Node& node) {
  const Node& w = *node.src[0];
  const bool has_experts = node.op == Op::kMulMatId;
  if (!CanMultiplyBy(w) || !HasMatrices(*node.src[1]) || !HasMatrices(node)) {
    return std::nullopt;
  }
  // Transposing the weights costs about as much as eight rows.
  const int64_t cost = (RowsOf(node) + 8) * w.ne[0] * w.ne[1] / 16;
  return SimpleStep(node, SourcesOf(node), cost,
                    [&node, &w, has_experts](const Thread& thread) {
                      if (has_experts) return MultiplyExperts(thread, node);
                      return ForEachOwnPiece(thread, node,
                                             [&](const Piece& piece) {
                                               return Multiply(w, piece);
                                             });
                    });
}

}  // namespace narrowmm::llama_cpp
