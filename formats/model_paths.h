// Where the files of a model lie.

#ifndef NARROWMM_FORMATS_MODEL_PATHS_H_
#define NARROWMM_FORMATS_MODEL_PATHS_H_

#include <map>
#include <optional>
#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

namespace narrowmm::internal {

// The names in a folder, and for each whether it is a packed model.
using Listing = std::map<std::string, bool>;

absl::StatusOr<Listing> ListFolder(const std::string& folder);

// The file that stands for the one model in a folder: its index, its first
// shard or its only file. A packed model counts only where there is no other.
absl::StatusOr<std::string> MainFileOf(const std::string& folder,
                                       const Listing& listing);

// A name such as "model-00002-of-00003.safetensors".
struct ShardName {
  static std::optional<ShardName> Of(const std::string& name);

  std::string start;  // "model"
  int number;
  int count;
};

// How the name of shard `index`, from 0, of a split GGUF ends.
std::string GgufEnding(int index, int count);

// Fails if a link takes `shard` out of the folder of `index`, other than to a
// blob of Hugging Face's cache.
absl::Status CheckBeside(const std::string& index, const std::string& shard);

}  // namespace narrowmm::internal

#endif  // NARROWMM_FORMATS_MODEL_PATHS_H_
