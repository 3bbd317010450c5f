#include <cstdint>
#include <memory>

#include "absl/strings/str_cat.h"
#include "narrowmm/attention/attention.h"
#include "narrowmm/benchmarks/harness.h"

namespace narrowmm::bench {
namespace {

struct Case {
  int64_t queries;
  int64_t query_heads;
  KvShape cache;
  bool causal;
};

Job AttentionJob(const Case& c) {
  const int64_t keys = c.cache.capacity;
  const auto cache =
      std::make_shared<KvCache>(KvCache::Allocate(c.cache).value());
  const auto tokens = SharedGaussians(keys, c.cache.heads * c.cache.head_size);
  const absl::Status filled = cache->Append(tokens->view(), tokens->view());
  const int64_t cols = c.query_heads * c.cache.head_size;
  const auto queries = SharedGaussians(c.queries, cols);
  const auto out = SharedMatrix<float>(c.queries, cols);
  const int64_t hidden = c.causal ? c.queries * (c.queries - 1) / 2 : 0;
  return {[=](Context* context) {
            return filled.ok() ? Attend(queries->view(), *cache, out->view(),
                                        {c.causal}, context)
                               : filled;
          },
          static_cast<double>(4 * cols * (c.queries * keys - hidden)),
          Limit::kFma};
}

}  // namespace

void AddJobs() {
  constexpr Case kCases[] = {
      {512, 32, {8, 128, 512}, true}, {2048, 8, {2, 64, 2048}, true},
      {1, 32, {8, 128, 8192}, true},  {1, 8, {1, 256, 32768}, true},
      {1, 12, {12, 64, 1024}, true},  {128, 12, {12, 32, 128}, false},
      {16, 12, {12, 32, 16}, false}};
  for (const Case& c : kCases) {
    AddJob(
        absl::StrCat(c.queries, "x", c.cache.capacity, "/heads:", c.query_heads,
                     ":", c.cache.heads, "/size:", c.cache.head_size),
        [=] { return AttentionJob(c); });
  }
}

}  // namespace narrowmm::bench
