// The sparse kernels, compiled once for each instruction set.

#include <cstdint>

#include "narrowmm/internal/simd/loops-inl.h"
#include "narrowmm/spmm/kernel.h"

NARROWMM_BEGIN_KERNELS

constexpr int kStripVectors = Least(kSparseStripCols / kLanes, 8);
// How many entries ahead the rows of a large B are asked for.
constexpr int kLookAhead = 16;

// One row of a strip that is kWidth vectors wide, or with 0 narrower than one.
template <int kWidth>
class RowMath {
 public:
  static constexpr int kVectors = kWidth == 0 ? 1 : kWidth;
  using Sums = F32[kVectors];

  explicit NARROWMM_INLINE RowMath(const Strip& strip)
      : strip_(strip),
        count_(kWidth == 0 ? strip.cols : kLanes),
        c_last_(strip.cols - count_),
        b_last_(strip.b_is_copied ? (kVectors - 1) * kLanes : c_last_),
        first_bias_(strip.row_scales == nullptr ? strip.bias : nullptr) {}

  NARROWMM_INLINE void Start(int64_t row, Sums& sums) const {
    const F32 bias = BiasOf(first_bias_, row);
    Unrolled<kVectors>([&](int v) NARROWMM_LAMBDA { sums[v] = bias; });
  }

  NARROWMM_INLINE void Add(int64_t col, float value, Sums& sums) const {
    const float* b = strip_.b + col * strip_.b_stride;
    // Loads with one register in their address stay fused with the multiply.
    asm("" : "+r"(b));
    const F32 factor = Splat(value);
    Unrolled<kVectors>([&](int v) NARROWMM_LAMBDA {
      sums[v] = Fma(factor, LoadVector(b, v, b_last_), sums[v]);
    });
  }

  NARROWMM_INLINE void PrefetchRow(int64_t col) const {
    PrefetchStrip(strip_.b + col * strip_.b_stride);
  }

  NARROWMM_INLINE void PrefetchResult(int64_t row) const {
    PrefetchStrip(strip_.c + row * strip_.c_stride);
  }

  NARROWMM_INLINE void Finish(int64_t row, Sums& sums) const {
    float* const c = strip_.c + row * strip_.c_stride;
    if (strip_.row_scales != nullptr) {
      Unrolled<kVectors>([&](int v) NARROWMM_LAMBDA {
        sums[v] = Fma(Splat(strip_.row_scales[row]), sums[v],
                      BiasOf(strip_.bias, row));
      });
    }
    // All is read before any is written, since the last vector may overlap.
    if (strip_.accumulate) {
      Unrolled<kVectors>([&](int v) NARROWMM_LAMBDA {
        sums[v] = sums[v] + LoadVector(c, v, c_last_);
      });
    }
    const F32 min = Splat(strip_.min);
    const F32 max = Splat(strip_.max);
    Unrolled<kVectors>([&](int v) NARROWMM_LAMBDA {
      const F32 value = Clamped(sums[v], min, max);
      if (kWidth == 0) return Store(c, value, count_);
      Store(c + (v + 1 < kVectors ? v * kLanes : c_last_), value);
    });
  }

  NARROWMM_INLINE void CopyRow(int64_t row, float* to) const {
    Unrolled<kVectors>([&](int v) NARROWMM_LAMBDA {
      Store(to + v * kLanes,
            LoadVector(strip_.b + row * strip_.b_stride, v, b_last_));
    });
  }

 private:
  static NARROWMM_INLINE F32 BiasOf(const float* bias, int64_t row) {
    return Splat(bias != nullptr ? bias[row] : 0.0f);
  }

  NARROWMM_INLINE void PrefetchStrip(const float* row) const {
    const auto start = reinterpret_cast<uintptr_t>(row);
    Unrolled<CeilDiv(kVectors * kLanes * sizeof(float), kCacheLine)>(
        [&](int line) NARROWMM_LAMBDA { Prefetch(start + line * kCacheLine); });
    // A row that is not aligned ends in one more line.
    Prefetch(start + strip_.cols * sizeof(float) - 1);
  }

  NARROWMM_INLINE F32 LoadVector(const float* row, int v, int64_t last) const {
    if (kWidth == 0) return Load(row, count_);
    return Load(row + (v + 1 < kVectors ? v * kLanes : last));
  }

  Strip strip_;
  int64_t count_;
  int64_t c_last_;  // Where the last vector starts.
  int64_t b_last_;
  const float* first_bias_;  // Unless the bias comes last.
};

template <int kWidth>
struct StripKernel {
  using Math = RowMath<kWidth>;
  static constexpr int kVectors = Math::kVectors;
  // Pieces taken side by side, for chains enough to hide the latency of a FMA.
  static constexpr int kMostWays = kVectors > 4                 ? 1
                                   : kVectors <= kRegisters / 8 ? 4
                                                                : 2;
  static constexpr int kPiecesAhead = 2;

  static void Run(Strip& strip, int64_t rows, float* copy) {
    const Math math(strip);
    for (int64_t row = 0; row < rows; ++row) {
      math.CopyRow(row, copy + row * kVectors * kLanes);
    }
    strip.b = copy;
    strip.b_stride = kVectors * kLanes;
    strip.b_is_copied = true;
  }

  // Returns the entry after those of the pieces. With kPrefetch, `last` is the
  // matrix's last entry.
  template <int kWays, bool kPrefetch>
  static NARROWMM_INLINE const Entry* AddPieces(
      const Math& math, const Piece* pieces, const Entry* entry,
      const Entry* last, int64_t first_row, float* aside) {
    const Piece piece = pieces[0];
    const int64_t length = LengthOf(piece);
    // Copies, or each store would make the compiler read the pieces again.
    int64_t rows[kWays];
    Unrolled<kWays>([&](int way)
                        NARROWMM_LAMBDA { rows[way] = RowOf(pieces[way]); });
    const auto aside_of = [&](int way, int64_t v) NARROWMM_LAMBDA {
      return aside + rows[way] * kVectors * kLanes + v * kLanes;
    };
    F32 sums[kWays][kVectors];
    if ((piece & kFirstOfRow) != 0) {
      Unrolled<kWays>([&](int way) NARROWMM_LAMBDA {
        math.Start(first_row + rows[way], sums[way]);
      });
    } else {
      ForEachInTile<kWays, kVectors>([&](int way, int v) NARROWMM_LAMBDA {
        sums[way][v] = Load(aside_of(way, v));
      });
    }
    for (const Entry* const end = entry + length; entry < end; ++entry) {
      if (kPrefetch) {
        math.PrefetchRow(entry[Least(kLookAhead, last - entry)].col);
      }
      Unrolled<kWays>([&](int way) NARROWMM_LAMBDA {
        math.Add(entry[way * length].col, entry[way * length].value, sums[way]);
      });
    }
    if ((piece & kLastOfRow) != 0) {
      Unrolled<kWays>([&](int way) NARROWMM_LAMBDA {
        math.Finish(first_row + rows[way], sums[way]);
      });
    } else {
      ForEachInTile<kWays, kVectors>([&](int way, int v) NARROWMM_LAMBDA {
        Store(aside_of(way, v), sums[way][v]);
      });
    }
    return entry + (kWays - 1) * length;
  }

  // Adds the next pieces, as many as are twins up to kWays, and moves past
  // them.
  template <int kWays>
  static NARROWMM_INLINE void AddTwins(const Math& math, const Piece*& piece,
                                       const Piece* end, const Entry*& entry,
                                       int64_t first_row, float* aside) {
    if constexpr (kWays > 1) {
      Piece twins = end - piece >= kWays ? kTwin : 0;
      for (int way = 1; way < kWays && twins != 0; ++way) twins &= piece[way];
      if (twins == 0) {
        return AddTwins<kWays / 2>(math, piece, end, entry, first_row, aside);
      }
    }
    entry =
        AddPieces<kWays, false>(math, piece, entry, nullptr, first_row, aside);
    piece += kWays;
  }

  static void Run(const Strip& strip, const SparseArrays& a,
                  const BlockStart start, int64_t end_piece, float* aside) {
    const Math math(strip);
    const Piece* piece = a.pieces + start.piece;
    const Piece* const end = a.pieces + end_piece;
    const Entry* entry = a.entries + start.entry;
    if (strip.b_is_large) {
      const Entry* const last = a.entries + Most(a.entry_count - 1, 0);
      for (; piece < end; ++piece) {
        entry = AddPieces<1, true>(math, piece, entry, last, start.row, aside);
      }
    }
    // Pieces are in order of length, so no hardware prefetcher foresees their
    // rows. Only wide strips have the time for this.
    const Piece* const prefetch_end =
        kMostWays == 1 && strip.c_is_large && end - piece > kPiecesAhead
            ? end - kPiecesAhead
            : piece;
    while (piece < end) {
      if (piece < prefetch_end && (piece[kPiecesAhead] & kLastOfRow) != 0) {
        math.PrefetchResult(start.row + RowOf(piece[kPiecesAhead]));
      }
      AddTwins<kMostWays>(math, piece, end, entry, start.row, aside);
    }
  }

  template <typename Index>
  static void Run(const Strip& strip, const CsrArrays<Index>& arrays,
                  Range rows) {
    const Math math(strip);
    const CsrArrays<Index> a = arrays;
    const int64_t prefetch_end =
        strip.b_is_large ? a.offsets[rows.end] - kLookAhead : 0;
    for (int64_t row = rows.begin; row < rows.end; ++row) {
      F32 sums[kVectors];
      math.Start(row, sums);
      for (int64_t i = a.offsets[row], end = a.offsets[row + 1]; i < end; ++i) {
        if (i < prefetch_end) math.PrefetchRow(a.columns[i + kLookAhead]);
        math.Add(a.columns[i], a.values[i], sums);
      }
      math.Finish(row, sums);
    }
  }
};

// Calls the overload of Run that takes `args`, at the strip's width.
template <int kWidth, typename StripType, typename... Args>
void RunAtWidth(StripType& strip, Args... args) {
  if constexpr (kWidth > 0) {
    if (strip.cols < kLanes || strip.cols <= (kWidth - 1) * kLanes) {
      return RunAtWidth<kWidth - 1, StripType, Args...>(strip, args...);
    }
  }
  StripKernel<kWidth>::Run(strip, args...);
}

template <typename Column, typename Value>
void WidenEntries(const NarrowEntries& from, Range entries, Entry* to) {
  const auto* const columns =
      static_cast<const Column*>(from.columns) + entries.begin;
  const auto* const values =
      static_cast<const Value*>(from.values) + entries.begin;
  ForEachVector(Size(entries), [&](int64_t i, int64_t count) NARROWMM_LAMBDA {
    const I32 cols = Load(columns + i, count);
    I32 bits = cols;
    if constexpr (sizeof(Value) == 1) {
      bits = BitsOf(IntToFloat(Load(values + i, count)));
    } else {
      bits = BitsOf(Load(values + i, count));
    }
    StoreInTurn(to + i, cols, bits);
  });
}

template <typename Column>
constexpr auto WidenerOf(ElementType type) {
  return type == ElementType::kFp16   ? WidenEntries<Column, Float16>
         : type == ElementType::kBf16 ? WidenEntries<Column, BFloat16>
                                      : WidenEntries<Column, int8_t>;
}

inline void Widen(const NarrowEntries& from, Range entries, Entry* to) {
  (from.has_short_columns ? WidenerOf<uint16_t>(from.type)
                          : WidenerOf<int32_t>(from.type))(from, entries, to);
}

constexpr SparseKernels kKernels = {kLanes,
                                    kStripVectors,
                                    RunAtWidth<kStripVectors>,
                                    RunAtWidth<kStripVectors>,
                                    Widen,
                                    RunAtWidth<kStripVectors>,
                                    RunAtWidth<kStripVectors>};

NARROWMM_END_KERNELS

NARROWMM_EXPORT_KERNELS(SparseKernels);
