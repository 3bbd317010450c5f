// Making IntWeights, and reading them back.

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <limits>
#include <type_traits>
#include <utility>

#include "narrowmm/base/status.h"
#include "narrowmm/gemm_int/gemm_int.h"
#include "narrowmm/gemm_int/layout.h"
#include "narrowmm/gemm_int/rows.h"
#include "narrowmm/internal/dense/checks.h"
#include "narrowmm/internal/dense/select.h"
#include "narrowmm/internal/dense/source_weights.h"
#include "narrowmm/internal/runtime/call.h"
#include "narrowmm/internal/runtime/float_mode.h"
#include "narrowmm/internal/runtime/owned_matrix.h"

namespace narrowmm {
namespace {

using internal::Access;
using internal::IntPanelHeader;
using internal::kPanelCols;
using internal::OwnedMatrix;
using internal::PackedPanels;
using internal::SourceWeights;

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
absl::StatusOr<PackedPanels> AllocatePanels(int64_t rows, int64_t cols,
                                            bool has_zero_points = false) {
  if (cols > internal::kMaxIntCols) {
    return Invalid("the weights have ", cols, " columns; the limit is 2^31");
  }
  return PackedPanels::Allocate(
      {kPackedType<Int>, has_zero_points ? internal::kZeroPointVersion : 1},
      {rows, cols, {has_zero_points ? 1 : 0}},
      internal::IntPanelBytes<Int>(cols));
}

const IntPanelHeader& HeaderOf(const PackedPanels& panels, int64_t row) {
  return *reinterpret_cast<const IntPanelHeader*>(panels.PanelOf(row));
}

IntPanelHeader& MutableHeaderOf(PackedPanels& panels, int64_t row) {
  return *reinterpret_cast<IntPanelHeader*>(panels.MutablePanelOf(row));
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
  IntPanelHeader& header = MutableHeaderOf(panels, row);
  header.scales[row % kPanelCols] = scale;
  header.low_sums[row % kPanelCols] = static_cast<int32_t>(sum);
  header.high_sums[row % kPanelCols] = static_cast<int32_t>(sum >> 32);
  header.squared_norm = std::max(header.squared_norm, squares);
}

// How many channels to read at a time: enough of K x N weights to use whole
// cache lines.
int64_t ChannelsAtOnce(WeightOrder order, int64_t rows) {
  return order == WeightOrder::kKByN ? std::min(kPanelCols, rows) : 1;
}

template <typename Int>
absl::StatusOr<PackedPanels> QuantizeRows(const SourceWeights& weights,
                                          const IntPacking& packing,
                                          Context* context) {
  constexpr double kCyclesPerWeight = 3;
  internal::Call call(context);
  NARROWMM_ASSIGN_OR_RETURN(const auto kernels,
                            internal::RowKernels<Int>::Choose(call));
  NARROWMM_RETURN_IF_ERROR(
      weights.Check(std::numeric_limits<float>::max()).status());
  const int64_t rows = weights.rows();
  const int64_t cols = weights.cols();
  NARROWMM_ASSIGN_OR_RETURN(PackedPanels panels,
                            AllocatePanels<Int>(rows, cols));
  if (weights.empty()) return panels;

  const int workers = static_cast<int>(std::min<int64_t>(
      call.Workers(static_cast<double>(rows * cols) * kCyclesPerWeight),
      panels.count()));
  const int64_t at_once = ChannelsAtOnce(packing.order, rows);
  // An odd number of lines keeps the rows out of each other's cache sets.
  const int64_t stride = (internal::CeilDiv(cols, 16) | 1) * 16;
  NARROWMM_ASSIGN_OR_RETURN(
      auto values, OwnedMatrix<float>::Allocate(workers * at_once, stride));
  NARROWMM_ASSIGN_OR_RETURN(auto codes,
                            OwnedMatrix<Int>::Allocate(workers, cols));
  // Calls use(row, its weights as f32).
  const auto for_each_row = [&](int worker, int64_t panel, const auto& use) {
    float* const wide = values.view().row(worker * at_once);
    const int64_t end = std::min(rows, (panel + 1) * kPanelCols);
    for (int64_t first = panel * kPanelCols; first < end; first += at_once) {
      const internal::Range some = {first, std::min(first + at_once, end)};
      weights.Read(some, {0, cols}, wide, stride, 1);
      for (int64_t i = 0; i < Size(some); ++i) {
        use(first + i, wide + i * stride);
      }
    }
  };

  const bool per_tensor = packing.scaling == Scaling::kPerTensor;
  float tensor_scale = 0;
  for (int64_t panel = 0; panel < panels.count() && per_tensor; ++panel) {
    for_each_row(0, panel, [&](int64_t /*row*/, const float* wide) {
      tensor_scale =
          std::max(tensor_scale, kernels.set->choose_scale(wide, cols));
    });
  }
  call.Run(workers, panels.count(), [&](int worker, int64_t panel) {
    for_each_row(worker, panel, [&](int64_t row, const float* wide) {
      const float scale =
          per_tensor ? tensor_scale : kernels.set->choose_scale(wide, cols);
      kernels.Quantize(wide, cols, scale, codes.view().row(worker));
      StoreRow(codes.view().row(worker), scale, row, panels);
    });
  });
  return panels;
}

template <typename Int, typename T>
absl::StatusOr<IntWeights<Int>> QuantizeAny(MatrixView<const T> weights,
                                            const IntPacking& packing,
                                            Context* context) {
  return Access::Wrap<IntWeights<Int>>(
      QuantizeRows<Int>({weights, packing.order}, packing, context));
}

template <typename Code>
std::make_signed_t<Code> AsStored(Code code) {
  using Int = std::make_signed_t<Code>;
  return static_cast<Int>(
      std::is_signed_v<Code> ? code : code + std::numeric_limits<Int>::min());
}

template <typename T>
absl::Status CheckOneOrEach(const char* name, absl::Span<const T> values,
                            int64_t rows) {
  if (values.size() == 1 || values.size() == static_cast<size_t>(rows)) {
    return internal::CheckMatrix({name, values});
  }
  return Invalid(name, " has ", values.size(), " values for ", rows,
                 " channels");
}

template <typename Code, typename Int = std::make_signed_t<Code>>
absl::StatusOr<PackedPanels> StoreCodes(MatrixView<const Code> codes,
                                        absl::Span<const float> scales,
                                        absl::Span<const Code> zeros,
                                        WeightOrder order) {
  constexpr Code kNoZeroPoint[] = {0};
  if (zeros.empty()) zeros = kNoZeroPoint;
  NARROWMM_RETURN_IF_ERROR(internal::CheckOrder(order));
  NARROWMM_RETURN_IF_ERROR(internal::CheckMatrix({"codes", codes}));
  const bool transposed = order == WeightOrder::kKByN;
  const int64_t rows = transposed ? codes.cols() : codes.rows();
  const int64_t cols = transposed ? codes.rows() : codes.cols();
  NARROWMM_RETURN_IF_ERROR(CheckOneOrEach("scales", scales, rows));
  NARROWMM_RETURN_IF_ERROR(CheckOneOrEach("zero_points", zeros, rows));
  const bool has_zero_points =
      std::any_of(zeros.begin(), zeros.end(),
                  [](Code zero) { return AsStored(zero) != 0; });
  if (has_zero_points && sizeof(Int) != 1) {
    return Invalid(
        "the zero point of int16 weights must be 0, or 32768 for unsigned "
        "codes");
  }
  NARROWMM_ASSIGN_OR_RETURN(PackedPanels panels,
                            AllocatePanels<Int>(rows, cols, has_zero_points));

  const int64_t at_once = ChannelsAtOnce(order, rows);
  NARROWMM_ASSIGN_OR_RETURN(
      auto staging, OwnedMatrix<Int>::Allocate(std::min(at_once, rows), cols));
  for (int64_t first = 0; first < rows; first += at_once) {
    const int64_t count = std::min(at_once, rows - first);
    const MatrixView<const Code> from =
        transposed ? codes.Cols(first, count) : codes.Rows(first, count);
    const MatrixView<Int> to = staging.view();
    for (int64_t r = 0; r < from.rows(); ++r) {
      for (int64_t c = 0; c < from.cols(); ++c) {
        (transposed ? to(c, r) : to(r, c)) = AsStored(from(r, c));
      }
    }
    for (int64_t row = first; row < first + count; ++row) {
      const float scale = scales[scales.size() == 1 ? 0 : row];
      if (!std::isfinite(scale)) {
        return Invalid("the scale of row ", row, " is ", scale);
      }
      StoreRow(to.row(row - first), scale, row, panels);
      MutableHeaderOf(panels, row).zero_points[row % kPanelCols] =
          static_cast<int8_t>(AsStored(zeros[zeros.size() == 1 ? 0 : row]));
    }
  }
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
    constexpr bool kAsValues = std::is_same_v<Out, float>;
    const Out factor = kAsValues ? weights.scale(row) : 1;
    const int32_t zero = kAsValues ? weights.zero_point(row) : 0;
    for (int64_t k = 0; k < out.cols(); ++k) {
      const Int code = internal::LoadUnaligned<Int>(panels.PanelOf(row) +
                                                    CodeOffset<Int>(row, k));
      out(r, k) = factor * static_cast<Out>(code - zero);
    }
  }
  return absl::OkStatus();
}

}  // namespace

template <typename Int>
absl::StatusOr<IntWeights<Int>> IntWeights<Int>::Quantize(
    MatrixView<const float> weights, Scaling scaling, Context* context) {
  return QuantizeAny<Int>(weights, {scaling}, context);
}

template <typename Int>
absl::StatusOr<IntWeights<Int>> IntWeights<Int>::Quantize(
    MatrixView<const Float16> weights, Scaling scaling, Context* context) {
  return QuantizeAny<Int>(weights, {scaling}, context);
}

template <typename Int>
absl::StatusOr<IntWeights<Int>> IntWeights<Int>::Quantize(
    MatrixView<const BFloat16> weights, Scaling scaling, Context* context) {
  return QuantizeAny<Int>(weights, {scaling}, context);
}

template <typename Int>
absl::StatusOr<IntWeights<Int>> IntWeights<Int>::QuantizeWith(
    MatrixView<const float> weights, const IntPacking& packing,
    Context* context) {
  return QuantizeAny<Int>(weights, packing, context);
}

template <typename Int>
absl::StatusOr<IntWeights<Int>> IntWeights<Int>::QuantizeWith(
    MatrixView<const Float16> weights, const IntPacking& packing,
    Context* context) {
  return QuantizeAny<Int>(weights, packing, context);
}

template <typename Int>
absl::StatusOr<IntWeights<Int>> IntWeights<Int>::QuantizeWith(
    MatrixView<const BFloat16> weights, const IntPacking& packing,
    Context* context) {
  return QuantizeAny<Int>(weights, packing, context);
}

template <typename Int>
absl::StatusOr<IntWeights<Int>> IntWeights<Int>::FromCodes(
    MatrixView<const Int> codes, absl::Span<const float> scales) {
  return FromCodesWith(codes, scales, {});
}

template <typename Int>
absl::StatusOr<IntWeights<Int>> IntWeights<Int>::FromCodesWith(
    MatrixView<const Int> codes, absl::Span<const float> scales,
    absl::Span<const Int> zero_points, WeightOrder order) {
  return Access::Wrap<IntWeights>(
      StoreCodes(codes, scales, zero_points, order));
}

template <typename Int>
absl::StatusOr<IntWeights<Int>> IntWeights<Int>::FromCodesWith(
    MatrixView<const Unsigned> codes, absl::Span<const float> scales,
    absl::Span<const Unsigned> zero_points, WeightOrder order) {
  return Access::Wrap<IntWeights>(
      StoreCodes(codes, scales, zero_points, order));
}

template <typename Int>
absl::StatusOr<IntWeights<Int>> IntWeights<Int>::View(absl::string_view bytes) {
  NARROWMM_ASSIGN_OR_RETURN(
      auto packed, internal::PackedBytes::View(bytes, kPackedType<Int>));
  const internal::PackedShape shape = packed.shape();
  const bool has_zero_points =
      packed.kind().version == internal::kZeroPointVersion;
  if (shape.details[0] != int64_t{has_zero_points} ||
      (shape.details[1] | shape.details[2]) != 0) {
    return internal::Damaged("header");
  }
  if (shape.cols > internal::kMaxIntCols) return internal::Damaged("shape");
  return Access::Wrap<IntWeights>(PackedPanels::Adopt(
      std::move(packed), internal::IntPanelBytes<Int>(shape.cols)));
}

template <typename Int>
float IntWeights<Int>::scale(int64_t row) const {
  const internal::FloatMode mode;
  return HeaderOf(packed_, row).scales[row % kPanelCols] *
         packed_.modifiers().scale;
}

template <typename Int>
int32_t IntWeights<Int>::zero_point(int64_t row) const {
  if (packed_.version() != internal::kZeroPointVersion) return 0;
  return HeaderOf(packed_, row).zero_points[row % kPanelCols];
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
  for (int64_t row = 0; row < panels.rows(); ++row) {
    IntPanelHeader& to = MutableHeaderOf(panels, row);
    const IntPanelHeader& from = HeaderOf(packed_, channels[row]);
    // The norm need only be a bound, so those of the source's panels will do.
    to.squared_norm = std::max(to.squared_norm, from.squared_norm);
    to.zero_points[row % kPanelCols] =
        from.zero_points[channels[row] % kPanelCols];
  }
  return IntWeights(std::move(panels));
}

template class IntWeights<int8_t>;
template class IntWeights<int16_t>;

}  // namespace narrowmm
