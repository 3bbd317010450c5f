#include <sys/resource.h>

#include <cmath>
#include <cstdint>
#include <filesystem>
#include <iterator>
#include <string>
#include <vector>

#include "narrowmm/cli/program_test.h"
#include "narrowmm/formats/model_file.h"
#include "narrowmm/testing/gguf_writer.h"
#include "narrowmm/testing/random.h"
#include "narrowmm/testing/safetensors_writer.h"

namespace narrowmm::test {
namespace {

using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

class PackAllTest : public ProgramFixture {
 protected:
  PackAllTest() {
    Write("m/one", SafetensorsOf(
                       {{"flag", "BOOL", {3}, "\1\1\1"},
                        Floats("fc", {33, 40}),
                        Floats("norm", {33}),
                        Floats("exps.bias", {3, 2}),
                        {"ids", "I64", {2, 2}, Bytes<int64_t>({1, 2, 3, 4})}}));
    Write("m/two",
          SafetensorsOf({Floats("embed", {5, 8}), Floats("conv", {4, 5, 32}),
                         Floats("experts", {3, 32, 64}),
                         Floats("mask", {1, 1, 4, 4}),
                         Floats(R"(a\"\n)", {0, 2})}));
    Write("m/model.safetensors.index.json",
          R"({"weight_map": {"fc": "one", "embed": "two"}})");
  }

  Entry Floats(const std::string& name, const std::vector<int64_t>& shape) {
    int64_t count = 1;
    for (const int64_t size : shape) count *= size;
    return {name, "F32", shape, Bytes(random_.Gaussians(1, count).values())};
  }

  ModelFile Packed(const std::string& arguments) {
    EXPECT_EQ(Run("pack --all --output all " + arguments), 0) << Read("err");
    return Must(ModelFile::Open(folder_ / "all"));
  }

  std::string PackedAlone(const std::string& arguments) {
    EXPECT_EQ(Run("pack --output alone " + arguments), 0) << Read("err");
    return Read("alone");
  }

  void ExpectUnchanged(const ModelFile& packed, const std::string& source,
                       const std::vector<std::string>& names) {
    const ModelFile original = Must(ModelFile::Open(folder_ / source));
    for (const std::string& name : names) {
      const Tensor& before = *Must(original.Find(name));
      const Tensor& after = *Must(packed.Find(name));
      EXPECT_TRUE(after.type == before.type && after.shape == before.shape &&
                  after.data == before.data)
          << name;
    }
  }

  int64_t CountFiles() const {
    return std::distance(std::filesystem::directory_iterator(folder_), {});
  }

  Random random_{1};
};

TEST_F(PackAllTest, WhatFp16WouldLoseBecomesF32) {
  // Only the last row of the last expert is faint, and no column.
  const auto values = Matrix<float>::Of(
      64, 32, [](int64_t n, int64_t) { return n == 63 ? 1e-9f : 1.0f; });
  const std::string data = Bytes(values.values());
  Write("faint", SafetensorsOf({{"fc", "F32", {64, 32}, data},
                                {"experts", "F32", {2, 32, 32}, data},
                                Floats("usual", {32, 32})}));
  const ModelFile model = Packed("faint");
  EXPECT_THAT(Read("err"), HasSubstr("\"fc\", 64x32: f32"));
  EXPECT_EQ(Must(model.Weights("usual")).format().name, "fp16");
  EXPECT_EQ(Must(model.Experts("experts"))[0].format().name, "f32");
  EXPECT_TRUE(PackedAlone("faint --tensor fc --transposed") ==
              PackedAlone("faint --tensor fc --transposed --as fp16"));
}

TEST_F(PackAllTest, ShowsTheRealFormatAndAppliesAScaleOnce) {
  const std::string ones = Bytes(std::vector<float>(512, 1));
  Write("s", SafetensorsOf({{"fc.weight", "F32", {2, 256}, ones},
                            {"fc.scale", "F32", {1}, Bytes<float>({3})}}));
  // NVFP4 brings a scale of its own.
  for (const std::string name : {"Q2_K", "NVFP4"}) {
    const ModelFile model = Packed("s --as " + name);
    EXPECT_THAT(Read("err"), HasSubstr("2x256: " + name));
    Matrix<float> values(2, 256);
    ASSERT_OK(Must(model.Weights("fc.weight")).Unpack(values));
    EXPECT_THAT(values.values(), Each(::testing::FloatNear(3, 0.1f)));
    ASSERT_EQ(Run("list all"), 0);
    EXPECT_THAT(Read("out"), HasSubstr(name));
  }
}

TEST_F(PackAllTest, PacksEachMatrixAsItWouldAloneAndKeepsTheRest) {
  const ModelFile model = Packed("m --as int4 --keep 'emb*' --force conv");
  EXPECT_THAT(Read("err"),
              AllOf(HasSubstr("[1/10] \"fc\", 33x40: int4, block 32"),
                    HasSubstr("3 tensors packed and 7 kept")));
  EXPECT_TRUE(Must(model.Weights("fc")).bytes() ==
              PackedAlone("m --as int4 --tensor fc"));
  EXPECT_TRUE(Must(model.Weights("conv")).bytes() ==
              PackedAlone("m --as int4 --tensor conv"));
  EXPECT_TRUE(Must(model.Experts("experts"))[2].bytes() ==
              PackedAlone("m --as int4 --tensor experts --expert 2"));
  ExpectUnchanged(
      model, "m",
      {"flag", "norm", "exps.bias", "ids", "embed", "mask", "a\"\n"});
  EXPECT_EQ(
      reinterpret_cast<uintptr_t>(Must(model.Find("ids"))->data.data()) % 8, 0);
  ASSERT_EQ(Run("list all"), 0);
  EXPECT_THAT(
      Read("out"),
      ContainsRegex("\"experts\" +packed int4, block 32 +3x32x64 +yes"));
  EXPECT_EQ(Run("report all --batch 1"), 0);
}

std::string KindIn(const ModelFile& model, const std::string& name) {
  const Tensor& tensor = *Must(model.Find(name));
  if (tensor.type != kPackedType) return "kept";
  const PackedType type = Must(PackedTypeOf(tensor.data));
  return type == PackedType::kInt4        ? "int4"
         : type == PackedType::kBlockInt8 ? "int8"
                                          : "other";
}

TEST_F(PackAllTest, PacksWhatIsMultipliedAndKeepsTheRest) {
  const std::vector<int64_t> matrix = {4, 32};
  const std::vector<int64_t> cube = {2, 4, 32};
  const std::vector<int64_t> tokens = {9, 32};
  const struct {
    std::string name;
    std::vector<int64_t> shape;
    std::string kind;
  } wanted[] = {{"model.embed_tokens.weight", tokens, "int4"},
                {"lm_head.weight", tokens, "int8"},
                {"unembedder_of_its_own.weight", tokens, "int8"},
                {"layers.0.mlp.gate_proj.weight", matrix, "int4"},
                {"layers.0.attention.output.dense.weight", matrix, "int4"},
                {"layers.0.attn.in_proj_weight", matrix, "int4"},
                {"layers.0.conv.in_proj.weight", matrix, "int4"},
                {"layers.0.mlp.experts.down_proj", cube, "int4"},
                {"blk.0.ffn_up_exps.weight", cube, "int4"},
                {"blk.0.attn_output.weight", matrix, "int4"},
                {"layers.0.mixer.A_log", matrix, "kept"},
                {"layers.0.mixer.conv1d.weight", cube, "kept"},
                {"blk.0.ssm_conv1d.weight", matrix, "kept"},
                {"blk.0.ssm_a", matrix, "kept"},
                {"stem.proj.weight", cube, "kept"},
                {"patch_embed.proj.weight", {4, 2, 4, 4}, "kept"},
                {"layers.0.mlp.gate.weight", matrix, "kept"},
                {"layers.0.mlp.router.classifier.weight", matrix, "kept"},
                {"blk.0.ffn_gate_inp.weight", matrix, "kept"},
                {"pos_embed", {1, 4, 32}, "kept"},
                {"wpe.weight", matrix, "kept"},
                {"embeddings.position_embeddings.weight", matrix, "kept"},
                {"embeddings.token_type_embeddings.weight", matrix, "kept"},
                {"block.0.relative_attention_bias.weight", matrix, "kept"},
                {"onnx::MatMul_12", matrix, "int4"},
                {"quantize.embedding.weight", matrix, "kept"},
                {"rvq.layers.0.embed.weight", matrix, "kept"},
                {"layers.0.moe_gate.weight", matrix, "kept"},
                {"codebooks", cube, "kept"},
                {"layers.0.self_attn.q_norm.weight", matrix, "kept"},
                {"latents", matrix, "kept"}};
  std::vector<Entry> entries;
  for (const auto& one : wanted) entries.push_back(Floats(one.name, one.shape));
  Write("all_kinds", SafetensorsOf(entries));
  const ModelFile model = Packed("all_kinds --as int4");
  EXPECT_THAT(Read("err"),
              AllOf(HasSubstr("gate.weight\", 4x32: kept (a router)"),
                    HasSubstr("int8, block 32 (the output layer)")));
  const ModelFile forced =
      Packed("all_kinds --as int4 --force '*' --keep wpe.*");
  for (const auto& one : wanted) {
    EXPECT_EQ(KindIn(model, one.name), one.kind) << one.name;
    EXPECT_EQ(KindIn(forced, one.name),
              one.name == "wpe.weight" ? "kept" : "int4")
        << one.name;
  }
}

TEST_F(PackAllTest, TiedEmbeddingsAreTheOutputLayer) {
  const Entry tokens = Floats("token_embd.weight", {9, 32});
  Entry copy = tokens;
  copy.name = "output.weight";
  for (const auto& entries : {std::vector{tokens}, {tokens, copy}}) {
    Write("tied", SafetensorsOf(entries));
    EXPECT_EQ(KindIn(Packed("tied --as int4"), tokens.name), "int8");
    EXPECT_EQ(KindIn(Packed("tied --as int16"), tokens.name), "other");
  }
}

TEST_F(PackAllTest, WhatIsQuantizedAlreadyIsPackedAndLosesNoMore) {
  GgufWriter gguf;
  const std::string block = Bytes<uint16_t>({0x3C00}) + std::string(32, 3);
  const std::vector<std::string> names = {"output.weight",
                                          "position_embd.weight"};
  for (const std::string& name : names) {
    gguf.AddTensor(name, kGgufQ8_0, {2, 32}, block + block);
  }
  Write("g", gguf.File());
  const ModelFile model = Packed("g --as int4");
  for (const std::string& name : names) {
    EXPECT_TRUE(Must(model.Find(name))->data ==
                PackedAlone("g --tensor " + name));
  }
}

TEST_F(PackAllTest, Gpt2sLayersGoTheRightWayRoundWithOrWithoutTheFlag) {
  const std::string layer = "h.0.attn.c_proj.weight";
  const std::string values = Bytes<float>({1, 2, 3, 4});
  Write("gpt2/model.safetensors",
        SafetensorsOf({{layer, "F32", {2, 2}, values},
                       {"score.weight", "F32", {2, 2}, values},
                       {"wte.weight", "F32", {2, 2}, values}}));
  Write("gpt2/config.json", R"({"model_type": "gpt2"})");
  Write("x.npy", NpyHeader({2}) + Bytes<float>({1, 0}));
  const auto first_column = [&](const std::string& file,
                                const std::string& name) {
    return Product(file + " --input x.npy --tensor " + name, {2});
  };
  for (const std::string flags : {"", " --transposed", " --keep 'h.*'"}) {
    SCOPED_TRACE(flags);
    Packed("gpt2" + flags);
    EXPECT_THAT(first_column("all", layer), ElementsAre(1, 2));
    EXPECT_THAT(first_column("all", "wte.weight"), ElementsAre(1, 3));
    EXPECT_THAT(first_column("all", "score.weight"), ElementsAre(1, 3));
  }
  EXPECT_THAT(first_column("gpt2", layer), ElementsAre(1, 2));
  EXPECT_THAT(first_column("gpt2 --transposed", layer), ElementsAre(1, 2));
}

TEST_F(PackAllTest, WeightsCarryTheirScales) {
  // 0.2.0 wrote it, with the scales as tensors of their own.
  const std::string old = std::filesystem::absolute(
      "testing/golden/v1_model_with_scales.safetensors");
  Write("x.npy", NpyHeader({64}) + Bytes(std::vector<float>(64, 127)));
  Write("plain",
        SafetensorsOf(
            {{"w.weight", "F32", {2, 64}, Bytes(std::vector<float>(128, 1))},
             {"e.weight", "F32", {3, 2, 64}, Bytes(std::vector<float>(384, 1))},
             {"w.scale", "F32", {1}, Bytes<float>({0.25f})},
             {"e.scale", "F32", {3}, Bytes<float>({2, 1, 0.5f})}}));
  const auto expect_right = [&](const std::string& file) {
    const std::string tensor = file + " --input x.npy --tensor ";
    EXPECT_THAT(Product(tensor + "w.weight", {2}), Each(16 * 127));
    EXPECT_THAT(Product(tensor + "e.weight --expert 2", {2}), Each(32 * 127));
  };
  expect_right(old);
  for (const std::string& source :
       {old, std::string("plain --as int4 --force e.weight")}) {
    const ModelFile model = Packed(source);
    ASSERT_EQ(model.tensors().size(), 2) << source;
    EXPECT_EQ(Must(model.Weights("w.weight")).bytes().data(),
              Must(model.Find("w.weight"))->data.data());
    expect_right("all");
  }
  EXPECT_EQ(Packed("plain --keep '*.scale'").tensors().size(), 4);
  expect_right("all");
  EXPECT_EQ(Packed("plain --keep '*.weight'").tensors().size(), 4);
  expect_right("all");
}

TEST_F(PackAllTest, ASecondPassCanAskForF32Activations) {
  ASSERT_EQ(Run("pack m --all --as int4 --output first"), 0);
  const ModelFile model = Packed("first --f32_activations");
  EXPECT_TRUE(Must(model.Weights("fc")).bytes() ==
              PackedAlone("m --tensor fc --as int4 --f32_activations"));
}

TEST_F(PackAllTest, ThreadsChangeNoByte) {
  Write("large", SafetensorsOf({Floats("w", {300, 512})}));
  Packed("large --as int4 --threads 1");
  const std::string one = Read("all");
  Packed("large --as int4 --threads 3");
  EXPECT_TRUE(Read("all") == one);
}

TEST_F(PackAllTest, ASecondPassPacksOnlyWhatWasKept) {
  ASSERT_EQ(Run("pack m --all --as int8 --transposed --keep embed --keep "
                "conv,mask --output first"),
            0);
  const ModelFile model = Packed("first --as int16 --force conv");
  EXPECT_TRUE(Must(model.Weights("fc")).bytes() ==
              PackedAlone("m --tensor fc --as int8 --transposed"));
  EXPECT_TRUE(Must(model.Weights("embed")).bytes() ==
              PackedAlone("m --tensor embed --as int16"));
  EXPECT_TRUE(Must(model.Weights("conv")).bytes() ==
              PackedAlone("m --tensor conv --as int16"));
  EXPECT_THAT(Must(model.Find("experts"))->shape, ElementsAre(3, 64, 32));
}

TEST_F(PackAllTest, ExpertsMayDifferInSizeAndImportance) {
  const Matrix<float> values = random_.Gaussians(4, 128);
  for (float& weight : values.span(3)) weight *= 1e-9f;
  Write("e",
        SafetensorsOf({{"e", "F32", {2, 2, 128}, Bytes(values.values())}}));
  const Matrix<float> importance = random_.Integers<float>(2, 128, {}, 0, 99);
  Write("both",
        SafetensorsOf({{"e", "F32", {2, 128}, Bytes(importance.values())}}));
  const ModelFile model = Packed("e --as int4 --importance both");
  const auto experts = Must(model.Experts("e"));
  EXPECT_LT(experts[0].bytes().size(), experts[1].bytes().size());
  Write("second.npy", NpyOf(Matrix<float>::Copy(importance.view().Rows(1, 1))));
  EXPECT_TRUE(experts[1].bytes() ==
              PackedAlone("e --as int4 --expert 1 --importance second.npy"));
}

TEST_F(PackAllTest, GgufsTypesPassThroughOrPackAsStored) {
  GgufWriter gguf;
  const std::string block = Bytes<uint16_t>({0x3C00}) + std::string(32, 3);
  gguf.AddTensor("q", kGgufQ8_0, {2, 32}, block + block);
  gguf.AddTensor("kept", kGgufQ8_0, {2, 32}, block + block);
  gguf.AddTensor("unknown", 99, {2, 2}, "abc");
  gguf.AddTensor("odd", 15, {2, 256}, std::string(584, 7));
  Write("g", gguf.File());
  const ModelFile model = Packed("g --keep kept");
  ExpectUnchanged(model, "g", {"kept", "unknown", "odd"});
  EXPECT_TRUE(Must(model.Weights("q")).bytes() == PackedAlone("g --tensor q"));
  Write("cut", Read("g").substr(0, Read("g").size() - 1));
  ExpectRefusal("pack cut --all --output x", "\"odd\" does not fit its shape");
  Write("cut", Read("g").substr(0, Read("g").size() - 584 - 32));
  ExpectRefusal("pack cut --all --output x",
                "cut short before tensor \"unknown\"");
}

TEST_F(PackAllTest, AFailureKeepsTheOldOutputAndLeavesNoOther) {
  Write("bad",
        SafetensorsOf({Floats("a", {2, 2}),
                       {"b", "F32", {2, 2}, Bytes<float>({1, 1, 1, NAN})}}));
  Packed("m");
  const std::string old = Read("all");
  Write("i.npy", NpyHeader({40}) + Bytes(std::vector<float>(40, 1)));
  ExpectRefusal("pack m --all --output all --keep emb",
                "\"emb\" matches no tensor");
  const int64_t files = CountFiles();
  ExpectRefusal("pack m --all --output all --tensor fc",
                "does not take --tensor");
  ExpectRefusal("pack m --output all --keep fc", "does not take --keep");
  ExpectRefusal("pack m --all --output all --force f",
                "--force \"f\" matches no");
  ExpectRefusal("pack m --all --output all --as int4 --importance i.npy",
                "names the tensors to pack");
  EXPECT_EQ(Run("pack bad --all --output all"), 1);
  EXPECT_THAT(
      Read("err"),
      HasSubstr("tensor \"b\": the weight at row 1, column 1 is nan; --keep"));
  EXPECT_TRUE(Read("all") == old);
  EXPECT_EQ(CountFiles(), files);
}

TEST_F(PackAllTest, MemoryIsForOneTensorAndNotTheModel) {
#ifdef __SANITIZE_ADDRESS__
  GTEST_SKIP() << "the sanitizer holds on to freed memory";
#endif
  // The file is one hole, which takes no room on the disk.
  constexpr int64_t kEach = 4 << 20;
  constexpr int kCount = 40;
  std::string header = R"({"__metadata__": {})";
  for (int i = 0; i < kCount; ++i) {
    absl::StrAppend(
        &header, ",\"", i,
        R"(": {"dtype": "F32", "shape": [1024, 1024], "data_offsets": [)",
        i * kEach, ",", (i + 1) * kEach, "]}");
  }
  Write("large", SafetensorsFile(header + "}", ""));
  std::filesystem::resize_file(folder_ / "large",
                               header.size() + 9 + kCount * kEach);
  ASSERT_EQ(Run("pack large --all --as int8 --output all"), 0);
  rusage usage = {};
  getrusage(RUSAGE_CHILDREN, &usage);
  EXPECT_LT(usage.ru_maxrss * 1024, kCount * kEach / 3);
}

TEST_F(PackAllTest, ACheckpointsLayerIsPackedWithoutLossOrRefused) {
  for (const std::string name : {"gptq_4_desc_act", "ct_w8a8", "fp8_tile"}) {
    const std::string folder =
        std::filesystem::absolute("formats/testdata/checkpoints/" + name);
    const DenseWeights own =
        Must(Must(ModelFile::Open(folder)).Weights("fc.weight"));
    for (const char* flags : {"", " --as int4 --keep 'fc.*'"}) {
      const ModelFile model = Packed(folder + flags);
      EXPECT_EQ(model.tensors().size(), 2);
      EXPECT_TRUE(Must(model.Weights("fc.weight")).bytes() == own.bytes());
    }
  }
  Write("g/model.safetensors",
        SafetensorsOf({{"fc.qweight", "I32", {4, 8}, std::string(128, 0)},
                       Floats("fc.scales", {2, 8})}));
  ExpectRefusal("pack g --all --output lost", "quantization_config");
  ExpectRefusal("pack g --tensor fc.weight --output lost",
                "quantization_config");
  ExpectRefusal("pack g --output lost", "--tensor");
  const ModelFile kept = Packed("g --as int4 --keep fc.weight");
  ExpectUnchanged(kept, "g", {"fc.qweight", "fc.scales"});

  Write("t/model.safetensors",
        SafetensorsOf({{"fc.qweight", "I32", {3, 32}, std::string(384, 0)},
                       {"fc.qzeros", "I32", {1, 3}, std::string(12, 0)},
                       Floats("fc.scales", {1, 32})}));
  Write("t/config.json",
        R"({"quantization_config": {"quant_method": "gptq", "bits": 3}})");
  ExpectRefusal("pack t --all --output lost", "3 bits");
  EXPECT_EQ(Run("list t"), 0);
  EXPECT_THAT(Read("err"), HasSubstr("3 bits"));
  ExpectUnchanged(Packed("t --keep fc.weight"), "t",
                  {"fc.qweight", "fc.qzeros"});

  // Marlin's names are its own.
  Write("n/model.safetensors",
        SafetensorsOf({{"fc.B", "I32", {4, 8}, std::string(128, 0)},
                       Floats("fc.s", {2, 32})}));
  Write(
      "n/config.json",
      R"({"quantization_config": {"quant_method": "gptq", "format": "marlin"}})");
  ExpectRefusal("pack n --all --as int4 --output lost", "\"marlin\"");
}

}  // namespace
}  // namespace narrowmm::test
