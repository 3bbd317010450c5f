#include "narrowmm/cli/input.h"

#include <cstdint>
#include <functional>
#include <numeric>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_join.h"
#include "narrowmm/base/status.h"
#include "narrowmm/formats/npy.h"
#include "narrowmm/formats/where.h"

namespace narrowmm::cli {

using internal::InFile;

absl::StatusOr<Input> Input::Read(const std::string& path, Context& context) {
  NARROWMM_ASSIGN_OR_RETURN(const MappedFile file, MappedFile::Open(path));
  NARROWMM_ASSIGN_OR_RETURN(const Tensor tensor,
                            InFile(path, ParseNpy(file.bytes())));
  NARROWMM_ASSIGN_OR_RETURN(Floats values,
                            InFile(path, ReadFloats(tensor, context)));
  return Input{std::move(values), tensor.shape};
}

absl::StatusOr<Input::Batch> Input::For(int64_t n, int64_t k) const {
  const MatrixView<const float> x = values.view();
  // A vector gives a vector, as in NumPy.
  if (x.cols() == k && shape.size() == 1) return Batch{x, {}};
  if (x.cols() == k) return Batch{x, {x.rows()}};
  if (shape.size() > 2 && shape.back() == k) {
    const std::vector<int64_t> leading(shape.begin(), shape.end() - 1);
    const int64_t rows = std::accumulate(leading.begin(), leading.end(),
                                         int64_t{1}, std::multiplies<>());
    return Batch{{x.data(), rows, k}, leading};
  }
  const int64_t given = shape.empty() ? 1 : shape.back();
  return Invalid(
      "the input is ",
      shape.size() < 2 ? absl::StrCat("1x", given) : absl::StrJoin(shape, "x"),
      ", but the weights are ", n, "x", k, " and need ", k, " columns",
      given == n ? "; if they are stored the other way round, see --transposed"
                 : "");
}

}  // namespace narrowmm::cli
