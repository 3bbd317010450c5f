// IQ1_S: eight ternary weights for 11 bits. Each 32 share a scale of three bits
// and the sign of their offset.

#include <cstdint>

#include "narrowmm/internal/blockwise/codecs/grid-inl.h"

NARROWMM_BEGIN_KERNELS

struct Iq1S {
  static constexpr GgufFormat kSource = {
      /*id=*/19, /*bytes=*/50, /*codes_at=*/2, /*halves_at=*/0, /*halves=*/1};
  static constexpr int kBlock = 32;
  static constexpr const uint64_t* kPoints = kIq1Points;
  static constexpr int kIndexBits = 11;
  static constexpr int kPointSize = 8;
  static constexpr SignBits kSigns = SignBits::kPerBlock;
  static constexpr float kScaleUnit = 0.125f;

  static NARROWMM_INLINE I32 Index(const SourceBlock& block, int point) {
    return block.Bits(2, 8 * point, 8) |
           ShiftedLeft(block.Bits(34, point / 4 * 16 + point % 4 * 3, 3), 8);
  }
  static NARROWMM_INLINE I32 Step(const SourceBlock& block, int i) {
    return block.Bits(34, 16 * i + 12, 4);
  }
};

constexpr Iq1SCodec kKernels = {StagedCodecOf<Grid<Iq1S>>()};

NARROWMM_END_KERNELS

NARROWMM_EXPORT_KERNELS(Iq1SCodec);
