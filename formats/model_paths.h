// Where the files of a model lie.

#ifndef NARROWMM_FORMATS_MODEL_PATHS_H_
#define NARROWMM_FORMATS_MODEL_PATHS_H_

#include <filesystem>
#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

namespace narrowmm::internal {

// The file that stands for the one model in `folder`: its index, its first part
// or its only file.
absl::StatusOr<std::filesystem::path> MainFileOf(
    const std::filesystem::path& folder);

// How the name of part `index`, from 0, of a split GGUF ends.
std::string GgufEnding(int index, int count);

// Fails if a link takes `part` out of the folder of `index`, other than to a
// blob of Hugging Face's cache.
absl::Status CheckBeside(const std::filesystem::path& index,
                         const std::filesystem::path& part);

}  // namespace narrowmm::internal

#endif  // NARROWMM_FORMATS_MODEL_PATHS_H_
