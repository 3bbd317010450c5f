// IQ2_S: eight magnitudes for ten bits, with any signs.

#include <cstdint>

#include "narrowmm/internal/blockwise/codecs/grid-inl.h"

NARROWMM_BEGIN_KERNELS

struct Iq2S {
  static constexpr GgufFormat kSource = {
      /*id=*/22, /*bytes=*/82, /*codes_at=*/2, /*halves_at=*/0, /*halves=*/1};
  static constexpr int kBlock = 16;
  static constexpr const uint64_t* kPoints = kIq2SPoints;
  static constexpr int kIndexBits = 10;
  static constexpr int kPointSize = 8;
  static constexpr SignBits kSigns = SignBits::kEach;
  static constexpr int kMagnitudes[] = {8, 25, 43};
  static constexpr float kScaleUnit = 0.125f;

  static NARROWMM_INLINE I32 Index(const SourceBlock& block, int point) {
    return block.Bits(2, 8 * point, 8) |
           ShiftedLeft(block.Bits(66, 2 * point, 2), 8);
  }
  static NARROWMM_INLINE I32 Signs(const SourceBlock& block, int group) {
    return block.Bits(34, 8 * group, 8);
  }
  static NARROWMM_INLINE I32 Step(const SourceBlock& block, int i) {
    return block.Bits(74, 4 * i, 4);
  }
};

constexpr Iq2SCodec kKernels = {StagedCodecOf<Grid<Iq2S>>()};

NARROWMM_END_KERNELS

NARROWMM_EXPORT_KERNELS(Iq2SCodec);
