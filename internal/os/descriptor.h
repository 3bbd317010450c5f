// What the code that opens files shares.

#ifndef NARROWMM_INTERNAL_OS_DESCRIPTOR_H_
#define NARROWMM_INTERNAL_OS_DESCRIPTOR_H_

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <string>
#include <system_error>
#include <utility>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "narrowmm/base/status.h"

namespace narrowmm::internal {

class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept { *this = std::move(other); }
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor() {
    if (is_open()) close(number_);
  }

  bool is_open() const { return number_ >= 0; }
  int number() const { return number_; }

 private:
  int number_ = -1;
};

// Never with the number of a standard stream that is closed, or what the
// program prints would land in the file.
inline Descriptor OpenToWrite(const char* path, int flags = 0) {
  Descriptor file(open(path, flags | O_WRONLY | O_CLOEXEC, 0666));
  if (!file.is_open() || file.number() > STDERR_FILENO) return file;
  return Descriptor(fcntl(file.number(), F_DUPFD_CLOEXEC, STDERR_FILENO + 1));
}

inline absl::Status Cannot(const char* verb, const std::string& path,
                           int error = errno) {
  // ErrnoToStatus leaks if memory runs out while it builds its messages.
  return {absl::ErrnoToStatusCode(error),
          absl::StrCat("cannot ", verb, " ", Quoted(path), ": ",
                       std::generic_category().message(error))};
}

}  // namespace narrowmm::internal

#endif  // NARROWMM_INTERNAL_OS_DESCRIPTOR_H_
