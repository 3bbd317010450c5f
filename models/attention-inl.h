// The attention of kernel.h. A text's keys are few and are used once, so they
// and the values are read where they lie, and only the queries are transposed.

#ifndef NARROWMM_MODELS_ATTENTION_INL_H_
#define NARROWMM_MODELS_ATTENTION_INL_H_

#include <cfloat>
#include <cstdint>

#include "narrowmm/internal/dense/products-inl.h"
#include "narrowmm/internal/math/functions-inl.h"
#include "narrowmm/internal/math/transpose-inl.h"
#include "narrowmm/models/kernel.h"

NARROWMM_BEGIN_KERNELS

constexpr int kQueryVectors = 3;
// Floats from one line of a block's queries to the next.
constexpr int64_t kLine = int64_t{kQueryVectors} * kLanes;
static_assert(kLine <= kMostQueryLanes);

// Element (r, i) is data[r * row_step + i * term_step].
struct Factors {
  const float* data;
  int64_t row_step;
  int64_t term_step;
};

// For each r in `rows` and each vector v, calls finish(r, v, sum), where the
// sum starts at start(r, v) and adds factors(r, i) times line i for each term.
template <int kVectors, int kRows = kRegisters / 4, typename Start,
          typename Finish>
NARROWMM_INLINE void MultiplyLines(Range rows, const Factors factors,
                                   const float* lines, int64_t terms,
                                   Start start, Finish finish) {
  int64_t first = rows.begin;
  for (; first + kRows <= rows.end; first += kRows) {
    F32 sums[kRows][kVectors];
    ForEachInTile<kRows, kVectors>([&](int r, int v) NARROWMM_LAMBDA {
      sums[r][v] = start(first + r, v);
    });
    const float* factor = factors.data + first * factors.row_step;
    for (int64_t i = 0; i < terms; ++i, factor += factors.term_step) {
      ForEachProduct<kRows, kVectors>(
          [&](int v)
              NARROWMM_LAMBDA { return Load(lines + i * kLine + v * kLanes); },
          [&](int r)
              NARROWMM_LAMBDA { return Splat(factor[r * factors.row_step]); },
          [&](int r, int v, F32 line, F32 a) NARROWMM_LAMBDA {
            sums[r][v] = AddProduct(sums[r][v], a, line);
          });
    }
    ForEachInTile<kRows, kVectors>([&](int r, int v) NARROWMM_LAMBDA {
      finish(first + r, v, sums[r][v]);
    });
  }
  if constexpr (kRows > 1) {
    MultiplyLines<kVectors, kRows / 2>({first, rows.end}, factors, lines, terms,
                                       start, finish);
  }
}

// Replaces the lines of the queries from `first` on by those of their results.
template <int kVectors>
[[gnu::noinline]] void AttendLines(const SelfAttentionArgs args, int64_t first,
                                   float* lines, float* scores) {
  const auto at = [](float* base, int64_t line, int v) NARROWMM_LAMBDA {
    return base + line * kLine + v * kLanes;
  };
  for (int64_t d = 0; d < args.head_size; ++d) {
    Unrolled<kVectors>([&](int v) NARROWMM_LAMBDA {
      Store(at(lines, d, v), Load(at(lines, d, v)) * Splat(args.scale));
    });
  }
  MultiplyLines<kVectors>(
      {0, args.tokens}, {args.key_rows, args.stride, 1}, lines, args.head_size,
      [&](int64_t key, int v) NARROWMM_LAMBDA {
        return args.bias != nullptr ? Load(args.bias + first + v * kLanes - key)
                                    : Splat(0.0f);
      },
      [&](int64_t key, int v, F32 score)
          NARROWMM_LAMBDA { Store(at(scores, key, v), score); });

  F32 largest[kVectors];
  F32 totals[kVectors];
  Unrolled<kVectors>([&](int v) NARROWMM_LAMBDA {
    largest[v] = Splat(-FLT_MAX);
    totals[v] = Splat(0.0f);
  });
  for (int64_t key = 0; key < args.tokens; ++key) {
    Unrolled<kVectors>([&](int v) NARROWMM_LAMBDA {
      largest[v] = MaxOf(Load(at(scores, key, v)), largest[v]);
    });
  }
  for (int64_t key = 0; key < args.tokens; ++key) {
    F32 weights[kVectors];
    // The floor keeps subnormals, which are slow, out of the products.
    Unrolled<kVectors>([&](int v) NARROWMM_LAMBDA {
      weights[v] = MaxOf(Splat(-64.0f), Load(at(scores, key, v)) - largest[v]);
    });
    Exp2InRange(weights);
    Unrolled<kVectors>([&](int v) NARROWMM_LAMBDA {
      Store(at(scores, key, v), weights[v]);
      totals[v] = totals[v] + weights[v];
    });
  }

  alignas(kCacheLine) float shares[kLine];
  Unrolled<kVectors>([&](int v) NARROWMM_LAMBDA {
    Store(at(shares, 0, v), Splat(1.0f) / totals[v]);
  });
  MultiplyLines<kVectors>(
      {0, args.head_size}, {args.value_rows, 1, args.stride}, scores,
      args.tokens, [&](int64_t, int) NARROWMM_LAMBDA { return Splat(0.0f); },
      [&](int64_t d, int v, F32 sum) NARROWMM_LAMBDA {
        Store(at(lines, d, v), sum * Load(at(shares, 0, v)));
      });
}

inline void Attend(const SelfAttentionArgs& args) {
  float* const lines = args.scratch;
  float* const scores = lines + args.head_size * kLine;
  for (int64_t first = 0; first < args.queries;) {
    const int64_t left = CeilDiv(args.queries - first, kLanes);
    // A single vector is bound by its loads, so four go as two and two.
    const int64_t vectors = left == 4 ? 2 : Least(left, kQueryVectors);
    const auto each_vector = [&](auto body) NARROWMM_LAMBDA {
      for (int64_t v = 0; v < vectors; ++v) {
        const int64_t row = first + v * kLanes;
        body(args.query_rows + row * args.stride,
             Least(kLanes, args.queries - row), lines + v * kLanes);
      }
    };
    each_vector([&](float* rows, int64_t count, float* own) NARROWMM_LAMBDA {
      RowsToLines<kLine>(rows, args.stride, count, args.head_size, own);
    });
    constexpr decltype(&AttendLines<1>) kByWidth[] = {
        AttendLines<1>, AttendLines<2>, AttendLines<3>};
    kByWidth[vectors - 1](args, first, lines, scores);
    each_vector([&](float* rows, int64_t count, float* own) NARROWMM_LAMBDA {
      LinesToRows<kLine>(own, count, args.head_size, rows, args.stride);
    });
    first += vectors * kLanes;
  }
}

NARROWMM_END_KERNELS

#endif  // NARROWMM_MODELS_ATTENTION_INL_H_
