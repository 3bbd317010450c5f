// Making Fp16Weights and Bf16Weights, and reading them back.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "narrowmm/gemm_fp16/gemm_fp16.h"
#include "narrowmm/gemm_fp16/import.h"
#include "narrowmm/gemm_fp16/kernel.h"
#include "narrowmm/gemm_fp16/layout.h"
#include "narrowmm/internal/dense/checks.h"
#include "narrowmm/internal/dense/select.h"
#include "narrowmm/internal/dense/source_weights.h"
#include "narrowmm/internal/runtime/call.h"
#include "narrowmm/internal/runtime/float_mode.h"
#include "narrowmm/internal/runtime/status.h"

namespace narrowmm {

namespace {

using internal::Access;
using internal::HalfIndex;
using internal::HalfKernels;
using internal::HalfPanelBytes;
using internal::kPanelCols;
using internal::Least;
using internal::PackedPanels;

template <typename Half>
constexpr bool kIsFp16 = std::is_same_v<Half, Float16>;

template <typename Half>
constexpr internal::PackedKind kKind = {
    kIsFp16<Half> ? PackedType::kFp16 : PackedType::kBf16,
    kIsFp16<Half> ? 1 : 2};

// The largest f32 that does not round to infinity.
template <typename Half>
constexpr float kLargest = kIsFp16<Half> ? 0x1.FFDFFEp15f : 0x1.FEFFFEp127f;

// Up to kPanelCols channels, at any alignment. The strides count bytes.
struct Channels {
  const std::byte* first;
  int64_t n_stride;
  int64_t k_stride;
  int64_t count;
  int64_t cols;
};

template <typename Half, typename T>
void Convert(const HalfKernels& kernels, const T* from, Half* to,
             int64_t count) {
  if constexpr (std::is_same_v<T, Half>) {
    std::copy_n(from, count, to);
  } else if constexpr (!kIsFp16<Half>) {
    kernels.floats_to_bf16(from, to, count);
  } else if constexpr (std::is_same_v<T, float>) {
    kernels.floats_to_fp16(from, to, count);
  } else {
    kernels.bf16_to_fp16(from, to, count);
  }
}

// Writes a whole panel, a few k at a time.
template <typename Half, typename T>
void PackPanel(const Channels from, const HalfKernels& kernels,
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
        piece[HalfIndex<Half>(n, i)] =
            internal::LoadUnaligned<T>(first + i * from.k_stride);
      }
      for (int64_t i = count; i < padded; ++i) {
        piece[HalfIndex<Half>(n, i)] = {};
      }
    }
    Convert(kernels, piece, reinterpret_cast<Half*>(panel) + k * kPanelCols,
            padded * kPanelCols);
  }
}

template <typename Half, typename T>
absl::StatusOr<PackedPanels> PackPanels(MatrixView<const T> weights,
                                        WeightOrder order, Context* context) {
  constexpr int64_t kSize = sizeof(T);
  internal::Call call(context);
  NARROWMM_ASSIGN_OR_RETURN(const HalfKernels* kernels,
                            call.Choose<HalfKernels>());
  NARROWMM_RETURN_IF_ERROR(
      internal::CheckWeights(weights, kLargest<Half>).status());
  const bool transposed = order == WeightOrder::kKByN;
  const int64_t rows = transposed ? weights.cols() : weights.rows();
  const int64_t cols = transposed ? weights.rows() : weights.cols();
  const int64_t n_stride = transposed ? 1 : weights.stride();
  const int64_t k_stride = transposed ? weights.stride() : 1;
  NARROWMM_ASSIGN_OR_RETURN(
      PackedPanels panels, PackedPanels::Allocate(kKind<Half>, {rows, cols, {}},
                                                  HalfPanelBytes(cols)));
  if (weights.empty()) return panels;
  call.Run(
      call.Workers(static_cast<double>(rows * cols)), panels.count(),
      [&](int /*worker*/, int64_t panel) {
        const int64_t n = panel * kPanelCols;
        PackPanel<Half, T>(
            {reinterpret_cast<const std::byte*>(weights.data() + n * n_stride),
             n_stride * kSize, k_stride * kSize, Least(kPanelCols, rows - n),
             cols},
            *kernels, panels.MutablePanelOf(n));
      });
  return panels;
}

template <typename Half>
absl::Status UnpackRows(const PackedPanels& panels, MatrixView<float> out,
                        int64_t first_row) {
  const internal::FloatMode mode;
  NARROWMM_RETURN_IF_ERROR(
      internal::CheckUnpack(panels, first_row, {"out", out}));
  const float scale = panels.modifiers().scale;
  for (int64_t r = 0; r < out.rows(); ++r) {
    const int64_t n = first_row + r;
    const auto* const panel = reinterpret_cast<const Half*>(panels.PanelOf(n));
    for (int64_t k = 0; k < out.cols(); ++k) {
      out(r, k) =
          scale * internal::Widened(panel[HalfIndex<Half>(n % kPanelCols, k)]);
    }
  }
  return absl::OkStatus();
}

template <typename Half>
absl::StatusOr<PackedPanels> SelectRows(const PackedPanels& panels,
                                        absl::Span<const int64_t> channels) {
  const int64_t bytes = HalfPanelBytes(panels.cols());
  return SelectChannels(panels, {bytes, {{kIsFp16<Half> ? 2 : 4, bytes}}},
                        channels);
}

}  // namespace

absl::StatusOr<Fp16Weights> Fp16Weights::Pack(MatrixView<const Float16> weights,
                                              WeightOrder order,
                                              Context* context) {
  return Access::Wrap<Fp16Weights>(
      PackPanels<Float16>(weights, order, context));
}

absl::StatusOr<Fp16Weights> Fp16Weights::Pack(MatrixView<const float> weights,
                                              WeightOrder order,
                                              Context* context) {
  return Access::Wrap<Fp16Weights>(
      PackPanels<Float16>(weights, order, context));
}

absl::StatusOr<Fp16Weights> Fp16Weights::Pack(
    MatrixView<const BFloat16> weights, WeightOrder order, Context* context) {
  return Access::Wrap<Fp16Weights>(
      PackPanels<Float16>(weights, order, context));
}

absl::StatusOr<Bf16Weights> Bf16Weights::Pack(
    MatrixView<const BFloat16> weights, WeightOrder order, Context* context) {
  return Access::Wrap<Bf16Weights>(
      PackPanels<BFloat16>(weights, order, context));
}

absl::StatusOr<Bf16Weights> Bf16Weights::Pack(MatrixView<const float> weights,
                                              WeightOrder order,
                                              Context* context) {
  return Access::Wrap<Bf16Weights>(
      PackPanels<BFloat16>(weights, order, context));
}

absl::StatusOr<Fp16Weights> Fp16Weights::View(absl::string_view bytes) {
  return Access::Wrap<Fp16Weights>(
      PackedPanels::View(bytes, PackedType::kFp16, HalfPanelBytes));
}

absl::Status Fp16Weights::Unpack(MatrixView<float> out,
                                 int64_t first_row) const {
  return UnpackRows<Float16>(packed_, out, first_row);
}

absl::StatusOr<Fp16Weights> Fp16Weights::Select(
    absl::Span<const int64_t> channels) const {
  return Access::Wrap<Fp16Weights>(SelectRows<Float16>(packed_, channels));
}

absl::StatusOr<Bf16Weights> Bf16Weights::View(absl::string_view bytes) {
  return Access::Wrap<Bf16Weights>(
      PackedPanels::View(bytes, PackedType::kBf16, HalfPanelBytes));
}

absl::Status Bf16Weights::Unpack(MatrixView<float> out,
                                 int64_t first_row) const {
  return UnpackRows<BFloat16>(packed_, out, first_row);
}

absl::StatusOr<Bf16Weights> Bf16Weights::Select(
    absl::Span<const int64_t> channels) const {
  return Access::Wrap<Bf16Weights>(SelectRows<BFloat16>(packed_, channels));
}

namespace internal {

template <typename Half, typename T>
PanelImporter HalfImporter(Isa isa, int64_t rows, int64_t cols) {
  const auto check = [](const SourceRows& source) {
    for (int64_t r = 0; r < source.rows; ++r) {
      NARROWMM_RETURN_IF_ERROR(CheckRow<T>(source.data + r * source.row_bytes,
                                           source.cols, source.first_row + r,
                                           kLargest<Half>)
                                   .status());
    }
    return absl::OkStatus();
  };
  const auto pack = [kernels = FindTable<HalfKernels>(isa).kernels](
                        const SourceRows& source, std::byte* panel) {
    PackPanel<Half, T>(
        {source.data, source.row_bytes, sizeof(T), source.rows, source.cols},
        *kernels, panel);
  };
  return {kKind<Half>, {rows, cols, {}}, HalfPanelBytes(cols), check, pack};
}

template PanelImporter HalfImporter<Float16, Float16>(Isa, int64_t, int64_t);
template PanelImporter HalfImporter<Float16, float>(Isa, int64_t, int64_t);
template PanelImporter HalfImporter<Float16, BFloat16>(Isa, int64_t, int64_t);
template PanelImporter HalfImporter<BFloat16, BFloat16>(Isa, int64_t, int64_t);

}  // namespace internal

}  // namespace narrowmm
