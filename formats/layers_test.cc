// Quantized checkpoints: those that their own libraries wrote, larger ones
// against an oracle, and broken ones.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <optional>
#include <ostream>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "gtest/gtest.h"
#include "narrowmm/formats/model_file.h"
#include "narrowmm/formats/safetensors.h"
#include "narrowmm/testing/block_oracle.h"
#include "narrowmm/testing/folder.h"
#include "narrowmm/testing/isa_test.h"
#include "narrowmm/testing/matchers.h"
#include "narrowmm/testing/narrow.h"
#include "narrowmm/testing/random.h"
#include "narrowmm/testing/safetensors_writer.h"

namespace narrowmm::test {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using Floats = Matrix<float>;

constexpr char kCheckpoints[] = "formats/testdata/checkpoints/";

Floats Unpacked(const DenseWeights& weights) {
  Floats values(weights.rows(), weights.cols());
  EXPECT_OK(weights.Unpack(values));
  return values;
}

std::vector<std::string> NamesOf(const ModelFile& model) {
  std::vector<std::string> names;
  names.reserve(model.tensors().size());
  for (const Tensor& tensor : model.tensors()) names.push_back(tensor.name);
  std::sort(names.begin(), names.end());
  return names;
}

struct Written {
  const char* folder;
  const char* type;
  const char* format;
  bool has_golden_file = false;
};

void PrintTo(const Written& written, std::ostream* out) {
  *out << written.folder;
}

using WrittenTest = ::testing::TestWithParam<Written>;

INSTANTIATE_TEST_SUITE_P(
    , WrittenTest,
    ::testing::Values(
        Written{"gptq_4", "GPTQ_INT4", "int4, block 32"},
        Written{"gptq_4_desc_act", "GPTQ_INT4", "int4, block 32, zero point",
                true},
        Written{"gptq_8_desc_act", "GPTQ_INT8", "int8, block 64, zero point",
                true},
        Written{"gptq_v2_4", "GPTQ_INT4", "int4, block 128, zero point"},
        Written{"awq", "AWQ_INT4", "int4, block 32, zero point"},
        Written{"ct_int4", "INT4", "int4, block 32"},
        Written{"ct_int4_zeros", "INT4", "int4, block 64, zero point", true},
        Written{"ct_int8_zeros", "INT8", "int8, block 128, zero point"},
        Written{"ct_w8a8", "INT8", "int8, whole row"},
        Written{"ct_fp8_tensor", "FP8", "F8_E4M3"},
        Written{"ct_fp8_channel", "FP8", "F8_E4M3", true},
        Written{"ct_fp8_tile", "FP8", "F8_E4M3"},
        Written{"fp8_tensor", "FP8", "F8_E4M3"},
        Written{"fp8_tile", "FP8", "F8_E4M3", true}),
    [](const auto& test) { return test.param.folder; });

TEST_P(WrittenTest, IsOneTensorWithTheValuesThatItsLibraryGives) {
  const std::string folder = GetParam().folder;
  const ModelFile model = Must(ModelFile::Open(kCheckpoints + folder));
  EXPECT_THAT(NamesOf(model), ElementsAre("expected", "fc.weight"));
  const Tensor& tensor = *Must(model.Find("fc.weight"));
  EXPECT_EQ(tensor.type, GetParam().type);
  EXPECT_THAT(tensor.shape, ElementsAre(32, 128));
  const Floats expected(32, 128);
  ASSERT_OK(ToFloats(*Must(model.Find("expected")), expected.view()));

  const DenseWeights weights = Must(model.Weights("fc.weight"));
  EXPECT_EQ(Describe(weights.format()), GetParam().format);
  EXPECT_EQ(Unpacked(weights).values(), expected.values());
  ImportOptions options;
  options.f32_activations = true;
  EXPECT_EQ(Unpacked(Must(model.Weights("fc.weight", options))).values(),
            expected.values());

  if (!GetParam().has_golden_file) return;
  const MappedFile golden =
      Must(MappedFile::Open("testing/golden/layer_" + folder + ".nmm"));
  EXPECT_TRUE(golden.bytes() == weights.bytes());
  EXPECT_EQ(Unpacked(Must(DenseWeights::View(golden.bytes()))).values(),
            expected.values());
}

// A GPTQ layer of the second version, and what it stands for.
struct Gptq {
  Gptq(int64_t n, int64_t k, int bits, int64_t group, bool desc_act)
      : order(k),
        sorted{{n, k}, {n, (k - 1) / group + 1},       {n, (k - 1) / group + 1},
               group,  BlockValues::Shift::kZeroPoint, bits == 8 ? 32 : 512},
        config(absl::StrCat(
            R"({"quantization_config": {"quant_method": "gptq", "bits": )",
            bits, R"(, "checkpoint_format": "gptq_v2", "group_size": )", group,
            R"(, "desc_act": )", desc_act ? "true" : "false", "}}")) {
    const int64_t groups = sorted.scales.cols();
    const int in_word = 32 / bits;
    std::vector<int32_t> g_idx(k);
    for (int64_t i = 0; i < k; ++i) {
      g_idx[i] = static_cast<int32_t>(i / group);
      if (desc_act) std::swap(g_idx[i], g_idx[random.Int(0, i)]);
    }
    std::iota(order.begin(), order.end(), 0);
    std::stable_sort(order.begin(), order.end(),
                     [&](int64_t a, int64_t b) { return g_idx[a] < g_idx[b]; });
    std::vector<uint32_t> qweight(k / in_word * n);
    std::vector<uint32_t> qzeros(groups * n / in_word);
    std::vector<uint16_t> scales(groups * n);
    // The oracle takes 8-bit codes and their zero points less 128.
    const int centre = bits == 8 ? 128 : 0;
    for (int64_t c = 0; c < n; ++c) {
      for (int64_t i = 0; i < k; ++i) {
        const auto code = static_cast<uint32_t>(random.Int(0, (1 << bits) - 1));
        qweight[order[i] / in_word * n + c] |= code
                                               << order[i] % in_word * bits;
        sorted.codes(c, i) = static_cast<int>(code) - centre;
      }
      for (int64_t g = 0; g < groups; ++g) {
        const auto zero = static_cast<uint32_t>(random.Int(0, (1 << bits) - 1));
        qzeros[(g * n + c) / in_word] |= zero << c % in_word * bits;
        sorted.shifts(c, g) =
            static_cast<float>(static_cast<int>(zero) - centre);
        scales[g * n + c] = random.Int(0x1000, 0x2000);
        sorted.scales(c, g) = ToFloat(Float16{scales[g * n + c]});
      }
    }
    entries = {{"fc.qweight", "I32", {k / in_word, n}, Bytes(qweight)},
               {"fc.qzeros", "I32", {groups, n / in_word}, Bytes(qzeros)},
               {"fc.scales", "F16", {groups, n}, Bytes(scales)},
               {"fc.g_idx", "I32", {k}, Bytes(g_idx)}};
  }

  // With its columns group after group.
  Floats Sorted(const Floats& matrix) const {
    return Floats::Of(matrix.rows(), matrix.cols(), [&](int64_t r, int64_t c) {
      return matrix(r, order[c]);
    });
  }

  Random random{1};
  std::vector<int64_t> order;
  BlockValues sorted;
  std::string config;
  std::vector<Entry> entries;
};

class LayersTest : public FolderTest {
 protected:
  ModelFile Open(const std::vector<Entry>& entries,
                 const std::optional<std::string>& config) {
    const std::string name = absl::StrCat(++opened_);
    Write(name + "/model.safetensors", SafetensorsOf(entries));
    if (config.has_value()) Write(name + "/config.json", *config);
    return Must(ModelFile::Open(folder_ / name));
  }

  absl::StatusOr<DenseWeights> Import(
      const std::vector<Entry>& entries,
      const std::optional<std::string>& config) {
    const ModelFile model = Open(entries, config);
    return DenseWeights::Import(*Must(model.Find("fc.weight")));
  }

  // A written checkpoint without one tensor, or with its configuration changed.
  absl::StatusOr<DenseWeights> Changed(const std::string& folder,
                                       const std::string& without,
                                       const std::string& from = "{",
                                       const std::string& to = "{") {
    const std::string path = kCheckpoints + folder;
    const MappedFile file = Must(MappedFile::Open(path + "/model.safetensors"));
    std::vector<Entry> entries;
    for (const Tensor& tensor : Must(ParseSafetensors(file.bytes()))) {
      if (tensor.name == without) continue;
      entries.push_back(
          {tensor.name, tensor.type, tensor.shape, std::string(tensor.data)});
    }
    const MappedFile config = Must(MappedFile::Open(path + "/config.json"));
    return Import(entries, absl::StrReplaceAll(config.bytes(), {{from, to}}));
  }

  int opened_ = 0;
};

TEST_F(LayersTest, ProductsMatchTheOracleOnEverySet) {
  constexpr int64_t kN = 136;
  constexpr int64_t kK = 600;
  for (const int bits : {4, 8}) {
    for (const int64_t group : {16, 32, 128}) {
      Gptq layer(kN, kK, bits, group, /*desc_act=*/group != 32);
      const DenseWeights weights = Must(Import(layer.entries, layer.config));
      EXPECT_TRUE(
          SameBits(layer.Sorted(Unpacked(weights)), Decoded(layer.sorted)));
      for (const int64_t m : {1, 3, 50}) {
        const Floats x = layer.random.Gaussians(m, kK);
        const Floats expected = BlockProduct(
            Must(QuantizedActivations::Quantize(layer.Sorted(x), {group})),
            layer.sorted);
        const Floats chain =
            ChainProduct(layer.Sorted(x), Decoded(layer.sorted));
        for (const Isa isa : SupportedIsas()) {
          SCOPED_TRACE(
              absl::StrCat(bits, " ", group, " ", m, " ", IsaName(isa)));
          Context context = ContextFor(isa);
          const size_t bytes = Must(ScratchBytes(m, weights, &context));
          const auto scratch = MapGuarded(bytes, Edge::kEnd);
          context.set_scratch(absl::MakeSpan(scratch.get(), bytes));
          const Floats y(m, kN);
          ASSERT_OK(MatMul(x, weights, y.view(), {}, &context));
          EXPECT_TRUE(SameBits(y, expected));
          ASSERT_OK(
              MatMulWithF32Activations(x, weights, y.view(), {}, &context));
          EXPECT_TRUE(SameBits(y, chain));
        }
      }
    }
  }
}

TEST_F(LayersTest, TheOrderOfColumnsServesQuantizedRowsAndSelections) {
  Gptq layer(40, 256, 4, 64, /*desc_act=*/true);
  const DenseWeights weights = Must(Import(layer.entries, layer.config));
  for (const ActivationFormat format :
       {ActivationFormat{32}, {kWholeRow, true}}) {
    const QuantizedActivations x = Must(
        QuantizedActivations::Quantize(layer.random.Gaussians(3, 256), format));
    const Floats decoded = Floats::Of(3, 256, [&](int64_t m, int64_t k) {
      const int64_t b = k / format.block;
      return x.scales()(m, b) * static_cast<float>(x.codes()(m, k)) +
             (format.has_offsets ? x.offsets()(m, b) : 0);
    });
    const Floats y(3, 40);
    ASSERT_OK(MatMul(x, weights, y.view()));
    EXPECT_TRUE(SameBits(y, BlockProduct(Must(QuantizedActivations::Quantize(
                                             layer.Sorted(decoded), format)),
                                         layer.sorted)));
  }
  const Floats all = Unpacked(weights);
  EXPECT_TRUE(SameBits(
      Unpacked(Must(weights.Select({39}))),
      Floats::Of(1, 256, [&](int64_t, int64_t k) { return all(39, k); })));

  std::string bytes(weights.bytes());
  bytes.replace(bytes.size() - 4, 4, Bytes<uint32_t>({256}));
  EXPECT_THAT(DenseWeights::View(ReadOnlyBytes(bytes).bytes()),
              FailsWith("order of columns"));
}

TEST_F(LayersTest, TheOrderOfColumnsServesNarrowRows) {
  Gptq layer(40, 256, 4, 64, /*desc_act=*/true);
  const DenseWeights weights = Must(Import(layer.entries, layer.config));
  const auto x = test::Narrowed<BFloat16>(layer.random.Gaussians(15, 256));
  for (const bool f32_activations : {false, true}) {
    const MatMulOptions options = {{}, {}, {}, f32_activations};
    const Floats y(15, 40);
    const Floats wanted(15, 40);
    ASSERT_OK(MatMul(x.view(), weights, y.view(), options));
    ASSERT_OK(MatMul(test::Widened(x), weights, wanted.view(), options));
    EXPECT_TRUE(SameBits(y, wanted));
  }
}

TEST_F(LayersTest, PackedLayersAreWithinFivePercentOfTheFile) {
  const auto expect_small = [&](const std::vector<Entry>& entries,
                                const std::string& config) {
    size_t stored = 0;
    for (const Entry& entry : entries) stored += entry.data.size();
    EXPECT_LE(Must(Import(entries, config)).bytes().size(), stored * 105 / 100)
        << config;
  };
  for (const int bits : {4, 8}) {
    for (const int64_t group : {32, 128, 4096}) {
      Gptq layer(64, 4096, bits, group, /*desc_act=*/false);
      layer.entries.pop_back();
      expect_small(layer.entries, layer.config);
      // As bf16, the scales lie far below the range of fp16.
      layer.entries[2].type = "BF16";
      layer.entries[2].data =
          Bytes(std::vector<uint16_t>(size_t{64} * 4096 / group, 0x30FF));
      expect_small(layer.entries, layer.config);
    }
  }
  expect_small({{"fc.weight",
                 "F8_E4M3",
                 {128, 4096},
                 std::string(size_t{128} * 4096, 1)},
                {"fc.weight_scale_inv", "F32", {1, 32}, std::string(128, 0)}},
               "{}");
}

TEST_F(LayersTest, ALayerTakesTheSchemeThatFitsItsShapes) {
  const Gptq layer(32, 256, 8, 32, false);
  const std::string config =
      R"({"eps": Infinity, "text_config": {"quantization_config": {
          "quant_method": "GPTQ", "format": "gptq_v2", "bits": 4, "group_size": 128,
          "dynamic": {"-:lm_head": {}, "+:fc": {"bits": 8, "group_size": 32}}}}})";
  EXPECT_TRUE(SameBits(Unpacked(Must(Import(layer.entries, config))),
                       Decoded(layer.sorted)));
}

TEST_F(LayersTest, AMissingTensorChoosesNoWeakerScheme) {
  Gptq layer(32, 256, 4, 32, true);
  layer.entries.pop_back();
  const ModelFile model =
      Open(layer.entries,
           R"({"quantization_config": {"quant_method": "gptq", "group_size": 32,
          "dynamic": {"+:fc": {"desc_act": true}}}})");
  EXPECT_THAT(model.Weights("fc.weight"), FailsWith("fc.g_idx"));
  EXPECT_EQ(Must(model.Find("fc.weight"))->type, "CODES");
  EXPECT_THAT(NamesOf(model),
              ElementsAre("fc.qweight", "fc.qzeros", "fc.scales", "fc.weight"));

  const std::string config =
      R"({"quantization_config": {"quant_method": "compressed-tensors", "config_groups": {
          "a": {"weights": {"num_bits": 4}}, "b": {"weights": {"num_bits": 8}},
          "c": {"weights": {"num_bits": 8, "symmetric": false}}}}})";
  const std::vector<Entry> entries = {
      {"fc.weight", "I8", {1, 2}, Bytes<int8_t>({-100, 100})},
      {"fc.weight_scale", "F32", {}, Bytes<float>({0.5f})}};
  EXPECT_THAT(Unpacked(Must(Import(entries, config))).values(),
              ElementsAre(-50, 50));
  Write("s/config.json", config);
  Write("s/m-00001-of-00002.safetensors", SafetensorsOf(entries));
  EXPECT_THAT(Must(ModelFile::Open(folder_ / "s/m-00001-of-00002.safetensors"))
                  .Weights("fc.weight"),
              FailsWith("fc.weight_zero_point"));
}

TEST_F(LayersTest, AnErrorQuotesLittleOfALongName) {
  const std::string config = R"({"quantization_config": {"quant_method": ")" +
                             std::string(9999, 'x') + "\"}}";
  EXPECT_LT(Import({{"fc.weight", "F8_E4M3", {1, 1}, "a"}}, config)
                .status()
                .message()
                .size(),
            200);
}

TEST_F(LayersTest, OlderGptqModelsHaveAFileOfTheirOwn) {
  const Gptq layer(32, 256, 4, 32, false);
  Write("1/quantize_config.json",
        "\xEF\xBB\xBF{\"group_size\": 32,\r\n\"checkpoint_format\": "
        "\"gptq_v2\"}");
  EXPECT_TRUE(SameBits(Unpacked(Must(Import(layer.entries, "{}"))),
                       Decoded(layer.sorted)));
}

TEST_F(LayersTest, TheVersionOfGptqDecidesTheZeroPoint) {
  const std::vector<Entry> entries = {
      {"fc.qweight", "I32", {4, 8}, std::string(128, '\x99')},
      {"fc.qzeros", "I32", {1, 1}, std::string(4, '\x77')},
      {"fc.scales", "F32", {1, 8}, Bytes(std::vector<float>(8, 0.5f))}};
  const std::string start =
      R"({"quantization_config": {"quant_method": "gptq")";
  EXPECT_EQ(Unpacked(Must(Import(entries, start + "}}")))(7, 31), 0.5f);
  EXPECT_EQ(
      Unpacked(Must(Import(
          entries, start + R"(, "checkpoint_format": "gptq_v2"}})")))(7, 31),
      1.0f);
  EXPECT_THAT(Import(entries, std::nullopt), FailsWith("no config.json"));
}

TEST_F(LayersTest, AMissingTensorIsNamed) {
  for (const auto& [folder, part] : {std::pair{"gptq_4", "fc.scales"},
                                     {"gptq_4", "fc.qzeros"},
                                     {"gptq_4_desc_act", "fc.g_idx"},
                                     {"awq", "fc.qzeros"},
                                     {"ct_int4", "fc.weight_shape"},
                                     {"ct_int4", "fc.weight_scale"},
                                     {"ct_int4_zeros", "fc.weight_zero_point"},
                                     {"ct_w8a8", "fc.weight_scale"},
                                     {"ct_fp8_channel", "fc.weight_scale"},
                                     {"fp8_tile", "fc.weight_scale_inv"}}) {
    EXPECT_THAT(Changed(folder, part),
                FailsWith(absl::StrCat("\"", part, "\", which is missing")));
  }
}

TEST_F(LayersTest, AnUnknownSchemeOrShapesThatDisagreeAreNamed) {
  const struct {
    const char *folder, *from, *to, *message;
  } cases[] = {
      {"gptq_4", R"("quant_method": "gptq")", R"("quant_method": "hqq")",
       "\"hqq\""},
      {"gptq_4", R"(_format": "gptq")", R"(_format": "marlin")", "\"marlin\""},
      {"gptq_4", R"("bits": 4)", R"("bits": 3)", "3 bits"},
      {"gptq_4", R"("bits": 4)", R"("bits": 8)", "\"fc.scales\" is 4x32"},
      {"gptq_4", R"("bits": 4)", R"("bits": "4")", "no number for bits"},
      {"gptq_4", R"("bits": 4)", R"("bits" 4)", "not valid JSON"},
      {"gptq_4", R"(size": 32)", R"(size": 64)", "call for 2x32"},
      {"gptq_4", R"(size": 32)", R"(size": 0)", "no size"},
      {"gptq_4", R"(size": 32)", R"(size": 40)", "groups of 40"},
      {"gptq_4", R"("quant_method": "gptq")", R"("quant_method": "fp8")",
       "does not belong"},
      {"gptq_4", R"("sym")", R"("rotation": "hadamard", "sym")", "rotation"},
      {"awq", "gemm", "gemv", "\"gemv\""},
      {"ct_int4", "pack-quantized", "marlin-24", "\"marlin-24\""},
      {"ct_int4", R"("group")", R"("tensor_group")", "\"tensor_group\""},
      {"ct_int4", R"("num_bits": 4)", R"("num_bits": 8)",
       "\"fc.weight_packed\" is 32x16"},
      {"ct_int4", R"("ignore")",
       R"("transform_config": {"config_groups": {"u": 1}}, "ignore")",
       "transform_config"},
      {"ct_w8a8", R"("int")", R"("float")", "no scheme for \"I8\""},
      {"fp8_tile", "64", "32", "call for 4x4"},
      {"fp8_tensor", R"("quant_method": "fp8")", R"("quant_method": "quark")",
       "\"quark\""}};
  for (const auto& one : cases) {
    EXPECT_THAT(Changed(one.folder, "", one.from, one.to),
                AllOf(FailsWith(one.message), FailsWith("\"fc.weight\"")));
  }
}

TEST_F(LayersTest, BadValuesAreNamed) {
  Gptq layer(32, 256, 4, 32, true);
  layer.entries[3].data.replace(0, 4, Bytes<int32_t>({1 << 30}));
  EXPECT_THAT(Import(layer.entries, layer.config), FailsWith("\"fc.g_idx\""));
  layer.entries[2].data.replace(0, 2, Bytes<uint16_t>({0x7C00}));
  EXPECT_THAT(Import(layer.entries, layer.config),
              FailsWith("\"fc.scales\" has the value inf"));
  layer.entries[0].data.pop_back();
  EXPECT_THAT(Import(layer.entries, layer.config), FailsWith("bytes"));
}

TEST_F(LayersTest, Fp8CodesAreNeverTakenForWeights) {
  const Entry twos = {"fc.weight", "F8_E4M3", {2, 32}, std::string(64, '\x40')};
  const auto quarter = [](const char* name) {
    return Entry{name, "F32", {}, Bytes<float>({0.25f})};
  };
  const auto first = [&](const std::vector<Entry>& entries) {
    return Unpacked(Must(Import(entries, std::nullopt)))(0, 0);
  };
  EXPECT_EQ(first({twos}), 2);
  EXPECT_EQ(first({twos, quarter("fc.input_scale"), quarter("fc.k_scale")}), 2);
  const Entry unused = {"fc.input_zero_point", "F8_E4M3", {1}, {0}};
  EXPECT_EQ(Must(Open({twos, unused}, "{}").Find(unused.name))->layer, nullptr);
  EXPECT_EQ(first({twos, quarter("fc.weight_scale")}), 0.5f);
  EXPECT_EQ(first({twos, quarter("fc.scale")}), 0.5f);
  EXPECT_THAT(Import({twos, quarter("fc.scale_weight")}, std::nullopt),
              FailsWith("\"fc.scale_weight\""));

  const std::string bytes = SafetensorsOf({twos, quarter("fc.weight_scale")});
  const Tensor raw = Must(ParseSafetensors(bytes))[0];
  EXPECT_THAT(DenseWeights::Import(raw), FailsWith("ModelFile"));
  EXPECT_THAT(Importer::For(raw), FailsWith("ModelFile"));

  const ModelFile model = Open({twos, quarter("fc.weight_scale")}, "{}");
  Tensor part = *Must(model.Find("fc.weight"));
  EXPECT_THAT(Importer::For(part), FailsWith("whole"));
  part.shape[0] = 1;
  EXPECT_THAT(DenseWeights::Import(part), FailsWith("whole"));

  const Entry experts = {"fc.weight", "F8_E4M3", {2, 1, 32}, twos.data};
  EXPECT_THAT(
      Open({experts, quarter("fc.weight_scale")}, "{}").Experts("fc.weight"),
      FailsWith("3 dimensions"));

  Write("m/model-00001-of-00002.safetensors", SafetensorsOf({twos}));
  Write("m/model-00002-of-00002.safetensors",
        SafetensorsOf({quarter("fc.weight_scale")}));
  Write("m/model.safetensors.index.json",
        R"({"weight_map": {"fc.weight": "model-00001-of-00002.safetensors",
            "fc.weight_scale": "model-00002-of-00002.safetensors"}})");
  EXPECT_EQ(
      Unpacked(Must(Must(ModelFile::Open(folder_ / "m")).Weights("fc.weight")))(
          1, 31),
      0.5f);
  EXPECT_THAT(
      Must(ModelFile::Open(folder_ / "m/model-00001-of-00002.safetensors"))
          .Weights("fc.weight"),
      FailsWith("another shard"));
}

}  // namespace
}  // namespace narrowmm::test
