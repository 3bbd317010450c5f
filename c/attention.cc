#include "narrowmm/attention/attention.h"

#include <cstddef>
#include <cstdint>

#include "narrowmm/c/boundary.h"
#include "narrowmm/c/handles.h"
#include "narrowmm/c/operands.h"

namespace narrowmm::c {
namespace {

KvShape ShapeOf(const narrowmm_kv_shape& shape) {
  return {shape.heads, shape.head_size, shape.capacity};
}

absl::StatusOr<AttentionOptions> AttentionOptionsOf(
    const narrowmm_attention_options* options) {
  NARROWMM_ASSIGN_OR_RETURN(const auto given, ReadOptions(options));
  AttentionOptions own;
  own.causal = given.not_causal == 0;
  if (given.window != 0) own.window = given.window;
  if (given.first_position != nullptr) {
    own.first_position = *given.first_position;
  }
  if (given.scale != nullptr) own.scale = *given.scale;
  if (given.soft_cap != nullptr) own.soft_cap = *given.soft_cap;
  NARROWMM_ASSIGN_OR_RETURN(
      own.lengths, ListOf("lengths", given.lengths, given.lengths_count));
  NARROWMM_ASSIGN_OR_RETURN(own.sinks,
                            ListOf("sinks", given.sinks, given.sinks_count));
  return own;
}

}  // namespace

extern "C" {

narrowmm_status narrowmm_kv_cache_create(narrowmm_kv_shape shape,
                                         narrowmm_kv_cache** cache) {
  return Create(cache, [&] { return KvCache::Allocate(ShapeOf(shape)); });
}

narrowmm_status narrowmm_kv_cache_bytes_for(narrowmm_kv_shape shape,
                                            size_t* bytes) {
  return Store("bytes", bytes,
               [&] { return KvCache::BytesFor(ShapeOf(shape)); });
}

narrowmm_status narrowmm_kv_cache_view(narrowmm_kv_shape shape, void* memory,
                                       size_t bytes, int64_t length,
                                       narrowmm_kv_cache** cache) {
  return Create(cache, [&]() -> absl::StatusOr<KvCache> {
    NARROWMM_ASSIGN_OR_RETURN(
        const auto span,
        SpanOf("memory", static_cast<std::byte*>(memory), bytes));
    return KvCache::View(ShapeOf(shape), span, length);
  });
}

narrowmm_status narrowmm_kv_cache_append(narrowmm_kv_cache* cache,
                                         narrowmm_matrix keys,
                                         narrowmm_matrix values,
                                         narrowmm_context* context) {
  return Guard([&]() -> absl::Status {
    NARROWMM_RETURN_IF_ERROR(NotNull("cache", cache));
    NARROWMM_ASSIGN_OR_RETURN(const auto k, ViewOf<const float>("keys", keys));
    NARROWMM_ASSIGN_OR_RETURN(const auto v,
                              ViewOf<const float>("values", values));
    return cache->value.Append(k, v, ValueOf(context));
  });
}

narrowmm_status narrowmm_kv_cache_truncate(narrowmm_kv_cache* cache,
                                           int64_t length) {
  return Guard([&]() -> absl::Status {
    NARROWMM_RETURN_IF_ERROR(NotNull("cache", cache));
    return cache->value.Truncate(length);
  });
}

narrowmm_status narrowmm_kv_cache_reserve(narrowmm_kv_cache* cache,
                                          int64_t capacity) {
  return Guard([&]() -> absl::Status {
    NARROWMM_RETURN_IF_ERROR(NotNull("cache", cache));
    return cache->value.Reserve(capacity);
  });
}

narrowmm_kv_shape narrowmm_kv_cache_shape(const narrowmm_kv_cache* cache) {
  const KvShape shape = cache != nullptr ? cache->value.shape() : KvShape();
  return {shape.heads, shape.head_size, shape.capacity};
}

int64_t narrowmm_kv_cache_length(const narrowmm_kv_cache* cache) {
  return cache != nullptr ? cache->value.length() : 0;
}

narrowmm_bytes narrowmm_kv_cache_bytes(const narrowmm_kv_cache* cache) {
  if (cache == nullptr) return {};
  return {cache->value.bytes().data(), cache->value.bytes().size()};
}

void narrowmm_kv_cache_destroy(narrowmm_kv_cache* cache) { delete cache; }

narrowmm_status narrowmm_attend(narrowmm_matrix queries,
                                const narrowmm_kv_cache* cache,
                                narrowmm_matrix out,
                                const narrowmm_attention_options* options,
                                narrowmm_context* context) {
  return Guard([&]() -> absl::Status {
    NARROWMM_RETURN_IF_ERROR(NotNull("cache", cache));
    NARROWMM_ASSIGN_OR_RETURN(const auto in,
                              ViewOf<const float>("queries", queries));
    NARROWMM_ASSIGN_OR_RETURN(const auto result, ViewOf<float>("out", out));
    NARROWMM_ASSIGN_OR_RETURN(const auto own, AttentionOptionsOf(options));
    return Attend(in, cache->value, result, own, ValueOf(context));
  });
}

narrowmm_status narrowmm_attend_scratch_bytes(int64_t rows, int64_t query_heads,
                                              narrowmm_kv_shape shape,
                                              const narrowmm_context* context,
                                              size_t* bytes) {
  return Store("bytes", bytes, [&] {
    return AttentionScratchBytes(rows, query_heads, ShapeOf(shape),
                                 ValueOf(context));
  });
}

}  // extern "C"
}  // namespace narrowmm::c
