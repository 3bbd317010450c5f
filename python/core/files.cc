// Files of tensors. A path comes as the bytes of os.fsencode.

#include <cstdint>
#include <string>
#include <tuple>
#include <vector>

#include "narrowmm/formats/file.h"
#include "narrowmm/python/core/calls.h"

namespace narrowmm::python {
namespace {

using File = Owned<narrowmm_file>;

template <typename Handle, auto kOpen>
void DefineByName(nb::module_& module, const char* name) {
  Define(module, name,
         [](const File& file, const nb::bytes& tensor, bool exact_f32) {
           const narrowmm_import_options options = {sizeof(options), 1,
                                                    exact_f32};
           const char* const text = tensor.c_str();
           return Create<Handle>([&](auto* context, auto** out) {
             return kOpen(file, text, &options, context, out);
           });
         });
}

// Each one's name, type, shape, whether it is in Fortran order, and its bytes.
nb::list ListTensors(const File& file, nb::handle owner) {
  nb::list tensors;
  for (size_t i = 0; i < narrowmm_file_tensor_count(file); ++i) {
    narrowmm_tensor tensor = {};
    Run([&](auto*) { return narrowmm_file_tensor(file, i, &tensor); });
    tensors.append(nb::make_tuple(
        nb::bytes(tensor.name), nb::bytes(tensor.type),
        std::vector<int64_t>(tensor.shape, tensor.shape + tensor.dimensions),
        tensor.column_major != 0, ViewOf(tensor.data, owner)));
  }
  return tensors;
}

}  // namespace

void DefineFiles(nb::module_& module) {
  const nb::class_<File> file_class(module, "File");
  Define(module, "file_open", [](const nb::bytes& path) {
    const char* const text = path.c_str();
    return Create<narrowmm_file>(
        [&](auto*, auto** out) { return narrowmm_file_open(text, out); });
  });
  Define(module, "file_check_complete", [](const File& file) {
    Run([&](auto*) { return narrowmm_file_completeness(file); });
  });
  Define(module, "file_tensors", ListTensors);
  DefineByName<narrowmm_weights, narrowmm_file_weights>(module, "file_weights");
  DefineByName<narrowmm_experts, narrowmm_file_experts>(module, "file_experts");
  Define(module, "write_file", [](const nb::bytes& path, Bytes bytes) {
    const std::string text = path.c_str();
    RunCpp([&] {
      return WriteFile(
          text, {{reinterpret_cast<const char*>(bytes.data()), bytes.size()}});
    });
  });
}

}  // namespace narrowmm::python
