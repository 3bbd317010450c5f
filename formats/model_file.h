// A whole model, as people have it on disk.

#ifndef NARROWMM_FORMATS_MODEL_FILE_H_
#define NARROWMM_FORMATS_MODEL_FILE_H_

#include <cstddef>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/base/attributes.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "narrowmm/base/context.h"
#include "narrowmm/formats/dense_weights.h"
#include "narrowmm/formats/file.h"
#include "narrowmm/formats/gguf.h"
#include "narrowmm/formats/tensor.h"

namespace narrowmm {

// The tensors of one file or several, mapped read-only. It is immutable, so
// threads may share it. Copies share the mappings.
class ModelFile {
 public:
  // `path` is one of:
  //
  //   - a safetensors, GGUF or npy file, or a packed model;
  //   - a safetensors index, whose shards must lie in its folder or be links to
  //     the blobs of Hugging Face's cache;
  //   - the first shard of a split GGUF;
  //   - a folder with one such model.
  //
  // It reads only headers, and config.json if that may say how layers are
  // stored. An error names the file that it is about.
  static absl::StatusOr<ModelFile> Open(const std::string& path);

  // An error if these are only some of a model's tensors: a safetensors shard,
  // a later or renamed shard of a split GGUF, or a folder whose Sentence
  // Transformers modules have weights of their own. A weight still gets its
  // scale from another shard that lies beside it.
  const absl::Status& completeness() const ABSL_ATTRIBUTE_LIFETIME_BOUND {
    return completeness_;
  }

  // Shard after shard. Each has its data, whatever its type. The tensors of a
  // quantized checkpoint's layer appear as one, NAME.weight.
  const std::vector<Tensor>& tensors() const ABSL_ATTRIBUTE_LIFETIME_BOUND {
    return tensors_;
  }

  // These three fail with kNotFound if the name is absent.
  absl::StatusOr<const Tensor*> Find(absl::string_view name) const
      ABSL_ATTRIBUTE_LIFETIME_BOUND;
  // A packed tensor is used where it lies, with no copy, so the result must not
  // outlive this object. Any other is imported, with its scale and order. So is
  // a packed one whose scale is still a tensor of its own.
  absl::StatusOr<DenseWeights> Weights(
      absl::string_view name, const ImportOptions& options = {},
      Context* context = nullptr) const ABSL_ATTRIBUTE_LIFETIME_BOUND;
  // The same for a tensor of the shape experts x N x K.
  absl::StatusOr<std::vector<DenseWeights>> Experts(
      absl::string_view name, const ImportOptions& options = {},
      Context* context = nullptr) const ABSL_ATTRIBUTE_LIFETIME_BOUND;

  // The header that has a GGUF model's keys, or null for another format.
  const Gguf* gguf() const ABSL_ATTRIBUTE_LIFETIME_BOUND {
    return gguf_.has_value() ? &*gguf_ : nullptr;
  }

  // Of every file of tensors that was read, and of an index.
  const std::vector<std::string>& paths() const ABSL_ATTRIBUTE_LIFETIME_BOUND {
    return paths_;
  }

 private:
  absl::Status Read(const std::string& path);
  absl::StatusOr<absl::string_view> Map(const std::string& path);
  absl::Status Add(Tensor tensor);
  absl::Status AddAll(std::vector<Tensor> tensors);
  absl::Status ReadMain(const std::string& path, absl::string_view bytes);
  absl::Status ReadIndexed(const std::string& path, absl::string_view index);
  absl::Status ReadGguf(const std::string& path, absl::string_view first);
  absl::Status FindLayers(const std::string& path, absl::string_view bytes);
  absl::Status NoticeShard(const std::string& path);
  absl::Status ConsultShards(const std::string& path,
                             const std::set<std::string>& names, size_t count);

  std::vector<std::string> paths_;
  std::vector<MappedFile> files_;
  std::vector<Tensor> tensors_;
  std::map<std::string, size_t> places_;
  std::optional<Gguf> gguf_;
  absl::Status completeness_;
};

}  // namespace narrowmm

#endif  // NARROWMM_FORMATS_MODEL_FILE_H_
