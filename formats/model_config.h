// The JSON files that transformers and its relatives save beside a model.

#ifndef NARROWMM_FORMATS_MODEL_CONFIG_H_
#define NARROWMM_FORMATS_MODEL_CONFIG_H_

#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "narrowmm/formats/settings.h"

namespace narrowmm::internal {

absl::StatusOr<Settings> ParseModelConfig(absl::string_view text);

// A file that does not exist has no settings. An error names the file.
absl::StatusOr<Settings> ReadModelConfig(const std::string& path);

}  // namespace narrowmm::internal

#endif  // NARROWMM_FORMATS_MODEL_CONFIG_H_
