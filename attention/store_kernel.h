// The kernels that round keys and values for a cache.
//
// A block of Q8_0 gets the scale max|x| / 127, rounded to fp16, and the codes
// round(x / scale) within +-127. One of Q4_0 gets the scale e / -8, where e is
// the value of the largest magnitude, and the positive one if there are two.
// Its codes are from -8 to 7. With a NaN or an infinity, a block gets a scale
// of NaN and codes of 0.

#ifndef NARROWMM_ATTENTION_STORE_KERNEL_H_
#define NARROWMM_ATTENTION_STORE_KERNEL_H_

#include <cstddef>
#include <cstdint>

#include "narrowmm/attention/formats.h"

namespace narrowmm::internal {

struct KvStoreKernels {
  // Whether one of the values is finite, and would not be once it is stored.
  // `type` is not Q4_0.
  bool (*overflows)(KvType type, const float* values, int64_t size);
  void (*store)(KvType type, const float* values, int64_t size, std::byte* to);
};

}  // namespace narrowmm::internal

#endif  // NARROWMM_ATTENTION_STORE_KERNEL_H_
