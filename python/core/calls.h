// Calling the C interface from Python: without the GIL, on the process's pool,
// and with errors as exceptions.

#ifndef NARROWMM_PYTHON_CORE_CALLS_H_
#define NARROWMM_PYTHON_CORE_CALLS_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <tuple>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "narrowmm/python/core/casters.h"

namespace narrowmm::python {

// `call` gets the calling thread's context. It may not touch a Python object.
void Run(absl::FunctionRef<narrowmm_status(narrowmm_context*)> call);

// The same for a function of the C++ interface.
void RunCpp(absl::FunctionRef<absl::Status()> call);

// Run, for call(context, where a new handle goes).
template <typename Handle, typename Call>
Owned<Handle> Create(const Call& call) {
  Owned<Handle> owned;
  Run([&](narrowmm_context* context) { return call(context, owned.out()); });
  return owned;
}

// Defines a function whose every argument may be None, as far as its caster
// agrees.
template <typename Result, typename... Arguments>
void DefinePointer(nb::module_& module, const char* name,
                   Result (*function)(Arguments...)) {
  module.def(name, function,
             (static_cast<void>(sizeof(Arguments)), nb::arg().none())...);
}
template <typename Lambda>
void Define(nb::module_& module, const char* name, Lambda lambda) {
  DefinePointer(module, name, +lambda);
}

// Defines a function of the C interface that takes these and then a context.
template <auto kFunction, typename... Arguments>
void DefineKernel(nb::module_& module, const char* name) {
  Define(module, name, [](Arguments... arguments) {
    Run([&](narrowmm_context* context) {
      return kFunction(arguments..., context);
    });
  });
}

template <typename Options>
Options Sized() {
  Options options = {};
  options.size = sizeof(options);
  return options;
}

template <typename T>
const T* PointerTo(const std::optional<T>& value) {
  return value.has_value() ? &*value : nullptr;
}

// Null if it is left out.
inline const narrowmm_matrix* PointerTo(const narrowmm_matrix& matrix) {
  return matrix.type != 0 ? &matrix : nullptr;
}

// A read-only array that keeps `owner` alive.
using ByteView = nb::ndarray<nb::numpy, const uint8_t, nb::ndim<1>>;
ByteView ViewOf(narrowmm_bytes bytes, nb::handle owner);

using Floats = absl::Span<const float>;
using Bytes = absl::Span<const uint8_t>;
using Matrix = narrowmm_matrix;

inline narrowmm_bytes BytesOf(Bytes bytes) {
  return {bytes.data(), bytes.size()};
}

// Each adds one part of the interface to the module.
void DefineThreads(nb::module_& module);
void DefineDense(nb::module_& module);
void DefineSparse(nb::module_& module);
void DefineRowwise(nb::module_& module);
void DefineAttention(nb::module_& module);
void DefineFiles(nb::module_& module);
void DefineEncoders(nb::module_& module);

}  // namespace narrowmm::python

#endif  // NARROWMM_PYTHON_CORE_CALLS_H_
