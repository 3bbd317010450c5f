#ifndef NARROWMM_INTERNAL_OS_MAPPED_PAGES_H_
#define NARROWMM_INTERNAL_OS_MAPPED_PAGES_H_

#include "absl/strings/string_view.h"
#include "narrowmm/internal/os/pages.h"

namespace narrowmm::internal {

// Bytes that a host is loading, on Linux. What follows has an effect only if
// they are a read-only, shared mapping of a file.
class MappedPages {
 public:
  explicit MappedPages(absl::string_view bytes);

  // Takes the whole pages of `part`, some of the bytes, out of this process's
  // memory, where a packed copy would double them. They read the same
  // afterwards, from the system's cache or the disk. Locked pages stay.
  void Release(absl::string_view part) const;

  // Lets Release have them, though the host has locked them.
  void Unlock() const;

  // The same bytes of the file, for after the host has unmapped its own.
  Mapping MapAgain() const;

 private:
  absl::string_view bytes_;
  bool from_file_ = false;
};

}  // namespace narrowmm::internal

#endif  // NARROWMM_INTERNAL_OS_MAPPED_PAGES_H_
