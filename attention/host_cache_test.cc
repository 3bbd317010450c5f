#include "narrowmm/attention/host_cache.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <tuple>
#include <utility>
#include <vector>

#include "narrowmm/attention/attention.h"
#include "narrowmm/testing/allocations.h"
#include "narrowmm/testing/executors.h"
#include "narrowmm/testing/host_problem.h"
#include "narrowmm/testing/host_threads.h"
#include "narrowmm/testing/isa_test.h"
#include "narrowmm/testing/matchers.h"
#include "narrowmm/testing/random.h"
#include "narrowmm/testing/task_probe.h"

namespace narrowmm::test {
namespace {

using Floats = Matrix<float>;
using Head = HostProblem::Head;

NARROWMM_ISA_SUITE(HostCacheTest);

constexpr KeyOrder kOrders[] = {KeyOrder::kAsListed, KeyOrder::kByContent};
constexpr Head kSmall = {KvType::kF16, 20};

bool IsQuantized(KvType type) {
  return type == KvType::kQ8 || type == KvType::kQ4;
}

// Quantized keys round the query to 16 bits.
double ToleranceOf(const HostProblem& problem) {
  return IsQuantized(problem.keys.type) ? 5e-5 : 2e-6;
}

Head AnyHead(Random& random) {
  const KvType type = random.OneOf({KvType::kF16, KvType::kF16, KvType::kBf16,
                                    KvType::kF32, KvType::kQ8, KvType::kQ4});
  return {type,
          IsQuantized(type) ? 32 * random.Int(1, 2) : 1 + random.Size(40)};
}

void SetAnyMask(Random& random, HostProblem& problem) {
  problem.mask_type = random.OneOf({KvType::kF32, KvType::kF16, KvType::kBf16});
  const int64_t kind = random.Int(0, 3);
  const int64_t step = random.Int(2, 200);
  problem.SetMask(
      random.OneOf<int64_t>({1, 1, problem.heads, problem.query_heads()}),
      [&](int64_t head, int64_t query, int64_t key) -> float {
        if (kind == 0) return (key + head) / step == query / 8 ? 0 : -INFINITY;
        if (kind == 1) return key % step == 1 || key < query ? -INFINITY : 0;
        if (kind == 2 && random.Int(0, 2) == 0) return -INFINITY;
        return static_cast<float>(random.Int(-32, 32)) / 8;
      });
}

TEST_P(HostCacheTest, RandomProblemsMatchTheOracleAndTheBaseline) {
  for (int seed = 0; seed < 150; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    const auto sometimes = [&] { return random.Int(0, 2) == 0; };
    std::vector<HostProblem::Sizes> sequences(random.OneOf({1, 1, 3}));
    for (auto& [queries, keys] : sequences) {
      keys = random.Size(seed % 5 == 0 ? 1300 : 300);
      queries = std::min(random.Size(seed % 5 == 0 ? 5 : 24), keys);
    }
    const auto layout = static_cast<CacheLayout>(random.Int(0, 5));
    const bool transposes = layout == CacheLayout::kTransposedValues;
    const Head key = AnyHead(random);
    Head value = AnyHead(random);
    if (transposes && IsQuantized(value.type)) value.type = KvType::kF16;
    if (layout == CacheLayout::kValuesInKeys) {
      value = {key.type, IsQuantized(key.type) ? 32 : random.Int(1, key.size)};
    }
    const int64_t heads = random.Int(1, 2);
    HostProblem problem(random, sequences, heads, random.OneOf({1, 2, 5}), key,
                        value);
    problem.layout = layout;
    AttentionOptions& options = problem.options;
    options.order = kOrders[transposes ? 0 : random.Int(0, 1)];
    options.causal = !sometimes();
    if (sometimes()) options.window = 1 + random.Size(300);
    if (sometimes()) options.first_position = random.Size(400);
    if (sometimes()) options.scale = 0.2f * random.Gaussian();
    if (sometimes()) options.soft_cap = random.OneOf({1.5f, 50.0f});
    if (!sometimes()) SetAnyMask(random, problem);
    std::vector<int64_t> lengths;
    for (const auto& [queries, keys] : sequences) {
      for (int64_t i = 0; i < queries; ++i) {
        lengths.push_back(random.Int(0, keys));
      }
    }
    if (lengths.size() > 1 && sometimes()) options.lengths = lengths;
    const Floats numbers = random.Gaussians(2, problem.query_heads());
    if (sometimes()) options.sinks = numbers.span(0);
    if (problem.mask && sometimes()) options.slopes = numbers.span(1);

    const Floats out = problem.Solve(&context_);
    ASSERT_LE(problem.ErrorOf(out), ToleranceOf(problem));
    // Other threads make other blocks of rows, chunks of keys and parts.
    FakeExecutor executor(7, FakeExecutor::Order::kSerial);
    Context other = ContextFor(Isa::kBaseline, &executor);
    ASSERT_TRUE(SameBits(out, problem.Solve(&other)));
  }
}

TEST_P(HostCacheTest, EachHeadSizeWorks) {
  for (int64_t size = 1; size <= kMaxHeadSize; size += size < 70 ? 1 : 23) {
    SCOPED_TRACE(size);
    Random random(size);
    const auto type = static_cast<KvType>(size % 3);
    HostProblem problem(random, {{1 + size % 19, 35}}, 1, 1, {type, size},
                        {type, kMaxHeadSize + 1 - size});
    if (size % 2 == 0) problem.layout = CacheLayout::kTransposedValues;
    ASSERT_LE(problem.ErrorOf(problem.Solve(&context_)), 2e-6);
  }
}

TEST_P(HostCacheTest, ValuesMayBeTheStartOfLatentKeys) {
  for (const KvType type : {KvType::kF16, KvType::kQ8}) {
    Random random(1);
    HostProblem problem(random, {{1, 40}}, 1, 130, {type, 576}, {type, 512});
    problem.layout = CacheLayout::kValuesInKeys;
    EXPECT_LE(problem.ErrorOf(problem.Solve(&context_)), ToleranceOf(problem));
  }
}

// One query, whose score for key i is score(i) and whose value is value(i).
template <typename Score, typename Value>
HostProblem WithScores(KeyOrder order, int64_t keys, const Score& score,
                       const Value& value) {
  Random random(1);
  HostProblem problem(random, {{1, keys}}, 1, 1, {KvType::kF32, 1},
                      {KvType::kF32, 1});
  problem.options.order = order;
  problem.queries(0, 0) = 1;
  for (int64_t i = 0; i < keys; ++i) {
    problem.keys.Set(i, 0, 0, score(i));
    problem.values.Set(i, 0, 0, value(i));
  }
  return problem;
}

TEST_P(HostCacheTest, LongContextsAndHardSumsStayAccurate) {
  constexpr int64_t kLong = 1 << 17;
  const auto ones = [](int64_t) { return 1; };
  for (const KeyOrder order : kOrders) {
    const auto error = [&](const HostProblem& problem) {
      return problem.ErrorOf(problem.Solve(&context_));
    };
    // Each other term is just under half an ulp of the first, or a quarter.
    for (const float lead : {16.64f, 17.34f}) {
      for (const int64_t keys : {int64_t{160}, kLong}) {
        const auto scores = [&](int64_t i) {
          return i == 0 ? lead : -1e-9f * i;
        };
        EXPECT_LE(error(WithScores(order, keys, scores, ones)), 1e-5);
      }
    }
    EXPECT_LE(error(WithScores(
                  order, kLong, [](int64_t i) { return 2e-4f * i; },
                  [](int64_t i) { return i % 5000 < 2500 ? 1 : -1; })),
              2e-6);
    // Equal keys, with equal values and with others.
    const auto zero = [](int64_t) { return 0; };
    EXPECT_LE(
        error(WithScores(order, kLong, zero, [](int64_t) { return 0.1f; })),
        2e-6);
    EXPECT_LE(error(WithScores(order, kLong, zero,
                               [](int64_t i) { return 1 + 1e-6f * i; })),
              1e-5);
    // exp(200) is past the range of f32.
    const HostProblem leap = WithScores(
        order, 3000,
        [](int64_t i) { return i == 700 ? 100 : -100 - 1e-3f * i; },
        [](int64_t i) { return i; });
    EXPECT_EQ(leap.Solve(&context_)(0, 0), 700);

    Random random(1);
    HostProblem sharp(random, {{4, 1000}}, 1, 1, {KvType::kF16, 576}, kSmall);
    sharp.options.order = order;
    sharp.options.scale = 0.35f;  // Scores reach 30.
    EXPECT_LE(error(sharp), 1e-5);
  }
}

TEST_P(HostCacheTest, ATokenHasTheSameBitsInAnyChunk) {
  constexpr int64_t kTokens = 620;  // By content, they have four cuts.
  for (const KeyOrder order : kOrders) {
    for (const auto& [head, window] :
         {std::pair(Head{KvType::kF16, 8}, kTokens),
          {{KvType::kQ8, 32}, 150}}) {
      Random random(1);
      HostProblem problem(random, {{kTokens, kTokens}}, 1, 2, head, head);
      problem.options.order = order;
      problem.options.window = window;
      const Floats whole = problem.Solve(&context_);
      const HostProblem::Placed placed = problem.Place();
      for (const int64_t chunk : {1, 7, 301}) {
        const Floats out = Floats::Copy(problem.queries);
        for (int64_t first = 0; first < kTokens; first += chunk) {
          const int64_t count = std::min(chunk, kTokens - first);
          const MatrixView<float> part = out.view().Rows(first, count);
          ASSERT_OK(Attend(part, placed.cache, {{count, first + count}}, part,
                           placed.options, &context_));
        }
        EXPECT_TRUE(SameBits(out, whole)) << window << " " << chunk;
      }
    }
  }
}

// The same problem as a host might have it: its keys lie in any order among
// those of another, which are NaN. The other's queries come in between.
HostProblem AmongStrangers(const HostProblem& alone, int64_t every) {
  const int64_t keys = alone.longest();
  const int64_t tokens = alone.queries.rows();
  Random random(every);
  std::vector<int64_t> sources(keys + keys / 2);
  std::iota(sources.begin(), sources.end(), 0);
  for (size_t i = 1; i < sources.size(); ++i) {
    std::swap(sources[i], sources[random.Int(0, static_cast<int64_t>(i))]);
  }
  HostProblem mixed = alone;
  mixed.sequences = {{tokens + tokens / every, keys + keys / 2}};
  mixed.queries = Floats::Of(
      mixed.sequences[0].queries, alone.queries.cols(),
      [&](int64_t r, int64_t c) {
        return alone.queries(std::min(r - r / (every + 1), tokens - 1), c);
      });
  for (StoredRows HostProblem::* const field :
       {&HostProblem::keys, &HostProblem::values}) {
    const std::vector<std::string>& own = (alone.*field).rows;
    (mixed.*field).rows.clear();
    for (const int64_t source : sources) {
      std::string row = own[source % keys];
      // Some of the other's are the same, as a shared prompt's would be.
      if (source >= keys && source % 2 == 0) row.assign(row.size(), '\xFF');
      (mixed.*field).rows.push_back(row);
    }
  }
  mixed.SetMask(1, [&](int64_t, int64_t r, int64_t c) -> float {
    const bool is_strange = r % (every + 1) == every;
    if (is_strange != (sources[c] >= keys)) return -INFINITY;
    return is_strange ? 0 : alone.mask.value()(r - r / (every + 1), sources[c]);
  });
  return mixed;
}

TEST_P(HostCacheTest, ByContentTheBitsDoNotDependOnRowsOrNeighbours) {
  constexpr int64_t kKeys = 700;
  constexpr int64_t kTokens = 20;
  enum Kind { kDistinct, kRepeatedTokens, kOneHash };
  for (const Kind kind : {kDistinct, kRepeatedTokens, kOneHash}) {
    for (const bool has_slopes : {false, true}) {
      SCOPED_TRACE(::testing::Message() << kind << " " << has_slopes);
      Random random(kind);
      HostProblem alone(random, {{kTokens, kKeys}}, 2, 2, kSmall, kSmall);
      for (int64_t key = 1; key < kKeys; ++key) {
        const int64_t earlier = random.Int(0, std::min<int64_t>(key - 1, 30));
        if (kind == kOneHash && key % 4 != 0) {
          alone.keys.rows[key].replace(0, 32, alone.keys.rows[0], 0, 32);
        }
        if (kind == kRepeatedTokens && key % 4 != 0) {
          alone.keys.rows[key] = alone.keys.rows[earlier];
          if (key % 4 != 1) alone.values.rows[key] = alone.values.rows[earlier];
        }
      }
      const float slopes[] = {0.25f, 0.06f, 0.015f, 0.004f};
      alone.options = {/*causal=*/false};
      alone.options.order = KeyOrder::kByContent;
      if (has_slopes) alone.options.slopes = slopes;
      alone.SetMask(1, [&](int64_t, int64_t token, int64_t key) -> float {
        const int64_t distance = kKeys - kTokens + token - key;
        return distance < 0 ? -INFINITY : has_slopes ? -distance : 0;
      });
      const Floats expected = alone.Solve(&context_);
      EXPECT_LE(alone.ErrorOf(expected), 2e-6);
      for (const int64_t every : {1, 9}) {
        FakeExecutor executor(static_cast<int>(every),
                              FakeExecutor::Order::kSerial);
        Context context = ContextFor(GetParam(), &executor);
        const Floats all = AmongStrangers(alone, every).Solve(&context);
        EXPECT_TRUE(SameBits(Floats::Of(kTokens, all.cols(),
                                        [&](int64_t r, int64_t c) {
                                          return all(r + r / every, c);
                                        }),
                             expected));
      }
    }
  }
}

TEST_P(HostCacheTest, ANanReachesOnlyTheQueriesThatSeeIt) {
  for (const KeyOrder order : kOrders) {
    for (const bool in_keys : {false, true}) {
      Random random(1);
      HostProblem problem(random, {{60, 60}}, 1, 2, kSmall, kSmall);
      problem.options.order = order;
      const auto hides = [](int64_t head, int64_t token, int64_t key) {
        return (head + token + key) % 3 == 0;
      };
      problem.SetMask(2, [&](int64_t head, int64_t token, int64_t key) {
        return hides(head, token, key) ? -INFINITY : 0;
      });
      const Floats expected = problem.Solve(&context_);
      for (int64_t i = 0; i < 20; ++i) {
        (in_keys ? problem.keys : problem.values).Set(30, 0, i, NAN);
      }
      std::fill_n(problem.queries.view().row(3), 40, NAN);
      for (int64_t token = 0; token < 60; ++token) {
        for (int64_t head = 0; head < 2; ++head) {
          if (token == 3 || (token >= 30 && !hides(head, token, 30))) {
            std::fill_n(&expected(token, 20 * head), 20, NAN);
          }
        }
      }
      EXPECT_TRUE(SameBits(problem.Solve(&context_), expected));
    }
  }
}

TEST_P(HostCacheTest, AQueryThatIsNotFiniteGivesNanWithQuantizedKeys) {
  Random random(1);
  HostProblem problem(random, {{3, 9}}, 1, 1, {KvType::kQ8, 32},
                      {KvType::kF16, 1});
  problem.queries(0, 5) = NAN;
  problem.queries(1, 5) = -INFINITY;
  std::fill_n(problem.queries.view().row(2), 32, 0);
  const Floats out = problem.Solve(&context_);
  EXPECT_TRUE(std::isnan(out(0, 0)) && std::isnan(out(1, 0)));
  double sum = 0;
  for (int64_t key = 0; key < 9; ++key) sum += problem.values.Value(key, 0, 0);
  EXPECT_FLOAT_EQ(out(2, 0), sum / 9);
}

TEST_P(HostCacheTest, HiddenRowsAreNeverRead) {
  for (const KeyOrder order : kOrders) {
    Random random(1);
    HostProblem problem(random, {{20, 30}}, 1, 1, kSmall, kSmall);
    problem.options = {/*causal=*/false};
    problem.options.order = order;
    const Floats expected = problem.Solve(&context_);
    // Rows from 30 on lie in an unmapped page.
    HostProblem::Placed placed = problem.Place();
    placed.cache.rows = 40;
    const Floats mask = Floats::Of(20, 41, [](int64_t, int64_t key) {
      return key < 30 || key == 40 ? 0 : -INFINITY;
    });
    placed.options.mask = {MatrixView<const float>(mask)};
    std::vector<int32_t> rows(41, kNoPage);
    std::iota(rows.begin(), rows.end() - 1, 0);
    Floats out(20, 20);
    ASSERT_OK(Attend(problem.queries, placed.cache, {{20, 41, rows}}, out,
                     placed.options, &context_));
    EXPECT_TRUE(SameBits(out, expected));
  }
}

TEST_P(HostCacheTest, TheResultMayReplaceTheQueriesBesideTheirKeysAndValues) {
  const Floats fused = Random(1).Gaussians(30, 3 * 16);
  const auto rows = [&](int64_t col) {
    return KvRows{&fused(0, col), KvType::kF32, 8, 3 * 16 * sizeof(float)};
  };
  const HostCache cache = {rows(16), rows(32), 2, 30};
  const MatrixView<float> queries = fused.view().Cols(0, 16);
  Floats expected(30, 16);
  ASSERT_OK(Attend(queries, cache, {{30, 30}}, expected, {}, &context_));
  ASSERT_OK(Attend(queries, cache, {{30, 30}}, queries, {}, &context_));
  EXPECT_TRUE(SameBits(queries, expected.view()));
}

TEST_P(HostCacheTest, OneTokenUsesAllTheThreadsEvenWithOneHead) {
  for (const KeyOrder order : kOrders) {
    for (const auto& [keys, group] : {std::pair(20000, 1), {1500, 40}}) {
      Random random(1);
      HostProblem problem(random, {{1, keys}}, 1, group, {KvType::kF16, 64},
                          {KvType::kF16, 64});
      problem.options.order = order;
      Context context = ContextFor(GetParam());
      TaskProbe probe(context, 16, TaskProbe::Order::kScattered);
      probe.Record();
      EXPECT_TRUE(SameBits(problem.Solve(&context), problem.Solve(&context_)));
      EXPECT_EQ(probe.loops().back().workers, 16);
      EXPECT_GE(probe.loops().back().seconds.size(), 16);
    }
  }
}

TEST_P(HostCacheTest, RunsOnAHostsThreads) {
  for (const KeyOrder order : kOrders) {
    Random random(1);
    HostProblem problem(random, {{1, 9000}, {0, 5}, {40, 300}, {3, 2500}}, 2, 2,
                        kSmall, {KvType::kQ4, 32});
    problem.options.order = order;
    problem.layout = CacheLayout::kPages;
    const Floats expected = problem.Solve(&context_);
    const HostProblem::Placed placed = problem.Place();
    for (const int threads : {1, 2, 19}) {
      Floats out(44, 4 * 32);
      RunAsHost(
          GetParam(), threads, FakeExecutor::Order::kThreads,
          [&](const Context* context) {
            return AttentionScratchBytes(4, placed.cache, placed.sequences,
                                         context);
          },
          [&](Context* context) {
            return Attend(problem.queries, placed.cache, placed.sequences, out,
                          placed.options, context);
          });
      EXPECT_TRUE(SameBits(out, expected)) << threads;
    }
  }
}

TEST(HostCacheScratchTest, IsLentOnceAndNothingIsAllocated) {
  Random random(1);
  HostProblem problem(random, {{2, 3000}, {50, 50}}, 2, 3, kSmall, kSmall);
  problem.options.order = KeyOrder::kByContent;
  const HostProblem::Placed placed = problem.Place();
  FakeExecutor executor(5, FakeExecutor::Order::kSerial);
  Context context(&executor);
  std::vector<std::byte> scratch(
      Must(AttentionScratchBytes(6, placed.cache, placed.sequences, &context)));
  context.set_scratch(absl::MakeSpan(scratch));
  Floats out(52, 120);
  EXPECT_EQ(CountAllocations([&] {
              EXPECT_OK(Attend(problem.queries, placed.cache, placed.sequences,
                               out, placed.options, &context));
            }),
            0);
}

TEST(HostCacheScratchTest, EachFurtherKeyTakesOnlyItsPlaceInTheIndex) {
  const HostCache cache = {
      {nullptr, KvType::kF16, 128}, {nullptr, KvType::kF16, 128}, 8};
  constexpr int64_t kKeys = 1 << 20;
  for (const int threads : {1, 64}) {
    FakeExecutor executor(threads, FakeExecutor::Order::kSerial);
    const Context context(&executor);
    for (const int64_t queries : {1, 8, 4096}) {
      const auto bytes = [&](int64_t keys) {
        return Must(
            AttentionScratchBytes(32, cache, {{queries, keys}}, &context));
      };
      EXPECT_LE(bytes(2 * kKeys) - bytes(kKeys), 52 * kKeys);
    }
  }
}

TEST(HostCacheArgumentsTest, BadOnesAreNamedAndLeaveTheOutput) {
  const Floats x = Floats::Filled(3, 128, 1);
  const Floats stored = Floats::Filled(10, 64, 1);
  Floats out = Floats::Filled(3, 128, 7);
  struct Arguments {
    HostCache cache;
    KvSequence sequence = {3, 4};
    AttentionOptions options = {};
  };
  const KvRows rows = {stored.view().data(), KvType::kF32, 32};
  const auto expect = [&](const char* message, const auto& change) {
    Arguments a = {{rows, rows, 2, 10}};
    change(a);
    EXPECT_THAT(Attend(x, a.cache, {a.sequence}, out, a.options),
                FailsWith(message));
  };
  const int32_t listed[] = {0, 9, 10, 1, -2, 3, 3, 3};
  const auto pages = absl::MakeSpan(listed);
  expect("lists row 10 at index 2, but the cache has 10 rows",
         [&](Arguments& a) { a.sequence.pages = pages; });
  expect("lists row -2 at index 0",
         [&](Arguments& a) { a.sequence.pages = pages.subspan(4); });
  expect("lists page 9 at index 1, but the cache has 3 pages",
         [&](Arguments& a) {
           a.cache.page_size = 3;
           a.sequence.pages = pages;
         });
  expect("lists 2 pages of 1 rows for 4 keys",
         [&](Arguments& a) { a.sequence.pages = pages.first(2); });
  expect("both pages and a first row",
         [&](Arguments& a) { a.sequence = {3, 4, pages, 1}; });
  expect("4 keys from row 7 on",
         [](Arguments& a) { a.sequence.first_row = 7; });
  expect("cannot have 3 queries and -1 keys",
         [](Arguments& a) { a.sequence.keys = -1; });
  expect("sequences have 2 queries",
         [](Arguments& a) { a.sequence.queries = 2; });
  expect("append theirs first", [](Arguments& a) { a.sequence.keys = 2; });
  expect("key size of 48 is no whole number of blocks of 32",
         [](Arguments& a) { a.cache.keys = {nullptr, KvType::kQ8, 48}; });
  expect("value size cannot be 577",
         [](Arguments& a) { a.cache.values.head_size = 577; });
  expect("must be 3x64", [](Arguments& a) { a.cache.values.head_size = 16; });
  expect("no type 9", [](Arguments& a) { a.cache.keys.type = KvType{9}; });
  expect("page size cannot be 0", [](Arguments& a) { a.cache.page_size = 0; });
  expect("the keys have null data",
         [](Arguments& a) { a.cache.keys.data = nullptr; });
  expect("row stride of 64 bytes, less than the 128",
         [](Arguments& a) { a.cache.keys.row_stride = 64; });
  expect("no multiple of 4",
         [](Arguments& a) { a.cache.values.head_stride = 130; });
  expect("cannot have a row stride",
         [](Arguments& a) { a.cache.keys.row_stride = int64_t{1} << 62; });
  expect("out shares memory with the values",
         [&](Arguments& a) { a.cache.values.data = out.view().data(); });
  expect("keys cannot be transposed",
         [](Arguments& a) { a.cache.keys.transposed = true; });
  expect("cannot be ordered by content", [](Arguments& a) {
    a.cache.values.transposed = true;
    a.options.order = KeyOrder::kByContent;
  });
  const MatrixView<const float> biases = stored.view().Rows(0, 3);
  expect("the mask is 3x64 but must be 3x4",
         [&](Arguments& a) { a.options.mask = {biases}; });
  expect("the mask has 3 heads",
         [&](Arguments& a) { a.options.mask = {biases.Cols(0, 4), 3}; });
  expect("out shares memory with the mask", [&](Arguments& a) {
    a.options.mask = {MatrixView<const float>(out).Cols(0, 4)};
  });
  expect("slopes, but no mask",
         [&](Arguments& a) { a.options.slopes = x.span().first(4); });
  expect("slopes has 128 values for 4 heads",
         [&](Arguments& a) { a.options.slopes = x.span(); });
  EXPECT_THAT(out.values(), ::testing::Each(7));
}

}  // namespace
}  // namespace narrowmm::test
