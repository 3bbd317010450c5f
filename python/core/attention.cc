// Attention, over arrays or a cache.

#include <cstdint>
#include <optional>
#include <tuple>
#include <vector>

#include "narrowmm/python/core/calls.h"

namespace narrowmm::python {
namespace {

using Cache = Owned<narrowmm_kv_cache>;

// In the order in which OptionsOf names them. The mask has each head's rows in
// turn.
using Options =
    std::tuple<bool, int64_t, absl::Span<const int64_t>, std::optional<int64_t>,
               std::optional<float>, std::optional<float>, Floats, Matrix,
               int64_t, Floats, bool>;

// The result points into `given`, whose mask becomes the first head's.
narrowmm_attention_options OptionsOf(Options& given) {
  auto& [causal, window, lengths, first_position, scale, soft_cap, sinks, mask,
         mask_heads, slopes, by_content] = given;
  auto options = Sized<narrowmm_attention_options>();
  options.not_causal = !causal;
  options.window = window;
  options.lengths = lengths.data();
  options.lengths_count = lengths.size();
  options.first_position = PointerTo(first_position);
  options.scale = PointerTo(scale);
  options.soft_cap = PointerTo(soft_cap);
  options.sinks = sinks.data();
  options.sinks_count = sinks.size();
  options.mask = PointerTo(mask);
  if (mask_heads > 1) {
    mask.rows /= mask_heads;
    options.mask_heads = mask_heads;
    options.mask_head_stride = mask.rows * mask.stride;
  }
  options.slopes = slopes.data();
  options.slopes_count = slopes.size();
  options.by_content = by_content;
  return options;
}

// As the fields of narrowmm_kv_sequence.
using Sequence =
    std::tuple<int64_t, int64_t, absl::Span<const int32_t>, int64_t>;

// The keys and the values both have `rows` and `heads`.
void AttendHost(Matrix queries, narrowmm_kv_rows keys, narrowmm_kv_rows values,
                int64_t rows, int64_t heads, int64_t page_size,
                const std::vector<Sequence>& sequences, Matrix out,
                Options given) {
  const narrowmm_host_cache cache = {keys, values, heads, rows, page_size};
  std::vector<narrowmm_kv_sequence> own;
  own.reserve(sequences.size());
  for (const auto& [query_count, key_count, pages, first_row] : sequences) {
    own.push_back(
        {query_count, key_count, pages.data(), pages.size(), first_row});
  }
  const narrowmm_attention_options options = OptionsOf(given);
  Run([&](auto* context) {
    return narrowmm_attend_host(queries, &cache, own.data(), own.size(), out,
                                &options, context);
  });
}

// As the fields of narrowmm_kv_shape and narrowmm_kv_format.
using Layout = std::tuple<int64_t, int64_t, int64_t, narrowmm_type, int64_t>;

narrowmm_kv_shape ShapeOf(const Layout& layout) {
  return {std::get<0>(layout), std::get<1>(layout), std::get<2>(layout)};
}
narrowmm_kv_format FormatOf(const Layout& layout) {
  return {std::get<3>(layout), std::get<4>(layout)};
}

}  // namespace

void DefineAttention(nb::module_& module) {
  const nb::class_<Cache> cache_class(module, "KvCache");
  Define(module, "attend_host", AttendHost);
  Define(module, "attend",
         [](Matrix queries, const Cache& cache, Matrix out, Options given) {
           const narrowmm_attention_options options = OptionsOf(given);
           Run([&](auto* context) {
             return narrowmm_attend(queries, cache, out, &options, context);
           });
         });
  Define(module, "kv_cache_bytes_for", [](Layout layout) {
    size_t bytes = 0;
    Run([&](auto*) {
      return narrowmm_kv_cache_bytes_for_as(ShapeOf(layout), FormatOf(layout),
                                            &bytes);
    });
    return bytes;
  });
  Define(module, "kv_cache_view",
         [](Layout layout,
            const nb::ndarray<uint8_t, nb::ndim<1>, nb::c_contig>& memory,
            int64_t length) {
           return Create<narrowmm_kv_cache>([&](auto*, auto** out) {
             return narrowmm_kv_cache_view_as(ShapeOf(layout), FormatOf(layout),
                                              memory.data(), memory.size(),
                                              length, out);
           });
         });
  DefineKernel<narrowmm_kv_cache_append, const Cache&, Matrix, Matrix>(
      module, "kv_cache_append");
  Define(module, "kv_cache_truncate", [](const Cache& cache, int64_t length) {
    Run([&](auto*) { return narrowmm_kv_cache_truncate(cache, length); });
  });
  Define(module, "kv_cache_reserve", [](const Cache& cache, int64_t capacity) {
    Run([&](auto*) { return narrowmm_kv_cache_reserve(cache, capacity); });
  });
  Define(module, "kv_cache_describe", [](const Cache& cache) {
    return std::tuple(narrowmm_kv_cache_length(cache),
                      narrowmm_kv_cache_shape(cache).capacity);
  });
  Define(module, "kv_cache_bytes", [](const Cache& cache) {
    const narrowmm_bytes bytes = narrowmm_kv_cache_bytes(cache);
    return nb::bytes(bytes.data, bytes.size);
  });
}

}  // namespace narrowmm::python
