// What the plug-in asks of Linux: memory for weights, and the model's mapping.

#ifndef NARROWMM_LLAMA_CPP_PAGES_H_
#define NARROWMM_LLAMA_CPP_PAGES_H_

#include <cstddef>
#include <cstdint>
#include <memory>

#include "absl/strings/string_view.h"

namespace narrowmm::llama_cpp {

// Unmaps its pages in the end. It is null if mapping them failed.
using Pages = std::shared_ptr<char>;

// Zeros, in huge pages. They may be more than the machine has.
Pages AllocatePages(size_t bytes);

// Keeps them in memory. On failure, errno says why.
bool LockPages(const void* start, size_t bytes);

// These two act on the whole pages among `bytes`.
void UnlockPages(absl::string_view bytes);
// Takes them out of this process's memory, unless they are locked. Those of a
// shared file read the same afterwards, and others as zeros.
void ReleasePages(absl::string_view bytes);

// Puts a writable copy in the place of a file's pages, and returns if it could.
bool MakePrivate(absl::string_view bytes);

// Maps again what a host is loading, for after it has unmapped its own.
class FileMapper {
 public:
  // Null, unless `bytes` are in a read-only, shared mapping of a file. The new
  // pages take no memory until they are read.
  Pages MapAgain(absl::string_view bytes);

 private:
  // Where the last such mapping is, since asking Linux takes long.
  uintptr_t begin_ = 0;
  uintptr_t end_ = 0;
};

}  // namespace narrowmm::llama_cpp

#endif  // NARROWMM_LLAMA_CPP_PAGES_H_
