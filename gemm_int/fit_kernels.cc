// Quantizing a block of BlockInt8Weights. With so many steps a search would
// gain little, so the ends of the block become -127 and 127.

#include <cstddef>
#include <cstdint>

#include "narrowmm/gemm_int/fit_kernel.h"
#include "narrowmm/internal/blockwise/fit/column-inl.h"

NARROWMM_BEGIN_KERNELS

inline void QuantizeBlock(const FloatBlock& from, const BlockLayout& layout,
                          std::byte* to) {
  // A subnormal scale is rounded up, or it would clip the largest weights.
  constexpr float kAlmostHalfTheLeastStep = 0x1.fp-26f;
  const F32 most = Splat(127.0f);
  for (int64_t lane = 0; lane < kPanelCols; lane += kLanes) {
    const Column column = {from, layout, lane};
    const Bounds bounds = column.Extent();
    // Adding zero turns -0 into 0.
    const F32 offset =
        layout.form == BlockForm::kOffset
            ? column.AsStored((bounds.min + bounds.max) * Splat(0.5f), 0.0f)
            : Splat(0.0f);
    const F32 reach = FromBits(MaxOf(MagnitudeBits(bounds.max - offset),
                                     MagnitudeBits(bounds.min - offset)));
    const F32 scale = column.AsStored(reach / most, kAlmostHalfTheLeastStep);
    column.WriteHeader(scale, offset, to);

    const F32 multiplier = ReciprocalOrZero(scale);
    for (int64_t k = 0; k < from.size; k += 4) {
      I32 word = Splat(0);
      Unrolled<4>([&](int byte) NARROWMM_LAMBDA {
        // From the most significant byte down.
        const int64_t i = k + 3 - byte;
        const F32 position =
            i < from.size ? (column.At(i) - offset) * multiplier : Splat(0.0f);
        word =
            ShiftedLeft(word, 8) |
            (RoundToInt(Clamped(position, Negated(most), most)) & Splat(0xFF));
      });
      column.WriteLine(word ^ Splat(~0x7F7F7F7F), k / 4, to);
    }
  }
}

constexpr BlockInt8FitKernels kKernels = {QuantizeBlock};

NARROWMM_END_KERNELS

NARROWMM_EXPORT_KERNELS(BlockInt8FitKernels);
