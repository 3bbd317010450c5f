// Writing keys and values to the cache.

#include <cstdint>
#include <optional>

#include "narrowmm/attention/attention.h"
#include "narrowmm/base/status.h"
#include "narrowmm/llama_cpp/ops/ops.h"
#include "narrowmm/llama_cpp/tensors.h"

namespace narrowmm::llama_cpp {

std::optional<KvType> KvTypeOf(const Node& tensor) {
  switch (tensor.type) {
    case Type::kF16:
      return KvType::kF16;
    case Type::kBf16:
      return KvType::kBf16;
    case Type::kF32:
      return KvType::kF32;
    case Type::kQ8:
      return KvType::kQ8;
    case Type::kQ4:
      return KvType::kQ4;
    default:
      return std::nullopt;
  }
}

MaybeStep CacheRowsStep(const Node& node) {
  const Node& x = *node.src[0];
  const std::optional<KvType> type = KvTypeOf(node);
  if (!type.has_value() || IsExact(node) || !IsDense(x, 1)) return std::nullopt;
  const int64_t bytes = node.encoding->BytesFor(x.ne[0]);
  return SimpleStep(
      node, SourcesOf(node), ElementsOf(x),
      [&node, &x, kv_type = *type, bytes](const Thread& thread) {
        const Node& indices = *node.src[1];
        const Part own = thread.PartOf(RowsOf(x));
        for (int64_t i = own.first; i < own.end(); ++i) {
          const int64_t i1 = i % x.ne[1];
          const int64_t i2 = i / x.ne[1] % x.ne[2];
          const int64_t i3 = i / x.ne[1] / x.ne[2];
          const void* const index =
              At<char>(indices, i1, i2 % indices.ne[1], i3 % indices.ne[2]);
          const int64_t row = indices.type == Type::kI64
                                  ? *static_cast<const int64_t*>(index)
                                  : *static_cast<const int32_t*>(index);
          if (row < 0 || row >= node.ne[1]) {
            return Invalid("it has no row ", row);
          }
          NARROWMM_RETURN_IF_ERROR(EncodeKv(
              {At<const float>(x, 0, i1, i2, i3), 1, x.ne[0]}, kv_type,
              {At<uint8_t>(node, 0, row, i2, i3), 1, bytes}, OwnContext()));
        }
        return absl::OkStatus();
      });
}

}  // namespace narrowmm::llama_cpp
