// The kinds of dense weights, as the command line names them.

#ifndef NARROWMM_CLI_KIND_H_
#define NARROWMM_CLI_KIND_H_

#include <cstdint>
#include <optional>
#include <string>
#include <variant>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "narrowmm/formats/dense_weights.h"

namespace narrowmm::cli {

// As --as and --block give it. An empty name stands for "as it is stored".
struct Kind {
  std::string name;
  std::optional<int64_t> block;
};

absl::Status CheckKind(const Kind& kind);

// Whether it is one of the two blockwise types.
bool HasBlocks(const Kind& kind);

// Weights that are yet to be packed.
struct Source {
  std::variant<MatrixView<const float>, MatrixView<const Float16>,
               MatrixView<const BFloat16>>
      values;
  WeightOrder order = WeightOrder::kNByK;
  absl::Span<const float> importance = {};  // Only int4 uses it.
};

// With no name, the kind is fp16. bf16 takes no fp16 values.
absl::StatusOr<DenseWeights> PackAs(const Kind& kind, const Source& source,
                                    Context& context);

// Such as "int4, block 32".
std::string Describe(const Kind& kind);
Kind KindOf(const DenseWeights& weights);

// Such as "--as int4 --block 32".
std::string FlagsFor(const Kind& kind);

}  // namespace narrowmm::cli

#endif  // NARROWMM_CLI_KIND_H_
