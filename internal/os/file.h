// Mapping and writing whole files. formats/file.h has their contracts.

#ifndef NARROWMM_INTERNAL_OS_FILE_H_
#define NARROWMM_INTERNAL_OS_FILE_H_

#include <cstddef>
#include <memory>
#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"

namespace narrowmm::internal {

struct FileMapping {
  std::shared_ptr<const char> data;  // Null for an empty file.
  size_t size = 0;
};

absl::StatusOr<FileMapping> MapFile(const std::string& path);

absl::Status ReplaceFile(const std::string& path,
                         absl::Span<const absl::string_view> pieces);

}  // namespace narrowmm::internal

#endif  // NARROWMM_INTERNAL_OS_FILE_H_
