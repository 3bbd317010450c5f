// Places and loads weights as llama.cpp does.

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstddef>
#include <fstream>
#include <string>
#include <vector>

#include "ggml.h"
#include "gtest/gtest.h"
#include "narrowmm/base/memory.h"
#include "narrowmm/llama_cpp/test_graph.h"

namespace narrowmm::llama_cpp {
namespace {

constexpr char kEmbeddings[] = "token_embd.weight";

class LoadingTest : public ::testing::Test {
 protected:
  void SetUp() override {
    std::ofstream(path_) << std::string(32, 0) << bytes_;
  }

  ggml_tensor* Unplaced(const char* name) {
    return ggml_set_name(ggml_dup_tensor(g_, plain_), name);
  }

  // Whether the plug-in wants `tensor`, which `use` has as a source.
  bool Wants(ggml_tensor* tensor, const ggml_tensor* use) {
    tensor->buffer = empty_.get();
    const bool is_wanted = ggml_backend_dev_supports_op(Ggml().device, use);
    tensor->buffer = nullptr;
    return is_wanted;
  }
  bool WantsToLookUp(const char* name) {
    ggml_tensor* const w = Unplaced(name);
    return Wants(w, ggml_get_rows(g_, w, g_.Indices(1, {0})));
  }
  bool WantsToMultiply(const char* name) {
    ggml_tensor* const w = Unplaced(name);
    return Wants(w, ggml_mul_mat(g_, w, x_));
  }
  bool WantsGains() {
    ggml_tensor* const gains = ggml_new_tensor_1d(g_, GGML_TYPE_F32, kK);
    return Wants(gains, ggml_mul(g_, x_, gains));
  }

  // From a mapping, which is gone afterwards.
  ggml_tensor* Load(const char* name, size_t buffer_bytes = 1 << 20) {
    ggml_tensor* const w = Unplaced(name);
    ggml_backend_buffer* const buffer =
        ggml_backend_buft_alloc_buffer(Ggml().ours, buffer_bytes);
    buffers_.emplace_back(buffer);
    ggml_backend_tensor_alloc(buffer, w, ggml_backend_buffer_get_base(buffer));
    const int file = open(path_.c_str(), O_RDONLY);
    const size_t size = 32 + bytes_.size();
    void* const mapped = mmap(nullptr, size, PROT_READ, MAP_SHARED, file, 0);
    ggml_backend_tensor_set(w, static_cast<char*>(mapped) + 32, 0,
                            bytes_.size());
    munmap(mapped, size);
    close(file);
    return w;
  }

  // Whatever then reads it rather than a packed copy gets zeros.
  void ZeroTheFile() {
    std::fstream(path_) << std::string(32 + bytes_.size(), 0);
  }

  std::vector<float> Row(ggml_tensor* w) {
    return g_.Run(ggml_get_rows(g_, w, g_.Indices(1, {40})), 1);
  }
  std::vector<float> Product(ggml_tensor* w) {
    return g_.Run(ggml_mul_mat(g_, w, x_), 2);
  }

  Graph g_{ggml_backend_cpu_buffer_type()};
  ggml_tensor* plain_ = g_.Weights(GGML_TYPE_Q4_0);
  ggml_tensor* x_ = g_.Input(3);
  std::string bytes_{static_cast<char*>(plain_->data), ggml_nbytes(plain_)};
  std::string path_ = ::testing::TempDir() + "/weights";
  ggml_backend_buffer_ptr empty_{
      ggml_backend_buft_alloc_buffer(Ggml().ours, 0)};
  std::vector<ggml_backend_buffer_ptr> buffers_;
};

TEST_F(LoadingTest, TiedEmbeddingsAreOnePackedTensor) {
  EXPECT_TRUE(WantsToLookUp(kEmbeddings));
  EXPECT_TRUE(WantsToMultiply(kEmbeddings));
  ggml_tensor* const w = Load(kEmbeddings);
  ZeroTheFile();
  EXPECT_EQ(Row(w), Row(plain_));
  EXPECT_LT(RelativeError(Product(w), Product(plain_)), 0.02);
}

TEST_F(LoadingTest, OtherEmbeddingsStayInTheFile) {
  EXPECT_FALSE(WantsToLookUp("per_layer_token_embd.weight"));
  EXPECT_TRUE(WantsToLookUp(kEmbeddings));
  EXPECT_TRUE(WantsToMultiply("output.weight"));
  ggml_tensor* const w = Load(kEmbeddings);
  EXPECT_EQ(Row(w), Row(plain_));
  ZeroTheFile();
  EXPECT_EQ(Row(w), std::vector<float>(kK, 0));
}

// With none, llama.cpp would lock nothing, and so could not show its wish.
TEST_F(LoadingTest, OneTensorIsLeftToTheHost) {
  EXPECT_TRUE(WantsToLookUp(kEmbeddings));
  EXPECT_FALSE(WantsGains());
  EXPECT_TRUE(WantsGains());
}

TEST_F(LoadingTest, LocksItsWeightsIfTheHostHasLockedItsOwn) {
  Load("unlocked");
  EXPECT_EQ(LockedMemory(), 0);
  const char hosts = 0;
  ASSERT_EQ(mlock(&hosts, 1), 0);
  const double before = LockedMemory();
  Load("locked", 64 << 10);
  EXPECT_EQ(LockedMemory() - before, 64 << 10);
  munlock(&hosts, 1);
}

// Its weights have no data, and share one empty buffer.
TEST_F(LoadingTest, TheFitPassMayDoAnythingAndCountsTheWeights) {
  EXPECT_FALSE(WantsToLookUp("table"));
  ggml_backend_buffer_set_usage(empty_.get(),
                                GGML_BACKEND_BUFFER_USAGE_WEIGHTS);
  EXPECT_TRUE(WantsToLookUp("table"));

  EXPECT_TRUE(ggml_backend_buft_is_host(Ggml().ours));
  Load("real");
  EXPECT_FALSE(ggml_backend_buft_is_host(Ggml().ours));
}

TEST_F(LoadingTest, GgmlCanStillReadPackedWeightsFromTheirFile) {
  ggml_tensor* const w = Load("packed");
  const auto with_a_new_parameter = [&](ggml_tensor* weights) {
    ggml_tensor* const product = ggml_mul_mat(g_, weights, x_);
    product->op_params[9] = 1;
    return g_.Run(product, 2);
  };
  EXPECT_TRUE(with_a_new_parameter(w) == with_a_new_parameter(plain_));
  EXPECT_FALSE(with_a_new_parameter(w) == Product(w));

  std::string bytes(bytes_.size(), 0);
  ggml_backend_tensor_get(w, bytes.data(), 0, bytes.size());
  EXPECT_TRUE(bytes == bytes_);
}

TEST_F(LoadingTest, AChangeReachesAGraphThatHasRunButNotTheFile) {
  ggml_tensor* const w = Load("changed");
  const std::vector<float> after = g_.RunAgain(ggml_mul_mat(g_, w, x_), [&] {
    ggml_backend_tensor_memset(w, 0, 0, w->nb[1]);
  });
  EXPECT_EQ(after[0], 0);
  EXPECT_NEAR(after[1], Product(plain_)[1], 0.5);
  EXPECT_NE(Product(Load("again"))[0], 0);
}

TEST_F(LoadingTest, AModelLargerThanMemoryStaysInItsFile) {
  ggml_tensor* const w =
      Load("large", static_cast<size_t>(2 * AvailableMemory()));
  EXPECT_TRUE(Product(w) == Product(plain_));
  ZeroTheFile();
  EXPECT_EQ(Product(w)[0], 0);
}

TEST_F(LoadingTest, Bf16HasTheSameBitsWhetherOrNotTheModelFits) {
  plain_ = g_.Weights(GGML_TYPE_BF16);
  bytes_.assign(static_cast<const char*>(plain_->data), ggml_nbytes(plain_));
  SetUp();
  const std::vector<float> packed = Product(Load("small"));
  EXPECT_LT(RelativeError(packed, Product(plain_)), 0.01);
  // Only what the plug-in holds has its activations rounded.
  EXPECT_FALSE(packed == Product(plain_));
  EXPECT_TRUE(packed == Product(Load("large", static_cast<size_t>(
                                                  2 * AvailableMemory()))));
}

}  // namespace
}  // namespace narrowmm::llama_cpp
