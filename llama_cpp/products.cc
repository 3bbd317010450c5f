#include "narrowmm/llama_cpp/products.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <type_traits>
#include <variant>

#include "narrowmm/base/status.h"
#include "narrowmm/experts/experts.h"
#include "narrowmm/llama_cpp/activations.h"
#include "narrowmm/llama_cpp/host.h"
#include "narrowmm/llama_cpp/tensors.h"
#include "narrowmm/llama_cpp/threads.h"

namespace narrowmm::llama_cpp {
namespace {

// The matrix (i2, i3) of a tensor whose rows are contiguous.
template <typename T>
MatrixView<T> MatrixOf(const ggml_tensor& tensor, int64_t i2, int64_t i3) {
  const auto stride = static_cast<int64_t>(tensor.nb[1] / sizeof(T));
  return {At<T>(tensor, 0, 0, i2, i3), tensor.ne[1], tensor.ne[0],
          tensor.ne[1] == 1 ? tensor.ne[0] : stride};
}

// All of its rows, if they are evenly spaced.
template <typename T>
std::optional<MatrixView<T>> AllRowsOf(const ggml_tensor& tensor) {
  int64_t rows = 1;
  size_t stride = tensor.ne[0] * sizeof(T);
  for (int axis = 1; axis < GGML_MAX_DIMS; rows *= tensor.ne[axis++]) {
    if (tensor.ne[axis] == 1) continue;
    if (rows == 1) stride = tensor.nb[axis];
    if (tensor.nb[axis] != rows * stride) return std::nullopt;
  }
  return MatrixView<T>(At<T>(tensor, 0, 0), rows, tensor.ne[0],
                       stride / sizeof(T));
}

// The work buffer has the activations' codes, then a copy of the experts'
// indices, and then the product's scratch.
size_t IndicesOffset(const ggml_tensor& node, const PackedTensor& weights) {
  const ggml_tensor& x = *node.src[1];
  return weights.is_blockwise()
             ? CodesBytes(x.ne[1] * x.ne[2] * x.ne[3], x.ne[0])
             : 0;
}

size_t ScratchOffset(const ggml_tensor& node, const PackedTensor& weights) {
  const int64_t indices =
      node.op == GGML_OP_MUL_MAT_ID ? node.ne[1] * node.ne[2] : 0;
  return IndicesOffset(node, weights) + indices * sizeof(int32_t);
}

// One thread's part in the products of one node.
class Worker {
 public:
  Worker(const ggml_compute_params& params, const ggml_tensor& node,
         const PackedTensor& weights)
      : params_(params),
        node_(node),
        weights_(weights),
        context_(ContextOf(params, ScratchOffset(node, weights))) {
    context_.set_cold_weights(true);
  }

  absl::Status MultiplyDense() {
    const ggml_tensor& w = *node_.src[0];
    const ggml_tensor& x = *node_.src[1];
    const auto multiply = [&](int64_t i2, int64_t i3, MatrixView<float> y) {
      return [this, y, part = weights_.PartOf(w, i2, i3)](const auto& rows) {
        return MultiplyPart(rows, part, y);
      };
    };
    const auto all_x = AllRowsOf<const float>(x);
    const auto all_y = AllRowsOf<float>(node_);
    if (w.ne[2] * w.ne[3] == 1 && all_x.has_value() && all_y.has_value()) {
      return Run(*all_x, /*is_whole=*/true, multiply(0, 0, *all_y));
    }
    for (int64_t i3 = 0; i3 < x.ne[3]; ++i3) {
      for (int64_t i2 = 0; i2 < x.ne[2]; ++i2) {
        NARROWMM_RETURN_IF_ERROR(
            Run(MatrixOf<const float>(x, i2, i3), /*is_whole=*/false,
                multiply(i2 / (x.ne[2] / w.ne[2]), i3 / (x.ne[3] / w.ne[3]),
                         MatrixOf<float>(node_, i2, i3))));
        Barrier(params_);
      }
    }
    return absl::OkStatus();
  }

  absl::Status MultiplyExperts() {
    const ggml_tensor& x = *node_.src[1];
    const PackedTensor::Part part = weights_.PartOf(*node_.src[0], 0, 0);
    const bool has_gaps = SomeSlotIsEmpty();
    const MatrixView<const int32_t> chosen =
        has_gaps ? FillEmptySlots()
                 : MatrixOf<const int32_t>(*node_.src[2], 0, 0);
    const auto multiply = [&](MatrixView<const int32_t> indices,
                              MatrixView<float> y) {
      return [=](const auto& rows) {
        return MatMulExperts(rows, part.matrices, indices, y,
                             {{}, part.channels}, &context_);
      };
    };
    const auto all_x = AllRowsOf<const float>(x);
    const auto all_y = AllRowsOf<float>(node_);
    if (all_x.has_value() && all_y.has_value()) {
      NARROWMM_RETURN_IF_ERROR(
          Run(*all_x, /*is_whole=*/true, multiply(chosen, *all_y)));
    } else {
      for (int64_t token = 0; token < chosen.rows(); ++token) {
        NARROWMM_RETURN_IF_ERROR(Run(
            MatrixOf<const float>(x, token, 0), /*is_whole=*/false,
            multiply(chosen.Rows(token, 1), MatrixOf<float>(node_, token, 0))));
        Barrier(params_);
      }
    }
    if (has_gaps) ZeroEmptySlots();
    return absl::OkStatus();
  }

 private:
  template <typename Rows>
  absl::Status MultiplyPart(const Rows& x, const PackedTensor::Part& part,
                            MatrixView<float> y) {
    return MatMul(x, part.matrices[0], y, {{}, part.channels}, &context_);
  }

  // multiply(x), in each phase, with x as the weights take it. `is_whole` if it
  // is all of src[1].
  template <typename Multiply>
  absl::Status Run(MatrixView<const float> x, bool is_whole,
                   const Multiply& multiply) {
    if (!weights_.is_blockwise()) {
      return RunPhases(params_, context_, [&] { return multiply(x); });
    }
    NARROWMM_ASSIGN_OR_RETURN(
        const QuantizedActivations quantized,
        is_whole ? QuantizeTogether(params_, x) : QuantizeAlone(x));
    return RunPhases(params_, context_, [&] { return multiply(quantized); });
  }

  // ggml gives zeros for the expert -1.
  int32_t ExpertAt(int64_t token, int64_t slot) const {
    return *At<const int32_t>(*node_.src[2], slot, token);
  }

  bool SomeSlotIsEmpty() const {
    for (int64_t token = 0; token < node_.ne[2]; ++token) {
      for (int64_t slot = 0; slot < node_.ne[1]; ++slot) {
        if (ExpertAt(token, slot) == -1) return true;
      }
    }
    return false;
  }

  // Each gets the expert before it, whose weights are read anyway.
  MatrixView<const int32_t> FillEmptySlots() const {
    const MatrixView<int32_t> chosen(
        reinterpret_cast<int32_t*>(static_cast<char*>(params_.wdata) +
                                   IndicesOffset(node_, weights_)),
        node_.ne[2], node_.ne[1]);
    int32_t last = 0;
    for (int64_t token = 0; params_.ith == 0 && token < chosen.rows();
         ++token) {
      for (int64_t slot = 0; slot < chosen.cols(); ++slot) {
        if (ExpertAt(token, slot) != -1) last = ExpertAt(token, slot);
        chosen(token, slot) = last;
      }
    }
    Barrier(params_);
    return chosen;
  }

  void ZeroEmptySlots() const {
    Barrier(params_);
    for (int64_t token = params_.ith; token < node_.ne[2];
         token += params_.nth) {
      for (int64_t slot = 0; slot < node_.ne[1]; ++slot) {
        if (ExpertAt(token, slot) != -1) continue;
        std::fill_n(At<float>(node_, 0, slot, token), node_.ne[0], 0.0f);
      }
    }
  }

  const ggml_compute_params& params_;
  const ggml_tensor& node_;
  const PackedTensor& weights_;
  Context context_;
};

// Some models look tokens up in their output layer.
absl::Status GetRows(const ggml_compute_params& params, const ggml_tensor& node,
                     const PackedTensor& weights) {
  const PackedTensor::Part part = weights.PartOf(*node.src[0], 0, 0);
  for (int64_t i = params.ith; i < node.ne[1]; i += params.nth) {
    NARROWMM_RETURN_IF_ERROR(part.matrices[0].Unpack(
        {At<float>(node, 0, i), 1, node.ne[0]},
        part.channels.first + *At<const int32_t>(*node.src[1], i, 0)));
  }
  return absl::OkStatus();
}

}  // namespace

bool CanCompute(const ggml_tensor& node, const PackedTensor& weights) {
  const ggml_tensor& w = *node.src[0];
  if (node.type != GGML_TYPE_F32 || node.src[1] == nullptr ||
      !weights.HasRowsOf(w)) {
    return false;
  }
  const ggml_tensor& x = *node.src[1];
  const bool has_float_rows =
      x.type == GGML_TYPE_F32 && x.nb[0] == sizeof(float);
  switch (node.op) {
    case GGML_OP_MUL_MAT:
      return has_float_rows;
    case GGML_OP_MUL_MAT_ID:
      return has_float_rows && w.nb[2] == RootOf(w).nb[2] &&
             (x.ne[1] == 1 || x.ne[1] == node.ne[1]) &&
             node.src[2]->nb[0] == sizeof(int32_t);
    case GGML_OP_GET_ROWS:
      return node.ne[2] * node.ne[3] == 1;
    default:
      return false;
  }
}

absl::StatusOr<size_t> WorkBytes(const ggml_tensor& node,
                                 const PackedTensor& weights, int threads) {
  if (node.op == GGML_OP_GET_ROWS) return 0;
  const int64_t rows = node.ne[1] * node.ne[2] * node.ne[3];
  const auto matrices = weights.PartOf(*node.src[0], 0, 0).matrices;
  const Context context = ContextForSizing(threads);
  NARROWMM_ASSIGN_OR_RETURN(
      const size_t bytes,
      node.op == GGML_OP_MUL_MAT
          ? ScratchBytes(rows, matrices[0], &context)
          : ExpertsScratchBytes(rows, matrices, {}, &context));
  return ScratchOffset(node, weights) + bytes;
}

absl::Status Compute(const ggml_compute_params& params, const ggml_tensor& node,
                     const PackedTensor& weights) {
  if (node.op == GGML_OP_GET_ROWS) return GetRows(params, node, weights);
  Worker worker(params, node, weights);
  return node.op == GGML_OP_MUL_MAT ? worker.MultiplyDense()
                                    : worker.MultiplyExperts();
}

}  // namespace narrowmm::llama_cpp
