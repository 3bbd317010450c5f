// safetensors has no name for packed weights or for GGUF's blocks. A packed
// model stores such a tensor as bytes, and restates it in the metadata:
//
//   "narrowmm.version": "1", "narrowmm.tensor.fc.weight": "3072x768 packed"

#ifndef NARROWMM_FORMATS_RESTATED_H_
#define NARROWMM_FORMATS_RESTATED_H_

#include <string>

#include "absl/status/status.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/string_view.h"
#include "narrowmm/base/status.h"
#include "narrowmm/formats/tensor.h"
#include "narrowmm/formats/tensor_size.h"

namespace narrowmm::internal {

inline constexpr char kModelVersionKey[] = "narrowmm.version";
inline constexpr char kModelVersion[] = "1";
inline constexpr char kRestatedPrefix[] = "narrowmm.tensor.";
// For a layer that was kept as its source had it.
inline constexpr char kOrderPrefix[] = "narrowmm.order.";
inline constexpr char kKByN[] = "KxN";

// Whether `bytes` begins as the files of ModelWriter do.
inline bool LooksLikePackedModel(absl::string_view bytes) {
  return absl::StartsWith(
      absl::ClippedSubstr(bytes, 8),
      absl::StrCat(R"({"__metadata__":{")", kModelVersionKey, "\""));
}

inline std::string Restatement(const Tensor& tensor) {
  return absl::StrCat(absl::StrJoin(tensor.shape, "x"), " ", tensor.type);
}

inline absl::Status Restate(absl::string_view text, Tensor& tensor) {
  const size_t space = text.find(' ');
  bool valid = tensor.type == "U8" && space != absl::string_view::npos;
  tensor.shape.clear();
  for (const absl::string_view size :
       absl::StrSplit(text.substr(0, space), 'x', absl::SkipEmpty())) {
    valid = valid && tensor.shape.size() < kMaxRank &&
            absl::SimpleAtoi(size, &tensor.shape.emplace_back());
  }
  if (!valid) {
    return Invalid("the metadata of tensor ", Quoted(tensor.name),
                   " is malformed");
  }
  tensor.type = text.substr(space + 1);
  return CheckTensorShape(tensor.shape);
}

}  // namespace narrowmm::internal

#endif  // NARROWMM_FORMATS_RESTATED_H_
