#include "narrowmm/attention/attention.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <utility>
#include <vector>

#include "narrowmm/testing/allocations.h"
#include "narrowmm/testing/executors.h"
#include "narrowmm/testing/host_threads.h"
#include "narrowmm/testing/isa_test.h"
#include "narrowmm/testing/matchers.h"
#include "narrowmm/testing/oracle.h"
#include "narrowmm/testing/random.h"
#include "narrowmm/testing/task_probe.h"

namespace narrowmm {
namespace {

using test::FailsWith;
using test::FakeExecutor;
using test::Matrix;
using test::Must;
using test::Random;
using test::SameBits;
using ::testing::Each;
using Floats = Matrix<float>;

NARROWMM_ISA_SUITE(AttentionTest);

// Values that fp16 holds exactly.
Floats Halves(Random& random, int64_t rows, int64_t cols, double mean = 0) {
  return Floats::Of(
      rows, cols,
      [&](int64_t, int64_t) {
        return std::round((mean + random.Gaussian()) * 128) / 128;
      },
      random.AnyPlacement());
}

// A cache that ends at a guard page, in memory that starts as NaN.
struct GuardedCache {
  explicit GuardedCache(const KvShape& shape) {
    const size_t bytes = Must(KvCache::BytesFor(shape));
    memory = test::MapGuarded(bytes, test::Edge::kEnd);
    std::fill_n(memory.get(), bytes, std::byte{0xFF});
    cache = Must(KvCache::View(shape, {memory.get(), bytes}));
  }

  std::shared_ptr<std::byte> memory;
  KvCache cache;
};

struct Problem {
  Problem(Random& random, int64_t tokens, int64_t group, const KvShape& sizes)
      : shape(sizes),
        queries(random.Gaussians(tokens, group * shape.heads * shape.head_size,
                                 random.AnyPlacement())),
        keys(Halves(random, shape.capacity, shape.heads * shape.head_size)),
        values(Halves(random, keys.rows(), keys.cols(), 1)) {}

  int64_t query_heads() const { return queries.cols() / shape.head_size; }

  Floats Solve(Context* context) const {
    GuardedCache guarded(shape);
    EXPECT_OK(guarded.cache.Append(keys, values, context));
    Floats out(queries.rows(), queries.cols(), {3});
    EXPECT_OK(Attend(queries, guarded.cache, out, options, context));
    EXPECT_TRUE(out.GapsAreUntouched());
    return out;
  }

  bool Sees(int64_t token, int64_t key) const {
    const int64_t position =
        token + options.first_position.value_or(keys.rows() - queries.rows());
    return !(options.causal && key > position) &&
           !(options.window && std::abs(key - position) >= *options.window) &&
           (options.lengths.empty() ||
            key < options.lengths[token % options.lengths.size()]);
  }

  double Bias(int64_t token, int64_t head, int64_t key) const {
    if (!options.mask) return 0;
    const double bias = std::get<0>(options.mask->biases)(
        head % options.mask->heads * queries.rows() + token, key);
    return bias == -INFINITY || options.slopes.empty()
               ? bias
               : bias * options.slopes[head];
  }

  std::vector<double> Exact(int64_t token, int64_t head) const {
    const int64_t size = shape.head_size;
    const int64_t first = head / (query_heads() / shape.heads) * size;
    double total = options.sinks.empty() ? 0 : std::exp(options.sinks[head]);
    std::vector<double> sums(size);
    for (int64_t key = 0; key < keys.rows(); ++key) {
      if (!Sees(token, key)) continue;
      double score = 0;
      for (int64_t i = 0; i < size; ++i) {
        score += double{queries(token, head * size + i)} * keys(key, first + i);
      }
      score *= options.scale ? *options.scale : 1 / std::sqrt(size);
      if (options.soft_cap) {
        score = *options.soft_cap * std::tanh(score / *options.soft_cap);
      }
      const double weight = std::exp(score + Bias(token, head, key));
      total += weight;
      for (int64_t i = 0; i < size; ++i) {
        sums[i] += weight * values(key, first + i);
      }
    }
    for (double& sum : sums) sum = total == 0 ? 0 : sum / total;
    return sums;
  }

  // The tolerance is relative to the largest value.
  void ExpectRight(const Floats& out, double tolerance) const {
    float largest = 0;
    for (const float value : values.values()) {
      largest = std::max(largest, std::fabs(value));
    }
    for (int64_t token = 0; token < out.rows(); ++token) {
      for (int64_t head = 0; head < query_heads(); ++head) {
        const std::vector<double> exact = Exact(token, head);
        for (int64_t i = 0; i < shape.head_size; ++i) {
          ASSERT_NEAR(out(token, head * shape.head_size + i), exact[i],
                      tolerance * largest)
              << "token " << token << ", head " << head << ", value " << i;
        }
      }
    }
  }

  KvShape shape;
  Floats queries;
  Floats keys;
  Floats values;
  AttentionOptions options;
};

TEST_P(AttentionTest, RandomProblemsMatchTheOracleAndTheBaseline) {
  for (int seed = 0; seed < 120; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    const KvShape shape = {random.Int(1, 2),
                           1 + random.Size(seed % 4 == 0 ? 255 : 40),
                           random.Size(600)};
    const int64_t tokens = std::min(random.Size(30), shape.capacity);
    Problem problem(random, tokens, random.OneOf({1, 1, 2, 5}), shape);
    const auto sometimes = [&] { return random.Int(0, 2) == 0; };
    AttentionOptions& options = problem.options;
    options.causal = !sometimes();
    if (sometimes()) options.window = 1 + random.Size(300);
    if (sometimes()) options.first_position = random.Size(700);
    if (sometimes()) options.scale = 0.2f * random.Gaussian();
    if (sometimes()) options.soft_cap = random.OneOf({1.5f, 50.0f});
    const auto lengths = random.Integers<int64_t>(
        1, random.OneOf<int64_t>({0, 0, 1, tokens}), {}, 0, shape.capacity);
    options.lengths = lengths.span();
    const Floats sinks =
        random.Gaussians(1, sometimes() ? problem.query_heads() : 0);
    options.sinks = sinks.span();
    const int64_t mask_heads =
        random.OneOf<int64_t>({1, problem.query_heads()});
    const int64_t step = random.Int(2, 300);
    const Floats mask = Floats::Of(
        mask_heads * tokens, shape.capacity, [&](int64_t r, int64_t key) {
          return (r + key) / step % 2 == 0 ? -INFINITY : random.Gaussian();
        });
    const Floats slopes = random.Gaussians(1, problem.query_heads());
    if (sometimes()) {
      options.mask = {MatrixView<const float>(mask).Rows(0, tokens),
                      mask_heads};
      if (sometimes()) options.slopes = slopes.span();
    }

    const Floats out = problem.Solve(&context_);
    problem.ExpectRight(out, 2e-6);
    ASSERT_TRUE(SameBits(out, problem.Solve(&baseline_)));
  }
}

TEST_P(AttentionTest, EachHeadSizeWorks) {
  for (int64_t size = 1; size <= kMaxHeadSize; size += size < 258 ? 1 : 53) {
    SCOPED_TRACE(size);
    Random random(size);
    const Problem problem(random, 1 + size % 13, 1, {1, size, 35});
    problem.ExpectRight(problem.Solve(&context_), 2e-6);
  }
}

TEST_P(AttentionTest, LongContextsAndLargeScoresStayAccurate) {
  Random random(1);
  Problem flat(random, 1, 2, {1, 8, 1 << 17});
  flat.options.scale = 0.01f;
  flat.ExpectRight(flat.Solve(&context_), 2e-6);
  // Scores reach 30.
  Problem sharp(random, 20, 1, {1, 256, 1000});
  sharp.options.scale = 0.5f;
  sharp.ExpectRight(sharp.Solve(&context_), 1e-5);
}

// One query, whose score for key i is score(i) and whose value is value(i).
template <typename Score, typename Value>
Problem WithScores(int64_t keys, const Score& score, const Value& value) {
  Random random(1);
  Problem problem(random, 1, 1, {1, 1, keys});
  problem.queries.view()(0, 0) = 1;
  for (int64_t i = 0; i < keys; ++i) {
    problem.keys.view()(i, 0) = score(i);
    problem.values.view()(i, 0) = value(i);
  }
  return problem;
}

// Each other term, or each other split, is just under half an ulp of the first.
TEST_P(AttentionTest, ADominantKeyDoesNotSwallowTheOthers) {
  const Problem terms = WithScores(
      256, [](int64_t i) { return i == 0 ? 16.640625f : 0; },
      [](int64_t) { return 1; });
  terms.ExpectRight(terms.Solve(&context_), 1e-5);
  const Problem splits = WithScores(
      1 << 17, [](int64_t i) { return i == 0 ? 22.1875f : 0; },
      [](int64_t i) { return i == 0; });
  splits.ExpectRight(splits.Solve(&context_), 1e-6);
}

TEST_P(AttentionTest, ScoresThatKeepRisingStayAccurate) {
  Problem ramp = WithScores(
      1 << 17, [](int64_t i) { return i >> 8; },
      [](int64_t i) { return i >> 16 == 0 ? 1 : -1; });
  for (const float scale : {1e-5f, 1e-4f, 3e-3f, 0.05f}) {
    ramp.options.scale = scale;
    ramp.ExpectRight(ramp.Solve(&context_), 5e-7);
  }
}

// exp(200) is past the range of f32, whichever split the leap comes in.
TEST_P(AttentionTest, OneScoreFarAboveTheOthersTakesAllTheWeight) {
  for (const int64_t winner : {0, 300, 999}) {
    const Problem leap = WithScores(
        1000, [&](int64_t i) { return i == winner ? 100 : -100; },
        [](int64_t i) { return i + 1; });
    EXPECT_EQ(leap.Solve(&context_)(0, 0), winner + 1);
  }
}

TEST_P(AttentionTest, ATokenHasTheSameBitsInAnyChunk) {
  constexpr int64_t kTokens = 540;
  Random random(1);
  Problem problem(random, kTokens, 2, {1, 12, kTokens});
  for (const int64_t window : {kTokens, int64_t{270}, int64_t{3}}) {
    problem.options.window = window;
    const Floats whole = problem.Solve(&context_);
    for (const int64_t chunk : {1, 7, 256, 301}) {
      KvCache cache = Must(KvCache::Allocate(problem.shape));
      const Floats out = Floats::Copy(problem.queries);
      for (int64_t first = 0; first < kTokens; first += chunk) {
        const auto part = [&](const Floats& all) {
          return all.view().Rows(first, std::min(chunk, kTokens - first));
        };
        ASSERT_OK(
            cache.Append(part(problem.keys), part(problem.values), &context_));
        ASSERT_OK(
            Attend(part(out), cache, part(out), problem.options, &context_));
      }
      EXPECT_TRUE(SameBits(out, whole)) << window << " " << chunk;
    }
  }
}

TEST_P(AttentionTest, ANanReachesOnlyTheQueriesThatSeeIt) {
  for (const bool in_keys : {false, true}) {
    Random random(1);
    Problem problem(random, 60, 1, {1, 20, 60});
    problem.options.window = 25;
    const Floats expected = problem.Solve(&context_);
    std::fill_n((in_keys ? problem.keys : problem.values).view().row(20), 20,
                NAN);
    std::fill_n(problem.queries.view().row(3), 20, NAN);
    for (int64_t token = 0; token < 60; ++token) {
      if (token == 3 || problem.Sees(token, 20)) {
        std::fill_n(expected.view().row(token), 20, NAN);
      }
    }
    EXPECT_TRUE(SameBits(problem.Solve(&context_), expected));
  }
}

TEST_P(AttentionTest, ANanInAHoleOfTheMaskReachesNoQuery) {
  Random random(1);
  Problem problem(random, 14, 1, {1, 20, 300});
  const Floats mask = Floats::Of(14, 300, [](int64_t, int64_t key) {
    return key % 100 == 20 ? -INFINITY : 0;
  });
  problem.options.mask = {MatrixView<const float>(mask)};
  const Floats expected = problem.Solve(&context_);
  for (const int64_t key : {20, 120, 220}) {
    std::fill_n(problem.keys.view().row(key), 20, NAN);
    std::fill_n(problem.values.view().row(key), 20, NAN);
  }
  EXPECT_TRUE(SameBits(problem.Solve(&context_), expected));
}

TEST_P(AttentionTest, RunsOnAHostsThreads) {
  for (const auto& [tokens, type] :
       {std::pair(1, KvType::kF16), {9, KvType::kF16}, {2, KvType::kQ8}}) {
    Random random(1);
    const Problem problem(random, tokens, 3, {1, 32, 20000, type});
    const Floats expected = problem.Solve(&context_);
    KvCache cache = Must(KvCache::Allocate(problem.shape));
    ASSERT_OK(cache.Append(problem.keys, problem.values));
    for (const int threads : {2, 5}) {
      Floats out = Floats::Copy(problem.queries);
      test::RunAsHost(
          GetParam(), threads, FakeExecutor::Order::kThreads,
          [&](const Context* context) {
            return AttentionScratchBytes(30, 3, problem.shape, context);
          },
          [&](Context* context) {
            return Attend(out, cache, out, {}, context);
          });
      EXPECT_TRUE(SameBits(out, expected)) << threads;
    }
  }
}

TEST_P(AttentionTest, TheCacheRoundsToNearest) {
  KvCache cache = Must(KvCache::Allocate({1, 99, 1}));
  const Floats token = Random(1).Gaussians(1, 99);
  ASSERT_OK(cache.Append(token, token, &context_));
  Floats out(1, 99);
  ASSERT_OK(Attend(token, cache, out, {}, &context_));
  EXPECT_TRUE(SameBits(out, Floats::Of(1, 99, [&](int64_t, int64_t c) {
                         return test::ValueOf(
                             test::NearestFloat16(token(0, c)));
                       })));
}

TEST_P(AttentionTest, ACacheCanBeTruncatedGrownAndRestored) {
  Random random(1);
  const Problem problem(random, 4, 2, {2, 40, 300});
  const Floats expected = problem.Solve(&context_);
  const auto append = [&](KvCache& cache, int64_t first, int64_t count) {
    return cache.Append(problem.keys.view().Rows(first, count),
                        problem.values.view().Rows(first, count), &context_);
  };
  KvCache cache = Must(KvCache::Allocate({2, 40, 256}));
  ASSERT_OK(append(cache, 0, 101));
  const Floats rejected = Floats::Filled(150, 80, NAN);
  ASSERT_OK(cache.Append(rejected, rejected, &context_));
  ASSERT_OK(cache.Truncate(101));
  EXPECT_THAT(append(cache, 101, 199), FailsWith("no room for 199"));
  ASSERT_OK(cache.Reserve(700));
  ASSERT_OK(append(cache, 101, 199));

  const GuardedCache other(problem.shape);
  std::memcpy(other.memory.get(), cache.bytes().data(), cache.bytes().size());
  const KvCache restored = Must(KvCache::View(
      problem.shape, {other.memory.get(), cache.bytes().size()}, 300));
  Floats out(4, 160);
  ASSERT_OK(Attend(problem.queries, restored, out, {}, &context_));
  EXPECT_TRUE(SameBits(out, expected));
}

TEST_P(AttentionTest, OneTokenOrAFewUseAllTheThreads) {
  for (const auto& [tokens, group] : {std::pair(1, 14), {1, 40}, {4, 8}}) {
    Random random(1);
    Problem problem(random, tokens, group, {1, 32, 9000});
    problem.options.window = 8192;
    const Floats expected = problem.Solve(&context_);
    KvCache cache = Must(KvCache::Allocate(problem.shape));
    ASSERT_OK(cache.Append(problem.keys, problem.values));
    Context context = test::ContextFor(GetParam());
    test::TaskProbe probe(context, 16, test::TaskProbe::Order::kScattered);
    probe.Record();
    Floats out(tokens, problem.queries.cols());
    ASSERT_OK(Attend(problem.queries, cache, out, problem.options, &context));
    EXPECT_TRUE(SameBits(out, expected));
    EXPECT_EQ(probe.loops()[0].workers, 16);
    EXPECT_GE(probe.loops()[0].seconds.size(), 32);
  }
}

TEST(AttentionScratchTest, IsEnoughAndDoesNotGrowWithTheQueries) {
  Random random(1);
  const Problem problem(random, 130, 3, {2, 16, 3000});
  KvCache cache = Must(KvCache::Allocate(problem.shape));
  ASSERT_OK(cache.Append(problem.keys, problem.values));
  const Floats expected = problem.Solve(nullptr);
  for (const int threads : {1, 3, 40}) {
    FakeExecutor executor(threads, FakeExecutor::Order::kSerial);
    Context context(&executor);
    const size_t bytes =
        Must(AttentionScratchBytes(130, 6, problem.shape, &context));
    EXPECT_EQ(Must(AttentionScratchBytes(1 << 20, 6, problem.shape, &context)),
              bytes);
    for (const int64_t tokens : {1, 10, 11, 130}) {
      const Matrix<uint8_t> scratch(
          1, Must(AttentionScratchBytes(tokens, 6, problem.shape, &context)));
      context.set_scratch(absl::MakeSpan(
          reinterpret_cast<std::byte*>(scratch.view().data()), scratch.cols()));
      Floats out(tokens, 96);
      const auto call = [&] {
        EXPECT_OK(Attend(problem.queries.view().Rows(130 - tokens, tokens),
                         cache, out, {}, &context));
      };
      EXPECT_EQ(test::CountAllocations(call), 0);
      EXPECT_TRUE(
          SameBits(out.view(), expected.view().Rows(130 - tokens, tokens)));
    }
  }
}

TEST(AttentionScratchTest, DoesNotGrowWithTheKeys) {
  FakeExecutor executor(16, FakeExecutor::Order::kSerial);
  const Context context(&executor);
  const auto bytes_for = [&](int64_t capacity) {
    return Must(AttentionScratchBytes(512, 32, {8, 128, capacity}, &context));
  };
  EXPECT_EQ(bytes_for(int64_t{1} << 31), bytes_for(1 << 14));
  EXPECT_LT(bytes_for(1 << 20), 20 << 20);
}

TEST_P(AttentionTest, SeveralRoundsOfSplitsGiveTheSameBits) {
  Random random(1);
  const Problem problem(random, 2, 3, {2, 4, 20000});
  Context context = test::ContextFor(GetParam());
  test::TaskProbe probe(context, 2, test::TaskProbe::Order::kScattered);
  probe.Record();
  EXPECT_TRUE(SameBits(problem.Solve(&context), problem.Solve(&context_)));
  // One appends, and each round has two.
  EXPECT_EQ(probe.loops().size(), 7);
}

TEST(AttentionArgumentsTest, BadOnesAreNamedAndLeaveTheOutput) {
  KvCache cache = Must(KvCache::Allocate({2, 4, 9}));
  const Floats x = Floats::Filled(3, 8, 1);
  Floats out = Floats::Filled(3, 8, 7);
  const auto with = [&](auto AttentionOptions::* field, const auto& value) {
    AttentionOptions options;
    options.*field = value;
    return Attend(x, cache, out, options);
  };
  const auto narrow = [&](int64_t cols) {
    return Attend(x.view().Cols(0, cols), cache, out.view().Cols(0, cols));
  };
  using Lengths = std::vector<int64_t>;
  EXPECT_THAT(Attend(x, cache, out), FailsWith("append theirs first"));
  ASSERT_OK(cache.Append(x, x));
  EXPECT_THAT(Attend(x, KvCache(), out), FailsWith("head count cannot be 0"));
  EXPECT_THAT(Attend(x, cache, out.view().Rows(0, 2)),
              FailsWith("must be 3x8"));
  EXPECT_THAT(narrow(6), FailsWith("whole heads of 4"));
  EXPECT_THAT(narrow(4), FailsWith("multiple of the cache's 2"));
  EXPECT_THAT(with(&AttentionOptions::window, 0), FailsWith("window of 0"));
  EXPECT_THAT(with(&AttentionOptions::first_position, -1),
              FailsWith("position of -1"));
  EXPECT_THAT(with(&AttentionOptions::lengths, Lengths{1, 2}),
              FailsWith("2 values for 3 queries"));
  EXPECT_THAT(with(&AttentionOptions::lengths, Lengths{4}),
              FailsWith("lengths has 4"));
  EXPECT_THAT(with(&AttentionOptions::scale, NAN), FailsWith("scale"));
  EXPECT_THAT(with(&AttentionOptions::soft_cap, 0.0f), FailsWith("soft cap"));
  EXPECT_THAT(with(&AttentionOptions::sinks, x.span()),
              FailsWith("8 values for 2 heads"));
  EXPECT_THAT(with(&AttentionOptions::order, KeyOrder::kByContent),
              FailsWith("cannot be ordered by content"));
  EXPECT_THAT(out.values(), Each(7));

  EXPECT_THAT(cache.Append(x, x.view().Rows(0, 1)), FailsWith("values is 1x8"));
  EXPECT_THAT(cache.Truncate(4), FailsWith("from 0 to 3"));
  EXPECT_THAT(cache.Reserve(INT64_MAX), FailsWith("capacity"));
  EXPECT_EQ(cache.length(), 3);
  EXPECT_THAT(KvCache::Allocate({1, 577, 1}), FailsWith("head size"));
  EXPECT_THAT(KvCache::Allocate({1, 64, 1, KvType::kQ8, 40}),
              FailsWith("value size of 40 is no whole number of blocks"));
  EXPECT_THAT(KvCache::Allocate({1, 64, 1, KvType::kQ4}), FailsWith("Q4_0"));
  const auto memory = test::MapGuarded(1 << 16, test::Edge::kEnd);
  EXPECT_THAT(KvCache::View({1, 4, 9}, {memory.get(), 100}),
              FailsWith("needs 32768"));
  EXPECT_THAT(KvCache::View({1, 4, 9}, {memory.get() + 8, 40000}),
              FailsWith("multiple of 64"));
  EXPECT_THAT(KvCache::View({1, 4, 9}, {memory.get(), 40000}, 10),
              FailsWith("length cannot be 10"));
}

}  // namespace
}  // namespace narrowmm
