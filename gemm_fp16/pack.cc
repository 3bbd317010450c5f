// Making Fp16Weights, and reading them back.

#include <algorithm>
#include <cstdint>
#include <type_traits>

#include "narrowmm/base/call.h"
#include "narrowmm/base/dense.h"
#include "narrowmm/base/source_weights.h"
#include "narrowmm/base/status.h"
#include "narrowmm/gemm_fp16/gemm_fp16.h"
#include "narrowmm/gemm_fp16/kernel.h"
#include "narrowmm/gemm_fp16/layout.h"

namespace narrowmm {
namespace {

using internal::Access;
using internal::Fp16Kernels;
using internal::kPanelCols;
using internal::Least;
using internal::PackedPanels;

// Copies up to kPanelCols channels into their panel, a few lines at a time.
// Element (n, k) is first[n * n_stride + k * k_stride].
template <typename T>
void PackPanel(const T* first, int64_t n_stride, int64_t k_stride,
               int64_t channels, int64_t cols, const Fp16Kernels& kernels,
               Float16* panel) {
  // Shorter pieces of so many rows would each wait for memory.
  constexpr int64_t kLines = 256;
  T lines[kLines][kPanelCols] = {};
  for (int64_t k = 0; k < cols; k += kLines) {
    const int64_t count = Least(kLines, cols - k);
    for (int64_t n = 0; n < channels; ++n) {
      for (int64_t i = 0; i < count; ++i) {
        lines[i][n] = first[n * n_stride + (k + i) * k_stride];
      }
    }
    Float16* const to = panel + k * kPanelCols;
    if constexpr (std::is_same_v<T, float>) {
      kernels.narrow_floats(lines[0], to, count * kPanelCols);
    } else if constexpr (std::is_same_v<T, BFloat16>) {
      kernels.narrow_bfloats(lines[0], to, count * kPanelCols);
    } else {
      std::copy_n(lines[0], count * kPanelCols, to);
    }
  }
}

template <typename T>
absl::StatusOr<PackedPanels> PackPanels(MatrixView<const T> weights,
                                        WeightOrder order, Context* context) {
  constexpr float kLargestBelowOverflow = 0x1.FFDFFEp15f;
  NARROWMM_ASSIGN_OR_RETURN(const Fp16Kernels* kernels,
                            internal::ChooseKernels<Fp16Kernels>(context));
  NARROWMM_RETURN_IF_ERROR(
      internal::CheckWeights(weights, kLargestBelowOverflow).status());
  const bool transposed = order == WeightOrder::kKByN;
  const int64_t rows = transposed ? weights.cols() : weights.rows();
  const int64_t cols = transposed ? weights.rows() : weights.cols();
  const int64_t n_stride = transposed ? 1 : weights.stride();
  const int64_t k_stride = transposed ? weights.stride() : 1;
  NARROWMM_ASSIGN_OR_RETURN(
      PackedPanels panels,
      PackedPanels::Allocate(PackedType::kFp16, {rows, cols, {}},
                             internal::Fp16PanelBytes(cols)));
  if (weights.empty()) return panels;
  internal::Call(context).Run(
      internal::CountWorkers(context, static_cast<double>(rows * cols)),
      panels.count(), [&](int /*worker*/, int64_t panel) {
        const int64_t n = panel * kPanelCols;
        PackPanel(weights.data() + n * n_stride, n_stride, k_stride,
                  Least(kPanelCols, rows - n), cols, *kernels,
                  reinterpret_cast<Float16*>(panels.MutablePanelOf(n)));
      });
  return panels;
}

}  // namespace

absl::StatusOr<Fp16Weights> Fp16Weights::Pack(MatrixView<const Float16> weights,
                                              WeightOrder order,
                                              Context* context) {
  return Access::Wrap<Fp16Weights>(PackPanels(weights, order, context));
}

absl::StatusOr<Fp16Weights> Fp16Weights::Pack(MatrixView<const float> weights,
                                              WeightOrder order,
                                              Context* context) {
  return Access::Wrap<Fp16Weights>(PackPanels(weights, order, context));
}

absl::StatusOr<Fp16Weights> Fp16Weights::Pack(
    MatrixView<const BFloat16> weights, WeightOrder order, Context* context) {
  return Access::Wrap<Fp16Weights>(PackPanels(weights, order, context));
}

absl::StatusOr<Fp16Weights> Fp16Weights::View(absl::string_view bytes) {
  return Access::Wrap<Fp16Weights>(
      PackedPanels::View(bytes, PackedType::kFp16, internal::Fp16PanelBytes));
}

absl::Status Fp16Weights::Unpack(MatrixView<float> out,
                                 int64_t first_row) const {
  NARROWMM_RETURN_IF_ERROR(
      internal::CheckUnpack(packed_, first_row, {"out", out}));
  for (int64_t r = 0; r < out.rows(); ++r) {
    const int64_t n = first_row + r;
    const auto* const panel =
        reinterpret_cast<const Float16*>(packed_.PanelOf(n));
    for (int64_t k = 0; k < out.cols(); ++k) {
      out(r, k) = ToFloat(panel[k * kPanelCols + n % kPanelCols]);
    }
  }
  return absl::OkStatus();
}

}  // namespace narrowmm
