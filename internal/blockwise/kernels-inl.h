// Gathers the kernels of a codec, and chooses among them.

#ifndef NARROWMM_INTERNAL_BLOCKWISE_KERNELS_INL_H_
#define NARROWMM_INTERNAL_BLOCKWISE_KERNELS_INL_H_

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "narrowmm/internal/blockwise/direct-inl.h"
#include "narrowmm/internal/blockwise/floats-inl.h"
#include "narrowmm/internal/blockwise/gguf-inl.h"
#include "narrowmm/internal/blockwise/kernel.h"
#include "narrowmm/internal/blockwise/tall-inl.h"

NARROWMM_BEGIN_KERNELS

// The most rows for which expanding the weights costs more than it saves.
template <typename Codec>
constexpr int64_t MostDirectRows() {
  if (kLanes == 16 && Codec::kBlock == 0) return 31;
  return kLanes == 16 && kHasQuadProducts ? 16 : 12;
}

template <typename Codec, int kSegment>
CodeKernels ChooseForSegment(int64_t rows, bool has_offsets) {
  // With VNNI, storing and loading a short segment's nibbles costs as much as
  // unpacking them.
  constexpr bool kNeverExpands =
      kNeedsNoUnpacking<Codec> ||
      (kLanes == 16 && kHasQuadProducts && Codec::kBlock == 0 && kSegment != 0);
  if constexpr (kNeverExpands) {
    return kDirectKernels<Codec, kSegment>;
  } else if constexpr (Codec::kBlock == 0 || Codec::kBlock == kSegment) {
    const bool direct =
        rows <= MostDirectRows<Codec>() && (Codec::kBlock == 0 || !has_offsets);
    return direct ? kDirectKernels<Codec, kSegment>
                  : kTallKernels<Codec, kSegment>;
  } else {
    return kTallKernels<Codec, kSegment>;
  }
}

template <typename Codec>
CodeKernels ChooseCodeKernels(int64_t rows, int64_t segment, bool has_offsets) {
  // No segment is longer than a block, and only plain nibbles have long blocks.
  if constexpr (Codec::kBlock == 0 && Codec::Codes::kBits == 4) {
    if (segment > kLongRun) {
      return ChooseForSegment<Codec, 0>(rows, has_offsets);
    }
  }
  if constexpr (Codec::kBlock != kShortRun) {
    if (segment >= kLongRun) {
      return ChooseForSegment<Codec, kLongRun>(rows, has_offsets);
    }
  }
  return ChooseForSegment<Codec, kShortRun>(rows, has_offsets);
}

template <typename Codec>
constexpr CodecKernels kCodecKernels = {ChooseCodeKernels<Codec>, Expand<Codec>,
                                        MultiplyFloats<Codec>,
                                        UnpackChunk<Codec>};

// A family's entry for a type in codecs/.
template <typename Type>
constexpr GgufCodec kCodecOf = {
    Type::kSource, Type::kLayout, PackGgufPanel<Type>,
    kCodecKernels<std::conditional_t<
        IsPlain(Type::kLayout), Plain<typename Type::Codes>, Compact<Type>>>};

template <int kPlainBits, int kCount>
constexpr BlockKernels MakeBlockKernels(const GgufCodec (&codecs)[kCount]) {
  return {kCodecKernels<Plain<BitCodes<kPlainBits>>>, codecs, kCount,
          PackFloatParts};
}

NARROWMM_END_KERNELS

#endif  // NARROWMM_INTERNAL_BLOCKWISE_KERNELS_INL_H_
