#include "narrowmm/int4_block/import.h"

#include <cstdint>

#include "narrowmm/int4_block/kernel.h"
#include "narrowmm/internal/blockwise/weights.h"
#include "narrowmm/internal/runtime/kernel_table.h"

namespace narrowmm::internal {

PanelImporter Int4Importer(Isa isa, uint32_t gguf_id, int64_t rows,
                           int64_t cols) {
  return BlockWeights::Importer(gguf_id, rows, cols, 4,
                                FindTable<Int4Kernels>(isa).kernels->blocks);
}

}  // namespace narrowmm::internal
