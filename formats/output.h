// Checking that a program's output file will not destroy its user's data.

#ifndef NARROWMM_FORMATS_OUTPUT_H_
#define NARROWMM_FORMATS_OUTPUT_H_

#include <string>
#include <vector>

#include "absl/status/status.h"

namespace narrowmm {

enum class OutputKind { kNpy, kPackedWeights, kPackedModel };

// Fails unless writing `path` loses nothing but an earlier output of that kind.
// docs/cli.md has the rule. `inputs` are the files and folders that the
// program reads.
absl::Status CheckOutput(const std::string& path, OutputKind kind,
                         const std::vector<std::string>& inputs);

}  // namespace narrowmm

#endif  // NARROWMM_FORMATS_OUTPUT_H_
