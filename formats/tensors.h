// The tensors of a GGUF, safetensors or npy file, whichever it is.

#ifndef NARROWMM_FORMATS_TENSORS_H_
#define NARROWMM_FORMATS_TENSORS_H_

#include <vector>

#include "absl/base/attributes.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "narrowmm/formats/tensor.h"

namespace narrowmm {

// Whether `bytes` begins as a file of one of those formats does.
bool LooksLikeTensors(absl::string_view bytes);

// The tensors point into `bytes`. That of an npy file has no name.
absl::StatusOr<std::vector<Tensor>> ParseTensors(
    absl::string_view bytes ABSL_ATTRIBUTE_LIFETIME_BOUND);

}  // namespace narrowmm

#endif  // NARROWMM_FORMATS_TENSORS_H_
