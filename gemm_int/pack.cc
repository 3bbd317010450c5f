// Making IntWeights, and reading them back.

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <limits>
#include <type_traits>

#include "narrowmm/gemm_int/gemm_int.h"
#include "narrowmm/gemm_int/layout.h"
#include "narrowmm/gemm_int/rows.h"
#include "narrowmm/internal/dense/checks.h"
#include "narrowmm/internal/dense/select.h"
#include "narrowmm/internal/dense/source_weights.h"
#include "narrowmm/internal/runtime/call.h"
#include "narrowmm/internal/runtime/float_mode.h"
#include "narrowmm/internal/runtime/owned_matrix.h"
#include "narrowmm/internal/runtime/status.h"

namespace narrowmm {
namespace {

using internal::Access;
using internal::IntPanelHeader;
using internal::kPanelCols;
using internal::OwnedMatrix;
using internal::PackedPanels;

template <typename Int>
constexpr PackedType kPackedType =
    sizeof(Int) == 1 ? PackedType::kInt8 : PackedType::kInt16;

// Where code k of `row` lies in its panel.
template <typename Int>
int64_t CodeOffset(int64_t row, int64_t k) {
  const int64_t byte = k * int64_t{sizeof(Int)};
  return int64_t{sizeof(IntPanelHeader)} + byte / 4 * internal::kLineBytes +
         row % kPanelCols * 4 + byte % 4;
}

template <typename Int>
absl::StatusOr<PackedPanels> AllocatePanels(int64_t rows, int64_t cols) {
  if (cols > internal::kMaxIntCols) {
    return internal::Invalid("the weights have ", cols,
                             " columns; the limit is 2^31");
  }
  return PackedPanels::Allocate({kPackedType<Int>}, {rows, cols, {}},
                                internal::IntPanelBytes<Int>(cols));
}

template <typename Int>
void StoreRow(const Int* codes, float scale, int64_t row,
              PackedPanels& panels) {
  constexpr int64_t kPerWord = 4 / sizeof(Int);
  std::byte* const panel = panels.MutablePanelOf(row);
  const int64_t cols = panels.cols();
  const int64_t whole = cols - cols % kPerWord;
  for (int64_t k = 0; k < whole; k += kPerWord) {
    std::memcpy(panel + CodeOffset<Int>(row, k), codes + k, 4);
  }
  for (int64_t k = whole; k < cols; ++k) {
    std::memcpy(panel + CodeOffset<Int>(row, k), codes + k, sizeof(Int));
  }
  int64_t sum = 0;
  int64_t squares = 0;
  for (int64_t k = 0; k < cols; ++k) {
    sum += codes[k];
    squares += int32_t{codes[k] * codes[k]};
  }
  auto* const header = reinterpret_cast<IntPanelHeader*>(panel);
  header->scales[row % kPanelCols] = scale;
  header->low_sums[row % kPanelCols] = static_cast<int32_t>(sum);
  header->high_sums[row % kPanelCols] = static_cast<int32_t>(sum >> 32);
  header->squared_norm = std::max(header->squared_norm, squares);
}

template <typename Int, typename T>
absl::StatusOr<PackedPanels> QuantizeRows(MatrixView<const T> weights,
                                          Scaling scaling, Context* context) {
  constexpr double kCyclesPerWeight = 3;
  internal::Call call(context);
  NARROWMM_ASSIGN_OR_RETURN(const auto kernels,
                            internal::RowKernels<Int>::Choose(call));
  NARROWMM_RETURN_IF_ERROR(
      internal::CheckWeights(weights, std::numeric_limits<float>::max())
          .status());
  const int64_t rows = weights.rows();
  const int64_t cols = weights.cols();
  NARROWMM_ASSIGN_OR_RETURN(PackedPanels panels,
                            AllocatePanels<Int>(rows, cols));
  if (weights.empty()) return panels;

  const int workers =
      call.Workers(static_cast<double>(rows * cols) * kCyclesPerWeight);
  NARROWMM_ASSIGN_OR_RETURN(auto values,
                            OwnedMatrix<float>::Allocate(workers, cols));
  NARROWMM_ASSIGN_OR_RETURN(auto codes,
                            OwnedMatrix<Int>::Allocate(workers, cols));
  const auto widen = [&](int64_t row, int worker) {
    float* const to = values.view().row(worker);
    std::transform(weights.row(row), weights.row(row) + cols, to,
                   [](T weight) { return internal::Widened(weight); });
    return to;
  };

  float tensor_scale = 0;
  for (int64_t row = 0; row < rows && scaling == Scaling::kPerTensor; ++row) {
    tensor_scale =
        std::max(tensor_scale, kernels.set->choose_scale(widen(row, 0), cols));
  }
  call.Run(workers, panels.count(), [&](int worker, int64_t panel) {
    for (int64_t row = panel * kPanelCols;
         row < std::min(rows, (panel + 1) * kPanelCols); ++row) {
      const float* const wide = widen(row, worker);
      const float scale = scaling == Scaling::kPerTensor
                              ? tensor_scale
                              : kernels.set->choose_scale(wide, cols);
      kernels.Quantize(wide, cols, scale, codes.view().row(worker));
      StoreRow(codes.view().row(worker), scale, row, panels);
    }
  });
  return panels;
}

template <typename Int, typename Out>
absl::Status UnpackRows(const IntWeights<Int>& weights, MatrixView<Out> out,
                        int64_t first_row) {
  const internal::FloatMode mode;
  const PackedPanels& panels = Access::Packed(weights);
  NARROWMM_RETURN_IF_ERROR(
      internal::CheckUnpack(panels, first_row, {"out", out}));
  for (int64_t r = 0; r < out.rows(); ++r) {
    const int64_t row = first_row + r;
    const Out factor = std::is_same_v<Out, float> ? weights.scale(row) : 1;
    for (int64_t k = 0; k < out.cols(); ++k) {
      out(r, k) = factor * internal::LoadUnaligned<Int>(
                               panels.PanelOf(row) + CodeOffset<Int>(row, k));
    }
  }
  return absl::OkStatus();
}

}  // namespace

template <typename Int>
absl::StatusOr<IntWeights<Int>> IntWeights<Int>::Quantize(
    MatrixView<const float> weights, Scaling scaling, Context* context) {
  return Access::Wrap<IntWeights>(QuantizeRows<Int>(weights, scaling, context));
}

template <typename Int>
absl::StatusOr<IntWeights<Int>> IntWeights<Int>::Quantize(
    MatrixView<const Float16> weights, Scaling scaling, Context* context) {
  return Access::Wrap<IntWeights>(QuantizeRows<Int>(weights, scaling, context));
}

template <typename Int>
absl::StatusOr<IntWeights<Int>> IntWeights<Int>::Quantize(
    MatrixView<const BFloat16> weights, Scaling scaling, Context* context) {
  return Access::Wrap<IntWeights>(QuantizeRows<Int>(weights, scaling, context));
}

template <typename Int>
absl::StatusOr<IntWeights<Int>> IntWeights<Int>::FromCodes(
    MatrixView<const Int> codes, absl::Span<const float> scales) {
  NARROWMM_RETURN_IF_ERROR(internal::CheckMatrix({"codes", codes}));
  if (scales.size() != 1 &&
      scales.size() != static_cast<size_t>(codes.rows())) {
    return internal::Invalid("scales has ", scales.size(), " values for ",
                             codes.rows(), " channels");
  }
  NARROWMM_ASSIGN_OR_RETURN(PackedPanels panels,
                            AllocatePanels<Int>(codes.rows(), codes.cols()));
  for (int64_t row = 0; row < codes.rows(); ++row) {
    const float scale = scales[scales.size() == 1 ? 0 : row];
    if (!std::isfinite(scale)) {
      return internal::Invalid("the scale of row ", row, " is ", scale);
    }
    StoreRow(codes.row(row), scale, row, panels);
  }
  return IntWeights(std::move(panels));
}

template <typename Int>
absl::StatusOr<IntWeights<Int>> IntWeights<Int>::View(absl::string_view bytes) {
  NARROWMM_ASSIGN_OR_RETURN(PackedPanels panels,
                            PackedPanels::View(bytes, kPackedType<Int>,
                                               internal::IntPanelBytes<Int>));
  if (panels.cols() > internal::kMaxIntCols) return internal::Damaged("shape");
  return IntWeights(std::move(panels));
}

template <typename Int>
float IntWeights<Int>::scale(int64_t row) const {
  return reinterpret_cast<const IntPanelHeader*>(packed_.PanelOf(row))
      ->scales[row % kPanelCols];
}

template <typename Int>
absl::Status IntWeights<Int>::Unpack(MatrixView<float> out,
                                     int64_t first_row) const {
  return UnpackRows(*this, out, first_row);
}

template <typename Int>
absl::Status IntWeights<Int>::Unpack(MatrixView<Int> out,
                                     int64_t first_row) const {
  return UnpackRows(*this, out, first_row);
}

template <typename Int>
absl::StatusOr<IntWeights<Int>> IntWeights<Int>::Select(
    absl::Span<const int64_t> channels) const {
  constexpr int64_t kNormAt = offsetof(IntPanelHeader, squared_norm);
  const int64_t bytes = internal::IntPanelBytes<Int>(cols());
  NARROWMM_ASSIGN_OR_RETURN(PackedPanels panels,
                            SelectChannels(packed_,
                                           {bytes,
                                            {{4, kNormAt}, {4, bytes}},
                                            {kNormAt, sizeof(IntPanelHeader)}},
                                           channels));
  // The norm need only be a bound, so those of the source's panels will do.
  for (int64_t row = 0; row < panels.rows(); ++row) {
    auto* const to =
        reinterpret_cast<IntPanelHeader*>(panels.MutablePanelOf(row));
    const auto* const from =
        reinterpret_cast<const IntPanelHeader*>(packed_.PanelOf(channels[row]));
    to->squared_norm = std::max(to->squared_norm, from->squared_norm);
  }
  return IntWeights(std::move(panels));
}

template class IntWeights<int8_t>;
template class IntWeights<int16_t>;

}  // namespace narrowmm
