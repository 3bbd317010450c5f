// IQ2_XXS: eight magnitudes for a byte. Each 32 weights have a word of indices,
// and a word with their signs and their scale.

#include <cstdint>

#include "narrowmm/internal/blockwise/codecs/grid-inl.h"

NARROWMM_BEGIN_KERNELS

struct Iq2Xxs {
  static constexpr GgufFormat kSource = {
      /*id=*/16, /*bytes=*/66, /*codes_at=*/2, /*halves_at=*/0, /*halves=*/1};
  static constexpr int kBlock = 32;
  static constexpr const uint64_t* kPoints = kIq2XxsPoints;
  static constexpr int kIndexBits = 8;
  static constexpr int kPointSize = 8;
  static constexpr SignBits kSigns = SignBits::kEven;
  static constexpr int kMagnitudes[] = {8, 25, 43};
  static constexpr float kScaleUnit = 0.125f;

  static NARROWMM_INLINE I32 Index(const SourceBlock& block, int point) {
    return block.Bits(2 + point / 4 * 8, point % 4 * 8, 8);
  }
  static NARROWMM_INLINE I32 Signs(const SourceBlock& block, int group) {
    return block.Bits(6 + group / 4 * 8, group % 4 * 7, 7);
  }
  static NARROWMM_INLINE I32 Step(const SourceBlock& block, int i) {
    return block.Bits(6 + 8 * i, 28, 4);
  }
};

constexpr Iq2XxsCodec kKernels = {StagedCodecOf<Grid<Iq2Xxs>>()};

NARROWMM_END_KERNELS

NARROWMM_EXPORT_KERNELS(Iq2XxsCodec);
