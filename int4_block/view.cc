// View is on its own, so that a program that never calls it links no codec of
// a GGUF type.

#include "narrowmm/int4_block/int4_block.h"
#include "narrowmm/internal/blockwise/codecs/codecs.h"

namespace narrowmm {

absl::StatusOr<Int4Weights> Int4Weights::View(absl::string_view bytes) {
  return internal::Access::Wrap<Int4Weights>(
      internal::BlockWeights::View(bytes, 4, internal::kInt4Codecs));
}

}  // namespace narrowmm
