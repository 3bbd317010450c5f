// The two kernels that only encoders need.
//
// The rotation is the Walsh-Hadamard transform of each 128 values, in steps of
// 1, 2, 4 and so on: the pair (a, b) becomes (a + b, a - b). Applied to both
// operands, it multiplies a product by 128. It spreads an outlier over its
// block, so that one scale for a whole row loses little in int8.
//
// Attention has a query in each lane. With q times `scale`,
//
//   score = the chain of fma(key[d], q[d], score), from the bias or 0
//   weight = 2^max(score - the largest, -64)
//   out[d] = (the chain of fma(value[d], weight, out[d])) * (1 / the weights'
//            sum), both in the order of the keys

#ifndef NARROWMM_MODELS_KERNEL_H_
#define NARROWMM_MODELS_KERNEL_H_

#include <cstdint>

#include "narrowmm/internal/runtime/sizes.h"

namespace narrowmm::internal {

constexpr int64_t kRotationBlock = 128;

// A row is padded with zeros to this size.
static constexpr int64_t RotatedSize(int64_t size) {
  return RoundUp(size, kRotationBlock);
}

constexpr float kLog2OfE = 1.44269504f;

// The most queries that the kernel takes at a time, on any CPU.
constexpr int64_t kMostQueryLanes = 48;

// Of one head's biases. Entry max_tokens + query - key belongs to that pair.
static constexpr int64_t RelativeBiasSize(int64_t max_tokens) {
  return 2 * max_tokens + kMostQueryLanes;
}

// One head of one text, whose first `queries` tokens see all of `tokens`.
struct SelfAttentionArgs {
  int64_t queries;
  int64_t tokens;
  int64_t head_size;
  float* query_rows;  // The results replace them.
  const float* key_rows;
  const float* value_rows;
  int64_t stride;  // Of those three.
  // These two include the factor kLog2OfE.
  float scale;
  const float* bias;  // Null, or the entry for a query and its own key.
  float* scratch;     // SelfAttentionScratch floats.
};

static constexpr int64_t SelfAttentionScratch(int64_t tokens,
                                              int64_t head_size) {
  return (tokens + head_size) * kMostQueryLanes;
}

struct EncoderKernels {
  // In place, for whole blocks.
  void (*rotate)(float* values, int64_t size);
  // Rotates a row into `staging`, and maps the largest magnitude to the code
  // 127. Both take RotatedSize(size). Returns what a code stands for, over 128,
  // or NaN if a value is not finite.
  float (*rotate_and_quantize)(const float* values, int64_t size,
                               float* staging, int8_t* codes);
  void (*attend)(const SelfAttentionArgs& args);
};

}  // namespace narrowmm::internal

#endif  // NARROWMM_MODELS_KERNEL_H_
