// Expanding a chunk of a panel for the macro-kernel: to a byte for each code,
// and f32 parameters for each segment.

#ifndef NARROWMM_INTERNAL_BLOCKWISE_EXPAND_INL_H_
#define NARROWMM_INTERNAL_BLOCKWISE_EXPAND_INL_H_

#include <cstddef>
#include <cstdint>

#include "narrowmm/internal/blockwise/codes-inl.h"
#include "narrowmm/internal/blockwise/kernel.h"
#include "narrowmm/internal/blockwise/plain-inl.h"

NARROWMM_BEGIN_KERNELS

// Writes the header of the segment at `place`. Returns where it ends.
template <typename Reader>
NARROWMM_INLINE std::byte* ExpandHeader(const BlockLayout& layout,
                                        const std::byte* panel,
                                        const RunPlace& place, std::byte* to) {
  const bool has_shifts = layout.form != BlockForm::kCentred;
  Unrolled<kPanelVectors>([&](int64_t v) NARROWMM_LAMBDA {
    const Lanes header = LanesAt(panel + place.header, v * kLanes);
    const Parameters block =
        Reader::OfBlock(layout, header, Reader::Units(header), place.block);
    StoreWords(to + 4 * v * kLanes, BitsOf(block.scale));
    if (has_shifts) {
      StoreWords(to + kLineBytes + 4 * v * kLanes, BitsOf(block.shift));
    }
  });
  return to + int64_t{2} * kLineBytes;
}

// Writes a short run's operands, from `first_quad` of the group at `lines` on.
// Returns where they end.
template <typename Codes>
NARROWMM_INLINE std::byte* ExpandRun(const std::byte* lines, int first_quad,
                                     std::byte* to) {
  constexpr int kLines = kShortRun / 4;
  Unrolled<kPanelVectors>([&](int64_t v) NARROWMM_LAMBDA {
    // All are read before any is stored, so that no word is loaded twice.
    I32 operands[kLines];
    Unrolled<kLines>([&](int line) NARROWMM_LAMBDA {
      operands[line] =
          Operand<Codes>(LanesAt(lines, v * kLanes), first_quad + line);
    });
    Unrolled<kLines>([&](int64_t line) NARROWMM_LAMBDA {
      StoreWords(to + line * kLineBytes + 4 * v * kLanes, operands[line]);
    });
  });
  return to + int64_t{kLines} * kLineBytes;
}

template <typename Reader>
void Expand(const BlockArgs& args, const std::byte* panel, Range chunk,
            std::byte* to) {
  using Codes = typename Reader::Codes;
  const BlockLayout layout = Reader::Layout(args.layout);
  const int64_t segment = args.segment;
  for (int64_t k = chunk.begin; k < chunk.end; k += Codes::kGroup) {
    const std::byte* const lines = panel + PlaceOf(layout, k).lines;
    Unrolled<Codes::kGroup / kShortRun>([&](int run) NARROWMM_LAMBDA {
      const int64_t at = k + int64_t{run} * kShortRun;
      if ((at & (segment - 1)) == 0) {
        to = ExpandHeader<Reader>(layout, panel, PlaceOf(layout, at), to);
      }
      to = ExpandRun<Codes>(lines, run * kShortRun / 4, to);
    });
  }
}

NARROWMM_END_KERNELS

#endif  // NARROWMM_INTERNAL_BLOCKWISE_EXPAND_INL_H_
