// IQ2_XS: eight magnitudes for nine bits, which share two bytes with the signs.

#include <cstdint>

#include "narrowmm/internal/blockwise/codecs/grid-inl.h"

NARROWMM_BEGIN_KERNELS

struct Iq2Xs {
  static constexpr GgufFormat kSource = {
      /*id=*/17, /*bytes=*/74, /*codes_at=*/2, /*halves_at=*/0, /*halves=*/1};
  static constexpr int kBlock = 16;
  static constexpr const uint64_t* kPoints = kIq2XsPoints;
  static constexpr int kIndexBits = 9;
  static constexpr int kPointSize = 8;
  static constexpr SignBits kSigns = SignBits::kEven;
  static constexpr int kMagnitudes[] = {8, 25, 43};
  static constexpr float kScaleUnit = 0.125f;

  static NARROWMM_INLINE I32 Index(const SourceBlock& block, int point) {
    return block.Bits(2, 16 * point, 9);
  }
  static NARROWMM_INLINE I32 Signs(const SourceBlock& block, int group) {
    return block.Bits(2, 16 * group + 9, 7);
  }
  static NARROWMM_INLINE I32 Step(const SourceBlock& block, int i) {
    return block.Bits(66, 4 * i, 4);
  }
};

constexpr Iq2XsCodec kKernels = {StagedCodecOf<Grid<Iq2Xs>>()};

NARROWMM_END_KERNELS

NARROWMM_EXPORT_KERNELS(Iq2XsCodec);
