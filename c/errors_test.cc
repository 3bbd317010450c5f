#include <cstddef>
#include <cstdint>
#include <string>
#include <thread>
#include <type_traits>

#include "narrowmm/c/narrowmm.h"
#include "narrowmm/testing/c_support.h"
#include "narrowmm/testing/matchers.h"

namespace narrowmm::test {
namespace {

using Floats = Matrix<float>;
using ::testing::Each;
using ::testing::HasSubstr;

MATCHER_P(IsRefusedFor, text, "") {
  *result_listener << narrowmm_last_error();
  return arg == NARROWMM_INVALID_ARGUMENT &&
         ::testing::Value(narrowmm_last_error(), HasSubstr(text));
}

template <typename Result, typename... Parameters>
Result CallWithZeros(Result (*function)(Parameters...)) {
  return function(Parameters{}...);
}

TEST(NullTest, IsRefusedWhereAValueIsNeeded) {
  const auto all_refuse = [](auto... functions) {
    const auto refuses = [](auto function) {
      EXPECT_THAT(CallWithZeros(function), IsRefusedFor(" is null"));
    };
    (refuses(functions), ...);
  };
  all_refuse(
      narrowmm_executor_create_pool, narrowmm_executor_create,
      narrowmm_context_create, narrowmm_context_set_executor,
      narrowmm_context_set_scratch, narrowmm_context_set_isa,
      narrowmm_context_set_share, narrowmm_context_set_cold_weights,
      narrowmm_weights_pack, narrowmm_weights_from_codes,
      narrowmm_weights_select, narrowmm_weights_unpack, narrowmm_weights_view,
      narrowmm_packed_kind, narrowmm_matmul, narrowmm_matmul_blocks,
      narrowmm_matmul_scratch_bytes, narrowmm_file_open, narrowmm_file_tensor,
      narrowmm_file_completeness, narrowmm_file_find, narrowmm_weights_import,
      narrowmm_import_packed_bytes, narrowmm_import_channels,
      narrowmm_weights_import_matmul_nbits, narrowmm_experts_create,
      narrowmm_experts_import, narrowmm_matmul_experts,
      narrowmm_experts_scratch_bytes, narrowmm_sparse_from_csr,
      narrowmm_sparse_from_triples, narrowmm_sparse_from_dense,
      narrowmm_sparse_from_text, narrowmm_sparse_view, narrowmm_spmm,
      narrowmm_spmm_scratch_bytes, narrowmm_sum_scratch_bytes,
      narrowmm_kv_cache_create, narrowmm_kv_cache_bytes_for,
      narrowmm_kv_cache_view, narrowmm_kv_cache_append,
      narrowmm_kv_cache_truncate, narrowmm_kv_cache_reserve, narrowmm_attend,
      narrowmm_attend_scratch_bytes, narrowmm_kv_cache_create_as,
      narrowmm_kv_cache_bytes_for_as, narrowmm_kv_cache_view_as,
      narrowmm_attend_scratch_bytes_as, narrowmm_attend_host,
      narrowmm_attend_host_scratch_bytes);
}

TEST(NullTest, HasNoProperties) {
  EXPECT_EQ(narrowmm_executor_concurrency(nullptr), 0);
  EXPECT_EQ(narrowmm_weights_kind(nullptr), 0);
  EXPECT_EQ(narrowmm_weights_rows(nullptr), 0);
  EXPECT_EQ(narrowmm_weights_cols(nullptr), 0);
  EXPECT_EQ(narrowmm_weights_bytes(nullptr).size, 0u);
  EXPECT_EQ(narrowmm_file_tensor_count(nullptr), 0u);
  EXPECT_EQ(narrowmm_experts_count(nullptr), 0u);
  EXPECT_EQ(narrowmm_experts_bytes(nullptr, 0).size, 0u);
  EXPECT_EQ(narrowmm_sparse_bytes(nullptr).size, 0u);
  EXPECT_EQ(narrowmm_sparse_rows(nullptr), 0);
  EXPECT_EQ(narrowmm_sparse_cols(nullptr), 0);
  EXPECT_EQ(narrowmm_sparse_entries(nullptr), 0);
  EXPECT_EQ(narrowmm_kv_cache_shape(nullptr).heads, 0);
  EXPECT_EQ(narrowmm_kv_cache_format(nullptr).type, 0);
  EXPECT_EQ(narrowmm_kv_cache_length(nullptr), 0);
  EXPECT_EQ(narrowmm_kv_cache_bytes(nullptr).size, 0u);
}

TEST(NullTest, IsRefusedForElements) {
  Owned<narrowmm_weights> weights;
  Owned<narrowmm_sparse> sparse;
  Owned<narrowmm_experts> experts;
  Owned<narrowmm_file> file;
  const auto refused = IsRefusedFor("null");
  EXPECT_THAT(narrowmm_weights_pack(NARROWMM_KIND_INT8,
                                    {nullptr, NARROWMM_F32, 2, 2, 0}, nullptr,
                                    nullptr, weights.out()),
              refused);
  EXPECT_THAT(narrowmm_weights_view({nullptr, 64}, weights.out()), refused);
  EXPECT_THAT(narrowmm_weights_import({nullptr, "F32", nullptr, 2, {}, 0},
                                      nullptr, nullptr, weights.out()),
              refused);
  EXPECT_THAT(narrowmm_sparse_from_triples(1, 1, nullptr, 1, sparse.out()),
              refused);
  EXPECT_THAT(
      narrowmm_sparse_from_csr(
          {1, 1, NARROWMM_I32, nullptr, nullptr, nullptr, 0}, sparse.out()),
      refused);
  EXPECT_THAT(narrowmm_experts_create(nullptr, 1, experts.out()), refused);
  EXPECT_THAT(narrowmm_file_open(nullptr, file.out()), refused);
  EXPECT_THAT(
      narrowmm_sum_rows(MatrixOf(Floats(1, 1)), nullptr, 1, nullptr, nullptr),
      refused);
}

class ErrorsTest : public ::testing::Test {
 protected:
  void SetUp() override {
    ASSERT_C_OK(narrowmm_weights_pack(NARROWMM_KIND_FP16,
                                      MatrixOf(Floats::Filled(3, 8, 1)),
                                      nullptr, nullptr, weights_.out()));
  }

  narrowmm_status Multiply(narrowmm_matrix x, const void* options = nullptr) {
    return narrowmm_matmul(x, weights_, MatrixOf(y_),
                           static_cast<const narrowmm_matmul_options*>(options),
                           nullptr);
  }

  const Floats x_ = Floats::Filled(2, 8, 1);
  const Floats y_ = Floats::Filled(2, 3, -1);
  Owned<narrowmm_weights> weights_;
};

TEST_F(ErrorsTest, AWrongMatrixIsNamedAndLeavesTheOutput) {
  const float* const data = x_.view().data();
  EXPECT_THAT(Multiply({data, NARROWMM_F32, 2, 7, 0}), IsRefusedFor("x "));
  EXPECT_THAT(Multiply({data, NARROWMM_F32, -2, 8, 0}), IsRefusedFor("x "));
  EXPECT_THAT(Multiply({data, NARROWMM_F32, 2, 8, 3}), IsRefusedFor("x "));
  EXPECT_THAT(Multiply({data, NARROWMM_F32, INT64_MAX, 8, INT64_MAX}),
              IsRefusedFor("x "));
  EXPECT_THAT(Multiply({data, NARROWMM_I8, 2, 8, 0}),
              IsRefusedFor("x can be int8 or uint8 only for int8 weights"));
  EXPECT_THAT(Multiply({data, 0, 2, 8, 0}), IsRefusedFor("x has the type 0"));
  EXPECT_THAT(y_.values(), Each(-1));
}

TEST_F(ErrorsTest, AFieldThatTheProductLacksIsRefused) {
  auto options = Sized<narrowmm_matmul_options>();
  options.activation_block = 32;
  EXPECT_THAT(Multiply(MatrixOf(x_), &options), IsRefusedFor("blockwise"));
  options = Sized<narrowmm_matmul_options>();
  options.bias = x_.view().data();
  EXPECT_THAT(Multiply(MatrixOf(x_), &options), IsRefusedFor("bias_count"));
}

TEST_F(ErrorsTest, CodesAndTheirQuantizationComeTogether) {
  auto options = Sized<narrowmm_matmul_options>();
  const narrowmm_quantization rule = {0.5f, 0, 0, 0};
  options.y_quantization = &rule;
  EXPECT_THAT(Multiply(MatrixOf(x_), &options), IsRefusedFor("y_quantization"));
  int8_t codes[6];
  EXPECT_THAT(narrowmm_matmul(MatrixOf(x_), weights_,
                              {codes, NARROWMM_I8, 2, 3, 0}, nullptr, nullptr),
              IsRefusedFor("y_quantization"));
  options = Sized<narrowmm_matmul_options>();
  options.bf16_activations = 1;
  EXPECT_THAT(Multiply(MatrixOf(x_), &options),
              IsRefusedFor("only bf16 weights"));
}

TEST_F(ErrorsTest, AnUnknownActivationIsRefused) {
  auto options = Sized<narrowmm_matmul_options>();
  options.activation = (int64_t{1} << 32) + NARROWMM_SILU;
  EXPECT_THAT(Multiply(MatrixOf(x_), &options), IsRefusedFor("no activation"));
  EXPECT_THAT(narrowmm_activate(-1, MatrixOf(y_), MatrixOf(y_), nullptr),
              IsRefusedFor("no activation -1"));
  EXPECT_THAT(y_.values(), Each(-1));
}

TEST_F(ErrorsTest, OptionsOfALaterReleaseWorkUntilTheySetANewField) {
  const float alpha = 2;
  struct {
    narrowmm_matmul_options known;
    int64_t later;
  } options = {};
  options.known.alpha = &alpha;
  EXPECT_THAT(Multiply(MatrixOf(x_), &options), IsRefusedFor("size is 0"));
  options.known.size = sizeof(options);
  ASSERT_C_OK(Multiply(MatrixOf(x_), &options));
  EXPECT_THAT(y_.values(), Each(16));
  options.later = 1;
  EXPECT_THAT(Multiply(MatrixOf(x_), &options), IsRefusedFor("does not have"));
}

// These are the sizes that programs were built with, whatever is added later.
TEST_F(ErrorsTest, OptionsOfTheFirstSizesWork) {
  const narrowmm_matrix x = MatrixOf(x_);
  const auto of_size = [](auto options, size_t size) {
    options.size = size;
    return options;
  };
  const auto matmul = of_size(narrowmm_matmul_options{}, 112);
  ASSERT_C_OK(Multiply(x, &matmul));
  const auto pack = of_size(narrowmm_pack_options{}, 48);
  Owned<narrowmm_weights> weights;
  ASSERT_C_OK(narrowmm_weights_pack(NARROWMM_KIND_INT8, x, &pack, nullptr,
                                    weights.out()));
  const auto import = of_size(narrowmm_import_options{}, 16);
  const int64_t shape[] = {2, 8};
  size_t bytes = 0;
  ASSERT_C_OK(narrowmm_import_packed_bytes({"w", "F16", shape, 2, {}, 0},
                                           &import, &bytes));
  const auto spmm = of_size(narrowmm_spmm_options{}, 48);
  Owned<narrowmm_sparse> sparse;
  ASSERT_C_OK(narrowmm_sparse_from_dense(x, sparse.out()));
  ASSERT_C_OK(narrowmm_spmm(sparse, MatrixOf(Floats(8, 3)), MatrixOf(y_), &spmm,
                            nullptr));
  const auto sum = of_size(narrowmm_sum_options{}, 24);
  float sums[2];
  ASSERT_C_OK(narrowmm_sum_rows(x, sums, 2, &sum, nullptr));
  const auto norm = of_size(narrowmm_norm_options{}, 64);
  ASSERT_C_OK(narrowmm_rms_norm(x, x, &norm, nullptr));
  const auto rope = of_size(narrowmm_rope_options{}, 56);
  const int32_t positions[] = {0, 1};
  ASSERT_C_OK(narrowmm_rope(x, positions, 2, x, &rope, nullptr));
  const auto attention = of_size(narrowmm_attention_options{}, 80);
  Owned<narrowmm_kv_cache> cache;
  ASSERT_C_OK(narrowmm_kv_cache_create({1, 8, 2}, cache.out()));
  ASSERT_C_OK(narrowmm_kv_cache_append(cache, x, x, nullptr));
  ASSERT_C_OK(narrowmm_attend(x, cache, x, &attention, nullptr));
}

TEST(ExecutorTest, NeedsAThread) {
  Owned<narrowmm_executor> pool;
  EXPECT_THAT(narrowmm_executor_create_pool(0, 0, pool.out()),
              IsRefusedFor("threads is 0"));
}

// A field that is added at the end must not fall into what is padding today.
TEST(OptionsTest, HaveNoPadding) {
  EXPECT_TRUE(std::has_unique_object_representations_v<narrowmm_pack_options>);
  EXPECT_TRUE(
      std::has_unique_object_representations_v<narrowmm_matmul_options>);
  EXPECT_TRUE(
      std::has_unique_object_representations_v<narrowmm_import_options>);
  EXPECT_TRUE(std::has_unique_object_representations_v<narrowmm_spmm_options>);
  EXPECT_TRUE(std::has_unique_object_representations_v<narrowmm_sum_options>);
  EXPECT_TRUE(std::has_unique_object_representations_v<narrowmm_norm_options>);
  EXPECT_TRUE(std::has_unique_object_representations_v<narrowmm_rope_options>);
  EXPECT_TRUE(
      std::has_unique_object_representations_v<narrowmm_attention_options>);
}

TEST_F(ErrorsTest, EachThreadHasItsOwnMessage) {
  narrowmm_context_create(nullptr);
  const std::string message = narrowmm_last_error();
  std::thread([] {
    EXPECT_STREQ(narrowmm_last_error(), "");
    EXPECT_THAT(CallWithZeros(narrowmm_spmm), IsRefusedFor("a is null"));
  }).join();
  EXPECT_EQ(narrowmm_last_error(), message);
}

TEST_F(ErrorsTest, AnExceptionFromTheHostsPoolIsAStatus) {
  Owned<narrowmm_executor> pool;
  Owned<narrowmm_context> context;
  ASSERT_C_OK(narrowmm_executor_create(
      2, [](void*, int32_t, void (*)(void*, int32_t), void*) { throw 1; },
      nullptr, pool.out()));
  ASSERT_C_OK(narrowmm_context_create(context.out()));
  ASSERT_C_OK(narrowmm_context_set_executor(context, pool));
  EXPECT_EQ(narrowmm_convert(MatrixOf(Floats(1024, 1024)),
                             MatrixOf(Matrix<Float16>(1024, 1024)), context),
            NARROWMM_OTHER_ERROR);
}

}  // namespace
}  // namespace narrowmm::test
