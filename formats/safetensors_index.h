// The index of a model whose tensors lie in several safetensors files.

#ifndef NARROWMM_FORMATS_SAFETENSORS_INDEX_H_
#define NARROWMM_FORMATS_SAFETENSORS_INDEX_H_

#include <map>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace narrowmm::internal {

// Whether `bytes` begins as a JSON object in UTF-8 does.
bool LooksLikeIndex(absl::string_view bytes);

// For each tensor's name, the path of its file from the index's folder.
using WeightMap = std::map<std::string, std::string>;

// No path is absolute or leads upwards. The limits are those of a safetensors
// header.
absl::StatusOr<WeightMap> ParseIndex(absl::string_view bytes);

}  // namespace narrowmm::internal

#endif  // NARROWMM_FORMATS_SAFETENSORS_INDEX_H_
