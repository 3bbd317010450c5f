#include "narrowmm/models/tensor_reader.h"

#include <algorithm>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "narrowmm/base/status.h"
#include "narrowmm/internal/runtime/call.h"
#include "narrowmm/models/kernel.h"

namespace narrowmm::internal {
namespace {

bool IsPacked(const Tensor* tensor) {
  return tensor != nullptr && tensor->type == kPackedType;
}

}  // namespace

TensorReader::TensorReader(const ModelFile& file, absl::string_view prefix,
                           Context* context)
    : file_(file), context_(context), status_(file.completeness()) {
  for (const Tensor& tensor : file.tensors()) {
    // Old models have the Greek names.
    const std::string name =
        absl::StrReplaceAll(absl::StripPrefix(tensor.name, prefix),
                            {{".gamma", ".weight"}, {".beta", ".bias"}});
    if (!tensors_.emplace(name, &tensor).second) {
      status_.Update(Invalid("the model has two of ", Quoted(name)));
    }
  }
}

std::vector<float> TensorReader::ReadValues(const std::string& name,
                                            int64_t rows, int64_t cols) {
  return ValuesOf(Take(name + ".weight", rows, cols));
}

Embeddings TensorReader::ReadEmbeddings(const std::string& name,
                                        int64_t width) {
  const Tensor* const tensor = Take(name + ".weight", 0, width);
  if (IsPacked(tensor)) return {width, {}, WeightsOf(*tensor)};
  return {width, ValuesOf(tensor), {}};
}

Norm TensorReader::ReadNorm(const std::string& name, int64_t width) {
  Norm norm;
  norm.gains = ReadValues(name, 1, width);
  norm.bias = ValuesOf(
      Take(name + ".bias", 1, static_cast<int64_t>(norm.gains.size())));
  return norm;
}

Linear TensorReader::ReadLinear(std::initializer_list<std::string> names,
                                int64_t rows, int64_t cols,
                                const WeightFormat& format, bool has_bias) {
  Linear linear;
  std::vector<const Tensor*> tensors;
  for (const std::string& name : names) {
    const Tensor* const tensor = Take(name + ".weight", rows, cols);
    if (tensor == nullptr) return linear;
    tensors.push_back(tensor);
    if (has_bias) {
      Append(Take(name + ".bias", 1, tensor->rows()), tensor->rows(),
             linear.bias);
    } else {
      linear.bias.resize(linear.bias.size() + tensor->rows());
    }
  }
  if (std::any_of(tensors.begin(), tensors.end(), IsPacked)) {
    for (const Tensor* tensor : tensors) {
      linear.parts.push_back(WeightsOf(*tensor));
    }
    return linear;
  }

  linear.is_rotated = format.name == "int8";
  const int64_t stride = linear.is_rotated ? RotatedSize(cols) : cols;
  std::vector<float> values;
  for (const Tensor* tensor : tensors) Append(tensor, stride, values);
  if (!ok()) return linear;
  if (linear.is_rotated) {
    VectorKernels<EncoderKernels>().rotate(values.data(),
                                           linear.outputs() * stride);
  }
  linear.parts = {
      Kept(*names.begin(),
           DenseWeights::Pack(
               MatrixView<const float>(values.data(), linear.outputs(), stride),
               format, {}, context_))};
  return linear;
}

absl::Status TensorReader::Finish(
    std::initializer_list<absl::string_view> harmless) {
  for (const auto& [name, tensor] : tensors_) {
    bool is_accounted_for = read_.count(tensor->name) != 0;
    for (const absl::string_view start : harmless) {
      is_accounted_for |= absl::StartsWith(name, start);
    }
    if (!is_accounted_for) {
      status_.Update(
          Invalid("the tensor ", Quoted(tensor->name), " would go unused"));
    }
  }
  return status_;
}

const Tensor* TensorReader::Take(const std::string& name, int64_t rows,
                                 int64_t cols) {
  const auto found = tensors_.find(name);
  if (found == tensors_.end()) {
    status_.Update(Invalid("the model has no ", name));
  }
  if (!ok()) return nullptr;
  const Tensor& tensor = *found->second;
  read_.insert(tensor.name);
  if (tensor.scale != nullptr) read_.insert(tensor.scale->name);
  if (tensor.data.empty() || tensor.shape.size() > 2 ||
      !(IsFloatingPoint(tensor) || IsPacked(&tensor)) ||
      (rows != 0 && tensor.rows() != rows) ||
      (cols != 0 && tensor.cols() != cols)) {
    status_ = Invalid("the shape or type of ", name, " does not fit the model");
    return nullptr;
  }
  return &tensor;
}

void TensorReader::Append(const Tensor* tensor, int64_t stride,
                          std::vector<float>& values) {
  const DenseWeights packed =
      IsPacked(tensor) ? Kept(tensor->name, file_.Weights(tensor->name))
                       : DenseWeights();
  if (!ok()) return;
  const size_t start = values.size();
  values.resize(start + tensor->rows() * stride);
  const MatrixView<float> rows(&values[start], tensor->rows(), tensor->cols(),
                               stride);
  status_ = IsPacked(tensor) ? packed.Unpack(rows) : ToFloats(*tensor, rows);
}

std::vector<float> TensorReader::ValuesOf(const Tensor* tensor) {
  std::vector<float> values;
  if (tensor != nullptr) Append(tensor, tensor->cols(), values);
  return values;
}

DenseWeights TensorReader::WeightsOf(const Tensor& tensor) {
  refers_to_file_ = true;
  return Kept(tensor.name, file_.Weights(tensor.name, {}, context_));
}

DenseWeights TensorReader::Kept(const std::string& name,
                                absl::StatusOr<DenseWeights> weights) {
  status_.Update(About(Quoted(name), weights.status()));
  return std::move(weights).value_or(DenseWeights());
}

}  // namespace narrowmm::internal
