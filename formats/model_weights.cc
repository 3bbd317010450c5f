// The members of ModelFile that link the kernels.

#include <cstddef>
#include <vector>

#include "narrowmm/base/status.h"
#include "narrowmm/formats/dense_import.h"
#include "narrowmm/formats/model_file.h"

namespace narrowmm {

absl::StatusOr<DenseWeights> ModelFile::Weights(absl::string_view name,
                                                const ImportOptions& options,
                                                Context* context) const {
  NARROWMM_ASSIGN_OR_RETURN(const Tensor* const tensor, Find(name));
  return tensor->type == kPackedType
             ? internal::ViewPacked(*tensor, options)
             : DenseWeights::ImportWith(*tensor, options, context);
}

absl::StatusOr<std::vector<DenseWeights>> ModelFile::Experts(
    absl::string_view name, const ImportOptions& options,
    Context* context) const {
  NARROWMM_ASSIGN_OR_RETURN(const Tensor* const tensor, Find(name));
  if (tensor->type != kPackedType) {
    return DenseWeights::ImportExperts(*tensor, options, context);
  }
  return internal::EachExpert(*tensor, [&](const Tensor& one) {
    return internal::ViewPacked(one, options);
  });
}

}  // namespace narrowmm
