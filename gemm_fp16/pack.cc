// Making FloatWeights, and reading them back.

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "narrowmm/base/status.h"
#include "narrowmm/gemm_fp16/gemm_fp16.h"
#include "narrowmm/gemm_fp16/import.h"
#include "narrowmm/gemm_fp16/kernel.h"
#include "narrowmm/gemm_fp16/layout.h"
#include "narrowmm/internal/dense/checks.h"
#include "narrowmm/internal/dense/select.h"
#include "narrowmm/internal/dense/source_weights.h"
#include "narrowmm/internal/runtime/call.h"
#include "narrowmm/internal/runtime/float_mode.h"

namespace narrowmm {

namespace {

using internal::Access;
using internal::FloatKernels;
using internal::FloatPanelBytes;
using internal::kIsBf16;
using internal::kIsFp16;
using internal::kPanelCols;
using internal::Least;
using internal::PackedPanels;
using internal::PanelIndex;

template <typename Stored>
constexpr internal::PackedKind kKind = {PackedType::kF32};
template <>
constexpr internal::PackedKind kKind<Float16> = {PackedType::kFp16};
template <>
constexpr internal::PackedKind kKind<BFloat16> = {PackedType::kBf16, 2};

// The largest f32 that does not round to infinity.
template <typename Stored>
constexpr float kLargest = kIsFp16<Stored>   ? 0x1.FFDFFEp15f
                           : kIsBf16<Stored> ? 0x1.FEFFFEp127f
                                             : 0x1.FFFFFEp127f;

// Up to kPanelCols channels, at any alignment. The strides count bytes.
struct Channels {
  const std::byte* first;
  int64_t n_stride;
  int64_t k_stride;
  int64_t count;
  int64_t cols;
};

// `count` is a multiple of kPanelCols.
template <typename Stored, typename T>
void Convert(const FloatKernels& kernels, const T* from, Stored* to,
             int64_t count) {
  if constexpr (std::is_same_v<T, Stored>) {
    std::copy_n(from, count, to);
  } else if constexpr (std::is_same_v<T, float> && kIsFp16<Stored>) {
    kernels.floats_to_fp16(from, to, count);
  } else if constexpr (std::is_same_v<T, float>) {
    kernels.floats_to_bf16(from, to, count);
  } else if constexpr (kIsFp16<Stored>) {
    kernels.bf16_to_fp16(from, to, count);
  } else {
    float widened[kPanelCols];
    for (int64_t i = 0; i < count; i += kPanelCols) {
      std::transform(from + i, from + i + kPanelCols, widened,
                     [](T value) { return internal::Widened(value); });
      Convert(kernels, widened, to + i, kPanelCols);
    }
  }
}

// Writes a whole panel, a few k at a time.
template <typename Stored, typename T>
void PackPanel(const Channels from, const FloatKernels& kernels,
               std::byte* panel) {
  // Shorter pieces of so many rows would each wait for memory.
  constexpr int64_t kPiece = 256;
  T piece[kPiece * kPanelCols] = {};
  for (int64_t k = 0; k < from.cols; k += kPiece) {
    const int64_t count = Least(kPiece, from.cols - k);
    const int64_t padded = internal::RoundUp(count, internal::kFloatRun);
    for (int64_t n = 0; n < from.count; ++n) {
      const std::byte* const first =
          from.first + n * from.n_stride + k * from.k_stride;
      for (int64_t i = 0; i < count; ++i) {
        piece[PanelIndex<Stored>(n, i)] =
            internal::LoadUnaligned<T>(first + i * from.k_stride);
      }
      for (int64_t i = count; i < padded; ++i) {
        piece[PanelIndex<Stored>(n, i)] = {};
      }
    }
    Convert(kernels, piece, reinterpret_cast<Stored*>(panel) + k * kPanelCols,
            padded * kPanelCols);
  }
}

template <typename Stored, typename T>
absl::StatusOr<PackedPanels> PackPanels(MatrixView<const T> weights,
                                        WeightOrder order, Context* context) {
  constexpr int64_t kSize = sizeof(T);
  internal::Call call(context);
  NARROWMM_ASSIGN_OR_RETURN(const FloatKernels* kernels,
                            call.Choose<FloatKernels>());
  NARROWMM_RETURN_IF_ERROR(
      internal::CheckWeights(weights, kLargest<Stored>).status());
  const bool transposed = order == WeightOrder::kKByN;
  const int64_t rows = transposed ? weights.cols() : weights.rows();
  const int64_t cols = transposed ? weights.rows() : weights.cols();
  const int64_t n_stride = transposed ? 1 : weights.stride();
  const int64_t k_stride = transposed ? weights.stride() : 1;
  NARROWMM_ASSIGN_OR_RETURN(
      PackedPanels panels,
      PackedPanels::Allocate(kKind<Stored>, {rows, cols, {}},
                             FloatPanelBytes<Stored>(cols)));
  if (weights.empty()) return panels;
  call.Run(
      call.Workers(static_cast<double>(rows * cols)), panels.count(),
      [&](int /*worker*/, int64_t panel) {
        const int64_t n = panel * kPanelCols;
        PackPanel<Stored, T>(
            {reinterpret_cast<const std::byte*>(weights.data() + n * n_stride),
             n_stride * kSize, k_stride * kSize, Least(kPanelCols, rows - n),
             cols},
            *kernels, panels.MutablePanelOf(n));
      });
  return panels;
}

template <typename Stored, typename T>
internal::PanelImporter ImporterFrom(Isa isa, int64_t rows, int64_t cols) {
  using internal::SourceRows;
  const auto check = [](const SourceRows& source) {
    for (int64_t r = 0; r < source.rows; ++r) {
      NARROWMM_RETURN_IF_ERROR(
          internal::CheckRow<T>(source.data + r * source.row_bytes, source.cols,
                                source.first_row + r, kLargest<Stored>)
              .status());
      if constexpr (kIsFp16<Stored> && std::is_same_v<T, float>) {
        NARROWMM_RETURN_IF_ERROR(internal::CheckFp16Keeps(
            source.data + r * source.row_bytes, sizeof(T), source.cols,
            source.first_row + r));
      }
    }
    return absl::OkStatus();
  };
  const auto pack = [kernels = internal::FindTable<FloatKernels>(isa).kernels](
                        const SourceRows& source, std::byte* panel) {
    PackPanel<Stored, T>(
        {source.data, source.row_bytes, sizeof(T), source.rows, source.cols},
        *kernels, panel);
  };
  return {kKind<Stored>,
          {rows, cols, {}},
          FloatPanelBytes<Stored>(cols),
          check,
          pack};
}

}  // namespace

template <typename Stored>
absl::StatusOr<FloatWeights<Stored>> FloatWeights<Stored>::Pack(
    MatrixView<const float> weights, WeightOrder order, Context* context) {
  return Access::Wrap<FloatWeights>(
      PackPanels<Stored>(weights, order, context));
}

template <typename Stored>
absl::StatusOr<FloatWeights<Stored>> FloatWeights<Stored>::Pack(
    MatrixView<const Float16> weights, WeightOrder order, Context* context) {
  return Access::Wrap<FloatWeights>(
      PackPanels<Stored>(weights, order, context));
}

template <typename Stored>
absl::StatusOr<FloatWeights<Stored>> FloatWeights<Stored>::Pack(
    MatrixView<const BFloat16> weights, WeightOrder order, Context* context) {
  return Access::Wrap<FloatWeights>(
      PackPanels<Stored>(weights, order, context));
}

template <typename Stored>
absl::StatusOr<FloatWeights<Stored>> FloatWeights<Stored>::View(
    absl::string_view bytes) {
  return Access::Wrap<FloatWeights>(
      PackedPanels::View(bytes, kKind<Stored>.type, FloatPanelBytes<Stored>));
}

template <typename Stored>
absl::Status FloatWeights<Stored>::Unpack(MatrixView<float> out,
                                          int64_t first_row) const {
  const internal::FloatMode mode;
  NARROWMM_RETURN_IF_ERROR(
      internal::CheckUnpack(packed_, first_row, {"out", out}));
  const float scale = packed_.modifiers().scale;
  for (int64_t r = 0; r < out.rows(); ++r) {
    const int64_t n = first_row + r;
    const auto* const panel =
        reinterpret_cast<const Stored*>(packed_.PanelOf(n));
    for (int64_t k = 0; k < out.cols(); ++k) {
      out(r, k) = scale * internal::Widened(
                              panel[PanelIndex<Stored>(n % kPanelCols, k)]);
    }
  }
  return absl::OkStatus();
}

template <typename Stored>
absl::StatusOr<FloatWeights<Stored>> FloatWeights<Stored>::Select(
    absl::Span<const int64_t> channels) const {
  const int64_t bytes = FloatPanelBytes<Stored>(cols());
  return Access::Wrap<FloatWeights>(SelectChannels(
      packed_, {bytes, {{kIsFp16<Stored> ? 2 : 4, bytes}}}, channels));
}

absl::Status internal::CheckFp16Keeps(const std::byte* values, int64_t step,
                                      int64_t cols, int64_t row) {
  constexpr double kMostError = 1e-3;
  // Rounding moves a value by at most 2^-11 of it, or by 2^-25. So most rows
  // have passed after their first few values.
  const double enough =
      static_cast<double>(cols) * 0x1p-50 / (kMostError * kMostError - 0x1p-22);
  double squares = 0;
  double squared_error = 0;
  for (int64_t k = 0; k < cols; ++k) {
    const auto value = LoadUnaligned<float>(values + k * step);
    if (value == 0) continue;
    squares += double{value} * value;
    if (squares >= enough) return absl::OkStatus();
    const double error = double{value} - ToFloat(ToFloat16(value));
    squared_error += error * error;
  }
  if (squared_error <= kMostError * kMostError * squares) {
    return absl::OkStatus();
  }
  return Invalid("the weights of row ", row,
                 " are so small that fp16 would leave a relative error of ",
                 std::sqrt(squared_error / squares), "; exact_f32 keeps them");
}

template <typename Stored>
internal::PanelImporter internal::FloatImporter(uint32_t gguf_id, Isa isa,
                                                int64_t rows, int64_t cols) {
  constexpr uint32_t kF32 = 0;
  constexpr uint32_t kF16 = 1;
  if (gguf_id == kF32) return ImporterFrom<Stored, float>(isa, rows, cols);
  if (gguf_id == kF16) return ImporterFrom<Stored, Float16>(isa, rows, cols);
  return ImporterFrom<Stored, BFloat16>(isa, rows, cols);
}

#define NARROWMM_INSTANTIATE(Stored)                                \
  template class FloatWeights<Stored>;                              \
  template internal::PanelImporter internal::FloatImporter<Stored>( \
      uint32_t, Isa, int64_t, int64_t)

NARROWMM_INSTANTIATE(Float16);
NARROWMM_INSTANTIATE(BFloat16);
NARROWMM_INSTANTIATE(float);

}  // namespace narrowmm
