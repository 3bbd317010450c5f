// From a GGUF type, as a file in codecs/ describes it, to its reader and its
// packing. A superblock is one of the file's blocks. Its header has a row for
// each of that block's fp16 parameters, and then rows of bytes. A type provides
//
//   Codes                    one of codes-inl.h
//   kSource, kLayout         how the file stores it, and how we do
//   kSteps                   the scales that a block can have
//   SourceQuad(block, quad)  the file's codes
//   SourceByte(block, i)     the header's row i of bytes, if it has any
//   OfBlock(header, block)   the Parameters, unless the layout is plain

#ifndef NARROWMM_INTERNAL_BLOCKWISE_GGUF_INL_H_
#define NARROWMM_INTERNAL_BLOCKWISE_GGUF_INL_H_

#include <cstddef>
#include <cstdint>
#include <cstring>

#include "narrowmm/base/float16.h"
#include "narrowmm/internal/blockwise/codes-inl.h"
#include "narrowmm/internal/blockwise/kernel.h"
#include "narrowmm/internal/blockwise/plain-inl.h"

NARROWMM_BEGIN_KERNELS

// One vector of channels in a superblock's header.
struct Header {
  NARROWMM_INLINE I32 Byte(int64_t row) const {
    return bytes.Values<uint8_t>(row * kPanelCols);
  }
  NARROWMM_INLINE F32 Unsigned(int64_t row) const {
    return IntToFloat(Byte(row));
  }
  NARROWMM_INLINE F32 Signed(int64_t row) const {
    return IntToFloat(bytes.Values<int8_t>(row * kPanelCols));
  }

  F32 first_half;
  F32 second_half;  // Negated if it has steps, which the types subtract.
  Lanes bytes;
};

// For a type whose one fp16 is the scale of each of its blocks.
struct OneScale {
  static constexpr ScaleSteps kSteps = {};

  static NARROWMM_INLINE Parameters OfBlock(const Header& header,
                                            int64_t /*block*/) {
    return Unshifted(header.first_half);
  }
};

template <typename Type>
struct Compact {
  using Codes = typename Type::Codes;
  static constexpr int kBlock = Type::kLayout.block;
  static constexpr bool kMayHaveShortScales = Type::kSource.halves > 0;
  static constexpr BlockForm kForm = Type::kLayout.form;

  static NARROWMM_INLINE BlockLayout Layout(const BlockLayout& /*stored*/) {
    return Type::kLayout;
  }

  static NARROWMM_INLINE Parameters Units(const Lanes& header) {
    const F32 second =
        kHalves > 1 ? header.Values<Float16>(kHalfRowBytes) : Splat(0.0f);
    return {kHalves > 0 ? header.Values<Float16>() : Splat(0.0f),
            Type::kSteps.most > 1 ? Negated(second) : second};
  }

  static NARROWMM_INLINE Parameters OfBlock(const BlockLayout& /*layout*/,
                                            const Lanes& header,
                                            const Parameters& units,
                                            int64_t block) {
    const Lanes bytes = {header.words + kHalves * kHalfRowBytes, header.first};
    return Type::OfBlock({units.scale, units.shift, bytes}, block);
  }

 private:
  static constexpr int kHalves = Type::kSource.halves;
  static constexpr int64_t kHalfRowBytes = kPanelCols * sizeof(Float16);
};

// One block of the file in each lane. Offsets count bytes from its start.
struct SourceBlock {
  // At 0, or a multiple of four from the codes.
  NARROWMM_INLINE I32 Word(int offset) const {
    return Load(words + CeilDiv(offset, 4) * kPanelCols);
  }

  // `bits` bits from `bit` up, counting on from an offset that Word takes.
  NARROWMM_INLINE I32 Bits(int offset, int bit, int bits) const {
    return ShiftedRight(Word(offset + bit / 32 * 4), bit % 32) &
           Splat((1 << bits) - 1);
  }

  // The same from any byte, where the words start at the block's own start.
  NARROWMM_INLINE I32 Field(int offset, int bit, int bits) const {
    return Bits(0, 8 * offset + bit, bits);
  }
  NARROWMM_INLINE I32 Byte(int offset) const { return Field(offset, 0, 8); }

  // A quad of codes that follow each other from `offset` on, low bits first.
  NARROWMM_INLINE I32 Consecutive(int offset, int bits, int quad) const {
    const I32 codes = Bits(offset, 4 * bits * quad, 4 * bits);
    const I32 pairs = codes | ShiftedLeft(codes, 16 - 2 * bits);
    return MovedBits(pairs | ShiftedLeft(pairs, 8 - bits), bits, 0);
  }

  // Most types store codes in planes. Each `width` bytes from `offset` on hold
  // `bits` bits of as many codes in their lowest bits, then of the next ones
  // above those, and so on. This gives a quad's bits, moved up to bit `to`.
  NARROWMM_INLINE I32 Plane(int offset, int width, int bits, int quad,
                            int to = 0) const {
    const int layer = 4 * quad / width;
    const int layers = 8 / bits;
    return MovedBits(Word(offset + layer / layers * width + 4 * quad % width),
                     bits, layer % layers * bits, to);
  }

  const int32_t* words;
};

// Lays the blocks of a panel's channels side by side, for SourceBlock.
template <typename Type>
class SourceSuperblock {
 public:
  NARROWMM_INLINE void Read(const SourceRows& source, int64_t superblock) {
    for (int64_t r = 0; r < source.rows; ++r) {
      const std::byte* const block =
          source.data + r * source.row_bytes + superblock * kSource.bytes;
      Unrolled<kWords>([&](int w) NARROWMM_LAMBDA {
        words_[w][r] =
            LoadUnaligned<int32_t>(block + Most(4 * w - kOverlap, 0));
      });
      Unrolled<kSource.halves>([&](int64_t h) NARROWMM_LAMBDA {
        halves_[h][r] = HalfOf(kSource, block, h);
      });
    }
  }

  NARROWMM_INLINE SourceBlock Block(int64_t lane) const {
    return {&words_[0][lane]};
  }

  // Returns where they end.
  NARROWMM_INLINE std::byte* WriteHalves(std::byte* to) const {
    std::memcpy(to, halves_, kSource.halves * sizeof(halves_[0]));
    return to + kSource.halves * sizeof(halves_[0]);
  }

 private:
  static constexpr GgufFormat kSource = Type::kSource;
  // By how much the second word overlaps the first, so that the codes start
  // one.
  static constexpr int kOverlap =
      RoundUp(kSource.codes_at, 4) - kSource.codes_at;
  static constexpr int kWords = (kSource.bytes + kOverlap) / 4;

  // Zeros stay for the channels that a last panel lacks.
  alignas(kCacheLine) int32_t words_[kWords][kPanelCols] = {};
  Float16 halves_[2][kPanelCols] = {};
};

template <typename Type>
NARROWMM_INLINE void PackLanes(const SourceBlock& block, int64_t lane,
                               std::byte* bytes) {
  using Codes = typename Type::Codes;
  constexpr BlockLayout kLayout = Type::kLayout;
  constexpr int kByteRows = kLayout.header_bytes - 2 * Type::kSource.halves;
  if constexpr (kByteRows > 0) {
    Unrolled<kByteRows>([&](int row) NARROWMM_LAMBDA {
      Store(reinterpret_cast<uint8_t*>(bytes) + row * kPanelCols + lane,
            Type::SourceByte(block, row) & Splat(0xFF));
    });
  }
  std::byte* const lines = bytes + kByteRows * kPanelCols + 4 * lane;
  Unrolled<kLayout.superblock / Codes::kGroup>([&](int group) NARROWMM_LAMBDA {
    I32 quads[Codes::kGroup / 4];
    Unrolled<Codes::kGroup / 4>([&](int quad) NARROWMM_LAMBDA {
      quads[quad] = Type::SourceQuad(block, group * Codes::kGroup / 4 + quad);
    });
    Codes::Encode(quads, lines + group * CodeBytes(kLayout, Codes::kGroup));
  });
}

template <typename Type>
void PackGgufPanel(const SourceRows& source, std::byte* panel) {
  constexpr int64_t kSourceBytes = kPanelCols * Type::kSource.bytes;
  SourceSuperblock<Type> blocks;
  // No hardware prefetcher follows so many rows at once.
  uintptr_t next_panel =
      reinterpret_cast<uintptr_t>(source.data) + kPanelCols * source.row_bytes;
  for (int64_t superblock = 0;
       superblock < source.cols / Type::kLayout.superblock; ++superblock) {
    blocks.Read(source, superblock);
    std::byte* const bytes =
        blocks.WriteHalves(panel + superblock * SuperblockBytes(Type::kLayout));
    for (int64_t lane = 0; lane < kPanelCols; lane += kLanes) {
      for (int64_t i = 0; i < kSourceBytes / kPanelVectors; i += kCacheLine) {
        PrefetchToL2(next_panel + i);
      }
      next_panel += kSourceBytes / kPanelVectors;
      if constexpr (IsStaged(Type::kLayout)) {
        Type::Pack(blocks.Block(lane), bytes + 4 * lane);
      } else {
        PackLanes<Type>(blocks.Block(lane), lane, bytes);
      }
    }
  }
}

NARROWMM_END_KERNELS

#endif  // NARROWMM_INTERNAL_BLOCKWISE_GGUF_INL_H_
