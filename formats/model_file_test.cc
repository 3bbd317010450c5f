#include "narrowmm/formats/model_file.h"

#include <cstdint>
#include <filesystem>
#include <string>
#include <variant>
#include <vector>

#include "narrowmm/testing/folder.h"
#include "narrowmm/testing/gguf_writer.h"
#include "narrowmm/testing/matchers.h"
#include "narrowmm/testing/safetensors_writer.h"

namespace narrowmm {
namespace {

namespace fs = std::filesystem;
using test::Bytes;
using test::FailsWith;
using test::Must;
using ::testing::ElementsAre;

constexpr char kIndex[] = "model.safetensors.index.json";
constexpr char kFirst[] = "model-00001-of-00002.safetensors";
constexpr char kSecond[] = "model-00002-of-00002.safetensors";

std::string Shard(const std::string& name, float value) {
  return test::SafetensorsOf({{name, "F32", {1, 1}, Bytes<float>({value})}});
}

std::string Index(const std::string& second = kSecond) {
  return R"({"metadata": {"total_size": 8, "more": [{"a": "b"}]}, "weight_map": {"a": ")" +
         std::string(kFirst) + R"(", "b": ")" + second + "\"}}";
}

std::string GgufShard(uint16_t index, const std::string& name, float value) {
  test::GgufWriter writer;
  writer.AddKey("split.no", 2, Bytes<uint16_t>({index}));
  writer.AddKey("split.count", 2, Bytes<uint16_t>({2}));
  writer.AddKey("split.tensors.count", 5, Bytes<int32_t>({2}));
  if (!name.empty()) {
    writer.AddTensor(name, test::kGgufF32, {1, 1}, Bytes<float>({value}));
  }
  return writer.File();
}

std::vector<float> Unpacked(const DenseWeights& weights) {
  test::Matrix<float> values(weights.rows(), weights.cols());
  EXPECT_OK(weights.Unpack(values));
  return values.values();
}

class ModelFileTest : public test::FolderTest {
 protected:
  void WriteShards(const std::string& folder) const {
    Write(folder + "/" + kIndex, Index());
    Write(folder + "/" + kFirst, Shard("a", 1));
    Write(folder + "/" + kSecond, Shard("b", 2));
  }

  absl::StatusOr<ModelFile> Open(const std::string& path) const {
    return ModelFile::Open(folder_ / path);
  }

  // The one value of each tensor.
  std::vector<float> Values(const std::string& path) const {
    const ModelFile model = Must(Open(path));
    std::vector<float> values;
    values.reserve(model.tensors().size());
    for (const Tensor& tensor : model.tensors()) {
      values.push_back(Unpacked(Must(model.Weights(tensor.name)))[0]);
    }
    return values;
  }
};

TEST_F(ModelFileTest, OpensShardsByTheirIndexOrTheirFolder) {
  WriteShards("m");
  EXPECT_THAT(Values("m"), ElementsAre(1, 2));
  EXPECT_THAT(Values(std::string("m/") + kIndex), ElementsAre(1, 2));
  EXPECT_THAT(Values(std::string("m/") + kSecond), ElementsAre(2));
  EXPECT_EQ(Must(Open("m")).paths().size(), 3);
  EXPECT_TRUE(absl::IsNotFound(Must(Open("m")).Weights("c").status()));
  Write(std::string("m/") + kIndex, "\xEF\xBB\xBF\r\n" + Index());
  EXPECT_THAT(Values("m"), ElementsAre(1, 2));
}

TEST_F(ModelFileTest, AShardIsNotTakenForTheWhole) {
  const auto completeness = [&](const std::string& path) {
    return Must(Open(path)).completeness();
  };
  WriteShards("m");
  EXPECT_OK(completeness("m"));
  EXPECT_THAT(completeness(std::string("m/") + kFirst), FailsWith(kIndex));
  Write("m/other.safetensors", Shard("b", 2));
  EXPECT_OK(completeness("m/other.safetensors"));
  Write(std::string("m/") + kIndex, Index("other.safetensors"));
  EXPECT_THAT(completeness("m/other.safetensors"), FailsWith("one shard"));

  for (const std::string name :
       {kFirst, "a-00000-of-00001.safetensors", "a-7-of-000163.safetensors"}) {
    fs::remove_all(folder_ / "lone");
    Write("lone/" + name, Shard("a", 1));
    EXPECT_THAT(completeness("lone/" + name), FailsWith("one shard"));
    EXPECT_THAT(Open("lone"), FailsWith("has the shard"));
  }
  Write("a-00001-of-00001.safetensors", Shard("a", 1));
  EXPECT_OK(completeness("a-00001-of-00001.safetensors"));

  Write("s/modules.json", "[]");
  Write("s/model.safetensors", Shard("a", 1));
  Write("s/1_Pooling/config.json", "{}");
  EXPECT_OK(completeness("s"));
  Write("s/2_Dense/model.safetensors", Shard("b", 1));
  EXPECT_THAT(completeness("s"), FailsWith("\"2_Dense\" has weights"));
}

TEST_F(ModelFileTest, AMissingOrWrongShardIsNamed) {
  WriteShards("m");
  const std::string second = std::string("m/") + kSecond;
  Write(second, Shard("c", 2));
  EXPECT_THAT(Open("m"), FailsWith("puts tensor \"b\" in \"model-00002"));
  Write(second, Shard("b", 2).substr(0, 20));
  EXPECT_THAT(
      Open("m"),
      FailsWith("00002.safetensors\": the safetensors file is cut short"));
  Write(second, "version https://git-lfs.github.com/spec/v1\n");
  EXPECT_THAT(Open("m"), FailsWith("Git LFS"));
  Write("fenced.json", "```json\n{}\n```\n");
  EXPECT_THAT(Open("fenced.json"), FailsWith("begins with \"```json"));
  fs::remove(folder_ / second);
  EXPECT_THAT(Open("m"), FailsWith("00002.safetensors\": No such file"));
  fs::remove(folder_ / "m" / kIndex);
  EXPECT_THAT(Open("m"), FailsWith("but not \"model.safetensors.index.json\""));
}

TEST_F(ModelFileTest, TheIndexSaysWhichCopyOfATensorCounts) {
  WriteShards("m");
  Write(std::string("m/") + kFirst,
        test::SafetensorsOf({{"a", "F32", {1}, Bytes<float>({1})},
                             {"b", "F32", {1}, Bytes<float>({9})},
                             {"unlisted", "F32", {1}, Bytes<float>({3})}}));
  EXPECT_THAT(Values("m"), ElementsAre(1, 3, 2));
}

TEST_F(ModelFileTest, AnIndexCannotLeadOutsideItsFolder) {
  WriteShards("m");
  Write("other/x", Shard("b", 2));
  fs::create_directory_symlink("../other", folder_ / "m/door");
  fs::create_symlink("../other/x", folder_ / "m/link");
  Write("other/blobs/x", Shard("b", 2));
  fs::create_symlink("../other/blobs/x", folder_ / "m/blob");
  for (const std::string& path : std::vector<std::string>{
           "../other/x", "sub/../../other/x", folder_ / "other/x", "door/x",
           "link", "blob"}) {
    Write(std::string("m/") + kIndex, Index(path));
    EXPECT_THAT(Open("m"), FailsWith("outside its folder")) << path;
  }
  Write("m/sub/x", Shard("b", 5));
  Write(std::string("m/") + kIndex, Index("./sub/x"));
  EXPECT_THAT(Values("m"), ElementsAre(1, 5));
}

TEST_F(ModelFileTest, TheLinksOfHuggingFacesCacheWork) {
  WriteShards("blobs");
  fs::create_directories(folder_ / "snapshots/1a2b");
  for (const std::string name : {kIndex, kFirst, kSecond}) {
    fs::create_symlink("../../blobs/" + name,
                       folder_ / "snapshots/1a2b" / name);
  }
  EXPECT_THAT(Values("snapshots/1a2b"), ElementsAre(1, 2));
  WriteShards("download");
  Write("hub/models--a--b/blobs/3c4d", Shard("b", 7));
  fs::remove(folder_ / "download" / kSecond);
  fs::create_symlink(folder_ / "hub/models--a--b/blobs/3c4d",
                     folder_ / "download" / kSecond);
  EXPECT_THAT(Values("download"), ElementsAre(1, 7));
}

TEST_F(ModelFileTest, BadIndexesAreNamed) {
  const auto open = [&](const std::string& text) {
    Write("index", text);
    return Open("index");
  };
  EXPECT_THAT(open(Index().substr(0, 70)), FailsWith("not valid JSON"));
  EXPECT_THAT(open(R"({"hidden_size": 3})"), FailsWith("no weight_map"));
  EXPECT_THAT(open(R"({"weight_map": ["a"]})"), FailsWith("no weight_map"));
  for (const std::string value : {"3", "{}", "[]", "\"\"", R"("a\u0000")"}) {
    EXPECT_THAT(open(R"({"weight_map": {"a": )" + value + "}}"),
                FailsWith("\"a\" no file's name"));
  }
  EXPECT_THAT(open(R"({"weight_map": {"a": "x", "a": "y"}})"),
              FailsWith("two files"));
}

TEST_F(ModelFileTest, AFolderMustHaveOneModel) {
  Write("m/config.json", "{}");
  EXPECT_THAT(Open("m"), FailsWith("has no safetensors or GGUF file"));
  Write("m/adapter.safetensors", Shard("a", 1));
  Write("m/._adapter.safetensors", "macOS");
  EXPECT_THAT(Values("m"), ElementsAre(1));
  Write("m/other.gguf", "");
  EXPECT_THAT(Open("m"), FailsWith("several models"));
  Write("m/model.safetensors", Shard("a", 2));
  EXPECT_THAT(Values("m"), ElementsAre(2));
}

TEST_F(ModelFileTest, OpensASplitGgufByItsFirstShard) {
  const std::string first = "g/m-00001-of-00002.gguf";
  const std::string second = "g/m-00002-of-00002.gguf";
  Write(second, GgufShard(1, "b", 2));
  EXPECT_THAT(Open("g"), FailsWith("but not \"m-00001-of-00002.gguf\""));
  Write(first, GgufShard(0, "a", 1));
  EXPECT_THAT(Values(first), ElementsAre(1, 2));
  EXPECT_THAT(Values("g"), ElementsAre(1, 2));
  EXPECT_THAT(Values(second), ElementsAre(2));
  EXPECT_THAT(Must(Open(second)).completeness(),
              FailsWith("only shard 2 of 2"));
  EXPECT_OK(Must(Open(first)).completeness());
  EXPECT_EQ(Must(Must(Open("g")).gguf()->Number("split.no")), 0);

  Write(second, GgufShard(1, "a", 2));
  EXPECT_THAT(Open(first), FailsWith("\"a\" is in two shards"));
  Write(second, GgufShard(0, "b", 2));
  EXPECT_THAT(Open(first), FailsWith("is not shard 2"));
  Write(second, GgufShard(1, "", 0));
  EXPECT_THAT(Open(first), FailsWith("have 1 tensors, but it says 2"));
  fs::remove(folder_ / second);
  EXPECT_THAT(Open(first), FailsWith("m-00002-of-00002.gguf\": No such file"));
  fs::rename(folder_ / first, folder_ / "renamed.gguf");
  EXPECT_THAT(Values("renamed.gguf"), ElementsAre(1));
  EXPECT_THAT(Must(Open("renamed.gguf")).Find("b"),
              FailsWith("ends in -00001-of-00002.gguf"));
}

bool LiesIn(const DenseWeights& weights, const Tensor& tensor) {
  return weights.bytes().begin() >= tensor.data.begin() &&
         weights.bytes().end() <= tensor.data.end();
}

// The file never changes once released. Each matrix in it counts up from -8 to
// 7, over and over, and the second expert is twice the first.
TEST(PackedModelTest, TheGoldenFileOpensWithNoCopy) {
  const ModelFile model =
      Must(ModelFile::Open("testing/golden/v1_model.safetensors"));
  const auto counting = [](float factor) {
    return test::Matrix<float>::Of(2, 32,
                                   [&](int64_t, int64_t k) {
                                     return factor *
                                            static_cast<float>(k % 16 - 8);
                                   })
        .values();
  };
  const DenseWeights matrix = Must(model.Weights("matrix"));
  EXPECT_EQ(Describe(matrix.format()), "int4, block 32");
  EXPECT_EQ(Unpacked(matrix), counting(1));
  EXPECT_TRUE(LiesIn(matrix, *Must(model.Find("matrix"))));
  const Tensor& tensor = *Must(model.Find("experts"));
  for (const bool copies : {false, true}) {
    const auto experts = Must(copies ? DenseWeights::ImportExperts(tensor)
                                     : model.Experts("experts"));
    ASSERT_EQ(experts.size(), 2);
    EXPECT_EQ(Unpacked(experts[1]), counting(2));
    EXPECT_NE(LiesIn(experts[1], tensor), copies);
  }
  EXPECT_THAT(model.Weights("experts"), FailsWith("packed as 2 experts"));
  EXPECT_EQ(Must(model.Find("kept"))->type, "Q8_0");
  EXPECT_EQ(Unpacked(Must(model.Weights("kept"))), counting(1));
  EXPECT_EQ(Must(model.Find("vector"))->data, Bytes<float>({1, 2, 3}));

  Tensor wrong = *Must(model.Find("matrix"));
  wrong.shape = {32, 2};
  EXPECT_THAT(DenseWeights::Import(wrong), FailsWith("not its shape"));
}

}  // namespace
}  // namespace narrowmm
