// What `pack --all` does with each tensor. docs/cli.md has the rules.

#ifndef NARROWMM_CLI_PACK_PLAN_H_
#define NARROWMM_CLI_PACK_PLAN_H_

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "narrowmm/cli/commands.h"
#include "narrowmm/formats/tensor.h"
#include "narrowmm/formats/weight_format.h"

namespace narrowmm::cli {

struct Step {
  Tensor tensor;
  // What to pack it as. Without that it is kept.
  std::optional<WeightFormat> format = std::nullopt;
  bool is_experts = false;
  bool transposed = false;
  std::string reason = {};  // Why it is not simply packed as --as says.
};

// A step for each tensor of the output. A scale that its weights will carry
// gets none. A flag that would do nothing is an error.
absl::StatusOr<std::vector<Step>> PlanPacking(
    const Request& request, const std::vector<Tensor>& tensors);

}  // namespace narrowmm::cli

#endif  // NARROWMM_CLI_PACK_PLAN_H_
