#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "narrowmm/attention/attention.h"
#include "narrowmm/benchmarks/harness.h"

namespace narrowmm::bench {
namespace {

// A case of one token cycles through so much, as a model does through its
// layers, so that no cache of the CPU holds it.
constexpr int64_t kColdBytes = int64_t{256} << 20;

struct Case {
  int64_t queries;
  int64_t query_heads;
  KvShape cache;
  bool causal = true;
  // A mask makes texts of so many tokens, which see only themselves.
  int64_t text = 0;
};

std::string NameOf(const Case& c) {
  return absl::StrCat(
      c.queries, "x", c.cache.capacity, "/heads:", c.query_heads, ":",
      c.cache.heads, "/size:", c.cache.head_size,
      c.cache.type == KvType::kQ8 ? "/Q8_0" : "", c.text > 0 ? "/texts" : "");
}

int64_t BytesOfToken(const KvShape& shape) {
  const int64_t values = shape.heads * shape.head_size;
  return shape.type == KvType::kQ8 ? values / 32 * 34 : values * 2;
}

int64_t CopiesOf(const Case& c, int64_t bytes) {
  return c.queries == 1 ? (kColdBytes + bytes - 1) / bytes : 1;
}

// attend(queries, copy, out, context), on `bytes` of cache. Its limit is the
// bandwidth or the FMAs, whichever takes longer.
template <typename Attend>
Job JobOf(const Case& c, int64_t bytes, int64_t value_size,
          const Attend& attend) {
  const auto queries =
      SharedGaussians(c.queries, c.query_heads * c.cache.head_size);
  const auto out = SharedMatrix<float>(c.queries, c.query_heads * value_size);
  const int64_t hidden = c.causal ? c.queries * (c.queries - 1) / 2 : 0;
  const int64_t pairs =
      c.query_heads *
      (c.queries * (c.text > 0 ? c.text : c.cache.capacity) - hidden);
  const int64_t copies = CopiesOf(c, bytes);
  const auto turn = std::make_shared<int64_t>(0);
  Job job = {
      [=](Context* context) {
        return attend(queries->view(), ++*turn % copies, out->view(), context);
      },
      2.0 * static_cast<double>(pairs * (c.cache.head_size + value_size)),
      Limit::kFma};
  if (c.queries == 1) {
    job.limit = Limit::kRead;
    job.bytes = bytes;
    job.footprint = copies * bytes;
    job.also_limit = Limit::kFma;
  }
  return job;
}

Job KvCacheJob(const Case& c) {
  const auto tokens =
      SharedGaussians(c.cache.capacity, c.cache.heads * c.cache.head_size);
  const int64_t bytes = 2 * c.cache.capacity * BytesOfToken(c.cache);
  const auto caches = std::make_shared<std::vector<KvCache>>();
  absl::Status filled;
  for (int64_t i = 0; i < CopiesOf(c, bytes); ++i) {
    filled.Update(caches->emplace_back(KvCache::Allocate(c.cache).value())
                      .Append(tokens->view(), tokens->view()));
  }
  return JobOf(c, bytes, c.cache.head_size,
               [=](auto queries, int64_t copy, auto out, Context* context) {
                 return filled.ok() ? Attend(queries, (*caches)[copy], out,
                                             {c.causal}, context)
                                    : filled;
               });
}

// A row of random keys for each token.
std::vector<std::byte> RandomRows(const KvShape& shape) {
  std::vector<std::byte> rows(shape.capacity * BytesOfToken(shape));
  test::Random random(1);
  for (size_t i = 0; i < rows.size(); i += 2) {
    const bool is_code = shape.type == KvType::kQ8 && i % 34 != 0;
    const Float16 unit =
        is_code
            ? Float16{static_cast<uint16_t>(random.Int(0, 65535))}
            : ToFloat16(shape.type == KvType::kQ8 ? 0.015f : random.Gaussian());
    std::memcpy(&rows[i], &unit, sizeof(unit));
  }
  return rows;
}

// As llama.cpp calls it: with a mask, and with values that are a view of the
// keys if they have a size of their own.
Job HostCacheJob(const Case& c, KeyOrder order) {
  const KvShape& shape = c.cache;
  const bool is_latent = shape.value_size != 0;
  const int64_t value_size = is_latent ? shape.value_size : shape.head_size;
  const std::vector<std::byte> rows = RandomRows(shape);
  const auto size = static_cast<int64_t>(rows.size());
  const int64_t arrays = is_latent ? 1 : 2;
  const auto memory =
      SharedMatrix<std::byte>(arrays * CopiesOf(c, arrays * size), size);
  for (int64_t i = 0; i < memory->view().rows(); ++i) {
    std::memcpy(memory->view().row(i), rows.data(), size);
  }
  const auto mask = SharedMatrix<Float16>(c.queries, shape.capacity);
  for (int64_t token = 0; token < c.queries; ++token) {
    for (int64_t key = 0; key < shape.capacity; ++key) {
      const bool hides =
          c.text > 0 ? key / c.text != token / c.text
                     : c.causal && key > shape.capacity - c.queries + token;
      mask->view()(token, key) = ToFloat16(hides ? -INFINITY : 0);
    }
  }
  return JobOf(c, arrays * size, value_size,
               [=](auto queries, int64_t copy, auto out, Context* context) {
                 const auto array = [&](int64_t index, int64_t head_size) {
                   return KvRows{memory->view().row(copy * arrays + index),
                                 shape.type, head_size, BytesOfToken(shape)};
                 };
                 AttentionOptions options = {/*causal=*/false};
                 options.mask = {MatrixView<const Float16>(mask->view())};
                 options.order = order;
                 return Attend(
                     queries,
                     {array(0, shape.head_size), array(arrays - 1, value_size),
                      shape.heads, shape.capacity},
                     {{c.queries, shape.capacity}}, out, options, context);
               });
}

Job EncodeJob(KvType type, int64_t block_bytes) {
  const auto x = SharedGaussians(512, 1024);
  const auto rows = SharedMatrix<uint8_t>(512, 1024 / 32 * block_bytes);
  return {[=](Context* context) {
            return EncodeKv(x->view(), type, rows->view(), context);
          },
          0, Limit::kRead, int64_t{512} * 1024 * int64_t{sizeof(float)}};
}

}  // namespace

void AddJobs() {
  constexpr Case kKvCacheCases[] = {
      {512, 32, {8, 128, 512}},     {2048, 8, {2, 64, 2048}},
      {1, 32, {8, 128, 32768}},     {1, 8, {1, 256, 32768}},
      {1, 12, {12, 64, 1024}},      {128, 12, {12, 32, 128}, false},
      {16, 12, {12, 32, 16}, false}};
  for (const Case& c : kKvCacheCases) {
    AddJob("KvCache/" + NameOf(c), [=] { return KvCacheJob(c); });
  }
  // The heads of Qwen3-8B, of Qwen3-30B-A3B and of DeepSeek-V2-Lite. A prompt
  // has only some of them, since each takes as long as the next.
  constexpr Case kHostCases[] = {{512, 32, {8, 128, 512}},
                                 {512, 8, {2, 128, 4096}},
                                 {512, 8, {2, 128, 8704}},
                                 {512, 8, {2, 128, 40960}},
                                 {512, 8, {1, 128, 4608, KvType::kQ8}},
                                 {512, 8, {2, 64, 4096}},
                                 {128, 16, {1, 576, 4096, KvType::kF16, 512}},
                                 {2048, 12, {12, 64, 2048}, false, 32},
                                 {1, 32, {8, 128, 256}},
                                 {1, 32, {8, 128, 4096}},
                                 {1, 32, {8, 128, 32768}},
                                 {1, 32, {8, 128, 40960}},
                                 {1, 32, {4, 128, 32768}},
                                 {1, 32, {4, 128, 32768, KvType::kQ8}},
                                 {1, 16, {1, 576, 32768, KvType::kF16, 512}}};
  for (const Case& c : kHostCases) {
    AddJob("by_content/" + NameOf(c),
           [=] { return HostCacheJob(c, KeyOrder::kByContent); });
    AddJob("as_listed/" + NameOf(c),
           [=] { return HostCacheJob(c, KeyOrder::kAsListed); });
  }
  AddJob("encode/Q8_0", [] { return EncodeJob(KvType::kQ8, 34); });
  AddJob("encode/Q4_0", [] { return EncodeJob(KvType::kQ4, 18); });
}

}  // namespace narrowmm::bench
