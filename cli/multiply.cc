// The commands that write a file.

#include <cstdint>
#include <string>
#include <utility>

#include "narrowmm/cli/commands.h"
#include "narrowmm/formats/npy.h"
#include "narrowmm/internal/runtime/status.h"

namespace narrowmm::cli {
namespace {

using internal::Invalid;

struct Input {
  Floats values;
  bool is_vector;
};

absl::StatusOr<Input> ParseInput(absl::string_view bytes, Context& context) {
  NARROWMM_ASSIGN_OR_RETURN(const Tensor tensor, ParseNpy(bytes));
  NARROWMM_ASSIGN_OR_RETURN(Floats values, ReadFloats(tensor, context));
  return Input{std::move(values), tensor.shape.size() == 1};
}

absl::StatusOr<Input> ReadInput(const std::string& path, Context& context) {
  NARROWMM_ASSIGN_OR_RETURN(const MappedFile file, MappedFile::Open(path));
  absl::StatusOr<Input> input = ParseInput(file.bytes(), context);
  NARROWMM_RETURN_IF_ERROR(InFile(path, input.status()));
  return input;
}

absl::StatusOr<Floats> MultiplyDense(const Request& request,
                                     const WeightFile& file,
                                     MatrixView<const float> x,
                                     Context& context) {
  NARROWMM_ASSIGN_OR_RETURN(
      const DenseWeights weights,
      file.Load(request.tensor, request.expert, request.kind, context));
  if (x.cols() != weights.cols()) {
    return Invalid("the input is ", x.rows(), "x", x.cols(),
                   ", but the weights are ", weights.rows(), "x",
                   weights.cols(), " and need ", weights.cols(), " columns");
  }
  NARROWMM_ASSIGN_OR_RETURN(Floats y,
                            Floats::Allocate(x.rows(), weights.rows()));
  NARROWMM_RETURN_IF_ERROR(MatMul(x, weights, y.view(), {}, &context));
  return y;
}

absl::StatusOr<Floats> MultiplySparse(const SparseWeights& a,
                                      const Input& input, Context& context) {
  MatrixView<const float> b = input.values.view();
  if (input.is_vector) b = {b.data(), b.cols(), 1};
  if (b.rows() != a.cols()) {
    return Invalid("the input is ", b.rows(), "x", b.cols(),
                   ", but the sparse matrix is ", a.rows(), "x", a.cols(),
                   " and needs ", a.cols(), " rows");
  }
  NARROWMM_ASSIGN_OR_RETURN(Floats c, Floats::Allocate(a.rows(), b.cols()));
  NARROWMM_RETURN_IF_ERROR(MatMul(a, b, c.view(), {}, &context));
  return c;
}

}  // namespace

absl::Status Multiply(const Request& request, const WeightFile& file,
                      Context& context) {
  NARROWMM_ASSIGN_OR_RETURN(const Input input,
                            ReadInput(request.input, context));
  NARROWMM_ASSIGN_OR_RETURN(
      const Floats result,
      file.sparse.has_value()
          ? MultiplySparse(*file.sparse, input, context)
          : MultiplyDense(request, file, input.values.view(), context));

  // A vector gives a vector, as in NumPy.
  const MatrixView<const float> y = result.view();
  const int64_t count = y.rows() * y.cols();
  const std::string header =
      input.is_vector ? NpyHeader({count}) : NpyHeader({y.rows(), y.cols()});
  return WriteFile(request.output, {header,
                                    {reinterpret_cast<const char*>(y.data()),
                                     count * sizeof(float)}});
}

absl::Status Pack(const Request& request, const WeightFile& file,
                  Context& context) {
  if (file.sparse.has_value()) {
    return WriteFile(request.output, {file.sparse->bytes()});
  }
  NARROWMM_ASSIGN_OR_RETURN(
      const DenseWeights weights,
      file.Load(request.tensor, request.expert, request.kind, context));
  return WriteFile(request.output, {weights.bytes()});
}

}  // namespace narrowmm::cli
