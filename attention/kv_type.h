#ifndef NARROWMM_ATTENTION_KV_TYPE_H_
#define NARROWMM_ATTENTION_KV_TYPE_H_

#include <cstdint>

namespace narrowmm {

inline constexpr int64_t kMaxHeadSize = 576;

// How keys or values are stored. The quantized types are GGUF's, in blocks of
// 32 values that start with an fp16 scale.
enum class KvType {
  kF16,
  kBf16,
  kF32,
  kQ8,  // Q8_0: 32 signed bytes follow.
  kQ4,  // Q4_0: 16 bytes follow. Byte i has 8 + value i, and above it i + 16.
};

}  // namespace narrowmm

#endif  // NARROWMM_ATTENTION_KV_TYPE_H_
