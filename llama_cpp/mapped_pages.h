#ifndef NARROWMM_LLAMA_CPP_MAPPED_PAGES_H_
#define NARROWMM_LLAMA_CPP_MAPPED_PAGES_H_

#include <cstddef>
#include <utility>

#include "absl/strings/string_view.h"

namespace narrowmm::llama_cpp {

// Memory that the plug-in has mapped itself. It is empty if that failed.
class Mapping {
 public:
  // Zeros, in huge pages. They may be more than the machine has.
  static Mapping Anonymous(size_t bytes);

  Mapping() = default;
  Mapping(Mapping&& other) noexcept { *this = std::move(other); }
  Mapping& operator=(Mapping&& other) noexcept;
  ~Mapping();

  char* data() const { return data_; }

 private:
  friend class MappedPages;
  Mapping(void* start, size_t bytes, size_t offset);

  void* start_ = nullptr;
  size_t bytes_ = 0;
  char* data_ = nullptr;
};

// Bytes that llama.cpp is loading. What follows has an effect only if they are
// a read-only, shared mapping of a file.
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

}  // namespace narrowmm::llama_cpp

#endif  // NARROWMM_LLAMA_CPP_MAPPED_PAGES_H_
