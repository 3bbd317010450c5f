#include "narrowmm/formats/file.h"

#include <cstddef>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "narrowmm/c/boundary.h"
#include "narrowmm/c/handles.h"
#include "narrowmm/formats/tensors.h"

namespace narrowmm::c {
namespace {

narrowmm_tensor Describe(const Tensor& tensor) {
  return {tensor.name.c_str(), tensor.type.c_str(),  tensor.shape.data(),
          tensor.shape.size(), BytesOf(tensor.data), tensor.column_major};
}

}  // namespace

extern "C" {

narrowmm_status narrowmm_file_open(const char* path, narrowmm_file** file) {
  return Create(file, [&]() -> absl::StatusOr<TensorFile> {
    NARROWMM_RETURN_IF_ERROR(NotNull("path", path));
    TensorFile opened;
    NARROWMM_ASSIGN_OR_RETURN(opened.mapping, MappedFile::Open(path));
    NARROWMM_ASSIGN_OR_RETURN(opened.tensors,
                              ParseTensors(opened.mapping.bytes()));
    return opened;
  });
}

size_t narrowmm_file_tensor_count(const narrowmm_file* file) {
  return file != nullptr ? file->value.tensors.size() : 0;
}

narrowmm_status narrowmm_file_tensor(const narrowmm_file* file, size_t index,
                                     narrowmm_tensor* tensor) {
  return Store("tensor", tensor, [&]() -> absl::StatusOr<narrowmm_tensor> {
    NARROWMM_RETURN_IF_ERROR(NotNull("file", file));
    const std::vector<Tensor>& all = file->value.tensors;
    if (index < all.size()) return Describe(all[index]);
    return Invalid("the index is ", index, ", but the file has ", all.size(),
                   " tensors");
  });
}

narrowmm_status narrowmm_file_find(const narrowmm_file* file, const char* name,
                                   narrowmm_tensor* tensor) {
  return Store("tensor", tensor, [&]() -> absl::StatusOr<narrowmm_tensor> {
    NARROWMM_RETURN_IF_ERROR(NotNull("file", file));
    NARROWMM_RETURN_IF_ERROR(NotNull("name", name));
    for (const Tensor& each : file->value.tensors) {
      if (each.name == name) return Describe(each);
    }
    return absl::NotFoundError(
        absl::StrCat("the file has no tensor ", internal::Quoted(name)));
  });
}

void narrowmm_file_destroy(narrowmm_file* file) { delete file; }

}  // extern "C"
}  // namespace narrowmm::c
