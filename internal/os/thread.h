// Threads, without the exceptions and aborts of the standard library's.

#ifndef NARROWMM_INTERNAL_OS_THREAD_H_
#define NARROWMM_INTERNAL_OS_THREAD_H_

#include <pthread.h>
#include <unistd.h>

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <optional>

namespace narrowmm::internal {

class Thread {
 public:
  // Runs body(argument), or gives nothing if the system grants no thread.
  static std::optional<Thread> Start(void* (*body)(void*), void* argument) {
    Thread thread;
    if (pthread_create(&thread.id_, nullptr, body, argument) == 0) {
      return thread;
    }
    return std::nullopt;
  }

  void Join() const { pthread_join(id_, nullptr); }

 private:
  pthread_t id_ = {};
};

// It changes in a child of fork.
inline int64_t ProcessId() { return getpid(); }

// kBytes that are the calling thread's until it ends, or null if there is no
// memory for them. A thread_local of a shared library would abort instead.
template <size_t kBytes>
char* ThreadBuffer() {
  static pthread_key_t key;
  static const bool has_key = pthread_key_create(&key, std::free) == 0;
  if (!has_key) return nullptr;
  void* buffer = pthread_getspecific(key);
  if (buffer != nullptr) return static_cast<char*>(buffer);
  buffer = std::malloc(kBytes);
  if (pthread_setspecific(key, buffer) == 0) return static_cast<char*>(buffer);
  std::free(buffer);
  return nullptr;
}

}  // namespace narrowmm::internal

#endif  // NARROWMM_INTERNAL_OS_THREAD_H_
