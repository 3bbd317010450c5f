// The reader of plain layouts, whose header holds one block's scales and
// shifts as they are. The sizes are the layout's, and known only at run time.
//
// A reader is how the kernels see a panel. It provides
//
//   Codes                    one of codes-inl.h
//   kBlock                   the size of a block, or 0 if the layout says
//   kMayHaveShortScales      whether a scale is an fp16 times at most a byte,
//                            unless the layout says f32
//   kForm                    the form, unless kBlock is 0
//   Layout(stored)           the layout, as a constant where it is one
//   Units(header)            what the blocks of a superblock share
//   OfBlock(layout, header, units, block)

#ifndef NARROWMM_INTERNAL_BLOCKWISE_PLAIN_INL_H_
#define NARROWMM_INTERNAL_BLOCKWISE_PLAIN_INL_H_

#include <cstdint>

#include "narrowmm/base/float16.h"
#include "narrowmm/internal/blockwise/codes-inl.h"
#include "narrowmm/internal/blockwise/layout.h"

NARROWMM_BEGIN_KERNELS

// Of one block. With no shift in the form, `shift` is unspecified.
struct Parameters {
  F32 scale;
  F32 shift;
};

NARROWMM_INLINE Parameters Unshifted(F32 scale) { return {scale, scale}; }

template <typename StoredCodes>
struct Plain {
  using Codes = StoredCodes;
  static constexpr int kBlock = 0;
  static constexpr bool kMayHaveShortScales = true;

  static NARROWMM_INLINE BlockLayout Layout(const BlockLayout& stored) {
    BlockLayout layout = stored;
    layout.code_bits = Codes::kBits;
    return layout;
  }

  static NARROWMM_INLINE Parameters Units(const Lanes& /*header*/) {
    return Unshifted(Splat(0.0f));
  }

  static NARROWMM_INLINE Parameters OfBlock(const BlockLayout& layout,
                                            const Lanes& header,
                                            const Parameters& /*units*/,
                                            int64_t /*block*/) {
    const F32 scale = Row(header, 0, layout.scale_bytes);
    if (layout.form == BlockForm::kCentred) return Unshifted(scale);
    if (layout.form == BlockForm::kZeroPoint && layout.shift_bytes == 1) {
      return {scale, IntToFloat(header.Values<int8_t>(kPanelCols *
                                                      layout.scale_bytes))};
    }
    return {scale,
            Row(header, kPanelCols * layout.scale_bytes, layout.shift_bytes)};
  }

 private:
  static NARROWMM_INLINE F32 Row(const Lanes& header, int64_t offset,
                                 int bytes) {
    return bytes == 2 ? header.Values<Float16>(offset)
                      : header.Values<float>(offset);
  }
};

NARROWMM_END_KERNELS

#endif  // NARROWMM_INTERNAL_BLOCKWISE_PLAIN_INL_H_
