// What both implementations of the vector operations do 16 bytes at a time, in
// the compiler's own vectors.

#ifndef NARROWMM_INTERNAL_SIMD_PIECE_INL_H_
#define NARROWMM_INTERNAL_SIMD_PIECE_INL_H_

#include <cstdint>

#include "narrowmm/internal/runtime/sizes.h"
#include "narrowmm/internal/simd/target.h"

NARROWMM_BEGIN_KERNELS

using PieceOfShorts = uint16_t __attribute__((vector_size(16)));

// The entries of `table` that the uint16 at `indices` name. It reads the entry
// after a piece's first, because a load of four bytes needs no insertion.
template <int kPieces>
NARROWMM_INLINE void LookUpPieces(const uint16_t* table, const void* indices,
                                  PieceOfShorts (&found)[kPieces]) {
  using Words = uint32_t __attribute__((vector_size(16)));
#pragma GCC unroll 8
  for (int64_t i = 0; i < 8; ++i) {
#pragma GCC unroll 4
    for (int64_t p = 0; p < kPieces; ++p) {
      const uint16_t* const entry =
          table + LoadUnaligned<uint16_t>(static_cast<const char*>(indices) +
                                          16 * p + 2 * i);
      if (i == 0) {
        found[p] = reinterpret_cast<PieceOfShorts>(
            Words{LoadUnaligned<uint32_t>(entry)});
      } else {
        found[p][i] = *entry;
      }
#if defined(__x86_64__)
      // Or the compiler builds a tree, which takes half as many more steps.
      asm volatile("" : "+x"(found[p]));
#endif
    }
  }
}

NARROWMM_END_KERNELS

#endif  // NARROWMM_INTERNAL_SIMD_PIECE_INL_H_
