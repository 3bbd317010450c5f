// NAME.scale, and layers that are stored K x N.

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "narrowmm/formats/model_file.h"
#include "narrowmm/testing/dense_formats.h"
#include "narrowmm/testing/folder.h"
#include "narrowmm/testing/gguf_writer.h"
#include "narrowmm/testing/matchers.h"
#include "narrowmm/testing/random.h"
#include "narrowmm/testing/safetensors_writer.h"

namespace narrowmm {
namespace {

using test::Bytes;
using test::FailsWith;
using test::Must;
using test::SafetensorsOf;
using ::testing::Each;
using ::testing::ElementsAre;
using Floats = test::Matrix<float>;

// As with an x of ones. Quantizing 127 loses nothing.
std::vector<float> Product(const DenseWeights& weights) {
  Floats y(1, weights.rows());
  EXPECT_OK(MatMul(Floats::Filled(1, weights.cols(), 127), weights, y));
  for (float& value : y.span()) value /= 127;
  return y.values();
}

std::vector<float> Unpacked(const DenseWeights& weights) {
  Floats values(weights.rows(), weights.cols());
  EXPECT_OK(weights.Unpack(values));
  return values.values();
}

Tensor PackedTensor(const DenseWeights& weights) {
  return {"w.weight",
          kPackedType,
          {weights.rows(), weights.cols()},
          false,
          weights.bytes()};
}

TEST(ScaleTest, OfAnyTypeIsAlphaAndIsCarriedInTheBytes) {
  const std::string quarter = Bytes<float>({0.25f});
  test::Random random(1);
  for (const test::DenseFormat& format : test::AllDenseFormats()) {
    SCOPED_TRACE(format.name);
    const DenseWeights plain = format.make(37, 256, random);
    Tensor tensor = PackedTensor(plain);
    tensor.scale =
        std::make_shared<Tensor>(Tensor{"w.scale", "F32", {1}, false, quarter});
    const DenseWeights scaled = Must(DenseWeights::Import(tensor));
    const Floats x = random.Gaussians(3, 256);
    Floats wanted(3, 37);
    Floats y(3, 37);
    ASSERT_OK(MatMul(x, plain, wanted, {{/*alpha=*/0.75f}}));
    ASSERT_OK(MatMul(x, Must(DenseWeights::View(scaled.bytes())), y, {{3}}));
    EXPECT_TRUE(test::SameBits(y, wanted));

    std::vector<float> values = Unpacked(plain);
    for (float& value : values) value /= 4;
    EXPECT_EQ(Unpacked(scaled), values);
    values.resize(256);
    EXPECT_EQ(Unpacked(Must(scaled.Select({0}))), values);

    // It is applied once, even if its tensor is still there.
    tensor.data = scaled.bytes();
    EXPECT_TRUE(Must(DenseWeights::Import(tensor)).bytes() == scaled.bytes());
  }
}

class ScaleFileTest : public test::FolderTest {
 protected:
  // Two rows of 64 ones in NVFP4, for each matrix.
  static void AddOnes(test::GgufWriter& gguf, const std::string& name,
                      const std::vector<int64_t>& shape) {
    std::string blocks;
    for (int i = 0; i < (shape.size() == 3 ? 2 * shape[0] : 2); ++i) {
      blocks += std::string(4, 0x38) + std::string(32, 0x22);
    }
    gguf.AddTensor(name, /*NVFP4*/ 40, shape, blocks);
  }

  static test::GgufWriter Shard(uint16_t index) {
    test::GgufWriter gguf;
    gguf.AddKey("split.no", 2, Bytes<uint16_t>({index}));
    gguf.AddKey("split.count", 2, Bytes<uint16_t>({2}));
    return gguf;
  }

  ModelFile Open(const std::string& name) const {
    return Must(ModelFile::Open(folder_ / name));
  }

  ModelFile With(const std::vector<test::Entry>& entries) const {
    Write("model", SafetensorsOf(entries));
    return Open("model");
  }

  const std::string four_ = Bytes<float>({1, 2, 3, 4});
};

TEST_F(ScaleFileTest, Nvfp4AndItsExperts) {
  test::GgufWriter gguf;
  AddOnes(gguf, "w.weight", {2, 64});
  AddOnes(gguf, "e.weight", {3, 2, 64});
  gguf.AddTensor("w.scale", test::kGgufF32, {1}, Bytes<float>({0.25f}));
  gguf.AddTensor("e.scale", test::kGgufF32, {3}, Bytes<float>({2, 1, 0.5f}));
  const std::string file = gguf.File();
  Write("m", file);
  const ModelFile model = Open("m");
  EXPECT_THAT(Product(Must(model.Weights("w.weight"))), ElementsAre(16, 16));
  const Gguf header = Must(Gguf::Parse(file));
  EXPECT_THAT(
      Product(Must(DenseWeights::Import(*Must(header.Find("w.weight"))))),
      ElementsAre(16, 16));

  const auto experts = Must(model.Experts("e.weight"));
  EXPECT_THAT(Product(experts[0]), Each(128));
  EXPECT_THAT(Product(experts[1]), Each(64));
  EXPECT_THAT(Product(experts[2]), Each(32));
  EXPECT_THAT(model.Weights("e.weight"), FailsWith("each of its 3 experts"));
}

TEST_F(ScaleFileTest, PlainValuesLoseNothingToATinyOne) {
  const float tiny = std::ldexp(1.0f, -40);
  const ModelFile model =
      With({{"w.weight", "F32", {2, 2}, four_},
            {"d.weight", "F64", {1, 1}, Bytes<double>({3})},
            {"w.scale", "F32", {}, Bytes<float>({tiny})},
            {"d.scale", "F64", {1, 1}, Bytes<double>({tiny})}});
  const auto wanted = ElementsAre(tiny, 2 * tiny, 3 * tiny, 4 * tiny);
  EXPECT_THAT(Unpacked(Must(model.Weights("w.weight"))), wanted);
  EXPECT_THAT(Unpacked(Must(model.Weights("d.weight"))), Each(3 * tiny));
  Floats values(2, 2);
  ASSERT_OK(ToFloats(*Must(model.Find("w.weight")), values));
  EXPECT_THAT(values.values(), wanted);
}

TEST_F(ScaleFileTest, OneThatCannotBeAppliedIsNamed) {
  const auto weights = [&](const std::string& stem, test::Entry scale) {
    scale.name = stem + ".scale";
    const ModelFile model =
        With({{stem + ".weight", "F32", {2, 2}, four_}, scale});
    return DenseWeights::Import(*Must(model.Find(stem + ".weight")));
  };
  const test::Entry two = {"", "F32", {2}, Bytes<float>({5, 6})};
  EXPECT_THAT(weights("w", two), FailsWith("\"w.scale\", which is 2, and not"));
  EXPECT_THAT(weights("w", {"", "U8", {1}, "x"}), FailsWith("floating point"));
  EXPECT_THAT(weights("w", {"", "F32", {1}, Bytes<float>({NAN})}),
              FailsWith("which is nan"));
  EXPECT_THAT(Unpacked(Must(weights("blk.0.ffn_gate_inp", two))),
              ElementsAre(1, 2, 3, 4));
}

TEST_F(ScaleFileTest, ComesFromAnotherShard) {
  test::GgufWriter first = Shard(0);
  first.AddTensor("w.scale", test::kGgufF32, {1}, Bytes<float>({0.25f}));
  test::GgufWriter second = Shard(1);
  AddOnes(second, "w.weight", {2, 64});
  Write("g/m-00002-of-00002.gguf", second.File());
  EXPECT_THAT(Open("g/m-00002-of-00002.gguf").Weights("w.weight"),
              FailsWith("a scale in a shard of the model that is missing"));
  Write("g/m-00001-of-00002.gguf", first.File());
  Write("s/a",
        SafetensorsOf({{"w.weight", "F32", {1, 1}, Bytes<float>({64})}}));
  Write("s/b", SafetensorsOf({{"w.scale", "F32", {}, Bytes<float>({0.25f})}}));
  Write("s/model.safetensors.index.json",
        R"({"weight_map": {"w.weight": "a", "w.scale": "b"}})");
  Write("n/a", Read("s/a"));
  Write("n/model.safetensors.index.json",
        R"({"weight_map": {"w.weight": "a", "w.scale": "b", "x": "gone"}})");
  EXPECT_THAT(Open("n/a").Weights("w.weight"), FailsWith("is missing"));
  Write("n/b", Read("s/b"));
  Write("m-1-of-3.safetensors", Read("s/a"));
  Write("m-2-of-3.safetensors", Read("s/b"));
  for (const char* path : {"g", "g/m-00002-of-00002.gguf", "s", "s/a", "n/a",
                           "m-1-of-3.safetensors"}) {
    EXPECT_THAT(Product(Must(Open(path).Weights("w.weight"))), Each(16))
        << path;
  }
}

// The files never change. They have the tensors of Nvfp4AndItsExperts, and
// 0.2.0 wrote the model.
TEST(GoldenScaleTest, StoredWeightsOpen) {
  const ModelFile model =
      Must(ModelFile::Open("testing/golden/v1_model_with_scales.safetensors"));
  EXPECT_THAT(Product(Must(model.Weights("w.weight"))), Each(16));
  const auto experts = Must(model.Experts("e.weight"));
  EXPECT_THAT(Product(experts[0]), Each(128));
  EXPECT_THAT(Product(experts[1]), Each(64));
  EXPECT_THAT(Product(experts[2]), Each(32));
  const Tensor& stored = *Must(model.Find("w.weight"));
  EXPECT_THAT(Product(Must(DenseWeights::View(stored.data))), Each(64));

  const MappedFile file = Must(MappedFile::Open("testing/golden/v3_nvfp4.nmm"));
  EXPECT_THAT(Product(Must(DenseWeights::View(file.bytes()))), Each(16));
  EXPECT_TRUE(file.bytes() == Must(model.Weights("w.weight")).bytes());
}

TEST(ModifiersTest, DamageIsRefused) {
  const MappedFile file = Must(MappedFile::Open("testing/golden/v3_nvfp4.nmm"));
  for (const auto& [at, bytes] : {std::pair(58, std::string("\3")),
                                  {59, "\2"},
                                  {60, Bytes<float>({INFINITY})}}) {
    const std::string damaged =
        std::string(file.bytes()).replace(at, bytes.size(), bytes);
    EXPECT_THAT(
        DenseWeights::Import({"", kPackedType, {2, 64}, false, damaged}),
        FailsWith("damaged"));
  }
}

TEST(ModifiersTest, WeightsRememberF32Activations) {
  test::Random random(1);
  const Floats x = random.Gaussians(9, 256);
  ImportOptions options;
  options.f32_activations = true;
  for (const test::DenseFormat& format : test::AllDenseFormats()) {
    SCOPED_TRACE(format.name);
    const DenseWeights plain = format.make(37, 256, random);
    const auto marked = DenseWeights::ImportWith(PackedTensor(plain), options);
    Floats wanted(9, 37);
    ASSERT_EQ(marked.status(), MatMulWithF32Activations(x, plain, wanted));
    if (!marked.ok()) continue;
    const DenseWeights view = Must(DenseWeights::View(marked->bytes()));
    std::vector<std::byte> scratch(Must(ScratchBytes(9, view, DenseOptions())));
    Context context;
    context.set_scratch(absl::MakeSpan(scratch));
    Floats y(9, 37);
    ASSERT_OK(MatMul(x, view, y, {}, &context));
    EXPECT_TRUE(test::SameBits(y, wanted));
  }
}

TEST_F(ScaleFileTest, Bf16KeepsItsSmallRows) {
  // 2^-27, and fp16 ends at 2^-24.
  const ModelFile model =
      With({{"w", "BF16", {1, 2}, Bytes<uint16_t>({0x3200, 0x3200})}});
  EXPECT_THAT(Product(Must(model.Weights("w"))), Each(std::ldexp(1.0f, -26)));
}

TEST_F(ScaleFileTest, TheConfigSaysWhichLayersAreKByN) {
  const auto unpacked = [&](const std::string& path, const std::string& name) {
    return Unpacked(Must(Open(path).Weights(name)));
  };
  const std::string layer = "h.0.attn.c_proj.weight";
  Write("m/model.safetensors",
        SafetensorsOf({{layer, "F32", {2, 2}, four_},
                       {"wte.weight", "F32", {2, 2}, four_}}));
  EXPECT_THAT(unpacked("m", layer), ElementsAre(1, 2, 3, 4));
  Write("m/config.json", R"({"model_type": "gpt_bigcode", "from": "gpt2"})");
  EXPECT_THAT(unpacked("m", layer), ElementsAre(1, 2, 3, 4));
  for (const char* config :
       {"\xEF\xBB\xBF{\r\n\"model_type\": \"gpt2\"}",
        R"({"limit": -Infinity, "decoder": {"model_type": "gpt2"}})"}) {
    Write("m/config.json", config);
    EXPECT_THAT(unpacked("m", layer), ElementsAre(1, 3, 2, 4));
    EXPECT_THAT(unpacked("m/model.safetensors", layer),
                ElementsAre(1, 3, 2, 4));
    EXPECT_THAT(unpacked("m", "wte.weight"), ElementsAre(1, 2, 3, 4));
  }
  EXPECT_THAT(Importer::For(*Must(Open("m").Find(layer))), FailsWith("K x N"));
  Write("m/config.json", "{");
  EXPECT_THAT(ModelFile::Open(folder_ / "m"),
              FailsWith("config.json\": it is not valid JSON"));
}

TEST_F(ScaleFileTest, FusedExpertsShowTheirOrder) {
  const auto gate_and_up = [&](const std::vector<int64_t>& down) {
    const ModelFile model =
        With({{"experts.gate_up_proj", "F32", {1, 2, 2}, four_},
              {"experts.down_proj", "F32", down, Bytes<float>({1, 2})}});
    return Unpacked(Must(model.Experts("experts.gate_up_proj"))[0]);
  };
  EXPECT_THAT(gate_and_up({1, 2, 1}), ElementsAre(1, 2, 3, 4));
  EXPECT_THAT(gate_and_up({1, 1, 2}), ElementsAre(1, 3, 2, 4));
}

}  // namespace
}  // namespace narrowmm
