// Which of its two layouts a KvCache has. docs/formats.md describes them.

#ifndef NARROWMM_ATTENTION_KV_LAYOUT_H_
#define NARROWMM_ATTENTION_KV_LAYOUT_H_

#include <cstddef>
#include <cstdint>

#include "narrowmm/attention/formats.h"
#include "narrowmm/attention/host_cache.h"
#include "narrowmm/attention/kv_cache.h"
#include "narrowmm/attention/splits/kernel.h"

namespace narrowmm::internal {

inline int64_t ValueSize(const KvShape& shape) {
  return shape.value_size != 0 ? shape.value_size : shape.head_size;
}

inline bool IsInSplits(const KvShape& shape) {
  return shape.type == KvType::kF16 && shape.head_size <= kMostSplitHeadSize &&
         ValueSize(shape) == shape.head_size;
}

// Any other cache has a row for each token, with its keys and then its values.
inline HostCache RowsOf(const KvShape& shape, const std::byte* data,
                        int64_t length) {
  const int64_t key = HeadBytes(shape.type, shape.head_size);
  const int64_t value = HeadBytes(shape.type, ValueSize(shape));
  const int64_t row = shape.heads * (key + value);
  return {{data, shape.type, shape.head_size, row, key},
          {length == 0 ? data : data + shape.heads * key, shape.type,
           ValueSize(shape), row, value},
          shape.heads,
          length};
}

}  // namespace narrowmm::internal

#endif  // NARROWMM_ATTENTION_KV_LAYOUT_H_
