// The members of ModelFile that link the kernels.

#include <cstddef>
#include <vector>

#include "narrowmm/formats/model_file.h"
#include "narrowmm/internal/runtime/status.h"

namespace narrowmm {

absl::StatusOr<DenseWeights> ModelFile::Weights(absl::string_view name,
                                                const ImportOptions& options,
                                                Context* context) const {
  NARROWMM_ASSIGN_OR_RETURN(const Tensor* const tensor, Find(name));
  return tensor->type == kPackedType
             ? internal::ViewPacked(*tensor)
             : DenseWeights::ImportWith(*tensor, options, context);
}

absl::StatusOr<std::vector<DenseWeights>> ModelFile::Experts(
    absl::string_view name, const ImportOptions& options,
    Context* context) const {
  NARROWMM_ASSIGN_OR_RETURN(const Tensor* const tensor, Find(name));
  return tensor->type == kPackedType
             ? internal::EachExpert(*tensor, internal::ViewPacked)
             : DenseWeights::ImportExperts(*tensor, options, context);
}

}  // namespace narrowmm
