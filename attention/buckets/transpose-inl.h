// Transposing rows that lie anywhere.

#ifndef NARROWMM_ATTENTION_BUCKETS_TRANSPOSE_INL_H_
#define NARROWMM_ATTENTION_BUCKETS_TRANSPOSE_INL_H_

#include <cstddef>
#include <cstdint>
#include <utility>

#include "narrowmm/attention/buckets/kernel.h"
#include "narrowmm/attention/buckets/tile-inl.h"

NARROWMM_BEGIN_KERNELS

// Every set shuffles cheaply within so many bytes, and loads put the pieces of
// several rows side by side for free.
constexpr int kPieceBytes = 16;

template <typename T, int kBytes>
struct VectorOf {
  // GCC ignores the attribute in an alias.
  // NOLINTNEXTLINE(modernize-use-using)
  typedef T Type __attribute__((vector_size(kBytes)));
};
using Pieces = VectorOf<uint64_t, sizeof(F32)>::Type;

template <typename Vector, int... kLane>
NARROWMM_INLINE auto Joined(Vector a, Vector b,
                            std::integer_sequence<int, kLane...> /*lanes*/) {
  return __builtin_shufflevector(a, b, kLane...);
}

// The pieces at `offset` of kCount rows that are `step` apart in the list.
template <int kCount>
NARROWMM_INLINE auto LoadPieces(const std::byte* const* rows, int step,
                                int64_t offset) {
  if constexpr (kCount == 1) {
    VectorOf<uint64_t, kPieceBytes>::Type piece;
    __builtin_memcpy(&piece, *rows + offset, kPieceBytes);
    return piece;
  } else {
    return Joined(LoadPieces<kCount / 2>(rows, step, offset),
                  LoadPieces<kCount / 2>(rows + kCount / 2 * step, step, offset),
                  std::make_integer_sequence<int, 2 * kCount>());
  }
}

// Within each piece, the lower or upper halves of a and b, a T of each in turn.
template <typename T, int kHalf, int... kLane>
NARROWMM_INLINE Pieces Interleaved(
    Pieces a, Pieces b, std::integer_sequence<int, kLane...> /*lanes*/) {
  using Vector = typename VectorOf<T, sizeof(Pieces)>::Type;
  constexpr int kInPiece = kPieceBytes / sizeof(T);
  return __builtin_bit_cast(
      Pieces, __builtin_shufflevector(
                  __builtin_bit_cast(Vector, a), __builtin_bit_cast(Vector, b),
                  (kLane / kInPiece * kInPiece + kHalf * kInPiece / 2 +
                   kLane % kInPiece / 2 + kLane % 2 * sizeof...(kLane))...));
}

// One round of a transposition, on runs of kRun vectors.
template <typename T, int kRun, int kCount>
NARROWMM_INLINE void Interleave(Pieces (&square)[kCount]) {
  constexpr std::make_integer_sequence<int, sizeof(Pieces) / sizeof(T)> kAll;
  Pieces next[kCount];
  Unrolled<kCount / 2>([&](int i) NARROWMM_LAMBDA {
    const int first = i / kRun * 2 * kRun + i % kRun;
    next[2 * i] = Interleaved<T, 0>(square[first], square[first + kRun], kAll);
    next[2 * i + 1] =
        Interleaved<T, 1>(square[first], square[first + kRun], kAll);
  });
  Unrolled<kCount>([&](int i) NARROWMM_LAMBDA { square[i] = next[i]; });
}

// Transposes one piece of as many rows as a vector has units of kUnit bytes.
template <int kUnit>
NARROWMM_INLINE void TransposePieces(const std::byte* const* rows,
                                     int64_t offset, std::byte* to,
                                     int64_t pitch) {
  constexpr int kCount = kPieceBytes / kUnit;
  Pieces square[kCount];
  Unrolled<kCount>([&](int r) NARROWMM_LAMBDA {
    square[r] =
        LoadPieces<sizeof(Pieces) / kPieceBytes>(rows + r, kCount, offset);
  });
  if constexpr (kUnit == 2) Interleave<uint16_t, 1>(square);
  Interleave<uint32_t, 4 / kUnit>(square);
  Interleave<uint64_t, 8 / kUnit>(square);
  Unrolled<kCount>([&](int c) NARROWMM_LAMBDA {
    __builtin_memcpy(to + c * pitch, &square[c], sizeof(Pieces));
  });
}

// Unit u of each of the first kStrip rows goes to the line at to + u * pitch.
template <int kUnit>
[[gnu::noinline]] void TransposeStrip(ListedRows from, int64_t units, void* to,
                                      int64_t pitch) {
  constexpr int kCount = kPieceBytes / kUnit;
  constexpr int kRows = sizeof(Pieces) / kUnit;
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
  for (int r = 0; r < kStrip; r += kRows) {
    for (int64_t u = 0; u < units; u += kCount) {
      // The last piece overlaps the one before.
      const int64_t first = Least(u, units - kCount);
      TransposePieces<kUnit>(from.rows + r, from.offset + first * kUnit,
                             lines + first * pitch + r * kUnit, pitch);
    }
  }
}

NARROWMM_END_KERNELS

#endif  // NARROWMM_ATTENTION_BUCKETS_TRANSPOSE_INL_H_
