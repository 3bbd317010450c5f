#include <cstdint>
#include <string>
#include <vector>

#include "narrowmm/base/status.h"
#include "narrowmm/cli/commands.h"
#include "narrowmm/cli/layer.h"
#include "narrowmm/cli/weight_file.h"
#include "narrowmm/formats/npy.h"

namespace narrowmm::cli {
namespace {

using internal::Invalid;

struct Input {
  Floats values;
  bool is_vector;
};

absl::StatusOr<Input> ParseInput(absl::string_view bytes) {
  NARROWMM_ASSIGN_OR_RETURN(const Tensor tensor, ParseNpy(bytes));
  NARROWMM_ASSIGN_OR_RETURN(Floats values, ReadFloats(tensor));
  return Input{std::move(values), tensor.shape.size() == 1};
}

absl::StatusOr<Input> ReadInput(const std::string& path) {
  NARROWMM_ASSIGN_OR_RETURN(const MappedFile file, MappedFile::Open(path));
  absl::StatusOr<Input> input = ParseInput(file.bytes());
  NARROWMM_RETURN_IF_ERROR(InFile(path, input.status()));
  return input;
}

absl::StatusOr<Floats> MultiplyDense(const Request& request,
                                     const WeightFile& file,
                                     MatrixView<const float> x,
                                     Context& context) {
  NARROWMM_ASSIGN_OR_RETURN(const Tensor* tensor, file.Find(request.tensor));
  NARROWMM_ASSIGN_OR_RETURN(const Floats weights, ReadFloats(*tensor));
  NARROWMM_ASSIGN_OR_RETURN(
      const Layer layer,
      Layer::Pack(weights.view(), {request.kind, request.block}, context));
  if (x.cols() != layer.cols()) {
    return Invalid("the input is ", x.rows(), "x", x.cols(),
                   ", but the weights are ", layer.rows(), "x", layer.cols(),
                   " and need ", layer.cols(), " columns");
  }
  NARROWMM_ASSIGN_OR_RETURN(Floats y, Floats::Allocate(x.rows(), layer.rows()));
  NARROWMM_RETURN_IF_ERROR(layer.Multiply(x, y.view(), context));
  return y;
}

}  // namespace

absl::Status Multiply(const Request& request, Context& context) {
  if (request.file.empty()) return Invalid("multiply needs a file of weights");
  if (request.input.empty()) return Invalid("multiply needs --input");
  if (request.output.empty()) return Invalid("multiply needs --output");
  NARROWMM_ASSIGN_OR_RETURN(const WeightFile file,
                            WeightFile::Open(request.file));
  NARROWMM_ASSIGN_OR_RETURN(const Input input, ReadInput(request.input));
  NARROWMM_ASSIGN_OR_RETURN(
      const Floats result,
      MultiplyDense(request, file, input.values.view(), context));

  // A vector gives a vector, as in NumPy.
  const MatrixView<const float> y = result.view();
  const int64_t count = y.rows() * y.cols();
  const std::string header =
      input.is_vector ? NpyHeader({count}) : NpyHeader({y.rows(), y.cols()});
  return WriteFile(request.output, {header,
                                    {reinterpret_cast<const char*>(y.data()),
                                     count * sizeof(float)}});
}

}  // namespace narrowmm::cli
