// Bit fields in lines. The low halves of a channel's words form one stream of
// bits, line after line, and the high halves another. So one shift serves a
// pair of fields.

#ifndef NARROWMM_INTERNAL_BLOCKWISE_CODECS_FIELDS_INL_H_
#define NARROWMM_INTERNAL_BLOCKWISE_CODECS_FIELDS_INL_H_

#include <cstddef>
#include <cstdint>

#include "narrowmm/internal/blockwise/codes-inl.h"

NARROWMM_BEGIN_KERNELS

// The pair of fields that start at bit `at` of the streams.
NARROWMM_INLINE I32 ReadFields(const Lanes& lines, int64_t at, int bits) {
  const int from = static_cast<int>(at % 16);
  const int here = static_cast<int>(Least(bits, 16 - from));
  const I32 low =
      MovedBits<uint16_t>(lines.Words(at / 16 * kLineBytes), here, from);
  if (here == bits) return low;
  return low | MovedBits<uint16_t>(lines.Words((at / 16 + 1) * kLineBytes),
                                   bits - here, 0, here);
}

// Appends pairs of fields, which must fill whole lines in the end.
class FieldWriter {
 public:
  NARROWMM_INLINE explicit FieldWriter(std::byte* lines)
      : low_(Splat(0)), high_(low_), lines_(lines) {}

  // Each has no more than `bits` bits, up to 16.
  NARROWMM_INLINE void Add(I32 low, I32 high, int bits) {
    low_ = low_ | ShiftedLeft(low, filled_);
    high_ = high_ | ShiftedLeft(high, filled_);
    filled_ += bits;
    if (filled_ < 16) return;
    StoreWords(lines_, (low_ & Splat(0xFFFF)) | ShiftedLeft(high_, 16));
    lines_ += kLineBytes;
    low_ = ShiftedRight(low_, 16);
    high_ = ShiftedRight(high_, 16);
    filled_ -= 16;
  }

 private:
  I32 low_;
  I32 high_;
  std::byte* lines_;
  int filled_ = 0;
};

NARROWMM_END_KERNELS

#endif  // NARROWMM_INTERNAL_BLOCKWISE_CODECS_FIELDS_INL_H_
