// What the C interface makes of a file's tensors.

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "narrowmm/c/narrowmm.h"
#include "narrowmm/testing/c_support.h"
#include "narrowmm/testing/folder.h"
#include "narrowmm/testing/matchers.h"
#include "narrowmm/testing/safetensors_writer.h"

namespace narrowmm::test {
namespace {

using ::testing::ElementsAre;
using Floats = Matrix<float>;

std::vector<float> Unpacked(const narrowmm_weights* weights) {
  Floats values(narrowmm_weights_rows(weights), narrowmm_weights_cols(weights));
  EXPECT_EQ(narrowmm_weights_unpack(weights, 0, MatrixOf(values)), NARROWMM_OK);
  return values.values();
}

std::vector<float> Imported(const narrowmm_tensor& tensor) {
  Owned<narrowmm_weights> weights;
  EXPECT_EQ(narrowmm_weights_import(tensor, nullptr, nullptr, weights.out()),
            NARROWMM_OK)
      << narrowmm_last_error();
  return Unpacked(weights);
}

class FileTest : public FolderTest {
 protected:
  void SetUp() override {
    const std::string four = Bytes<float>({1, 2, 3, 4});
    Write("config.json", R"({"model_type": "gpt2"})");
    Write(
        "model.safetensors",
        SafetensorsOf({{"w.weight", "F32", {2, 2}, four},
                       {"w.scale", "F32", {1}, Bytes<float>({10})},
                       {"e.weight", "F32", {2, 1, 2}, four},
                       {"e.scale", "F32", {2}, Bytes<float>({10, 100})},
                       {"c_fc.weight", "F32", {2, 2}, four},
                       {"small", "BF16", {1, 1}, Bytes<uint16_t>({0x3200})}}));
    ASSERT_C_OK(narrowmm_file_open(folder_.c_str(), file_.out()));
  }

  narrowmm_tensor Find(const char* name) const {
    narrowmm_tensor tensor = {};
    EXPECT_EQ(narrowmm_file_find(file_, name, &tensor), NARROWMM_OK);
    return tensor;
  }

  Owned<narrowmm_file> file_;
};

TEST_F(FileTest, EveryWayToAWeightAppliesItsScale) {
  const auto scaled = ElementsAre(10, 20, 30, 40);
  Owned<narrowmm_weights> by_name;
  ASSERT_C_OK(narrowmm_file_weights(file_, "w.weight", nullptr, nullptr,
                                    by_name.out()));
  EXPECT_THAT(Unpacked(by_name), scaled);

  narrowmm_tensor tensor = Find("w.weight");
  EXPECT_THAT(Imported(tensor), scaled);
  tensor.name = nullptr;
  size_t bytes = 0;
  ASSERT_C_OK(narrowmm_import_packed_bytes(tensor, nullptr, &bytes));
  const auto memory = MapGuarded(bytes, Edge::kEnd);
  ASSERT_C_OK(narrowmm_import_channels(tensor, {0, 2}, memory.get(), bytes,
                                       nullptr, nullptr));
  Owned<narrowmm_weights> view;
  ASSERT_C_OK(narrowmm_weights_view({memory.get(), bytes}, view.out()));
  EXPECT_THAT(Unpacked(view), scaled);

  const std::string copy(TextOf(tensor.data));
  tensor.data = BytesOf(copy);
  EXPECT_THAT(Imported(tensor), ElementsAre(1, 2, 3, 4));
}

TEST_F(FileTest, EachExpertHasItsScale) {
  narrowmm_tensor tensor = Find("e.weight");
  Owned<narrowmm_experts> by_name;
  Owned<narrowmm_experts> imported;
  ASSERT_C_OK(narrowmm_file_experts(file_, "e.weight", nullptr, nullptr,
                                    by_name.out()));
  ASSERT_C_OK(
      narrowmm_experts_import(tensor, nullptr, nullptr, imported.out()));
  const int32_t chosen[] = {1, 0};
  for (const auto& experts : {by_name, imported}) {
    const Floats y(2, 1);
    ASSERT_C_OK(narrowmm_matmul_experts(
        MatrixOf(Floats::Filled(1, 2, 1)), experts,
        {chosen, NARROWMM_I32, 1, 2, 0}, MatrixOf(y), nullptr, nullptr));
    EXPECT_THAT(y.values(), ElementsAre(700, 30));
  }
  ++tensor.shape, --tensor.dimensions;
  tensor.data = BytesOf(TextOf(tensor.data).substr(8));
  EXPECT_THAT(Imported(tensor), ElementsAre(300, 400));
}

TEST_F(FileTest, ALayerThatIsKByNIsTurnedOnce) {
  narrowmm_tensor tensor = Find("c_fc.weight");
  EXPECT_THAT(Imported(tensor), ElementsAre(1, 3, 2, 4));
  tensor.column_major = 1;
  EXPECT_THAT(Imported(tensor), ElementsAre(1, 3, 2, 4));
}

TEST_F(FileTest, AViewOfAnOldPackedModelGetsItsScale) {
  Owned<narrowmm_file> old;
  ASSERT_C_OK(narrowmm_file_open(
      "testing/golden/v1_model_with_scales.safetensors", old.out()));
  narrowmm_tensor tensor;
  ASSERT_C_OK(narrowmm_file_find(old, "w.weight", &tensor));
  Owned<narrowmm_weights> view;
  ASSERT_C_OK(narrowmm_weights_view(tensor.data, view.out()));
  EXPECT_THAT(Unpacked(view), ::testing::Each(0.25f));
}

TEST_F(FileTest, Bf16StaysBf16) {
  EXPECT_THAT(Imported(Find("small")), ElementsAre(0x1p-27f));
}

TEST_F(FileTest, AShardIsNotComplete) {
  ASSERT_C_OK(narrowmm_file_completeness(file_));
  const std::string name = "m-00001-of-00002.safetensors";
  Write(name, Read("model.safetensors"));
  Owned<narrowmm_file> shard;
  ASSERT_C_OK(narrowmm_file_open((folder_ / name).c_str(), shard.out()));
  EXPECT_EQ(narrowmm_file_completeness(shard), NARROWMM_INVALID_ARGUMENT);
}

}  // namespace
}  // namespace narrowmm::test
