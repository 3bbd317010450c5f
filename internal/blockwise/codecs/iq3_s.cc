// IQ3_S: four magnitudes for nine bits, with any signs.

#include <cstdint>

#include "narrowmm/internal/blockwise/codecs/grid-inl.h"

NARROWMM_BEGIN_KERNELS

struct Iq3S {
  static constexpr GgufFormat kSource = {
      /*id=*/21, /*bytes=*/110, /*codes_at=*/2, /*halves_at=*/0, /*halves=*/1};
  static constexpr int kBlock = 32;
  static constexpr const uint64_t* kPoints = kIq3SPoints;
  static constexpr int kIndexBits = 9;
  static constexpr int kPointSize = 4;
  static constexpr SignBits kSigns = SignBits::kEach;
  static constexpr int kMagnitudes[] = {1, 3, 5, 7, 9, 11, 13, 15};
  static constexpr float kScaleUnit = 1;

  static NARROWMM_INLINE I32 Index(const SourceBlock& block, int point) {
    return block.Bits(2, 8 * point, 8) |
           ShiftedLeft(block.Bits(66, point, 1), 8);
  }
  static NARROWMM_INLINE I32 Signs(const SourceBlock& block, int group) {
    return block.Bits(74, 8 * group, 8);
  }
  static NARROWMM_INLINE I32 Step(const SourceBlock& block, int i) {
    return block.Bits(106, 4 * i, 4);
  }
};

constexpr Iq3SCodec kKernels = {StagedCodecOf<Grid<Iq3S>>()};

NARROWMM_END_KERNELS

NARROWMM_EXPORT_KERNELS(Iq3SCodec);
