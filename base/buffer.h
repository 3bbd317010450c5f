#ifndef NARROWMM_BASE_BUFFER_H_
#define NARROWMM_BASE_BUFFER_H_

#include <cstddef>
#include <cstdlib>
#include <memory>
#include <utility>

#include "absl/status/statusor.h"

namespace narrowmm::internal {

// Uninitialized memory that starts on a cache line.
class Buffer {
 public:
  // Fails with kResourceExhausted instead of throwing.
  static absl::StatusOr<Buffer> Allocate(size_t bytes);

  Buffer() = default;

  std::byte* data() const { return memory_ ? data_ : nullptr; }
  size_t size() const { return memory_ ? size_ : 0; }

  template <typename T>
  T* As() const {
    return reinterpret_cast<T*>(data());
  }

  // Makes room for `bytes`. Growing discards the contents; failing keeps them.
  absl::Status Reserve(size_t bytes);

 private:
  struct Delete {
    void operator()(void* memory) const { ::operator delete(memory); }
  };

  std::unique_ptr<void, Delete> memory_;
  std::byte* data_ = nullptr;
  size_t size_ = 0;
};

}  // namespace narrowmm::internal

#endif  // NARROWMM_BASE_BUFFER_H_
