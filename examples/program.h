// What the programs that run a whole model have in common.

#ifndef NARROWMM_EXAMPLES_PROGRAM_H_
#define NARROWMM_EXAMPLES_PROGRAM_H_

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "narrowmm/base/context.h"
#include "narrowmm/base/matrix.h"
#include "narrowmm/formats/output.h"

namespace narrowmm::examples {

// `words` are the arguments that are not flags.
using Body = absl::Status (*)(const std::vector<std::string>& words,
                              Context* context);

// Parses the flags, and runs `body` with the context that --threads and --isa
// ask for. `usage` starts with the program's name. Returns the exit status.
int Main(int argc, char** argv, absl::string_view usage, Body body);

// From ids with commas between.
absl::StatusOr<std::vector<int>> ParseTokens(absl::string_view text);

// `values` has no gaps. `path` has passed CheckOutput.
absl::Status WriteNpy(const std::string& path, MatrixView<const float> values);

}  // namespace narrowmm::examples

#endif  // NARROWMM_EXAMPLES_PROGRAM_H_
