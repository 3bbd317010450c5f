// What the code that opens files shares.

#ifndef NARROWMM_FORMATS_DESCRIPTOR_H_
#define NARROWMM_FORMATS_DESCRIPTOR_H_

#include <unistd.h>

#include <cerrno>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "narrowmm/internal/runtime/status.h"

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

inline absl::Status Cannot(const char* verb, const std::string& path,
                           int error = errno) {
  return absl::ErrnoToStatus(error,
                             absl::StrCat("cannot ", verb, " ", Quoted(path)));
}

}  // namespace narrowmm::internal

#endif  // NARROWMM_FORMATS_DESCRIPTOR_H_
