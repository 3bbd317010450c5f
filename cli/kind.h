// The kinds of dense weights, as the command line names them.

#ifndef NARROWMM_CLI_KIND_H_
#define NARROWMM_CLI_KIND_H_

#include <cstdint>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "narrowmm/formats/dense_weights.h"

namespace narrowmm::cli {

// As --as and --block give it. An empty name stands for "as it is stored".
struct Kind {
  std::string name;
  std::optional<int64_t> block;
};

absl::Status CheckKind(const Kind& kind);

// `kind` has a name.
absl::StatusOr<DenseWeights> PackAs(const Kind& kind,
                                    MatrixView<const float> weights,
                                    Context& context);

// Such as "int4, block 32".
std::string Describe(const DenseWeights& weights);

}  // namespace narrowmm::cli

#endif  // NARROWMM_CLI_KIND_H_
