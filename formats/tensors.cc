#include "narrowmm/formats/tensors.h"

#include <utility>
#include <vector>

#include "narrowmm/base/status.h"
#include "narrowmm/formats/gguf.h"
#include "narrowmm/formats/npy.h"
#include "narrowmm/formats/safetensors.h"

namespace narrowmm {

bool LooksLikeTensors(absl::string_view bytes) {
  return LooksLikeNpy(bytes) || LooksLikeGguf(bytes) ||
         LooksLikeSafetensors(bytes);
}

absl::StatusOr<std::vector<Tensor>> ParseTensors(absl::string_view bytes) {
  if (LooksLikeNpy(bytes)) {
    NARROWMM_ASSIGN_OR_RETURN(Tensor tensor, ParseNpy(bytes));
    return std::vector<Tensor>{std::move(tensor)};
  }
  if (LooksLikeGguf(bytes)) {
    NARROWMM_ASSIGN_OR_RETURN(const Gguf gguf, Gguf::Parse(bytes));
    return gguf.tensors();
  }
  if (LooksLikeSafetensors(bytes)) return ParseSafetensors(bytes);
  return Invalid(bytes.empty() ? "the file is empty"
                               : "not a safetensors, GGUF or npy file");
}

}  // namespace narrowmm
