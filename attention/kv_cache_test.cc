#include "narrowmm/attention/kv_cache.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <fstream>
#include <limits>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "narrowmm/attention/attention.h"
#include "narrowmm/testing/isa_test.h"
#include "narrowmm/testing/matchers.h"
#include "narrowmm/testing/oracle.h"
#include "narrowmm/testing/random.h"

namespace narrowmm {
namespace {

using test::FailsWith;
using test::Must;
using Floats = test::Matrix<float>;
using Halves = std::vector<uint16_t>;

NARROWMM_ISA_SUITE(KvCacheTest);

Halves HalvesOf(const KvCache& cache) {
  const auto* const first =
      reinterpret_cast<const uint16_t*>(cache.bytes().data());
  return {first, first + cache.bytes().size() / 2};
}

// The bytes that docs/formats.md describes.
Halves Documented(const KvShape& shape, MatrixView<const float> keys,
                  MatrixView<const float> values) {
  const int64_t padded = (shape.head_size + 31) / 32 * 32;
  Halves all((keys.rows() + 255) / 256 * shape.heads * 2 * 256 * padded);
  for (int64_t token = 0; token < keys.rows(); ++token) {
    for (int64_t c = 0; c < keys.cols(); ++c) {
      const int64_t t = token % 256;
      const int64_t i = c % shape.head_size;
      const int64_t head = token / 256 * shape.heads + c / shape.head_size;
      uint16_t* const split = &all[head * 2 * 256 * padded];
      split[(t / 32 * padded + i) * 32 + t % 32] =
          test::NearestFloat16(keys(token, c)).bits;
      split[256 * padded + (i / 32 * 256 + t) * 32 + i % 32] =
          test::NearestFloat16(values(token, c)).bits;
    }
  }
  return all;
}

std::shared_ptr<std::byte> UsedMemory(size_t bytes) {
  auto memory = test::MapGuarded(bytes, test::Edge::kEnd);
  std::fill_n(memory.get(), bytes, std::byte{0xA5});
  return memory;
}

TEST_P(KvCacheTest, ItsBytesAreTheTokensAndZeros) {
  for (const int64_t head_size : {5, 32, 40}) {
    SCOPED_TRACE(head_size);
    const KvShape shape = {2, head_size, 800};
    test::Random random(head_size);
    const Floats keys = random.Gaussians(900, 2 * head_size);
    const Floats values = random.Gaussians(900, 2 * head_size);
    const size_t bytes = Must(KvCache::BytesFor(shape));
    const auto memory = UsedMemory(bytes);
    KvCache cache = Must(KvCache::View(shape, {memory.get(), bytes}));
    for (const int64_t length :
         {1, 0, 300, 299, 7, 257, 256, 258, 790, 512, 513, 3, 768, 900, 770}) {
      const int64_t held = cache.length();
      ASSERT_OK(cache.Reserve(length));
      ASSERT_OK(length < held
                    ? cache.Truncate(length)
                    : cache.Append(keys.view().Rows(held, length - held),
                                   values.view().Rows(held, length - held),
                                   &context_));
      ASSERT_TRUE(HalvesOf(cache) == Documented(shape,
                                                keys.view().Rows(0, length),
                                                values.view().Rows(0, length)))
          << held << " to " << length;
    }
  }
}

// The file never changes. Its gaps have 0xA5, and two truncated tokens.
TEST_P(KvCacheTest, TheBytesOf020Open) {
  const KvShape shape = {1, 5, 256};
  const size_t bytes = Must(KvCache::BytesFor(shape));
  const auto memory = UsedMemory(bytes);
  ASSERT_TRUE(std::ifstream("testing/golden/kv_cache_0_2_0.bin")
                  .read(reinterpret_cast<char*>(memory.get()), bytes));
  const KvCache cache = Must(KvCache::View(shape, {memory.get(), bytes}, 3));
  const Floats keys =
      Floats::Of(3, 5, [](int64_t t, int64_t i) { return t - i; });
  const Floats values =
      Floats::Of(3, 5, [](int64_t t, int64_t i) { return 3 * t + i; });
  EXPECT_TRUE(HalvesOf(cache) == Documented(shape, keys, values));
  Floats out(1, 5);
  ASSERT_OK(Attend(Floats::Filled(1, 5, 0), cache, out, {}, &context_));
  EXPECT_THAT(out.values(), ::testing::ElementsAre(3, 4, 5, 6, 7));
}

TEST_P(KvCacheTest, AValueThatFp16CannotHoldIsNamedAndChangesNothing) {
  KvCache cache = Must(KvCache::Allocate({1, 21, 9}));
  const Floats fits = Floats::Filled(3, 21, std::nextafter(65520.0f, 0.0f));
  fits.view()(2, 1) = INFINITY;
  fits.view()(2, 2) = NAN;
  ASSERT_OK(cache.Append(fits, fits, &context_));
  const Halves before = HalvesOf(cache);
  for (const int64_t row : {0, 2}) {
    for (const int64_t col : {0, 20}) {
      const Floats large = Floats::Copy(fits);
      large.view()(row, col) = -65520;
      const auto place = absl::StrCat(" at row ", row, ", column ", col);
      EXPECT_THAT(cache.Append(large, fits, &context_),
                  FailsWith("the key" + place + " is -65520, too large"));
      EXPECT_THAT(cache.Append(fits, large, &context_),
                  FailsWith("the value" + place));
    }
  }
  EXPECT_EQ(cache.length(), 3);
  EXPECT_TRUE(HalvesOf(cache) == before);
}

// A token's row of a cache that is not in splits, as docs/formats.md has it.
void Document(KvType type, absl::Span<const float> values, std::string& row) {
  const auto add = [&](auto value) {
    row.append(reinterpret_cast<const char*>(&value), sizeof(value));
  };
  double scale = 0;
  for (size_t i = 0; i < values.size(); ++i) {
    const float x = values[i];
    if (type == KvType::kF32) add(x);
    if (type == KvType::kF16) add(test::NearestFloat16(x));
    if (type == KvType::kBf16) {
      const int exponent = std::ilogb(x) - 7;
      add(std::ldexp(std::nearbyint(std::ldexp(x, -exponent)), exponent));
      row.erase(row.size() - 4, 2);
    }
    if (type != KvType::kQ8) continue;
    if (i % 32 == 0) {
      float largest = 0;
      for (const float v : values.subspan(i, 32)) {
        largest = std::max(largest, std::fabs(v));
      }
      add(test::NearestFloat16(largest / 127));
      scale = test::ValueOf(test::NearestFloat16(largest / 127));
    }
    add(static_cast<int8_t>(std::nearbyint(x / static_cast<float>(scale))));
  }
}

TEST_P(KvCacheTest, OtherTypesAndSizesHaveARowForEachToken) {
  for (const KvShape& shape : {KvShape{2, 576, 30, KvType::kF16, 512},
                               {2, 40, 30, KvType::kF16, 7},
                               {3, 21, 30, KvType::kBf16, 21},
                               {1, 5, 30, KvType::kF32, 3},
                               {2, 64, 30, KvType::kQ8, 32}}) {
    SCOPED_TRACE(shape.head_size);
    test::Random random(1);
    const Floats keys = random.Gaussians(50, shape.heads * shape.head_size);
    const Floats values = random.Gaussians(50, shape.heads * shape.value_size);
    // Halfway between two of bf16.
    keys(0, 0) = 0x1.01p0f;
    keys(0, 1) = 0x1.03p0f;
    const size_t bytes = Must(KvCache::BytesFor(shape));
    const auto memory = UsedMemory(bytes);
    KvCache cache = Must(KvCache::View(shape, {memory.get(), bytes}));
    const auto append = [&](int64_t first, int64_t count) {
      return cache.Append(keys.view().Rows(first, count),
                          values.view().Rows(first, count), &context_);
    };
    ASSERT_OK(append(0, 20));
    ASSERT_OK(append(0, 10));
    ASSERT_OK(cache.Truncate(20));
    ASSERT_OK(cache.Reserve(60));
    ASSERT_OK(append(20, 30));
    std::string rows;
    for (int64_t token = 0; token < 50; ++token) {
      Document(shape.type, keys.span(token), rows);
      Document(shape.type, values.span(token), rows);
    }
    ASSERT_TRUE(std::string(reinterpret_cast<const char*>(cache.bytes().data()),
                            cache.bytes().size()) == rows);

    // It attends as a host's cache of those rows does.
    std::string of_keys;
    Document(shape.type, keys.span(), of_keys);
    const auto stride = static_cast<int64_t>(rows.size() / 50);
    const HostCache host = {
        {rows.data(), shape.type, shape.head_size, stride},
        {&rows[of_keys.size()], shape.type, shape.value_size, stride},
        shape.heads,
        50};
    Floats out(4, values.cols());
    Floats expected(4, values.cols());
    const MatrixView<const float> queries = keys.view().Rows(0, 4);
    ASSERT_OK(Attend(queries, cache, out, {}, &context_));
    ASSERT_OK(Attend(queries, host, {{4, 50}}, expected));
    EXPECT_TRUE(test::SameBits(out, expected));
  }
}

TEST_P(KvCacheTest, OtherTypesRefuseWhatTheyCannotHoldAndKeepANan) {
  for (const auto& [type, least] :
       {std::pair(KvType::kBf16, 0x1.ffp127f), {KvType::kQ8, 127 * 65520.0f}}) {
    KvCache cache = Must(KvCache::Allocate({1, 64, 9, type}));
    const Floats zeros = Floats::Filled(1, 64, 0);
    const Floats token = Floats::Copy(zeros);
    token(0, 3) = least;
    EXPECT_THAT(cache.Append(zeros, token, &context_),
                FailsWith("the value at row 0, column 3"));
    token(0, 3) = std::nextafter(least, 0.0f);
    token(0, 40) = std::numeric_limits<float>::signaling_NaN();
    ASSERT_OK(cache.Append(zeros, token, &context_));
    Floats out(1, 64);
    ASSERT_OK(Attend(zeros, cache, out, {}, &context_));
    EXPECT_NEAR(out(0, 3) / least, 1, 0.01);
    EXPECT_TRUE(std::isnan(out(0, 40)));
  }
}

}  // namespace
}  // namespace narrowmm
