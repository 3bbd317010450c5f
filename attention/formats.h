// How a head's keys or values, and a mask, lie in memory.

#ifndef NARROWMM_ATTENTION_FORMATS_H_
#define NARROWMM_ATTENTION_FORMATS_H_

#include <cstddef>
#include <cstdint>

#include "narrowmm/attention/kv_type.h"

namespace narrowmm::internal {

constexpr int64_t kKvBlock = 32;
constexpr int64_t kQ8BlockBytes = 2 + kKvBlock;
constexpr int64_t kQ4BlockBytes = 2 + kKvBlock / 2;

constexpr bool IsQuantized(KvType type) {
  return type == KvType::kQ8 || type == KvType::kQ4;
}

// Also the size of an element that is not quantized.
constexpr int64_t AlignmentOf(KvType type) {
  return type == KvType::kF32 ? 4 : 2;
}

constexpr int64_t HeadBytes(KvType type, int64_t size) {
  if (!IsQuantized(type)) return size * AlignmentOf(type);
  return size / kKvBlock *
         (type == KvType::kQ8 ? kQ8BlockBytes : kQ4BlockBytes);
}

// An AttentionMask, with strides in bytes. Without one, `data` is null.
struct MaskRows {
  const std::byte* data = nullptr;
  KvType type = KvType::kF32;
  int64_t stride = 0;
  int64_t heads = 1;
  int64_t head_stride = 0;
};

// `head` is one of the queries'.
constexpr const std::byte* BiasAt(const MaskRows& mask, int64_t token,
                                  int64_t head, int64_t key) {
  return mask.data +
         (mask.heads == 1 ? 0 : head % mask.heads) * mask.head_stride +
         token * mask.stride + key * AlignmentOf(mask.type);
}

}  // namespace narrowmm::internal

#endif  // NARROWMM_ATTENTION_FORMATS_H_
