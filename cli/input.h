// The npy file of --input.

#ifndef NARROWMM_CLI_INPUT_H_
#define NARROWMM_CLI_INPUT_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "narrowmm/cli/load.h"

namespace narrowmm::cli {

struct Input {
  static absl::StatusOr<Input> Read(const std::string& path, Context& context);

  struct Batch {
    MatrixView<const float> rows;
    std::vector<int64_t> leading;  // The output's shape, but for its last.
  };
  // As rows for N x K weights. An input of more than two dimensions is its
  // first by the rest if that fits, and otherwise all but its last by that.
  absl::StatusOr<Batch> For(int64_t n, int64_t k) const;

  Floats values;  // The first dimension by the rest.
  std::vector<int64_t> shape;
};

}  // namespace narrowmm::cli

#endif  // NARROWMM_CLI_INPUT_H_
