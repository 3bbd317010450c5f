#include "narrowmm/gemm_int/import.h"

#include <cstdint>

#include "narrowmm/gemm_int/block_kernel.h"
#include "narrowmm/internal/blockwise/weights.h"
#include "narrowmm/internal/runtime/kernel_table.h"

namespace narrowmm::internal {

PanelImporter BlockInt8Importer(Isa isa, uint32_t gguf_id, int64_t rows,
                                int64_t cols) {
  return BlockWeights::Importer(
      gguf_id, rows, cols, 8, FindTable<BlockInt8Kernels>(isa).kernels->blocks);
}

}  // namespace narrowmm::internal
