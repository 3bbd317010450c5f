#include <cstdint>
#include <vector>

#include "narrowmm/cli/program_test.h"
#include "narrowmm/models/encoder.h"
#include "narrowmm/models/random_encoder.h"

namespace narrowmm::test {
namespace {

using EmbedTest = ProgramFixture;

TEST_F(EmbedTest, GivesTheLibrarysDefaultAndLosesNoFile) {
  RandomEncoder({"bert"}).Save(folder_ / "m");
  ASSERT_EQ(Run("m 1,2 --output y.npy"), 0) << Read("err");
  const Encoder encoder = Must(Encoder::Load(folder_ / "m"));
  const std::vector<int32_t> tokens = {1, 2};
  Matrix<float> wanted(1, encoder.dimensions());
  ASSERT_OK(encoder.Encode({{tokens}}, wanted));
  EXPECT_EQ(Read("y.npy"), NpyOf(wanted));

  ExpectRefusal("m 1 --output m/model.safetensors", "this command reads");
  ExpectRefusal("m 1 --output m/config.json", "this command reads");
  ExpectRefusal("m 1 --weights none", "none");
  ExpectRefusal("m 1 >/dev/full", "cannot write to standard output");
}

}  // namespace
}  // namespace narrowmm::test
