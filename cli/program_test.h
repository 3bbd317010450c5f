// Runs the CLI as a user does.

#ifndef NARROWMM_CLI_PROGRAM_TEST_H_
#define NARROWMM_CLI_PROGRAM_TEST_H_

#include <sys/wait.h>

#include <cstdint>
#include <cstdlib>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "narrowmm/formats/npy.h"
#include "narrowmm/testing/bytes.h"
#include "narrowmm/testing/folder.h"
#include "narrowmm/testing/matchers.h"

namespace narrowmm::test {

inline std::string NpyOf(const Matrix<float>& values) {
  return NpyHeader({values.rows(), values.cols()}) + Bytes(values.values());
}

class ProgramFixture : public FolderTest {
 protected:
  // Returns the exit status. Paths are relative, as under `bazel run`. The
  // arguments may redirect a stream.
  int Run(const std::string& arguments) {
    const std::string folder = folder_;
    const std::string command =
        absl::StrCat("BUILD_WORKING_DIRECTORY='", folder, "' $NARROWMM ", ">'",
                     folder, "/out' 2>'", folder, "/err' ", arguments);
    const int status =
        std::system(command.c_str());  // NOLINT(bugprone-command-processor)
    return WEXITSTATUS(status);
  }

  std::vector<float> Product(const std::string& arguments,
                             const std::vector<int64_t>& shape) {
    EXPECT_EQ(Run("multiply --output y.npy " + arguments), 0) << Read("err");
    const std::string bytes = Read("y.npy");
    const Tensor tensor = Must(ParseNpy(bytes));
    EXPECT_EQ(tensor.shape, shape);
    Matrix<float> values(tensor.rows(), tensor.cols());
    EXPECT_OK(ToFloats(tensor, values));
    return values.values();
  }

  void ExpectRefusal(const std::string& arguments, const std::string& cause) {
    EXPECT_EQ(Run(arguments), 1) << arguments;
    const std::string message = Read("err");
    EXPECT_THAT(message, ::testing::HasSubstr(cause));
    EXPECT_EQ(message.find('\n'), message.size() - 1) << message;
  }
};

}  // namespace narrowmm::test

#endif  // NARROWMM_CLI_PROGRAM_TEST_H_
