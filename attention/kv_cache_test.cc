#include "narrowmm/attention/kv_cache.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <fstream>
#include <memory>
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

}  // namespace
}  // namespace narrowmm
