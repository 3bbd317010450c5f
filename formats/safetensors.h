// The safetensors format.

#ifndef NARROWMM_FORMATS_SAFETENSORS_H_
#define NARROWMM_FORMATS_SAFETENSORS_H_

#include <vector>

#include "absl/base/attributes.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "narrowmm/formats/tensor.h"

namespace narrowmm {

// The format has no magic number, so this looks for the start of its header.
bool LooksLikeSafetensors(absl::string_view bytes);

// Lists every tensor, of whatever type, in the header's order. Only the header
// is read, and it may have up to 100 MB and 2^18 tensors. Those of a packed
// model get the types and shapes that its metadata gives them.
absl::StatusOr<std::vector<Tensor>> ParseSafetensors(
    absl::string_view bytes ABSL_ATTRIBUTE_LIFETIME_BOUND);

}  // namespace narrowmm

#endif  // NARROWMM_FORMATS_SAFETENSORS_H_
