// The operations that read packed weights.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "narrowmm/base/status.h"
#include "narrowmm/experts/experts.h"
#include "narrowmm/llama_cpp/ops/activations.h"
#include "narrowmm/llama_cpp/ops/batches.h"
#include "narrowmm/llama_cpp/ops/ops.h"
#include "narrowmm/llama_cpp/tensors.h"

namespace narrowmm::llama_cpp {
namespace {

using Chosen = MatrixView<const int32_t>;

// Each thread quantizes this many values for itself in about a barrier's time.
constexpr int64_t kMostQuantizedAlone = 12 << 10;

// multiply(x), with x as the weights take it, on this thread alone.
template <typename Multiply>
absl::Status WithOwnCodes(const PackedTensor& weights, In x,
                          const Multiply& multiply) {
  if (!weights.is_blockwise()) return multiply(x);
  const Codes codes(x);
  NARROWMM_RETURN_IF_ERROR(codes.Fill({0, x.rows()}));
  NARROWMM_ASSIGN_OR_RETURN(const QuantizedActivations quantized, codes.View());
  return multiply(quantized);
}

// For a matrix for each head, or for rows that are unevenly spaced.
absl::Status MultiplyPieces(const Thread& thread, const Node& node,
                            const PackedTensor& weights) {
  return ForEachOwnPiece(thread, node, [&](const Piece& piece) {
    const PackedTensor::Part part =
        weights.PartOf(*node.src[0], piece.i2, piece.i3);
    return WithOwnCodes(weights, piece.x, [&](const auto& x) {
      return MatMul(
          x, part.matrices[0], piece.y,
          part.OptionsFor({piece.channels.first, piece.channels.count}),
          OwnContext());
    });
  });
}

// ggml gives zeros for the expert -1.
bool HasEmptySlots(Chosen chosen) {
  for (int64_t r = 0; r < chosen.rows(); ++r) {
    if (std::count(chosen.row(r), chosen.row(r) + chosen.cols(), -1) > 0) {
      return true;
    }
  }
  return false;
}

// The thread's own channels, which it can then clear with no barrier. An empty
// slot gets the expert before it meanwhile, whose weights are read anyway.
template <typename Rows>
absl::Status MultiplyOwnChannels(const Thread& thread, const Rows& x,
                                 const PackedTensor::Part& part, Chosen chosen,
                                 Out y) {
  const Part own = thread.PartOf(y.cols(), kPanelChannels);
  if (own.count == 0) return absl::OkStatus();
  const auto expert_at = [&](int64_t i) {
    return chosen(i / chosen.cols(), i % chosen.cols());
  };
  std::vector<int32_t> filled(y.rows());
  for (int64_t i = 0; i < y.rows(); ++i) {
    filled[i] = expert_at(i) != -1 ? expert_at(i) : i > 0 ? filled[i - 1] : 0;
  }
  NARROWMM_RETURN_IF_ERROR(MatMulExperts(
      x, part.matrices, {filled.data(), chosen.rows(), chosen.cols()},
      y.Cols(own.first, own.count), part.OptionsFor({own.first, own.count}),
      OwnContext()));
  for (int64_t i = 0; i < y.rows(); ++i) {
    if (expert_at(i) == -1) std::fill_n(&y(i, own.first), own.count, 0.0f);
  }
  return absl::OkStatus();
}

// For rows that are unevenly spaced.
absl::Status MultiplyTokens(const Thread& thread, const Node& node,
                            const PackedTensor& weights) {
  const Chosen chosen = MatrixOf<const int32_t>(*node.src[2]);
  for (int64_t token = 0; token < chosen.rows(); ++token) {
    NARROWMM_RETURN_IF_ERROR(
        WithOwnCodes(weights, MatrixOf<const float>(*node.src[1], token),
                     [&](const auto& x) {
                       return MultiplyOwnChannels(
                           thread, x, weights.PartOf(*node.src[0], 0, 0),
                           chosen.Rows(token, 1), MatrixOf<float>(node, token));
                     }));
  }
  return absl::OkStatus();
}

// One call that all the threads share, which is the usual case. The work memory
// has the activations' codes, and then the call's scratch.
class SharedProduct {
 public:
  SharedProduct(const Node& node, const PackedTensor& weights, In x, Out y)
      : part_(weights.PartOf(*node.src[0], 0, 0)),
        x_(x),
        y_(y),
        is_quantized_(weights.is_blockwise()),
        shares_codes_(is_quantized_ && x.rows() > 1 &&
                      x.rows() * x.cols() > kMostQuantizedAlone) {
    if (node.op == Op::kMulMatId) {
      chosen_ = MatrixOf<const int32_t>(*node.src[2]);
    }
    reads_x_late_ = !chosen_.empty() || x.rows() == 1;
  }

  // Shared codes take a phase of their own, unless the call's first can wait.
  int phases() const { return shares_codes_ && !reads_x_late_ ? 3 : 2; }
  bool starts_early() const { return reads_x_late_ && !shares_codes_; }

  absl::StatusOr<size_t> WorkBytes(int threads) const {
    const Context context = ContextForSizing(threads);
    NARROWMM_ASSIGN_OR_RETURN(
        const size_t scratch,
        chosen_.empty()
            ? ScratchBytes(y_.rows(), part_.matrices[0], &context)
            : ExpertsScratchBytes(y_.rows(), part_.matrices, {}, &context));
    return CodesOffset(threads) + scratch;
  }

  absl::Status operator()(const Thread& thread, int phase) const {
    if (!is_quantized_) return Multiply(thread, phase, x_);
    const Codes codes(x_, thread.work.data() +
                              (shares_codes_ ? 0 : CodesOffset(thread.index)));
    if (phase == (starts_early() ? 1 : 0)) {
      NARROWMM_RETURN_IF_ERROR(codes.Fill(
          shares_codes_ ? thread.PartOf(x_.rows()) : Part{0, x_.rows()}));
    }
    const int of_call = phase - (phases() - ThreadShare::kPhases);
    if (of_call < 0) return absl::OkStatus();
    NARROWMM_ASSIGN_OR_RETURN(const QuantizedActivations quantized,
                              codes.View());
    return Multiply(thread, of_call, quantized);
  }

 private:
  // Where the codes of so many threads end.
  size_t CodesOffset(int threads) const {
    return is_quantized_ ? Codes::BytesFor(x_) * (shares_codes_ ? 1 : threads)
                         : 0;
  }

  template <typename Rows>
  absl::Status Multiply(const Thread& thread, int phase, const Rows& x) const {
    Context context = SharedContext(thread, phase, CodesOffset(thread.count));
    const MatMulOptions options = part_.OptionsFor({0, part_.channels.count});
    if (chosen_.empty()) {
      return MatMul(x, part_.matrices[0], y_, options, &context);
    }
    if (!HasEmptySlots(chosen_)) {
      return MatMulExperts(x, part_.matrices, chosen_, y_, options, &context);
    }
    return phase == 0 ? absl::OkStatus()
                      : MultiplyOwnChannels(thread, x, part_, chosen_, y_);
  }

  PackedTensor::Part part_;
  In x_;
  Out y_;
  Chosen chosen_;
  bool is_quantized_;
  bool shares_codes_;
  bool reads_x_late_;  // The call's first phase does not.
};

// Some models look tokens up in their output layer.
absl::Status GetRows(const Thread& thread, const Node& node,
                     const PackedTensor& weights) {
  const PackedTensor::Part part = weights.PartOf(*node.src[0], 0, 0);
  for (int64_t i = thread.index; i < node.ne[1]; i += thread.count) {
    NARROWMM_RETURN_IF_ERROR(part.matrices[0].Unpack(
        {At<float>(node, 0, i), 1, node.ne[0]},
        part.channels.first + *At<const int32_t>(*node.src[1], i, 0)));
  }
  return absl::OkStatus();
}

}  // namespace

bool CanUsePacked(const Node& node) {
  const Node& w = *node.src[0];
  if (node.type != Type::kF32 || node.src[1] == nullptr || !ViewsWholeRows(w)) {
    return false;
  }
  const Node& x = *node.src[1];
  const bool has_float_rows = x.type == Type::kF32 && x.nb[0] == sizeof(float);
  switch (node.op) {
    case Op::kMulMat:
    case Op::kHadamard:
      return has_float_rows;
    case Op::kMulMatId:
      return has_float_rows && w.nb[2] == RootOf(w).nb[2] &&
             (x.ne[1] == 1 || x.ne[1] == node.ne[1]) &&
             node.src[2]->nb[0] == sizeof(int32_t);
    case Op::kGetRows:
      return node.ne[2] * node.ne[3] == 1;
    default:
      return false;
  }
}

Step PackedStep(const Node& node, const PackedTensor& weights) {
  const Node& w = *node.src[0];
  const auto alone = [&](auto run, int64_t cost) {
    return SimpleStep(node, SourcesOf(node), cost,
                      [run, &node, &weights](const Thread& thread) {
                        return run(thread, node, weights);
                      });
  };
  if (node.op == Op::kGetRows) return alone(GetRows, ElementsOf(node));
  const bool has_experts = node.op == Op::kMulMatId;
  const auto x = AllRowsOf<const float>(*node.src[1]);
  const auto y = AllRowsOf<float>(node);
  if (!x.has_value() || !y.has_value() ||
      (!has_experts && w.ne[2] * w.ne[3] > 1)) {
    return alone(has_experts ? MultiplyTokens : MultiplyPieces,
                 ElementsOf(node) * w.ne[0]);
  }
  const SharedProduct product(node, weights, *x, *y);
  Step step = MakeStep(node, SourcesOf(node), product);
  step.work_bytes = [product](int threads) {
    return product.WorkBytes(threads);
  };
  step.demands.phases = product.phases();
  step.demands.starts_early = product.starts_early();
  if (has_experts) step.demands.early_reads = ExtentOf(*node.src[2]);
  return step;
}

}  // namespace narrowmm::llama_cpp
