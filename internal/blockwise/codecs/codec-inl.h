// Gathers the kernels of a type in codecs/, and chooses among them.

#ifndef NARROWMM_INTERNAL_BLOCKWISE_CODECS_CODEC_INL_H_
#define NARROWMM_INTERNAL_BLOCKWISE_CODECS_CODEC_INL_H_

#include <cstdint>

#include "narrowmm/internal/blockwise/codecs/codecs.h"
#include "narrowmm/internal/blockwise/direct-inl.h"
#include "narrowmm/internal/blockwise/expand-inl.h"
#include "narrowmm/internal/blockwise/floats-inl.h"
#include "narrowmm/internal/blockwise/gguf-inl.h"
#include "narrowmm/internal/blockwise/kernel.h"

NARROWMM_BEGIN_KERNELS

// The most rows for which expanding the weights costs more than it saves.
template <typename Reader>
constexpr int64_t MostDirectRows() {
  if (!kHasFma) return DirectRows<Reader>();
  // With VNNI, storing and loading nibbles costs nearly as much as unpacking
  // them.
  if (kLanes == 16 && Reader::kBlock == 0) return kHasQuadProducts ? 63 : 31;
  return kLanes == 16 && kHasQuadProducts ? 16 : 12;
}

template <typename Reader, int kSegment>
const CodeKernels* DirectForSegment([[maybe_unused]] int64_t rows,
                                    [[maybe_unused]] bool has_offsets) {
  constexpr bool kNeverExpands = kHasFma && kNeedsNoUnpacking<Reader>;
  if constexpr ((Reader::kBlock != 0 && Reader::kBlock != kSegment) ||
                (!kHasFma && kIsRare<Reader>)) {
    return nullptr;
  } else {
    const bool is_faster =
        kNeverExpands || (rows <= MostDirectRows<Reader>() &&
                          (Reader::kBlock == 0 || !has_offsets));
    return is_faster ? &kDirectKernels<Reader, kSegment> : nullptr;
  }
}

template <typename Reader>
const CodeKernels* ChooseDirect(int64_t rows, int64_t segment,
                                bool has_offsets) {
  // No segment is longer than a block, and only plain nibbles have long blocks.
  if constexpr (Reader::kBlock == 0 && Reader::Codes::kBits == 4) {
    if (segment > kLongRun) {
      return DirectForSegment<Reader, 0>(rows, has_offsets);
    }
  }
  return segment >= kLongRun
             ? DirectForSegment<Reader, kLongRun>(rows, has_offsets)
             : DirectForSegment<Reader, kShortRun>(rows, has_offsets);
}

template <typename Reader>
constexpr CodecKernels KernelsOf() {
  CodecKernels kernels = {Reader::Codes::kLargest, ChooseDirect<Reader>,
                          Expand<Reader>, nullptr, UnpackChunk<Reader>};
  if constexpr (!kIsRare<Reader>) {
    kernels.multiply_float_row = TryOneFloatRow<Reader>;
  }
  return kernels;
}

// A type whose layout is plain names its kernels.
template <typename Type>
constexpr Codec CodecOf(
    const CodecKernels& kernels = KernelsOf<Compact<Type>>()) {
  return {Type::kSource,       Type::kLayout,       Type::kSteps,
          Type::Codes::kTable, PackGgufPanel<Type>, kernels};
}

NARROWMM_END_KERNELS

#endif  // NARROWMM_INTERNAL_BLOCKWISE_CODECS_CODEC_INL_H_
