#include "narrowmm/formats/model_config.h"

#include <string>

#include "absl/strings/str_replace.h"
#include "narrowmm/base/status.h"
#include "narrowmm/formats/file.h"
#include "narrowmm/formats/where.h"

namespace narrowmm::internal {

absl::StatusOr<Settings> ParseModelConfig(absl::string_view text) {
  NARROWMM_RETURN_IF_ERROR(Settings::CheckSize(text));
  // Python writes these two, though JSON has no such numbers.
  return Settings::Parse(
      absl::StrReplaceAll(text, {{"Infinity", "0"}, {"NaN", "0"}}));
}

absl::StatusOr<Settings> ReadModelConfig(const std::string& path) {
  const absl::StatusOr<MappedFile> file = MappedFile::Open(path);
  if (absl::IsNotFound(file.status())) return Settings();
  NARROWMM_RETURN_IF_ERROR(file.status());
  return InFile(path, ParseModelConfig(file->bytes()));
}

}  // namespace narrowmm::internal
