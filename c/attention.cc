#include "narrowmm/attention/attention.h"

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "narrowmm/c/boundary.h"
#include "narrowmm/c/handles.h"
#include "narrowmm/c/operands.h"

namespace narrowmm::c {
namespace {

constexpr std::pair<narrowmm_type, KvType> kKvTypes[] = {
    {NARROWMM_F16, KvType::kF16},
    {NARROWMM_BF16, KvType::kBf16},
    {NARROWMM_F32, KvType::kF32},
    {NARROWMM_Q8_0, KvType::kQ8},
    {NARROWMM_Q4_0, KvType::kQ4}};

absl::StatusOr<KvType> KvTypeOf(const char* name, narrowmm_type type) {
  for (const auto& [number, own] : kKvTypes) {
    if (number == type) return own;
  }
  return WrongType(name, type,
                   {NARROWMM_F32, NARROWMM_F16, NARROWMM_BF16, NARROWMM_Q8_0,
                    NARROWMM_Q4_0});
}

absl::StatusOr<KvShape> ShapeOf(const narrowmm_kv_shape& shape,
                                const narrowmm_kv_format& format) {
  NARROWMM_ASSIGN_OR_RETURN(
      const KvType type,
      KvTypeOf("the cache", format.type != 0 ? format.type : NARROWMM_F16));
  return KvShape{shape.heads, shape.head_size, shape.capacity, type,
                 format.value_size};
}

absl::StatusOr<KvRows> RowsOf(const char* name, const narrowmm_kv_rows& rows) {
  NARROWMM_ASSIGN_OR_RETURN(const KvType type, KvTypeOf(name, rows.type));
  return KvRows{rows.data,           type,
                rows.head_size,      rows.row_stride,
                rows.head_stride,    rows.page_stride,
                rows.transposed != 0};
}

absl::StatusOr<HostCache> HostCacheOf(const narrowmm_host_cache* cache) {
  NARROWMM_RETURN_IF_ERROR(NotNull("cache", cache));
  NARROWMM_ASSIGN_OR_RETURN(const KvRows keys, RowsOf("keys", cache->keys));
  NARROWMM_ASSIGN_OR_RETURN(const KvRows values,
                            RowsOf("values", cache->values));
  return HostCache{keys, values, cache->heads, cache->rows,
                   cache->page_size != 0 ? cache->page_size : 1};
}

// use(sequences), which allocates only if they are many.
template <typename Use>
auto WithSequences(const narrowmm_kv_sequence* given, size_t count,
                   const Use& use) -> decltype(use({})) {
  constexpr size_t kFew = 64;
  NARROWMM_RETURN_IF_ERROR(SpanOf("sequences", given, count).status());
  KvSequence few[kFew];
  std::vector<KvSequence> many(count > kFew ? count : 0);
  KvSequence* const all = count > kFew ? many.data() : few;
  for (size_t i = 0; i < count; ++i) {
    const narrowmm_kv_sequence& one = given[i];
    NARROWMM_ASSIGN_OR_RETURN(const auto pages,
                              ListOf("pages", one.pages, one.pages_count));
    all[i] = {one.queries, one.keys, pages, one.first_row};
  }
  return use({all, count});
}

absl::StatusOr<AttentionMask> MaskOf(const narrowmm_attention_options& given) {
  return WithView<const float, const Float16, const BFloat16>(
      "mask", *given.mask, [&](auto view) -> absl::StatusOr<AttentionMask> {
        return AttentionMask{view, given.mask_heads != 0 ? given.mask_heads : 1,
                             given.mask_head_stride};
      });
}

absl::StatusOr<AttentionOptions> AttentionOptionsOf(
    const narrowmm_attention_options* options) {
  NARROWMM_ASSIGN_OR_RETURN(
      const auto given,
      ReadOptions(options, offsetof(narrowmm_attention_options, mask)));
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
  NARROWMM_ASSIGN_OR_RETURN(own.slopes,
                            ListOf("slopes", given.slopes, given.slopes_count));
  if (given.mask != nullptr) {
    NARROWMM_ASSIGN_OR_RETURN(own.mask, MaskOf(given));
  } else if (given.mask_heads != 0 || given.mask_head_stride != 0) {
    return Invalid("the mask's heads are set, but there is no mask");
  }
  if (given.by_content != 0) own.order = KeyOrder::kByContent;
  return own;
}

// attend(queries, out, options), once those have been read.
template <typename Body>
absl::Status WithArguments(const narrowmm_matrix& queries,
                           const narrowmm_matrix& out,
                           const narrowmm_attention_options* options,
                           const Body& attend) {
  NARROWMM_ASSIGN_OR_RETURN(const auto in,
                            ViewOf<const float>("queries", queries));
  NARROWMM_ASSIGN_OR_RETURN(const auto result, ViewOf<float>("out", out));
  NARROWMM_ASSIGN_OR_RETURN(const auto own, AttentionOptionsOf(options));
  return attend(in, result, own);
}

}  // namespace

extern "C" {

narrowmm_status narrowmm_kv_cache_create(narrowmm_kv_shape shape,
                                         narrowmm_kv_cache** cache) {
  return narrowmm_kv_cache_create_as(shape, {}, cache);
}

narrowmm_status narrowmm_kv_cache_create_as(narrowmm_kv_shape shape,
                                            narrowmm_kv_format format,
                                            narrowmm_kv_cache** cache) {
  return Create(cache, [&]() -> absl::StatusOr<KvCache> {
    NARROWMM_ASSIGN_OR_RETURN(const KvShape own, ShapeOf(shape, format));
    return KvCache::Allocate(own);
  });
}

narrowmm_status narrowmm_kv_cache_bytes_for(narrowmm_kv_shape shape,
                                            size_t* bytes) {
  return narrowmm_kv_cache_bytes_for_as(shape, {}, bytes);
}

narrowmm_status narrowmm_kv_cache_bytes_for_as(narrowmm_kv_shape shape,
                                               narrowmm_kv_format format,
                                               size_t* bytes) {
  return Store("bytes", bytes, [&]() -> absl::StatusOr<size_t> {
    NARROWMM_ASSIGN_OR_RETURN(const KvShape own, ShapeOf(shape, format));
    return KvCache::BytesFor(own);
  });
}

narrowmm_status narrowmm_kv_cache_view(narrowmm_kv_shape shape, void* memory,
                                       size_t bytes, int64_t length,
                                       narrowmm_kv_cache** cache) {
  return narrowmm_kv_cache_view_as(shape, {}, memory, bytes, length, cache);
}

narrowmm_status narrowmm_kv_cache_view_as(narrowmm_kv_shape shape,
                                          narrowmm_kv_format format,
                                          void* memory, size_t bytes,
                                          int64_t length,
                                          narrowmm_kv_cache** cache) {
  return Create(cache, [&]() -> absl::StatusOr<KvCache> {
    NARROWMM_ASSIGN_OR_RETURN(const KvShape own, ShapeOf(shape, format));
    NARROWMM_ASSIGN_OR_RETURN(
        const auto span,
        SpanOf("memory", static_cast<std::byte*>(memory), bytes));
    return KvCache::View(own, span, length);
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

narrowmm_kv_format narrowmm_kv_cache_format(const narrowmm_kv_cache* cache) {
  if (cache == nullptr) return {};
  const KvShape& shape = cache->value.shape();
  narrowmm_kv_format format = {
      0, shape.value_size != 0 ? shape.value_size : shape.head_size};
  for (const auto& [number, type] : kKvTypes) {
    if (type == shape.type) format.type = number;
  }
  return format;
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
    return WithArguments(
        queries, out, options, [&](auto in, auto result, const auto& own) {
          return Attend(in, cache->value, result, own, ValueOf(context));
        });
  });
}

narrowmm_status narrowmm_attend_scratch_bytes(int64_t rows, int64_t query_heads,
                                              narrowmm_kv_shape shape,
                                              const narrowmm_context* context,
                                              size_t* bytes) {
  return narrowmm_attend_scratch_bytes_as(rows, query_heads, shape, {}, context,
                                          bytes);
}

narrowmm_status narrowmm_attend_scratch_bytes_as(
    int64_t rows, int64_t query_heads, narrowmm_kv_shape shape,
    narrowmm_kv_format format, const narrowmm_context* context, size_t* bytes) {
  return Store("bytes", bytes, [&]() -> absl::StatusOr<size_t> {
    NARROWMM_ASSIGN_OR_RETURN(const KvShape own, ShapeOf(shape, format));
    return AttentionScratchBytes(rows, query_heads, own, ValueOf(context));
  });
}

narrowmm_status narrowmm_attend_host(narrowmm_matrix queries,
                                     const narrowmm_host_cache* cache,
                                     const narrowmm_kv_sequence* sequences,
                                     size_t sequences_count,
                                     narrowmm_matrix out,
                                     const narrowmm_attention_options* options,
                                     narrowmm_context* context) {
  return Guard([&]() -> absl::Status {
    NARROWMM_ASSIGN_OR_RETURN(const HostCache host, HostCacheOf(cache));
    return WithSequences(
        sequences, sequences_count, [&](absl::Span<const KvSequence> all) {
          return WithArguments(queries, out, options,
                               [&](auto in, auto result, const auto& own) {
                                 return Attend(in, host, all, result, own,
                                               ValueOf(context));
                               });
        });
  });
}

narrowmm_status narrowmm_attend_host_scratch_bytes(
    int64_t query_heads, const narrowmm_host_cache* cache,
    const narrowmm_kv_sequence* sequences, size_t sequences_count,
    const narrowmm_context* context, size_t* bytes) {
  return Store("bytes", bytes, [&]() -> absl::StatusOr<size_t> {
    NARROWMM_ASSIGN_OR_RETURN(const HostCache host, HostCacheOf(cache));
    return WithSequences(sequences, sequences_count,
                         [&](absl::Span<const KvSequence> all) {
                           return AttentionScratchBytes(query_heads, host, all,
                                                        ValueOf(context));
                         });
  });
}

narrowmm_status narrowmm_encode_kv(narrowmm_matrix x, narrowmm_type type,
                                   narrowmm_matrix rows,
                                   narrowmm_context* context) {
  return Guard([&]() -> absl::Status {
    NARROWMM_ASSIGN_OR_RETURN(const auto in, ViewOf<const float>("x", x));
    NARROWMM_ASSIGN_OR_RETURN(const KvType own, KvTypeOf("the cache", type));
    NARROWMM_ASSIGN_OR_RETURN(const auto out, ViewOf<uint8_t>("rows", rows));
    return EncodeKv(in, own, out, ValueOf(context));
  });
}

}  // extern "C"
}  // namespace narrowmm::c
