// IQ3_XXS: four magnitudes for a byte. They are all even, and are halved here,
// so that more of their products fit an int16.

#include <cstdint>

#include "narrowmm/internal/blockwise/codecs/grid-inl.h"

NARROWMM_BEGIN_KERNELS

struct Iq3Xxs {
  static constexpr GgufFormat kSource = {
      /*id=*/18, /*bytes=*/98, /*codes_at=*/2, /*halves_at=*/0, /*halves=*/1};
  static constexpr int kBlock = 32;
  static constexpr const uint64_t* kPoints = kIq3XxsPoints;
  static constexpr int kIndexBits = 8;
  static constexpr int kPointSize = 4;
  static constexpr SignBits kSigns = SignBits::kEven;
  static constexpr int kMagnitudes[] = {2, 6, 10, 14, 18, 22, 26, 31};
  static constexpr float kScaleUnit = 0.5f;

  static NARROWMM_INLINE I32 Index(const SourceBlock& block, int point) {
    return block.Bits(2, 8 * point, 8);
  }
  static NARROWMM_INLINE I32 Signs(const SourceBlock& block, int group) {
    return block.Bits(66 + group / 4 * 4, group % 4 * 7, 7);
  }
  static NARROWMM_INLINE I32 Step(const SourceBlock& block, int i) {
    return block.Bits(66 + 4 * i, 28, 4);
  }
};

constexpr Iq3XxsCodec kKernels = {StagedCodecOf<Grid<Iq3Xxs>>()};

NARROWMM_END_KERNELS

NARROWMM_EXPORT_KERNELS(Iq3XxsCodec);
