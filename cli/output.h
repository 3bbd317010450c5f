// The one rule for the files that our programs write.

#ifndef NARROWMM_CLI_OUTPUT_H_
#define NARROWMM_CLI_OUTPUT_H_

#include <string>
#include <vector>

#include "absl/status/status.h"

namespace narrowmm::cli {

enum class OutputKind { kNpy, kPackedWeights, kPackedModel };

// Fails unless writing `path` loses nothing but an earlier output of that kind.
// docs/program.md has the rule. `inputs` are the files and folders that the
// command reads.
absl::Status CheckOutput(const std::string& path, OutputKind kind,
                         const std::vector<std::string>& inputs);

}  // namespace narrowmm::cli

#endif  // NARROWMM_CLI_OUTPUT_H_
