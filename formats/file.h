// Files as bytes. The parsers in this folder take and give bytes, not paths.

#ifndef NARROWMM_FORMATS_FILE_H_
#define NARROWMM_FORMATS_FILE_H_

#include <cstddef>
#include <memory>
#include <string>

#include "absl/base/attributes.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"

namespace narrowmm {

// A regular file, mapped read-only at a page boundary. Copies share the
// mapping. The file must not shrink while it is mapped.
class MappedFile {
 public:
  static absl::StatusOr<MappedFile> Open(const std::string& path);

  absl::string_view bytes() const ABSL_ATTRIBUTE_LIFETIME_BOUND {
    return {data_.get(), data_ ? size_ : 0};
  }

 private:
  std::shared_ptr<const char> data_;
  size_t size_ = 0;
};

// Writes `pieces` one after another. A file that exists at `path` is replaced
// only once the new one is complete, and an error leaves nothing behind. A link
// is followed. A read-only file, a link into a shared cache such as Hugging
// Face's, and a link that leads nowhere are errors.
absl::Status WriteFile(const std::string& path,
                       absl::Span<const absl::string_view> pieces);

}  // namespace narrowmm

#endif  // NARROWMM_FORMATS_FILE_H_
