// What `list` and `report` find, and the two ways of printing it.

#ifndef NARROWMM_CLI_FINDINGS_H_
#define NARROWMM_CLI_FINDINGS_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "narrowmm/base/context.h"

namespace narrowmm::cli {

struct Listed {
  std::string name;
  std::string type;
  std::vector<int64_t> shape;
  size_t bytes;
  bool runs;
};

struct Timing {
  int64_t batch;
  double seconds;
  double operations;
};

// Both are L2 norms of the difference from an fp64 product.
struct Errors {
  // Over the norm of all the outputs.
  double relative = 0;
  // Over each row's own spread about its mean, as a root mean square of the
  // rows. Neither a few huge rows nor an offset that all logits share can hide
  // anything from it.
  double centred = 0;
};

struct KernelFinding {
  std::string name;
  std::string flags;    // Those that choose it for `multiply`.
  std::string refusal;  // If it is not empty, nothing was measured.
  double bits_per_weight = 0;
  Errors errors;
  std::vector<Timing> timings;
};

// Places among a matrix's kernels.
struct Advice {
  size_t use = 0;
  bool meets_target = false;
  std::optional<size_t> smaller;  // A kernel that trades accuracy for size.
};

// The centred errors that Advice allows.
inline constexpr double kAccurate = 0.02;
inline constexpr double kUsualForInt4 = 0.12;

struct MatrixFinding {
  std::string name;  // Empty for generated weights.
  std::string type;
  int64_t rows = 0;
  int64_t cols = 0;
  std::optional<int64_t> expert;
  // If so, the errors leave out what quantizing it has cost already.
  bool is_quantized = false;
  std::string refusal;  // If it is not empty, nothing was measured.
  std::vector<KernelFinding> kernels;

  // With --input.
  int64_t input_rows = 0;
  int64_t checked_rows = 0;
  std::optional<Advice> advice;

  // Of a sparse matrix, whose one kernel has no errors.
  std::optional<int64_t> entries;
  size_t packed_bytes = 0;
};

std::string ShapeText(const std::vector<int64_t>& shape);

void PrintList(const std::vector<Listed>& tensors);
void PrintListAsJson(const std::vector<Listed>& tensors, bool complete);

// In text, each matrix is printed as soon as it has been measured.
void PrintHeading(const MatrixFinding& first, const Context& context);
void PrintMatrix(const MatrixFinding& matrix);
void PrintReportAsJson(const std::vector<MatrixFinding>& matrices,
                       const Context& context);

}  // namespace narrowmm::cli

#endif  // NARROWMM_CLI_FINDINGS_H_
