// Makes the parts of an encoder from a file's tensors.

#ifndef NARROWMM_MODELS_TENSOR_READER_H_
#define NARROWMM_MODELS_TENSOR_READER_H_

#include <cstdint>
#include <initializer_list>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "narrowmm/formats/model_file.h"
#include "narrowmm/models/model.h"

namespace narrowmm::internal {

// It keeps the first error, and gives empty parts from then on, so that loading
// reads as a list. A size of 0 stands for any, and a name has no ".weight".
class TensorReader {
 public:
  // The file must outlive it. Its names may start with `prefix` or not.
  TensorReader(const ModelFile& file, absl::string_view prefix,
               Context* context);

  bool Has(const std::string& name) const {
    return tensors_.count(name + ".weight") != 0;
  }

  std::vector<float> ReadValues(const std::string& name, int64_t rows,
                                int64_t cols);
  Embeddings ReadEmbeddings(const std::string& name, int64_t width);
  Norm ReadNorm(const std::string& name, int64_t width);

  // The named layers as one, whose outputs follow each other. int8 is rotated.
  Linear ReadLinear(std::initializer_list<std::string> names, int64_t rows,
                    int64_t cols, const WeightFormat& format,
                    bool has_bias = true);

  // Fails if a tensor was not read, and starts with none of `harmless`.
  absl::Status Finish(std::initializer_list<absl::string_view> harmless);

  // Whether a part refers to the file's memory.
  bool refers_to_file() const { return refers_to_file_; }
  bool ok() const { return status_.ok(); }

 private:
  // Null after an error.
  const Tensor* Take(const std::string& name, int64_t rows, int64_t cols);
  // Appends its rows, padded with zeros to `stride`.
  void Append(const Tensor* tensor, int64_t stride, std::vector<float>& values);
  std::vector<float> ValuesOf(const Tensor* tensor);
  DenseWeights WeightsOf(const Tensor& tensor);
  DenseWeights Kept(const std::string& name,
                    absl::StatusOr<DenseWeights> weights);

  const ModelFile& file_;
  Context* context_;
  std::map<std::string, const Tensor*> tensors_;
  std::set<std::string> read_;
  bool refers_to_file_ = false;
  absl::Status status_;
};

}  // namespace narrowmm::internal

#endif  // NARROWMM_MODELS_TENSOR_READER_H_
