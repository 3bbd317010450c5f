// What the plug-in asks of Linux: memory for weights, and the model's mapping.

#ifndef NARROWMM_LLAMA_CPP_PAGES_H_
#define NARROWMM_LLAMA_CPP_PAGES_H_

#include <cstddef>
#include <memory>

#include "absl/strings/string_view.h"

namespace narrowmm::llama_cpp {

// Unmaps its pages in the end. It is null if mapping them failed.
using Pages = std::shared_ptr<char>;

// Zeros, in huge pages. They may be more than the machine has.
Pages AllocatePages(size_t bytes);

// Keeps them in memory. On failure, errno says why.
bool LockPages(const void* start, size_t bytes);

// Bytes that a host is loading. What follows has an effect only if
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
  Pages MapAgain() const;

 private:
  absl::string_view bytes_;
  bool from_file_ = false;
};

}  // namespace narrowmm::llama_cpp

#endif  // NARROWMM_LLAMA_CPP_PAGES_H_
