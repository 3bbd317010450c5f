#ifndef NARROWMM_PYTHON_CORE_GIL_H_
#define NARROWMM_PYTHON_CORE_GIL_H_

#include "Python.h"

namespace narrowmm::python {

// Other Python threads run while this lives.
class WithoutGil {
 public:
  WithoutGil() : state_(PyEval_SaveThread()) {}
  WithoutGil(const WithoutGil&) = delete;
  WithoutGil& operator=(const WithoutGil&) = delete;
  // In a daemon thread, it never returns once the interpreter is exiting.
  ~WithoutGil();

 private:
  PyThreadState* state_;
};

}  // namespace narrowmm::python

#endif  // NARROWMM_PYTHON_CORE_GIL_H_
