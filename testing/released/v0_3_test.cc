// What release 0.3.0 added to the promises of v0_2_test.cc. Every hash came
// from a build of 0.3.0, and never changes.

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "gtest/gtest.h"
#include "narrowmm/c/narrowmm.h"
#include "narrowmm/formats/dense_weights.h"
#include "narrowmm/formats/model_file.h"
#include "narrowmm/models/encoder.h"
#include "narrowmm/narrowmm.h"
#include "narrowmm/testing/released/fixture.h"

namespace released {
namespace {

using narrowmm::BFloat16;
using narrowmm::Float16;

TEST_F(ReleasedTest, FormatsByName) {
  auto weights = narrowmm::DenseWeights::Pack(w_, {"Q4_K"});
  EXPECT_EQ(Describe(weights.value().format()), "Q4_K");
  EXPECT_EQ(Product(weights), "08e6d19a2af82b62");
  narrowmm::MatMulOptions options;
  options.f32_activations = true;
  EXPECT_EQ(Hash(MatMul(x_, *weights, y_, options), y_), "5d29e1cdb79f5a2d");
  EXPECT_EQ(Product(DenseWeights::Pack(w_, {"int4", 128})), "8071383ad81fdd6a");
  EXPECT_EQ(Product(narrowmm::Fp8Weights::Pack(w_)), "635298d09a9420b3");
  const std::string exact = Product(narrowmm::F32Weights::Pack(w_));
  EXPECT_EQ(exact, "5955ae2be3c9370c");
  EXPECT_EQ(Hash(MatMulUnpacked(x_, w_, y_), y_), exact);
}

TEST_F(ReleasedTest, NarrowActivationsAndOutputs) {
  const auto weights = narrowmm::Bf16Weights::Pack(w_).value();
  const auto x = New<BFloat16>(kM, kK);
  EXPECT_EQ(Hash(Convert(x_, x), x), "bd798e884eb532ab");
  const auto y = New<Float16>(kM, kN);
  EXPECT_EQ(Hash(MatMul({x.data(), kM, kK}, weights, {y.data(), kM, kN}), y),
            "12af61ebbaf72156");
  narrowmm::Bf16Options options;
  options.bf16_activations = true;
  EXPECT_EQ(Hash(MatMul(x, weights, y_, options), y_), "3086723a3a39b34d");

  const auto a = Codes(kM, kK);
  const auto codes = New<uint8_t>(kM, kN);
  narrowmm::IntOptions linear;
  linear.activations = narrowmm::Quantization::Onnx(0.01f, 128);
  EXPECT_EQ(
      Hash(MatMul(a, narrowmm::Int8Weights::Quantize(w_).value(),
                  {codes, narrowmm::Quantization::Onnx(0.2f, 100)}, linear),
           codes),
      "04305da389818c17");
}

TEST_F(ReleasedTest, NarrowSparseValues) {
  const auto a = narrowmm::SparseWeights::FromDense(w_.Cols(0, kM)).value();
  const Floats c = New(kN, kK);
  EXPECT_EQ(Hash(MatMul(a.As(narrowmm::ElementType::kBf16).value(), x_, c), c),
            "e66013f38f30043d");
  EXPECT_EQ(Hash(MatMul(a.As(narrowmm::ElementType::kInt8).value(), x_, c), c),
            "014fd167bb6aab80");
}

TEST_F(ReleasedTest, MoreRowwiseFunctions) {
  const Floats y = New(kM, kK);
  EXPECT_EQ(Hash(L2Norm(x_, y), y), "11fd683dacc06717");
  EXPECT_EQ(Hash(Apply(narrowmm::Function::kSoftplus, x_, y), y),
            "a9b8d6c4991fd04e");
  EXPECT_EQ(Hash(ScaleAndShift(x_, 0.3f, 2, y), y), "53dcdc97935bed4f");
  EXPECT_EQ(Hash(Xielu(x_, {0.8f, 0.7f, 0.5f, -1e-6f}, y), y),
            "a07b1d17d8bf4e4c");
  EXPECT_EQ(Hash(ClampedSwiglu(x_, Random(kM, kK), {0.7f, 1.702f, 1}, y), y),
            "952c60ae34189203");
  const auto best = New<int32_t>(kM, 4);
  EXPECT_EQ(Hash(TopK(x_, narrowmm::SortOrder::kDescending, best), best),
            "7accd0a59a66fc87");
}

TEST_F(ReleasedTest, AttentionOverAHostsCache) {
  const auto keys = New<uint8_t>(160, 2 * 2 * 34),
             values = New<uint8_t>(160, 2 * 64 * 2);
  EXPECT_EQ(Hash(EncodeKv(Random(160, 128), narrowmm::KvType::kQ8, keys), keys),
            "83fbc6363d28860f");
  EXPECT_OK(EncodeKv(Random(160, 128), narrowmm::KvType::kF16, values));
  const narrowmm::HostCache cache = {
      {keys.data(), narrowmm::KvType::kQ8, 64},
      {values.data(), narrowmm::KvType::kF16, 64},
      /*heads=*/2,
      /*rows=*/160,
      /*page_size=*/16};
  const int32_t first_pages[] = {7, 2, 9};
  const int32_t second_pages[] = {0};
  const Floats queries = Random(13, 256), out = New(13, 256);
  narrowmm::AttentionOptions options;
  const auto attend = [&] {
    return Hash(
        Attend(queries, cache, {{1, 40, first_pages}, {12, 12, second_pages}},
               out, options),
        out);
  };
  EXPECT_EQ(attend(), "6a0f6dab144a2a9b");
  options.order = narrowmm::KeyOrder::kByContent;
  EXPECT_EQ(attend(), "fa7bf1754339a3ec");
}

TEST_F(ReleasedTest, RecurrentLayers) {
  const Floats y = New(kM, 32), taps = New(32, 3);
  const Floats x = Random(kM, 32);
  EXPECT_EQ(Hash(CausalConvolution(x, Random(32, 4), {}, taps, taps, y), y),
            "19c77d3a0bd7b3b8");
  const Floats state = New(32, 8);
  const Floats queries = Random(kM, 8), keys = Random(kM, 8);
  const Floats log_decays = Random(kM, 2), rates = Random(kM, 2);
  EXPECT_EQ(Hash(narrowmm::GatedDeltaRule({queries, keys, x, log_decays, rates},
                                          state, state, y),
                 y),
            "b32a3b288097d7d9");
  EXPECT_EQ(Hash(narrowmm::SelectiveScan(
                     {x, rates, Random(2, 1), keys, queries}, state, state, y),
                 y),
            "65d15d9f3ff7ecac");
}

TEST_F(ReleasedTest, Encoders) {
  auto encoder = narrowmm::Encoder::Load("testing/golden/encoder");
  const std::vector<int32_t> tokens = {2, 7, 9, 3};
  const Floats vector = New(1, encoder.value().dimensions());
  EXPECT_EQ(Hash(encoder->Encode({{tokens}}, vector), vector),
            "140f4bef2028ae3f");
  encoder = narrowmm::Encoder::Load("testing/golden/encoder",
                                    {{}, narrowmm::EncoderPrecision::kInt8});
  EXPECT_EQ(Hash(encoder.value().Encode({{tokens}}, vector), vector),
            "537162a1d42201a6");
}

TEST_F(ReleasedTest, CInterfaceByName) {
  narrowmm_weights* weights = nullptr;
  ASSERT_EQ(
      narrowmm_weights_pack_as("bf16", ForC(w_), nullptr, nullptr, &weights),
      NARROWMM_OK);
  const narrowmm_quantization rule = {0.2f, 0, -3, 0};
  narrowmm_matmul_options options = {};
  options.size = 128;  // In 0.3.0.
  options.y_quantization = &rule;
  options.bf16_activations = 1;
  const auto y = New<int8_t>(kM, kN);
  EXPECT_EQ(
      narrowmm_matmul(ForC(x_), weights, {y.data(), NARROWMM_I8, kM, kN, 0},
                      &options, nullptr),
      NARROWMM_OK);
  EXPECT_EQ(Hash(Bytes(y)), "a4c6d8b5dc7b6473");
  narrowmm_weights_destroy(weights);
}

TEST_F(ReleasedTest, StoredWeightsOfNewLayouts) {
  const struct {
    const char* name;
    const char* hash;
  } files[] = {{"v1_f32", "d7bc28fff289e361"},
               {"v2_iq1_s", "b41fad9bf171ca0f"},
               {"v2_iq1_m", "9b60dd3da6ffdc08"},
               {"v2_iq2_xxs", "b9bcfc5afb028004"},
               {"v2_iq2_xs", "073f2a3bfec99acf"},
               {"v2_iq2_s", "2b8624ce4116425c"},
               {"v2_iq3_xxs", "3f2a062984bcd980"},
               {"v2_iq3_s", "d9c987a050980cfb"},
               {"v2_tq1_0", "cee9a048e6b98a30"},
               {"v2_tq2_0", "4dee2f2946487124"},
               {"v2_q1_0", "b2e8c67a52fe2dcc"},
               {"v2_q2_0", "463c2fa5e2e4c6f7"},
               {"v3_nvfp4", "328ce0dc26fce65d"},
               {"layer_ct_fp8_channel", "bc847dfcc3303b59"},
               {"layer_fp8_tile", "a55ce6368606df85"},
               {"layer_ct_int4_zeros", "cec2283b6a3d2ef1"},
               {"layer_gptq_4_desc_act", "5e6c88fbc1a74d60"},
               {"layer_gptq_8_desc_act", "911bd7a89cbad177"}};
  for (const auto& [name, hash] : files) {
    const narrowmm::MappedFile file = Stored(absl::StrCat(name, ".nmm"));
    const DenseWeights weights = DenseWeights::View(file.bytes()).value();
    const Floats y = New(kM, weights.rows());
    EXPECT_EQ(Hash(MatMul(Random(kM, weights.cols()), weights, y), y), hash)
        << name;
  }
}

TEST_F(ReleasedTest, StoredSparseValues) {
  const auto product = [&](const char* name) {
    const narrowmm::MappedFile file = Stored(name);
    const auto a = narrowmm::SparseWeights::View(file.bytes()).value();
    const Floats c = New(a.rows(), 3);
    return Hash(MatMul(a, Random(a.cols(), 3), c), c);
  };
  EXPECT_EQ(product("v4_sparse_fp16.nmm"), "230a871d6cb456b9");
  EXPECT_EQ(product("v4_sparse_bf16.nmm"), "ed67720dda15052d");
  EXPECT_EQ(product("v4_sparse_int8.nmm"), "e609ba9cfbff90b6");
}

TEST_F(ReleasedTest, StoredKvCacheOfRows) {
  const narrowmm::MappedFile file = Stored("kv_cache_q8_0_3_0.bin");
  const narrowmm::KvShape shape = {1, 32, 3, narrowmm::KvType::kQ8, 64};
  const auto memory =
      Flat(New<std::byte>(1, narrowmm::KvCache::BytesFor(shape).value()));
  std::memcpy(memory.data(), file.bytes().data(), file.bytes().size());
  const auto cache = narrowmm::KvCache::View(shape, memory, 3).value();
  const Floats out = New(3, 64);
  EXPECT_EQ(Hash(Attend(Random(3, 32), cache, out), out), "c69ac74ae17599f3");
}

TEST_F(ReleasedTest, QuantizedCheckpoints) {
  auto model = narrowmm::ModelFile::Open("formats/testdata/checkpoints/awq");
  const auto weights = model.value().Weights("fc.weight");
  const Floats y = New(kM, weights.value().rows());
  EXPECT_EQ(Hash(MatMul(Random(kM, weights->cols()), *weights, y), y),
            "7844b8426824d9cb");
}

TEST_F(ReleasedCliTest, NewFormats) {
  EXPECT_TRUE(absl::StrContains(Cli("formats"), "Q4_K"));
  EXPECT_EQ(Multiply("model.safetensors --as Q6_K"), "22afb7bc4a8d5102");
  EXPECT_EQ(Multiply("model.safetensors --as int8"), "fc7e83dc88c3782d");
  Cli("pack model.safetensors --as int4 --f32_activations --output fc.nmm");
  EXPECT_EQ(Multiply("fc.nmm"), "74b351b78e74adc9");
}

}  // namespace
}  // namespace released
