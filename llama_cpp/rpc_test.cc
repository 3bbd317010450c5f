// Uses ggml as llama.cpp's RPC server does: with the CPU's default buffers,
// weights that come in pieces, and new tensors for each request.

#include <cerrno>
#include <cstddef>
#include <string>
#include <vector>

#include "ggml.h"
#include "gtest/gtest.h"
#include "narrowmm/llama_cpp/test_graph.h"

namespace narrowmm::llama_cpp {
namespace {

class RpcTest : public ::testing::Test {
 protected:
  static void SetUpTestSuite() {
    static char name[] = "ggml-rpc-server";
    program_invocation_short_name = name;
  }

  void SetUp() override { Send(); }

  ggml_tensor* Received(const char* name = "blk.0.attn_q.weight") {
    ggml_tensor* const w = ggml_set_name(ggml_dup_tensor(graph_, plain_), name);
    w->buffer = buffer_.get();
    w->data = ggml_backend_buffer_get_base(w->buffer);
    return w;
  }

  void Send() {
    const auto* const bytes = static_cast<const char*>(plain_->data);
    ggml_backend_tensor_set(Received(), bytes, 0, 1000);
    ggml_backend_tensor_set(Received(), bytes + 1000, 1000, size_ - 1000);
  }

  void ExpectReadable() {
    std::string bytes(size_, 0);
    ggml_backend_tensor_get(Received(), bytes.data(), 0, size_);
    EXPECT_TRUE(bytes == std::string(static_cast<char*>(plain_->data), size_));
  }

  std::vector<float> Product(ggml_tensor* w) {
    return graph_.Run(ggml_mul_mat(graph_, w, x_), 2);
  }

  Graph graph_{ggml_backend_cpu_buffer_type()};
  ggml_tensor* plain_ = graph_.Weights(GGML_TYPE_Q4_K);
  ggml_tensor* x_ = graph_.Input(3);
  size_t size_ = ggml_nbytes(plain_);
  ggml_backend_buffer_ptr buffer_{ggml_backend_buft_alloc_buffer(
      ggml_backend_dev_buffer_type(Ggml().device), size_)};
};

TEST_F(RpcTest, PacksWeightsWhenItFirstMultipliesByThem) {
  ExpectReadable();
  const std::vector<float> first = Product(Received());
  EXPECT_LT(RelativeError(first, Product(plain_)), 0.02);
  EXPECT_TRUE(Product(Received()) == first);
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_DEATH(ExpectReadable(), "\"blk.0.attn_q.weight\": it is packed");

  ggml_backend_buffer_clear(buffer_.get(), 0);
  EXPECT_EQ(Product(Received()), std::vector<float>(first.size(), 0));
}

TEST_F(RpcTest, LeavesWeightsThatItRefusesWhole) {
  // The scale of the last block.
  const size_t offset = size_ - ggml_type_size(GGML_TYPE_Q4_K);
  static_cast<char*>(plain_->data)[offset + 1] = 0x7C;
  static_cast<char*>(plain_->data)[offset] = 0;
  Send();
  Product(Received());
  ExpectReadable();
}

TEST_F(RpcTest, LeavesTheCacheAsItIs) {
  Product(Received("cache_k_l0"));
  ExpectReadable();
}

TEST_F(RpcTest, LeavesWeightsThatHaveAnotherUseAsTheyAre) {
  ggml_tensor* const w = Received();
  graph_.Run(ggml_mul_mat(graph_, w, ggml_cast(graph_, w, GGML_TYPE_F32)), 2);
  ExpectReadable();
}

}  // namespace
}  // namespace narrowmm::llama_cpp
