// The reduce kernels, compiled once for each instruction set.

#include <cstdint>
#include <type_traits>

#include "narrowmm/internal/simd/loops-inl.h"
#include "narrowmm/reduce/kernel.h"

NARROWMM_BEGIN_KERNELS

// Calls add(col, count) for each vector of a row, and prefetch(col) for each
// cache line.
template <typename T, typename Add, typename Fetcher>
NARROWMM_INLINE void ForEachLine(int64_t cols, Add add, Fetcher prefetch) {
  constexpr int64_t kLineCols = kCacheLine / sizeof(T);
  int64_t col = 0;
  for (; col + kLineCols <= cols; col += kLineCols) {
    prefetch(col);
    Unrolled<kLineCols / kLanes>(
        [&](int v) NARROWMM_LAMBDA { add(col + v * kLanes, kLanes); });
  }
  if (col < cols) prefetch(col);
  ForEachVector(cols - col, [&](int64_t i, int64_t count)
                                NARROWMM_LAMBDA { add(col + i, count); });
}

// A tree of eight rows, with the branches that are not yet joined in L1.
template <bool kFirst, typename T>
NARROWMM_INLINE void AddRowsOneByOne(const WideRows<T>& in, int64_t row,
                                     float* sums) {
  constexpr int64_t kLeadBytes = 8192;
  constexpr int kLevels = 3;
  const int64_t lead =
      CeilDiv(kLeadBytes, in.part_cols * sizeof(T)) * in.stride * sizeof(T);
  alignas(kCacheLine) float branches[kLevels][kStripCols];
  ForEachConstant<8>([&](auto r) NARROWMM_LAMBDA {
    // It ends as many branches as its number has trailing ones.
    constexpr int kEnded = __builtin_ctz(~decltype(r)::value);
    const T* const from = in.data + (row + r) * in.stride;
    const auto add = [&](int64_t col, int64_t count) NARROWMM_LAMBDA {
      F32 sum = Load(from + col, count);
      Unrolled<kEnded>([&](int level) NARROWMM_LAMBDA {
        sum = Load(branches[level] + col) + sum;
      });
      if constexpr (kEnded < kLevels) {
        Store(branches[kEnded] + col, sum);
      } else {
        Store(sums + col, kFirst ? sum : Load(sums + col) + sum);
      }
    };
    ForEachLine<T>(in.part_cols, add, [&](int64_t col) NARROWMM_LAMBDA {
      Prefetch(reinterpret_cast<uintptr_t>(from + col) + lead);
    });
  });
}

// Adds kRows rows from `row` on to `sums`, or with kFirst starts them.
template <int kRows, bool kFirst, Fetch kFetch, typename T>
NARROWMM_INLINE void AddTree(const WideRows<T>& in, int64_t row, float* sums) {
  if constexpr (kFetch == Fetch::kOneByOne && kRows == 8) {
    return AddRowsOneByOne<kFirst>(in, row, sums);
  }
  constexpr int64_t kLineCols = kCacheLine / sizeof(T);
  const int64_t stride = in.stride;
  const int64_t cols = in.part_cols;
  // The hardware follows so many streams too late, the more so if they are
  // short.
  const int64_t lead = Least(cols, 4 * kLineCols);
  for (int64_t part = 0; part < in.parts; ++part, sums += cols) {
    const T* const first = in.data + row * stride + part * in.part_stride;
    const auto add = [&](int64_t col, int64_t count) NARROWMM_LAMBDA {
      const F32 tree = SumPairwise<kRows>([&](int r) NARROWMM_LAMBDA {
        return Load(first + r * stride + col, count);
      });
      // Lanes past `count` belong to the next part, and get zeros added.
      Store(sums + col, kFirst ? tree : Load(sums + col) + tree);
    };
    const auto prefetch = [&](int64_t col) NARROWMM_LAMBDA {
      if (kFetch == Fetch::kUnaided) return;
      const int64_t ahead =
          col + lead < cols ? col + lead : col + lead - cols + kRows * stride;
      Unrolled<kRows>([&](int r) NARROWMM_LAMBDA {
        Prefetch(reinterpret_cast<uintptr_t>(first + r * stride) +
                 ahead * sizeof(T));
      });
    };
    ForEachLine<T>(cols, add, prefetch);
  }
}

constexpr int64_t kLeafRows = 64;

// Calls add(first row, height) for each tree from `row` to `end`, with the
// height as an std::integral_constant.
template <int kHeight = 8, typename Add>
NARROWMM_INLINE void ForEachTree(int64_t row, int64_t end, Add add) {
  for (; row + kHeight <= end; row += kHeight) {
    add(row, std::integral_constant<int, kHeight>());
  }
  if constexpr (kHeight > 1) ForEachTree<kHeight / 2>(row, end, add);
}

// For one leaf that is in the cache: goes down a few vectors at a time, with
// their sums in registers. Returns how many columns it has done.
template <typename T>
NARROWMM_INLINE int64_t AddShortColumns(const WideRows<T>& in, double* totals) {
  constexpr int kVectors = kRegisters / 2;
  constexpr int kWidth = kVectors * kLanes;
  int64_t col = 0;
  for (; col + kWidth <= in.part_cols; col += kWidth) {
    F32 sums[kVectors];
    Unrolled<kVectors>([&](int v) NARROWMM_LAMBDA { sums[v] = Splat(0.0f); });
    ForEachTree(0, in.rows, [&](int64_t row, auto height) NARROWMM_LAMBDA {
      const T* const first = in.data + row * in.stride + col;
      Unrolled<kVectors>([&](int v) NARROWMM_LAMBDA {
        sums[v] =
            sums[v] +
            SumPairwise<decltype(height)::value>([&](int r) NARROWMM_LAMBDA {
              return Load(first + r * in.stride + v * kLanes);
            });
        KeepInRegister(sums[v]);
      });
    });
    alignas(kCacheLine) float spilled[kWidth];
    Unrolled<kVectors>(
        [&](int v) NARROWMM_LAMBDA { Store(spilled + v * kLanes, sums[v]); });
    for (int i = 0; i < kWidth; ++i) totals[col + i] += spilled[i];
  }
  return col;
}

// Goes along the rows, which memory delivers fastest.
template <Fetch kFetch, typename T>
[[gnu::noinline]] void AddStreamedColumns(const WideRows<T>& rows,
                                          double* totals) {
  const WideRows<T> in = rows;
  const int64_t width = in.parts * in.part_cols;
  alignas(kCacheLine) float sums[kStripCols + kLanes];
  Store(sums + width, Splat(0.0f));
  for (int64_t row = 0; row < in.rows;) {
    const int64_t end = Least(row + kLeafRows, in.rows);
    if (row + 8 <= end) {
      AddTree<8, true, kFetch>(in, row, sums);
      row += 8;
    } else {
      __builtin_memset(sums, 0, width * sizeof(float));
    }
    ForEachTree(row, end, [&](int64_t first, auto height) NARROWMM_LAMBDA {
      AddTree<decltype(height)::value, false, kFetch>(in, first, sums);
    });
    row = end;
    for (int64_t col = 0; col < width; ++col) totals[col] += sums[col];
  }
}

template <typename T>
void AddColumns(const WideRows<T>& rows, double* totals) {
  if (rows.fetch == Fetch::kUnaided) {
    return AddStreamedColumns<Fetch::kUnaided>(rows, totals);
  }
  if (rows.fetch == Fetch::kOneByOne) {
    return AddStreamedColumns<Fetch::kOneByOne>(rows, totals);
  }
  WideRows<T> in = rows;
  int64_t done = 0;
  if (in.parts == 1 && in.rows > 0 && in.rows <= kLeafRows &&
      in.rows * in.stride <= kCachedBytes / int64_t{sizeof(T)}) {
    done = AddShortColumns(in, totals);
    in.data += done;
    in.part_cols -= done;
  }
  AddStreamedColumns<Fetch::kPrefetched>(in, totals + done);
}

template <typename T>
void SumRows(const T* in, int64_t stride, int64_t rows, int64_t cols,
             double* totals) {
  for (int64_t r = 0; r < rows; ++r) {
    totals[r] =
        SumInFixedOrder(cols, [&](int64_t col, int64_t count) NARROWMM_LAMBDA {
          return Load(in + r * stride + col, count);
        });
  }
}

inline void Finish(const double* totals, int64_t size, float scale,
                   bool accumulate, float* out) {
  for (int64_t i = 0; i < size; ++i) {
    out[i] = __builtin_fmaf(scale, static_cast<float>(totals[i]),
                            accumulate ? out[i] : 0);
  }
}

template <typename T>
constexpr ReduceKernelSet<T> kKernelSet = {AddColumns<T>, SumRows<T>};

constexpr ReduceKernels kKernels = {kKernelSet<Float16>, kKernelSet<BFloat16>,
                                    kKernelSet<float>, Finish};

NARROWMM_END_KERNELS

NARROWMM_EXPORT_KERNELS(ReduceKernels);
