// View is on its own, so that a program that never calls it links no codec of
// a GGUF type.

#include "narrowmm/gemm_int/block_int8.h"
#include "narrowmm/internal/blockwise/codecs/codecs.h"

namespace narrowmm {

absl::StatusOr<BlockInt8Weights> BlockInt8Weights::View(
    absl::string_view bytes) {
  return internal::Access::Wrap<BlockInt8Weights>(
      internal::BlockWeights::View(bytes, 8, internal::kBlockInt8Codecs));
}

}  // namespace narrowmm
