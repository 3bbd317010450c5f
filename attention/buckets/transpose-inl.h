// Transposing rows that lie anywhere.

#ifndef NARROWMM_ATTENTION_BUCKETS_TRANSPOSE_INL_H_
#define NARROWMM_ATTENTION_BUCKETS_TRANSPOSE_INL_H_

#include <cstddef>
#include <cstdint>

#include "narrowmm/attention/buckets/kernel.h"
#include "narrowmm/attention/buckets/tile-inl.h"

NARROWMM_BEGIN_KERNELS

// Every set shuffles cheaply within a piece, and loads can put the pieces of
// several rows side by side.
constexpr int kPieceBytes = 16;
// Of a Lookahead, for each square of pieces.
constexpr int kTurnsOfPiece = 2;

// One round of a transposition, on runs of kRun vectors.
template <typename T, int kRun, int kCount>
NARROWMM_INLINE void Interleave(I32 (&square)[kCount]) {
  I32 next[kCount];
  Unrolled<kCount / 2>([&](int i) NARROWMM_LAMBDA {
    const int first = i / kRun * 2 * kRun + i % kRun;
    next[2 * i] = Interleaved<T, false>(square[first], square[first + kRun]);
    next[2 * i + 1] = Interleaved<T, true>(square[first], square[first + kRun]);
  });
  Unrolled<kCount>([&](int i) NARROWMM_LAMBDA { square[i] = next[i]; });
}

// Transposes one piece of as many rows as a vector has units of kUnit bytes.
template <int kUnit>
NARROWMM_INLINE void TransposePieces(const std::byte* const* rows,
                                     int64_t offset, std::byte* to,
                                     int64_t pitch) {
  constexpr int kCount = kPieceBytes / kUnit;
  I32 square[kCount];
  Unrolled<kCount>([&](int r) NARROWMM_LAMBDA {
    square[r] = LoadPieces([&](int piece) NARROWMM_LAMBDA {
      return rows[piece * kCount + r] + offset;
    });
  });
  if constexpr (kUnit == 2) Interleave<uint16_t, 1>(square);
  Interleave<uint32_t, 4 / kUnit>(square);
  Interleave<uint64_t, 8 / kUnit>(square);
  Unrolled<kCount>(
      [&](int c) NARROWMM_LAMBDA { StoreWords(to + c * pitch, square[c]); });
}

// Those that TransposeStrip takes, for rows of so many bytes.
constexpr int64_t TurnsOfStrip(int64_t bytes, int64_t unit = 2) {
  return CeilDiv(bytes, kPieceBytes) * unit / 2 * kTurnsOfPiece;
}

// Unit u of each of the first kStrip rows goes to the line at to + u * pitch.
template <int kUnit>
[[gnu::noinline]] void TransposeStrip(ListedRows from, int64_t units, void* to,
                                      int64_t pitch, Lookahead& shared) {
  constexpr int kCount = kPieceBytes / kUnit;
  constexpr int kRows = sizeof(I32) / kUnit;
  auto* const lines = static_cast<std::byte*>(to);
  if (units < kCount) {
    for (int r = 0; r < kStrip; ++r) {
      for (int64_t u = 0; u < units; ++u) {
        __builtin_memcpy(lines + u * pitch + r * kUnit,
                         from.rows[r] + from.offset + u * kUnit, kUnit);
      }
    }
    return;
  }
  Lookahead ahead = shared;
  for (int r = 0; r < kStrip; r += kRows) {
    for (int64_t u = 0; u < units; u += kCount) {
      // The last piece overlaps the one before.
      const int64_t first = Least(u, units - kCount);
      TransposePieces<kUnit>(from.rows + r, from.offset + first * kUnit,
                             lines + first * pitch + r * kUnit, pitch);
      Unrolled<kTurnsOfPiece>([&](int) NARROWMM_LAMBDA { Turn(ahead); });
    }
  }
  Advance(shared, ahead);
}

NARROWMM_END_KERNELS

#endif  // NARROWMM_ATTENTION_BUCKETS_TRANSPOSE_INL_H_
