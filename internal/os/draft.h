// Writing a file so that nobody sees it half written.

#ifndef NARROWMM_INTERNAL_OS_DRAFT_H_
#define NARROWMM_INTERNAL_OS_DRAFT_H_

#include <cstdint>
#include <string>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "narrowmm/internal/os/descriptor.h"

namespace narrowmm::internal {

// Fails if what is at `path` is not ours to replace: see WriteFile.
absl::Status CheckReplaceable(const std::string& path);

// A regular file that takes its path only in Finish. Until then it has no name
// at all, where the file system allows, so even a killed process leaves
// nothing.
class Draft {
 public:
  Draft() = default;
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;
  ~Draft();

  absl::Status Start(const std::string& path);
  // What is passed over is zeros.
  absl::Status Write(uint64_t offset, absl::string_view bytes);
  absl::Status Finish(uint64_t size);

 private:
  std::string path_;
  std::string target_;  // Where `path_` leads, if it is a link.
  std::string name_;    // Beside the target.
  bool is_named_ = false;
  Descriptor file_;
};

}  // namespace narrowmm::internal

#endif  // NARROWMM_INTERNAL_OS_DRAFT_H_
