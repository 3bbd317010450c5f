// Packed dense weights of any kind, behind one interface.

#ifndef NARROWMM_CLI_LAYER_H_
#define NARROWMM_CLI_LAYER_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <variant>

#include "absl/status/statusor.h"
#include "narrowmm/narrowmm.h"

namespace narrowmm::cli {

// As --as and --block give it.
struct Kind {
  std::string name;
  std::optional<int64_t> block;
};

absl::Status CheckKind(const Kind& kind);

class Layer {
 public:
  static absl::StatusOr<Layer> Pack(MatrixView<const float> weights,
                                    const Kind& kind, Context& context);

  // Such as "int4, block 32".
  std::string Description() const;
  int64_t rows() const;
  int64_t cols() const;
  size_t size_bytes() const;

  absl::Status Multiply(MatrixView<const float> x, MatrixView<float> y,
                        Context& context) const;

 private:
  template <typename Weights>
  static absl::StatusOr<Layer> From(absl::StatusOr<Weights> weights);

  std::variant<Int4Weights, Int8Weights, Int16Weights, Fp16Weights> weights_;
};

}  // namespace narrowmm::cli

#endif  // NARROWMM_CLI_LAYER_H_
