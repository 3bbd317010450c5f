// The functions of the C interface that the golden hashes do not reach.

#include "narrowmm/c/narrowmm.h"

#include <cfenv>
#include <cstdint>
#include <string>
#include <thread>
#include <vector>

#include "narrowmm/formats/file.h"
#include "narrowmm/formats/weight_format.h"
#include "narrowmm/testing/allocations.h"
#include "narrowmm/testing/c_support.h"
#include "narrowmm/testing/gguf_writer.h"
#include "narrowmm/testing/matchers.h"
#include "narrowmm/testing/random.h"

namespace narrowmm::test {
namespace {

using Floats = Matrix<float>;
using ::testing::ElementsAre;

constexpr int64_t kM = 24;
constexpr int64_t kK = 512;
constexpr int64_t kN = 1024;

class DenseTest : public ::testing::Test {
 protected:
  void SetUp() override {
    ASSERT_C_OK(narrowmm_weights_pack(NARROWMM_KIND_INT4,
                                      MatrixOf(random_.Gaussians(kN, kK)),
                                      nullptr, nullptr, weights_.out()));
    ASSERT_C_OK(narrowmm_matmul(MatrixOf(x_), weights_, MatrixOf(expected_),
                                nullptr, nullptr));
    ASSERT_C_OK(narrowmm_context_create(context_.out()));
  }

  narrowmm_status Multiply(narrowmm_context* context) const {
    return narrowmm_matmul(MatrixOf(x_), weights_, MatrixOf(y_), nullptr,
                           context);
  }

  Random random_{1};
  const Floats x_ = random_.Gaussians(kM, kK);
  const Floats expected_{kM, kN};
  const Floats y_{kM, kN, {3}};
  Owned<narrowmm_weights> weights_;
  Owned<narrowmm_context> context_;
};

TEST_F(DenseTest, RunsOnOurPool) {
  Owned<narrowmm_executor> pool;
  ASSERT_C_OK(narrowmm_executor_create_pool(3, 0, pool.out()));
  EXPECT_EQ(narrowmm_executor_concurrency(pool), 3);
  ASSERT_C_OK(narrowmm_context_set_executor(context_, pool));
  ASSERT_C_OK(Multiply(context_));
  EXPECT_TRUE(SameBits(y_, expected_));
}

TEST_F(DenseTest, RunsOnTheHostsPool) {
  const narrowmm_parallel_for thread_for_each =
      [](void* host, int32_t count, void (*task)(void*, int32_t), void* job) {
        *static_cast<int*>(host) += count;
        std::vector<std::thread> threads(count);
        for (int i = 0; i < count; ++i) threads[i] = std::thread(task, job, i);
        for (std::thread& thread : threads) thread.join();
      };
  int tasks = 0;
  Owned<narrowmm_executor> pool;
  ASSERT_C_OK(narrowmm_executor_create(4, thread_for_each, &tasks, pool.out()));
  ASSERT_C_OK(narrowmm_context_set_executor(context_, pool));
  ASSERT_C_OK(Multiply(context_));
  EXPECT_TRUE(SameBits(y_, expected_));
  EXPECT_GT(tasks, 1);
}

TEST_F(DenseTest, RunsOnTheHostsThreadsWithoutAllocating) {
  narrowmm_share share = {0, 3, 0};
  size_t bytes = 0;
  ASSERT_C_OK(narrowmm_context_set_share(context_, &share));
  ASSERT_C_OK(
      narrowmm_matmul_scratch_bytes(kM, weights_, nullptr, context_, &bytes));
  std::vector<char> scratch(bytes);
  ASSERT_C_OK(narrowmm_context_set_scratch(context_, scratch.data(), bytes));
  ASSERT_C_OK(narrowmm_context_set_cold_weights(context_, 1));
  const auto run = [&] {
    for (share.phase = 0; share.phase < NARROWMM_PHASES; ++share.phase) {
      for (share.thread = 0; share.thread < share.threads; ++share.thread) {
        ASSERT_C_OK(narrowmm_context_set_share(context_, &share));
        ASSERT_C_OK(Multiply(context_));
      }
    }
  };
  EXPECT_EQ(CountAllocations(run), 0);
  EXPECT_TRUE(SameBits(y_, expected_));
}

TEST_F(DenseTest, OneCallsScratchIsEnoughForIt) {
  const auto options = Sized<narrowmm_matmul_options>();
  size_t bytes = 0;
  ASSERT_C_OK(
      narrowmm_matmul_scratch_bytes(kM, weights_, &options, nullptr, &bytes));
  std::vector<char> scratch(bytes);
  ASSERT_C_OK(narrowmm_context_set_scratch(context_, scratch.data(), 64));
  EXPECT_EQ(Multiply(context_), NARROWMM_OUT_OF_MEMORY);
  ASSERT_C_OK(narrowmm_context_set_scratch(context_, scratch.data(), bytes));
  ASSERT_C_OK(Multiply(context_));
}

TEST_F(DenseTest, QuantizedActivationsGiveTheSameBits) {
  const Matrix<int8_t> codes(kM, kK);
  const Floats scales(kM, kK / 32);
  const narrowmm_blocks blocks = {32, MatrixOf(codes), MatrixOf(scales), {}};
  ASSERT_C_OK(narrowmm_quantize_blocks(MatrixOf(x_), blocks, nullptr));
  ASSERT_C_OK(
      narrowmm_matmul_blocks(blocks, weights_, MatrixOf(y_), nullptr, nullptr));
  EXPECT_TRUE(SameBits(y_, expected_));
}

TEST_F(DenseTest, SelectsChannels) {
  const int64_t channels[] = {700, 3};
  Owned<narrowmm_weights> two;
  ASSERT_C_OK(narrowmm_weights_select(weights_, channels, 2, two.out()));
  EXPECT_EQ(narrowmm_weights_kind(two), NARROWMM_KIND_INT4);
  EXPECT_EQ(narrowmm_weights_rows(two), 2);
  EXPECT_EQ(narrowmm_weights_cols(two), kK);
  const Floats y(kM, 2);
  ASSERT_C_OK(
      narrowmm_matmul(MatrixOf(x_), two, MatrixOf(y), nullptr, nullptr));
  EXPECT_THAT(y.span(5), ElementsAre(expected_(5, 700), expected_(5, 3)));
}

TEST_F(DenseTest, ExpertsGiveThePlainProducts) {
  const narrowmm_weights* const list[] = {nullptr, weights_};
  Owned<narrowmm_experts> experts;
  ASSERT_C_OK(narrowmm_experts_create(list, 2, experts.out()));
  const auto chosen = Matrix<int32_t>::Filled(kM, 1, 1);
  size_t bytes = 0;
  ASSERT_C_OK(
      narrowmm_experts_scratch_bytes(kM, experts, nullptr, context_, &bytes));
  std::vector<char> scratch(bytes);
  ASSERT_C_OK(narrowmm_context_set_scratch(context_, scratch.data(), bytes));
  ASSERT_C_OK(narrowmm_matmul_experts(MatrixOf(x_), experts, MatrixOf(chosen),
                                      MatrixOf(y_), nullptr, context_));
  EXPECT_TRUE(SameBits(y_, expected_));

  const Matrix<int8_t> codes(kM, kK);
  const Floats scales(kM, kK / 32);
  const Floats y(kM, kN);
  const narrowmm_blocks blocks = {32, MatrixOf(codes), MatrixOf(scales), {}};
  ASSERT_C_OK(narrowmm_quantize_blocks(MatrixOf(x_), blocks, nullptr));
  ASSERT_C_OK(narrowmm_matmul_experts_blocks(blocks, experts, MatrixOf(chosen),
                                             MatrixOf(y), nullptr, context_));
  EXPECT_TRUE(SameBits(y, expected_));
}

TEST(CodesTest, Int4TakesZeroPoints) {
  auto options = Sized<narrowmm_pack_options>();
  options.form = NARROWMM_ZERO_POINT;
  Owned<narrowmm_weights> weights;
  ASSERT_C_OK(narrowmm_weights_from_codes(
      NARROWMM_KIND_INT4, MatrixOf(Matrix<uint8_t>::Row({0, 15})),
      MatrixOf(Floats::Row({0.5f})), MatrixOf(Floats::Row({3})), &options,
      weights.out()));
  const Floats values(1, 2);
  ASSERT_C_OK(narrowmm_weights_unpack(weights, 0, MatrixOf(values)));
  EXPECT_THAT(values.values(), ElementsAre(-1.5f, 6));
}

TEST(CodesTest, MatMulNBitsTakesEitherKindOfZeroPoints) {
  const auto b = Matrix<uint8_t>::Filled(1, 8, 0x52);
  const auto packed = Matrix<uint8_t>::Row({1});
  const auto floats = Floats::Row({1});
  for (const narrowmm_matrix zero : {MatrixOf(packed), MatrixOf(floats)}) {
    Owned<narrowmm_weights> weights;
    ASSERT_C_OK(narrowmm_weights_import_matmul_nbits(1, 2, 16, MatrixOf(b),
                                                     MatrixOf(Floats::Row({3})),
                                                     zero, weights.out()));
    const Floats values(1, 2);
    ASSERT_C_OK(narrowmm_weights_unpack(weights, 0, MatrixOf(values)));
    EXPECT_THAT(values.values(), ElementsAre(3, 12));
  }
}

TEST(QuantizationTest, TheReciprocalIgnoresTheHostsRounding) {
  const auto code = Matrix<int8_t>::Row({1});
  const Floats value(1, 1);
  std::fesetround(FE_DOWNWARD);
  const narrowmm_status status = narrowmm_dequantize(
      MatrixOf(code), {0, 3, 0, 0}, MatrixOf(value), nullptr);
  std::fesetround(FE_TONEAREST);
  ASSERT_C_OK(status);
  EXPECT_EQ(value(0, 0), 0x1.555556p-2f);
}

TEST(MatMulNBitsTest, TakesFp16Parameters) {
  const auto b = Matrix<uint8_t>::Filled(1, 8, 0x95);
  const auto two = Matrix<Float16>::Row({{0x4000}});
  Owned<narrowmm_weights> weights;
  ASSERT_C_OK(narrowmm_weights_import_matmul_nbits(
      1, 2, 16, MatrixOf(b), MatrixOf(two), MatrixOf(two), weights.out()));
  const Floats values(1, 2);
  ASSERT_C_OK(narrowmm_weights_unpack(weights, 0, MatrixOf(values)));
  EXPECT_THAT(values.values(), ElementsAre(6, 14));
}

TEST(PackedModelTest, GivesItsWeightsByNameWithNoCopy) {
  Owned<narrowmm_file> file;
  ASSERT_C_OK(
      narrowmm_file_open("testing/golden/v1_model.safetensors", file.out()));
  narrowmm_tensor tensor = {};
  Owned<narrowmm_weights> weights;
  EXPECT_EQ(
      narrowmm_file_weights(file, "other", nullptr, nullptr, weights.out()),
      NARROWMM_NOT_FOUND);
  ASSERT_C_OK(
      narrowmm_file_weights(file, "matrix", nullptr, nullptr, weights.out()));
  ASSERT_C_OK(narrowmm_file_find(file, "matrix", &tensor));
  EXPECT_EQ(narrowmm_weights_bytes(weights).data, tensor.data.data);
  Owned<narrowmm_experts> experts;
  ASSERT_C_OK(
      narrowmm_file_experts(file, "experts", nullptr, nullptr, experts.out()));
  ASSERT_C_OK(narrowmm_file_find(file, "experts", &tensor));
  EXPECT_EQ(narrowmm_experts_bytes(experts, 0).data, tensor.data.data);
}

class FileTest : public ::testing::Test {
 protected:
  static constexpr int64_t kRows = 64;
  static constexpr int64_t kRowBytes = 34;

  void SetUp() override {
    // Row r is 32 codes of r, with a scale of 0.5.
    std::string blocks;
    for (int r = 0; r < kRows; ++r) {
      blocks += Bytes<uint16_t>({0x3800}) + std::string(32, r);
    }
    GgufWriter writer;
    writer.AddTensor("dense", kGgufQ8_0, {kRows, 32}, blocks);
    writer.AddTensor("experts", kGgufQ8_0, {2, kRows / 2, 32}, blocks);
    const std::string path = ::testing::TempDir() + "/model.gguf";
    ASSERT_OK(WriteFile(path, {writer.File()}));
    ASSERT_C_OK(narrowmm_file_open(path.c_str(), file_.out()));
  }

  static float FirstValue(narrowmm_bytes packed, int64_t row) {
    Owned<narrowmm_weights> weights;
    const Floats values(1, 32);
    narrowmm_weights_view(packed, weights.out());
    narrowmm_weights_unpack(weights, row, MatrixOf(values));
    return values(0, 0);
  }

  Owned<narrowmm_file> file_;
  narrowmm_tensor tensor_ = {};
};

TEST_F(FileTest, ListsItsTensors) {
  ASSERT_EQ(narrowmm_file_tensor_count(file_), 2u);
  ASSERT_C_OK(narrowmm_file_tensor(file_, 1, &tensor_));
  EXPECT_STREQ(tensor_.name, "experts");
  EXPECT_STREQ(tensor_.type, "Q8_0");
  EXPECT_THAT(absl::MakeSpan(tensor_.shape, tensor_.dimensions),
              ElementsAre(2, 32, 32));
  EXPECT_EQ(narrowmm_file_tensor(file_, 2, &tensor_),
            NARROWMM_INVALID_ARGUMENT);
  EXPECT_EQ(narrowmm_file_find(file_, "other", &tensor_), NARROWMM_NOT_FOUND);
}

TEST_F(FileTest, ImportsInPiecesIntoTheHostsMemory) {
  ASSERT_C_OK(narrowmm_file_find(file_, "dense", &tensor_));
  size_t bytes = 0;
  ASSERT_C_OK(narrowmm_import_packed_bytes(tensor_, nullptr, &bytes));
  const auto packed = MapGuarded(bytes, Edge::kStart);
  for (const int64_t first : {32, 0}) {
    narrowmm_tensor piece = tensor_;
    piece.data =
        BytesOf(TextOf(tensor_.data).substr(first * kRowBytes, 32 * kRowBytes));
    ASSERT_C_OK(narrowmm_import_channels(piece, {first, 32}, packed.get(),
                                         bytes, nullptr, nullptr));
  }
  narrowmm_kind kind = 0;
  ASSERT_C_OK(narrowmm_packed_kind({packed.get(), bytes}, &kind));
  EXPECT_EQ(kind, NARROWMM_KIND_BLOCK_INT8);
  EXPECT_EQ(FirstValue({packed.get(), bytes}, 41), 20.5f);
}

TEST_F(FileTest, ImportsExperts) {
  ASSERT_C_OK(narrowmm_file_find(file_, "experts", &tensor_));
  Owned<narrowmm_experts> experts;
  ASSERT_C_OK(
      narrowmm_experts_import(tensor_, nullptr, nullptr, experts.out()));
  ASSERT_EQ(narrowmm_experts_count(experts), 2u);
  EXPECT_EQ(FirstValue(narrowmm_experts_bytes(experts, 1), 9), 20.5f);
  EXPECT_EQ(narrowmm_experts_bytes(experts, 2).size, 0u);
}

TEST(ImportTest, KeepsBf16) {
  const int64_t shape[] = {1, 1};
  const uint16_t one = 0x3F80;
  const narrowmm_tensor tensor = {nullptr, "BF16", shape, 2, {&one, 2}, 0};
  for (const int64_t exact : {0, 1}) {
    const narrowmm_import_options options = {sizeof(options), exact, 0};
    Owned<narrowmm_weights> weights;
    ASSERT_C_OK(
        narrowmm_weights_import(tensor, &options, nullptr, weights.out()));
    EXPECT_EQ(narrowmm_weights_kind(weights), NARROWMM_KIND_BF16);
  }
}

TEST(ImportTest, TakesF32IfAskedOrIfFp16CannotHoldIt) {
  const auto kind_of = [](float value, int64_t exact_f32) {
    const int64_t shape[] = {1, 1};
    const narrowmm_import_options options = {sizeof(options), 0, exact_f32};
    Owned<narrowmm_weights> weights;
    narrowmm_weights_import({nullptr, "F32", shape, 2, {&value, 4}, 0},
                            &options, nullptr, weights.out());
    return narrowmm_weights_kind(weights);
  };
  EXPECT_EQ(kind_of(1, 0), NARROWMM_KIND_FP16);
  EXPECT_EQ(kind_of(1, 1), NARROWMM_KIND_F32);
  EXPECT_EQ(kind_of(1e5f, 0), NARROWMM_KIND_F32);
}

TEST(FormatTest, EachNamePacksAndIsToldBack) {
  const std::vector<float> values(256, 0.5f);
  size_t index = 0;
  for (; narrowmm_format_name(index) != nullptr; ++index) {
    const char* const name = narrowmm_format_name(index);
    Owned<narrowmm_weights> weights;
    ASSERT_C_OK(
        narrowmm_weights_pack_as(name, {values.data(), NARROWMM_F32, 1, 256, 0},
                                 nullptr, nullptr, weights.out()));
    EXPECT_STREQ(narrowmm_weights_format(weights).name, name);
  }
  EXPECT_EQ(index, WeightFormatNames().size());
}

TEST(SparseTest, EverySourceGivesTheSameMatrix) {
  const narrowmm_triple triples[] = {{1, 0, 5}, {0, 2, 4}};
  const int64_t offsets[] = {0, 1, 2};
  const int64_t columns[] = {2, 0};
  const float values[] = {4, 5};
  const float dense[] = {0, 0, 4, 5, 0, 0};
  Owned<narrowmm_sparse> made[5];
  ASSERT_C_OK(narrowmm_sparse_from_triples(2, 3, triples, 2, made[0].out()));
  ASSERT_C_OK(narrowmm_sparse_from_csr(
      {2, 3, NARROWMM_I64, offsets, columns, values, 2}, made[1].out()));
  ASSERT_C_OK(narrowmm_sparse_from_dense({dense, NARROWMM_F32, 2, 3, 0},
                                         made[2].out()));
  ASSERT_C_OK(narrowmm_sparse_from_text(
      BytesOf("%%MatrixMarket matrix coordinate real general\n"
              "2 3 2\n1 3 4\n2 1 5\n"),
      made[3].out()));
  ASSERT_C_OK(
      narrowmm_sparse_view(narrowmm_sparse_bytes(made[0]), made[4].out()));
  for (const narrowmm_sparse* a : made) {
    EXPECT_EQ(narrowmm_sparse_rows(a), 2);
    EXPECT_EQ(narrowmm_sparse_cols(a), 3);
    EXPECT_EQ(narrowmm_sparse_entries(a), 2);
    const float b[] = {1, 10, 100};
    float c[2] = {};
    ASSERT_C_OK(narrowmm_spmm(a, {b, NARROWMM_F32, 3, 1, 0},
                              {c, NARROWMM_F32, 2, 1, 0}, nullptr, nullptr));
    EXPECT_THAT(c, ElementsAre(400, 5));
  }
}

TEST(KvCacheTest, MovesBetweenTheHostsMemoryAndItsOwn) {
  const narrowmm_kv_shape shape = {1, 2, 3};
  size_t bytes = 0;
  ASSERT_C_OK(narrowmm_kv_cache_bytes_for(shape, &bytes));
  const auto memory = MapGuarded(bytes, Edge::kStart);
  Owned<narrowmm_kv_cache> first;
  ASSERT_C_OK(
      narrowmm_kv_cache_view(shape, memory.get(), bytes, 0, first.out()));
  const float values[] = {1, 2, 3, 8, 100, 100};
  ASSERT_C_OK(narrowmm_kv_cache_append(first, MatrixOf(Floats::Filled(3, 2, 0)),
                                       {values, NARROWMM_F32, 3, 2, 0},
                                       nullptr));
  EXPECT_EQ(narrowmm_kv_cache_bytes(first).data, memory.get());

  Owned<narrowmm_kv_cache> again;
  ASSERT_C_OK(
      narrowmm_kv_cache_view(shape, memory.get(), bytes, 3, again.out()));
  ASSERT_C_OK(narrowmm_kv_cache_truncate(again, 2));
  ASSERT_C_OK(narrowmm_kv_cache_reserve(again, 1000));
  EXPECT_NE(narrowmm_kv_cache_bytes(again).data, memory.get());
  EXPECT_EQ(narrowmm_kv_cache_shape(again).capacity, 1000);
  EXPECT_EQ(narrowmm_kv_cache_length(again), 2);

  Owned<narrowmm_context> context;
  ASSERT_C_OK(narrowmm_context_create(context.out()));
  ASSERT_C_OK(narrowmm_attend_scratch_bytes(1, 1, shape, context, &bytes));
  std::vector<char> scratch(bytes);
  ASSERT_C_OK(narrowmm_context_set_scratch(context, scratch.data(), bytes));
  const Floats query = Floats::Row({1, 1});
  ASSERT_C_OK(narrowmm_attend(MatrixOf(query), again, MatrixOf(query), nullptr,
                              context));
  EXPECT_THAT(query.values(), ElementsAre(2, 5));
}

TEST(KvCacheTest, TakesAFormatInTheHostsMemory) {
  const narrowmm_kv_shape shape = {1, 3, 2};
  const narrowmm_kv_format format = {NARROWMM_BF16, 1};
  size_t bytes = 0;
  ASSERT_C_OK(narrowmm_kv_cache_bytes_for_as(shape, format, &bytes));
  const auto memory = MapGuarded(bytes, Edge::kEnd);
  Owned<narrowmm_kv_cache> cache;
  ASSERT_C_OK(narrowmm_kv_cache_view_as(shape, format, memory.get(), bytes, 0,
                                        cache.out()));
  EXPECT_EQ(narrowmm_kv_cache_format(cache).type, NARROWMM_BF16);
  EXPECT_EQ(narrowmm_kv_cache_format(cache).value_size, 1);
  // fp16 could not hold them.
  const float values[] = {0x1p20f, 0x3p20f};
  const Floats zeros = Floats::Filled(2, 3, 0);
  ASSERT_C_OK(narrowmm_kv_cache_append(
      cache, MatrixOf(zeros), {values, NARROWMM_F32, 2, 1, 0}, nullptr));
  Owned<narrowmm_context> context;
  ASSERT_C_OK(narrowmm_context_create(context.out()));
  ASSERT_C_OK(
      narrowmm_attend_scratch_bytes_as(2, 1, shape, format, context, &bytes));
  std::vector<char> scratch(bytes);
  ASSERT_C_OK(narrowmm_context_set_scratch(context, scratch.data(), bytes));
  const Floats out(2, 1);
  ASSERT_C_OK(
      narrowmm_attend(MatrixOf(zeros), cache, MatrixOf(out), nullptr, context));
  EXPECT_THAT(out.values(), ElementsAre(0x1p20f, 0x2p20f));
  EXPECT_EQ(narrowmm_kv_cache_bytes_for_as(shape, {NARROWMM_I8, 0}, &bytes),
            NARROWMM_INVALID_ARGUMENT);
}

TEST(IsaTest, ListsThoseThatAContextTakes) {
  Owned<narrowmm_context> context;
  ASSERT_C_OK(narrowmm_context_create(context.out()));
  std::string last;
  for (size_t i = 0; narrowmm_supported_isa(i) != nullptr; ++i) {
    last = narrowmm_supported_isa(i);
    ASSERT_C_OK(narrowmm_context_set_isa(context, last.c_str()));
  }
  EXPECT_EQ(last, "baseline");
}

}  // namespace
}  // namespace narrowmm::test
