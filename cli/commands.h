// The commands of the narrowmm program.

#ifndef NARROWMM_CLI_COMMANDS_H_
#define NARROWMM_CLI_COMMANDS_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "narrowmm/base/context.h"
#include "narrowmm/cli/weight_file.h"
#include "narrowmm/formats/model_file.h"
#include "narrowmm/formats/weight_format.h"

namespace narrowmm::cli {

// What the command line said. A string is empty if it was not given.
struct Request {
  std::string tensor;
  std::optional<int64_t> expert;
  WeightFormat format;  // With no name, each tensor is taken as it is stored.
  bool transposed = false;
  std::optional<ModelFile> importance;
  bool f32_activations = false;
  std::vector<std::string> keep;
  std::vector<std::string> force;
  std::optional<int64_t> batch;
  std::string input;
  std::string output;
  bool json = false;
};

absl::Status Multiply(const Request& request, const WeightFile& file,
                      Context& context);
absl::Status Pack(const Request& request, const WeightFile& file,
                  Context& context);
// Shows its progress on standard error.
absl::Status PackAll(const Request& request, const WeightFile& file,
                     Context& context);

// These print to standard output.
absl::Status List(const Request& request, const WeightFile& file,
                  Context& context);
absl::Status Report(const Request& request, const WeightFile& file,
                    Context& context);
absl::Status ReportGenerated(const Request& request, Context& context);

}  // namespace narrowmm::cli

#endif  // NARROWMM_CLI_COMMANDS_H_
