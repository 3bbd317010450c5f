// Python 3.12 ends a daemon thread with pthread_exit when that wants the GIL
// back during exit. The system's unwinder would then meet frames of our own C++
// runtime, and abort. Without exceptions, a cleanup handler is reached by
// longjmp before that. It leaves the thread asleep, as later Pythons do.

#include "narrowmm/python/core/gil.h"

#include <pthread.h>
#include <unistd.h>

namespace narrowmm::python {
namespace {

void SleepForEver(void* /*unused*/) {
  for (;;) pause();
}

}  // namespace

WithoutGil::~WithoutGil() {
  pthread_cleanup_push(SleepForEver, nullptr);
  PyEval_RestoreThread(state_);
  pthread_cleanup_pop(0);
}

}  // namespace narrowmm::python
