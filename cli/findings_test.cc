// What list and report print.

#include <cmath>
#include <cstdint>
#include <string>
#include <vector>

#include "narrowmm/cli/program_test.h"
#include "narrowmm/testing/gguf_writer.h"
#include "narrowmm/testing/oracle.h"
#include "narrowmm/testing/random.h"
#include "narrowmm/testing/safetensors_writer.h"
#include "nlohmann/json.hpp"

namespace narrowmm::test {
namespace {

using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using Floats = Matrix<float>;
using Json = nlohmann::json;

class FindingsTest : public ProgramFixture {
 protected:
  Json Printed(const std::string& arguments) {
    EXPECT_EQ(Run(arguments + " --json"), 0) << Read("err");
    return Json::parse(Read("out"));
  }

  Json Report(const Floats& w, const Floats& x) {
    Write("w.npy", NpyOf(w));
    Write("x.npy", NpyOf(x));
    return Printed("report w.npy --input x.npy --batch 1")["tensors"][0];
  }

  Random random_{1};
};

TEST_F(FindingsTest, ListsEveryTensorAndKeepsItsNameText) {
  GgufWriter gguf;
  gguf.AddTensor("w", kGgufQ8_0, {2, 32}, std::string(68, 0));
  gguf.AddTensor("a\"\x1b\xFF", 15, {1, 256}, std::string(292, 0));
  Write("m.gguf", gguf.File());
  ASSERT_EQ(Run("list m.gguf"), 0);
  EXPECT_THAT(Read("out"), AllOf(ContainsRegex("\"w\" +Q8_0 +2x32 +yes"),
                                 HasSubstr("Q8_K  1x256             no"),
                                 HasSubstr("a\\\"\\033")));
  EXPECT_EQ(Printed("list m.gguf"),
            Json::parse(R"({"complete": true, "tensors": [
      {"name": "w", "type": "Q8_0", "shape": [2, 32], "bytes": 68, "runs": true},
      {"name": "a\"\u001b\ufffd", "type": "Q8_K", "shape": [1, 256], "bytes": 292, "runs": false}]})"));
  Write("a.smtx", "1, 2, 1\n0 1\n1\n");
  EXPECT_EQ(Printed("list a.smtx")["tensors"][0]["type"], "sparse");
  EXPECT_EQ(Printed("report a.smtx --batch 1")["tensors"][0]["entries"], 1);
}

TEST_F(FindingsTest, EachErrorIsThatOfMultiplyingOrPackingWithItsFlags) {
  const Floats w = random_.Gaussians(40, 256);
  const Floats x = random_.Gaussians(5, 256);
  Write("kn.npy", NpyOf(Floats::Of(
                      256, 40, [&](int64_t k, int64_t n) { return w(n, k); })));
  Write("x.npy", NpyOf(x));
  Write("i.npy", NpyOf(random_.Integers<float>(1, 256, {}, 0, 9)));
  const Json report = Printed(
      "report kn.npy --transposed --importance i.npy --input x.npy --batch 1")
      ["tensors"][0];
  EXPECT_EQ(report["kernels"].size(), 9);
  for (const Json& kernel : report["kernels"]) {
    const std::string flags = kernel["flags"];
    const std::vector<float> y =
        Product("kn.npy --input x.npy " + flags, {5, 40});
    ASSERT_EQ(Run("pack kn.npy --output w.nmm " + flags), 0) << Read("err");
    EXPECT_EQ(Product("w.nmm --input x.npy", {5, 40}), y) << flags;
    EXPECT_NEAR(kernel["error"],
                RelativeError({y.data(), 5, 40}, test::Product<double>(x, w)),
                1e-9)
        << kernel;
  }
}

TEST_F(FindingsTest, OrdinaryActivationsAllowNarrowKernels) {
  const Json report =
      Report(random_.Gaussians(256, 512), random_.Gaussians(8, 512));
  EXPECT_EQ(report["use"], "int8, whole row");
  EXPECT_EQ(report["smaller"], "int4, block 128");
  ASSERT_EQ(Run("report w.npy --input x.npy --batch 1"), 0);
  EXPECT_THAT(Read("out"),
              AllOf(HasSubstr("8 of the input's 8 rows"),
                    HasSubstr("Use int8, whole row (--as int8 --block row)")));
}

// As at GPT-2's output, the outliers move all the logits together, which hides
// the error from a plain norm.
TEST_F(FindingsTest, OutliersRuleThemOut) {
  const Floats w = random_.Gaussians(256, 512);
  const Floats x = random_.Gaussians(8, 512);
  for (int64_t k = 0; k < 512; k += 32) {
    for (int64_t n = 0; n < 256; ++n) w(n, k) = 1 + 0.001f * w(n, k);
    for (int64_t m = 0; m < 8; ++m) x(m, k) = 200;
  }
  const Json report = Report(w, x);
  EXPECT_LT(report["kernels"][4]["error"], 0.02) << report["kernels"][4];
  EXPECT_THAT(report["use"], ::testing::AnyOf("int16", "fp16"));
  EXPECT_EQ(report["smaller"], nullptr);
}

TEST_F(FindingsTest, QuantizedWeightsGetNoVerdict) {
  EXPECT_EQ(
      Report(random_.Gaussians(40, 64), random_.Gaussians(2, 64))["quantized"],
      false);
  ASSERT_EQ(Run("pack w.npy --as int4 --output w.nmm"), 0);
  EXPECT_EQ(
      Printed(
          "report w.nmm --input x.npy --batch 1")["tensors"][0]["quantized"],
      true);
  ASSERT_EQ(Run("report w.nmm --input x.npy --batch 1"), 0);
  EXPECT_THAT(Read("out"), AllOf(HasSubstr("report on the original"),
                                 ::testing::Not(HasSubstr("within"))));
}

TEST_F(FindingsTest, ABadInputIsNamed) {
  Write("w.npy", NpyOf(Floats::Filled(3, 2, 1)));
  Write("nan.npy", NpyOf(Floats::Row({1, NAN})));
  Write("none.npy", NpyHeader({0, 2}));
  ExpectRefusal("report w.npy --input nan.npy",
                "the input at row 0, column 1 is nan");
  Write("zeros.npy", NpyOf(Floats::Row({0, 0})));
  ExpectRefusal("report w.npy --input zeros.npy", "all zeros");
  ExpectRefusal("report w.npy --input none.npy", "there are no rows");
  ExpectRefusal("report --input nan.npy", "needs a file of weights");
}

TEST_F(FindingsTest, ABadMatrixCostsTheOthersNothing) {
  Write("m", SafetensorsOf({{"bad", "F32", {1, 2}, Bytes<float>({1, NAN})},
                            {"good", "F32", {1, 1}, Bytes<float>({1})}}));
  const Json tensors = Printed("report m --as int8 --batch 1")["tensors"];
  EXPECT_THAT(tensors[0]["refused"].get<std::string>(),
              HasSubstr("column 1 is nan"));
  EXPECT_GT(tensors[1]["kernels"][0]["timings"][0]["seconds"], 0);
  ExpectRefusal("report m --tensor bad", "column 1 is nan");
}

}  // namespace
}  // namespace narrowmm::test
