// The start and the end of a command-line program, for the CLI, the examples
// and programs that grow out of those.

#ifndef NARROWMM_CLI_PROCESS_H_
#define NARROWMM_CLI_PROCESS_H_

#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/strings/string_view.h"

namespace narrowmm::cli {

// Answers --help and --version; or else parses the flags, and runs `body` on
// the other arguments, in the user's folder. `usage` starts with the program's
// name. Returns the exit status: 1, after one line, for an error or a failed
// write.
int RunProcess(
    int argc, char** argv, absl::string_view usage,
    absl::FunctionRef<absl::Status(const std::vector<std::string>&)> body);

}  // namespace narrowmm::cli

#endif  // NARROWMM_CLI_PROCESS_H_
