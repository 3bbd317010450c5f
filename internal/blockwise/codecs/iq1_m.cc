// IQ1_M: IQ1_S with an offset for each 8 weights and a scale for each 16.

#include <cstdint>

#include "narrowmm/internal/blockwise/codecs/grid-inl.h"

NARROWMM_BEGIN_KERNELS

struct Iq1M {
  static constexpr GgufFormat kSource = {
      /*id=*/29,        /*bytes=*/56, /*codes_at=*/0,
      /*halves_at=*/48, /*halves=*/1, /*half_is_scattered=*/true};
  static constexpr int kBlock = 16;
  static constexpr const uint64_t* kPoints = kIq1Points;
  static constexpr int kIndexBits = 11;
  static constexpr int kPointSize = 8;
  static constexpr SignBits kSigns = SignBits::kPerGroup;
  static constexpr float kScaleUnit = 0.125f;

  static NARROWMM_INLINE I32 Index(const SourceBlock& block, int point) {
    return block.Bits(0, 8 * point, 8) |
           ShiftedLeft(block.Bits(32, 4 * point, 3), 8);
  }
  static NARROWMM_INLINE I32 Signs(const SourceBlock& block, int group) {
    return block.Bits(32, 4 * group + 3, 1);
  }
  static NARROWMM_INLINE I32 Step(const SourceBlock& block, int i) {
    return block.Bits(48, i / 4 * 16 + i % 4 * 3, 3);
  }
};

constexpr Iq1MCodec kKernels = {StagedCodecOf<Grid<Iq1M>>()};

NARROWMM_END_KERNELS

NARROWMM_EXPORT_KERNELS(Iq1MCodec);
