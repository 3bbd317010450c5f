#ifndef NARROWMM_LLAMA_CPP_MAPPED_PAGES_H_
#define NARROWMM_LLAMA_CPP_MAPPED_PAGES_H_

#include "absl/strings/string_view.h"

namespace narrowmm::llama_cpp {

// llama.cpp keeps a model's whole file in memory, so a packed copy would double
// it. This lets go of what has been packed.
class MappedPages {
 public:
  explicit MappedPages(absl::string_view bytes);

  // Takes the whole pages of `part`, some of the bytes, out of this process's
  // memory if they are a read-only, shared mapping of a file. They read the
  // same afterwards, from the system's cache or the disk.
  void Release(absl::string_view part) const;

 private:
  bool from_file_ = false;
};

}  // namespace narrowmm::llama_cpp

#endif  // NARROWMM_LLAMA_CPP_MAPPED_PAGES_H_
