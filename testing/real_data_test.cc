// Checks against real models and matrices, in the folder NARROWMM_DATA.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <fstream>
#include <sstream>
#include <string>
#include <vector>

#include "narrowmm/examples/llama/model.h"
#include "narrowmm/examples/llama/vocabulary.h"
#include "narrowmm/formats/dense_weights.h"
#include "narrowmm/formats/file.h"
#include "narrowmm/formats/gguf.h"
#include "narrowmm/formats/npy.h"
#include "narrowmm/formats/safetensors.h"
#include "narrowmm/formats/sparse.h"
#include "narrowmm/testing/isa_test.h"
#include "narrowmm/testing/matchers.h"
#include "narrowmm/testing/oracle.h"
#include "narrowmm/testing/random.h"

namespace narrowmm {
namespace {

using test::Matrix;
using test::Must;
using Floats = Matrix<float>;

std::string PathOf(const std::string& name) {
  const char* const folder = std::getenv("NARROWMM_DATA");
  return std::string(folder != nullptr ? folder : "NARROWMM_DATA is not set") +
         "/" + name;
}

MappedFile Open(const std::string& name) {
  return Must(MappedFile::Open(PathOf(name)));
}

Floats Values(const Tensor& tensor) {
  Floats values(tensor.rows(), tensor.cols());
  EXPECT_OK(ToFloats(tensor, values));
  return values;
}

template <typename Weights>
Floats Unpacked(const Weights& weights) {
  Floats values(weights.rows(), weights.cols());
  EXPECT_OK(weights.Unpack(values));
  return values;
}

NARROWMM_ISA_SUITE(RealDataTest);

TEST_P(RealDataTest, Int4IsCloserThanGgmlsRounding) {
  const Floats source = Values(Must(ParseNpy(Open("models/lstm.npy").bytes())));
  const Floats theirs =
      Values(Must(ParseNpy(Open("models/lstm_q4_0.npy").bytes())));
  const auto exact = Matrix<double>::Of(source.rows(), source.cols(), source);
  EXPECT_LT(
      test::RelativeError(
          Unpacked(Must(Int4Weights::Quantize(source, {}, &context_))), exact),
      test::RelativeError(theirs, exact));
}

TEST_P(RealDataTest, EveryMatrixOfAVoiceDetectorMultiplies) {
  const MappedFile file = Open("models/silero_vad_16k.safetensors");
  const std::vector<Tensor> tensors = Must(ParseSafetensors(file.bytes()));
  ASSERT_GT(tensors.size(), 10);
  for (const Tensor& tensor : tensors) {
    const auto weights = Must(Int4Weights::Quantize(Values(tensor)));
    const Floats x = test::Random(1).Gaussians(9, weights.cols());
    Floats y(9, weights.rows());
    ASSERT_OK(MatMul(x, weights, y, {}, &context_));
    EXPECT_LT(
        test::RelativeError(y, test::Product<double>(x, Unpacked(weights))),
        0.02)
        << tensor.name;
  }
}

TEST(RealGgufTest, ImportsEqualGgmlsOwnDecoding) {
  const MappedFile file = Open("models/ggml_blocks_golden.gguf");
  const Gguf gguf = Must(Gguf::Parse(file.bytes()));
  for (const std::string type :
       {"Q4_0", "Q4_1", "Q5_0", "Q8_0", "Q4_K", "Q5_K", "Q6_K"}) {
    EXPECT_EQ(
        Unpacked(Must(DenseWeights::Import(*Must(gguf.Find(type))))).values(),
        Values(*Must(gguf.Find(type + ".expected"))).values())
        << type;
  }
}

TEST(RealGgufTest, ATinyLlamaBeginsItsStory) {
  for (const std::string name :
       {"stories260K", "stories260K-Q4_0", "stories260K-Q4_K_M"}) {
    const MappedFile file = Open("models/" + name + ".gguf");
    const Gguf gguf = Must(Gguf::Parse(file.bytes()));
    llama::Model model = Must(llama::Model::Load(gguf));
    const auto vocabulary = Must(llama::Vocabulary::Load(gguf));
    std::string text;
    for (int token = vocabulary.start(), i = 0; i < 12; ++i) {
      token = llama::Greedy(Must(model.Feed({token}, nullptr)));
      text += vocabulary.Text(token);
    }
    EXPECT_THAT(text, ::testing::StartsWith(
                          " Once upon a time, there was a little girl"))
        << name;
  }
}

// Trusts the file, and shares nothing with the parser.
std::vector<Triple> ReadPlainly(const std::string& path) {
  std::ifstream file(path);
  std::string banner;
  std::getline(file, banner);
  std::vector<Triple> triples;
  if (banner[0] != '%') {
    std::vector<size_t> offsets(std::stoll(banner) + 1);
    for (size_t& offset : offsets) file >> offset;
    for (int64_t row = 0, col = 0; file >> col;
         triples.push_back({row, col, 1})) {
      while (offsets[row + 1] <= triples.size()) ++row;
    }
    return triples;
  }
  std::string line;
  while (std::getline(file, line) && line[0] == '%') {
  }
  while (std::getline(file, line)) {
    Triple t;
    std::string value = "1";
    if (!(std::istringstream(line) >> t.row >> t.col)) continue;
    std::istringstream(line) >> t.row >> t.col >> value;
    triples.push_back({t.row - 1, t.col - 1, std::stof(value)});
    if (banner.find("symmetric") != std::string::npos && t.row != t.col) {
      triples.push_back(
          {t.col - 1, t.row - 1,
           std::stof(value) *
               (banner.find("skew") == std::string::npos ? 1.0f : -1.0f)});
    }
  }
  return triples;
}

TEST_P(RealDataTest, EverySparseFileGivesTheOraclesResult) {
  const std::pair<const char*, int64_t> files[] = {
      {"bcsstk13.mtx", 83'883},
      {"cora.mtx", 13'264},
      {"karate.mtx", 156},
      {"lp_afiro.mtx", 102},
      {"skew_fp32.mtx", 20},
      {"rn50_mag80_conv3x3.smtx", 117'964},
      {"transformer_mag70_ffn1.smtx", 314'572},
      {"transformer_mag90_ffn1.smtx", 104'857},
      {"transformer_mag98_vocab.smtx", 340'867},
      {"transformer_vd90_ffn1_skewed.smtx", 16'100},
      {"transformer_vd98_ffn1_empty.smtx", 0}};
  constexpr int64_t kWidth = 49;
  for (const auto& [name, entries] : files) {
    SCOPED_TRACE(name);
    const SparseFile file =
        Must(ParseSparse(Open(std::string("sparse/") + name).bytes()));
    const auto a = Must(
        SparseWeights::FromTriples(file.rows(), file.cols(), file.triples()));
    EXPECT_EQ(a.entries(), entries);
    const Floats b = test::Random(1).Gaussians(a.cols(), kWidth);
    Floats c(a.rows(), kWidth);
    ASSERT_OK(MatMul(a, b, c, {}, &context_));

    const auto sums = Matrix<double>::Filled(a.rows(), kWidth, 0);
    const auto magnitudes = Matrix<double>::Filled(a.rows(), kWidth, 0);
    for (const Triple& t : ReadPlainly(PathOf(std::string("sparse/") + name))) {
      for (int64_t n = 0; n < kWidth; ++n) {
        sums(t.row, n) += double{t.value} * b(t.col, n);
        magnitudes(t.row, n) += std::fabs(double{t.value} * b(t.col, n));
      }
    }
    for (int64_t i = 0; i < a.rows() * kWidth; ++i) {
      const double sum = sums.view().data()[i];
      const double actual = c.view().data()[i];
      ASSERT_TRUE(std::isinf(sum) ? actual == sum
                                  : std::fabs(actual - sum) <=
                                        1e-6 * magnitudes.view().data()[i])
          << i;
    }
  }
}

}  // namespace
}  // namespace narrowmm
