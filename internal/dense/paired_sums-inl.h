// A micro-tile of integer sums on Arm's matrix product, each of whose vectors
// has two rows by two channels.

#ifndef NARROWMM_INTERNAL_DENSE_PAIRED_SUMS_INL_H_
#define NARROWMM_INTERNAL_DENSE_PAIRED_SUMS_INL_H_

#include <cstddef>
#include <cstdint>
#include <cstring>

#include "narrowmm/internal/dense/products-inl.h"

NARROWMM_BEGIN_KERNELS

[[maybe_unused]] constexpr bool kHasMatrixProducts = kThisSet == Isa::kNeonI8mm;
template <typename Vector>
Vector AddMatrixProducts(Vector sum, Vector a, Vector b);

// The product takes this many k, and so two lines, at a time.
constexpr int kOctet = 8;

// A packed run holds, octet after octet, the codes of each row. An odd last row
// is paired with whatever follows it, and a tile ends with room for that.
template <int kRun>
NARROWMM_INLINE void StoreOctets(const void* codes, int64_t row, int64_t rows,
                                 std::byte* run) {
  for (int64_t k = 0; k < kRun; k += kOctet) {
    std::memcpy(run + k * rows + row * kOctet,
                static_cast<const std::byte*>(codes) + k, kOctet);
  }
}

// The octets of the first or the last two channels of a vector, from its words
// in two lines.
NARROWMM_INLINE I32 OctetsOf(I32 first_line, I32 second_line, int half) {
  return half == 0 ? Interleaved<int32_t, false>(first_line, second_line)
                   : Interleaved<int32_t, true>(first_line, second_line);
}

template <int kRows, int kVectors>
class PairedSums {
 public:
  // Each row's sums start at start(r).
  template <typename Starts>
  NARROWMM_INLINE void Start(Starts start) {
    Unrolled<kPairs>([&](int p) NARROWMM_LAMBDA {
      alignas(sizeof(I32)) std::byte both[sizeof(I32)];
      StoreWords(both, Interleaved<int64_t, false>(
                           Splat(start(2 * p)),
                           Splat(start(Least(2 * p + 1, kRows - 1)))));
      // Copying a register would take a turn of the pipes that multiply.
      Unrolled<2 * kVectors>([&](int j) NARROWMM_LAMBDA {
        asm volatile("" : "+m"(both));
        sums_[p][j] = LoadWords(both);
      });
    });
  }

  // Adds one octet of each row, at `x`, times octets(v, half).
  template <typename Octets>
  NARROWMM_INLINE void Add(const std::byte* x, Octets octets) {
    ForEachProduct<kPairs, 2 * kVectors>(
        [&](int j) NARROWMM_LAMBDA { return octets(j / 2, j % 2); },
        [&](int64_t p)
            NARROWMM_LAMBDA { return LoadWords(x + 2 * p * kOctet); },
        [&](int p, int j, auto w, auto a) NARROWMM_LAMBDA {
          sums_[p][j] = AddMatrixProducts(sums_[p][j], a, w);
          KeepInRegister(sums_[p][j]);
        });
  }

  // With a channel in each lane again.
  NARROWMM_INLINE I32 Row(int64_t r, int64_t v) const {
    const I32 first = sums_[r / 2][2 * v];
    const I32 last = sums_[r / 2][2 * v + 1];
    return r % 2 == 0 ? Interleaved<int64_t, false>(first, last)
                      : Interleaved<int64_t, true>(first, last);
  }

 private:
  static constexpr int kPairs = CeilDiv(kRows, 2);

  I32 sums_[kPairs][2 * kVectors];
};

NARROWMM_END_KERNELS

#endif  // NARROWMM_INTERNAL_DENSE_PAIRED_SUMS_INL_H_
