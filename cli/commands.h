// The commands of the narrowmm program. Each prints to standard output.

#ifndef NARROWMM_CLI_COMMANDS_H_
#define NARROWMM_CLI_COMMANDS_H_

#include <cstdint>
#include <optional>
#include <string>

#include "absl/status/status.h"
#include "narrowmm/base/context.h"

namespace narrowmm::cli {

// What the command line said. A string is empty if it was not given.
struct Request {
  std::string file;
  std::string tensor;
  std::string kind;
  std::optional<int64_t> block;
  std::optional<int64_t> batch;
  std::string input;
  std::string output;
};

absl::Status Report(const Request& request, Context& context);
absl::Status Multiply(const Request& request, Context& context);

}  // namespace narrowmm::cli

#endif  // NARROWMM_CLI_COMMANDS_H_
