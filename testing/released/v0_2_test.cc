// What releases 0.1.0 and 0.2.0 promised: the calls that their README and docs/
// show still compile and give the same bits, and their stored files still open.
//
// Every hash came from a build of 0.2.0, and never changes. Edit a call only to
// take an upgrade step of the changelog, and pin only what a document promises.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "gtest/gtest.h"
#include "narrowmm/base/thread_pool.h"
#include "narrowmm/c/narrowmm.h"
#include "narrowmm/formats/dense_weights.h"
#include "narrowmm/formats/file.h"
#include "narrowmm/formats/importer.h"
#include "narrowmm/formats/matmul_nbits.h"
#include "narrowmm/formats/model_file.h"
#include "narrowmm/formats/npy.h"
#include "narrowmm/narrowmm.h"
#include "narrowmm/testing/released/fixture.h"

namespace released {
namespace {

TEST_F(ReleasedTest, Readme) {
  std::vector<float> w(3 * 64, 0.5f), x(2 * 64, 1.0f), y(2 * 3);
  auto weights = narrowmm::Int4Weights::Quantize({w.data(), 3, 64});
  absl::Status status = weights.status();
  if (status.ok()) {
    status = MatMul({x.data(), 2, 64}, *weights, {y.data(), 2, 3});
  }
  EXPECT_OK(status);
  EXPECT_EQ(y[0], 32);
}

TEST_F(ReleasedTest, EachClassOfWeights) {
  EXPECT_EQ(Product(narrowmm::Int4Weights::Quantize(w_)), "50c22642244eadfd");
  EXPECT_EQ(Product(narrowmm::BlockInt8Weights::Quantize(w_)),
            "fc7e83dc88c3782d");
  EXPECT_EQ(Product(narrowmm::Int8Weights::Quantize(w_)), "af922ec385b4b27b");
  EXPECT_EQ(Product(narrowmm::Int16Weights::Quantize(w_)), "d8b3d188366225e3");
  EXPECT_EQ(Product(narrowmm::Fp16Weights::Pack(w_)), "0662d80abe204bb0");
  EXPECT_EQ(Product(narrowmm::Bf16Weights::Pack(w_)), "7b761c08f0ecafe9");
}

TEST_F(ReleasedTest, OptionsAndThreads) {
  const auto weights = narrowmm::Int4Weights::Quantize(Random(768, kK)).value();
  const absl::Span<const float> bias = Flat(Random(1, 256));
  Floats y = New(kM, 256);
  narrowmm::BlockOptions options;
  options.epilogue.bias = bias;
  options.epilogue.activation = narrowmm::Activation::kGelu;
  options.channels = {512, 256};
  narrowmm::ThreadPool pool(8);
  narrowmm::Context context(&pool);
  EXPECT_EQ(Hash(MatMul(x_, weights, y, options, &context), y),
            "6f5d8032dc998893");

  options.epilogue.activation = narrowmm::Activation::kNone;
  options.epilogue.min = 0;
  const std::string relu = Hash(MatMul(x_, weights, y, options, &context), y);
  EXPECT_EQ(relu, "ec9557fbba134d3d");

  // A host's three threads take turns, so the inner loop's end is the barrier.
  y = New(kM, 256);
  narrowmm::Context shared;
  shared.set_share(narrowmm::ThreadShare{0, 3, 0});
  std::vector<std::byte> scratch(ScratchBytes(kM, weights, &shared).value());
  shared.set_scratch(absl::MakeSpan(scratch));
  absl::Status status;
  for (int phase = 0; phase < narrowmm::ThreadShare::kPhases; ++phase) {
    for (int i = 0; i < 3; ++i) {
      shared.set_share(narrowmm::ThreadShare{i, 3, phase});
      status.Update(MatMul(x_, weights, y, options, &shared));
    }
  }
  EXPECT_EQ(Hash(status, y), relu);

  options.f32_activations = true;
  EXPECT_EQ(Hash(MatMul(x_, weights, y, options), y), "c80a8b0e5d6d73a3");
}

TEST_F(ReleasedTest, OwnCodes) {
  const auto codes = Codes(kN, kK, 0x0F);
  const Floats scales = Random(kN, kK / 32);
  const auto weights = narrowmm::Int4Weights::FromCodes(codes, {32}, scales);
  const std::string product = Product(weights);
  EXPECT_EQ(product, "82e51d72944fb331");
  const auto read = [&](int64_t n, auto row_codes, auto row_scales, auto) {
    std::copy_n(codes.row(n), kK, row_codes.begin());
    std::copy_n(scales.row(n), kK / 32, row_scales.begin());
  };
  EXPECT_EQ(Product(narrowmm::Int4Weights::FromRows(kN, kK, {32}, read)),
            product);
  EXPECT_EQ(Product(narrowmm::Int4Weights::View(weights->bytes())), product);
  const auto x = narrowmm::QuantizedActivations::Quantize(x_).value();
  EXPECT_EQ(Hash(MatMul(x, *weights, y_), y_), product);
  EXPECT_EQ(Product(weights->Select({39, 0, 7})), "3c0aeced0736808c");
  const Floats out = New(2, kK);
  EXPECT_EQ(Hash(weights->Unpack(out, 31), out), "da4364edc810a732");
}

TEST_F(ReleasedTest, Onnx) {
  const auto a = New<uint8_t>(kM, kK);
  const auto onnx = narrowmm::Quantization::Onnx(0.007f, 120);
  EXPECT_EQ(Hash(Quantize(x_, onnx, a), a), "2f16863153fa3afb");
  const Floats values = New(kM, kK);
  EXPECT_EQ(Hash(Dequantize(a, onnx, values), values), "376b52062d5739e8");
  EXPECT_EQ(Hash(QuantizeDynamic(x_, a).status(), a), "918b1e884da8e24e");

  const auto b = Codes(kK, kN);
  const auto b_zero_points = Flat(Codes(1, kN));
  const std::vector<int32_t> a_zero_points = {0, 3, 128, 200, 255};
  const auto y = New<int32_t>(kM, kN);
  auto weights = narrowmm::Int8Weights::FromCodesWith(
      b, {1.0f}, b_zero_points, narrowmm::WeightOrder::kKByN);
  narrowmm::RawSumOptions options;
  options.row_zero_points = a_zero_points;
  EXPECT_EQ(Hash(MatMul(a, weights.value(), y, options), y),
            "58bca6ced145e6dd");

  narrowmm::MatMulNBits node;
  node.n = kN;
  node.k = kK;
  node.block_size = 32;
  node.b = Flat(Codes(kN, kK / 2));
  node.scales = Flat(Random(kN, kK / 32));
  EXPECT_EQ(Product(ImportMatMulNBits(node)), "f2f0f61f2e569068");
}

TEST_F(ReleasedTest, ImportedTensors) {
  const struct {
    const char* type;
    int64_t row_bytes;
    const char* hash;
  } types[] = {
      {"Q4_0", 144, "8336afc48a6cf041"},   {"Q4_1", 160, "c24f7e794362d681"},
      {"Q5_0", 176, "de55ef1cc6d8614f"},   {"Q5_1", 192, "0105238fc9417d86"},
      {"Q8_0", 272, "634b8564c590e896"},   {"Q2_K", 84, "8d65afb707a8b11e"},
      {"Q3_K", 110, "bdbeb11727fcf069"},   {"Q4_K", 144, "6da6b42588fd3f81"},
      {"Q5_K", 176, "4a8f0cc5815d0a4a"},   {"Q6_K", 210, "d3dd1656fa06299d"},
      {"IQ4_NL", 144, "726dcddac18ec973"}, {"IQ4_XS", 136, "58de7c2650a22bce"},
      {"MXFP4", 136, "ace459477abd8966"},  {"NVFP4", 144, "ca6a9422813def5a"},
      {"F16", 512, "f0f83c3242426266"}};
  for (const auto& [type, row_bytes, hash] : types) {
    narrowmm::Tensor tensor;
    tensor.type = type;
    tensor.shape = {kN, kK};
    tensor.data = Blocks(kN, row_bytes);
    EXPECT_EQ(Product(DenseWeights::Import(tensor)), hash) << type;

    absl::StatusOr<narrowmm::Importer> importer =
        narrowmm::Importer::For(tensor);
    absl::Span<char> packed =
        Flat(New<char>(1, importer.value().packed_bytes()));
    EXPECT_OK(importer->Pack(tensor.data, {0, kN}, packed));
    auto weights = narrowmm::DenseWeights::View({packed.data(), packed.size()});
    EXPECT_EQ(Product(weights), hash) << type;
  }
}

TEST_F(ReleasedTest, ExpertsAndDenseWeightsTakeDenseOptions) {
  narrowmm::Tensor tensor;
  tensor.type = "Q4_K";
  tensor.shape = {3, kN, kK};
  tensor.data = Blocks(3 * kN, 144);
  const int32_t indices[kM * 2] = {0, 1, 2, 0, 1, 1, 2, 1, 0, 2};
  const MatrixView<const int32_t> chosen(indices, kM, 2);
  const Floats y = New(kM * 2, kN);
  narrowmm::DenseOptions options;
  options.epilogue.alpha = 0.5f;
  narrowmm::Context context;

  auto experts = narrowmm::DenseWeights::ImportExperts(tensor);
  ASSERT_EQ(experts.status(), absl::OkStatus());
  absl::Status status =
      narrowmm::MatMulExperts(x_, *experts, chosen, y, options, &context);
  EXPECT_EQ(Hash(status, y), "4d06e328bfb9dca8");
  const auto x = narrowmm::QuantizedActivations::Quantize(x_).value();
  const Floats same = New(kM * 2, kN);
  EXPECT_OK(MatMulExperts(x, *experts, chosen, same, options));
  EXPECT_EQ(Hash(Bytes(same)), Hash(Bytes(y)));

  const DenseWeights& weights = (*experts)[1];
  EXPECT_EQ(Hash(MatMul(x_, weights, y_, options, &context), y_),
            "f6b8072ea02e0c1b");
  EXPECT_EQ(Hash(MatMulWithF32Activations(x_, weights, y_, options), y_),
            "ec00b086581df576");
}

TEST_F(ReleasedTest, SparseProductsAndSums) {
  const std::vector<int32_t> offsets = {0, 2, 2, 5}, columns = {0, 4, 1, 2, 3};
  const narrowmm::CsrView<int32_t> csr = {3, kM, offsets, columns,
                                          Flat(Random(1, 5))};
  const Floats c = New(3, kK), packed_c = New(3, kK);
  EXPECT_EQ(Hash(MatMul(csr, x_, c), c), "5866379c9b9cdb4d");
  const auto a = narrowmm::SparseWeights::FromCsr(csr).value();
  EXPECT_EQ(Hash(MatMul(a, x_, packed_c), packed_c), Hash(Bytes(c)));

  const auto halves = New<narrowmm::Float16>(kN, kK);
  EXPECT_EQ(Hash(Convert(w_, halves), halves), "7869dec34124b7bb");
  const Floats per_column = New(1, kK), per_row = New(1, kN);
  EXPECT_EQ(Hash(SumColumns(halves, Flat(per_column)), per_column),
            "84b314f114a27abb");
  EXPECT_EQ(Hash(SumRows(halves, Flat(per_row)), per_row), "4105f841b45faf66");
}

TEST_F(ReleasedTest, Rowwise) {
  const Floats y = New(kM, kK), sum = New(kM, kK);
  EXPECT_EQ(Hash(RmsNorm(x_, y), y), "8a0ec18c9912c99e");
  narrowmm::NormOptions options;
  options.residual = Random(kM, kK);
  options.sum = sum;
  EXPECT_EQ(Hash(LayerNorm(x_, y, options), y), "0c00176e5f58e900");
  EXPECT_EQ(Hash(Softmax(x_, y), y), "1e6595359da1cd45");
  EXPECT_EQ(Hash(LogSoftmax(x_, y), y), "80bc4936db39bde0");
  EXPECT_EQ(Hash(Activate(narrowmm::Activation::kGelu, x_, y), y),
            "d3c8c993d7ba3f0e");
  EXPECT_EQ(Hash(ActivateGated(narrowmm::Activation::kSilu, x_, sum, y), y),
            "76f3d09b59c4ff10");
  narrowmm::RopeOptions rope;
  rope.pairing = narrowmm::RopePairing::kHalves;
  EXPECT_EQ(Hash(Rope(x_, {0, 1, 2, 70, 4000}, y, rope), y),
            "76ddbe9222bc1f58");
}

TEST_F(ReleasedTest, Attention) {
  const Floats keys = Random(kM, 1024), values = Random(kM, 1024);
  const Floats queries = Random(kM, 4096), out = New(kM, 4096);
  narrowmm::Context context;
  auto cache = narrowmm::KvCache::Allocate(
      {/*heads=*/8, /*head_size=*/128, /*capacity=*/8192});
  absl::Status status = cache.value().Append(keys, values, &context);
  if (status.ok()) status = Attend(queries, *cache, out, {}, &context);
  EXPECT_EQ(Hash(status, out), "1d33446cba9bc0cb");

  EXPECT_OK(cache->Truncate(4));
  narrowmm::AttentionOptions options;
  options.causal = false;
  options.window = 3;
  options.first_position = 0;
  options.scale = 0.25f;
  options.soft_cap = 2.0f;
  options.sinks = Flat(Random(1, 32));
  EXPECT_EQ(Hash(Attend(queries, *cache, out, options), out),
            "f4f790d0bc38b825");
}

TEST_F(ReleasedTest, CInterface) {
  const float zero = 0;
  narrowmm_matmul_options options = {};  // C++17 has no designated fields.
  options.size = sizeof options;
  options.bias = Random(1, kN).data();
  options.bias_count = kN;
  options.min = &zero;
  narrowmm_context* context = nullptr;
  ASSERT_EQ(narrowmm_context_create(&context), NARROWMM_OK);
  const auto product = [&](narrowmm_kind kind) -> std::string {
    narrowmm_weights* weights = nullptr;
    narrowmm_status status =
        narrowmm_weights_pack(kind, ForC(w_), nullptr, nullptr, &weights);
    if (status == NARROWMM_OK) {
      status = narrowmm_matmul(ForC(x_), weights, ForC(y_), &options, context);
    }
    narrowmm_weights_destroy(weights);
    return status == NARROWMM_OK ? Hash(Bytes(y_)) : narrowmm_last_error();
  };
  EXPECT_EQ(product(NARROWMM_KIND_INT4), "7b2d9fe449eca47c");
  EXPECT_EQ(product(NARROWMM_KIND_BLOCK_INT8), "573442c338932ba8");
  EXPECT_EQ(product(NARROWMM_KIND_INT8), "522580ac70b97e24");
  EXPECT_EQ(product(NARROWMM_KIND_INT16), "7de46fd9f74f0198");
  EXPECT_EQ(product(NARROWMM_KIND_FP16), "b2a2b4adeaa5e3a9");
  EXPECT_EQ(product(NARROWMM_KIND_BF16), "1e0f4b109e3856e7");
  narrowmm_context_destroy(context);
}

TEST_F(ReleasedTest, StoredWeights) {
  const struct {
    const char* name;
    const char* hash;
  } files[] = {{"v1_int4_symmetric", "dd8b86d1be92282b"},
               {"v1_int4_zero_point", "731f4f2bd62cbd97"},
               {"v1_int4_offset", "b13d45ad0261d279"},
               {"v1_block_int8", "dd8b86d1be92282b"},
               {"v1_int8", "b13d45ad0261d279"},
               {"v1_int16", "56789ed2a3fcfac6"},
               {"v1_fp16", "6375defd893c2138"},
               {"v2_bf16", "6375defd893c2138"},
               {"v2_int8_zero_points", "b13d45ad0261d279"},
               {"v2_q2_k", "4164b64e2b7e8068"},
               {"v2_q3_k", "92bd8fd563fd99c4"},
               {"v2_q4_k", "55f8606ea0683a1f"},
               {"v2_q5_0", "adb60e982d7815ac"},
               {"v2_q5_1", "57abcfde1f6ceae8"},
               {"v2_q5_k", "73f962a149712546"},
               {"v2_q6_k", "95f416665bab4358"},
               {"v2_iq4_nl", "7d0321aee36a127a"},
               {"v2_iq4_xs", "7cad9046c5aa8526"},
               {"v2_mxfp4", "c153427423db3cc6"},
               {"v2_nvfp4", "b454c65d3610b5a9"}};
  for (const auto& [name, hash] : files) {
    const narrowmm::MappedFile file = Stored(absl::StrCat(name, ".nmm"));
    EXPECT_EQ(Product(DenseWeights::View(file.bytes())), hash) << name;
  }
  const narrowmm::MappedFile file = Stored("v1_sparse.nmm");
  const auto a = narrowmm::SparseWeights::View(file.bytes()).value();
  const Floats c = New(a.rows(), 3);
  EXPECT_EQ(Hash(MatMul(a, Random(a.cols(), 3), c), c), "230a871d6cb456b9");
}

TEST_F(ReleasedTest, StoredModels) {
  auto model = narrowmm::ModelFile::Open("testing/golden/v1_model.safetensors");
  EXPECT_EQ(Product(model.value().Weights("matrix")), "0e3469d48e4e5895");
  EXPECT_EQ(Product(model->Weights("kept")), "0e3469d48e4e5895");
  auto experts = model->Experts("experts").value();
  EXPECT_EQ(Product<DenseWeights>(std::move(experts.at(1))),
            "b232e5df42967775");

  // After 0.2.0, Weights() applies the scales. A View of the bytes does not.
  const auto scaled = narrowmm::ModelFile::Open(
      "testing/golden/v1_model_with_scales.safetensors");
  const narrowmm::Tensor* tensor = scaled.value().Find("w.weight").value();
  EXPECT_EQ(Product(DenseWeights::View(tensor->data)), "e6546b8a34ea1e8d");
}

TEST_F(ReleasedTest, StoredKvCache) {
  // View may erase what lies past the tokens, so it gets a writable copy.
  const narrowmm::MappedFile file = Stored("kv_cache_0_2_0.bin");
  const auto memory = Flat(New<std::byte>(1, file.bytes().size()));
  std::memcpy(memory.data(), file.bytes().data(), memory.size());
  const auto cache = narrowmm::KvCache::View({1, 5, 256}, memory, 3).value();
  const Floats out = New(3, 5);
  EXPECT_EQ(Hash(Attend(Random(3, 5), cache, out), out), "866c704cb1ab8bfe");
}

TEST_F(ReleasedCliTest, Multiply) {
  Save("model.gguf", Gguf("output.weight"));
  EXPECT_EQ(Multiply("model.gguf --tensor output.weight"), "eeae02f3cc50254d");
  EXPECT_EQ(Multiply("model.gguf --f32_activations"), "4232922172ea6edd");
  EXPECT_EQ(Multiply("model.safetensors --threads 2 --isa baseline"),
            "0662d80abe204bb0");
  EXPECT_EQ(Multiply("model.safetensors --as int4 --block row"),
            "f29e662a5bb93b36");
  EXPECT_EQ(Multiply("model.safetensors --as int8 --block row"),
            "af922ec385b4b27b");
  EXPECT_EQ(Multiply("model.safetensors --as int16"), "d8b3d188366225e3");
  EXPECT_EQ(Multiply("model.safetensors --as fp16"), "0662d80abe204bb0");
  EXPECT_EQ(Multiply("model.safetensors --as bf16"), "7b761c08f0ecafe9");
  Save("graph.mtx",
       "%%MatrixMarket matrix coordinate real general\n"
       "2 5 3\n1 1 0.3\n1 5 -2\n2 3 7\n");
  EXPECT_EQ(Multiply("graph.mtx"), "879d7531085b6f43");
  Cli("multiply absent --input x.npy --output y.npy", /*expected_status=*/1);
}

TEST_F(ReleasedCliTest, Pack) {
  Cli("pack model.safetensors --tensor fc.weight --as int4 --block 128 "
      "--output fc.nmm");
  EXPECT_EQ(Multiply("fc.nmm"), "8071383ad81fdd6a");

  const Floats importance = Random(1, kK);
  for (float& value : Flat(importance)) value += 1;
  Save("importance.npy",
       absl::StrCat(narrowmm::NpyHeader({kK}), Bytes(importance)));
  Cli("pack model.safetensors --tensor fc.weight --as int4 "
      "--importance importance.npy --output w.nmm");
  EXPECT_EQ(Multiply("w.nmm"), "d12f50302e661481");

  Cli("pack gpt2/ --all --as int8 --block 32 --transposed --keep 'w?e.weight' "
      "--output layers");
  Cli("pack layers --all --as int16 --output gpt2.nmm.safetensors");
  auto model = narrowmm::ModelFile::Open(folder_ + "gpt2.nmm.safetensors");
  EXPECT_EQ(Product(model.value().Weights(kLayer)), "c7259b56820076a0");
  EXPECT_EQ(Product(model->Weights("wte.weight")), "d8b3d188366225e3");
}

// The text is for people and may change. Only the JSON's fields are promised.
TEST_F(ReleasedCliTest, ListAndReport) {
  EXPECT_TRUE(absl::StrContains(Cli("isas"), "baseline\n"));
  EXPECT_TRUE(absl::StrContains(Cli("list gpt2/"), "wte.weight"));
  const auto expect_fields = [](const std::string& json,
                                const std::vector<const char*>& fields) {
    for (const char* field : fields) {
      EXPECT_TRUE(absl::StrContains(json, absl::StrCat("\"", field, "\":")))
          << field;
    }
  };
  expect_fields(Cli("list gpt2/ --json"),
                {"tensors", "name", "type", "shape", "bytes", "runs"});
  expect_fields(
      Cli("report gpt2/ --tensor wte.weight --input x.npy --batch 8 --json"),
      {"cpu",        "isa",           "threads", "tensors",
       "name",       "type",          "shape",   "quantized",
       "input_rows", "checked_rows",  "use",     "smaller",
       "kernels",    "kernel",        "flags",   "bits_per_weight",
       "error",      "centred_error", "timings", "batch",
       "seconds",    "gops"});
}

}  // namespace
}  // namespace released
