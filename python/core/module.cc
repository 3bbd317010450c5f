// narrowmm._core, which only the package's own Python code calls.

#include <cstdint>
#include <vector>

#include "narrowmm/python/core/calls.h"

namespace narrowmm::python {
namespace {

// numpy's own from_dlpack refuses bf16. None if the tensor has another type.
template <typename Bits, typename Tensor>
nb::object ViewBf16(const Tensor& tensor) {
  constexpr nb::dlpack::dtype kBf16 = {
      static_cast<uint8_t>(nb::dlpack::dtype_code::Bfloat), 16, 1};
  if (tensor.dtype() != kBf16) return nb::none();
  const std::vector<size_t> shape(tensor.shape_ptr(),
                                  tensor.shape_ptr() + tensor.ndim());
  const nb::capsule owner(new Tensor(tensor), [](void* held) noexcept {
    delete static_cast<Tensor*>(held);
  });
  return nb::cast(nb::ndarray<nb::numpy, Bits>(
      tensor.data(), shape.size(), shape.data(), owner, tensor.stride_ptr()));
}

}  // namespace

NB_MODULE(_core, module) {
  // What a daemon thread or a frozen module holds at exit is no leak.
  nb::set_leak_warnings(false);
  Define(module, "version", [] { return narrowmm_version(); });
  // The first that takes the tensor runs, so a view is writable if that is.
  module.def("view_bf16", ViewBf16<uint16_t, nb::ndarray<nb::device::cpu>>,
             nb::arg().noconvert());
  module.def("view_bf16", ViewBf16<const uint16_t, Array>);
  DefineThreads(module);
  DefineDense(module);
  DefineSparse(module);
  DefineRowwise(module);
  DefineAttention(module);
  DefineFiles(module);
  DefineEncoders(module);
}

}  // namespace narrowmm::python
