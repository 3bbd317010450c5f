// The commands that write a file from one matrix.

#include <cstdint>
#include <string>
#include <vector>

#include "narrowmm/base/status.h"
#include "narrowmm/cli/commands.h"
#include "narrowmm/cli/input.h"
#include "narrowmm/cli/load.h"
#include "narrowmm/formats/npy.h"

namespace narrowmm::cli {
namespace {

absl::Status WriteNpy(const std::string& path,
                      const std::vector<int64_t>& shape, const Floats& values) {
  const MatrixView<const float> y = values.view();
  return WriteFile(path, {NpyHeader(shape),
                          {reinterpret_cast<const char*>(y.data()),
                           y.rows() * y.cols() * sizeof(float)}});
}

absl::StatusOr<DenseWeights> ChosenWeights(const Request& request,
                                           const WeightFile& file,
                                           Context& context) {
  NARROWMM_ASSIGN_OR_RETURN(const Layer layer, ChosenLayer(request, file));
  return layer.As(request.format, request.f32_activations, context);
}

absl::Status MultiplyDense(const Request& request, const WeightFile& file,
                           const Input& input, Context& context) {
  NARROWMM_ASSIGN_OR_RETURN(const DenseWeights weights,
                            ChosenWeights(request, file, context));
  NARROWMM_ASSIGN_OR_RETURN(Input::Batch x,
                            input.For(weights.rows(), weights.cols()));
  NARROWMM_ASSIGN_OR_RETURN(Floats y,
                            Floats::Allocate(x.rows.rows(), weights.rows()));
  NARROWMM_RETURN_IF_ERROR(MatMul(x.rows, weights, y.view(), {}, &context));
  x.leading.push_back(weights.rows());
  return WriteNpy(request.output, x.leading, y);
}

absl::Status MultiplySparse(const Request& request, const SparseWeights& a,
                            const Input& input, Context& context) {
  const bool is_vector = input.shape.size() == 1;
  MatrixView<const float> b = input.values.view();
  if (is_vector) b = {b.data(), b.cols(), 1};
  if (b.rows() != a.cols()) {
    return Invalid("the input is ", b.rows(), "x", b.cols(),
                   ", but the sparse matrix is ", a.rows(), "x", a.cols(),
                   " and needs ", a.cols(), " rows");
  }
  NARROWMM_ASSIGN_OR_RETURN(Floats c, Floats::Allocate(a.rows(), b.cols()));
  NARROWMM_RETURN_IF_ERROR(MatMul(a, b, c.view(), {}, &context));
  std::vector<int64_t> shape = {a.rows(), b.cols()};
  if (is_vector) shape.pop_back();
  return WriteNpy(request.output, shape, c);
}

}  // namespace

absl::Status Multiply(const Request& request, const WeightFile& file,
                      Context& context) {
  NARROWMM_ASSIGN_OR_RETURN(const Input input,
                            Input::Read(request.input, context));
  return file.sparse.has_value()
             ? MultiplySparse(request, *file.sparse, input, context)
             : MultiplyDense(request, file, input, context);
}

absl::Status Pack(const Request& request, const WeightFile& file,
                  Context& context) {
  if (file.sparse.has_value()) {
    return WriteFile(request.output, {file.sparse->bytes()});
  }
  NARROWMM_ASSIGN_OR_RETURN(const DenseWeights weights,
                            ChosenWeights(request, file, context));
  return WriteFile(request.output, {weights.bytes()});
}

}  // namespace narrowmm::cli
