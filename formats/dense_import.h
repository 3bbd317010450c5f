// What the library and its programs share of making DenseWeights of tensors.

#ifndef NARROWMM_FORMATS_DENSE_IMPORT_H_
#define NARROWMM_FORMATS_DENSE_IMPORT_H_

#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "narrowmm/formats/dense_weights.h"
#include "narrowmm/formats/tensor.h"

namespace narrowmm::internal {

struct FormatRow;

// The format that an Importer makes of the tensor, or null if it must go
// through ToFloats or is of no such type.
const FormatRow* DirectFormatOf(const Tensor& tensor,
                                const ImportOptions& options);

// The error for a part of a tensor that has a `layer`.
absl::Status NotWholeLayer(const Tensor& tensor);

// ImportWith for plain values, whose matrix is K x N.
absl::StatusOr<DenseWeights> ImportTransposed(const Tensor& tensor,
                                              const ImportOptions& options,
                                              Context* context);

// The View of a packed tensor's data, which must have the tensor's shape. It is
// a copy if the tensor's scale or the options change the header.
absl::StatusOr<DenseWeights> ViewPacked(const Tensor& tensor,
                                        const ImportOptions& options = {});

// `weights` with the scale of `source` and the options in their header.
absl::StatusOr<DenseWeights> Modified(DenseWeights weights,
                                      const Tensor& source,
                                      const ImportOptions& options);

// make(ExpertOf(tensor, e)) for each e.
absl::StatusOr<std::vector<DenseWeights>> EachExpert(
    const Tensor& tensor,
    absl::FunctionRef<absl::StatusOr<DenseWeights>(const Tensor&)> make);

}  // namespace narrowmm::internal

#endif  // NARROWMM_FORMATS_DENSE_IMPORT_H_
