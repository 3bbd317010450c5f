#include <cstddef>
#include <vector>

#include "narrowmm/c/boundary.h"
#include "narrowmm/c/handles.h"
#include "narrowmm/c/import_options.h"
#include "narrowmm/c/open_files.h"

namespace narrowmm::c {
namespace {

narrowmm_tensor Describe(const Tensor& tensor) {
  return {tensor.name.c_str(), tensor.type.c_str(),  tensor.shape.data(),
          tensor.shape.size(), BytesOf(tensor.data), tensor.column_major};
}

template <typename Member>
auto ByName(Member member, const narrowmm_file* file, const char* name,
            const narrowmm_import_options* options, narrowmm_context* context)
    -> decltype((file->value.*member)(name, {}, nullptr)) {
  NARROWMM_RETURN_IF_ERROR(NotNull("file", file));
  NARROWMM_RETURN_IF_ERROR(NotNull("name", name));
  NARROWMM_ASSIGN_OR_RETURN(const ImportOptions given,
                            ReadImportOptions(options));
  return (file->value.*member)(name, given, ValueOf(context));
}

}  // namespace

extern "C" {

narrowmm_status narrowmm_file_open(const char* path, narrowmm_file** file) {
  const narrowmm_status status =
      Create(file, [&]() -> absl::StatusOr<ModelFile> {
        NARROWMM_RETURN_IF_ERROR(NotNull("path", path));
        return ModelFile::Open(path);
      });
  if (status == NARROWMM_OK) Remember(**file);
  return status;
}

narrowmm_status narrowmm_file_completeness(const narrowmm_file* file) {
  return Guard([&]() -> absl::Status {
    NARROWMM_RETURN_IF_ERROR(NotNull("file", file));
    return file->value.completeness();
  });
}

size_t narrowmm_file_tensor_count(const narrowmm_file* file) {
  return file != nullptr ? file->value.tensors().size() : 0;
}

narrowmm_status narrowmm_file_tensor(const narrowmm_file* file, size_t index,
                                     narrowmm_tensor* tensor) {
  return Store("tensor", tensor, [&]() -> absl::StatusOr<narrowmm_tensor> {
    NARROWMM_RETURN_IF_ERROR(NotNull("file", file));
    const std::vector<Tensor>& all = file->value.tensors();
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
    NARROWMM_ASSIGN_OR_RETURN(const Tensor* const found,
                              file->value.Find(name));
    return Describe(*found);
  });
}

narrowmm_status narrowmm_file_weights(const narrowmm_file* file,
                                      const char* name,
                                      const narrowmm_import_options* options,
                                      narrowmm_context* context,
                                      narrowmm_weights** weights) {
  return Create(weights, [&] {
    return ByName(&ModelFile::Weights, file, name, options, context);
  });
}

narrowmm_status narrowmm_file_experts(const narrowmm_file* file,
                                      const char* name,
                                      const narrowmm_import_options* options,
                                      narrowmm_context* context,
                                      narrowmm_experts** experts) {
  return Create(experts, [&] {
    return ByName(&ModelFile::Experts, file, name, options, context);
  });
}

void narrowmm_file_destroy(narrowmm_file* file) {
  if (file != nullptr) Forget(*file);
  delete file;
}

}  // extern "C"
}  // namespace narrowmm::c
