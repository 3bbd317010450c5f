#include "narrowmm/formats/file.h"

#include <string>
#include <utility>

#include "narrowmm/base/status.h"
#include "narrowmm/internal/os/file.h"

namespace narrowmm {

absl::StatusOr<MappedFile> MappedFile::Open(const std::string& path) {
  NARROWMM_ASSIGN_OR_RETURN(internal::FileMapping mapping,
                            internal::MapFile(path));
  MappedFile file;
  file.data_ = std::move(mapping.data);
  file.size_ = mapping.size;
  return file;
}

absl::Status WriteFile(const std::string& path,
                       absl::Span<const absl::string_view> pieces) {
  return internal::ReplaceFile(path, pieces);
}

}  // namespace narrowmm
