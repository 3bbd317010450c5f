// Decoders from one block of each quantized GGUF type to codes and parameters.
// `offsets` is null for the types that have none. docs/formats.md says which
// weights each becomes.

#ifndef NARROWMM_FORMATS_GGUF_BLOCKS_H_
#define NARROWMM_FORMATS_GGUF_BLOCKS_H_

#include <cstdint>
#include <cstring>

#include "narrowmm/base/float16.h"
#include "narrowmm/base/kernel.h"
#include "narrowmm/base/source_weights.h"

namespace narrowmm::internal::gguf {

inline float Half(const uint8_t* bytes) {
  return Widened(LoadUnaligned<Float16>(bytes));
}

// The low halves of kCount bytes, and then the high ones.
template <int kCount, typename Code>
void SplitNibbles(const uint8_t* __restrict bytes, Code* __restrict codes) {
  for (int i = 0; i < kCount; ++i) {
    codes[i] = bytes[i] & 15;
    codes[i + kCount] = bytes[i] >> 4;
  }
}

// Q4_0, and with an offset Q4_1.
template <bool kOffset>
void DecodeQ4(const uint8_t* block, uint8_t* codes, float* scales,
              float* offsets) {
  *scales = Half(block);
  if (kOffset) *offsets = Half(block + 2);
  SplitNibbles<16>(block + (kOffset ? 4 : 2), codes);
}

// Q5_0, and with an offset Q5_1.
template <bool kOffset>
void DecodeQ5(const uint8_t* block, int8_t* codes, float* scales,
              float* offsets) {
  *scales = Half(block);
  if (kOffset) *offsets = Half(block + 2);
  const uint8_t* const fifth_bits = block + (kOffset ? 4 : 2);
  SplitNibbles<16>(fifth_bits + 4, codes);
  for (int i = 0; i < 4; ++i) {
    // Each bit moves to its own byte. With no offset, a clear one is -16.
    constexpr uint64_t kEachByte = 0x0101010101010101;
    const uint8_t bits = kOffset ? fifth_bits[i] : ~fifth_bits[i];
    const uint64_t spread =
        ((bits * kEachByte & 0x8040201008040201) + 0x7F * kEachByte) >> 7 &
        kEachByte;
    const uint64_t eight = LoadUnaligned<uint64_t>(codes + 8 * i) |
                           spread * (kOffset ? 0x10 : 0xF0);
    std::memcpy(codes + 8 * i, &eight, sizeof(eight));
  }
}

inline void DecodeQ8(const uint8_t* block, int8_t* codes, float* scales,
                     float* /*offsets*/) {
  *scales = Half(block);
  std::memcpy(codes, block + 2, 32);
}

// Q4_K for unsigned codes, and Q5_K for signed ones.
template <typename Code>
void DecodeK(const uint8_t* __restrict block, Code* __restrict codes,
             float* scales, float* offsets) {
  constexpr bool kFiveBits = static_cast<Code>(-1) < 0;
  const float scale_unit = Half(block);
  const float offset_unit = -Half(block + 2);
  const uint8_t* const sixes = block + 4;
  for (int j = 0; j < 4; ++j) {
    scales[j] = scale_unit * (sixes[j] & 63);
    offsets[j] = offset_unit * (sixes[j + 4] & 63);
    scales[j + 4] = scale_unit * ((sixes[j + 8] & 15) | sixes[j] >> 6 << 4);
    offsets[j + 4] = offset_unit * (sixes[j + 8] >> 4 | sixes[j + 4] >> 6 << 4);
    SplitNibbles<32>(block + (kFiveBits ? 48 : 16) + 32 * j, codes + 64 * j);
  }
  for (int j = 0; j < 8 && kFiveBits; ++j) {
    const uint8_t bit = 1 << j;
    for (int i = 0; i < 32; ++i) {
      codes[32 * j + i] |= (block[16 + i] & bit) != 0 ? 16 : 0;
    }
  }
}

inline void DecodeQ6K(const uint8_t* __restrict block, int8_t* __restrict codes,
                      float* scales, float* /*offsets*/) {
  const float scale_unit = Half(block + 208);
  for (int j = 0; j < 16; ++j) {
    scales[j] = scale_unit * static_cast<int8_t>(block[192 + j]);
  }
  for (int half = 0; half < 2; ++half, codes += 128) {
    SplitNibbles<64>(block + 64 * half, codes);
    NARROWMM_UNROLL
    for (int j = 0; j < 4; ++j) {
      for (int i = 0; i < 32; ++i) {
        codes[32 * j + i] +=
            (block[128 + 32 * half + i] >> 2 * j & 3) * 16 - 32;
      }
    }
  }
}

}  // namespace narrowmm::internal::gguf

#endif  // NARROWMM_FORMATS_GGUF_BLOCKS_H_
