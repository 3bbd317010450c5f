// GGUF files, versions 2 and 3.

#ifndef NARROWMM_FORMATS_GGUF_H_
#define NARROWMM_FORMATS_GGUF_H_

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "absl/base/attributes.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "narrowmm/formats/tensor.h"

namespace narrowmm {

bool LooksLikeGguf(absl::string_view bytes);

// The header of a GGUF file. It refers to the bytes that it was parsed from.
class Gguf {
 public:
  // A file may have up to 2^18 keys, and as many tensors.
  static absl::StatusOr<Gguf> Parse(
      absl::string_view bytes ABSL_ATTRIBUTE_LIFETIME_BOUND);

  // A tensor's type is GGUF's name for it, such as "Q4_K". If DenseWeights
  // cannot import that type, the tensor is listed without its data.
  const std::vector<Tensor>& tensors() const ABSL_ATTRIBUTE_LIFETIME_BOUND {
    return tensors_;
  }

  // The same with the data of every type, as far as the file has it. That of an
  // unknown type runs up to the next tensor's.
  std::vector<Tensor> TensorsWithData() const;

  // In alphabetical order.
  std::vector<absl::string_view> Keys() const;

  // These fail with kNotFound if the name is absent.
  absl::StatusOr<const Tensor*> Find(absl::string_view name) const;
  // Any integer, floating-point or boolean value.
  absl::StatusOr<double> Number(absl::string_view key) const;
  absl::StatusOr<absl::string_view> String(absl::string_view key) const;
  absl::StatusOr<std::vector<absl::string_view>> Strings(
      absl::string_view key) const;

 private:
  static absl::StatusOr<Gguf> ParseOrThrow(absl::string_view bytes);
  absl::StatusOr<absl::string_view> Value(absl::string_view key) const;

  // Each value as it is stored, with its type before it.
  std::map<absl::string_view, absl::string_view> values_;
  std::vector<Tensor> tensors_;
  std::vector<uint64_t> offsets_;  // Of the tensors, in `data_`.
  absl::string_view data_;
};

}  // namespace narrowmm

#endif  // NARROWMM_FORMATS_GGUF_H_
